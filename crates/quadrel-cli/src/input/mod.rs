//! Opening any INPUT as a mesh or a terrain.

mod reading;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use quadrel::landscape::Landscape;
use quadrel::mesh::{MeshTree, Paint, Split};
use quadrel::terrain::detail::Imagery;
use quadrel::terrain::{HeightSource, Window};
use quadrel::{Axis, Frame, Heightmap, Mesh, Terrain};
use quadrel_io::export::refuse_overwrite;
use quadrel_io::import::{imagery, model};
use quadrel_io::qdl::{TerrainFile, is_terrain_file};

use crate::coordinates::Coordinates;
use crate::{Usage, build, note};
pub use reading::Reading;

/// The share of the memory budget, as a divisor, that a reader may keep decoded blocks in.
pub const READER_SHARE: u64 = 4;
/// A sample's height, vertex and two triangles, and their part of the tree.
const MESH_BYTES_A_SAMPLE: u64 = 100;

#[derive(Clone, Default, clap::Args)]
pub struct Input {
    /// A heightmap, several or a folder of them (a mosaic), a mesh, or a .qdl file or its address
    #[arg(value_name = "INPUT")]
    pub paths: Vec<PathBuf>,
    /// An image to drape over a terrain: georeferenced, or else stretched over all of it
    #[arg(long, value_name = "IMAGE")]
    pub imagery: Option<PathBuf>,
    /// The axis that the quadtree ignores [default: y for glTF, or else the mesh's thinnest]
    #[arg(long, value_name = "x|y|z", help_heading = "Meshes")]
    up: Option<Axis>,
    /// Treat a heightmap as the plain mesh of its grid
    #[arg(long, help_heading = "Meshes")]
    as_mesh: bool,
    /// Split quads while they hold more than N triangles [default: a tuned rule]
    #[arg(long, value_name = "N", help_heading = "Meshes", value_parser = clap::value_parser!(u32).range(1..))]
    leaf_size: Option<u32>,
    /// Split quads until the tree has N levels
    #[arg(long, value_name = "N", help_heading = "Meshes", conflicts_with = "leaf_size")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MeshTree::MAX_LEVELS)))]
    levels: Option<u32>,
    #[command(flatten)]
    reading: Reading,
    /// The terrain file, once it is open; a server that ignores ranges would send all of it again.
    #[arg(skip)]
    opened: OnceLock<(PathBuf, TerrainFile)>,
    // Options that follow in a command's own list are not about reading.
    #[command(flatten, next_help_heading = None)]
    end: End,
}

#[derive(Clone, Debug, Default, clap::Args)]
struct End;

/// What an input holds.
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Scene {
    Mesh(MeshScene),
    Terrain(Terrain),
}

pub struct MeshScene {
    pub mesh: Mesh,
    pub paint: Paint,
    pub up: Axis,
    /// The vertices of a mesh file, unrounded; empty for a heightmap's mesh.
    pub positions: Vec<[f64; 3]>,
    /// That of a heightmap, in whose scene space the mesh lies.
    pub frame: Option<Frame>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    /// Whether the axis was given, is the format's, or is by far the thinnest.
    up_is_clear: bool,
    split: Split,
}

impl Input {
    /// Refuses to stand the generated landscape in for a missing input.
    pub fn require(&self) -> Result<()> {
        ensure!(
            !self.paths.is_empty(),
            Usage("an INPUT is needed: a heightmap, a mesh or a .qdl file".into())
        );
        Ok(())
    }

    /// Whether [`open`](Self::open) gives a mesh.
    pub fn is_mesh(&self) -> bool {
        self.as_mesh || self.paths.iter().any(|path| model::is_model(path) && !path.is_dir())
    }

    /// Whether an option sets the size of a heightmap's cells or heights.
    pub fn is_scaled(&self) -> bool {
        self.reading.is_scaled()
    }

    /// Opens the input within `memory` bytes, and refuses `outputs` that are among its files.
    pub fn open(&self, memory: u64, outputs: &[&Path]) -> Result<Scene> {
        if self.is_mesh() {
            return self.mesh(memory, outputs).map(Scene::Mesh);
        }
        let terrain = self.terrain(memory, outputs)?;
        note_likely_hole(terrain.bounds().min.z / terrain.frame().scene_scale().z);
        Ok(Scene::Terrain(terrain))
    }

    fn terrain(&self, memory: u64, outputs: &[&Path]) -> Result<Terrain> {
        let reader_bytes = memory / READER_SHARE;
        let budget = memory - if self.imagery.is_some() { reader_bytes } else { 0 };
        let file = match self.terrain_file(outputs)? {
            Some(file) => file,
            None => {
                let heights = self.heights(reader_bytes, outputs)?;
                // The other half is for the reader, and then for the command's own work.
                if Terrain::bytes_to_build(heights.frame()) <= budget / 2 {
                    return Ok(Terrain::build(&*heights)?);
                }
                note(
                    "the heightmap is too large for --memory, so it goes through a temporary file; `quadrel build` makes one to keep",
                );
                build::temporary(&*heights, memory)?
            }
        };
        Ok(Terrain::open(Arc::new(file), budget as usize)?)
    }

    /// Opens the input if it is a `.qdl` file.
    pub fn terrain_file(&self, outputs: &[&Path]) -> Result<Option<TerrainFile>> {
        self.refuse_mesh_options()?;
        guard(outputs, &self.paths)?;
        if let Some((_, file)) = self.opened.get().filter(|(path, _)| self.paths == [path.as_path()]) {
            return Ok(Some(file.clone()));
        }
        let file = open_terrain_file(&self.paths, &self.reading)?;
        Ok(file.inspect(|file| drop(self.opened.set((self.paths[0].clone(), file.clone())))))
    }

    /// Opens the input as a grid of heights, without reading them.
    pub fn heights(&self, cache_bytes: u64, outputs: &[&Path]) -> Result<Box<dyn HeightSource>> {
        match self.terrain_file(outputs)? {
            Some(file) => Ok(Box::new(file.heights())),
            None => self.grid(cache_bytes, outputs),
        }
    }

    fn refuse_mesh_options(&self) -> Result<()> {
        ensure!(!self.is_mesh(), Usage("this command takes heightmaps, not meshes".into()));
        ensure!(
            self.up.is_none_or(|up| up == Axis::Z) && self.leaf_size.or(self.levels).is_none(),
            Usage(
                "--up, --leaf-size and --levels apply to meshes: add --as-mesh to treat a heightmap as one"
                    .into()
            )
        );
        Ok(())
    }

    fn grid(&self, cache_bytes: u64, outputs: &[&Path]) -> Result<Box<dyn HeightSource>> {
        if self.paths.is_empty() {
            self.reading.refuse_for("the generated landscape")?;
            return Ok(Box::new(Landscape::default()));
        }
        self.reading.heights(&self.paths, cache_bytes, outputs)
    }

    /// The image to drape over the terrain in `frame`: the option's, or else a `.qdl` file's own.
    pub fn imagery(
        &self,
        frame: &Frame,
        cache_bytes: u64,
        outputs: &[&Path],
    ) -> Result<Option<Arc<dyn Imagery>>> {
        let Some(path) = &self.imagery else {
            return Ok(self.terrain_file(outputs)?.and_then(|file| file.imagery()));
        };
        let drape = imagery::open(path, frame, cache_bytes as usize)?;
        guard(outputs, drape.files())?;
        drape.notes().iter().for_each(note);
        Ok(Some(Arc::new(drape)))
    }

    /// Opens the input as a mesh, if [`is_mesh`](Self::is_mesh).
    pub fn mesh(&self, memory: u64, outputs: &[&Path]) -> Result<MeshScene> {
        ensure!(self.imagery.is_none(), Usage("--imagery drapes terrain, not meshes".into()));
        let Some(path) = self.paths.iter().find(|path| model::is_model(path) && !path.is_dir()) else {
            return self.grid_mesh(memory, outputs);
        };
        ensure!(self.paths.len() == 1, Usage(format!("{}: a mesh must be the only INPUT", path.display())));
        self.reading.refuse_for("a mesh")?;
        let model::Model { mesh, positions, paint, up, notes, mut files } = model::open(path)?;
        files.push(path.clone());
        guard(outputs, &files)?;
        notes.iter().for_each(note);
        let (up, up_is_clear) = self.up.or(up).map(|up| (up, true)).unwrap_or_else(|| {
            let (up, size) = (mesh.thinnest_axis(), mesh.bounds().size());
            note(format!("{up} is taken to be up, since the mesh is thinnest along it (see --up)"));
            (up, size[up.index()] < 0.5 * up.ground(size).min_element())
        });
        Ok(MeshScene { mesh, paint, up, positions, frame: None, files, up_is_clear, split: self.split() })
    }

    fn grid_mesh(&self, memory: u64, outputs: &[&Path]) -> Result<MeshScene> {
        let heights = self.grid(memory / READER_SHARE, outputs)?;
        let bytes = Window::whole(heights.frame()).samples() * MESH_BYTES_A_SAMPLE;
        ensure!(
            bytes <= memory,
            "as a mesh the heightmap takes about {} MiB: raise --memory, or leave out --as-mesh",
            bytes >> 20
        );
        let heightmap = Heightmap::read_from(&*heights)?;
        note_likely_hole(heightmap.heights().iter().copied().fold(f32::INFINITY, f32::min).into());
        let mesh = Mesh::from_heightmap(&heightmap);
        let mesh = mesh
            .with_context(|| self.paths.first().map_or(String::new(), |path| path.display().to_string()))?;
        let (paint, up) = (Paint::default(), self.up.unwrap_or(Axis::Z));
        Ok(MeshScene {
            mesh,
            paint,
            up,
            positions: Vec::new(),
            frame: Some(heights.frame().clone()),
            files: self.paths.clone(),
            up_is_clear: true,
            split: self.split(),
        })
    }

    fn split(&self) -> Split {
        self.leaf_size.map(Split::LeafSize).or(self.levels.map(Split::Levels)).unwrap_or_default()
    }
}

impl MeshScene {
    pub fn coordinates(&self) -> Coordinates {
        Coordinates::of(self.frame.as_ref())
    }

    /// Builds the mesh's quadtree.
    pub fn tree(&self) -> Result<MeshTree> {
        Ok(MeshTree::build_with(&self.mesh, self.up, self.split)?)
    }

    /// For answers that depend on which way is up: refuses to rest them on a doubtful guess.
    pub fn require_up(&self) -> Result<()> {
        if !self.up_is_clear {
            bail!(
                "the mesh is not clearly flat, and the answers depend on which way is up: give --up x, y or z"
            );
        }
        Ok(())
    }
}

/// Points out a lowest height that files use for holes, often without declaring it. It stays a
/// height, since the sea is 9999 m deep in places.
pub fn note_likely_hole(lowest: f64) {
    if let low @ (-9999.0 | -32767.0 | -32768.0 | -99999.0 | -999_999.0) = lowest as f32 {
        note(format!(
            "the lowest height, {low}, often stands for a hole; if it does here, give --nodata {low}"
        ));
    }
}

/// Opens `paths` if they name a `.qdl` file.
fn open_terrain_file(paths: &[PathBuf], reading: &Reading) -> Result<Option<TerrainFile>> {
    let Some(path) = paths.iter().find(|path| is_terrain_file(path)) else { return Ok(None) };
    ensure!(paths.len() == 1, Usage("a .qdl file or an address must be the only INPUT".into()));
    reading.refuse_for("a .qdl file")?;
    terrain_file(path).map(Some)
}

/// Opens a `.qdl` file or its address.
pub fn terrain_file(path: &Path) -> Result<TerrainFile> {
    let file = TerrainFile::open(path)?;
    if file.was_downloaded() {
        note("the server ignores requests for ranges, so the whole file was fetched");
    }
    Ok(file)
}

/// Refuses an output that would replace one of `files`.
fn guard(outputs: &[&Path], files: &[PathBuf]) -> Result<()> {
    Ok(outputs.iter().try_for_each(|output| refuse_overwrite(output, files))?)
}
