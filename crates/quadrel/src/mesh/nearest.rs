//! The nearest point of the surface.

use fearless_simd::{dispatch, f32x8, f32x16, i32x8, mask32x16, prelude::*};
use glam::{DVec3, Vec3};

use super::MeshTree;
use super::batch::in_chunks;
use super::cluster::{Cluster, MAX_TRIANGLES, MAX_VERTICES, VERTEX_GROUPS};
use super::tree::Link;
use super::walk::Probe;
use crate::Hit;
use crate::geometry::lanes::{Boxes, LocalPoint, ROUNDING};

/// Squared distances from farther than this would overflow.
const FARTHEST: f64 = 1e17;

impl MeshTree {
    /// The point of the surface nearest to `point`, to single precision: no other is nearer by a
    /// millionth of the distance and the triangle's size. `None` if the point is not finite, or
    /// lies over 1e17 units away.
    pub fn nearest(&self, point: DVec3) -> Option<Hit> {
        let mut probe = PointProbe::default();
        if probe.aim(self, point) {
            dispatch!(self.level, simd => self.walk(simd, &mut probe));
        }
        probe.answer(self)
    }

    /// [`nearest`](Self::nearest) for many points.
    pub fn nearest_points(&self, points: &[DVec3], hits: &mut [Option<Hit>]) {
        in_chunks(points, hits, |points, hits| {
            let start = |at: usize, probe: &mut PointProbe| probe.aim(self, points[at]);
            let finish = |at: usize, probe: &PointProbe| hits[at] = probe.answer(self);
            dispatch!(self.level, simd => self.walk_many(simd, points.len(), start, finish));
        });
    }
}

/// Its measure is the squared distance.
#[derive(Default)]
struct PointProbe {
    /// Relative to the tree.
    point: DVec3,
    local: LocalPoint,
    limit: f32,
    /// The nearest point so far, with a place in the draw order for its id.
    best: Option<Hit>,
}

impl PointProbe {
    #[inline]
    fn aim(&mut self, tree: &MeshTree, point: DVec3) -> bool {
        let point = point - tree.origin;
        *self = Self { point, local: LocalPoint::new(point), limit: f32::MAX, best: None };
        point.abs().cmplt(DVec3::splat(FARTHEST)).all()
    }

    /// A bit for each triangle that may be nearer than the limit. No triangle is that lies wholly
    /// beyond the limit in some one direction; the way to the nearest vertex is a good one to try.
    #[inline(always)]
    fn candidates<S: Simd>(&self, simd: S, cluster: Cluster, rounded: Vec3, lost: Vec3) -> u32 {
        if self.best.is_none() {
            return cluster.triangle_lanes();
        }
        let (mut offsets, mut squares) =
            ([Lanes([f32x8::splat(simd, 0.0); 3]); VERTEX_GROUPS], [0.0; MAX_VERTICES]);
        for (group, offset) in offsets.iter_mut().enumerate() {
            for axis in 0..3 {
                offset.0[axis] = cluster.group(simd, axis, group) - rounded[axis] - lost[axis];
            }
            offset.dot(*offset).store_slice(&mut squares[8 * group..][..8]);
        }
        let nearest = least_lane(simd, &squares, cluster.vertices, f32::INFINITY).unwrap_or(0);
        let mut way = Lanes([f32x8::splat(simd, 0.0); 3]);
        for axis in 0..3 {
            way.0[axis] = f32x8::splat(simd, cluster.coordinates(axis)[nearest] - rounded[axis] - lost[axis]);
        }
        let threshold = self.limit.sqrt() * squares[nearest].sqrt();
        let mut beyond = [i32x8::splat(simd, 0); VERTEX_GROUPS];
        for (beyond, offset) in beyond.iter_mut().zip(offsets) {
            *beyond = offset.dot(way).simd_gt(threshold).to_vector();
        }
        let [a, b, c] = cluster.spread(simd, beyond);
        (a & b & c).simd_eq(0).to_bitmask() as u32 & cluster.triangle_lanes()
    }

    #[inline]
    fn answer(&self, tree: &MeshTree) -> Option<Hit> {
        let hit = self.best?;
        Some(Hit {
            point: hit.point + tree.origin,
            triangle: tree.order[hit.triangle as usize].into(),
            ..hit
        })
    }
}

impl Probe for PointProbe {
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, boxes: &Boxes) -> (f32x16<S>, mask32x16<S>) {
        let distances = boxes.distances_squared(simd, &self.local);
        (distances, distances.simd_le(self.limit) & boxes.row(simd, 0).simd_le(boxes.row(simd, 3)))
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, cluster: Cluster, _: Link) {
        let rounded = self.point.as_vec3();
        let lost = (self.point - rounded.as_dvec3()).as_vec3();
        let candidates = self.candidates(simd, cluster, rounded, lost);
        if candidates == 0 {
            return;
        }
        let mut distances = [f32::INFINITY; MAX_TRIANGLES];
        for first in (0..MAX_TRIANGLES).step_by(8).filter(|first| candidates >> first & 0xFF != 0) {
            let a = Lanes::corner(simd, cluster, first, 0, rounded, lost);
            let b = Lanes::corner(simd, cluster, first, 1, rounded, lost);
            let c = Lanes::corner(simd, cluster, first, 2, rounded, lost);
            distance_squared(a, b, c).store_slice(&mut distances[first..first + 8]);
        }
        // The estimate for a sliver can be too small, so each winner is measured exactly.
        while let Some(lane) = least_lane(simd, &distances, cluster.triangles, self.limit) {
            distances[lane] = f32::INFINITY;
            let hit = cluster.triangle(lane).nearest(self.point, cluster.place(lane) as u64);
            if self.best.is_none_or(|best| hit.distance < best.distance) {
                self.limit = (hit.distance * hit.distance) as f32 * (1.0 - 2.0 * ROUNDING);
                self.best = Some(hit);
            }
        }
    }

    #[inline(always)]
    fn limit(&self) -> f32 {
        self.limit
    }
}

/// Among those of the first `count` values that are under `limit`, about the least. None may be negative.
#[inline(always)]
fn least_lane<S: Simd>(simd: S, values: &[f32; MAX_VERTICES], count: usize, limit: f32) -> Option<usize> {
    let mut least = i32x8::splat(simd, i32::MAX);
    for first in (0..MAX_VERTICES).step_by(8) {
        let lanes = i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + first as i32;
        let values = f32x8::from_slice(simd, &values[first..first + 8]);
        // Their bits order as they do; the lowest five make way for the position.
        let keys = values.bitcast::<i32x8<S>>() & (i32::MAX - 31) | lanes;
        least = (lanes.simd_lt(count as i32) & values.simd_lt(limit)).select(least.min(keys), least);
    }
    Some(least.reduce_min() as usize & 31).filter(|&lane| lane < MAX_VERTICES)
}

/// Eight vectors.
#[derive(Clone, Copy)]
struct Lanes<S: Simd>([f32x8<S>; 3]);

impl<S: Simd> Lanes<S> {
    /// One corner of eight triangles, relative to the point `rounded + lost`.
    #[inline(always)]
    fn corner(simd: S, cluster: Cluster, first: usize, corner: usize, rounded: Vec3, lost: Vec3) -> Self {
        let vertices = &cluster.corners(corner)[first..first + 8];
        let mut lanes = [f32x8::splat(simd, 0.0); 3];
        for (axis, lanes) in lanes.iter_mut().enumerate() {
            let coordinates = cluster.coordinates(axis);
            *lanes = f32x8::from_fn(simd, |lane| coordinates[usize::from(vertices[lane] & 31)])
                - rounded[axis]
                - lost[axis];
        }
        Self(lanes)
    }

    #[inline(always)]
    fn minus(self, Self([x, y, z]): Self) -> Self {
        Self([self.0[0] - x, self.0[1] - y, self.0[2] - z])
    }

    #[inline(always)]
    fn dot(self, Self([x, y, z]): Self) -> f32x8<S> {
        self.0[0].mul_add(x, self.0[1].mul_add(y, self.0[2] * z))
    }

    #[inline(always)]
    fn cross(self, Self([x, y, z]): Self) -> Self {
        let [a, b, c] = self.0;
        Self([b.mul_sub(z, c * y), c.mul_sub(x, a * z), a.mul_sub(y, b * x)])
    }

    /// The squared distance from zero to the segment from here along `edge`.
    #[inline(always)]
    fn segment_squared(self, edge: Self) -> f32x8<S> {
        let share = (-self.dot(edge) / edge.dot(edge).max(f32::MIN_POSITIVE)).max(0.0).min(1.0);
        let ([x, y, z], [dx, dy, dz]) = (self.0, edge.0);
        let nearest = Self([dx.mul_add(share, x), dy.mul_add(share, y), dz.mul_add(share, z)]);
        nearest.dot(nearest)
    }
}

/// The squared distance from zero to each of eight triangles.
#[inline(always)]
fn distance_squared<S: Simd>(a: Lanes<S>, b: Lanes<S>, c: Lanes<S>) -> f32x8<S> {
    let (ab, bc, ca) = (b.minus(a), c.minus(b), a.minus(c));
    let to_edges = a.segment_squared(ab).min(b.segment_squared(bc)).min(c.segment_squared(ca));
    // Scaled to about one, so that products with it neither overflow nor vanish.
    let Lanes([x, y, z]) = ab.cross(bc);
    let scale = (x.abs() + y.abs() + z.abs()).recip();
    let normal = Lanes([x * scale, y * scale, z * scale]);
    let over_face =
        a.cross(ab).dot(normal).min(b.cross(bc).dot(normal)).min(c.cross(ca).dot(normal)).simd_gt(0.0);
    let height = a.dot(normal);
    over_face.select((height * height / normal.dot(normal)).min_precise(to_edges), to_edges)
}
