//! The map from the caller's coordinates to the single-precision boxes and the keys that the tree
//! holds. It keeps the order of coordinates, and decides only how fast a query is.

use glam::{DVec3, Vec3A};

use crate::geometry::lanes::{LocalBox, ROUNDING};
use crate::{Aabb, Axis};

/// How far most items lie from a fresh keying's origin, in the units of keys, which span 2^32.
const REACH: f64 = (3 << 21) as f64;
/// The origin in those units: in the middle of a node that holds [`REACH`], and well inside all larger.
const MIDDLE: u32 = 0x9580_0000;
/// The farthest from the origin that keys reach both ways.
const EDGE: f32 = 0x6a00_0000 as f32;
/// Adding this leaves the nearest integer, counted from [`MIDDLE`], in a number's last bits.
const SHIFT: f64 = ((1 << 52) + MIDDLE as u64) as f64;
/// A keying reaches at most this many times the bulk of the items, so that a few far ones cannot blur the rest.
const MOST_REACH_IN_BULKS: f64 = 16384.0;
/// A keying's origin may lie this many times the bulk from the items, and `f32` still tell them apart.
const MOST_OFFSET_IN_BULKS: f64 = 1024.0;
/// Beyond this, coordinates count as infinite, so that arithmetic on the rest cannot overflow.
pub(super) const FAR: f32 = 1e18;

/// A box relative to the keying's origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Box32 {
    pub min: Vec3A,
    pub max: Vec3A,
}

impl Box32 {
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

    #[inline]
    pub fn is_finite(&self) -> bool {
        self.min.is_finite() && self.max.is_finite()
    }

    #[inline]
    pub fn is_no_larger_than(&self, size: Vec3A) -> bool {
        (self.max - self.min).cmple(size).all()
    }

    /// The greatest distance from the origin along each axis.
    #[inline]
    pub fn extent(&self) -> Vec3A {
        self.min.abs().max(self.max.abs())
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

/// Where the items lie.
pub(super) struct Spread {
    middle: DVec3,
    /// How far from there three quarters of them are, and nearly all.
    bulk: f64,
    reach: f64,
}

impl Spread {
    /// `None` if there are too few different points to tell.
    pub fn of(sample: &mut [DVec3]) -> Option<Self> {
        // A pool of spare items, parked at one spot, counts as one.
        let mut count = 0;
        for at in 0..sample.len() {
            sample[count] = sample[at];
            count += usize::from(!sample[..count].contains(&sample[at]));
        }
        let sample = sample.get_mut(..count).filter(|_| count > 1)?;
        let middle = DVec3::from([0, 1, 2].map(|axis| {
            sample.select_nth_unstable_by(count / 2, |a, b| a[axis].total_cmp(&b[axis])).1[axis]
        }));
        let distance = |point: &DVec3| (*point - middle).abs().max_element();
        sample.sort_unstable_by(|a, b| distance(a).total_cmp(&distance(b)));
        // Not the farthest, which may be one stray item.
        let [bulk, reach] = [(3 * count / 4).min(count - 2), count - 2].map(|rank| distance(&sample[rank]));
        (bulk > 0.0).then_some(Self { middle, bulk, reach: reach.min(MOST_REACH_IN_BULKS * bulk) })
    }
}

/// An origin near the items, and a unit that suits their spread.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keying {
    pub up: Axis,
    pub origin: DVec3,
    /// The units of a key in one unit of length.
    scale: f32,
}

impl Keying {
    /// A keying for items that lie within about `reach` of `origin`.
    pub fn new(up: Axis, origin: DVec3, reach: f64) -> Self {
        let reach = if reach > 0.0 { reach } else { 1024.0 };
        Self { up, origin, scale: (REACH / reach).clamp(1e-30, 1e30) as f32 }
    }

    /// A keying for items with this spread.
    pub fn fitted_to(&self, spread: &Spread) -> Self {
        Self::new(self.up, spread.middle, spread.reach)
    }

    /// Whether this keying serves such items well enough.
    pub fn suits(&self, spread: &Spread) -> bool {
        let (offset, scale) =
            ((self.origin - spread.middle).abs().max_element(), self.fitted_to(spread).scale);
        (1.0 / 64.0..=64.0).contains(&(scale / self.scale))
            && offset * f64::from(self.scale.max(scale)) <= 128.0 * REACH
            && offset <= MOST_OFFSET_IN_BULKS * spread.bulk
    }

    /// The shorter side on the ground of the cell whose keys have these free bits.
    #[inline]
    pub fn cell_side(&self, free_bits: u8) -> f32 {
        (1_i64 << (free_bits.saturating_sub(64) / 2)) as f32 / self.scale
    }

    /// The greatest size of an item that is not large for such a cell.
    #[inline]
    pub fn small_size(&self, free_bits: u8) -> Vec3A {
        let up = Vec3A::AXES[self.up.index()];
        (up * f32::MAX).max(Vec3A::splat(self.cell_side(free_bits))).min(Vec3A::MAX)
    }

    /// A box relative to the origin, rounded to the nearest.
    #[inline]
    pub fn rounded(&self, bounds: &Aabb) -> Box32 {
        let corner = |point: DVec3| (point - self.origin).as_vec3a();
        Box32 { min: corner(bounds.min), max: corner(bounds.max) }
    }

    /// Where an item is filed: by the Morton code of its centre on the ground, then by its height,
    /// then by its slot. No two keys are equal, so even coincident items part within 128 bits.
    #[inline(always)]
    pub fn key(&self, bounds: &Box32, slot: u32) -> u128 {
        // Items beyond the keys' range are filed along its edge. `max` also turns NaN into that edge.
        let centre =
            ((bounds.min + bounds.max) * (0.5 * self.scale)).max(Vec3A::splat(-EDGE)).min(Vec3A::splat(EDGE));
        let cells = centre.to_array().map(|along| (f64::from(along) + SHIFT).to_bits() as u32);
        let cell = |axis: usize| cells[axis];
        let [first, second] = self.up.ground_indices();
        let ground = spaced(cell(first)) | spaced(cell(second)) << 1;
        u128::from(ground) << 64 | u128::from(cell(self.up.index())) << 32 | u128::from(slot)
    }
}

/// The key that is nearest to `key`, along each axis, of those that share all but the last
/// `free_bits` bits with `home`. It keeps its slot.
pub(super) fn nearest_key(key: u128, home: u128, free_bits: u8) -> u128 {
    const FIRST: u128 = 0x5555_5555_5555_5555 << 64;
    const SLOT: u128 = u32::MAX as u128;
    let free = u128::MAX.unbounded_shr(u128::BITS - u32::from(free_bits));
    let clamped = |axis: u128| (key & axis).clamp(home & !free & axis, (home | free) & axis);
    clamped(FIRST) | clamped(FIRST << 1) | clamped(SLOT << 32) | key & SLOT
}

/// Moves bit `k` to bit `2k`.
#[inline]
fn spaced(bits: u32) -> u64 {
    static BYTES: [u16; 256] = {
        let (mut spread, mut byte) = ([0; 256], 1);
        while byte < 256 {
            spread[byte] = spread[byte >> 1] << 2 | byte as u16 & 1;
            byte += 1;
        }
        spread
    };
    bits.to_be_bytes().into_iter().fold(0, |spread, byte| spread << 16 | u64::from(BYTES[usize::from(byte)]))
}
