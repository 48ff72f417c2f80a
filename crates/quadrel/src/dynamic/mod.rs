//! A quadtree of items that come, move and go.
//!
//! Each item is filed once, by its centre on the ground, and the 3D bounds of its leaf and nodes grow
//! to hold it. The tree holds loose `f32` boxes; every answer is then decided in `f64` on the bounds
//! that the caller gave.

mod block;
mod grid;
mod index;
mod probe;
mod query;
mod shape;
#[cfg(test)]
mod tests;
mod walk;

use glam::DVec3;
pub use index::Handle;
pub use query::Found;

use self::grid::Grid;
use self::index::{Index, check};
use crate::geometry::lanes::LANES;
use crate::memory::prefetch;
use crate::simd::Level;
use crate::{Aabb, Axis, Result};

/// Items with bounds and a value of type `T`, by stable handle.
///
/// Queries take `&self`, so many threads can ask at once. Neither they nor edits allocate once the
/// tree has been as large as it is.
///
/// ```
/// use quadrel::dynamic::DynamicTree;
/// use quadrel::glam::DVec3;
/// use quadrel::{Aabb, Axis};
///
/// let mut tree = DynamicTree::new(Axis::Z);
/// let cube = Aabb::new(DVec3::ZERO, DVec3::ONE);
/// let cart = tree.insert(cube, "cart")?;
/// tree.insert(cube.translated(DVec3::X * 10.0), "tower")?;
/// tree.move_to(cart, cube.translated(DVec3::X * 20.0))?;
///
/// let mut found = Vec::new();
/// tree.nearest(DVec3::ZERO, 1, &mut found);
/// assert_eq!((*tree.get(found[0].handle)?, found[0].distance), ("tower", 10.0));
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
        Self { index: Index::new(Grid::new(up, DVec3::ZERO, 0.0), LANES), values: Vec::new() }
    }

    /// An empty tree that expects its items within `bounds`, and grows for those outside.
    pub fn with_bounds(up: Axis, bounds: Aabb) -> Result<Self> {
        check(&bounds)?;
        let (centre, reach) = (bounds.min / 2.0 + bounds.max / 2.0, bounds.size().max_element() / 2.0);
        // The first few items say less about the rest than the caller's bounds do.
        Ok(Self { index: Index::new(Grid::new(up, centre, reach), 1024), values: Vec::new() })
    }

    /// The same tree, using another of the processor's [instruction sets](crate::simd::levels).
    pub fn with_simd(mut self, level: Level) -> Self {
        self.index.level = level;
        self
    }

    /// The axis that the tree ignores.
    pub fn up(&self) -> Axis {
        self.index.grid.up
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.index.len
    }

    /// Whether there is no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Sets memory aside for this many more items.
    pub fn reserve(&mut self, items: usize) {
        let items = items.min(Self::MAX_ITEMS);
        self.index.reserve(items);
        self.values.reserve((self.len() + items).saturating_sub(self.values.len()));
    }

    /// Adds an item. Bounds that are not finite, or whose `min` exceeds their `max`, are refused.
    pub fn insert(&mut self, bounds: Aabb, value: T) -> Result<Handle> {
        let handle = self.index.insert(&bounds)?;
        match self.values.get_mut(handle.index()) {
            Some(slot) => *slot = Some(value),
            None => self.values.push(Some(value)),
        }
        Ok(handle)
    }

    /// Adds items and returns their handles, in order. If one is refused, none is added.
    pub fn insert_all(&mut self, items: impl IntoIterator<Item = (Aabb, T)>) -> Result<Vec<Handle>> {
        let items = items.into_iter();
        self.reserve(items.size_hint().0);
        let mut handles = Vec::with_capacity(items.size_hint().0.min(Self::MAX_ITEMS));
        for (position, (bounds, value)) in items.enumerate() {
            match self.insert(bounds, value) {
                Ok(handle) => handles.push(handle),
                Err(error) => {
                    self.remove_all(&handles)?;
                    return Err(crate::Error::Invalid(format!("item {position}: {error}")));
                }
            }
        }
        Ok(handles)
    }

    /// Gives an item new bounds, of any place and size. After an error it is as it was.
    #[inline]
    pub fn move_to(&mut self, handle: Handle, bounds: Aabb) -> Result<()> {
        self.index.move_to(handle, &bounds)
    }

    /// Moves items in order, up to the first that fails.
    pub fn move_all(&mut self, moves: impl IntoIterator<Item = (Handle, Aabb)>) -> Result<()> {
        moves.into_iter().try_for_each(|(handle, bounds)| self.move_to(handle, bounds))
    }

    /// Takes an item out and returns its value. Its handle is stale from then on.
    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.index.remove(handle)?;
        Ok(self.values[handle.index()].take().expect(HAS_VALUE))
    }

    /// Removes items in order, up to the first stale handle.
    pub fn remove_all(&mut self, handles: &[Handle]) -> Result<()> {
        /// How many removals ahead an entry is asked for; its leaf follows halfway.
        const AHEAD: usize = 16;
        for (at, &handle) in handles.iter().enumerate() {
            if let Some(later) = handles.get(at + AHEAD) {
                prefetch(self.index.entries.as_ptr().wrapping_add(later.index()), 1);
                prefetch(self.values.as_ptr().wrapping_add(later.index()), 1);
                if let Some(entry) = self.index.entries.get(handles[at + AHEAD / 2].index()) {
                    prefetch(self.index.heads.as_ptr().wrapping_add(entry.place().0), 1);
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

    /// An item's value.
    #[inline]
    pub fn get(&self, handle: Handle) -> Result<&T> {
        self.index.entry(handle)?;
        Ok(self.value(handle))
    }

    /// An item's value, to change.
    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Result<&mut T> {
        self.index.entry(handle)?;
        Ok(self.values[handle.index()].as_mut().expect(HAS_VALUE))
    }

    /// An item's bounds, exactly as they were given.
    #[inline]
    pub fn bounds(&self, handle: Handle) -> Result<Aabb> {
        Ok(self.index.entry(handle)?.bounds)
    }

    /// Every item, in the order of [`Handle::index`].
    pub fn iter(&self) -> impl Iterator<Item = (Handle, &Aabb, &T)> {
        let slots = (0..).zip(&self.index.entries).zip(&self.values);
        slots.filter_map(|((slot, entry), value)| Some((entry.handle(slot), &entry.bounds, value.as_ref()?)))
    }

    /// The value of an item that is known to be in the tree.
    #[inline]
    fn value(&self, handle: Handle) -> &T {
        self.values[handle.index()].as_ref().expect(HAS_VALUE)
    }
}

const HAS_VALUE: &str = "a slot in use has a value";
