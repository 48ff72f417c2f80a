//! Reading heightmaps and meshes.

pub mod heightmap;
pub mod model;
