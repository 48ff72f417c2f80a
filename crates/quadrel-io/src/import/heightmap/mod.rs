//! Heightmap files, alone or as a mosaic.
//!
//! ```no_run
//! use quadrel::Terrain;
//! use quadrel_io::import::heightmap::{self, ReadOptions};
//!
//! let heights = heightmap::open(&["N42E001.hgt", "N42E002.hgt"], &ReadOptions::default())?;
//! let terrain = Terrain::build(&heights)?;
//! # Ok::<(), quadrel_io::Error>(())
//! ```

mod file;
mod listing;
mod mosaic;
mod placement;
#[cfg(all(test, feature = "geotiff", feature = "zip"))]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use quadrel::Frame;
use quadrel::glam::DVec2;
use quadrel::terrain::{HeightSource, Window};
use rayon::prelude::*;

pub use super::raster::ByteOrder;
use super::raster::{Cache, Format};
use crate::crs::System;
use crate::error::InFile;
use crate::{Error, Result};
use file::HeightFile;
use mosaic::Mosaic;
use placement::About;

/// A window is shared among threads in bands of about this many samples.
const BAND_SAMPLES: u32 = 1 << 18;

/// How a colour picture holds heights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// The first channel is the height.
    Gray,
    /// Mapbox's: (red x 65536 + green x 256 + blue) / 10 - 10000.
    TerrainRgb,
    /// Mapzen's: red x 256 + green + blue / 256 - 32768.
    Terrarium,
}

/// What a file cannot say, or says wrongly.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadOptions {
    /// The distances between columns and between rows. It replaces the file's georeference, and
    /// puts the south-west sample at zero.
    pub cell_size: Option<DVec2>,
    /// Multiplies each height, after the file's own scale and offset.
    pub z_scale: f64,
    /// Is added to each height, after `z_scale`.
    pub z_offset: f64,
    /// The metres in one unit of the heights that result.
    pub z_unit_m: Option<f64>,
    /// A stored value that marks a hole, beside the one that the file declares.
    pub nodata: Option<f64>,
    /// Replaces the file's coordinate system; nothing is reprojected.
    pub crs: Option<System>,
    /// Needed for a picture whose pixels are not all gray.
    pub encoding: Option<Encoding>,
    /// The columns and rows of a RAW file; needed unless it is square.
    pub raw_size: Option<[u32; 2]>,
    /// The byte order of a RAW file; little-endian if not given.
    pub byte_order: Option<ByteOrder>,
    /// The most bytes of decoded blocks that are kept. What cannot be read in windows within
    /// this goes through a temporary file.
    pub cache_bytes: usize,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            cell_size: None,
            z_scale: 1.0,
            z_offset: 0.0,
            z_unit_m: None,
            nodata: None,
            crs: None,
            encoding: None,
            raw_size: None,
            byte_order: None,
            cache_bytes: 256 << 20,
        }
    }
}

#[allow(clippy::large_enum_variant, reason = "a source has only one")]
enum Grid {
    File(HeightFile),
    Mosaic(Mosaic),
}

/// One heightmap file or a mosaic of them, read on demand.
pub struct Heights {
    frame: Frame,
    grid: Grid,
    notes: Vec<String>,
    files: Vec<PathBuf>,
}

/// Opens a heightmap file, or joins several files and the files of folders into a mosaic.
pub fn open(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Heights> {
    let invalid = |text: &str| Err(quadrel::Error::Invalid(text.to_owned()).into());
    if !(options.z_scale.is_normal() && options.z_offset.is_finite()) {
        return invalid("the scale and offset of heights must be finite, and the scale not zero");
    }
    if options.cell_size.is_some_and(|size| !(size.is_finite() && size.min_element() > 0.0)) {
        return invalid("the cell size must be finite and above zero");
    }
    let cache = Cache::new(options.cache_bytes);
    let files = listing::heightmaps(paths)?;
    let is_raw = |path: &PathBuf| Format::of(path).is_none_or(|format| format == Format::Raw);
    let (grid, mut about) = match files.as_slice() {
        [] => return invalid("no heightmap was given"),
        [path, ..]
            if (options.raw_size.is_some() || options.byte_order.is_some()) && !files.iter().any(is_raw) =>
        {
            return Err(Error::file(path, "--raw-size and --byte-order apply only to RAW files"));
        }
        [path] => open_file(path, options, &cache)?,
        files => {
            let abouts: Vec<_> =
                files.par_iter().map(|path| Ok(HeightFile::open(path, options, &cache)?.1)).collect();
            let mut abouts = abouts.into_iter().collect::<Result<Vec<About>>>()?;
            let note = listing::leave_out_masks(&mut abouts, paths);
            let (grid, mut about) = match abouts.as_slice() {
                [only] => open_file(&only.files[0], options, &cache)?,
                abouts => Mosaic::open(abouts, options, &cache)
                    .map(|(mosaic, about)| (Grid::Mosaic(mosaic), about))?,
            };
            about.notes.extend(note);
            (grid, about)
        }
    };
    let frame = placement::frame(&mut about, options).in_file(paths[0].as_ref())?;
    Ok(Heights { frame, grid, notes: about.notes, files: about.files })
}

fn open_file(path: &Path, options: &ReadOptions, cache: &Arc<Cache>) -> Result<(Grid, About)> {
    HeightFile::open(path, options, cache).map(|(file, about)| (Grid::File(file), about))
}

impl Heights {
    /// What had to be assumed, each thing once, for showing to the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Every file that belongs to the heightmap, side files included.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

impl HeightSource for Heights {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    /// A large window is read on the current rayon pool.
    fn read(&self, window: Window, heights: &mut [f32]) -> quadrel::Result<()> {
        let is_inside = |start: u32, len: u32, side: u32| start <= side && len <= side - start;
        assert!(
            is_inside(window.column, window.columns, self.frame.columns())
                && is_inside(window.row, window.rows, self.frame.rows())
                && heights.len() as u64 == window.samples(),
            "a window must lie inside the grid and fill its buffer"
        );
        let read = |window, heights: &mut [f32]| match &self.grid {
            Grid::File(file) => file.read(window, heights),
            Grid::Mosaic(mosaic) => mosaic.read(window, heights),
        };
        if heights.is_empty() {
            return Ok(());
        }
        if window.samples() < 8 * u64::from(BAND_SAMPLES) {
            return Ok(read(window, heights)?);
        }
        let rows = BAND_SAMPLES.div_ceil(window.columns).next_multiple_of(self.block_size()[1]);
        let bands = heights.par_chunks_mut(rows as usize * window.columns as usize).enumerate();
        Ok(bands.try_for_each(|(band, heights)| {
            let (row, rows) =
                (window.row + band as u32 * rows, (heights.len() / window.columns as usize) as u32);
            read(Window { row, rows, ..window }, heights)
        })?)
    }

    fn block_size(&self) -> [u32; 2] {
        match &self.grid {
            Grid::File(file) => file.block_size(),
            Grid::Mosaic(_) => [quadrel::terrain::TILE_CELLS; 2],
        }
    }

    fn is_void(&self, window: Window) -> bool {
        match &self.grid {
            Grid::File(file) => file.is_void(window),
            Grid::Mosaic(mosaic) => mosaic.is_void(window),
        }
    }
}
