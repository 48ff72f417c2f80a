//! Rays and sight lines.

use std::f64::consts::FRAC_PI_2;
use std::ops::ControlFlow;

use fearless_simd::dispatch;
use glam::{DVec3, UVec2};

use super::burial::Burial;
use super::line::{Crossing, Line};
use super::march::NODE_DOUBT;
use super::wave::{self, Outcome, Wave};
use super::{Query, beats};
use crate::memory::prefetch;
use crate::terrain::mapping::Mapping;
use crate::terrain::region::Region;
use crate::terrain::source::UpperTree;
use crate::terrain::tree::{HeightRange, Node, lesser};
use crate::terrain::{Frame, GroundUnit, Terrain, TileId};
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
    /// How far the middle of the line between two points hangs below their chord, all in scene space.
    pub fn sag(self, frame: &Frame, from: DVec3, to: DVec3) -> f64 {
        Sagging::new(frame, self).sag(from, to)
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

    /// Whether no surface lies between two points. Touching it at an end does not block (see
    /// [`Ray::SIGHT_MARGIN`]), but being underground there does.
    pub fn is_visible(&self, from: DVec3, to: DVec3, sight: Sight) -> Result<bool> {
        let (path, line) = (Sagging::new(self.frame(), sight), &[from, to]);
        let [first, second] = Burial::at_each_end(self, path);
        Ok(!(self.answer(&Tracer::new(self, path), line)?
            || self.answer(&first, line)?
            || self.answer(&second, line)?))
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
        let path = Sagging::new(self.frame(), sight);
        self.answer_all(&Tracer::new(self, path), lines, visible)?;
        for burial in Burial::at_each_end(self, path) {
            self.improve_all(&burial, lines, visible, |_| {})?;
        }
        visible.iter_mut().for_each(|blocked| *blocked = !*blocked);
        Ok(())
    }
}

/// What is kept of the crossings that a line makes: the first, or just that there is one.
trait Record: Copy + Default + Send + Sync {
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
pub(super) struct Sagging {
    /// At the middle, over the square of the line's length on the ground, in scene units.
    sag_per_area: f64,
    /// The latitude in a unit of y, and the cosine of that at which x has its true length. Zero and
    /// one, unless the grid is in degrees.
    radians_per_unit: f64,
    true_cosine: f64,
}

impl Sagging {
    fn new(frame: &Frame, sight: Sight) -> Self {
        let radius_m = frame.placement().earth_radius_m.filter(|_| sight == Sight::Curved);
        let radians_per_unit = match frame.placement().ground_unit {
            GroundUnit::Degree => frame.scene_scale().y.recip().to_radians(),
            GroundUnit::Length { .. } => 0.0,
        };
        Self {
            sag_per_area: radius_m
                .map_or(0.0, |radius_m| UNREFRACTED * frame.scene_unit_m() / (8.0 * radius_m)),
            radians_per_unit,
            true_cosine: cosine(frame.grid_to_scene(frame.area().centre().extend(0.0)).y * radians_per_unit),
        }
    }

    #[inline(always)]
    pub fn sag(&self, from: DVec3, to: DVec3) -> f64 {
        let mut step = (to - from).truncate();
        step.x *= cosine((from.y * 0.5 + to.y * 0.5) * self.radians_per_unit) / self.true_cosine;
        (step * self.sag_per_area).dot(step)
    }
}

/// Of a latitude, to within 1e-8 and never zero, in a way that vectorises.
#[inline(always)]
fn cosine(radians: f64) -> f64 {
    let squared = lesser(radians * radians, FRAC_PI_2 * FRAC_PI_2);
    let term = |rest: f64, divisor: f64| 1.0 - rest * squared * divisor.recip();
    term(term(term(term(term(term(1.0, 132.0), 90.0), 56.0), 30.0), 12.0), 2.0)
}

impl Path for Sagging {
    type Question = [DVec3; 2];
    type Record = bool;

    #[inline(always)]
    fn line(&self, grid: &Mapping, range: HeightRange, &[from, to]: &[DVec3; 2]) -> Line {
        let chord = Ray { origin: from, direction: to - from, max_distance: 1.0 - Ray::SIGHT_MARGIN };
        Line::new(grid, range, &chord, Ray::SIGHT_MARGIN, self.sag(from, to))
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
