//! Windows of pixels out of blocks.
//!
//! Uncompressed blocks are read in place. Others are decoded into the cache. Those that a window
//! needs more of than the cache holds, such as the one block of a large PNG, are decoded once into
//! an unnamed temporary file and read in place from there.

use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use quadrel::memory::with_huge_pages;
use quadrel::terrain::{TILE_CELLS, Window};

use super::block::{Place, spill_failed};
use super::plain::{self, GAP_BYTES, Pieces};
use super::{Cache, Decoder, Layout, Outcome, Sample, Sink};
use crate::file_range::FileRange;
use crate::scratch::scratch_file;

/// Blocks that need decoding.
struct Coded {
    decoder: Box<dyn Decoder>,
    cache: Arc<Cache>,
    number: u64,
    /// Whether a block may be dropped once a reader has passed it.
    is_cheap: bool,
    /// How often a block may be decoded into the cache before it goes to the temporary file.
    tries: Option<u8>,
    /// For each block, if `tries` is set: how often it was decoded, and whether it is in the file.
    history: Vec<(AtomicU8, Mutex<bool>)>,
    spill: OnceLock<std::io::Result<File>>,
}

enum Storage {
    Plain {
        file: Arc<File>,
        /// The offset of each block; `None` if the file leaves it out.
        offsets: Vec<Option<u64>>,
        swap: bool,
        /// The same pixels, for narrow windows.
        pieces: Option<Box<Pixels>>,
    },
    Coded(Coded),
}

/// The pixels of a file.
pub(crate) struct Pixels {
    layout: Layout,
    storage: Storage,
    flipped: bool,
}

/// A part of a window.
pub(crate) struct Patch<'a> {
    /// From the first pixel on; `None` if the file leaves these pixels out.
    bytes: Option<&'a [u8]>,
    stride: usize,
    /// Where the pixels lie in the window, before any flip.
    columns: Range<usize>,
    rows: Range<usize>,
    window: Window,
    flipped: bool,
}

impl Patch<'_> {
    /// Calls `convert` for each row with its bytes, which run on past the patch, and with its place
    /// in a buffer that holds the window.
    #[inline(always)]
    pub(crate) fn for_rows<T>(&self, window: &mut [T], mut convert: impl FnMut(Option<&[u8]>, &mut [T])) {
        for (index, row) in self.rows.clone().enumerate() {
            let row = if self.flipped { self.window.rows as usize - 1 - row } else { row };
            let out = &mut window[row * self.window.columns as usize..][self.columns.clone()];
            convert(self.bytes.map(|bytes| &bytes[index * self.stride..]), out);
        }
    }
}

/// The part of one block that a window covers, in the block's own columns and rows.
pub(super) struct Part {
    block: usize,
    pub columns: Range<usize>,
    pub rows: Range<usize>,
    /// Whether it holds the block's south-east pixel, the last that a reader needs.
    is_last: bool,
    /// Whether it is all of the block.
    is_whole: bool,
}

/// Takes some rows of a [`Part`], their bytes and the distance between them.
pub(super) type Rows<'a> = dyn FnMut(Range<usize>, Option<&[u8]>, usize) + 'a;

impl Pixels {
    /// Uncompressed blocks at these offsets.
    pub(super) fn plain(
        mut layout: Layout,
        file: Arc<File>,
        mut offsets: Vec<Option<u64>>,
        big_endian: bool,
        cache: &Arc<Cache>,
    ) -> Self {
        let follows =
            |pair: &[Option<u64>]| pair[0].is_some_and(|at| Some(at + layout.block_bytes(0)) == pair[1]);
        if layout.across() == 1 && offsets.windows(2).all(follows) {
            layout.block[1] = layout.size[1];
            offsets.truncate(1);
        }
        let swap = big_endian != cfg!(target_endian = "big");
        let pieces = if let [Some(offset)] = offsets[..] {
            Pieces::new(&file, offset, layout, swap, cache)
        } else {
            None
        };
        let pieces = pieces
            .map(|pieces| Box::new(Self::with_tries(pieces.layout, Box::new(pieces), cache, None, true)));
        Self { layout, storage: Storage::Plain { file, offsets, swap, pieces }, flipped: false }
    }

    /// Blocks that need decoding.
    pub(super) fn coded(layout: Layout, decoder: impl Decoder + 'static, cache: &Arc<Cache>) -> Self {
        let touched: usize =
            layout.block.iter().map(|side| TILE_CELLS.div_ceil(*side) as usize + 1).product();
        let touched = if layout.across() == 1 { touched / 2 } else { touched };
        let in_use = (touched * rayon::current_num_threads()).min(layout.blocks());
        // A small block serves a few windows at most, so decoding it again is no worse than a file.
        let is_large = layout.block.iter().any(|&side| side > 4 * TILE_CELLS);
        let fits = layout.block_bytes(0).saturating_mul(in_use as u64) <= cache.limit() as u64;
        Self::with_tries(layout, Box::new(decoder), cache, is_large.then_some(if fits { 2 } else { 0 }), true)
    }

    /// Blocks that take far longer to make than to read back from a file.
    pub(crate) fn costly(layout: Layout, decoder: impl Decoder + 'static, cache: &Arc<Cache>) -> Self {
        let fits = layout.block_bytes(0) * layout.blocks() as u64 <= cache.limit() as u64 / 4;
        Self::with_tries(layout, Box::new(decoder), cache, Some(fits.into()), false)
    }

    fn with_tries(
        layout: Layout,
        decoder: Box<dyn Decoder>,
        cache: &Arc<Cache>,
        tries: Option<u8>,
        is_cheap: bool,
    ) -> Self {
        let history = (0..tries.map_or(0, |_| layout.blocks())).map(|_| Default::default()).collect();
        let coded = Coded {
            decoder,
            is_cheap,
            cache: cache.clone(),
            number: cache.register(),
            tries,
            history,
            spill: OnceLock::new(),
        };
        Self { layout, storage: Storage::Coded(coded), flipped: false }
    }

    /// Reverses the order of the rows.
    pub(super) fn flip(&mut self) {
        self.flipped = !self.flipped;
        if let Storage::Plain { pieces: Some(pieces), .. } = &mut self.storage {
            pieces.flip();
        }
    }

    pub(crate) fn size(&self) -> [u32; 2] {
        self.layout.size
    }

    pub(crate) fn sample(&self) -> Sample {
        self.layout.sample
    }

    pub(crate) fn bands(&self) -> usize {
        self.layout.bands
    }

    pub(crate) fn pixel_bytes(&self) -> usize {
        self.layout.pixel_bytes()
    }

    /// The columns and rows that are best read at once.
    pub(crate) fn block_size(&self) -> [u32; 2] {
        let [columns, rows] = self.layout.block;
        let is_plain = matches!(self.storage, Storage::Plain { .. });
        let by_rows = self.layout.across() == 1 && (is_plain || self.layout.blocks() == 1);
        [columns.min(self.layout.size[0]), if by_rows { 1 } else { rows }]
    }

    /// Whether the file leaves out every block of a window.
    pub(crate) fn is_absent(&self, window: Window) -> bool {
        self.parts(self.as_stored(window)).all(|part| self.lacks(part.block))
    }

    /// Passes all of a window to `visit`, in patches.
    pub(crate) fn visit(&self, window: Window, visit: &mut dyn FnMut(&Patch)) -> Outcome {
        if let Storage::Plain { pieces: Some(pieces), .. } = &self.storage
            && window.columns as usize * self.pixel_bytes() < GAP_BYTES
        {
            return pieces.visit(window, visit);
        }
        let window = self.as_stored(window);
        for part in self.parts(window) {
            let [column, row] = self.layout.corner(part.block);
            let shift = |range: &Range<usize>, block: u32, window: u32| {
                range.start + block as usize - window as usize..range.end + block as usize - window as usize
            };
            let columns = shift(&part.columns, column, window.column);
            let visit: &mut Rows = &mut |rows, bytes, stride| {
                let (columns, rows) = (columns.clone(), shift(&rows, row, window.row));
                visit(&Patch { bytes, stride, columns, rows, window, flipped: self.flipped });
            };
            let done = match &self.storage {
                Storage::Plain { file, offsets, swap, .. } if let Some(offset) = offsets[part.block] => {
                    plain::read(file, offset, &self.layout, *swap, &part, visit)
                }
                Storage::Coded(coded) if !self.lacks(part.block) => self.read_coded(coded, &part, visit),
                _ => {
                    visit(part.rows.clone(), None, 0);
                    Ok(())
                }
            };
            done.map_err(|problem| match self.layout.blocks() {
                1 => problem,
                _ => format!("the block at column {column}, row {row}: {problem}").into(),
            })?;
        }
        Ok(())
    }

    fn lacks(&self, block: usize) -> bool {
        match &self.storage {
            Storage::Plain { offsets, .. } => offsets[block].is_none(),
            Storage::Coded(coded) => coded.decoder.is_absent(block),
        }
    }

    fn as_stored(&self, window: Window) -> Window {
        let row = if self.flipped { self.layout.size[1] - window.row - window.rows } else { window.row };
        Window { row, ..window }
    }

    fn parts(&self, window: Window) -> impl Iterator<Item = Part> {
        let Layout { size, block, .. } = self.layout;
        // Along one axis: each block's number, the part of it that is covered, and its length.
        let cut = move |axis: usize, start: u32, len: u32| {
            let (side, end) = (block[axis] as usize, (start + len) as usize);
            (start as usize / side..end.div_ceil(side)).map(move |index| {
                let from = index * side;
                let covered = (start as usize).saturating_sub(from)..(end - from).min(side);
                (index, covered, side.min(size[axis] as usize - from))
            })
        };
        cut(1, window.row, window.rows).flat_map(move |(down, rows, height)| {
            cut(0, window.column, window.columns).map(move |(across, columns, width)| Part {
                block: down * self.layout.across() + across,
                is_last: columns.end == width
                    && if self.flipped { rows.start == 0 } else { rows.end == height },
                is_whole: columns.len() == width && rows.len() == height,
                columns,
                rows: rows.clone(),
            })
        })
    }

    fn read_coded(&self, coded: &Coded, part: &Part, visit: &mut Rows) -> Outcome {
        let (row_bytes, block_bytes) = (self.layout.row_bytes(), self.layout.block_bytes(part.block));
        let decode = |place: Place<'_>| {
            coded.decoder.decode(part.block, &mut Sink::new(&self.layout, coded.cache.limit(), place))
        };
        // A block that is wanted all at once needs no room later.
        let in_passing = coded.is_cheap && part.is_whole && block_bytes <= (coded.cache.limit() / 8) as u64;
        let admit = || {
            in_passing
                || coded.tries.is_none_or(|tries| {
                    let count = |count: u8| (count < tries).then_some(count + 1);
                    coded.history[part.block]
                        .0
                        .fetch_update(Ordering::Relaxed, Ordering::Relaxed, count)
                        .is_ok()
                })
        };
        let key = (coded.number, part.block);
        if let Some(entry) =
            coded.cache.entry(key, block_bytes as usize, coded.is_cheap && part.is_last, admit)
        {
            let pixels = entry.pixels.get_or_init(|| {
                let mut bytes = bytemuck::allocation::try_zeroed_vec(block_bytes as usize)
                    .map(with_huge_pages)
                    .map_err(|()| format!("{block_bytes} bytes of pixels do not fit in memory"))?;
                decode(Place::Memory(&mut bytes)).map_err(|problem| problem.to_string())?;
                Ok(bytes)
            });
            let bytes = pixels.as_ref().map_err(String::as_str).inspect_err(|_| coded.cache.forget(key))?;
            let first = part.rows.start * row_bytes + part.columns.start * self.layout.pixel_bytes();
            visit(part.rows.clone(), Some(&bytes[first..]), row_bytes);
            return Ok(());
        }
        let file = coded.spill.get_or_init(scratch_file).as_ref().map_err(spill_failed)?;
        let offset = part.block as u64 * self.layout.block_bytes(0);
        let mut is_spilled = coded.history[part.block].1.lock().unwrap_or_else(PoisonError::into_inner);
        if !*is_spilled {
            decode(Place::File(FileRange { file, offset, len: block_bytes }))?;
            *is_spilled = true;
        }
        drop(is_spilled);
        plain::read(file, offset, &self.layout, false, part, visit)
    }
}
