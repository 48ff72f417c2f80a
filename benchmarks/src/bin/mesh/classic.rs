//! The classic terrain quadtree, as a baseline: it rescans the whole mesh for each node, files a
//! triangle by its first vertex, and keeps a node that holds the eye or has a corner within 82
//! degrees of the view direction.

use quadrel::glam::{DVec2, Vec2};
use quadrel::{Axis, Mesh, Rect};

const LEAF_SIZE: usize = 500;
/// The original has no such limit, and never ends on coincident triangles.
const MAX_DEPTH: u32 = 16;

pub struct Node {
    square: Rect,
    children: Vec<Node>,
    triangles: Vec<u32>,
}

impl Node {
    pub fn build(mesh: &Mesh, up: Axis) -> Self {
        let [x, y] = up.ground_indices();
        let first_vertices = mesh.triangles().iter().map(|corners| mesh.positions()[corners[0] as usize]);
        let places: Vec<_> = first_vertices.map(|vertex| Vec2::new(vertex[x], vertex[y])).collect();
        let bounds = mesh.bounds().ground(up);
        let square = Rect { min: bounds.min, max: bounds.min + bounds.size().max_element() * 1.0001 };
        Self::new(&places, up.ground(mesh.origin()), square, 0)
    }

    fn new(places: &[Vec2], origin: DVec2, square: Rect, depth: u32) -> Self {
        let (min, max) = ((square.min - origin).as_vec2(), (square.max - origin).as_vec2());
        let inside = |place: &Vec2| (place.cmpge(min) & place.cmplt(max)).all();
        let mut node = Self { square, children: Vec::new(), triangles: Vec::new() };
        if depth < MAX_DEPTH && places.iter().filter(|place| inside(place)).count() > LEAF_SIZE {
            let quarter = |corner| Self::new(places, origin, Rect::new(corner, square.centre()), depth + 1);
            node.children = square.corners().map(quarter).into();
        } else {
            node.triangles = (0..).zip(places).filter(|(_, place)| inside(place)).map(|(id, _)| id).collect();
        }
        node
    }

    pub fn cull(&self, eye: DVec2, direction: DVec2, draw: &mut impl FnMut(&[u32])) {
        let ahead = |corner: &DVec2| direction.angle_to(corner - eye).abs() <= 82_f64.to_radians();
        if self.square.contains(eye) || self.square.corners().iter().any(ahead) {
            draw(&self.triangles);
            self.children.iter().for_each(|child| child.cull(eye, direction, draw));
        }
    }
}
