//! The squares of a quadtree, found by place, for overlays and maps.

use glam::{DAffine2, DMat2, DVec2, DVec3};

use super::Light;
use super::cast::Footprint;
use crate::mesh::{DrawList, Quad};
use crate::terrain::NodeId;
use crate::terrain::detail::Selection;
use crate::{Axis, Frame, MeshTree};

/// The squares of a mesh's tree or of a terrain's selection, as seen from above.
#[derive(Clone, Debug)]
pub struct QuadMap {
    up: Axis,
    ground_to_unit: DAffine2,
    children: Vec<[u32; 4]>,
    /// Set where the camera keeps something. On a terrain it is the position of a draw in the square.
    kept: Vec<Option<u32>>,
}

/// The square around a place.
pub(super) struct Square {
    pub depth: u32,
    /// The place in it, from zero to one.
    pub within: DVec2,
    pub kept: Option<u32>,
}

impl QuadMap {
    /// An overlay shows the parent of a mesh's square that would be fewer pixels wide than this.
    #[doc(hidden)]
    pub const LEAST_PIXELS: f64 = 12.0;

    /// The quads of a tree, and which of them a culled list keeps.
    pub fn of_mesh(tree: &MeshTree, kept: &DrawList) -> Self {
        fn add(map: &mut QuadMap, at: usize, quad: Quad, kept: &DrawList) {
            map.kept[at] = kept.keeps_any(quad.range()).then_some(0);
            for child in quad.children() {
                let quarter = child.square().centre().cmpgt(quad.square().centre()).bitmask();
                let at = map.child(at, quarter as usize);
                add(map, at, child, kept);
            }
        }
        let root = tree.root().square();
        let scale = DAffine2::from_scale(root.size().max(DVec2::splat(1e-30)).recip());
        let mut map = Self::new(tree.up(), scale * DAffine2::from_translation(-root.min));
        add(&mut map, 0, tree.root(), kept);
        map
    }

    /// The nodes that a selection draws for its first camera, and the squares beside them.
    pub fn of_terrain(frame: &Frame, selection: &Selection) -> Self {
        let root = NodeId::root(frame);
        let unit_to_ground = DAffine2::from_scale(frame.scene_scale().truncate())
            * frame.placement().grid_to_ground
            * DAffine2::from_scale(DVec2::splat(root.cells().into()));
        let mut map = Self::new(Axis::Z, unit_to_ground.inverse());
        for (index, draw) in (0..).zip(selection.draws()).filter(|(_, draw)| draw.is_seen_by(0)) {
            let (node, mut at) = (draw.mesh.node(), 0);
            map.kept[0] = Some(index);
            for shift in (0..root.level - node.level).rev() {
                at = map.child(at, (((node.column >> shift) & 1) + 2 * ((node.row >> shift) & 1)) as usize);
                map.kept[at] = Some(index);
            }
        }
        map
    }

    fn new(up: Axis, ground_to_unit: DAffine2) -> Self {
        Self { up, ground_to_unit, children: vec![[0; 4]], kept: vec![None] }
    }

    fn child(&mut self, parent: usize, quarter: usize) -> usize {
        if self.children[parent][quarter] == 0 {
            self.children[parent][quarter] = self.children.len() as u32;
            self.children.push([0; 4]);
            self.kept.push(None);
        }
        self.children[parent][quarter] as usize
    }

    /// Maps the ground so that the root's square spans zero to one.
    #[doc(hidden)]
    pub fn ground_to_unit(&self) -> DAffine2 {
        self.ground_to_unit
    }

    /// For each square, the root first, the positions of its quarters; zero for an empty one. Bit 0
    /// of a quarter's number is set in the far half along the first axis, and bit 1 along the second.
    #[doc(hidden)]
    pub fn children(&self) -> &[[u32; 4]] {
        &self.children
    }

    /// Whether a point lies over the root's square, which a rotated grid's bounds exceed.
    pub(super) fn covers(&self, point: DVec3) -> bool {
        let place = self.ground_to_unit.transform_point2(self.up.ground(point));
        place == place.clamp(DVec2::ZERO, DVec2::ONE)
    }

    /// The deepest square around a point that is at least `least_side` wide.
    pub(super) fn find(&self, point: DVec3, least_side: f64) -> Square {
        let place = self.ground_to_unit.transform_point2(self.up.ground(point));
        let mut square =
            Square { depth: 0, within: place.clamp(DVec2::ZERO, DVec2::ONE), kept: self.kept[0] };
        let (mut at, mut least) = (0, least_side * self.ground_to_unit.matrix2.x_axis.length());
        while self.children[at] != [0; 4] && least <= 0.5 {
            let far_half = square.within.cmpge(DVec2::splat(0.5));
            at = self.children[at][far_half.bitmask() as usize] as usize;
            let within = 2.0 * square.within - DVec2::from(far_half);
            square = Square { depth: square.depth + 1, within, kept: self.kept[at].filter(|_| at != 0) };
            least *= 2.0;
            if at == 0 {
                break;
            }
        }
        square
    }

    /// How much of a pixel the square's border covers.
    pub(super) fn border(&self, square: &Square, footprint: &Footprint, light: &Light) -> f32 {
        let gradients: DMat2 = self.ground_to_unit.matrix2 * f64::from(1_u32 << square.depth);
        let line = |axis: usize| {
            let pixels = footprint.pixels(self.up.lift(gradients.row(axis), 0.0));
            light.line((square.within[axis].min(1.0 - square.within[axis]) * pixels) as f32, pixels as f32)
        };
        line(0).max(line(1))
    }
}
