//! An input on the GPU, and what the culling camera keeps of it. Once it is open nothing here waits.

mod drawn;
mod squares;

use std::sync::Arc;

use anyhow::Result;
use quadrel::mesh::DrawList;
use quadrel::picture::Shot;
use quadrel::terrain::detail::{SelectOptions, Selection, Status, StreamOptions, Streamer};
use quadrel::{Camera, View};
use quadrel_wgpu::{Content, Gpu, GpuMesh, GpuTerrain, Renderer, RendererOptions, wgpu};

pub use self::drawn::{DrawnSurface, mapped};
pub use self::squares::Leaf;
use crate::stage::{Stage, Subject};

/// More detail than this is never in view at once.
const MOST_DETAIL_BYTES: usize = 1 << 30;

/// Called on another thread when there is something new to show.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

pub struct GpuScene {
    pub stage: Arc<Stage>,
    pub renderer: Renderer,
    /// Of the last update; its failures pile up until they are taken.
    pub status: Status,
    lists: Vec<DrawList>,
    selection: Selection,
    uploaded: Uploaded,
}

#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Uploaded {
    Mesh(GpuMesh),
    Terrain(GpuTerrain, Streamer),
}

/// What a scene holds and has done so far.
pub struct Readings {
    pub nodes_visited: usize,
    /// For a terrain: what its detail keeps, and the tiles read from its file.
    pub pixel_error: Option<f64>,
    pub tile_loads: u64,
    pub bytes: u64,
    pub gpu_bytes: Option<u64>,
}

impl GpuScene {
    /// Uploads a mesh, or starts a terrain's streamer. Either can take seconds.
    pub fn new(gpu: &Gpu, stage: Stage, wake: Option<Wake>) -> Result<Self> {
        let options = RendererOptions {
            // egui takes textures that hold sRGB without saying so.
            format: wgpu::TextureFormat::Rgba8Unorm,
            // A software rasteriser pays in full for each sample.
            samples: if gpu.adapter.device_type == wgpu::DeviceType::Cpu { 1 } else { 4 },
            ..Default::default()
        };
        let renderer = Renderer::new(&gpu.device, &gpu.queue, &options)?;
        let uploaded = match &stage.subject {
            Subject::Mesh(scene, tree) => {
                Uploaded::Mesh(gpu.guarded(|| GpuMesh::new(&renderer, &scene.mesh, tree, &scene.paint))?)
            }
            Subject::Terrain(terrain, imagery) => {
                let bytes = stage.detail_bytes.min(MOST_DETAIL_BYTES);
                let options = StreamOptions { memory_bytes: bytes, imagery: imagery.clone(), wake };
                let cache = GpuTerrain::new(&renderer, terrain.frame(), bytes);
                Uploaded::Terrain(cache, Streamer::new(terrain.clone(), &options)?)
            }
        };
        let (status, lists, selection) = Default::default();
        Ok(Self { stage: Arc::new(stage), renderer, status, lists, selection, uploaded })
    }

    /// Culls or selects for a shot. A terrain also keeps what `plumb` sees, without drawing it.
    pub fn update(&mut self, shot: &Shot, plumb: Camera, options: SelectOptions) -> Result<()> {
        match (&mut self.uploaded, &self.stage.subject) {
            (Uploaded::Terrain(_, streamer), _) => {
                let cameras = [shot.cameras(), &[plumb]].concat();
                let mut status =
                    streamer.update(&cameras, &shot.select_options(options), &mut self.selection)?;
                status.failures.append(&mut self.status.failures);
                self.status = status;
            }
            (_, Subject::Mesh(_, tree)) => {
                shot.cull(tree, &mut self.lists);
                if !options.cull {
                    tree.cull(&View::EVERYTHING, &mut self.lists[0]);
                }
            }
            _ => unreachable!("a terrain has a streamer"),
        }
        Ok(())
    }

    /// As [`update`](Self::update), but waits for all detail: not for the frame thread.
    pub fn finish(&mut self, shot: &Shot, options: SelectOptions) -> Result<()> {
        match &mut self.uploaded {
            Uploaded::Terrain(_, streamer) => {
                streamer.finish(shot.cameras(), &shot.select_options(options), &mut self.selection)?;
                Ok(())
            }
            Uploaded::Mesh(_) => self.update(shot, *shot.camera(), options),
        }
    }

    /// The renderer, and what the last update gave it to draw.
    pub fn content(&mut self) -> (&mut Renderer, Content<'_>) {
        let content = match &mut self.uploaded {
            Uploaded::Mesh(mesh) => Content::Mesh(mesh, &self.lists),
            Uploaded::Terrain(cache, _) => Content::Terrain(cache, &self.selection),
        };
        (&mut self.renderer, content)
    }

    /// The metres in a unit of scene space; `None` for a mesh, which does not say.
    pub fn unit_m(&self) -> Option<f64> {
        match &self.stage.subject {
            Subject::Mesh(..) => None,
            Subject::Terrain(terrain, _) => Some(terrain.frame().scene_unit_m()),
        }
    }

    /// A person's, or less in a scene that would be a toy to one; never within the near plane.
    pub fn eye_height(&self) -> f64 {
        let bounds = self.stage.survey.bounds();
        let usual = (1.7 / self.unit_m().unwrap_or(1.0)).min(bounds.size().length() / 50.0);
        usual.max(2.4 * quadrel::Camera::clip_distance_for(bounds))
    }

    pub fn readings(&self) -> Readings {
        let gpu_bytes = match &self.uploaded {
            Uploaded::Mesh(_) => None,
            Uploaded::Terrain(cache, _) => Some(cache.bytes()),
        };
        match &self.stage.subject {
            Subject::Mesh(scene, tree) => Readings {
                nodes_visited: self.lists.first().map_or(0, DrawList::nodes_visited),
                pixel_error: None,
                tile_loads: 0,
                bytes: (tree.bytes()
                    + size_of_val(scene.mesh.positions())
                    + size_of_val(scene.mesh.triangles())) as u64,
                gpu_bytes,
            },
            Subject::Terrain(terrain, _) => {
                let memory = terrain.memory();
                // An opened terrain counts all that the streamer has reserved, filled or not.
                let reserved = if memory.budget_bytes.is_some() { self.status.budget_bytes } else { 0 };
                Readings {
                    nodes_visited: self.selection.nodes_visited(),
                    pixel_error: Some(self.selection.pixel_error()),
                    tile_loads: memory.tile_loads,
                    bytes: (memory.bytes.saturating_sub(reserved) + self.status.bytes) as u64,
                    gpu_bytes,
                }
            }
        }
    }
}
