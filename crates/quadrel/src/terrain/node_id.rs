//! The squares of a terrain's quadtree.

use std::fmt;

use glam::DVec2;

use super::{Frame, TILE_CELLS, TileId, Window};
use crate::Rect;

/// A square of `1 << level` cells a side, counted in such squares from the north-west.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId {
    /// Zero for one cell, [`TILE_LEVEL`](Self::TILE_LEVEL) for a tile.
    pub level: u32,
    /// Eastward.
    pub column: u32,
    /// Southward.
    pub row: u32,
}

impl NodeId {
    /// The level of a tile.
    pub const TILE_LEVEL: u32 = TILE_CELLS.ilog2();

    /// The smallest node that holds all of a grid's tiles.
    pub fn root(frame: &Frame) -> Self {
        let [columns, rows] = TileId::counts(frame);
        Self { level: Self::TILE_LEVEL + columns.max(rows).next_power_of_two().ilog2(), column: 0, row: 0 }
    }

    /// Cells along a side.
    #[inline]
    pub fn cells(self) -> u32 {
        1 << self.level
    }

    /// The column and row of the north-west sample.
    #[inline]
    pub fn origin(self) -> [u32; 2] {
        [self.column << self.level, self.row << self.level]
    }

    /// The square in grid space, which may reach past the grid's [area](Frame::area).
    pub fn area(self) -> Rect {
        let min = DVec2::from(self.origin().map(f64::from));
        Rect { min, max: min + f64::from(self.cells()) }
    }

    /// The four quarters, clockwise from the north-west. Panics for a single cell.
    pub fn children(self) -> [Self; 4] {
        let level = self.level.checked_sub(1).expect("a cell has no children");
        [[0, 0], [1, 0], [1, 1], [0, 1]].map(|[east, south]| Self {
            level,
            column: 2 * self.column + east,
            row: 2 * self.row + south,
        })
    }

    /// The node that this is a quarter of.
    pub fn parent(self) -> Self {
        self.ancestor(self.level + 1)
    }

    /// Whether the node and a block of samples share a cell.
    pub fn overlaps(self, window: Window) -> bool {
        let [column, row] = self.origin();
        let share = |start: u32, first: u32, samples: u32| {
            start + 1 < first + samples && first < start + self.cells()
        };
        share(column, window.column, window.columns) && share(row, window.row, window.rows)
    }

    /// The node at a level that holds this one. Panics if that level is below its own.
    pub fn ancestor(self, level: u32) -> Self {
        let shift = level.checked_sub(self.level).expect("an ancestor is no smaller");
        Self { level, column: self.column >> shift, row: self.row >> shift }
    }

    /// The place among its parent's [`children`](Self::children).
    pub(super) fn quadrant(self) -> usize {
        [[0, 1], [3, 2]][self.row as usize % 2][self.column as usize % 2]
    }

    /// The node beyond a side, counted clockwise from the north. Off the grid it matches no node.
    pub(super) fn neighbour(self, side: usize) -> Self {
        let [east, south] = [[0, -1], [1, 0], [0, 1], [-1, 0]][side];
        Self {
            column: self.column.wrapping_add_signed(east),
            row: self.row.wrapping_add_signed(south),
            ..self
        }
    }

    /// Whether the diagonal runs from north-east to south-west.
    pub(super) fn is_odd(self) -> bool {
        (self.column ^ self.row) % 2 == 1
    }

    /// The tile that holds the node. Panics if the node is larger than a tile.
    pub fn tile(self) -> TileId {
        let Self { column, row, .. } = self.ancestor(Self::TILE_LEVEL);
        TileId { column, row }
    }
}

impl From<TileId> for NodeId {
    fn from(TileId { column, row }: TileId) -> Self {
        Self { level: Self::TILE_LEVEL, column, row }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [column, row] = self.origin();
        write!(out, "the square of {} cells at column {column}, row {row}", self.cells())
    }
}
