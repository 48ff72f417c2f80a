//! A terrain file as a source of windows.

use std::ops::RangeInclusive;

use quadrel::Frame;
use quadrel::terrain::{HeightSource, NodeId, TILE_CELLS, TileId, TileSource, Window};

use super::{TerrainFile, tile};

pub(super) struct StoredHeights(pub TerrainFile);

impl StoredHeights {
    /// The columns and rows of the fewest tiles that cover a window.
    fn cover(&self, window: Window) -> [RangeInclusive<u32>; 2] {
        let [columns, rows] = TileId::counts(self.frame());
        [(window.column, window.columns, columns), (window.row, window.rows, rows)].map(
            |(start, len, tiles)| {
                let tile = |cell: u32| (cell / TILE_CELLS).min(tiles - 1);
                tile(start)..=tile(start + len.saturating_sub(2))
            },
        )
    }

    fn has_tiles(&self, node: NodeId, cover: &[RangeInclusive<u32>; 2]) -> bool {
        let up = node.level - NodeId::TILE_LEVEL;
        let touches = |place: u32, tiles: &RangeInclusive<u32>| {
            (tiles.start() >> up..=tiles.end() >> up).contains(&place)
        };
        // A page that cannot be read may hold tiles; reading them will report it.
        touches(node.column, &cover[0])
            && touches(node.row, &cover[1])
            && !matches!(self.0.0.terrain.entry(node), Ok(None))
            && (up == 0 || node.children().into_iter().any(|child| self.has_tiles(child, cover)))
    }
}

impl HeightSource for StoredHeights {
    fn frame(&self) -> &Frame {
        self.0.frame()
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> quadrel::Result<()> {
        window.assert_fits(self.frame(), heights.len());
        let mut tile = tile::blank();
        let [columns, rows] = self.cover(window);
        for id in rows.flat_map(|row| columns.clone().map(move |column| TileId { column, row })) {
            self.0.read_tile(id, &mut tile)?;
            let part = id.window(self.frame());
            let west = part.column.max(window.column);
            let len = ((part.column + part.columns).min(window.column + window.columns) - west) as usize;
            for row in part.row.max(window.row)..(part.row + part.rows).min(window.row + window.rows) {
                let start =
                    (row - window.row) as usize * window.columns as usize + (west - window.column) as usize;
                let row = &tile[(row - part.row) as usize][(west - part.column) as usize..];
                heights[start..][..len].copy_from_slice(&row[..len]);
            }
        }
        Ok(())
    }

    fn block_size(&self) -> [u32; 2] {
        [TILE_CELLS; 2]
    }

    fn is_void(&self, window: Window) -> bool {
        !self.has_tiles(NodeId::root(self.frame()), &self.cover(window))
    }

    fn source_error(&self) -> f64 {
        self.0.source_error()
    }
}
