//! Sixteen rays from one origin, traced together in single precision.
//!
//! A packet only guesses. For each ray it keeps the triangle that may be nearest and a lower bound
//! on all others. The exact test then confirms the guess, or the ray is left to be traced alone.

use fearless_simd::{dispatch, f32x16, i32x8, mask32x16, prelude::*, u32x16};
use glam::{DVec2, DVec3, Vec3A};

use super::MeshTree;
use super::cluster::{Cluster, VERTEX_GROUPS};
use super::walk::Walk;
use crate::geometry::Shear;
use crate::geometry::lanes::{Boxes, LANES, ROUNDING, Slabs, set_bits};
use crate::{Hit, Ray, Triangle};

/// Rays whose slopes differ by more than this share too little to gain.
const WIDEST: f32 = 0.6;
/// Fewer rays than this are quicker alone.
const FEWEST: u32 = 4;
/// A guess hides what lies this many times as far as its own lower bound.
const SHADOW: f32 = 1.002;

impl MeshTree {
    /// Answers the rays that it can, and passes the position of each other one to `leave`.
    pub(super) fn cast_packets(&self, rays: &[Ray], hits: &mut [Option<Hit>], leave: &mut dyn FnMut(usize)) {
        dispatch!(self.level, simd => {
            let (mut at, mut walk) = (0, Walk::new());
            while let Some((packet, hits)) = rays[at..].first_chunk::<LANES>().zip(hits[at..].first_chunk_mut()) {
                let run = 1 + packet[1..].iter().take_while(|ray| ray.origin == packet[0].origin).count();
                // Rays that point into another octant than the first make a packet of their own.
                let (mut untried, mut unanswered) = ((1_u32 << run) - 1, (1 << run) - 1);
                while untried.count_ones() >= FEWEST {
                    let (members, answered) = self.cast_packet(simd, &mut walk, packet, untried, hits);
                    (untried, unanswered) = (untried & !members, unanswered & !answered);
                }
                set_bits(unanswered).for_each(|lane| leave(at + lane));
                at += run;
            }
            (at..rays.len()).for_each(leave);
        });
    }

    /// Traces the first of the `untried` rays with those that can go with it. Returns a bit for each
    /// of them, and for each that was answered.
    #[inline(always)]
    fn cast_packet<S: Simd>(
        &self,
        simd: S,
        walk: &mut Walk,
        rays: &[Ray; LANES],
        untried: u32,
        hits: &mut [Option<Hit>; LANES],
    ) -> (u32, u32) {
        let mut exact = [[0.0; LANES]; 4];
        for (lane, ray) in rays.iter().enumerate() {
            [exact[0][lane], exact[1][lane], exact[2][lane]] = ray.direction.to_array();
            exact[3][lane] = ray.max_distance;
        }
        let (origin, axes) = (
            rays[0].origin - self.origin,
            Shear::new(rays[untried.trailing_zeros() as usize % LANES].direction).axes,
        );
        let Some(packet) = Packet::new(simd, self, origin, axes, &exact, untried) else {
            return (untried, 0);
        };
        let mut guesses = Guesses::new(simd, packet.reach);
        let (mut limit, root) = (guesses.limits().reduce_max(), self.root_link());
        walk.enter(simd, root, packet.slabs.enter(simd, &self.node(root).boxes, limit));
        while let Some((node, lane)) = walk.next(simd, limit) {
            let node = self.node(node);
            let (link, active) =
                (node.links[lane], packet.entering(simd, &node.boxes, lane, guesses.limits()));
            if !active.any_true() {
                continue;
            }
            if link.is_cluster() {
                let cluster = self.cluster(link);
                for lane in set_bits(packet.candidates(simd, cluster, active)) {
                    guesses.try_triangle(simd, &packet, cluster, lane);
                }
                limit = guesses.limits().reduce_max();
            } else {
                walk.enter(simd, link, packet.slabs.enter(simd, &self.node(link).boxes, limit));
            }
        }
        let (members, missed) =
            (packet.members, guesses.places.simd_eq(NONE).to_bitmask() as u32 & packet.members);
        if missed == members {
            set_bits(members).for_each(|lane| hits[lane % LANES] = None);
            return (members, members);
        }
        (members, missed | members & self.confirm(origin, axes, &exact, &guesses, members, hits))
    }

    /// Runs the exact test on each guess, and returns a bit for each that holds.
    #[inline(always)]
    fn confirm<S: Simd>(
        &self,
        origin: DVec3,
        axes: [usize; 3],
        rays: &[[f64; LANES]; 4],
        guesses: &Guesses<S>,
        members: u32,
        hits: &mut [Option<Hit>; LANES],
    ) -> u32 {
        let others = guesses.others.min(guesses.limits()).to_array();
        let corners: &[[[f32; LANES]; 3]; 3] =
            &guesses.corners.map(|corner| corner.map(|row| row.to_array()));
        let [x, y, z] = axes.map(|axis| axis % 3);
        let (turned, origin) =
            (corners.each_ref().map(|c| [&c[x], &c[y], &c[z]]), DVec3::new(origin[x], origin[y], origin[z]));
        // Rows of results and no branches, so that the compiler vectorises this loop.
        let (mut rows, mut holds) = ([[0.0; LANES]; 10], [0_u32; LANES]);
        for lane in 0..LANES {
            let point =
                |[x, y, z]: [&[f32; LANES]; 3]| DVec3::new(x[lane].into(), y[lane].into(), z[lane].into());
            let distance_per_depth = rays[z][lane].recip();
            let slopes = DVec2::new(rays[x][lane], rays[y][lane]) * distance_per_depth;
            let offsets = [point(turned[0]) - origin, point(turned[1]) - origin, point(turned[2]) - origin];
            let (barycentrics, depth) = Shear { axes, slopes, distance_per_depth }
                .meet_face(offsets)
                .unwrap_or((DVec3::ZERO, f64::NAN));
            let distance = depth * distance_per_depth;
            holds[lane] =
                u32::from((distance > 0.0) & (distance <= rays[3][lane]) & (distance < others[lane].into()))
                    << lane;
            let triangle = Triangle([
                point(corners[0].each_ref()),
                point(corners[1].each_ref()),
                point(corners[2].each_ref()),
            ]);
            let Hit { point, normal, .. } = triangle.hit_at(barycentrics, distance, 0);
            [rows[0][lane], rows[1][lane], rows[2][lane]] = (point + self.origin).to_array();
            [rows[3][lane], rows[4][lane], rows[5][lane]] = normal.to_array();
            [rows[6][lane], rows[7][lane], rows[8][lane]] = barycentrics.to_array();
            rows[9][lane] = distance;
        }
        for lane in set_bits(members).map(|lane| lane % LANES) {
            let vector = |row: usize| DVec3::new(rows[row][lane], rows[row + 1][lane], rows[row + 2][lane]);
            hits[lane] = self.order.get(guesses.places[lane] as usize).map(|&id| Hit {
                distance: rows[9][lane],
                point: vector(0),
                normal: vector(3),
                triangle: id.into(),
                barycentrics: vector(6),
            });
        }
        holds.iter().sum()
    }
}

struct Packet<S: Simd> {
    /// A bit for each lane with a ray of its own; the others repeat the first of these.
    members: u32,
    /// Relative to the tree, as the sum of two parts.
    origin: [Vec3A; 2],
    directions: [f32x16<S>; 3],
    inverses: [f32x16<S>; 3],
    /// The greatest component of each direction.
    sizes: f32x16<S>,
    reach: f32x16<S>,
    /// The origin, moved so as to widen the near and the far sides of boxes.
    padded: [Vec3A; 2],
    slabs: Slabs,
    /// As in a [`Shear`], but slopes are for each unit of depth ahead, whichever way that is.
    axes: [usize; 3],
    slopes: [f32x16<S>; 2],
    ahead: f32,
}

impl<S: Simd> Packet<S> {
    /// Takes the `untried` rays that are ordinary and point nearly as the first does, into the same
    /// octant. `None` if the first is not ordinary or has too little company.
    #[inline(always)]
    fn new(
        simd: S,
        tree: &MeshTree,
        origin: DVec3,
        axes: [usize; 3],
        rays: &[[f64; LANES]; 4],
        untried: u32,
    ) -> Option<Self> {
        let (mut rows, first) = ([f32x16::splat(simd, 0.0); 4], untried.trailing_zeros() as usize % LANES);
        for (row, exact) in rows.iter_mut().zip(rays) {
            *row = f32x16::from_fn(simd, |lane| exact[lane] as f32);
        }
        let sizes = rows[axes[2] % 3].abs();
        let [x, y, z, reach] = rows;
        let (slope_x, slope_y) = (rows[axes[0] % 3] / sizes, rows[axes[1] % 3] / sizes);
        let mut usable = reach.simd_ge(0.0) & sizes.simd_gt(0.01) & sizes.simd_lt(100.0);
        for slope in [slope_x, slope_y] {
            usable &= slope.abs().simd_lt(1.0) & (slope - slope[first]).abs().simd_le(WIDEST);
        }
        for row in [x, y, z] {
            usable &= (row.to_bits() ^ row[first].to_bits()).simd_lt(1 << 31);
        }
        let (members, extent) = (usable.to_bitmask() as u32 & untried, tree.extent().max_element() as f32);
        // Outside this range of sizes, a volume does not fit single precision.
        let fits = origin.is_finite() && !tree.is_far(origin) && (1e-3..1e9).contains(&extent);
        if !fits || members >> first & 1 == 0 || members.count_ones() < FEWEST {
            return None;
        }
        let mut rows = [x, y, z, reach * (1.0 + ROUNDING), slope_x, slope_y, sizes];
        if members != (1 << LANES) - 1 {
            let own = mask32x16::from_bitmask(simd, members.into());
            for row in &mut rows {
                *row = own.select(*row, f32x16::splat(simd, row[first]));
            }
        }
        let [x, y, z, reach, slope_x, slope_y, sizes] = rows;
        let (directions, mut inverses, mut range) = ([x, y, z], [x, y, z], [Vec3A::ZERO; 2]);
        for (axis, inverse) in inverses.iter_mut().enumerate() {
            let (size, sign) = (inverse.abs().recip().min(Slabs::STEEPEST), 1_f32.copysign(inverse[0]));
            *inverse = size * sign;
            (range[0][axis], range[1][axis]) = (size.reduce_min() * sign, size.reduce_max() * sign);
        }
        let rounded = origin.as_vec3a();
        let pad = Slabs::pad(rounded, extent).copysign(range[0]);
        Some(Self {
            origin: [rounded, (origin - rounded.as_dvec3()).as_vec3a()],
            directions,
            inverses,
            members,
            sizes,
            reach,
            padded: [rounded + pad, rounded - pad],
            slabs: Slabs::new(rounded, range, extent),
            axes,
            slopes: [slope_x, slope_y],
            ahead: range[0][axes[2] % 3].signum(),
        })
    }

    /// The dot product of each direction with a vector.
    #[inline(always)]
    fn along(&self, vector: Vec3A) -> f32x16<S> {
        let [x, y, z] = self.directions;
        x.mul_add(vector.x, y.mul_add(vector.y, z * vector.z))
    }

    /// The rays that enter one box within their limits.
    #[inline(always)]
    fn entering(&self, simd: S, boxes: &Boxes, lane: usize, limits: f32x16<S>) -> mask32x16<S> {
        let (mut enter, mut leave) = (f32x16::splat(simd, 0.0), limits);
        for axis in 0..3 {
            let gap = |side: usize| {
                boxes.rows[self.slabs.rows[side][axis] as usize][lane] - self.padded[side][axis]
            };
            enter = enter.max(self.inverses[axis] * gap(0));
            leave = leave.min(self.inverses[axis] * gap(1));
        }
        enter.simd_le(leave * (1.0 + ROUNDING))
    }

    /// A bit for each triangle that is not wholly beside the pyramid around the active rays.
    #[inline(always)]
    fn candidates(&self, simd: S, cluster: Cluster, active: mask32x16<S>) -> u32 {
        let offset = |axis: usize| (self.origin[0].as_ref()[axis % 3], self.origin[1].as_ref()[axis % 3]);
        let mut beside = [i32x8::splat(simd, 0); VERTEX_GROUPS];
        for (side, slopes) in self.slopes.into_iter().enumerate() {
            let least = (active.select(slopes, f32x16::splat(simd, 1.0)).reduce_min()) * self.ahead;
            let greatest = (active.select(slopes, f32x16::splat(simd, -1.0)).reduce_max()) * self.ahead;
            let (sideways, depthways) = (offset(self.axes[side]), offset(self.axes[2]));
            for (group, beside) in beside.iter_mut().enumerate() {
                let depth = cluster.group(simd, self.axes[2], group) - depthways.0 - depthways.1;
                let across = cluster.group(simd, self.axes[side], group) - sideways.0 - sideways.1;
                let margin = depth.abs() * (2.0 * ROUNDING);
                *beside |= (across + margin).simd_lt(depth * least).to_vector() & (1 << side);
                *beside |= (across - margin).simd_gt(depth * greatest).to_vector() & (4 << side);
            }
        }
        let [a, b, c] = cluster.spread(simd, beside);
        (a & b & c).simd_eq(0).to_bitmask() as u32 & cluster.triangle_lanes()
    }
}

const NONE: u32 = u32::MAX;

/// For each ray, the triangle with the least lower bound of distance so far.
struct Guesses<S: Simd> {
    bounds: f32x16<S>,
    /// The least lower bound among the other triangles.
    others: f32x16<S>,
    /// In the draw order.
    places: u32x16<S>,
    corners: [[f32x16<S>; 3]; 3],
}

impl<S: Simd> Guesses<S> {
    #[inline(always)]
    fn new(simd: S, reach: f32x16<S>) -> Self {
        let (others, zero) = (f32x16::splat(simd, f32::INFINITY), f32x16::splat(simd, 0.0));
        Self { bounds: reach, others, places: u32x16::splat(simd, NONE), corners: [[zero; 3]; 3] }
    }

    #[inline(always)]
    fn limits(&self) -> f32x16<S> {
        self.bounds * SHADOW
    }

    /// A ray hits a triangle if it is inside the three planes through the origin and an edge.
    #[inline(always)]
    fn try_triangle(&mut self, simd: S, packet: &Packet<S>, cluster: Cluster, lane: usize) {
        let corners = [cluster.vertex(lane, 0), cluster.vertex(lane, 1), cluster.vertex(lane, 2)];
        let [a, b, c] = corners.map(|corner| corner - packet.origin[0] - packet.origin[1]);
        let edges = [corners[1] - corners[0], corners[2] - corners[1], corners[0] - corners[2]];
        let normal = edges[0].cross(edges[1]);
        let volume = normal.dot(a);
        let length = edges[0].abs().max(edges[1].abs()).max(edges[2].abs()).max_element();
        let span = a.abs().max_element() + length;
        let edge_error = 8.0 * ROUNDING * length * span;
        // The share by which a distance may be too long. At one, even the volume's sign is in doubt.
        let doubt = 4.0 * edge_error * length / volume.abs() + ROUNDING;
        let mut inside = f32x16::splat(simd, f32::INFINITY);
        for (corner, edge) in [a, b, c].into_iter().zip(edges) {
            inside = inside.min(packet.along(corner.cross(edge) * volume.signum()));
        }
        let mut met = inside.simd_ge(packet.sizes * -edge_error);
        let mut bounds = (f32x16::splat(simd, volume * (1.0 - doubt)) / packet.along(normal)).abs();
        if doubt.is_nan() || doubt >= 1.0 {
            (met, bounds) = (mask32x16::splat(simd, length > 0.0), f32x16::splat(simd, 0.0));
        }
        let bounds = met.select(bounds, f32x16::splat(simd, f32::INFINITY));
        let nearer = met & bounds.simd_le(self.bounds);
        self.others = self.others.min(bounds.max(self.bounds));
        self.bounds = self.bounds.min(bounds);
        self.places = nearer.select(u32x16::splat(simd, cluster.place(lane) as u32), self.places);
        for (kept, corner) in self.corners.iter_mut().zip(corners) {
            for (axis, kept) in kept.iter_mut().enumerate() {
                *kept = nearer.select(f32x16::splat(simd, corner[axis]), *kept);
            }
        }
    }
}
