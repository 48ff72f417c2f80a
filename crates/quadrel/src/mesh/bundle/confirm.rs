//! The exact test of a packet's guesses.

use fearless_simd::prelude::*;
use glam::{DVec2, DVec3};

use super::Eye;
use super::packet::{LANE_BITS, Packet};
use crate::geometry::Shear;
use crate::geometry::lanes::{LANES, set_bits};
use crate::mesh::MeshTree;
use crate::mesh::tree::Link;
use crate::{Hit, Ray, Triangle};

impl MeshTree {
    /// Answers the rays that have no guess, or one that holds, and returns a bit for each.
    #[inline(always)]
    pub(super) fn confirm<S: Simd>(
        &self,
        simd: S,
        eye: &Eye,
        packet: &Packet,
        rays: &[Ray],
        hits: &mut [Option<Hit>],
    ) -> u32 {
        let missed = Link::nodes(simd, &packet.clusters) & packet.members;
        set_bits(missed).for_each(|lane| hits[lane] = None);
        let guessed = packet.members & !missed;
        if guessed == 0 {
            return missed;
        }
        let (mut corners, mut exact, mut ids) = ([[[0.0; LANES]; 3]; 3], [[0.0; LANES]; 4], [0; LANES]);
        for lane in set_bits(guessed).map(|lane| lane % LANES) {
            let (cluster, triangle) =
                (self.cluster(packet.clusters[lane]), (packet.best[lane] & LANE_BITS) as usize);
            for (corner, rows) in corners.iter_mut().enumerate() {
                [rows[0][lane], rows[1][lane], rows[2][lane]] = cluster.vertex(triangle, corner);
            }
            [exact[0][lane], exact[1][lane], exact[2][lane]] = rays[lane].direction.to_array();
            (exact[3][lane], ids[lane]) = (rays[lane].max_distance, self.order[cluster.place(triangle)]);
        }
        let [x, y, z] = eye.axes.map(|axis| axis.min(2));
        let turned = corners.each_ref().map(|c| [&c[x], &c[y], &c[z]]);
        // Rows of results and no branches, so that the compiler vectorises this loop.
        let (mut rows, mut holds) = ([[0.0; LANES]; 10], [0_u32; LANES]);
        for lane in 0..LANES {
            let point =
                |[x, y, z]: [&[f32; LANES]; 3]| DVec3::new(x[lane].into(), y[lane].into(), z[lane].into());
            let distance_per_depth = exact[z][lane].recip();
            let slopes = DVec2::new(exact[x][lane], exact[y][lane]) * distance_per_depth;
            let offsets =
                [point(turned[0]) - eye.exact, point(turned[1]) - eye.exact, point(turned[2]) - eye.exact];
            let (barycentrics, depth) = Shear { axes: eye.axes, slopes, distance_per_depth }
                .meet_face(offsets)
                .unwrap_or((DVec3::ZERO, f64::NAN));
            let (distance, others) = (depth * distance_per_depth, f32::from_bits(packet.others[lane] as u32));
            let is_first =
                (depth.abs() * f64::from(others) < 1.0) & (depth.abs() < packet.limits[lane].into());
            holds[lane] = u32::from((distance > 0.0) & (distance <= exact[3][lane]) & is_first) << lane;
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
        for lane in set_bits(guessed).map(|lane| lane % LANES) {
            let vector = |row: usize| DVec3::new(rows[row][lane], rows[row + 1][lane], rows[row + 2][lane]);
            hits[lane] = Some(Hit {
                distance: rows[9][lane],
                point: vector(0),
                normal: vector(3),
                triangle: ids[lane].into(),
                barycentrics: vector(6),
            });
        }
        missed | guessed & holds.iter().sum::<u32>()
    }
}
