//! Answering a batch of rows, and spelling the answers.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;
use quadrel::glam::{DVec2, DVec3};
use quadrel::mesh::MeshTree;
use quadrel::terrain::Sight;
use quadrel::{Hit, Rect, Terrain};
use rayon::prelude::*;

use super::surface::{Surface, height_range};
use super::table::Batch;
use super::{Args, Kind};
use crate::coordinates::Coordinates;

/// Writes a batch's rows with their answers, and returns whether any row has one.
pub fn write(args: &Args, surface: &Surface, batch: &Batch, out: &mut dyn Write) -> Result<bool> {
    let two_points = |[x, y, z, u, v, w]: [f64; 6]| [DVec3::new(x, y, z), DVec3::new(u, v, w)];
    let coordinates = &surface.coordinates();
    let rects = || batch.queries(|[x, y, u, v]| Rect { min: DVec2::new(x, y), max: DVec2::new(u, v) });
    let hit_cells = |hit: &Hit, text: &mut Vec<u8>| {
        for value in [hit.distance].into_iter().chain(hit.point.to_array()) {
            number(&value, text);
            text.push(b',');
        }
        integer(&hit.triangle, text);
    };
    match (args.kind, surface) {
        (Kind::Height, _) => {
            write_some(batch, out, &surface.heights(batch.queries(DVec2::from_array))?, 1, number)
        }
        (Kind::Ray, _) => {
            let reach = args.max_distance.unwrap_or(f64::INFINITY);
            write_some(batch, out, &surface.first_hits(&batch.queries(two_points), reach)?, 5, hit_cells)
        }
        (Kind::Nearest, _) => {
            write_some(batch, out, &surface.nearest_points(&batch.queries(DVec3::from_array))?, 5, hit_cells)
        }
        (Kind::Sight, _) => {
            let sight = if args.flat { Sight::Flat } else { Sight::Curved };
            let visible = surface.visible(batch.queries(two_points), args.above_ground, sight)?;
            write_some(batch, out, &visible, 1, |&visible, text| {
                text.extend(if visible { "true" } else { "false" }.bytes())
            })
        }
        (Kind::Rect, Surface::Mesh(tree, _)) if args.ids => {
            write_ids(rects().into_iter().map(|rect| coordinates.triangles_in(tree, rect)), batch, out)
        }
        (Kind::Rect, Surface::Mesh(tree, _)) => {
            let counts: Vec<_> =
                rects().par_iter().map(|rect| Some(count(tree, coordinates, *rect))).collect();
            write_some(batch, out, &counts, 1, integer)
        }
        (Kind::Rect, Surface::Terrain(terrain)) => {
            write_some(batch, out, &ranges(terrain, &rects())?, 2, |[low, high], text| {
                number(low, text);
                text.push(b',');
                number(high, text);
            })
        }
    }
}

/// A row without an answer gets `width` empty cells.
fn write_some<A: Sync>(
    batch: &Batch,
    out: &mut dyn Write,
    answers: &[Option<A>],
    width: usize,
    cells: impl Fn(&A, &mut Vec<u8>) + Sync,
) -> Result<bool> {
    batch.write(out, answers, |answer, text| match answer {
        Some(answer) => cells(answer, text),
        None => text.extend(std::iter::repeat_n(b',', width - 1)),
    })?;
    Ok(answers.iter().any(Option::is_some))
}

/// The shortest text that reads back as the same number.
fn number(value: &f64, text: &mut Vec<u8>) {
    text.extend_from_slice(zmij::Buffer::new().format(*value).as_bytes());
}

fn integer(value: &u64, text: &mut Vec<u8>) {
    text.extend_from_slice(itoa::Buffer::new().format(*value).as_bytes());
}

fn count(tree: &MeshTree, coordinates: &Coordinates, rect: Rect) -> u64 {
    let mut rects = coordinates.rects(rect, tree.up());
    let (Some(only), None) = (rects.next(), rects.next()) else {
        return coordinates.triangles_in(tree, rect).len() as u64;
    };
    let mut count = 0;
    tree.visit_rect(&only, |_, _| {
        count += 1;
        ControlFlow::Continue(())
    });
    count
}

/// One row at a time, since each may list the whole mesh.
fn write_ids(lists: impl Iterator<Item = Vec<u32>>, batch: &Batch, out: &mut dyn Write) -> Result<bool> {
    let mut text = Vec::new();
    for (row, ids) in batch.rows().zip(lists) {
        row.clone_into(&mut text);
        integer(&(ids.len() as u64), &mut text);
        text.push(b',');
        for &id in &ids {
            integer(&id.into(), &mut text);
            text.push(b' ');
        }
        text.pop_if(|last| *last == b' ');
        text.push(b'\n');
        out.write_all(&text)?;
    }
    Ok(true)
}

/// Takes the rectangles tile by tile, so that a terrain on disk decodes each about once.
fn ranges(terrain: &Terrain, rects: &[Rect]) -> Result<Vec<Option<[f64; 2]>>> {
    let coordinates = Coordinates::of(Some(terrain.frame()));
    let tile = |rect: &Rect| {
        let tile = terrain.frame().scene_to_grid(coordinates.point(rect.centre().extend(0.0))).as_uvec3()
            / quadrel::terrain::TILE_CELLS;
        // Bands of a few rows of tiles keep a tile's neighbours in the cache too.
        (tile.y / 4, tile.x, tile.y)
    };
    let mut order: Vec<_> = rects.iter().map(tile).zip(0..rects.len()).collect();
    order.par_sort_unstable();
    let found = order.par_iter().map(|&(_, row)| height_range(terrain, &rects[row]));
    let mut ranges = vec![None; rects.len()];
    for (range, (_, row)) in found.collect::<Result<Vec<_>, _>>()?.into_iter().zip(order) {
        ranges[row] = range;
    }
    Ok(ranges)
}
