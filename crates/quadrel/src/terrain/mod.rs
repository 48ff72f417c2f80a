//! The terrain quadtree, over heightmaps of any size.
//!
//! The surface is two triangles a cell. With row 0 northernmost, a cell whose column + row is even
//! is cut from its north-west to its south-east corner, and the others the other way. A triangle
//! with a corner in a hole does not exist. A triangle's id is 2 x (row x cells in a row + column),
//! plus 1 for the eastern half.

pub mod detail;
mod frame;
mod heightmap;
mod table;
mod tile;

pub use frame::{Crs, Frame, GroundUnit, Placement};
pub use heightmap::{HeightSource, Heightmap, Window};
pub use table::{Terrain, TileSource};
pub use tile::{TILE_CELLS, TILE_SIDE, Tile, TileId};
