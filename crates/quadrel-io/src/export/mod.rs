//! Writing meshes and tile sets.

mod mesh;

pub use mesh::{Glb, MeshExport, refuse_overwrite, write_mesh};

pub use crate::mesh_format::MeshFormat;
