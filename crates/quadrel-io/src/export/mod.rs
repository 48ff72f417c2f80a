//! Writing meshes and tile sets.

mod drape;
mod mesh;
mod picture;
mod tiles;

pub use drape::drape;
pub use mesh::{Glb, MeshExport, refuse_overwrite, write_mesh, write_terrain};
pub use picture::{write_depths, write_png};
pub use tiles::{Folder, Geoid, HeightEncoding, TileFormat, TileOptions, TileReport, write_tiles};

pub use crate::mesh_format::MeshFormat;
