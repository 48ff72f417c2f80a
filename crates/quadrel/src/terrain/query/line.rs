//! A ray or sight line in grid space, and its exact test against a cell.
//!
//! The test is watertight because it compares heights, not edges. Over each triangle, grown by the
//! grid's slack, the line's clearance is known at both ends of its passage. Neighbouring passages
//! overlap, and their planes agree on the shared edge, so a clearance that changes sign does so
//! within one of them.

use glam::{DVec2, DVec3};

use crate::Ray;
use crate::terrain::cell::{Cell, Facet};
use crate::terrain::mapping::{Mapping, ROUNDING};
use crate::terrain::tree::{HeightRange, Span, greater, lesser};

/// How far outside the grid a line starts and ends, in cells: more than any node's slack.
const RIM: f64 = 1.0 / 256.0;

/// A part of a line, by its first and last `t`. It is empty unless they are in order.
pub(super) type Interval = [f64; 2];

/// The points `origin + direction * t`, raised by `bend * t * t`, for `t` from 0 to `end`;
/// none, if that is negative.
///
/// It starts where the ray enters the terrain's bounds, so a far origin costs no precision.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub origin: DVec3,
    pub direction: DVec3,
    /// The reciprocals of the direction's column and row.
    pub inverse: DVec2,
    /// Zero for a straight line, and never negative.
    pub bend: f64,
    pub end: f64,
    /// The ray's own distance at `t = 0`, and how much it grows with `t`.
    pub start_distance: f64,
    pub distance_per_t: f64,
}

/// Where a line meets a triangle.
pub(super) struct Crossing {
    pub t: f64,
    pub facet: Facet,
    pub legs: DVec2,
}

impl Line {
    /// The part of a ray beyond `min_distance` that could meet heights within `range`. The ray
    /// hangs `sag` scene units below the chord between its distances 0 and 1, at their middle.
    ///
    /// It is free of branches, so that a loop over many rays becomes SIMD code.
    #[inline(always)]
    pub fn new(grid: &Mapping, range: HeightRange, ray: &Ray, min_distance: f64, sag: f64) -> Self {
        let longest = largest(ray.direction.abs());
        let distance_per_t = longest.recip();
        let (unit, sag) = (ray.direction * distance_per_t, sag * grid.inverse_height_scale);
        let origin = grid.place(ray.origin.truncate()).extend(ray.origin.z * grid.inverse_height_scale);
        let direction = (grid.to_grid * unit.truncate()).extend(unit.z * grid.inverse_height_scale);
        // Finite, so that no product with it is NaN.
        let inverse = direction.recip().max(DVec3::MIN).min(DVec3::MAX);

        let (low, high) = (f64::from(range.low), f64::from(range.high));
        let margin = 1e-6 * (low.abs() + high.abs()) + 1e-6;
        let min = DVec3::new(-RIM, -RIM, low - margin);
        let max = (grid.extent() + RIM).extend(high + margin + sag);
        let (a, b) = ((min - origin) * inverse, (max - origin) * inverse);
        let (enter, leave) = (greater(largest(a.min(b)), min_distance * longest), -largest(-a.max(b)));
        let reach = ray.max_distance * longest;
        // Whatever is not finite about the ray, or a direction of zero, makes this sum so.
        let is_finite = ((origin + direction).element_sum() + enter).is_finite();
        let is_inside = (enter <= leave * (1.0 + ROUNDING)) & (enter <= reach) & (low <= high);

        let origin = (origin + direction * enter).max(min).min(max);
        let leave = -largest(-((min - origin) * inverse).max((max - origin) * inverse));
        let end = if is_finite & is_inside { lesser(leave, reach - enter) } else { -1.0 };
        let (inverse, start_distance) = (inverse.truncate(), enter * distance_per_t);
        let mut line = Self { origin, direction, inverse, bend: 0.0, end, start_distance, distance_per_t };
        if sag > 0.0 {
            line.origin.z -= 4.0 * sag * start_distance * (1.0 - start_distance);
            line.direction.z -= 4.0 * sag * (1.0 - 2.0 * start_distance) * distance_per_t;
            line.bend = 4.0 * sag * distance_per_t * distance_per_t;
        }
        line
    }

    /// The ray's own distance at `t`.
    #[inline(always)]
    pub fn distance(&self, t: f64) -> f64 {
        self.start_distance + t * self.distance_per_t
    }

    /// A `t` beyond which the ray's distance is surely greater than the one given.
    #[inline(always)]
    pub fn beyond(&self, distance: f64) -> f64 {
        lesser((distance * (1.0 + ROUNDING) - self.start_distance) / self.distance_per_t, self.end)
    }

    #[inline(always)]
    pub fn height(&self, t: f64) -> f64 {
        self.origin.z + (self.direction.z + self.bend * t) * t
    }

    /// The part of the line that passes within `slack` of some cells.
    #[inline(always)]
    pub fn passage(&self, cells: Span, slack: f64) -> Interval {
        let a = (cells.first.as_dvec2() - self.origin.truncate() - slack) * self.inverse;
        let b = ((cells.last + 1).as_dvec2() - self.origin.truncate() + slack) * self.inverse;
        let (enter, leave) = (a.min(b), a.max(b));
        [greater(greater(enter.x, enter.y), 0.0), lesser(lesser(leave.x, leave.y), self.end)]
    }

    /// Bounds on the line's height over a part of it, wider by `doubt` times their rounding.
    #[inline(always)]
    pub fn heights(&self, [first, last]: Interval, doubt: f64) -> [f64; 2] {
        let (a, b) = (self.height(first), self.height(last));
        let error = doubt * self.height_error(last);
        [lesser(a, b) - 0.25 * self.bend * (last - first) * (last - first) - error, greater(a, b) + error]
    }

    #[inline(always)]
    pub fn height_error(&self, t: f64) -> f64 {
        ROUNDING * (self.origin.z.abs() + (self.direction.z.abs() + self.bend * t) * t)
    }

    /// Whether a part of the line comes within a range of heights.
    #[inline(always)]
    pub fn reaches(&self, part: Interval, range: HeightRange, doubt: f64) -> bool {
        let [low, high] = self.heights(part, doubt);
        part[0] <= part[1] && low <= range.high.into() && high >= range.low.into()
    }

    /// Where the line first meets a cell's surface; the western half, if it meets both at once. For
    /// a bent line only the fact is exact, not the place.
    #[inline(always)]
    pub fn cross(&self, grid: &Mapping, cell: &Cell) -> Option<Crossing> {
        let passage = self.passage(Span { first: cell.place, last: cell.place }, grid.slack);
        if !self.reaches(passage, cell.range(), 1.0) {
            return None;
        }
        match [
            self.cross_facet(grid, cell.half(false), passage),
            self.cross_facet(grid, cell.half(true), passage),
        ] {
            [Some(west), Some(east)] => Some(if east.t < west.t { east } else { west }),
            [west, east] => west.or(east),
        }
    }

    /// Where a straight line meets a triangle's plane.
    #[inline(always)]
    pub fn cross_plane(&self, facet: Facet) -> Crossing {
        let (legs, step, climb) = self.over(&facet);
        let t = (facet.height(legs) - self.origin.z) / climb;
        Crossing { t, facet, legs: legs + step * t }
    }

    /// Where any line meets a triangle's plane; if it does so twice, the place nearer to its origin.
    #[inline(always)]
    pub fn cross_plane_bent(&self, facet: Facet) -> Crossing {
        let (legs, step, climb) = self.over(&facet);
        let depth = facet.height(legs) - self.origin.z;
        let t = 2.0 * depth / (climb + (climb * climb + 4.0 * self.bend * depth).sqrt().copysign(climb));
        Crossing { t, facet, legs: legs + step * t }
    }

    /// The legs of the line's origin on a triangle, how they grow with `t`, and how its clearance
    /// does there.
    #[inline(always)]
    fn over(&self, facet: &Facet) -> (DVec2, DVec2, f64) {
        let step = self.direction.truncate() * facet.signs();
        (facet.legs(self.origin.truncate()), step, self.direction.z - facet.rise.dot(step))
    }

    #[inline(always)]
    fn cross_facet(&self, grid: &Mapping, facet: Facet, [mut first, mut last]: Interval) -> Option<Crossing> {
        let (legs, step, climb) = self.over(&facet);
        let (room, closing) = (1.0 + 2.0 * grid.slack - legs.element_sum(), step.element_sum());
        if closing > 0.0 {
            last = lesser(room / closing, last);
        } else if closing < 0.0 {
            first = greater(room / closing, first);
        } else if room < 0.0 {
            return None;
        }
        let clearance = |t: f64| self.height(t) - facet.height(legs + step * t);
        let (entry, exit) = (clearance(first), clearance(last));
        let mut lowest = lesser(entry, exit);
        if self.bend > 0.0 {
            lowest = lesser(lowest, clearance(lesser(greater(-climb / (2.0 * self.bend), first), last)));
        } else if climb == 0.0 {
            return None;
        }
        let error = self.height_error(last) + facet.rise.abs().element_sum() * grid.drift;
        // A triangle that does not exist gives NaN, and fails here.
        if !(first <= last && lowest <= error && greater(entry, exit) >= -error) {
            return None;
        }
        let t = lesser(greater(self.cross_plane(facet).t, first), last);
        let legs = (legs + step * t).clamp(DVec2::ZERO, DVec2::ONE);
        Some(Crossing { t, facet, legs: legs.with_y(lesser(legs.y, 1.0 - legs.x)) })
    }
}

#[inline(always)]
fn largest(vector: DVec3) -> f64 {
    greater(greater(vector.x, vector.y), vector.z)
}
