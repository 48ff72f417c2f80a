//! From exact lines to lanes.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use glam::{DVec2, DVec3};

use super::beams::{self, BEAM};
use super::finish::{CLEAR, UNSURE};
use super::lanes::{LANES, MIRRORED_ACROSS, MIRRORED_ALONG, NO_LINE, TURNED, Tracks, swap_where};
use super::queue::Queue;
use super::{Course, MOST, ROOM, ROUNDING};
use crate::terrain::pyramid::FAN_BITS;
use crate::terrain::query::line::Line;
use crate::terrain::query::march::NODE_DOUBT;
use crate::terrain::tree::Span;

/// A line that is all but vertical is tilted until it comes this many cells along.
pub const SHORTEST: f32 = 1e-5;

/// The size of the nodes that a line or a beam tries first.
pub const FIRST_DEPTH: i32 = 3 * FAN_BITS as i32;

/// What a crossing needs of each line, with each number in an array of its own.
#[derive(Zeroable)]
#[repr(align(64))]
pub struct Lines {
    exact: [[f64; ROOM]; 10],
    /// The first eight of those numbers, for the part of the line that lies in the region.
    rounded: [[f32; ROOM]; 8],
    pub len: usize,
}

impl Lines {
    /// Keeps some lines, and rounds the parts of them that pass over some cells, unless those are
    /// all of the grid's. The loop has no branch, so that it becomes SIMD code.
    #[inline(always)]
    pub fn fill(&mut self, cells: Option<Span>, slack: f64, count: usize, line: impl Fn(usize) -> Line) {
        self.len = count.min(MOST);
        for k in 0..self.len {
            let mut line = line(k);
            let [x, y, z, dx, dy, dz, bend, end, start_distance, distance_per_t] = &mut self.exact;
            [x[k], y[k], z[k]] = line.origin.into();
            [dx[k], dy[k], dz[k]] = line.direction.into();
            [bend[k], end[k]] = [line.bend, line.end];
            [start_distance[k], distance_per_t[k]] = [line.start_distance, line.distance_per_t];

            if let Some(cells) = cells {
                let [first, last] = line.passage(cells, NODE_DOUBT * slack);
                let start =
                    line.origin.truncate() + line.direction.truncate() * first - cells.first.as_dvec2();
                line.origin = start.extend(line.height(first));
                line.direction.z += 2.0 * line.bend * first;
                line.end = last - first;
            }
            let [x, y, z, dx, dy, dz, bend, end] = &mut self.rounded;
            [x[k], y[k], z[k]] = line.origin.as_vec3().into();
            [dx[k], dy[k], dz[k]] = line.direction.as_vec3().into();
            [bend[k], end[k]] = [line.bend as f32, line.end as f32];
        }
        let [.., ends] = &mut self.rounded;
        ends[self.len..][..BEAM].fill(-1.0);
    }

    /// A line without its inverse direction, which no crossing needs.
    #[inline(always)]
    pub fn get(&self, k: usize) -> Line {
        let [x, y, z, dx, dy, dz, bend, end, start_distance, distance_per_t] = &self.exact;
        Line {
            origin: DVec3::new(x[k], y[k], z[k]),
            direction: DVec3::new(dx[k], dy[k], dz[k]),
            inverse: DVec2::NAN,
            bend: bend[k],
            end: end[k],
            start_distance: start_distance[k],
            distance_per_t: distance_per_t[k],
        }
    }
}

/// A vector of lines, turned and mirrored, with the [fields](super::lanes::Field) of these names.
pub struct Launched<S: Simd> {
    pub tag: i32x8<S>,
    pub along: f32x8<S>,
    pub across: f32x8<S>,
    pub height: f32x8<S>,
    pub drift: f32x8<S>,
    pub climb: f32x8<S>,
    pub end: f32x8<S>,
    bend: f32x8<S>,
}

/// Lays the lines' tracks, lists the lines in order in one queue and their beams in another, and
/// returns whether any is bent. The depth is zero of lines that miss the region, and of those too
/// steep for `f32`, which are unsure.
#[inline(always)]
pub fn launch<S: Simd>(
    simd: S,
    course: Course,
    lines: &Lines,
    tracks: &mut Tracks,
    [queue, beams]: [&mut Queue; 2],
    states: &mut [i32; ROOM],
) -> bool {
    let mut is_bent = false;
    tracks.0[NO_LINE as usize] = [[0.0; 4], [0.0, f32::NEG_INFINITY, 0.0, 0.0]];
    queue.len = lines.len.next_multiple_of(BEAM);
    for first in (0..lines.len.min(MOST)).step_by(BEAM) {
        let both = [turn(simd, lines, first, states), turn(simd, lines, first + LANES, states)];
        for (half, lines) in both.iter().enumerate() {
            let at = first + half * LANES;
            let Launched { tag, along, across, height, drift, climb, end, bend } = *lines;
            tracks.set(at, [[along, across, height, drift], [climb, end, bend, bend]]);
            let is_alive = end.simd_ge(0.0);
            is_bent |= (bend.simd_gt(0.0) & is_alive).any_true();
            let entries = [tag, (along - course.margin).floor().to_int(), is_alive.to_vector() & FIRST_DEPTH];
            for (field, values) in queue.fields.iter_mut().zip(&entries) {
                values.store_slice(&mut field[at..][..LANES]);
            }
        }
        beams::gather(course, &both, tracks, beams);
    }
    is_bent
}

#[inline(always)]
fn turn<S: Simd>(simd: S, lines: &Lines, at: usize, states: &mut [i32; ROOM]) -> Launched<S> {
    let mut fields = [f32x8::splat(simd, 0.0); 8];
    for (field, values) in fields.iter_mut().zip(&lines.rounded) {
        *field = f32x8::from_slice(simd, &values[at..][..LANES]);
    }
    let [x, y, height, dx, dy, dz, bend, length] = fields;
    let turned = dy.abs().simd_gt(dx.abs());
    let ((along, across), (speed, drift)) = (swap_where(turned, x, y), swap_where(turned, dx, dy));
    let (backward, sideways) = (speed.is_sign_negative(), drift.is_sign_negative());
    let flags = turned.to_vector() << TURNED
        | backward.to_vector() & 1 << MIRRORED_ALONG
        | sideways.to_vector() & 1 << MIRRORED_ACROSS;

    let t_per_s = speed.abs().recip().min(length.max(1e-30) * SHORTEST.recip());
    let (climb, bend) = (dz * t_per_s, bend * t_per_s * t_per_s);
    let is_inside = length.is_sign_positive() & length.simd_ge(0.0);
    let fits = (height.abs() + climb.abs() + bend + length).simd_lt(1e25);
    let state = (is_inside & !fits).select(i32x8::splat(simd, UNSURE), i32x8::splat(simd, CLEAR));
    state.store_slice(&mut states[at..][..LANES]);
    Launched {
        tag: flags | (i32x8::from_fn(simd, |lane| lane as i32) + at as i32),
        along: backward.select(-along, along),
        across: sideways.select(-across, across),
        height,
        drift: drift.abs() * t_per_s,
        climb,
        end: (is_inside & fits)
            .select(length / t_per_s * (1.0 + ROUNDING), f32x8::splat(simd, f32::NEG_INFINITY)),
        bend,
    }
}
