//! Pictures without a GPU, and the look that both back ends share.
//!
//! A [`Survey`] says what kind of scene there is, a [`Look`] how to show it, and a [`Shot`] joins
//! them with a camera. [`Shot::draw_terrain`] and [`Shot::draw_mesh`] cast a ray through each
//! pixel's centre at the full-detail surface.
//!
//! ```
//! use quadrel::picture::{Look, Shot, Survey};
//! use quadrel::{Terrain, landscape::Landscape};
//!
//! let terrain = Terrain::build(&Landscape::new(257, 257, 1)?)?;
//! let shot = Shot::overview(Look::DEFAULT, &Survey::of_terrain(&terrain)?, [160, 90])?;
//! let picture = shot.draw_terrain(&terrain, None)?;
//! assert!(picture.depths[45 * 160 + 80].is_finite());
//! # Ok::<(), quadrel::Error>(())
//! ```

mod cast;
mod colour;
mod framing;
mod light;
mod look;
mod map;
mod mesh;
mod palette;
mod quads;
mod shot;
mod survey;
mod terrain;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use colour::{mip_chain, to_linear, to_srgb};
#[doc(hidden)]
pub use light::Light;
pub use look::{Colouring, Look, Overlay};
pub use quads::QuadMap;
pub use shot::Shot;
pub use survey::Survey;

use crate::mesh::Image;

/// What either back end draws.
#[derive(Clone, Debug)]
pub struct Picture {
    /// The colours, all opaque.
    pub image: Image,
    /// For each pixel's centre, the distance to the surface along the view axis; NaN for sky.
    pub depths: Vec<f32>,
}

impl Picture {
    /// The most pixels along a side.
    pub const MAX_SIDE: u32 = 16_384;
}
