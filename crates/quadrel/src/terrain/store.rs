//! A terrain, and the two places where its tiles can be: all in memory, or behind a cache.

use std::fmt;
use std::sync::Arc;

use fearless_simd::Level;
use glam::UVec2;

use super::build::read_region;
use super::cache::{Cache, Reservation};
use super::mapping::Mapping;
use super::region::Region;
use super::source::UpperTree;
use super::tree::{HeightRange, Node, Tree};
use super::{Frame, HeightSource, NodeId, Tile, TileId, TileSource};
use crate::error::require;
use crate::{Aabb, Result};

/// A heightmap, ready to be queried, drawn and exported, from any number of threads.
///
/// Points, directions, heights and distances are in scene space (see [`Frame`]). A query gives the
/// same answer whether the terrain was built or opened, and fails only if a source does. Batches
/// run on the current rayon pool, and panic if their two slices differ in length.
///
/// ```
/// use quadrel::glam::{dvec2, dvec3};
/// use quadrel::{Frame, Heightmap, Ray, Terrain};
///
/// let frame = Frame::local(3, 2, 10.0)?;
/// let terrain = Terrain::build(&Heightmap::new(frame, vec![0.0, 4.0, 8.0, 0.0, 4.0, 8.0])?)?;
/// assert_eq!(terrain.height_at(dvec2(5.0, 5.0))?, Some(2.0));
///
/// let hit = terrain.first_hit(&Ray::new(dvec3(0.0, 5.0, 6.0), dvec3(1.0, 0.0, 0.0)))?;
/// assert!(hit.is_some_and(|hit| (hit.distance - 15.0).abs() < 1e-9));
/// # Ok::<(), quadrel::Error>(())
/// ```
///
/// Where a file's units differ, as degrees and metres do, its [`Frame`] converts:
///
/// ```
/// # use quadrel::{Terrain, glam::DVec2};
/// fn height_at(terrain: &Terrain, longitude_and_latitude: DVec2) -> quadrel::Result<Option<f64>> {
///     let place = terrain.frame().file_to_scene(longitude_and_latitude.extend(0.0));
///     let height = terrain.height_at(place.truncate())?;
///     Ok(height.map(|height| terrain.frame().scene_to_file(place.with_z(height)).z))
/// }
/// ```
pub struct Terrain {
    frame: Frame,
    pub(super) grid: Mapping,
    /// Of all samples.
    pub(super) range: HeightRange,
    source_error: f64,
    pub(super) simd: Level,
    pub(super) store: Store,
}

pub(super) enum Store {
    Built(Arc<Region>),
    Opened(UpperTree, Arc<Cache>),
}

/// What a terrain holds in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// The bytes that an opened terrain may use; `None` for a built one.
    pub budget_bytes: Option<usize>,
    /// The bytes of its tiles, its index and its [reservations](Terrain::reserve).
    pub bytes: usize,
    /// How many times a tile has been read from its source since it was opened.
    pub tile_loads: u64,
}

impl Terrain {
    /// The least budget of an opened terrain, in bytes: three tiles.
    pub const MIN_BUDGET: usize = 1 << 20;

    /// Reads all of a source into memory, on the current rayon pool.
    pub fn build(source: &dyn HeightSource) -> Result<Self> {
        let (frame, simd) = (source.frame().clone(), Level::new());
        let grid = Mapping::new(&frame);
        let region = read_region(source, grid.cells, simd)?;
        let Ok(range) = region.range(region.root());
        let store = Store::Built(Arc::new(region));
        Ok(Self { frame, grid, range, source_error: source.source_error(), simd, store })
    }

    /// The memory that [`build`](Self::build) takes for a grid.
    pub fn bytes_to_build(frame: &Frame) -> u64 {
        Region::bytes(TileId::counts(frame).into())
    }

    /// Reads tiles as they are needed, keeping at most `memory_bytes` in memory. Opening reads only
    /// the range of the whole.
    pub fn open(source: Arc<dyn TileSource>, memory_bytes: usize) -> Result<Self> {
        require!(
            memory_bytes >= Self::MIN_BUDGET,
            "a terrain needs a memory budget of at least 1 MiB, not {memory_bytes} bytes"
        );
        let (frame, source_error) = (source.frame().clone(), source.source_error());
        let grid = Mapping::new(&frame);
        let tree = UpperTree::new(source, &grid);
        let range = tree.range(tree.root())?;
        let store = Store::Opened(tree, Arc::new(Cache::new(memory_bytes)));
        Ok(Self { frame, grid, range, source_error, simd: Level::new(), store })
    }

    /// The same terrain, using another of the processor's [instruction sets](crate::simd::levels).
    /// No answer changes.
    #[doc(hidden)]
    pub fn with_simd(self, simd: Level) -> Self {
        Self { simd, ..self }
    }

    /// The grid's size and placement.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The box around the whole grid and its heights, in scene space; empty if all are holes.
    pub fn bounds(&self) -> Aabb {
        let root = Node { bits: NodeId::root(&self.frame).level, place: UVec2::ZERO };
        self.range.get().map_or(Aabb::EMPTY, |_| self.grid.bounds(root, self.range))
    }

    /// The source of an opened terrain.
    pub fn source(&self) -> Option<&Arc<dyn TileSource>> {
        match &self.store {
            Store::Built(_) => None,
            Store::Opened(tree, _) => Some(&tree.source),
        }
    }

    /// The most by which a height differs from the data that the terrain was made from, in the
    /// height's unit. Zero unless its source is lossy.
    pub fn source_error(&self) -> f64 {
        self.source_error
    }

    /// The lowest and highest stored height of a node, borders included; `None` if it holds only
    /// holes or lies outside the grid. It loads no tile, so the node must be at least as large as one.
    pub fn node_range(&self, node: NodeId) -> Result<Option<[f32; 2]>> {
        require!(node.level >= NodeId::TILE_LEVEL, "{node} is smaller than a tile");
        let bits = node.level.min(NodeId::root(&self.frame).level);
        let node = Node { bits, place: UVec2::new(node.column, node.row) };
        if node.place.cmpgt(self.grid.cells.last >> bits).any() {
            return Ok(None);
        }
        let range = match &self.store {
            Store::Opened(tree, _) => tree.range(node)?,
            Store::Built(region) => {
                // A region keeps every other level.
                let bits = bits - bits % Region::FAN_BITS;
                let parts = node.cells().within(region.cells).nodes(bits).places();
                parts
                    .flat_map(|place| region.range(Node { bits, place }))
                    .fold(HeightRange::VOID, HeightRange::union)
            }
        };
        Ok(range.get())
    }

    /// A tile, loaded if need be; `None` if it holds only holes or lies outside the grid.
    ///
    /// The tile counts against the budget and cannot be evicted while the handle lives. Holding
    /// more than fit is the one way to exceed the budget.
    pub fn tile(&self, id: TileId) -> Result<Option<Tile>> {
        if self.node_range(id.into())?.is_none() {
            return Ok(None);
        }
        let region = match &self.store {
            Store::Built(region) => region.clone(),
            Store::Opened(tree, cache) => cache.with_tile(id, tree, self.simd, Arc::clone)?,
        };
        Ok(Some(Tile { region, id }))
    }

    /// Sets aside some of the budget for the caller's own data, evicting tiles to make room, so
    /// that one budget covers both. `None` if that would leave the tiles less than a quarter of it,
    /// or if held tiles are in the way. A built terrain has no budget, and always agrees.
    pub fn reserve(&self, bytes: usize) -> Option<Reservation> {
        match &self.store {
            Store::Built(_) => Some(Reservation(None)),
            Store::Opened(_, cache) => cache.reserve(bytes),
        }
    }

    /// What is in memory now.
    pub fn memory(&self) -> MemoryUse {
        match &self.store {
            Store::Built(_) => MemoryUse {
                budget_bytes: None,
                bytes: Self::bytes_to_build(&self.frame) as usize,
                tile_loads: 0,
            },
            Store::Opened(_, cache) => cache.memory(),
        }
    }
}

impl fmt::Debug for Terrain {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Terrain")
            .field("frame", &self.frame)
            .field("memory", &self.memory())
            .finish_non_exhaustive()
    }
}
