//! Terrain as a folder of tiles, for Cesium and for game engines.
//!
//! Every mesh is cut from the source grid by one [`Mesher`], and only then placed on the Earth, so
//! nothing is resampled. Lengths and errors are in metres throughout.

mod bend;
mod chunks;
mod earth;
mod folder;
mod geoid;
mod heightmaps;
mod page;
mod patch;
mod quantized;
#[cfg(test)]
mod tests;
mod tileset;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quadrel::glam::DVec2;
use quadrel::terrain::Window;
use quadrel::terrain::detail::{Imagery, Mesher, MesherOptions, Outlines};
use quadrel::{Frame, Rect, Terrain};
use rayon::prelude::*;

use crate::{Error, Result};
pub use folder::Folder;
pub use geoid::Geoid;
pub use heightmaps::HeightEncoding;

/// Tiles hold rounded numbers, so none is exact; a millimetre is about what they can keep to.
const LEAST_ERROR_M: f64 = 1e-3;

/// What a folder of tiles is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileFormat {
    /// Cesium's terrain, which covers the globe.
    QuantizedMesh,
    /// A 3D Tiles 1.1 tileset of glTF tiles.
    Tileset,
    /// A grid of `.glb` meshes, each at several levels of detail.
    Chunks {
        /// Along a side: a power of two from 16 to 4096.
        cells: u32,
        /// From 1 to 8. Each has four times the error of the one before.
        levels: u32,
    },
    /// A grid of 16-bit heightmaps. Neighbours share a row or column.
    Heightmaps {
        /// Along a side: from 2 to 16,385.
        samples: u32,
        /// The kind of file.
        encoding: HeightEncoding,
    },
}

/// How tiles are made.
#[derive(Clone, Copy)]
pub struct TileOptions<'a> {
    /// How far above or below the surface the finest tiles may lie. Default: 1/200 of the
    /// relief, but from a hundredth to a tenth of a cell.
    pub max_error_m: Option<f64>,
    /// What heights are measured from, in the Cesium formats. Default: EGM96, unless the terrain's
    /// heights are ellipsoidal.
    pub geoid: Option<&'a Geoid>,
    /// The height, above the geoid, where a format needs one and the terrain has none. Default:
    /// zero in a quantized mesh, and the lowest height in heightmaps.
    pub fill_m: Option<f64>,
    /// Textures for glTF tiles.
    pub imagery: Option<&'a dyn Imagery>,
    /// The folder that a page loads `Cesium.js` from.
    pub cesium_url: &'a str,
    /// The most that the export may take, beside the terrain.
    pub memory_bytes: usize,
    /// Told a stage's name and the share of it that is done, from any thread.
    pub progress: &'a (dyn Fn(&'static str, f64) + Sync),
}

impl TileOptions<'_> {
    /// The release of CesiumJS that the tiles are tested with, on its makers' server.
    pub const CESIUM_URL: &'static str = "https://cesium.com/downloads/cesiumjs/releases/1.140/Build/Cesium/";
}

impl Default for TileOptions<'_> {
    fn default() -> Self {
        Self {
            max_error_m: None,
            geoid: None,
            fill_m: None,
            imagery: None,
            cesium_url: Self::CESIUM_URL,
            memory_bytes: usize::MAX,
            progress: &|_, _| {},
        }
    }
}

/// What an export wrote.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TileReport {
    /// The file that describes the others, in the folder.
    pub index: PathBuf,
    /// Of all levels.
    pub tiles: usize,
    /// Levels of detail.
    pub levels: u32,
    /// Of all files.
    pub bytes: u64,
    /// The finest tiles lie no farther than this above or below the surface.
    pub error_m: f64,
    /// What was assumed, and what to enter in an engine.
    pub notes: Vec<String>,
}

/// Writes a terrain's tiles on the current thread pool, and then puts them in their folder.
///
/// ```no_run
/// use quadrel_io::export::{Folder, TileFormat, TileOptions, write_tiles};
/// use quadrel_io::import::heightmap;
///
/// let terrain = quadrel::Terrain::build(&heightmap::open(&["N42E001.hgt"], &Default::default())?)?;
/// let options = TileOptions { max_error_m: Some(2.0), ..Default::default() };
/// write_tiles(&terrain, TileFormat::QuantizedMesh, &options, Folder::create("site".as_ref(), &[])?)?;
/// # Ok::<(), quadrel_io::Error>(())
/// ```
pub fn write_tiles(
    terrain: &Terrain,
    format: TileFormat,
    options: &TileOptions,
    folder: Folder,
) -> Result<TileReport> {
    let frame = terrain.frame();
    let stored_m = terrain.source_error() * frame.placement().height_unit_m;
    // A lossy terrain has spent some of the error already.
    let least_m = stored_m + LEAST_ERROR_M;
    let (cell_m, relief_m) =
        (frame.cell_size_m().min_element(), terrain.bounds().size().z * frame.scene_unit_m());
    let usual_m = (relief_m / 200.0).max(cell_m / 100.0).min(cell_m / 10.0);
    let max_error_m = options.max_error_m.unwrap_or(least_m.max(stored_m + usual_m));
    if !(max_error_m.is_finite() && max_error_m >= least_m) {
        return Err(invalid(format!(
            "these tiles need a maximum error of at least {least_m} m, not {max_error_m}"
        )));
    }
    if let Some(fill_m) = options.fill_m.filter(|fill_m| !(-1e6..=1e6).contains(fill_m)) {
        return Err(invalid(format!("the fill height must lie within 1000 km of zero, not at {fill_m} m")));
    }
    if terrain.bounds().is_empty() {
        return Err(no_surface());
    }
    let job = Job { terrain, options, folder: &folder, max_error_m, stored_m };
    let report = match format {
        TileFormat::QuantizedMesh => quantized::write(&job),
        TileFormat::Tileset => tileset::write(&job),
        TileFormat::Chunks { cells, levels } => chunks::write(&job, cells, levels),
        TileFormat::Heightmaps { samples, encoding } => heightmaps::write(&job, samples, encoding),
    }?;
    Ok(TileReport { bytes: folder.commit(&report.index)?, ..report })
}

fn invalid(text: impl Into<String>) -> Error {
    quadrel::Error::Invalid(text.into()).into()
}

fn no_surface() -> Error {
    invalid("the terrain has no valid cell, so there is nothing to export")
}

/// One export.
struct Job<'a> {
    terrain: &'a Terrain,
    options: &'a TileOptions<'a>,
    folder: &'a Folder,
    max_error_m: f64,
    /// How far the terrain itself is from its source.
    stored_m: f64,
}

/// The mesher of the finest tiles, and that of the others if it differs.
struct Meshers<'a> {
    finest: Mesher<'a>,
    coarse: Option<Mesher<'a>>,
}

impl<'a> Meshers<'a> {
    fn get(&self, is_finest: bool) -> &Mesher<'a> {
        self.coarse.as_ref().filter(|_| !is_finest).unwrap_or(&self.finest)
    }
}

impl<'a> Job<'a> {
    fn frame(&self) -> &'a Frame {
        self.terrain.frame()
    }

    fn height_unit_m(&self) -> f64 {
        self.frame().placement().height_unit_m
    }

    /// What the export itself may add to the terrain's own error.
    fn spare_m(&self) -> f64 {
        self.max_error_m - self.stored_m
    }

    /// A mesher's threshold, for an error on top of the terrain's own.
    fn threshold(&self, added_m: f64) -> f64 {
        self.terrain.source_error() + added_m / self.height_unit_m()
    }

    /// The finest tiles keep the outlines of holes exact. In coarse ones that would take as many
    /// triangles as all the finest have along them. Below a cell's width, the two rules agree.
    fn meshers(&self) -> Result<Meshers<'a>> {
        let needs_both = self.spare_m() >= self.frame().cell_size_m().min_element();
        let memory_bytes = self.options.memory_bytes / if needs_both { 3 } else { 2 };
        let progress = |done| (self.options.progress)("measuring", done);
        let survey = |outlines| {
            let options = MesherOptions { window: None, outlines, memory_bytes, progress: Some(&progress) };
            Mesher::new(self.terrain, &options)
        };
        let loose = survey(Outlines::WithinError)?;
        Ok(match needs_both {
            true => Meshers { finest: survey(Outlines::Exact)?, coarse: Some(loose) },
            false => Meshers { finest: loose, coarse: None },
        })
    }

    /// Makes tiles in parallel, no more at once than fit the memory at `tile_bytes` each, and moves
    /// the progress between the two shares.
    fn each<T: Sync, R: Send>(
        &self,
        tiles: &[T],
        tile_bytes: usize,
        [from, to]: [f64; 2],
        make: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let at_once = (self.options.memory_bytes / 3 / tile_bytes).clamp(1, rayon::current_num_threads());
        let next = AtomicUsize::new(0);
        let work = |_| {
            let mut made = Vec::new();
            loop {
                let at = next.fetch_add(1, Relaxed);
                let Some(tile) = tiles.get(at) else { return Ok(made) };
                made.push((at, make(tile).inspect_err(|_| next.store(tiles.len(), Relaxed))?));
                (self.options.progress)("writing", from + (to - from) * at as f64 / tiles.len() as f64);
            }
        };
        let made: Vec<Vec<_>> = (0..at_once).into_par_iter().map(work).collect::<Result<_>>()?;
        let mut made: Vec<_> = made.into_iter().flatten().collect();
        made.sort_unstable_by_key(|&(at, _)| at);
        Ok(made.into_iter().map(|(_, result)| result).collect())
    }

    /// The lowest valid height in a rectangle of grid space; on a rotated grid, in or near it.
    fn lowest_m(&self, area: Rect) -> Result<Option<f64>> {
        let frame = self.frame();
        let scene =
            Rect::around(area.corners().map(|corner| frame.grid_to_scene(corner.extend(0.0)).truncate()));
        Ok(self.terrain.height_range(&scene)?.map(|[low, _]| low * frame.scene_unit_m()))
    }

    fn write_json(&self, name: &Path, value: &serde_json::Value) -> Result<()> {
        self.folder.write(name, format!("{value}\n").as_bytes())
    }
}

/// The share of the work that is done before and after a level with `below` finer ones to come.
fn level_shares(below: u32) -> [f64; 2] {
    [below + 1, below].map(|levels| 0.25_f64.powi(levels as i32))
}

/// The grid from its first sample to its last.
fn grid_area(frame: &Frame) -> Rect {
    Rect::new(DVec2::ZERO, DVec2::new(frame.columns().into(), frame.rows().into()) - 1.0)
}

/// The samples in a rectangle with whole corners; `None` if it holds no cell of the grid.
fn window_in(frame: &Frame, area: Rect) -> Option<Window> {
    let first = area.min.max(DVec2::ZERO);
    let size = area.max.min(grid_area(frame).max) - first + 1.0;
    let [[column, row], [columns, rows]] = [first, size].map(|pair| pair.as_uvec2().to_array());
    (columns >= 2 && rows >= 2).then_some(Window { column, row, columns, rows })
}

fn grown(area: Rect, by: f64) -> Rect {
    Rect { min: area.min - by, max: area.max + by }
}

/// The points that cut a rectangle into `steps` x `steps` parts, row by row.
fn lattice(area: Rect, steps: u32) -> impl Iterator<Item = DVec2> + Clone {
    let place =
        move |x: u32, y: u32| area.min + area.size() * DVec2::new(x.into(), y.into()) / f64::from(steps);
    (0..=steps).flat_map(move |y| (0..=steps).map(move |x| place(x, y)))
}
