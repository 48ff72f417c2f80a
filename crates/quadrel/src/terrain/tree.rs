//! The implicit min/max quadtree, and the walks that queries share.
//!
//! The same walks serve the levels above the tiles, which a source reads in parts, and those
//! within a region in memory.

use bytemuck::{Pod, Zeroable};
use glam::UVec2;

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

    /// The range of a node that holds one of the tree's cells.
    fn range(&self, node: Node) -> Result<HeightRange, Self::Error>;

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

    /// Visits the leaves under `node` whose `bound` is below `limit`, the nearer children of each
    /// node first. The visitor gets each leaf with its bound, and may lower the limit. The bound of a
    /// void node must be infinite.
    fn nearest_first(
        &self,
        node: Node,
        limit: &mut f64,
        bound: &impl Fn(Node, HeightRange) -> f64,
        visit: &mut impl FnMut(Node, f64, &mut f64),
    ) -> Result<(), Self::Error> {
        if node.bits == Self::LEAF_BITS {
            visit(node, bound(node, self.range(node)?), limit);
            return Ok(());
        }
        let bits = node.bits - Self::FAN_BITS;
        let Span { first, last } = node.cells().within(self.cells()).nodes(bits);
        let (mut children, mut count) = ([(0.0, UVec2::ZERO); 16], 0);
        for row in first.y..last.y + 1 {
            for column in first.x..last.x + 1 {
                let child = Node { bits, place: UVec2::new(column, row) };
                let distance = bound(child, self.range(child)?);
                children[count] = (distance, child.place);
                count += usize::from(distance < *limit);
            }
        }
        // The nearest child lowers the limit, so that most others need never be put in order.
        while let Some(nearest) = (0..count).reduce(|a, b| if children[b].0 < children[a].0 { b } else { a })
        {
            let (distance, place) = children[nearest];
            if distance >= *limit {
                break;
            }
            count -= 1;
            children[nearest] = children[count];
            self.nearest_first(Node { bits, place }, limit, bound, visit)?;
        }
        Ok(())
    }
}
