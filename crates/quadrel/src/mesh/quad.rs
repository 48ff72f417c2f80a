//! The plain quadtree that users walk.

use std::ops::Range;

use glam::{DVec2, Vec3};

use super::MeshTree;
use crate::{Aabb, Rect};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct StoredQuad {
    /// Its run in the draw order. Up to `own_end` lie the triangles that no child holds.
    pub run: Range<u32>,
    pub own_end: u32,
    /// The position of the first quad that is not below this one.
    pub next: u32,
    /// Its place among the squares of its level.
    pub cell: [u16; 2],
    pub level: u8,
    pub bounds: [Vec3; 2],
}

/// A node of a [`MeshTree`]: a square of the ground, and the triangles whose centres lie in it.
/// Squares without triangles have no quad.
#[derive(Clone, Copy)]
pub struct Quad<'a> {
    tree: &'a MeshTree,
    index: usize,
}

impl MeshTree {
    /// The quad that holds every triangle.
    pub fn root(&self) -> Quad<'_> {
        Quad { tree: self, index: 0 }
    }

    /// Every quad, each before its children.
    pub fn quads(&self) -> impl ExactSizeIterator<Item = Quad<'_>> {
        (0..self.quads.len()).map(|index| Quad { tree: self, index })
    }

    /// The number of levels, the root being one.
    pub fn levels(&self) -> u32 {
        self.quads().map(|quad| quad.depth() + 1).max().unwrap_or(1)
    }

    /// The leaf whose square holds a place. For the triangles that cover the place, wherever they
    /// are filed, see [`triangles_at`](Self::triangles_at).
    pub fn leaf_at(&self, place: DVec2) -> Option<Quad<'_>> {
        self.root().leaf_at(place)
    }
}

impl<'a> Quad<'a> {
    /// How often the root's square was halved to make this one.
    pub fn depth(self) -> u32 {
        self.stored().level.into()
    }

    /// Its square of the ground.
    pub fn square(self) -> Rect {
        let Self { tree, .. } = self;
        let side = tree.root_square.size() / f64::from(1 << self.depth());
        let cell = DVec2::from(self.stored().cell.map(f64::from));
        let corner = |cell: DVec2| tree.root_square.min + cell * side + tree.up.ground(tree.origin);
        Rect { min: corner(cell), max: corner(cell + 1.0) }
    }

    /// The bounds of its triangles, which may reach outside its square.
    pub fn bounds(self) -> Aabb {
        let [min, max] = self.stored().bounds.map(|corner| corner.as_dvec3());
        Aabb { min, max }.translated(self.tree.origin)
    }

    /// Whether it has no children.
    pub fn is_leaf(self) -> bool {
        self.stored().next as usize == self.index + 1
    }

    /// Its children, up to four.
    pub fn children(self) -> impl Iterator<Item = Quad<'a>> {
        let child =
            move |index: usize| (index < self.stored().next as usize).then_some(Self { index, ..self });
        std::iter::successors(child(self.index + 1), move |quad| child(quad.stored().next as usize))
    }

    /// Its run in the tree's [order](MeshTree::order).
    pub fn range(self) -> Range<u32> {
        self.stored().run.clone()
    }

    /// The ids of its triangles, those of its children included.
    pub fn triangles(self) -> &'a [u32] {
        &self.tree.order[self.range().start as usize..self.range().end as usize]
    }

    fn leaf_at(self, place: DVec2) -> Option<Self> {
        match (self.square().contains(place), self.is_leaf()) {
            (false, _) => None,
            (true, true) => Some(self),
            // A place on a border belongs to the later square, as a triangle's centre does.
            (true, false) => self.children().filter_map(|child| child.leaf_at(place)).last(),
        }
    }

    fn stored(self) -> &'a StoredQuad {
        &self.tree.quads[self.index]
    }
}

impl std::fmt::Debug for Quad<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Quad").field("square", &self.square()).field("range", &self.range()).finish()
    }
}
