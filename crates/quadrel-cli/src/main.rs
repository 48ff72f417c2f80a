//! The `quadrel` command.

mod build;
mod camera;
mod coordinates;
mod export;
mod info;
mod input;
mod look;
mod memory;
mod parse;
mod progress;
mod query;
mod quiet;
mod render;
mod stage;
mod verify;
#[cfg(feature = "viewer")]
mod viewer;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Inspect, draw, query, build and export terrain and large meshes.
#[derive(Parser)]
#[command(name = "quadrel", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, help_heading = "Resources", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The most data to hold in memory, such as 256MiB or 4GB [default: half of the machine's]
    #[arg(long, global = true, help_heading = "Resources", value_name = "SIZE", value_parser = memory::parse)]
    memory: Option<u64>,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Describe a heightmap, a mesh or a terrain file
    Info(info::Args),
    /// Write heightmaps as one .qdl terrain file, which streams at any size
    Build(build::Args),
    /// Check all of a .qdl file, and compare it with its source
    Verify(verify::Args),
    /// Answer a table of heights, rays, sight lines, rectangles or nearest points
    Query(query::Args),
    /// Draw a picture
    Render(render::Args),
    /// Fly over the input in a window, and see its quadtree at work
    #[cfg(feature = "viewer")]
    View(viewer::Args),
    /// Write a terrain as a mesh within a stated error, or a mesh in another format
    Export(export::Args),
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.map_or(0, usize::from)).build_global()?;
    let memory = arguments.memory.unwrap_or_else(memory::default_budget);
    match arguments.command {
        Command::Info(args) => info::run(args, memory),
        Command::Build(args) => build::run(args, memory),
        Command::Verify(args) => verify::run(args, memory),
        Command::Query(args) => query::run(args, memory),
        Command::Render(args) => render::run(args, memory),
        #[cfg(feature = "viewer")]
        Command::View(args) => viewer::run(args, memory),
        Command::Export(args) => export::run(args, memory),
    }
}

/// Tells the user something on standard error.
fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "note: {text}");
}

/// Options that make no sense together, or for this input. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Graphics drivers look for Wayland even under X11, and libwayland prints errors if it has no folder to look in.
#[cfg(target_os = "linux")]
fn hush_wayland() {
    if ["XDG_RUNTIME_DIR", "WAYLAND_DISPLAY"].iter().all(|name| std::env::var_os(name).is_none()) {
        // SAFETY: `main` calls this before there is another thread.
        unsafe { std::env::set_var("XDG_RUNTIME_DIR", "/dev/null") };
    }
}

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    hush_wayland();
    let Err(error) = run(Arguments::parse()) else { return ExitCode::SUCCESS };
    // Whoever read the output, such as `head`, has all that it wanted.
    let in_file = error.downcast_ref().and_then(quadrel_io::Error::io_kind);
    let mut kinds =
        error.chain().filter_map(|cause| cause.downcast_ref().map(io::Error::kind)).chain(in_file);
    if kinds.any(|kind| kind == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
