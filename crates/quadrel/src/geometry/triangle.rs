//! Exact tests on one triangle. The ray test is from Woop, Benthin and Wald, "Watertight
//! Ray/Triangle Intersection" (2013).

use std::hint::select_unpredictable;

use glam::{DVec2, DVec3};

use super::{Aabb, Axis, Hit, Ray, Rect, Sphere};

/// Three corners. Triangles are two-sided, and may have no area.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Triangle(pub [DVec3; 3]);

impl Triangle {
    /// The smallest box that holds it.
    #[inline]
    pub fn bounds(&self) -> Aabb {
        Aabb::around(self.0)
    }

    /// The area.
    #[inline]
    pub fn area(&self) -> f64 {
        self.doubled_area_vector().length() / 2.0
    }

    /// The unit normal on the side from which the corners run counter-clockwise; zero if the
    /// triangle has no area.
    #[inline]
    pub fn normal(&self) -> DVec3 {
        self.doubled_area_vector().normalize_or_zero()
    }

    #[inline]
    fn doubled_area_vector(&self) -> DVec3 {
        let [a, b, c] = self.0;
        (b - a).cross(c - a)
    }

    /// The point with these weights of the corners.
    #[inline]
    pub fn at(&self, barycentrics: DVec3) -> DVec3 {
        let [a, b, c] = self.0;
        a + (b - a) * barycentrics.y + (c - a) * barycentrics.z
    }

    /// Where a ray meets the triangle, reported under the given id. A ray never passes between
    /// triangles that share an edge or a corner; one that lies in the triangle's plane misses.
    #[inline]
    pub fn hit(&self, ray: &Ray, id: u64) -> Option<Hit> {
        let shear = Shear::new(ray.direction);
        let offsets = self.0.map(|corner| corner - ray.origin);
        let (barycentrics, depth) = shear.meet(offsets.map(|offset| shear.turn(offset)))?;
        let distance = depth * shear.distance_per_depth;
        (distance >= 0.0 && distance <= ray.max_distance).then(|| self.hit_at(barycentrics, distance, id))
    }

    /// The point of the triangle nearest to `point`, reported under the given id.
    #[inline]
    pub fn nearest(&self, point: DVec3, id: u64) -> Hit {
        let (squared, barycentrics) = self.nearest_place(point);
        self.hit_at(barycentrics, squared.sqrt(), id)
    }

    /// The squared distance to the nearest point, and its barycentrics.
    #[inline(always)]
    pub(crate) fn nearest_place(&self, point: DVec3) -> (f64, DVec3) {
        let corners = [self.0[0] - point, self.0[1] - point, self.0[2] - point];
        let normal = self.doubled_area_vector();
        let opposite = |k: usize| (corners[(k + 1) % 3], corners[(k + 2) % 3]);
        let weight = |(from, to): (DVec3, DVec3)| from.cross(to - from).dot(normal);
        let weights = DVec3::new(weight(opposite(0)), weight(opposite(1)), weight(opposite(2)));
        let barycentrics = weights / weights.element_sum();
        let to_face = Self(corners).at(barycentrics).length_squared();
        let mut best = select_unpredictable(
            weights.min_element() > 0.0,
            (to_face, barycentrics),
            (f64::INFINITY, DVec3::X),
        );
        // The edges are tried even then: the weights of a sliver are mostly rounding.
        for k in 0..3 {
            let (from, to) = opposite(k);
            let edge = to - from;
            let share = (-from.dot(edge) / edge.length_squared().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
            let squared = (from + edge * share).length_squared();
            let barycentrics = DVec3::AXES[(k + 1) % 3].lerp(DVec3::AXES[(k + 2) % 3], share);
            best = select_unpredictable(squared < best.0, (squared, barycentrics), best);
        }
        best
    }

    #[inline]
    pub(crate) fn hit_at(&self, barycentrics: DVec3, distance: f64, id: u64) -> Hit {
        Hit { distance, point: self.at(barycentrics), normal: self.normal(), triangle: id, barycentrics }
    }

    /// Whether the triangle's projection on the ground shares a point with the rectangle.
    #[inline]
    pub fn touches_rect(&self, rect: &Rect, up: Axis) -> bool {
        let corners = self.0.map(|corner| up.ground(corner));
        if corners.iter().any(|&corner| rect.contains(corner)) {
            return true;
        }
        let bounds = Rect::around(corners);
        // Only the part inside the triangle's bounds matters, and that part is finite.
        let overlaps = rect.overlaps(&bounds) && !rect.is_empty();
        let rect = rect.intersection(&bounds);
        overlaps
            && (0..3).all(|k| {
                let from = corners[k];
                let normal = (corners[(k + 1) % 3] - from).perp();
                let apex = normal.dot(corners[(k + 2) % 3] - from);
                let (low, high) = ((rect.min - from) * normal, (rect.max - from) * normal);
                low.min(high).element_sum() <= apex.max(0.0) && low.max(high).element_sum() >= apex.min(0.0)
            })
    }

    /// Whether the triangle shares a point with the box.
    pub fn touches_box(&self, aabb: &Aabb) -> bool {
        if self.0.iter().any(|&corner| aabb.contains(corner)) {
            return true;
        }
        // The separating axes of a triangle and a box are those of the three projections, and
        // the triangle's normal.
        if !Axis::ALL.into_iter().all(|up| self.touches_rect(&aabb.ground(up), up)) {
            return false;
        }
        let (bounds, normal) = (self.bounds(), self.doubled_area_vector());
        let low = (aabb.min.max(bounds.min) - self.0[0]) * normal;
        let high = (aabb.max.min(bounds.max) - self.0[0]) * normal;
        low.min(high).element_sum() <= 0.0 && low.max(high).element_sum() >= 0.0
    }

    /// Whether the triangle shares a point with the ball.
    #[inline]
    pub fn touches_sphere(&self, sphere: &Sphere) -> bool {
        let is_within = |squared: f64| squared.sqrt() <= sphere.radius;
        let [a, b, c] = self.0.map(|corner| corner.distance_squared(sphere.centre));
        // The first two tests settle most triangles for a tenth of the work.
        is_within(a.min(b).min(c))
            || self.bounds().distance(sphere.centre) <= sphere.radius
                && is_within(self.nearest_place(sphere.centre).0)
    }
}

/// The change of axes that turns a ray into the z axis. A point's *depth* is its offset along the
/// axis that the ray follows most.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shear {
    /// The two other axes, then the axis of depth.
    pub axes: [usize; 3],
    /// How far the ray moves along the two other axes for each unit of depth.
    pub slopes: DVec2,
    pub distance_per_depth: f64,
}

impl Shear {
    #[inline(always)]
    pub fn new(direction: DVec3) -> Self {
        let size = direction.abs();
        let along = usize::from(size.y > size.x).max(2 * usize::from(size.z > size.x && size.z > size.y));
        let axes = [[1, 2, 0], [2, 0, 1], [0, 1, 2]][along];
        let direction = Self { axes, ..Self::default() }.turn(direction);
        let distance_per_depth = direction.z.recip();
        Self { axes, slopes: direction.truncate() * distance_per_depth, distance_per_depth }
    }

    /// Puts a vector's components in the order of [`axes`](Self::axes).
    #[inline(always)]
    pub fn turn(&self, vector: DVec3) -> DVec3 {
        let components = vector.to_array();
        let [a, b, c] = self.axes;
        DVec3::new(components[a], components[b], components[c])
    }

    /// The barycentrics and the depth at which the ray's line meets a triangle, whose corners are
    /// given from the ray's origin and [turned](Self::turn).
    #[inline(always)]
    pub fn meet(&self, corners: [DVec3; 3]) -> Option<(DVec3, f64)> {
        self.meet_by(corners, weights_at_zero)
    }

    /// As [`meet`](Self::meet), but without a branch: it gives up on a triangle seen edge on.
    #[inline(always)]
    pub fn meet_face(&self, corners: [DVec3; 3]) -> Option<(DVec3, f64)> {
        self.meet_by(corners, |flat| {
            let (areas, are_sound) = areas(flat);
            shares(areas).filter(|_| are_sound)
        })
    }

    #[inline(always)]
    fn meet_by(
        &self,
        [a, b, c]: [DVec3; 3],
        weights: impl Fn([DVec2; 3]) -> Option<DVec3>,
    ) -> Option<(DVec3, f64)> {
        let flatten = |corner: DVec3| corner.truncate() - self.slopes * corner.z;
        let barycentrics = weights([flatten(a), flatten(b), flatten(c)])?;
        Some((barycentrics, barycentrics.dot(DVec3::new(a.z, b.z, c.z))))
    }
}

/// The barycentrics of the origin in a flat triangle; `None` outside it, or if it has no area.
///
/// Rounding can turn an edge's area to zero but never flip its sign, so no point falls between two
/// triangles that share the edge.
#[inline(always)]
pub(crate) fn weights_at_zero(flat: [DVec2; 3]) -> Option<DVec3> {
    let (areas, are_sound) = areas(flat);
    shares(if are_sound { areas } else { precise_areas(flat) })
}

/// Twice the area between the origin and each edge, and whether their sum is well above rounding.
#[inline(always)]
fn areas([a, b, c]: [DVec2; 3]) -> (DVec3, bool) {
    let (plus, minus) =
        (DVec3::new(b.x * c.y, c.x * a.y, a.x * b.y), DVec3::new(b.y * c.x, c.y * a.x, a.y * b.x));
    let areas = plus - minus;
    (areas, areas.element_sum().abs() > 1e-6 * plus.abs().element_sum())
}

/// The same areas without cancellation, by Kahan's difference of products.
#[cold]
fn precise_areas([a, b, c]: [DVec2; 3]) -> DVec3 {
    let area = |p: DVec2, q: DVec2| {
        let minus = p.y * q.x;
        p.x.mul_add(q.y, -minus) - p.y.mul_add(q.x, -minus)
    };
    DVec3::new(area(b, c), area(c, a), area(a, b))
}

#[inline(always)]
fn shares(areas: DVec3) -> Option<DVec3> {
    // All of one sign and not all zero, without a branch on which sign it is.
    let inside = (areas.min_element() >= 0.0) != (areas.max_element() <= 0.0);
    inside.then(|| areas / areas.element_sum())
}
