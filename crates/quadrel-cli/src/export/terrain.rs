//! A terrain as one mesh.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use quadrel::glam::DVec2;
use quadrel::terrain::Window;
use quadrel::terrain::detail::{
    GridMesh, Mesher, MesherOptions, Outlines, SelectOptions, Selection, StreamOptions, Streamer,
};
use quadrel::{Frame, Rect, Terrain};
use quadrel_io::export::{drape, write_terrain};

use super::Args;
use crate::coordinates::{Coordinates, extent};
use crate::note;
use crate::progress::Progress;

/// Any viewer or engine opens a mesh of this size at once.
const DEFAULT_TRIANGLES: usize = 1_000_000;
/// Every engine and phone loads a texture of this side.
const TEXTURE_SIDE: usize = 4096;
/// The share of the memory, as a divisor, that imagery may take while it is read, and again as a texture.
pub const IMAGERY_SHARE: u64 = 4;
/// A region's side that is this near to a sample, in cells, is taken to be on it.
const SNAP_CELLS: f64 = 1e-6;

pub fn export(args: &Args, terrain: Terrain, memory: u64) -> Result<()> {
    let (frame, memory) = (terrain.frame().clone(), usize::try_from(memory).unwrap_or(usize::MAX));
    let imagery = args.input.imagery(&frame, memory as u64 / IMAGERY_SHARE)?;
    let for_imagery = if imagery.is_some() { memory / IMAGERY_SHARE as usize } else { 0 };
    let mesh = if args.camera.is_given() {
        // As much as `render` gives its streamer, which is gone before the texture is made.
        let options = StreamOptions { memory_bytes: memory, imagery: imagery.clone(), wake: None };
        as_drawn(args, terrain, options)?
    } else {
        watertight(args, terrain, memory - 2 * for_imagery)?
    };
    let side = TEXTURE_SIDE.min((for_imagery / 4).isqrt()) as u32;
    let (paint, coarser) = imagery.map(|imagery| drape(&*imagery, &frame, &mesh, side)).transpose()?.unzip();
    if let Some(factor @ 2..) = coarser {
        note(format!(
            "the imagery is {factor} times coarser in the mesh's one texture; a --region keeps more"
        ));
    }
    let (triangles, vertices, error) = (mesh.triangles.len(), mesh.vertices.len(), mesh.error);
    let inputs = [&args.input.paths, args.input.imagery.as_slice()].concat();
    write_terrain(&args.output, mesh, &frame, paint.as_ref(), &inputs)?.iter().for_each(note);
    args.report(triangles, vertices, error)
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

fn watertight(args: &Args, terrain: Terrain, memory_bytes: usize) -> Result<GridMesh> {
    let window = args.region.map(|region| window_around(terrain.frame(), region)).transpose()?;
    let survey = |outlines| {
        let bar = Progress::new("measuring");
        Mesher::new(
            &terrain,
            &MesherOptions { window, outlines, memory_bytes, progress: Some(&|done| bar.set(done)) },
        )
    };
    let mesh = if let Some(max_error) = args.max_error {
        Mesher::check_error(&terrain, max_error)?;
        let mesher = survey(Outlines::Exact)?;
        mesher.mesh(mesher.window(), max_error)?
    } else {
        if args.max_triangles.is_none() {
            note(
                "writing the most exact mesh of up to a million triangles (see --max-error and --max-triangles)",
            );
        }
        let budget = args.max_triangles.unwrap_or(DEFAULT_TRIANGLES);
        let mesher = survey(Outlines::Exact)?;
        let limit = mesher.triangle_limit();
        let exact = mesher.mesh_of_at_most(budget)?;
        if limit < budget && exact.as_ref().is_none_or(|mesh| mesh.error > terrain.source_error()) {
            note(format!("--memory allows only {limit} triangles"));
        }
        // Where the edges of holes take most of the budget, the ground may be better off without them.
        let has_room = exact.is_some()
            && mesher.mesh(mesher.window(), f32::MAX.into())?.triangles.len() <= budget.min(limit) / 2;
        drop(mesher);
        let loose = if has_room { None } else { survey(Outlines::WithinError)?.mesh_of_at_most(budget)? };
        let is_better = |loose: &GridMesh| {
            !loose.triangles.is_empty() && exact.as_ref().is_none_or(|exact| loose.error < exact.error)
        };
        let loose = loose.filter(is_better);
        if loose.is_some() {
            note(
                "the exact edges of the holes need too many triangles, so they too are only right to within the error",
            );
        }
        loose
            .or(exact)
            .with_context(|| format!("this terrain needs more than {} triangles", budget.min(limit)))?
    };
    ensure!(!mesh.triangles.is_empty(), "the region holds no valid cell");
    Ok(mesh)
}

/// The fewest samples whose cells cover the part of a region that lies on the grid.
fn window_around(frame: &Frame, region: Rect) -> Result<Window> {
    let last = DVec2::new(frame.columns().into(), frame.rows().into()) - 1.0;
    let turn = DVec2::X * Coordinates::of(Some(frame)).turn(region.centre().x);
    let grid = Rect::around(
        region.corners().map(|corner| frame.file_to_grid((corner + turn).extend(0.0)).truncate()),
    );
    let first = (grid.min + SNAP_CELLS).floor().max(DVec2::ZERO);
    let size = (grid.max - SNAP_CELLS).ceil().min(last) - first + 1.0;
    let Rect { min, max } = extent(frame);
    ensure!(
        size.min_element() >= 2.0,
        "the region lies outside the terrain, which covers {},{},{},{}",
        min.x,
        min.y,
        max.x,
        max.y
    );
    Ok(Window { column: first.x as u32, row: first.y as u32, columns: size.x as u32, rows: size.y as u32 })
}
