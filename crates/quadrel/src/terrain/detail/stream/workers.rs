//! The threads that run loads. They are not the shared pool's, since a load may wait for a network.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::resident::{Load, Loaded};
use crate::terrain::detail::nodes::Loader;
use crate::{Error, Result};

const UNPOISONED: &str = "nothing panics under the lock";
/// How long an idle thread lets new loads lie. The system may wake it on the core of the thread that
/// submitted them, which needs about this long to finish its frame and would lose a whole time slice.
const HEAD_START: Duration = Duration::from_millis(2);

pub struct Workers(Arc<Shared>);

/// The lock is held only to move a list's entries, never during a load.
#[derive(Default)]
struct Shared {
    lists: Mutex<Lists>,
    submitted: Condvar,
    finished: Condvar,
}

#[derive(Default)]
struct Lists {
    queue: VecDeque<Load>,
    finished: Vec<(Load, Result<Loaded>)>,
    /// Whether the submitter is blocked until they are done, and so needs no head start.
    is_awaited: bool,
    closed: bool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Lists> {
        self.lists.lock().expect(UNPOISONED)
    }

    fn next(&self) -> Option<Load> {
        let idle = |lists: &mut Lists| lists.queue.is_empty() && !lists.closed;
        let is_early = |lists: &mut Lists| !lists.is_awaited && !lists.closed;
        let mut lists = self.lock();
        while idle(&mut lists) {
            lists = self.submitted.wait_while(lists, idle).expect(UNPOISONED);
            lists = self.submitted.wait_timeout_while(lists, HEAD_START, is_early).expect(UNPOISONED).0;
        }
        lists.queue.pop_front()
    }
}

impl Workers {
    pub fn start(loader: Loader, wake: Option<Arc<dyn Fn() + Send + Sync>>) -> Result<Self> {
        let (workers, loader) = (Self(Arc::default()), Arc::new(loader));
        for _ in 0..rayon::current_num_threads() {
            let (shared, loader, wake) = (workers.0.clone(), loader.clone(), wake.clone());
            let work = move || {
                wait_turn_when_woken();
                while let Some(load) = shared.next() {
                    // A source that panics must not leave anyone waiting for ever.
                    let result = catch_unwind(AssertUnwindSafe(|| load.run(&loader)))
                        .unwrap_or_else(|_| Err(Error::Source(format!("loading {load} panicked").into())));
                    shared.lock().finished.push((load, result));
                    shared.finished.notify_one();
                    wake.iter().for_each(|wake| wake());
                }
            };
            let thread = std::thread::Builder::new().name("quadrel-load".into());
            thread.spawn(work).map_err(|error| Error::Source(error.into()))?;
        }
        Ok(workers)
    }

    pub fn submit(&self, loads: Vec<Load>) {
        if !loads.is_empty() {
            self.0.lock().queue.extend(loads);
            self.0.submitted.notify_all();
        }
    }

    /// The loads that have not started, which no longer will.
    pub fn take_back(&self) -> impl Iterator<Item = Load> + use<> {
        std::mem::take(&mut self.0.lock().queue).into_iter()
    }

    pub fn finished(&self) -> Vec<(Load, Result<Loaded>)> {
        std::mem::take(&mut self.0.lock().finished)
    }

    /// Blocks until a load has finished and none waits to start. One must have been submitted.
    pub fn wait(&self) {
        let busy = |lists: &mut Lists| lists.finished.is_empty() || !lists.queue.is_empty();
        let mut lists = self.0.lock();
        lists.is_awaited = true;
        self.0.submitted.notify_all();
        self.0.finished.wait_while(lists, busy).expect(UNPOISONED).is_awaited = false;
    }
}

/// Keeps this thread from taking the core of the one that wakes it, which is drawing a frame and
/// would lose a whole time slice. Its share of the processor stays as it is.
fn wait_turn_when_woken() {
    #[cfg(target_os = "linux")]
    // SAFETY: the parameters are plain integers, and zero is the priority that this policy takes.
    unsafe {
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_BATCH, &std::mem::zeroed());
    }
}

/// Threads end after the load that they are in; nobody waits for that.
impl Drop for Workers {
    fn drop(&mut self) {
        let mut lists = self.0.lock();
        lists.queue.clear();
        lists.closed = true;
        self.0.submitted.notify_all();
    }
}
