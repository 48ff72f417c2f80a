//! Exact queries. Each says how to improve its answer within one region, and which tile to try
//! next; the driver does the rest, so a built and an opened terrain run the same code.
//!
//! Where several triangles are equally good, a rule on their ids picks one. So no answer depends
//! on the order in which tiles or cells are visited.

mod burial;
mod driver;
mod height;
mod line;
mod march;
mod nearest;
mod overlap;
mod ray;
mod wave;

pub use ray::Sight;

use super::TileId;
use super::region::Region;
use super::source::UpperTree;
use crate::{Hit, Result};

/// A kind of question with a small answer, which starts at its default: nothing found.
trait Query: Sync {
    type Question: Copy + Sync;
    type Answer: Copy + Default + Send + Sync;

    /// The first tile after `after` that could improve the answer. It holds a sample.
    fn next_tile(
        &self,
        tree: &UpperTree,
        question: &Self::Question,
        answer: &Self::Answer,
        after: Option<TileId>,
    ) -> Result<Option<TileId>>;

    /// Replaces the answer if the region has a better one.
    fn improve(&self, region: &Region, question: &Self::Question, answer: &mut Self::Answer);

    /// Does the same for many questions, on this thread.
    fn improve_all(&self, region: &Region, questions: &[Self::Question], answers: &mut [Self::Answer]) {
        for (question, answer) in questions.iter().zip(answers) {
            self.improve(region, question, answer);
        }
    }
}

/// Whether a find is nearer than the best so far, or as near and on a triangle of lower id.
#[inline(always)]
fn beats(distance: f64, triangle: u64, best: &Option<Hit>) -> bool {
    best.as_ref().is_none_or(|best| (distance, triangle) < (best.distance, best.triangle))
}
