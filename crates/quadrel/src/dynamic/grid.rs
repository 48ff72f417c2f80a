//! The map from the caller's coordinates to the single-precision boxes and the keys that the tree
//! holds. It decides only how fast a query is: the last test is always on the caller's own bounds.

use glam::{DVec3, Vec3A};

use crate::geometry::lanes::{LocalBox, ROUNDING};
use crate::{Aabb, Axis};

/// How far most items lie from a fresh grid's origin, in the steps of keys, which span 2^31 each way.
const REACH: f64 = (1 << 23) as f64;
/// Beyond this, coordinates count as infinite, so that arithmetic on the rest cannot overflow.
pub(super) const FAR: f32 = 1e18;

/// A box relative to the grid's origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GridBox {
    pub min: Vec3A,
    pub max: Vec3A,
}

impl GridBox {
    pub const EMPTY: Self = Self { min: Vec3A::INFINITY, max: Vec3A::NEG_INFINITY };

    #[inline]
    pub fn union(&self, other: &Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[inline]
    pub fn holds(&self, other: &Self) -> bool {
        (self.min.cmple(other.min) & other.max.cmple(self.max)).all()
    }

    #[inline]
    pub fn region(&self) -> LocalBox {
        LocalBox { min: self.min.into(), max: self.max.into() }
    }

    #[inline]
    pub fn longest_side(&self) -> f32 {
        (self.max - self.min).max_element()
    }

    /// Grown so that whatever was rounded to this box lies strictly inside. Its `min` is never
    /// +infinity nor its `max` -infinity, so the gap between two such boxes is never NaN.
    #[inline]
    pub fn padded(&self) -> Self {
        let pad = |corner: Vec3A| corner.abs() * ROUNDING + 1e-30;
        let (min, max) = (self.min.min(Vec3A::splat(FAR)), self.max.max(Vec3A::splat(-FAR)));
        Self { min: min - pad(min), max: max + pad(max) }
    }
}

/// An origin near the items, and a unit that suits their spread.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub up: Axis,
    pub origin: DVec3,
    /// The steps of a key in one unit of length.
    scale: f32,
}

impl Grid {
    /// A grid for items that lie within about `reach` of `origin`.
    pub fn new(up: Axis, origin: DVec3, reach: f64) -> Self {
        let reach = if reach > 0.0 { reach } else { 1024.0 };
        Self { up, origin, scale: (REACH / reach).clamp(1e-30, 1e30) as f32 }
    }

    /// A grid for items like those at `sample`, unless this one serves them well enough.
    pub fn better_for(&self, sample: &mut [DVec3]) -> Option<Self> {
        let median = DVec3::from([0, 1, 2].map(|axis| {
            sample.select_nth_unstable_by(sample.len() / 2, |a, b| a[axis].total_cmp(&b[axis])).1[axis]
        }));
        let distance = |point: &DVec3| (*point - median).abs().max_element();
        // Not the farthest, which may be one stray item.
        let second = sample.len().saturating_sub(2);
        let reach =
            distance(sample.select_nth_unstable_by(second, |a, b| distance(a).total_cmp(&distance(b))).1);
        let better = Self::new(self.up, median, reach);
        let wrong_unit = !(1.0 / 64.0..=64.0).contains(&(better.scale / self.scale));
        let off_centre = distance(&self.origin) * f64::from(self.scale.max(better.scale)) > 128.0 * REACH;
        (reach > 0.0 && (wrong_unit || off_centre)).then_some(better)
    }

    /// A box relative to the origin, rounded to the nearest.
    #[inline]
    pub fn rounded(&self, bounds: &Aabb) -> GridBox {
        let corner = |point: DVec3| (point - self.origin).as_vec3a();
        GridBox { min: corner(bounds.min), max: corner(bounds.max) }
    }

    /// Where an item is filed: by the Morton code of its centre on the ground, then by its height,
    /// then by its slot. No two keys are equal, so even coincident items part within 128 bits.
    #[inline]
    pub fn key(&self, bounds: &GridBox, slot: u32) -> u128 {
        // The cast saturates: items beyond the grid are filed along its edge.
        let centre = ((bounds.min + bounds.max) * (0.5 * self.scale)).to_array();
        let cell = |axis: usize| (centre[axis] as i32).cast_unsigned() ^ (1 << 31);
        let [first, second] = self.up.ground_indices();
        let ground = spread(cell(first)) | spread(cell(second)) << 1;
        u128::from(ground) << 64 | u128::from(cell(self.up.index())) << 32 | u128::from(slot)
    }
}

/// Moves bit `k` to bit `2k`.
#[inline]
fn spread(bits: u32) -> u64 {
    let mut bits = u64::from(bits);
    bits = (bits | bits << 16) & 0x0000_ffff_0000_ffff;
    bits = (bits | bits << 8) & 0x00ff_00ff_00ff_00ff;
    bits = (bits | bits << 4) & 0x0f0f_0f0f_0f0f_0f0f;
    bits = (bits | bits << 2) & 0x3333_3333_3333_3333;
    (bits | bits << 1) & 0x5555_5555_5555_5555
}
