//! Rays from one origin, traced together in single precision.
//!
//! Those that follow the same axis most are a *bundle*. Seen from the origin each is then a point, its
//! two slopes, and tracing is much like filling pixels. The tree is walked once for the bundle, and
//! each cluster's triangles are set up once, for [packets](Packet) of sixteen rays to try.
//!
//! A bundle only guesses. For each ray it keeps the triangle that may be nearest and a bound on all
//! others. The exact test then confirms the guess, or the ray is left to be traced alone.

mod confirm;
mod outlines;
mod packet;
mod walk;

use bytemuck::Zeroable;
use fearless_simd::{dispatch, prelude::*};
use glam::{DVec3, Vec3};

use self::outlines::Outlines;
use self::packet::{Directions, Packet};
use super::MeshTree;
use super::vectors::SplitPoint;
use crate::geometry::Shear;
use crate::geometry::lanes::{LANES, Slabs, set_bits};
use crate::{Hit, Ray};

/// One bit for each fits a word.
const PACKETS: usize = 32;
/// Fewer rays of one origin than this are quicker alone.
const SHORTEST_RUN: usize = 8;

/// Past this much [work](Bundle::work) a ray, rays are too sparse for the triangles, and quicker alone.
const MAX_WORK: usize = 2;

/// Where a bundle starts and which way it goes. Points are relative to the tree and
/// [turned](Shear::turn); *depth* grows along the last axis or against it.
struct Eye {
    axes: [usize; 3],
    /// One or minus one.
    ahead: f32,
    exact: DVec3,
    split: SplitPoint,
    /// Moved so as to widen the least and the greatest sides of boxes.
    padded: [Vec3; 2],
    /// A depth that stands in for zero in a division; the padding is several times as much.
    least_depth: f32,
}

impl Eye {
    #[inline(always)]
    fn new(origin: DVec3, direction: DVec3, extent: f32) -> Self {
        let shear = Shear::new(direction);
        let exact = shear.turn(origin);
        let split = SplitPoint::new(exact);
        let pad = Vec3::from(Slabs::pad(split.rounded.into(), extent));
        Self {
            axes: shear.axes,
            ahead: 1_f32.copysign(shear.distance_per_depth as f32),
            exact,
            split,
            padded: [split.rounded + pad, split.rounded - pad],
            least_depth: extent * (4.0 / Slabs::STEEPEST),
        }
    }
}

#[derive(Zeroable)]
struct Bundle {
    packets: [Packet; PACKETS],
    outlines: Outlines,
    /// One for each time that a packet met a cluster, and two for each cluster set up.
    work: usize,
}

impl MeshTree {
    /// Answers the rays that it can, and passes the position of each other one to `leave`.
    pub(super) fn cast_bundles(&self, rays: &[Ray], hits: &mut [Option<Hit>], leave: &mut dyn FnMut(usize)) {
        // Outside this range of sizes, a volume does not fit single precision.
        let fits = (1e-3..1e9).contains(&self.extent().max_element());
        if !fits || rays.len() < SHORTEST_RUN {
            return (0..rays.len()).for_each(leave);
        }
        let (bundle, mut start) = (&mut Bundle::zeroed(), 0);
        while let Some(first) = rays.get(start) {
            let others = rays[start + 1..].iter().take(PACKETS * LANES - 1);
            let run = start..start + 1 + others.take_while(|ray| ray.origin == first.origin).count();
            start = run.end;
            let origin = first.origin - self.origin;
            let pays = run.len() >= SHORTEST_RUN && bundle.work <= MAX_WORK * run.start;
            if !pays || !origin.is_finite() || self.is_far(origin) {
                run.for_each(&mut *leave);
                continue;
            }
            let (rays, hits) = (&rays[run.clone()], &mut hits[run.clone()]);
            let unanswered = dispatch!(self.simd, simd => self.cast_run(simd, bundle, origin, rays, hits));
            for (first, lanes) in run.step_by(LANES).zip(unanswered) {
                set_bits(lanes).for_each(|lane| leave(first + lane));
            }
        }
    }

    /// Returns, for each sixteen rays, a bit for each that has no answer yet.
    #[inline(always)]
    fn cast_run<S: Simd>(
        &self,
        simd: S,
        bundle: &mut Bundle,
        origin: DVec3,
        rays: &[Ray],
        hits: &mut [Option<Hit>],
    ) -> [u32; PACKETS] {
        let mut unanswered = [0_u32; PACKETS];
        for (lanes, rays) in unanswered.iter_mut().zip(rays.chunks(LANES)) {
            *lanes = (1 << rays.len()) - 1;
        }
        let mut untried = unanswered;
        while let Some(first) = untried.iter().position(|&lanes| lanes != 0) {
            let leader = untried[first].trailing_zeros();
            let direction = rays[first * LANES + leader as usize].direction;
            let (eye, mut active) = (Eye::new(origin, direction, self.extent().max_element() as f32), 0);
            for (at, rays) in rays.chunks(LANES).enumerate().take(PACKETS) {
                if untried[at] != 0 {
                    let (taken, is_worthwhile) =
                        bundle.packets[at].aim(simd, &eye, &Directions::new(simd, rays), untried[at]);
                    untried[at] &= !taken;
                    active |= u32::from(is_worthwhile) << at;
                }
            }
            // It may be no ray at all.
            untried[first] &= !(1 << leader);
            if active != 0 {
                bundle.visit_node(simd, self, &eye, self.root_link(), active);
            }
            for at in set_bits(active) {
                let range = at * LANES..rays.len().min((at + 1) * LANES);
                unanswered[at] &=
                    !self.confirm(simd, &eye, &bundle.packets[at], &rays[range.clone()], &mut hits[range]);
            }
        }
        unanswered
    }
}
