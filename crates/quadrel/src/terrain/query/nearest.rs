//! The nearest point of the surface.

use glam::{DVec2, DVec3};

use super::{Query, beats};
use crate::terrain::grid::Grid;
use crate::terrain::region::Region;
use crate::terrain::source::UpperTree;
use crate::terrain::tree::{HeightRange, Node, Tree, greater};
use crate::terrain::{Terrain, TileId};
use crate::{Hit, Result};

impl Terrain {
    /// The point of the surface nearest to `point`; `None` if that is not finite, or if the terrain
    /// has no triangle.
    pub fn nearest(&self, point: DVec3) -> Result<Option<Hit>> {
        self.answer(&Nearest::new(&self.grid), &point)
    }

    /// [`nearest`](Self::nearest) for many points.
    pub fn nearest_points(&self, points: &[DVec3], hits: &mut [Option<Hit>]) -> Result<()> {
        self.answer_all(&Nearest::new(&self.grid), points, hits)
    }
}

struct Nearest<'a> {
    grid: &'a Grid,
    /// Half the sides of the box around a cell.
    half_cell: DVec2,
    /// Nodes this much farther than the best are still searched, so that rounding hides none of the triangles
    /// that tie at an edge. It is a fixed length, or all would tie as seen from very far away.
    margin: f64,
}

impl<'a> Nearest<'a> {
    fn new(grid: &'a Grid) -> Self {
        let cell = grid.to_scene.x_axis.abs() + grid.to_scene.y_axis.abs();
        Self { grid, half_cell: cell / 2.0, margin: cell.max_element() * (1e-6 + 4.0 * grid.slack) }
    }

    /// The square of a distance that no triangle of a node is nearer than.
    #[inline(always)]
    fn bound(&self, point: DVec3, node: Node, range: HeightRange) -> f64 {
        let (grid, size) = (self.grid, f64::from(1 << node.bits));
        let middle =
            grid.to_scene * ((node.place.as_dvec2() + 0.5) * size) - (point.truncate() - grid.corner);
        let [low, high] = [range.low, range.high].map(|height| f64::from(height) * grid.height_scale);
        let gaps = (middle.abs() - self.half_cell * size).extend(greater(low - point.z, point.z - high));
        gaps.max(DVec3::ZERO).length_squared()
    }

    /// The bound from which on a node cannot matter.
    fn limit(&self, point: &DVec3, best: &Option<Hit>) -> f64 {
        let unknown = if point.is_finite() { f64::INFINITY } else { 0.0 };
        best.map_or(unknown, |hit| (hit.distance + self.margin).powi(2))
    }
}

impl Query for Nearest<'_> {
    type Question = DVec3;
    type Answer = Option<Hit>;

    /// Tiles come in order of their bounds, then of their places.
    fn next_tile(
        &self,
        tree: &UpperTree,
        point: &DVec3,
        best: &Option<Hit>,
        after: Option<TileId>,
    ) -> Result<Option<TileId>> {
        let bound = |node, range| self.bound(*point, node, range);
        let rank = |node: Node, bound: f64| (bound, node.place.y, node.place.x);
        let after =
            after.map(TileId::node).map(|node| tree.range(node).map(|range| rank(node, bound(node, range))));
        let (after, mut next) = (after.transpose()?, None);
        tree.nearest_first(
            tree.root(),
            &mut self.limit(point, best),
            &bound,
            &mut |tile, distance, limit| {
                let rank = rank(tile, distance);
                if distance < *limit && Some(rank) > after && next.is_none_or(|next| rank < next) {
                    (next, *limit) = (Some(rank), limit.min(distance.next_up()));
                }
            },
        )?;
        Ok(next.map(|(_, row, column)| TileId { column, row }))
    }

    fn improve(&self, region: &Region, point: &DVec3, best: &mut Option<Hit>) {
        let (grid, place) = (self.grid, self.grid.place(point.truncate()));
        let bound = |node, range| self.bound(*point, node, range);
        let Ok(()) = region.nearest_first(
            region.root(),
            &mut self.limit(point, best),
            &bound,
            &mut |cell, _, limit| {
                for facet in region.cell(cell.place).facets() {
                    // The distance to its plane is far cheaper, and rules out most.
                    let clearance = point.z - facet.height(facet.legs(place)) * grid.height_scale;
                    if (clearance * facet.normal(grid).z).powi(2) >= *limit {
                        continue;
                    }
                    let hit = facet.triangle(grid).nearest(*point, facet.id(grid));
                    if beats(hit.distance, hit.triangle, best) {
                        *best = Some(hit);
                        *limit = self.limit(point, best);
                    }
                }
            },
        );
    }
}
