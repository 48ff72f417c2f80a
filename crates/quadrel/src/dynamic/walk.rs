//! The walk that finds the items in regions. Like the other walks it knows nothing of the caller's
//! types, so it is compiled once for each instruction set, and it recurses at most 32 deep: a node
//! takes 4 of a key's 128 bits.

use std::ops::ControlFlow;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::index::{Index, SLOT_BITS};
use super::leaf::{CAPACITY, Leaf, Verdict};
use super::node::{Child, ROOT};
use super::probe::Probe;
use crate::geometry::lanes::{LANES, set_bits_64};
use crate::memory::prefetch;

/// The most probes that walk together.
pub(super) const MAX_PROBES: usize = 32;

/// The position of a probe, above the number of a node or a leaf.
pub(super) type Tagged = u32;

#[inline(always)]
pub(super) fn untagged(tagged: Tagged) -> (usize, usize) {
    ((tagged >> SLOT_BITS) as usize, tagged as usize % (1 << SLOT_BITS))
}

/// The position of a probe, the slots of a leaf, and what the probe says of them.
pub(super) type Catch<'a> = (usize, &'a [u32; CAPACITY], Verdict);
pub(super) type Sink<'a> = &'a mut dyn FnMut(Catch) -> ControlFlow<()>;

/// Nodes or leaves that wait to be tested.
struct Queue {
    tagged: [Tagged; 2 * MAX_PROBES],
    count: usize,
}

impl Queue {
    const EMPTY: Self = Self { tagged: [0; _], count: 0 };

    /// Adds the links that a mask picks, and says whether it is time to take them. It copies two at a
    /// time, picked or not, so that it seldom takes a branch that cannot be foreseen.
    #[inline(always)]
    fn add(&mut self, probe: usize, links: &[u32; LANES], mut mask: u16) -> bool {
        let mut at = self.count;
        self.count += mask.count_ones() as usize;
        loop {
            for tagged in &mut self.tagged[at..at + 2] {
                *tagged = (probe as u32) << SLOT_BITS | links[mask.trailing_zeros() as usize % LANES];
                mask &= mask.wrapping_sub(1);
            }
            at += 2;
            if mask == 0 {
                return self.count > self.tagged.len() - LANES;
            }
        }
    }

    #[inline(always)]
    fn take(&mut self) -> &[Tagged] {
        &self.tagged[..std::mem::take(&mut self.count)]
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
        self.reach_leaves(probes, &mut |leaves| {
            dispatch!(self.simd, simd => {
                leaves.iter().take(AHEAD).for_each(|&leaf| self.prefetch_leaf(untagged(leaf).1));
                for (at, &tagged) in leaves.iter().enumerate() {
                    self.prefetch_leaf(untagged(leaves[(at + AHEAD).min(leaves.len() - 1)]).1);
                    let (probe, leaf) = untagged(tagged);
                    if let Some(region) = &probes[probe] {
                        let leaf = &self.leaves[leaf];
                        let verdict = region.test_leaf(simd, leaf); if verdict.maybe != 0 { sink((probe, &leaf.slots, verdict))?; }
                    }
                }
                ControlFlow::Continue(())
            })
        })
    }

    /// As [`gather`](Self::gather) for one probe, which is quicker depth first.
    pub(super) fn gather_one(&self, probe: &Probe, sink: Sink) -> ControlFlow<()> {
        dispatch!(self.simd, simd => self.gather_under(simd, self.top(), probe, sink))
    }

    fn gather_under<S: Simd>(&self, simd: S, mut at: usize, probe: &Probe, sink: Sink) -> ControlFlow<()> {
        simd.vectorize(
            #[inline(always)]
            || loop {
                let node = &self.nodes[at];
                let touched = probe.test_node(simd, node);
                let (leaves, below) = (u64::from(touched & node.head.leaves), touched & !node.head.leaves);
                set_bits_64(leaves).for_each(|lane| self.prefetch_leaf(node.links[lane] as usize));
                for lane in set_bits_64(leaves) {
                    let leaf = &self.leaves[node.links[lane] as usize];
                    sink((0, &leaf.slots, probe.test_leaf(simd, leaf)))?;
                }
                if below == 0 {
                    return ControlFlow::Continue(());
                }
                for lane in set_bits_64((below & (below - 1)).into()) {
                    self.gather_under(simd, node.links[lane] as usize, probe, sink)?;
                }
                at = node.links[below.trailing_zeros() as usize] as usize;
            },
        )
    }

    /// Gives `sink` every leaf that a probe may touch.
    pub(super) fn reach_leaves(
        &self,
        probes: &[Option<Probe>],
        sink: &mut dyn FnMut(&[Tagged]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (mut nodes, mut leaves, top) = (Queue::EMPTY, Queue::EMPTY, self.top() as u32);
        (0..probes.len()).for_each(|probe| _ = nodes.add(probe, &[top; LANES], 1));
        dispatch!(self.simd, simd => self.descend(simd, probes, &mut nodes, &mut leaves, sink))?;
        sink(leaves.take())
    }

    /// Goes down level by level, so that the cache misses of one level overlap. It leaves `nodes` empty.
    fn descend<S: Simd>(
        &self,
        simd: S,
        probes: &[Option<Probe>],
        nodes: &mut Queue,
        leaves: &mut Queue,
        sink: &mut dyn FnMut(&[Tagged]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut spare = Queue::EMPTY;
                let (mut nodes, mut below) = (nodes, &mut spare);
                while nodes.count > 0 {
                    for &tagged in nodes.take() {
                        let (probe, node) = untagged(tagged);
                        let (Some(region), node) = (&probes[probe], &self.nodes[node]) else { continue };
                        let touched = region.test_node(simd, node);
                        if leaves.add(probe, &node.links, touched & node.head.leaves) {
                            sink(leaves.take())?;
                        }
                        if below.add(probe, &node.links, touched & !node.head.leaves) {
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
