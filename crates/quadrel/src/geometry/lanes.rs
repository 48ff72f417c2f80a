//! Sixteen boxes at a time, in single precision relative to some origin. Every test errs on the
//! side of keeping a box.

use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*};
use glam::{DVec3, DVec4, Vec3, Vec3A};

use super::{Aabb, View};

pub(crate) const LANES: usize = 16;

/// Covers the rounding of a short sum of `f32` products, as a share of the terms' size.
pub(crate) const ROUNDING: f32 = 4.0 * f32::EPSILON;

/// Sixteen boxes, lane by lane. An unused lane is inside out, and fails every test.
#[derive(Clone, Debug, PartialEq)]
#[repr(C, align(64))]
pub(crate) struct Boxes {
    /// The least x, y and z, then the greatest.
    pub rows: [[f32; LANES]; 6],
}

/// Where one of the [rows](Boxes::rows) starts. As an enum it needs no bounds check.
#[derive(Clone, Copy, Default)]
enum Row {
    #[default]
    MinX = 0,
    MinY = 16,
    MinZ = 32,
    MaxX = 48,
    MaxY = 64,
    MaxZ = 80,
}

impl Row {
    /// For each axis, the row of greatest coordinates if its bit is set, else of least.
    #[inline(always)]
    fn corner(bits: u32) -> [Self; 3] {
        let pick = |bit: u32, min, max| if bits & bit == 0 { min } else { max };
        [pick(1, Self::MinX, Self::MaxX), pick(2, Self::MinY, Self::MaxY), pick(4, Self::MinZ, Self::MaxZ)]
    }
}

impl Boxes {
    /// Beyond every coordinate, yet finite, so that multiplying it by zero gives no NaN.
    const FAR: f32 = 1e18;

    pub const EMPTY: Self = {
        let (min, max) = ([Self::FAR; LANES], [-Self::FAR; LANES]);
        Self { rows: [min, min, min, max, max, max] }
    };

    pub fn set(&mut self, lane: usize, min: Vec3A, max: Vec3A) {
        for axis in 0..3 {
            (self.rows[axis][lane], self.rows[axis + 3][lane]) = (min[axis], max[axis]);
        }
    }

    #[inline(always)]
    pub fn row<S: Simd>(&self, simd: S, row: usize) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.rows[row])
    }

    #[inline(always)]
    fn side<S: Simd>(&self, simd: S, row: Row) -> f32x16<S> {
        f32x16::from_slice(simd, &self.rows.as_flattened()[row as usize..][..LANES])
    }

    /// The squared distance from a point to each box.
    #[inline(always)]
    pub fn distances_squared<S: Simd>(&self, simd: S, point: &LocalPoint) -> f32x16<S> {
        let mut sum = f32x16::splat(simd, 0.0);
        for axis in 0..3 {
            let below = self.row(simd, axis) - point.above[axis];
            let gap = below.max(f32x16::splat(simd, point.below[axis]) - self.row(simd, axis + 3)).max(0.0);
            sum = gap.mul_add(gap, sum);
        }
        sum
    }

    /// A bit for each box that shares a point with `region`.
    #[inline(always)]
    pub fn overlapping<S: Simd>(&self, simd: S, region: &LocalBox) -> u32 {
        let mut touches = self.row(simd, 0).simd_le(self.row(simd, 3));
        for axis in 0..3 {
            touches &= self.row(simd, axis).simd_le(region.max[axis]);
            touches &= self.row(simd, axis + 3).simd_ge(region.min[axis]);
        }
        touches.to_bitmask() as u32
    }
}

/// A point as the nearest single-precision values on either side.
#[derive(Clone, Copy, Default)]
pub(crate) struct LocalPoint {
    below: Vec3,
    above: Vec3,
}

impl LocalPoint {
    #[inline]
    pub fn new(point: DVec3) -> Self {
        let round_down = |exact: f64| {
            let rounded = exact as f32;
            if f64::from(rounded) > exact { rounded.next_down() } else { rounded }
        };
        let [below, negated] = [point, -point].map(|p| Vec3::from(p.to_array().map(round_down)));
        Self { below, above: -negated }
    }
}

/// A box rounded inward, so that any `f32` compares with its sides as with the exact ones.
pub(crate) struct LocalBox {
    pub min: Vec3,
    pub max: Vec3,
}

impl LocalBox {
    #[inline]
    pub fn new(aabb: &Aabb) -> Self {
        Self { min: LocalPoint::new(aabb.min).above, max: LocalPoint::new(aabb.max).below }
    }
}

/// Where a ray enters and leaves boxes (Ize, "Robust BVH Ray Traversal",
/// 2013). A side at `c` is met at `c * inverse + offset`, for the near and for the far sides.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slabs {
    inverse: [Vec3A; 2],
    offset: [Vec3A; 2],
    rows: [[Row; 3]; 2],
}

impl Slabs {
    /// Stands in for the inverse of a zero component; times any coordinate, it stays finite.
    pub const STEEPEST: f32 = 1e18;

    /// For a ray among boxes whose coordinates stay under `extent`.
    #[inline(always)]
    pub fn new(origin: Vec3A, inverse: Vec3A, extent: f32) -> Self {
        let (pad, backward) = (Self::pad(origin, extent), inverse.is_negative_bitmask());
        // Far sides are met a little late, which covers the rounding of both.
        let late = inverse * (1.0 + 2.0 * ROUNDING);
        Self {
            inverse: [inverse, late],
            offset: [-origin * inverse - pad * inverse.abs(), -origin * late + pad * late.abs()],
            rows: [Row::corner(backward), Row::corner(!backward)],
        }
    }

    /// How much to widen boxes for a rounded origin. The second term keeps a ray that lies in a
    /// side at zero inside for all its length.
    #[inline(always)]
    pub fn pad(origin: Vec3A, extent: f32) -> Vec3A {
        origin.abs() * ROUNDING + extent * (32.0 / Self::STEEPEST)
    }

    /// A lower bound of where each box is entered, and which are not met before `limit`.
    #[inline(always)]
    pub fn enter<S: Simd>(&self, simd: S, boxes: &Boxes, limit: f32) -> (f32x16<S>, mask32x16<S>) {
        // As integers, distances that are not negative keep their order, and are quicker to compare.
        let (mut enter, mut leave) = (i32x16::splat(simd, 0), i32x16::splat(simd, limit.to_bits() as i32));
        for axis in 0..3 {
            let (near, far) = (boxes.side(simd, self.rows[0][axis]), boxes.side(simd, self.rows[1][axis]));
            enter =
                enter.max(near.mul_add(self.inverse[0][axis], self.offset[0][axis]).bitcast::<i32x16<S>>());
            leave =
                leave.min(far.mul_add(self.inverse[1][axis], self.offset[1][axis]).bitcast::<i32x16<S>>());
        }
        (enter.bitcast(), enter.simd_gt(leave))
    }
}

/// A half space, moved outward by what rounding can lose.
#[derive(Clone, Copy, Default)]
struct HalfSpace {
    normal: [f32; 3],
    offset: f32,
    /// The rows of [`Boxes`] that hold the corner farthest inside, and farthest outside.
    inner_rows: [Row; 3],
    outer_rows: [Row; 3],
}

impl HalfSpace {
    #[inline]
    fn new(plane: DVec4, extent: DVec3) -> Self {
        let normal = plane.truncate();
        let slack = f64::from(ROUNDING) * (normal.abs().dot(extent) + plane.w.abs());
        let rising = normal.cmpgt(DVec3::ZERO).bitmask();
        Self {
            normal: normal.as_vec3().into(),
            offset: (plane.w + slack) as f32,
            inner_rows: Row::corner(rising),
            outer_rows: Row::corner(!rising),
        }
    }

    /// A bit for each box whose corner in `rows` is inside.
    #[inline(always)]
    fn holds<S: Simd>(&self, simd: S, boxes: &Boxes, rows: [Row; 3]) -> u32 {
        let mut distance = f32x16::splat(simd, self.offset);
        for (row, normal) in rows.into_iter().zip(self.normal) {
            distance = boxes.side(simd, row).mul_add(normal, distance);
        }
        distance.simd_ge(0.0).to_bitmask() as u32
    }

    #[inline(always)]
    fn test<S: Simd>(&self, simd: S, boxes: &Boxes) -> Kept {
        Kept {
            partly: self.holds(simd, boxes, self.inner_rows),
            wholly: self.holds(simd, boxes, self.outer_rows),
        }
    }
}

/// A bit for each box that a volume may touch, and for each that needs no further test.
#[derive(Clone, Copy)]
pub(crate) struct Kept {
    pub partly: u32,
    pub wholly: u32,
}

/// A [`View`] made ready for boxes around one origin. It is the intersection of up to
/// [`PARTS`](Self::PARTS) volumes, so that a walk can drop those that hold a whole subtree.
pub(crate) struct LocalView {
    /// The frustum's planes, then the cone's two sides and its back.
    half_spaces: [HalfSpace; 9],
    ball: (LocalPoint, f32),
    /// A bit for each part in use.
    pub parts: u32,
}

impl LocalView {
    const BALL: usize = 9;
    /// The union of the two sides of a cone that is wider than a half plane.
    const REFLEX_CONE: usize = 10;
    pub const PARTS: usize = 11;

    /// `extent` bounds the absolute coordinates of all boxes, relative to `origin`.
    #[inline]
    pub fn new(view: &View, origin: DVec3, extent: DVec3) -> Self {
        let mut local = Self { half_spaces: Default::default(), ball: Default::default(), parts: 0 };
        for (part, &plane) in view.frustum.translated(-origin).planes().iter().enumerate() {
            local.half_spaces[part] = HalfSpace::new(plane, extent);
            local.parts |= 1 << part;
        }
        if let Some(cone) = &view.cone {
            let apex = cone.apex - cone.up.ground(origin);
            for (part, normal) in (6..).zip([cone.normals[0], cone.normals[1], cone.direction]) {
                local.half_spaces[part] =
                    HalfSpace::new(cone.up.lift(normal, 0.0).extend(-normal.dot(apex)), extent);
            }
            local.parts |= if cone.reflex { 1 << Self::REFLEX_CONE } else { 0b111 << 6 };
        }
        if let Some(reach) = view.reach {
            let radius_squared = (reach.radius * reach.radius.abs()) as f32 * (1.0 + ROUNDING);
            local.ball = (LocalPoint::new(reach.centre - origin), radius_squared);
            local.parts |= 1 << Self::BALL;
        }
        local
    }

    /// Tests the boxes against one part.
    #[inline(always)]
    pub fn test<S: Simd>(&self, simd: S, part: usize, boxes: &Boxes) -> Kept {
        match part {
            ..Self::BALL => self.half_spaces[part].test(simd, boxes),
            Self::BALL => {
                let (centre, radius_squared) = &self.ball;
                let mut farthest = f32x16::splat(simd, 0.0);
                for axis in 0..3 {
                    let (min, max) = (boxes.row(simd, axis), boxes.row(simd, axis + 3));
                    let gap = (min - centre.above[axis]).abs().max((max - centre.below[axis]).abs());
                    farthest = gap.mul_add(gap, farthest);
                }
                Kept {
                    partly: boxes.distances_squared(simd, centre).simd_le(*radius_squared).to_bitmask()
                        as u32,
                    wholly: farthest.simd_le(*radius_squared).to_bitmask() as u32,
                }
            }
            _ => {
                let (left, right) =
                    (self.half_spaces[6].test(simd, boxes), self.half_spaces[7].test(simd, boxes));
                Kept { partly: left.partly | right.partly, wholly: left.wholly | right.wholly }
            }
        }
    }
}

/// A function for each width, so that the compiler knows how far positions reach.
macro_rules! set_bits_of {
    ($name:ident, $word:ty) => {
        /// The positions of the set bits, from the lowest.
        #[inline(always)]
        pub(crate) fn $name(mut bits: $word) -> impl Iterator<Item = usize> {
            std::iter::from_fn(move || {
                let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
                bits &= bits.wrapping_sub(1);
                position
            })
        }
    };
}
set_bits_of!(set_bits, u32);
set_bits_of!(set_bits_64, u64);
