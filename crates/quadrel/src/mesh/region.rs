//! The triangles that touch a rectangle, a box or a ball. Each is reported once, in draw order.

use std::ops::ControlFlow;

use fearless_simd::{dispatch, i32x8, prelude::*};
use glam::DVec2;

use super::MeshTree;
use super::cluster::{Cluster, VERTEX_GROUPS};
use super::tree::Link;
use crate::geometry::lanes::{LANES, LocalBox, set_bits};
use crate::memory::prefetch;
use crate::{Aabb, Rect, Sphere, Triangle};

/// Takes a cluster, a bit for each of its triangles that may touch a box, and one for each that
/// has a corner inside.
type Visit<'a> = dyn FnMut(Link, u32, u32) -> ControlFlow<()> + 'a;

impl MeshTree {
    /// Replaces `ids` with the triangles whose projection on the ground touches a rectangle.
    pub fn triangles_in_rect(&self, rect: &Rect, ids: &mut Vec<u32>) {
        ids.clear();
        let (rect, column) = self.column(rect);
        self.visit_clusters(&column, &mut |link, near, mut touching| {
            let cluster = self.cluster(link);
            for lane in set_bits(near & !touching) {
                touching |= u32::from(cluster.triangle(lane).touches_rect(&rect, self.up)) << lane;
            }
            let order = &self.order[cluster.place(0)..];
            ids.extend(set_bits(touching).map(|lane| order[lane]));
            ControlFlow::Continue(())
        });
    }

    /// Replaces `ids` with the triangles over or under a place on the ground.
    pub fn triangles_at(&self, place: DVec2, ids: &mut Vec<u32>) {
        self.triangles_in_rect(&Rect { min: place, max: place }, ids);
    }

    /// Visits the id and corners of each triangle whose projection on the ground touches a rectangle.
    pub fn visit_rect(&self, rect: &Rect, visit: impl FnMut(u64, Triangle) -> ControlFlow<()>) {
        let (rect, column) = self.column(rect);
        self.visit_touching(
            &column,
            |triangle, has_corner| has_corner || triangle.touches_rect(&rect, self.up),
            visit,
        );
    }

    /// Visits the id and corners of each triangle that touches a box.
    pub fn visit_box(&self, aabb: &Aabb, visit: impl FnMut(u64, Triangle) -> ControlFlow<()>) {
        let aabb = aabb.translated(-self.origin);
        self.visit_touching(&aabb, |triangle, has_corner| has_corner || triangle.touches_box(&aabb), visit);
    }

    /// Visits the id and corners of each triangle that touches a ball.
    pub fn visit_sphere(&self, sphere: &Sphere, visit: impl FnMut(u64, Triangle) -> ControlFlow<()>) {
        let sphere = Sphere { centre: sphere.centre - self.origin, ..*sphere };
        self.visit_touching(&sphere.bounds(), |triangle, _| triangle.touches_sphere(&sphere), visit);
    }

    /// A rectangle relative to the tree, and the endless box over it.
    pub(super) fn column(&self, rect: &Rect) -> (Rect, Aabb) {
        let origin = self.up.ground(self.origin);
        let rect = Rect { min: rect.min - origin, max: rect.max - origin };
        (rect, rect.column(self.up))
    }

    fn visit_touching(
        &self,
        region: &Aabb,
        touches: impl Fn(&Triangle, bool) -> bool,
        mut visit: impl FnMut(u64, Triangle) -> ControlFlow<()>,
    ) {
        self.visit_clusters(region, &mut |link, near, with_corner| {
            let cluster = self.cluster(link);
            for lane in set_bits(near) {
                let triangle = cluster.triangle(lane);
                if touches(&triangle, with_corner >> lane & 1 != 0) {
                    let corners = triangle.0.map(|corner| corner + self.origin);
                    visit(self.order[cluster.place(lane)].into(), Triangle(corners))?;
                }
            }
            ControlFlow::Continue(())
        });
    }

    pub(super) fn visit_clusters(&self, region: &Aabb, visit: &mut Visit) {
        if !region.is_empty() {
            let region = LocalBox::new(region);
            let _ = dispatch!(self.simd, simd => self.visit_node(simd, self.root_link(), &region, visit));
        }
    }

    fn visit_node<S: Simd>(
        &self,
        simd: S,
        link: Link,
        region: &LocalBox,
        visit: &mut Visit,
    ) -> ControlFlow<()> {
        simd.vectorize(
            #[inline(always)]
            || {
                let node = self.node(link);
                let touched = node.boxes.overlapping(simd, region);
                for lane in set_bits(touched) {
                    self.prefetch(node.links[lane % LANES]);
                    // A cluster's ids lie just before its end.
                    let ids = self.order.as_ptr().wrapping_add(node.ends[lane % LANES] as usize);
                    prefetch(ids.wrapping_sub(17), 128);
                }
                for lane in set_bits(touched) {
                    let child = node.links[lane % LANES];
                    if child.is_cluster() {
                        let (near, with_corner) = classify(simd, self.cluster(child), region);
                        visit(child, near, with_corner)?;
                    } else {
                        self.visit_node(simd, child, region, visit)?;
                    }
                }
                ControlFlow::Continue(())
            },
        )
    }
}

/// A bit for each triangle that lies beyond no one side of the box, and for each with a corner in it.
#[inline(always)]
fn classify<S: Simd>(simd: S, cluster: Cluster, region: &LocalBox) -> (u32, u32) {
    let mut beyond = [i32x8::splat(simd, 0); VERTEX_GROUPS];
    for (group, sides) in beyond.iter_mut().enumerate() {
        for axis in 0..3 {
            let coordinates = cluster.group(simd, axis, group);
            *sides |= coordinates.simd_lt(region.min[axis]).to_vector() & (1 << axis);
            *sides |= coordinates.simd_gt(region.max[axis]).to_vector() & (8 << axis);
        }
    }
    let [a, b, c] = cluster.spread(simd, beyond);
    let (near, with_corner) = ((a & b & c).simd_eq(0).to_bitmask(), a.min(b).min(c).simd_eq(0).to_bitmask());
    (near as u32 & cluster.triangle_lanes(), with_corner as u32 & cluster.triangle_lanes())
}
