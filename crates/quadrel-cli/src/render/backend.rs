//! Choosing a back end, and drawing with it.

use anyhow::{Context, Result};
use quadrel::picture::{Picture, Shot};
use quadrel_wgpu::Gpu;

use super::kept::Kept;
use crate::note;
use crate::quiet::quietly;
use crate::stage::{Stage, Subject};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// Rasterise the culled ranges or the level of detail
    Gpu,
    /// Cast a ray through each pixel at the full-detail surface
    Cpu,
}

impl Backend {
    pub fn name(self) -> &'static str {
        if self == Self::Gpu { "gpu" } else { "cpu" }
    }
}

/// The GPU, unless the CPU was asked for or has to stand in.
pub fn open_gpu(asked: Option<Backend>) -> Result<Option<Gpu>> {
    match asked {
        Some(Backend::Cpu) => Ok(None),
        Some(Backend::Gpu) => quietly(Gpu::open)
            .map(Some)
            .context("--backend gpu needs a Vulkan, Metal, Direct3D 12 or OpenGL driver"),
        None => Ok(quietly(Gpu::open).inspect_err(fall_back).ok()),
    }
}

fn fall_back(error: &quadrel_wgpu::Error) {
    note(format!("{error}, so the CPU draws the picture"));
}

/// The picture, what drew it, and the GPU's draw calls.
pub fn draw(
    gpu: Option<Gpu>,
    asked: Option<Backend>,
    stage: &Stage,
    shot: &Shot,
    kept: &mut Kept,
    shows_nodes: bool,
) -> Result<(Picture, Backend, Option<usize>)> {
    if let Some(gpu) = gpu {
        kept.update(shot, shot.cameras())?;
        let drawn = match &stage.subject {
            Subject::Mesh(scene, tree) => gpu.draw_mesh(shot, &scene.mesh, tree, &scene.paint, &kept.lists),
            Subject::Terrain(terrain, _) => {
                gpu.draw_terrain(shot, terrain.frame(), &kept.selection, stage.detail_bytes)
            }
        };
        match drawn {
            Ok((picture, counts)) => {
                kept.note_shortfall(true);
                return Ok((picture, Backend::Gpu, Some(counts.draw_calls)));
            }
            Err(error) if asked.is_none() => fall_back(&error),
            Err(error) => return Err(error.into()),
        }
    }
    let picture = match &stage.subject {
        Subject::Mesh(scene, tree) => shot.draw_mesh(&scene.mesh, tree, &scene.paint)?,
        Subject::Terrain(terrain, imagery) if imagery.is_some() || shows_nodes => {
            kept.update(shot, &shot.cameras()[..1])?;
            kept.note_shortfall(false);
            shot.draw_terrain(terrain, Some(&kept.selection))?
        }
        Subject::Terrain(terrain, _) => shot.draw_terrain(terrain, None)?,
    };
    Ok((picture, Backend::Cpu, None))
}
