use std::fmt::Display;
use std::path::{Path, PathBuf};

/// What can go wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written, or holds something that it must not.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file, folder or address.
        path: PathBuf,
        /// The place in it, if there is one, and what is wrong there.
        problem: String,
    },
    /// An error that belongs to no one file.
    #[error(transparent)]
    Engine(#[from] quadrel::Error),
}

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A problem with the file at `path`.
    pub fn file(path: &Path, problem: impl Display) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}

impl From<Error> for quadrel::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Engine(error) => error,
            error => Self::Source(error.into()),
        }
    }
}

/// Names the file that an error is about.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|problem| Error::file(path, problem))
    }
}
