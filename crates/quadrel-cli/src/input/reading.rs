//! The options that say how to read a heightmap.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use quadrel::glam::DVec2;
use quadrel::terrain::HeightSource;
use quadrel_io::crs::{System, length_unit_m};
use quadrel_io::import::heightmap::{self, ByteOrder, Encoding, ReadOptions};

use super::{guard, open_terrain_file};
use crate::{Usage, note};

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Reading heightmaps")]
pub struct Reading {
    /// The distance between samples; it replaces the file's georeference [default: the file's, or 1]
    #[arg(long, value_name = "SIZE[,SIZE]", value_parser = cell_size)]
    cell_size: Option<DVec2>,
    /// Multiply heights by this
    #[arg(long, value_name = "FACTOR", allow_hyphen_values = true, value_parser = factor)]
    z_scale: Option<f64>,
    /// Add this to heights, after --z-scale
    #[arg(long, value_name = "HEIGHT", allow_hyphen_values = true, value_parser = finite)]
    z_offset: Option<f64>,
    /// The unit of heights: m, ft, us-ft, cm... [default: the file's; else feet if x and y are, or metres]
    #[arg(long, value_name = "UNIT", value_parser = unit)]
    z_unit: Option<f64>,
    /// A stored value that marks a hole, beside the one that the file declares
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    nodata: Option<f64>,
    /// The coordinate system that x and y are in: EPSG:N, a PROJ string, or `local` for plain metres
    #[arg(long, value_name = "EPSG:N")]
    crs: Option<System>,
    /// How a colour picture holds heights
    #[arg(long)]
    encoding: Option<EncodingName>,
    /// The columns and rows of a RAW file that is not square
    #[arg(long, value_name = "WxH", value_parser = raw_size)]
    raw_size: Option<[u32; 2]>,
    /// The byte order of a RAW file [default: little]
    #[arg(long)]
    byte_order: Option<ByteOrderName>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum EncodingName {
    Gray,
    TerrainRgb,
    Terrarium,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum ByteOrderName {
    Little,
    Big,
}

impl Reading {
    /// Opens heightmaps or one terrain file as a grid of heights, and refuses `outputs` that are
    /// among their files.
    pub fn heights(
        &self,
        paths: &[PathBuf],
        cache_bytes: u64,
        outputs: &[&Path],
    ) -> Result<Box<dyn HeightSource>> {
        if let Some(file) = open_terrain_file(paths, self)? {
            guard(outputs, paths)?;
            return Ok(Box::new(file.heights()));
        }
        let options = ReadOptions {
            cell_size: self.cell_size,
            z_scale: self.z_scale.unwrap_or(1.0),
            z_offset: self.z_offset.unwrap_or(0.0),
            z_unit_m: self.z_unit,
            nodata: self.nodata,
            crs: self.crs.clone(),
            encoding: self.encoding.map(|name| match name {
                EncodingName::Gray => Encoding::Gray,
                EncodingName::TerrainRgb => Encoding::TerrainRgb,
                EncodingName::Terrarium => Encoding::Terrarium,
            }),
            raw_size: self.raw_size,
            byte_order: self.byte_order.map(|name| match name {
                ByteOrderName::Little => ByteOrder::Little,
                ByteOrderName::Big => ByteOrder::Big,
            }),
            cache_bytes: cache_bytes as usize,
        };
        let heights = heightmap::open(paths, &options)?;
        guard(outputs, heights.files())?;
        heights.notes().iter().for_each(note);
        Ok(Box::new(heights))
    }

    pub(super) fn is_scaled(&self) -> bool {
        self.cell_size.is_some() || self.z_scale.or(self.z_unit).is_some()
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

fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or("a finite number is expected")
}

fn factor(text: &str) -> Result<f64, &'static str> {
    finite(text).ok().filter(|factor| factor.is_normal()).ok_or("a finite number other than zero is expected")
}

fn unit(text: &str) -> Result<f64, &'static str> {
    length_unit_m(text).ok_or("a unit such as m, cm, ft or us-ft is expected")
}

fn cell_size(text: &str) -> Result<DVec2, &'static str> {
    let (east, north) = text.split_once([',', 'x']).unwrap_or((text, text));
    let size = DVec2::new(finite(east)?, finite(north)?);
    if size.min_element() > 0.0 { Ok(size) } else { Err("a size above zero is expected") }
}

fn raw_size(text: &str) -> Result<[u32; 2], &'static str> {
    let sides = text
        .split_once(['x', 'X'])
        .and_then(|(columns, rows)| Some([columns.parse().ok()?, rows.parse().ok()?]));
    sides.ok_or("columns and rows such as 1025x513 are expected")
}
