//! `quadrel view`.
//!
//! A [`viewport::Viewport`] joins a scene on the GPU with the [`rig::Rig`] that moves its camera.
//! The window and the benchmark both drive one. Only `window/` knows egui.

mod benchmark;
mod command;
mod probe;
mod rig;
mod scene;
mod viewport;
mod window;

use anyhow::Result;

use crate::camera::CameraArgs;
use crate::input::Input;
use crate::look::LookArgs;
use crate::note;

const NO_ADAPTER: &str = "the viewer needs a Vulkan, Metal, Direct3D 12 or OpenGL driver (on Debian: \
    mesa-vulkan-drivers and libvulkan1); `quadrel render` draws pictures without one";

#[derive(Clone, clap::Args)]
pub struct Args {
    /// Start with the map of the quadtree enlarged
    #[arg(long)]
    map: bool,
    /// Start with culling off
    #[arg(long)]
    no_cull: bool,
    /// Fly a fixed path, print how long frames took, and end; off-screen if there is no display
    #[arg(long)]
    benchmark: bool,
    /// Run the benchmark without a window
    #[arg(long, requires = "benchmark")]
    off_screen: bool,
    /// The frames that the benchmark's path is cut into
    #[arg(long, value_name = "N", default_value_t = 600, requires = "benchmark")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(benchmark::MOST_FRAMES)))]
    frames: u32,
    /// Print the benchmark's figures as one JSON object
    #[arg(long, requires = "benchmark")]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    camera: CameraArgs,
    #[command(flatten)]
    look: LookArgs,
}

pub fn run(args: Args, memory: u64) -> Result<()> {
    args.camera.check()?;
    let settings = viewport::Settings {
        look: args.look.look()?,
        may_fit: args.look.may_fit(&args.camera),
        fov: args.camera.fov,
        far: args.camera.far.unwrap_or(f64::INFINITY),
        pixel_error: args.camera.pixel_error,
        cull: !args.no_cull,
    };
    if !args.off_screen {
        match window::run(args.clone(), settings, memory) {
            Err(error) if args.benchmark && error.is::<window::NoDisplay>() => {
                note("there is no display, so the benchmark runs off-screen");
            }
            outcome => return outcome,
        }
    }
    benchmark::run_off_screen(&args, settings, memory)
}
