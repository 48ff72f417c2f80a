//! `quadrel export`.

mod model;
mod terrain;
mod tiles;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ArgGroup;
use quadrel::Rect;
use quadrel_io::export::MeshFormat;
use serde_json::json;

use crate::camera::CameraArgs;
use crate::input::{Input, Opened};
use crate::{Usage, parse};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("placed").args(["eye", "target"]).multiple(true)))]
#[command(group(ArgGroup::new("lens").args(["fov", "size", "far", "pixel_error"]).multiple(true).requires("placed")))]
pub struct Args {
    /// The mesh to write: .glb, .obj, .ply or .stl; with --format, the folder
    #[arg(short, long, value_name = "OUTPUT")]
    output: PathBuf,
    /// How far above or below a terrain the mesh may lie, in the unit of its heights; 0 is exact.
    /// GLB and STL add their rounding to float32
    /// [default: the least that a million triangles allow]
    #[arg(long, value_name = "E", allow_hyphen_values = true, conflicts_with_all = ["eye", "target"])]
    #[arg(value_parser = parse::not_negative)]
    max_error: Option<f64>,
    /// Write the most exact mesh of a terrain that has at most N triangles
    #[arg(long, value_name = "N", conflicts_with_all = ["max_error", "eye", "target"])]
    max_triangles: Option<usize>,
    /// Write only this rectangle of the ground, in the input's coordinates
    #[arg(long, value_name = "MIN_X,MIN_Y,MAX_X,MAX_Y", allow_hyphen_values = true)]
    #[arg(value_parser = parse::rect, conflicts_with_all = ["eye", "target"])]
    region: Option<Rect>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tiles: tiles::TileArgs,
    #[command(flatten)]
    camera: CameraArgs,
    #[command(flatten)]
    input: Input,
}

pub fn run(mut args: Args, memory: u64) -> Result<()> {
    args.input.require()?;
    args.camera.check()?;
    if let Some(format) = args.tiles.format {
        return tiles::export(&args, format, memory);
    }
    args.input.protect_from([&args.output]);
    ensure!(
        MeshFormat::of(&args.output).is_some(),
        Usage(format!(
            "{}: a mesh is written as .glb, .obj, .ply or .stl; a folder of tiles needs --format",
            args.output.display()
        ))
    );
    if args.input.is_mesh() {
        ensure!(
            args.max_error.is_none() && args.max_triangles.is_none(),
            Usage("--max-error and --max-triangles apply to terrain; a mesh keeps its triangles".into())
        );
    }
    // A terrain leaves half of the memory to its mesh; a camera's nodes take their half out of its budget.
    let input_memory = if args.input.is_mesh() || args.camera.is_given() { memory } else { memory / 2 };
    match args.input.open(input_memory)? {
        Opened::Mesh(scene) => model::export(&args, scene),
        Opened::Terrain(terrain) => terrain::export(&args, terrain, memory / 2),
    }
}

impl Args {
    /// Says what the output holds.
    fn report(&self, triangles: usize, vertices: usize, max_error: f64) -> Result<()> {
        let mut out = std::io::stdout();
        if self.json {
            writeln!(
                out,
                "{}",
                json!({ "triangles": triangles, "vertices": vertices, "max_error": max_error })
            )?;
        } else {
            let exactness = match max_error {
                0.0 => "exact".into(),
                _ => format!("within {} of the surface", rounded_up(max_error)),
            };
            writeln!(out, "{}: {triangles} triangles, {exactness}", self.output.display())?;
        }
        Ok(())
    }
}

/// To three digits, and still a bound.
fn rounded_up(error: f64) -> String {
    let decimals = (2.0 - error.log10().floor()).clamp(0.0, 60.0);
    let scale = 10_f64.powf(decimals);
    format!("{:.*}", decimals as usize, (error * scale).ceil() / scale)
}
