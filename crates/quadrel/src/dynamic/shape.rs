//! How the tree changes shape.
//!
//! A node divides its square into 4 x 4 cells, and levels at which nothing parts are skipped. A leaf
//! covers 1, 2, 4, 8 or 16 neighbouring cells and splits in two when it is full, as in Fagin et al.,
//! "Extendible Hashing" (1979); that keeps leaves about two thirds full, however items cluster.

use super::index::Index;
use super::keying::{Box32, nearest_key};
use super::leaf::{CAPACITY, Leaf};
use super::node::{CELL_BITS, Child, Head, NONE, Node, ROOT, cells, differing_bits, mask_of};
use crate::geometry::lanes::set_bits_64;
use crate::memory::prefetch;

/// A leaf with no more items than this joins its neighbour...
const SPARSE: usize = 12;
/// ...if that leaves room for some more, so that items that come and go cause no churn.
const MERGED: usize = 48;

impl Index {
    /// Leaves only an empty root.
    pub(super) fn unfile_all(&mut self) {
        self.nodes.clear();
        self.leaves.clear();
        self.nodes.add(Node::new(0, 128));
    }

    /// Files an item under its key.
    pub(super) fn file(&mut self, slot: u32, item: &Box32) {
        let (key, mut node) = (self.keying.key(item, slot), ROOT);
        let leaf = loop {
            let cell = self.nodes[node].cell(key);
            if self.nodes[node].links[cell] == NONE {
                return self.add_leaf(node, key);
            }
            match self.nodes[node].child(cell) {
                Child::Node(child) => {
                    self.nodes[child].prefetch_links();
                    node = if self.nodes[child].head.covers(key) {
                        child
                    } else {
                        self.add_node_above(child, key)
                    };
                }
                Child::Leaf(leaf) => {
                    prefetch(&raw const self.leaves[leaf].head, 1);
                    if self.leaves[leaf].occupied != u64::MAX {
                        break leaf;
                    }
                    self.split(leaf);
                }
            }
        };
        self.put(leaf, slot, item);
    }

    /// Takes an item out of its leaf.
    #[inline]
    pub(super) fn unfile(&mut self, at: usize, lane: usize) {
        let leaf = &mut self.leaves[at];
        let was_large = leaf.large >> lane & 1 == 1;
        leaf.occupied &= !(1 << lane);
        leaf.large &= !(1 << lane);
        if !(leaf.len() <= SPARSE && self.merge(at)) && was_large {
            self.forget_large(at, lane);
        }
    }

    /// The bounds of a huge item would draw every query to its leaf, so they go with it.
    fn forget_large(&mut self, at: usize, lane: usize) {
        let leaf = &self.leaves[at];
        let half = leaf.head.bounds.longest_side() / 2.0;
        let is_huge = |lane| leaf.get(lane).longest_side() >= half;
        if is_huge(lane) && !set_bits_64(leaf.large).any(is_huge) {
            self.refit_leaf(at);
        }
    }

    /// Gives an item a free lane of a leaf.
    #[inline]
    fn put(&mut self, at: usize, slot: u32, item: &Box32) {
        let leaf = &mut self.leaves[at];
        let lane = leaf.occupied.trailing_ones() as usize % CAPACITY;
        leaf.occupied |= 1 << lane;
        leaf.slots[lane] = slot;
        self.entries[slot as usize].set_place(at, lane);
        self.settle(at, lane, item, item);
    }

    /// Stores an item's box in its lane, and makes room for it anywhere in `way`.
    #[inline(always)]
    pub(super) fn settle(&mut self, at: usize, lane: usize, item: &Box32, way: &Box32) {
        let leaf = &mut self.leaves[at];
        let is_small = item.is_no_larger_than(self.keying.small_size(leaf.head.free_bits));
        if !leaf.ruler.spans(way) {
            return self.refit_leaf(at);
        }
        leaf.set(lane, item);
        if is_small {
            leaf.large &= !(1 << lane);
            leaf.room = leaf.room.union(way);
        } else {
            leaf.large |= 1 << lane;
        }
        let (mut child, way) = (Some(Child::Leaf(at)), way.padded());
        while let Some(small) = child.filter(|&child| !self.head(child).bounds.holds(&way)) {
            child = self.set_bounds(small, self.head(small).bounds.union(&way)).map(Child::Node);
        }
    }

    /// Measures a leaf and its ancestors again.
    pub(super) fn refit_leaf(&mut self, at: usize) {
        let Leaf { slots, occupied, .. } = self.leaves[at];
        self.fill(at, set_bits_64(occupied).map(|lane| slots[lane]));
        let parent = self.set_bounds(Child::Leaf(at), self.leaves[at].head.bounds);
        self.refit_nodes(parent);
    }

    /// Measures a node and its ancestors again.
    fn refit_nodes(&mut self, mut node: Option<usize>) {
        while let Some(at) = node {
            let bounds = self.nodes[at].around();
            if bounds == self.nodes[at].head.bounds {
                break;
            }
            node = self.set_bounds(Child::Node(at), bounds);
        }
    }

    /// Returns the parent.
    #[inline]
    fn set_bounds(&mut self, child: Child, bounds: Box32) -> Option<usize> {
        let head = self.head_mut(child);
        head.bounds = bounds;
        let (parent, lane) = (head.parent as usize, head.lane.into());
        self.nodes.get_mut(parent)?.set(lane, &bounds);
        Some(parent)
    }

    /// Adds a leaf for one item, over as many empty cells around its key as it can cover.
    fn add_leaf(&mut self, at: usize, key: u128) {
        let node = &self.nodes[at];
        let is_empty = |bits: &u8| node.links[cells(node.cell(key), *bits)].iter().all(|&link| link == NONE);
        let bits = (1..=CELL_BITS).take_while(is_empty).last().unwrap_or(0);
        self.build(at, node.cell_bits() + bits, &mut [key], &mut [0]);
        self.refit_nodes(Some(at));
    }

    /// Puts a node between one and its parent, to part it from a key.
    fn add_node_above(&mut self, below: usize, key: u128) -> usize {
        let head = self.nodes[below].head;
        let parent = self.detach(Child::Node(below));
        let node = self.nodes.add(Node::new(key, differing_bits(head.key ^ key).next_multiple_of(CELL_BITS)));
        self.nodes[node].head.bounds = head.bounds;
        self.attach(Child::Node(node), parent);
        self.attach(Child::Node(below), node);
        node
    }

    /// Divides a full leaf at the first bit in which its keys differ.
    #[inline(never)]
    fn split(&mut self, leaf: usize) {
        let Leaf { slots, head, .. } = self.leaves[leaf];
        slots.iter().for_each(|&slot| self.prefetch_bounds(slot));
        let mut keys = [0; CAPACITY];
        for (key, slot) in keys.iter_mut().zip(slots) {
            *key = self.keying.key(&self.item(slot), slot);
        }
        // The leaf's room lets items stray a little from its cells.
        for key in keys.iter_mut().filter(|key| !head.covers(**key)) {
            *key = nearest_key(*key, head.key, head.free_bits);
        }
        let node = self.detach(Child::Leaf(leaf));
        self.leaves.release(leaf);
        self.build(node, head.free_bits, &mut keys, &mut [0; CAPACITY]);
    }

    /// Removes a leaf if it is empty or its neighbour can take its items, and says whether it did.
    fn merge(&mut self, leaf: usize) -> bool {
        let occupied = self.leaves[leaf].occupied;
        let neighbour = self.neighbour_with_room(leaf);
        if occupied != 0 && neighbour.is_none() {
            return false;
        }
        let node = self.detach(Child::Leaf(leaf));
        if let Some((neighbour, free_bits)) = neighbour {
            set_bits_64(occupied).for_each(|lane| self.prefetch_bounds(self.leaves[leaf].slots[lane]));
            self.detach(Child::Leaf(neighbour));
            self.leaves[neighbour].head.free_bits = free_bits;
            self.attach(Child::Leaf(neighbour), node);
            for lane in set_bits_64(occupied) {
                let slot = self.leaves[leaf].slots[lane];
                self.put(neighbour, slot, &self.item(slot));
            }
        }
        self.leaves.release(leaf);
        self.refit_nodes(Some(node));
        if node != ROOT && self.nodes[node].head.occupied.is_power_of_two() {
            self.skip(node);
        }
        true
    }

    /// The one other child in the smallest run of cells that a leaf shares, and that run's free bits.
    fn neighbour_with_room(&self, at: usize) -> Option<(usize, u8)> {
        let (leaf, Head { parent, lane, .. }) = (&self.leaves[at], self.leaves[at].head);
        let node = &self.nodes[parent as usize];
        let (others, bits) = (1..=CELL_BITS).find_map(|bits| {
            let others = node.head.occupied & !(1 << lane) & mask_of(&cells(lane.into(), bits));
            (others != 0).then_some((others, bits))
        })?;
        let Child::Leaf(neighbour) = node.child(others.trailing_zeros() as usize) else { return None };
        (others.is_power_of_two() && self.leaves[neighbour].len() + leaf.len() <= MERGED)
            .then_some((neighbour, node.cell_bits() + bits))
    }

    /// Replaces a node by its only child.
    fn skip(&mut self, node: usize) {
        let child = self.nodes[node].child(self.nodes[node].head.occupied.trailing_zeros() as usize);
        let parent = self.detach(Child::Node(node));
        if let Child::Leaf(leaf) = child {
            self.leaves[leaf].head.free_bits = self.nodes[parent].cell_bits();
        }
        self.attach(child, parent);
        self.nodes.release(node);
    }

    pub(super) fn attach(&mut self, child: Child, at: usize) {
        let (head, node) = (*self.head(child), &mut self.nodes[at]);
        let (Child::Node(link) | Child::Leaf(link)) = child;
        let cells = node.cells_of(&head);
        let lane = cells.start;
        node.set(lane, &head.bounds);
        node.head.occupied |= 1 << lane;
        if matches!(child, Child::Leaf(_)) {
            node.head.leaves |= mask_of(&cells);
        }
        node.links[cells].fill(link as u32);
        *self.head_mut(child) = Head { parent: at as u32, lane: lane as u8, ..head };
    }

    /// Returns the node that the child hung from.
    fn detach(&mut self, child: Child) -> usize {
        let head = *self.head(child);
        let node = &mut self.nodes[head.parent as usize];
        let cells = node.cells_of(&head);
        node.head.occupied &= !mask_of(&cells);
        node.head.leaves &= !mask_of(&cells);
        node.links[cells].fill(NONE);
        head.parent as usize
    }

    #[inline]
    pub(super) fn head(&self, child: Child) -> &Head {
        match child {
            Child::Node(node) => &self.nodes[node].head,
            Child::Leaf(leaf) => &self.leaves[leaf].head,
        }
    }

    #[inline]
    fn head_mut(&mut self, child: Child) -> &mut Head {
        match child {
            Child::Node(node) => &mut self.nodes[node].head,
            Child::Leaf(leaf) => &mut self.leaves[leaf].head,
        }
    }
}
