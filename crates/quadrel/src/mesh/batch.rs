//! Many walks at once. Each takes one step a round, so that the memory for its next step arrives
//! while the others work, and steps of one kind run together, so that branches are predictable.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::MeshTree;
use super::tree::Link;
use super::walk::{Probe, Walk};
use crate::geometry::lanes::set_bits;

/// Walks under way at once: enough to hide a cache miss, few enough to stay in the nearest cache.
const WIDTH: usize = 16;
/// Queries that a thread takes at a time.
pub(super) const CHUNK: usize = 2048;

/// Splits a batch among the threads of the current pool.
pub(super) fn in_chunks<Q: Sync, A: Send>(
    queries: &[Q],
    answers: &mut [A],
    work: impl Fn(&[Q], &mut [A]) + Sync,
) {
    assert_eq!(queries.len(), answers.len(), "a batch needs one answer for each query");
    if queries.len() <= CHUNK {
        work(queries, answers);
    } else {
        queries.par_chunks(CHUNK).zip(answers.par_chunks_mut(CHUNK)).for_each(|(q, a)| work(q, a));
    }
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
        let mut walks: [Walk; WIDTH] = std::array::from_fn(|_| Walk::new());
        let (mut links, mut queries) = ([Link::default(); WIDTH], [None; WIDTH]);
        // A bit for each walk.
        let (mut at_nodes, mut at_clusters, mut idle, mut started) = (0, 0, u32::MAX >> (32 - WIDTH), 0);
        while at_nodes | at_clusters | idle != 0 {
            for walk in set_bits(std::mem::take(&mut idle)).map(|walk| walk % WIDTH) {
                if let Some(query) = queries[walk].take() {
                    finish(query, &probes[walk]);
                }
                if started < count {
                    let needs_walk = start(started, &mut probes[walk]);
                    at_nodes |= u32::from(needs_walk) << walk;
                    idle |= u32::from(!needs_walk) << walk;
                    (queries[walk], links[walk]) = (Some(started), self.root_link());
                    started += 1;
                }
            }
            let (mut to_clusters, mut done) = (0, 0);
            for (waiting, is_cluster) in [(at_nodes, false), (at_clusters, true)] {
                for walk in set_bits(waiting).map(|walk| walk % WIDTH) {
                    match walks[walk].step(simd, self, &mut probes[walk], links[walk], is_cluster) {
                        Some(link) => {
                            self.prefetch(link);
                            links[walk] = link;
                            to_clusters |= u32::from(link.is_cluster()) << walk;
                        }
                        None => done |= 1 << walk,
                    }
                }
            }
            (at_nodes, at_clusters) = ((at_nodes | at_clusters) & !(to_clusters | done), to_clusters);
            idle |= done;
        }
    }
}
