//! The nearest point of the surface.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use glam::{DVec2, DVec3, UVec2};

use super::{Query, beats};
use crate::terrain::mapping::Mapping;
use crate::terrain::region::Region;
use crate::terrain::shell::{ROUNDING, Shell};
use crate::terrain::source::UpperTree;
use crate::terrain::tile::TILE_BITS;
use crate::terrain::tree::{Node, Tree, greater, lesser};
use crate::terrain::{Terrain, TileId};
use crate::{Hit, Result};

impl Terrain {
    /// The point of the surface nearest to `point`; `None` if that is not finite, or if the terrain
    /// has no triangle.
    pub fn nearest(&self, point: DVec3) -> Result<Option<Hit>> {
        self.answer(&Nearest::new(self), &point)
    }

    /// [`nearest`](Self::nearest) for many points.
    pub fn nearest_points(&self, points: &[DVec3], hits: &mut [Option<Hit>]) -> Result<()> {
        self.answer_all(&Nearest::new(self), points, hits)
    }
}

struct Nearest<'a> {
    grid: &'a Mapping,
    simd: Level,
    /// A cell's sides; less, if they are not at right angles, so that no distance is overstated.
    cell: DVec2,
    /// From a slope in grid space to one in the scene.
    slope_scale: DVec2,
    /// Nodes this much farther than the best are still searched, so that rounding hides none of the triangles
    /// that tie at an edge. It is a fixed length, or all would tie as seen from very far away.
    margin: f64,
}

impl<'a> Nearest<'a> {
    fn new(terrain: &'a Terrain) -> Self {
        let (grid, sides) = (&terrain.grid, terrain.frame().cell_size());
        let skew = (grid.to_scene.x_axis / sides.x).dot(grid.to_scene.y_axis / sides.y).abs();
        let (cell, margin) =
            (sides * (1.0 - skew).max(1e-20).sqrt(), sides.element_sum() * (1e-6 + 4.0 * grid.slack));
        Self { grid, simd: terrain.simd, cell, slope_scale: grid.height_scale / cell, margin }
    }

    /// For each of a node's children, as [`Tree::children`] lays them out, the square of a distance that
    /// nothing in its shell is nearer than; infinite if it is void. The point is in grid space.
    ///
    /// The square of a place's distance is `offset^2 + clearance^2`, and for any `pull` the second is at
    /// least `2 * pull * clearance - pull^2`. That is linear in the offset, so clamping finds the least
    /// of the sum. It is the true least if `pull` is the clearance there, which one round nearly finds.
    #[inline(always)]
    fn bounds<T: Tree>(
        &self,
        tree: &T,
        point: DVec3,
        node: Node,
        bounds: &mut [f64; 16],
    ) -> Result<(), T::Error> {
        const COLUMNS: [f64; 16] = [0., 1., 2., 3., 0., 1., 2., 3., 0., 1., 2., 3., 0., 1., 2., 3.];
        const ROWS: [f64; 16] = [0., 0., 0., 0., 1., 1., 1., 1., 2., 2., 2., 2., 3., 3., 3., 3.];
        let (children, side) = (tree.children(node)?, f64::from(1 << (node.bits - T::FAN_BITS)) * self.cell);
        let (first, scale) =
            ((node.cells().first.as_dvec2() - point.truncate()) * self.cell, self.grid.height_scale);
        // Short loops over arrays become SIMD code in which few instructions wait for others.
        let [x, y, east, south, over_top, over_bottom, pulls, rises] = &mut [[0.0; 16]; 8];
        for k in 0..16 {
            let (shell, corner) = (children.get(k), first + DVec2::new(COLUMNS[k], ROWS[k]) * side);
            let slope = shell.slope.as_dvec2() * self.slope_scale;
            ([x[k], y[k]], [east[k], south[k]]) = (corner.into(), slope.into());
            over_top[k] = (point.z - f64::from(shell.top)) * scale + slope.dot(corner + 0.5 * side);
            over_bottom[k] = over_top[k] + f64::from(shell.thickness) * scale;
        }
        let (x, y, east, south) = (&*x, &*y, &*east, &*south);
        let slope = |k: usize| DVec2::new(east[k], south[k]);
        let clearance =
            |k: usize, rise: f64| greater(over_top[k] - rise, 0.0) + lesser(over_bottom[k] - rise, 0.0);
        let offset = |k: usize, pull: f64| {
            let clamp = |free: f64, least: f64, side: f64| lesser(greater(free, least), least + side);
            DVec2::new(clamp(east[k] * pull, x[k], side.x), clamp(south[k] * pull, y[k], side.y))
        };
        for (k, pull) in pulls.iter_mut().enumerate() {
            *pull = clearance(k, 0.0) / (1.0 + slope(k).length_squared());
        }
        for k in 0..16 {
            rises[k] = slope(k).dot(offset(k, pulls[k]));
            pulls[k] = clearance(k, rises[k]);
        }
        for k in 0..16 {
            let offset = offset(k, pulls[k]);
            bounds[k] =
                offset.length_squared() + pulls[k] * (pulls[k] - 2.0 * (slope(k).dot(offset) - rises[k]));
        }
        Ok(())
    }

    /// Visits the leaves under `root` whose bound is below `limit`, the nearer children of each node
    /// first. The visitor gets each leaf with its bound, and returns the limit from then on.
    fn search<T: Tree>(
        &self,
        tree: &T,
        point: DVec3,
        root: Node,
        limit: f64,
        visit: &mut dyn FnMut(Node, f64) -> f64,
    ) -> Result<(), T::Error> {
        dispatch!(self.simd, simd => self.search_with(simd, tree, point, root, limit, visit))
    }

    #[inline(always)]
    fn search_with<S: Simd, T: Tree>(
        &self,
        simd: S,
        tree: &T,
        point: DVec3,
        root: Node,
        mut limit: f64,
        visit: &mut dyn FnMut(Node, f64) -> f64,
    ) -> Result<(), T::Error> {
        // For each level, the bounds of the node's children; infinite for those that are done.
        let (mut stack, mut node, mut is_new) = ([[0.0; 16]; 17], root, true);
        while node.bits <= root.bits {
            let bounds = &mut stack[((node.bits - T::LEAF_BITS) / T::FAN_BITS) as usize];
            if std::mem::take(&mut is_new) {
                self.bounds(tree, point, node, bounds)?;
            }
            let (first, second) =
                (f64x8::from_slice(simd, &bounds[..8]), f64x8::from_slice(simd, &bounds[8..]));
            let least = first.min(second).reduce_min();
            if least < limit {
                let k = (first.simd_eq(least).to_bitmask() | second.simd_eq(least).to_bitmask() << 8)
                    .trailing_zeros()
                    % 16;
                bounds[k as usize] = f64::INFINITY;
                let child = Node {
                    bits: node.bits - T::FAN_BITS,
                    place: (node.place << T::FAN_BITS) + UVec2::new(k % 4, k / 4),
                };
                if child.bits == T::LEAF_BITS {
                    limit = visit(child, least);
                } else {
                    (node, is_new) = (child, true);
                }
            } else {
                node = Node { bits: node.bits + T::FAN_BITS, place: node.place >> T::FAN_BITS };
            }
        }
        Ok(())
    }

    /// A point in grid space.
    fn locate(&self, point: DVec3) -> DVec3 {
        self.grid.place(point.truncate()).extend(point.z * self.grid.inverse_height_scale)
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
        let located = self.locate(*point);
        let rank = |node: Node, bound: f64| (bound, node.place.y, node.place.x);
        let own_rank = |tile: Node| {
            let (parent, mut bounds) = (Node { bits: TILE_BITS + 1, place: tile.place >> 1 }, [0.0; 16]);
            let within = tile.place % 2;
            self.bounds(tree, located, parent, &mut bounds)
                .map(|()| rank(tile, bounds[(4 * within.y + within.x) as usize]))
        };
        let (after, mut next) = (after.map(TileId::node).map(own_rank).transpose()?, None);
        // A root that is a single tile is searched as the child of a larger node.
        let root = Node { bits: tree.root().bits.max(TILE_BITS + 1), ..tree.root() };
        // Rounding can put a tile's bound below its parent's, and a tile that is passed over now would
        // never get its turn.
        let Shell { thickness, .. } = tree.shell(tree.root())?;
        let slop = self.margin + 2.0 * f64::from(ROUNDING * thickness) * self.grid.height_scale;
        let mut limit = self.limit(point, best);
        self.search(tree, located, root, limit, &mut |tile, bound| {
            let rank = rank(tile, bound);
            if Some(rank) > after && next.is_none_or(|next| rank < next) {
                (next, limit) =
                    (Some(rank), limit.min((bound.max(0.0).sqrt() * (1.0 + 1e-14) + slop).powi(2)));
            }
            limit
        })?;
        Ok(next.map(|(_, row, column)| TileId { column, row }))
    }

    fn improve(&self, region: &Region, point: &DVec3, best: &mut Option<Hit>) {
        let (grid, located, mut limit) = (self.grid, self.locate(*point), self.limit(point, best));
        let Ok(()) = self.search(region, located, region.root(), limit, &mut |leaf, _| {
            for facet in region.cell(leaf.place).facets() {
                // The distance to its plane is far cheaper, and rules out many.
                let clearance =
                    (located.z - facet.height(facet.legs(located.truncate()))) * grid.height_scale;
                if clearance * clearance < limit * (1.0 + (facet.rise * self.slope_scale).length_squared()) {
                    let hit = facet.triangle(grid).nearest(*point, facet.id(grid));
                    if beats(hit.distance, hit.triangle, best) {
                        *best = Some(hit);
                        limit = self.limit(point, best);
                    }
                }
            }
            limit
        });
    }
}
