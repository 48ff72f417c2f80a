//! The heights in one file: stored numbers turned into `f32`, with NaN for holes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use quadrel::terrain::Window;

use super::markers::{self, Marker, Unmarked, Verdicts};
use super::placement::About;
use super::{Encoding, ReadOptions};
use crate::error::{InFile, Outcome, ensure};
use crate::import::raster::{Cache, Colour, Hints, Number, Patch, Raster, Sample, with_number};
use crate::{Error, Result};

/// Nothing this large is a height. It covers every spelling of the largest float as nodata.
const LIMIT: f32 = 1e20;

/// Which samples of a pixel make its stored value.
#[derive(Clone, Copy, PartialEq)]
enum Channels {
    First,
    /// The first, and the next two must equal it.
    Equal,
    /// Three bytes as one number.
    Packed,
}

pub(super) struct HeightFile {
    path: PathBuf,
    raster: Raster,
    channels: Channels,
    /// The file's nodata and the user's.
    holes: [Option<f64>; 2],
    markers: Vec<Marker>,
    scale: f64,
    offset: f64,
    /// The height in blocks that the file leaves out: a hole if it has nodata, or else zero.
    absent: f32,
}

impl HeightFile {
    pub(super) fn open(path: &Path, options: &ReadOptions, cache: &Arc<Cache>) -> Result<(Self, About)> {
        let hints =
            Hints { raw_size: options.raw_size, byte_order: options.byte_order, decimal: options.decimal };
        let mut raster = Raster::open(path, hints, cache)?;
        let mut metadata = std::mem::take(&mut raster.metadata);
        let (is_rgb, sample) = (raster.colour == Colour::Rgb, raster.pixels.sample());
        let own = [metadata.scale.unwrap_or(1.0), metadata.offset.unwrap_or(0.0)];
        let (channels, [scale, offset]) = match (options.encoding, &raster.colour) {
            (_, Colour::Other(model)) => {
                return Err(Error::file(path, format!("{model} colours are not supported")));
            }
            (None, Colour::Rgb) => (Channels::Equal, own),
            (None | Some(Encoding::Gray), _) => (Channels::First, own),
            _ if !is_rgb || sample != Sample::U8 => {
                return Err(Error::file(
                    path,
                    "this --encoding needs a picture with 8-bit red, green and blue",
                ));
            }
            (Some(Encoding::TerrainRgb), _) => (Channels::Packed, [0.1, -10_000.0]),
            (Some(Encoding::Terrarium), _) => (Channels::Packed, [1.0 / 256.0, -32_768.0]),
        };
        if !(scale.is_normal() && offset.is_finite()) {
            return Err(Error::file(
                path,
                format!("its heights have the scale {scale} and the offset {offset}"),
            ));
        }
        if raster.colour == Colour::Gray && raster.pixels.bands() > 1 + usize::from(raster.alpha.is_some()) {
            metadata.notes.push("of the file's bands, only the first is read".into());
        }
        metadata.side_files.insert(0, path.to_owned());
        let height_unit_m = metadata.height_unit_m.or((channels == Channels::Packed).then_some(1.0));
        let about = About {
            size: raster.pixels.size(),
            to_ground: metadata.to_ground,
            height_unit_m: height_unit_m.or(metadata.system.as_ref().and_then(|system| system.height_unit_m)),
            system: metadata.system,
            names_degrees: metadata.names_degrees,
            is_8_bit: sample.bytes() == 1 && channels != Channels::Packed,
            notes: metadata.notes,
            files: metadata.side_files,
        };
        // Black is the lowest that the colour encodings hold.
        let (usual, zero) = if channels == Channels::Packed {
            (&[0.0][..], -offset / scale)
        } else {
            (&markers::USUAL[..], 0.0)
        };
        let (scale, offset) = (scale * options.z_scale, offset * options.z_scale + options.z_offset);
        let absent =
            if metadata.nodata.is_some() || options.nodata == Some(0.0) { f32::NAN } else { offset as f32 };
        let holes = [metadata.nodata, options.nodata];
        let marker = |stored: &f64| {
            Marker::new(*stored, (stored * scale + offset) as f32, ((zero - stored) * scale) as f32)
        };
        let markers = usual
            .iter()
            .filter(|&&stored| options.find_holes && with_number!(sample, T => T::matching(stored).is_some()))
            .map(marker)
            .collect();
        Ok((Self { path: path.to_owned(), raster, channels, holes, markers, scale, offset, absent }, about))
    }

    pub(super) fn block_size(&self) -> [u32; 2] {
        self.raster.pixels.block_size()
    }

    pub(super) fn is_void(&self, window: Window) -> bool {
        self.absent.is_nan() && self.raster.pixels.is_absent(window)
    }

    pub(super) fn read(&self, window: Window, heights: &mut [f32], verdicts: &Verdicts) -> Result<()> {
        self.try_read(window, heights, verdicts).in_file(&self.path)
    }

    fn try_read(&self, window: Window, heights: &mut [f32], verdicts: &Verdicts) -> Outcome {
        self.read_unmarked(window, heights)?;
        let read = &|window, heights: &mut [f32]| self.read_unmarked(window, heights);
        let is_absent = &|window| self.raster.pixels.is_absent(window);
        let file = Unmarked {
            size: self.raster.pixels.size(),
            block_columns: self.block_size()[0],
            is_absent,
            read,
        };
        markers::make_holes(&self.markers, &file, heights, verdicts)
    }

    /// Leaves markers as heights.
    fn read_unmarked(&self, window: Window, heights: &mut [f32]) -> Outcome {
        let (pixels, mut is_gray) = (&self.raster.pixels, true);
        pixels.visit(window, &mut |patch| match pixels.bands() {
            1 => with_number!(pixels.sample(), T => self.convert_band::<T>(patch, heights)),
            _ => is_gray &= with_number!(pixels.sample(), T => self.convert_pixels::<T>(patch, heights)),
        })?;
        ensure!(
            is_gray,
            "it is a colour picture: say how it holds heights with --encoding terrain-rgb, terrarium or gray"
        );
        self.raster.apply_mask(window, heights, f32::NAN)
    }

    #[inline(always)]
    fn height(&self, stored: f64) -> f32 {
        (stored * self.scale + self.offset) as f32
    }

    /// The common case, in loops that the compiler vectorises.
    fn convert_band<T: Number>(&self, patch: &Patch, heights: &mut [f32]) {
        let [first, second] = self.holes.map(|hole| hole.and_then(T::matching));
        let holes = first.or(second).map(|hole| [hole, second.unwrap_or(hole)]);
        let (has_holes, holes) = (holes.is_some(), holes.unwrap_or([T::zeroed(); 2]));
        let checked = move |stored: T, height: f32| {
            let is_hole = has_holes & ((stored == holes[0]) | (stored == holes[1]));
            if !is_hole & (stored.to_f32().abs() < LIMIT) & (height.abs() < LIMIT) {
                height
            } else {
                f32::NAN
            }
        };
        let is_scaled = (self.scale, self.offset) != (1.0, 0.0);
        patch.for_rows(heights, |bytes, out| {
            let Some(bytes) = bytes else { return out.fill(self.absent) };
            let samples = bytes[..out.len() * size_of::<T>()]
                .chunks_exact(size_of::<T>())
                .map(|pixel| T::band(pixel, 0))
                .zip(out);
            if is_scaled {
                samples.for_each(|(stored, out)| *out = checked(stored, self.height(stored.to_f64())));
            } else {
                samples.for_each(|(stored, out)| *out = checked(stored, stored.to_f32()));
            }
        });
    }

    /// Pixels of several bands. Returns false if they had to be gray and are not.
    fn convert_pixels<T: Number>(&self, patch: &Patch, heights: &mut [f32]) -> bool {
        let holes = self.holes.map(|hole| hole.and_then(T::matching).map(T::to_f64));
        let mut is_gray = true;
        patch.for_rows(heights, |bytes, out| {
            let Some(bytes) = bytes else { return out.fill(self.absent) };
            for (pixel, out) in bytes.chunks_exact(self.raster.pixels.pixel_bytes()).zip(out) {
                let band = |band: usize| T::band(pixel, band).to_f64();
                let is_hole = |stored: f64| holes.contains(&Some(stored)) || stored.abs() >= LIMIT.into();
                let (stored, is_hole) = match self.channels {
                    Channels::Packed => {
                        (band(0) * 65_536.0 + band(1) * 256.0 + band(2), (0..3).map(band).all(is_hole))
                    }
                    _ => (band(0), is_hole(band(0))),
                };
                let is_hole = is_hole || self.raster.alpha.is_some_and(|alpha| band(alpha) == 0.0);
                is_gray &=
                    self.channels != Channels::Equal || is_hole || (band(1), band(2)) == (stored, stored);
                let height = self.height(stored);
                *out = if !is_hole && height.abs() < LIMIT { height } else { f32::NAN };
            }
        });
        is_gray
    }
}
