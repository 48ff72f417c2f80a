//! Compression of small grids, always exact.
//!
//! Heights become whole numbers of steps on a [`Lattice`], plus a correction for each float that is
//! off it. A plane of whole numbers is predicted from its neighbours, and what the prediction
//! missed is entropy coded by how rough the ground is there.

mod entropy;
mod fit;
mod frequencies;
mod lattice;
mod predictor;
mod sweep;

use fearless_simd::{Level, dispatch, i32x8, prelude::*, u32x8};

use self::entropy::{Encoder, IDLE, LANES, Stream};
pub(super) use self::lattice::Lattice;
use self::predictor::Predictor;
use super::bytes::{Number, Parsed, Reader, ensure};

/// The whole number that stands for a hole.
pub(super) const HOLE: i32 = i32::MIN;

/// How far from zero a plane's numbers may be, so that no prediction's error overflows.
pub(super) const PLANE_LIMIT: i32 = 1 << 27;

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

/// Appends a plane of numbers that are [`HOLE`] or within [`PLANE_LIMIT`] of zero.
pub(super) fn encode_plane(level: Level, shape: Shape, plane: &[i32], out: &mut Vec<u8>) {
    if shape.rows_of(plane).flatten().all(|&value| value == plane[0]) {
        out.push(0);
        return plane[0].put(out);
    }
    let coded = |predictor: Predictor| {
        let mut bytes = Vec::new();
        predictor.write(&mut bytes);
        sweep::encode(level, shape, plane, predictor, &mut bytes);
        bytes
    };
    let fit = fit::fit(level, shape, plane);
    let smooth = coded(Predictor::Smooth(fit.weights));
    let terraced = (fit.flat_share > 0.3).then(|| coded(Predictor::Terraced));
    out.extend(terraced.filter(|terraced| terraced.len() < smooth.len()).unwrap_or(smooth));
}

pub(super) fn decode_plane(level: Level, shape: Shape, reader: &mut Reader, plane: &mut [i32]) -> Parsed<()> {
    match reader.get()? {
        0 => reader.get().map(|value| shape.rows_of_mut(plane).for_each(|row| row.fill(value))),
        kind => sweep::decode(level, shape, Predictor::read(kind, reader)?, reader, plane),
    }
}

/// Appends bytes that have no order to exploit, by how often each occurs.
pub(super) fn encode_bytes(level: Level, bytes: &[u8], out: &mut Vec<u8>) {
    let mut encoder = Encoder::with_capacity(bytes.len().div_ceil(LANES));
    dispatch!(level, simd => for group in bytes.chunks(LANES) {
        let symbols = u32x8::from_fn(simd, |lane| group.get(lane).map_or(0, |&byte| byte.into()));
        encoder.push(simd, first_lanes(simd, group.len()), symbols);
    });
    encoder.finish(level, out);
}

pub(super) fn decode_bytes(level: Level, reader: &mut Reader, bytes: &mut [u8]) -> Parsed<()> {
    let stream = Stream::read(reader)?;
    dispatch!(level, simd => {
        let mut decoder = stream.decoder(simd);
        for group in bytes.chunks_mut(LANES) {
            let symbols = decoder.pop(first_lanes(simd, group.len())).to_array();
            group.iter_mut().zip(symbols).for_each(|(byte, symbol)| *byte = symbol as u8);
        }
        decoder.finish()
    })
}

/// Context zero for so many lanes, with the rest idle.
#[inline(always)]
fn first_lanes<S: Simd>(simd: S, count: usize) -> u32x8<S> {
    u32x8::from_fn(simd, |lane| if lane < count { 0 } else { IDLE })
}

/// Appends heights, each finite or NaN. `likely` is a lattice that they may be on.
pub(super) fn encode_heights(
    level: Level,
    shape: Shape,
    heights: &[f32],
    likely: Option<Lattice>,
    out: &mut Vec<u8>,
) {
    let lattice = Lattice::find(shape, heights, likely).unwrap_or_else(|| {
        let only = shape.rows_of(heights).flatten().find(|height| !height.is_nan());
        Lattice { offset: only.map_or(0.0, |&height| height.into()), step: 1.0 }
    });
    [lattice.offset, lattice.step].put(out);
    let dense = Shape::dense(shape.columns, shape.rows);
    let mut plane = vec![0; shape.columns * shape.rows];
    let mut corrections = None;
    dispatch!(level, simd => {
        let mut exact = true;
        for (steps, heights) in dense.rows_of_mut(&mut plane).zip(shape.rows_of(heights)) {
            for (steps, &height) in steps.iter_mut().zip(heights) {
                *steps = lattice.steps(height);
                exact &= height.is_nan() | (lattice.height(*steps).to_bits() == height.to_bits());
            }
        }
        if !exact {
            let encoder = corrections.insert(Encoder::with_capacity(shape.columns.div_ceil(LANES) * shape.rows));
            for (steps, heights) in dense.rows_of(&plane).zip(shape.rows_of(heights)) {
                let (near, mut wanted) = (lattice_row(lattice, steps), [f32::NAN; Shape::MAX_SIDE]);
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
    out.push(corrections.is_some().into());
    if let Some(encoder) = corrections {
        encoder.finish(level, out);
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
    ensure(offset.is_finite() && step.is_finite(), "its lattice is not finite")?;
    let lattice = Lattice { offset, step };
    decode_plane(level, shape, reader, bytemuck::cast_slice_mut(heights))?;
    let corrected: u8 = reader.get()?;
    ensure(corrected <= 1, "its corrections are of an unknown kind")?;
    let corrections = (corrected == 1).then(|| Stream::read(reader)).transpose()?;
    dispatch!(level, simd => {
        let mut decoder = corrections.as_ref().map(#[inline(always)] |stream| stream.decoder(simd));
        let mut finite = true;
        for heights in shape.rows_of_mut(heights) {
            if let Some(decoder) = &mut decoder {
                let mut row = lattice_row(lattice, bytemuck::cast_slice(heights));
                for group in 0..shape.columns.div_ceil(LANES) {
                    let near = load_bits(simd, &row, group);
                    let symbols = decoder.pop(correction_contexts(simd, near));
                    let change = (symbols >> 1).cast_signed() ^ -(symbols & 1).cast_signed();
                    let bits = in_order(in_order(near) + change);
                    bits.store_slice(bytemuck::cast_slice_mut(&mut row[group * LANES..][..LANES]));
                }
                heights.copy_from_slice(&row[..heights.len()]);
            } else {
                heights.iter_mut().for_each(|height| *height = lattice.height(height.to_bits() as i32));
            }
            finite = heights.iter().fold(finite, |finite, height| finite & !height.is_infinite());
        }
        ensure(finite, "it holds an infinite height")?;
        decoder.map_or(Ok(()), entropy::Decoder::finish)
    })
}

/// The heights of a row of steps, then holes.
#[inline(always)]
fn lattice_row(lattice: Lattice, steps: &[i32]) -> [f32; Shape::MAX_SIDE] {
    let mut row = [f32::NAN; Shape::MAX_SIDE];
    row.iter_mut().zip(steps).for_each(|(height, &steps)| *height = lattice.height(steps));
    row
}

#[inline(always)]
fn load_bits<S: Simd>(simd: S, row: &[f32], group: usize) -> i32x8<S> {
    i32x8::from_slice(simd, bytemuck::cast_slice(&row[group * LANES..][..LANES]))
}

/// From the bits of floats to numbers in the floats' order, and back.
#[inline(always)]
fn in_order<S: Simd>(bits: i32x8<S>) -> i32x8<S> {
    bits ^ (bits >> 31 & i32::MAX)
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
