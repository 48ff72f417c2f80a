//! Finds the triangles of a cluster that a line may pass through, all at once.
//!
//! Seen along the line, a triangle surrounds it only if the bearings of its corners fit in no half
//! turn. A bearing takes one byte a vertex, so the test takes a few byte operations a cluster.

use fearless_simd::{f32x8, i8x32, i32x8, prelude::*, u8x32};
use glam::{DVec2, DVec3};

use super::cluster::{Cluster, VERTEX_GROUPS};

/// Rounding moves a bearing by less than a step while a vertex is this share of its depth away
/// from the line.
const SAFE_GAP: f32 = 512.0 * f32::EPSILON;
/// A turn has 256 steps. Each end of the widest gap may be 1.5 off, and counts twice.
const SURROUNDS: u8 = 250;

/// A line in single precision, in the axes of a [`Shear`](crate::geometry::Shear).
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    pub origin: [f32; 3],
    /// The sideways part of what rounding the origin lost.
    residue: [f32; 2],
    slopes: [f32; 2],
    /// The gap that is safe at no depth.
    least_gap: f32,
}

impl Line {
    #[inline(always)]
    pub fn new(origin: DVec3, slopes: DVec2) -> Self {
        let rounded = origin.as_vec3();
        let lost = origin - rounded.as_dvec3();
        let residue = (lost.truncate() - slopes * lost.z).as_vec2();
        let least_gap = residue.abs().element_sum() * SAFE_GAP + 1e-30;
        Self { origin: rounded.into(), residue: residue.into(), slopes: slopes.as_vec2().into(), least_gap }
    }

    /// A bit for each triangle that the line may pass through. A line that has no slope can skip
    /// the depths.
    #[inline(always)]
    pub fn candidates<S: Simd>(&self, simd: S, cluster: Cluster, axes: [usize; 3], has_slope: bool) -> u32 {
        let (mut bearings, mut too_near) = ([i32x8::splat(simd, 0); VERTEX_GROUPS], 0);
        for (group, bearing) in bearings.iter_mut().enumerate() {
            let (mut shift_x, mut shift_y) =
                (f32x8::splat(simd, self.residue[0]), f32x8::splat(simd, self.residue[1]));
            let mut safe_gap = f32x8::splat(simd, self.least_gap);
            if has_slope {
                let depth = cluster.group(simd, axes[2], group) - self.origin[2];
                (shift_x, shift_y) =
                    (depth.mul_add(self.slopes[0], shift_x), depth.mul_add(self.slopes[1], shift_y));
                safe_gap = depth.abs().mul_add(SAFE_GAP, safe_gap);
            }
            let x = cluster.group(simd, axes[0], group) - self.origin[0] - shift_x;
            let y = cluster.group(simd, axes[1], group) - self.origin[1] - shift_y;
            let gap = x.abs() + y.abs();
            too_near |= gap.simd_le(safe_gap).to_bitmask() << (8 * group);
            // Not the true angle, but it grows with it and is a half turn more on the opposite side.
            let steps = (x / gap).mul_add(-64.0, 64.0);
            let signed = f32x8::from_bits(steps.to_bits() ^ (y.to_bits() & (-0.0_f32).to_bits()));
            // Adding 1.5 x 2^23 leaves the nearest whole number in the lowest bits.
            *bearing = (signed + 12_582_912.0).bitcast();
        }
        if too_near as u32 & cluster.vertex_lanes() != 0 {
            return cluster.triangle_lanes();
        }
        let [a, b, c] = cluster.spread(simd, bearings);
        let turn =
            steps_between(a, b).saturating_add(steps_between(b, c)).saturating_add(steps_between(c, a));
        turn.simd_ge(SURROUNDS).to_bitmask() as u32 & cluster.triangle_lanes()
    }
}

/// The steps between two bearings, the short way round.
#[inline(always)]
fn steps_between<S: Simd>(a: u8x32<S>, b: u8x32<S>) -> u8x32<S> {
    (a - b).bitcast::<i8x32<S>>().abs().bitcast()
}
