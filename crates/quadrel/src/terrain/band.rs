//! Works out the shells and ranges of the nodes inside a tile.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

use super::pyramid::{EXACT_BITS, FAN};
use super::shell::{HUGE, PackedShell, ROUNDING};
use super::tree::{HeightRange, greater, lesser};
use super::{TILE_CELLS, TILE_SIDE, TileHeights};

const CELLS: usize = TILE_CELLS as usize;
/// Over twice how far past its edge, in cells, a triangle can be hit.
const OVERHANG: f32 = 1.0 / 128.0;

/// The nodes inside one row of tiles.
pub(super) struct Band<'a> {
    /// Of 4, 16 and 64 cells a side.
    pub shells: [&'a mut [PackedShell]; 3],
    pub ranges: &'a mut [HeightRange],
    /// The longer side of the region, in cells.
    pub side: u32,
}

impl Band<'_> {
    /// Writes the bounds inside the tile in a given column.
    pub fn summarise(&mut self, simd: Level, tile: &TileHeights, column: usize) {
        dispatch!(simd, simd => self.summarise_with(simd, tile, column));
    }

    #[inline(always)]
    fn summarise_with<S: Simd>(&mut self, simd: S, tile: &TileHeights, column: usize) {
        // Over twice what any query mistakes a place by, be it in `f32`.
        let margin = OVERHANG + 2.0 * ROUNDING * self.side as f32;
        let [fine, middle, coarse] = &mut self.shells;
        fit_level::<S, 4>(simd, tile, margin, fine, column);
        fit_level::<S, 16>(simd, tile, margin, middle, column);
        fit_level::<S, 64>(simd, tile, margin, coarse, column);

        let side = 1 << EXACT_BITS;
        for (row, ranges) in self.ranges.chunks_exact_mut(self.ranges.len() / FAN).enumerate() {
            let (mut lows, mut highs) = ([f32::INFINITY; TILE_SIDE], [f32::NEG_INFINITY; TILE_SIDE]);
            // Five rows at a time, which divides the 65 of a node.
            for heights in tile[side * row..][..=side].as_chunks::<5>().0 {
                for x in 0..TILE_SIDE {
                    let range = heights
                        .iter()
                        .fold(HeightRange { low: lows[x], high: highs[x] }, |range, row| range.with(row[x]));
                    (lows[x], highs[x]) = (range.low, range.high);
                }
            }
            for (node, range) in ranges[FAN * column..][..FAN].iter_mut().enumerate() {
                let columns =
                    (side * node..=side * (node + 1)).map(|x| HeightRange { low: lows[x], high: highs[x] });
                *range = columns.fold(HeightRange::VOID, HeightRange::union);
            }
        }
    }
}

#[inline(always)]
fn fit_level<S: Simd, const SIDE: usize>(
    simd: S,
    tile: &TileHeights,
    margin: f32,
    band: &mut [PackedShell],
    column: usize,
) {
    let count = CELLS / SIDE;
    for (row, shells) in band.chunks_exact_mut(band.len() / count).enumerate() {
        fit::<S, SIDE>(simd, &tile[SIDE * row..], margin, &mut shells[count * column..]);
    }
}

/// One number for each column of a tile's cells, or for each of fewer nodes.
type Row = [f32; CELLS];

/// Fits shells to a row of a tile's nodes of `SIDE` cells, given the rows of samples from their first
/// on. The shells still hold the surface if that is moved by `margin` cells.
#[inline(always)]
fn fit<S: Simd, const SIDE: usize>(
    simd: S,
    rows: &[[f32; TILE_SIDE]],
    margin: f32,
    shells: &mut [PackedShell],
) {
    let (north, middle, south) = (&rows[0], &rows[SIDE / 2], &rows[SIDE]);
    let (mut slopes, mut by_column) = ([[0.0; CELLS]; 2], [[0.0; CELLS]; 2]);
    for x in 0..CELLS {
        slopes[0][x] =
            north[x + 1] - north[x] + 2.0 * (middle[x + 1] - middle[x]) + (south[x + 1] - south[x]);
        slopes[1][x] = south[x] - north[x] + (south[x + 1] - north[x + 1]);
    }
    let scales = [0.25 / SIDE as f32, 0.5 / (SIDE * SIDE) as f32];
    for axis in 0..2 {
        let slopes = fold::<S, SIDE>(
            simd,
            &mut slopes[axis],
            #[inline(always)]
            |a, b| a + b,
        );
        slopes.iter_mut().for_each(|slope| *slope = PackedShell::round(*slope * scales[axis]));
        for (columns, slope) in by_column[axis].as_chunks_mut::<SIDE>().0.iter_mut().zip(slopes) {
            *columns = [*slope; SIDE];
        }
    }
    let mut spreads = [[0.0; CELLS]; 2];
    spread::<S, SIDE>(simd, rows, &by_column, &mut spreads);
    for (node, shell) in shells[..CELLS / SIDE].iter_mut().enumerate() {
        let (low, high, slope) = (spreads[0][node], spreads[1][node], [slopes[0][node], slopes[1][node]]);
        let (thickness, size) = (greater(high - low, 0.0), greater(greater(-low, high), 0.0));
        // The thickness bounds how much more steeply than the shell a triangle runs on past its edge.
        let padding = (slope[0].abs() + slope[1].abs()) * margin + thickness * OVERHANG + size * ROUNDING;
        let fitted = PackedShell::new(high + padding, thickness + 3.0 * padding, slope);
        *shell = if size < HUGE { fitted } else { PackedShell::EVERYTHING };
    }
}

/// Finds the lowest and the highest heights of a row of nodes, over the planes of some slopes through
/// zero at the nodes' centres. Each column of cells comes with its node's slopes.
#[inline(always)]
fn spread<S: Simd, const SIDE: usize>(
    simd: S,
    rows: &[[f32; TILE_SIDE]],
    [east, south]: &[Row; 2],
    [lows, highs]: &mut [Row; 2],
) {
    // From a node's centre to each of its rows or columns.
    let offsets: &Row = &const {
        let (mut offsets, mut x) = ([0.0; CELLS], 0);
        while x < CELLS {
            (offsets[x], x) = (x as f32 - (SIDE / 2) as f32, x + 1);
        }
        offsets
    };
    let lanes = f32x8::from_fn(simd, |lane| (lane % SIDE) as f32);
    let rows = &rows[..SIDE + 1];
    for x in (0..CELLS / 8).map(|strip| 8 * strip) {
        let (east, south) = (load(simd, east, x), load(simd, south, x));
        // Of the western samples of some cells, and of the eastern.
        let (mut low, mut high) =
            ([f32x8::splat(simd, f32::INFINITY); 2], [f32x8::splat(simd, f32::NEG_INFINITY); 2]);
        for y in 0..SIDE + 1 {
            for side in 0..2 {
                let height = south.mul_add(offsets[SIDE - y], load(simd, &rows[y], x + side));
                (low[side], high[side]) = (lower(height, low[side]), higher(height, high[side]));
            }
        }
        let west = east * (lanes + offsets[x % SIDE]);
        lower(low[0] - west, low[1] - (west + east)).store_slice(&mut lows[x..][..8]);
        higher(high[0] - west, high[1] - (west + east)).store_slice(&mut highs[x..][..8]);
    }
    fold::<S, SIDE>(simd, lows, lower);
    fold::<S, SIDE>(simd, highs, higher);
}

/// Combines each `SIDE` numbers into one, and returns those, which are left at the start.
#[inline(always)]
fn fold<S: Simd, const SIDE: usize>(
    simd: S,
    row: &mut Row,
    combine: impl Fn(f32x8<S>, f32x8<S>) -> f32x8<S>,
) -> &mut [f32] {
    for halvings in 1..=SIDE.ilog2() {
        for x in (0..CELLS >> halvings).step_by(8) {
            let (a, b) = (load(simd, row, 2 * x), load(simd, row, 2 * x + 8));
            combine(a.unzip_low(b), a.unzip_high(b)).store_slice(&mut row[x..][..8]);
        }
    }
    &mut row[..CELLS / SIDE]
}

#[inline(always)]
fn load<S: Simd>(simd: S, row: &[f32], x: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &row[x..x + 8])
}

/// The lower of two, or `b` where `a` is a hole.
#[inline(always)]
fn lower<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S> {
    f32x8::from_fn(
        a.simd,
        #[inline(always)]
        |lane| lesser(a[lane], b[lane]),
    )
}

#[inline(always)]
fn higher<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S> {
    f32x8::from_fn(
        a.simd,
        #[inline(always)]
        |lane| greater(a[lane], b[lane]),
    )
}
