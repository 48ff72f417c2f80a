//! A terrain: a frame and a table of tiles.

use std::sync::Arc;

use super::{Frame, HeightSource, TILE_SIDE, Tile, TileId};
use crate::Result;

/// Where the tiles of a terrain larger than memory come from.
pub trait TileSource: Send + Sync {
    /// The grid's size and placement.
    fn frame(&self) -> &Frame;

    /// The lowest and highest sample of the square of `1 << level` tiles a side whose north-west
    /// tile is `(column << level, row << level)`; `None` if it holds only holes.
    fn height_range(&self, level: u32, column: u32, row: u32) -> Result<Option<[f32; 2]>>;

    /// Reads a tile that holds at least one sample.
    fn tile(&self, id: TileId) -> Result<Tile>;
}

/// A heightmap, ready to be queried, drawn and exported.
pub struct Terrain {
    frame: Frame,
    tiles: Vec<Option<Arc<Tile>>>,
}

impl Terrain {
    /// Reads all of a source into memory.
    pub fn build(source: &dyn HeightSource) -> Result<Self> {
        let frame = source.frame().clone();
        let [columns, rows] = TileId::counts(&frame);
        let read = |id: TileId| {
            let window = id.window(&frame);
            let mut samples = vec![0.0; window.samples() as usize];
            source.read(window, &mut samples)?;
            let mut heights = Box::new([[f32::NAN; TILE_SIDE]; TILE_SIDE]);
            for (out, row) in heights.iter_mut().zip(samples.chunks_exact(window.columns as usize)) {
                out[..row.len()].copy_from_slice(row);
            }
            Ok(samples.iter().any(|height| !height.is_nan()).then(|| Arc::new(Tile::new(heights))))
        };
        let ids = (0..rows).flat_map(|row| (0..columns).map(move |column| TileId { column, row }));
        let tiles = ids.map(read).collect::<Result<_>>()?;
        Ok(Self { frame, tiles })
    }

    /// The grid's size and placement.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// A tile, loaded if need be; `None` if it holds only holes or lies outside the grid.
    pub fn tile(&self, id: TileId) -> Result<Option<Arc<Tile>>> {
        let [columns, rows] = TileId::counts(&self.frame);
        let inside = id.column < columns && id.row < rows;
        Ok(inside
            .then(|| self.tiles[id.row as usize * columns as usize + id.column as usize].clone())
            .flatten())
    }
}
