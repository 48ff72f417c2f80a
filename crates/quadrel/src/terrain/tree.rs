//! The implicit min/max quadtree, and the walks that queries share.
//!
//! The same walks serve the levels above the tiles, which a source reads in parts, and those
//! within a region in memory.

use bytemuck::{Pod, Zeroable};
use glam::UVec2;

use super::shell::{Children, Shell};

/// The lowest and highest of some samples.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct HeightRange {
    pub low: f32,
    pub high: f32,
}

impl HeightRange {
    /// The range of no samples, or only holes.
    pub const VOID: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY };

    /// The range of both. A bound of `other` that is NaN is passed over.
    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        Self { low: lesser(other.low, self.low), high: greater(other.high, self.high) }
    }

    /// The range with one more sample, or the same if that is a hole.
    #[inline(always)]
    pub fn with(self, height: f32) -> Self {
        self.union(Self { low: height, high: height })
    }

    /// Low and high, unless there is no sample.
    #[inline(always)]
    pub fn get(self) -> Option<[f32; 2]> {
        (self.low <= self.high).then_some([self.low, self.high])
    }
}

/// The lesser of two, or `b` if either is NaN: one instruction, where `min` takes three.
#[inline(always)]
pub(super) fn lesser<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// The greater of two, or `b` if either is NaN.
#[inline(always)]
pub(super) fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// A rectangle of cells, samples or nodes, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub first: UVec2,
    pub last: UVec2,
}

impl Span {
    /// What the two share, which may be nothing.
    #[inline]
    pub fn within(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), last: self.last.min(other.last) }
    }

    /// Every column and row, row by row.
    #[inline]
    pub fn places(self) -> impl Iterator<Item = UVec2> {
        let columns = self.first.x..self.last.x + 1;
        (self.first.y..self.last.y + 1).flat_map(move |row| columns.clone().map(move |x| UVec2::new(x, row)))
    }

    /// The nodes of `1 << bits` cells a side that hold these cells.
    #[inline]
    pub fn nodes(self, bits: u32) -> Self {
        Self { first: self.first >> bits, last: self.last >> bits }
    }
}

/// A square of `1 << bits` cells a side, whose place is counted in such squares from the grid's
/// north-west corner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Node {
    pub bits: u32,
    pub place: UVec2,
}

impl Node {
    /// Its cells, which may reach past the grid.
    #[inline]
    pub fn cells(self) -> Span {
        let first = self.place << self.bits;
        Span { first, last: first + ((1 << self.bits) - 1) }
    }
}

/// What a walk does after visiting a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Go on to its children, if it has any.
    Enter,
    /// Pass over its children.
    Skip,
    /// End the walk.
    Stop,
}

/// Height ranges of squares within squares. A range includes the samples on its square's border.
pub(super) trait Tree {
    /// Why a range could not be read.
    type Error;
    /// A node has `1 << FAN_BITS` children a side; at most 2.
    const FAN_BITS: u32;
    /// The size of the smallest nodes.
    const LEAF_BITS: u32;

    /// The node that holds all others.
    fn root(&self) -> Node;

    /// The cells that the tree covers.
    fn cells(&self) -> Span;

    /// Bounds on the samples of a node that holds one of the tree's cells. They are exact for a cell,
    /// and from [`EXACT_BITS`](super::pyramid::EXACT_BITS) on.
    fn range(&self, node: Node) -> Result<HeightRange, Self::Error>;

    /// The shell of such a node.
    #[inline(always)]
    fn shell(&self, node: Node) -> Result<Shell, Self::Error> {
        self.range(node).map(Shell::around)
    }

    /// Visits, from `node` down, the nodes that hold a sample and some of `cells`. Those must be
    /// cells of both the tree and the node. Returns whether the visitor stopped the walk.
    fn descend(
        &self,
        node: Node,
        cells: Span,
        visit: &mut impl FnMut(Node, HeightRange) -> Result<Step, Self::Error>,
    ) -> Result<bool, Self::Error> {
        let range = self.range(node)?;
        let step = if range.get().is_some() { visit(node, range)? } else { Step::Skip };
        if step == Step::Enter && node.bits > Self::LEAF_BITS {
            let bits = node.bits - Self::FAN_BITS;
            for place in node.cells().within(cells).nodes(bits).places() {
                if self.descend(Node { bits, place }, cells, visit)? {
                    return Ok(true);
                }
            }
        }
        Ok(step == Step::Stop)
    }

    /// The shells of a node's children. Those outside the tree are void, or bound more than is there.
    #[inline(always)]
    fn children(&self, node: Node) -> Result<Children, Self::Error> {
        let (bits, mut children) = (node.bits - Self::FAN_BITS, Children::VOID);
        for place in node.cells().within(self.cells()).nodes(bits).places() {
            let within = place - (node.place << Self::FAN_BITS);
            children.set((4 * within.y + within.x) as usize, self.shell(Node { bits, place })?);
        }
        Ok(children)
    }
}
