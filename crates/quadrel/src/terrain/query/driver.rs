//! Runs queries on a terrain, wherever its tiles are.
//!
//! In a batch on an opened terrain, each question parks at the next tile that it needs. The driver
//! sweeps over the terrain in bands of as many rows of tiles as the cache holds, and resumes the
//! questions of each band, tile by tile, until none is left there. Those that moved against the
//! sweep wait for the next, which runs the other way. A ray crosses rows in one direction, so two
//! sweeps finish it, and rays from one point need each tile in only one of them.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::Query;
use crate::Result;
use crate::batch::in_chunks;
use crate::terrain::TileId;
use crate::terrain::cache::Cache;
use crate::terrain::source::UpperTree;
use crate::terrain::store::{Store, Terrain};
/// The parked questions that one task resumes; they and their answers are copied to its stack.
const GROUP: usize = 512;

/// A question that waits for a tile. These sort by tile, row by row, and then by question.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Parked(u64);

impl Parked {
    const DONE: Self = Self(u64::MAX);
    /// The most questions that can be told apart.
    const LIMIT: usize = u32::MAX as usize;

    fn new(tile: Option<TileId>, question: usize) -> Self {
        tile.map_or(Self::DONE, |id| Self(u64::from(id.row << 16 | id.column) << 32 | question as u64))
    }

    fn tile(self) -> TileId {
        TileId { column: (self.0 >> 32) as u16 as u32, row: (self.0 >> 48) as u32 }
    }

    fn question(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Questions by when their turn comes.
#[derive(Default)]
struct Queues {
    /// In this sweep; sorted with the first turn last.
    ahead: Vec<Parked>,
    /// Later in this sweep, having moved on from an earlier band.
    carried: Vec<Parked>,
    now: Vec<Parked>,
    /// In the next sweep.
    behind: Vec<Parked>,
}

thread_local! {
    /// Kept between batches, so that warm ones do not allocate.
    static QUEUES: Cell<Queues> = Cell::default();
}

impl Terrain {
    #[inline]
    pub(super) fn answer<Q: Query>(&self, query: &Q, question: &Q::Question) -> Result<Q::Answer> {
        let mut answer = Q::Answer::default();
        match &self.store {
            Store::Built(region) => query.improve(region, question, &mut answer),
            Store::Opened(tree, cache) => {
                let mut last = None;
                while let Some(id) = query.next_tile(tree, question, &answer, last)? {
                    cache
                        .with_tile(id, tree, self.simd, |tile| query.improve(tile, question, &mut answer))?;
                    last = Some(id);
                }
            }
        }
        Ok(answer)
    }

    pub(super) fn answer_all<Q: Query>(
        &self,
        query: &Q,
        questions: &[Q::Question],
        answers: &mut [Q::Answer],
    ) -> Result<()> {
        self.improve_all(query, questions, answers, |answers| answers.fill(Q::Answer::default()))
    }

    /// Improves answers, each part of which is first passed to `start`.
    pub(super) fn improve_all<Q: Query>(
        &self,
        query: &Q,
        questions: &[Q::Question],
        answers: &mut [Q::Answer],
        start: impl Fn(&mut [Q::Answer]) + Sync,
    ) -> Result<()> {
        assert_eq!(questions.len(), answers.len(), "a batch needs one answer for each question");
        match &self.store {
            Store::Built(region) => {
                in_chunks(questions, answers, |questions, answers| {
                    start(answers);
                    query.improve_all(region, questions, answers);
                });
            }
            Store::Opened(tree, cache) => {
                for (questions, answers) in
                    questions.chunks(Parked::LIMIT).zip(answers.chunks_mut(Parked::LIMIT))
                {
                    start(answers);
                    let answers = Mutex::new(answers);
                    let batch = Batch { terrain: self, tree, cache, query, questions, answers };
                    let mut queues = QUEUES.take();
                    let result = batch.run(&mut queues);
                    QUEUES.set(queues);
                    result?;
                }
            }
        }
        Ok(())
    }
}

struct Batch<'a, Q: Query> {
    terrain: &'a Terrain,
    tree: &'a UpperTree,
    cache: &'a Cache,
    query: &'a Q,
    questions: &'a [Q::Question],
    answers: Mutex<&'a mut [Q::Answer]>,
}

impl<Q: Query> Batch<'_, Q> {
    fn run(&self, queues: &mut Queues) -> Result<()> {
        queues.behind.clear();
        queues.behind.resize(self.questions.len(), Parked::DONE);
        let answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let so_far: &[Q::Answer] = &answers;
        queues.behind.par_iter_mut().enumerate().with_min_len(GROUP).try_for_each(|(index, parked)| {
            let tile = self.query.next_tile(self.tree, &self.questions[index], &so_far[index], None);
            tile.map(|tile| *parked = Parked::new(tile, index))
        })?;
        drop(answers);
        queues.behind.retain(|parked| *parked != Parked::DONE);
        let band_rows =
            (self.cache.capacity() / TileId::counts(self.terrain.frame())[0] as usize).clamp(1, 1 << 16);
        queues.sweep(band_rows as u32, &|now| {
            now.par_chunk_by_mut(|a, b| a.tile() == b.tile())
                .try_for_each(|run| run.par_chunks_mut(GROUP).try_for_each(|group| self.resume(group)))
        })
    }

    /// Takes questions that wait for the same tile through it, and parks each at its next.
    fn resume(&self, group: &mut [Parked]) -> Result<()> {
        let id = group[0].tile();
        let mut questions = [self.questions[0]; GROUP];
        let mut answers = [Q::Answer::default(); GROUP];
        let (questions, answers) = (&mut questions[..group.len()], &mut answers[..group.len()]);
        let lock = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let all = lock();
        for (k, parked) in group.iter().enumerate() {
            (questions[k], answers[k]) = (self.questions[parked.question()], all[parked.question()]);
        }
        drop(all);
        let simd = self.terrain.simd;
        self.cache.with_tile(id, self.tree, simd, |tile| self.query.improve_all(tile, questions, answers))?;
        let mut all = lock();
        for (parked, answer) in group.iter().zip(&*answers) {
            all[parked.question()] = *answer;
        }
        drop(all);
        for (k, parked) in group.iter_mut().enumerate() {
            let next = self.query.next_tile(self.tree, &questions[k], &answers[k], Some(id))?;
            *parked = Parked::new(next, parked.question());
        }
        Ok(())
    }
}

impl Queues {
    /// Hands the questions in `behind` to `resume`, sorted by tile, until all are done.
    fn sweep(&mut self, band_rows: u32, resume: &dyn Fn(&mut [Parked]) -> Result<()>) -> Result<()> {
        let Self { ahead, carried, now, behind } = self;
        [&mut *ahead, carried, now].into_iter().for_each(Vec::clear);
        let mut southward = true;
        while !behind.is_empty() {
            let turn = |parked: &Parked| {
                let band = parked.tile().row / band_rows;
                if southward { band } else { !band }
            };
            std::mem::swap(ahead, behind);
            ahead.par_sort_unstable();
            if southward {
                ahead.reverse();
            }
            while let Some(band) = ahead.last().into_iter().chain(&*carried).map(turn).min() {
                now.extend(ahead.drain(ahead.partition_point(|parked| turn(parked) > band)..));
                now.extend(carried.extract_if(.., |parked| turn(parked) == band));
                while !now.is_empty() {
                    now.par_sort_unstable();
                    resume(now)?;
                    now.retain(|parked| {
                        let waits = *parked != Parked::DONE;
                        if waits && turn(parked) != band {
                            if turn(parked) > band { &mut *carried } else { &mut *behind }.push(*parked);
                        }
                        waits && turn(parked) == band
                    });
                }
            }
            southward = !southward;
        }
        Ok(())
    }
}
