//! Decides what to load and what to drop. It is told the time, and runs nothing itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Status;
use super::resident::{Load, Loaded, Resident, Use};
use super::select::{Need, Selection};
use crate::terrain::detail::NodeId;
use crate::{Error, Result};

/// Enough to keep the loading threads busy from one frame to the next.
const MAX_LOADING: usize = 64;
/// What is on screen gives way only to a load this many times as urgent, so the two cannot take turns.
const DISPLACEMENT: f32 = 2.0;
/// The wait after a first failure. It doubles with each further one, to about half a minute.
const FIRST_RETRY: Duration = Duration::from_millis(125);
const MAX_DOUBLINGS: u32 = 8;

pub struct Schedule {
    budget: usize,
    loading: Vec<Load>,
    /// How often each load has failed in a row, and when it may run again.
    failed: HashMap<Load, (u32, Instant)>,
    updates: u64,
}

impl Schedule {
    pub fn new(budget: usize, tree: &Resident) -> Result<Self> {
        let least = tree.bytes() + Load::Children(NodeId { level: 1, column: 0, row: 0 }).max_bytes();
        if budget < least {
            let problem = format!("level of detail needs at least {least} bytes of memory, but has {budget}");
            return Err(Error::OutOfMemory(problem));
        }
        Ok(Self { budget, loading: Vec::new(), failed: HashMap::new(), updates: 0 })
    }

    /// Takes the result of a planned load, and passes on its failure.
    pub fn receive(
        &mut self,
        tree: &mut Resident,
        load: Load,
        result: Result<Loaded>,
        now: Instant,
    ) -> Result<()> {
        self.cancel(load);
        let failures = self.failed.remove(&load).map_or(0, |(failures, _)| failures);
        if result.is_err() {
            self.failed.insert(load, (failures + 1, now + FIRST_RETRY * (1 << failures.min(MAX_DOUBLINGS))));
        }
        tree.insert(load.node(), result?);
        Ok(())
    }

    /// Forgets a planned load that will not run.
    pub fn cancel(&mut self, load: Load) {
        self.loading.retain(|&other| other != load);
    }

    pub fn failures(&self, load: Load) -> u32 {
        self.failed.get(&load).map_or(0, |&(failures, _)| failures)
    }

    /// Makes room for the most urgent loads of a selection just made, and returns them in order.
    pub fn plan(&mut self, tree: &mut Resident, selection: &Selection, now: Instant) -> (Vec<Load>, Status) {
        self.updates += 1;
        for &Need { load, slot, urgency } in selection.used.iter().chain(&selection.missing) {
            tree.mark(slot, load, Use { update: self.updates, urgency });
        }
        // A load that has not been wanted for the longest wait starts afresh.
        self.failed.retain(|_, (_, due)| now < *due + FIRST_RETRY * (2 << MAX_DOUBLINGS));
        let mut status = Status { budget_bytes: self.budget, ..Status::default() };
        let mut set_aside: usize = self.loading.iter().map(|load| load.max_bytes()).sum();
        let (mut planned, mut droppable) = (Vec::new(), None);
        'needs: for &Need { load, urgency, .. } in &selection.missing {
            if self.loading.len() == MAX_LOADING {
                break;
            }
            if let Some(&(_, due)) = self.failed.get(&load).filter(|(_, due)| *due > now) {
                status.retry_in = Some(status.retry_in.unwrap_or(Duration::MAX).min(due - now));
                continue;
            }
            if self.loading.contains(&load) {
                continue;
            }
            while tree.bytes() + set_aside + load.max_bytes() > self.budget {
                // Loads take less than is set aside for them, so nothing in use goes until they are in.
                let gives_way = |(used, _): &mut (Use, Load)| {
                    used.update < self.updates
                        || self.loading.is_empty() && used.urgency * DISPLACEMENT < urgency
                };
                let Some((used, victim)) =
                    droppable.get_or_insert_with(|| tree.droppable()).pop_if(gives_way)
                else {
                    status.short_of_memory = self.loading.is_empty();
                    break 'needs;
                };
                tree.remove(victim);
                if used.update == self.updates {
                    // The selection draws what is gone, so it must be made again even if nothing loads.
                    status.retry_in = Some(Duration::ZERO);
                }
            }
            set_aside += load.max_bytes();
            self.loading.push(load);
            planned.push(load);
        }
        (planned, Status { loading: self.loading.len(), bytes: tree.bytes() + set_aside, ..status })
    }
}
