//! A rectangle of tiles in memory, with their ranges: all of a built terrain, or one tile of an
//! opened one. Every query's kernel runs on a region, and so meets no lock and no failure.

use std::convert::Infallible;

use bytemuck::Zeroable;
use glam::UVec2;

use super::cell::Cell;
use super::pyramid::{FAN_BITS, Pyramid};
use super::shell::{Children, Shell};
use super::tile::TILE_BITS;
use super::tree::{HeightRange, Node, Span, Tree};
use super::{TILE_CELLS, TileHeights, TileId};
use crate::error::require;
use crate::memory::with_huge_pages;
use crate::{Error, Result};

pub(super) struct Region {
    /// The cells inside the grid. The first is a tile's first, and zero if there are many tiles.
    pub cells: Span,
    pub tiles_across: u32,
    /// Row by row.
    pub tiles: Vec<TileHeights>,
    pub pyramid: Pyramid,
}

impl Region {
    /// Room for the tiles that hold some cells.
    pub fn new(cells: Span) -> Result<Self> {
        let tiles = ((cells.last - cells.first) >> TILE_BITS) + 1;
        let count = (tiles.x as usize).saturating_mul(tiles.y as usize);
        Ok(Self { cells, tiles_across: tiles.x, tiles: allocate(count)?, pyramid: Pyramid::new(tiles)? })
    }

    /// The memory that a region of some tiles takes.
    pub fn bytes(tiles: UVec2) -> u64 {
        u64::from(tiles.x) * u64::from(tiles.y) * size_of::<TileHeights>() as u64 + Pyramid::bytes(tiles)
    }

    /// Completes the ranges, once each tile has been summarised.
    pub fn finish(&mut self) -> Result<()> {
        self.pyramid.finish();
        let Ok(range) = self.range(self.root());
        require!(
            range.low > f32::NEG_INFINITY && range.high < f32::INFINITY,
            "the source gave an infinite height; a hole must be NaN"
        );
        Ok(())
    }

    /// The samples of one tile after another.
    #[inline(always)]
    pub fn samples(&self) -> &[f32] {
        self.tiles.as_flattened().as_flattened()
    }

    #[inline(always)]
    pub fn tile(&self, id: TileId) -> &TileHeights {
        let place = UVec2::new(id.column, id.row) - (self.cells.first >> TILE_BITS);
        &self.tiles[place.y as usize * self.tiles_across as usize + place.x as usize]
    }

    /// The tile that holds a cell, and the cell's column and row within it.
    #[inline(always)]
    pub fn locate(&self, place: UVec2) -> (&TileHeights, usize, usize) {
        let tile = self.tile(TileId::holding(place));
        (tile, (place.x % TILE_CELLS) as usize, (place.y % TILE_CELLS) as usize)
    }

    #[inline(always)]
    pub fn cell(&self, place: UVec2) -> Cell {
        let (tile, x, y) = self.locate(place);
        Cell { place, corners: [tile[y][x], tile[y][x + 1], tile[y + 1][x], tile[y + 1][x + 1]] }
    }
}

impl Tree for Region {
    type Error = Infallible;
    const FAN_BITS: u32 = FAN_BITS;
    const LEAF_BITS: u32 = 0;

    #[inline(always)]
    fn root(&self) -> Node {
        let bits = self.pyramid.top;
        Node { bits, place: self.cells.first >> bits }
    }

    #[inline(always)]
    fn cells(&self) -> Span {
        self.cells
    }

    #[inline(always)]
    fn range(&self, Node { bits, place }: Node) -> Result<HeightRange, Infallible> {
        Ok(match bits {
            0 => self.cell(place).range(),
            _ => self.pyramid.range(bits, place - (self.cells.first >> bits)),
        })
    }

    #[inline(always)]
    fn shell(&self, Node { bits, place }: Node) -> Result<Shell, Infallible> {
        Ok(match bits {
            0 => Shell::of_cell(self.cell(place).corners),
            _ => self.pyramid.shell(bits, place - (self.cells.first >> bits)),
        })
    }

    #[inline(always)]
    fn children(&self, node: Node) -> Result<Children, Infallible> {
        let (bits, first) = (node.bits - FAN_BITS, node.place << FAN_BITS);
        if bits > 0 {
            return Ok(self.pyramid.block(bits, first - (self.cells.first >> bits)));
        }
        let ((tile, x, y), mut corners, mut children) = (self.locate(first), [[0.0; 16]; 4], Children::VOID);
        for (corner, heights) in corners.iter_mut().enumerate() {
            for (row, heights) in heights.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                heights.copy_from_slice(&tile[(y & !3) + row + corner / 2][(x & !3) + corner % 2..][..4]);
            }
        }
        let [a, b, c, d] = &corners;
        for k in 0..16 {
            children.set(k, Shell::of_cell([a[k], b[k], c[k], d[k]]));
        }
        Ok(children)
    }
}

/// Zeroed items, or an error where the system has no room for them.
pub(super) fn allocate<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(count).map(with_huge_pages).map_err(|()| {
        let mebibytes = count.saturating_mul(size_of::<T>()) >> 20;
        Error::OutOfMemory(format!("the terrain needs over {mebibytes} MiB, which do not fit in memory"))
    })
}
