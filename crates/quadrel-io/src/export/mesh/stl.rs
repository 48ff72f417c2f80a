//! Binary STL, which holds only `f32` corners.

use std::io::{self, Write};

use quadrel::glam::{DMat3, DVec3, Vec3};
use quadrel::mesh::Paint;

use super::{MeshExport, write_in_runs};

/// A mesh's vertices as the file holds them: times the scale, less the origin.
pub(super) struct Rounded {
    pub scale: DVec3,
    pub origin: DVec3,
    pub positions: Vec<[f32; 3]>,
}

impl Rounded {
    pub fn of(mesh: &MeshExport) -> Self {
        let scale = mesh.metres_per_unit / mesh.metres_per_unit[mesh.up.index()];
        let (origin, positions) = if scale == DVec3::ONE && mesh.is_exact_in_f32() {
            (DVec3::ZERO, mesh.positions.iter().map(|position| position.map(|part| part as f32)).collect())
        } else {
            mesh.in_single_precision(DMat3::from_diagonal(scale))
        };
        Self { scale, origin, positions }
    }
}

pub(super) fn write(
    mesh: &MeshExport,
    paint: &Paint,
    out: &mut dyn Write,
    notes: &mut Vec<String>,
) -> io::Result<()> {
    let count =
        u32::try_from(mesh.triangles.len()).map_err(|_| io::Error::other("too many triangles for STL"))?;
    let Rounded { scale, origin, positions } = Rounded::of(mesh);
    if !positions.as_flattened().iter().all(|coordinate| coordinate.is_finite()) {
        return Err(io::Error::other("a vertex is not finite in float32"));
    }

    let triple = |vector: DVec3| format!("{}, {}, {}", vector.x + 0.0, vector.y + 0.0, vector.z + 0.0);
    let mut title = "quadrel".to_owned();
    if scale != DVec3::ONE {
        notes.push(format!("STL has one unit, so x, y, z are multiplied by {}", triple(scale)));
    }
    if origin != DVec3::ZERO {
        title += &format!(", origin {}", triple(origin));
        notes.push(format!(
            "STL holds only float32, so the mesh is moved near zero: add {} to undo",
            triple(origin)
        ));
    }
    if !paint.vertex_colours.is_empty() || !paint.triangle_materials.is_empty() {
        notes.push("STL holds no colours or textures".into());
    }
    out.write_all(&[format!("{title:80.80}").as_bytes(), &count.to_le_bytes()].concat())?;
    write_in_runs(out, mesh.triangles.len(), &|run, bytes| {
        for triangle in &mesh.triangles[run] {
            let [a, b, c] = triangle.map(|vertex| Vec3::from(positions[vertex as usize]));
            bytes.extend_from_slice(bytemuck::bytes_of(&[(b - a).cross(c - a).normalize_or_zero(), a, b, c]));
            bytes.extend_from_slice(&[0; 2]);
        }
    })
}
