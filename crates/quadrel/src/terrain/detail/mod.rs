//! Level of detail: meshes within a stated error of the surface, and selection for cameras.
//!
//! [`Mesher`] cuts watertight meshes for a maximum error or a triangle budget.
//! [`Streamer`] keeps nodes in memory and selects those that cameras should draw. Every error is
//! vertical, in the terrain's unit of height, and a true upper bound over the whole surface.

mod errors;
mod grid;
mod grid_mesh;
mod mesher;
mod nodes;
mod square;
mod stream;
#[cfg(test)]
mod testing;

use super::NodeId;
pub use grid_mesh::GridMesh;
pub use mesher::{MeshAround, Mesher, MesherOptions, Outlines};
pub(crate) use nodes::SHORE_M;
pub use nodes::{HeightPatch, IMAGE_SIDE, ImagePatch, Imagery, NODE_STEPS, NodeMesh, NodeVertex};
pub use stream::{Draw, Load, SelectOptions, Selection, Status, StreamOptions, Streamer};

/// The large nodes as a file format keeps them. Only a [`TileSource`](super::TileSource) needs these.
pub mod stored {
    pub use super::nodes::{CoarseBuilder, CoarseNode, CoarseSource, NodeShape};
}
