use glam::DVec2;

use super::{Aabb, Axis};

/// An axis-aligned rectangle in the ground plane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    /// The corner with the least coordinates.
    pub min: DVec2,
    /// The corner with the greatest coordinates.
    pub max: DVec2,
}

impl Rect {
    /// Holds no point; the starting value for a union.
    pub const EMPTY: Self = Self { min: DVec2::INFINITY, max: DVec2::NEG_INFINITY };

    /// The rectangle between two opposite corners, given in any order.
    #[inline]
    pub fn new(a: DVec2, b: DVec2) -> Self {
        Self { min: a.min(b), max: a.max(b) }
    }

    /// The bounds of a polygon, or of any points.
    #[inline]
    pub fn around(points: impl IntoIterator<Item = DVec2>) -> Self {
        points.into_iter().fold(Self::EMPTY, |rect, p| rect.union(&Self { min: p, max: p }))
    }

    /// The smallest rectangle that holds both.
    #[inline]
    pub fn union(&self, other: &Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The part that both hold, which may be [empty](Self::is_empty).
    #[inline]
    pub fn intersection(&self, other: &Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    /// The same rectangle with each side moved outward.
    #[inline]
    pub fn grown(&self, by: f64) -> Self {
        Self { min: self.min - by, max: self.max + by }
    }

    /// All that lies over or under it.
    #[inline]
    pub(crate) fn column(&self, up: Axis) -> Aabb {
        Aabb { min: up.lift(self.min, f64::NEG_INFINITY), max: up.lift(self.max, f64::INFINITY) }
    }

    /// Whether it holds no point, as when a bound is not a number.
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.min.cmple(self.max).all()
    }

    /// The middle.
    #[inline]
    pub fn centre(&self) -> DVec2 {
        self.min.midpoint(self.max)
    }

    /// The lengths of the sides.
    #[inline]
    pub fn size(&self) -> DVec2 {
        self.max - self.min
    }

    /// The corners, counter-clockwise from `min`.
    #[inline]
    pub fn corners(&self) -> [DVec2; 4] {
        [self.min, self.min.with_x(self.max.x), self.max, self.min.with_y(self.max.y)]
    }

    /// Whether the point is inside or on the border.
    #[inline]
    pub fn contains(&self, point: DVec2) -> bool {
        (self.min.cmple(point) & point.cmple(self.max)).all()
    }

    /// Whether the two share a point.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.min.cmple(other.max) & other.min.cmple(self.max)).all()
    }

    /// The distance to a point; zero inside.
    #[inline]
    pub fn distance(&self, point: DVec2) -> f64 {
        (self.min - point).max(point - self.max).max(DVec2::ZERO).length()
    }
}
