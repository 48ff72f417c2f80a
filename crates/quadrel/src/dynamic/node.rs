//! Nodes, and what nodes and leaves have in common.

use std::ops::Range;

use glam::Vec3A;

use super::keying::Box32;
use crate::geometry::lanes::{Boxes, LANES, set_bits};
use crate::memory::prefetch;

/// The bits of a key that choose a node's cell: two levels of the quadtree.
pub(super) const CELL_BITS: u8 = 4;
/// A link to nothing.
pub(super) const NONE: u32 = u32::MAX;
/// The node that covers every key. It alone may have fewer than two children.
pub(super) const ROOT: usize = 0;

/// A node or a leaf, by its position among its kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Child {
    Node(usize),
    Leaf(usize),
}

/// Where a node or a leaf lies, in space and in the tree.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(super) struct Head {
    /// Holds all that lies below, with room for rounding, and equals this child's lane in its parent.
    pub bounds: Box32,
    /// The child covers the keys that differ from this one only in their last `free_bits` bits.
    pub key: u128,
    pub parent: u32,
    pub free_bits: u8,
    /// This child's lane in its parent.
    pub lane: u8,
    /// Of a leaf, the moves that may have left `bounds` too large since they were measured.
    pub wear: u8,
    /// Of a node, a bit for each lane that holds a child's box.
    pub occupied: u16,
    /// Of a node, a bit for each cell that a leaf covers.
    pub leaves: u16,
}

impl Head {
    /// Of an empty child without a parent.
    pub fn new(key: u128, free_bits: u8) -> Self {
        Self { bounds: Box32::EMPTY, key, parent: NONE, free_bits, lane: 0, wear: 0, occupied: 0, leaves: 0 }
    }

    #[inline]
    pub fn covers(&self, key: u128) -> bool {
        (self.key ^ key).unbounded_shr(self.free_bits.into()) == 0
    }
}

/// A square of 4 x 4 cells. A child that covers several has its box in the lane of the first.
#[derive(Clone, Debug)]
#[repr(C)]
pub(super) struct Node {
    pub head: Head,
    /// The child that covers each cell, or [`NONE`].
    pub links: [u32; LANES],
    pub boxes: Boxes,
}

const _: () = assert!(size_of::<Head>() == 64 && size_of::<Node>() == 8 * 64);

impl Node {
    pub fn new(key: u128, free_bits: u8) -> Self {
        Self { head: Head::new(key, free_bits), links: [NONE; LANES], boxes: Boxes::EMPTY }
    }

    /// Starts loading the links. Which of them is wanted is known only when the rest has arrived.
    #[inline(always)]
    pub fn prefetch_links(&self) {
        prefetch(&raw const self.links, 1);
    }

    /// The free bits of each cell.
    #[inline]
    pub fn cell_bits(&self) -> u8 {
        self.head.free_bits - CELL_BITS
    }

    /// The cell that a key falls in.
    #[inline]
    pub fn cell(&self, key: u128) -> usize {
        (key >> self.cell_bits()) as usize % LANES
    }

    /// The cells that a child covers.
    pub fn cells_of(&self, child: &Head) -> Range<usize> {
        cells(self.cell(child.key), child.free_bits.saturating_sub(self.cell_bits()))
    }

    /// What covers a cell that is not empty.
    #[inline]
    pub fn child(&self, cell: usize) -> Child {
        let link = self.links[cell % LANES] as usize;
        if self.head.leaves >> cell & 1 == 1 { Child::Leaf(link) } else { Child::Node(link) }
    }

    #[inline]
    pub fn get(&self, lane: usize) -> Box32 {
        let at = |row: usize| self.boxes.rows[row][lane % LANES];
        Box32 { min: Vec3A::new(at(0), at(1), at(2)), max: Vec3A::new(at(3), at(4), at(5)) }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, bounds: &Box32) {
        self.boxes.set(lane % LANES, bounds.min, bounds.max);
    }

    /// The bounds of the children.
    pub fn around(&self) -> Box32 {
        set_bits(self.head.occupied.into()).fold(Box32::EMPTY, |bounds, lane| bounds.union(&self.get(lane)))
    }
}

/// The aligned run of 2^bits cells that holds `cell`.
pub(super) fn cells(cell: usize, bits: u8) -> Range<usize> {
    let first = cell >> bits << bits;
    first..first + (1 << bits)
}

/// A bit for each of a run of cells.
pub(super) fn mask_of(cells: &Range<usize>) -> u16 {
    ((1_u32 << cells.end) - (1 << cells.start)) as u16
}

/// The number of bits up to the highest that is set in the exclusive or of some keys.
#[inline]
pub(super) fn differing_bits(difference: u128) -> u8 {
    (u128::BITS - difference.leading_zeros()) as u8
}
