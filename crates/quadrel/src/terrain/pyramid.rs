//! The height ranges of a region: of every 4 x 4 cells, every 16 x 16, and so on up to the whole.
//!
//! Leaving out every other level of the quadtree keeps exact `f32` ranges at 0.54 bytes a sample,
//! and costs a ray no more steps.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use glam::UVec2;

use super::region::allocate;
use super::tree::{HeightRange, greater, lesser};
use super::{TILE_CELLS, TILE_SIDE, TileHeights};
use crate::Result;

/// Each level has `1 << FAN_BITS` nodes a side for one of the level above.
pub(super) const FAN_BITS: u32 = 2;
const FAN: usize = 1 << FAN_BITS;
/// The finest level's nodes along a tile's side.
const TILE_BLOCKS: usize = TILE_CELLS as usize / FAN;

/// All levels of ranges over a rectangle of tiles.
///
/// The nodes of `1 << bits` cells a side are stored row by row, `(last.x >> bits) + 1` in a row,
/// from position `base >> bits`. So SIMD lanes at different levels find theirs without a table.
pub(super) struct Pyramid {
    /// The last cell of the last tile.
    pub last: UVec2,
    pub base: usize,
    /// The `bits` of the level that has one node.
    pub top: u32,
    pub ranges: Vec<HeightRange>,
}

impl Pyramid {
    /// Room for the ranges of some tiles, to be filled by [`summarise_tile`] and [`Self::finish`].
    pub fn new(tiles: UVec2) -> Result<Self> {
        Ok(Self { ranges: allocate(Self::len(tiles))?, ..Self::layout(tiles) })
    }

    /// How many ranges lie over some tiles.
    pub fn len(tiles: UVec2) -> usize {
        Self::layout(tiles).level(FAN_BITS).end
    }

    fn layout(tiles: UVec2) -> Self {
        let last = tiles * TILE_CELLS - 1;
        let top = (last.max_element().ilog2() + 1).next_multiple_of(FAN_BITS);
        let unplaced = Self { last, base: 0, top, ranges: Vec::new() };
        // A level must end before the next finer one starts, at `FAN` times its own start.
        let least = |bits: u32| unplaced.level(bits).len().div_ceil(FAN - 1) << bits;
        let coarser = (2 * FAN_BITS..=top).step_by(FAN_BITS as usize);
        Self { base: coarser.map(least).max().unwrap_or(0).next_multiple_of(1 << top), ..unplaced }
    }

    #[inline(always)]
    fn pitch(&self, bits: u32) -> usize {
        (self.last.x >> bits) as usize + 1
    }

    fn level(&self, bits: u32) -> Range<usize> {
        let start = self.base >> bits;
        start..start + self.pitch(bits) * ((self.last.y >> bits) as usize + 1)
    }

    /// The range of a node of `1 << bits` cells a side, placed from the region's corner.
    #[inline(always)]
    pub fn range(&self, bits: u32, place: UVec2) -> HeightRange {
        self.ranges[(self.base >> bits) + place.y as usize * self.pitch(bits) + place.x as usize]
    }

    /// The finest level, and how many of its ranges lie over one row of tiles.
    pub fn finest_mut(&mut self) -> (&mut [HeightRange], usize) {
        let (level, pitch) = (self.level(FAN_BITS), self.pitch(FAN_BITS));
        (&mut self.ranges[level], pitch * TILE_BLOCKS)
    }

    /// Computes the coarser levels from the finest.
    pub fn finish(&mut self) {
        for bits in (FAN_BITS..self.top).step_by(FAN_BITS as usize) {
            let [fine_pitch, pitch] = [bits, bits + FAN_BITS].map(|bits| self.pitch(bits));
            let levels = [bits, bits + FAN_BITS].map(|bits| self.level(bits));
            let [fine, coarse] = self.ranges.get_disjoint_mut(levels).expect("levels do not overlap");
            for (parents, band) in coarse.chunks_mut(pitch).zip(fine.chunks(fine_pitch * FAN)) {
                parents.fill(HeightRange::VOID);
                for row in band.chunks(fine_pitch) {
                    for (parent, children) in parents.iter_mut().zip(row.chunks(FAN)) {
                        *parent = children.iter().copied().fold(*parent, HeightRange::union);
                    }
                }
            }
        }
    }
}

/// Writes the finest ranges of the tile in a given column into the `band` over its row of tiles.
pub(super) fn summarise_tile(level: Level, heights: &TileHeights, band: &mut [HeightRange], column: usize) {
    dispatch!(level, _ => summarise(heights, band, column));
}

#[inline(always)]
fn summarise(heights: &TileHeights, band: &mut [HeightRange], column: usize) {
    let (mut lows, mut highs) = ([0.0; TILE_SIDE], [0.0; TILE_SIDE]);
    for (top, blocks) in band.chunks_exact_mut(band.len() / TILE_BLOCKS).enumerate() {
        let rows = &heights[top * FAN..][..=FAN];
        for x in 0..TILE_SIDE {
            let range = rows.iter().fold(HeightRange::VOID, |range, row| range.with(row[x]));
            (lows[x], highs[x]) = (range.low, range.high);
        }
        for (x, block) in blocks[column * TILE_BLOCKS..][..TILE_BLOCKS].iter_mut().enumerate() {
            block.low = (1..=FAN).fold(lows[x * FAN], |low, k| lesser(lows[x * FAN + k], low));
            block.high = (1..=FAN).fold(highs[x * FAN], |high, k| greater(highs[x * FAN + k], high));
        }
    }
}
