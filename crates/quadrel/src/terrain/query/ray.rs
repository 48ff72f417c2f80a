//! Rays and sight lines.

use std::ops::ControlFlow;

use fearless_simd::dispatch;
use glam::{DVec3, UVec2};

use super::line::{Crossing, Line};
use super::march::NODE_DOUBT;
use super::wave::{self, Outcome, Wave};
use super::{Query, beats};
use crate::memory::prefetch;
use crate::terrain::mapping::Mapping;
use crate::terrain::region::Region;
use crate::terrain::source::UpperTree;
use crate::terrain::tree::{HeightRange, Node};
use crate::terrain::{Terrain, TileId};
use crate::{Hit, Ray, Result};

/// The share of the Earth's curvature that a sight line feels, once the air has bent it.
const UNREFRACTED: f64 = 6.0 / 7.0;

/// The path of a sight line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sight {
    /// Over a curved Earth and through its air: at a distance d, the ground has dropped by
    /// 6/7 x d^2 / 2R. The same as `Flat` if the terrain's placement has no radius.
    #[default]
    Curved,
    /// Straight in scene space, as a ray is.
    Flat,
}

impl Sight {
    /// How far the ground has dropped at a distance, both in scene space.
    pub fn ground_drop(self, frame: &crate::Frame, distance: f64) -> f64 {
        let radius_m = frame.placement().earth_radius_m.filter(|_| self == Self::Curved);
        radius_m
            .map_or(0.0, |radius_m| UNREFRACTED * frame.scene_unit_m() * distance.powi(2) / (2.0 * radius_m))
    }
}

impl Terrain {
    /// Where a ray first meets the surface, from above or below. On an edge, the hit is on one of
    /// the triangles that share it; no ray passes between them.
    pub fn first_hit(&self, ray: &Ray) -> Result<Option<Hit>> {
        self.answer(&Tracer::new(self, Straight::default()), ray)
    }

    /// Whether a ray meets the surface.
    pub fn any_hit(&self, ray: &Ray) -> Result<bool> {
        self.answer(&Tracer::new(self, Straight::default()), ray)
    }

    /// Whether no surface lies between two points. Touching it at an end does not block: see
    /// [`Ray::SIGHT_MARGIN`].
    pub fn is_visible(&self, from: DVec3, to: DVec3, sight: Sight) -> Result<bool> {
        self.answer(&Tracer::new(self, Sagging::new(self, sight)), &[from, to]).map(|blocked| !blocked)
    }

    /// [`first_hit`](Self::first_hit) for many rays.
    pub fn first_hits(&self, rays: &[Ray], hits: &mut [Option<Hit>]) -> Result<()> {
        self.answer_all(&Tracer::new(self, Straight::default()), rays, hits)
    }

    /// [`any_hit`](Self::any_hit) for many rays.
    pub fn any_hits(&self, rays: &[Ray], hits: &mut [bool]) -> Result<()> {
        self.answer_all(&Tracer::new(self, Straight::default()), rays, hits)
    }

    /// [`is_visible`](Self::is_visible) for many pairs of points.
    pub fn are_visible(&self, lines: &[[DVec3; 2]], sight: Sight, visible: &mut [bool]) -> Result<()> {
        self.answer_all(&Tracer::new(self, Sagging::new(self, sight)), lines, visible)?;
        visible.iter_mut().for_each(|blocked| *blocked = !*blocked);
        Ok(())
    }
}

/// What is kept of the crossings that a line makes: the first, or just that there is one.
trait Record: Copy + Default + Send {
    const KEEPS_HIT: bool;

    /// The `t` beyond which no crossing matters; negative if none does.
    fn limit(&self, line: &Line) -> f64;

    fn add(&mut self, hit: Hit);
}

impl Record for Option<Hit> {
    const KEEPS_HIT: bool = true;

    #[inline(always)]
    fn limit(&self, line: &Line) -> f64 {
        self.as_ref().map_or(line.end, |hit| line.beyond(hit.distance))
    }

    #[inline(always)]
    fn add(&mut self, hit: Hit) {
        if beats(hit.distance, hit.triangle, self) {
            *self = Some(hit);
        }
    }
}

impl Record for bool {
    const KEEPS_HIT: bool = false;

    #[inline(always)]
    fn limit(&self, line: &Line) -> f64 {
        if *self { -1.0 } else { line.end }
    }

    #[inline(always)]
    fn add(&mut self, _: Hit) {
        *self = true;
    }
}

/// How a question becomes a line.
trait Path: Copy + Sync {
    type Question: Copy + Sync;
    type Record: Record;

    fn line(&self, grid: &Mapping, range: HeightRange, question: &Self::Question) -> Line;
}

#[derive(Clone, Copy, Default)]
struct Straight<R>(std::marker::PhantomData<fn() -> R>);

impl<R: Record> Path for Straight<R> {
    type Question = Ray;
    type Record = R;

    #[inline(always)]
    fn line(&self, grid: &Mapping, range: HeightRange, ray: &Ray) -> Line {
        Line::new(grid, range, ray, 0.0, 0.0)
    }
}

/// A sight line, which sags as seen from a flattened Earth.
#[derive(Clone, Copy)]
struct Sagging {
    /// At the middle, over the square of the line's length on the ground, in scene units.
    sag_per_area: f64,
}

impl Sagging {
    fn new(terrain: &Terrain, sight: Sight) -> Self {
        Self { sag_per_area: sight.ground_drop(terrain.frame(), 0.5) }
    }
}

impl Path for Sagging {
    type Question = [DVec3; 2];
    type Record = bool;

    #[inline(always)]
    fn line(&self, grid: &Mapping, range: HeightRange, &[from, to]: &[DVec3; 2]) -> Line {
        let chord = Ray { origin: from, direction: to - from, max_distance: 1.0 - Ray::SIGHT_MARGIN };
        let sag = (chord.direction.truncate() * self.sag_per_area).dot(chord.direction.truncate());
        Line::new(grid, range, &chord, Ray::SIGHT_MARGIN, sag)
    }
}

struct Tracer<'a, P> {
    terrain: &'a Terrain,
    path: P,
}

impl<'a, P> Tracer<'a, P> {
    fn new(terrain: &'a Terrain, path: P) -> Self {
        Self { terrain, path }
    }
}

impl<P: Path> Query for Tracer<'_, P> {
    type Question = P::Question;
    type Answer = P::Record;

    fn next_tile(
        &self,
        tree: &UpperTree,
        question: &P::Question,
        record: &P::Record,
        after: Option<TileId>,
    ) -> Result<Option<TileId>> {
        let line = self.line(question);
        next_tile(&self.terrain.grid, tree, &line, record.limit(&line), after)
    }

    fn improve(&self, region: &Region, question: &P::Question, record: &mut P::Record) {
        self.trace(region, question, None, record);
    }

    fn improve_all(&self, region: &Region, questions: &[P::Question], records: &mut [P::Record]) {
        let Terrain { grid, simd, .. } = self.terrain;
        if questions.len() < wave::FEWEST || !wave::suits(region) {
            return questions
                .iter()
                .zip(records)
                .for_each(|(question, record)| self.improve(region, question, record));
        }
        Wave::with(|wave| {
            for (questions, records) in questions.chunks(wave::MOST).zip(records.chunks_mut(wave::MOST)) {
                dispatch!(*simd, _ => self.load(wave, region, questions));
                wave.run(*simd, grid, region);
                let report = |k: usize, outcome: Outcome| {
                    prefetch(questions.as_ptr().wrapping_add(k + wave::MOST), 1);
                    match outcome {
                        Outcome::Clear => {}
                        Outcome::Crosses(hit) => records[k].add(hit),
                        Outcome::Unsure(resume) => self.trace(region, &questions[k], resume, &mut records[k]),
                    }
                };
                match P::Record::KEEPS_HIT {
                    true => wave.finish::<true>(*simd, grid, report),
                    false => wave.finish::<false>(*simd, grid, report),
                }
            }
        });
    }
}

impl<P: Path> Tracer<'_, P> {
    #[inline(always)]
    fn line(&self, question: &P::Question) -> Line {
        self.path.line(&self.terrain.grid, self.terrain.range, question)
    }

    #[inline(always)]
    fn load(&self, wave: &mut Wave, region: &Region, questions: &[P::Question]) {
        let (grid, range, path) = (self.terrain.grid, self.terrain.range, self.path);
        wave.load(
            &grid,
            region,
            questions.len(),
            #[inline(always)]
            |k| path.line(&grid, range, &questions[k]),
        );
    }

    /// Follows one line through a region, perhaps from the slab of a given cell.
    #[inline(never)]
    fn trace(&self, region: &Region, question: &P::Question, resume: Option<UVec2>, record: &mut P::Record) {
        let (grid, line) = (&self.terrain.grid, self.line(question));
        let Ok(_) = line.march(grid, region, resume, record.limit(&line), |leaf, _, limit| {
            if let Some(Crossing { t, facet, legs }) = line.cross(grid, &region.cell(leaf.place)) {
                record.add(facet.hit(grid, legs, line.distance(t)));
                *limit = limit.min(record.limit(&line));
            }
            ControlFlow::<()>::Continue(())
        });
    }
}

fn next_tile(
    grid: &Mapping,
    tree: &UpperTree,
    line: &Line,
    limit: f64,
    after: Option<TileId>,
) -> Result<Option<TileId>> {
    let (major, after) = (line.major_axis(), after.map(TileId::node));
    let rank =
        |node: Node| i64::from(node.place[1 - major]) * if line.direction[1 - major] < 0.0 { -1 } else { 1 };
    line.march(grid, tree, after.map(|node| node.cells().first), limit, |tile, range, limit| {
        let is_done =
            after.is_some_and(|after| after.place[major] == tile.place[major] && rank(tile) <= rank(after));
        let [first, last] = line.passage(tile.cells(), NODE_DOUBT * grid.slack);
        if is_done || first > *limit || !line.reaches([first, last], range, NODE_DOUBT) {
            return ControlFlow::Continue(());
        }
        ControlFlow::Break(TileId::holding(tile.cells().first))
    })
}
