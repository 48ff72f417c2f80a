//! A quadtree engine for terrain and large triangle meshes.
//!
//! | To | Use |
//! |---|---|
//! | Cull and query a mesh that stays still, such as a level or a city | [`MeshTree`] |
//! | Query a heightmap of any size | [`Terrain`] |
//! | Mesh it within an error, or choose its detail for a camera | [`terrain::detail`] |
//! | Find items that come, move and go | [`DynamicTree`] |
//! | Draw without a GPU | [`picture`] |
//!
//! Files are read and written by `quadrel-io`, and `quadrel-wgpu` draws on a GPU.
//!
//! ```
//! use quadrel::glam::{dvec2, dvec3};
//! use quadrel::{Ray, Terrain, landscape::Landscape};
//!
//! let terrain = Terrain::build(&Landscape::new(257, 257, 1)?)?;
//! let ground = terrain.height_at(dvec2(900.0, 900.0))?.expect("the place is on the terrain");
//! let down = Ray::new(dvec3(900.0, 900.0, ground + 30.0), dvec3(0.0, 0.0, -1.0));
//! assert!(terrain.first_hit(&down)?.is_some_and(|hit| (hit.distance - 30.0).abs() < 1e-6));
//! # Ok::<(), quadrel::Error>(())
//! ```
//!
//! Coordinates are `f64` everywhere in the interface. Inside, geometry is `f32` relative to an
//! `f64` origin, so a scene far from zero is as exact as one near it. A mesh keeps its own axes. A
//! terrain lies in *scene space*: its file's coordinates, scaled by its [`Frame`] to one unit, z up.

mod batch;
mod camera;
pub mod dynamic;
mod error;
pub mod geometry;
pub mod landscape;
#[doc(hidden)]
pub mod memory;
pub mod mesh;
pub mod picture;
#[doc(hidden)]
pub mod simd;
pub mod terrain;

pub use camera::{Camera, Lens};
pub use dynamic::DynamicTree;
pub use error::{Error, Result};
pub use geometry::{Aabb, Axis, Ground, Hit, Ray, Rect, Sphere, Triangle, View};
pub use glam;
pub use mesh::{DrawList, Mesh, MeshTree};
pub use terrain::{Frame, Heightmap, Terrain};

/// Hears, from any thread, the name of a long job's stage and how much of it is done, from 0 to 1.
pub type OnProgress<'a> = &'a (dyn Fn(&'static str, f64) + Sync);
