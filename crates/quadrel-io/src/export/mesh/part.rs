//! Some of a mesh's triangles as a mesh of their own.

use quadrel::Axis;
use quadrel::glam::DVec3;
use quadrel::mesh::Paint;

use super::{MeshExport, NO_PAINT};

/// The lists of a [`MeshExport`], for some of its triangles and only their vertices.
#[derive(Clone, Debug)]
pub struct MeshPart {
    positions: Vec<[f64; 3]>,
    triangles: Vec<[u32; 3]>,
    normals: Vec<[f32; 3]>,
    paint: Paint,
    up: Axis,
    metres_per_unit: DVec3,
}

impl MeshPart {
    /// The triangles with these ids, in this order.
    ///
    /// # Panics
    /// If the mesh lacks one of them, or its lists do not fit together.
    pub fn new(mesh: &MeshExport, ids: &[u32]) -> Self {
        let (mut kept, mut numbers) = (Vec::new(), vec![None; mesh.positions.len()]);
        let mut renumber = |vertex: u32| {
            *numbers[vertex as usize].get_or_insert_with(|| {
                kept.push(vertex);
                kept.len() as u32 - 1
            })
        };
        let triangles = ids.iter().map(|&id| mesh.triangles[id as usize].map(&mut renumber)).collect();
        let paint = mesh.paint.unwrap_or(&NO_PAINT);
        let paint = Paint {
            vertex_colours: pick(&paint.vertex_colours, &kept),
            vertex_uvs: pick(&paint.vertex_uvs, &kept),
            triangle_materials: pick(&paint.triangle_materials, ids),
            materials: paint.materials.clone(),
        };
        Self {
            positions: pick(mesh.positions, &kept),
            triangles,
            normals: pick(mesh.normals, &kept),
            paint,
            up: mesh.up,
            metres_per_unit: mesh.metres_per_unit,
        }
    }

    /// The part as a mesh to write.
    pub fn as_export(&self) -> MeshExport<'_> {
        let &Self { ref positions, ref triangles, ref normals, ref paint, up, metres_per_unit } = self;
        MeshExport { positions, triangles, up, metres_per_unit, normals, paint: Some(paint) }
    }
}

/// The entries at some positions; none of an empty list.
fn pick<T: Copy>(list: &[T], positions: &[u32]) -> Vec<T> {
    if list.is_empty() { Vec::new() } else { positions.iter().map(|&at| list[at as usize]).collect() }
}
