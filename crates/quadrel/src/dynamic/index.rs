//! The tree without the caller's values: slots, handles and the three edits.

use fearless_simd::Level;
use glam::{DVec3, Vec3, Vec3A};

use super::block::{Block, Head, NONE};
use super::grid::{Grid, GridBox};
use crate::error::require;
use crate::geometry::lanes::LANES;
use crate::memory::with_huge_pages;
use crate::{Aabb, Error, Result};

/// The most items; blocks, of which there are fewer than two for each, then have 32-bit places.
pub(super) const MAX_ITEMS: usize = 1 << 27;
/// A moving item's box in the tree reaches this many of its steps ahead...
const STEPS_AHEAD: f32 = 32.0;
/// ...but at most this share of its leaf's longest side, since queries must try it all over that box.
const LEAF_SHARE: f32 = 0.15;
/// How many items are looked at to judge the grid.
const SAMPLE: usize = 64;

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
}

/// One slot for an item.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub(super) struct Entry {
    pub bounds: Aabb,
    /// Odd while the slot is in use.
    generation: u32,
    /// The item's leaf and lane; of a free slot, the next free one.
    place: u32,
    /// The longest side of the item's box in its leaf.
    size: f32,
}

impl Entry {
    #[inline]
    pub fn is_live(&self) -> bool {
        self.generation % 2 == 1
    }

    #[inline]
    pub fn handle(&self, slot: u32) -> Handle {
        Handle { slot, generation: self.generation }
    }

    #[inline]
    pub fn place(&self) -> (usize, usize) {
        (self.place as usize / LANES, self.place as usize % LANES)
    }

    #[inline]
    pub fn set_place(&mut self, leaf: usize, lane: usize) {
        self.place = (leaf * LANES + lane) as u32;
    }
}

/// The room that an item has to move in before the tree must hear of it.
#[derive(Clone, Copy, Debug, Default)]
struct Room {
    min: Vec3,
    max: Vec3,
    /// The widest gap allowed on any side, so that an item that shrinks gets a smaller box.
    gap: f32,
}

impl Room {
    #[inline]
    fn fits(&self, item: &GridBox) -> bool {
        let (below, above) = (item.min - Vec3A::from(self.min), Vec3A::from(self.max) - item.max);
        let within = |gap: Vec3A| gap.cmpge(Vec3A::ZERO) & gap.cmple(Vec3A::splat(self.gap));
        (within(below) & within(above)).all()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Index {
    pub level: Level,
    pub grid: Grid,
    pub blocks: Vec<Block>,
    pub heads: Vec<Head>,
    pub free_block: u32,
    pub entries: Vec<Entry>,
    rooms: Vec<Room>,
    free_slot: u32,
    pub len: usize,
    /// Items to file before the grid is judged again.
    until_review: usize,
}

impl Index {
    pub fn new(grid: Grid, until_review: usize) -> Self {
        let mut index = Self {
            level: Level::new(),
            grid,
            blocks: Vec::new(),
            heads: Vec::new(),
            free_block: NONE,
            entries: Vec::new(),
            rooms: Vec::new(),
            free_slot: NONE,
            len: 0,
            until_review,
        };
        index.clear_blocks();
        index
    }

    pub fn reserve(&mut self, items: usize) {
        let slots = (self.len + items).saturating_sub(self.entries.len());
        reserve(&mut self.entries, slots);
        reserve(&mut self.rooms, slots);
        // About 11 items share a leaf, and 7 leaves a node.
        let blocks = ((self.len + items) / 8).saturating_sub(self.blocks.len());
        reserve(&mut self.blocks, blocks);
        reserve(&mut self.heads, blocks);
    }

    #[inline]
    pub fn entry(&self, handle: Handle) -> Result<&Entry> {
        match self.entries.get(handle.index()) {
            Some(entry) if entry.generation == handle.generation => Ok(entry),
            _ => Err(Error::StaleHandle),
        }
    }

    pub fn insert(&mut self, bounds: &Aabb) -> Result<Handle> {
        check(bounds)?;
        if self.free_slot == NONE {
            require!(self.entries.len() < MAX_ITEMS, "a dynamic tree holds at most {MAX_ITEMS} items");
            self.free_slot = self.entries.len() as u32;
            reserve(&mut self.entries, 1);
            reserve(&mut self.rooms, 1);
            self.entries.push(Entry { bounds: *bounds, generation: 0, place: NONE, size: 0.0 });
            self.rooms.push(Room::default());
        }
        let slot = self.free_slot;
        let entry = &mut self.entries[slot as usize];
        (entry.bounds, entry.generation) = (*bounds, entry.generation + 1);
        let handle = entry.handle(slot);
        self.free_slot = entry.place;
        self.len += 1;
        self.file_at_rest(slot);
        self.count_filing();
        Ok(handle)
    }

    #[inline]
    pub fn move_to(&mut self, handle: Handle, bounds: &Aabb) -> Result<()> {
        self.entry(handle)?;
        // Bounds that are not finite fit no room, and so meet the full check.
        if self.rooms[handle.index()].fits(&self.grid.rounded(bounds)) && !bounds.is_empty() {
            self.entries[handle.index()].bounds = *bounds;
            return Ok(());
        }
        self.leave_room(handle.slot, bounds)
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Result<()> {
        let entry = self.entry(handle)?;
        let (leaf, lane) = entry.place();
        self.unfile(leaf, lane, entry.size);
        self.release_slot(handle.slot);
        Ok(())
    }

    pub fn clear(&mut self) {
        self.clear_blocks();
        for slot in (0..self.entries.len()).rev() {
            if self.entries[slot].is_live() {
                self.release_slot(slot as u32);
            }
        }
    }

    #[inline]
    fn release_slot(&mut self, slot: u32) {
        let entry = &mut self.entries[slot as usize];
        entry.generation = entry.generation.wrapping_add(1);
        // A slot that has run out of generations is retired, so that no old handle comes alive.
        if entry.generation != 0 {
            entry.place = std::mem::replace(&mut self.free_slot, slot);
        }
        self.len -= 1;
    }

    /// Gives an item a new room that reaches ahead along its last step.
    fn leave_room(&mut self, slot: u32, bounds: &Aabb) -> Result<()> {
        check(bounds)?;
        let entry = &mut self.entries[slot as usize];
        let ((leaf, lane), old_size) = (entry.place(), entry.size);
        let (from, to) = (self.grid.rounded(&entry.bounds), self.grid.rounded(bounds));
        entry.bounds = *bounds;
        let (low, high) = (to.min - from.min, to.max - from.max);
        let pace = low.abs().max(high.abs()).max_element();
        let steps = LEAF_SHARE * self.heads[leaf].bounds.longest_side() / pace;
        // A jump says nothing of the next step.
        let (ahead, around) = if steps >= 1.0 && (low + high).is_finite() {
            let steps = steps.min(STEPS_AHEAD);
            ((low + high) * (steps / 2.0), pace * steps / 8.0)
        } else {
            (Vec3A::ZERO, 0.0)
        };
        let filed = self.set_room(slot, &to, ahead, around);
        let key = self.grid.key(&filed, slot);
        if self.heads[leaf].covers(key) {
            self.blocks[leaf].set(lane, &filed);
            self.grow(leaf, &filed);
            self.wear(leaf, old_size);
        } else {
            self.unfile(leaf, lane, old_size);
            self.file(slot, &filed, key);
        }
        self.count_filing();
        Ok(())
    }

    /// Returns the box to file for the room.
    #[inline]
    fn set_room(&mut self, slot: u32, item: &GridBox, ahead: Vec3A, around: f32) -> GridBox {
        let min = item.min + ahead.min(Vec3A::ZERO) - around;
        let max = item.max + ahead.max(Vec3A::ZERO) + around;
        let gap = (ahead.abs().max_element() + 3.0 * around).min(f32::MAX);
        self.rooms[slot as usize] = Room { min: min.into(), max: max.into(), gap };
        let filed = GridBox { min, max }.padded();
        self.entries[slot as usize].size = filed.longest_side();
        filed
    }

    #[inline]
    fn file_at_rest(&mut self, slot: u32) {
        let bounds = self.grid.rounded(&self.entries[slot as usize].bounds);
        let filed = self.set_room(slot, &bounds, Vec3A::ZERO, 0.0);
        self.file(slot, &filed, self.grid.key(&filed, slot));
    }

    #[inline]
    fn count_filing(&mut self) {
        self.until_review -= 1;
        if self.until_review == 0 {
            self.review_grid();
        }
    }

    /// Files all items anew if they have outgrown or left the grid. As when a `Vec` doubles, that is
    /// rare enough to add only a constant to the mean cost of an edit.
    #[cold]
    fn review_grid(&mut self) {
        self.until_review = self.entries.len();
        let (mut sample, mut count) = ([DVec3::ZERO; SAMPLE], 0);
        for run in self.entries.chunks(self.entries.len().div_ceil(SAMPLE)) {
            if let Some(entry) = run.iter().find(|entry| entry.is_live()) {
                sample[count] = entry.bounds.min;
                count += 1;
            }
        }
        if let Some(grid) = self.grid.better_for(&mut sample[..count]) {
            self.grid = grid;
            self.clear_blocks();
            for slot in 0..self.entries.len() {
                if self.entries[slot].is_live() {
                    self.file_at_rest(slot as u32);
                }
            }
        }
    }
}

/// As [`Vec::reserve`], but with huge pages: edits and queries jump all over these vectors.
#[inline]
pub(super) fn reserve<T>(vector: &mut Vec<T>, more: usize) {
    if vector.capacity() - vector.len() < more {
        let mut larger = with_huge_pages(Vec::with_capacity(vector.len() + more.max(vector.len())));
        larger.append(vector);
        *vector = larger;
    }
}

#[inline]
pub(super) fn check(bounds: &Aabb) -> Result<()> {
    require!(
        bounds.min.is_finite() && bounds.max.is_finite() && !bounds.is_empty(),
        "bounds must be finite with min at most max, not {} to {}",
        bounds.min,
        bounds.max
    );
    Ok(())
}
