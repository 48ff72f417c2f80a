//! The triangles that CDLOD draws (Strugar, "Continuous Distance-Dependent Level of Detail for
//! Rendering Heightmaps", 2009): regular patches in rings that double, here with the tightest ring
//! that keeps one pixel in each view, which no engine could know beforehand.

use quadrel::geometry::Overlap;
use quadrel::glam::I64Vec2;
use quadrel::{Aabb, Camera, Heightmap, View};
use rayon::prelude::*;

use crate::meshing::{sample, triangle_error};

const PATCH_CELLS: i64 = 32;

pub struct Patch {
    /// In scene units.
    error: f64,
    bounds: Aabb,
    /// In cells.
    step: i64,
    children: Vec<Patch>,
}

impl Patch {
    pub fn root(map: &Heightmap) -> Self {
        Self::new(map, I64Vec2::ZERO, i64::from(map.frame().columns() - 1) / PATCH_CELLS)
    }

    fn new(map: &Heightmap, origin: I64Vec2, step: i64) -> Self {
        let (mut error, mut bounds) = (0.0_f64, Aabb::EMPTY);
        let square = [I64Vec2::ZERO, I64Vec2::X, I64Vec2::ONE, I64Vec2::Y];
        for cell in (0..PATCH_CELLS).flat_map(|y| (0..PATCH_CELLS).map(move |x| I64Vec2::new(x, y))) {
            let mut corners = square.map(|corner| sample(map, origin + (cell + corner) * step));
            corners.rotate_left((cell.element_sum() % 2) as usize);
            let [a, b, c, d] = corners;
            error = error.max(triangle_error(map, [a, b, c])).max(triangle_error(map, [a, c, d]));
            let points =
                corners.map(|(place, height)| map.frame().grid_to_scene(place.as_dvec2().extend(height)));
            bounds = bounds.union(&Aabb::around(points));
        }
        let child = |corner: &I64Vec2| Self::new(map, origin + corner * step * PATCH_CELLS / 2, step / 2);
        let children: Vec<_> = if step > 1 { square.par_iter().map(child).collect() } else { Vec::new() };
        let bounds = children.iter().fold(bounds, |bounds, child| bounds.union(&child.bounds));
        Self { error: error * map.frame().scene_scale().z, bounds, step, children }
    }

    pub fn triangles(&self, camera: &Camera) -> u64 {
        let (view, size) = (camera.view(), self.bounds.size().length());
        let mut reaches = std::iter::successors(Some(size * 1e-6), |reach| Some(reach * 1.05));
        let patches =
            reaches.find_map(|reach| self.patches(camera, &view, reach)).expect("the finest level is exact");
        patches * 2 * PATCH_CELLS.pow(2) as u64
    }

    /// `None` if some patch is over a pixel off.
    fn patches(&self, camera: &Camera, view: &View, reach: f64) -> Option<u64> {
        let distance = self.bounds.distance(camera.eye());
        if view.overlap(&self.bounds) == Overlap::Outside {
            Some(0)
        } else if self.step > 1 && distance < reach * self.step as f64 {
            self.children.iter().map(|child| child.patches(camera, view, reach)).sum()
        } else {
            (self.error <= camera.pixel_size(distance) + 1e-6).then_some(1)
        }
    }
}
