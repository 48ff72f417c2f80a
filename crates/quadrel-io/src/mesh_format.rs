//! What the mesh readers and writers share.

use std::path::Path;

pub(crate) use quadrel::picture::{to_linear, to_srgb};

/// A kind of file that holds one mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MeshFormat {
    /// Binary glTF.
    Glb,
    /// Wavefront OBJ.
    Obj,
    /// Stanford polygon file.
    Ply,
    /// Stereolithography file.
    Stl,
}

impl MeshFormat {
    /// The format that a file's extension names, in any case.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "glb" => Some(Self::Glb),
            "obj" => Some(Self::Obj),
            "ply" => Some(Self::Ply),
            "stl" => Some(Self::Stl),
            _ => None,
        }
    }
}

/// glTF's codes for the types of numbers, and for what lies beyond a texture's edges.
#[allow(dead_code, reason = "some serve only the reader, which is a feature")]
pub(crate) mod gltf {
    use quadrel::mesh::Wrap;

    pub const BYTE: u32 = 5120;
    pub const UNSIGNED_BYTE: u32 = 5121;
    pub const SHORT: u32 = 5122;
    pub const UNSIGNED_SHORT: u32 = 5123;
    pub const UNSIGNED_INT: u32 = 5125;
    pub const FLOAT: u32 = 5126;
    pub const WRAPS: [(Wrap, u32); 3] = [(Wrap::Repeat, 10497), (Wrap::Mirror, 33648), (Wrap::Clamp, 33071)];
}

/// The linear colour of triangles that have none but need one.
pub(crate) const PLAIN_COLOUR: [f32; 3] = [0.6; 3];

/// From a channel between 0 and 1 to the nearest byte.
pub(crate) fn to_byte(channel: f32) -> u8 {
    (channel * 255.0 + 0.5) as u8
}
