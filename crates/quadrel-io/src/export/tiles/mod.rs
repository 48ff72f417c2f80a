//! Terrain as a folder of tiles, for Cesium and for game engines.
//!
//! Every mesh is cut from the source grid by one [`Mesher`](quadrel::terrain::detail::Mesher), and only then placed on the Earth, so
//! nothing is resampled. Lengths and errors are in metres throughout.

mod bend;
mod chunks;
mod earth;
mod folder;
mod geoid;
mod gltf;
mod heightmaps;
mod interpolated;
mod job;
mod page;
mod quantized;
mod reshape;
mod slopes;
#[cfg(test)]
mod tests;
mod tileset;

use std::fmt;
use std::path::PathBuf;

use quadrel::glam::DVec2;
use quadrel::terrain::Window;
use quadrel::terrain::detail::Imagery;
use quadrel::{Frame, OnProgress, Rect, Terrain};

use crate::{Error, Result};
pub use folder::Folder;
pub use geoid::Geoid;
pub use heightmaps::HeightmapFormat;
use job::{Job, Miss};

/// Tiles hold rounded numbers, so none is exact; a millimetre is about what they can keep to.
const LEAST_ERROR_M: f64 = 1e-3;
/// A further try allows for this much more rounding than the last one met, as finer meshes are steeper.
const ROUNDING_MARGIN: f64 = 1.25;

/// What a folder of tiles is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TileFormat {
    /// Cesium's terrain, which covers the globe.
    QuantizedMesh,
    /// A 3D Tiles 1.1 tileset of glTF tiles.
    Tiles3d,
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
        encoding: HeightmapFormat,
    },
}

/// How tiles are made. Errors and notes call each option by the command's flag.
#[derive(Clone, Copy)]
pub struct TileOptions<'a> {
    /// `--max-error`: how far above or below the surface the finest tiles may lie. Default: 1/200 of
    /// the relief, but from a hundredth to a tenth of a cell; more only if the format's numbers need it.
    pub max_error_m: Option<f64>,
    /// `--geoid`: what heights are measured from, in the Cesium formats. Default: EGM96, unless the
    /// terrain's heights are ellipsoidal.
    pub geoid: Option<&'a Geoid>,
    /// `--fill`: the height, above the geoid, where a format needs one and the terrain has none.
    /// Default: zero in a quantized mesh, and the lowest height in heightmaps.
    pub fill_m: Option<f64>,
    /// Textures for glTF tiles.
    pub imagery: Option<&'a dyn Imagery>,
    /// `--cesium-url`: the folder that a page loads `Cesium.js` from. Default: the page contacts no
    /// other server until its reader agrees to cesium.com.
    pub cesium_url: Option<&'a str>,
    /// `--memory`: the most that the export may take, beside the terrain.
    pub memory_bytes: usize,
    /// Told a stage's name and the share of it that is done, from any thread.
    pub progress: OnProgress<'a>,
}

impl TileOptions<'_> {
    /// Makes those checks of [`write_tiles`] that need no terrain.
    pub fn check(&self, format: TileFormat) -> Result<()> {
        let problem = match (format, self.max_error_m, self.fill_m) {
            (_, Some(error_m), _) if !(error_m.is_finite() && error_m >= LEAST_ERROR_M) => {
                format!("tiles need a maximum error of at least {LEAST_ERROR_M} m, not {error_m}")
            }
            (.., Some(fill_m)) if !(-1e6..=1e6).contains(&fill_m) => {
                format!("the fill height must lie within 1000 km of zero, not at {fill_m} m")
            }
            (TileFormat::Chunks { cells, .. }, ..)
                if !(cells.is_power_of_two() && (16..=4096).contains(&cells)) =>
            {
                format!("a chunk's side must be a power of two from 16 to 4096 cells, not {cells}")
            }
            (TileFormat::Chunks { levels: levels @ (0 | 9..), .. }, ..) => {
                format!("chunks have from 1 to 8 levels of detail, not {levels}")
            }
            (TileFormat::Heightmaps { samples: samples @ (..2 | 16_386..), .. }, ..) => {
                format!("a heightmap tile has from 2 to 16385 samples a side, not {samples}")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }
}

impl fmt::Debug for TileOptions<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("TileOptions")
            .field("max_error_m", &self.max_error_m)
            .field("geoid", &self.geoid)
            .field("fill_m", &self.fill_m)
            .field("cesium_url", &self.cesium_url)
            .field("memory_bytes", &self.memory_bytes)
            .finish_non_exhaustive()
    }
}

impl Default for TileOptions<'_> {
    fn default() -> Self {
        Self {
            max_error_m: None,
            geoid: None,
            fill_m: None,
            imagery: None,
            cesium_url: None,
            memory_bytes: usize::MAX,
            progress: &|_, _| {},
        }
    }
}

/// What an export wrote.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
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
/// write_tiles(&terrain, TileFormat::QuantizedMesh, &options, Folder::create("site", &[])?)?;
/// # Ok::<(), quadrel_io::Error>(())
/// ```
pub fn write_tiles(
    terrain: &Terrain,
    format: TileFormat,
    options: &TileOptions,
    folder: Folder,
) -> Result<TileReport> {
    options.check(format)?;
    let frame = terrain.frame();
    let stored_m = terrain.source_error() * frame.placement().height_unit_m;
    // A lossy terrain has spent some of the error already.
    let least_m = stored_m + LEAST_ERROR_M;
    let (cell_m, relief_m) =
        (frame.cell_size_m().min_element(), terrain.bounds().size().z * frame.scene_unit_m());
    let usual_m = (relief_m / 200.0).max(cell_m / 100.0).min(cell_m / 10.0);
    let max_error_m = options.max_error_m.unwrap_or(least_m.max(stored_m + usual_m));
    if max_error_m < least_m {
        return Err(Error::invalid(format!(
            "these tiles need a maximum error of at least {least_m} m, not {max_error_m}"
        )));
    }
    if terrain.bounds().is_empty() {
        return Err(quadrel::Error::NoSurface.into());
    }
    let mut job = Job { terrain, options, folder: &folder, max_error_m, stored_m, reserved_m: 0.0 };
    let mut notes = Vec::new();
    let report = loop {
        let tried = match format {
            TileFormat::QuantizedMesh => quantized::write(&job),
            TileFormat::Tiles3d => tileset::write(&job),
            TileFormat::Chunks { cells, levels } => chunks::write(&job, cells, levels),
            TileFormat::Heightmaps { samples, encoding } => {
                heightmaps::write(&job, samples, encoding).map(Ok)
            }
        };
        let Miss { rounding_m, numbers } = match tried? {
            Ok(report) => break report,
            Err(miss) => miss,
        };
        let needed_m = ROUNDING_MARGIN * rounding_m.max(job.reserved_m);
        if !needed_m.is_finite() {
            return Err(Error::invalid(format!("{numbers} are too coarse for the edge of the data")));
        }
        let is_loosened = options.max_error_m.is_none() && needed_m > job.spare_m();
        if !is_loosened && rounding_m.max(job.reserved_m) >= job.spare_m() {
            let least_m = ((stored_m + rounding_m.max(job.spare_m())) * 1e4).ceil() / 1e4;
            return Err(Error::invalid(format!(
                "{numbers} keep only to {least_m} m: raise --max-error well above that, or leave it out"
            )));
        }
        if is_loosened {
            job.max_error_m = max_error_m + needed_m;
            notes = vec![format!(
                "heights change so steeply that {numbers} need more than the usual error: if they should not, \
                 see --z-scale, --nodata and --fill"
            )];
        }
        job.reserved_m = needed_m.min(job.spare_m());
        folder.start_over()?;
    };
    notes.extend(report.notes);
    Ok(TileReport { bytes: folder.commit(&report.index)?, notes, ..report })
}

/// The samples in a rectangle with whole corners; `None` if it holds no cell of the grid.
fn window_in(frame: &Frame, area: Rect) -> Option<Window> {
    let first = area.min.max(DVec2::ZERO);
    let size = area.max.min(frame.area().max) - first + 1.0;
    let [[column, row], [columns, rows]] = [first, size].map(|pair| pair.as_uvec2().to_array());
    (columns >= 2 && rows >= 2).then_some(Window { column, row, columns, rows })
}

/// The points that cut a rectangle into `steps` x `steps` parts, row by row.
fn lattice(area: Rect, steps: u32) -> impl Iterator<Item = DVec2> + Clone {
    let place =
        move |x: u32, y: u32| area.min + area.size() * DVec2::new(x.into(), y.into()) / f64::from(steps);
    (0..=steps).flat_map(move |y| (0..=steps).map(move |x| place(x, y)))
}

/// The centres of a rectangle's 3 x 3 parts.
fn inner_lattice(area: Rect) -> impl Iterator<Item = DVec2> {
    lattice(Rect { min: area.min + area.size() / 6.0, max: area.max - area.size() / 6.0 }, 2)
}
