//! Files for quadrel: reading heightmaps and meshes, the streamable terrain file, and exports.

pub mod crs;
mod error;
pub mod export;
pub mod import;
mod mesh_format;
mod output;
pub mod qdl;
mod span;
mod statistics;

pub use error::{Error, Result};
pub use output::Output;
pub use statistics::Statistics;
