//! Rays and sight lines.
//!
//! Single precision only ever rules things out, with room for its own rounding. What is left gets
//! the exact test, so answers equal those of [`Triangle::hit`](crate::Triangle::hit) on every triangle.

use fearless_simd::{dispatch, f32x16, mask32x16, prelude::*};
use glam::{DVec3, Vec3A};

use super::MeshTree;
use super::bearings::Line;
use super::cluster::{Cluster, vertex_rounding};
use super::rounds::FEWEST;
use super::tree::Link;
use super::walk::Probe;
use crate::batch::{CHUNK, in_chunks};
use crate::geometry::Shear;
use crate::geometry::lanes::{Boxes, ROUNDING, Slabs, set_bits};
use crate::{Hit, Ray};

impl MeshTree {
    /// The first triangle that a ray meets. Of several at one distance, any may be given.
    pub fn first_hit(&self, ray: &Ray) -> Option<Hit> {
        self.cast(ray, Stop::AtNearest).hit(self)
    }

    /// [`first_hit`](Self::first_hit) for many rays.
    ///
    /// Rays in a row that share an origin are traced together, which is several times quicker if
    /// each sixteen point nearly one way, as a block of 4 x 4 pixels or a lidar's firing does.
    pub fn first_hits(&self, rays: &[Ray], hits: &mut [Option<Hit>]) {
        in_chunks(rays, hits, |rays, hits| {
            let (mut left, mut count) = ([0; CHUNK], 0);
            self.cast_bundles(rays, hits, &mut |at| {
                left[count] = at as u16;
                count += 1;
            });
            let finish = &mut |at: usize, probe: &RayProbe| hits[usize::from(left[at])] = probe.hit(self);
            self.cast_many(count, Stop::AtNearest, &|at| rays[usize::from(left[at])], finish);
        });
    }

    /// Whether a ray meets any triangle.
    pub fn any_hit(&self, ray: &Ray) -> bool {
        self.cast(ray, Stop::AtAny).found.is_some()
    }

    /// [`any_hit`](Self::any_hit) for many rays.
    pub fn any_hits(&self, rays: &[Ray], hits: &mut [bool]) {
        in_chunks(rays, hits, |rays, hits| {
            self.cast_many(rays.len(), Stop::AtAny, &|at| rays[at], &mut |at, probe| {
                hits[at] = probe.found.is_some()
            });
        });
    }

    /// Whether no triangle lies between two points. Touching the surface at an end does not block.
    pub fn is_visible(&self, from: DVec3, to: DVec3) -> bool {
        self.cast(&sight_line([from, to]), Stop::BetweenEnds).found.is_none()
    }

    /// [`is_visible`](Self::is_visible) for many pairs of points.
    pub fn are_visible(&self, lines: &[[DVec3; 2]], visible: &mut [bool]) {
        in_chunks(lines, visible, |lines, visible| {
            let ray = |at: usize| sight_line(lines[at]);
            self.cast_many(lines.len(), Stop::BetweenEnds, &ray, &mut |at, probe| {
                visible[at] = probe.found.is_none()
            });
        });
    }

    pub(super) fn cast(&self, ray: &Ray, stop: Stop) -> RayProbe {
        let mut probe = RayProbe::default();
        dispatch!(self.simd, simd => {
            if probe.aim(self, ray, stop) {
                self.walk(simd, &mut probe);
            }
        });
        probe
    }

    pub(super) fn cast_many(
        &self,
        count: usize,
        stop: Stop,
        ray: &dyn Fn(usize) -> Ray,
        finish: &mut dyn FnMut(usize, &RayProbe),
    ) {
        if count < FEWEST {
            return (0..count).for_each(|at| finish(at, &self.cast(&ray(at), stop)));
        }
        dispatch!(self.simd, simd => self.walk_many(
            simd,
            count,
            #[inline(always)]
            |at, probe: &mut RayProbe| probe.aim(self, &ray(at), stop),
            finish,
        ));
    }

    #[inline(always)]
    pub(super) fn hit(&self, found: &Found, distance: f64) -> Hit {
        let cluster = self.cluster(found.cluster);
        let id = self.order[cluster.place(found.lane)].into();
        let hit = cluster.triangle(found.lane).hit_at(found.barycentrics, distance, id);
        Hit { point: hit.point + self.origin, ..hit }
    }

    /// Whether a point relative to the tree is too far away for single precision to be of use.
    #[inline(always)]
    pub(super) fn is_far(&self, point: DVec3) -> bool {
        point.abs().max_element() > 4.0 * self.extent().max_element()
    }
}

/// The segment between two points, with distances from zero to one.
#[inline(always)]
fn sight_line([from, to]: [DVec3; 2]) -> Ray {
    Ray { origin: from, direction: to - from, max_distance: 1.0 }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Stop {
    #[default]
    AtNearest,
    AtAny,
    /// At any triangle that a [`sight_line`] does more than touch with an end.
    BetweenEnds,
}

/// A point of a triangle.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub cluster: Link,
    pub lane: usize,
    pub barycentrics: DVec3,
}

/// A ray on its way through the tree. Its measure of distance is unsigned [depth](Shear).
#[derive(Default)]
#[repr(C)]
pub(super) struct RayProbe {
    slabs: Slabs,
    limit: f32,
    line: Line,
    shear: Shear,
    /// Relative to the tree, and turned.
    origin: DVec3,
    /// The distance from the caller's origin to this one.
    skipped: f64,
    /// The distance to the best hit so far, or to the ray's end.
    reach: f64,
    depth_per_distance: f64,
    stop: Stop,
    pub found: Option<Found>,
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
        if tree.is_far(origin) {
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

        self.line = Line::new(self.origin, self.shear.slopes);
        let inverse = (self.depth_per_distance / ray.direction).as_vec3a();
        let inverse = inverse.clamp(Vec3A::splat(-Slabs::STEEPEST), Vec3A::splat(Slabs::STEEPEST));
        self.slabs = Slabs::new(origin.as_vec3a(), inverse, extent as f32);
        true
    }

    #[inline(always)]
    fn shorten(&mut self, reach: f64) {
        self.reach = reach;
        self.limit = (reach * self.depth_per_distance + 0.0) as f32 * (1.0 + ROUNDING);
    }

    /// Whether a sight line that meets a triangle at `distance` has an end in its plane. The
    /// rounding of vertices can leave a point of the user's surface just behind ours.
    #[inline(always)]
    fn ends_on(&self, [a, b, c]: [DVec3; 3], distance: f64) -> bool {
        let to_end = (self.skipped + distance).min(self.reach - distance);
        let rounding = vertex_rounding([a + self.origin, b + self.origin, c + self.origin]);
        let normal = (b - a).cross(c - a);
        let off_plane = to_end * self.depth_per_distance * normal.dot(self.shear.slopes.extend(1.0));
        to_end <= Ray::SIGHT_MARGIN || off_plane.abs() <= rounding.dot(normal.abs())
    }

    #[inline(always)]
    fn hit(&self, tree: &MeshTree) -> Option<Hit> {
        Some(tree.hit(self.found.as_ref()?, self.skipped + self.reach))
    }
}

impl Probe for RayProbe {
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, boxes: &Boxes) -> (f32x16<S>, mask32x16<S>) {
        self.slabs.enter(simd, boxes, self.limit)
    }

    #[inline(always)]
    fn sift<S: Simd>(&self, simd: S, cluster: Cluster) -> u32 {
        self.line.candidates(simd, cluster, self.shear.axes, true)
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, _: S, cluster: Cluster, link: Link, candidates: u32) {
        for lane in set_bits(candidates) {
            let axes = self.shear.axes;
            let a = cluster.corner(lane, 0, axes) - self.origin;
            let b = cluster.corner(lane, 1, axes) - self.origin;
            let c = cluster.corner(lane, 2, axes) - self.origin;
            let Some((barycentrics, depth)) = self.shear.meet([a, b, c]) else { continue };
            let distance = depth * self.shear.distance_per_depth;
            let only_touches = || self.stop == Stop::BetweenEnds && self.ends_on([a, b, c], distance);
            if distance >= 0.0 && distance <= self.reach && !only_touches() {
                self.found = Some(Found { cluster: link, lane, barycentrics });
                self.shorten(distance.abs());
                if self.stop != Stop::AtNearest {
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
