//! Results, written all together or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::failure::{Failure, Outcome};
use crate::staging::{Staged, folder_of};

pub fn cannot_write(path: &Path, why: impl std::fmt::Display) -> Failure {
    Failure::input(format!("cannot write {}: {why}", path.display()))
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(bytes: &[u8]) -> Outcome {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(cannot_write(Path::new("to stdout"), error)),
        _ => Ok(()),
    }
}

/// Writes one file. `-` is stdout.
pub fn write(path: &Path, bytes: &[u8]) -> Outcome {
    write_all(&[(path, vec![bytes])])
}

/// Finds the commonest reasons for failure before any work is done.
pub fn check(path: &Path) -> Outcome {
    match () {
        () if path.is_dir() => Err(cannot_write(path, "it is a folder")),
        () if !folder_of(path).is_dir() => Err(cannot_write(path, "its folder does not exist")),
        () => Ok(()),
    }
}

/// A device or a pipe cannot be replaced, and holds no earlier result to protect.
fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// Writes each file beside its destination, and moves them into place only when all have been written.
pub fn write_all(files: &[(&Path, Vec<&[u8]>)]) -> Outcome {
    files.iter().try_for_each(|(path, _)| check(path))?;

    let (streams, regular): (Vec<_>, Vec<_>) = files.iter().partition(|(path, _)| is_stream(path));
    let staged = regular.iter().map(|(path, parts)| stage(path, parts).map_err(|error| cannot_write(path, error)));
    let staged = staged.collect::<Outcome<Vec<_>>>()?;
    for (path, parts) in streams {
        match path.to_str() {
            Some("-") => print(&parts.concat())?,
            _ => fs::write(path, parts.concat()).map_err(|error| cannot_write(path, error))?,
        }
    }
    commit(&staged)
}

/// The file is closed again, since there may be more than can be open at once.
fn stage(path: &Path, parts: &[&[u8]]) -> io::Result<Staged> {
    let (staged, mut file) = Staged::create(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    Ok(staged)
}

fn commit(files: &[Staged]) -> Outcome {
    Staged::commit(files).map_err(|(path, error)| cannot_write(path, error))
}

/// One result that is written while it is being made. A file appears only if it is kept.
pub struct Stream<'a> {
    path: &'a Path,
    writer: Box<dyn Write + Send>,
    staged: Option<Staged>,
    /// The first failure to write.
    outcome: io::Result<()>,
}

impl<'a> Stream<'a> {
    /// `-` is stdout.
    pub fn open(path: &'a Path) -> Outcome<Self> {
        check(path)?;
        let failed = |error| cannot_write(path, error);
        let (writer, staged): (Box<dyn Write + Send>, _) = if path == Path::new("-") {
            (Box::new(io::stdout()), None)
        } else if is_stream(path) {
            (Box::new(fs::File::create(path).map_err(failed)?), None)
        } else {
            let (staged, file) = Staged::create(path).map_err(failed)?;
            (Box::new(file), Some(staged))
        };
        Ok(Self { path, writer, staged, outcome: Ok(()) })
    }

    pub fn write(&mut self, bytes: &[u8]) {
        if self.outcome.is_ok() {
            self.outcome = self.writer.write_all(bytes);
        }
    }

    pub fn has_failed(&self) -> bool {
        self.outcome.is_err()
    }

    pub fn keep(self) -> Outcome {
        let Self { path, mut writer, staged, outcome } = self;
        match outcome.and_then(|()| writer.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(cannot_write(path, error)),
            _ => drop(writer),
        }
        let Some(staged) = staged else { return Ok(()) };
        staged.commit_quickly().map_err(|error| cannot_write(path, error))
    }
}
