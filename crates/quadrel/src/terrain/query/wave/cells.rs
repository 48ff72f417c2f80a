//! The step of a line through one cell.
//!
//! The cell is turned and mirrored with the line. That keeps the rule for its diagonal, and makes
//! the line pass its two halves in a known order.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u32x8};

use super::lanes::{
    Array, Crew, Field, LANES, Lanes, MIRRORED_ACROSS, MIRRORED_ALONG, Pairs, Tracks, Wanted, set_all,
    swap_where,
};
use super::queue::Queue;
use super::{Course, ROUNDING, SLOWEST};
use crate::terrain::pyramid::FAN_BITS;
use crate::terrain::shell::PackedShell;
use crate::terrain::tile::TILE_BITS;
use crate::terrain::{TILE_CELLS, TILE_SIDE};

/// What the stages of one step hand to each other. Within a cell, `s` counts from the slab's edge.
#[derive(bytemuck::Zeroable)]
struct Scratch {
    /// The line's own `s` at that edge, and how far it may be from the true line there, in cells.
    edge: Array,
    margin: Array,
    /// The cell's place across, its first sample, and its northern and southern samples.
    across: Array,
    address: Array,
    samples: [Pairs; 2],
    /// The line's place across at the edge, from the cell's side.
    entry: Array,
    /// How much `s` it takes to cross a cell sideways, and to come a cell nearer to the diagonal.
    s_per_cell: Array,
    s_per_gap: Array,
    /// All ones where the slab has another cell for the line.
    has_more: Array,
    /// For each half, the first and last `s` over it.
    parts: [[Array; 2]; 2],
    /// For each half, a corner on the near side across, its rise along and its fall across.
    planes: [[Array; 3]; 2],
    /// The line's height at the edge, its climb there, and a bound on the error of its height.
    height: Array,
    climb: Array,
    error: Array,
    /// All ones where the line may cross the half that it passes first, and the other.
    crosses: [Array; 2],
    /// Where the line goes on; its fate has one of the three bits below, or none if it has ended.
    slab: Array,
    depth: Array,
    fate: Array,
}

const STOPS: i32 = 1 << 31;
const RISES: i32 = 1 << 30;
const STAYS: i32 = 1 << 29;

/// A step through cells, in two parts, between which their heights can come from memory.
#[derive(bytemuck::Zeroable)]
pub struct CellStep {
    crew: Crew,
    scratch: Scratch,
}

impl CellStep {
    /// Takes a crew from a queue, and finds its cells.
    #[inline(always)]
    pub fn begin<S: Simd>(&mut self, simd: S, course: Course, queue: &mut Queue, tracks: &Tracks) {
        let Self { crew, scratch } = self;
        crew.take(simd, queue, tracks);
        for at in crew.starts() {
            enter(course, crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            cross(crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            aim(course, crew.lanes(simd, at), scratch);
        }
    }

    /// Whether it has begun with any line.
    #[inline(always)]
    pub fn is_under_way(&self) -> bool {
        self.crew.starts().next().is_some()
    }

    #[inline(always)]
    pub fn wants<'a>(&'a self, course: Course<'a>) -> Wanted<'a, f32> {
        let (samples, address) = (course.region.samples(), &self.scratch.address);
        self.crew.wants(course, [(samples, address), (&samples[TILE_SIDE..], address)])
    }

    /// Moves the crew through its cells. Lines that have cleared the cells under a slab of nodes go back
    /// to `at_nodes`. Those that may cross a triangle go to `stopped`, with twice the cell's place across
    /// as their depth, plus one if that is the half which they pass second.
    #[inline(always)]
    pub fn end<S: Simd>(
        &mut self,
        simd: S,
        course: Course,
        [queue, at_nodes, stopped]: [&mut Queue; 3],
        mut wanted: Wanted<PackedShell>,
    ) {
        let (Self { crew, scratch }, samples): (_, &[u32]) =
            (self, bytemuck::cast_slice(course.region.samples()));
        for at in crew.starts() {
            for lane in 0..LANES {
                let first = scratch.address.position(at + lane);
                // One check spares four.
                assert!(first + TILE_SIDE + 1 < samples.len());
                scratch.samples[0].set(at, lane, [samples[first], samples[first + 1]]);
                scratch.samples[1].set(
                    at,
                    lane,
                    [samples[first + TILE_SIDE], samples[first + TILE_SIDE + 1]],
                );
            }
            divide(crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            wanted.ask();
            planes(course, crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            wanted.ask();
            test(crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            wanted.ask();
            move_on(course, crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            wanted.ask();
            let entries = crew.lanes(simd, at).moved(scratch.slab.int(simd, at), scratch.depth.int(simd, at));
            let fate = scratch.fate.int(simd, at);
            stopped.push(entries, (fate << STOPS.leading_zeros()).simd_lt(0));
            at_nodes.push(entries, (fate << RISES.leading_zeros()).simd_lt(0));
            queue.push(entries, (fate << STAYS.leading_zeros()).simd_lt(0));
        }
        wanted.ask_rest();
    }
}

/// Where the north-west samples of some cells lie among the region's. A cell outside the region
/// stands for some other.
#[inline(always)]
pub fn address<S: Simd>(course: Course, column: i32x8<S>, row: i32x8<S>) -> i32x8<S> {
    // Sums that wrap around still give every address that `u32` holds.
    let (side, cells) = (TILE_SIDE as i32, TILE_CELLS as i32);
    let tiles = (row >> TILE_BITS) * course.per_tile_row + (column >> TILE_BITS) * (side * side - cells);
    (tiles + (row * side + column)).bitcast::<u32x8<S>>().min(course.last_address).bitcast()
}

/// Whether each cell's diagonal runs against its line, from the far side across to the near.
#[inline(always)]
pub fn is_odd<S: Simd>(slab: i32x8<S>, across: i32x8<S>) -> mask32x8<S> {
    ((slab ^ across) << 31).simd_lt(0)
}

/// Works out each line's state at the edge of its slab.
#[inline(always)]
fn enter<S: Simd>(course: Course, lanes: Lanes<S>, scratch: &mut Scratch) {
    let (at, edge) = (lanes.at, lanes.reach(lanes.int(Field::Slab)));
    let size = lanes.float(Field::Along).abs() + lanes.float(Field::Across).abs();
    scratch.margin.set(at, edge.abs().mul_add(ROUNDING, size.mul_add(f32::EPSILON, course.slack)));
    scratch.edge.set(at, edge);
    scratch.s_per_cell.set(at, lanes.float(Field::Drift).max(SLOWEST).recip());
}

/// Finds each line's cell.
#[inline(always)]
fn cross<S: Simd>(lanes: Lanes<S>, scratch: &mut Scratch) {
    let Lanes { simd, at, .. } = lanes;
    let (edge, margin) = (scratch.edge.float(simd, at), scratch.margin.float(simd, at));
    let least =
        lanes.float(Field::Drift).mul_sub((edge - margin).max(0.0), margin) + lanes.float(Field::Across);
    scratch.across.set(at, least.floor().to_int::<i32x8<S>>() - lanes.int(Field::Depth));
}

/// Finds where that cell's samples are, and where the line enters it.
#[inline(always)]
fn aim<S: Simd>(course: Course, lanes: Lanes<S>, scratch: &mut Scratch) {
    let Lanes { simd, at, .. } = lanes;
    let (across, drift) = (scratch.across.int(simd, at), lanes.float(Field::Drift));
    let (column, row) = lanes.tags().place(lanes.int(Field::Slab), across);
    scratch.address.set(at, address(course, column, row));
    let gap = lanes.float(Field::Across) - across.to_float::<f32x8<S>>();
    scratch.entry.set(at, drift.mul_add(scratch.edge.float(simd, at), gap));
    scratch
        .s_per_gap
        .set(at, (is_odd(lanes.int(Field::Slab), across).select(drift, -drift) + 1.0).max(SLOWEST).recip());
}

/// Divides each line's passage between its cell's halves, both grown by the margin.
#[inline(always)]
fn divide<S: Simd>(lanes: Lanes<S>, scratch: &mut Scratch) {
    let (Lanes { simd, at, .. }, drift) = (lanes, lanes.float(Field::Drift));
    let (edge, entry) = (scratch.edge.float(simd, at), scratch.entry.float(simd, at));
    let (margin, rest) = (scratch.margin.float(simd, at), 1.0 - entry);
    let (s_per_cell, s_per_gap) = (scratch.s_per_cell.float(simd, at), scratch.s_per_gap.float(simd, at));
    let first = -edge.min(margin).min((margin + entry) * s_per_cell);
    let last = (lanes.float(Field::End) - edge).min(margin + 1.0);
    scratch.has_more.set(at, drift.mul_add(last, margin).simd_ge(rest).to_vector());
    let last = last.min((margin + rest) * s_per_cell);

    let gap = is_odd(lanes.int(Field::Slab), scratch.across.int(simd, at)).select(rest, entry);
    let leave = (margin.mul_add(2.0, gap) * s_per_gap).min(last);
    let enter = (margin.mul_add(-2.0, gap) * s_per_gap).max(first);
    set_all(&mut scratch.parts[0], at, &[first, leave]);
    set_all(&mut scratch.parts[1], at, &[enter, last]);
}

/// Works out the planes of each cell's halves, and the line's height. A hole makes its halves' NaN.
#[inline(always)]
fn planes<S: Simd>(course: Course, lanes: Lanes<S>, scratch: &mut Scratch) {
    let Lanes { simd, at, .. } = lanes;
    let ([a, b], [c, d]) = (scratch.samples[0].load(simd, at), scratch.samples[1].load(simd, at));
    let (b, c) = swap_where(lanes.tags().is_turned(), b, c);
    let (along, across) =
        (lanes.tags().flag(MIRRORED_ALONG).simd_lt(0), lanes.tags().flag(MIRRORED_ACROSS).simd_lt(0));
    let ((a, b), (c, d)) = (swap_where(along, a, b), swap_where(along, c, d));
    let ((near, aside), (ahead, far)) = (swap_where(across, a, c), swap_where(across, b, d));
    let (first_rise, second_rise) =
        swap_where(is_odd(lanes.int(Field::Slab), scratch.across.int(simd, at)), far - aside, ahead - near);
    set_all(&mut scratch.planes[0], at, &[near, first_rise, near - aside]);
    set_all(&mut scratch.planes[1], at, &[ahead, second_rise, ahead - far]);

    let edge = scratch.edge.float(simd, at);
    let (start, mut climb, reach) = (lanes.float(Field::Height), lanes.float(Field::Climb), edge.abs() + 2.0);
    let mut height = climb.mul_add(edge, start);
    let mut error = (climb.abs() * reach).mul_add(ROUNDING, start.abs() * f32::EPSILON);
    if course.is_bent {
        // A bent line is taken as its tangent, and the rest as error.
        let bend = lanes.float(Field::Bend);
        (height, climb) = ((bend * edge).mul_add(edge, height), bend.mul_add(edge + edge, climb));
        error =
            bend.mul_add((reach * reach).mul_add(ROUNDING, 2.0), start.abs().mul_add(f32::EPSILON, error));
    }
    scratch.height.set(at, height);
    scratch.climb.set(at, climb);
    scratch.error.set(at, error);
}

/// Finds which halves of its cell each line may cross.
#[inline(always)]
fn test<S: Simd>(lanes: Lanes<S>, scratch: &mut Scratch) {
    let Lanes { simd, at, .. } = lanes;
    for half in 0..2 {
        let [corner, rise, fall] = &scratch.planes[half];
        let (rise, fall) = (rise.float(simd, at), fall.float(simd, at));
        let clearance = scratch.height.float(simd, at) - corner.float(simd, at);
        let clearance =
            fall.mul_add(scratch.entry.float(simd, at), if half == 0 { clearance } else { clearance + rise });
        let climb = fall.mul_add(lanes.float(Field::Drift), scratch.climb.float(simd, at) - rise);
        let error =
            (rise.abs() + fall.abs()).mul_add(scratch.margin.float(simd, at), scratch.error.float(simd, at));
        let (first, last) = (scratch.parts[half][0].float(simd, at), scratch.parts[half][1].float(simd, at));
        let (before, after) = (climb.mul_add(first, clearance), climb.mul_add(last, clearance));
        let crosses = before.min(after).max(-before.max(after)).simd_le(error) & first.simd_le(last);
        scratch.crosses[half].set(at, crosses.to_vector());
    }
}

/// Moves each line to its next cell, or stops it if it may cross this one.
#[inline(always)]
fn move_on<S: Simd>(course: Course, lanes: Lanes<S>, scratch: &mut Scratch) {
    let Lanes { simd, at, .. } = lanes;
    let (sooner, has_more) = (scratch.crosses[0].int(simd, at), scratch.has_more.int(simd, at));
    let stops = sooner | scratch.crosses[1].int(simd, at);
    let slab = lanes.int(Field::Slab) + 1 + (has_more | stops);
    let ends_slab = (slab & ((1 << FAN_BITS) - 1)).simd_eq(0).to_vector() & !has_more;
    let depth = ends_slab & FAN_BITS as i32 | (lanes.int(Field::Depth) - 1) & has_more;
    let stop = (scratch.across.int(simd, at) << 1) + 1 + sooner;
    let (stops, goes_on) = (stops.simd_lt(0), lanes.goes_to(course, slab).to_vector());
    let fate = stops.select(i32x8::splat(simd, STOPS), (ends_slab & (RISES - STAYS)) + STAYS);
    scratch.fate.set(at, fate & goes_on);
    scratch.slab.set(at, slab);
    scratch.depth.set(at, stops.select(stop, depth));
}
