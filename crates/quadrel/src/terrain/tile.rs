//! Square blocks of heights, the unit of loading.

use std::fmt;
use std::sync::Arc;

use glam::UVec2;

use super::region::Region;
use super::tree::Node;
use super::{Frame, Window};

/// A tile is `1 << TILE_BITS` cells wide.
pub(super) const TILE_BITS: u32 = 8;
/// Cells along a tile's side.
pub const TILE_CELLS: u32 = 1 << TILE_BITS;
/// Samples along a tile's side. Neighbours share their border samples.
pub const TILE_SIDE: usize = TILE_CELLS as usize + 1;

/// A tile's rows from the north, with NaN for holes and for samples outside the grid.
pub type TileHeights = [[f32; TILE_SIDE]; TILE_SIDE];

/// A tile's place, counted in tiles from the north-west.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileId {
    /// Eastward.
    pub column: u32,
    /// Southward.
    pub row: u32,
}

impl TileId {
    /// How many columns and rows of tiles cover a grid.
    pub fn counts(frame: &Frame) -> [u32; 2] {
        [frame.columns(), frame.rows()].map(|side| (side - 1).div_ceil(TILE_CELLS))
    }

    /// The tile that holds a cell.
    #[inline(always)]
    pub(super) fn holding(cell: UVec2) -> Self {
        Self { column: cell.x >> TILE_BITS, row: cell.y >> TILE_BITS }
    }

    pub(super) fn node(self) -> Node {
        Node { bits: TILE_BITS, place: UVec2::new(self.column, self.row) }
    }

    /// The tile's samples that lie inside the grid. Panics if it has none.
    pub fn window(self, frame: &Frame) -> Window {
        let (column, row) = (self.column * TILE_CELLS, self.row * TILE_CELLS);
        assert!(column < frame.columns() && row < frame.rows(), "{self:?} lies outside the grid");
        let side = |left: u32| left.min(TILE_CELLS + 1);
        Window { column, row, columns: side(frame.columns() - column), rows: side(frame.rows() - row) }
    }
}

/// A shared handle that keeps a tile in memory.
#[derive(Clone)]
pub struct Tile {
    pub(super) region: Arc<Region>,
    pub(super) id: TileId,
}

impl Tile {
    /// The samples.
    #[inline]
    pub fn heights(&self) -> &TileHeights {
        self.region.tile(self.id)
    }
}

impl fmt::Debug for Tile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Tile").field("id", &self.id).finish_non_exhaustive()
    }
}
