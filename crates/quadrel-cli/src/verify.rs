//! `quadrel verify`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use quadrel_io::qdl::{VerifyOptions, VerifyReport};
use serde_json::json;

use crate::input::{READER_SHARE, Reading, terrain_file};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// The terrain file, or its address
    #[arg(value_name = "WORLD.qdl")]
    file: PathBuf,
    /// Also compare every height with this source, to which the reading options apply
    #[arg(long, value_name = "INPUT", num_args = 1..)]
    against: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: Args, memory: u64) -> Result<()> {
    let reader_bytes = memory / READER_SHARE;
    let source = if args.against.is_empty() {
        args.reading.refuse_for("a .qdl file; they are for the source given by --against")?;
        None
    } else {
        Some(args.reading.open(&args.against, reader_bytes)?.0)
    };
    let file = terrain_file(&args.file)?;
    let progress = Progress::new();
    let options = VerifyOptions {
        against: source.as_deref(),
        memory_bytes: (memory - reader_bytes) as usize,
        progress: &|stage, done| progress.set(stage, done),
    };
    let VerifyReport { tiles, coarse_nodes, image_patches, largest_difference, .. } =
        file.verify(&options)?;
    drop(progress);

    let (mut out, bytes, max_error) = (std::io::stdout().lock(), file.bytes(), file.source_error());
    if args.json {
        let facts = json!({
            "bytes": bytes,
            "tiles": tiles,
            "coarse_nodes": coarse_nodes,
            "image_patches": image_patches,
            "max_error": max_error,
            "largest_difference": largest_difference,
        });
        return Ok(writeln!(out, "{facts}")?);
    }
    writeln!(
        out,
        "sound: {bytes} bytes; tiles {tiles}, coarse nodes {coarse_nodes}, patches of imagery {image_patches}"
    )?;
    match largest_difference {
        Some(0.0) => writeln!(out, "every height equals the source's")?,
        Some(largest) => {
            writeln!(out, "every height is within {largest} of the source's; the file states {max_error}")?
        }
        None => {}
    }
    Ok(())
}
