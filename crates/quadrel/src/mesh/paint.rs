//! The colours and textures of a mesh, apart from its shape.

use std::sync::Arc;

/// Pixels in sRGB with straight alpha, row by row from the top.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// Pixels in a row.
    pub columns: u32,
    /// The number of rows.
    pub rows: u32,
    /// Red, green, blue and alpha of each pixel.
    pub pixels: Vec<[u8; 4]>,
}

/// How a set of triangles is coloured: the product of colour, texture and vertex colours.
#[derive(Clone, Debug, PartialEq)]
pub struct Material {
    /// Linear red, green and blue.
    pub colour: [f32; 3],
    /// Repeats in both directions.
    pub texture: Option<Arc<Image>>,
}

/// The appearance of a [`Mesh`](super::Mesh). Each list is either empty or complete; with all
/// empty, the mesh is coloured by height and slope.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Paint {
    /// For each vertex, its sRGB colour and alpha.
    pub vertex_colours: Vec<[u8; 4]>,
    /// For each vertex, its place in the texture; (0, 0) is the top left corner.
    pub vertex_uvs: Vec<[f32; 2]>,
    /// For each triangle id, a position in `materials`.
    pub triangle_materials: Vec<u32>,
    /// The materials that triangles use.
    pub materials: Vec<Material>,
}
