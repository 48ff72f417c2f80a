//! Sharing a batch of queries among threads.

use rayon::prelude::*;

/// Queries that a thread takes at a time.
pub(crate) const CHUNK: usize = 2048;

/// Splits a batch among the threads of the current pool.
pub(crate) fn in_chunks<Q: Sync, A: Send>(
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
