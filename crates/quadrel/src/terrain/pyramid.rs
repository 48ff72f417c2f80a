//! The height ranges of a region: of every 4 x 4 cells, every 16 x 16, and so on up to the whole.
//!
//! Leaving out every other level of the quadtree keeps exact `f32` ranges at 0.53 bytes a sample,
//! and costs a ray no more steps.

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

/// Where one level lies among the ranges. Its nodes are stored row by row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layer {
    pub start: usize,
    pub size: UVec2,
}

impl Layer {
    fn end(&self) -> usize {
        self.start + self.size.x as usize * self.size.y as usize
    }

    /// The levels over some tiles, finest first.
    fn stack(tiles: UVec2) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(Self { start: 0, size: tiles * TILE_BLOCKS as u32 }), |below| {
            let size = below.size.map(|side| side.div_ceil(FAN as u32));
            (below.size != UVec2::ONE).then(|| Self { start: below.end(), size })
        })
    }
}

/// All levels of ranges over a rectangle of tiles.
pub(super) struct Pyramid {
    pub layers: Vec<Layer>,
    pub ranges: Vec<HeightRange>,
}

impl Pyramid {
    /// Room for the ranges of some tiles, to be filled by [`summarise_tile`] and [`Self::finish`].
    pub fn new(tiles: UVec2) -> Result<Self> {
        Ok(Self { layers: Layer::stack(tiles).collect(), ranges: allocate(Self::len(tiles))? })
    }

    /// How many ranges lie over some tiles.
    pub fn len(tiles: UVec2) -> usize {
        Layer::stack(tiles).last().map_or(0, |top| top.end())
    }

    /// The range of a node of `1 << bits` cells a side, placed from the region's corner.
    #[inline(always)]
    pub fn range(&self, bits: u32, place: UVec2) -> HeightRange {
        let layer = self.layers[(bits / FAN_BITS - 1) as usize];
        self.ranges[layer.start + place.y as usize * layer.size.x as usize + place.x as usize]
    }

    /// The finest level, and how many of its ranges lie over one row of tiles.
    pub fn finest_mut(&mut self) -> (&mut [HeightRange], usize) {
        let finest = self.layers[0];
        (&mut self.ranges[..finest.end()], finest.size.x as usize * TILE_BLOCKS)
    }

    /// Computes the coarser levels from the finest.
    pub fn finish(&mut self) {
        for &[below, layer] in self.layers.array_windows() {
            let (fine, coarse) =
                self.ranges[below.start..layer.end()].split_at_mut(layer.start - below.start);
            let bands = fine.chunks(below.size.x as usize * FAN);
            for (parents, band) in coarse.chunks_mut(layer.size.x as usize).zip(bands) {
                parents.fill(HeightRange::VOID);
                for row in band.chunks(below.size.x as usize) {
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
