//! The nearest-first walk that rays and nearest-point queries share.

use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*};

use super::MeshTree;
use super::cluster::Cluster;
use super::tree::{Link, MAX_HEIGHT};
use crate::geometry::lanes::{Boxes, LANES};

/// A search for the nearest something, by some measure of distance that is never negative.
pub(super) trait Probe {
    /// A lower bound of the distance to each box, and which boxes it may reach at all.
    fn measure<S: Simd>(&self, simd: S, boxes: &Boxes) -> (f32x16<S>, mask32x16<S>);

    fn search<S: Simd>(&mut self, simd: S, cluster: Cluster, link: Link);

    /// Boxes farther than this no longer matter; negative once nothing does.
    fn limit(&self) -> f32;
}

/// A child's key is the bits of its distance, which order as integers do, with its lane in the
/// lowest four. The least key then names the nearest child.
const LANE_BITS: i32 = LANES as i32 - 1;
const SPENT: i32 = i32::MAX;
/// A power of two, so that a remainder can stand in for a bounds check.
const SLOTS: usize = MAX_HEIGHT.next_power_of_two();

/// The children still to visit, for each node on the path from the root.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Walk {
    keys: [[i32; LANES]; SLOTS],
    nodes: [Link; SLOTS],
    depth: usize,
}

impl Walk {
    #[inline(always)]
    pub fn new() -> Self {
        Self { keys: [[0; LANES]; SLOTS], nodes: [Link::default(); SLOTS], depth: 0 }
    }

    /// Notes the children of a node that were reached, and how far each is.
    #[inline(always)]
    pub fn enter<S: Simd>(&mut self, simd: S, node: Link, (distances, reached): (f32x16<S>, mask32x16<S>)) {
        let keys = distances.bitcast::<i32x16<S>>() & (SPENT & !LANE_BITS) | lane_numbers(simd);
        let depth = self.depth % SLOTS;
        (keys | !reached.to_vector() & SPENT).store_array(&mut self.keys[depth]);
        self.nodes[depth] = node;
        self.depth = depth + usize::from(reached.any_true());
    }

    /// Takes the nearest child of the deepest node that has one within the limit, and returns that
    /// node and the child's lane.
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S, limit: f32) -> Option<(Link, usize)> {
        let limit = limit.to_bits() as i32 | LANE_BITS;
        while let Some(top) = self.depth.checked_sub(1) {
            let keys = i32x16::load_array_ref(simd, &self.keys[top % SLOTS]);
            let least = keys.reduce_min();
            if least > limit {
                self.depth = top;
                continue;
            }
            let rest = keys | keys.simd_eq(least).to_vector() & SPENT;
            rest.store_array(&mut self.keys[top % SLOTS]);
            self.depth -= usize::from(rest.simd_gt(limit).all_true());
            return Some((self.nodes[top % SLOTS], (least & LANE_BITS) as usize));
        }
        None
    }

    /// Does one probe's work at a node or at a cluster, and returns where it goes next.
    #[inline(always)]
    pub fn step<S: Simd>(
        &mut self,
        simd: S,
        tree: &MeshTree,
        probe: &mut impl Probe,
        link: Link,
        is_cluster: bool,
    ) -> Option<Link> {
        if is_cluster {
            probe.search(simd, tree.cluster(link), link);
        } else {
            self.enter(simd, link, probe.measure(simd, &tree.node(link).boxes));
        }
        let (node, lane) = self.next(simd, probe.limit())?;
        Some(tree.node(node).links[lane])
    }
}

#[inline(always)]
fn lane_numbers<S: Simd>(simd: S) -> i32x16<S> {
    i32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

impl MeshTree {
    /// Runs one probe to its end.
    #[inline(always)]
    pub(super) fn walk<S: Simd>(&self, simd: S, probe: &mut impl Probe) {
        let (mut walk, mut next) = (Walk::new(), Some(self.root_link()));
        while let Some(link) = next {
            next = walk.step(simd, self, probe, link, link.is_cluster());
        }
    }
}
