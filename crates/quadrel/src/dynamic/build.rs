//! Nodes and leaves made top-down from the keys of their items: for a whole array, or for a full leaf.

use super::index::Index;
use super::keying::Box32;
use super::leaf::{CAPACITY, Leaf, Ruler};
use super::node::{CELL_BITS, Child, Node, ROOT, differing_bits};
use crate::memory::with_huge_pages;

/// The most items in a new leaf, which so has a free lane.
const FILL: usize = CAPACITY - 1;

impl Index {
    /// Files every item anew.
    pub(super) fn file_in_bulk(&mut self) {
        let mut keys = with_huge_pages(Vec::with_capacity(2 * self.len));
        let live = (0..).zip(&self.entries).filter(|(_, entry)| entry.is_live());
        keys.extend(live.map(|(slot, _)| self.keying.key(&self.item(slot), slot)));
        keys.resize(2 * self.len, 0);
        let (keys, spare) = keys.split_at_mut(self.len);
        self.unfile_all();
        self.nodes[ROOT].head.bounds = self.build(ROOT, 128, keys, spare);
    }

    /// Hangs items from a node, in empty cells that their keys share but for `free_bits`, and returns
    /// their bounds. `spare` is as long as `keys`.
    pub(super) fn build(
        &mut self,
        node: usize,
        free_bits: u8,
        keys: &mut [u128],
        spare: &mut [u128],
    ) -> Box32 {
        sort(keys, spare);
        self.build_sorted(node, free_bits, keys, keys.len())
    }

    /// Takes the first `count` keys; the rest come next.
    fn build_sorted(&mut self, node: usize, free_bits: u8, keys: &[u128], count: usize) -> Box32 {
        let (ours, next) = keys.split_at(count);
        let child = if count <= FILL {
            next.iter().take(count).for_each(|&key| self.prefetch_bounds(key as u32));
            let leaf = self.leaves.add(Leaf::new(ours[0], free_bits));
            self.fill(leaf, ours.iter().map(|&key| key as u32));
            Child::Leaf(leaf)
        } else {
            let bits = differing_bits(ours[0] ^ ours[count - 1]);
            if bits > self.nodes[node].cell_bits() {
                let half = ours.partition_point(|key| key >> (bits - 1) & 1 == 0);
                let low = self.build_sorted(node, bits - 1, keys, half);
                return low.union(&self.build_sorted(node, bits - 1, &keys[half..], count - half));
            }
            let below = self.nodes.add(Node::new(ours[0], bits.next_multiple_of(CELL_BITS)));
            self.nodes[below].head.bounds = self.build_sorted(below, bits, keys, count);
            Child::Node(below)
        };
        self.attach(child, node);
        self.head(child).bounds
    }

    /// Makes these a leaf's only items, and measures it around them. Its parent does not hear of it.
    pub(super) fn fill(&mut self, at: usize, slots: impl Iterator<Item = u32>) {
        let (leaf, mut items, mut count) = (&mut self.leaves[at], [Box32::EMPTY; CAPACITY], 0);
        let small = self.keying.small_size(leaf.head.free_bits);
        let (mut bounds, mut room, mut large) = (Box32::EMPTY, Box32::EMPTY, 0);
        for (lane, slot) in (0..CAPACITY).zip(slots) {
            let item = self.keying.rounded(&self.bounds[slot as usize]);
            self.entries[slot as usize].set_place(at, lane);
            (items[lane], leaf.slots[lane], count) = (item, slot, lane + 1);
            if item.is_no_larger_than(small) {
                room = room.union(&item);
            } else {
                (bounds, large) = (bounds.union(&item), large | 1 << lane);
            }
        }
        (leaf.head.bounds, leaf.head.wear) = (bounds.union(&room).padded(), 0);
        (leaf.room, leaf.ruler) = (room, Ruler::around(&leaf.head.bounds));
        (leaf.occupied, leaf.large) = (u64::MAX >> (CAPACITY - count), large);
        items[..count].iter().enumerate().for_each(|(lane, item)| leaf.set(lane, item));
    }
}

/// A radix sort from the highest bit down, which leaves runs that fit in a leaf as they are.
fn sort(keys: &mut [u128], spare: &mut [u128]) {
    const MAX_BITS: u8 = 8;
    if keys.len() <= FILL {
        return;
    }
    let differing = differing_bits(keys.iter().fold(0, |difference, key| difference | key ^ keys[0]));
    let bits = (keys.len().ilog2() as u8 - 3).min(MAX_BITS).min(differing);
    let digit = |key: u128| (key >> (differing - bits)) as usize & ((1 << bits) - 1);
    let ends = &mut [0_u32; 1 << MAX_BITS][..1 << bits];
    keys.iter().for_each(|&key| ends[digit(key)] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &key in &*keys {
        let end = &mut ends[digit(key)];
        spare[*end as usize] = key;
        *end += 1;
    }
    keys.copy_from_slice(&spare[..keys.len()]);
    ends.iter().fold(0, |start, &end| {
        sort(&mut keys[start..end as usize], spare);
        end as usize
    });
}
