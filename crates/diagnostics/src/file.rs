//! Reads an input whole.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// A pipe or a device may never end.
const MAX_STREAM_SIZE: u64 = 1 << 30;

/// A regular file may be as large as memory allows.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if fs::metadata(path)?.is_file() { fs::read(path) } else { read_stream(File::open(path)?) }
}

pub fn read_stream(stream: impl Read) -> io::Result<Vec<u8>> {
    let (mut bytes, mut stream) = (Vec::new(), stream.take(MAX_STREAM_SIZE));
    stream.read_to_end(&mut bytes)?;
    if stream.limit() == 0 {
        return Err(io::Error::other(format!("a pipe or a device must give less than {} GiB", MAX_STREAM_SIZE >> 30)));
    }
    Ok(bytes)
}

/// The regular file that `path` leads to through any links, which must lie inside `folder`.
pub fn resolve_within(folder: &Path, path: &Path) -> io::Result<PathBuf> {
    let resolved = path.canonicalize()?;
    if !resolved.starts_with(folder.canonicalize()?) {
        return Err(io::Error::other(format!("it lies outside {}, and nothing there may be read", folder.display())));
    }
    if !resolved.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(resolved)
}
