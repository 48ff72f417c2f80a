//! The nearest-first walk that rays and nearest-point queries share.

use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};

use super::MeshTree;
use super::cluster::Cluster;
use super::tree::{Link, MAX_HEIGHT};
use crate::geometry::lanes::{Boxes, LANES};
use crate::memory::prefetch;

/// A search for the nearest something, by some measure of distance that is never negative.
pub(super) trait Probe {
    /// A lower bound of the distance to each box, with a clear sign, and which boxes are out of reach.
    fn measure<S: Simd>(&self, simd: S, boxes: &Boxes) -> (f32x16<S>, mask32x16<S>);

    /// A bit for each triangle of a cluster that is worth a closer look.
    fn sift<S: Simd>(&self, simd: S, cluster: Cluster) -> u32;

    /// Takes that look, at one triangle or more.
    fn search<S: Simd>(&mut self, simd: S, cluster: Cluster, link: Link, candidates: u32);

    /// Boxes farther than this no longer matter; negative once nothing does.
    fn limit(&self) -> f32;
}

/// A child's key is the bits of its distance, which order as integers do, with its lane in the
/// lowest four. The least key then names the nearest child.
const LANE_BITS: u32 = LANES as u32 - 1;
/// The key of a child that is out of reach, or has been visited.
const SPENT: u32 = u32::MAX;
/// A power of two, so that a remainder can stand in for a bounds check.
const DEPTHS: usize = (MAX_HEIGHT + 1).next_power_of_two();

#[inline(always)]
pub(super) fn keys<S: Simd>(simd: S, distances: f32x16<S>, missed: mask32x16<S>) -> u32x16<S> {
    let lanes = u32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
    distances.to_bits() & !LANE_BITS | lanes | missed.to_vector().bitcast::<u32x16<S>>()
}

/// The greatest key that may lie within a limit.
#[inline(always)]
pub(super) fn last_key(limit: f32) -> u32 {
    limit.to_bits() | LANE_BITS
}

/// The stacks of `N` walks: for each node on the path from the root, the children still to visit.
/// A walk's *top* is its number, plus `N` for each node on its stack.
#[repr(C, align(64))]
pub(super) struct Stacks<const N: usize> {
    keys: [[[u32; LANES]; N]; DEPTHS],
    /// Each node, and how many children it has left.
    nodes: [[(Link, u32); N]; DEPTHS],
}

impl<const N: usize> Stacks<N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { keys: [[[0; LANES]; N]; DEPTHS], nodes: [[(Link::default(), 0); N]; DEPTHS] }
    }

    /// Pushes a node with what was [measured](Probe::measure) of it, unless no child is within reach.
    #[inline(always)]
    pub fn push<S: Simd>(
        &mut self,
        simd: S,
        top: &mut u32,
        node: Link,
        (distances, missed): (f32x16<S>, mask32x16<S>),
    ) {
        let (keys, (low, high)) = (keys(simd, distances, missed), missed.to_vector().split());
        let left = LANES as u32
            - low.simd_lt(0).to_bitmask().count_ones()
            - high.simd_lt(0).to_bitmask().count_ones();
        let above = (*top as usize + N) % (N * DEPTHS);
        keys.store_array(&mut self.keys.as_flattened_mut()[above]);
        self.nodes.as_flattened_mut()[above] = (node, left);
        *top = std::hint::select_unpredictable(left > 0, above as u32, *top);
    }

    /// The key of the top node's nearest child.
    #[inline(always)]
    pub fn nearest<S: Simd>(&self, simd: S, top: u32) -> u32 {
        u32x16::load_array_ref(simd, &self.keys.as_flattened()[top as usize % (N * DEPTHS)]).reduce_min()
    }

    /// Strikes a child off the top node. Returns that node, the child's lane and how many are left.
    /// On an empty stack it does no harm.
    #[inline(always)]
    pub fn take(&mut self, top: u32, key: u32) -> (Link, usize, u32) {
        let (top, lane) = (top as usize % (N * DEPTHS), (key & LANE_BITS) as usize);
        let (node, left) = &mut self.nodes.as_flattened_mut()[top];
        (self.keys.as_flattened_mut()[top][lane], *left) = (SPENT, left.wrapping_sub(1));
        (*node, lane, *left)
    }
}

impl MeshTree {
    /// Has a probe search a cluster, and starts loading the id that it is likely to want.
    #[inline(always)]
    pub(super) fn search<S: Simd>(&self, simd: S, probe: &mut impl Probe, link: Link, candidates: u32) {
        let cluster = self.cluster(link);
        prefetch(self.order.as_ptr().wrapping_add(cluster.place(candidates.trailing_zeros() as usize)), 1);
        probe.search(simd, cluster, link, candidates);
    }

    /// Runs one probe to its end.
    #[inline(always)]
    pub(super) fn walk<S: Simd>(&self, simd: S, probe: &mut impl Probe) {
        let (mut stack, mut top, mut link) = (Stacks::<1>::new(), 0, self.root_link());
        loop {
            // What is read only after a first read would otherwise miss the cache in turn.
            self.prefetch(link);
            if !link.is_cluster() {
                stack.push(simd, &mut top, link, probe.measure(simd, &self.node(link).boxes));
            } else if let candidates @ 1.. = probe.sift(simd, self.cluster(link)) {
                self.search(simd, probe, link, candidates);
                if probe.limit() < 0.0 {
                    return;
                }
            }
            link = loop {
                if top == 0 {
                    return;
                }
                let key = stack.nearest(simd, top);
                let (is_within, (node, lane, left)) = (key <= last_key(probe.limit()), stack.take(top, key));
                top -= u32::from(!is_within | (left == 0));
                if is_within {
                    break self.node(node).links[lane];
                }
            };
        }
    }
}
