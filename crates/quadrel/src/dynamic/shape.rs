//! How the tree changes shape.
//!
//! A node divides its square into 4 x 4 cells, and levels at which nothing parts are skipped. A leaf
//! covers 1, 2, 4, 8 or 16 neighbouring cells and splits in two when it is full, as in Fagin et al.,
//! "Extendible Hashing" (1979); that keeps leaves about two thirds full, however items cluster.

use std::ops::Range;

use super::block::{Block, CELL_BITS, Head, NONE, differing_bits};
use super::grid::GridBox;
use super::index::{Index, reserve};
use crate::geometry::lanes::{LANES, set_bits};

/// The node that covers every key. It alone may have fewer than two children.
pub(super) const ROOT: usize = 0;
/// A leaf with no more items than this joins its neighbour...
const SPARSE: u32 = 3;
/// ...if that leaves room for a few more, so that an item that comes and goes causes no churn.
const MERGED: u32 = 12;
/// A leaf's bounds are measured again after this many items have left or moved.
const MAX_WEAR: u8 = 16;

impl Index {
    /// Leaves only an empty root.
    pub(super) fn clear_blocks(&mut self) {
        self.blocks.clear();
        self.heads.clear();
        self.free_block = NONE;
        self.allocate(Head::new(0, 128, false));
    }

    /// Files an item under its key.
    pub(super) fn file(&mut self, slot: u32, bounds: &GridBox, key: u128) {
        let mut node = ROOT;
        let leaf = loop {
            let child = match self.blocks[node].links[self.heads[node].cell(key)] {
                NONE => break self.add_leaf(node, key),
                child => child as usize,
            };
            self.prefetch_block(child);
            let head = &self.heads[child];
            if !head.covers(key) {
                node = self.add_node_above(child, differing_bits(head.key ^ key));
            } else if !head.is_leaf {
                node = child;
            } else if head.occupied == (1 << LANES) - 1 {
                self.split(child);
            } else {
                break child;
            }
        };
        self.put(leaf, slot, bounds);
        self.grow(leaf, bounds);
    }

    /// Takes an item out of its leaf. `size` is its longest side.
    #[inline]
    pub(super) fn unfile(&mut self, leaf: usize, lane: usize, size: f32) {
        let head = &mut self.heads[leaf];
        head.occupied &= !(1 << lane);
        if head.occupied.count_ones() > SPARSE || !self.merge(leaf) {
            self.wear(leaf, size);
        }
    }

    /// Notes that a box of this size has left a leaf, whose bounds may now be too large.
    #[inline]
    pub(super) fn wear(&mut self, leaf: usize, size: f32) {
        let head = &mut self.heads[leaf];
        head.wear += 1;
        // The bounds of a huge item would draw every query here, so they go at once.
        if head.wear == MAX_WEAR || size >= 0.9 * head.bounds.longest_side() {
            head.wear = 0;
            self.refit(leaf);
        }
    }

    /// Makes a block and its ancestors hold a box.
    #[inline]
    pub(super) fn grow(&mut self, mut block: usize, bounds: &GridBox) {
        while let Some(head) = self.heads.get(block).filter(|head| !head.bounds.holds(bounds)) {
            block = self.set_bounds(block, head.bounds.union(bounds));
        }
    }

    /// Shrinks a block and its ancestors around their lanes.
    fn refit(&mut self, mut block: usize) {
        while let Some(head) = self.heads.get(block) {
            let bounds = self.blocks[block].around(head.occupied);
            if bounds == head.bounds {
                break;
            }
            block = self.set_bounds(block, bounds);
        }
    }

    /// Returns the parent, which for the root is out of range.
    #[inline]
    fn set_bounds(&mut self, block: usize, bounds: GridBox) -> usize {
        let head = &mut self.heads[block];
        head.bounds = bounds;
        if let Some(parent) = self.blocks.get_mut(head.parent as usize) {
            parent.set(head.lane.into(), &bounds);
        }
        head.parent as usize
    }

    /// Gives an item a free lane of a leaf.
    #[inline]
    fn put(&mut self, leaf: usize, slot: u32, bounds: &GridBox) {
        let (head, block) = (&mut self.heads[leaf], &mut self.blocks[leaf]);
        let lane = head.occupied.trailing_ones() as usize % LANES;
        head.occupied |= 1 << lane;
        block.set(lane, bounds);
        block.links[lane] = slot;
        self.entries[slot as usize].set_place(leaf, lane);
    }

    /// Adds a leaf over as many empty cells around a key as it can cover.
    fn add_leaf(&mut self, node: usize, key: u128) -> usize {
        let (head, links) = (&self.heads[node], &self.blocks[node].links);
        let is_empty = |bits: &u8| links[cells(head.cell(key), *bits)].iter().all(|&link| link == NONE);
        let bits = (1..=CELL_BITS).take_while(is_empty).last().unwrap_or(0);
        let leaf = self.allocate(Head::new(key, head.cell_bits() + bits, true));
        self.attach(leaf, node);
        leaf
    }

    /// Puts a node between a block and its parent, to part keys that differ in their last `bits`.
    fn add_node_above(&mut self, block: usize, bits: u8) -> usize {
        let Head { key, bounds, .. } = self.heads[block];
        let parent = self.detach(block);
        let node = self.allocate(Head { bounds, ..Head::new(key, bits.next_multiple_of(CELL_BITS), false) });
        self.attach(node, parent);
        let free_bits = &mut self.heads[block].free_bits;
        *free_bits = bits.min(*free_bits);
        self.attach(block, node);
        node
    }

    /// Divides a full leaf at the first bit in which its keys differ.
    fn split(&mut self, leaf: usize) {
        let block = self.blocks[leaf].clone();
        let keys: [u128; LANES] =
            std::array::from_fn(|lane| self.grid.key(&block.get(lane), block.links[lane]));
        let bits = differing_bits(keys.iter().fold(0, |difference, key| difference | key ^ keys[0]));
        if bits <= self.heads[self.heads[leaf].parent as usize].cell_bits() {
            self.heads[leaf].key = keys[0];
            self.add_node_above(leaf, bits);
        }
        let node = self.detach(leaf);
        let parting = 1 << (bits - 1);
        let moved =
            (0..LANES).fold(0, |mask, lane| mask | u32::from((keys[lane] ^ keys[0]) & parting != 0) << lane);
        let half = |key, occupied| Head {
            occupied,
            bounds: block.around(occupied),
            ..Head::new(key, bits - 1, true)
        };
        self.heads[leaf] = half(keys[0], moved ^ ((1 << LANES) - 1));
        let sibling = self.allocate(half(keys[0] ^ parting, moved));
        for lane in set_bits(moved) {
            self.entries[block.links[lane] as usize].set_place(sibling, lane);
        }
        self.blocks[sibling] = block;
        self.attach(leaf, node);
        self.attach(sibling, node);
    }

    /// Removes a leaf if it is empty or its neighbour can take its items, and says whether it did.
    fn merge(&mut self, leaf: usize) -> bool {
        let Head { occupied, bounds, parent, .. } = self.heads[leaf];
        let node = parent as usize;
        self.prefetch_block(leaf);
        self.prefetch_block(node);
        if occupied == 0 {
            self.detach(leaf);
            self.refit(node);
        } else {
            let Some((neighbour, bits)) = self.neighbour_with_room(leaf) else { return false };
            for lane in set_bits(occupied) {
                let block = &self.blocks[leaf];
                self.put(neighbour, block.links[lane], &block.get(lane));
            }
            self.detach(leaf);
            self.detach(neighbour);
            self.heads[neighbour].free_bits = self.heads[node].cell_bits() + bits;
            self.heads[neighbour].bounds = self.heads[neighbour].bounds.union(&bounds);
            self.attach(neighbour, node);
            self.refit(neighbour);
        }
        self.release(leaf);
        if node != ROOT && self.heads[node].occupied.is_power_of_two() {
            self.skip(node);
        }
        true
    }

    /// The one other child in the smallest run of 2^bits cells that a leaf shares, and those bits.
    fn neighbour_with_room(&self, leaf: usize) -> Option<(usize, u8)> {
        let Head { occupied, parent, lane, .. } = self.heads[leaf];
        let node = &self.heads[parent as usize];
        let (others, bits) = (1..=CELL_BITS).find_map(|bits| {
            let run = cells(lane.into(), bits);
            let others = node.occupied & !(1 << lane) & ((1 << run.end) - (1 << run.start));
            (others != 0).then_some((others, bits))
        })?;
        let neighbour = self.blocks[parent as usize].links[others.trailing_zeros() as usize] as usize;
        let has_room = || self.heads[neighbour].occupied.count_ones() + occupied.count_ones() <= MERGED;
        (others.is_power_of_two() && u32::from(node.leaves) & others != 0 && has_room())
            .then_some((neighbour, bits))
    }

    /// Replaces a node by its only child.
    fn skip(&mut self, node: usize) {
        let child = self.blocks[node].links[self.heads[node].occupied.trailing_zeros() as usize] as usize;
        let parent = self.detach(node);
        if self.heads[child].is_leaf {
            self.heads[child].free_bits = self.heads[parent].cell_bits();
        }
        self.attach(child, parent);
        self.release(node);
    }

    /// The cells of a node that a child covers.
    fn cells_of(&self, child: usize, node: usize) -> Range<usize> {
        let (child, node) = (&self.heads[child], &self.heads[node]);
        cells(node.cell(child.key), child.free_bits.saturating_sub(node.cell_bits()))
    }

    fn attach(&mut self, child: usize, node: usize) {
        let cells = self.cells_of(child, node);
        let head = &mut self.heads[child];
        (head.parent, head.lane) = (node as u32, cells.start as u8);
        let is_leaf = head.is_leaf;
        self.blocks[node].set(cells.start, &head.bounds);
        self.heads[node].occupied |= 1 << cells.start;
        self.heads[node].leaves |= u16::from(is_leaf) << cells.start;
        self.blocks[node].links[cells].fill(child as u32);
    }

    /// Returns the node that the child hung from.
    fn detach(&mut self, child: usize) -> usize {
        let node = self.heads[child].parent as usize;
        let cells = self.cells_of(child, node);
        self.heads[node].occupied &= !(1 << cells.start);
        self.heads[node].leaves &= !(1 << cells.start);
        self.blocks[node].links[cells].fill(NONE);
        node
    }

    fn allocate(&mut self, head: Head) -> usize {
        let block = self.free_block as usize;
        if self.free_block == NONE {
            reserve(&mut self.heads, 1);
            reserve(&mut self.blocks, 1);
            self.heads.push(head);
            self.blocks.push(Block::EMPTY);
            return self.heads.len() - 1;
        }
        self.free_block = std::mem::replace(&mut self.heads[block], head).parent;
        self.blocks[block].links = [NONE; LANES];
        block
    }

    fn release(&mut self, block: usize) {
        self.heads[block].parent = std::mem::replace(&mut self.free_block, block as u32);
    }
}

/// The aligned run of 2^bits cells that holds `cell`.
fn cells(cell: usize, bits: u8) -> Range<usize> {
    let first = cell >> bits << bits;
    first..first + (1 << bits)
}
