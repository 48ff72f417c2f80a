//! `quadrel info`.

use std::io::Write;

use anyhow::Result;
use quadrel::Frame;
use quadrel::terrain::GroundUnit;
use quadrel_io::Statistics;
use quadrel_io::import::model::ModelOptions;
use serde_json::{Value, json};

use crate::input::{Input, MeshScene, READER_SHARE};

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args, memory: u64) -> Result<()> {
    let (input, cache_bytes) = (&args.input, memory / READER_SHARE);
    let facts = if input.is_mesh() {
        mesh_facts(&input.mesh(&ModelOptions { memory_bytes: memory, textures: false })?)?
    } else {
        let (heights, file) = (input.heights(cache_bytes)?, input.terrain_file()?);
        let has_imagery = input.imagery(heights.frame(), cache_bytes)?.is_some();
        let statistics =
            file.as_ref().map_or_else(|| Statistics::of(&*heights), |file| Ok(file.statistics()))?;
        let mut facts = terrain_facts(heights.frame(), &statistics);
        if let Some(file) = file {
            facts["bytes"] = file.bytes().into();
            facts["max_error"] = heights.source_error().into();
            facts["imagery"] = has_imagery.into();
        }
        facts
    };
    let mut out = std::io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{facts}")?);
    }
    for (name, value) in facts.as_object().into_iter().flatten() {
        writeln!(out, "{name:<15}{}", plain(value))?;
    }
    Ok(())
}

/// A value for people to read.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.replace(char::is_control, " "),
        Value::Number(number) if number.is_f64() => {
            // Ten digits hide the noise of arithmetic.
            format!("{:.9e}", number.as_f64().unwrap_or(0.0)).parse::<f64>().unwrap_or(0.0).to_string()
        }
        Value::Array(items) => {
            let joint = if items.iter().any(Value::is_array) { " to " } else { ", " };
            items.iter().map(plain).collect::<Vec<_>>().join(joint)
        }
        _ => value.to_string(),
    }
}

fn mesh_facts(scene: &MeshScene) -> Result<Value> {
    let (bounds, tree) = (scene.mesh.bounds(), scene.tree()?);
    Ok(json!({
        "kind": "mesh",
        "triangles": scene.mesh.triangles().len(),
        "vertices": scene.mesh.positions().len(),
        "bounds": ([bounds.min, bounds.max].map(|corner| (corner / scene.coordinates().scale).to_array())),
        "area": scene.mesh.area(),
        "up": scene.up.to_string(),
        "nodes": tree.quads().count(),
        "leaves": tree.quads().filter(|quad| quad.is_leaf()).count(),
        "depth": tree.levels(),
    }))
}

fn terrain_facts(frame: &Frame, statistics: &Statistics) -> Value {
    let (placement, extent) = (frame.placement(), frame.extent());
    // The shortest decimal that reads back as the same `f32`, not all the digits of its `f64`.
    let [min, max] =
        [0, 1].map(|end| statistics.range.and_then(|range| range[end].to_string().parse::<f64>().ok()));
    json!({
        "kind": "terrain",
        "width": frame.columns(),
        "height": frame.rows(),
        "min": min,
        "max": max,
        "mean": statistics.mean,
        "nodata_count": statistics.holes,
        "crs": placement.crs.as_ref().map(|crs| &crs.name),
        "proj": placement.crs.as_ref().and_then(|crs| crs.proj.as_ref()),
        "extent": [extent.min.to_array(), extent.max.to_array()],
        "cell_size_m": frame.cell_size_m().to_array(),
        "ground_unit_m": match placement.ground_unit {
            GroundUnit::Length { metres } => Some(metres),
            GroundUnit::Degree => None,
        },
        "height_unit_m": placement.height_unit_m,
    })
}
