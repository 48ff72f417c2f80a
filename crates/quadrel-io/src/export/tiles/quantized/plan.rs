//! How each level shares out its error: among meshing, the Earth's curve and rounding.

use quadrel::glam::DVec2;

use super::level::TileError;
use super::pole::MOST_SPLITS;
use super::{Address, LAST_LEVEL};
use crate::export::tiles::bend::{Bend, Flat};
use crate::export::tiles::earth::{Earth, RADII_M, near};
use crate::export::tiles::job::Job;

/// The error that Cesium assumes of level 0, and halves at each level.
const ROOT_ERROR_M: f64 = RADII_M.x * std::f64::consts::TAU / 4.0 / 65.0 / 2.0;
/// Full detail can start where tiles are at most this many cells wide.
const FINEST_CELLS: f64 = 192.0;
/// It can also start where Cesium assumes no more error than was asked for, if tiles are at most
/// this wide. Rounding then stays within the strip around the data.
const WIDEST_FINE_CELLS: f64 = 2048.0;
/// So does a bend of this many cells.
const FINE_SIDEWAYS_CELLS: f64 = 1.0 / 32.0;
/// After this many more levels, a tile is about a cell wide.
const EXTRA_LEVELS: u32 = 7;
/// At least this many squares of the lattice lie along a tile, so that little is meshed beyond it.
const LATTICE_STEPS: f64 = 12.0;
/// The share of the error that is kept for rounding lies between these.
const ROUNDING_SHARES: [f64; 2] = [0.02, 0.3];
/// A tile's rounding error over its parent's. Its steps are half as long, but its mesh is steeper.
const ROUNDING_FACTOR: f64 = 0.6;
/// Around a pole, longitudes would take this share of the error on ground of the usual slope. Few
/// triangles are both that steep and that near, and each halving of it doubles their number.
const POLE_SHARE: f64 = 0.5;

/// What the tiles of one level have in common.
pub(super) struct Plan {
    /// Whether meshes have all the detail that was asked for.
    pub is_fine: bool,
    /// Whether a tile that misses its error can no longer be split.
    pub is_last: bool,
    /// The error of meshes, on top of the terrain's own.
    pub mesh_error_m: f64,
    /// What cutting and splitting triangles adds.
    pub interpolation_m: f64,
    pub bend: Bend,
    /// How far a point may move sideways around a pole; zero if there is none.
    pub pole_tolerance_m: f64,
}

/// Plans the levels, from the roots down.
pub(super) struct Planner<'a> {
    job: &'a Job<'a>,
    earth: &'a Earth<'a>,
    /// The side of the parts that cells are split into at full detail: one, unless they are huge.
    part_cells: f64,
    /// The first level with full detail, once it is reached.
    first_fine: Option<u32>,
}

impl<'a> Planner<'a> {
    pub fn new(job: &'a Job<'a>, earth: &'a Earth<'a>) -> Self {
        let mut planner = Self { job, earth, part_cells: 1.0, first_fine: None };
        planner.part_cells = planner.bend(1.0, job.spare_m(), true).step;
        planner
    }

    /// Where full detail starts, unless rounding asks for smaller tiles.
    pub fn earliest_fine(&self) -> u32 {
        let can_be_fine = |&level: &u32| {
            let is_enough = assumed_m(level) <= self.job.spare_m();
            self.tile_cells(level)
                <= self.part_cells * if is_enough { WIDEST_FINE_CELLS } else { FINEST_CELLS }
        };
        (0..LAST_LEVEL).find(can_be_fine).unwrap_or(LAST_LEVEL)
    }

    /// `parents` are the tiles that were split to make this level.
    pub fn plan(&mut self, level: u32, parents: &[TileError]) -> Plan {
        let spare_m = self.job.spare_m();
        // What this share of the level's tiles will probably stay below.
        let expected_m = |share: f64, error_m: fn(&TileError) -> f64| {
            let mut errors_m: Vec<f64> = parents.iter().map(error_m).collect();
            errors_m.sort_unstable_by(f64::total_cmp);
            errors_m.get((share * parents.len() as f64) as usize).map(|parent_m| ROUNDING_FACTOR * parent_m)
        };
        // A tile that misses its error is written in full twice. If most would, a light level is cheaper.
        let is_early =
            expected_m(0.5, |parent| parent.moved_m) > Some(spare_m) && assumed_m(level) > 3.0 * spare_m;
        let earliest = self.earliest_fine();
        if level >= (earliest + if is_early { 3 } else { 0 }).min(LAST_LEVEL) {
            self.first_fine.get_or_insert(level);
        }
        let extra_levels = self.first_fine.map(|first| level - first);
        let is_fine = extra_levels.is_some();
        let allowed_m = if is_fine { spare_m } else { assumed_m(level).max(spare_m) };
        let [least_m, most_m] = ROUNDING_SHARES.map(|share| share * allowed_m);
        let rounding_m = if is_fine {
            expected_m(0.9, |parent| parent.moved_inexact_m).unwrap_or(most_m).clamp(least_m, most_m)
        } else {
            least_m
        };

        // Cells are split only where they would bend, since each split rounds a height.
        let bend = self.bend((self.tile_cells(level) / LATTICE_STEPS).max(1.0), allowed_m, is_fine);
        let slope = self.job.usual_slope();
        let pole_tolerance_m = self.earth.pole.map_or(0.0, |_| {
            // Coarse levels do not check their error.
            let share = if is_fine { POLE_SHARE } else { ROUNDING_SHARES[0] };
            let tolerance_m = (share * allowed_m / slope).min(self.sideways_m(is_fine));
            // A slope that is steeper than usual gets what it needs a few levels down.
            tolerance_m.min(assumed_m(level)) / f64::from(1 << extra_levels.unwrap_or(0))
        });
        let splits = 1 + bend.halvings() + self.earth.pole.map_or(0, |_| MOST_SPLITS);
        let interpolation_m = self.job.interpolation_m(splits);
        let mesh_error_m = (allowed_m - rounding_m - interpolation_m - bend.error_m(slope)).max(0.0);
        let is_last = level == LAST_LEVEL || extra_levels == Some(EXTRA_LEVELS);
        Plan { is_fine, is_last, mesh_error_m, interpolation_m, bend, pole_tolerance_m }
    }

    fn sideways_m(&self, is_fine: bool) -> f64 {
        let cell_m = self.job.frame().cell_size_m().min_element();
        if is_fine { FINE_SIDEWAYS_CELLS * self.part_cells * cell_m } else { f64::INFINITY }
    }

    fn bend(&self, most_cells: f64, allowed_m: f64, is_fine: bool) -> Bend {
        let flat = if self.earth.pole.is_some() { Flat::InSpace } else { Flat::AlsoInDegrees };
        Bend::widest(self.earth, flat, most_cells, |bend| {
            bend.suits(allowed_m, self.job.usual_slope()) && bend.horizontal_m <= self.sideways_m(is_fine)
        })
    }

    /// The side of a square with as many cells as a tile holds, where that is most.
    fn tile_cells(&self, level: u32) -> f64 {
        let (earth, area) = (self.earth, self.earth.frame.area());
        let cell_area = |grid: DVec2| {
            let here = earth.to_degrees(grid);
            let inward = (area.centre() - grid).signum() / 2.0;
            let [across, down] =
                DVec2::AXES.map(|way| near(earth.to_degrees(grid + inward * way), here.x) - here);
            4.0 * across.perp_dot(down).abs()
        };
        Address::degrees_a_side(level)
            / area.corners().map(cell_area).into_iter().fold(f64::INFINITY, f64::min).sqrt()
    }
}

fn assumed_m(level: u32) -> f64 {
    ROOT_ERROR_M / f64::from(1 << level)
}
