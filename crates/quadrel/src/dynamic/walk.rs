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

/// Takes candidates a few dozen at a time, by when the entries asked for have reached the cache.
pub(super) type Sink<'a, T> = &'a mut dyn FnMut(&[T]) -> ControlFlow<()>;

const BATCH: usize = 3 * LANES;
/// The most candidates that a sink gets at once.
pub(super) const MAX_BATCH: usize = BATCH + LANES;

struct Batch<'a, T> {
    items: [T; MAX_BATCH],
    count: usize,
    sink: Sink<'a, T>,
}

impl<'a, T: Copy + Default> Batch<'a, T> {
    #[inline(always)]
    fn new(sink: Sink<'a, T>) -> Self {
        Self { items: [T::default(); _], count: 0, sink }
    }

    /// Adds a candidate for each bit of a mask.
    #[inline(always)]
    fn add(&mut self, mask: u32, candidate: impl Fn(usize) -> T) -> ControlFlow<()> {
        for lane in set_bits(mask) {
            self.items[self.count] = candidate(lane);
            self.count += 1;
        }
        if self.count >= BATCH { self.flush() } else { ControlFlow::Continue(()) }
    }

    #[inline(always)]
    fn flush(&mut self) -> ControlFlow<()> {
        (self.sink)(&self.items[..std::mem::take(&mut self.count)])
    }
}

impl Index {
    /// Gives `sink` the slot of every item that a probe may touch.
    pub(super) fn gather(&self, probe: &Probe, sink: Sink<u32>) {
        let mut batch = Batch::new(sink);
        dispatch!(self.level, simd => {
            let flow = self.leaves(simd, ROOT, probe, &mut |leaf| {
                simd.vectorize(#[inline(always)] || {
                    let block = &self.blocks[leaf];
                    let touched = probe.touches(simd, &block.boxes) & self.heads[leaf].occupied;
                    batch.add(touched, |lane| self.fetch(block, lane))
                })
            });
            if flow.is_continue() {
                let _ = batch.flush();
            }
        });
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

    fn leaves<S: Simd>(
        &self,
        simd: S,
        node: usize,
        probe: &Probe,
        visit: &mut impl FnMut(usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        simd.vectorize(
            #[inline(always)]
            || {
                let (block, head) = (&self.blocks[node], &self.heads[node]);
                let touched = probe.touches(simd, &block.boxes) & head.occupied;
                set_bits(touched).for_each(|lane| self.prefetch_block(block.links[lane] as usize));
                for lane in set_bits(touched & !u32::from(head.leaves)) {
                    self.leaves(simd, block.links[lane] as usize, probe, visit)?;
                }
                for lane in set_bits(touched & u32::from(head.leaves)) {
                    visit(block.links[lane] as usize)?;
                }
                ControlFlow::Continue(())
            },
        )
    }

    /// Gives `sink` the slots of every two items that may overlap, once.
    pub(super) fn gather_pairs(&self, sink: Sink<[u32; 2]>) {
        let mut batch = Batch::new(sink);
        dispatch!(self.level, simd => {
            let flow = self.leaves(simd, ROOT, &Probe::Box(self.heads[ROOT].bounds.region()), &mut |first| {
                self.leaves(simd, ROOT, &Probe::Box(self.heads[first].bounds.region()), &mut |second| {
                    if second < first {
                        return ControlFlow::Continue(());
                    }
                    simd.vectorize(#[inline(always)] || self.pair_leaves(simd, first, second, &mut batch))
                })
            });
            if flow.is_continue() {
                let _ = batch.flush();
            }
        });
    }

    #[inline(always)]
    fn pair_leaves<S: Simd>(
        &self,
        simd: S,
        first: usize,
        second: usize,
        batch: &mut Batch<[u32; 2]>,
    ) -> ControlFlow<()> {
        let (ours, theirs) = (&self.blocks[first], &self.blocks[second]);
        let mut partners = self.heads[second].occupied;
        for lane in set_bits(
            ours.boxes.overlapping(simd, &self.heads[second].bounds.region()) & self.heads[first].occupied,
        ) {
            partners &= !(u32::from(first == second) << lane);
            let touched = theirs.boxes.overlapping(simd, &ours.get(lane).region()) & partners;
            batch.add(touched, |other| [self.fetch(ours, lane), self.fetch(theirs, other)])?;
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
