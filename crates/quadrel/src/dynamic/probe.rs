//! Tests of a node's or a leaf's boxes, sixteen at once. They may keep a box that the exact test will
//! not, and never the other way round.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use glam::{BVec3A, DVec3, Vec3A};

use super::keying::{Box32, FAR, Keying};
use super::leaf::{CAPACITY, Leaf, Verdict};
use super::node::Node;
use crate::geometry::lanes::{Boxes, ROUNDING};
use crate::{Aabb, Ray};

/// A region to look in.
#[derive(Clone, Copy)]
pub(super) enum Probe {
    Box(Box32),
    /// All within a cost.
    Within {
        gauge: Gauge,
        limit: f32,
        /// A distance that is certainly within the limit; negative if none is known.
        inner_radius: f32,
    },
}

impl Probe {
    /// All within a radius of a point or of an upright line.
    #[inline]
    pub fn ball(keying: &Keying, centre: &Aabb, radius: f64) -> Option<Self> {
        let gauge = Gauge::around(keying, centre);
        let offset = (centre.min - keying.origin).abs();
        let offset = DVec3::select(centre.min.cmpeq(centre.max), offset, DVec3::ZERO).max_element() as f32;
        let inner_radius =
            if offset < FAR { radius as f32 * (1.0 - ROUNDING) - 4.0 * ROUNDING * offset } else { -1.0 };
        (radius >= 0.0).then(|| Self::Within { gauge, limit: gauge.cost(radius), inner_radius })
    }

    #[inline]
    pub fn ray(keying: &Keying, ray: &Ray) -> Option<Self> {
        let gauge = Gauge::along(keying, ray);
        ray.is_valid().then(|| Self::Within {
            gauge,
            limit: gauge.cost(ray.max_distance),
            inner_radius: -1.0,
        })
    }

    /// A bit for each child that the region may touch.
    #[inline(always)]
    pub fn test_node<S: Simd>(&self, simd: S, node: &Node) -> u16 {
        node.prefetch_links();
        let touched = match self {
            Self::Box(region) => node.boxes.overlapping(simd, &region.region()) as u16,
            Self::Within { gauge, limit, .. } => gauge.costs(simd, &node.boxes, *limit).1,
        };
        touched & node.head.occupied
    }

    #[inline(always)]
    pub fn test_leaf<S: Simd>(&self, simd: S, leaf: &Leaf) -> Verdict {
        match self {
            Self::Box(region) => leaf.overlapping(simd, leaf.ruler.steps(region), CAPACITY),
            Self::Within { gauge, limit, inner_radius } => {
                // An item is at most two slacks farther than its box along each axis.
                let radius = (inner_radius - 4.0 * leaf.ruler.step_and_slack().1).max(0.0);
                let (sure_cost, mut verdict) = (radius * radius - f32::MIN_POSITIVE, Verdict::default());
                for first in leaf.groups_in_use() {
                    let (costs, within) = gauge.costs(simd, &leaf.boxes(simd, first, 0.0), *limit);
                    verdict.maybe |= u64::from(within) << first;
                    verdict.sure |= costs.simd_lt(sure_cost).to_bitmask() << first;
                }
                verdict.among(leaf.occupied)
            }
        }
    }
}

/// A cost that grows with distance: along a ray, or else the squared distance from the origin.
#[derive(Clone, Copy)]
pub(super) struct Gauge {
    origin: Box32,
    ray: Option<Slopes>,
}

/// The cost of a distance along a ray is counted on the axis that it follows most.
#[derive(Clone, Copy)]
struct Slopes {
    /// Where the ray enters boxes, a little too early...
    near: [Side; 3],
    /// ...and where it leaves them, a little too late.
    far: [Side; 3],
    /// The longest component of the direction.
    longest: f64,
}

/// Where a ray meets one side of boxes.
#[derive(Clone, Copy)]
struct Side {
    row: usize,
    origin: f32,
    /// The reciprocal of the direction.
    inverse: f32,
}

impl Side {
    #[inline(always)]
    fn costs<S: Simd>(&self, simd: S, boxes: &Boxes) -> f32x16<S> {
        (boxes.row(simd, self.row) - self.origin) * self.inverse
    }
}

impl Gauge {
    #[inline]
    pub fn around(keying: &Keying, origin: &Aabb) -> Self {
        Self { origin: keying.rounded(origin).padded(), ray: None }
    }

    #[inline]
    pub fn along(keying: &Keying, ray: &Ray) -> Self {
        let longest = ray.direction.abs().max_element();
        let inverse = (longest / ray.direction).as_vec3a();
        let origin = Self::around(keying, &Aabb { min: ray.origin, max: ray.origin }).origin;
        let sides = |at_max: BVec3A, inverse: Vec3A| {
            let origin = Vec3A::select(at_max, origin.min, origin.max);
            let row = |axis| axis + 3 * usize::from(at_max.test(axis));
            [0, 1, 2].map(|axis| Side { row: row(axis), origin: origin[axis], inverse: inverse[axis] })
        };
        let (backward, far) = (inverse.cmplt(Vec3A::ZERO), Vec3A::splat(FAR));
        let near = sides(backward, inverse.max(-far).min(far) * (1.0 - ROUNDING));
        Self {
            origin,
            ray: Some(Slopes { near, far: sides(!backward, inverse * (1.0 + ROUNDING)), longest }),
        }
    }

    /// The cost of a distance, rounded up.
    #[inline]
    pub fn cost(&self, distance: f64) -> f32 {
        let cost = distance * self.ray.as_ref().map_or(distance, |slopes| slopes.longest);
        let cost = cost as f32 * (1.0 + ROUNDING) + f32::MIN_POSITIVE;
        if self.ray.is_some() && cost > FAR { f32::INFINITY } else { cost }
    }

    /// For each lane, a cost from zero up that its contents cannot beat; and the lanes within `limit`.
    #[inline(always)]
    pub fn costs<S: Simd>(&self, simd: S, boxes: &Boxes, limit: f32) -> (f32x16<S>, u16) {
        let (mut least, mut most) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, limit));
        let Self { origin: Box32 { min, max }, ray } = self;
        if let Some(Slopes { near, far, .. }) = ray {
            for axis in 0..3 {
                least = near[axis].costs(simd, boxes).max(least);
                // NaN comes only of a ray in the face of a padded box, which misses what the box holds.
                most = far[axis].costs(simd, boxes).min(most);
            }
        } else {
            for axis in 0..3 {
                let below = f32x16::splat(simd, min[axis]) - boxes.row(simd, axis + 3);
                let gap = (boxes.row(simd, axis) - max[axis]).max(below).max(0.0);
                least = gap.mul_add(gap, least);
            }
        }
        (least, least.simd_le(most).to_bitmask() as u16)
    }
}
