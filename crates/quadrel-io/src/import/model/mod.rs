//! Mesh files: OBJ, PLY, STL, glTF and GLB.
//!
//! ```no_run
//! let model = quadrel_io::import::model::open("level.obj")?;
//! let height = model.tree().height_at([12.0, 7.5].into());
//! # Ok::<(), quadrel_io::Error>(())
//! ```

#![cfg_attr(
    not(all(feature = "obj", feature = "ply", feature = "stl", feature = "draco", feature = "meshopt")),
    allow(dead_code, unused, reason = "the readers share helpers")
)]

mod budget;
mod faces;
#[cfg(feature = "gltf")]
mod gltf;
#[cfg(feature = "obj")]
mod obj;
#[cfg(feature = "ply")]
mod ply;
mod scanner;
mod side_files;
#[cfg(feature = "stl")]
mod stl;
#[cfg(all(test, feature = "meshes"))]
mod tests;

use std::path::{Path, PathBuf};

use quadrel::glam::DVec3;
use quadrel::mesh::Paint;
use quadrel::{Axis, Mesh, MeshTree};

use crate::error::InFile;
use crate::mesh_format::{MeshFormat, PLAIN_COLOUR};
use crate::{Error, Result};
pub use budget::mesh_bytes;
use side_files::{SideFiles, read_regular};

/// What a mesh file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Model {
    /// The triangles in the file's order. A face of n corners gives n - 2 of them.
    pub mesh: Mesh,
    /// The mesh's vertices before they were rounded to `f32` offsets, for writing them out again.
    pub positions: Vec<[f64; 3]>,
    /// Colours and textures.
    pub paint: Paint,
    /// The format's up axis, or else the one along which the mesh is thinnest.
    pub up: Axis,
    /// Whether the format names no up axis, as only glTF does.
    pub up_is_guessed: bool,
    /// What the user should hear of: a missing texture, parts that were left out.
    pub notes: Vec<String>,
    /// The other files that were read: buffers, materials and textures.
    pub files: Vec<PathBuf>,
}

impl Model {
    /// Builds the mesh's tree for its [`up`](Self::up) axis.
    pub fn tree(&self) -> MeshTree {
        MeshTree::build(&self.mesh, self.up)
    }
}

/// How much of a mesh file to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModelOptions {
    /// `--memory`: a model that needs more than this, with its tree, is refused as soon as that shows. By default
    /// there is no limit.
    pub memory_bytes: u64,
    /// Whether to decode textures, as by default. Queries need none.
    pub textures: bool,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self { memory_bytes: u64::MAX, textures: true }
    }
}

/// Whether the name is that of a mesh file.
pub fn is_model(path: impl AsRef<Path>) -> bool {
    MeshFormat::of(path.as_ref()).is_some() || is_gltf_json(path.as_ref())
}

fn is_gltf_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gltf"))
}

/// Reads a mesh file, and the files that it names, on the current rayon pool.
pub fn open(path: impl AsRef<Path>) -> Result<Model> {
    open_with(path, &ModelOptions::default())
}

/// As [`open`], with options.
pub fn open_with(path: impl AsRef<Path>, options: &ModelOptions) -> Result<Model> {
    read(path.as_ref(), options)
}

fn read(path: &Path, options: &ModelOptions) -> Result<Model> {
    let Some(format) = MeshFormat::of(path).or(is_gltf_json(path).then_some(MeshFormat::Glb)) else {
        return Err(Error::file(path, "a mesh file's name ends in .obj, .ply, .stl, .gltf or .glb"));
    };
    let mut side_files = SideFiles::beside(path, options);
    // The file is held beside what is read from it, which is about as large.
    side_files.budget.check(path.metadata().in_file(path)?.len().saturating_mul(2)).in_file(path)?;
    let bytes = read_regular(path).in_file(path)?;
    let Shape { positions, triangles, paint } = parse(format, &bytes, &mut side_files).in_file(path)?;
    drop(bytes);
    let needed = mesh_bytes(positions.len(), triangles.len()) + side_files.texture_bytes;
    side_files.budget.check(needed).in_file(path)?;
    let mesh = Mesh::from_f64(&positions, triangles).in_file(path)?;
    let (files, mut notes) = side_files.finish();
    notes.extend(rounding_note(&mesh, &positions));
    let up_is_guessed = format != MeshFormat::Glb;
    let up = if up_is_guessed { mesh.thinnest_axis() } else { Axis::Y };
    Ok(Model { mesh, positions, paint, up, up_is_guessed, notes, files })
}

/// Says so if holding `positions` as `f32` moved the typical triangle by over a hundredth of its size.
fn rounding_note(mesh: &Mesh, positions: &[[f64; 3]]) -> Option<String> {
    const SAMPLES: usize = 1000;
    let count = mesh.triangles().len();
    let (mut sampled, mut spoilt, mut farthest) = (0, 0, 0.0);
    for id in (0..count).step_by((count / SAMPLES) | 1) {
        let exact = mesh.triangles()[id].map(|vertex| DVec3::from(positions[vertex as usize]));
        let reach = |others: [DVec3; 3]| (0..3).map(|k| exact[k].distance(others[k])).fold(0.0, f64::max);
        let (moved, edge) = (reach(mesh.triangle(id as u64).0), reach([exact[1], exact[2], exact[0]]));
        sampled += 1;
        spoilt += usize::from(edge > 0.0 && moved > edge / 100.0);
        farthest = moved.max(farthest);
    }
    (2 * spoilt >= sampled).then(|| {
        format!(
            "the mesh spans {:.0} units, so single precision moves its vertices by up to {farthest:.1e}, which is \
             much for its triangles: remove any stray part far from the rest, or split the mesh",
            mesh.bounds().size().max_element()
        )
    })
}

fn parse(format: MeshFormat, bytes: &[u8], side_files: &mut SideFiles) -> Parsed<Shape> {
    if bytes.starts_with(b"version https://git-lfs") {
        return Err("this is a Git LFS pointer, not the mesh: run `git lfs pull`".into());
    }
    match format {
        _ if bytes.is_empty() => Err("the file is empty".into()),
        #[cfg(feature = "gltf")]
        MeshFormat::Glb => gltf::read(bytes, side_files),
        #[cfg(feature = "obj")]
        MeshFormat::Obj => obj::read(bytes, side_files),
        #[cfg(feature = "ply")]
        MeshFormat::Ply => ply::read(bytes, side_files),
        #[cfg(feature = "stl")]
        MeshFormat::Stl => stl::read(bytes),
        #[allow(unreachable_patterns, reason = "reached when a format's feature is off")]
        _ => Err("this build of quadrel-io leaves out the feature that reads this format".into()),
    }
}

/// A value, or the place in the file and what is wrong there.
type Parsed<T> = Result<T, String>;

/// What a reader returns.
#[derive(Default)]
struct Shape {
    positions: Vec<[f64; 3]>,
    triangles: Vec<[u32; 3]>,
    paint: Paint,
}

/// The most vertices, so that an index fits `u32` with room to tell a wrapped one.
const MAX_VERTICES: usize = i32::MAX as usize;

const WHITE: [u8; 4] = [255; 4];

/// The `N` numbers that `bytes` start with.
#[inline]
fn numbers<T, const N: usize, const SIZE: usize>(bytes: &[u8], number: impl Fn([u8; SIZE]) -> T) -> [T; N] {
    let chunks = &bytes.as_chunks().0[..N];
    std::array::from_fn(|at| number(chunks[at]))
}
