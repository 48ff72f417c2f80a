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

mod agreement;
mod file;
mod listing;
mod longitudes;
mod markers;
mod mosaic;
mod placement;
#[cfg(all(test, feature = "geotiff", feature = "zip"))]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use quadrel::glam::DVec2;
use quadrel::terrain::{HeightSource, Window};
use quadrel::{Frame, Rect};
use rayon::prelude::*;

pub use super::number::Decimal;
pub use super::raster::ByteOrder;
use super::raster::{Cache, Format};
use crate::crs::System;
use crate::error::InFile;
use crate::{Error, Result};
use file::HeightFile;
use markers::Verdicts;
use mosaic::Mosaic;
use placement::About;

/// A window is shared among threads in bands of about this many samples.
const BAND_SAMPLES: u32 = 1 << 18;

/// How a colour picture holds heights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// The first channel is the height.
    Gray,
    /// Mapbox's: (red x 65536 + green x 256 + blue) / 10 - 10000.
    TerrainRgb,
    /// Mapzen's: red x 256 + green + blue / 256 - 32768.
    Terrarium,
}

/// What a file cannot say, or says wrongly. Notes and errors name each by the command's option.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadOptions {
    /// `--cell-size`: the distances between columns and between rows. It replaces the file's
    /// georeference, and puts the south-west sample at zero.
    pub cell_size: Option<DVec2>,
    /// `--bounds`: where the outer edges of the pixels lie. It replaces the file's place, but not its
    /// coordinate system.
    pub bounds: Option<Rect>,
    /// `--z-scale`: multiplies each height, after the file's own scale and offset.
    pub z_scale: f64,
    /// `--z-offset`: is added to each height, after `z_scale`.
    pub z_offset: f64,
    /// `--z-unit`: the metres in one unit of the heights that result.
    pub z_unit_m: Option<f64>,
    /// `--nodata`: a stored value that marks a hole, beside the one that the file declares.
    pub nodata: Option<f64>,
    /// Whether -9999 and the like are holes in a file whose ground does not slope down to them, as
    /// by default. `--nodata none` turns this off.
    pub find_holes: bool,
    /// `--crs`: replaces the file's coordinate system; nothing is reprojected.
    pub crs: Option<System>,
    /// `--encoding`: needed for a picture whose pixels are not all gray.
    pub encoding: Option<Encoding>,
    /// `--raw-size`: the columns and rows of a RAW file; needed unless it is square.
    pub raw_size: Option<[u32; 2]>,
    /// `--byte-order`: that of a RAW file. By default it is little-endian unless that gives noise.
    pub byte_order: Option<ByteOrder>,
    /// `--decimal`: needed for a text file with a number such as 1,234 that its others do not explain.
    pub decimal: Option<Decimal>,
    /// The most bytes of decoded blocks that are kept. What cannot be read in windows within
    /// this goes through a temporary file.
    pub cache_bytes: usize,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            cell_size: None,
            bounds: None,
            z_scale: 1.0,
            z_offset: 0.0,
            z_unit_m: None,
            nodata: None,
            find_holes: true,
            crs: None,
            encoding: None,
            raw_size: None,
            byte_order: None,
            decimal: None,
            cache_bytes: 256 << 20,
        }
    }
}

#[allow(clippy::large_enum_variant, reason = "a source has only one")]
enum Reader {
    One(HeightFile, Verdicts),
    Mosaic(Mosaic),
}

/// One heightmap file or a mosaic of them, read on demand.
pub struct HeightmapFiles {
    frame: Frame,
    reader: Reader,
    notes: Vec<String>,
    files: Vec<PathBuf>,
}

/// Opens a heightmap file, or joins several files and the files of folders into a mosaic.
pub fn open(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<HeightmapFiles> {
    let invalid = |text: &str| Err(Error::invalid(text));
    if !(options.z_scale.is_normal() && options.z_offset.is_finite()) {
        return invalid("the scale and offset of heights must be finite, and the scale not zero");
    }
    if options.cell_size.is_some_and(|size| !(size.is_finite() && size.min_element() > 0.0)) {
        return invalid("the cell size must be finite and above zero");
    }
    let is_sound = |bounds: Rect| bounds.size().is_finite() && bounds.size().min_element() > 0.0;
    if options.bounds.is_some_and(|bounds| !is_sound(bounds) || options.cell_size.is_some()) {
        return invalid("bounds need each minimum below its maximum, and no cell size beside them");
    }
    let cache = Cache::new(options.cache_bytes);
    let files = listing::heightmaps(paths)?;
    let is_raw = |path: &PathBuf| Format::of(path).is_none_or(|format| format == Format::Raw);
    let (reader, mut about) = match files.as_slice() {
        [] => return invalid("no heightmap was given"),
        [_, ..]
            if (options.raw_size.is_some() || options.byte_order.is_some()) && !files.iter().any(is_raw) =>
        {
            return invalid("--raw-size and --byte-order apply only to RAW files");
        }
        [path] => open_file(path, options, &cache)?,
        files => {
            let abouts: Vec<_> =
                files.par_iter().map(|path| Ok(HeightFile::open(path, options, &cache)?.1)).collect();
            let mut abouts = abouts.into_iter().collect::<Result<Vec<About>>>()?;
            let note = listing::leave_out_masks(&mut abouts, paths);
            let in_degrees = abouts.iter().all(|about| about.is_in_degrees(options));
            let edges = in_degrees.then(|| longitudes::arrange(&mut abouts)).flatten();
            let (reader, mut about) = match abouts.as_slice() {
                [only] => open_file(&only.files[0], options, &cache)?,
                abouts => Mosaic::open(abouts, edges, options, &cache)
                    .map(|(mosaic, about)| (Reader::Mosaic(mosaic), about))?,
            };
            about.notes.extend(note);
            (reader, about)
        }
    };
    let frame = placement::frame(&mut about, options).in_file(paths[0].as_ref())?;
    Ok(HeightmapFiles { frame, reader, notes: about.notes, files: about.files })
}

fn open_file(path: &Path, options: &ReadOptions, cache: &Arc<Cache>) -> Result<(Reader, About)> {
    HeightFile::open(path, options, cache)
        .map(|(file, about)| (Reader::One(file, Verdicts::default()), about))
}

impl fmt::Debug for HeightmapFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeightmapFiles")
            .field("frame", &self.frame)
            .field("files", &self.files)
            .finish_non_exhaustive()
    }
}

impl HeightmapFiles {
    /// What had to be assumed, each thing once, for showing to the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What reading has had to assume since the last call, each thing once: whether a value such as
    /// -9999 is a hole is decided when it is first met.
    pub fn take_reading_notes(&self) -> Vec<String> {
        match &self.reader {
            Reader::One(_, verdicts) => verdicts.take_notes(),
            Reader::Mosaic(mosaic) => mosaic.verdicts.take_notes(),
        }
    }

    /// Every file that belongs to the heightmap, side files included.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

impl HeightSource for HeightmapFiles {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    /// A large window is read on the current rayon pool.
    fn read(&self, window: Window, heights: &mut [f32]) -> quadrel::Result<()> {
        window.assert_fits(&self.frame, heights.len());
        let read = |window, heights: &mut [f32]| match &self.reader {
            Reader::One(file, verdicts) => file.read(window, heights, verdicts),
            Reader::Mosaic(mosaic) => mosaic.read(window, heights),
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
        match &self.reader {
            Reader::One(file, _) => file.block_size(),
            Reader::Mosaic(_) => [quadrel::terrain::TILE_CELLS; 2],
        }
    }

    fn is_void(&self, window: Window) -> bool {
        match &self.reader {
            Reader::One(file, _) => file.is_void(window),
            Reader::Mosaic(mosaic) => mosaic.is_void(window),
        }
    }
}
