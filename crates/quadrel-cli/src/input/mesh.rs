//! An INPUT as a mesh: a mesh file, or a heightmap with `--as-mesh`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use quadrel::mesh::{MeshTree, Paint, Split};
use quadrel::terrain::Window;
use quadrel::{Axis, Frame, Heightmap, Mesh};
use quadrel_io::import::model::{self, Model, ModelOptions};

use super::{Input, READER_SHARE};
use crate::coordinates::Coordinates;
use crate::{Usage, note};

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
    /// Opens the input as a mesh, if [`is_mesh`](Self::is_mesh).
    pub fn mesh(&self, options: &ModelOptions) -> Result<MeshScene> {
        ensure!(self.imagery.is_none(), Usage("--imagery drapes terrain, not meshes".into()));
        let Some(path) = self.mesh_path() else { return self.grid_mesh(options.memory_bytes) };
        ensure!(self.paths.len() == 1, Usage(format!("{}: a mesh must be the only INPUT", path.display())));
        self.reading.refuse_for("a mesh")?;
        let Model { mesh, positions, paint, up, up_is_guessed, notes, mut files, .. } =
            model::open_with(path, options)?;
        files.push(path.clone());
        self.guard(&files)?;
        notes.iter().for_each(note);
        let (is_guess, size) = (up_is_guessed && self.up.is_none(), mesh.bounds().size());
        if is_guess {
            note(format!("{up} is taken to be up, since the mesh is thinnest along it (see --up)"));
        }
        let up_is_clear = !is_guess || size[up.index()] < 0.5 * up.ground(size).min_element();
        let up = self.up.unwrap_or(up);
        Ok(MeshScene { mesh, paint, up, positions, frame: None, files, up_is_clear, split: self.split() })
    }

    fn grid_mesh(&self, memory: u64) -> Result<MeshScene> {
        let heights = self.grid(memory / READER_SHARE)?;
        let samples = Window::whole(heights.frame()).samples() as usize;
        let bytes = model::mesh_bytes(samples, 2 * samples);
        ensure!(
            bytes <= memory,
            "as a mesh the heightmap takes about {} MiB: raise --memory, or leave out --as-mesh",
            bytes >> 20
        );
        let mesh = Mesh::from_heightmap(&Heightmap::read_from(&*heights)?)
            .with_context(|| self.paths.first().map_or(String::new(), |path| path.display().to_string()))?;
        Ok(MeshScene {
            mesh,
            paint: Paint::default(),
            up: self.up.unwrap_or(Axis::Z),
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
        ensure!(
            self.up_is_clear,
            "the mesh is not clearly flat, and the answers depend on which way is up: give --up x, y or z"
        );
        Ok(())
    }
}
