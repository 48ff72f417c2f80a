//! Questions about the surface as it is drawn. A terrain answers them from its selected nodes, so
//! no tile is read.

use quadrel::glam::DVec3;
use quadrel::terrain::NodeId;
use quadrel::terrain::detail::Draw;
use quadrel::{Aabb, Axis, Frame, Ray, Rect};

use super::GpuScene;
use crate::stage::Subject;
use crate::viewer::rig::Obstacle;

/// A scene with its heights exaggerated.
pub struct DrawnSurface<'a> {
    pub scene: &'a GpuScene,
    pub stretch: DVec3,
}

impl Obstacle for DrawnSurface<'_> {
    fn hit(&self, ray: &Ray) -> Option<DVec3> {
        Some(self.scene.hit(&mapped(ray, |point| point / self.stretch))? * self.stretch)
    }

    fn floor(&self, point: DVec3) -> Option<f64> {
        let (survey, point) = (&self.scene.stage.survey, point / self.stretch);
        let (up, bounds) = (survey.up(), survey.bounds());
        let top = bounds.max[up.index()] + 1e-3 * bounds.size().length() + 1.0;
        let below = |height: f64| self.scene.hit(&Ray::new(up.lift(up.ground(point), height), -up.unit()));
        // Only a mesh can have one floor under another.
        let has_storeys = matches!(self.scene.stage.subject, Subject::Mesh(..));
        let storey = has_storeys.then(|| below(point[up.index()].min(top))).flatten();
        Some((storey.or_else(|| below(top))? * self.stretch)[up.index()])
    }
}

/// The same ray after an affine map.
pub fn mapped(ray: &Ray, map: impl Fn(DVec3) -> DVec3) -> Ray {
    // A long step keeps the direction's digits far from the origin.
    const STEP: f64 = 1024.0;
    let (origin, step) = (map(ray.origin), map(ray.at(STEP)) - map(ray.origin));
    Ray { max_distance: ray.max_distance * step.length() / STEP, ..Ray::new(origin, step) }
}

impl GpuScene {
    /// Whether a ray in scene space meets anything.
    pub fn is_hit(&self, ray: &Ray) -> bool {
        self.hit(ray).is_some()
    }

    fn hit(&self, ray: &Ray) -> Option<DVec3> {
        let frame = match &self.stage.subject {
            Subject::Mesh(_, tree) => return tree.first_hit(ray).map(|hit| hit.point),
            Subject::Terrain(terrain, _) => terrain.frame(),
        };
        let (mut ray, mut point) = (mapped(ray, |point| frame.scene_to_grid(point)), None);
        for draw in self.selection.draws() {
            let square = cells(frame, draw.mesh.node());
            let shaft =
                Aabb { min: square.min.extend(f32::MIN.into()), max: square.max.extend(f32::MAX.into()) };
            let Some(span) = shaft.ray_span(&ray).and_then(|_| bounds(frame, draw).ray_span(&ray)) else {
                continue;
            };
            let [from, to] = span.map(|distance| ray.at(distance).truncate());
            let track = Rect { min: from.min(to) - 1e-3, max: from.max(to) + 1e-3 };
            for triangle in
                draw.surface().filter(|triangle| triangle.bounds().ground(Axis::Z).overlaps(&track))
            {
                if let Some(hit) = triangle.hit(&ray, 0) {
                    (ray.max_distance, point) = (hit.distance, Some(hit.point));
                }
            }
        }
        point.map(|point| frame.grid_to_scene(point))
    }
}

/// The part of a node's square that lies in the grid.
pub(super) fn cells(frame: &Frame, node: NodeId) -> Rect {
    node.area().intersection(&frame.area())
}

/// In grid space.
pub(super) fn bounds(frame: &Frame, draw: &Draw) -> Aabb {
    let heights = draw.mesh.vertices().iter().map(|vertex| vertex.height);
    let [low, high] =
        heights.fold([f32::MAX, f32::MIN], |[low, high], height| [low.min(height), high.max(height)]);
    let square = cells(frame, draw.mesh.node());
    Aabb { min: square.min.extend(low.into()), max: square.max.extend(high.into()) }
}
