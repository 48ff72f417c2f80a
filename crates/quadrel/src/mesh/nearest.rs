//! The nearest point of the surface.

use fearless_simd::{dispatch, f32x8, f32x16, i32x8, mask32x16, prelude::*};
use glam::{DVec3, Vec3};

use super::MeshTree;
use super::cluster::{Cluster, MAX_TRIANGLES, MAX_VERTICES, VERTEX_GROUPS};
use super::ray::Found;
use super::rounds::FEWEST;
use super::tree::Link;
use super::vectors::{SplitPoint, Vectors};
use super::walk::Probe;
use crate::Hit;
use crate::batch::in_chunks;
use crate::geometry::lanes::{Boxes, LocalPoint, ROUNDING, set_bits};

/// Squared distances from farther than this would overflow.
const FARTHEST: f64 = 1e17;

impl MeshTree {
    /// The point of the surface nearest to `point`, to single precision: no other is nearer by a
    /// millionth of the distance and the triangle's size. `None` if the point is not finite, or
    /// lies over 1e17 units away.
    pub fn nearest(&self, point: DVec3) -> Option<Hit> {
        let mut probe = PointProbe::default();
        if probe.aim(self, point) {
            dispatch!(self.simd, simd => self.walk(simd, &mut probe));
        }
        probe.answer(self)
    }

    /// [`nearest`](Self::nearest) for many points.
    pub fn nearest_points(&self, points: &[DVec3], hits: &mut [Option<Hit>]) {
        in_chunks(points, hits, |points, hits| {
            if points.len() < FEWEST {
                return hits.iter_mut().zip(points).for_each(|(hit, &point)| *hit = self.nearest(point));
            }
            let start = |at: usize, probe: &mut PointProbe| probe.aim(self, points[at]);
            let finish = |at: usize, probe: &PointProbe| hits[at] = probe.answer(self);
            dispatch!(self.simd, simd => self.walk_many(simd, points.len(), start, finish));
        });
    }
}

/// Its measure is the squared distance.
#[derive(Default)]
struct PointProbe {
    /// Relative to the tree.
    point: DVec3,
    local: LocalPoint,
    split: SplitPoint,
    limit: f32,
    /// The nearest point so far, and its squared distance.
    best: Option<(Found, f64)>,
}

impl PointProbe {
    #[inline(always)]
    fn aim(&mut self, tree: &MeshTree, point: DVec3) -> bool {
        let point = point - tree.origin;
        let (local, split) = (LocalPoint::new(point), SplitPoint::new(point));
        *self = Self { point, local, split, limit: f32::MAX, best: None };
        point.abs().cmplt(DVec3::splat(FARTHEST)).all()
    }

    #[inline(always)]
    fn answer(&self, tree: &MeshTree) -> Option<Hit> {
        self.best.map(|(found, squared)| tree.hit(&found, squared.sqrt()))
    }
}

impl Probe for PointProbe {
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, boxes: &Boxes) -> (f32x16<S>, mask32x16<S>) {
        let distances = boxes.distances_squared(simd, &self.local);
        (distances, distances.simd_gt(self.limit) | boxes.row(simd, 0).simd_gt(boxes.row(simd, 3)))
    }

    /// No triangle is nearer than the limit that lies wholly beyond it in some one direction; the
    /// way to the nearest vertex is a good one to try.
    #[inline(always)]
    fn sift<S: Simd>(&self, simd: S, cluster: Cluster) -> u32 {
        let mut offsets = [Vectors::splat(simd, Vec3::ZERO); VERTEX_GROUPS];
        let mut squares = [0.0; MAX_VERTICES];
        for (group, offset) in offsets.iter_mut().enumerate() {
            let row = |axis| cluster.group(simd, axis, group);
            *offset = Vectors([row(0), row(1), row(2)]).seen_from(simd, &self.split);
            offset.dot(*offset).store_slice(&mut squares[8 * group..][..8]);
        }
        let nearest = least_lane(simd, &squares, cluster.vertices, f32::INFINITY).unwrap_or(0);
        let coordinate = |axis| cluster.coordinates(axis)[nearest];
        let way = Vectors::splat(simd, Vec3::new(coordinate(0), coordinate(1), coordinate(2)))
            .seen_from(simd, &self.split);
        let threshold = self.limit.sqrt() * squares[nearest].sqrt();
        let mut beyond = [i32x8::splat(simd, 0); VERTEX_GROUPS];
        for (beyond, offset) in beyond.iter_mut().zip(offsets) {
            *beyond = offset.dot(way).simd_gt(threshold).to_vector();
        }
        let [a, b, c] = cluster.spread(simd, beyond);
        (a & b & c).simd_eq(0).to_bitmask() as u32 & cluster.triangle_lanes()
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, cluster: Cluster, link: Link, candidates: u32) {
        let mut squares = [f32::INFINITY; MAX_TRIANGLES];
        let groups = (0..3)
            .fold(0, |groups, group| groups | u32::from(candidates >> (8 * group) & 0xFF != 0) << group);
        for first in set_bits(groups).map(|group| 8 * group.min(2)) {
            let corner = |corner| {
                Vectors::corner(simd, cluster, first, corner, [0, 1, 2]).seen_from(simd, &self.split)
            };
            squared_distances(corner(0), corner(1), corner(2)).store_slice(&mut squares[first..first + 8]);
        }
        // The estimate for a sliver can be too small, so each winner is measured exactly.
        while let Some(lane) = least_lane(simd, &squares, cluster.triangles, self.limit) {
            squares[lane] = f32::INFINITY;
            let (squared, barycentrics) = cluster.triangle(lane).nearest_place(self.point);
            if self.best.is_none_or(|(_, best)| squared < best) {
                self.limit = squared as f32 * (1.0 - 2.0 * ROUNDING);
                self.best = Some((Found { cluster: link, lane, barycentrics }, squared));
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

/// The squared distance from zero to each of eight triangles, or less for a sliver.
#[inline(always)]
fn squared_distances<S: Simd>(a: Vectors<S>, b: Vectors<S>, c: Vectors<S>) -> f32x8<S> {
    let (ab, bc, ca) = (b - a, c - b, a - c);
    let to_edges = squared_to_segments(a, ab).min(squared_to_segments(b, bc)).min(squared_to_segments(c, ca));
    // Scaled to about one, so that products with it neither overflow nor vanish.
    let normal = ab.cross(bc);
    let scale = normal.size().recip();
    let normal = normal.times(scale);
    let over_face =
        a.cross(ab).dot(normal).min(b.cross(bc).dot(normal)).min(c.cross(ca).dot(normal)).simd_gt(0.0);
    // Rounding tilts the normal of a sliver, by as much more as the sliver is longer than wide.
    let tilt = ab.size() * bc.size() * scale * ROUNDING;
    let height = (a.dot(normal).abs() - tilt * a.size()).max(0.0);
    over_face.select((height * height / normal.dot(normal)).min_precise(to_edges), to_edges)
}

#[inline(always)]
fn squared_to_segments<S: Simd>(from: Vectors<S>, edge: Vectors<S>) -> f32x8<S> {
    let share = (-from.dot(edge) / edge.dot(edge).max(f32::MIN_POSITIVE)).max(0.0).min(1.0);
    let ([x, y, z], [dx, dy, dz]) = (from.0, edge.0);
    let nearest = Vectors([dx.mul_add(share, x), dy.mul_add(share, y), dz.mul_add(share, z)]);
    nearest.dot(nearest)
}
