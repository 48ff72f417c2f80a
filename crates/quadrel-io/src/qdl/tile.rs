//! A tile as a block, and the statistics of tiles.

use fearless_simd::{Level, dispatch};
use quadrel::Frame;
use quadrel::terrain::{NodeId, TILE_SIDE, TileHeights, TileId, Window};

use super::bytes::ensure;
use super::codec::{self, Scale, Shape};
use super::index::{Entry, Named};
use super::store::Store;
use crate::Result;
use crate::statistics::Tally;

pub(super) fn blank() -> Box<TileHeights> {
    bytemuck::zeroed_box()
}

/// The part of a tile's array that is in the grid.
pub(super) fn shape(id: TileId, frame: &Frame) -> Shape {
    let window = id.window(frame);
    Shape { columns: window.columns as usize, rows: window.rows as usize, stride: TILE_SIDE }
}

/// Makes holes of what is outside the grid.
pub(super) fn clear_outside(shape: Shape, heights: &mut TileHeights) {
    for (index, row) in heights.iter_mut().enumerate() {
        row[if index < shape.rows { shape.columns } else { 0 }..].fill(f32::NAN);
    }
}

pub(super) fn name(id: TileId) -> Named {
    Named("the tile", id.into())
}

pub(super) fn encode(shape: Shape, heights: &TileHeights, likely: Option<Scale>) -> Vec<u8> {
    let mut bytes = Vec::new();
    codec::encode_heights(Level::new(), shape, heights.as_flattened(), likely, &mut bytes);
    bytes
}

pub(super) fn read(
    store: &Store,
    frame: &Frame,
    id: TileId,
    entry: Entry,
    heights: &mut TileHeights,
) -> Result<()> {
    store.parse(entry.content, &name(id), |reader| {
        ensure(NodeId::from(id).overlaps(Window::whole(frame)), "it lies outside the grid")?;
        let shape = shape(id, frame);
        codec::decode_heights(Level::new(), shape, reader, heights.as_flattened_mut())?;
        clear_outside(shape, heights);
        // Queries skip tiles by their range, so a wrong one would give wrong answers.
        ensure(range(heights) == Some(entry.range), "its heights are not those that the index states")
    })
}

/// The lowest and highest sample; `None` if there are only holes.
pub(super) fn range(heights: &TileHeights) -> Option<[f32; 2]> {
    let range = dispatch!(Level::new(), _ => Tally::of_rows([heights.as_flattened()]).range());
    // Adding zero leaves only one of the two zeros, whichever came first.
    range.map(|range| range.map(|height| height + 0.0))
}

/// Of a tile's own samples: a shared border belongs to the tile east or south of it.
pub(super) fn tally(id: TileId, frame: &Frame, heights: &TileHeights) -> Tally {
    let [columns, rows] = TileId::counts(frame);
    let own = |is_last: bool| TILE_SIDE - usize::from(!is_last);
    let rows = heights[..own(id.row + 1 == rows)].iter().map(|row| &row[..own(id.column + 1 == columns)]);
    dispatch!(Level::new(), _ => Tally::of_rows(rows))
}
