//! Heights that are few but unevenly spaced, as a curve applied to a 16-bit image or a height for each
//! building gives. The plane then holds each one's rank.

use std::ops::{BitAnd, BitXor, Shr};

use fearless_simd::Level;

use super::{HOLE, Shape};
use crate::qdl::bytes::{Number, Parsed, Reader, ensure};

/// The most heights in a palette.
const MAX_HEIGHTS: usize = 1 << 13;
/// A palette pays only if its heights come up this often each.
const USES: usize = 4;

/// Different heights in rising order, as [`in_order`] numbers them.
pub struct Palette(Vec<i32>);

impl Palette {
    /// The palette of some heights and the dense plane of their ranks, unless they are too many.
    pub fn find(shape: Shape, heights: &[f32]) -> Option<(Self, Vec<i32>)> {
        const SLOTS: usize = 4 * MAX_HEIGHTS;
        /// However heights collide, none is looked for longer than this.
        const MAX_TRIES: usize = 64;
        let most = MAX_HEIGHTS.min(shape.columns * shape.rows / USES);
        // A hash table of positions in `met`, counted from one.
        let (mut table, mut met) = (vec![0_u16; SLOTS], Vec::new());
        let mut plane = Vec::with_capacity(shape.columns * shape.rows);
        for height in shape.rows_of(heights).flatten() {
            if height.is_nan() {
                plane.push(HOLE);
                continue;
            }
            let number = in_order(height.to_bits().cast_signed());
            let hash = (height.to_bits().wrapping_mul(0x9e37_79b9) >> (32 - SLOTS.ilog2())) as usize;
            let is_its = |&slot: &usize| table[slot] == 0 || met[usize::from(table[slot]) - 1] == number;
            let slot = (hash..hash + MAX_TRIES).map(|slot| slot % SLOTS).find(is_its)?;
            if table[slot] == 0 {
                met.push(number);
                table[slot] = (met.len() <= most).then_some(met.len() as u16)?;
            }
            plane.push(i32::from(table[slot]) - 1);
        }
        let mut order = Vec::from_iter(met.into_iter().zip(0..));
        order.sort_unstable();
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&(_, position), rank)| ranks[position] = rank);
        plane.iter_mut().for_each(|value| *value = ranks.get(*value as usize).copied().unwrap_or(HOLE));
        Some((Self(order.into_iter().map(|(number, _): (_, usize)| number).collect()), plane))
    }

    pub fn write(&self, level: Level, out: &mut Vec<u8>) {
        let befores = std::iter::once(&0).chain(&self.0);
        let gaps =
            self.0.iter().zip(befores).map(|(number, before)| number.wrapping_sub(*before).cast_unsigned());
        (self.0.len() as u16).put(out);
        super::encode_run(level, &Vec::from_iter(gaps), out);
    }

    pub fn read(level: Level, reader: &mut Reader) -> Parsed<Self> {
        let count: u16 = reader.get()?;
        let sums = super::decode_run(level, reader, count.into())?.into_iter().scan(0_i32, |sum, gap| {
            *sum = sum.wrapping_add_unsigned(gap);
            Some(*sum)
        });
        Ok(Self(sums.collect()))
    }

    /// Turns the bits of ranks into heights.
    pub fn apply(&self, shape: Shape, grid: &mut [f32]) -> Parsed<()> {
        let heights =
            Vec::from_iter(self.0.iter().map(|&number| f32::from_bits(in_order(number).cast_unsigned())));
        ensure(heights.iter().all(|height| height.is_finite()), "its palette is not finite")?;
        for value in shape.rows_of_mut(grid).flatten() {
            let rank = value.to_bits();
            *value = match heights.get(rank as usize) {
                Some(&height) => height,
                None => ensure(rank.cast_signed() == HOLE, "it names a height beyond its palette")
                    .map(|()| f32::NAN)?,
            };
        }
        Ok(())
    }
}

/// Whether a sample of a scale's steps has some alike, and yet wide gaps between those that differ.
pub fn may_pay(plane: &[i32]) -> bool {
    const SAMPLE: usize = 512;
    let mut sample = Vec::from_iter(
        plane.iter().step_by((plane.len() / SAMPLE) | 1).copied().filter(|&steps| steps != HOLE),
    );
    sample.sort_unstable();
    let near = sample.windows(2).filter(|pair| (1..=4).contains(&(pair[1] - pair[0]))).count();
    // On a scale that they fill, a gap of one to four steps is likelier than none.
    let alike = sample.chunk_by(i32::eq).filter(|run| run.len() > 1).count();
    alike > 1 && near <= alike / 2
}

/// From the bits of a float to a number in the floats' order, and back.
#[inline(always)]
pub fn in_order<T>(bits: T) -> T
where
    T: Copy + Shr<u32, Output = T> + BitAnd<i32, Output = T> + BitXor<Output = T>,
{
    bits ^ (bits >> 31 & i32::MAX)
}
