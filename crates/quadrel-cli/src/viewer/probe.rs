//! Exact answers about the full-detail surface. They may have to read tiles, so each kind has a
//! thread of its own.

use std::sync::{Arc, mpsc};

use anyhow::Result;
use quadrel::glam::DVec3;
use quadrel::terrain::Sight;
use quadrel::{Axis, Ray};

use super::scene::Wake;
use crate::stage::{Stage, Subject};

const PROFILE_SAMPLES: usize = 400;

/// A thread that answers the latest question, and skips those that it had no time for.
pub struct Probe<Q, A> {
    questions: mpsc::Sender<Q>,
    answers: mpsc::Receiver<Result<Option<A>>>,
    asked: Option<Q>,
    answer: Option<A>,
}

impl<Q: Clone + PartialEq + Send + 'static, A: Send + 'static> Probe<Q, A> {
    pub fn start(stage: Arc<Stage>, wake: Wake, answer: fn(&Stage, &Q) -> Result<Option<A>>) -> Self {
        let ((questions, inbox), (outbox, answers)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || {
            while let Ok(first) = inbox.recv() {
                let _ = outbox.send(answer(&stage, &inbox.try_iter().last().unwrap_or(first)));
                wake();
            }
        });
        Self { questions, answers, asked: None, answer: None }
    }

    /// Asks, unless that was the last question. `None` withdraws the question and its answer.
    pub fn ask(&mut self, question: Option<Q>) {
        if question != self.asked {
            match &question {
                Some(question) => _ = self.questions.send(question.clone()),
                None => self.answer = None,
            }
            self.asked = question;
        }
    }

    /// Takes in what has been answered, and returns whether there was anything.
    pub fn receive(&mut self) -> Result<bool> {
        let Some(answer) = self.answers.try_iter().last().filter(|_| self.asked.is_some()) else {
            return Ok(false);
        };
        self.answer = None;
        self.answer = answer?;
        Ok(true)
    }

    /// The last answer, which may be to an earlier question.
    pub fn answer(&self) -> Option<&A> {
        self.answer.as_ref()
    }
}

/// Where a ray in scene space meets the surface.
pub fn pick(stage: &Stage, ray: &Ray) -> Result<Option<DVec3>> {
    let hit = match &stage.subject {
        Subject::Mesh(_, tree) => tree.first_hit(ray),
        Subject::Terrain(terrain, _) => terrain.first_hit(ray)?,
    };
    Ok(hit.map(|hit| hit.point))
}

/// The rays of one or two clicks, and how far above their ends the sight line runs.
#[derive(Clone, PartialEq)]
pub struct Clicks {
    pub rays: Vec<Ray>,
    pub lift: f64,
}

/// In scene space.
pub enum Measured {
    Start(DVec3),
    Line(Measurement),
}

pub struct Measurement {
    pub ends: [DVec3; 2],
    pub up: Axis,
    pub level_distance: f64,
    /// The topmost surface at even steps from end to end; `None` over a hole.
    pub profile: Vec<Option<DVec3>>,
    /// The sight line at the same steps, bent as it is over flat ground.
    pub sight: Vec<DVec3>,
    pub is_visible: bool,
}

impl Measurement {
    pub fn distance(&self) -> f64 {
        self.level_distance.hypot(self.rise())
    }

    pub fn rise(&self) -> f64 {
        (self.ends[1] - self.ends[0])[self.up.index()]
    }
}

pub fn measure(stage: &Stage, clicks: &Clicks) -> Result<Option<Measured>> {
    let points = clicks.rays.iter().filter_map(|ray| pick(stage, ray).transpose());
    let ends = match *points.collect::<Result<Vec<_>>>()? {
        [start] => return Ok(Some(Measured::Start(start))),
        [start, end] => [start, end],
        _ => return Ok(None),
    };
    let up = stage.survey.up();
    let [from, to] = ends.map(|end| end + up.unit() * clicks.lift);
    let shares = (0..=PROFILE_SAMPLES).map(|step| step as f64 / PROFILE_SAMPLES as f64);
    let places = Vec::from_iter(shares.clone().map(|share| up.ground(from.lerp(to, share))));
    let mut heights = vec![None; places.len()];
    let [start, end] = ends.map(|end| up.ground(end));
    let (is_visible, sag, level_distance) = match &stage.subject {
        Subject::Mesh(_, tree) => {
            tree.heights_at(&places, &mut heights);
            (tree.is_visible(from, to), 0.0, start.distance(end))
        }
        Subject::Terrain(terrain, _) => {
            terrain.heights_at(&places, &mut heights)?;
            (
                terrain.is_visible(from, to, Sight::Curved)?,
                Sight::Curved.sag(terrain.frame(), from, to),
                terrain.frame().ground_distance(start, end),
            )
        }
    };
    let profile = places.iter().zip(heights).map(|(&place, height)| Some(up.lift(place, height?))).collect();
    let sight =
        shares.map(|share| from.lerp(to, share) - up.unit() * 4.0 * sag * share * (1.0 - share)).collect();
    Ok(Some(Measured::Line(Measurement { ends, up, level_distance, profile, sight, is_visible })))
}
