//! An open terrain file.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use quadrel::terrain::detail::Imagery;
use quadrel::terrain::detail::stored::{CoarseNode, CoarseSource};
use quadrel::terrain::{HeightSource, NodeId, TileHeights, TileId, TileSource};
use quadrel::{Frame, Terrain};

use super::coarse;
use super::header::{Header, MAGIC};
use super::heights::StoredHeights;
use super::imagery::StoredImagery;
use super::index::Index;
use super::store::Store;
use super::tile;
use crate::Statistics;
use crate::error::InFile;
use crate::statistics::Tally;
use crate::{Error, Result};

/// Whether [`TerrainFile::open`] is the way to open this: an `http` or `https` address, a name that
/// ends in `.qdl`, or a file that starts as one does.
pub fn is_terrain_file(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref();
    let starts_as_one = || {
        let mut magic = [0; MAGIC.len()];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == MAGIC
    };
    address(path).is_some()
        || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("qdl"))
        || starts_as_one()
}

fn address(path: &Path) -> Option<&str> {
    let (scheme, _) = path.to_str()?.split_once("://")?;
    path.to_str().filter(|_| ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)))
}

/// A `.qdl` file: the [`TileSource`] of a terrain larger than memory. Clones share the open file.
///
/// Every block is checked as it is read, so damage is an error and never a wrong height. Beside the
/// header, it holds at most 3 MiB of index in memory, and as much again for imagery.
#[derive(Clone)]
pub struct TerrainFile(pub(super) Arc<Contents>);

pub(super) struct Contents {
    pub header: Header,
    pub terrain: Index,
    pub imagery: Option<Arc<StoredImagery>>,
    range: Option<[f32; 2]>,
}

impl TerrainFile {
    /// Opens a path, or an `http` or `https` address. This reads the header and one page of the
    /// index, whatever the file's size.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_store(match address(path) {
            #[cfg(feature = "http")]
            Some(address) => super::http::open(address, super::http::Patience::default())?,
            #[cfg(not(feature = "http"))]
            Some(_) => return Err(Error::file(path, "addresses need quadrel-io's `http` feature")),
            None => {
                // Opening a pipe would wait for a writer.
                if !path.metadata().in_file(path)?.is_file() {
                    return Err(Error::file(path, "a .qdl is read in parts, so it must be a regular file"));
                }
                let file = File::open(path).in_file(path)?;
                let len = file.metadata().in_file(path)?.len();
                Store::new(path.to_owned(), file, len)
            }
        })
    }

    pub(super) fn from_store(mut store: Store) -> Result<Self> {
        let header = Header::read(&mut store)?;
        let store = Arc::new(store);
        let terrain = Index::new(store.clone(), header.terrain);
        let range = terrain.entry(header.terrain.root())?.map(|root| root.range);
        let imagery = header.imagery.map(|layer| Arc::new(StoredImagery(Index::new(store, layer))));
        Ok(Self(Arc::new(Contents { header, terrain, imagery, range })))
    }

    /// The terrain, which reads tiles as queries need them and keeps at most `memory_bytes` of them.
    pub fn terrain(&self, memory_bytes: usize) -> Result<Terrain> {
        Ok(Terrain::open(Arc::new(self.clone()), memory_bytes)?)
    }

    /// The size and placement of the grid.
    pub fn frame(&self) -> &Frame {
        &self.0.header.frame
    }

    /// The most that a stored height differs from the source's; zero if the file is lossless.
    pub fn source_error(&self) -> f64 {
        self.0.header.source_error
    }

    /// Facts about the samples, which the file states, so that none is read.
    pub fn statistics(&self) -> Statistics {
        let Header { frame, count, sum, .. } = &self.0.header;
        let [low, high] = self.0.range.unwrap_or_default();
        Tally { low, high, count: *count, sum: *sum }.statistics(frame)
    }

    /// The file's length.
    pub fn bytes(&self) -> u64 {
        self.0.header.file_len
    }

    /// Whether its server ignored the request for a part, so that all of it was fetched into a
    /// temporary file.
    pub fn was_downloaded(&self) -> bool {
        self.0.terrain.store.downloaded
    }

    /// The imagery that was stored with the terrain.
    pub fn imagery(&self) -> Option<Arc<dyn Imagery>> {
        Some(self.0.imagery.clone()?)
    }

    /// The heights as a source of windows, from which another file can be built.
    pub fn heights(&self) -> impl HeightSource + use<> {
        StoredHeights(self.clone())
    }
}

impl fmt::Debug for TerrainFile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = out.debug_struct("TerrainFile");
        fields.field("name", &self.0.terrain.store.name).field("frame", self.frame()).finish_non_exhaustive()
    }
}

impl TileSource for TerrainFile {
    fn frame(&self) -> &Frame {
        self.frame()
    }

    fn node_range(&self, node: NodeId) -> quadrel::Result<Option<[f32; 2]>> {
        Ok(self.0.terrain.entry(node)?.map(|entry| entry.range))
    }

    fn read_tile(&self, id: TileId, heights: &mut TileHeights) -> quadrel::Result<()> {
        match self.0.terrain.entry(NodeId::from(id))? {
            Some(entry) => tile::read(&self.0.terrain.store, self.frame(), id, entry, heights)?,
            None => heights.as_flattened_mut().fill(f32::NAN),
        }
        Ok(())
    }

    fn source_error(&self) -> f64 {
        self.source_error()
    }

    fn coarse_nodes(&self) -> Option<&dyn CoarseSource> {
        Some(self)
    }
}

impl CoarseSource for TerrainFile {
    fn coarse_node(&self, node: NodeId) -> quadrel::Result<Option<CoarseNode>> {
        let entry = self
            .0
            .terrain
            .entry(node)?
            .filter(|entry| node.level > NodeId::TILE_LEVEL && entry.content.len > 0);
        Ok(entry.map(|entry| coarse::read(&self.0.terrain.store, node, entry)).transpose()?)
    }
}
