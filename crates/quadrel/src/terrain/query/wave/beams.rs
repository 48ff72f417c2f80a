//! A head start for neighbouring lines that run together, as a camera's or the sun's do. A beam
//! that holds them all marches until it nears the ground, and they start from there.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8};

use super::queue::{Field, LANES, Lanes, POSITION, Queue, bits};
use super::{Course, ROUNDING, nodes};
use crate::terrain::pyramid::FAN_BITS;

/// The lines in a beam.
const BEAM: usize = 2 * LANES;

/// Moves freshly launched lines on as far as their beams get, and drops those that are dead.
#[inline(always)]
pub fn advance<S: Simd>(
    simd: S,
    course: Course,
    lines: &mut Queue,
    [beams, stopped]: [&mut Queue; 2],
    scratch: &mut nodes::Scratch,
) {
    for at in (0..lines.len / BEAM).map(|beam| beam * BEAM) {
        gather(simd, course, [lines.lanes(simd, at), lines.lanes(simd, at + LANES)], beams);
    }
    while beams.len > 0 {
        nodes::step::<S, true>(simd, course, beams, stopped, scratch);
    }
    for beam in 0..std::mem::take(&mut stopped.len) {
        let start = (stopped.fields[Field::Tag as usize][beam] & POSITION) as usize;
        let reached = stopped.fields[Field::Slab as usize][beam];
        for at in [start, start + LANES] {
            let (slab, depth) =
                (lines.lanes(simd, at).int(Field::Slab), lines.lanes(simd, at).int(Field::Depth));
            lines.store(Field::Slab, at, slab.max(reached));
            lines.store(
                Field::Depth,
                at,
                slab.simd_le(reached).select(i32x8::splat(simd, FAN_BITS as i32), depth),
            );
        }
    }
    for at in (0..lines.take()).map(|vector| vector * LANES) {
        let goes_on = lines.lanes(simd, at).goes_on(course.margin);
        lines.route::<S, false>(simd, at, goes_on, stopped, mask32x8::splat(simd, false));
    }
}

/// Queues a beam around some lines, if all are alive and were turned and mirrored alike.
#[inline(always)]
fn gather<S: Simd>(simd: S, course: Course, [a, b]: [Lanes<S>; 2], beams: &mut Queue) {
    let tag = a.int(Field::Tag)[0];
    let differences = ((a.int(Field::Tag) ^ tag) | (b.int(Field::Tag) ^ tag)) & !POSITION;
    if (differences.simd_eq(0) & a.goes_on(course.margin) & b.goes_on(course.margin)).any_false() {
        return;
    }
    let along = a.float(Field::Along).min(b.float(Field::Along)).reduce_min();
    let ([a_across, a_height, a_end], [b_across, b_height, b_end]) =
        (from(simd, a, along), from(simd, b, along));
    let (a_drift, b_drift) = (a.float(Field::Drift), b.float(Field::Drift));
    let values = [
        (Field::Along, bits(along)),
        (Field::Across, bits(a_across.min(b_across).reduce_min() - course.margin)),
        (Field::FarAcross, bits(a_across.max(b_across).reduce_max() + course.margin)),
        (Field::Drift, bits(a_drift.min(b_drift).reduce_min())),
        (Field::FarDrift, bits(a_drift.max(b_drift).reduce_max())),
        (Field::Height, bits(a_height.min(b_height).reduce_min())),
        (Field::Climb, bits(a.float(Field::Climb).min(b.float(Field::Climb)).reduce_min())),
        // A bent line lies above its tangent.
        (Field::Bend, 0),
        (Field::End, bits(a_end.max(b_end).reduce_max() + course.margin)),
        (Field::Slab, a.int(Field::Slab).min(b.int(Field::Slab)).reduce_min()),
        (Field::Depth, 3 * FAN_BITS as i32),
        (Field::Tag, tag),
    ];
    for (field, value) in values {
        beams.fields[field as usize][beams.len] = value;
    }
    beams.len += 1;
}

/// The lines' places across, least heights and ends, had they started farther back, at `along`.
#[inline(always)]
fn from<S: Simd>(simd: S, lanes: Lanes<S>, along: f32) -> [f32x8<S>; 3] {
    let s = f32x8::splat(simd, along) - lanes.float(Field::Along);
    let (height, fall) = (lanes.float(Field::Height), lanes.float(Field::Climb) * s);
    [
        lanes.float(Field::Drift).mul_add(s, lanes.float(Field::Across)),
        height + fall - (height.abs() + fall.abs()) * ROUNDING,
        lanes.float(Field::End) - s,
    ]
}
