//! Reading ahead on a thread, so that a batch is all that has arrived and never waits for more.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::cells::count_lines;

const CHUNK_BYTES: usize = 64 << 10;
/// A read this large comes from a program that pours rows out, not one that waits for each answer...
const BULK_BYTES: usize = 1 << 10;
/// ...so it is given this long to write more, which keeps batches large.
const PATIENCE: Duration = Duration::from_millis(20);
/// The memory that a row takes on its way through: its numbers, its query and its answer.
const ROW_BYTES: usize = 300;

pub struct Feed(Receiver<io::Result<Vec<u8>>>);

impl Feed {
    pub fn new(source: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = sync_channel(16);
        std::thread::spawn(move || {
            let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
            let mut source = builder.utf8_passthru(true).strip_bom(true).build(source);
            let (mut buffer, mut after_return) = (vec![0; CHUNK_BYTES], false);
            loop {
                let chunk = match source.read(&mut buffer) {
                    Ok(0) => return,
                    Ok(length) => Ok(with_plain_line_ends(&buffer[..length], &mut after_return)),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Err(error) => Err(error),
                };
                if sender.send(chunk).is_err() {
                    return;
                }
            }
        });
        Self(receiver)
    }

    /// Waits for text and appends it, until its rows would take about `memory` bytes. Returns whether
    /// the input has ended; the text then ends with a line end.
    pub fn append_to(&self, text: &mut Vec<u8>, memory: usize) -> io::Result<bool> {
        let (mut next, mut used) = (self.0.recv().map_err(RecvTimeoutError::from), 0);
        while let Ok(chunk) = next {
            let chunk = chunk?;
            text.extend_from_slice(&chunk);
            used += 3 * chunk.len() + ROW_BYTES * count_lines(&chunk);
            if used >= memory {
                return Ok(false);
            }
            next = self.0.recv_timeout(if chunk.len() >= BULK_BYTES { PATIENCE } else { Duration::ZERO });
        }
        let ended = matches!(next, Err(RecvTimeoutError::Disconnected));
        if ended && text.last().is_some_and(|&byte| byte != b'\n') {
            text.push(b'\n');
        }
        Ok(ended)
    }
}

/// Turns `\r\n` and a lone `\r` into `\n`. `after_return` says whether the chunk before ended in `\r`.
fn with_plain_line_ends(chunk: &[u8], after_return: &mut bool) -> Vec<u8> {
    let mut rest = chunk.strip_prefix(b"\n").filter(|_| *after_return).unwrap_or(chunk);
    *after_return = chunk.ends_with(b"\r");
    let mut text = Vec::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\r', rest) {
        text.extend_from_slice(&rest[..at]);
        text.push(b'\n');
        rest = rest[at + 1..].strip_prefix(b"\n").unwrap_or(&rest[at + 1..]);
    }
    text.extend_from_slice(rest);
    text
}
