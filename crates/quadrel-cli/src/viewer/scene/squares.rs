//! The quadtree as the last update left it: its squares for the map, and the leaf under a point.

use std::collections::BTreeMap;

use quadrel::glam::{DVec2, DVec3};
use quadrel::mesh::{DrawList, Quad};
use quadrel::terrain::NodeId;
use quadrel::terrain::detail::Draw;
use quadrel::{Frame, Triangle};

use super::GpuScene;
use super::drawn::{bounds, cells};
use crate::stage::Subject;

/// A leaf shows no more triangles than this.
const MOST_LEAF_TRIANGLES: usize = 20_000;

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

impl GpuScene {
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
                    Vec::from_iter(draw.surface().map(|triangle| Triangle(triangle.0.map(to_scene))));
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
