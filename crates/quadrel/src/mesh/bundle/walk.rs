//! A bundle's way through the tree, nearest first, with a bit for each packet that goes along.

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::{Bundle, Eye, PACKETS};
use crate::geometry::lanes::{LANES, ROUNDING, set_bits};
use crate::mesh::MeshTree;
use crate::mesh::tree::Link;
use crate::mesh::vectors::Vectors;
use crate::mesh::walk::keys;
use glam::Vec3;

impl Bundle {
    pub(super) fn visit_node<S: Simd>(
        &mut self,
        simd: S,
        tree: &MeshTree,
        eye: &Eye,
        link: Link,
        packets: u32,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let node = tree.node(link);
                let side = |side: usize, axis: usize| {
                    node.boxes.row(simd, 3 * side + eye.axes[axis].min(2)) - eye.padded[side][axis]
                };
                let back = usize::from(eye.ahead < 0.0);
                let least = [side(0, 0), side(0, 1), (side(back, 2) * eye.ahead).max(0.0)];
                let greatest = [side(1, 0), side(1, 1), side(1 - back, 2) * eye.ahead];
                let visitors = self.visitors(simd, eye, [least, greatest], packets);

                // No ray reaches a box at a lesser depth than this, as no slope is over one.
                let depths = least[0].max(-greatest[0]).max(least[1].max(-greatest[1])).max(least[2]);
                let unvisited = visitors.simd_eq(0) | greatest[2].simd_lt(0.0);
                let (keys, children) = (keys(simd, depths.abs(), unvisited), !unvisited.to_bitmask() as u16);
                for lane in set_bits(children.into()) {
                    tree.prefetch(node.links[lane % LANES]);
                }
                let mut floor = 0;
                for _ in 0..children.count_ones() {
                    let key = (keys - floor).reduce_min() + floor;
                    floor = key + 1;
                    let lane = key as usize % LANES;
                    let corner = |[x, y, z]: &[f32x16<S>; 3]| {
                        Vectors::splat(simd, Vec3::new(x[lane], y[lane], z[lane]))
                    };
                    let corners = [corner(&least), corner(&greatest)];
                    let (child, mut entering) = (node.links[lane], 0);
                    for at in set_bits(visitors[lane]) {
                        entering |= u32::from(self.packets[at % PACKETS].enters(simd, corners)) << at;
                    }
                    if entering != 0 && child.is_cluster() {
                        self.visit_cluster(simd, tree, eye, child, entering);
                    } else if entering != 0 {
                        self.visit_node(simd, tree, eye, child, entering);
                    }
                }
            },
        );
    }

    /// For each box, a bit for each of the `packets` whose rectangle it overlaps, seen from the eye.
    #[inline(always)]
    fn visitors<S: Simd>(
        &self,
        simd: S,
        eye: &Eye,
        [least, greatest]: [[f32x16<S>; 3]; 2],
        packets: u32,
    ) -> u32x16<S> {
        let (near, far) = (least[2].max(eye.least_depth).recip(), greatest[2].max(eye.least_depth).recip());
        let low = |side: usize| (least[side] * near).min(least[side] * far);
        let high = |side: usize| (greatest[side] * near).max(greatest[side] * far);
        let (low, high, depths) = ([low(0), low(1)], [high(0), high(1)], least[2] * (1.0 - ROUNDING));
        let mut visitors = u32x16::splat(simd, 0);
        for at in set_bits(packets) {
            let packet = &self.packets[at % PACKETS];
            let mut overlaps = depths.simd_le(packet.limit);
            for side in 0..2 {
                overlaps &=
                    low[side].simd_le(packet.rect[1][side]) & high[side].simd_ge(packet.rect[0][side]);
            }
            visitors |= overlaps.to_vector().bitcast::<u32x16<S>>() & 1 << at;
        }
        visitors
    }

    /// Apart from the walk, to keep that one's frames small.
    #[inline(never)]
    fn visit_cluster<S: Simd>(&mut self, simd: S, tree: &MeshTree, eye: &Eye, link: Link, packets: u32) {
        simd.vectorize(
            #[inline(always)]
            || {
                self.outlines.set(simd, eye, tree.cluster(link));
                self.work += 2;
                self.work += packets.count_ones() as usize;
                for at in set_bits(packets) {
                    self.packets[at % PACKETS].meet(simd, &self.outlines, link);
                }
            },
        );
    }
}
