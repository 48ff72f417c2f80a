//! Files for quadrel: reading heightmaps and meshes, the streamable terrain file, and exports.
//!
//! ```no_run
//! use quadrel_io::import::model;
//!
//! // A heightmap, a folder of them or a `.qdl` file, of any size, in a gibibyte.
//! let terrain = quadrel_io::open_terrain("alps.tif", 1 << 30)?;
//! let height = terrain.height_at([412_000.0, 5_090_000.0].into())?;
//!
//! let tree = model::open("level.glb")?.tree();
//! let roof = tree.height_at([12.0, 7.5].into());
//! # Ok::<(), quadrel_io::Error>(())
//! ```
//!
//! [`import::heightmap::open`] takes options for what a file does not say, and tells what it assumed.

pub mod crs;
mod error;
pub mod export;
mod file_range;
pub mod import;
mod mesh_format;
mod output;
pub mod qdl;
mod scratch;
mod statistics;
mod terrain;

pub use error::{Error, Result};
pub use output::{Output, refuse_overwrite};
pub use statistics::Statistics;
pub use terrain::{open_terrain, terrain_within};
