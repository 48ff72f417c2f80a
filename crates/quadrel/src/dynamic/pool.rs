//! Storage for nodes and leaves.

use std::ops::{Deref, DerefMut};

use crate::memory::with_huge_pages;

/// A vector whose released places are used again.
#[derive(Clone, Debug)]
pub(super) struct Pool<T> {
    all: Vec<T>,
    free: Vec<u32>,
}

impl<T> Pool<T> {
    pub const EMPTY: Self = Self { all: Vec::new(), free: Vec::new() };

    /// Makes room for this many in all, and for releasing them.
    pub fn reserve(&mut self, count: usize) {
        reserve(&mut self.all, count);
        reserve(&mut self.free, count);
    }

    #[inline]
    pub fn add(&mut self, value: T) -> usize {
        if let Some(at) = self.free.pop() {
            self.all[at as usize] = value;
            return at as usize;
        }
        self.reserve(self.all.len() + 1);
        self.all.push(value);
        self.all.len() - 1
    }

    pub fn release(&mut self, at: usize) {
        self.free.push(at as u32);
    }

    pub fn clear(&mut self) {
        self.all.clear();
        self.free.clear();
    }

    pub fn bytes(&self) -> usize {
        bytes(&self.all) + bytes(&self.free)
    }

    #[cfg(test)]
    pub fn in_use(&self) -> usize {
        self.all.len() - self.free.len()
    }
}

impl<T> Deref for Pool<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.all
    }
}

impl<T> DerefMut for Pool<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.all
    }
}

/// The memory that a vector has set aside.
pub(super) fn bytes<T>(vector: &Vec<T>) -> usize {
    vector.capacity() * size_of::<T>()
}

/// Makes room for `count` elements in all, on huge pages: edits and queries jump all over these vectors.
#[inline]
pub(super) fn reserve<T>(vector: &mut Vec<T>, count: usize) {
    if vector.capacity() < count {
        let mut larger = with_huge_pages(Vec::with_capacity(count.max(2 * vector.capacity())));
        larger.append(vector);
        *vector = larger;
    }
}
