//! What a node holds, and how it is made.

mod coarse;
mod load;
mod mesh;
mod patch;
mod shape;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use coarse::SHORE_M;
pub use coarse::{CoarseBuilder, CoarseNode, CoarseSource};
pub use load::{LoadedNode, Loader};
pub use mesh::{NodeMesh, NodeVertex};
pub use patch::{HeightPatch, IMAGE_SIDE, ImagePatch, Imagery};
pub use shape::NodeShape;

/// A node's vertices and shading heights lie on a lattice with this many steps a side.
pub const NODE_STEPS: u32 = 128;
const STEPS: usize = NODE_STEPS as usize;

/// A number that this process never hands out again.
fn unique_key() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
