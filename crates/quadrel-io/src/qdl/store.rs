//! Checksummed blocks of bytes, and the places that they are read from and written to.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::bytes::{Number, Parsed, Reader};
use crate::error::InFile;
use crate::file_range::FileRange;
use crate::{Error, Result};

/// No block is longer, so no length in a file makes a reader allocate more.
pub(super) const MAX_BLOCK_BYTES: u32 = 4 << 20;

/// Where some bytes are, and their checksum. With a length of zero it stands for no block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Block {
    pub offset: u64,
    pub len: u32,
    pub checksum: u32,
}

impl Block {
    pub fn of(offset: u64, bytes: &[u8]) -> Self {
        Self { offset, len: bytes.len() as u32, checksum: crc32fast::hash(bytes) }
    }

    pub fn present(self) -> Option<Self> {
        (self.len > 0).then_some(self)
    }
}

impl Number for Block {
    fn put(self, out: &mut Vec<u8>) {
        self.offset.put(out);
        [self.len, self.checksum].put(out);
    }

    fn get(reader: &mut Reader) -> Parsed<Self> {
        Ok(Self { offset: reader.get()?, len: reader.get()?, checksum: reader.get()? })
    }
}

/// Bytes that any thread can read at any offset.
pub(super) trait Medium: Send + Sync {
    fn fill(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;

    /// Reads the first bytes as they are now, past any cache.
    fn reread_start(&self, bytes: &mut [u8]) -> io::Result<()> {
        self.fill(0, bytes)
    }
}

impl Medium for File {
    fn fill(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        FileRange::from(self, offset).read_exact(bytes)
    }
}

/// A file to read blocks from.
pub(super) struct Store {
    pub name: PathBuf,
    pub medium: Box<dyn Medium>,
    pub len: u64,
    /// The header as it was on opening, by which a replaced file is told from a damaged one.
    pub header: Vec<u8>,
    pub downloaded: bool,
}

impl Store {
    pub fn new(name: PathBuf, medium: impl Medium + 'static, len: u64) -> Self {
        Self { name, medium: Box::new(medium), len, header: Vec::new(), downloaded: false }
    }

    /// The bytes of a block, which `what` names, if its checksum is right.
    pub fn read(&self, block: Block, what: &dyn Display) -> Result<Vec<u8>> {
        let Block { offset, len, .. } = block;
        if len > MAX_BLOCK_BYTES || offset.saturating_add(len.into()) > self.len {
            return Err(
                self.damage(what, format_args!("it claims {len} bytes at byte {offset} of {}", self.len))
            );
        }
        let mut bytes = vec![0; len as usize];
        let failure = match self.medium.fill(offset, &mut bytes) {
            Ok(()) if Block::of(offset, &bytes) == block => return Ok(bytes),
            Ok(()) => {
                self.damage(what, format_args!("the checksum of its {len} bytes at byte {offset} is wrong"))
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(self.changed()),
            Err(error) => return Err(Error::file(&self.name, format!("cannot read {what}: {error}"))),
        };
        let mut header = self.header.clone();
        let replaced = self.medium.reread_start(&mut header).is_ok() && header != self.header;
        Err(if replaced { self.changed() } else { failure })
    }

    /// Reads a block and has `parse` use up all of it.
    pub fn parse<T>(
        &self,
        block: Block,
        what: &dyn Display,
        parse: impl FnOnce(&mut Reader) -> Parsed<T>,
    ) -> Result<T> {
        let bytes = self.read(block, what)?;
        let mut reader = Reader(&bytes);
        let parsed = parse(&mut reader).and_then(|parsed| reader.finish().map(|()| parsed));
        parsed.map_err(|problem| self.damage(what, problem))
    }

    pub fn damage(&self, what: &dyn Display, problem: impl Display) -> Error {
        Error::file(&self.name, format!("{what} is damaged: {problem}"))
    }

    fn changed(&self) -> Error {
        Error::file(&self.name, "the file has changed since it was opened; open it again")
    }
}

/// Appends blocks to a file.
pub(super) struct Writer {
    name: PathBuf,
    file: File,
    pub len: u64,
}

impl Writer {
    pub fn new(name: &Path, file: File) -> Self {
        Self { name: name.to_owned(), file, len: 0 }
    }

    /// Writes to a file that has no name, and is gone when it is closed.
    pub fn temporary() -> Result<Self> {
        let name = Path::new("a temporary file");
        Ok(Self::new(name, crate::scratch::scratch_file().in_file(name)?))
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<Block> {
        let block = Block::of(self.len, bytes);
        self.write_at(self.len, bytes)?;
        self.len += bytes.len() as u64;
        Ok(block)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        FileRange::from(&self.file, offset).write_all(bytes).in_file(&self.name)
    }

    /// Reads what has been written so far.
    pub fn store(&self) -> Result<Store> {
        Ok(Store::new(self.name.clone(), self.file.try_clone().in_file(&self.name)?, self.len))
    }
}
