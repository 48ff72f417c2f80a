//! Writing meshes and tile sets.

mod mesh;
mod picture;

pub use mesh::{Glb, MeshExport, refuse_overwrite, write_mesh, write_terrain};
pub use picture::{write_depths, write_png};

pub use crate::mesh_format::MeshFormat;
