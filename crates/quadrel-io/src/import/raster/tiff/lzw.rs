//! TIFF's LZW (TIFF 6.0, section 13).
//!
//! Every string in the table has already been output since the last clear code, so an entry is only
//! a start and a length in that output, and a code is one short copy. Heights compress to short
//! strings, on which this is about twice as quick as following chains of prefixes.

use std::io::{self, Read};

const CLEAR: usize = 256;
const END: usize = 257;
const TABLE_LEN: usize = 4096;
/// A writer clears the table when it is full; this allows for those that are late.
const MAX_CODES: usize = 2 * TABLE_LEN;
/// The most input between two clear codes, and the most that one load reads past it.
const RUN_BYTES: usize = (MAX_CODES + 1) * 12 / 8 + 8;
const INPUT_BYTES: usize = 128 << 10;
/// Strings up to this long are copied in one fixed move.
const MOVE: usize = 16;
/// The output follows the 256 single bytes, which are thus strings like any other.
const OUTPUT_START: usize = 256;

pub(super) struct Lzw<R> {
    source: R,
    /// Ends in zeros that are not data.
    input: Vec<u8>,
    /// The next code's position in `input`, and the end of the data there, in bits.
    bit: usize,
    end_bit: usize,
    is_exhausted: bool,
    has_ended: bool,
    /// Each code's start and length in `output`.
    table: Box<[(u32, u32); TABLE_LEN]>,
    output: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl<R: Read> Lzw<R> {
    pub(super) fn new(source: R) -> Self {
        let mut output = vec![0; 16 << 10];
        output.iter_mut().zip(0..=255).for_each(|(out, byte)| *out = byte);
        let table = Box::new(std::array::from_fn(|code| (code as u32, 1)));
        let input = Vec::with_capacity(INPUT_BYTES + 4);
        Self {
            source,
            input,
            bit: 0,
            end_bit: 0,
            is_exhausted: false,
            has_ended: false,
            table,
            output,
            unread: 0..0,
        }
    }

    fn top_up(&mut self) -> io::Result<()> {
        if self.is_exhausted || self.end_bit - self.bit >= 8 * RUN_BYTES {
            return Ok(());
        }
        self.input.truncate(self.end_bit / 8);
        self.input.drain(..self.bit / 8);
        let room = INPUT_BYTES - self.input.len();
        self.is_exhausted = self.source.by_ref().take(room as u64).read_to_end(&mut self.input)? < room;
        (self.bit, self.end_bit) = (self.bit % 8, 8 * self.input.len());
        self.input.extend([0; 4]);
        Ok(())
    }

    /// Decodes up to the next clear code. Some writers leave the end code out and pad with junk, so
    /// a bad code only ends the stream; if pixels are then missing, the reader says so.
    fn decode_run(&mut self) {
        let (input, table, output) = (self.input.as_slice(), &mut *self.table, &mut self.output);
        let (mut bit, mut end) = (self.bit, OUTPUT_START);
        self.has_ended = true;
        // Each code adds an entry: its own string and the first byte of the next.
        for next in END + 1..END + 1 + MAX_CODES {
            let width = (next.ilog2() as usize + 1).min(12);
            let Some(word) = input[bit / 8..].first_chunk().filter(|_| bit + width <= self.end_bit) else {
                break;
            };
            let code = (u32::from_be_bytes(*word) << (bit % 8) >> (32 - width)) as usize;
            bit += width;
            if code >= next || code == CLEAR || code == END {
                self.has_ended = code != CLEAR;
                break;
            }
            let (start, len) = table[code % TABLE_LEN];
            if let Some(entry) = table.get_mut(next) {
                *entry = (end as u32, len + 1);
            }
            let (start, len) = (start as usize, len as usize);
            if output.len() < end + len + MOVE {
                output.resize(2 * (end + len + MOVE), 0);
            }
            // The newest entry ends in the byte that is about to be written, which is its first.
            if start + len > end {
                output[end] = output[start];
            }
            if len <= MOVE {
                output.copy_within(start..start + MOVE, end);
            } else {
                output.copy_within(start..start + len, end);
            }
            end += len;
        }
        (self.bit, self.unread) = (bit, OUTPUT_START..end);
    }
}

impl<R: Read> Read for Lzw<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && !self.has_ended {
            self.top_up()?;
            self.decode_run();
        }
        let len = (&self.output[self.unread.clone()]).read(out)?;
        self.unread.start += len;
        Ok(len)
    }
}
