//! The topmost surface over places on the ground.
//!
//! One place is a ray straight down. A batch needs no order and no stacks: it lists what lies over
//! each of a block of places, level by level, and tests all of it.

use std::ops::ControlFlow;

use fearless_simd::{dispatch, f32x8, prelude::*, u32x8};
use glam::{DVec2, DVec3};

use super::MeshTree;
use super::bearings::Line;
use super::cluster::vertex_rounding;
use super::ray::{Found, Stop};
use super::tree::Link;
use crate::batch::in_chunks;
use crate::geometry::lanes::{LANES, set_bits};
use crate::geometry::{Shear, weights_at_zero};
use crate::memory::prefetch;
use crate::{Ground, Hit, Ray, Rect, Triangle};

const BLOCK: usize = 128;
/// With more than this over a block, floors are stacked, and rays that stop at the top one win.
const CAPACITY: usize = 8 * BLOCK;
/// How many entries of a list to load ahead.
const AHEAD: usize = 8;

impl MeshTree {
    /// The height of the topmost triangle over a place on the ground. A place that misses the mesh's
    /// border only by the rounding of vertices is on it.
    pub fn height_at(&self, place: DVec2) -> Option<f64> {
        Some(self.top_at(place)?.1 + self.origin[self.up.index()])
    }

    /// [`height_at`](Self::height_at) for many places.
    pub fn heights_at(&self, places: &[DVec2], heights: &mut [Option<f64>]) {
        self.answer_places(places, heights, |(_, height)| height + self.origin[self.up.index()]);
    }

    /// The height, normal and id of the topmost triangle over a place on the ground.
    pub fn ground_at(&self, place: DVec2) -> Option<Ground> {
        Some(self.ground(&self.top_at(place)?.0))
    }

    /// [`ground_at`](Self::ground_at) for many places.
    pub fn grounds_at(&self, places: &[DVec2], grounds: &mut [Option<Ground>]) {
        self.answer_places(places, grounds, |(found, _)| self.ground(found));
    }

    /// A ray straight down from above every triangle.
    fn plumb_line(&self, place: DVec2) -> Ray {
        let up = self.up.index();
        let top = self.origin[up] + self.local_bounds.max[up] + self.extent().max_element();
        Ray { origin: self.up.lift(place, top), direction: -self.up.unit(), max_distance: f64::INFINITY }
    }

    fn top_at(&self, place: DVec2) -> Option<Top> {
        let found = self.cast(&self.plumb_line(place), Stop::AtNearest).found;
        found.map(|found| self.with_height(found)).or_else(|| self.top_beside(place))
    }

    /// The topmost border within the rounding of vertices of a place.
    fn top_beside(&self, place: DVec2) -> Option<Top> {
        let (reach, mut top) =
            (f64::from(f32::EPSILON) * self.up.ground(self.extent()).max_element(), None::<Top>);
        let (rect, column) = self.column(&Rect { min: place - reach, max: place + reach });
        self.visit_clusters(&column, &mut |cluster, near, _| {
            for lane in set_bits(near) {
                let flat = Triangle(
                    self.cluster(cluster).triangle(lane).0.map(|corner| self.up.ground(corner).extend(0.0)),
                );
                let Hit { distance, normal, barycentrics, .. } = flat.nearest(rect.centre().extend(0.0), 0);
                let candidate = self.with_height(Found { cluster, lane, barycentrics });
                let touches = distance <= vertex_rounding(flat.0).max_element();
                if touches && normal != DVec3::ZERO && top.is_none_or(|top| candidate.1 > top.1) {
                    top = Some(candidate);
                }
            }
            ControlFlow::Continue(())
        });
        top
    }

    fn with_height(&self, found: Found) -> Top {
        (found, self.cluster(found.cluster).triangle(found.lane).at(found.barycentrics)[self.up.index()])
    }

    fn ground(&self, found: &Found) -> Ground {
        let (hit, up) = (self.hit(found, 0.0), self.up.index());
        Ground {
            height: hit.point[up],
            normal: hit.normal * hit.normal[up].signum(),
            triangle: Some(hit.triangle),
        }
    }

    fn answer_places<A: Send>(
        &self,
        places: &[DVec2],
        answers: &mut [Option<A>],
        answer: impl Fn(&Top) -> A + Sync,
    ) {
        in_chunks(places, answers, |places, answers| {
            let (mut lists, mut tops) = ([List::EMPTY; 3], [None; BLOCK]);
            for (places, answers) in places.chunks(BLOCK).zip(answers.chunks_mut(BLOCK)) {
                self.find_tops(places, &mut lists, &mut tops);
                for ((out, top), &place) in answers.iter_mut().zip(&tops).zip(places) {
                    *out = match top {
                        Some(top) => Some(answer(top)),
                        None => self.top_beside(place).as_ref().map(&answer),
                    };
                }
            }
        });
    }

    fn find_tops(&self, places: &[DVec2], lists: &mut [List; 3], tops: &mut [Option<Top>; BLOCK]) {
        if dispatch!(self.simd, simd => self.list_tops(simd, places, lists, tops)).is_none() {
            self.cast_many(
                places.len(),
                Stop::AtNearest,
                &|at| self.plumb_line(places[at]),
                &mut |at, probe| {
                    tops[at] = probe.found.map(|found| self.with_height(found));
                },
            );
        }
    }

    /// `None` if the lists overflow.
    #[inline(always)]
    fn list_tops<S: Simd>(
        &self,
        simd: S,
        places: &[DVec2],
        lists: &mut [List; 3],
        tops: &mut [Option<Top>; BLOCK],
    ) -> Option<()> {
        let [nodes, children, clusters] = lists;
        let axes = Shear::new(self.up.unit()).axes;
        let (mut exact, mut lines) = ([DVec2::ZERO; BLOCK], [Line::default(); BLOCK]);
        // The shear's axes run in a cycle, so y-up has its ground axes the other way round.
        let (origin, swapped) = (self.up.ground(self.origin), axes[0] > axes[1]);
        for (at, &place) in places.iter().enumerate().take(BLOCK) {
            let place = place - origin;
            exact[at] = if swapped { DVec2::new(place.y, place.x) } else { place };
            lines[at] = Line::new(exact[at].extend(0.0), DVec2::ZERO);
            (nodes.places[at], nodes.links[at], tops[at]) = (at as u32, self.root_link(), None);
        }
        (nodes.length, clusters.length) = (places.len(), 0);
        let [x, y] = [axes[0] % 3, axes[1] % 3];
        while nodes.length > 0 {
            children.length = 0;
            for at in 0..nodes.length.min(CAPACITY) {
                let ahead = self
                    .nodes
                    .as_ptr()
                    .wrapping_add(nodes.links[at + AHEAD].position())
                    .cast::<[f32; LANES]>();
                for row in [x, y, x + 3, y + 3, 6] {
                    prefetch(ahead.wrapping_add(row), 1);
                }
                let (place, node) = (nodes.places[at], self.node(nodes.links[at]));
                // Rounding keeps a place that is inside a box inside it.
                let ([east, north, _], boxes) = (lines[place as usize % BLOCK].origin, &node.boxes);
                let mut end = children.length;
                if end > CAPACITY - LANES {
                    return None;
                }
                children.places[end..end + LANES].fill(place);
                for half in [0..8, 8..16] {
                    let row = |row: usize| f32x8::from_slice(simd, &boxes.rows[row][half.clone()]);
                    let over = row(x).simd_le(east)
                        & row(x + 3).simd_ge(east)
                        & row(y).simd_le(north)
                        & row(y + 3).simd_ge(north);
                    let links = u32x8::from_slice(simd, bytemuck::cast_slice(&node.links[half]));
                    links
                        .compress(over)
                        .store_slice(bytemuck::cast_slice_mut(&mut children.links[end..end + 8]));
                    end += over.to_bitmask().count_ones() as usize;
                }
                children.length = end;
            }
            if clusters.length + children.length > CAPACITY {
                return None;
            }
            let (mut node_count, mut cluster_count) = (0, clusters.length);
            for (&place, &link) in children.places.iter().zip(&children.links).take(children.length) {
                (nodes.places[node_count % CAPACITY], nodes.links[node_count % CAPACITY]) = (place, link);
                (clusters.places[cluster_count % CAPACITY], clusters.links[cluster_count % CAPACITY]) =
                    (place, link);
                node_count += usize::from(!link.is_cluster());
                cluster_count += usize::from(link.is_cluster());
            }
            (nodes.length, clusters.length) = (node_count, cluster_count);
        }
        // Apart from the exact tests, whose branches would hold up the loads.
        let candidates = &mut children.places;
        for at in 0..clusters.length.min(CAPACITY) {
            prefetch(self.clusters.address(clusters.links[at + AHEAD].position()), 384);
            let line = &lines[clusters.places[at] as usize % BLOCK];
            candidates[at] = line.candidates(simd, self.cluster(clusters.links[at]), axes, false);
        }
        for ((&place, &link), &candidates) in
            clusters.places.iter().zip(&clusters.links).zip(&*candidates).take(clusters.length)
        {
            let (place, cluster) = (place as usize % BLOCK, self.cluster(link));
            for lane in set_bits(candidates) {
                let (a, b, c) = (
                    cluster.corner(lane, 0, axes),
                    cluster.corner(lane, 1, axes),
                    cluster.corner(lane, 2, axes),
                );
                let flat = |corner: DVec3| corner.truncate() - exact[place];
                let Some(barycentrics) = weights_at_zero([flat(a), flat(b), flat(c)]) else { continue };
                let height = Triangle([a, b, c]).at(barycentrics).z;
                if tops[place].is_none_or(|(_, top)| height > top) {
                    tops[place] = Some((Found { cluster: link, lane, barycentrics }, height));
                }
            }
        }
        Some(())
    }
}

/// A point of the surface and its height relative to the tree.
type Top = (Found, f64);

/// Pairs of a place's number in its block and something that lies over it.
struct List {
    places: [u32; CAPACITY],
    links: [Link; CAPACITY + AHEAD],
    length: usize,
}

impl List {
    const EMPTY: Self =
        Self { places: [0; CAPACITY], links: [Link::to_node(0); CAPACITY + AHEAD], length: 0 };
}
