//! Reading and writing at an offset, so that threads can share one handle.

use std::fs::File;
use std::io::{self, Read, Write};
#[cfg(unix)]
use std::os::unix::fs::FileExt;
#[cfg(windows)]
use std::os::windows::fs::FileExt;

/// A run of a file's bytes, with a position of its own.
pub(super) struct Span<'a> {
    pub file: &'a File,
    pub offset: u64,
    pub len: u64,
}

impl<'a> Span<'a> {
    /// All that follows `offset`.
    pub(super) fn from(file: &'a File, offset: u64) -> Self {
        Self { file, offset, len: u64::MAX - offset }
    }

    fn advance(&mut self, bytes: usize) -> usize {
        self.offset += bytes as u64;
        self.len -= bytes as u64;
        bytes
    }
}

impl Read for Span<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len.min(bytes.len() as u64) as usize;
        #[cfg(unix)]
        let read = self.file.read_at(&mut bytes[..wanted], self.offset)?;
        #[cfg(windows)]
        let read = self.file.seek_read(&mut bytes[..wanted], self.offset)?;
        Ok(self.advance(read))
    }
}

impl Write for Span<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let written = self.file.write_at(bytes, self.offset)?;
        #[cfg(windows)]
        let written = self.file.seek_write(bytes, self.offset)?;
        Ok(self.advance(written))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Fills `bytes` from a stream, with a plain message if the stream ends first.
pub(super) fn fill(stream: &mut (impl Read + ?Sized), bytes: &mut [u8]) -> super::Outcome {
    stream.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => "the data ends too soon; the file is cut or damaged".into(),
        _ => error.into(),
    })
}

/// Refuses a header that claims more bytes than Deflate, at its best ratio, packs into a file.
pub(super) fn check_inflated_size(bytes: u64, path: &std::path::Path) -> super::Outcome {
    let len = path.metadata()?.len();
    super::ensure!(bytes / 1032 <= len, "it claims {bytes} bytes of pixels, which {len} bytes cannot hold");
    Ok(())
}
