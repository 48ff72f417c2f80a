//! Traces many lines at once, one in each SIMD lane, without a branch that depends on any of them.
//!
//! The lines march as in [`super::march`], but in `f32`, with margins that cover its rounding. They
//! move between two queues, for slabs of nodes and for cells, until each has left the region or
//! stopped at the first triangle that it may cross. A crossing that `f64` then finds well inside
//! that triangle is the answer that the line would get alone. The few others go on alone from there.

mod beams;
mod cells;
mod finish;
mod lanes;
mod launch;
mod nodes;
mod queue;

use std::cell::Cell;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use glam::UVec2;

use self::finish::{Finds, GROUP};
use self::lanes::Tracks;
use self::launch::Lines;
use self::queue::Queue;
use super::line::Line;
use crate::Hit;
use crate::terrain::mapping::Mapping;
use crate::terrain::region::Region;
use crate::terrain::shell::{HUGE, ROUNDING};
use crate::terrain::tree::Tree;
use crate::terrain::{TILE_CELLS, TILE_SIDE};

/// Fewer lines than this are quicker one by one.
pub(super) const FEWEST: usize = 8;
/// The most lines in a wave.
pub(super) const MOST: usize = 2048;
/// The room for one value of each line, and for a last, partly filled vector. It also keeps the
/// arrays from starting in the same set of the cache.
const ROOM: usize = MOST + 16;

/// Stands for a rate of zero, so that dividing by it never gives NaN.
const SLOWEST: f32 = 1e-12;

/// Whether `f32` places a line in the region to a small part of a cell and can add its heights, and
/// `u32` counts its samples.
pub(super) fn suits(region: &Region) -> bool {
    let Ok(range) = region.range(region.root());
    region.pyramid.last.max_element() < 1 << 17
        && u32::try_from(region.samples().len()).is_ok()
        && range.low > -HUGE
        && range.high < HUGE
}

/// What a wave learnt of a line.
pub(super) enum Outcome {
    /// It meets nothing.
    Clear,
    /// Its first crossing; one without meaning, unless hits were asked for.
    Crosses(Hit),
    /// It must be traced alone, but meets nothing before the slab of this cell, if there is one.
    Unsure(Option<UVec2>),
}

/// The working memory for one wave after another.
#[derive(Zeroable)]
pub(super) struct Wave {
    lines: Lines,
    tracks: Tracks,
    at_nodes: Queue,
    at_cells: Queue,
    stopped: Queue,
    nodes: nodes::NodeStep,
    cells: cells::CellStep,
    finds: Finds,
}

/// What every step needs to know.
#[derive(Clone, Copy)]
struct Course<'a> {
    region: &'a Region,
    /// The last cell, counted from the region's first.
    last: UVec2,
    /// The last position of a shell, and of a cell's first sample.
    last_shell: u32,
    last_address: u32,
    /// What a row of tiles adds to a sample's position, beyond its rows.
    per_tile_row: i32,
    /// How far, in cells, a lane's line may be from the true one at the region's corner.
    slack: f32,
    /// The same, anywhere in the region.
    margin: f32,
    /// Whether any line is bent.
    is_bent: bool,
    /// Whether the lines go their own ways, so that their memory is worth asking for early.
    is_scattered: bool,
}

impl<'a> Course<'a> {
    fn new(grid: &Mapping, region: &'a Region) -> Self {
        let (last, side) = (region.cells.last - region.cells.first, TILE_SIDE as u32);
        let slack = 2.0 * (grid.slack as f32 + launch::SHORTEST);
        Self {
            region,
            last,
            last_shell: region.pyramid.shells.len() as u32 - 1,
            last_address: region.samples().len() as u32 - side - 2,
            per_tile_row: (region.tiles_across * side * side - TILE_CELLS * side) as i32,
            slack,
            margin: slack + ROUNDING * (last.max_element() + 1) as f32,
            is_bent: false,
            is_scattered: false,
        }
    }
}

impl Wave {
    /// Lends this thread's own, which is allocated once.
    pub fn with(work: impl FnOnce(&mut Self)) {
        thread_local!(static SPARE: Cell<Option<Box<Wave>>> = const { Cell::new(None) });
        let mut wave = SPARE.take().unwrap_or_else(bytemuck::zeroed_box);
        work(&mut wave);
        SPARE.set(Some(wave));
    }

    /// Takes up to [`MOST`] lines. Call it where SIMD code is allowed.
    #[inline(always)]
    pub fn load(&mut self, grid: &Mapping, region: &Region, count: usize, line: impl Fn(usize) -> Line) {
        // A line is cut to the grid already.
        if region.cells == grid.cells {
            self.lines.fill(None, grid.slack, count, line);
        } else {
            self.lines.fill(Some(region.cells), grid.slack, count, line);
        }
    }

    /// Traces the lines.
    pub fn run(&mut self, simd: Level, grid: &Mapping, region: &Region) {
        let course = Course::new(grid, region);
        dispatch!(simd, simd => self.run_with(simd, course));
    }

    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S, mut course: Course) {
        let Self { lines, tracks, at_nodes, at_cells, stopped, nodes, cells, finds } = self;
        course.is_bent = apart(
            simd,
            #[inline(always)]
            || launch::launch(simd, course, lines, tracks, [at_nodes, at_cells], &mut finds.states),
        );
        // The beams borrow the queues of cells and of stopped lines.
        let is_scattered = 2 * beams::BEAM * at_cells.len < lines.len;
        while at_cells.len > 0 {
            apart(
                simd,
                #[inline(always)]
                || {
                    nodes.begin::<S, true>(simd, course, at_cells, tracks);
                    nodes.end::<S, true>(simd, course, [at_cells, stopped], cells.wants(course));
                },
            );
        }
        beams::release(simd, stopped, at_nodes);

        // Each kind of step waits for its memory while the other works.
        course.is_scattered = is_scattered;
        while at_nodes.len + at_cells.len > 0 || cells.is_under_way() {
            apart(
                simd,
                #[inline(always)]
                || nodes.begin::<S, false>(simd, course, at_nodes, tracks),
            );
            apart(
                simd,
                #[inline(always)]
                || cells.end(simd, course, [at_cells, at_nodes, stopped], nodes.wants(course)),
            );
            apart(
                simd,
                #[inline(always)]
                || cells.begin(simd, course, at_cells, tracks),
            );
            apart(
                simd,
                #[inline(always)]
                || nodes.end::<S, false>(simd, course, [at_nodes, at_cells], cells.wants(course)),
            );
        }
        finds.note(simd, course, stopped);
    }

    /// Reports each line's outcome with its position, leaving out some that are clear. With `HITS`, all
    /// lines must be straight.
    #[inline(always)]
    pub fn finish<const HITS: bool>(
        &mut self,
        simd: Level,
        grid: &Mapping,
        mut report: impl FnMut(usize, Outcome),
    ) {
        for first in (0..self.lines.len).step_by(GROUP) {
            let group = first..self.lines.len.min(first + GROUP);
            if !self.finds.are_clear(group.clone()) {
                self.confirm::<HITS>(simd, grid, group.clone());
                group.for_each(|k| report(k, self.finds.outcome(k)));
            }
        }
    }

    fn confirm<const HITS: bool>(&mut self, simd: Level, grid: &Mapping, group: std::ops::Range<usize>) {
        dispatch!(simd, _ => self.finds.confirm::<HITS>(&self.lines, group, grid));
    }
}

/// Compiles a loop as a function of its own, where it has all registers to itself.
#[inline(never)]
fn apart<S: Simd, T>(simd: S, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}
