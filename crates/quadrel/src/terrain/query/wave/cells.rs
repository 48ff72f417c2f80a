//! The step of a line through one cell.
//!
//! The cell is turned and mirrored with the line. That keeps the rule for its diagonal, and makes
//! the line pass its two halves in a known order.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u32x8};
use glam::UVec2;

use super::finish::Finds;
use super::queue::{Array, Field, LANES, Lanes, POSITION, Pairs, Queue, RING, Turn};
use super::{Course, ROUNDING};
use crate::memory::prefetch;
use crate::terrain::pyramid::FAN_BITS;
use crate::terrain::tile::TILE_BITS;
use crate::terrain::{TILE_CELLS, TILE_SIDE};

/// Stands for a rate of zero, so that dividing by it never gives NaN.
const SLOWEST: f32 = 1e-12;

/// What the loops of one step hand to each other.
#[derive(bytemuck::Zeroable)]
pub struct Scratch {
    /// The cell, counted from the region's first; its place across; and its first sample.
    column: Array,
    row: Array,
    across: Array,
    address: Array,
    /// All ones where the slab has another cell for the line.
    has_more: Array,
    /// The first and last `s` in the slab.
    passage: [Array; 2],
    /// The cell's northern and southern samples.
    samples: [Pairs; 2],
    /// For each half, the first and last `s` over it, counted from the slab's edge.
    parts: [[Array; 2]; 2],
    /// All ones where the line may cross the half that it passes first, and the other.
    crosses: [Array; 2],
}

/// Moves every line of a queue through one cell. Those that may cross a triangle there are found,
/// and those that have cleared the cells under a slab of nodes go back to `at_nodes`.
#[inline(always)]
pub fn step<S: Simd>(
    simd: S,
    course: Course,
    queue: &mut Queue,
    at_nodes: &mut Queue,
    scratch: &mut Scratch,
    finds: &mut Finds,
) {
    let samples: &[u32] = bytemuck::cast_slice(course.region.tiles.as_flattened().as_flattened());
    let Some(last_cell) = samples.len().checked_sub(TILE_SIDE + 2) else { return };
    let (mut found, mut count, vectors) = ([0; RING / 2], 0, queue.take());
    for turn in Turn::all(vectors, 9) {
        if let Some((k, at)) = turn.stage(0) {
            aim(simd, course, queue.lanes(simd, at), scratch, k);
        }
        if let Some((k, at)) = turn.stage(2) {
            for at in scratch.address.positions(k) {
                prefetch(samples.as_ptr().wrapping_add(at), 1);
                prefetch(samples.as_ptr().wrapping_add(at + TILE_SIDE), 1);
            }
            divide(simd, course, queue.lanes(simd, at), scratch, k);
        }
        if let Some((k, _)) = turn.stage(6) {
            for (lane, at) in scratch.address.positions(k).enumerate() {
                let cell = &samples[at.min(last_cell)..][..TILE_SIDE + 2];
                scratch.samples[0].0[k + lane].copy_from_slice(&cell[..2]);
                scratch.samples[1].0[k + lane].copy_from_slice(&cell[TILE_SIDE..]);
            }
        }
        if let Some((k, at)) = turn.stage(7) {
            test(simd, course, queue.lanes(simd, at), scratch, k);
        }
        if let Some((k, at)) = turn.stage(8) {
            count += move_on(simd, queue, at, scratch, k, &mut found[count..][..LANES]);
        }
        if let Some((_, at)) = turn.stage(9) {
            let lanes = queue.lanes(simd, at);
            let (goes_on, leave) = (lanes.goes_on(course.margin), lanes.int(Field::Depth).simd_gt(0));
            queue.route::<S, false>(simd, at, goes_on & !leave, at_nodes, goes_on & leave);
        }
        // Finds are noted in batches, before the ring comes round to overwrite their cells.
        if turn.number % (found.len() / LANES) == 0 || turn.number == vectors + 8 {
            for &record in &found[..std::mem::take(&mut count)] {
                let k = record as usize / 2 % RING;
                let place = UVec2::new(scratch.column.0[k] as u32, scratch.row.0[k] as u32);
                let sample = |corner: usize| f32::from_bits(scratch.samples[corner / 2 % 2].0[k][corner % 2]);
                finds.add(record as usize >> 16, course.region.cells.first + place, record & 1 == 1, sample);
            }
        }
    }
}

/// Moves each line to its next cell, or ends it if it may cross this one. Lists those that may, each
/// as its position in the wave, its position in the ring and a bit for east, and returns how many.
#[inline(always)]
fn move_on<S: Simd>(
    simd: S,
    queue: &mut Queue,
    at: usize,
    scratch: &Scratch,
    k: usize,
    found: &mut [i32],
) -> usize {
    let (lanes, sooner) = (queue.lanes(simd, at), scratch.crosses[0].int(simd, k));
    let crosses = (sooner | scratch.crosses[1].int(simd, k)).simd_lt(0) & !lanes.is_dead();
    let east = is_first_half_east(simd, lanes, scratch, k) ^ !sooner;
    let lane = i32x8::from_fn(simd, |lane| lane as i32) + k as i32;
    (((lanes.int(Field::Tag) & POSITION) << 16 | lane << 1) - east).compress(crosses).store_slice(found);

    let has_more = scratch.has_more.int(simd, k);
    let slab = lanes.int(Field::Slab) + 1 + has_more;
    let ends_slab = (slab & ((1 << FAN_BITS) - 1)).simd_eq(0).to_vector() & FAN_BITS as i32;
    let depth = has_more.simd_lt(0).select(lanes.int(Field::Depth) - 1, ends_slab);
    queue.store(Field::Slab, at, crosses.select(i32x8::splat(simd, i32::MAX), slab));
    queue.store(Field::Depth, at, depth);
    crosses.to_bitmask().count_ones() as usize
}

#[inline(always)]
fn swap_where<S: Simd, T: SimdBase<S, Mask = mask32x8<S>>>(swap: mask32x8<S>, a: T, b: T) -> (T, T)
where
    mask32x8<S>: Select<T>,
{
    (swap.select(b, a), swap.select(a, b))
}

/// Works out each line's cell.
#[inline(always)]
fn aim<S: Simd>(simd: S, course: Course, lanes: Lanes<S>, scratch: &mut Scratch, k: usize) {
    let (slab, margin) = (lanes.int(Field::Slab), course.margin);
    let [first, last] = lanes.passage(slab + 1, margin);
    let fields = [Field::Across, Field::Drift];
    let across = lanes.cell_across(fields, first, -margin) - lanes.int(Field::Depth);
    scratch.has_more.set(k, across.simd_lt(lanes.cell_across(fields, last, margin)).to_vector());

    let [mirror_along, mirror_across] = lanes.mirrors();
    let (column, row) = swap_where(lanes.is_turned(), slab ^ mirror_along, across ^ mirror_across);
    // Sums that wrap around still give every address that `u32` holds.
    let (tile_column, tile_row) = (column >> TILE_BITS, row >> TILE_BITS);
    let (side, cells) = (TILE_SIDE as i32, TILE_CELLS as i32);
    let per_tile_row =
        (course.region.tiles_across as i32).wrapping_mul(side * side).wrapping_sub(cells * side);
    let address = (tile_row * per_tile_row + tile_column * (side * side - cells)) + (row * side + column);
    let is_inside = column.bitcast::<u32x8<S>>().simd_le(course.last.x)
        & row.bitcast::<u32x8<S>>().simd_le(course.last.y);
    scratch.address.set(k, address);
    scratch.column.set(k, column);
    scratch.row.set(k, row);
    scratch.across.set(k, across);
    scratch.passage[0].set(k, first);
    scratch.passage[1].set(k, is_inside.select(last, f32x8::splat(simd, -1.0)));
}

/// Whether each cell's diagonal runs against its line, from the far side across to the near.
#[inline(always)]
fn is_odd<S: Simd>(simd: S, lanes: Lanes<S>, scratch: &Scratch, k: usize) -> mask32x8<S> {
    ((lanes.int(Field::Slab) ^ scratch.across.int(simd, k)) << 31).simd_lt(0)
}

/// All ones where the half that a line passes first is the eastern.
#[inline(always)]
fn is_first_half_east<S: Simd>(simd: S, lanes: Lanes<S>, scratch: &Scratch, k: usize) -> i32x8<S> {
    // Its right angle is on the near side along, and across too in an odd cell.
    let [mirror_along, mirror_across] = lanes.mirrors();
    lanes.is_turned().select(mirror_across ^ (!is_odd(simd, lanes, scratch, k)).to_vector(), mirror_along)
}

/// Where each line is at the slab's edge: its `s`, and its place across from the cell's middle.
#[inline(always)]
fn entry<S: Simd>(simd: S, lanes: Lanes<S>, scratch: &Scratch, k: usize) -> [f32x8<S>; 2] {
    let s = lanes.reach(lanes.int(Field::Slab));
    let gap = scratch.across.int(simd, k).to_float::<f32x8<S>>() - lanes.float(Field::Across) + 0.5;
    [s, lanes.float(Field::Drift).mul_sub(s, gap)]
}

/// Divides each line's passage between its cell's halves, both grown by the margin.
#[inline(always)]
fn divide<S: Simd>(simd: S, course: Course, lanes: Lanes<S>, scratch: &mut Scratch, k: usize) {
    let ([edge, across], drift) = (entry(simd, lanes, scratch, k), lanes.float(Field::Drift));
    let (s_per_cell, reach) = (drift.max(SLOWEST).recip(), f32x8::splat(simd, 0.5 + course.margin));
    let first = (scratch.passage[0].float(simd, k) - edge).max((-reach - across) * s_per_cell);
    let last = (scratch.passage[1].float(simd, k) - edge).min((reach - across) * s_per_cell);

    let odd = is_odd(simd, lanes, scratch, k);
    let s_per_gap = (odd.select(drift, -drift) + 1.0).max(SLOWEST).recip();
    let gap = odd.select(-across, across) + 0.5;
    let leave = ((gap + 2.0 * course.margin) * s_per_gap).min(last);
    let enter = ((gap - 2.0 * course.margin) * s_per_gap).max(first);
    for (arrays, [first, last]) in scratch.parts.iter_mut().zip([[first, leave], [enter, last]]) {
        arrays[0].set(k, first);
        arrays[1].set(k, last);
    }
}

/// Finds which halves of its cell each line may cross.
#[inline(always)]
fn test<S: Simd>(simd: S, course: Course, lanes: Lanes<S>, scratch: &mut Scratch, k: usize) {
    let (turned, [mirror_along, mirror_across]) = (lanes.is_turned(), lanes.mirrors());
    let (mirror_x, mirror_y) = swap_where(turned, mirror_along, mirror_across);
    let (mirror_x, mirror_y) = (mirror_x.simd_lt(0), mirror_y.simd_lt(0));
    let ([a, b], [c, d]) = (scratch.samples[0].load(simd, k), scratch.samples[1].load(simd, k));
    let (a, b) = swap_where(mirror_x, a.unzip_low(b), a.unzip_high(b));
    let (c, d) = swap_where(mirror_x, c.unzip_low(d), c.unzip_high(d));
    let ((near, aside), (ahead, far)) = (swap_where(mirror_y, a, c), swap_where(mirror_y, b, d));
    let (ahead, aside) = swap_where(turned, ahead, aside);

    // Both halves hold the cell's middle. A hole makes the slope of its halves NaN.
    let odd = is_odd(simd, lanes, scratch, k);
    let middle = odd.select(ahead + aside, near + far) * 0.5;
    let (first_rise, second_rise) = swap_where(odd, far - aside, ahead - near);
    let slopes = [[first_rise, aside - near], [second_rise, far - ahead]];

    // A bent line is taken as its tangent, and the rest as error.
    let ([edge, across], bend) = (entry(simd, lanes, scratch, k), lanes.float(Field::Bend));
    let (clearance, climb) =
        (lanes.height(edge) - middle, bend.mul_add(edge + edge, lanes.float(Field::Climb)));
    let reach = edge.abs() + 1.0;
    let height_error = bend.mul_add(2.0, middle.abs().mul_add(ROUNDING, lanes.height_error(reach)));
    let start = lanes.float(Field::Along).abs().max(lanes.float(Field::Across).abs());
    let place_error = reach.mul_add(ROUNDING, start.mul_add(f32::EPSILON / 2.0, course.slack));

    for (half, [rise, tilt]) in slopes.into_iter().enumerate() {
        let (first, last) = (scratch.parts[half][0].float(simd, k), scratch.parts[half][1].float(simd, k));
        let clearance = rise.mul_add(0.5, clearance) - tilt * across;
        let climb = climb - tilt.mul_add(lanes.float(Field::Drift), rise);
        let (entry, exit) = (climb.mul_add(first, clearance), climb.mul_add(last, clearance));
        let error = (rise.abs() + tilt.abs()).mul_add(place_error, height_error);
        let crosses = first.simd_le(last) & entry.min(exit).simd_le(error) & entry.max(exit).simd_ge(-error);
        scratch.crosses[half].set(k, crosses.to_vector());
    }
}
