//! Reading heightmaps, imagery and meshes.

#[cfg(all(test, feature = "geotiff", feature = "zip"))]
mod fixtures;
pub mod heightmap;
pub(crate) mod image;
pub mod imagery;
pub mod model;
#[doc(hidden)]
pub mod number;
pub(crate) mod raster;
