//! The walk that finds the items in regions. Like the other walks it knows nothing of the caller's
//! types, so it is compiled once for each instruction set, and it recurses at most 32 deep: a node
//! takes 4 of a key's 128 bits.

use std::ops::ControlFlow;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::index::{Index, SLOT_BITS};
use super::leaf::{CAPACITY, Leaf, Verdict, lanes};
use super::node::{Child, ROOT};
use super::probe::Probe;
use crate::geometry::lanes::LANES;
use crate::memory::prefetch;

/// The most probes that walk together.
pub(super) const MAX_PROBES: usize = 32;

/// The position of a probe, above the number of a node, a leaf or a slot.
pub(super) type Tagged = u32;

#[inline(always)]
pub(super) fn untagged(tagged: Tagged) -> (usize, usize) {
    ((tagged >> SLOT_BITS) as usize, tagged as usize % (1 << SLOT_BITS))
}

/// Items that a walk has found.
pub(super) struct Catch<'a> {
    pub sure: &'a [Tagged],
    /// Those that only the exact test can decide.
    pub doubtful: &'a [Tagged],
}

/// Takes items a few dozen at a time, so that reads of their values and bounds overlap.
pub(super) type Sink<'a> = &'a mut dyn FnMut(Catch) -> ControlFlow<()>;

struct Queue<const SIZE: usize> {
    tagged: [Tagged; SIZE],
    count: usize,
}

impl<const SIZE: usize> Queue<SIZE> {
    const EMPTY: Self = Self { tagged: [0; SIZE], count: 0 };

    /// Adds the numbers that a mask picks, and says whether it is time to take them. It copies `STRIDE`
    /// at a time, picked or not, so that it seldom takes a branch that cannot be foreseen.
    #[inline(always)]
    fn add<const STRIDE: usize, const N: usize>(
        &mut self,
        probe: usize,
        numbers: &[u32; N],
        mut mask: u64,
    ) -> bool {
        let mut at = self.count;
        self.count += mask.count_ones() as usize;
        loop {
            for tagged in &mut self.tagged[at..at + STRIDE] {
                *tagged = (probe as u32) << SLOT_BITS | numbers[mask.trailing_zeros() as usize % N];
                mask &= mask.wrapping_sub(1);
            }
            at += STRIDE;
            if mask == 0 {
                return self.count > SIZE - N;
            }
        }
    }

    #[inline(always)]
    fn take(&mut self) -> &[Tagged] {
        &self.tagged[..std::mem::take(&mut self.count)]
    }
}

/// Nodes or leaves that wait to be tested.
type Children = Queue<{ 2 * MAX_PROBES }>;

/// Items on their way to a sink.
pub(super) struct Net<'a> {
    sure: Queue<{ 2 * CAPACITY }>,
    doubtful: Queue<{ CAPACITY + LANES }>,
    sink: Sink<'a>,
}

impl<'a> Net<'a> {
    #[inline(always)]
    pub fn new(sink: Sink<'a>) -> Self {
        Self { sure: Queue::EMPTY, doubtful: Queue::EMPTY, sink }
    }

    #[inline(always)]
    pub fn add(&mut self, index: &Index, probe: usize, leaf: &Leaf, verdict: Verdict) -> ControlFlow<()> {
        let mut is_full = self.sure.add::<4, CAPACITY>(probe, &leaf.slots, verdict.sure);
        let doubtful = verdict.maybe & !verdict.sure;
        if doubtful != 0 {
            lanes(doubtful).for_each(|lane| index.prefetch_bounds(leaf.slots[lane]));
            is_full |= self.doubtful.add::<1, CAPACITY>(probe, &leaf.slots, doubtful);
        }
        if is_full { self.empty() } else { ControlFlow::Continue(()) }
    }

    #[inline(always)]
    pub fn empty(&mut self) -> ControlFlow<()> {
        (self.sink)(Catch { sure: self.sure.take(), doubtful: self.doubtful.take() })
    }
}

impl Index {
    /// Where walks start: the root, or its only child.
    #[inline(always)]
    pub(super) fn top(&self) -> usize {
        let (root, occupied) = (&self.nodes[ROOT], self.nodes[ROOT].head.occupied);
        match occupied.is_power_of_two().then(|| root.child(occupied.trailing_zeros() as usize)) {
            Some(Child::Node(node)) => node,
            _ => ROOT,
        }
    }

    /// Gives `sink` every item that a probe may touch.
    pub(super) fn gather(&self, probes: &[Option<Probe>], sink: Sink) -> ControlFlow<()> {
        /// How many leaves are on their way to the cache.
        const AHEAD: usize = 3;
        let mut net = Net::new(sink);
        self.reach_leaves(probes, &mut |leaves| {
            dispatch!(self.simd, simd => {
                leaves.iter().take(AHEAD).for_each(|&leaf| self.prefetch_leaf(untagged(leaf).1));
                for (at, &tagged) in leaves.iter().enumerate() {
                    self.prefetch_leaf(untagged(leaves[(at + AHEAD).min(leaves.len() - 1)]).1);
                    let (probe, leaf) = untagged(tagged);
                    if let Some(region) = &probes[probe] {
                        let leaf = &self.leaves[leaf];
                        net.add(self, probe, leaf, region.test_leaf(simd, leaf))?;
                    }
                }
                ControlFlow::Continue(())
            })
        })?;
        net.empty()
    }

    /// Gives `sink` every leaf that a probe may touch.
    pub(super) fn reach_leaves(
        &self,
        probes: &[Option<Probe>],
        sink: &mut dyn FnMut(&[Tagged]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (mut nodes, mut leaves, top) = (Children::EMPTY, Children::EMPTY, self.top() as u32);
        (0..probes.len()).for_each(|probe| _ = nodes.add::<1, 1>(probe, &[top], 1));
        dispatch!(self.simd, simd => self.descend(simd, probes, &mut nodes, &mut leaves, sink))?;
        sink(leaves.take())
    }

    /// Goes down level by level, so that the cache misses of one level overlap. It leaves `nodes` empty.
    fn descend<S: Simd>(
        &self,
        simd: S,
        probes: &[Option<Probe>],
        nodes: &mut Children,
        leaves: &mut Children,
        sink: &mut dyn FnMut(&[Tagged]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut spare = Children::EMPTY;
                let (mut nodes, mut below) = (nodes, &mut spare);
                while nodes.count > 0 {
                    for &tagged in nodes.take() {
                        let (probe, node) = untagged(tagged);
                        let (Some(region), node) = (&probes[probe], &self.nodes[node]) else { continue };
                        let touched = region.test_node(simd, node);
                        if leaves.add::<2, LANES>(probe, &node.links, (touched & node.head.leaves).into()) {
                            sink(leaves.take())?;
                        }
                        if below.add::<2, LANES>(probe, &node.links, (touched & !node.head.leaves).into()) {
                            self.descend(simd, probes, below, leaves, sink)?;
                        }
                    }
                    std::mem::swap(&mut nodes, &mut below);
                }
                ControlFlow::Continue(())
            },
        )
    }

    /// Starts loading a leaf.
    #[inline(always)]
    pub(super) fn prefetch_leaf(&self, leaf: usize) {
        prefetch(self.leaves.as_ptr().wrapping_add(leaf), size_of::<Leaf>());
    }
}
