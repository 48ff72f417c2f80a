//! How much memory a mesh takes, and refusing one that takes more than it may.

use super::Parsed;

/// A vertex in double and in single precision, with its colour and its place in a texture.
const VERTEX_BYTES: u64 = 48;
/// A triangle's indices and material, its part of the tree, and the room to sort it in.
const TRIANGLE_BYTES: u64 = 72;

/// About the most memory that a mesh takes while its tree is built, textures left out.
pub fn mesh_bytes(vertices: usize, triangles: usize) -> u64 {
    VERTEX_BYTES * vertices as u64 + TRIANGLE_BYTES * triangles as u64
}

/// The bytes that a model may take.
#[derive(Clone, Copy)]
pub(super) struct Budget(pub u64);

impl Budget {
    pub fn check(self, bytes: u64) -> Parsed<()> {
        if bytes <= self.0 {
            return Ok(());
        }
        Err(format!(
            "a mesh is held in memory whole, and this one needs at least {} MiB of the {} MiB allowed: raise --memory",
            bytes.div_ceil(1 << 20),
            self.0 >> 20
        ))
    }
}
