//! The small shapes of the landscape.
//!
//! The range's grid is doubled three times. Each doubling cuts gullies that run down the slopes
//! made so far, so small gullies branch from large ones. A sample depends on only a few samples of
//! each coarser grid.
//!
//! The loops are written for the compiler to vectorise, and use only operations that IEEE 754
//! defines exactly, so every instruction set gives the same bits.

use super::drainage::{Range, SPACING_M};
use super::noise::{blend, mix, random};

/// What one doubling adds. The finest comes first.
struct Stage {
    /// The height of random bumps on steep ground, in metres.
    bumps: f32,
    /// The depth of gullies on steep ground, in sample spacings.
    gullies: f32,
    /// How much of its rounding a crest gets back.
    crests: f32,
}

const STAGES: [Stage; 3] = [
    Stage { bumps: 2.4, gullies: 0.2, crests: 0.02 },
    Stage { bumps: 5.5, gullies: 0.3, crests: 0.05 },
    Stage { bumps: 11.0, gullies: 0.36, crests: 0.04 },
];
/// Samples between the points that give gullies their phase.
const LATTICE: i32 = 4;
/// Gullies to a sample spacing.
const FREQUENCY: f32 = 0.19;
/// The slope at which gullies reach half their depth.
const HALF_SLOPE: f32 = 0.3;

/// A block of one of the grids.
#[derive(Clone, Copy)]
struct Block {
    corner: [i32; 2],
    size: [usize; 2],
}

impl Block {
    /// The samples of the next coarser grid that this block, with a rim of one, is made from.
    fn parent(self) -> Self {
        Self { corner: self.corner.map(|at| ((at - 1) >> 1) - 1), size: self.size.map(|side| side / 2 + 5) }
    }
}

/// The heights in metres of `size` columns and rows, starting at column and row `corner`.
#[inline(always)]
pub(super) fn heights(range: &Range, seed: u32, corner: [i32; 2], size: [usize; 2]) -> Vec<f32> {
    let mut blocks = [Block { corner, size }; STAGES.len() + 1];
    for k in 1..blocks.len() {
        blocks[k] = blocks[k - 1].parent();
    }
    let Block { corner: [left, top], size: [columns, rows] } = blocks[STAGES.len()];
    let mut heights = vec![0.0; columns * rows];
    for (y, row) in (top..).zip(heights.chunks_exact_mut(columns)) {
        range.fill_row(seed, left, y, row);
    }
    for k in (0..STAGES.len()).rev() {
        let smooth = doubled(&heights, blocks[k + 1], blocks[k]);
        heights = eroded(&smooth, blocks[k], k, mix(mix(seed).wrapping_add(k as u32)));
    }
    heights
}

/// Interpolates `block` and a rim of one sample from its parent, by the four-point scheme of Dyn,
/// Levin and Gregory (1987).
#[inline(always)]
fn doubled(coarse: &[f32], parent: Block, block: Block) -> Vec<f32> {
    let between = |a: f32, b: f32, c: f32, d: f32| (b + c) * 0.5625 - (a + d) * 0.0625;
    let (width, columns) = (parent.size[0], block.size[0] + 2);
    let [skip_columns, skip_rows] = block.corner.map(|at| ((at - 1) & 1) as usize);
    let (mut line, mut pairs) = (vec![0.0; width], vec![[0.0; 2]; width - 3]);
    let mut fine = Vec::with_capacity(columns * (block.size[1] + 2));
    for row in skip_rows..skip_rows + block.size[1] + 2 {
        let [a, b, c, d] = [0, 1, 2, 3].map(|k| &coarse[(row / 2 + k) * width..][..width]);
        for i in 0..width {
            line[i] = if row % 2 == 0 { b[i] } else { between(a[i], b[i], c[i], d[i]) };
        }
        for (pair, four) in pairs.iter_mut().zip(line.windows(4)) {
            *pair = [four[1], between(four[0], four[1], four[2], four[3])];
        }
        fine.extend_from_slice(&pairs.as_flattened()[skip_columns..][..columns]);
    }
    fine
}

/// Adds stage `k` to a block, given with a rim of one sample.
#[inline(always)]
fn eroded(smooth: &[f32], block: Block, k: usize, seed: u32) -> Vec<f32> {
    let (stage, spacing, columns) = (&STAGES[k], SPACING_M / (1 << (STAGES.len() - k)) as f32, block.size[0]);
    let across: Vec<f32> =
        (0..columns).map(|i| ((block.corner[0] + i as i32) & (LATTICE - 1)) as f32).collect();
    let (mut phases, mut phase_row) = ([(); 4].map(|()| vec![0.0; columns]), None);
    let mut heights = vec![0.0; columns * block.size[1]];
    for (row, out) in heights.chunks_exact_mut(columns).enumerate() {
        let y = block.corner[1] + row as i32;
        if phase_row.replace(y.div_euclid(LATTICE)) != phase_row {
            for (corner, phases) in (0..).zip(&mut phases) {
                for (i, phase) in phases.iter_mut().enumerate() {
                    let x = block.corner[0] + i as i32;
                    *phase =
                        random(!seed, x.div_euclid(LATTICE) + corner % 2, y.div_euclid(LATTICE) + corner / 2);
                }
            }
        }
        let line = |right: usize, down: usize| &smooth[(row + down) * (columns + 2) + right..][..columns];
        let (north, west, here, east, south) = (line(1, 0), line(0, 1), line(1, 1), line(2, 1), line(1, 2));
        let (phases, across) = (phases.each_ref().map(|phases| &phases[..columns]), &across[..columns]);
        let (down, side) = ((y & (LATTICE - 1)) as f32, LATTICE as f32);
        let out = &mut out[..columns];
        for i in 0..columns {
            let (dx, dy) = (east[i] - west[i], south[i] - north[i]);
            let rise = (dx * dx + dy * dy).sqrt() + 1e-6;
            let (step_x, step_y) = (-dy * (FREQUENCY / rise), dx * (FREQUENCY / rise));
            let turn = across[i] * step_x + down * step_y;
            let pair = |turn: f32, left: f32, right: f32| {
                blend(zigzag(turn + left), zigzag(turn - side * step_x + right), across[i] / side)
            };
            let upper = pair(turn, phases[0][i], phases[1][i]);
            let wave = blend(upper, pair(turn - side * step_y, phases[2][i], phases[3][i]), down / side);
            let steepness = rise / (rise + 2.0 * HALF_SLOPE * spacing);
            let bulge = 4.0 * here[i] - (north[i] + south[i]) - (west[i] + east[i]);
            out[i] = here[i]
                + stage.gullies * spacing * steepness * wave
                + stage.crests * (1.0 - steepness) * bulge
                + stage.bumps * (0.02 + steepness * steepness) * random(seed, block.corner[0] + i as i32, y);
        }
    }
    heights
}

/// A triangle wave from -1 to 1 with a period of one.
#[inline(always)]
fn zigzag(turns: f32) -> f32 {
    // Adding and taking away this rounds to a whole number, with no need for SSE4.
    const ROUNDER: f32 = 12_582_912.0;
    (turns - ((turns + ROUNDER) - ROUNDER)).abs() * 4.0 - 1.0
}
