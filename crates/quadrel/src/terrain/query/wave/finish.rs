//! The triangles at which lines stopped, and the exact hits on them.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{i32x8, u32x8};
use glam::{DVec3, UVec2};

use super::cells::{address, is_odd};
use super::lanes::{LANES, MIRRORED_ACROSS, MIRRORED_ALONG, Tags, swap_where};
use super::launch::Lines;
use super::queue::Queue;
use super::{Course, MOST, Outcome, ROOM};
use crate::Hit;
use crate::terrain::TILE_SIDE;
use crate::terrain::cell::Facet;
use crate::terrain::mapping::Mapping;
use crate::terrain::query::line::Crossing;
use crate::terrain::tree::lesser;

/// A line's state: it met nothing, nothing is known of it, it stopped at the western or the eastern
/// half of a cell, or it surely crosses that.
pub const CLEAR: i32 = 0;
pub const UNSURE: i32 = 1;
const WEST: i32 = 2;
const EAST: i32 = 3;
const CROSSES: i32 = 4;

/// The lines whose hits are worked out at once, and so stay in the nearest cache.
pub const GROUP: usize = 128;

/// How far inside a triangle, in cells and beyond the grid's slack, a crossing must lie for no
/// other triangle to tie with it.
const INSET: f64 = 1e-5;

/// For each line, with each number in an array of its own.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Finds {
    pub states: [i32; ROOM],
    columns: [u32; ROOM],
    rows: [u32; ROOM],
    /// As [`Facet::new`] takes them.
    heights: [[f32; ROOM]; 3],
    /// Of one group.
    hits: [[f64; GROUP]; 10],
    triangles: [u64; GROUP],
}

impl Finds {
    /// Notes the triangle of each stopped line, and empties their queue.
    #[inline(always)]
    pub fn note<S: Simd>(&mut self, simd: S, course: Course, stopped: &mut Queue) {
        let (count, first) = (stopped.len.min(MOST), course.region.cells.first);
        let (mut stops, samples) = ([[0; GROUP]; 6], course.region.samples());
        for at in (0..count).step_by(LANES) {
            let [tags, slab, depth] = stopped.get(simd, at);
            let (tags, across, is_second) = (Tags(tags), depth >> 1, depth & 1);
            let ((column, row), odd) = (tags.place(slab, across), is_odd(slab, across));
            // The first half has its right angle on the near side along, and across too in an odd cell.
            let ahead = (tags.flag(MIRRORED_ALONG) ^ is_second) & 1;
            let aside = (tags.flag(MIRRORED_ACROSS) ^ is_second ^ (!odd).to_vector()) & 1;
            let (east, south) = swap_where(tags.is_turned(), ahead, aside);
            let (corner, down) = (address(course, column, row), -south & TILE_SIDE as i32);
            let is_inside = column.bitcast::<u32x8<S>>().simd_le(course.last.x)
                & row.bitcast::<u32x8<S>>().simd_le(course.last.y);
            let values = [
                is_inside.select(east + WEST, i32x8::splat(simd, UNSURE)),
                column + first.x as i32,
                row + first.y as i32,
                corner + east + down,
                corner + (east ^ 1) + down,
                corner + east + (down ^ TILE_SIDE as i32),
            ];
            for (field, values) in stops.iter_mut().zip(&values) {
                values.store_slice(&mut field[at % GROUP..][..LANES]);
            }
            if (at + LANES).is_multiple_of(GROUP) || at + LANES >= count {
                let (first, [states, columns, rows, corners @ ..]) = (at / GROUP * GROUP, &stops);
                for (stop, tag) in stopped.fields[0][first..count].iter().take(GROUP).enumerate() {
                    let k = *tag as usize % MOST;
                    (self.states[k], self.columns[k], self.rows[k]) =
                        (states[stop], columns[stop] as u32, rows[stop] as u32);
                    for (heights, corners) in self.heights.iter_mut().zip(corners) {
                        heights[k] = samples[corners[stop] as u32 as usize];
                    }
                }
            }
        }
        stopped.len = 0;
    }

    /// Whether a group of lines met nothing.
    #[inline(always)]
    pub fn are_clear(&self, group: Range<usize>) -> bool {
        self.states[group].iter().fold(CLEAR, |all, state| all | state) == CLEAR
    }

    /// Finds which lines of a group surely cross their triangles, and their hits if those are wanted.
    /// The loop has no branch, so that it becomes SIMD code.
    #[inline(always)]
    pub fn confirm<const HITS: bool>(&mut self, lines: &Lines, group: Range<usize>, grid: &Mapping) {
        let (grid, inset, first) = (*grid, INSET + 4.0 * grid.slack, group.start % MOST / GROUP * GROUP);
        for member in 0..group.len().min(GROUP) {
            let k = first + member;
            let (line, state, [apex, across, down]) = (lines.get(k), self.states[k], &self.heights);
            let facet = Facet::new(self.cell(k), state == EAST, [apex[k], across[k], down[k]]);
            let Crossing { t, legs, .. } =
                if HITS { line.cross_plane(facet) } else { line.cross_plane_bent(facet) };
            let hit = facet.hit(&grid, legs, line.distance(t));
            let is_inside = lesser(lesser(legs.x, legs.y), hit.barycentrics.x) > inset;
            let crosses = is_inside & (t > 0.0) & (t < line.end) & (state >= WEST);
            self.states[k] = state | (i32::from(crosses) * CROSSES);
            if HITS {
                let ([x, y, z, normal_x, normal_y, normal_z, a, b, c, distance], k) =
                    (&mut self.hits, member);
                [x[k], y[k], z[k]] = hit.point.into();
                [normal_x[k], normal_y[k], normal_z[k]] = hit.normal.into();
                [a[k], b[k], c[k]] = hit.barycentrics.into();
                (distance[k], self.triangles[k]) = (hit.distance, hit.triangle);
            }
        }
    }

    #[inline(always)]
    fn cell(&self, k: usize) -> UVec2 {
        UVec2::new(self.columns[k], self.rows[k])
    }

    /// What is known of a line of the group that was confirmed last.
    #[inline(always)]
    pub fn outcome(&self, k: usize) -> Outcome {
        let (state, member) = (self.states[k % MOST], k % GROUP);
        let vector = |first: usize| {
            DVec3::new(self.hits[first][member], self.hits[first + 1][member], self.hits[first + 2][member])
        };
        match state {
            CROSSES.. => Outcome::Crosses(Hit {
                distance: self.hits[9][member],
                point: vector(0),
                normal: vector(3),
                triangle: self.triangles[member],
                barycentrics: vector(6),
            }),
            CLEAR => Outcome::Clear,
            _ => Outcome::Unsure((state != UNSURE).then(|| self.cell(k))),
        }
    }
}
