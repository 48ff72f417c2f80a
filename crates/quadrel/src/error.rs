/// What can go wrong when building or querying.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mesh without triangles.
    #[error("the mesh has no triangles")]
    EmptyMesh,
    /// A triangle names a vertex that the mesh lacks.
    #[error("triangle {triangle} uses vertex {index}, but the mesh has {vertices} vertices")]
    IndexOutOfRange {
        /// The triangle's id.
        triangle: usize,
        /// The vertex that it names, counted from zero.
        index: u32,
        /// How many vertices there are.
        vertices: usize,
    },
    /// A vertex is infinite, not a number, or too far from the others for `f32` arithmetic.
    #[error("vertex {vertex} is not finite, or lies over 1e15 units from the mesh's origin")]
    BadVertex {
        /// The vertex, counted from zero.
        vertex: usize,
    },
    /// The handle of an item that is no longer in its dynamic tree.
    #[error("the handle is stale: its item has been removed")]
    StaleHandle,
    /// A terrain in which no triangle exists.
    #[error("the terrain has no valid cell: every triangle has a corner without data")]
    NoSurface,
    /// A job that does not fit its budget or the machine; the text says how much it needs.
    #[error("{0}")]
    OutOfMemory(String),
    /// An argument or option that has no meaning; the text says which and why.
    #[error("{0}")]
    Invalid(String),
    /// A source of heights or tiles failed.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
