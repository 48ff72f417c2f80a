//! One mesh as a GLB, OBJ, PLY or STL file.

mod glb;
mod obj;
mod part;
mod ply;
mod stl;
mod terrain;
mod textures;

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use quadrel::glam::{DAffine3, DMat3, DVec3, Vec3, Vec3A};
use quadrel::mesh::Paint;
use quadrel::{Aabb, Axis};
use rayon::prelude::*;

use super::MeshFormat;
use crate::error::InFile;
use crate::{Error, Output, Result, refuse_overwrite};
pub(crate) use glb::Glb;
pub use part::MeshPart;
pub use terrain::{TerrainExport, TerrainReport};
use textures::Textures;

/// A mesh to write.
#[derive(Clone, Copy, Debug)]
pub struct MeshExport<'a> {
    /// The vertices in the user's coordinates. OBJ and PLY keep them exactly.
    pub positions: &'a [[f64; 3]],
    /// The three vertex indices of each triangle, counter-clockwise from the front.
    pub triangles: &'a [[u32; 3]],
    /// The axis that becomes y in glTF.
    pub up: Axis,
    /// The length of one unit along each axis. glTF is written in metres, and STL in the up axis's unit.
    pub metres_per_unit: DVec3,
    /// Empty, or for each vertex the unit normal of the shape in metres.
    pub normals: &'a [[f32; 3]],
    /// Colours and textures. Each format keeps what it can hold.
    pub paint: Option<&'a Paint>,
}

impl<'a> MeshExport<'a> {
    /// A mesh in metres, without normals or paint.
    pub fn new(positions: &'a [[f64; 3]], triangles: &'a [[u32; 3]], up: Axis) -> Self {
        Self { positions, triangles, up, metres_per_unit: DVec3::ONE, normals: &[], paint: None }
    }

    /// The vertices times `matrix`, as `f32` offsets from the point that is returned with them.
    fn in_single_precision(&self, matrix: DMat3) -> (DVec3, Vec<[f32; 3]>) {
        // A stray vertex that no triangle uses must not cost the others their precision.
        let mut used = vec![false; self.positions.len()];
        self.triangles.as_flattened().iter().for_each(|&vertex| used[vertex as usize] = true);
        let bounds =
            Aabb::around(self.positions.iter().zip(used).filter(|it| it.1).map(|it| DVec3::from(*it.0)));
        let origin = origin_for(bounds.corners().map(|corner| matrix * corner));
        let offset = |&position: &[f64; 3]| (matrix * DVec3::from(position) - origin).as_vec3().to_array();
        (origin, self.positions.par_iter().with_min_len(RUN).map(offset).collect())
    }

    fn is_exact_in_f32(&self) -> bool {
        self.positions.as_flattened().iter().all(|&coordinate| f64::from(coordinate as f32) == coordinate)
    }
}

/// The bounds of some vertices; `None` if one is not finite.
fn bounds_of(positions: &[[f32; 3]]) -> Option<Aabb> {
    // The least and the greatest, and a sum that is zero if all are finite.
    const NOWHERE: [Vec3A; 3] = [Vec3A::INFINITY, Vec3A::NEG_INFINITY, Vec3A::ZERO];
    let joined = |a: [Vec3A; 3], b: [Vec3A; 3]| [a[0].min(b[0]), a[1].max(b[1]), a[2] + b[2]];
    let around = |run: &[[f32; 3]]| {
        run.iter().map(|&position| Vec3A::from(position)).map(|at| [at, at, at * 0.0]).fold(NOWHERE, joined)
    };
    let [min, max, zero] = positions.par_chunks(RUN).map(around).reduce(|| NOWHERE, joined);
    zero.is_finite().then(|| Aabb { min: min.as_dvec3(), max: max.as_dvec3() })
}

/// A round number near a box, and zero along each axis on which the box is near zero.
fn origin_for(corners: [DVec3; 8]) -> DVec3 {
    let bounds = Aabb::around(corners);
    let (size, centre) = (bounds.size().max_element(), bounds.centre());
    let step = 10_f64.powf(size.log10().floor().max(0.0));
    let is_far = centre.abs().cmpgt(DVec3::splat(FAR_IN_SIZES * size));
    DVec3::select(is_far, (centre / step).round() * step, DVec3::ZERO)
}

/// A mesh farther from zero than this many times its size would lose over two bits in `f32`.
const FAR_IN_SIZES: f64 = 2.0;

/// The vertices or triangles that a thread takes at a time.
const RUN: usize = 1 << 14;

static NO_PAINT: Paint =
    Paint { vertex_colours: vec![], vertex_uvs: vec![], triangle_materials: vec![], materials: vec![] };

/// Writes a mesh in the format that the extension names, and returns notes for the user.
///
/// OBJ and PLY put materials and textures in files beside `path`. No file is replaced until all are
/// written, and none of `inputs` ever is.
///
/// ```no_run
/// use quadrel_io::export::{MeshExport, write_mesh};
///
/// let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
/// write_mesh("one.glb", &MeshExport::new(&corners, &[[0, 1, 2]], quadrel::Axis::Z), &[])?;
/// # Ok::<(), quadrel_io::Error>(())
/// ```
pub fn write_mesh(path: impl AsRef<Path>, mesh: &MeshExport, inputs: &[PathBuf]) -> Result<Vec<String>> {
    let path = path.as_ref();
    let format = MeshFormat::of(path).ok_or("a mesh is written as .glb, .obj, .ply or .stl").in_file(path)?;
    let paint = mesh.paint.unwrap_or(&NO_PAINT);
    check(mesh.positions.len(), mesh.triangles, mesh.normals, paint).in_file(path)?;
    if let Some(vertex) = mesh.positions.iter().position(|position| !DVec3::from(*position).is_finite()) {
        return Err(Error::file(path, format!("vertex {vertex} is not finite")));
    }
    if !(mesh.metres_per_unit.is_finite() && mesh.metres_per_unit.min_element() > 0.0) {
        return Err(Error::file(path, "the length of a unit must be positive and finite"));
    }

    let create = |path: &Path| {
        refuse_overwrite(path, inputs)?;
        Output::create(path)
    };
    let mut output = create(path)?;
    let (mut notes, mut side_files) = (Vec::new(), Vec::new());
    output.write(|out| match format {
        MeshFormat::Glb => write_glb(mesh, out),
        MeshFormat::Obj => obj::write(mesh, paint, &side_stem(path), out, &mut side_files),
        MeshFormat::Ply => ply::write(mesh, paint, &side_stem(path), out, &mut side_files),
        MeshFormat::Stl => stl::write(mesh, paint, out, &mut notes),
    })?;

    let mut outputs = Vec::new();
    for SideFile { name, bytes } in &side_files {
        let path = path.with_file_name(name);
        let mut output = create(&path)?;
        output.write(|out| out.write_all(bytes))?;
        outputs.push(output);
    }
    outputs.into_iter().chain([output]).try_for_each(Output::commit)?;
    notes.extend(match &side_files[..] {
        [] => None,
        [only] => Some(format!("keep {} beside it", only.name)),
        [first, .., last] => Some(format!("keep {} to {} beside it", first.name, last.name)),
    });
    Ok(notes.iter().map(|note| format!("{}: {note}", path.display())).collect())
}

/// A file that belongs beside the mesh's own.
struct SideFile {
    name: String,
    bytes: Vec<u8>,
}

/// How the names of side files start. It holds the mesh's extension, so that `a.obj` does not take the
/// `a.mtl` of another model, and nothing that would end a name or start an option in the file.
fn side_stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let keep =
        |(at, letter): (usize, char)| match letter.is_alphanumeric() || (at > 0 && "-.".contains(letter)) {
            true => letter,
            false => '_',
        };
    let stem: String = name.char_indices().map(keep).collect();
    // Two names that differ only in what was replaced must not share their side files.
    if stem == name { stem } else { format!("{stem}.{:08x}", crc32fast::hash(name.as_bytes())) }
}

pub(super) fn to_y_up(up: Axis) -> DMat3 {
    match up {
        Axis::X => DMat3::from_cols(DVec3::Y, DVec3::NEG_X, DVec3::Z),
        Axis::Y => DMat3::IDENTITY,
        Axis::Z => DMat3::from_cols(DVec3::X, DVec3::NEG_Z, DVec3::Y),
    }
}

fn write_glb(mesh: &MeshExport, out: &mut dyn Write) -> io::Result<()> {
    let to_y_up = to_y_up(mesh.up);
    let (origin, positions) = mesh.in_single_precision(to_y_up * DMat3::from_diagonal(mesh.metres_per_unit));
    let turn = to_y_up.as_mat3();
    let normals: Vec<_> = mesh.normals.iter().map(|&normal| (turn * Vec3::from(normal)).to_array()).collect();
    let transform = DAffine3::from_translation(origin);
    Glb { positions: &positions, triangles: mesh.triangles, normals: &normals, paint: mesh.paint, transform }
        .write(out)
}

/// Checks that the lists of a mesh fit together.
fn check(vertices: usize, triangles: &[[u32; 3]], normals: &[[f32; 3]], paint: &Paint) -> io::Result<()> {
    let greatest = |run: &[[u32; 3]]| run.as_flattened().iter().fold(0, |most, &index| index.max(most));
    let problem = if triangles.is_empty() {
        "the mesh has no triangles"
    } else if triangles.par_chunks(RUN).any(|run| greatest(run) as usize >= vertices) {
        "a triangle uses a vertex that the mesh lacks"
    } else if ![0, vertices].contains(&normals.len()) {
        "normals must be given for every vertex or for none"
    } else {
        let checked = paint.validate(vertices, triangles.len());
        return checked.map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error));
    };
    Err(io::Error::new(io::ErrorKind::InvalidInput, problem))
}

/// Writes items `0..count` in order. Runs of them are encoded in parallel, a few at a time.
fn write_in_runs(
    out: &mut dyn Write,
    count: usize,
    encode: &(dyn Fn(Range<usize>, &mut Vec<u8>) + Sync),
) -> io::Result<()> {
    let mut buffers = vec![Vec::new(); 2 * rayon::current_num_threads()];
    for first in (0..count).step_by(RUN * buffers.len()) {
        buffers.par_iter_mut().enumerate().for_each(|(run, shared)| {
            // Neighbouring buffers' lengths share a cache line.
            let mut buffer = std::mem::take(shared);
            let start = (first + run * RUN).min(count);
            buffer.clear();
            encode(start..(start + RUN).min(count), &mut buffer);
            *shared = buffer;
        });
        buffers.iter().try_for_each(|buffer| out.write_all(buffer))?;
    }
    Ok(())
}
