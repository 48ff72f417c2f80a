//! A quadtree engine for terrain and large triangle meshes.
//!
//! Coordinates are `f64` everywhere in the interface. Inside, geometry is `f32` relative to an
//! `f64` origin, so a scene far from zero is as exact as one near it.

mod camera;
pub mod dynamic;
mod error;
pub mod geometry;
pub mod landscape;
#[doc(hidden)]
pub mod memory;
pub mod mesh;
pub mod picture;
pub mod simd;
pub mod terrain;

pub use camera::{Camera, Lens};
pub use error::{Error, Result};
pub use geometry::{Aabb, Axis, Ground, Hit, Ray, Rect, Sphere, Triangle, View};
pub use glam;
pub use mesh::{DrawList, Mesh, MeshOptions, MeshTree};
pub use terrain::{Frame, Heightmap, Terrain};
