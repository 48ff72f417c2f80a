//! A terrain's mesh, from grid space into a file.

use std::path::{Path, PathBuf};

use quadrel::glam::{DAffine3, DMat3, DVec3, Vec3A};
use quadrel::memory::with_huge_pages;
use quadrel::mesh::Paint;
use quadrel::terrain::detail::GridMesh;
use quadrel::{Aabb, Axis, Frame};
use rayon::prelude::*;

use super::{Glb, MeshExport, MeshFormat, RUN, origin_for, to_y_up, write_mesh};
use crate::{Output, Result, refuse_overwrite};

/// As [`write_mesh`], for a mesh of the terrain in `frame`.
pub fn write_terrain(
    path: impl AsRef<Path>,
    GridMesh { mut vertices, triangles, .. }: GridMesh,
    frame: &Frame,
    paint: Option<&Paint>,
    inputs: &[PathBuf],
) -> Result<Vec<String>> {
    let path = path.as_ref();
    let in_file = |vertex: [f32; 3]| frame.grid_to_file(Vec3A::from(vertex).as_dvec3());
    let metres_per_unit = frame.scene_scale() * frame.scene_unit_m();
    if !matches!(MeshFormat::of(path), Some(MeshFormat::Glb)) {
        let mut positions = with_huge_pages(Vec::with_capacity(vertices.len()));
        positions.par_extend(vertices.into_par_iter().map(|vertex| in_file(vertex).to_array()));
        let mesh = MeshExport { metres_per_unit, paint, ..MeshExport::new(&positions, &triangles, Axis::Z) };
        return write_mesh(path, &mesh, inputs);
    }

    // glTF holds single precision, so the vertices are converted where they lie. Going through
    // a list of doubles takes as long as making the mesh.
    let around = |run: &[[f32; 3]]| {
        let widen =
            |[min, max]: [Vec3A; 2], &vertex: &[f32; 3]| [min.min(vertex.into()), max.max(vertex.into())];
        let [min, max] = run.iter().fold([Vec3A::INFINITY, Vec3A::NEG_INFINITY], widen);
        Aabb { min: min.as_dvec3(), max: max.as_dvec3() }
    };
    let in_grid = vertices.par_chunks(RUN).map(around).reduce(|| Aabb::EMPTY, |a, b| a.union(&b));
    let matrix = to_y_up(Axis::Z) * DMat3::from_diagonal(metres_per_unit);
    let origin = origin_for(in_grid.corners().map(|corner: DVec3| matrix * frame.grid_to_file(corner)));
    vertices.par_chunks_mut(RUN).for_each(|run| {
        run.iter_mut().for_each(|vertex| *vertex = (matrix * in_file(*vertex) - origin).as_vec3().into());
    });
    refuse_overwrite(path, inputs)?;
    let (mut output, transform) = (Output::create(path)?, DAffine3::from_translation(origin));
    let glb = Glb { positions: &vertices, triangles: &triangles, normals: &[], paint, transform };
    output.write(|out| glb.write(out))?;
    output.commit().map(|()| Vec::new())
}
