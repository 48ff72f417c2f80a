//! The terrain quadtree, over heightmaps of any size.
//!
//! The surface is two triangles a cell. With row 0 northernmost, a cell whose column + row is even
//! is cut from its north-west to its south-east corner, and the others the other way. A triangle
//! with a corner in a hole does not exist. A triangle's id is 2 x (row x cells in a row + column),
//! plus 1 for the eastern half.

mod band;
mod build;
mod cache;
mod cell;
pub mod detail;
mod frame;
mod heightmap;
mod mapping;
mod node_id;
mod pyramid;
mod query;
mod region;
mod shell;
mod source;
mod store;
#[cfg(test)]
mod tests;
mod tile;
mod tree;

pub use cache::Reservation;
pub use frame::{Crs, Frame, GroundUnit, Placement};
pub use heightmap::{HeightSource, Heightmap, Window};
pub use node_id::NodeId;
pub use query::Sight;
pub use source::TileSource;
pub use store::{MemoryUse, Terrain};
pub use tile::{TILE_CELLS, TILE_SIDE, Tile, TileHeights, TileId};
