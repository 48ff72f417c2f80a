//! A grid of glTF meshes for a game engine, in one flat space.

use std::path::Path;

use quadrel::terrain::NodeId;
use serde_json::{Value, json};

use super::TileReport;
use super::bend::Bend;
use super::gltf::{CELL_BYTES, GltfTile, GltfTiles, local_metres, miss};
use super::job::{Job, Try};
use crate::Result;

const INDEX: &str = "chunks.json";
/// Each level has this many times the error of the one before, and half its texture's side.
const ERROR_FACTOR: f64 = 4.0;
const TEXTURE_SIDE: u32 = 4096;

pub(super) fn write(job: &Job, cells: u32, levels: u32) -> Result<Try> {
    let counts = (job.frame().area().max / f64::from(cells)).ceil().as_uvec2();
    let node = |column, row| NodeId { level: cells.ilog2(), column, row };
    let nodes: Vec<_> =
        (0..counts.y).flat_map(|row| (0..counts.x).map(move |column| node(column, row))).collect();
    let (meshers, place) = (job.meshers()?, |grid| local_metres(job, grid));
    let allowed_m = |level: u32| job.spare_m() * ERROR_FACTOR.powi(level as i32);
    // Textures are made in a few copies, and get a part of the memory.
    let texture_side = TEXTURE_SIDE.min((job.options.memory_bytes / 64).isqrt() as u32);
    let texture_bytes = job.options.imagery.map_or(0, |_| 12 * (texture_side as usize).pow(2));
    let name = |node: NodeId, level: u32| format!("chunk_x{}_y{}_lod{level}.glb", node.column, node.row);
    let write = |&node: &NodeId| {
        let write_level = |level: u32| {
            let tiles = GltfTiles {
                job,
                mesher: meshers.get(level == 0),
                place: &place,
                bend: Bend::none(cells.into()),
                allowed_m: allowed_m(level),
                skirt_m: if levels > 1 { allowed_m(level) + allowed_m(levels - 1) } else { 0.0 },
                texture_side: (texture_side >> level).max(16),
            };
            tiles.write(node, Path::new(&name(node, level)))
        };
        (0..levels).map(write_level).collect::<Result<Vec<Option<GltfTile>>>>()
    };
    let written =
        job.each(&nodes, CELL_BYTES * (cells as usize).pow(2) + texture_bytes, [0.0, 1.0], write)?;
    if let Some(miss) = miss(
        job,
        written.iter().filter_map(|files| files[0]),
        "the 32-bit floats of chunks of this --tile-size",
    ) {
        return Ok(Err(miss));
    }

    let (mut report, mut chunks) =
        (TileReport { index: INDEX.into(), levels, ..Default::default() }, Vec::new());
    for (node, files) in nodes.into_iter().zip(written) {
        let describe = |(level, file): (u32, &Option<GltfTile>)| {
            let GltfTile { bounds, error_m, triangles, .. } = (*file)?;
            let bounds = [bounds.min.to_array(), bounds.max.to_array()];
            Some(
                json!({ "lod": level, "file": name(node, level), "error_m": error_m, "triangles": triangles, "bounds": bounds }),
            )
        };
        let lods: Vec<Value> = (0..).zip(&files).filter_map(describe).collect();
        report.tiles += lods.len();
        report.error_m = report.error_m.max(files[0].map_or(0.0, |file| file.error_m));
        if !lods.is_empty() {
            chunks.push(json!({ "x": node.column, "y": node.row, "lods": lods }));
        }
    }
    if chunks.is_empty() {
        return Err(quadrel::Error::NoSurface.into());
    }
    let origin = job.frame().grid_to_file(job.frame().area().max.with_x(0.0).extend(0.0)).truncate();
    let index = json!({
        "columns": counts.x,
        "rows": counts.y,
        "chunk_size_m": (job.frame().cell_size_m() * f64::from(cells)).to_array(),
        "crs": job.frame().placement().crs.as_ref().map(|crs| &crs.name),
        "origin": origin.to_array(),
        "chunks": chunks,
    });
    job.write_json(Path::new(INDEX), &index)?;
    Ok(Ok(report))
}
