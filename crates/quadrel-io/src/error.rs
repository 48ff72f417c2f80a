use std::io;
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
        problem: Box<dyn std::error::Error + Send + Sync>,
    },
    /// An error that belongs to no one file.
    #[error(transparent)]
    Engine(#[from] quadrel::Error),
}

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A problem with the file at `path`.
    pub fn file(path: &Path, problem: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::File { path: path.to_owned(), problem: problem.into() }
    }

    /// An argument that makes no sense.
    pub(crate) fn invalid(problem: impl Into<String>) -> Self {
        quadrel::Error::Invalid(problem.into()).into()
    }

    /// What the operating system said, if it was the cause: a missing file is not a damaged one.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        match self {
            Self::File { problem, .. } => problem.downcast_ref().map(io::Error::kind),
            Self::Engine(quadrel::Error::Source(cause)) => cause.downcast_ref::<Self>()?.io_kind(),
            Self::Engine(_) => None,
        }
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

/// What is wrong with a file, before the file's name is put in front.
pub(crate) type Problem = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type Outcome<T = ()> = Result<T, Problem>;

/// Returns the formatted message as a [`Problem`] unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)+).into());
        }
    };
}
pub(crate) use ensure;

/// Names the file that an error is about.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Problem>> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|problem| Error::file(path, problem))
    }
}
