//! A node's triangles, ready to draw.

use std::ops::Range;

use glam::DVec3;

use super::shape::MAX_TRIANGLES;
use super::{NODE_STEPS, NodeShape, unique_key};
use crate::terrain::Frame;
use crate::terrain::detail::NodeId;
use crate::terrain::detail::square::{Corners, halves, split_triangles};

/// A vertex of a [`NodeMesh`].
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct NodeVertex {
    /// East of the node's origin, from 0 to [`NODE_STEPS`].
    pub across: u8,
    /// South of the node's origin, from 0 to [`NODE_STEPS`].
    pub down: u8,
    /// One at the foot of a skirt, which is lowered by the skirt's depth when drawn; else zero.
    pub skirt: u8,
    padding: u8,
    /// As the terrain stores it.
    pub height: f32,
}

/// The vertices of a node, and its triangles at several errors.
#[derive(Debug)]
pub struct NodeMesh {
    key: u64,
    node: NodeId,
    vertices: Box<[NodeVertex]>,
    triangles: Box<[[u16; 3]]>,
    /// Each cut's error and the end of its triangles, finest first.
    cuts: Box<[(f32, u32)]>,
}

impl NodeMesh {
    /// Cuts shrink by a fifth, so they sum to five times the first; skirts can about double that.
    pub(super) const MAX_BYTES: usize =
        12 * MAX_TRIANGLES * size_of::<[u16; 3]>() + MAX_TRIANGLES * size_of::<NodeVertex>();

    /// `None` if the shape is not that of a node.
    pub(super) fn new(frame: &Frame, node: NodeId, shape: &NodeShape) -> Option<Self> {
        let mut hierarchy = shape.hierarchy()?;
        let mut builder = Builder::new(frame, node, &hierarchy.places, &shape.heights);
        let mut cuts = Vec::with_capacity(shape.errors.len());
        for (cut, &error) in (0..).zip(&shape.errors) {
            hierarchy.squares.retain(|square| square.cuts > cut);
            if hierarchy.squares.is_empty() {
                builder.add(halves(node.is_odd()), &[0, 1, 2, 3]);
            }
            for square in &hierarchy.squares {
                let split = |[a, b, c, d]: [u8; 4]| [a > cut, b > cut, c > cut, d > cut];
                let fan = split_triangles(split(square.side_cuts), split(square.child_cuts));
                builder.add(fan.triangles(), &square.vertices);
            }
            builder.triangles.append(&mut builder.skirts);
            cuts.push((error, builder.triangles.len() as u32));
        }
        let (vertices, triangles) = (builder.vertices.into(), builder.triangles.into());
        Some(Self { key: unique_key(), node, vertices, triangles, cuts: cuts.into() })
            .filter(|mesh| mesh.bytes() <= Self::MAX_BYTES)
    }

    /// Differs from the key of every other mesh and patch in the process, so a cache can use it.
    pub fn key(&self) -> u64 {
        self.key
    }

    /// The square that it covers.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// The vertices of all cuts.
    pub fn vertices(&self) -> &[NodeVertex] {
        &self.vertices
    }

    /// The triangles of all cuts, one cut after another, counter-clockwise from above or, in a
    /// skirt, from outside the node.
    pub fn triangles(&self) -> &[[u16; 3]] {
        &self.triangles
    }

    /// Where a vertex is drawn, in grid space.
    pub fn position(&self, vertex: u16, skirt_depth: f32) -> DVec3 {
        let NodeVertex { across, down, skirt, height, .. } = self.vertices[usize::from(vertex)];
        let step = f64::from(self.node.cells()) / f64::from(NODE_STEPS);
        let [column, row] = self.node.origin().map(f64::from);
        let height = height - f32::from(skirt) * skirt_depth;
        DVec3::new(column + f64::from(across) * step, row + f64::from(down) * step, height.into())
    }

    /// The error and the triangles of the coarsest cut within `allowed`, or else of the finest.
    #[inline]
    pub(crate) fn cut(&self, allowed: f32) -> (f32, Range<u32>) {
        let at = self.cuts.partition_point(|&(error, _)| error <= allowed).saturating_sub(1);
        let (error, end) = self.cuts[at];
        (error, at.checked_sub(1).map_or(0, |before| self.cuts[before].1)..end)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&*self.vertices)
            + size_of_val(&*self.triangles)
            + size_of_val(&*self.cuts)
    }
}

/// Marks a vertex in a hole, beside the four bits for the sides that it lies on.
const HOLE: u8 = 1 << 4;

struct Builder {
    vertices: Vec<NodeVertex>,
    /// For each vertex of the surface: [`HOLE`], or a bit for each side with a neighbour that it is on.
    marks: Vec<u8>,
    /// For each vertex of the surface, the one at the foot of its skirt.
    feet: Vec<u16>,
    triangles: Vec<[u16; 3]>,
    skirts: Vec<[u16; 3]>,
}

impl Builder {
    fn new(frame: &Frame, node: NodeId, places: &[[u8; 2]], heights: &[f32]) -> Self {
        let [column, row] = node.origin();
        let inner = [
            row > 0,
            column + node.cells() + 1 < frame.columns(),
            row + node.cells() + 1 < frame.rows(),
            column > 0,
        ];
        let (mut vertices, mut marks, mut feet, mut lowered) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (&[across, down], &height) in places.iter().zip(heights) {
            let on = [down == 0, across == NODE_STEPS as u8, down == NODE_STEPS as u8, across == 0];
            let sides = (0..4).map(|side| u8::from(on[side] & inner[side]) << side).sum();
            let vertex = NodeVertex { across, down, skirt: 0, padding: 0, height };
            vertices.push(if height.is_nan() { NodeVertex { height: 0.0, ..vertex } } else { vertex });
            marks.push(if height.is_nan() { HOLE } else { sides });
            feet.push((places.len() + lowered.len()) as u16);
            if sides != 0 && !height.is_nan() {
                lowered.push(NodeVertex { skirt: 1, ..vertex });
            }
        }
        vertices.append(&mut lowered);
        Self { vertices, marks, feet, triangles: Vec::with_capacity(12 * places.len()), skirts: Vec::new() }
    }

    #[inline]
    fn add(&mut self, triangles: &[Corners], vertices: &[u16]) {
        for corners in triangles {
            let vertex = |corner: usize| vertices[usize::from(corners[corner])];
            let mark = |corner: usize| self.marks[usize::from(vertex(corner))];
            let (triangle, marks) = ([vertex(0), vertex(1), vertex(2)], [mark(0), mark(1), mark(2)]);
            let marked = marks[0] | marks[1] | marks[2];
            if marked & HOLE == 0 {
                self.triangles.push(triangle);
            }
            if (1..HOLE).contains(&marked) {
                for (from, to) in [(0, 1), (1, 2), (2, 0)] {
                    if marks[from] & marks[to] != 0 {
                        let (from, to) = (triangle[from], triangle[to]);
                        let [under_from, under_to] = [from, to].map(|vertex| self.feet[usize::from(vertex)]);
                        self.skirts.extend([[to, from, under_from], [to, under_from, under_to]]);
                    }
                }
            }
        }
    }
}
