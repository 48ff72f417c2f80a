//! Rays, and the queries made of them: heights and sight lines.
//!
//! Single precision only ever rules things out, with room for its own rounding (for boxes, after
//! Ize, "Robust BVH Ray Traversal", 2013). What is left gets the exact test, so answers equal those
//! of [`Triangle::hit`](crate::Triangle::hit) on every triangle.

use fearless_simd::{dispatch, f32x8, f32x16, i8x32, i32x8, mask32x16, prelude::*, u8x32};
use glam::{DVec2, DVec3, Vec3A};

use super::MeshTree;
use super::batch::in_chunks;
use super::cluster::{Cluster, VERTEX_GROUPS};
use super::tree::Link;
use super::walk::Probe;
use crate::geometry::Shear;
use crate::geometry::lanes::{Boxes, ROUNDING, set_bits};
use crate::{Ground, Hit, Ray};

/// Stands in for the inverse of a zero slope; times any coordinate, it stays finite.
const STEEPEST: f32 = 1e18;

impl MeshTree {
    /// The first triangle that a ray meets. Of several at one distance, any may be given.
    pub fn first_hit(&self, ray: &Ray) -> Option<Hit> {
        self.hit(&self.cast(ray, Stop::AtNearest))
    }

    /// [`first_hit`](Self::first_hit) for many rays, on the current rayon pool. Like every batch,
    /// it panics if the slices differ in length.
    pub fn first_hits(&self, rays: &[Ray], hits: &mut [Option<Hit>]) {
        self.cast_all(rays, hits, Stop::AtNearest, |ray| *ray, |probe| self.hit(probe));
    }

    /// Whether a ray meets any triangle.
    pub fn any_hit(&self, ray: &Ray) -> bool {
        self.cast(ray, Stop::AtAny).found.is_some()
    }

    /// [`any_hit`](Self::any_hit) for many rays.
    pub fn any_hits(&self, rays: &[Ray], hits: &mut [bool]) {
        self.cast_all(rays, hits, Stop::AtAny, |ray| *ray, |probe| probe.found.is_some());
    }

    /// Whether no triangle lies between two points. Touching the surface at an end does not block.
    pub fn is_visible(&self, from: DVec3, to: DVec3) -> bool {
        !self.any_hit(&self.sight_line(from, to))
    }

    /// [`is_visible`](Self::is_visible) for many pairs of points.
    pub fn are_visible(&self, lines: &[[DVec3; 2]], visible: &mut [bool]) {
        let ray = |&[from, to]: &[DVec3; 2]| self.sight_line(from, to);
        self.cast_all(lines, visible, Stop::AtAny, ray, |probe| probe.found.is_none());
    }

    /// The height of the topmost triangle over a place on the ground.
    pub fn height_at(&self, place: DVec2) -> Option<f64> {
        self.height(&self.cast(&self.plumb_line(place), Stop::AtNearest))
    }

    /// [`height_at`](Self::height_at) for many places.
    pub fn heights_at(&self, places: &[DVec2], heights: &mut [Option<f64>]) {
        self.cast_all(
            places,
            heights,
            Stop::AtNearest,
            |&place| self.plumb_line(place),
            |probe| self.height(probe),
        );
    }

    /// The height, normal and id of the topmost triangle over a place on the ground.
    pub fn ground_at(&self, place: DVec2) -> Option<Ground> {
        self.ground(&self.cast(&self.plumb_line(place), Stop::AtNearest))
    }

    /// [`ground_at`](Self::ground_at) for many places.
    pub fn grounds_at(&self, places: &[DVec2], grounds: &mut [Option<Ground>]) {
        self.cast_all(
            places,
            grounds,
            Stop::AtNearest,
            |&place| self.plumb_line(place),
            |probe| self.ground(probe),
        );
    }

    /// A ray straight down from above every triangle.
    #[inline(always)]
    fn plumb_line(&self, place: DVec2) -> Ray {
        let up = self.up.index();
        let top = self.origin[up] + self.local_bounds.max[up] + self.extent().max_element();
        Ray { origin: self.up.lift(place, top), direction: -self.up.unit(), max_distance: f64::INFINITY }
    }

    /// The segment between two points, less a margin at each end. The margin also covers the
    /// rounding of vertices, which can leave a point of the user's surface just behind ours.
    #[inline(always)]
    fn sight_line(&self, from: DVec3, to: DVec3) -> Ray {
        let direction = to - from;
        let rounding =
            f64::from(ROUNDING) * (from - self.origin).abs().max((to - self.origin).abs()).max_element();
        let margin = Ray::SIGHT_MARGIN.max(rounding / direction.abs().max_element());
        Ray { origin: from + direction * margin, direction, max_distance: 1.0 - 2.0 * margin }
    }

    fn cast(&self, ray: &Ray, stop: Stop) -> RayProbe {
        let mut probe = RayProbe::default();
        dispatch!(self.level, simd => {
            if probe.aim(self, ray, stop) {
                self.walk(simd, &mut probe);
            }
        });
        probe
    }

    #[inline(always)]
    fn cast_all<Q: Sync, A: Send>(
        &self,
        queries: &[Q],
        answers: &mut [A],
        stop: Stop,
        ray: impl Fn(&Q) -> Ray + Sync,
        answer: impl Fn(&RayProbe) -> A + Sync,
    ) {
        in_chunks(queries, answers, |queries, answers| {
            self.cast_many(queries.len(), stop, &|at| ray(&queries[at]), &mut |at, probe| {
                answers[at] = answer(probe)
            });
        });
    }

    fn cast_many(
        &self,
        count: usize,
        stop: Stop,
        ray: &dyn Fn(usize) -> Ray,
        finish: &mut dyn FnMut(usize, &RayProbe),
    ) {
        dispatch!(self.level, simd => self.walk_many(
            simd,
            count,
            #[inline(always)]
            |at, probe: &mut RayProbe| probe.aim(self, &ray(at), stop),
            finish,
        ));
    }

    #[inline(always)]
    fn hit(&self, probe: &RayProbe) -> Option<Hit> {
        let found = probe.found.as_ref()?;
        let cluster = self.cluster(found.cluster);
        let id = self.order[cluster.place(found.lane)].into();
        let hit = cluster.triangle(found.lane).hit_at(found.barycentrics, probe.skipped + probe.reach, id);
        Some(Hit { point: hit.point + self.origin, ..hit })
    }

    #[inline(always)]
    fn height(&self, probe: &RayProbe) -> Option<f64> {
        let (found, up) = (probe.found.as_ref()?, self.up.index());
        Some(self.cluster(found.cluster).triangle(found.lane).at(found.barycentrics)[up] + self.origin[up])
    }

    #[inline(always)]
    fn ground(&self, probe: &RayProbe) -> Option<Ground> {
        let (hit, up) = (self.hit(probe)?, self.up.index());
        Some(Ground {
            height: hit.point[up],
            normal: hit.normal * hit.normal[up].signum(),
            triangle: Some(hit.triangle),
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stop {
    #[default]
    AtNearest,
    AtAny,
}

struct Found {
    cluster: Link,
    lane: usize,
    barycentrics: DVec3,
}

/// A ray on its way through the tree. Its measure of distance is unsigned [depth](Shear).
#[derive(Default)]
struct RayProbe {
    /// A box's side at `c` is met at `c * inverse + offset`, for the near and the far side.
    inverse: Vec3A,
    near_offset: Vec3A,
    far_offset: Vec3A,
    /// The rows of [`Boxes`] that hold the near and the far sides.
    rows: [[u8; 3]; 2],
    limit: f32,

    /// The turned origin in single precision, and the sideways part of what that rounding lost.
    rounded_origin: [f32; 3],
    residue: [f32; 2],
    slopes: [f32; 2],

    shear: Shear,
    /// Relative to the tree, and turned.
    origin: DVec3,
    /// The distance from the caller's origin to this one.
    skipped: f64,
    /// The distance to the best hit so far, or to the ray's end.
    reach: f64,
    depth_per_distance: f64,
    stop: Stop,
    found: Option<Found>,
}

impl RayProbe {
    /// Starts on a new ray; false if it cannot hit anything.
    #[inline(always)]
    fn aim(&mut self, tree: &MeshTree, ray: &Ray, stop: Stop) -> bool {
        (self.found, self.skipped, self.stop) = (None, 0.0, stop);
        let (mut origin, extent) = (ray.origin - tree.origin, tree.extent().max_element());
        if !ray.is_valid() {
            return false;
        }
        if origin.abs().max_element() > 4.0 * extent {
            // From afar, start just outside the bounds, where single precision is good again.
            let around = crate::Sphere { centre: DVec3::ZERO, radius: 2.0 * extent }.bounds();
            let Some([enter, _]) = around.ray_span(&Ray { origin, ..*ray }) else { return false };
            origin = (origin + ray.direction * enter).clamp(around.min, around.max);
            self.skipped = enter;
        }
        self.shear = Shear::new(ray.direction);
        self.origin = self.shear.turn(origin);
        self.depth_per_distance = ray.direction.abs().max_element();
        self.shorten(ray.max_distance - self.skipped);

        let rounded = self.origin.as_vec3();
        let lost = self.origin - rounded.as_dvec3();
        self.rounded_origin = rounded.into();
        self.residue = (lost.truncate() - self.shear.slopes * lost.z).as_vec2().into();
        self.slopes = self.shear.slopes.as_vec2().into();

        let direction = (ray.direction * self.shear.distance_per_depth.abs()).as_vec3a();
        self.inverse = direction.recip().clamp(Vec3A::splat(-STEEPEST), Vec3A::splat(STEEPEST));
        let origin = origin.as_vec3a();
        // The second term keeps a ray that lies exactly in a side at zero inside for all its length.
        let pad = (origin.abs() * ROUNDING + 8.0 * extent as f32 / STEEPEST) * self.inverse.abs();
        self.near_offset = -origin * self.inverse - pad;
        self.far_offset = -origin * self.inverse + pad;
        let backward = self.inverse.is_negative_bitmask() as u8;
        for axis in 0..3 {
            let flip = 3 * (backward >> axis & 1);
            (self.rows[0][usize::from(axis)], self.rows[1][usize::from(axis)]) =
                (axis + flip, axis + 3 - flip);
        }
        true
    }

    #[inline(always)]
    fn shorten(&mut self, reach: f64) {
        self.reach = reach;
        self.limit = (reach * self.depth_per_distance) as f32 * (1.0 + ROUNDING);
    }

    /// A bit for each triangle that the ray's line may pass through.
    ///
    /// Seen along the ray, a triangle surrounds it only if the bearings of its corners fit in no
    /// half turn. Bearings take a byte a vertex, so all triangles are tested at once.
    #[inline(always)]
    fn candidates<S: Simd>(&self, simd: S, cluster: Cluster) -> u32 {
        /// Rounding moves a bearing by less than a step while a vertex is this share of its depth
        /// away from the ray.
        const SAFE_GAP: f32 = 512.0 * f32::EPSILON;
        /// A turn has 256 steps. Each end of the widest gap may be 1.5 off, and counts twice.
        const SURROUNDS: u8 = 250;

        let ([across, upward, along], origin) = (self.shear.axes, self.rounded_origin);
        let lost = (self.residue[0].abs() + self.residue[1].abs()) * SAFE_GAP + 1e-30;
        let (mut bearings, mut too_near) = ([i32x8::splat(simd, 0); VERTEX_GROUPS], 0);
        for (group, bearing) in bearings.iter_mut().enumerate() {
            let depth = cluster.group(simd, along, group) - origin[2];
            let x = cluster.group(simd, across, group)
                - origin[0]
                - depth.mul_add(self.slopes[0], self.residue[0]);
            let y = cluster.group(simd, upward, group)
                - origin[1]
                - depth.mul_add(self.slopes[1], self.residue[1]);
            let gap = x.abs() + y.abs();
            too_near |= gap.simd_le(depth.abs().mul_add(SAFE_GAP, lost)).to_bitmask() << (8 * group);
            // Not the true angle, but it grows with it and is a half turn more on the opposite side.
            let steps = (x / gap).mul_add(-64.0, 64.0);
            let signed =
                f32x8::from_bits(steps.to_bits() ^ (y.to_bits() & f32x8::splat(simd, -0.0).to_bits()));
            // Adding 1.5 x 2^23 leaves the nearest whole number in the lowest bits.
            *bearing = (signed + 12_582_912.0).bitcast();
        }
        if too_near as u32 & cluster.vertex_lanes() != 0 {
            return cluster.triangle_lanes();
        }
        let [a, b, c] = cluster.spread(simd, bearings);
        let turn = turn_between(a, b).saturating_add(turn_between(b, c)).saturating_add(turn_between(c, a));
        turn.simd_ge(SURROUNDS).to_bitmask() as u32 & cluster.triangle_lanes()
    }
}

/// The steps between two bearings, the short way round.
#[inline(always)]
fn turn_between<S: Simd>(a: u8x32<S>, b: u8x32<S>) -> u8x32<S> {
    (a - b).bitcast::<i8x32<S>>().abs().bitcast()
}

impl Probe for RayProbe {
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, boxes: &Boxes) -> (f32x16<S>, mask32x16<S>) {
        let (mut enter, mut leave) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, self.limit));
        for axis in 0..3 {
            let [near, far] = [self.rows[0][axis], self.rows[1][axis]];
            enter =
                enter.max(boxes.row(simd, near.into()).mul_add(self.inverse[axis], self.near_offset[axis]));
            leave = leave.min(boxes.row(simd, far.into()).mul_add(self.inverse[axis], self.far_offset[axis]));
        }
        (enter, enter.simd_le(leave * (1.0 + ROUNDING)))
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, cluster: Cluster, link: Link) {
        for lane in set_bits(self.candidates(simd, cluster)) {
            let axes = self.shear.axes;
            let a = cluster.corner(lane, 0, axes) - self.origin;
            let b = cluster.corner(lane, 1, axes) - self.origin;
            let c = cluster.corner(lane, 2, axes) - self.origin;
            let Some((barycentrics, depth)) = self.shear.meet([a, b, c]) else { continue };
            let distance = depth * self.shear.distance_per_depth;
            if distance >= 0.0 && distance <= self.reach {
                self.found = Some(Found { cluster: link, lane, barycentrics });
                self.shorten(distance.abs());
                if self.stop == Stop::AtAny {
                    self.limit = -1.0;
                    return;
                }
            }
        }
    }

    #[inline(always)]
    fn limit(&self) -> f32 {
        self.limit
    }
}
