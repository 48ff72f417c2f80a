//! A head start for neighbouring lines that run together, as a camera's or the sun's do. A beam
//! that holds them all marches until it nears the ground, and they start from there.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

use super::lanes::{LANES, POSITION, Tracks};
use super::launch::{FIRST_DEPTH, Launched};
use super::queue::Queue;
use super::{Course, MOST, ROUNDING};
use crate::terrain::pyramid::FAN_BITS;

/// The lines in a beam.
pub const BEAM: usize = 2 * LANES;

/// Queues a beam around some lines, if all are alive and were turned and mirrored alike.
#[inline(always)]
pub fn gather<S: Simd>(course: Course, [a, b]: &[Launched<S>; 2], tracks: &mut Tracks, beams: &mut Queue) {
    let tag = a.tag[0];
    let differences = ((a.tag ^ tag) | (b.tag ^ tag)) & !POSITION;
    if (differences.simd_eq(0) & a.end.min(b.end).simd_ge(0.0)).any_false() {
        return;
    }
    let along = a.along.min(b.along).reduce_min();
    let ([a_across, a_height, a_end], [b_across, b_height, b_end]) = (from(a, along), from(b, along));
    let position = MOST + (tag & POSITION) as usize % MOST / BEAM;
    tracks.0[position] = [
        [
            along,
            a_across.min(b_across).reduce_min() - course.margin,
            a_height.min(b_height).reduce_min(),
            a.drift.min(b.drift).reduce_min(),
        ],
        // A bent line lies above its tangent.
        [
            a.climb.min(b.climb).reduce_min(),
            a_end.max(b_end).reduce_max() + course.margin,
            a_across.max(b_across).reduce_max() + course.margin,
            a.drift.max(b.drift).reduce_max(),
        ],
    ];
    let entry = [tag & !POSITION | position as i32, (along - course.margin).floor() as i32, FIRST_DEPTH];
    for (field, value) in beams.fields.iter_mut().zip(&entry) {
        field[beams.len] = *value;
    }
    beams.len += 1;
}

/// The lines' places across, least heights and ends, had they started farther back, at `along`.
#[inline(always)]
fn from<S: Simd>(lines: &Launched<S>, along: f32) -> [f32x8<S>; 3] {
    let s = along - lines.along;
    let fall = lines.climb * s;
    [
        lines.drift.mul_add(s, lines.across),
        lines.height + fall - (lines.height.abs() + fall.abs()) * ROUNDING,
        lines.end - s,
    ]
}

/// Moves freshly launched lines on as far as their beams got, and empties the queue of those. A beam
/// that came to its end has a depth above zero, and takes its lines with it. Lines without a depth
/// are dropped.
#[inline(always)]
pub fn release<S: Simd>(simd: S, stopped: &mut Queue, lines: &mut Queue) {
    for beam in 0..std::mem::take(&mut stopped.len) {
        let [tag, reached, depth] =
            [stopped.fields[0][beam], stopped.fields[1][beam], stopped.fields[2][beam]];
        let start = (tag & POSITION) as usize % MOST * BEAM;
        for at in [start, start + LANES] {
            let [_, slab, own] = lines.get(simd, at);
            let own = slab.simd_le(reached).select(i32x8::splat(simd, FAN_BITS as i32), own);
            slab.max(reached).store_slice(&mut lines.fields[1][at..][..LANES]);
            (own & -i32::from(depth == 0)).store_slice(&mut lines.fields[2][at..][..LANES]);
        }
    }
    for at in (0..std::mem::take(&mut lines.len)).step_by(LANES) {
        let entries = lines.get(simd, at);
        lines.push(entries, entries[2].simd_gt(0));
    }
}
