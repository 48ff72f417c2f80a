//! Opening any INPUT as a mesh or a terrain.

mod mesh;
mod reading;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use quadrel::landscape::Landscape;
use quadrel::terrain::HeightSource;
use quadrel::terrain::detail::Imagery;
use quadrel::{Axis, Frame, MeshTree, Terrain};
use quadrel_io::crs::System;
use quadrel_io::import::imagery;
use quadrel_io::import::model::{ModelOptions, is_model};
use quadrel_io::qdl::{TerrainFile, is_terrain_file};
use quadrel_io::refuse_overwrite;

use crate::progress::Progress;
use crate::{Usage, note};
pub use mesh::MeshScene;
pub use reading::Reading;

/// The share of the memory budget, as a divisor, that a reader may keep decoded blocks in.
pub const READER_SHARE: u64 = 4;

#[derive(Clone, Default, clap::Args)]
pub struct Input {
    /// A heightmap, several or a folder of them (a mosaic), a mesh, or a .qdl file or its address
    #[arg(value_name = "INPUT")]
    pub paths: Vec<PathBuf>,
    /// An image to drape over a terrain: georeferenced, or else stretched over all of it
    #[arg(long, value_name = "IMAGE")]
    pub imagery: Option<PathBuf>,
    /// The coordinate system of that image, if it names none or the wrong one
    #[arg(long, value_name = "EPSG:N", requires = "imagery")]
    imagery_crs: Option<System>,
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
    pub reading: Reading,
    /// The files that the command will write, none of which may be read.
    #[arg(skip)]
    outputs: Vec<PathBuf>,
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
pub enum Opened {
    Mesh(MeshScene),
    Terrain(Terrain),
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

    /// Makes opening fail if one of `outputs` is among the files that are read.
    pub fn protect_from<'a>(&mut self, outputs: impl IntoIterator<Item = &'a PathBuf>) {
        self.outputs.extend(outputs.into_iter().cloned());
    }

    fn guard(&self, files: &[PathBuf]) -> Result<()> {
        Ok(self.outputs.iter().try_for_each(|output| refuse_overwrite(output, files))?)
    }

    /// Whether [`open`](Self::open) gives a mesh.
    pub fn is_mesh(&self) -> bool {
        self.as_mesh || self.mesh_path().is_some()
    }

    fn mesh_path(&self) -> Option<&PathBuf> {
        self.paths.iter().find(|path| is_model(path) && !path.is_dir())
    }

    /// Opens the input within `memory` bytes.
    pub fn open(&self, memory: u64) -> Result<Opened> {
        match self.is_mesh() {
            true => self.mesh(&ModelOptions { memory_bytes: memory, textures: true }).map(Opened::Mesh),
            false => self.terrain(memory).map(Opened::Terrain),
        }
    }

    /// Opens the input as a terrain within `memory` bytes, less the share of any imagery.
    pub fn terrain(&self, memory: u64) -> Result<Terrain> {
        let budget = memory - if self.imagery.is_some() { memory / READER_SHARE } else { 0 };
        if let Some(file) = self.terrain_file()? {
            return Ok(Terrain::open(Arc::new(file), budget as usize)?);
        }
        let (heights, progress) = (self.grid(budget / READER_SHARE)?, Progress::new());
        let terrain =
            quadrel_io::terrain_within(&*heights, budget as usize, &|stage, done| progress.set(stage, done))?;
        drop(progress);
        if terrain.source().is_some() {
            note(
                "the heightmap is too large for --memory, so it went through a temporary file; `quadrel build` makes one to keep",
            );
        }
        Ok(terrain)
    }

    /// Opens the input if it is a `.qdl` file.
    pub fn terrain_file(&self) -> Result<Option<TerrainFile>> {
        self.refuse_mesh_options()?;
        self.guard(&self.paths)?;
        if let Some((_, file)) = self.opened.get().filter(|(path, _)| self.paths == [path.as_path()]) {
            return Ok(Some(file.clone()));
        }
        let file = open_terrain_file(&self.paths, &self.reading)?;
        Ok(file.inspect(|file| drop(self.opened.set((self.paths[0].clone(), file.clone())))))
    }

    /// Opens the input as a grid of heights, without reading them.
    pub fn heights(&self, cache_bytes: u64) -> Result<Box<dyn HeightSource>> {
        match self.terrain_file()? {
            Some(file) => Ok(Box::new(file.heights())),
            None => self.grid(cache_bytes),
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

    fn grid(&self, cache_bytes: u64) -> Result<Box<dyn HeightSource>> {
        if self.paths.is_empty() {
            self.reading.refuse_for("the generated landscape")?;
            return Ok(Box::new(Landscape::default()));
        }
        let (heights, files) = self.reading.open(&self.paths, cache_bytes)?;
        self.guard(&files)?;
        Ok(heights)
    }

    /// The image to drape over the terrain in `frame`: the option's, or else a `.qdl` file's own.
    pub fn imagery(&self, frame: &Frame, cache_bytes: u64) -> Result<Option<Arc<dyn Imagery>>> {
        let Some(path) = &self.imagery else {
            return Ok(self.terrain_file()?.and_then(|file| file.imagery()));
        };
        let image = imagery::open(path, frame, self.imagery_crs.as_ref(), cache_bytes as usize)?;
        self.guard(image.files())?;
        image.notes().iter().for_each(note);
        Ok(Some(Arc::new(image)))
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
