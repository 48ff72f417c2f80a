//! The surface at a place on the ground.

use std::marker::PhantomData;

use glam::{DVec2, DVec3};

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
trait Reading: Copy + Send {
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

struct Sounding<'a, R>(&'a Mapping, PhantomData<fn() -> R>);

impl<'a, R: Reading> Sounding<'a, R> {
    fn new(terrain: &'a Terrain) -> Self {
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
        for (k, (place, answer)) in places.iter().zip(answers).enumerate() {
            if let Some(later) = places.get(k + LOOKAHEAD) {
                let cell = self.0.place(*later).as_uvec2().clamp(region.cells.first, region.cells.last);
                let (tile, x, y) = region.locate(cell);
                prefetch(&raw const tile[y][x], 1);
                prefetch(&raw const tile[y + 1][x], 1);
            }
            self.improve(region, place, answer);
        }
    }
}
