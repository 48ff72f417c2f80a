//! Square blocks of heights, the unit of loading.

use super::{Frame, Window};

/// Cells along a tile's side.
pub const TILE_CELLS: u32 = 256;
/// Samples along a tile's side. Neighbours share their border samples.
pub const TILE_SIDE: usize = TILE_CELLS as usize + 1;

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

    /// The tile's samples that lie inside the grid.
    pub fn window(self, frame: &Frame) -> Window {
        let (column, row) = (self.column * TILE_CELLS, self.row * TILE_CELLS);
        let side = |left: u32| left.min(TILE_CELLS + 1);
        Window { column, row, columns: side(frame.columns() - column), rows: side(frame.rows() - row) }
    }
}

/// 257 x 257 heights.
#[derive(Clone, Debug)]
pub struct Tile {
    heights: Box<[[f32; TILE_SIDE]; TILE_SIDE]>,
}

impl Tile {
    /// Takes rows from the north, with NaN for holes and for samples outside the grid.
    pub fn new(heights: Box<[[f32; TILE_SIDE]; TILE_SIDE]>) -> Self {
        Self { heights }
    }

    /// The rows from the north, with NaN for holes and for samples outside the grid.
    #[inline]
    pub fn heights(&self) -> &[[f32; TILE_SIDE]; TILE_SIDE] {
        &self.heights
    }
}
