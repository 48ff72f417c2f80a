//! Finds a node's block. The quadtree is cut into pages of four levels, which list only the nodes
//! that exist; so opening reads one page, and empty regions take no room.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;
use quadrel::Frame;
use quadrel::terrain::{NodeId, Window};

use super::bytes::{Number, Parsed, Reader, ensure};
use super::header::Layer;
use super::store::{Block, Store, Writer};
use crate::Result;

/// A page is named for the node above its nodes, whose level is a multiple of this.
pub(super) const PAGE_LEVELS: u32 = 4;
/// At most 20 KB each.
const CACHED_PAGES: NonZeroUsize = NonZeroUsize::new(128).unwrap();

/// The page that lists a node.
pub(super) fn page_of(node: NodeId) -> NodeId {
    node.ancestor((node.level / PAGE_LEVELS + 1) * PAGE_LEVELS)
}

/// Splits a share of a job evenly, for showing progress down a tree of unknown size.
pub(super) fn shares(whole: &Range<f64>, count: usize) -> impl Iterator<Item = Range<f64>> + use<> {
    let (start, step) = (whole.start, (whole.end - whole.start) / count as f64);
    (0..count).map(move |index| start + index as f64 * step..start + (index + 1) as f64 * step)
}

impl Layer {
    pub fn root(&self) -> NodeId {
        NodeId { level: self.root_level, column: 0, row: 0 }
    }
}

/// Names a block in a message.
pub(super) struct Named(pub &'static str, pub NodeId);

impl fmt::Display for Named {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} for {}", self.0, self.1)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Entry {
    /// The lowest and highest sample under the node; zeros in a layer without heights.
    pub range: [f32; 2],
    pub content: Block,
    /// The page named for the node.
    pub page: Block,
}

/// Entries, from the coarsest level down and then row by row.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Page(pub Vec<(NodeId, Entry)>);

fn order(node: NodeId) -> (std::cmp::Reverse<u32>, u32, u32) {
    (std::cmp::Reverse(node.level), node.row, node.column)
}

impl Page {
    pub fn get(&self, node: NodeId) -> Option<&Entry> {
        self.0.binary_search_by_key(&order(node), |(node, _)| order(*node)).ok().map(|at| &self.0[at].1)
    }

    /// For page `id` of a terrain, in Morton order: its tiles, and without an entry the largest nodes that are in the grid but not in the file.
    pub fn leaves(&self, id: NodeId, root: NodeId, frame: &Frame) -> Vec<(NodeId, Option<Entry>)> {
        let mut leaves = Vec::new();
        let mut stack = vec![if id.level > root.level { root } else { id }];
        while let Some(node) = stack.pop() {
            let entry = self.get(node).copied();
            if node == id || entry.is_some() && node.level + PAGE_LEVELS > id.level {
                stack.extend(node.children().into_iter().rev());
            } else if node.overlaps(Window::whole(frame))
                && (entry.is_none() || node.level == NodeId::TILE_LEVEL)
            {
                leaves.push((node, entry));
            }
        }
        leaves
    }

    /// The pages under this one, in Morton order, each with an even part of a job's `share`.
    pub fn below(&self, share: &Range<f64>) -> Vec<(NodeId, Block, Range<f64>)> {
        let mut pages =
            Vec::from_iter(self.0.iter().filter_map(|(node, entry)| Some((*node, entry.page.present()?))));
        let spread = |place: u32| (0..PAGE_LEVELS).map(|bit| (place >> bit & 1) << (2 * bit)).sum::<u32>();
        pages.sort_unstable_by_key(|(node, _)| spread(node.row) << 1 | spread(node.column));
        shares(share, pages.len()).zip(pages).map(|(share, (node, block))| (node, block, share)).collect()
    }

    /// Sorts the entries and writes them. An empty page makes no block.
    pub fn write(mut self, writer: &mut Writer) -> Result<Block> {
        self.0.sort_unstable_by_key(|(node, _)| order(*node));
        let mut bytes = Vec::new();
        for (node, entry) in self.0 {
            let depth = page_of(node).level - node.level;
            [depth, node.row % (1 << depth), node.column % (1 << depth)]
                .map(|part| part as u8)
                .put(&mut bytes);
            entry.range.put(&mut bytes);
            [entry.content, entry.page].put(&mut bytes);
        }
        if bytes.is_empty() { Ok(Block::default()) } else { writer.append(&bytes) }
    }

    fn parse(id: NodeId, layer: &Layer, reader: &mut Reader) -> Parsed<Self> {
        let mut page = Self::default();
        while !reader.0.is_empty() {
            let [depth, row, column] = reader.get::<[u8; 3]>()?.map(u32::from);
            ensure(
                (1..=PAGE_LEVELS).contains(&depth) && (row | column) >> depth == 0,
                "a node is outside it",
            )?;
            let node = NodeId {
                level: id.level - depth,
                column: id.column << depth | column,
                row: id.row << depth | row,
            };
            let entry = Entry { range: reader.get()?, content: reader.get()?, page: reader.get()? };
            let [low, high] = entry.range;
            ensure(low.is_finite() && high.is_finite() && low <= high, "a range of heights is impossible")?;
            ensure(
                page.0.last().is_none_or(|last| order(last.0) < order(node)),
                "its nodes are out of order",
            )?;
            let in_tree = (layer.finest_level..layer.root_level).contains(&node.level)
                && (depth == 1 || page.get(node.ancestor(node.level + 1)).is_some());
            ensure(in_tree || node == layer.root(), "a node is outside the tree")?;
            let may_lead_on = depth == PAGE_LEVELS && node.level > layer.finest_level;
            ensure(may_lead_on || entry.page.len == 0, "a node has a page that it cannot have")?;
            page.0.push((node, entry));
        }
        Ok(page)
    }
}

/// A page that the first thread to need it reads, while the others wait.
type Slot = Mutex<Option<Arc<Page>>>;

/// Reads the pages of a layer, and keeps the latest.
pub(super) struct Index {
    pub store: Arc<Store>,
    pub layer: Layer,
    pages: Mutex<LruCache<NodeId, Arc<Slot>>>,
}

impl Index {
    pub fn new(store: Arc<Store>, layer: Layer) -> Self {
        Self { store, layer, pages: Mutex::new(LruCache::new(CACHED_PAGES)) }
    }

    /// `None` for a node that does not exist.
    pub fn entry(&self, node: NodeId) -> Result<Option<Entry>> {
        let Layer { root_level, finest_level, .. } = self.layer;
        if !(finest_level..=root_level).contains(&node.level)
            || node.ancestor(root_level) != self.layer.root()
        {
            return Ok(None);
        }
        Ok(self.page(page_of(node))?.get(node).copied())
    }

    /// A page at or under the top one. One that does not exist is empty.
    pub fn page(&self, id: NodeId) -> Result<Arc<Page>> {
        let pages = || self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = pages().get(&id).cloned();
        let lock_page = |slot: &Slot| slot.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(page) = cached.and_then(|slot| lock_page(&slot)) {
            return Ok(page);
        }
        let block = if id.level > self.layer.root_level {
            self.layer.top_page
        } else {
            self.entry(id)?.unwrap_or_default().page
        };
        if block.len == 0 {
            return Ok(Arc::default());
        }
        let slot = pages().get_or_insert(id, Arc::default).clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(page) = &*slot {
            return Ok(page.clone());
        }
        let parse = |reader: &mut Reader| Page::parse(id, &self.layer, reader);
        Ok(slot.insert(self.store.parse(block, &Named("the index page", id), parse)?.into()).clone())
    }
}

/// Writes a layer whose nodes come from north to south, and holds only the pages under way.
pub(super) struct RowIndexer {
    root_level: u32,
    /// By the page's level, row and column.
    open: BTreeMap<[u32; 3], BTreeMap<NodeId, Entry>>,
}

impl RowIndexer {
    pub fn new(root_level: u32) -> Self {
        Self { root_level, open: BTreeMap::new() }
    }

    fn entry(&mut self, node: NodeId) -> &mut Entry {
        let page = page_of(node);
        let empty = Entry { range: [f32::INFINITY, f32::NEG_INFINITY], ..Entry::default() };
        self.open.entry([page.level, page.row, page.column]).or_default().entry(node).or_insert(empty)
    }

    pub fn insert(&mut self, node: NodeId, range: [f32; 2], content: Block) {
        self.entry(node).content = content;
        for level in node.level..=self.root_level {
            let [low, high] = &mut self.entry(node.ancestor(level)).range;
            (*low, *high) = (low.min(range[0]), high.max(range[1]));
        }
    }

    /// Writes the pages under the top one that lie wholly north of a row of cells.
    pub fn close_north_of(&mut self, row: u32, writer: &mut Writer) -> Result<()> {
        for level in (PAGE_LEVELS..=self.root_level).step_by(PAGE_LEVELS as usize) {
            let finished: Vec<_> =
                self.open.extract_if([level, 0, 0]..[level, row >> level, 0], |_, _| true).collect();
            for ([_, row, column], entries) in finished {
                self.entry(NodeId { level, column, row }).page =
                    Page(Vec::from_iter(entries)).write(writer)?;
            }
        }
        Ok(())
    }

    /// Writes the rest, and returns the top page.
    pub fn finish(mut self, writer: &mut Writer) -> Result<Block> {
        self.close_north_of(u32::MAX, writer)?;
        Page(self.open.into_values().flatten().collect()).write(writer)
    }
}
