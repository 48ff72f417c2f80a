//! A terrain's mesh, from grid space into a file.

use std::path::PathBuf;

use quadrel::glam::{DAffine3, DMat3, DVec2, DVec3, Vec3, Vec3A};
use quadrel::memory::with_huge_pages;
use quadrel::mesh::Paint;
use quadrel::terrain::GroundUnit;
use quadrel::terrain::detail::{GridMesh, Mesher};
use quadrel::{Axis, Frame};
use rayon::prelude::*;

use super::stl::Rounded;
use super::{Glb, MeshExport, MeshFormat, RUN, bounds_of, origin_for, to_y_up, write_mesh};
use crate::{Error, Output, Result, refuse_overwrite};

/// A terrain's mesh on its way into a file, which is written as by [`write_mesh`].
///
/// ```no_run
/// use quadrel::terrain::detail::{Mesher, MesherOptions};
/// use quadrel_io::export::TerrainExport;
///
/// let terrain = quadrel::Terrain::build(&quadrel::landscape::Landscape::new(400, 300, 1)?)?;
/// let mesher = Mesher::new(&terrain, &MesherOptions::default())?;
/// TerrainExport::within(&mesher, 0.5, "land.glb", &[])?.finish(terrain.frame(), None)?;
/// # Ok::<(), quadrel_io::Error>(())
/// ```
#[derive(Debug)]
pub struct TerrainExport {
    mesh: GridMesh,
    path: PathBuf,
    inputs: Vec<PathBuf>,
    /// A GLB, and how many of the mesh's triangles are in it.
    started: Option<(Output, usize)>,
}

/// What a [`TerrainExport`] wrote.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TerrainReport {
    /// The mesh's error, and what rounding its vertices for a GLB or STL file adds.
    pub error: f64,
    /// What the user should hear of.
    pub notes: Vec<String>,
}

impl TerrainReport {
    fn new(error: f64, rounding: f64, mut notes: Vec<String>) -> Self {
        if rounding > error / 100.0 {
            notes.push(
                "the error counts this format's rounding to float32; .ply and .obj hold exact vertices"
                    .into(),
            );
        }
        Self { error: error + rounding, notes }
    }
}

impl TerrainExport {
    /// For a mesh that is already made.
    pub fn new(mesh: GridMesh, path: impl Into<PathBuf>, inputs: &[PathBuf]) -> Self {
        Self { mesh, path: path.into(), inputs: inputs.to_vec(), started: None }
    }

    /// Makes the [mesh](Mesher::mesh) of the mesher's window. A GLB's triangles are written as they are made.
    pub fn within(
        mesher: &Mesher,
        max_error: f64,
        path: impl Into<PathBuf>,
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let mut export = Self::new(GridMesh::default(), path, inputs);
        if export.is_glb() {
            export.started = Some(export.start()?);
        }
        export.mesh = mesher.mesh_watched(mesher.window(), max_error, &mut |so_far| {
            if let Some((output, written)) = &mut export.started {
                *written = Glb::write_ahead(so_far.vertices.len(), &so_far.triangles, *written, output)?;
            }
            Ok(())
        })?;
        Ok(export)
    }

    /// The mesh, in grid space.
    pub fn mesh(&self) -> &GridMesh {
        &self.mesh
    }

    /// Puts the file in its place, with the coordinates of the terrain's `frame`.
    pub fn finish(mut self, frame: &Frame, paint: Option<&Paint>) -> Result<TerrainReport> {
        let GridMesh { mut vertices, triangles, error } = std::mem::take(&mut self.mesh);
        let in_file = |vertex: [f32; 3]| frame.grid_to_file(Vec3A::from(vertex).as_dvec3());
        let metres_per_unit = frame.scene_scale() * frame.scene_unit_m();
        if !self.is_glb() {
            let mut positions = with_huge_pages(Vec::with_capacity(vertices.len()));
            positions.par_extend(vertices.into_par_iter().map(|vertex| in_file(vertex).to_array()));
            let mesh =
                MeshExport { metres_per_unit, paint, ..MeshExport::new(&positions, &triangles, Axis::Z) };
            let mut notes = write_mesh(&self.path, &mesh, &self.inputs)?;
            let is_stl = MeshFormat::of(&self.path) == Some(MeshFormat::Stl);
            if !is_stl && frame.placement().ground_unit == GroundUnit::Degree {
                notes.push("x and y are in degrees; for a 3D program, .glb has the true shape".into());
            }
            return Ok(TerrainReport::new(error, if is_stl { stl_rounding(&mesh) } else { 0.0 }, notes));
        }

        // glTF holds single precision, so the vertices are converted where they lie. Going through
        // a list of doubles takes as long as making the mesh.
        let in_grid =
            bounds_of(&vertices).ok_or_else(|| Error::file(&self.path, "a vertex is not finite"))?;
        let matrix = to_y_up(Axis::Z) * DMat3::from_diagonal(metres_per_unit);
        let origin = origin_for(in_grid.corners().map(|corner: DVec3| matrix * frame.grid_to_file(corner)));
        let convert = |most: DVec3, vertex: &mut [f32; 3]| {
            let exact = matrix * in_file(*vertex) - origin;
            *vertex = exact.as_vec3().into();
            most.max((exact.as_vec3().as_dvec3() - exact).abs())
        };
        let runs = vertices.par_chunks_mut(RUN).map(|run| run.iter_mut().fold(DVec3::ZERO, convert));
        let moved = runs.reduce(|| DVec3::ZERO, DVec3::max);
        let rounding = rise(&vertices, &triangles, Axis::Y, moved) / metres_per_unit.z;
        // Several materials put the triangles in another order.
        let started = self.started.take().filter(|_| paint.is_none_or(|paint| paint.materials.len() <= 1));
        let (mut output, written) = started.map_or_else(|| self.start(), Ok)?;
        let transform = DAffine3::from_translation(origin);
        Glb { positions: &vertices, triangles: &triangles, normals: &[], paint, transform }
            .write_rest(written, &mut output)?;
        output.commit().map(|()| TerrainReport::new(error, rounding, Vec::new()))
    }

    fn is_glb(&self) -> bool {
        matches!(MeshFormat::of(&self.path), Some(MeshFormat::Glb))
    }

    fn start(&self) -> Result<(Output, usize)> {
        refuse_overwrite(&self.path, &self.inputs)?;
        Ok((Output::create(&self.path)?, 0))
    }
}

fn stl_rounding(mesh: &MeshExport) -> f64 {
    let Rounded { scale, origin, positions } = Rounded::of(mesh);
    let moved = |(&exact, &rounded): (&[f64; 3], &[f32; 3])| {
        (Vec3::from(rounded).as_dvec3() - (DVec3::from(exact) * scale - origin)).abs()
    };
    let moved = mesh.positions.iter().zip(&positions).map(moved).fold(DVec3::ZERO, DVec3::max);
    rise(&positions, mesh.triangles, mesh.up, moved)
}

/// The most that a mesh's height changes if its vertices move by up to `moved` along each axis.
fn rise(positions: &[[f32; 3]], triangles: &[[u32; 3]], up: Axis, moved: DVec3) -> f64 {
    if up.ground(moved) == DVec2::ZERO {
        return moved[up.index()];
    }
    let (moved, up) = (moved.as_vec3a(), up.unit().as_vec3a());
    let steeper = |most: f32, &[a, b, c]: &[u32; 3]| {
        let corner = |vertex: u32| Vec3A::from(positions[vertex as usize]);
        let normal = (corner(b) - corner(a)).cross(corner(c) - corner(a)).abs();
        let (rise, level) = (normal.dot(moved), normal.dot(up));
        // Skirts stand upright, and have no height of their own.
        if rise > most * level && level > 0.0 { rise / level } else { most }
    };
    let most = triangles.par_chunks(RUN).map(|run| run.iter().fold(0.0, steeper)).reduce(|| 0.0, f32::max);
    // The margin covers this arithmetic.
    1.001 * f64::from(most)
}
