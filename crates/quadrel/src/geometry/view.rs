//! The volumes that culling keeps. Frustum planes are read from a matrix as in Gribb and
//! Hartmann, "Fast Extraction of Viewing Frustum Planes" (2001).

use glam::{DMat4, DVec2, DVec3, DVec4};

use super::{Aabb, Axis, Rect, Sphere};
use crate::Result;
use crate::error::require;

/// How much of a box lies in a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    /// Certainly none.
    Outside,
    /// Possibly some.
    Partial,
    /// Certainly all.
    Inside,
}

impl Overlap {
    #[inline]
    fn from_tests(any: bool, all: bool) -> Self {
        match (any, all) {
            (false, _) => Self::Outside,
            (true, false) => Self::Partial,
            (true, true) => Self::Inside,
        }
    }
}

/// The depths that a projection matrix maps the visible range to, in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClipDepth {
    /// As in wgpu, Vulkan, Metal and Direct3D.
    ZeroToOne,
    /// As in OpenGL.
    MinusOneToOne,
}

/// A convex volume bounded by up to six planes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frustum {
    planes: [DVec4; 6],
    count: usize,
}

impl Frustum {
    /// Has no planes, and so keeps everything.
    pub const EVERYTHING: Self = Self { planes: [DVec4::W; 6], count: 0 };

    /// The volume that a view-projection matrix shows: perspective or orthographic, with depth
    /// running either way, to a far plane or to infinity.
    pub fn from_view_projection(matrix: DMat4, depth: ClipDepth) -> Result<Self> {
        let determinant = matrix.determinant();
        require!(
            determinant.is_finite() && determinant != 0.0,
            "the view-projection matrix is singular or not finite"
        );
        let [x, y, z, w] = [0, 1, 2, 3].map(|row| matrix.row(row));
        let low = if depth == ClipDepth::ZeroToOne { z } else { w + z };
        let mut frustum = Self::EVERYTHING;
        for plane in [w + x, w - x, w + y, w - y, low, w - z] {
            // The plane at infinity has no normal.
            let length = plane.truncate().length();
            if length > 0.0 {
                frustum.planes[frustum.count] = plane / length;
                frustum.count += 1;
            }
        }
        Ok(frustum)
    }

    /// The same volume, moved.
    pub fn translated(mut self, offset: DVec3) -> Self {
        for plane in &mut self.planes {
            plane.w -= plane.truncate().dot(offset);
        }
        self
    }

    /// The planes, with unit normals: a point is inside where `plane.dot(point.extend(1.0)) >= 0`.
    #[inline]
    pub fn planes(&self) -> &[DVec4] {
        &self.planes[..self.count]
    }

    /// Tests a box against each plane.
    #[inline]
    pub fn overlap(&self, aabb: &Aabb) -> Overlap {
        let (centre, half) = (aabb.centre().extend(1.0), aabb.size() / 2.0);
        let (mut any, mut all) = (true, true);
        for plane in self.planes() {
            let (distance, reach) = (plane.dot(centre), plane.truncate().abs().dot(half));
            any &= distance >= -reach;
            all &= distance >= reach;
        }
        Overlap::from_tests(any, all)
    }
}

/// A sector of the ground plane at every height, as a radar sweeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cone {
    pub(crate) up: Axis,
    pub(crate) apex: DVec2,
    /// The inward normals of the two sides.
    pub(crate) normals: [DVec2; 2],
    /// Wider than a half plane: the union of the sides' half planes, not their intersection.
    pub(crate) reflex: bool,
    /// Shuts out the mirror image of a very narrow cone, behind the apex.
    pub(crate) direction: DVec2,
}

impl Cone {
    /// The places within `half_angle_degrees`, from 0 to 180, of `direction` as seen from `apex`.
    pub fn new(up: Axis, apex: DVec2, direction: DVec2, half_angle_degrees: f64) -> Result<Self> {
        let direction = direction.normalize_or_zero();
        require!(
            apex.is_finite() && direction != DVec2::ZERO,
            "a cone needs a finite apex and a direction that is not zero"
        );
        require!(
            (0.0..=180.0).contains(&half_angle_degrees),
            "a cone's half angle must be from 0 to 180 degrees, not {half_angle_degrees}"
        );
        let (sin, cos) = half_angle_degrees.to_radians().sin_cos();
        let normals = [-cos, cos].map(|side| direction * sin + direction.perp() * side);
        Ok(Self { up, apex, normals, reflex: half_angle_degrees > 90.0, direction })
    }

    /// Tests a rectangle of the ground against the sides.
    #[inline]
    pub fn overlap(&self, rect: &Rect) -> Overlap {
        let (centre, half) = (rect.centre() - self.apex, rect.size() / 2.0);
        let [left, right, ahead] = [self.normals[0], self.normals[1], self.direction].map(|normal| {
            let (distance, reach) = (normal.dot(centre), normal.abs().dot(half));
            Overlap::from_tests(distance >= -reach, distance >= reach)
        });
        if self.reflex { left.max(right) } else { left.min(right).min(ahead) }
    }
}

/// What culling keeps: all that lies in the frustum, within the view distance and in the cone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    /// The camera's volume.
    pub frustum: Frustum,
    /// The view distance, as a ball around the eye.
    pub reach: Option<Sphere>,
    /// A sector of the ground.
    pub cone: Option<Cone>,
}

impl View {
    /// Keeps everything.
    pub const EVERYTHING: Self = Self { frustum: Frustum::EVERYTHING, reach: None, cone: None };

    /// What a view-projection matrix with depths from zero to one shows.
    pub fn from_view_projection(matrix: DMat4) -> Result<Self> {
        Ok(Frustum::from_view_projection(matrix, ClipDepth::ZeroToOne)?.into())
    }

    /// Tests a box against every part.
    #[inline]
    pub fn overlap(&self, aabb: &Aabb) -> Overlap {
        let mut overlap = self.frustum.overlap(aabb);
        if let Some(Sphere { centre, radius }) = self.reach {
            let farthest = (aabb.max - centre).max(centre - aabb.min).length();
            overlap = overlap.min(Overlap::from_tests(aabb.distance(centre) <= radius, farthest <= radius));
        }
        if let Some(cone) = &self.cone {
            overlap = overlap.min(cone.overlap(&aabb.ground(cone.up)));
        }
        overlap
    }
}

impl From<Frustum> for View {
    fn from(frustum: Frustum) -> Self {
        Self { frustum, ..Self::EVERYTHING }
    }
}
