//! Where `.include` and `.incbin` get their files.

use std::io;
use std::path::{Path, PathBuf};

pub trait Files {
    /// The name to show for the file, and its contents. `from` is the name of the source that asks.
    fn read(&self, name: &str, from: &str) -> io::Result<(String, Vec<u8>)>;

    /// The folder that relative names start from, which a line table records.
    fn current_folder(&self) -> String;
}

/// Searches the current folder, then these, then the folder of the file that asks.
pub struct SearchPath<'a>(pub &'a [PathBuf]);

impl Files for SearchPath<'_> {
    fn read(&self, name: &str, from: &str) -> io::Result<(String, Vec<u8>)> {
        let folders = std::iter::once(Path::new("")).chain(self.0.iter().map(PathBuf::as_path));
        let mut paths = folders.chain(Path::new(from).parent()).map(|folder| folder.join(name));
        let path = paths.find(|path| path.is_file()).ok_or_else(|| io::Error::other("there is no such file"))?;
        Ok((path.display().to_string(), std::fs::read(path)?))
    }

    fn current_folder(&self) -> String {
        std::env::current_dir().unwrap_or_default().display().to_string()
    }
}
