//! Triangle meshes and the static quadtree over them.
//!
//! A [`MeshTree`] puts the triangles in an order where every quad is one run. Users see plain
//! [`Quad`]s. Culling and queries walk the same hierarchy packed into nodes of sixteen boxes, which
//! goes on inside each leaf down to clusters of a few triangles.

mod bearings;
mod build;
mod bundle;
mod cluster;
mod cull;
mod data;
mod height;
mod nearest;
mod paint;
mod quad;
mod ray;
mod region;
mod rounds;
#[cfg(test)]
mod tests;
mod tree;
mod vectors;
mod walk;

pub use cull::DrawList;
pub use data::Mesh;
pub use paint::{Image, Material, Paint, Texture, Wrap};
pub use quad::Quad;
pub use tree::{MeshTree, Split};
