//! From a file or a grid of heights to a terrain that stays within a budget.

use std::path::Path;

use quadrel::terrain::HeightSource;
use quadrel::{OnProgress, Terrain};

use crate::Result;
use crate::import::heightmap::{self, ReadOptions};
use crate::qdl::{self, BuildOptions, TerrainFile};

/// Opens a heightmap, a folder of them, or a `.qdl` file or its address, within `memory_bytes`.
pub fn open_terrain(path: impl AsRef<Path>, memory_bytes: usize) -> Result<Terrain> {
    let path = path.as_ref();
    if qdl::is_terrain_file(path) {
        return TerrainFile::open(path)?.terrain(memory_bytes);
    }
    let options = ReadOptions { cache_bytes: memory_bytes / 4, ..ReadOptions::default() };
    terrain_within(&heightmap::open(&[path], &options)?, memory_bytes, &|_, _| {})
}

/// Builds a terrain in memory if it fits in half of `memory_bytes`. A larger one is written to a
/// temporary `.qdl` file, which `progress` hears of, and streams from there; see [`Terrain::source`].
///
/// A quarter of the budget is left to `source` while it is read.
pub fn terrain_within(
    source: &dyn HeightSource,
    memory_bytes: usize,
    progress: OnProgress,
) -> Result<Terrain> {
    if Terrain::bytes_to_build(source.frame()) <= memory_bytes as u64 / 2 {
        return Ok(Terrain::build(source)?);
    }
    let options = BuildOptions { memory_bytes: memory_bytes / 4 * 3, progress, ..Default::default() };
    qdl::build_temporary(source, &options)?.terrain(memory_bytes)
}
