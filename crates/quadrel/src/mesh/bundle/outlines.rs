//! The triangles of a cluster as seen from a bundle's eye (Olano and Greer, "Triangle Scan Conversion
//! using 2D Homogeneous Coordinates", 1997), each made larger and nearer by what rounding can lose.

use bytemuck::Zeroable;
use fearless_simd::{f32x8, prelude::*};

use super::Eye;
use super::packet::KEY_MARGIN;
use crate::geometry::lanes::ROUNDING;
use crate::mesh::cluster::{Cluster, MAX_TRIANGLES};
use crate::mesh::vectors::Vectors;

/// Long enough for any lane that a word's bits can name.
type Row = [f32; 32];

#[derive(Zeroable)]
#[repr(C, align(64))]
pub(super) struct Outlines {
    /// Functions of a ray's slopes: three that are not negative if it hits, and one over the depth.
    planes: [[Row; 3]; 4],
    /// The least and the greatest slopes of the corners.
    rects: [[Row; 2]; 2],
    least_depths: Row,
    /// A bit for each triangle that a ray may hit.
    lanes: u32,
}

impl Outlines {
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, simd: S, eye: &Eye, cluster: Cluster) {
        self.lanes = 0;
        for first in (0..cluster.triangles.min(MAX_TRIANGLES)).step_by(8) {
            let corner = |corner| Vectors::corner(simd, cluster, first, corner, eye.axes);
            self.lanes |= self.set_eight(simd, eye, first, [corner(0), corner(1), corner(2)]) << first;
        }
        self.lanes &= cluster.triangle_lanes();
    }

    #[inline(always)]
    fn set_eight<S: Simd>(&mut self, simd: S, eye: &Eye, first: usize, corners: [Vectors<S>; 3]) -> u32 {
        let splat = |value: f32| f32x8::splat(simd, value);
        let store = |values: f32x8<S>, row: &mut Row| values.store_slice(&mut row[first..first + 8]);
        let edges = [corners[1] - corners[0], corners[2] - corners[1], corners[0] - corners[2]];
        let corners = [
            corners[0].seen_from(simd, &eye.split),
            corners[1].seen_from(simd, &eye.split),
            corners[2].seen_from(simd, &eye.split),
        ];

        let depths = [corners[0].0[2] * eye.ahead, corners[1].0[2] * eye.ahead, corners[2].0[2] * eye.ahead];
        let (least_depth, greatest_depth) = range(depths);
        let (is_ahead, scales) =
            (least_depth.simd_gt(eye.least_depth), [depths[0].recip(), depths[1].recip(), depths[2].recip()]);
        for side in 0..2 {
            let slope = |corner: usize| corners[corner].0[side] * scales[corner];
            let (least, greatest) = range([slope(0), slope(1), slope(2)]);
            store(is_ahead.select(least, splat(-1.0)), &mut self.rects[0][side]);
            store(is_ahead.select(greatest, splat(1.0)), &mut self.rects[1][side]);
        }
        store(least_depth * (1.0 - ROUNDING), &mut self.least_depths);

        let normal = edges[0].cross(edges[1]);
        let volume = normal.dot(corners[0]);
        let length = edges[0].size().max(edges[1].size()).max(edges[2].size());
        // The small terms cover products that vanish.
        let edge_error = (length * (8.0 * ROUNDING)).mul_add(corners[0].size() + length, 1e-36);
        let volume_error = (edge_error * 4.0).mul_add(length, 1e-36);
        // A triangle seen edge on has no sure inside. Every ray near it gets its least depth.
        let is_sure = volume.abs().simd_gt(volume_error * 2.0);
        let sure = |values: f32x8<S>| is_sure.select(values, splat(0.0));
        let sign = sure(splat(1.0).copysign(volume));
        for (plane, (corner, edge)) in self.planes.iter_mut().zip(corners.into_iter().zip(edges)) {
            let Vectors([x, y, z]) = corner.cross(edge).times(sign);
            store(x, &mut plane[0]);
            store(y, &mut plane[1]);
            store(z.mul_add(eye.ahead, edge_error), &mut plane[2]);
        }
        let Vectors([x, y, z]) =
            normal.times(sure(sign * (1.0 + KEY_MARGIN) / (volume.abs() - volume_error)));
        let at_least_depth = is_ahead.select(splat(1.0 + KEY_MARGIN) / least_depth, splat(1e37));
        store(x, &mut self.planes[3][0]);
        store(y, &mut self.planes[3][1]);
        store(is_sure.select(z * eye.ahead, at_least_depth), &mut self.planes[3][2]);
        (length.simd_gt(0.0) & greatest_depth.simd_ge(0.0)).to_bitmask() as u32
    }

    /// A bit for each triangle that may overlap a rectangle of slopes, within a depth.
    #[inline(always)]
    pub fn near<S: Simd>(&self, simd: S, [least, greatest]: [[f32; 2]; 2], limit: f32) -> u32 {
        let mut near = 0;
        for first in (0..MAX_TRIANGLES).step_by(8) {
            let load = |row: &Row| f32x8::from_slice(simd, &row[first..first + 8]);
            let mut overlaps = load(&self.least_depths).simd_le(limit);
            for side in 0..2 {
                overlaps &= load(&self.rects[0][side]).simd_le(greatest[side]);
                overlaps &= load(&self.rects[1][side]).simd_ge(least[side]);
            }
            near |= (overlaps.to_bitmask() as u32) << first;
        }
        near & self.lanes
    }

    /// The factors of the two slopes, and the constant.
    #[inline(always)]
    pub fn plane(&self, plane: usize, lane: usize) -> [f32; 3] {
        let [x, y, constant] = &self.planes[plane];
        [x[lane], y[lane], constant[lane]]
    }
}

#[inline(always)]
fn range<S: Simd>([a, b, c]: [f32x8<S>; 3]) -> (f32x8<S>, f32x8<S>) {
    (a.min(b).min(c), a.max(b).max(c))
}
