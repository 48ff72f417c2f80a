//! Questions about the surface as it is drawn. A terrain answers them from its selected nodes, so
//! no tile is read.

use std::collections::BTreeMap;

use quadrel::glam::{DVec2, DVec3};
use quadrel::mesh::{DrawList, Quad};
use quadrel::terrain::detail::{Draw, NodeId};
use quadrel::{Aabb, Axis, Frame, Ray, Rect, Triangle};

use super::Scene;
use crate::stage::Subject;
use crate::viewer::rig::Surface;

/// A leaf shows no more triangles than this.
const MOST_LEAF_TRIANGLES: usize = 20_000;

/// A scene with its heights exaggerated.
pub struct DrawnSurface<'a> {
    pub scene: &'a Scene,
    pub stretch: DVec3,
}

/// A leaf of a mesh's tree, or a terrain's selected node, in scene space.
pub struct Leaf {
    pub depth: u32,
    pub triangle_count: usize,
    pub triangles: Vec<Triangle>,
    /// In the order of [`Aabb::corners`].
    pub corners: [DVec3; 8],
}

/// A square of the quadtree, on the ground of scene space.
pub struct Square {
    pub corners: [DVec2; 4],
    pub is_kept: bool,
}

impl Surface for DrawnSurface<'_> {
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

impl Scene {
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
                triangles(draw).filter(|triangle| triangle.bounds().ground(Axis::Z).overlaps(&track))
            {
                if let Some(hit) = triangle.hit(&ray, 0) {
                    (ray.max_distance, point) = (hit.distance, Some(hit.point));
                }
            }
        }
        point.map(|point| frame.grid_to_scene(point))
    }

    /// The leaf whose square holds a point of scene space.
    pub fn leaf_at(&self, point: DVec3) -> Option<Leaf> {
        match &self.stage.subject {
            Subject::Mesh(scene, tree) => {
                let quad = tree.leaf_at(tree.up().ground(point))?;
                let ids = quad.triangles().iter().take(MOST_LEAF_TRIANGLES);
                Some(Leaf {
                    depth: quad.depth(),
                    triangle_count: quad.triangles().len(),
                    triangles: ids.map(|&id| scene.mesh.triangle(id.into())).collect(),
                    corners: quad.bounds().corners(),
                })
            }
            Subject::Terrain(terrain, _) => {
                let frame = terrain.frame();
                let place = frame.scene_to_grid(point).truncate();
                let draw = self.seen().find(|draw| cells(frame, draw.mesh.node()).contains(place))?;
                let to_scene = |point| frame.grid_to_scene(point);
                let triangles =
                    Vec::from_iter(triangles(draw).map(|triangle| Triangle(triangle.0.map(to_scene))));
                Some(Leaf {
                    depth: NodeId::root(frame).level - draw.mesh.node().level,
                    triangle_count: triangles.len(),
                    triangles,
                    corners: bounds(frame, draw).corners().map(to_scene),
                })
            }
        }
    }

    /// The undivided squares, where those narrower than `least_side` are shown as their parent.
    pub fn squares(&self, least_side: f64) -> Vec<Square> {
        match &self.stage.subject {
            Subject::Mesh(_, tree) => {
                let mut squares = Vec::new();
                self.lists
                    .iter()
                    .take(1)
                    .for_each(|kept| add_quads(tree.root(), kept, least_side, &mut squares));
                squares
            }
            Subject::Terrain(terrain, _) => self.node_squares(terrain.frame(), least_side),
        }
    }

    fn node_squares(&self, frame: &Frame, least_side: f64) -> Vec<Square> {
        let (root, cell) = (NodeId::root(frame), frame.cell_size().min_element());
        let least_level = ((least_side / cell).log2().ceil() as u32).min(root.level);
        // True for a kept node, and false for one that is divided.
        let mut nodes = BTreeMap::new();
        for node in self.seen().map(|draw| draw.mesh.node()) {
            let level = node.level.max(least_level);
            nodes.extend((level..=root.level).map(|above| (node.ancestor(above), above == level)));
        }
        let divided = nodes.iter().filter(|(_, is_kept)| !**is_kept);
        let all = divided.flat_map(|(node, _)| node.children()).chain([root]);
        let square = |node: NodeId| {
            let (rect, state) = (cells(frame, node), nodes.get(&node));
            let corners = rect.corners().map(|corner| frame.grid_to_scene(corner.extend(0.0)).truncate());
            (state != Some(&false) && rect.min.cmplt(rect.max).all())
                .then_some(Square { corners, is_kept: state.is_some() })
        };
        all.filter_map(square).collect()
    }

    /// The nodes that the picture's own camera keeps.
    fn seen(&self) -> impl Iterator<Item = &Draw> {
        self.selection.draws().iter().filter(|draw| draw.is_seen_by(0))
    }
}

fn add_quads(quad: Quad, kept: &DrawList, least_side: f64, squares: &mut Vec<Square>) {
    let is_kept = kept.keeps_any(quad.range());
    // Squares that are left out need less of the map's room.
    let least_side_here = if is_kept { least_side } else { 3.0 * least_side };
    if quad.is_leaf() || quad.square().size().min_element() < 2.0 * least_side_here {
        squares.push(Square { corners: quad.square().corners(), is_kept });
    } else {
        quad.children().for_each(|child| add_quads(child, kept, least_side, squares));
    }
}

/// The part of a node's square that lies in the grid.
fn cells(frame: &Frame, node: NodeId) -> Rect {
    let min = DVec2::from(node.origin().map(f64::from));
    let last = DVec2::new(frame.columns().into(), frame.rows().into()) - 1.0;
    Rect { min, max: (min + f64::from(node.cells())).min(last) }
}

/// In grid space.
fn bounds(frame: &Frame, draw: &Draw) -> Aabb {
    let heights = draw.mesh.vertices().iter().map(|vertex| vertex.height);
    let [low, high] =
        heights.fold([f32::MAX, f32::MIN], |[low, high], height| [low.min(height), high.max(height)]);
    let square = cells(frame, draw.mesh.node());
    Aabb { min: square.min.extend(low.into()), max: square.max.extend(high.into()) }
}

/// In grid space, without skirts.
fn triangles(draw: &Draw) -> impl Iterator<Item = Triangle> {
    let cut = &draw.mesh.triangles()[draw.triangles.start as usize..draw.triangles.end as usize];
    let on_top = |vertex: &u16| draw.mesh.vertices()[usize::from(*vertex)].skirt == 0;
    cut.iter()
        .take_while(move |corners| corners.iter().all(on_top))
        .map(|corners| Triangle(corners.map(|vertex| draw.mesh.position(vertex, 0.0))))
}
