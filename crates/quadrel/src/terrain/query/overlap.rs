//! What lies in a rectangle, a box or a ball.

use std::ops::ControlFlow;

use glam::{DVec2, dvec3};

use crate::terrain::mapping::Mapping;
use crate::terrain::pyramid::EXACT_BITS;
use crate::terrain::region::Region;
use crate::terrain::store::Store;
use crate::terrain::tile::TILE_BITS;
use crate::terrain::tree::{HeightRange, Node, Span, Step, Tree};
use crate::terrain::{Terrain, TileId};
use crate::{Aabb, Axis, Rect, Result, Sphere, Triangle};

impl Terrain {
    /// Visits, once each and in no stated order, the triangles whose projection on the ground
    /// touches a rectangle, with their ids, until the visitor breaks. Their corners run
    /// counter-clockwise from above, the right-angled one first.
    pub fn visit_rect(&self, rect: &Rect, visit: impl FnMut(u64, Triangle) -> ControlFlow<()>) -> Result<()> {
        let near = |bounds: &Aabb| bounds.ground(Axis::Z).overlaps(rect);
        self.visit_triangles(rect, near, |triangle| triangle.touches_rect(rect, Axis::Z), visit)
    }

    /// Visits the triangles that touch a box, as [`visit_rect`](Self::visit_rect) does.
    pub fn visit_box(&self, aabb: &Aabb, visit: impl FnMut(u64, Triangle) -> ControlFlow<()>) -> Result<()> {
        let near = |bounds: &Aabb| bounds.overlaps(aabb);
        self.visit_triangles(&aabb.ground(Axis::Z), near, |triangle| triangle.touches_box(aabb), visit)
    }

    /// Visits the triangles that touch a ball, as [`visit_rect`](Self::visit_rect) does.
    pub fn visit_sphere(
        &self,
        sphere: &Sphere,
        visit: impl FnMut(u64, Triangle) -> ControlFlow<()>,
    ) -> Result<()> {
        let near = |bounds: &Aabb| bounds.distance(sphere.centre) <= sphere.radius * (1.0 + 1e-12);
        let rect = sphere.bounds().ground(Axis::Z);
        self.visit_triangles(&rect, near, |triangle| triangle.touches_sphere(sphere), visit)
    }

    /// The lowest and highest of the samples inside a rectangle or on its border; `None` if there
    /// is none. Only tiles that the border crosses are loaded.
    pub fn height_range(&self, rect: &Rect) -> Result<Option<[f64; 2]>> {
        let grid = &self.grid;
        let slack = grid.to_scene.abs() * DVec2::splat(grid.slack);
        let grown = Rect { min: rect.min - slack, max: rect.max + slack };
        let mut found = HeightRange::VOID;
        let Some(cells) = grid.cells_around(&grown).filter(|_| !rect.is_empty()) else { return Ok(None) };
        self.walk(cells, |node, range, region| {
            let bounds = grid.bounds(node, range).ground(Axis::Z);
            if found.union(range) == found || !grown.overlaps(&bounds) {
                return Step::Skip;
            }
            let is_inside = grown.contains(bounds.min) && grown.contains(bounds.max);
            match region {
                Some(region) if node.bits < EXACT_BITS => {
                    found = found.union(samples_range(
                        grid,
                        region,
                        node.cells().within(cells),
                        (!is_inside).then_some(&grown),
                    ));
                }
                _ if is_inside => found = found.union(range),
                _ => return Step::Enter,
            }
            Step::Skip
        })?;
        Ok(found.get().map(|range| range.map(|height| f64::from(height) * grid.height_scale)))
    }

    fn visit_triangles(
        &self,
        rect: &Rect,
        is_near: impl Fn(&Aabb) -> bool,
        touches: impl Fn(&Triangle) -> bool,
        mut visit: impl FnMut(u64, Triangle) -> ControlFlow<()>,
    ) -> Result<()> {
        let Some(cells) = self.grid.cells_around(rect) else { return Ok(()) };
        self.walk(cells, |node, range, region| {
            if !is_near(&self.grid.bounds(node, range)) {
                return Step::Skip;
            }
            if let (0, Some(region)) = (node.bits, region) {
                for facet in region.cell(node.place).facets() {
                    let triangle = facet.triangle(&self.grid);
                    if touches(&triangle) && visit(facet.id(&self.grid), triangle).is_break() {
                        return Step::Stop;
                    }
                }
            }
            Step::Enter
        })
    }

    /// Walks the nodes over some cells down to single cells, loading the tiles that the visitor
    /// enters. Below the tiles, it is given the node's region. It may query the terrain itself.
    fn walk(
        &self,
        cells: Span,
        mut visit: impl FnMut(Node, HeightRange, Option<&Region>) -> Step,
    ) -> Result<()> {
        match &self.store {
            Store::Built(region) => {
                walk_region(region, cells, &mut visit);
            }
            Store::Opened(tree, _) => {
                tree.descend(tree.root(), cells, &mut |node, range| {
                    let step = visit(node, range, None);
                    if step == Step::Enter
                        && node.bits == TILE_BITS
                        && let Some(tile) = self.tile(TileId::holding(node.cells().first))?
                        && walk_region(&tile.region, cells, &mut visit)
                    {
                        return Ok(Step::Stop);
                    }
                    Ok(step)
                })?;
            }
        }
        Ok(())
    }
}

/// The range of the samples of some cells of one tile, or of those of them that lie in a rectangle.
fn samples_range(grid: &Mapping, region: &Region, cells: Span, rect: Option<&Rect>) -> HeightRange {
    let ((tile, x, y), size) = (region.locate(cells.first), (cells.last - cells.first + 2).as_usizevec2());
    let mut range = HeightRange::VOID;
    for (row, heights) in (cells.first.y..).zip(&tile[y..][..size.y]) {
        let is_inside = |column: u32| {
            rect.is_none_or(|rect| {
                rect.contains(grid.scene_point(dvec3(column.into(), row.into(), 0.0)).truncate())
            })
        };
        // A rectangle holds one run of each row.
        let columns = cells.first.x..cells.last.x + 2;
        let Some(first) = columns.clone().position(is_inside) else { continue };
        let last = columns.rev().position(is_inside).map_or(first, |skipped| size.x - 1 - skipped);
        range = heights[x + first..=x + last].iter().copied().fold(range, HeightRange::with);
    }
    range
}

/// Returns whether the visitor stopped the walk.
fn walk_region(
    region: &Region,
    cells: Span,
    visit: &mut impl FnMut(Node, HeightRange, Option<&Region>) -> Step,
) -> bool {
    let cells = cells.within(region.cells);
    let Ok(stopped) =
        region.descend(region.root(), cells, &mut |node, range| Ok(visit(node, range, Some(region))));
    stopped
}
