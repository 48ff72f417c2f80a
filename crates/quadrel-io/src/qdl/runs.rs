//! Reads a source in the order that suits every reader: runs of tiles, west to east and north to
//! south.

use std::ops::Range;

use quadrel::Frame;
use quadrel::terrain::{HeightSource, TILE_SIDE, TileHeights, TileId, Window};

use super::pipeline::{THREAD_BYTES, threads_within};
use super::tile;
use crate::Result;

/// Tiles side by side.
#[derive(Clone, Debug)]
pub(super) struct Run {
    pub row: u32,
    pub columns: Range<u32>,
    /// Whether it is known to hold only holes; such a run can be of any length.
    pub is_void: bool,
}

impl Run {
    pub fn tiles(&self) -> impl Iterator<Item = TileId> + use<> {
        let row = self.row;
        self.columns.clone().map(move |column| TileId { column, row })
    }

    pub fn window(&self, frame: &Frame) -> Window {
        let [first, last] = [self.columns.start, self.columns.end - 1]
            .map(|column| TileId { column, row: self.row }.window(frame));
        Window { columns: last.column + last.columns - first.column, ..first }
    }

    /// How much of the grid is done when this run is.
    pub fn progress(&self, frame: &Frame) -> f64 {
        let [columns, rows] = TileId::counts(frame).map(f64::from);
        (f64::from(self.row) + f64::from(self.columns.end) / columns) / rows
    }
}

/// How to read a source within some memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    pub threads: usize,
    pub run_tiles: u32,
}

impl Pace {
    pub fn new(source: &dyn HeightSource, memory_bytes: u64) -> Self {
        // A tile's samples, and as much again for what waits to be written.
        const TILE_BYTES: u64 = 2 * size_of::<TileHeights>() as u64;
        let threads = threads_within(memory_bytes, THREAD_BYTES + TILE_BYTES);
        // Rows of a wide block cost a call each, however little of them is read. Otherwise short
        // runs are best, since they stay in the processor's cache.
        let wanted = if source.block_size()[0] > 1024 { 16 } else { 2 };
        let room = (memory_bytes / threads as u64).saturating_sub(THREAD_BYTES) / TILE_BYTES;
        let share =
            u64::from(TileId::counts(source.frame()).iter().fold(1, |all, &side| side.saturating_mul(all)));
        Self { threads, run_tiles: room.min(wanted).min(share / (4 * threads as u64)).max(1) as u32 }
    }

    /// Runs that cover the grid. Long stretches of which `is_void` holds come as one.
    pub fn runs<'a>(
        self,
        frame: &'a Frame,
        is_void: impl Fn(Window) -> bool + Send + 'a,
    ) -> impl Iterator<Item = Run> + Send + 'a {
        let [columns, rows] = TileId::counts(frame);
        let mut bands = (0..rows).map(move |row| Run { row, columns: 0..columns, is_void: false });
        let mut halves: Vec<Run> = Vec::new();
        std::iter::from_fn(move || {
            let mut run = halves.pop().or_else(|| bands.next())?;
            loop {
                run.is_void = is_void(run.window(frame));
                let parts = (run.columns.len() as u32).div_ceil(self.run_tiles);
                if run.is_void || parts == 1 {
                    return Some(run);
                }
                let middle = run.columns.start + parts / 2 * self.run_tiles;
                halves.push(Run { columns: middle..run.columns.end, ..run });
                run.columns.end = middle;
            }
        })
    }
}

/// A thread's buffers for reading runs.
pub(super) struct RunReader {
    window: Vec<f32>,
    pub tile: Box<TileHeights>,
}

impl Default for RunReader {
    fn default() -> Self {
        Self { window: Vec::new(), tile: tile::blank() }
    }
}

impl RunReader {
    /// Calls `visit` with each tile of a run.
    pub fn read(
        &mut self,
        source: &dyn HeightSource,
        run: &Run,
        mut visit: impl FnMut(TileId, &mut TileHeights) -> Result<()>,
    ) -> Result<()> {
        let window = run.window(source.frame());
        self.window.resize(window.samples() as usize, 0.0);
        source.read(window, &mut self.window)?;
        for (index, id) in run.tiles().enumerate() {
            let shape = tile::shape(id, source.frame());
            for (out, row) in self.tile.iter_mut().zip(self.window.chunks_exact(window.columns as usize)) {
                for (out, &height) in out.iter_mut().zip(&row[index * (TILE_SIDE - 1)..]) {
                    // A careless source must not make a file that cannot be read.
                    *out = if height.is_finite() { height } else { f32::NAN };
                }
            }
            tile::clear_outside(shape, &mut self.tile);
            visit(id, &mut self.tile)?;
        }
        Ok(())
    }
}
