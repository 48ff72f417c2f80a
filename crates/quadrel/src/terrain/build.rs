//! Reads all of a source of heights into one region.

use std::sync::{Mutex, PoisonError};

use fearless_simd::Level;
use glam::UVec2;
use rayon::prelude::*;

use super::region::Region;
use super::tile::TILE_BITS;
use super::tree::Span;
use super::{HeightSource, TILE_CELLS, TILE_SIDE, TileHeights, TileId, Window};
use crate::Result;

/// A source's blocks are read whole up to this many samples, and in parts beyond it.
const MOST_WINDOW_SAMPLES: u32 = 1 << 22;
/// Strips are read at least this many samples at a time, which a source can share among threads.
const STRIP_SAMPLES: u32 = 1 << 20;

pub(super) fn read_region(source: &dyn HeightSource, cells: Span, simd: Level) -> Result<Region> {
    let mut region = Region::new(cells)?;
    let by_tile = source.block_size() == [1, 1];
    if !by_tile {
        read_blocks(source, &mut region)?;
    }
    let bands = Vec::from_iter(region.pyramid.bands());
    let bands = region.tiles.par_chunks_mut(region.tiles_across as usize).zip(bands);
    bands.enumerate().try_for_each(|(row, (tiles, mut band))| {
        tiles.iter_mut().enumerate().try_for_each(|(column, heights)| {
            let window = TileId { column: column as u32, row: row as u32 }.window(source.frame());
            if by_tile {
                read_tile(source, window, heights)?;
            }
            heights[window.rows as usize..].fill([f32::NAN; TILE_SIDE]);
            if (window.columns as usize) < TILE_SIDE {
                heights.iter_mut().for_each(|row| row[window.columns as usize..].fill(f32::NAN));
            }
            band.summarise(simd, heights, column);
            Result::<()>::Ok(())
        })
    })?;
    region.finish()?;
    Ok(region)
}

fn read_window(source: &dyn HeightSource, window: Window, heights: &mut [f32]) -> Result<()> {
    if source.is_void(window) {
        heights.fill(f32::NAN);
        return Ok(());
    }
    source.read(window, heights)
}

/// Reads a tile straight into its place.
fn read_tile(source: &dyn HeightSource, window: Window, heights: &mut TileHeights) -> Result<()> {
    let (heights, columns) = (heights.as_flattened_mut(), window.columns as usize);
    read_window(source, window, &mut heights[..window.samples() as usize])?;
    if columns < TILE_SIDE {
        for row in (1..window.rows as usize).rev() {
            heights.copy_within(row * columns..(row + 1) * columns, row * TILE_SIDE);
        }
    }
    Ok(())
}

/// Reads windows of whole blocks, so that each is decoded once, and deals them out to the tiles.
fn read_blocks(source: &dyn HeightSource, region: &mut Region) -> Result<()> {
    let size = UVec2::new(source.frame().columns(), source.frame().rows());
    let block = UVec2::from(source.block_size()).clamp(UVec2::ONE, size);
    let mut step = block.map(|side| TILE_CELLS.next_multiple_of(side)).min(size);
    if step.x == size.x {
        step.y = step.y.max((STRIP_SAMPLES.div_ceil(size.x)).next_multiple_of(block.y)).min(size.y);
    }
    let most_rows = (MOST_WINDOW_SAMPLES / step.x).max(1);
    if step.y > most_rows {
        step.y = if block.y <= most_rows { most_rows / block.y * block.y } else { most_rows };
    }
    let counts = (size + step - 1) / step;
    let tiles: Vec<_> = region.tiles.iter_mut().map(Mutex::new).collect();
    let (cells, tiles_across) = (region.cells, region.tiles_across as usize);

    let read = |place: UVec2, heights: &mut Vec<f32>| {
        let first = place * step;
        let size = step.min(size - first);
        let window = Window { column: first.x, row: first.y, columns: size.x, rows: size.y };
        heights.resize(window.samples() as usize, 0.0);
        read_window(source, window, heights).map(|()| Span { first, last: first + size - 1 })
    };
    let deal = |samples: Span, heights: &[f32]| {
        let touching = Span { first: samples.first.saturating_sub(UVec2::ONE), ..samples }.within(cells);
        for place in touching.nodes(TILE_BITS).places() {
            let tile = &tiles[place.y as usize * tiles_across + place.x as usize];
            copy_overlap(samples, heights, place, &mut tile.lock().unwrap_or_else(PoisonError::into_inner));
        }
    };
    if counts.x > 1 {
        let places = Span { first: UVec2::ZERO, last: counts - 1 }.places().par_bridge();
        return places.try_for_each_init(Vec::new, |heights, place| {
            read(place, heights).map(|samples| deal(samples, heights))
        });
    }
    // Strips must be read in order, so the next is read while the last is dealt out.
    let (mut last, mut next) = (Vec::new(), Vec::new());
    let mut samples = read(UVec2::ZERO, &mut last)?;
    for row in 1..counts.y {
        samples = rayon::join(|| read(UVec2::new(0, row), &mut next), || deal(samples, &last)).0?;
        std::mem::swap(&mut last, &mut next);
    }
    deal(samples, &last);
    Ok(())
}

/// Copies those of some samples that belong to the tile at `place`.
fn copy_overlap(samples: Span, heights: &[f32], place: UVec2, tile: &mut TileHeights) {
    let corner = place << TILE_BITS;
    let shared = samples.within(Span { first: corner, last: corner + TILE_CELLS });
    let (from, to) = ((shared.first - samples.first).as_usizevec2(), (shared.first - corner).as_usizevec2());
    let size = (shared.last - shared.first + 1).as_usizevec2();
    let rows = heights.chunks_exact((samples.last.x - samples.first.x + 1) as usize).skip(from.y);
    for (out, row) in tile[to.y..][..size.y].iter_mut().zip(rows) {
        out[to.x..][..size.x].copy_from_slice(&row[from.x..][..size.x]);
    }
}
