//! Shapes and the exact tests between them, in double precision. Every tree uses these.
//!
//! All shapes are closed: touching counts as overlapping.

mod aabb;
mod axis;
pub(crate) mod lanes;
mod ray;
mod rect;
#[cfg(test)]
mod tests;
mod triangle;
mod view;

pub use aabb::{Aabb, Sphere};
pub use axis::Axis;
pub use ray::{Ground, Hit, Ray};
pub use rect::Rect;
pub use triangle::Triangle;
pub(crate) use triangle::{Shear, weights_at_zero};
pub use view::{ClipDepth, Cone, Frustum, Overlap, View};
