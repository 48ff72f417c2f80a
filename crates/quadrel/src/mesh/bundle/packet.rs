//! Sixteen rays of a bundle, and their guesses.

use bytemuck::Zeroable;
use fearless_simd::{f32x8, f32x16, i32x8, i32x16, mask32x16, prelude::*};

use super::Eye;
use super::outlines::Outlines;
use crate::Ray;
use crate::geometry::lanes::{LANES, ROUNDING, Slabs, set_bits};
use crate::mesh::tree::Link;
use crate::mesh::vectors::Vectors;

/// Rays whose slopes span a larger rectangle than this share too little to gain.
const MAX_AREA: f32 = 0.03;
/// Fewer rays than this are quicker alone.
const FEWEST: u32 = 4;
/// A guess hides what lies this many times as deep as it may itself.
const SHADOW: f32 = 1.002;

/// A triangle's *key* for a ray is an upper bound of one over the depth of the hit, whose bits order
/// as integers do, with the triangle's lane in the lowest five. It is negative if the ray misses.
pub(super) const LANE_BITS: i32 = 31;
/// More than those bits can take from a key.
pub(super) const KEY_MARGIN: f32 = 64.0 * f32::EPSILON;

/// The three components of sixteen rays, and their reach.
pub(super) struct Directions<S: Simd>([f32x16<S>; 4]);

impl<S: Simd> Directions<S> {
    #[inline(always)]
    pub fn new(simd: S, rays: &[Ray]) -> Self {
        let mut fours = [[0.0; 4]; LANES];
        for (four, ray) in fours.iter_mut().zip(rays) {
            *four = ray.direction.extend(ray.max_distance).to_array().map(|part| part as f32);
        }
        let load = |at: usize| f32x16::from_slice(simd, &fours.as_flattened()[at * LANES..][..LANES]);
        let ((xz, yw), (more_xz, more_yw)) = (load(0).deinterleave(load(1)), load(2).deinterleave(load(3)));
        let ((x, z), (y, w)) = (xz.deinterleave(more_xz), yw.deinterleave(more_yw));
        Self([x, y, z, w])
    }
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Packet {
    /// How far each ray moves along the two other axes for each unit of depth, under one in size.
    slopes: [[f32; LANES]; 2],
    inverses: [[f32; LANES]; 2],
    /// The depths past which nothing matters; negative in a lane without a ray.
    pub limits: [f32; LANES],
    /// The greatest key so far, and the greatest of the others.
    pub best: [i32; LANES],
    pub others: [i32; LANES],
    /// Where the best is from; not a cluster while there is none.
    pub clusters: [Link; LANES],
    /// The least and the greatest slopes, widened by what rounding can lose.
    pub rect: [[f32; 2]; 2],
    /// The greatest of the limits.
    pub limit: f32,
    /// A bit for each lane with a ray.
    pub members: u32,
}

impl Packet {
    /// Takes the `untried` rays that are ordinary and go the eye's way. Returns a bit for each, and
    /// whether they are worth tracing together.
    #[inline(always)]
    pub fn aim<S: Simd>(
        &mut self,
        simd: S,
        eye: &Eye,
        Directions(rows): &Directions<S>,
        untried: u32,
    ) -> (u32, bool) {
        let [x, y, z] =
            [rows[eye.axes[0].min(2)], rows[eye.axes[1].min(2)], rows[eye.axes[2].min(2)] * eye.ahead];
        let own = mask32x16::from_bitmask(simd, untried.into())
            & z.simd_gt(1e-15)
            & z.simd_lt(1e15)
            & x.abs().simd_lt(z)
            & y.abs().simd_lt(z)
            & rows[3].simd_gt(1e-15);
        self.members = own.to_bitmask() as u32;
        if self.members.count_ones() < FEWEST {
            return (self.members, false);
        }
        // Other lanes may hold anything, and are given numbers that fail every test.
        let (one, mut area) = (f32x16::splat(simd, 1.0), 1.0);
        for (side, across) in [x, y].into_iter().enumerate() {
            let slopes = own.select(across / z, one);
            let (least, greatest) = (slopes.reduce_min(), own.select(slopes, -one).reduce_max());
            (self.rect[0][side], self.rect[1][side]) = (least - 4.0 * ROUNDING, greatest + 4.0 * ROUNDING);
            area *= greatest - least;
            slopes.store_array(&mut self.slopes[side]);
            slopes.recip().min(Slabs::STEEPEST).max(-Slabs::STEEPEST).store_array(&mut self.inverses[side]);
        }
        let reach = rows[3] * z * (1.0 + KEY_MARGIN);
        let limits = own.select(reach, -one);
        limits.store_array(&mut self.limits);
        own.select(reach.recip(), f32x16::splat(simd, f32::INFINITY))
            .store_array(bytemuck::cast_mut(&mut self.best));
        (self.others, self.clusters, self.limit) =
            ([0; LANES], [Link::to_node(0); LANES], limits.reduce_max());
        (self.members, area <= MAX_AREA)
    }

    /// Whether any ray enters a box within its limit. The box is given as its least and its greatest
    /// corner, from the eye, with depth last and not negative.
    #[inline(always)]
    pub fn enters<S: Simd>(&self, simd: S, [least, greatest]: [Vectors<S>; 2]) -> bool {
        // As integers, depths that are not negative keep their order, and are quicker to compare.
        let bits = |depths: f32x8<S>| depths.bitcast::<i32x8<S>>();
        let mut misses = i32x8::splat(simd, -1);
        for first in [0, 8] {
            let load = |row: &[f32; LANES]| f32x8::from_slice(simd, &row[first..first + 8]);
            let (mut enter, mut leave) =
                (bits(least.0[2]), bits(greatest.0[2]).min(bits(load(&self.limits))));
            for side in 0..2 {
                let inverses = load(&self.inverses[side]);
                let (one, other) = (bits(inverses * least.0[side]), bits(inverses * greatest.0[side]));
                (enter, leave) = (enter.max(one.min(other)), leave.min(one.max(other)));
            }
            // Each step between the bits is one rounding or two.
            misses &= (enter - 16).simd_gt(leave).to_vector();
        }
        !misses.simd_lt(0).all_true()
    }

    /// Tries the triangles of a cluster.
    #[inline(always)]
    pub fn meet<S: Simd>(&mut self, simd: S, outlines: &Outlines, cluster: Link) {
        let (x, y) =
            (f32x16::load_array_ref(simd, &self.slopes[0]), f32x16::load_array_ref(simd, &self.slopes[1]));
        let before = i32x16::load_array_ref(simd, &self.best);
        let (mut best, mut others) = (before, i32x16::load_array_ref(simd, &self.others));
        for lane in set_bits(outlines.near(simd, self.rect, self.limit)) {
            let plane = |plane: usize| {
                let [per_x, per_y, constant] = outlines.plane(plane, lane);
                x.mul_add(per_x, y.mul_add(per_y, constant)).bitcast::<i32x16<S>>()
            };
            let outside = (plane(0) | plane(1) | plane(2)) & i32::MIN;
            let keys = plane(3) & !LANE_BITS | lane as i32 | outside;
            (best, others) = (best.max(keys), others.max(best.min(keys)));
        }
        let changed = best.simd_gt(before);
        best.store_array(&mut self.best);
        others.store_array(&mut self.others);
        // A selection here would become a masked store, which is slow on some processors.
        let clusters: &mut [i32; LANES] = bytemuck::cast_mut(&mut self.clusters);
        let older = i32x16::load_array_ref(simd, clusters);
        (older ^ (older ^ bytemuck::cast::<_, i32>(cluster)) & changed.to_vector()).store_array(clusters);
        let limits = f32x16::splat(simd, SHADOW) / best.bitcast::<f32x16<S>>();
        let limits = limits.min(f32x16::load_array_ref(simd, &self.limits));
        limits.store_array(&mut self.limits);
        self.limit = limits.reduce_max();
    }
}
