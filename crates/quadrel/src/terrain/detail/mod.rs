//! Level of detail: meshes within a stated error of the surface, and selection for cameras.
//!
//! [`Mesher`] cuts watertight meshes for a maximum error or a triangle budget.
//! [`Streamer`] keeps nodes in memory and selects those that cameras should draw. Every error is
//! vertical, in the terrain's unit of height, and a true upper bound over the whole surface.

mod errors;
mod grid;
mod grid_mesh;
mod mesher;
mod node_id;
mod nodes;
mod square;
mod stream;
#[cfg(test)]
mod testing;

pub use grid_mesh::GridMesh;
pub use mesher::{Mesher, MesherOptions, Outlines};
pub use node_id::NodeId;
pub use nodes::{
    CoarseBuilder, CoarseNode, CoarseSource, HeightPatch, IMAGE_SIDE, ImagePatch, Imagery, NODE_STEPS,
    NodeMesh, NodeShape, NodeVertex,
};
pub use stream::{Draw, Load, SelectOptions, Selection, Status, StreamOptions, Streamer};

use super::Terrain;
use crate::{Error, Result};

/// Whether a node of at least a tile's size, which overlaps the grid, holds only holes.
fn is_void(terrain: &Terrain, node: NodeId) -> Result<bool> {
    Ok(terrain.node_range(node.level - NodeId::TILE_LEVEL, node.column, node.row)?.is_none())
}

fn no_surface() -> Error {
    Error::Invalid("the terrain has no valid cell: every triangle has a corner without data".into())
}
