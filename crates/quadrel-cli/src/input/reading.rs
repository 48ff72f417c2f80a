//! The options that say how to read a heightmap.

use std::path::PathBuf;

use anyhow::Result;
use quadrel::glam::DVec2;
use quadrel::terrain::{HeightSource, Window};
use quadrel::{Frame, Rect};
use quadrel_io::crs::{System, length_unit_m};
use quadrel_io::import::heightmap::{self, ByteOrder, Decimal, Encoding, ReadOptions};

use super::open_terrain_file;
use crate::parse::{self, Choice, finite, one_of, positive};
use crate::{Usage, note};

const ENCODINGS: &[Choice<Encoding>] = &[
    ("gray", Encoding::Gray, "The first channel"),
    ("terrain-rgb", Encoding::TerrainRgb, "Mapbox's"),
    ("terrarium", Encoding::Terrarium, "Mapzen's"),
];
const BYTE_ORDERS: &[Choice<ByteOrder>] =
    &[("little", ByteOrder::Little, "As on a PC"), ("big", ByteOrder::Big, "Also called Mac order")];

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Reading heightmaps")]
pub struct Reading {
    /// The distance between samples; it replaces the file's georeference [default: the file's, or 1]
    #[arg(long, value_name = "SIZE[,SIZE]", value_parser = cell_size)]
    cell_size: Option<DVec2>,
    /// Where the outer edges of the pixels lie; it replaces the file's place
    #[arg(long, value_name = "MIN_X,MIN_Y,MAX_X,MAX_Y", allow_hyphen_values = true)]
    #[arg(value_parser = parse::rect, conflicts_with = "cell_size")]
    bounds: Option<Rect>,
    /// Multiply heights by this
    #[arg(long, value_name = "FACTOR", allow_hyphen_values = true, value_parser = factor)]
    z_scale: Option<f64>,
    /// Add this to heights, after --z-scale
    #[arg(long, value_name = "HEIGHT", allow_hyphen_values = true, value_parser = finite)]
    z_offset: Option<f64>,
    /// The unit of heights: m, ft, us-ft, cm... [default: the file's; else feet if x and y are, or metres]
    #[arg(long, value_name = "UNIT", value_parser = unit)]
    z_unit: Option<f64>,
    /// A stored value that marks a hole, beside the one that the file declares; `none` keeps an undeclared -9999 a height
    #[arg(long, value_name = "VALUE|none", allow_hyphen_values = true, value_parser = nodata)]
    nodata: Option<Nodata>,
    /// The coordinate system that x and y are in: EPSG:N, a PROJ string, or `local` for plain metres
    #[arg(long, value_name = "EPSG:N")]
    crs: Option<System>,
    /// How a colour picture holds heights
    #[arg(long, value_parser = one_of(ENCODINGS))]
    encoding: Option<Encoding>,
    /// The columns and rows of a RAW file that is not square
    #[arg(long, value_name = "WxH", value_parser = parse::size::<{ Frame::MAX_SIDE }>)]
    raw_size: Option<[u32; 2]>,
    /// The byte order of a RAW file [default: little, unless that gives noise]
    #[arg(long, value_name = "ORDER", value_parser = one_of(BYTE_ORDERS))]
    byte_order: Option<ByteOrder>,
    /// The decimal mark of a heightmap in text, for numbers such as 1,234 [default: as the other numbers show]
    #[arg(long, value_name = "MARK", value_parser = one_of(crate::parse::DECIMALS))]
    decimal: Option<Decimal>,
}

/// With no value, only the file's own.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Nodata(Option<f64>);

impl Reading {
    /// Opens heightmaps or one terrain file as a grid of heights, and names every file that belongs to it.
    pub fn open(&self, paths: &[PathBuf], cache_bytes: u64) -> Result<(Box<dyn HeightSource>, Vec<PathBuf>)> {
        if let Some(file) = open_terrain_file(paths, self)? {
            return Ok((Box::new(file.heights()), paths.to_vec()));
        }
        let options = ReadOptions {
            cell_size: self.cell_size,
            bounds: self.bounds,
            z_scale: self.z_scale.unwrap_or(1.0),
            z_offset: self.z_offset.unwrap_or(0.0),
            z_unit_m: self.z_unit,
            nodata: self.nodata.and_then(|nodata| nodata.0),
            find_holes: self.nodata != Some(Nodata(None)),
            crs: self.crs.clone(),
            encoding: self.encoding,
            raw_size: self.raw_size,
            byte_order: self.byte_order,
            decimal: self.decimal,
            cache_bytes: cache_bytes as usize,
        };
        let heights = heightmap::open(paths, &options).map_err(|error| match error {
            quadrel_io::Error::Engine(quadrel::Error::Invalid(problem)) => Usage(problem).into(),
            error => anyhow::Error::from(error),
        })?;
        heights.notes().iter().for_each(note);
        let files = heights.files().to_vec();
        Ok((Box::new(Noting(heights)), files))
    }

    /// Whether an option sets the size of a heightmap's cells or heights.
    pub fn is_scaled(&self) -> bool {
        self.cell_size.is_some() || self.bounds.is_some() || self.z_scale.or(self.z_unit).is_some()
    }

    /// Refuses options that would be ignored, since `input` is not a heightmap.
    pub fn refuse_for(&self, input: &str) -> Result<()> {
        if *self != Self::default() {
            let text = format!(
                "options such as --cell-size, --z-scale and --crs apply to heightmaps, not to {input}"
            );
            return Err(Usage(text).into());
        }
        Ok(())
    }
}

fn factor(text: &str) -> Result<f64, &'static str> {
    finite(text).ok().filter(|factor| factor.is_normal()).ok_or("a finite number other than zero is expected")
}

fn unit(text: &str) -> Result<f64, &'static str> {
    length_unit_m(text).ok_or("a unit such as m, cm, ft or us-ft is expected")
}

fn cell_size(text: &str) -> Result<DVec2, &'static str> {
    let (east, north) = text.split_once([',', 'x']).unwrap_or((text, text));
    Ok(DVec2::new(positive(east)?, positive(north)?))
}

fn nodata(text: &str) -> Result<Nodata, &'static str> {
    let value = (text != "none").then(|| text.trim().parse()).transpose();
    value.map(Nodata).or(Err("a number or `none` is expected"))
}

/// Heightmap files that show the user what reading them has to assume.
struct Noting(heightmap::HeightmapFiles);

impl HeightSource for Noting {
    fn frame(&self) -> &Frame {
        self.0.frame()
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> quadrel::Result<()> {
        self.0.read(window, heights)?;
        self.0.take_reading_notes().iter().for_each(note);
        Ok(())
    }

    fn block_size(&self) -> [u32; 2] {
        self.0.block_size()
    }

    fn is_void(&self, window: Window) -> bool {
        self.0.is_void(window)
    }
}
