//! A quadtree of items that come, move and go.
//!
//! Each item is filed once, by its centre on the ground, and the 3D bounds of its leaf and nodes grow
//! to hold it. Nodes hold `f32` boxes and leaves 16-bit ones; whatever those leave in doubt is decided
//! in `f64` on the bounds that the caller gave.

mod build;
mod index;
mod keying;
mod leaf;
mod node;
mod pairs;
mod pool;
mod probe;
mod query;
mod search;
mod shape;
#[cfg(test)]
mod tests;
mod view;
mod walk;

use glam::DVec3;
pub use index::Handle;
pub use query::Found;

use self::index::{Index, check};
use self::keying::Keying;
use self::node::Head;
use crate::geometry::lanes::LANES;
use crate::memory::prefetch;
use crate::simd::Level;
use crate::{Aabb, Axis, Error, Result};

/// Items with bounds and a value of type `T`, by stable handle.
///
/// Queries take `&self`, so many threads can ask at once. Once the tree has been as large as it is,
/// only [`insert_many`](Self::insert_many) allocates.
///
/// ```
/// use quadrel::glam::DVec3;
/// use quadrel::{Aabb, Axis, DynamicTree};
///
/// let mut tree = DynamicTree::new(Axis::Z);
/// let cube = Aabb::new(DVec3::ZERO, DVec3::ONE);
/// let cart = tree.insert(cube, "cart")?;
/// tree.insert(cube.translated(DVec3::X * 10.0), "tower")?;
/// tree.move_to(cart, cube.translated(DVec3::X * 20.0))?;
///
/// let found = tree.nearest(DVec3::ZERO).expect("the tree has items");
/// assert_eq!((tree.get(found.handle), found.distance), (Some(&"tower"), 10.0));
///
/// assert_eq!(tree.remove(cart)?, "cart");
/// assert!(tree.remove(cart).is_err());
/// # Ok::<(), quadrel::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DynamicTree<T> {
    index: Index,
    /// By slot.
    values: Vec<Option<T>>,
}

impl<T> DynamicTree<T> {
    /// The most items that a tree holds.
    pub const MAX_ITEMS: usize = index::MAX_ITEMS;

    /// An empty tree in the plane across `up`. It finds its place and size from its items.
    pub fn new(up: Axis) -> Self {
        Self { index: Index::new(Keying::new(up, DVec3::ZERO, 0.0), LANES), values: Vec::new() }
    }

    /// An empty tree that expects its items within `bounds`, and grows for those outside.
    pub fn with_bounds(up: Axis, bounds: Aabb) -> Result<Self> {
        check(&bounds)?;
        let (centre, reach) = (bounds.min / 2.0 + bounds.max / 2.0, bounds.size().max_element() / 2.0);
        // The first few items say less about the rest than the caller's bounds do.
        Ok(Self { index: Index::new(Keying::new(up, centre, reach), 1024), values: Vec::new() })
    }

    /// The same tree, using another of the processor's [instruction sets](crate::simd::levels).
    #[doc(hidden)]
    pub fn with_simd(mut self, level: Level) -> Self {
        self.index.simd = level;
        self
    }

    /// The axis that the tree ignores.
    pub fn up(&self) -> Axis {
        self.index.keying.up
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.index.len
    }

    /// Whether there is no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that the tree has set aside, without any that its values own.
    pub fn bytes(&self) -> usize {
        self.index.bytes() + pool::bytes(&self.values)
    }

    /// Sets memory aside for this many more items.
    pub fn reserve(&mut self, items: usize) {
        let items = self.len().saturating_add(items).min(Self::MAX_ITEMS);
        self.index.reserve(items);
        pool::reserve(&mut self.values, items);
    }

    /// Adds an item. Bounds that are not finite, or whose `min` exceeds their `max`, are refused.
    #[inline]
    pub fn insert(&mut self, bounds: Aabb, value: T) -> Result<Handle> {
        let handle = self.index.insert(&bounds)?;
        self.store(handle, value);
        Ok(handle)
    }

    /// Adds items and returns their handles, in order. If one is refused, none is added.
    /// From half as many as the tree holds, this is two to three times as quick as single calls.
    pub fn insert_many(&mut self, items: impl IntoIterator<Item = (Aabb, T)>) -> Result<Vec<Handle>> {
        let items = items.into_iter();
        self.reserve(items.size_hint().0);
        let handles = Vec::with_capacity(items.size_hint().0.min(Self::MAX_ITEMS));
        let mut unfiled = Unfiled { tree: self, handles };
        for (position, (bounds, value)) in items.enumerate() {
            let refused = |error| Error::Invalid(format!("item {position}: {error}"));
            let handle = unfiled.tree.index.take_slot(&bounds).map_err(refused)?;
            unfiled.tree.store(handle, value);
            unfiled.handles.push(handle);
        }
        unfiled.tree.index.file_all(&unfiled.handles);
        Ok(std::mem::take(&mut unfiled.handles))
    }

    #[inline]
    fn store(&mut self, handle: Handle, value: T) {
        match self.values.get_mut(handle.index()) {
            Some(slot) => *slot = Some(value),
            None => {
                pool::reserve(&mut self.values, handle.index() + 1);
                self.values.push(Some(value));
            }
        }
    }

    /// Gives an item new bounds, of any place and size. After an error it is as it was.
    #[inline]
    pub fn move_to(&mut self, handle: Handle, bounds: Aabb) -> Result<()> {
        self.index.move_to(handle, &bounds)
    }

    /// Moves items in order, up to the first that fails.
    pub fn move_many(&mut self, moves: impl IntoIterator<Item = (Handle, Aabb)>) -> Result<()> {
        /// How many slots ahead a leaf is asked for, since items mostly move in the order they came in.
        const AHEAD: usize = 12;
        moves.into_iter().try_for_each(|(handle, bounds)| {
            self.index.prefetch_place(handle.index() + AHEAD);
            self.move_to(handle, bounds)
        })
    }

    /// Takes an item out and returns its value. Its handle is stale from then on.
    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.index.remove(handle)?;
        Ok(self.values[handle.index()].take().expect(HAS_VALUE))
    }

    /// Removes items in order, up to the first stale handle.
    pub fn remove_many(&mut self, handles: &[Handle]) -> Result<()> {
        /// How many removals ahead an entry is asked for; its leaf follows halfway.
        const AHEAD: usize = 16;
        for (at, &handle) in handles.iter().enumerate() {
            if let Some(later) = handles.get(at + AHEAD) {
                prefetch(self.index.entries.as_ptr().wrapping_add(later.index()), 1);
                prefetch(self.values.as_ptr().wrapping_add(later.index()), 1);
                if let Some(entry) = self.index.entries.get(handles[at + AHEAD / 2].index()) {
                    prefetch(self.index.leaves.as_ptr().wrapping_add(entry.place().0), 2 * size_of::<Head>());
                }
            }
            self.remove(handle)?;
        }
        Ok(())
    }

    /// Removes every item, and keeps the memory.
    pub fn clear(&mut self) {
        self.index.clear();
        self.values.fill_with(|| None);
    }

    /// Whether a handle's item is still in the tree.
    #[inline]
    pub fn contains(&self, handle: Handle) -> bool {
        self.index.entry(handle).is_some()
    }

    /// An item's value, unless the handle is stale.
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        self.index.entry(handle)?;
        self.values[handle.index()].as_ref()
    }

    /// An item's value, to change.
    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.index.entry(handle)?;
        self.values[handle.index()].as_mut()
    }

    /// An item's bounds, exactly as they were given.
    #[inline]
    pub fn bounds_of(&self, handle: Handle) -> Option<Aabb> {
        self.contains(handle).then(|| self.index.bounds[handle.index()])
    }

    /// Every item, in the order of [`Handle::index`].
    pub fn iter(&self) -> impl Iterator<Item = (Handle, &Aabb, &T)> {
        let slots = (0..).zip(&self.index.bounds).zip(&self.values);
        slots.filter_map(|((slot, bounds), value)| Some((self.index.handle(slot), bounds, value.as_ref()?)))
    }

    /// The value of an item that is known to be in the tree.
    #[inline]
    fn value(&self, handle: Handle) -> &T {
        self.values[handle.index()].as_ref().expect(HAS_VALUE)
    }
}

const HAS_VALUE: &str = "a slot in use has a value";

/// Items that have slots but are not filed yet. An error or a panic takes them out again.
struct Unfiled<'a, T> {
    tree: &'a mut DynamicTree<T>,
    handles: Vec<Handle>,
}

impl<T> Drop for Unfiled<'_, T> {
    fn drop(&mut self) {
        for handle in self.handles.iter().rev() {
            self.tree.index.release_slot(handle.index());
            self.tree.values[handle.index()] = None;
        }
    }
}
