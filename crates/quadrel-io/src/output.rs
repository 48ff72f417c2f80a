//! Files that appear whole or not at all.

use std::fs::File;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Result;
use crate::error::InFile;

/// A file being written. It replaces what is at its path on [`commit`](Self::commit), and leaves
/// nothing behind if it is dropped before.
pub struct Output {
    path: PathBuf,
    file: NamedTempFile,
}

impl Output {
    /// Starts a file that will be at `path`.
    pub fn create(path: &Path) -> Result<Self> {
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let file = NamedTempFile::new_in(folder).in_file(path)?;
        Ok(Self { path: path.to_owned(), file })
    }

    /// The file to write to.
    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Puts the finished file in its place.
    pub fn commit(self) -> Result<()> {
        self.file.persist(&self.path).in_file(&self.path).map(drop)
    }
}
