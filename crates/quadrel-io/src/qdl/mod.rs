//! The streamable terrain file, `.qdl`: built once from any heightmap, then opened at once at any
//! size, from a disk or a web server. `docs/file-format.md` specifies it.
//!
//! ```
//! use quadrel::{glam::DVec2, landscape::Landscape};
//! use quadrel_io::qdl::{self, BuildOptions, TerrainFile};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("world.qdl");
//! qdl::build(&Landscape::new(600, 600, 7)?, &path, &BuildOptions::default())?;
//! let terrain = TerrainFile::open(&path)?.terrain(64 << 20)?;
//! assert!(terrain.height_at(DVec2::new(1200.0, 3400.0))?.is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod build;
mod bytes;
mod coarse;
mod codec;
mod file;
mod header;
mod heights;
#[cfg(feature = "http")]
mod http;
mod imagery;
mod index;
mod pipeline;
mod runs;
mod store;
mod tile;
mod verify;

pub use build::{BuildOptions, build, build_temporary};
pub use file::{TerrainFile, is_terrain_file};
pub use verify::{VerifyOptions, VerifyReport};

use quadrel::OnProgress;

#[cfg(test)]
mod tests;
