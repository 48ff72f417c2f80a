//! The colours and textures of a mesh, apart from its shape.

use std::sync::Arc;

use crate::error::require;
use crate::{Error, Mesh, MeshTree, Result};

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

/// What a texture shows beyond its edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Wrap {
    /// The image again.
    #[default]
    Repeat,
    /// The image again, turned over each time.
    Mirror,
    /// The pixels at the edge.
    Clamp,
}

/// An image on triangles. Materials may share one image.
#[derive(Clone, Debug, PartialEq)]
pub struct Texture {
    /// The pixels.
    pub image: Arc<Image>,
    /// Along u and along v.
    pub wrap: [Wrap; 2],
    /// Pictures see through a triangle, and it casts no shadow, where the image's alpha is below
    /// this, as between leaves. Zero makes it opaque. Queries and depths meet the whole triangle.
    pub cutoff: u8,
}

impl<T: Into<Arc<Image>>> From<T> for Texture {
    /// An opaque texture that repeats.
    fn from(image: T) -> Self {
        Self { image: image.into(), wrap: Default::default(), cutoff: 0 }
    }
}

/// How a set of triangles is coloured: the product of colour, texture and vertex colours.
#[derive(Clone, Debug, PartialEq)]
pub struct Material {
    /// Linear red, green and blue.
    pub colour: [f32; 3],
    /// It is placed by [`Paint::vertex_uvs`].
    pub texture: Option<Texture>,
}

/// The appearance of a [`Mesh`]. Each list is either empty or complete; with all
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

impl Paint {
    /// Checks that the paint and the tree both belong to a mesh.
    #[doc(hidden)]
    pub fn validate_for(&self, mesh: &Mesh, tree: &MeshTree) -> Result<()> {
        require!(tree.order().len() == mesh.triangles().len(), "the tree was built from another mesh");
        self.validate(mesh.positions().len(), mesh.triangles().len())
    }

    /// Checks that each list is empty or fits a mesh with so many vertices and triangles.
    pub fn validate(&self, vertices: usize, triangles: usize) -> Result<()> {
        for (what, count, needed) in [
            ("vertex colours", self.vertex_colours.len(), vertices),
            ("texture coordinates", self.vertex_uvs.len(), vertices),
            ("triangle materials", self.triangle_materials.len(), triangles),
        ] {
            require!(
                count == 0 || count == needed,
                "the paint has {count} {what}, but the mesh needs {needed}"
            );
        }
        if let Some(id) = self.triangle_materials.iter().position(|&at| at as usize >= self.materials.len()) {
            return Err(Error::Invalid(format!("triangle {id} has a material that the paint lacks")));
        }
        for Image { columns, rows, pixels } in self.textures().map(|texture| &*texture.image) {
            let whole = !pixels.is_empty() && pixels.len() as u64 == u64::from(*columns) * u64::from(*rows);
            require!(whole, "a texture of {columns} x {rows} has {} pixels", pixels.len());
        }
        Ok(())
    }

    /// Whether it gives the mesh any colour. Plain white, as when a texture could not be read, is none.
    pub fn has_colours(&self) -> bool {
        let coloured = |material: &Material| material.colour != [1.0; 3] || material.texture.is_some();
        !self.vertex_colours.is_empty()
            || (!self.triangle_materials.is_empty() && self.materials.iter().any(coloured))
    }

    /// Whether any texture has a [`cutoff`](Texture::cutoff).
    pub fn has_cut_outs(&self) -> bool {
        self.textures().any(|texture| texture.cutoff > 0)
    }

    pub(crate) fn textures(&self) -> impl Iterator<Item = &Texture> {
        self.materials.iter().filter_map(|material| material.texture.as_ref())
    }

    /// A triangle's material: its linear colour, and its texture if there is one that can be placed.
    pub fn material(&self, triangle: usize) -> ([f32; 3], Option<&Texture>) {
        let material = self.triangle_materials.get(triangle).map(|&at| &self.materials[at as usize]);
        let texture =
            material.and_then(|material| material.texture.as_ref()).filter(|_| !self.vertex_uvs.is_empty());
        (material.map_or([1.0; 3], |material| material.colour), texture)
    }
}
