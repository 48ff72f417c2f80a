//! The walks that find candidates. They know nothing of the caller's types, so each is compiled once
//! for each instruction set. They recurse at most 32 deep: a node takes 4 of a key's 128 bits.

use std::ops::ControlFlow;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, mask32x16, u32x16};

use super::block::{Block, Head};
use super::index::{Entry, Index};
use super::probe::{Gauge, Probe};
use super::shape::ROOT;
use crate::geometry::lanes::{LANES, set_bits};
use crate::memory::prefetch;

/// Takes pairs of numbers a few dozen at a time, by when what they name has reached the cache.
pub(super) type Sink<'a> = &'a mut dyn FnMut(&[[u32; 2]]) -> ControlFlow<()>;

/// The most probes that walk together.
pub(super) const MAX_PROBES: usize = 32;
const BATCH: usize = 3 * LANES;
/// The most pairs that a sink gets at once.
pub(super) const MAX_BATCH: usize = BATCH + LANES;

struct Batch {
    pairs: [[u32; 2]; MAX_BATCH],
    count: usize,
}

impl Batch {
    const EMPTY: Self = Self { pairs: [[0; 2]; MAX_BATCH], count: 0 };

    /// Adds a pair for each bit of a mask, and says whether it is time to take them.
    #[inline(always)]
    fn add(&mut self, mask: u32, pair: impl Fn(usize) -> [u32; 2]) -> bool {
        let mut count = self.count;
        for lane in set_bits(mask) {
            self.pairs[count % MAX_BATCH] = pair(lane % LANES);
            count += 1;
        }
        self.count = count;
        count >= BATCH
    }

    #[inline(always)]
    fn take(&mut self) -> &[[u32; 2]] {
        &self.pairs[..std::mem::take(&mut self.count)]
    }
}

impl Index {
    /// Gives `sink` the position of a probe and the slot of an item, for every item that it may touch.
    pub(super) fn gather(&self, probes: &[Probe], sink: Sink) -> ControlFlow<()> {
        let mut items = Batch::EMPTY;
        self.reach_leaves(probes, &mut |leaves| {
            dispatch!(self.level, simd => {
                for &[probe, leaf] in leaves {
                    let (block, head) = (&self.blocks[leaf as usize], &self.heads[leaf as usize]);
                    let touched = probes[probe as usize].touches(simd, &block.boxes) & head.occupied;
                    if items.add(touched, |lane| [probe, self.fetch(block, lane)]) {
                        sink(items.take())?;
                    }
                }
                ControlFlow::Continue(())
            })
        })?;
        sink(items.take())
    }

    /// Gives `sink` the position of a probe and a leaf, for every leaf that it may touch.
    fn reach_leaves(&self, probes: &[Probe], sink: Sink) -> ControlFlow<()> {
        const AT_ROOT: [[u32; 2]; MAX_PROBES] = {
            let (mut pairs, mut probe) = ([[0, ROOT as u32]; MAX_PROBES], 0);
            while probe < MAX_PROBES {
                pairs[probe][0] = probe as u32;
                probe += 1;
            }
            pairs
        };
        let mut leaves = Batch::EMPTY;
        dispatch!(self.level, simd => self.descend(simd, probes, &AT_ROOT[..probes.len()], &mut leaves, sink))?;
        sink(leaves.take())
    }

    /// Goes down level by level, so that the cache misses of one level overlap.
    fn descend<S: Simd>(
        &self,
        simd: S,
        probes: &[Probe],
        nodes: &[[u32; 2]],
        leaves: &mut Batch,
        sink: Sink,
    ) -> ControlFlow<()> {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut below = Batch::EMPTY;
                for &[probe, node] in nodes {
                    let (block, head) = (&self.blocks[node as usize], &self.heads[node as usize]);
                    let touched = probes[probe as usize].touches(simd, &block.boxes) & head.occupied;
                    let child = |lane: usize| {
                        self.prefetch_block(block.links[lane] as usize);
                        [probe, block.links[lane]]
                    };
                    if leaves.add(touched & u32::from(head.leaves), child) {
                        sink(leaves.take())?;
                    }
                    if below.add(touched & !u32::from(head.leaves), child) {
                        self.descend(simd, probes, below.take(), leaves, sink)?;
                    }
                }
                match below.take() {
                    [] => ControlFlow::Continue(()),
                    nodes => self.descend(simd, probes, nodes, leaves, sink),
                }
            },
        )
    }

    /// The slot in a leaf's lane, whose entry is asked for meanwhile.
    #[inline(always)]
    fn fetch(&self, leaf: &Block, lane: usize) -> u32 {
        prefetch(self.entries.as_ptr().wrapping_add(leaf.links[lane] as usize), size_of::<Entry>());
        leaf.links[lane]
    }

    #[inline(always)]
    pub(super) fn prefetch_block(&self, block: usize) {
        prefetch(self.heads.as_ptr().wrapping_add(block), size_of::<Head>());
        prefetch(self.blocks.as_ptr().wrapping_add(block), size_of::<Block>());
    }

    /// Gives `sink` the slots of every two items that may overlap, once.
    pub(super) fn gather_pairs(&self, sink: Sink) -> ControlFlow<()> {
        let mut items = Batch::EMPTY;
        let around = |block: u32| Probe::Box(self.heads[block as usize].bounds.region());
        self.reach_leaves(&[around(ROOT as u32)], &mut |all| {
            for firsts in all.chunks(MAX_PROBES) {
                let probes: [_; MAX_PROBES] =
                    std::array::from_fn(|at| around(firsts[at.min(firsts.len() - 1)][1]));
                self.reach_leaves(&probes[..firsts.len()], &mut |seconds| {
                    dispatch!(self.level, simd => {
                        for &[probe, second] in seconds {
                            let first = firsts[probe as usize][1];
                            if first <= second {
                                self.pair_leaves(simd, [first as usize, second as usize], &mut items, sink)?;
                            }
                        }
                        ControlFlow::Continue(())
                    })
                })?;
            }
            ControlFlow::Continue(())
        })?;
        sink(items.take())
    }

    #[inline(always)]
    fn pair_leaves<S: Simd>(
        &self,
        simd: S,
        [first, second]: [usize; 2],
        items: &mut Batch,
        sink: Sink,
    ) -> ControlFlow<()> {
        let (ours, theirs) = (&self.blocks[first], &self.blocks[second]);
        let mut partners = self.heads[second].occupied;
        let near = ours.boxes.overlapping(simd, &self.heads[second].bounds.region());
        for lane in set_bits(near & self.heads[first].occupied) {
            partners &= !(u32::from(first == second) << lane);
            let touched = theirs.boxes.overlapping(simd, &ours.get(lane).region()) & partners;
            if items.add(touched, |other| [self.fetch(ours, lane), self.fetch(theirs, other)]) {
                sink(items.take())?;
            }
        }
        ControlFlow::Continue(())
    }

    /// Offers items within `reach`, roughly the nearest first. Each offer returns the reach from then on.
    pub(super) fn search(&self, gauge: &Gauge, reach: f64, offer: &mut dyn FnMut(u32) -> f64) {
        let limit = gauge.cost(reach);
        dispatch!(self.level, simd => self.search_block(simd, ROOT, gauge, limit, offer));
    }

    /// Returns the new limit on costs, which is never negative.
    fn search_block<S: Simd>(
        &self,
        simd: S,
        at: usize,
        gauge: &Gauge,
        mut limit: f32,
        offer: &mut dyn FnMut(u32) -> f64,
    ) -> f32 {
        simd.vectorize(
            #[inline(always)]
            || {
                let (block, head) = (&self.blocks[at], &self.heads[at]);
                let (costs, within) = gauge.costs(simd, &block.boxes, limit);
                let within = within & head.occupied;
                if within == 0 {
                    return limit;
                }
                if head.is_leaf {
                    set_bits(within).for_each(|lane| _ = self.fetch(block, lane));
                }
                // Costs order as their bits do. With its lane in place of its last bits, the least
                // of them names the nearest lane, and is still a lower bound.
                const LANE_BITS: u32 = LANES as u32 - 1;
                let (done, numbers) =
                    (u32x16::splat(simd, u32::MAX), u32x16::from_fn(simd, |lane| lane as u32));
                let ranks = costs.abs().to_bits() & !LANE_BITS | numbers;
                let mut ranks = mask32x16::from_bitmask(simd, within.into()).select(ranks, done);
                loop {
                    let least = ranks.reduce_min();
                    if least & !LANE_BITS > limit.to_bits() {
                        return limit;
                    }
                    ranks = ranks.simd_eq(least).select(done, ranks);
                    let link = block.links[(least & LANE_BITS) as usize];
                    limit = if head.is_leaf {
                        gauge.cost(offer(link).abs())
                    } else {
                        self.search_block(simd, link as usize, gauge, limit, offer)
                    };
                }
            },
        )
    }
}
