//! Traces many lines at once, one in each SIMD lane, without a branch that depends on any of them.
//!
//! The lines march as in [`super::march`], but in `f32`, with margins that cover its rounding. They
//! move between two queues, for slabs of nodes and for cells, until each has left the region or
//! stopped at the first triangle that it may cross. A crossing that `f64` then finds well inside
//! that triangle is the answer that the line would get alone. The few others go on alone from there.

mod beams;
mod cells;
mod finish;
mod nodes;
mod queue;

use std::cell::Cell;

use bytemuck::Zeroable;
use fearless_simd::{Level, Simd, dispatch};
use glam::{DVec2, DVec3, UVec2};

use self::finish::Finds;
use self::queue::Queue;
use super::line::Line;
use crate::Hit;
use crate::terrain::grid::Grid;
use crate::terrain::region::Region;
use crate::terrain::tree::Tree;

/// Fewer lines than this are quicker one by one.
pub(super) const FEWEST: usize = 8;
/// The most lines in a wave.
pub(super) const MOST: usize = 1024;
/// The room for one value of each line, and for a last, partly filled vector. It also keeps the
/// arrays from starting in the same set of the cache.
const ROOM: usize = MOST + 16;

/// A bound on the relative error of a few operations in `f32`.
const ROUNDING: f32 = 4.0 * f32::EPSILON;

/// Whether `f32` places a line in the region to a small part of a cell and can add its heights, and
/// `u32` counts its samples.
pub(super) fn suits(region: &Region) -> bool {
    let Ok(range) = region.range(region.root());
    region.pyramid.last.max_element() < 1 << 17
        && u32::try_from(region.tiles.as_flattened().as_flattened().len()).is_ok()
        && range.low > -1e30
        && range.high < 1e30
}

/// Lines, with each of their numbers in an array of its own.
#[derive(Zeroable)]
#[repr(align(64))]
pub(super) struct Lines([[f64; ROOM]; 12]);

impl Lines {
    #[inline(always)]
    pub fn set(&mut self, k: usize, line: &Line) {
        let [x, y, z, dx, dy, dz, inverse_x, inverse_y, bend, end, start_distance, distance_per_t] =
            &mut self.0;
        [x[k], y[k], z[k]] = line.origin.into();
        [dx[k], dy[k], dz[k]] = line.direction.into();
        [inverse_x[k], inverse_y[k]] = line.inverse.into();
        [bend[k], end[k]] = [line.bend, line.end];
        [start_distance[k], distance_per_t[k]] = [line.start_distance, line.distance_per_t];
    }

    #[inline(always)]
    pub fn get(&self, k: usize) -> Line {
        let [x, y, z, dx, dy, dz, inverse_x, inverse_y, bend, end, start_distance, distance_per_t] = &self.0;
        Line {
            origin: DVec3::new(x[k], y[k], z[k]),
            direction: DVec3::new(dx[k], dy[k], dz[k]),
            inverse: DVec2::new(inverse_x[k], inverse_y[k]),
            bend: bend[k],
            end: end[k],
            start_distance: start_distance[k],
            distance_per_t: distance_per_t[k],
        }
    }
}

/// What a wave learnt of a line.
pub(super) enum Outcome {
    /// It meets nothing.
    Clear,
    /// Its first crossing is [`Wave::hit`].
    Crosses,
    /// It must be traced alone, but meets nothing before the slab of this cell, if there is one.
    Unsure(Option<UVec2>),
}

/// The working memory for one wave after another.
#[derive(Zeroable)]
pub(super) struct Wave {
    pub lines: Lines,
    at_nodes: Queue,
    at_cells: Queue,
    beams: Queue,
    node_scratch: nodes::Scratch,
    cell_scratch: cells::Scratch,
    finds: Finds,
}

/// What every step needs to know.
#[derive(Clone, Copy)]
struct Course<'a> {
    region: &'a Region,
    /// The last cell, counted from the region's first.
    last: UVec2,
    /// How far, in cells, a lane's line may be from the true one where both start.
    slack: f32,
    /// The same, anywhere in the region.
    margin: f32,
}

impl Wave {
    /// Lends this thread's own, which is allocated once.
    pub fn with(work: impl FnOnce(&mut Self)) {
        thread_local!(static SPARE: Cell<Option<Box<Wave>>> = const { Cell::new(None) });
        let mut wave = SPARE.take().unwrap_or_else(bytemuck::zeroed_box);
        work(&mut wave);
        SPARE.set(Some(wave));
    }

    /// Traces the first `count` lines.
    pub fn run(&mut self, level: Level, grid: &Grid, region: &Region, count: usize) {
        let last = region.cells.last - region.cells.first;
        let slack = 2.0 * (grid.slack + queue::SHORTEST) as f32;
        let course =
            Course { region, last, slack, margin: slack + ROUNDING * (last.max_element() + 1) as f32 };
        dispatch!(level, simd => self.run_with(simd, grid, course, count.min(MOST)));
    }

    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S, grid: &Grid, course: Course, count: usize) {
        let Self { lines, at_nodes, at_cells, beams, node_scratch, cell_scratch, finds } = self;
        apart(
            simd,
            #[inline(always)]
            || queue::launch(lines, count, grid, course, at_nodes, &mut finds.states),
        );
        apart(
            simd,
            #[inline(always)]
            || beams::advance(simd, course, at_nodes, [beams, at_cells], node_scratch),
        );
        while at_nodes.len + at_cells.len > 0 {
            apart(
                simd,
                #[inline(always)]
                || nodes::step::<S, false>(simd, course, at_nodes, at_cells, node_scratch),
            );
            apart(
                simd,
                #[inline(always)]
                || cells::step(simd, course, at_cells, at_nodes, cell_scratch, finds),
            );
        }
        apart(
            simd,
            #[inline(always)]
            || finish::confirm(finds, lines, count, grid),
        );
    }

    #[inline(always)]
    pub fn outcome(&self, k: usize) -> Outcome {
        self.finds.outcome(k)
    }

    #[inline(always)]
    pub fn hit(&self, grid: &Grid, k: usize) -> Hit {
        self.finds.hit(grid, k)
    }
}

/// Compiles a loop as a function of its own, where it has all registers to itself.
#[inline(never)]
fn apart<S: Simd>(simd: S, work: impl FnOnce()) {
    simd.vectorize(work);
}
