//! Many walks at once. Each takes one step a round, so that the memory for its next step arrives
//! while the others work, and steps of one kind run together, so that branches are predictable.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::MeshTree;
use super::tree::Link;
use super::walk::{Probe, Walk};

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

/// Walks by their number.
#[derive(Clone, Copy)]
struct Queue {
    walks: [u8; 2 * WIDTH],
    length: usize,
}

impl Queue {
    const EMPTY: Self = Self { walks: [0; 2 * WIDTH], length: 0 };

    #[inline(always)]
    fn push_if(&mut self, wanted: bool, walk: usize) {
        self.walks[self.length % (2 * WIDTH)] = walk as u8;
        self.length += usize::from(wanted);
    }

    #[inline(always)]
    fn get(&self, at: usize) -> usize {
        usize::from(self.walks[at % (2 * WIDTH)]) % WIDTH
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
        let (mut at_nodes, mut at_clusters, mut idle, mut started) = (Queue::EMPTY, Queue::EMPTY, Queue::EMPTY, 0);
        (0..WIDTH).for_each(|walk| idle.push_if(true, walk));
        while at_nodes.length + at_clusters.length + idle.length > 0 {
            for at in 0..std::mem::take(&mut idle.length) {
                let walk = idle.get(at);
                if let Some(query) = queries[walk].take() {
                    finish(query, &probes[walk]);
                }
                if started < count {
                    let needs_walk = start(started, &mut probes[walk]);
                    at_nodes.push_if(needs_walk, walk);
                    idle.push_if(!needs_walk, walk);
                    (queries[walk], links[walk]) = (Some(started), self.root_link());
                    started += 1;
                }
            }
            // Each queue is refilled behind the place that is being read.
            let (nodes, clusters) = (std::mem::take(&mut at_nodes.length), std::mem::replace(&mut at_clusters, Queue::EMPTY));
            macro_rules! step {
                ($walk:expr, $is_cluster:literal) => {{
                    let walk = $walk;
                    if let Some(link) = walks[walk].step(simd, self, &mut probes[walk], links[walk], $is_cluster) {
                        self.prefetch(link);
                        links[walk] = link;
                        at_nodes.push_if(!link.is_cluster(), walk);
                        at_clusters.push_if(link.is_cluster(), walk);
                    } else {
                        idle.push_if(true, walk);
                    }
                }};
            }
            for at in 0..nodes {
                step!(at_nodes.get(at), false);
            }
            for at in 0..clusters.length {
                step!(clusters.get(at), true);
            }
        }
    }
}
