//! A smooth function of the grid, interpolated in a lattice. Projecting a point takes many times as
//! long as all else that is done with a vertex.

use quadrel::Frame;
use quadrel::glam::{DVec2, DVec3, UVec2};
use quadrel::terrain::Window;

/// Bilinear in each square. A point of the window gets the same value, bit for bit, from any window
/// that holds it. Beyond the window, the nearest square goes on.
pub(super) struct Interpolated {
    step: f64,
    squares_a_cell: f64,
    /// The first and last square, counted from the grid's corner.
    range: [DVec2; 2],
    columns: f64,
    /// The value at a square's corner, and what a column, a row and their product add.
    squares: Vec<[DVec3; 4]>,
}

impl Interpolated {
    /// `step` is a power of two from 2 up.
    pub fn new(frame: &Frame, window: Window, step: f64, exact: impl Fn(DVec2) -> DVec3) -> Self {
        let (start, end) = (UVec2::new(window.column, window.row), frame.area().max);
        let range = [start, start + UVec2::new(window.columns, window.rows) - 1]
            .map(|sample| (sample.as_dvec2().min(end - 1.0) / step).floor());
        let size = (range[1] - range[0] + 1.0).as_uvec2();
        let place = |x: u32, y: u32| ((range[0] + UVec2::new(x, y).as_dvec2()) * step).min(end);
        let row = |y: u32| (0..=size.x).map(|x| exact(place(x, y))).collect::<Vec<_>>();
        let (mut north, mut squares) = (row(0), Vec::with_capacity(size.element_product() as usize));
        for y in 0..size.y {
            let south = row(y + 1);
            squares.extend((0..size.x).map(|x| {
                let (per_cell, at) = ((place(x + 1, y + 1) - place(x, y)).recip(), x as usize);
                let [across, below] = [&north, &south].map(|row| (row[at + 1] - row[at]) * per_cell.x);
                [north[at], across, (south[at] - north[at]) * per_cell.y, (below - across) * per_cell.y]
            }));
            north = south;
        }
        Self { step, squares_a_cell: step.recip(), range, columns: size.x.into(), squares }
    }

    #[inline(always)]
    pub fn at(&self, grid: DVec2) -> DVec3 {
        let [first, last] = self.range;
        // Adding this leaves a whole number in the low bits. Casts and `floor` take many more steps.
        const WHOLE: f64 = (3_u64 << 51) as f64;
        let square = (grid * self.squares_a_cell).clamp(first, last) - first;
        let square = square - (0.5 - 1e-9) + WHOLE - WHOLE;
        let within = grid - (first + square) * self.step;
        let number = (square.y * self.columns + square.x + WHOLE).to_bits() as u32;
        let [corner, across, down, twist] = self.squares[number as usize];
        corner + across * within.x + (down + twist * within.x) * within.y
    }
}
