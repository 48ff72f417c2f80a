//! The large shapes of the landscape: a mountain range that its rivers have worn to a steady state.
//!
//! In that state a stream's slope falls with the square root of the area that it drains, so heights
//! follow from the river network, and the network from the heights. Solving for each in turn, from
//! a coarse grid to a fine one, is the method of Tzathas, Gailleton, Steer and Cordonnier,
//! "Physically-based analytical erosion for fast terrain generation" (2024).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::noise::{hills, mix, random};

/// Samples along a side of the range, which repeats beyond them.
const SIDE: i32 = 256;
/// The distance between its samples.
pub(super) const SPACING_M: f32 = 80.0;
/// The slope of a stream that drains one square kilometre.
const STREAM_SLOPE: f32 = 0.34;
/// Rivers that drain more than this flatten out sooner, and so get wide floors.
const RIVER_AREA_KM2: f32 = 5.0;
/// The slope that hillsides settle at.
const HILL_SLOPE: f32 = 0.55;
/// Valleys are filled to about this height above the river's mouth.
const FLOOR_M: f32 = 250.0;

/// Heights in metres above the river's mouth, on a square grid that wraps around.
#[derive(Clone, Debug)]
pub(super) struct Range {
    side: i32,
    heights: Vec<f32>,
}

impl Range {
    pub(super) fn new(seed: u32) -> Self {
        let mut range =
            Self { side: 8, heights: (0..64).map(|i| 300.0 + 300.0 * random(seed, i, 0)).collect() };
        for rounds in [2, 4, 4, 3, 2] {
            range = range.doubled(seed);
            for round in 0..rounds {
                range.erode(mix(seed ^ (range.side + round) as u32));
            }
        }
        range
    }

    /// Fills a row of the landscape's 80 m grid. The range is turned, bent and scaled there, which
    /// hides both its grid and its repetition.
    #[inline(always)]
    pub(super) fn fill_row(&self, seed: u32, left: i32, y: i32, heights: &mut [f32]) {
        let mut bends = [(); 2].map(|()| vec![0.0; heights.len()]);
        for (axis, bends) in (1..).zip(&mut bends) {
            for (scale, reach) in [(7, 16.0), (5, 5.0), (3, 1.3)] {
                for (i, bend) in bends.iter_mut().enumerate() {
                    *bend += reach * hills(mix(seed ^ axis) ^ scale, left + i as i32, y, scale);
                }
            }
        }
        for (i, height) in heights.iter_mut().enumerate() {
            let (column, row) = (f64::from(left + i as i32), f64::from(y));
            let (along, across) = (0.88 * column + 0.47 * row, 0.88 * row - 0.47 * column);
            *height = self.between(along + f64::from(bends[0][i]), across + f64::from(bends[1][i]));
        }
        for (i, height) in heights.iter_mut().enumerate() {
            let above_floor = *height - FLOOR_M;
            let rise = 0.04 * *height + 0.48 * (above_floor + (above_floor * above_floor + 8000.0).sqrt());
            let uplift = 1.0 + 0.4 * hills(mix(seed ^ 3), left + i as i32 + 64, y + 64, 7);
            *height = 380.0 + rise * (1.0 + rise / 2200.0) * uplift;
        }
    }

    #[inline(always)]
    fn index(&self, x: i32, y: i32) -> usize {
        ((y & (self.side - 1)) * self.side + (x & (self.side - 1))) as usize
    }

    #[inline(always)]
    fn between(&self, x: f64, y: f64) -> f32 {
        let (column, row) = (x.floor() as i32, y.floor() as i32);
        let lerp = |from: f32, to: f32, at: f64| from + (to - from) * (at - at.floor()) as f32;
        let along =
            |row| lerp(self.heights[self.index(column, row)], self.heights[self.index(column + 1, row)], x);
        lerp(along(row), along(row + 1), y)
    }

    fn doubled(&self, seed: u32) -> Self {
        let side = 2 * self.side;
        let jitter = |i: i32, k: i32| 0.45 * f64::from(random(seed, i, side + k));
        let height = |i: i32| {
            self.between(f64::from(i % side) / 2.0 + jitter(i, 0), f64::from(i / side) / 2.0 + jitter(i, 1))
        };
        Self { side, heights: (0..side * side).map(height).collect() }
    }

    /// Moves the heights towards those that their own river network asks for.
    fn erode(&mut self, seed: u32) {
        let spacing = SPACING_M * (SIDE / self.side) as f32;
        let streams = self.streams(seed);
        let mut areas_km2 = vec![spacing * spacing / 1e6; self.heights.len()];
        for stream in streams.iter().rev() {
            areas_km2[stream.to] += areas_km2[stream.from];
        }
        let mut steady = vec![0.0; self.heights.len()];
        for stream in &streams {
            let area_km2 = areas_km2[stream.from];
            let slope = (STREAM_SLOPE / area_km2.sqrt() / (1.0 + area_km2 / RIVER_AREA_KM2)).min(HILL_SLOPE);
            steady[stream.from] = steady[stream.to] + slope * stream.length * spacing;
        }
        for (height, steady) in self.heights.iter_mut().zip(steady) {
            *height += 0.6 * (steady - *height);
        }
    }

    /// Where each sample drains to, downstream first. Flooding upward from the mouth leads a way
    /// out of every pit.
    fn streams(&self, seed: u32) -> Vec<Stream> {
        let mouth = self.index(0, self.side / 2);
        let mut queue = BinaryHeap::from([Reverse((0, mouth as u32))]);
        let [mut queued, mut drained] = [(); 2].map(|()| vec![false; self.heights.len()]);
        let mut streams = Vec::with_capacity(self.heights.len());
        queued[mouth] = true;
        while let Some(Reverse((_, from))) = queue.pop() {
            let (x, y, from) = (from as i32 % self.side, from as i32 / self.side, from as usize);
            let mut best = (f32::NEG_INFINITY, None);
            for (dx, dy) in [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)] {
                let (to, length) = (self.index(x + dx, y + dy), ((dx * dx + dy * dy) as f32).sqrt());
                if drained[to] {
                    // Always taking the steepest way would draw rivers along the grid's eight directions.
                    let luck = 1.0 + 0.8 * random(seed, from as i32, to as i32);
                    let fall = (self.heights[from] - self.heights[to]) / length * luck;
                    if fall > best.0 {
                        best = (fall, Some(Stream { from, to, length }));
                    }
                } else if !std::mem::replace(&mut queued[to], true) {
                    // Heights are not negative, so their bits sort as they do.
                    queue.push(Reverse((self.heights[to].to_bits(), to as u32)));
                }
            }
            drained[from] = true;
            streams.extend(best.1);
        }
        streams
    }
}

struct Stream {
    from: usize,
    to: usize,
    /// In sample spacings.
    length: f32,
}
