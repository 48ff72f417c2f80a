//! Triangles in grid space.

use glam::{DVec3, Vec3};
use rayon::prelude::*;

use crate::terrain::Frame;
use crate::{Aabb, Mesh, Result};

/// Triangles in grid space, counter-clockwise from above. It may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GridMesh {
    /// Column, row and stored height. Columns and rows are whole numbers.
    pub vertices: Vec<[f32; 3]>,
    /// Positions in `vertices`.
    pub triangles: Vec<[u32; 3]>,
    /// The data lies no farther than this above or below, in the unit of height. It counts a lossy
    /// terrain's [own error](crate::Terrain::source_error).
    pub error: f64,
}

impl GridMesh {
    /// The same triangles in scene space, z-up. Fails if there are none.
    pub fn into_scene(mut self, frame: &Frame) -> Result<Mesh> {
        let grid = Aabb::around(self.vertices.iter().map(|&vertex| Vec3::from(vertex).as_dvec3()));
        let origin = frame.grid_to_scene(grid.centre().round().with_z(0.0));
        self.vertices.par_iter_mut().for_each(|vertex| {
            *vertex = (frame.grid_to_scene(DVec3::from(vertex.map(f64::from))) - origin).as_vec3().into();
        });
        Mesh::with_origin(origin, self.vertices, self.triangles)
    }
}
