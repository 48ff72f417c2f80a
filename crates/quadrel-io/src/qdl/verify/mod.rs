//! Checks all of a file.

mod meshes;
mod source;
mod terrain;
mod triangle;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use quadrel::terrain::{HeightSource, NodeId};

use self::terrain::TerrainCheck;
use super::index::{Entry, Index, Named, Page, page_of};
use super::pipeline::{THREAD_BYTES, in_order, threads_within};
use super::store::Block;
use super::{BuildOptions, OnProgress, TerrainFile, imagery};
use crate::{Error, Result};

/// How to check a file. The threads are as many as the current rayon pool has.
#[derive(Clone, Copy)]
pub struct VerifyOptions<'a> {
    /// The source that the file was built from, to compare every height with.
    pub against: Option<&'a dyn HeightSource>,
    /// The most memory to hold, beside what the source does. The default is 512 MiB.
    pub memory_bytes: usize,
    /// Hears how far the check is.
    pub progress: OnProgress<'a>,
}

impl Default for VerifyOptions<'_> {
    fn default() -> Self {
        let BuildOptions { memory_bytes, progress, .. } = BuildOptions::default();
        Self { against: None, memory_bytes, progress }
    }
}

impl fmt::Debug for VerifyOptions<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("VerifyOptions").field("memory_bytes", &self.memory_bytes).finish_non_exhaustive()
    }
}

/// What a file that passed its check holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct VerifyReport {
    /// Tiles that have a sample.
    pub tiles: u64,
    /// Stored meshes of squares larger than a tile.
    pub coarse_nodes: u64,
    /// Patches of imagery.
    pub image_patches: u64,
    /// The furthest that a height is from the source's, if a source was given.
    pub largest_difference: Option<f64>,
}

impl TerrainFile {
    /// Reads the whole file and returns its first fault, if it has one.
    ///
    /// Every byte must be under a right checksum; every range and statistic must be that of the
    /// tiles; tiles must agree on their shared edges; and every cut of every coarse mesh is measured
    /// against the tiles, and must keep its stated error. A source must have the same placement and
    /// holes, and heights within the file's stated error.
    pub fn verify(&self, options: &VerifyOptions) -> Result<VerifyReport> {
        let (header, index) = (&self.0.header, &self.0.terrain);
        if let Some(source) = options.against {
            source::check_frame(self, source.frame())?;
        }
        let threads = threads_within(options.memory_bytes as u64 / 2, THREAD_BYTES);
        let mut walk = Walk { progress: options.progress, bytes: 0, ends: 0 };
        walk.cover(index, Block::of(0, &index.store.header))?;

        let mut terrain = TerrainCheck::new(self, threads);
        walk.layer(index, &mut |id, page| terrain.check_page(id, page))?;
        let mut report = terrain.finish()?;

        let mut check_contents = |index: &Index, check: &(dyn Fn(NodeId, Entry) -> Result<()> + Sync)| {
            let mut count = 0;
            walk.layer(index, &mut |_, page| {
                count += page.0.len() as u64;
                in_order(threads, page.0.iter(), |(), &(node, entry)| check(node, entry), Ok)
            })
            .map(|()| count)
        };
        if let Some(imagery) = &self.0.imagery {
            let check = |node, entry| imagery::read(&imagery.0, node, entry).map(drop);
            report.image_patches = check_contents(&imagery.0, &check)?;
        }
        for &layer in &header.unknown {
            let check =
                |node, entry: Entry| index.store.read(entry.content, &Named("the block", node)).map(drop);
            check_contents(&Index::new(index.store.clone(), layer), &check)?;
        }
        if walk.ends != scramble(header.file_len).wrapping_sub(scramble(0_u64)) {
            return Err(overlap(index));
        }
        report.largest_difference =
            options.against.map(|source| source::compare(self, source, options)).transpose()?;
        Ok(report)
    }
}

/// Visits the pages of layers, and accounts for their blocks.
struct Walk<'a> {
    progress: OnProgress<'a>,
    bytes: u64,
    /// Each block adds its scrambled end and subtracts its scrambled start. Only if the blocks fill
    /// the file without overlap does all cancel but the file's own ends; no list of them is needed.
    ends: u64,
}

type Visit<'a> = &'a mut dyn FnMut(NodeId, &Page) -> Result<()>;

impl Walk<'_> {
    fn cover(&mut self, index: &Index, block: Block) -> Result<()> {
        self.bytes += u64::from(block.len);
        let end = block.offset.wrapping_add(block.len.into());
        self.ends = self.ends.wrapping_add(scramble(end)).wrapping_sub(scramble(block.offset));
        // This also ends a walk through pages that lead to each other many times over.
        if self.bytes > index.store.len { Err(overlap(index)) } else { Ok(()) }
    }

    fn layer(&mut self, index: &Index, visit: Visit) -> Result<()> {
        self.page(index, (page_of(index.layer.root()), index.layer.top_page, 0.0..1.0), visit)
    }

    fn page(
        &mut self,
        index: &Index,
        (id, block, share): (NodeId, Block, Range<f64>),
        visit: Visit,
    ) -> Result<()> {
        let page = index.page(id)?;
        self.cover(index, block)?;
        page.0.iter().try_for_each(|(_, entry)| self.cover(index, entry.content))?;
        visit(id, &page)?;
        page.below(&share).into_iter().try_for_each(|below| self.page(index, below, visit))?;
        (self.progress)("checking", share.end);
        Ok(())
    }
}

fn overlap(index: &Index) -> Error {
    index.store.damage(&"the index", "its blocks overlap, or leave bytes that no checksum covers")
}

fn scramble(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
