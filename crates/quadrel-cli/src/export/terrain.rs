//! A terrain as one mesh.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use quadrel::glam::DVec2;
use quadrel::terrain::Window;
use quadrel::terrain::detail::{
    GridMesh, Mesher, MesherOptions, Outlines, SelectOptions, Selection, StreamOptions, Streamer,
};
use quadrel::{Frame, Rect, Terrain};
use quadrel_io::export::{TerrainExport, bake_texture, best_mesh};

use super::Args;
use crate::coordinates::Coordinates;
use crate::note;
use crate::progress::Progress;

/// Any viewer or engine opens a mesh of this size at once.
const DEFAULT_TRIANGLES: usize = 1_000_000;
/// Every engine and phone loads a texture of this side.
const TEXTURE_SIDE: usize = 4096;
/// The share of the memory, as a divisor, that imagery may take while it is read, and again as a texture.
pub const IMAGERY_SHARE: u64 = 4;

pub fn export(args: &Args, terrain: Terrain, memory: u64) -> Result<()> {
    let (frame, memory) = (terrain.frame().clone(), usize::try_from(memory).unwrap_or(usize::MAX));
    let imagery = args.input.imagery(&frame, memory as u64 / IMAGERY_SHARE)?;
    let for_imagery = if imagery.is_some() { memory / IMAGERY_SHARE as usize } else { 0 };
    let inputs = [&args.input.paths, args.input.imagery.as_slice()].concat();
    let export = if args.camera.is_given() {
        // As much as `render` gives its streamer, which is gone before the texture is made.
        let options = StreamOptions { memory_bytes: memory, imagery: imagery.clone(), wake: None };
        TerrainExport::new(as_drawn(args, terrain, options)?, &args.output, &inputs)
    } else {
        watertight(args, terrain, memory - 2 * for_imagery, &inputs)?
    };
    let mesh = export.mesh();
    let side = TEXTURE_SIDE.min((for_imagery / 4).isqrt()) as u32;
    let texture = imagery.map(|imagery| bake_texture(&*imagery, &frame, mesh, side)).transpose()?;
    if let Some(factor @ 2..) = texture.as_ref().map(|texture| texture.times_coarser) {
        note(format!(
            "the imagery is {factor} times coarser in the mesh's one texture; a --region keeps more"
        ));
    }
    let (triangles, vertices) = (mesh.triangles.len(), mesh.vertices.len());
    let report = export.finish(&frame, texture.as_ref().map(|texture| &texture.paint))?;
    report.notes.iter().for_each(note);
    args.report(triangles, vertices, report.error)
}

fn as_drawn(args: &Args, terrain: Terrain, options: StreamOptions) -> Result<GridMesh> {
    let camera = args.camera.for_terrain(&terrain)?;
    let mut streamer = Streamer::new(Arc::new(terrain), &options)?;
    let options = SelectOptions { pixel_error: args.camera.pixel_error, ..Default::default() };
    let mut selection = Selection::default();
    streamer.finish(&[camera], &options, &mut selection)?;
    if selection.pixel_error() > options.pixel_error {
        note(format!(
            "--memory allows an error of {:.2} pixels, not {}",
            selection.pixel_error(),
            options.pixel_error
        ));
    }
    let mesh = selection.to_mesh();
    ensure!(!mesh.triangles.is_empty(), "the camera sees none of the terrain");
    Ok(mesh)
}

fn watertight(
    args: &Args,
    terrain: Terrain,
    memory_bytes: usize,
    inputs: &[PathBuf],
) -> Result<TerrainExport> {
    let window = args.region.map(|region| window_around(terrain.frame(), region)).transpose()?;
    if args.max_error.is_none() && args.max_triangles.is_none() {
        note(
            "writing the most exact mesh of up to a million triangles (see --max-error and --max-triangles)",
        );
    }
    let bar = Progress::new();
    let options = MesherOptions {
        window,
        memory_bytes,
        progress: &|stage, done| bar.set(stage, done),
        ..Default::default()
    };
    let export = if let Some(max_error) = args.max_error {
        Mesher::check_error(&terrain, max_error)?;
        TerrainExport::within(&Mesher::new(&terrain, &options)?, max_error, &args.output, inputs)?
    } else {
        let best = best_mesh(&terrain, args.max_triangles.unwrap_or(DEFAULT_TRIANGLES), &options)?;
        drop(bar);
        if let Some(limit) = best.memory_limit {
            note(format!("--memory allows only {limit} triangles"));
        }
        if best.outlines == Outlines::WithinError {
            note(
                "the exact edges of the holes need too many triangles, so they too are only right to within the error",
            );
        }
        TerrainExport::new(best.mesh, &args.output, inputs)
    };
    ensure!(!export.mesh().triangles.is_empty(), "the region holds no valid cell");
    Ok(export)
}

/// The fewest samples whose cells cover the part of a region that lies on the grid.
fn window_around(frame: &Frame, region: Rect) -> Result<Window> {
    let (coordinates, extent) = (Coordinates::of(Some(frame)), frame.extent());
    let turn = DVec2::X * coordinates.turn(region.centre().x);
    let Rect { min, max } = Rect { min: region.min + turn, max: region.max + turn };
    if coordinates.world_width().is_some() {
        let (west, east) = (extent.min.x + 1e-6, extent.max.x - 1e-6);
        let goes_east = min.x > west && min.x < east && max.x - 360.0 > west;
        let goes_west = max.x < east && max.x > west && min.x + 360.0 < east;
        let [from, to] = if goes_east { [min.x, max.x - 360.0] } else { [min.x + 360.0, max.x] };
        let seam = ((extent.centre().x + 180.0) * 1e6).round() / 1e6;
        let [first, second] =
            [[from, seam], [seam - 360.0, to]].map(|[a, b]| format!("{a},{},{b},{}", min.y, max.y));
        ensure!(
            !goes_east && !goes_west,
            "the region crosses the seam of the grid: export {first} and {second} apart"
        );
    }
    frame.window_around(Rect { min, max }).with_context(|| {
        let Rect { min, max } = frame.extent();
        format!("the region lies outside the terrain, which covers {},{},{},{}", min.x, min.y, max.x, max.y)
    })
}
