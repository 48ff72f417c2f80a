//! Compression of small grids, always exact.
//!
//! Heights become whole numbers of steps on a [`Scale`], plus a correction for each float that is
//! off it, or else ranks in a palette. A plane of whole numbers is predicted from its neighbours, and what the prediction
//! missed is entropy coded by how rough the ground is there.

mod entropy;
mod fit;
mod frequencies;
mod palette;
mod plane;
mod predictor;
mod repeats;
mod scale;
mod sweep;

use fearless_simd::{Level, dispatch, i32x8, prelude::*, u32x8};

use self::entropy::{Encoder, IDLE, LANES, Stream};
use self::palette::{Palette, in_order};
pub(super) use self::plane::{decode_plane, encode_plane};
pub(super) use self::scale::Scale;
use super::bytes::{Malformed, Number, Parsed, Reader, ensure};

/// The whole number that stands for a hole.
pub(super) const HOLE: i32 = i32::MIN;

/// How far from zero a plane's numbers may be, so that no prediction's error overflows.
pub(super) const PLANE_LIMIT: i32 = 1 << 27;

// What the plane in a grid of heights holds.
const ON_SCALE: u8 = 0;
const CORRECTED: u8 = 1;
const RANKED: u8 = 2;

/// The size of a grid in a slice.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub columns: usize,
    pub rows: usize,
    /// From the start of one row to the start of the next.
    pub stride: usize,
}

impl Shape {
    /// The most columns or rows.
    pub const MAX_SIDE: usize = 264;

    /// A grid with nothing between its rows.
    pub const fn dense(columns: usize, rows: usize) -> Self {
        Self { columns, rows, stride: columns }
    }

    pub fn rows_of<T>(self, grid: &[T]) -> impl Iterator<Item = &[T]> {
        grid.chunks(self.stride).take(self.rows).map(move |row| &row[..self.columns])
    }

    pub fn rows_of_mut<T>(self, grid: &mut [T]) -> impl Iterator<Item = &mut [T]> {
        grid.chunks_mut(self.stride).take(self.rows).map(move |row| &mut row[..self.columns])
    }
}

/// Appends numbers that have no order to exploit, by how often each occurs.
pub(super) fn encode_run(level: Level, numbers: &[u32], out: &mut Vec<u8>) {
    let mut encoder = Encoder::with_capacity(numbers.len().div_ceil(LANES));
    dispatch!(level, simd => for group in numbers.chunks(LANES) {
        let symbols = u32x8::from_fn(simd, |lane| group.get(lane).copied().unwrap_or(0));
        encoder.push(simd, first_lanes(simd, group.len()), symbols);
    });
    encoder.finish(level, out);
}

pub(super) fn decode_run(level: Level, reader: &mut Reader, count: usize) -> Parsed<Vec<u32>> {
    let (stream, mut numbers) = (Stream::read(reader)?, vec![0; count]);
    dispatch!(level, simd => {
        let mut decoder = stream.decoder(simd);
        for group in numbers.chunks_mut(LANES) {
            group.copy_from_slice(&decoder.pop(first_lanes(simd, group.len())).to_array()[..group.len()]);
        }
        decoder.finish()
    })?;
    Ok(numbers)
}

/// Context zero for so many lanes, with the rest idle.
#[inline(always)]
fn first_lanes<S: Simd>(simd: S, count: usize) -> u32x8<S> {
    u32x8::from_fn(simd, |lane| if lane < count { 0 } else { IDLE })
}

/// Appends heights, each finite or NaN. `likely` is a scale that they may be on.
pub(super) fn encode_heights(
    level: Level,
    shape: Shape,
    heights: &[f32],
    likely: Option<Scale>,
    out: &mut Vec<u8>,
) {
    let scale = Scale::find(shape, heights, likely).unwrap_or_else(|| {
        let only = shape.rows_of(heights).flatten().find(|height| !height.is_nan());
        Scale { offset: only.map_or(0.0, |&height| height.into()), step: 1.0 }
    });
    let start = out.len();
    [scale.offset, scale.step].put(out);
    let dense = Shape::dense(shape.columns, shape.rows);
    let mut plane = vec![0; shape.columns * shape.rows];
    let mut corrections = None;
    dispatch!(level, simd => {
        let mut exact = true;
        for (steps, heights) in dense.rows_of_mut(&mut plane).zip(shape.rows_of(heights)) {
            for (steps, &height) in steps.iter_mut().zip(heights) {
                *steps = scale.steps(height);
                exact &= height.is_nan() | (scale.height(*steps).to_bits() == height.to_bits());
            }
        }
        if !exact {
            let encoder = corrections.insert(Encoder::with_capacity(shape.columns.div_ceil(LANES) * shape.rows));
            for (steps, heights) in dense.rows_of(&plane).zip(shape.rows_of(heights)) {
                let (near, mut wanted) = (scale_row(scale, steps), [f32::NAN; Shape::MAX_SIDE]);
                wanted[..heights.len()].copy_from_slice(heights);
                for group in 0..shape.columns.div_ceil(LANES) {
                    let near = load_bits(simd, &near, group);
                    let change = in_order(load_bits(simd, &wanted, group)) - in_order(near);
                    encoder.push(simd, correction_contexts(simd, near), (change << 1 ^ change >> 31).cast_unsigned());
                }
            }
        }
    });
    encode_plane(level, dense, &plane, out);
    out.push(if corrections.is_some() { CORRECTED } else { ON_SCALE });
    if let Some(encoder) = corrections {
        encoder.finish(level, out);
    }
    if palette::may_pay(&plane)
        && let Some((palette, ranks)) = Palette::find(shape, heights)
    {
        let mut bytes = Vec::new();
        [0.0_f64; 2].put(&mut bytes);
        encode_plane(level, dense, &ranks, &mut bytes);
        bytes.push(RANKED);
        palette.write(level, &mut bytes);
        if bytes.len() < out.len() - start {
            out.splice(start.., bytes);
        }
    }
}

/// Fills the grid with heights, each finite or NaN.
pub(super) fn decode_heights(
    level: Level,
    shape: Shape,
    reader: &mut Reader,
    heights: &mut [f32],
) -> Parsed<()> {
    let [offset, step]: [f64; 2] = reader.get()?;
    ensure(offset.is_finite() && step.is_finite(), "its scale is not finite")?;
    let scale = Scale { offset, step };
    decode_plane(level, shape, reader, bytemuck::cast_slice_mut(heights))?;
    let corrections = match reader.get()? {
        ON_SCALE => None,
        CORRECTED => Some(Stream::read(reader)?),
        RANKED => return Palette::read(level, reader)?.apply(shape, heights),
        _ => return Err(Malformed("its heights are of an unknown kind")),
    };
    dispatch!(level, simd => {
        let mut decoder = corrections.as_ref().map(#[inline(always)] |stream| stream.decoder(simd));
        let mut finite = true;
        for heights in shape.rows_of_mut(heights) {
            if let Some(decoder) = &mut decoder {
                let mut row = scale_row(scale, bytemuck::cast_slice(heights));
                for group in 0..shape.columns.div_ceil(LANES) {
                    let near = load_bits(simd, &row, group);
                    let symbols = decoder.pop(correction_contexts(simd, near));
                    let change = (symbols >> 1).cast_signed() ^ -(symbols & 1).cast_signed();
                    let bits = in_order(in_order(near) + change);
                    bits.store_slice(bytemuck::cast_slice_mut(&mut row[group * LANES..][..LANES]));
                }
                heights.copy_from_slice(&row[..heights.len()]);
            } else {
                heights.iter_mut().for_each(|height| *height = scale.height(height.to_bits() as i32));
            }
            finite = heights.iter().fold(finite, |finite, height| finite & !height.is_infinite());
        }
        ensure(finite, "it holds an infinite height")?;
        decoder.map_or(Ok(()), entropy::Decoder::finish)
    })
}

/// The heights of a row of steps, then holes.
#[inline(always)]
fn scale_row(scale: Scale, steps: &[i32]) -> [f32; Shape::MAX_SIDE] {
    let mut row = [f32::NAN; Shape::MAX_SIDE];
    row.iter_mut().zip(steps).for_each(|(height, &steps)| *height = scale.height(steps));
    row
}

#[inline(always)]
fn load_bits<S: Simd>(simd: S, row: &[f32], group: usize) -> i32x8<S> {
    i32x8::from_slice(simd, bytemuck::cast_slice(&row[group * LANES..][..LANES]))
}

/// The smaller a float is, the more floats lie within a step of it. A hole has no correction.
#[inline(always)]
fn correction_contexts<S: Simd>(simd: S, near: i32x8<S>) -> u32x8<S> {
    let magnitude = near & i32::MAX;
    let contexts = ((magnitude >> 23) - 96).max(0).min(IDLE as i32 - 1).cast_unsigned();
    magnitude.simd_gt(f32::INFINITY.to_bits() as i32).select(u32x8::splat(simd, IDLE), contexts)
}

#[cfg(test)]
mod tests;
