//! Tests of a block's sixteen boxes at once. They may keep a box that the exact test will not,
//! and never the other way round.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::grid::{FAR, Grid, GridBox};
use crate::geometry::lanes::{Boxes, LocalBox, LocalPoint, LocalView, ROUNDING, set_bits};
use crate::{Aabb, Ray};

/// A region to look in.
pub(super) enum Probe<'a> {
    Nothing,
    Box(LocalBox),
    /// All within a squared distance.
    Ball(LocalPoint, f32),
    /// All within a cost.
    Within(&'a Gauge, f32),
    View(&'a LocalView),
}

impl Probe<'_> {
    /// A bit for each lane that the region may touch, occupied or not.
    #[inline(always)]
    pub fn touches<S: Simd>(&self, simd: S, boxes: &Boxes) -> u32 {
        match self {
            Self::Nothing => 0,
            Self::Ball(centre, limit) => {
                boxes.distances_squared(simd, centre).simd_le(*limit).to_bitmask() as u32
            }
            Self::Box(region) => boxes.overlapping(simd, region),
            Self::Within(gauge, limit) => gauge.costs(simd, boxes, *limit).1,
            Self::View(view) => {
                let mut kept = u32::MAX;
                for part in set_bits(view.parts) {
                    kept &= view.test(simd, part, boxes).partly;
                }
                kept
            }
        }
    }
}

/// A cost that grows with distance.
pub(super) enum Gauge {
    /// The squared distance from a point.
    Point(LocalPoint),
    /// The distance along a ray, counted on the axis that it follows most.
    Ray {
        origin: GridBox,
        /// The reciprocal of the direction, a little too small for entering a box...
        enter: [f32; 3],
        /// ...and too large for leaving it.
        leave: [f32; 3],
        /// The longest component of the direction.
        longest: f64,
    },
}

impl Gauge {
    #[inline]
    pub fn along(grid: &Grid, ray: &Ray) -> Self {
        let longest = ray.direction.abs().max_element();
        let inverse = (longest / ray.direction).as_vec3().to_array();
        Self::Ray {
            origin: grid.rounded(&Aabb { min: ray.origin, max: ray.origin }).padded(),
            enter: inverse.map(|inverse| inverse.clamp(-FAR, FAR) * (1.0 - ROUNDING)),
            leave: inverse.map(|inverse| inverse * (1.0 + ROUNDING)),
            longest,
        }
    }

    /// The cost of a distance, rounded up.
    #[inline]
    pub fn cost(&self, distance: f64) -> f32 {
        let cost = match self {
            Self::Point(_) => distance * distance,
            Self::Ray { longest, .. } => distance * longest,
        };
        let cost = cost as f32 * (1.0 + ROUNDING) + f32::MIN_POSITIVE;
        if matches!(self, Self::Ray { .. }) && cost > FAR { f32::INFINITY } else { cost }
    }

    /// For each lane, a cost from zero up that its contents cannot beat; and the lanes within `limit`.
    #[inline(always)]
    pub fn costs<S: Simd>(&self, simd: S, boxes: &Boxes, limit: f32) -> (f32x16<S>, u32) {
        let (mut least, mut most) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, limit));
        match self {
            Self::Point(point) => least = boxes.distances_squared(simd, point),
            Self::Ray { origin, enter, leave, .. } => {
                for axis in 0..3 {
                    let low = boxes.row(simd, axis) - origin.max[axis];
                    let high = boxes.row(simd, axis + 3) - origin.min[axis];
                    let (near, far) = if enter[axis] < 0.0 { (high, low) } else { (low, high) };
                    least = (near * enter[axis]).max(least);
                    // NaN comes only of a ray in the face of a padded box, which misses what the box holds.
                    most = (far * leave[axis]).min(most);
                }
            }
        }
        (least, least.simd_le(most).to_bitmask() as u32)
    }
}
