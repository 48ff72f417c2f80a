//! Choosing a back end, and drawing with it.

use anyhow::{Context, Result};
use quadrel::picture::{Picture, Shot};
use quadrel_wgpu::{Canvas, Content, Drawn, Gpu, GpuMesh, GpuTerrain, Renderer, RendererOptions};

use super::kept::Kept;
use crate::note;
use crate::stage::{Stage, Subject};

/// Larger pictures get one sample a pixel, since four would take gigabytes.
const MOST_SMOOTHED_PIXELS: u64 = 1 << 24;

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

/// Runs `work` with standard error shut, since drivers that find no display or device complain there.
#[cfg(unix)]
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

    let stderr = std::io::stderr();
    let (Ok(saved), Ok(nowhere)) =
        (stderr.as_fd().try_clone_to_owned(), std::fs::File::options().write(true).open("/dev/null"))
    else {
        return work();
    };
    // SAFETY: both descriptors are open, and that of standard error stays open.
    let send_to = |file: BorrowedFd| unsafe { libc::dup2(file.as_raw_fd(), stderr.as_raw_fd()) };
    send_to(nowhere.as_fd());
    let result = work();
    send_to(saved.as_fd());
    result
}

#[cfg(not(unix))]
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    work()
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
        match gpu.guarded(|| draw_on_gpu(&gpu, stage, shot, kept)) {
            Ok((picture, drawn)) => {
                kept.note_shortfall(true);
                return Ok((picture, Backend::Gpu, Some(drawn.draw_calls)));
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

fn draw_on_gpu(gpu: &Gpu, stage: &Stage, shot: &Shot, kept: &Kept) -> quadrel_wgpu::Result<(Picture, Drawn)> {
    let [columns, rows] = shot.camera().size();
    let options = RendererOptions {
        samples: if u64::from(columns) * u64::from(rows) <= MOST_SMOOTHED_PIXELS { 4 } else { 1 },
        shadow_side: (columns.max(rows) * 3 / 2).next_power_of_two().min(4096),
        ..Default::default()
    };
    let mut renderer = Renderer::new(&gpu.device, &gpu.queue, options);
    let canvas = Canvas::new(&renderer, [columns, rows])?;
    match &stage.subject {
        Subject::Mesh(scene, tree) => {
            let mesh = GpuMesh::new(&renderer, &scene.mesh, tree, &scene.paint)?;
            canvas.picture(&mut renderer, shot, Content::Mesh(&mesh, &kept.lists), &[])
        }
        Subject::Terrain(terrain, _) => {
            let mut cache =
                GpuTerrain::new(&renderer, terrain.frame(), kept.memory / 2 + GpuTerrain::SPARE_BYTES);
            canvas.picture(&mut renderer, shot, Content::Terrain(&mut cache, &kept.selection), &[])
        }
    }
}
