//! The nearest point of the surface.

use glam::DVec3;

use super::{Query, beats};
use crate::terrain::grid::Grid;
use crate::terrain::region::Region;
use crate::terrain::source::UpperTree;
use crate::terrain::tree::{HeightRange, Node, Tree};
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
    /// Nodes count as this much nearer than they are, so that rounding hides none of the triangles
    /// that tie at an edge. It is a fixed length, or all would tie as seen from very far away.
    margin: f64,
}

impl<'a> Nearest<'a> {
    fn new(grid: &'a Grid) -> Self {
        let cell = (grid.to_scene.x_axis.abs() + grid.to_scene.y_axis.abs()).max_element();
        Self { grid, margin: cell * (1e-6 + grid.slack) }
    }

    #[inline]
    fn bound(&self, point: DVec3, node: Node, range: HeightRange) -> f64 {
        self.grid.bounds(node, range).distance(point) - self.margin
    }
}

/// How near a node must be to matter.
fn limit(point: &DVec3, best: &Option<Hit>) -> f64 {
    best.map_or(if point.is_finite() { f64::INFINITY } else { f64::NEG_INFINITY }, |hit| hit.distance)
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
        tree.nearest_first(tree.root(), &mut limit(point, best), &bound, &mut |tile, distance, limit| {
            let rank = rank(tile, distance);
            if distance < *limit && Some(rank) > after && next.is_none_or(|next| rank < next) {
                (next, *limit) = (Some(rank), limit.min(distance.next_up()));
            }
        })?;
        Ok(next.map(|(_, row, column)| TileId { column, row }))
    }

    fn improve(&self, region: &Region, point: &DVec3, best: &mut Option<Hit>) {
        let bound = |node, range| self.bound(*point, node, range);
        let Ok(()) =
            region.nearest_first(region.root(), &mut limit(point, best), &bound, &mut |cell, _, limit| {
                for facet in region.cell(cell.place).facets() {
                    let hit = facet.triangle(self.grid).nearest(*point, facet.id(self.grid));
                    if beats(hit.distance, hit.triangle, best) {
                        (*best, *limit) = (Some(hit), hit.distance);
                    }
                }
            });
    }
}
