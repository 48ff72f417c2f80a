//! The triangles at which lines stopped, and the exact hits on them.

use bytemuck::Zeroable;
use glam::{DVec3, UVec2};

use super::{Lines, MOST, Outcome, ROOM};
use crate::Hit;
use crate::terrain::cell::Facet;
use crate::terrain::grid::Grid;
use crate::terrain::query::line::Crossing;
use crate::terrain::tree::lesser;

/// A line's state: it met nothing, it stopped at a triangle, it surely crosses that, or it could
/// not be launched.
pub const CLEAR: i32 = 0;
const STOPPED: i32 = 1;
const CROSSES: i32 = 2;
pub const UNTRACED: i32 = 3;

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
    is_east: [u32; ROOM],
    heights: [[f32; ROOM]; 3],
    hits: [[f64; ROOM]; 10],
}

impl Finds {
    /// Notes that a line stopped at one half of a cell.
    #[inline(always)]
    pub fn add(&mut self, k: usize, cell: UVec2, east: bool, corner: impl Fn(usize) -> f32) {
        let (k, apex) = (k % MOST, Facet::corner(cell, east) as usize);
        (self.states[k], self.columns[k], self.rows[k], self.is_east[k]) =
            (STOPPED, cell.x, cell.y, east.into());
        for (neighbour, heights) in self.heights.iter_mut().enumerate() {
            heights[k] = corner(apex ^ neighbour);
        }
    }

    #[inline(always)]
    fn cell(&self, k: usize) -> UVec2 {
        UVec2::new(self.columns[k], self.rows[k])
    }

    #[inline(always)]
    fn facet(&self, k: usize) -> Facet {
        let [apex, across, down] = &self.heights;
        Facet::new(self.cell(k), self.is_east[k] != 0, [apex[k], across[k], down[k]])
    }

    #[inline(always)]
    pub fn outcome(&self, k: usize) -> Outcome {
        match self.states[k] {
            CLEAR => Outcome::Clear,
            CROSSES => Outcome::Crosses,
            state => Outcome::Unsure((state == STOPPED).then(|| self.cell(k))),
        }
    }

    #[inline(always)]
    pub fn hit(&self, grid: &Grid, k: usize) -> Hit {
        let vector =
            |first: usize| DVec3::new(self.hits[first][k], self.hits[first + 1][k], self.hits[first + 2][k]);
        let (distance, triangle) = (self.hits[9][k], self.facet(k).id(grid));
        Hit { distance, point: vector(0), normal: vector(3), barycentrics: vector(6), triangle }
    }
}

/// Works out the hits in a loop without branches, which becomes SIMD code.
#[inline(always)]
pub fn confirm(finds: &mut Finds, lines: &Lines, count: usize, grid: &Grid) {
    let (grid, inset) = (*grid, INSET + 4.0 * grid.slack);
    for k in 0..count.min(MOST) {
        let line = lines.get(k);
        let Crossing { t, facet, legs } = line.cross_plane(finds.facet(k));
        let hit = facet.hit(&grid, legs, line.distance(t));
        let is_inside = lesser(lesser(legs.x, legs.y), hit.barycentrics.x) > inset;
        let crosses = is_inside & (t > 0.0) & (t < line.end) & (line.bend == 0.0);
        finds.states[k] += i32::from(crosses & (finds.states[k] == STOPPED)) * (CROSSES - STOPPED);
        let [x, y, z, normal_x, normal_y, normal_z, a, b, c, distance] = &mut finds.hits;
        [x[k], y[k], z[k]] = hit.point.into();
        [normal_x[k], normal_y[k], normal_z[k]] = hit.normal.into();
        [a[k], b[k], c[k]] = hit.barycentrics.into();
        distance[k] = hit.distance;
    }
}
