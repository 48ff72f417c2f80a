//! The surface at a place on the ground.

use std::marker::PhantomData;

use glam::{DVec2, DVec3, UVec2};

use super::Query;
use crate::memory::prefetch;
use crate::terrain::cell::{Cell, Facet};
use crate::terrain::mapping::Mapping;
use crate::terrain::region::Region;
use crate::terrain::source::UpperTree;
use crate::terrain::tile::TILE_BITS;
use crate::terrain::tree::{Node, Span, Tree};
use crate::terrain::{Terrain, TileId};
use crate::{Ground, Result};

/// How many places ahead a batch starts loading samples.
const LOOKAHEAD: usize = 16;
/// How many places it maps to their cells at a time.
const BLOCK: usize = 256;

impl Terrain {
    /// The surface's height at a place. Where no triangle lies but a valid sample's pixel does (the
    /// outer half cell, and the rim of a hole), that sample's height.
    pub fn height_at(&self, place: DVec2) -> Result<Option<f64>> {
        self.answer(&Sounding::new(self), &place)
    }

    /// The height as [`height_at`](Self::height_at) gives it, with the normal and the triangle. On
    /// an edge, that is the triangle of highest id. A pixel is level.
    pub fn ground_at(&self, place: DVec2) -> Result<Option<Ground>> {
        self.answer(&Sounding::new(self), &place)
    }

    /// [`height_at`](Self::height_at) for many places.
    pub fn heights_at(&self, places: &[DVec2], heights: &mut [Option<f64>]) -> Result<()> {
        self.answer_all(&Sounding::new(self), places, heights)
    }

    /// [`ground_at`](Self::ground_at) for many places.
    pub fn grounds_at(&self, places: &[DVec2], grounds: &mut [Option<Ground>]) -> Result<()> {
        self.answer_all(&Sounding::new(self), places, grounds)
    }
}

/// A place in grid space, moved onto any row or column that it misses only by rounding.
#[derive(Clone, Copy)]
struct Spot {
    place: DVec2,
    /// The cells that touch it; the nearest ones, for a place on the outer rim.
    cells: Span,
}

impl Spot {
    /// `None` beyond the outer pixels.
    #[inline(always)]
    fn new(grid: &Mapping, ground: DVec2) -> Option<Self> {
        let place = grid.place(ground);
        let reach = 0.5 + grid.slack;
        if !(place.cmpge(DVec2::splat(-reach)) & place.cmple(grid.extent() + reach)).all() {
            return None;
        }
        let sample = (place + 0.5).as_ivec2().as_dvec2();
        let place = DVec2::select((place - sample).abs().cmple(DVec2::splat(grid.slack)), sample, place);
        let cell = |place: DVec2| place.as_ivec2().as_uvec2().min(grid.cells.last);
        let (first, last) = (cell(place - grid.slack), cell(place));
        Some(Self { place, cells: Span { first, last } })
    }

    /// A place in grid space, one of the `cells` near it, and whether it lies well inside that cell,
    /// as nearly all do. For those this gives what [`new`](Self::new) does, for a fraction of the work.
    #[inline(always)]
    fn in_one_cell(grid: &Mapping, cells: Span, ground: DVec2) -> (DVec2, UVec2, bool) {
        // Adding 1.5 x 2^52 leaves the nearest whole number in the lowest bits.
        const WHOLE: f64 = 1.5 * (1_u64 << 52) as f64;
        let place = grid.place(ground);
        let rounded = place - 0.5 + WHOLE;
        let cell =
            UVec2::new(rounded.x.to_bits() as u32, rounded.y.to_bits() as u32).clamp(cells.first, cells.last);
        let off_centre = (place - cell.as_ivec2().as_dvec2() - 0.5).abs();
        (place, cell, off_centre.cmplt(DVec2::splat(0.499 - grid.slack)).all())
    }

    /// The triangle of highest id under the spot in one cell, and the spot's legs on it.
    #[inline(always)]
    fn facet(&self, grid: &Mapping, cell: &Cell) -> Option<(Facet, DVec2)> {
        let under = |east: bool| {
            let facet = cell.half(east);
            let legs = facet.legs(self.place);
            let is_inside = legs.min_element() >= 0.0 && legs.element_sum() <= 1.0 + grid.slack;
            (facet.exists() && is_inside).then_some((facet, legs))
        };
        // Choosing the half by arithmetic spares a branch that no predictor could guess.
        let east = cell.half(true).legs(self.place).element_sum() <= 1.0 + grid.slack;
        under(east).or_else(|| under(false))
    }

    /// The height of a valid pixel under the spot, from among one cell's corners.
    fn pixel(&self, grid: &Mapping, cell: &Cell) -> Option<f64> {
        let within = self.place - cell.place.as_dvec2();
        let corners = [DVec2::ZERO, DVec2::X, DVec2::Y, DVec2::ONE].into_iter().zip(cell.corners);
        corners
            .rev()
            .find(|(corner, height)| {
                !height.is_nan() && (within - corner).abs().max_element() <= 0.5 + grid.slack
            })
            .map(|(_, height)| height.into())
    }
}

/// What is kept of the surface at a place.
pub(super) trait Reading: Copy + Send + Sync {
    fn on_facet(grid: &Mapping, facet: Facet, height: f64, earlier: Option<Self>) -> Self;

    fn on_pixel(height: f64) -> Self;
}

impl Reading for f64 {
    #[inline(always)]
    fn on_facet(_: &Mapping, _: Facet, height: f64, _: Option<Self>) -> Self {
        height
    }

    fn on_pixel(height: f64) -> Self {
        height
    }
}

impl Reading for Ground {
    #[inline(always)]
    fn on_facet(grid: &Mapping, facet: Facet, height: f64, earlier: Option<Self>) -> Self {
        let triangle = Some(facet.id(grid));
        let earlier = earlier.filter(|earlier| earlier.triangle > triangle);
        earlier.unwrap_or_else(|| Self { height, normal: facet.normal(grid), triangle })
    }

    fn on_pixel(height: f64) -> Self {
        Self { height, normal: DVec3::Z, triangle: None }
    }
}

pub(super) struct Sounding<'a, R>(&'a Mapping, PhantomData<fn() -> R>);

impl<'a, R: Reading> Sounding<'a, R> {
    pub fn new(terrain: &'a Terrain) -> Self {
        Self(&terrain.grid, PhantomData)
    }

    /// Takes a triangle of the cell in place of any answer so far, and a pixel in place of none.
    #[inline(always)]
    fn read(&self, spot: &Spot, cell: &Cell, answer: &mut Option<R>) {
        let grid = self.0;
        if let Some((facet, legs)) = spot.facet(grid, cell) {
            *answer = Some(R::on_facet(grid, facet, facet.height(legs) * grid.height_scale, *answer));
        } else if answer.is_none() {
            *answer = spot.pixel(grid, cell).map(|height| R::on_pixel(height * grid.height_scale));
        }
    }
}

impl<R: Reading> Query for Sounding<'_, R> {
    type Question = DVec2;
    type Answer = Option<R>;

    fn next_tile(
        &self,
        tree: &UpperTree,
        place: &DVec2,
        _: &Option<R>,
        after: Option<TileId>,
    ) -> Result<Option<TileId>> {
        let Some(spot) = Spot::new(self.0, *place) else { return Ok(None) };
        for place in spot.cells.nodes(TILE_BITS).places() {
            let is_later = after.is_none_or(|after| (place.y, place.x) > (after.row, after.column));
            if is_later && tree.range(Node { bits: TILE_BITS, place })?.get().is_some() {
                return Ok(Some(TileId { column: place.x, row: place.y }));
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn improve(&self, region: &Region, place: &DVec2, answer: &mut Option<R>) {
        let Some(spot) = Spot::new(self.0, *place) else { return };
        // Nearly every place lies in one cell, which is quicker without the loop.
        if spot.cells.first == spot.cells.last {
            return self.read(&spot, &region.cell(spot.cells.last), answer);
        }
        for place in spot.cells.within(region.cells).places() {
            self.read(&spot, &region.cell(place), answer);
        }
    }

    fn improve_all(&self, region: &Region, places: &[DVec2], answers: &mut [Option<R>]) {
        let mut spots = [(DVec2::ZERO, UVec2::ZERO, false); BLOCK];
        for (places, answers) in places.chunks(BLOCK).zip(answers.chunks_mut(BLOCK)) {
            for (spot, &place) in spots.iter_mut().zip(places) {
                *spot = Spot::in_one_cell(self.0, region.cells, place);
            }
            let spots = &spots[..places.len()];
            let fetch = |&(_, cell, _): &(_, UVec2, _)| {
                let (tile, x, y) = region.locate(cell);
                prefetch(&raw const tile[y][x], 1);
                prefetch(&raw const tile[y + 1][x], 1);
            };
            spots.iter().take(LOOKAHEAD).for_each(fetch);
            for (k, (&(place, cell, is_clear), answer)) in spots.iter().zip(answers).enumerate() {
                spots.get(k + LOOKAHEAD).into_iter().for_each(fetch);
                if is_clear {
                    let spot = Spot { place, cells: Span { first: cell, last: cell } };
                    self.read(&spot, &region.cell(cell), answer);
                } else {
                    self.improve(region, &places[k], answer);
                }
            }
        }
    }
}
