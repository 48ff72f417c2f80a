//! The walk that offers items from the nearest on, for first hits and nearest neighbours.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, mask32x16, u32x16};

use super::index::Index;
use super::leaf::{CAPACITY, Leaf};
use super::node::Child;
use super::probe::Gauge;
use crate::geometry::lanes::{LANES, set_bits_64};

/// Takes a slot and returns the reach from then on.
type Offer<'a> = &'a mut dyn FnMut(u32) -> f64;

/// Costs order as their bits do. With its lane in place of these bits, the least of them names the
/// nearest lane, and is still a lower bound.
const LANE_BITS: u32 = CAPACITY as u32 - 1;
/// The rank of a lane that is out of reach or has had its turn.
const DONE: u32 = u32::MAX;
/// How many items' exact bounds are on their way to the cache.
const AHEAD: usize = 8;

#[inline(always)]
fn ranks<S: Simd>(simd: S, costs: f32x16<S>, within: u16, first: usize) -> u32x16<S> {
    let ranks =
        costs.abs().to_bits() & !LANE_BITS | (u32x16::from_fn(simd, |lane| lane as u32) + first as u32);
    mask32x16::from_bitmask(simd, within.into()).select(ranks, u32x16::splat(simd, DONE))
}

/// Takes the least rank out.
#[inline(always)]
fn take_least<S: Simd, const N: usize>(simd: S, ranks: &mut [u32x16<S>; N]) -> u32 {
    let mut least = ranks[0];
    for &ranks in &ranks[1..] {
        least = least.min(ranks);
    }
    let least = least.reduce_min();
    for ranks in ranks {
        *ranks = ranks.simd_eq(least).select(u32x16::splat(simd, DONE), *ranks);
    }
    least
}

/// The lane that a rank names, if its cost is within a limit.
#[inline(always)]
fn lane_within(rank: u32, limit: f32) -> Option<usize> {
    (rank & !LANE_BITS <= limit.to_bits()).then_some((rank & LANE_BITS) as usize)
}

impl Index {
    /// Offers items within `reach`, roughly the nearest first.
    pub(super) fn search(&self, gauge: &Gauge, reach: f64, offer: Offer) {
        let limit = gauge.cost(reach);
        dispatch!(self.simd, simd => self.search_node(simd, self.top(), gauge, limit, offer));
    }

    /// Returns the new limit on costs, which is never negative.
    fn search_node<S: Simd>(&self, simd: S, node: usize, gauge: &Gauge, mut limit: f32, offer: Offer) -> f32 {
        simd.vectorize(
            #[inline(always)]
            || {
                let node = &self.nodes[node];
                node.prefetch_links();
                let (costs, within) = gauge.costs(simd, &node.boxes, limit);
                let within = within & node.head.occupied;
                if within == 0 {
                    return limit;
                }
                if within.is_power_of_two()
                    && let Child::Node(below) = node.child(within.trailing_zeros() as usize)
                {
                    return self.search_node(simd, below, gauge, limit, offer);
                }
                let mut ranks = [ranks(simd, costs, within, 0)];
                let mut next = take_least(simd, &mut ranks);
                while let Some(lane) = lane_within(next, limit) {
                    next = take_least(simd, &mut ranks);
                    limit = match node.child(lane) {
                        Child::Node(node) => self.search_node(simd, node, gauge, limit, offer),
                        Child::Leaf(leaf) => {
                            self.prefetch_leaf(leaf);
                            if let Some(Child::Leaf(leaf)) =
                                lane_within(next, limit).map(|lane| node.child(lane))
                            {
                                self.prefetch_leaf(leaf);
                            }
                            self.search_leaf(simd, &self.leaves[leaf], gauge, limit, offer)
                        }
                    };
                }
                limit
            },
        )
    }

    #[inline(always)]
    fn search_leaf<S: Simd>(&self, simd: S, leaf: &Leaf, gauge: &Gauge, mut limit: f32, offer: Offer) -> f32 {
        let (mut costs, mut within) = ([[0.0; LANES]; CAPACITY / LANES], 0);
        for first in leaf.groups_in_use() {
            let group = gauge.costs(simd, &leaf.boxes(simd, first, 0.0), limit);
            group.0.store_array(&mut costs[first / LANES]);
            within |= u64::from(group.1) << first;
        }
        within &= leaf.occupied;
        if within.count_ones() <= 1 {
            return set_bits_64(within)
                .next()
                .map_or(limit, |lane| gauge.cost(offer(leaf.slots[lane]).abs()));
        }
        let mut all = [u32x16::splat(simd, DONE); CAPACITY / LANES];
        for (group, costs) in costs.iter().enumerate() {
            let first = group * LANES;
            all[group] = ranks(simd, f32x16::load_array_ref(simd, costs), (within >> first) as u16, first);
        }
        loop {
            let mut nearest = [DONE; AHEAD];
            for rank in &mut nearest {
                *rank = take_least(simd, &mut all);
                let Some(lane) = lane_within(*rank, limit) else { break };
                self.prefetch_bounds(leaf.slots[lane]);
            }
            for rank in nearest {
                let Some(lane) = lane_within(rank, limit) else { return limit };
                limit = gauge.cost(offer(leaf.slots[lane]).abs());
            }
        }
    }
}
