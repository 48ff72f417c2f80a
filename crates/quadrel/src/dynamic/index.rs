//! The tree without the caller's values: slots, handles and the three edits.

use fearless_simd::Level;
use glam::{DVec3, Vec3A};

use super::keying::{Box32, Keying, Spread};
use super::leaf::{CAPACITY, Leaf};
use super::node::{NONE, Node};
use super::pool::{Pool, bytes, reserve};
use crate::error::require;
use crate::memory::prefetch;
use crate::{Aabb, Error, Result};

/// The bits that number a slot, a leaf or a node.
pub(super) const SLOT_BITS: u32 = 26;
/// The most items. There are no more leaves or nodes than that, so a leaf and a lane fit in 32 bits.
pub(super) const MAX_ITEMS: usize = 1 << SLOT_BITS;
/// An item that leaves its leaf's room widens it for this many more such moves...
const MOVES_AHEAD: f32 = 32.0;
/// ...but by at most this share of the leaf's side, since queries must try the leaf all over its room.
const ROOM_SHARE: f32 = 1.0 / 32.0;
/// A leaf is measured again after this many moves beyond its room.
const MAX_WEAR: u8 = 64;
/// How many items are looked at to judge the keying.
const SAMPLE: usize = 64;
/// The keying is judged after this many filings, or fewer in a small tree and more in a large one.
const REVIEW_INTERVAL: usize = 2048;
/// How many times in a row the items may be filed anew. A crowd on its way to a far place needs four.
const MOST_REFILINGS: usize = 5;

/// Names an item for as long as it is in the tree that gave the handle out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle {
    slot: u32,
    generation: u32,
}

impl Handle {
    /// A small number that no other item in the tree has, for arrays that run beside it. An item
    /// inserted after this one is removed may get the same.
    #[inline]
    pub fn index(self) -> usize {
        self.slot as usize
    }

    /// The handle as a number, for a physics body's user data or a script. It is never zero.
    #[inline]
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.slot)
    }

    /// The handle that [`to_bits`](Self::to_bits) gave a number for. One that names no item is stale.
    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self { slot: bits as u32, generation: (bits >> 32) as u32 }
    }
}

/// The state of a slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// Odd while the slot is in use.
    generation: u32,
    /// The item's leaf and lane; of a free slot, the next free one.
    place: u32,
}

impl Entry {
    #[inline]
    pub fn is_live(self) -> bool {
        self.generation % 2 == 1
    }

    #[inline]
    pub fn place(self) -> (usize, usize) {
        (self.place as usize / CAPACITY, self.place as usize % CAPACITY)
    }

    #[inline]
    pub fn set_place(&mut self, leaf: usize, lane: usize) {
        self.place = (leaf * CAPACITY + lane) as u32;
    }
}

#[derive(Clone, Debug)]
pub(super) struct Index {
    pub simd: Level,
    pub keying: Keying,
    pub nodes: Pool<Node>,
    pub leaves: Pool<Leaf>,
    /// By slot.
    pub entries: Vec<Entry>,
    /// By slot, as the caller gave them.
    pub bounds: Vec<Aabb>,
    free_slot: u32,
    pub len: usize,
    /// Items to file before the keying is judged again.
    until_review: usize,
    /// Items filed anew for a change of keying, less those that edits have filed since.
    refiled: usize,
}

impl Index {
    pub fn new(keying: Keying, until_review: usize) -> Self {
        let mut index = Self {
            simd: Level::new(),
            keying,
            nodes: Pool::EMPTY,
            leaves: Pool::EMPTY,
            entries: Vec::new(),
            bounds: Vec::new(),
            free_slot: NONE,
            len: 0,
            until_review,
            refiled: 0,
        };
        index.unfile_all();
        index
    }

    /// Makes room for this many items in all.
    pub fn reserve(&mut self, items: usize) {
        reserve(&mut self.entries, items);
        reserve(&mut self.bounds, items);
        // About 40 items share a leaf, and 7 leaves a node.
        self.leaves.reserve(items / 32);
        self.nodes.reserve(items / 160);
    }

    pub fn bytes(&self) -> usize {
        self.nodes.bytes() + self.leaves.bytes() + bytes(&self.entries) + bytes(&self.bounds)
    }

    #[inline]
    pub fn entry(&self, handle: Handle) -> Option<Entry> {
        let entry = *self.entries.get(handle.index())?;
        (entry.generation == handle.generation && entry.is_live()).then_some(entry)
    }

    #[inline]
    fn place(&self, handle: Handle) -> Result<(usize, usize)> {
        let Some(entry) = self.entry(handle) else { return Err(Error::StaleHandle) };
        Ok(entry.place())
    }

    /// The handle of the item in a slot.
    #[inline]
    pub fn handle(&self, slot: u32) -> Handle {
        Handle { slot, generation: self.entries[slot as usize].generation }
    }

    /// The box of the item in a slot.
    #[inline]
    pub fn item(&self, slot: u32) -> Box32 {
        self.keying.rounded(&self.bounds[slot as usize])
    }

    #[inline(always)]
    pub fn prefetch_bounds(&self, slot: u32) {
        let bounds = self.bounds.as_ptr().wrapping_add(slot as usize);
        // They may lie across two cache lines.
        prefetch(bounds, 1);
        prefetch(bounds.wrapping_byte_add(size_of::<Aabb>() - 1), 1);
    }

    /// Starts loading what a move of the item in a slot, if any, will write.
    #[inline]
    pub fn prefetch_place(&self, slot: usize) {
        let Some((leaf, lane)) = self.entries.get(slot).map(|entry| entry.place()) else { return };
        let Some(leaf) = self.leaves.get(leaf) else { return };
        prefetch(&raw const leaf.room, 1);
        prefetch(leaf.group_of(lane), size_of_val(leaf.group_of(lane)));
    }

    #[inline]
    pub fn insert(&mut self, bounds: &Aabb) -> Result<Handle> {
        let handle = self.take_slot(bounds)?;
        self.file(handle.slot, &self.keying.rounded(bounds));
        self.count_filings(1);
        Ok(handle)
    }

    /// Gives an item a slot, and leaves it to be filed or released.
    #[inline(always)]
    pub fn take_slot(&mut self, bounds: &Aabb) -> Result<Handle> {
        check(bounds)?;
        let mut slot = self.free_slot;
        if slot == NONE {
            require!(self.entries.len() < MAX_ITEMS, "a dynamic tree holds at most {MAX_ITEMS} items");
            slot = self.entries.len() as u32;
            reserve(&mut self.entries, slot as usize + 1);
            reserve(&mut self.bounds, slot as usize + 1);
            self.entries.push(Entry { generation: 1, place: NONE });
            self.bounds.push(*bounds);
        } else {
            let entry = &mut self.entries[slot as usize];
            (self.free_slot, entry.generation) = (entry.place, entry.generation + 1);
            self.bounds[slot as usize] = *bounds;
        }
        self.len += 1;
        Ok(self.handle(slot))
    }

    /// Files the items that have just taken slots.
    pub fn file_all(&mut self, handles: &[Handle]) {
        // Filing in bulk is about three times as quick, but takes the old items with it.
        if handles.len() >= (self.len / 3).max(CAPACITY) {
            self.keying = self.spread().map_or(self.keying, |spread| self.keying.fitted_to(&spread));
            self.until_review = self.review_interval();
            self.file_in_bulk();
        } else {
            handles.iter().for_each(|handle| self.file(handle.slot, &self.item(handle.slot)));
            self.count_filings(handles.len());
        }
    }

    #[inline(always)]
    pub fn move_to(&mut self, handle: Handle, bounds: &Aabb) -> Result<()> {
        let (leaf, lane) = self.place(handle)?;
        let (leaf, item) = (&mut self.leaves[leaf], self.keying.rounded(bounds));
        // Bounds that are not finite fit no room, and so meet the full check.
        if leaf.room.holds(&item) && leaf.large >> lane & 1 == 0 && !bounds.is_empty() {
            leaf.set(lane, &item);
            self.bounds[handle.index()] = *bounds;
            return Ok(());
        }
        check(bounds)?;
        let from = self.item(handle.slot);
        self.bounds[handle.index()] = *bounds;
        self.leave_room(handle.slot, from, item);
        Ok(())
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Result<()> {
        let (leaf, lane) = self.place(handle)?;
        self.unfile(leaf, lane);
        self.release_slot(handle.index());
        Ok(())
    }

    pub fn clear(&mut self) {
        (self.until_review, self.refiled) = (self.until_review.min(SAMPLE), 0);
        self.unfile_all();
        for slot in (0..self.entries.len()).rev() {
            if self.entries[slot].is_live() {
                self.release_slot(slot);
            }
        }
    }

    /// Frees the slot of an item that is not filed.
    #[inline]
    pub fn release_slot(&mut self, slot: usize) {
        let entry = &mut self.entries[slot];
        entry.generation = entry.generation.wrapping_add(1);
        // A slot that has run out of generations is retired, so that no old handle comes alive.
        if entry.generation != 0 {
            entry.place = std::mem::replace(&mut self.free_slot, slot as u32);
        }
        self.len -= 1;
    }

    /// Moves an item to another leaf, or widens its leaf's room along its way.
    fn leave_room(&mut self, slot: u32, from: Box32, to: Box32) {
        let (leaf, lane) = self.entries[slot as usize].place();
        let Leaf { head, large, .. } = &mut self.leaves[leaf];
        let has_shrunk = *large >> lane & 1 == 1 && from.longest_side() > 2.0 * to.longest_side();
        if has_shrunk || !head.covers(self.keying.key(&to, slot)) {
            self.unfile(leaf, lane);
            self.file(slot, &to);
        } else if head.wear == MAX_WEAR {
            self.refit_leaf(leaf);
        } else {
            head.wear += 1;
            let most = Vec3A::splat(
                ROOM_SHARE * self.keying.cell_side(head.free_bits).min(head.bounds.longest_side()),
            );
            let ahead = |shift: Vec3A| (shift * MOVES_AHEAD).max(-most).min(most);
            let way =
                Box32 { min: to.min + ahead(to.min - from.min), max: to.max + ahead(to.max - from.max) };
            self.settle(leaf, lane, &to, &if way.is_finite() { to.union(&way) } else { to });
        }
        self.count_filings(1);
    }

    #[inline]
    fn count_filings(&mut self, count: usize) {
        self.until_review = self.until_review.saturating_sub(count);
        if self.until_review == 0 {
            self.review_keying();
        }
    }

    /// Files all items anew if they have outgrown or left the keying. As when a `Vec` doubles, that is
    /// rare enough to add only a constant to the mean cost of an edit.
    #[cold]
    fn review_keying(&mut self) {
        self.until_review = self.review_interval();
        self.refiled = self.refiled.saturating_sub(self.until_review);
        if self.refiled >= MOST_REFILINGS * self.len {
            return;
        }
        if let Some(spread) = self.spread().filter(|spread| !self.keying.suits(spread)) {
            self.keying = self.keying.fitted_to(&spread);
            self.refiled += self.len;
            // One by one, which needs no memory.
            self.unfile_all();
            for slot in 0..self.entries.len() {
                if self.entries[slot].is_live() {
                    self.file(slot as u32, &self.item(slot as u32));
                }
            }
        }
    }

    /// Short enough that the keying is judged again before a crowd has finished moving.
    fn review_interval(&self) -> usize {
        (self.entries.len() / 16).max(self.len.min(REVIEW_INTERVAL))
    }

    /// Of a sample of the items, of which there is at least one.
    fn spread(&self) -> Option<Spread> {
        let (mut sample, mut count) = ([DVec3::ZERO; SAMPLE], 0);
        let take = |slot: usize| {
            sample[count] = self.bounds[slot].min;
            count += 1;
        };
        let (slots, is_live) = (self.entries.len(), |slot: &usize| self.entries[*slot].is_live());
        if self.len < slots / 2 {
            // The live slots may all lie together.
            (0..slots).filter(is_live).step_by(self.len.div_ceil(SAMPLE)).for_each(take);
        } else {
            let run = slots.div_ceil(SAMPLE);
            let first_live = |start: usize| (start..slots.min(start + run)).find(is_live);
            (0..slots).step_by(run).filter_map(first_live).for_each(take);
        }
        Spread::of(&mut sample[..count])
    }
}

#[inline(always)]
pub(super) fn check(bounds: &Aabb) -> Result<()> {
    // The message shows copies. A borrow would put the bounds in memory, which slows moves by half.
    require!(
        bounds.min.is_finite() && bounds.max.is_finite() && !bounds.is_empty(),
        "bounds must be finite with min at most max, not {:?} to {:?}",
        bounds.min.to_array(),
        bounds.max.to_array()
    );
    Ok(())
}
