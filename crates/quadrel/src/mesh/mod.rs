//! Triangle meshes and the static quadtree over them.

mod data;
mod paint;

pub use data::Mesh;
pub use paint::{Image, Material, Paint};
