//! Nodes and leaves, which have one layout: sixteen boxes, lane by lane.

use glam::Vec3A;

use super::grid::GridBox;
use crate::geometry::lanes::{Boxes, LANES, set_bits};

/// The bits of a key that choose a node's cell: two levels of the quadtree.
pub(super) const CELL_BITS: u8 = 4;
/// A link to nothing.
pub(super) const NONE: u32 = u32::MAX;

/// The lanes of a node or a leaf. Only those that its [`Head`] calls occupied have a meaning.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub(super) struct Block {
    pub boxes: Boxes,
    /// In a leaf, each lane's item. In a node, the child that covers each cell, or [`NONE`]; a
    /// child that covers several has its box in the lane of the first.
    pub links: [u32; LANES],
}

impl Block {
    pub const EMPTY: Self = Self { boxes: Boxes::EMPTY, links: [NONE; LANES] };

    #[inline]
    pub fn get(&self, lane: usize) -> GridBox {
        let at = |row: usize| self.boxes.rows[row][lane % LANES];
        GridBox { min: Vec3A::new(at(0), at(1), at(2)), max: Vec3A::new(at(3), at(4), at(5)) }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, bounds: &GridBox) {
        self.boxes.set(lane % LANES, bounds.min, bounds.max);
    }

    /// The bounds of some lanes.
    pub fn around(&self, mask: u32) -> GridBox {
        set_bits(mask).fold(GridBox::EMPTY, |bounds, lane| bounds.union(&self.get(lane)))
    }
}

/// What edits need to know of a block, in one cache line.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(super) struct Head {
    /// Holds every occupied lane, and equals this block's lane in its parent.
    pub bounds: GridBox,
    /// The block covers the keys that differ from this one only in their last `free_bits` bits.
    pub key: u128,
    pub parent: u32,
    /// A bit for each lane in use.
    pub occupied: u32,
    /// Of a node, a bit for each lane that holds a leaf.
    pub leaves: u16,
    pub free_bits: u8,
    /// This block's lane in its parent.
    pub lane: u8,
    /// Edits that may have left `bounds` too large since they were last measured.
    pub wear: u8,
    pub is_leaf: bool,
}

const _: () = assert!(size_of::<Block>() == 7 * 64 && size_of::<Head>() == 64);

impl Head {
    /// Of an empty block without a parent.
    pub fn new(key: u128, free_bits: u8, is_leaf: bool) -> Self {
        let bounds = GridBox::EMPTY;
        Self { bounds, key, parent: NONE, free_bits, occupied: 0, leaves: 0, lane: 0, wear: 0, is_leaf }
    }

    #[inline]
    pub fn covers(&self, key: u128) -> bool {
        differing_bits(self.key ^ key) <= self.free_bits
    }

    /// Of a node, the free bits of each of its cells.
    #[inline]
    pub fn cell_bits(&self) -> u8 {
        self.free_bits - CELL_BITS
    }

    /// Of a node, the cell that a key falls in.
    #[inline]
    pub fn cell(&self, key: u128) -> usize {
        (key >> self.cell_bits()) as usize % LANES
    }
}

/// The number of bits up to the highest that is set in the exclusive or of some keys.
#[inline]
pub(super) fn differing_bits(difference: u128) -> u8 {
    (u128::BITS - difference.leading_zeros()) as u8
}
