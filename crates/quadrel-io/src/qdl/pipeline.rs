//! Parallel work whose results are taken in order, so that threads change no byte of a file.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::Result;

/// How many results a thread may be ahead of the oldest one that is not finished.
const LEAD: usize = 3;
/// About the most that a thread holds at once, with its results that wait, beside its window.
pub(super) const THREAD_BYTES: u64 = 3 << 20;

/// The current rayon pool's threads, or as many as have room with `bytes` each.
pub(super) fn threads_within(memory_bytes: u64, bytes: u64) -> usize {
    (memory_bytes / bytes).clamp(1, rayon::current_num_threads() as u64) as usize
}

struct Shared<I, R, C> {
    items: I,
    /// The number of results taken, which is the place of the first in `waiting`.
    taken: usize,
    waiting: VecDeque<Option<Result<R>>>,
    take: C,
    outcome: Result<()>,
    stopped: bool,
}

/// Calls `work` on each item from several threads, each with a state of its own, and `take` on the
/// results in the items' order. The first error in that order ends it.
///
/// The threads are not rayon's: these wait for each other, and one that took up another's job
/// while its own called into rayon would wait for itself.
pub(super) fn in_order<T, R: Send, W: Default>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut W, T) -> Result<R> + Sync,
    take: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let progress = Shared {
        items: items.fuse(),
        taken: 0,
        waiting: VecDeque::new(),
        take,
        outcome: Ok(()),
        stopped: false,
    };
    let (progress, changed) = (Mutex::new(progress), Condvar::new());
    let run = || {
        let _alarm = OnDrop(|| {
            if std::thread::panicking() {
                lock(&progress).stopped = true;
                changed.notify_all();
            }
        });
        let mut state = W::default();
        loop {
            let far_ahead =
                |shared: &mut Shared<_, _, _>| !shared.stopped && shared.waiting.len() >= LEAD * threads;
            let mut shared =
                changed.wait_while(lock(&progress), far_ahead).unwrap_or_else(PoisonError::into_inner);
            let Some(item) = (!shared.stopped).then(|| shared.items.next()).flatten() else { return };
            let place = shared.taken + shared.waiting.len();
            shared.waiting.push_back(None);
            drop(shared);

            let result = work(&mut state, item);

            let shared = &mut *lock(&progress);
            shared.waiting[place - shared.taken] = Some(result);
            while !shared.stopped
                && let Some(result) = shared.waiting.pop_front_if(|result| result.is_some()).flatten()
            {
                shared.taken += 1;
                shared.outcome = result.and_then(&mut shared.take);
                shared.stopped = shared.outcome.is_err();
            }
            changed.notify_all();
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // The work gets done by however many threads start.
            let _ = std::thread::Builder::new().spawn_scoped(scope, run);
        }
        run();
    });
    progress.into_inner().unwrap_or_else(PoisonError::into_inner).outcome
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
