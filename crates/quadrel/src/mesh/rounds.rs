//! Many walks at once. Each takes one step a round, so that the memory for its next step arrives
//! while the others work. A round is a few short loops without branches, each of which does one
//! part of a step for all walks, so that the processor overlaps them.

use fearless_simd::{mask32x8, prelude::*, u32x8};

use super::MeshTree;
use super::tree::Link;
use super::walk::{Probe, Stacks, last_key};
use crate::geometry::lanes::set_bits;
use crate::memory::prefetch;

/// Walks under way at once: enough to hide a cache miss, few enough to stay in the nearest cache.
const WIDTH: usize = 32;
/// Fewer walks than this are quicker one after another.
pub(super) const FEWEST: usize = 10;

/// Where the walks are.
struct Walks {
    stacks: Stacks<WIDTH>,
    tops: [u32; WIDTH],
    last_keys: [u32; WIDTH],
    /// What each visits next.
    links: [Link; WIDTH],
}

/// A bit for each walk.
#[derive(Default)]
struct Whereabouts {
    at_nodes: u32,
    at_clusters: u32,
    /// These, and those that only left a node this round.
    busy: u32,
}

impl MeshTree {
    /// Runs `count` probes. `start` sets one up, or returns false if it needs no walk.
    #[inline(always)]
    pub(super) fn walk_many<S: Simd, P: Probe + Default>(
        &self,
        simd: S,
        count: usize,
        mut start: impl FnMut(usize, &mut P) -> bool,
        mut finish: impl FnMut(usize, &P),
    ) {
        let mut probes: [P; WIDTH] = std::array::from_fn(|_| P::default());
        let walks = &mut Walks {
            stacks: Stacks::new(),
            tops: std::array::from_fn(|at| at as u32),
            last_keys: [0; WIDTH],
            links: [self.root_link(); WIDTH],
        };
        let (mut queries, mut candidates) = ([0; WIDTH], [0; WIDTH]);
        let (mut now, mut started) = (Whereabouts::default(), 0);
        while now.busy != 0 || started < count {
            for (at, query) in each(!now.busy).zip(started..count) {
                now.at_nodes |= u32::from(start(query, &mut probes[at])) << at;
                now.busy |= 1 << at;
                (queries[at], started) = (query, query + 1);
                (walks.links[at], walks.last_keys[at]) = (self.root_link(), last_key(probes[at].limit()));
            }
            for at in each(now.at_clusters) {
                prefetch(self.clusters.address(walks.links[at].position()).wrapping_add(16), 320);
            }
            for at in each(now.at_nodes) {
                let measures = probes[at].measure(simd, &self.node(walks.links[at]).boxes);
                walks.stacks.push(simd, &mut walks.tops[at], walks.links[at], measures);
            }
            let mut searching = 0;
            for at in each(now.at_clusters) {
                candidates[at] = probes[at].sift(simd, self.cluster(walks.links[at]));
                searching |= u32::from(candidates[at] != 0) << at;
            }
            for at in each(searching) {
                self.search(simd, &mut probes[at], walks.links[at], candidates[at]);
                let limit = probes[at].limit();
                walks.tops[at] = std::hint::select_unpredictable(limit < 0.0, at as u32, walks.tops[at]);
                walks.last_keys[at] = last_key(limit);
            }
            let next = self.advance(simd, walks);
            for at in each(now.busy & !next.busy) {
                finish(queries[at], &probes[at]);
            }
            now = next;
        }
    }

    /// Moves every walk on to the nearest child of its top node, or off that node if the child lies
    /// past the limit. Walks that are over take part too, which is cheaper than telling them apart.
    #[inline(always)]
    fn advance<S: Simd>(&self, simd: S, Walks { stacks, tops, last_keys, links }: &mut Walks) -> Whereabouts {
        let (mut keys, mut left, mut next) = ([0; WIDTH], [0; WIDTH], Whereabouts::default());
        for (key, &top) in keys.iter_mut().zip(&*tops) {
            *key = stacks.nearest(simd, top);
        }
        for at in 0..WIDTH {
            let (node, lane, more) = stacks.take(tops[at], keys[at]);
            (links[at], left[at]) = (self.node(node).links[lane], more);
        }
        for first in (0..WIDTH).step_by(8) {
            let eight = |row: &[u32]| u32x8::from_slice(simd, &row[first..first + 8]);
            let bits = |mask: mask32x8<S>| (mask.to_bitmask() as u32) << first;
            let busy = eight(tops).simd_ge(WIDTH as u32);
            let moves = busy & eight(&keys).simd_le(eight(last_keys));
            let pops = busy & (!moves | eight(&left).simd_eq(0));
            pops.select(eight(tops) - WIDTH as u32, eight(tops)).store_slice(&mut tops[first..first + 8]);
            next.busy |= bits(busy);
            next.at_clusters |= bits(moves);
        }
        let nodes =
            links.as_chunks().0.iter().rev().fold(0, |bits, links| bits << 16 | Link::nodes(simd, links));
        (next.at_nodes, next.at_clusters) = (next.at_clusters & nodes, next.at_clusters & !nodes);
        // A tight loop over first lines lets the misses of address translation overlap.
        for &link in &*links {
            prefetch(self.address(link), 1);
        }
        next
    }
}

/// The remainder changes nothing; it spares the bounds checks.
#[inline(always)]
fn each(walks: u32) -> impl Iterator<Item = usize> {
    set_bits(walks).map(|at| at % WIDTH)
}
