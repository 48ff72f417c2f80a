//! The step of a line, or of a beam of lines, through a slab of nodes.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8};

use super::queue::{Array, Field, Lanes, Pairs, Queue, Turn};
use super::{Course, ROUNDING};
use crate::memory::prefetch;
use crate::terrain::pyramid::FAN_BITS;

/// The steps that lines take between two sortings of the queue; one that stops sooner idles.
const STEPS: usize = 2;

/// What the loops of one step hand to each other.
#[derive(bytemuck::Zeroable)]
pub struct Scratch {
    /// The first and last node across that the line meets, and their ranges.
    addresses: [Array; 2],
    ranges: [Pairs; 2],
    /// The line's lowest and highest within the slab.
    low: Array,
    high: Array,
}

/// Moves every line of a queue on. Those that get down to the cells go to `stopped`, and so do
/// beams that come to their end.
#[inline(always)]
pub fn step<S: Simd, const BEAMS: bool>(
    simd: S,
    course: Course,
    queue: &mut Queue,
    stopped: &mut Queue,
    scratch: &mut Scratch,
) {
    let ranges: &[[u32; 2]] = bytemuck::cast_slice(&course.region.pyramid.ranges);
    let Some(last_range) = ranges.len().checked_sub(1) else { return };
    let vectors = queue.take();
    for steps_left in (0..STEPS).rev() {
        for turn in Turn::all(vectors, if steps_left == 0 { 8 } else { 7 }) {
            if let Some((k, at)) = turn.stage(0) {
                aim::<S, BEAMS>(simd, course, queue.lanes(simd, at), scratch, k);
            }
            if let Some((k, _)) = turn.stage(2) {
                for addresses in &scratch.addresses {
                    addresses.positions(k).for_each(|at| prefetch(ranges.as_ptr().wrapping_add(at), 1));
                }
            }
            if let Some((k, _)) = turn.stage(6) {
                for (loaded, addresses) in scratch.ranges.iter_mut().zip(&scratch.addresses) {
                    for (lane, at) in addresses.positions(k).enumerate() {
                        loaded.0[k + lane] = ranges[at.min(last_range)];
                    }
                }
            }
            if let Some((k, at)) = turn.stage(7) {
                let [slab, depth] = test(simd, course, queue.lanes(simd, at), scratch, k);
                queue.store(Field::Slab, at, slab);
                queue.store(Field::Depth, at, depth);
            }
            if let Some((_, at)) = turn.stage(8)
                && steps_left == 0
            {
                let lanes = queue.lanes(simd, at);
                let goes_on = lanes.goes_on(course.margin);
                let stay = goes_on & lanes.int(Field::Depth).simd_gt(0);
                let leave = if BEAMS { !lanes.is_dead() } else { goes_on } & !stay;
                queue.route::<S, BEAMS>(simd, at, stay, stopped, leave);
            }
        }
    }
}

/// The first cell along after the lanes' slabs.
#[inline(always)]
fn next_slab<S: Simd>(simd: S, lanes: Lanes<S>) -> i32x8<S> {
    (lanes.int(Field::Slab) | ((i32x8::splat(simd, 1) << lanes.int(Field::Depth)) - 1)) + 1
}

/// Works out which two nodes each line meets, and its heights within the slab.
#[inline(always)]
fn aim<S: Simd, const BEAMS: bool>(
    simd: S,
    course: Course,
    lanes: Lanes<S>,
    scratch: &mut Scratch,
    k: usize,
) {
    let (pyramid, bits) = (&course.region.pyramid, lanes.int(Field::Depth));
    let [first, last] = lanes.passage(next_slab(simd, lanes), course.margin);
    let near = [Field::Across, Field::Drift];
    let far = if BEAMS { [Field::FarAcross, Field::FarDrift] } else { near };
    let least = lanes.cell_across(near, first, -course.margin) >> bits;
    let most = lanes.cell_across(far, last, course.margin) >> bits;

    let (turned, [mirror_along, mirror_across]) = (lanes.is_turned(), lanes.mirrors());
    let last_column = i32x8::splat(simd, pyramid.last.x as i32) >> bits;
    let last_row = i32x8::splat(simd, pyramid.last.y as i32) >> bits;
    let (pitch, one) = (last_column + 1, i32x8::splat(simd, 1));
    let along =
        ((lanes.int(Field::Slab) ^ mirror_along) >> bits).max(0).min(turned.select(last_row, last_column));
    let start = (i32x8::splat(simd, pyramid.base as i32) >> bits) + along * turned.select(pitch, one);
    let (last_across, stride) = (turned.select(last_column, last_row), turned.select(one, pitch));
    for (addresses, across) in scratch.addresses.iter_mut().zip([least, most]) {
        addresses.set(k, start + (across ^ mirror_across).max(0).min(last_across) * stride);
    }

    let (entry, exit, length) = (lanes.height(first), lanes.height(last), last - first);
    let error = lanes.height_error(last);
    let low = entry.min(exit) - (lanes.float(Field::Bend) * 0.25).mul_add(length * length, error);
    // A line that meets three nodes is never clear, and a beam never passes below the ground.
    let (is_wide, endless) = ((most - least).simd_gt(1), f32x8::splat(simd, f32::INFINITY));
    let high = if BEAMS { endless } else { is_wide.select(endless, entry.max(exit) + error) };
    scratch.low.set(k, is_wide.select(-endless, low));
    scratch.high.set(k, high);
}

/// The lanes' next slab and depth.
#[inline(always)]
fn test<S: Simd>(simd: S, course: Course, lanes: Lanes<S>, scratch: &Scratch, k: usize) -> [i32x8<S>; 2] {
    let ([a, b], [c, d]) = (scratch.ranges[0].load(simd, k), scratch.ranges[1].load(simd, k));
    let (low, high) = (a.min(c).unzip_low(b.min(d)), a.max(c).unzip_high(b.max(d)));
    let is_clear = scratch.low.float(simd, k).simd_gt(high) | scratch.high.float(simd, k).simd_lt(low);

    let (depth, next) = (lanes.int(Field::Depth), next_slab(simd, lanes));
    let is_clear = is_clear & depth.simd_gt(0);
    let above = (depth + FAN_BITS as i32).min(course.region.pyramid.top as i32);
    let ends_above = (next & ((i32x8::splat(simd, 1) << above) - 1)).simd_eq(0);
    let below = (depth - FAN_BITS as i32).max(0);
    let slab = skip_above(
        course,
        lanes,
        high,
        scratch.low.float(simd, k).simd_gt(f32::NEG_INFINITY) & depth.simd_gt(0),
    );
    [is_clear.select(next, slab.min(next - 1)), is_clear.select(ends_above.select(above, depth), below)]
}

/// The slabs in which falling lines come down to a height, where that is `known` to bound the ground.
#[inline(always)]
fn skip_above<S: Simd>(course: Course, lanes: Lanes<S>, height: f32x8<S>, known: mask32x8<S>) -> i32x8<S> {
    let (start, climb, slab) =
        (lanes.float(Field::Height), lanes.float(Field::Climb), lanes.int(Field::Slab));
    // A bent line lies above its tangent.
    let s = (start.abs() + height.abs()).mul_add(ROUNDING, height - start) / climb;
    let along = (lanes.float(Field::Along) - 2.0 * course.margin + s).floor();
    (known & climb.simd_lt(0.0) & s.simd_gt(0.0)).select(along.to_int::<i32x8<S>>().max(slab), slab)
}
