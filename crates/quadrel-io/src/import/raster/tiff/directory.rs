//! The tags of a TIFF or BigTIFF file (TIFF 6.0, section 2).

use std::fs::File;
use std::sync::Arc;

use super::super::file::fill;
use super::super::{Outcome, ensure};
use crate::file_range::FileRange;

/// A file may hold masks and overviews after its image; no real one holds this many.
const MAX_DIRECTORIES: usize = 64;

/// A file and the way that it stores numbers.
#[derive(Clone)]
pub(super) struct Container {
    pub file: Arc<File>,
    pub len: u64,
    pub big_endian: bool,
    /// The width of offsets and counts: 4, or 8 in a BigTIFF.
    word: usize,
}

struct Entry {
    tag: u16,
    kind: u16,
    count: u64,
    /// The values if they fit, or else their offset.
    field: [u8; 8],
}

/// The tags of one image.
pub(super) struct Directory {
    pub container: Container,
    entries: Vec<Entry>,
}

impl Container {
    fn unsigned(&self, bytes: &[u8]) -> u64 {
        let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
    }

    /// Checks that some bytes lie inside the file.
    pub(super) fn check(&self, what: &str, offset: u64, len: u64) -> Outcome {
        let end = offset.saturating_add(len);
        ensure!(
            end <= self.len,
            "{what} ends at byte {end}, but the file has {}; it is cut or damaged",
            self.len
        );
        Ok(())
    }

    fn read(&self, what: &str, offset: u64, len: u64) -> Outcome<Vec<u8>> {
        self.check(what, offset, len)?;
        let mut bytes = vec![0; usize::try_from(len)?];
        fill(&mut FileRange::from(&self.file, offset), &mut bytes)?;
        Ok(bytes)
    }

    /// A directory and the offset of the next one.
    fn directory(&self, offset: u64) -> Outcome<(Directory, u64)> {
        let (count_bytes, entry_bytes) = if self.word == 4 { (2, 12) } else { (8, 20) };
        let count = self.unsigned(&self.read("a directory", offset, count_bytes)?);
        ensure!(count <= 4096, "a directory claims {count} tags");
        let bytes = self.read("a directory", offset + count_bytes, count * entry_bytes + self.word as u64)?;
        let (entries, next) = bytes.split_at(bytes.len() - self.word);
        let entries = entries.chunks_exact(entry_bytes as usize).map(|entry| {
            let mut field = [0; 8];
            field[..self.word].copy_from_slice(&entry[4 + self.word..]);
            let (tag, kind) = (self.unsigned(&entry[..2]) as u16, self.unsigned(&entry[2..4]) as u16);
            Entry { tag, kind, count: self.unsigned(&entry[4..][..self.word]), field }
        });
        Ok((Directory { container: self.clone(), entries: entries.collect() }, self.unsigned(next)))
    }
}

/// The directories of a file, of which there is at least one.
pub(super) fn read_all(file: File) -> Outcome<Vec<Directory>> {
    let mut container =
        Container { len: file.metadata()?.len(), file: Arc::new(file), big_endian: false, word: 4 };
    (container.big_endian, container.word) = match container.read("the header", 0, 4)?.as_slice() {
        b"II*\0" => (false, 4),
        b"MM\0*" => (true, 4),
        b"II+\0" => (false, 8),
        b"MM\0+" => (true, 8),
        _ => return Err("it is not a TIFF file".into()),
    };
    let word = container.word as u64;
    let (first, mut next) =
        container.directory(container.unsigned(&container.read("the header", word, word)?))?;
    let mut directories = vec![first];
    while next != 0 && directories.len() < MAX_DIRECTORIES {
        let directory;
        (directory, next) = container.directory(next)?;
        directories.push(directory);
    }
    Ok(directories)
}

impl Directory {
    /// A tag's type, the width of that type, and the tag's bytes.
    fn field(&self, tag: u16) -> Outcome<Option<(u16, usize, Vec<u8>)>> {
        let Some(entry) = self.entries.iter().find(|entry| entry.tag == tag) else { return Ok(None) };
        let width = match entry.kind {
            1 | 2 | 6 | 7 => 1,
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 | 16..=18 => 8,
            kind => return Err(format!("tag {tag} has the unknown type {kind}").into()),
        };
        let (len, inline) = (entry.count.saturating_mul(width as u64), &entry.field[..self.container.word]);
        let bytes = match inline.get(..len as usize) {
            Some(bytes) => bytes.to_vec(),
            None => self.container.read(&format!("tag {tag}"), self.container.unsigned(inline), len)?,
        };
        Ok(Some((entry.kind, width, bytes)))
    }

    /// A tag's bytes; none if it is missing.
    pub(super) fn bytes(&self, tag: u16) -> Outcome<Vec<u8>> {
        Ok(self.field(tag)?.unwrap_or_default().2)
    }

    pub(super) fn text(&self, tag: u16) -> Outcome<String> {
        Ok(String::from_utf8_lossy(&self.bytes(tag)?).trim_end_matches('\0').to_owned())
    }

    pub(super) fn integers(&self, tag: u16) -> Outcome<Vec<u64>> {
        let Some((kind, width, bytes)) = self.field(tag)? else { return Ok(Vec::new()) };
        ensure!(![2, 5, 10, 11, 12].contains(&kind), "tag {tag} does not hold integers");
        Ok(bytes.chunks_exact(width).map(|value| self.container.unsigned(value)).collect())
    }

    /// A tag's first value.
    pub(super) fn integer(&self, tag: u16) -> Outcome<Option<u64>> {
        Ok(self.integers(tag)?.first().copied())
    }

    pub(super) fn reals(&self, tag: u16) -> Outcome<Vec<f64>> {
        let Some((kind, width, bytes)) = self.field(tag)? else { return Ok(Vec::new()) };
        ensure!([11, 12].contains(&kind), "tag {tag} does not hold floating-point numbers");
        let bits = bytes.chunks_exact(width).map(|value| self.container.unsigned(value));
        Ok(bits
            .map(|bits| if kind == 12 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() })
            .collect())
    }
}
