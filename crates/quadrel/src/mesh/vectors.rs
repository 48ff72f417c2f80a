//! Eight vectors at a time, in single precision.

use std::ops::Sub;

use fearless_simd::{f32x8, prelude::*};
use glam::{DVec3, Vec3};

use super::cluster::Cluster;

const _: () = assert!(super::cluster::MAX_VERTICES == 24, "`pick` reads three groups");

/// A point as the sum of two parts, so that offsets from it are as exact as their size allows.
#[derive(Clone, Copy, Default)]
pub(super) struct SplitPoint {
    pub rounded: Vec3,
    pub lost: Vec3,
}

impl SplitPoint {
    #[inline(always)]
    pub fn new(point: DVec3) -> Self {
        let rounded = point.as_vec3();
        Self { rounded, lost: (point - rounded.as_dvec3()).as_vec3() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Vectors<S: Simd>(pub [f32x8<S>; 3]);

impl<S: Simd> Vectors<S> {
    #[inline(always)]
    pub fn splat(simd: S, vector: Vec3) -> Self {
        Self([f32x8::splat(simd, vector.x), f32x8::splat(simd, vector.y), f32x8::splat(simd, vector.z)])
    }

    /// One corner of eight triangles, with its coordinates in the order of `axes`.
    #[inline(always)]
    pub fn corner(simd: S, cluster: Cluster, first: usize, corner: usize, axes: [usize; 3]) -> Self {
        let vertices: &[u8; 8] = cluster.corners(corner)[first..].first_chunk().expect("at most 24");
        let mut rows = [f32x8::splat(simd, 0.0); 3];
        for (row, axis) in rows.iter_mut().zip(axes) {
            *row = pick(simd, cluster.coordinates(axis), vertices);
        }
        Self(rows)
    }

    /// The offsets from a point.
    #[inline(always)]
    pub fn seen_from(self, simd: S, point: &SplitPoint) -> Self {
        self - Self::splat(simd, point.rounded) - Self::splat(simd, point.lost)
    }

    #[inline(always)]
    pub fn times(self, factor: f32x8<S>) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }

    #[inline(always)]
    pub fn dot(self, Self([x, y, z]): Self) -> f32x8<S> {
        self.0[0].mul_add(x, self.0[1].mul_add(y, self.0[2] * z))
    }

    #[inline(always)]
    pub fn cross(self, Self([x, y, z]): Self) -> Self {
        let [a, b, c] = self.0;
        Self([b.mul_sub(z, c * y), c.mul_sub(x, a * z), a.mul_sub(y, b * x)])
    }

    /// The greatest absolute component.
    #[inline(always)]
    pub fn size(self) -> f32x8<S> {
        self.0[0].abs().max(self.0[1].abs()).max(self.0[2].abs())
    }
}

/// The coordinates of eight vertices.
#[inline(always)]
fn pick<S: Simd>(simd: S, coordinates: &[f32; 32], vertices: &[u8; 8]) -> f32x8<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return f32x8::load_array(simd, pick_by_permuting(avx2, coordinates, vertices));
    }
    f32x8::from_fn(simd, |lane| coordinates[usize::from(vertices[lane] & 31)])
}

// The portable layer shuffles only bytes, and this is several times quicker than loads.
#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn pick_by_permuting(avx2: Avx2, coordinates: &[f32; 32], vertices: &[u8; 8]) -> [f32; 8] {
        use std::arch::x86_64::*;
        let vertices = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(*vertices)));
        let groups: &[[f32; 8]; 4] = bytemuck::cast_ref(coordinates);
        let from = |group: usize| _mm256_permutevar8x32_ps(bytemuck::cast(groups[group]), vertices);
        let in_second = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(vertices));
        let in_third = _mm256_castsi256_ps(_mm256_slli_epi32::<27>(vertices));
        bytemuck::cast(_mm256_blendv_ps(_mm256_blendv_ps(from(0), from(1), in_second), from(2), in_third))
    }
);

impl<S: Simd> Sub for Vectors<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, Self([x, y, z]): Self) -> Self {
        Self([self.0[0] - x, self.0[1] - y, self.0[2] - z])
    }
}
