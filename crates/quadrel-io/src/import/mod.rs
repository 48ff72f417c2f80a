//! Reading heightmaps, imagery and meshes.

pub mod heightmap;
pub(crate) mod image;
pub mod imagery;
pub mod model;
pub(crate) mod raster;
