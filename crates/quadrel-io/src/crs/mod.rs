//! Coordinate systems: their names, their units, and PROJ strings for them.
//!
//! EPSG codes come from a table. GeoTIFF keys and well-known text are each parsed into the same
//! description of a projection, which one function writes as a PROJ string.

mod definition;
#[cfg(feature = "geotiff")]
mod geokeys;
mod system;
#[cfg(test)]
pub(crate) mod tests;
mod transform;
mod units;
mod wkt;

#[cfg(feature = "geotiff")]
pub(crate) use geokeys::GeoKeys;
pub use system::System;
pub(crate) use transform::Projection;
pub use units::length_unit_m;
