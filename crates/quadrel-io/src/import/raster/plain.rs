//! Uncompressed pixels, read from where they lie in a file.

use std::cell::Cell;
use std::fs::File;
use std::sync::Arc;

use super::block::RUN_BYTES;
use super::file::fill;
use super::pixels::{Part, Rows};
use super::{Cache, Decoder, Layout, Outcome, Sink};
use crate::file_range::FileRange;

/// Copying this many unwanted bytes costs about as much as one more call to the system.
pub(super) const GAP_BYTES: usize = 4 << 10;

/// Passes a part of the block at `offset` to `visit`.
pub(super) fn read(
    file: &File,
    offset: u64,
    layout: &Layout,
    swap: bool,
    part: &Part,
    visit: &mut Rows,
) -> Outcome {
    let (row_bytes, pixel_bytes) = (layout.row_bytes(), layout.pixel_bytes());
    let wanted = part.columns.len() * pixel_bytes;
    let stride = if row_bytes - wanted > GAP_BYTES { wanted } else { row_bytes };
    let step = (RUN_BYTES / stride).max(1);
    let start =
        |row: usize| offset + row as u64 * row_bytes as u64 + (part.columns.start * pixel_bytes) as u64;
    for first in part.rows.clone().step_by(step) {
        let rows = first..part.rows.end.min(first + step);
        with_scratch((rows.len() - 1) * stride + wanted, |bytes| {
            let run = if stride == row_bytes { bytes.len() } else { wanted };
            for (row, run) in rows.clone().zip(bytes.chunks_mut(run)) {
                fill(&mut FileRange::from(file, start(row)), run)?;
            }
            if swap {
                layout.sample.swap_bytes(bytes);
            }
            visit(rows.clone(), Some(bytes), stride);
            Ok(())
        })?;
    }
    Ok(())
}

/// Lends this thread's buffer, whose contents are arbitrary.
fn with_scratch(len: usize, work: impl FnOnce(&mut [u8]) -> Outcome) -> Outcome {
    thread_local!(static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut bytes = SCRATCH.take();
    bytes.resize(bytes.len().max(len), 0);
    let outcome = work(&mut bytes[..len]);
    SCRATCH.set(bytes);
    outcome
}

/// One wide block, cut into pieces for the cache. A narrow window of it would otherwise cost a call
/// to the system for each row.
pub(super) struct Pieces {
    file: Arc<File>,
    offset: u64,
    swap: bool,
    whole: Layout,
    pub layout: Layout,
}

impl Pieces {
    /// `None` if the block is too narrow, or the cache too small, for pieces to pay.
    pub(super) fn new(
        file: &Arc<File>,
        offset: u64,
        whole: Layout,
        swap: bool,
        cache: &Cache,
    ) -> Option<Self> {
        // Each thread works on the pieces of some 300 rows, two abreast.
        let row_bytes = (cache.limit() / (600 * rayon::current_num_threads())).min(16 << 10);
        let columns = ((row_bytes / whole.pixel_bytes()) as u32).clamp(1, whole.size[0]);
        let layout = Layout { block: [columns, 16], ..whole };
        (row_bytes.min(whole.row_bytes()) > GAP_BYTES).then(|| Self {
            file: file.clone(),
            offset,
            swap,
            whole,
            layout,
        })
    }
}

impl Decoder for Pieces {
    fn decode(&self, block: usize, out: &mut Sink) -> Outcome {
        let ([column, row], pixel_bytes) = (self.layout.corner(block), self.layout.pixel_bytes());
        let len = self.layout.block[0].min(self.layout.size[0] - column) as usize * pixel_bytes;
        let stride = self.whole.row_bytes() as u64;
        let mut offset = self.offset + u64::from(row) * stride + u64::from(column) * pixel_bytes as u64;
        out.by_rows(|rows| {
            for row in rows.chunks_exact_mut(self.layout.row_bytes()) {
                fill(&mut FileRange::from(&self.file, offset), &mut row[..len])?;
                if self.swap {
                    self.layout.sample.swap_bytes(&mut row[..len]);
                }
                offset += stride;
            }
            Ok(())
        })
    }
}
