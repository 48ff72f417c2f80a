//! The static tree's layout and options.

use fearless_simd::{i32x16, prelude::*};
use glam::DVec3;

use super::cluster::{Cluster, Clusters};
use super::quad::StoredQuad;
use crate::geometry::lanes::{Boxes, LANES};
use crate::memory::prefetch;
use crate::simd::Level;
use crate::{Aabb, Axis, Rect};

/// When a quad is split into four. No rule goes past [`MeshTree::MAX_LEVELS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// The quickest to build and query. Leaves hold up to a few hundred triangles, or more where
    /// floors are stacked, and a triangle far larger than its neighbours stays in an inner quad.
    #[default]
    Tuned,
    /// While it holds more than this many triangles, at least one.
    LeafSize(u32),
    /// Until the tree has this many levels, the root being one.
    Levels(u32),
}

/// A quadtree over the triangles of a [`Mesh`](super::Mesh), for culling and exact queries.
///
/// Each triangle is filed once, by the centre of its bounds, and bounds grow to hold it. The tree
/// keeps its own copy of the geometry. Queries take `&self` and allocate nothing once warm, so any
/// number of threads can share it. Batches run on the current rayon pool, and panic if their two
/// slices differ in length.
///
/// ```
/// use quadrel::glam::{DVec3, dvec2, dvec3};
/// use quadrel::{Axis, Mesh, MeshTree, Ray};
///
/// let mesh = Mesh::new(vec![[0.0, 0.0, 1.0], [4.0, 0.0, 1.0], [0.0, 4.0, 1.0]], vec![[0, 1, 2]])?;
/// let tree = MeshTree::build(&mesh, Axis::Z);
/// assert_eq!(tree.height_at(dvec2(1.0, 1.0)), Some(1.0));
/// let hit = tree.first_hit(&Ray::new(dvec3(1.0, 1.0, 3.0), DVec3::NEG_Z));
/// assert_eq!(hit.map(|hit| hit.distance), Some(2.0));
/// # Ok::<(), quadrel::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MeshTree {
    pub(super) up: Axis,
    /// Everything below is relative to this point.
    pub(super) origin: DVec3,
    pub(super) local_bounds: Aabb,
    pub(super) root_square: Rect,
    pub(super) order: Vec<u32>,
    /// Each quad before its children.
    pub(super) quads: Vec<StoredQuad>,
    /// Each node after its children, so the root is the last.
    pub(super) nodes: Vec<Node>,
    pub(super) clusters: Clusters,
    pub(super) simd: Level,
}

/// The most nodes on a path from the root to a cluster.
pub(super) const MAX_HEIGHT: usize = 12;

/// Up to sixteen children, in draw order.
#[derive(Clone, Debug, PartialEq)]
#[repr(C)]
pub(super) struct Node {
    pub boxes: Boxes,
    pub links: [Link; LANES],
    /// Where each child's run ends in the draw order; zero in an unused lane.
    pub ends: [u32; LANES],
}
const _: () = assert!(size_of::<Node>() == 512);

/// The position of a node or of a cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(super) struct Link(u32);

impl Link {
    const CLUSTER: u32 = 1 << 31;

    pub const fn to_node(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn to_cluster(position: usize) -> Self {
        Self(position as u32 | Self::CLUSTER)
    }

    #[inline(always)]
    pub fn is_cluster(self) -> bool {
        self.0 & Self::CLUSTER != 0
    }

    /// A bit for each link that is not to a cluster.
    #[inline(always)]
    pub fn nodes<S: Simd>(simd: S, links: &[Self; LANES]) -> u32 {
        i32x16::load_array_ref(simd, bytemuck::cast_ref(links)).simd_ge(0).to_bitmask() as u32
    }

    #[inline(always)]
    pub fn position(self) -> usize {
        (self.0 & !Self::CLUSTER) as usize
    }
}

impl MeshTree {
    /// The most levels of quads, the root being one. This bounds the depth on coincident triangles.
    pub const MAX_LEVELS: u32 = 15;

    /// The axis that the quadtree ignores.
    pub fn up(&self) -> Axis {
        self.up
    }

    /// The bounds of the triangles.
    pub fn bounds(&self) -> Aabb {
        self.local_bounds.translated(self.origin)
    }

    /// The triangle ids in draw order. Draw ranges and quads are runs of this list, so an index
    /// buffer in this order draws each with one call.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// The memory that the tree holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.order)
            + size_of_val(&*self.quads)
            + size_of_val(&*self.nodes)
            + self.clusters.bytes()
    }

    /// The same tree, using one of [`simd::levels`](crate::simd::levels) in place of the best.
    #[doc(hidden)]
    pub fn with_simd(self, simd: Level) -> Self {
        Self { simd, ..self }
    }

    /// The greatest absolute local coordinates.
    #[inline]
    pub(super) fn extent(&self) -> DVec3 {
        self.local_bounds.max.max(-self.local_bounds.min)
    }

    #[inline(always)]
    pub(super) fn root_link(&self) -> Link {
        Link::to_node(self.nodes.len() - 1)
    }

    #[inline(always)]
    pub(super) fn node(&self, link: Link) -> &Node {
        &self.nodes[link.position()]
    }

    #[inline(always)]
    pub(super) fn cluster(&self, link: Link) -> Cluster<'_> {
        self.clusters.get(link.position())
    }

    /// Starts loading a node's boxes and links, or about as much of a cluster.
    #[inline(always)]
    pub(super) fn prefetch(&self, link: Link) {
        prefetch(self.address(link), 448);
    }

    #[inline(always)]
    pub(super) fn address(&self, link: Link) -> *const u32 {
        let node = self.nodes.as_ptr().wrapping_add(link.position()).cast();
        std::hint::select_unpredictable(link.is_cluster(), self.clusters.address(link.position()), node)
    }
}
