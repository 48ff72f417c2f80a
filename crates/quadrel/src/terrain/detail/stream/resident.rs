//! The nodes that are in memory.

use std::fmt;
use std::sync::Arc;

use crate::Result;
use crate::terrain::Terrain;
use crate::terrain::detail::nodes::{LoadedNode, Loader};
use crate::terrain::detail::{HeightPatch, ImagePatch, NodeId};

/// Something that a selection needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Load {
    /// A node's four children, which come together so that a turning camera finds no gap.
    Children(NodeId),
    /// A node's heights for shading. They come with the node, and again if they were dropped unused.
    Shading(NodeId),
    /// A node's patch of imagery.
    Image(NodeId),
}

pub enum Loaded {
    Children(Box<[Option<LoadedNode>; 4]>),
    Shading(Arc<HeightPatch>),
    Image(Option<Arc<ImagePatch>>),
}

impl Load {
    pub(super) fn node(self) -> NodeId {
        let (Self::Children(node) | Self::Shading(node) | Self::Image(node)) = self;
        node
    }

    /// The most that it takes, while it loads and after.
    pub(super) fn max_bytes(self) -> usize {
        match self {
            Self::Children(_) => Loader::SCRATCH_BYTES + 4 * (LoadedNode::MAX_BYTES + SLOT_BYTES),
            Self::Shading(_) => Loader::SCRATCH_BYTES + LoadedNode::MAX_BYTES,
            Self::Image(_) => 2 * ImagePatch::BYTES,
        }
    }

    pub(super) fn run(self, loader: &Loader) -> Result<Loaded> {
        Ok(match self {
            Self::Children(node) => {
                let mut children = Box::<[Option<LoadedNode>; 4]>::default();
                for (child, id) in children.iter_mut().zip(node.children()) {
                    *child = loader.node(id)?;
                }
                Loaded::Children(children)
            }
            Self::Shading(node) => Loaded::Shading(loader.shading(node)?),
            Self::Image(node) => Loaded::Image(loader.image(node)?),
        })
    }
}

impl fmt::Display for Load {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Children(node) => write!(out, "the detail of {node}"),
            Self::Shading(node) => write!(out, "the shading of {node}"),
            Self::Image(node) => write!(out, "the imagery of {node}"),
        }
    }
}

/// When something was last needed, and how much. The least is dropped first.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Use {
    pub update: u64,
    pub urgency: f32,
}

pub struct Entry {
    pub id: NodeId,
    pub node: LoadedNode,
    /// The first of four slots.
    pub children: Option<usize>,
    /// `Some(None)` once it is known that there is no imagery here.
    pub image: Option<Option<Arc<ImagePatch>>>,
    children_use: Use,
    shading_use: Use,
    image_use: Use,
}

const SLOT_BYTES: usize = size_of::<Option<Entry>>();

impl Entry {
    fn new(node: LoadedNode) -> Self {
        let unused = Use::default();
        Self {
            id: node.mesh.node(),
            node,
            children: None,
            image: None,
            children_use: unused,
            shading_use: unused,
            image_use: unused,
        }
    }
}

pub struct Resident {
    /// The root, then fours of siblings. A square without surface has no entry.
    slots: Vec<Option<Entry>>,
    /// The first slot of each four that is not in use.
    free: Vec<usize>,
    bytes: usize,
    /// The longer side of a cell, and the unit of height, in scene units.
    pub cell_size: f64,
    pub height_unit: f64,
    pub source_error: f64,
    /// The grid's columns and rows.
    pub size: [u32; 2],
    /// The level below which imagery gains nothing, if there is imagery.
    pub finest_image: Option<u32>,
}

impl Resident {
    pub fn new(terrain: &Terrain, root: LoadedNode, finest_image: Option<u32>) -> Self {
        let frame = terrain.frame();
        Self {
            bytes: root.bytes() + SLOT_BYTES,
            slots: vec![Some(Entry::new(root))],
            free: Vec::new(),
            cell_size: frame.cell_size().max_element(),
            height_unit: frame.scene_scale().z,
            source_error: terrain.source_error(),
            size: [frame.columns(), frame.rows()],
            finest_image,
        }
    }

    #[inline]
    pub fn slots(&self) -> &[Option<Entry>] {
        &self.slots
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn find(&mut self, id: NodeId) -> Option<&mut Entry> {
        let mut slot = 0;
        for level in (id.level..self.slots[0].as_ref()?.id.level).rev() {
            slot = self.slots[slot].as_ref()?.children? + id.ancestor(level).quadrant();
        }
        self.slots[slot].as_mut()
    }

    /// Adds what was loaded for a node, unless that node has gone meanwhile.
    pub fn insert(&mut self, id: NodeId, loaded: Loaded) {
        let first = self.free.last().copied().unwrap_or(self.slots.len());
        let Some(entry) = self.find(id) else { return };
        match loaded {
            Loaded::Shading(shading) => {
                // The node may have gone and come back with its shading meanwhile.
                if entry.node.shading.is_none() {
                    entry.node.shading = Some(shading);
                    self.bytes += HeightPatch::BYTES;
                }
            }
            Loaded::Image(image) => {
                let bytes = image.as_ref().map_or(0, |_| ImagePatch::BYTES);
                entry.image = Some(image);
                self.bytes += bytes;
            }
            Loaded::Children(children) => {
                entry.children = Some(first);
                if self.free.pop().is_none() {
                    self.slots.resize_with(first + 4, || None);
                }
                for (slot, child) in self.slots[first..].iter_mut().zip(*children) {
                    self.bytes += SLOT_BYTES + child.as_ref().map_or(0, LoadedNode::bytes);
                    *slot = child.map(Entry::new);
                }
            }
        }
    }

    /// Drops a patch, or children with all that is under them.
    pub fn remove(&mut self, load: Load) {
        let Some(entry) = self.find(load.node()) else { return };
        let (children, shading, image) = match load {
            Load::Children(_) => (entry.children.take(), None, None),
            Load::Shading(_) => (None, entry.node.shading.take(), None),
            Load::Image(_) => (None, None, entry.image.take()),
        };
        self.bytes -= shading.map_or(0, |_| HeightPatch::BYTES);
        self.release(children, image.flatten());
    }

    fn release(&mut self, children: Option<usize>, image: Option<Arc<ImagePatch>>) {
        self.bytes -= image.map_or(0, |_| ImagePatch::BYTES);
        let Some(first) = children else { return };
        for slot in first..first + 4 {
            self.bytes -= SLOT_BYTES;
            if let Some(entry) = self.slots[slot].take() {
                self.bytes -= entry.node.bytes();
                self.release(entry.children, entry.image.flatten());
            }
        }
        self.free.push(first);
    }

    /// Notes that a selection of this tree needed a load for the node in `slot`.
    pub fn mark(&mut self, slot: usize, load: Load, used: Use) {
        let entry = self.slots[slot].as_mut().expect("the selection was made from this tree");
        match load {
            Load::Children(_) => entry.children_use = used,
            Load::Shading(_) => entry.shading_use = used,
            Load::Image(_) => entry.image_use = used,
        }
    }

    /// All that can be dropped, with the first to go last. A child goes before its parent, and
    /// shading that was never used before anything else. The root keeps its own.
    pub fn droppable(&self) -> Vec<(Use, Load)> {
        let mut loads = Vec::new();
        for (slot, entry) in self.slots.iter().enumerate() {
            let Some(entry) = entry else { continue };
            let is_shaded = entry.node.shading.is_some() && slot > 0;
            loads.extend(is_shaded.then_some((entry.shading_use, Load::Shading(entry.id))));
            loads.extend(entry.children.map(|_| (entry.children_use, Load::Children(entry.id))));
            loads.extend(entry.image.iter().flatten().map(|_| (entry.image_use, Load::Image(entry.id))));
        }
        // Urgencies are not negative, so their bits order as they do.
        loads.sort_unstable_by_key(|(used, load)| {
            std::cmp::Reverse((used.update, used.urgency.to_bits(), load.node()))
        });
        loads
    }
}
