//! An image as 8-bit colours, at full size and at ever smaller ones.
//!
//! A file's own overviews are used where it has them. The other levels are averaged from the level
//! before, block by block as they are needed.

use std::sync::Arc;

use quadrel::glam::{DVec2, UVec2};
use quadrel::terrain::Window;

use crate::error::Outcome;
use crate::import::raster::{
    Cache, Colour, Decoder, Layout, Number, Patch, Pixels, Raster, Sample, Sink, with_number,
};

const BLOCK_SIDE: u32 = 256;
pub(super) const CLEAR: [u8; 4] = [0; 4];

/// How stored numbers become bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tones {
    pub black: f64,
    pub white: f64,
    /// Whether colours, but not alpha, are then turned round.
    pub is_negative: bool,
    pub nodata: Option<f64>,
}

impl Tones {
    pub(super) const BYTES: Self = Self { black: 0.0, white: 255.0, is_negative: false, nodata: None };

    /// The darkest and lightest of some blocks' values, less a few outliers.
    pub(super) fn stretched(raster: &Raster, nodata: Option<f64>) -> Outcome<Self> {
        let pixels = &raster.overviews.last().unwrap_or(raster).pixels;
        let (size, bands) = (UVec2::from(pixels.size()), if raster.colour == Colour::Rgb { 3 } else { 1 });
        let side = size.min(UVec2::splat(64));
        let mut values = Vec::new();
        for index in 0..25 {
            let corner = (size - side) / 4 * UVec2::new(index % 5, index / 5);
            let window = Window { column: corner.x, row: corner.y, columns: side.x, rows: side.y };
            let mut read = vec![[f64::NAN; 3]; window.samples() as usize];
            pixels.visit(window, &mut |patch| {
                patch.for_rows(&mut read, |bytes, out| {
                    for (pixel, out) in bytes.unwrap_or_default().chunks_exact(pixels.pixel_bytes()).zip(out)
                    {
                        for (band, out) in out[..bands].iter_mut().enumerate() {
                            *out = with_number!(pixels.sample(), T => T::band(pixel, band).to_f64());
                        }
                    }
                });
            })?;
            values.extend(
                read.as_flattened().iter().filter(|value| value.abs() < 1e30 && Some(**value) != nodata),
            );
        }
        values.sort_unstable_by(f64::total_cmp);
        let at = |share: f64| values.get((values.len() as f64 * share) as usize).copied().unwrap_or(0.0);
        let (black, white) = (at(0.005).min(0.0), at(0.995));
        Ok(Self { black, white: if white > black { white } else { black + 1.0 }, nodata, ..Self::BYTES })
    }
}

/// The image at one size.
pub(super) struct Level {
    raster: Raster,
    tones: Tones,
    /// The full image's pixels across one of these, each way.
    pub scale: DVec2,
}

impl Level {
    pub(super) fn size(&self) -> UVec2 {
        self.raster.pixels.size().into()
    }

    /// A window's colours, with straight alpha.
    pub(super) fn read(&self, window: Window) -> Outcome<Vec<[u8; 4]>> {
        let (pixels, mut colours) = (&self.raster.pixels, vec![CLEAR; window.samples() as usize]);
        pixels.visit(
            window,
            &mut |patch| match (pixels.sample(), &self.raster.colour, self.raster.alpha) {
                (Sample::U8, Colour::Rgb, alpha @ (None | Some(3))) if self.tones == Tones::BYTES => {
                    patch.for_rows(&mut colours, |bytes, out| {
                        for (pixel, out) in bytes.unwrap_or_default().chunks_exact(pixels.bands()).zip(out) {
                            *out = [pixel[0], pixel[1], pixel[2], alpha.map_or(255, |band| pixel[band])];
                        }
                    });
                }
                (sample, ..) => with_number!(sample, T => self.convert::<T>(patch, &mut colours)),
            },
        )?;
        self.raster.apply_mask(window, &mut colours, CLEAR)?;
        Ok(colours)
    }

    fn convert<T: Number>(&self, patch: &Patch, colours: &mut [[u8; 4]]) {
        let (Tones { black, white, .. }, nodata) = (self.tones, self.tones.nodata.and_then(T::matching));
        let byte = |value: T| ((value.to_f64() - black) * (255.0 / (white - black)) + 0.5) as u8;
        let bands = if self.raster.colour == Colour::Rgb { [0, 1, 2] } else { [0; 3] };
        patch.for_rows(colours, |bytes, out| {
            for (pixel, out) in
                bytes.unwrap_or_default().chunks_exact(self.raster.pixels.pixel_bytes()).zip(out)
            {
                let values = bands.map(|band| T::band(pixel, band));
                if values.iter().all(|&value| Some(value) == nodata) || values[0].to_f64().is_nan() {
                    continue;
                }
                let [red, green, blue] = match &self.raster.colour {
                    Colour::Palette(palette) => {
                        palette.get(values[0].to_f64() as usize).copied().unwrap_or_default()
                    }
                    _ if self.tones.is_negative => values.map(|value| !byte(value)),
                    _ => values.map(byte),
                };
                *out = [red, green, blue, self.raster.alpha.map_or(255, |band| byte(T::band(pixel, band)))];
            }
        });
    }
}

/// The levels of an image, from full size down to one pixel.
pub(super) fn levels(mut raster: Raster, tones: Tones, cache: &Arc<Cache>) -> Outcome<Vec<Arc<Level>>> {
    let size = UVec2::from(raster.pixels.size()).as_dvec2();
    let mut overviews = std::mem::take(&mut raster.overviews);
    let mut levels = vec![Arc::new(Level { raster, tones, scale: DVec2::ONE })];
    while let Some(finer) = levels.last().filter(|level| level.size().max_element() > 1).cloned() {
        let half = (finer.size() + 1) / 2;
        let is_half = |overview: &Raster| UVec2::from(overview.pixels.size()).chebyshev_distance(half) <= 1;
        let level = match overviews.iter().position(is_half).map(|at| overviews.swap_remove(at)) {
            Some(raster) => {
                Level { scale: size / UVec2::from(raster.pixels.size()).as_dvec2(), raster, tones }
            }
            None => {
                let layout = Layout::new(half.as_u64vec2().into(), [BLOCK_SIDE.into(); 2], Sample::U8, 4)?;
                let (scale, pixels) =
                    (finer.scale * 2.0, Pixels::costly(layout, Halved { finer, layout }, cache));
                let raster = Raster {
                    colour: Colour::Rgb,
                    alpha: Some(3),
                    ..Raster::gray(pixels, Default::default())
                };
                Level { raster, tones: Tones::BYTES, scale }
            }
        };
        levels.push(Arc::new(level));
    }
    Ok(levels)
}

/// Each pixel is the mean of four in a finer level.
struct Halved {
    finer: Arc<Level>,
    layout: Layout,
}

impl Decoder for Halved {
    fn decode(&self, block: usize, out: &mut Sink) -> Outcome {
        let corner = UVec2::from(self.layout.corner(block)) * 2;
        let size = (self.finer.size() - corner).min(UVec2::splat(2 * BLOCK_SIDE));
        let finer =
            self.finer.read(Window { column: corner.x, row: corner.y, columns: size.x, rows: size.y })?;
        let columns = size.x as usize;
        let mut halved = vec![CLEAR; self.layout.block_bytes(block) as usize / 4];
        for (out, rows) in halved.chunks_exact_mut(BLOCK_SIDE as usize).zip(finer.chunks(2 * columns)) {
            // At an odd edge, the last row or column counts twice.
            let (upper, lower) = (&rows[..columns], &rows[rows.len() - columns..]);
            for ((out, upper), lower) in out.iter_mut().zip(upper.chunks(2)).zip(lower.chunks(2)) {
                *out = blend([upper[0], upper[upper.len() - 1], lower[0], lower[lower.len() - 1]], [64; 4]);
            }
        }
        out.write_at(0, halved.as_flattened())
    }
}

/// The mean of four colours by weights that add up to 256. What is clear lends no colour.
#[inline]
pub(super) fn blend(colours: [[u8; 4]; 4], weights: [u32; 4]) -> [u8; 4] {
    if colours.iter().all(|colour| colour[3] == 255) {
        // The channels side by side in one word, with room for their sums.
        let spread = |colour: [u8; 4]| colour.iter().rfold(0, |word, &byte| word << 16 | u64::from(byte));
        let sum: u64 = (0..4).map(|at| spread(colours[at]) * u64::from(weights[at])).sum();
        return std::array::from_fn(|channel| ((sum + 0x0080_0080_0080_0080) >> (16 * channel + 8)) as u8);
    }
    let weights: [u32; 4] = std::array::from_fn(|at| weights[at] * u32::from(colours[at][3]));
    let total: u32 = weights.iter().sum();
    let mean = |channel: usize| {
        let sum: u32 = (0..4).map(|at| weights[at] * u32::from(colours[at][channel])).sum();
        ((sum + total / 2) / total.max(1)) as u8
    };
    [mean(0), mean(1), mean(2), ((total + 128) / 256) as u8]
}
