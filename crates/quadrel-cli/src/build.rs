//! `quadrel build`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use quadrel::terrain::Window;
use quadrel_io::qdl::{self, BuildOptions};
use serde_json::json;

use crate::input::{Input, READER_SHARE};
use crate::progress::Progress;
use crate::{note, parse};

#[derive(clap::Args)]
pub struct Args {
    /// The terrain file to write
    #[arg(short, long, value_name = "WORLD.qdl")]
    output: PathBuf,
    /// How far a stored height may be from the source's, in the heights' unit [default: 0, lossless]
    #[arg(long, value_name = "E", allow_hyphen_values = true, value_parser = parse::not_negative)]
    max_error: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

pub fn run(mut args: Args, memory: u64) -> Result<()> {
    args.input.require()?;
    args.input.protect_from([&args.output]);
    let reader_bytes = memory / READER_SHARE;
    let source = args.input.heights(reader_bytes)?;
    let imagery = args.input.imagery(source.frame(), reader_bytes)?;
    let progress = Progress::new();
    let options = BuildOptions {
        max_error: args.max_error.unwrap_or(0.0),
        memory_bytes: (memory - reader_bytes * (1 + u64::from(imagery.is_some()))) as usize,
        imagery: imagery.as_deref(),
        progress: &|stage, done| progress.set(stage, done),
    };
    let file = qdl::build(&*source, &args.output, &options)?;
    drop(progress);

    let (frame, bytes, error) = (file.frame(), file.bytes(), file.source_error());
    if source.source_error() > 0.0 {
        note(format!(
            "the input is itself up to {} from its source, which the stated error counts",
            source.source_error()
        ));
    }
    let valid = Window::whole(frame).samples() - file.statistics().holes;
    if valid == 0 {
        note("the input holds only holes; check --nodata");
    }
    if args.json {
        let facts = json!({
            "width": frame.columns(),
            "height": frame.rows(),
            "bytes": bytes,
            "max_error": error,
            "imagery": imagery.is_some(),
        });
        return Ok(writeln!(std::io::stdout(), "{facts}")?);
    }
    let bits = 8.0 * bytes as f64 / valid.max(1) as f64;
    let loss = if error > 0.0 { format!("within {error} of the source") } else { "lossless".into() };
    let (path, size) = (args.output.display(), indicatif::HumanBytes(bytes));
    note(format!(
        "wrote {path}: {} x {} samples in {size} ({bits:.2} bits each), {loss}",
        frame.columns(),
        frame.rows()
    ));
    Ok(())
}
