//! Reading and writing at an offset, so that threads can share one handle.

use std::fs::File;
use std::io::{self, Read, Write};
#[cfg(unix)]
use std::os::unix::fs::FileExt;
#[cfg(windows)]
use std::os::windows::fs::FileExt;

/// A run of a file's bytes, with a position of its own.
pub(crate) struct FileRange<'a> {
    pub file: &'a File,
    pub offset: u64,
    pub len: u64,
}

impl<'a> FileRange<'a> {
    /// All that follows `offset`.
    pub(crate) fn from(file: &'a File, offset: u64) -> Self {
        Self { file, offset, len: u64::MAX - offset }
    }

    fn advance(&mut self, bytes: usize) -> usize {
        self.offset += bytes as u64;
        self.len -= bytes as u64;
        bytes
    }
}

impl Read for FileRange<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len.min(bytes.len() as u64) as usize;
        #[cfg(unix)]
        let read = self.file.read_at(&mut bytes[..wanted], self.offset)?;
        #[cfg(windows)]
        let read = self.file.seek_read(&mut bytes[..wanted], self.offset)?;
        Ok(self.advance(read))
    }
}

impl Write for FileRange<'_> {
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
