//! Grids of pixels in files, read in windows. Heightmaps and imagery are both made of them.
//!
//! A format's reader parses a header into a [`Raster`] and says how to get at one block of pixels.
//! Windows, caching and spilling are the same for all of them, in `pixels`.

#![cfg_attr(not(feature = "geotiff"), allow(dead_code, reason = "only TIFF has every kind of pixel"))]

mod ascii;
mod block;
mod cache;
#[cfg(feature = "exr")]
mod exr;
mod file;
mod picture;
mod pixels;
mod plain;
mod raw;
mod sample;
mod side_files;
#[cfg(test)]
mod tests;
mod text;
#[cfg(feature = "geotiff")]
mod tiff;
mod xyz;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use quadrel::glam::{DAffine2, DVec2};
use quadrel::terrain::Window;

pub(crate) use block::{Decoder, Layout, Sink};
pub(crate) use cache::Cache;
pub(crate) use pixels::{Patch, Pixels};
pub use raw::ByteOrder;
pub(crate) use sample::{Number, Sample, with_number};

use super::number::Decimal;
use crate::crs::System;
use crate::error::{InFile, Outcome, Problem, ensure};

/// What a file cannot say of itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hints {
    pub raw_size: Option<[u32; 2]>,
    pub byte_order: Option<ByteOrder>,
    pub decimal: Option<Decimal>,
}

/// The formats, told apart by a file's extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Tiff,
    Png,
    Jpeg,
    Exr,
    Srtm,
    Zip,
    Raw,
    EsriBinary,
    EsriAscii,
    Xyz,
    /// An ASCII grid or a list of points, whichever its first word shows.
    Text,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        Some(match extension(path).as_str() {
            "tif" | "tiff" | "gtif" | "gtiff" | "geotiff" | "btf" | "cog" => Self::Tiff,
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            "exr" => Self::Exr,
            "hgt" => Self::Srtm,
            "zip" => Self::Zip,
            "raw" | "r8" | "r16" | "r32" => Self::Raw,
            "flt" | "bil" => Self::EsriBinary,
            "asc" => Self::EsriAscii,
            "xyz" => Self::Xyz,
            "txt" | "csv" | "tsv" | "grd" => Self::Text,
            _ => return None,
        })
    }

    /// Whether a file is named for an SRTM tile.
    pub(crate) fn is_srtm_name(name: &str) -> bool {
        raw::srtm_corner(name).is_some()
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// What a pixel's first samples mean.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Colour {
    /// One value.
    Gray,
    /// Red, green and blue.
    Rgb,
    /// A position in this list.
    Palette(Vec<[u8; 3]>),
    /// A colour model that is not read, by name.
    Other(&'static str),
}

/// What a file and its side files say about the pixels.
#[derive(Clone, Debug, Default)]
pub(crate) struct Metadata {
    /// From a pixel's column and row to the x and y of its centre.
    pub to_ground: Option<DAffine2>,
    pub system: Option<System>,
    /// Whether x and y are headed as longitude and latitude.
    pub names_degrees: bool,
    /// The stored value that marks a hole.
    pub nodata: Option<f64>,
    /// A stored value times the scale, plus the offset, is a height.
    pub scale: Option<f64>,
    pub offset: Option<f64>,
    pub height_unit_m: Option<f64>,
    /// The greatest value of an image with samples of under eight bits.
    pub greatest: Option<u8>,
    /// Whether an image's zero is white.
    pub is_negative: bool,
    /// What had to be assumed.
    pub notes: Vec<String>,
    pub side_files: Vec<PathBuf>,
}

/// An open file.
pub(crate) struct Raster {
    pub pixels: Pixels,
    pub colour: Colour,
    /// The band that is zero where a pixel is empty.
    pub alpha: Option<usize>,
    /// One byte for each pixel, zero where it is empty.
    pub mask: Option<Pixels>,
    /// The same image at smaller sizes, without metadata.
    pub overviews: Vec<Self>,
    pub metadata: Metadata,
}

impl Raster {
    pub(crate) fn gray(pixels: Pixels, metadata: Metadata) -> Self {
        Self { pixels, colour: Colour::Gray, alpha: None, mask: None, overviews: Vec::new(), metadata }
    }

    /// Opens a file with its side files. A grid that is stored from the south is turned over, so
    /// that its rows run south.
    pub(crate) fn open(path: &Path, hints: Hints, cache: &Arc<Cache>) -> crate::Result<Self> {
        let mut raster = Self::open_alone(path, hints, cache).in_file(path)?;
        side_files::apply(path, &mut raster.metadata)?;
        if let Some(to_ground) = &mut raster.metadata.to_ground
            && to_ground.matrix2.determinant() > 0.0
        {
            let last_row = f64::from(raster.pixels.size()[1] - 1);
            *to_ground *= DAffine2::from_cols(DVec2::X, DVec2::NEG_Y, DVec2::Y * last_row);
            raster.flip();
        }
        Ok(raster)
    }

    fn flip(&mut self) {
        self.pixels.flip();
        self.mask.iter_mut().for_each(Pixels::flip);
        self.overviews.iter_mut().for_each(Self::flip);
    }

    /// Puts `empty` wherever the mask hides a pixel of a window.
    pub(crate) fn apply_mask<T: Copy>(&self, window: Window, pixels: &mut [T], empty: T) -> Outcome {
        let Some(mask) = &self.mask else { return Ok(()) };
        mask.visit(window, &mut |patch| {
            patch.for_rows(pixels, |shown, out| match shown {
                Some(shown) => out
                    .iter_mut()
                    .zip(shown)
                    .filter(|(_, shown)| **shown == 0)
                    .for_each(|(out, _)| *out = empty),
                None => out.fill(empty),
            });
        })
    }

    fn open_alone(path: &Path, hints: Hints, cache: &Arc<Cache>) -> Outcome<Self> {
        let about = path.metadata()?;
        ensure!(about.is_file(), "it is not a regular file");
        ensure!(about.len() > 0, "the file is empty");
        let format = Format::of(path).or(hints.raw_size.map(|_| Format::Raw)).ok_or(
            "the extension names no format that is read (heightmaps: tif, hgt, zip, asc, xyz, png, raw, r16, \
             r32, flt, bil, exr; meshes: obj, ply, stl, gltf, glb; terrain: qdl)",
        )?;
        match format {
            #[cfg(feature = "geotiff")]
            Format::Tiff => tiff::open(path, cache),
            Format::Png => picture::open_png(path, cache),
            #[cfg(feature = "jpeg")]
            Format::Jpeg => picture::open_jpeg(path, cache),
            #[cfg(feature = "exr")]
            Format::Exr => exr::open(path, cache),
            Format::Srtm => raw::open_srtm(path, cache),
            #[cfg(feature = "zip")]
            Format::Zip => raw::open_zipped_srtm(path, cache),
            Format::Raw => raw::open(path, hints, cache),
            Format::EsriBinary => raw::open_esri(path, cache),
            Format::EsriAscii | Format::Xyz | Format::Text if ascii::has_header(path)? => {
                ascii::open(path, hints.decimal, cache)
            }
            Format::EsriAscii | Format::Xyz | Format::Text => xyz::open(path, hints.decimal, cache),
            #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
            _ => Err(format!("this build leaves out the {format:?} format").into()),
        }
    }
}

/// The transform of pixel centres, from one whose origin is the first pixel's outer corner.
fn centred(corner_to_ground: DAffine2) -> DAffine2 {
    corner_to_ground * DAffine2::from_translation(DVec2::splat(0.5))
}

/// The transform of a grid whose rows run east, given the centre of its first pixel.
fn north_up(first: DVec2, cell: DVec2) -> DAffine2 {
    DAffine2::from_cols(DVec2::X * cell, DVec2::NEG_Y * cell, first)
}
