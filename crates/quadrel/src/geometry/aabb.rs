use glam::{BVec3, DVec3};

use super::{Axis, Ray, Rect};

/// An axis-aligned box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aabb {
    /// The corner with the least coordinates.
    pub min: DVec3,
    /// The corner with the greatest coordinates.
    pub max: DVec3,
}

/// A solid ball.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sphere {
    /// The middle.
    pub centre: DVec3,
    /// The distance from the middle to the surface.
    pub radius: f64,
}

impl Aabb {
    /// Holds no point; the starting value for a union.
    pub const EMPTY: Self = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };

    /// The box between two opposite corners, given in any order.
    #[inline]
    pub fn new(a: DVec3, b: DVec3) -> Self {
        Self { min: a.min(b), max: a.max(b) }
    }

    /// The bounds of some points.
    #[inline]
    pub fn around(points: impl IntoIterator<Item = DVec3>) -> Self {
        points.into_iter().fold(Self::EMPTY, |aabb, p| aabb.union(&Self { min: p, max: p }))
    }

    /// The smallest box that holds both.
    #[inline]
    pub fn union(&self, other: &Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The same box, moved.
    #[inline]
    pub fn translated(&self, offset: DVec3) -> Self {
        Self { min: self.min + offset, max: self.max + offset }
    }

    /// Whether it holds no point, as when a bound is not a number.
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.min.cmple(self.max).all()
    }

    /// The middle.
    #[inline]
    pub fn centre(&self) -> DVec3 {
        self.min.midpoint(self.max)
    }

    /// The lengths of the sides.
    #[inline]
    pub fn size(&self) -> DVec3 {
        self.max - self.min
    }

    /// The corners; bit `k` of a corner's position says that it has the greatest coordinate `k`.
    pub fn corners(&self) -> [DVec3; 8] {
        std::array::from_fn(|i| {
            DVec3::select(BVec3::new(i & 1 != 0, i & 2 != 0, i & 4 != 0), self.max, self.min)
        })
    }

    /// The projection on the ground plane.
    #[inline]
    pub fn ground(&self, up: Axis) -> Rect {
        Rect { min: up.ground(self.min), max: up.ground(self.max) }
    }

    /// Whether the point is inside or on the surface.
    #[inline]
    pub fn contains(&self, point: DVec3) -> bool {
        (self.min.cmple(point) & point.cmple(self.max)).all()
    }

    /// Whether the two share a point.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.min.cmple(other.max) & other.min.cmple(self.max)).all()
    }

    /// The distance to a point; zero inside.
    #[inline]
    pub fn distance(&self, point: DVec3) -> f64 {
        (self.min - point).max(point - self.max).max(DVec3::ZERO).length()
    }

    /// The distances at which a ray enters and leaves the box, within the ray's own reach.
    #[inline]
    pub fn ray_span(&self, ray: &Ray) -> Option<[f64; 2]> {
        let (mut enter, mut leave) = (0.0_f64, ray.max_distance);
        for axis in 0..3 {
            let inverse = ray.direction[axis].recip();
            let (near, far) = if inverse < 0.0 { (self.max, self.min) } else { (self.min, self.max) };
            // A ray that lies in a face gives NaN here, which `max` and `min` pass over.
            enter = enter.max((near[axis] - ray.origin[axis]) * inverse);
            leave = leave.min((far[axis] - ray.origin[axis]) * inverse);
        }
        // The slack covers rounding, so that a ray through an edge of the box is kept.
        (enter <= leave * (1.0 + 4.0 * f64::EPSILON) && enter.is_finite())
            .then_some([enter, leave.max(enter)])
    }
}

impl Sphere {
    /// The smallest box that holds it.
    #[inline]
    pub fn bounds(&self) -> Aabb {
        Aabb { min: self.centre - self.radius, max: self.centre + self.radius }
    }
}
