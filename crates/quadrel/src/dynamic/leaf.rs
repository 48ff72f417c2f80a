//! Leaves: up to 64 items, with their boxes in 16-bit steps.
//!
//! Rounding to steps keeps the order of coordinates. So two boxes that are a step apart are truly
//! apart, two that overlap by a step truly overlap, and only a tie needs the exact bounds.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x16, i32x16};
use glam::{Vec3A, Vec4};

use super::keying::{Box32, FAR};
use super::node::Head;
use crate::geometry::lanes::{Boxes, LANES, ROUNDING};

/// The most items in a leaf.
pub(super) const CAPACITY: usize = GROUPS * LANES;
const GROUPS: usize = 4;

/// A box in a ruler's steps: the least x, y and z, then the greatest.
pub(super) type Steps = [i16; 6];

/// The map from a [`Box32`]'s coordinates to a leaf's steps: an origin, then the steps in one unit of length.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ruler(Vec4);

impl Ruler {
    /// The steps along the bounds that a ruler is made for, which may then grow to eight times that.
    const FRESH_STEPS: f32 = 8000.0;
    /// No item lies more steps from the origin. Regions may, by a few.
    const MAX_STEPS: f32 = 32000.0;
    /// For bounds that count as infinite. It orders coordinates but measures nothing.
    const BOUNDLESS: Self = Self(Vec4::new(0.0, 0.0, 0.0, 1e-30));

    pub fn around(bounds: &Box32) -> Self {
        let extent = bounds.extent().max_element();
        if extent >= FAR {
            return Self::BOUNDLESS;
        }
        // A step also covers the rounding of coordinates to single precision.
        let step = (bounds.longest_side() / Self::FRESH_STEPS).max(extent * ROUNDING).max(1e-30);
        Self(((bounds.min + bounds.max) * 0.5).extend(step.recip()))
    }

    #[inline(always)]
    fn measure(self, point: Vec3A) -> Vec3A {
        (point - Vec3A::from_vec4(self.0)) * self.0.w
    }

    /// Whether an item may lie anywhere in a box.
    #[inline]
    pub fn spans(self, bounds: &Box32) -> bool {
        let most = Vec3A::splat(Self::MAX_STEPS);
        (self.measure(bounds.min).cmpge(-most) & self.measure(bounds.max).cmple(most)).all()
    }

    #[inline(always)]
    pub fn steps(self, bounds: &Box32) -> Steps {
        /// Adding this leaves the nearest integer in a number's last bits.
        const SHIFT: f32 = (3 << 22) as f32;
        let most = Vec3A::splat(i16::MAX.into());
        let [min, max] =
            [bounds.min, bounds.max].map(|corner| self.measure(corner).max(-most).min(most) + SHIFT);
        [min.x, min.y, min.z, max.x, max.y, max.z].map(|sum| sum.to_bits() as i16)
    }

    /// The length of a step, and more than the distance from an item's side to its step.
    #[inline(always)]
    pub fn step_and_slack(self) -> (f32, f32) {
        let step = self.0.w.recip();
        (step, if step < FAR { step } else { f32::INFINITY })
    }

    /// The box whose corners are where step zero lies, moved outward by the slack and by `margin`.
    #[inline(always)]
    fn zero(self, margin: f32) -> Box32 {
        let (origin, pad) = (Vec3A::from_vec4(self.0), self.step_and_slack().1 + margin);
        Box32 { min: origin - pad, max: origin + pad }
    }
}

/// A bit for each lane whose item may be in a region, and for each of those that certainly is.
#[derive(Clone, Copy, Default)]
pub(super) struct Verdict {
    pub maybe: u64,
    pub sure: u64,
}

impl Verdict {
    /// Of these lanes only.
    #[inline(always)]
    pub fn among(self, lanes: u64) -> Self {
        Self { maybe: self.maybe & lanes, sure: self.sure & lanes }
    }
}

/// Only the lanes that are `occupied` have a meaning.
#[derive(Clone, Debug)]
#[repr(C)]
pub(super) struct Leaf {
    pub head: Head,
    /// Where items may move without anything above the leaf hearing of it. It holds all but the `large`.
    pub room: Box32,
    pub ruler: Ruler,
    pub occupied: u64,
    /// A bit for each item that is wider than the leaf's cell.
    pub large: u64,
    /// Each group's [`Steps`], lane by lane.
    groups: [[[i16; LANES]; 6]; GROUPS],
    pub slots: [u32; CAPACITY],
}

const _: () = assert!(size_of::<Leaf>() == 18 * 64);

impl Leaf {
    pub fn new(key: u128, free_bits: u8) -> Self {
        Self {
            head: Head::new(key, free_bits),
            room: Box32::EMPTY,
            ruler: Ruler::BOUNDLESS,
            occupied: 0,
            large: 0,
            groups: [[[0; LANES]; 6]; GROUPS],
            slots: [0; CAPACITY],
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.occupied.count_ones() as usize
    }

    /// The rows that hold a lane.
    #[inline(always)]
    pub fn group_of(&self, lane: usize) -> &[[i16; LANES]; 6] {
        &self.groups[lane / LANES % GROUPS]
    }

    #[inline(always)]
    pub fn steps(&self, lane: usize) -> Steps {
        std::array::from_fn(|row| self.group_of(lane)[row][lane % LANES])
    }

    /// Stores the box of an item that the ruler spans.
    #[inline(always)]
    pub fn set(&mut self, lane: usize, item: &Box32) {
        for (row, step) in self.groups[lane / LANES % GROUPS].iter_mut().zip(self.ruler.steps(item)) {
            row[lane % LANES] = step;
        }
    }

    /// A box that holds a lane's item.
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Box32 {
        let (steps, zero, step) =
            (self.steps(lane).map(f32::from), self.ruler.zero(0.0), self.ruler.step_and_slack().0);
        Box32 {
            min: zero.min + Vec3A::from_slice(&steps[..3]) * step,
            max: zero.max + Vec3A::from_slice(&steps[3..]) * step,
        }
    }

    /// The first lane of each group in use.
    #[inline(always)]
    pub fn groups_in_use(&self) -> impl Iterator<Item = usize> {
        (0..CAPACITY - self.occupied.leading_zeros() as usize).step_by(LANES)
    }

    /// Boxes that hold the items in the group of a lane, with `margin` and at most two slacks to spare.
    #[inline(always)]
    pub fn boxes<S: Simd>(&self, simd: S, lane: usize, margin: f32) -> Boxes {
        let (zero, step) = (self.ruler.zero(margin), self.ruler.step_and_slack().0);
        let mut boxes = Boxes::EMPTY;
        for (row, steps) in self.group_of(lane).iter().enumerate() {
            let (low, high) = i16x16::load_array_ref(simd, steps).widen();
            let steps: i32x16<S> = low.combine(high);
            let zero = if row < 3 { zero.min[row] } else { zero.max[row - 3] };
            steps.to_float::<f32x16<S>>().mul_add(step, zero).store_array(&mut boxes.rows[row]);
        }
        boxes
    }

    /// Which items overlap a box. Lanes from `end` on may be left out.
    #[inline(always)]
    pub fn overlapping<S: Simd>(&self, simd: S, region: Steps, end: usize) -> Verdict {
        let mut verdict = Verdict::default();
        for first in (0..CAPACITY).step_by(2 * LANES) {
            if first > 0 && first >= end {
                break;
            }
            let gaps =
                self.gaps(simd, first, region).saturating_narrow(self.gaps(simd, first + LANES, region));
            verdict.maybe |= gaps.simd_lt(1).to_bitmask() << first;
            verdict.sure |= gaps.simd_lt(0).to_bitmask() << first;
        }
        verdict.among(self.occupied)
    }

    /// The widest gap between a box and each item in the group of a lane; negative where they overlap.
    #[inline(always)]
    fn gaps<S: Simd>(&self, simd: S, lane: usize, region: Steps) -> i16x16<S> {
        let (rows, mut gap) = (self.group_of(lane), i16x16::splat(simd, i16::MIN));
        for axis in 0..3 {
            let (min, max) =
                (i16x16::load_array_ref(simd, &rows[axis]), i16x16::load_array_ref(simd, &rows[axis + 3]));
            gap = gap.max(
                min.saturating_sub(region[axis + 3])
                    .max(i16x16::splat(simd, region[axis]).saturating_sub(max)),
            );
        }
        gap
    }
}
