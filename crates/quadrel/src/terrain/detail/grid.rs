//! Square arrays with a value at each corner of `cells` x `cells` cells.

use std::ops::{Index, IndexMut};

use super::square::CORNERS;
use crate::terrain::{TILE_SIDE, TileHeights};

/// Owns its values, row by row. Indexed by column and row.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid<T> {
    cells: usize,
    values: Vec<T>,
}

/// Borrows a square of a larger array.
#[derive(Clone, Copy)]
pub struct GridView<'a, T> {
    cells: usize,
    stride: usize,
    values: &'a [T],
}

impl<T: Copy> Grid<T> {
    pub fn filled(cells: usize, value: T) -> Self {
        Self { cells, values: vec![value; (cells + 1) * (cells + 1)] }
    }

    /// Puts up to four equal grids side by side, clockwise from the north-west. `merge` gets the
    /// value so far, which starts as `blank`, and a child's.
    pub fn joined(cells: usize, children: [Option<&Self>; 4], blank: T, merge: impl Fn(T, T) -> T) -> Self {
        let mut joined = Self::filled(cells, blank);
        for (child, corner) in children.into_iter().zip(CORNERS) {
            let [left, top] = corner.map(|far| far as usize * cells / 2);
            for (y, row) in child.into_iter().flat_map(|child| child.view().rows().enumerate()) {
                for (out, &value) in joined.row_mut(top + y)[left..].iter_mut().zip(row) {
                    *out = merge(*out, value);
                }
            }
        }
        joined
    }

    #[inline]
    pub fn cells(&self) -> usize {
        self.cells
    }

    #[inline]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    #[inline]
    pub fn view(&self) -> GridView<'_, T> {
        GridView { cells: self.cells, stride: self.cells + 1, values: &self.values }
    }

    #[inline]
    pub fn row_mut(&mut self, y: usize) -> &mut [T] {
        &mut self.values[y * (self.cells + 1)..][..=self.cells]
    }

    /// Keeps the block between two places, and repeats its border outward over the rest.
    pub fn extend_block(&mut self, [left, top]: [usize; 2], [right, bottom]: [usize; 2]) {
        for y in top..=bottom {
            let row = self.row_mut(y);
            let ends = [row[left], row[right]];
            row[..left].fill(ends[0]);
            row[right..].fill(ends[1]);
        }
        let side = self.cells + 1;
        for y in (0..top).chain(bottom + 1..side) {
            let from = y.clamp(top, bottom) * side;
            self.values.copy_within(from..from + side, y * side);
        }
    }
}

impl<'a, T: Copy> GridView<'a, T> {
    #[inline]
    pub fn cells(self) -> usize {
        self.cells
    }

    #[inline]
    pub fn at(self, [x, y]: [usize; 2]) -> T {
        self.values[y * self.stride + x]
    }

    #[inline]
    pub fn row(self, y: usize) -> &'a [T] {
        &self.values[y * self.stride..][..=self.cells]
    }

    #[inline]
    pub fn rows(self) -> impl Iterator<Item = &'a [T]> {
        (0..=self.cells).map(move |y| self.row(y))
    }

    /// The values from the north-west corner on, and the distance between rows.
    #[inline]
    pub fn strided(self) -> (&'a [T], usize) {
        (self.values, self.stride)
    }

    /// A smaller square whose north-west corner is at `[x, y]`.
    pub fn part(self, [x, y]: [usize; 2], cells: usize) -> Self {
        Self { cells, values: &self.values[y * self.stride + x..], ..self }
    }

    /// A copy of every `step`th column and row.
    pub fn thinned(self, step: usize) -> Grid<T> {
        let cells = self.cells / step;
        let mut values = Vec::with_capacity((cells + 1) * (cells + 1));
        for row in self.rows().step_by(step) {
            values.extend(row.chunks_exact(step).map(|run| run[0]));
            values.extend(row.chunks_exact(step).remainder().first());
        }
        Grid { cells, values }
    }
}

impl<'a> From<&'a TileHeights> for GridView<'a, f32> {
    fn from(heights: &'a TileHeights) -> Self {
        Self { cells: TILE_SIDE - 1, stride: TILE_SIDE, values: heights.as_flattened() }
    }
}

impl<T> Index<[usize; 2]> for Grid<T> {
    type Output = T;

    #[inline]
    fn index(&self, [x, y]: [usize; 2]) -> &T {
        &self.values[y * (self.cells + 1) + x]
    }
}

impl<T> IndexMut<[usize; 2]> for Grid<T> {
    #[inline]
    fn index_mut(&mut self, [x, y]: [usize; 2]) -> &mut T {
        &mut self.values[y * (self.cells + 1) + x]
    }
}
