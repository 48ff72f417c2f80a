//! Draws quadrel's meshes and terrain on its caller's wgpu device.
//!
//! The [`Renderer`] is a guest: the application owns the device, the encoder, the target and the
//! submission. It draws relative to the camera, with reversed depth, within WebGPU's default limits.
//! [`Gpu`] and [`Canvas`] supply a device and a target where there is no window:
//!
//! ```no_run
//! use quadrel::mesh::Paint;
//! use quadrel::picture::{Look, Shot, Survey};
//! use quadrel::{Axis, Mesh, MeshTree};
//!
//! let mesh = Mesh::new(vec![[0.0, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 4.0, 1.0]], vec![[0, 1, 2]])?;
//! let (tree, mut lists) = (MeshTree::build(&mesh, Axis::Z), Vec::new());
//! let shot = Shot::overview(Look::DEFAULT, &Survey::of_mesh(&mesh, Axis::Z), [640, 360])?;
//! shot.cull(&tree, &mut lists);
//! let (picture, _) = quadrel_wgpu::Gpu::open()?.draw_mesh(&shot, &mesh, &tree, &Paint::default(), &lists)?;
//! # Ok::<(), quadrel_wgpu::Error>(())
//! ```

mod canvas;
mod frame;
mod gpu;
mod lines;
mod mesh;
mod pipelines;
mod renderer;
mod resources;
mod still;
mod terrain;

pub use canvas::Canvas;
pub use gpu::Gpu;
pub use lines::Line;
pub use mesh::GpuMesh;
pub use renderer::{Content, DrawCounts, Renderer, RendererOptions, Target};
pub use terrain::GpuTerrain;
pub use wgpu;

/// What can go wrong on the GPU.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No driver offers an adapter that can run the renderer.
    #[error("no GPU adapter was found")]
    NoAdapter,
    /// The device refused or failed; the text is its own.
    #[error("the GPU failed: {0}")]
    Device(String),
    /// A picture is larger than the device's textures can be.
    #[error("this GPU draws from 1 to {limit} pixels a side, not {} x {}", size[0], size[1])]
    PictureSize {
        /// The columns and rows asked for.
        size: [u32; 2],
        /// The most of either.
        limit: u32,
    },
    /// A terrain's selection does not fit in its budget.
    #[error("the view needs {} MiB on the GPU, but may use {} MiB", needed >> 20, budget >> 20)]
    OverBudget {
        /// In bytes.
        needed: u64,
        /// In bytes.
        budget: u64,
    },
    /// An error of the engine's.
    #[error(transparent)]
    Engine(#[from] quadrel::Error),
}

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;
