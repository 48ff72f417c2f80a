//! Decoded blocks, shared by all the files of one source under one limit.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use lru::LruCache;

/// Blocks that a reader has passed are kept up to this many bytes, for threads that lag behind.
const PASSED_BYTES: usize = 8 << 20;
/// What an entry costs beside its pixels.
const ENTRY_BYTES: usize = 160;

/// A file's number and a block's number.
pub(super) type Key = (u64, usize);

/// A block, decoded by the first thread that needs it while the others wait.
pub(super) struct Entry {
    pub pixels: OnceLock<Result<Vec<u8>, String>>,
    bytes: usize,
}

/// Entries, of which the least recently used goes first.
struct Shelf {
    entries: LruCache<Key, Arc<Entry>>,
    bytes: usize,
}

impl Shelf {
    fn new() -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0 }
    }

    fn take(&mut self, key: Key) -> Option<Arc<Entry>> {
        self.entries.pop(&key).inspect(|entry| self.bytes -= entry.bytes)
    }

    fn put(&mut self, key: Key, entry: Arc<Entry>) {
        self.bytes += entry.bytes;
        self.entries.put(key, entry);
    }

    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some((_, entry)) = self.entries.pop_lru()
        {
            self.bytes -= entry.bytes;
        }
    }
}

/// Blocks that a reader going east and south will need again are kept apart from those that it has
/// passed. The latter go early, so one pass over a file holds only a row of blocks, however high
/// the limit.
pub(crate) struct Cache {
    limit: usize,
    files: AtomicU64,
    /// The blocks ahead, and those passed.
    shelves: Mutex<[Shelf; 2]>,
}

impl Cache {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, files: AtomicU64::new(0), shelves: Mutex::new([Shelf::new(), Shelf::new()]) })
    }

    /// The most bytes that are kept.
    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// A number that no other file has.
    pub(super) fn register(&self) -> u64 {
        self.files.fetch_add(1, Ordering::Relaxed)
    }

    /// A block's entry. A missing one is made, with room for `bytes`, if `admit` agrees.
    pub(super) fn entry(
        &self,
        key: Key,
        bytes: usize,
        is_passed: bool,
        admit: impl FnOnce() -> bool,
    ) -> Option<Arc<Entry>> {
        let [ahead, passed] = &mut *self.shelves.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = ahead.take(key).or_else(|| passed.take(key)).or_else(|| {
            admit().then(|| {
                let bytes = bytes + ENTRY_BYTES;
                let room = self.limit.saturating_sub(bytes);
                passed.shrink_to(room.saturating_sub(ahead.bytes).min(PASSED_BYTES));
                ahead.shrink_to(room - passed.bytes);
                Arc::new(Entry { pixels: OnceLock::new(), bytes })
            })
        })?;
        if is_passed { passed } else { ahead }.put(key, entry.clone());
        Some(entry)
    }

    /// Drops an entry, so that a block that failed is tried again.
    pub(super) fn forget(&self, key: Key) {
        for shelf in &mut *self.shelves.lock().unwrap_or_else(PoisonError::into_inner) {
            shelf.take(key);
        }
    }
}
