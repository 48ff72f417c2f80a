//! The tiles of an opened terrain that are in memory, and the budget that bounds them.
//!
//! A thread that needs room takes the memory of a tile that nobody is using, chosen by the clock
//! rule. If there is none, it waits for a running query or load to end; those never wait for the
//! cache themselves. Only tiles that callers hold on to can push the cache past its budget.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use fearless_simd::Level;
use glam::UVec2;

use super::region::Region;
use super::source::UpperTree;
use super::tree::Tree;
use super::{MemoryUse, TileId};
use crate::Result;

pub(super) struct Cache {
    budget: usize,
    tile_bytes: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// `None` while a thread loads the tile.
    tiles: HashMap<TileId, Option<Entry>>,
    /// The loaded tiles, next to be evicted first.
    clock: VecDeque<TileId>,
    reserved: usize,
    /// How many [`Turn`]s there are.
    working: usize,
    /// How many threads wait for a change.
    waiting: usize,
    loads: u64,
}

struct Entry {
    region: Arc<Region>,
    /// Whether it was used since the clock last passed it.
    used: bool,
}

/// One thread's load or brief use of a tile, for whose end others may wait.
struct Turn<'a> {
    cache: &'a Cache,
    /// The tile that this turn has yet to load; forgotten if that fails or panics.
    loading: Option<TileId>,
}

/// A part of a terrain's memory budget, given back when this is dropped.
#[must_use = "the bytes are given back when the reservation is dropped"]
pub struct Reservation(pub(super) Option<(Arc<Cache>, usize)>);

impl Cache {
    pub fn new(budget: usize) -> Self {
        // The allocator's rounding to pages and the bookkeeping come on top of a tile's own bytes.
        let tile_bytes = Region::bytes(UVec2::ONE) as usize + 4096;
        Self { budget, tile_bytes, state: Mutex::default(), changed: Condvar::new() }
    }

    pub fn memory(&self) -> MemoryUse {
        let state = self.lock();
        MemoryUse { budget_bytes: Some(self.budget), bytes: self.used(&state), tile_loads: state.loads }
    }

    /// How many tiles fit beside what is reserved.
    pub fn capacity(&self) -> usize {
        (self.budget - UpperTree::BYTES - self.lock().reserved) / self.tile_bytes
    }

    /// Lends a tile, loaded if need be, to `work`, which must be brief and must not use the cache.
    pub fn with_tile<T>(
        &self,
        id: TileId,
        tree: &UpperTree,
        simd: Level,
        work: impl FnOnce(&Arc<Region>) -> T,
    ) -> Result<T> {
        let (mut turn, found) = self.claim(id);
        let region = match found {
            Ok(region) => region,
            Err(spare) => {
                let region = load(id, tree, simd, spare)?;
                let mut state = self.lock();
                state.tiles.insert(id, Some(Entry { region: region.clone(), used: true }));
                state.clock.push_back(id);
                state.loads += 1;
                turn.loading = None;
                self.notify(&state);
                region
            }
        };
        // The region is dropped before the turn, so whoever wakes finds it free.
        Ok(work(&region))
    }

    /// The tile, or else the duty to load it and perhaps an evicted tile's memory to load it into.
    fn claim(&self, id: TileId) -> (Turn<'_>, Result<Arc<Region>, Option<Arc<Region>>>) {
        let mut state = self.lock();
        let found = loop {
            match state.tiles.get_mut(&id) {
                Some(Some(entry)) => {
                    entry.used = true;
                    break Ok(entry.region.clone());
                }
                Some(None) => {}
                None => {
                    let (fits, spare) = self.make_room(&mut state, self.tile_bytes);
                    if fits || state.working == 0 {
                        state.tiles.insert(id, None);
                        break Err(spare);
                    }
                }
            }
            state = self.wait(state);
        };
        state.working += 1;
        (Turn { cache: self, loading: found.is_err().then_some(id) }, found)
    }

    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let most = (self.budget / 4 * 3).min(self.budget - UpperTree::BYTES - self.tile_bytes);
        let mut state = self.lock();
        while bytes <= most - state.reserved {
            if self.make_room(&mut state, bytes).0 {
                state.reserved += bytes;
                return Some(Reservation(Some((self.clone(), bytes))));
            }
            if state.working == 0 {
                break;
            }
            state = self.wait(state);
        }
        None
    }

    /// Evicts tiles until `bytes` more fit. Returns whether they do, and the last tile evicted.
    fn make_room(&self, state: &mut State, bytes: usize) -> (bool, Option<Arc<Region>>) {
        let mut spare = None;
        while self.used(state) + bytes > self.budget {
            let Some(evicted) = state.evict() else { return (false, spare) };
            spare = Some(evicted);
        }
        (true, spare)
    }

    fn used(&self, state: &State) -> usize {
        UpperTree::BYTES + state.reserved + state.tiles.len() * self.tile_bytes
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        state.waiting += 1;
        state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state
    }

    /// Waking nobody would still cost a system call.
    fn notify(&self, state: &State) {
        if state.waiting > 0 {
            self.changed.notify_all();
        }
    }
}

impl State {
    fn evict(&mut self) -> Option<Arc<Region>> {
        // One round clears the marks of use, and the next finds any tile that nobody holds.
        for _ in 0..2 * self.clock.len() {
            let id = self.clock.pop_front()?;
            let entry = self.tiles.get_mut(&id)?.as_mut()?;
            if !std::mem::take(&mut entry.used) && Arc::strong_count(&entry.region) == 1 {
                return self.tiles.remove(&id)?.map(|entry| entry.region);
            }
            self.clock.push_back(id);
        }
        None
    }
}

fn load(id: TileId, tree: &UpperTree, simd: Level, spare: Option<Arc<Region>>) -> Result<Arc<Region>> {
    let cells = id.node().cells().within(tree.cells());
    let mut shared = spare.map_or_else(|| Region::new(cells).map(Arc::new), Ok)?;
    let region = Arc::get_mut(&mut shared).expect("nobody holds a new or an evicted tile");
    region.cells = cells;
    tree.source.read_tile(id, &mut region.tiles[0])?;
    region.pyramid.bands().for_each(|mut band| band.summarise(simd, &region.tiles[0], 0));
    region.finish()?;
    Ok(shared)
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.cache.lock();
        if let Some(id) = self.loading {
            state.tiles.remove(&id);
        }
        state.working -= 1;
        self.cache.notify(&state);
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Reservation")
            .field("bytes", &self.0.as_ref().map_or(0, |(_, bytes)| *bytes))
            .finish()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some((cache, bytes)) = &self.0 {
            let mut state = cache.lock();
            state.reserved -= bytes;
            cache.notify(&state);
        }
    }
}
