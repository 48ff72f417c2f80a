//! Writing meshes and tile sets.

mod best_mesh;
mod mesh;
mod picture;
mod texture;
mod tiles;

pub use best_mesh::{BestMesh, best_mesh};
#[cfg(test)]
pub(crate) use mesh::Glb;
pub use mesh::{MeshExport, MeshPart, TerrainExport, TerrainReport, write_mesh};
pub use picture::{write_depths, write_png};
pub use texture::{BakedTexture, bake_texture};
pub use tiles::{Folder, Geoid, HeightmapFormat, TileFormat, TileOptions, TileReport, write_tiles};

pub use crate::mesh_format::MeshFormat;
