//! What a format's reader provides: the layout of its blocks, and a way to decode one.

use std::io::Write;

use quadrel::Frame;

use super::{Outcome, Sample, ensure};
use crate::file_range::FileRange;

/// Bytes moved at once; they stay in the second-level cache until they are converted.
pub(super) const RUN_BYTES: usize = 256 << 10;
const MAX_ROW_BYTES: u64 = 128 << 20;

/// The size of a grid and of its blocks. Blocks are numbered row by row; those at the east edge
/// are stored at full width, and those at the south edge need only the rows inside the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub size: [u32; 2],
    pub block: [u32; 2],
    pub sample: Sample,
    pub bands: usize,
}

impl Layout {
    pub(crate) fn new(size: [u64; 2], block: [u64; 2], sample: Sample, bands: usize) -> Outcome<Self> {
        let fits = |side: &u64| (1..=u64::from(Frame::MAX_SIDE)).contains(side);
        let [columns, rows] = size;
        ensure!(
            size.iter().all(fits),
            "it claims {columns} x {rows} pixels; a side has 1 to {}",
            Frame::MAX_SIDE
        );
        let block = [block[0], block[1].min(rows)];
        ensure!(
            block.iter().all(fits)
                && (1..=MAX_ROW_BYTES).contains(&(block[0] * (sample.bytes() * bands) as u64)),
            "it claims blocks of {} x {} pixels with {bands} bands",
            block[0],
            block[1]
        );
        Ok(Self { size: size.map(|side| side as u32), block: block.map(|side| side as u32), sample, bands })
    }

    /// A grid that is one block.
    pub(super) fn whole(size: [u64; 2], sample: Sample, bands: usize) -> Outcome<Self> {
        Self::new(size, size, sample, bands)
    }

    pub(super) fn pixel_bytes(&self) -> usize {
        self.sample.bytes() * self.bands
    }

    /// The bytes in one row of a block.
    pub(super) fn row_bytes(&self) -> usize {
        self.block[0] as usize * self.pixel_bytes()
    }

    pub(super) fn across(&self) -> usize {
        self.size[0].div_ceil(self.block[0]) as usize
    }

    pub(super) fn blocks(&self) -> usize {
        self.across().saturating_mul(self.size[1].div_ceil(self.block[1]) as usize)
    }

    /// The column and row of a block's first pixel.
    pub(crate) fn corner(&self, block: usize) -> [u32; 2] {
        [(block % self.across()) as u32 * self.block[0], (block / self.across()) as u32 * self.block[1]]
    }

    /// The bytes of a block's rows inside the grid.
    pub(crate) fn block_bytes(&self, block: usize) -> u64 {
        u64::from(self.block[1].min(self.size[1] - self.corner(block)[1])) * self.row_bytes() as u64
    }
}

/// How a format decodes its blocks.
pub(crate) trait Decoder: Send + Sync {
    /// Writes all of a block, with bands interleaved and in this machine's byte order.
    fn decode(&self, block: usize, out: &mut Sink) -> Outcome;

    /// Whether the file leaves a block out.
    fn is_absent(&self, _block: usize) -> bool {
        false
    }
}

/// Where a block is decoded to. It starts as zeros.
pub(crate) struct Sink<'a> {
    row_bytes: usize,
    /// The most that a decoder may hold, if it cannot work in rows.
    memory_limit: usize,
    place: Place<'a>,
}

pub(super) enum Place<'a> {
    Memory(&'a mut [u8]),
    File(FileRange<'a>),
}

impl<'a> Sink<'a> {
    pub(super) fn new(layout: &Layout, memory_limit: usize, place: Place<'a>) -> Self {
        Self { row_bytes: layout.row_bytes(), memory_limit, place }
    }

    /// Has `fill` write the block from the top, in runs of whole rows.
    pub(super) fn by_rows(&mut self, mut fill: impl FnMut(&mut [u8]) -> Outcome) -> Outcome {
        let run_bytes = (RUN_BYTES / self.row_bytes).max(1) * self.row_bytes;
        let len = match &mut self.place {
            Place::Memory(bytes) => return bytes.chunks_mut(run_bytes).try_for_each(fill),
            Place::File(span) => span.len,
        };
        let mut run = vec![0; run_bytes];
        for offset in (0..len).step_by(run_bytes) {
            let run = &mut run[..(len - offset).min(run_bytes as u64) as usize];
            fill(run)?;
            self.write_at(offset, run)?;
        }
        Ok(())
    }

    /// Writes some bytes that lie inside the block.
    pub(crate) fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Outcome {
        match &mut self.place {
            Place::Memory(block) => block[offset as usize..][..bytes.len()].copy_from_slice(bytes),
            Place::File(span) => {
                FileRange::from(span.file, span.offset + offset).write_all(bytes).map_err(spill_failed)?;
            }
        }
        Ok(())
    }

    /// Checks that `bytes` may be held at once, for `what` cannot be decoded in rows.
    pub(super) fn allow_whole(&self, what: &str, bytes: u64) -> Outcome {
        ensure!(
            bytes <= self.memory_limit.max(16 << 20) as u64,
            "{what} is decoded whole, and {} MiB is beyond the memory budget: raise --memory, or save the \
             file as a tiled TIFF",
            bytes >> 20
        );
        Ok(())
    }
}

pub(super) fn spill_failed(error: impl std::fmt::Display) -> String {
    format!("it needs a temporary file (see TMPDIR): {error}")
}
