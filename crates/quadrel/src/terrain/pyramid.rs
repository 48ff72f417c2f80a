//! The bounds of a region's surface: of every 4 x 4 cells, every 16 x 16, and so on up to the whole.
//!
//! Leaving out every other level of the quadtree keeps them at 0.54 bytes a sample, and costs a ray
//! no more steps. Every node has a [`Shell`], and the larger ones their exact range as well.

use std::ops::Range;

use glam::UVec2;

use super::TILE_CELLS;
use super::band::Band;
use super::region::allocate;
use super::shell::{Children, PackedShell, Shell};
use super::tree::{HeightRange, Span};
use crate::Result;

/// Each level has `1 << FAN_BITS` nodes a side for one of the level above.
pub(super) const FAN_BITS: u32 = 2;
pub(super) const FAN: usize = 1 << FAN_BITS;
/// Nodes from this size on have an exact range. Those up to it have shells that lean.
pub(super) const EXACT_BITS: u32 = 6;

/// All levels of bounds over a rectangle of tiles.
///
/// The nodes of `1 << bits` cells a side are stored row by row, `(last.x >> bits) + 1` in a row,
/// from position `base >> bits`. So SIMD lanes at different levels find theirs without a table.
pub(super) struct Pyramid {
    /// The last cell of the last tile.
    pub last: UVec2,
    pub base: usize,
    /// The `bits` of the level that has one node.
    pub top: u32,
    /// Position 0 belongs to no level, and holds all heights.
    pub shells: Vec<PackedShell>,
    ranges: Vec<HeightRange>,
}

impl Pyramid {
    /// Room for the bounds of some tiles, to be filled by [`Band::summarise`] and [`Self::finish`].
    pub fn new(tiles: UVec2) -> Result<Self> {
        let layout = Self::layout(tiles);
        let (mut shells, ranges) =
            (allocate(layout.level(FAN_BITS).end)?, allocate(layout.level(EXACT_BITS).end)?);
        shells[0] = PackedShell::EVERYTHING;
        Ok(Self { shells, ranges, ..layout })
    }

    /// The memory that the bounds of some tiles take.
    pub fn bytes(tiles: UVec2) -> u64 {
        let count = |bits: u32| Self::layout(tiles).level(bits).end as u64;
        count(FAN_BITS) * size_of::<PackedShell>() as u64
            + count(EXACT_BITS) * size_of::<HeightRange>() as u64
    }

    fn layout(tiles: UVec2) -> Self {
        let last = tiles * TILE_CELLS - 1;
        let top = (last.max_element().ilog2() + 1).next_multiple_of(FAN_BITS);
        let unplaced = Self { last, base: 0, top, shells: Vec::new(), ranges: Vec::new() };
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

    /// Where the bounds of a node of `1 << bits` cells a side are, placed from the region's corner.
    #[inline(always)]
    pub fn position(&self, bits: u32, place: UVec2) -> usize {
        (self.base >> bits) + place.y as usize * self.pitch(bits) + place.x as usize
    }

    #[inline(always)]
    pub fn shell(&self, bits: u32, place: UVec2) -> Shell {
        self.shells[self.position(bits, place)].unpack()
    }

    /// The shells of the 4 x 4 nodes from a place on, which are void past the last tile.
    #[inline(always)]
    pub fn block(&self, bits: u32, first: UVec2) -> Children {
        let (mut packed, mut children) =
            ([[PackedShell::around(HeightRange::VOID); FAN]; FAN], Children::VOID);
        let (start, pitch, more) =
            (self.position(bits, first), self.pitch(bits), (self.last >> bits) - first);
        if more.min_element() as usize >= FAN - 1 {
            for (row, packed) in packed.iter_mut().enumerate() {
                packed.copy_from_slice(&self.shells[start + row * pitch..][..FAN]);
            }
        } else {
            for UVec2 { x, y } in
                (Span { first: UVec2::ZERO, last: more.min(UVec2::splat(FAN as u32 - 1)) }).places()
            {
                packed[y as usize][x as usize] = self.shells[start + y as usize * pitch + x as usize];
            }
        }
        for (k, shell) in packed.as_flattened().iter().enumerate() {
            children.set(k, shell.unpack());
        }
        children
    }

    /// Exact from [`EXACT_BITS`] on, and somewhat wider below.
    #[inline(always)]
    pub fn range(&self, bits: u32, place: UVec2) -> HeightRange {
        if bits < EXACT_BITS {
            self.shell(bits, place).range(bits)
        } else {
            self.ranges[self.position(bits, place)]
        }
    }

    /// From the north.
    pub fn bands(&mut self) -> impl Iterator<Item = Band<'_>> {
        let (tile_rows, levels) =
            ((self.last.y / TILE_CELLS) as usize + 1, [2, 4, EXACT_BITS].map(|bits| self.level(bits)));
        let side = self.last.max_element();
        let ranges = self.ranges[levels[2].clone()].chunks_mut(levels[2].len() / tile_rows);
        let shells = self.shells.get_disjoint_mut(levels).expect("levels do not overlap");
        let [fine, middle, coarse] = shells.map(|level| level.chunks_mut(level.len() / tile_rows));
        let bands = fine.zip(middle).zip(coarse).zip(ranges);
        bands.map(move |(((fine, middle), coarse), ranges)| Band {
            shells: [fine, middle, coarse],
            ranges,
            side,
        })
    }

    /// Computes the levels from the tiles up.
    pub fn finish(&mut self) {
        for bits in (EXACT_BITS..self.top).step_by(FAN_BITS as usize) {
            let [fine_pitch, pitch] = [bits, bits + FAN_BITS].map(|bits| self.pitch(bits));
            let levels = [bits, bits + FAN_BITS].map(|bits| self.level(bits));
            let shells = &mut self.shells[levels[1].clone()];
            let [fine, coarse] = self.ranges.get_disjoint_mut(levels).expect("levels do not overlap");
            for (parents, band) in coarse.chunks_mut(pitch).zip(fine.chunks(fine_pitch * FAN)) {
                parents.fill(HeightRange::VOID);
                for row in band.chunks(fine_pitch) {
                    for (parent, children) in parents.iter_mut().zip(row.chunks(FAN)) {
                        *parent = children.iter().copied().fold(*parent, HeightRange::union);
                    }
                }
            }
            shells.iter_mut().zip(coarse).for_each(|(shell, range)| *shell = PackedShell::around(*range));
        }
    }
}
