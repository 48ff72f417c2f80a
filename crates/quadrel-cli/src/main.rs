//! The `quadrel` command.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;

/// Inspect, draw, query, build and export terrain and large meshes.
#[derive(Parser)]
#[command(name = "quadrel", version)]
struct Arguments {
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.map_or(0, usize::from)).build_global()?;
    Ok(())
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
