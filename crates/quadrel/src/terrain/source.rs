//! Where the tiles of a terrain larger than memory come from, and the tree above them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use glam::UVec2;

use super::detail::stored::CoarseSource;
use super::mapping::Mapping;
use super::tile::TILE_BITS;
use super::tree::{HeightRange, Node, Span, Tree};
use super::{Frame, NodeId, TileHeights, TileId};
use crate::error::require;
use crate::{Error, Result};

/// Tiles that can be read one by one, from several threads. A call that fails is made again when
/// its result is next needed.
///
/// Other threads of the rayon pool may be waiting for a call to end, so it must not use that pool.
pub trait TileSource: Send + Sync {
    /// The grid's size and placement.
    fn frame(&self) -> &Frame;

    /// The lowest and highest sample of a node, borders included; `None` if it holds only holes. The
    /// node overlaps the grid, and is from a tile to the [root](NodeId::root) in size.
    fn node_range(&self, node: NodeId) -> Result<Option<[f32; 2]>>;

    /// Overwrites all of `heights` with a tile that holds at least one sample.
    fn read_tile(&self, id: TileId, heights: &mut TileHeights) -> Result<()>;

    /// The most by which a height differs from the data that the tiles were made from, in the
    /// height's unit.
    fn source_error(&self) -> f64 {
        0.0
    }

    /// The large nodes for level of detail, if they are stored with the tiles.
    fn coarse_nodes(&self) -> Option<&dyn CoarseSource> {
        None
    }
}

/// A prime, so that the nodes of one column spread over all slots.
const SLOTS: u64 = 4093;

/// The quadtree from the root down to the tiles, read from a source as it is needed.
pub(super) struct UpperTree {
    pub source: Arc<dyn TileSource>,
    root: Node,
    cells: Span,
    /// The ranges read last. Each word holds one bound and the rest of its node's number, and a
    /// node's range never changes, so readers need no lock.
    recent: Box<[[AtomicU64; 2]]>,
}

impl UpperTree {
    /// The memory that it takes, whatever the terrain's size.
    pub const BYTES: usize = SLOTS as usize * size_of::<[AtomicU64; 2]>();

    pub fn new(source: Arc<dyn TileSource>, grid: &Mapping) -> Self {
        let root = Node { bits: NodeId::root(source.frame()).level, place: UVec2::ZERO };
        Self { source, root, cells: grid.cells, recent: (0..SLOTS).map(|_| Default::default()).collect() }
    }

    #[cold]
    fn read(&self, Node { bits, place }: Node) -> Result<HeightRange> {
        let node = NodeId { level: bits, column: place.x, row: place.y };
        let Some([low, high]) = self.source.node_range(node)? else {
            return Ok(HeightRange::VOID);
        };
        require!(
            low.is_finite() && high.is_finite() && low <= high,
            "the source gives heights from {low} to {high} for {node}"
        );
        Ok(HeightRange { low, high })
    }
}

impl Tree for UpperTree {
    type Error = Error;
    const FAN_BITS: u32 = 1;
    const LEAF_BITS: u32 = TILE_BITS;

    fn root(&self) -> Node {
        self.root
    }

    fn cells(&self) -> Span {
        self.cells
    }

    #[inline]
    fn range(&self, node: Node) -> Result<HeightRange> {
        let depth = self.root.bits - node.bits;
        let number = ((1 << depth | u64::from(node.place.y)) << depth) | u64::from(node.place.x);
        let (slot, tag) = (&self.recent[(number % SLOTS) as usize], number / SLOTS + 1);
        let [low, high] = [0, 1].map(|k| slot[k].load(Relaxed));
        if low >> 32 == tag && high >> 32 == tag {
            return Ok(HeightRange { low: f32::from_bits(low as u32), high: f32::from_bits(high as u32) });
        }
        let range = self.read(node)?;
        for (word, bound) in slot.iter().zip([range.low, range.high]) {
            word.store(tag << 32 | u64::from(bound.to_bits()), Relaxed);
        }
        Ok(range)
    }
}
