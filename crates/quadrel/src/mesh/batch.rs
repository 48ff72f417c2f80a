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
const CHUNK: usize = 2048;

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

/// The walks that wait for a node, for a cluster, and for their answer to be taken.
struct Queues {
    walks: [[u8; WIDTH]; 3],
    lengths: [usize; 3],
}

impl Queues {
    const EMPTY: Self = Self { walks: [[0; WIDTH]; 3], lengths: [0; 3] };
    const NODE: usize = 0;
    const CLUSTER: usize = 1;
    const DONE: usize = 2;

    #[inline(always)]
    fn push(&mut self, queue: usize, walk: usize) {
        self.walks[queue][self.lengths[queue] % WIDTH] = walk as u8;
        self.lengths[queue] += 1;
    }

    #[inline(always)]
    fn walks(&self, queue: usize) -> impl Iterator<Item = usize> {
        self.walks[queue][..self.lengths[queue]].iter().map(|&walk| usize::from(walk) % WIDTH)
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
        let (mut waiting, mut started) = (Queues::EMPTY, 0);
        (0..WIDTH).for_each(|walk| waiting.push(Queues::DONE, walk));
        while waiting.lengths != [0; 3] {
            let mut round = std::mem::replace(&mut waiting, Queues::EMPTY);
            for at in 0..round.lengths[Queues::DONE] {
                let walk = usize::from(round.walks[Queues::DONE][at]) % WIDTH;
                if let Some(query) = queries[walk].take() {
                    finish(query, &probes[walk]);
                }
                if started < count {
                    let queue = if start(started, &mut probes[walk]) { Queues::NODE } else { Queues::DONE };
                    if queue == Queues::NODE { &mut round } else { &mut waiting }.push(queue, walk);
                    (queries[walk], links[walk]) = (Some(started), self.root_link());
                    started += 1;
                }
            }
            for walk in round.walks(Queues::NODE) {
                walks[walk].enter(simd, self, links[walk], &probes[walk]);
            }
            for walk in round.walks(Queues::CLUSTER) {
                probes[walk].search(simd, self.cluster(links[walk]), links[walk]);
            }
            for queue in [Queues::NODE, Queues::CLUSTER] {
                for walk in round.walks(queue) {
                    let Some(link) = walks[walk].next(simd, self, probes[walk].limit()) else {
                        waiting.push(Queues::DONE, walk);
                        continue;
                    };
                    self.prefetch(link);
                    links[walk] = link;
                    waiting.push(usize::from(link.is_cluster()), walk);
                }
            }
        }
    }
}
