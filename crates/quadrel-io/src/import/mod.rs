//! Reading heightmaps, imagery and meshes.

pub mod heightmap;
#[allow(dead_code, reason = "textures are not read yet")]
pub(crate) mod image;
pub mod model;
pub(crate) mod raster;
