//! What a sample is likely to be, and how surely, from the samples before it.

use fearless_simd::{f32x8, i32x8, prelude::*, u32x8};

use crate::qdl::bytes::{Malformed, Number, Parsed, Reader};

/// Rows and columns from a sample to the neighbours that predict it.
pub const NEIGHBOURS: [[isize; 2]; 8] =
    [[0, -1], [-1, 0], [-1, -1], [-1, 1], [0, -2], [-2, 0], [-2, -1], [-2, 1]];
pub const WEST: usize = 0;
pub const NORTH: usize = 1;
pub const NORTH_WEST: usize = 2;
pub const NORTH_EAST: usize = 3;
const FAR_WEST: usize = 4;

/// Weights are in units of two to minus this power.
pub const WEIGHT_BITS: u32 = 10;
/// Errors are tracked in units of two to minus this power.
const ERROR_BITS: u32 = 6;
/// Contexts from this one up are not the predictor's to give.
pub const PREDICTED_CONTEXTS: i32 = 56;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predictor {
    /// The plane through the three nearest neighbours, plus a weighted sum of how far each
    /// neighbour after the first lies above the first. For natural ground.
    Smooth([i16; NEIGHBOURS.len() - 1]),
    /// One of the neighbours. For roofs, water, and heights coarser than the land's relief.
    Terraced,
}

/// A group's predictions.
#[derive(Clone, Copy)]
pub struct Guess<S: Simd> {
    pub value: i32x8<S>,
    /// Smooth: by how much the exact prediction exceeds `value`, in units of error.
    /// Terraced: by how much the second choice does.
    pub lean: i32x8<S>,
    pub context: i32x8<S>,
}

impl Predictor {
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Smooth(weights) => {
                out.push(1);
                weights.put(out);
            }
            Self::Terraced => out.push(2),
        }
    }

    pub fn read(kind: u8, reader: &mut Reader) -> Parsed<Self> {
        match kind {
            1 => Ok(Self::Smooth(reader.get()?)),
            2 => Ok(Self::Terraced),
            _ => Err(Malformed("its predictor is unknown")),
        }
    }

    /// The weight of every neighbour's own value, which gives the same sum in fewer steps.
    pub fn plain_weights(self) -> [i32; NEIGHBOURS.len()] {
        let Self::Smooth(weights) = self else { return [0; NEIGHBOURS.len()] };
        let first = -weights.iter().map(|&weight| i32::from(weight)).sum::<i32>();
        std::array::from_fn(|index| if index == 0 { first } else { weights[index - 1].into() })
    }
}

/// Twice the base-two logarithm of numbers from 1 to 2^24, rounded down to 1 or 1.5 times a power.
#[inline(always)]
fn half_octaves<S: Simd>(numbers: i32x8<S>) -> i32x8<S> {
    (numbers.to_float::<f32x8<S>>().to_bits().cast_signed() >> 22) - 2 * 127
}

#[inline(always)]
pub fn smooth<S: Simd>(
    near: &[i32x8<S>; NEIGHBOURS.len()],
    weights: &[i32; NEIGHBOURS.len()],
    roughness: i32x8<S>,
) -> Guess<S> {
    const HALF: i32 = 1 << (WEIGHT_BITS - 1);
    // Sums wrap around; only the total has to fit.
    let mut sum = near[0] * weights[0] + HALF;
    for index in 1..NEIGHBOURS.len() {
        sum += near[index] * weights[index];
    }
    let lean = ((sum & (2 * HALF - 1)) - HALF) >> (WEIGHT_BITS - ERROR_BITS);
    let level = half_octaves(roughness.max(16)) - 8;
    // Where errors are below one, it matters how near the rounding was.
    let nearness = (lean ^ lean >> 31) >> (ERROR_BITS - 3);
    let context = level.simd_lt(5).select(level * 4 + nearness, (level + 15).min(PREDICTED_CONTEXTS - 1));
    Guess { value: near[WEST] + near[NORTH] - near[NORTH_WEST] + (sum >> WEIGHT_BITS), lean, context }
}

#[inline(always)]
pub fn terraced<S: Simd>(near: &[i32x8<S>; NEIGHBOURS.len()], roughness: i32x8<S>) -> Guess<S> {
    let [west, north, north_west, north_east] = [near[WEST], near[NORTH], near[NORTH_WEST], near[NORTH_EAST]];
    // The median edge detector of JPEG-LS.
    let value = (west + north - north_west).max(west.min(north)).min(west.max(north));
    let mut second = near[FAR_WEST];
    for nearer in [north_east, north, west] {
        second = nearer.simd_ne(value).select(nearer, second);
    }
    let lean = second - value;
    let signs = [
        west.simd_ne(north_west),
        north.simd_ne(north_west),
        north.simd_ne(north_east),
        west.simd_ne(north_east),
        lean.abs().simd_gt(2),
        roughness.simd_ge(4),
    ];
    let mut context = i32x8::splat(value.simd, 0);
    for sign in signs {
        context = context + context - sign.to_vector();
    }
    Guess { value, lean, context: context.min(PREDICTED_CONTEXTS - 1) }
}

impl<S: Simd> Guess<S> {
    /// The symbols of these values, which are above zero and small where the guess was good.
    #[inline(always)]
    pub fn symbols<const SMOOTH: bool>(&self, values: i32x8<S>) -> u32x8<S> {
        let miss = values - self.value;
        let flip = self.lean >> 31;
        let toward_lean = (miss ^ flip) - flip;
        let symbols = (toward_lean << 1 ^ toward_lean >> 31) + if SMOOTH { 1 } else { 2 };
        let symbols = if SMOOTH {
            symbols
        } else {
            miss.simd_eq(self.lean).select(i32x8::splat(miss.simd, 1), symbols)
        };
        symbols.cast_unsigned()
    }

    #[inline(always)]
    pub fn values<const SMOOTH: bool>(&self, symbols: u32x8<S>) -> i32x8<S> {
        let folded = symbols - if SMOOTH { 1 } else { 2 };
        let toward_lean = (folded >> 1).cast_signed() ^ -(folded & 1).cast_signed();
        let flip = self.lean >> 31;
        let miss = (toward_lean ^ flip) - flip;
        self.value + if SMOOTH { miss } else { symbols.simd_eq(1).select(self.lean, miss) }
    }

    /// How wrong the guess was, up to 2^22.
    #[inline(always)]
    pub fn errors<const SMOOTH: bool>(&self, values: i32x8<S>) -> i32x8<S> {
        let limit = if SMOOTH { (1 << (22 - ERROR_BITS)) - 1 } else { 1 };
        let miss = (values - self.value).max(-limit).min(limit) << ERROR_BITS;
        if SMOOTH { miss - self.lean } else { miss }.abs()
    }
}
