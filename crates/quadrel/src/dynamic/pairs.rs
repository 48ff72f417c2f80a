//! The walk that finds overlapping pairs: within each leaf, and between leaves that overlap.

use std::ops::ControlFlow;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::index::Index;
use super::leaf::{CAPACITY, Leaf, Verdict};
use super::node::ROOT;
use super::probe::Probe;
use super::walk::{MAX_PROBES, untagged};
use crate::geometry::lanes::set_bits_64;

/// Takes the slots of pairs a few dozen at a time.
type Sink<'a> = &'a mut dyn FnMut(&[[u32; 2]]) -> ControlFlow<()>;

/// Pairs on their way to a sink.
struct Pairs<'a> {
    index: &'a Index,
    slots: [[u32; 2]; 2 * CAPACITY],
    is_sure: [bool; 2 * CAPACITY],
    count: usize,
    sink: Sink<'a>,
}

impl Pairs<'_> {
    /// Pairs an item with those of a leaf that it may overlap.
    #[inline(always)]
    fn add(&mut self, slot: u32, leaf: &Leaf, verdict: Verdict) -> ControlFlow<()> {
        for lane in set_bits_64(verdict.maybe) {
            let (pair, is_sure) = ([slot, leaf.slots[lane]], verdict.sure >> lane & 1 == 1);
            if !is_sure {
                pair.into_iter().for_each(|slot| self.index.prefetch_bounds(slot));
            }
            (self.slots[self.count], self.is_sure[self.count]) = (pair, is_sure);
            self.count += 1;
        }
        if self.count > CAPACITY { self.empty() } else { ControlFlow::Continue(()) }
    }

    fn empty(&mut self) -> ControlFlow<()> {
        let mut kept = 0;
        for at in 0..std::mem::take(&mut self.count) {
            let [first, second] = self.slots[at].map(|slot| &self.index.bounds[slot as usize]);
            self.slots[kept] = self.slots[at];
            kept += usize::from(self.is_sure[at] || first.overlaps(second));
        }
        (self.sink)(&self.slots[..kept])
    }

    #[inline(always)]
    fn add_within<S: Simd>(&mut self, simd: S, leaf: &Leaf) -> ControlFlow<()> {
        // Most items touch nothing. Finding the others first spares a branch for each.
        let (mut verdicts, mut touching) = ([Verdict::default(); CAPACITY], 0);
        for lane in set_bits_64(leaf.occupied) {
            verdicts[lane] = leaf.overlapping(simd, leaf.steps(lane), lane).among((1 << lane) - 1);
            touching |= u64::from(verdicts[lane].maybe != 0) << lane;
        }
        for lane in set_bits_64(touching) {
            self.add(leaf.slots[lane], leaf, verdicts[lane])?;
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn add_between<S: Simd>(&mut self, simd: S, ours: &Leaf, theirs: &Leaf) -> ControlFlow<()> {
        let our_border = ours.overlapping(simd, ours.ruler.steps(&theirs.head.bounds), CAPACITY).maybe;
        let their_border = theirs.overlapping(simd, theirs.ruler.steps(&ours.head.bounds), CAPACITY).maybe;
        let (few, border, many) = if our_border.count_ones() <= their_border.count_ones() {
            (ours, our_border, theirs)
        } else {
            (theirs, their_border, ours)
        };
        let (mut found, mut touching) = ([0; CAPACITY], 0);
        for lane in set_bits_64(border) {
            // This box is a little larger than its item, so nothing is sure.
            let maybe = many.overlapping(simd, many.ruler.steps(&few.get(lane)), CAPACITY).maybe;
            found[lane] = maybe;
            touching |= u64::from(maybe != 0) << lane;
        }
        for lane in set_bits_64(touching) {
            self.add(few.slots[lane], many, Verdict { maybe: found[lane], sure: 0 })?;
        }
        ControlFlow::Continue(())
    }
}

impl Index {
    /// Gives `sink` every two items that overlap, once.
    pub(super) fn gather_pairs(&self, sink: Sink) -> ControlFlow<()> {
        let mut pairs = Pairs { index: self, slots: [[0; 2]; _], is_sure: [false; _], count: 0, sink };
        self.reach_leaves(&[Some(Probe::Box(self.nodes[ROOT].head.bounds))], &mut |all| {
            for firsts in all.chunks(MAX_PROBES) {
                let mut probes = [None; MAX_PROBES];
                for (probe, &first) in probes.iter_mut().zip(firsts) {
                    *probe = Some(Probe::Box(self.leaves[first as usize].head.bounds));
                    self.prefetch_leaf(first as usize);
                }
                self.reach_leaves(&probes[..firsts.len()], &mut |seconds| {
                    dispatch!(self.simd, simd => {
                        for (probe, second) in seconds.iter().copied().map(untagged) {
                            let first = firsts[probe] as usize;
                            if first == second {
                                pairs.add_within(simd, &self.leaves[first])?;
                            } else if first < second {
                                pairs.add_between(simd, &self.leaves[first], &self.leaves[second])?;
                            }
                        }
                        ControlFlow::Continue(())
                    })
                })?;
            }
            ControlFlow::Continue(())
        })?;
        pairs.empty()
    }
}
