//! The distance from every triangle to the samples under it.
//!
//! The hierarchy has the symmetries of a square, so its eight octants are mirrored onto one and
//! measured at once, an octant a lane. No operation is fused, so every instruction set gives the
//! same bits.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

use super::{Code, DROPPED_BITS, INFINITE};
use crate::terrain::detail::grid::{Grid, GridView};

/// Covers the rounding of a distance, as a share of the height differences that went into it.
const ROUNDING: f32 = 1.0 / (1 << 20) as f32;
/// Whole numbers that differ by less than this are measured without any rounding.
const EXACT_RELIEF: f32 = (1 << 14) as f32;

pub struct Measured {
    /// Not saturated. Holes, and triangles with a corner in one, count for nothing.
    pub codes: Grid<Code>,
    pub range: [f32; 2],
    pub has_holes: bool,
}

/// Measures all the triangles of a square whose diagonal is `odd` or not.
pub fn all_levels(simd: Level, heights: GridView<f32>, odd: bool) -> Measured {
    measure(simd, heights, odd, 2)
}

/// Measures only the square's own halves and quarters.
pub fn top_level(simd: Level, heights: GridView<f32>, odd: bool) -> Grid<Code> {
    measure(simd, heights, odd, heights.cells()).codes
}

fn measure(simd: Level, heights: GridView<f32>, odd: bool, smallest_side: usize) -> Measured {
    // Reading the rows in order first also brings them into the cache for the fold's scattered reads.
    let (range, has_holes, whole) = dispatch!(simd, simd => survey(simd, heights));
    let rounding = if whole && range[1] - range[0] < EXACT_RELIEF { 0.0 } else { ROUNDING };
    let mut octants = Octants::fold(heights);
    dispatch!(simd, simd => octants.measure(simd, odd, smallest_side, rounding));
    Measured { codes: octants.unfold(), range, has_holes }
}

/// The range of the samples, whether any is a hole, and whether all are whole numbers.
#[inline(always)]
fn survey<S: Simd>(simd: S, heights: GridView<f32>) -> ([f32; 2], bool, bool) {
    let zero = f32x8::splat(simd, 0.0);
    let (mut low, mut high, mut fraction) = (zero + f32::INFINITY, zero - f32::INFINITY, zero);
    let mut holes = zero.is_nan();
    for row in heights.rows() {
        let (eights, rest) = row.as_chunks();
        let last = std::array::from_fn(|lane| rest[lane.min(rest.len() - 1)]);
        for lanes in eights.iter().chain([&last]) {
            // Adding zero leaves only one kind of zero, and quiets a signalling NaN.
            let height = f32x8::load_array_ref(simd, lanes) + zero;
            (low, high) = (lower(low, height), higher(high, height));
            fraction = higher(fraction, height - height.floor());
            holes |= height.is_nan();
        }
    }
    ([low.reduce_min(), high.reduce_max()], holes.any_true(), fraction.reduce_max() == 0.0)
}

/// The samples with `y <= x <= cells / 2`, each with its seven mirror images.
struct Octants {
    cells: usize,
    stride: usize,
    heights: Vec<[f32; 8]>,
    codes: Vec<[Code; 8]>,
}

/// A quarter of a square, as places in [`Octants`].
#[derive(Clone, Copy)]
struct Quarter {
    /// One end of the hypotenuse.
    start: usize,
    /// Steps along the hypotenuse, and from it towards the centre.
    along: usize,
    inward: isize,
}

impl Octants {
    /// Calls `visit` with each place in the octant and its eight places in a square whose rows are
    /// `stride` apart. Lanes `2 k` and `2 k + 1` start from the two ends of one side.
    #[inline(always)]
    fn for_each_place(cells: usize, stride: usize, mut visit: impl FnMut([usize; 2], [usize; 8])) {
        // Half of the lanes run down columns; in bands, their cache lines are used up at once.
        const BAND: usize = 16;
        for top in (0..cells / 2 + 1).step_by(BAND) {
            for x in top..cells / 2 + 1 {
                let (far_x, upper, lower) = (cells - x, x * stride, (cells - x) * stride);
                for y in top..(top + BAND).min(x + 1) {
                    let (far_y, north, south) = (cells - y, y * stride, (cells - y) * stride);
                    let [a, b, c, d] = [north + x, north + far_x, south + x, south + far_x];
                    visit([x, y], [a, b, c, d, upper + y, lower + y, upper + far_y, lower + far_y]);
                }
            }
        }
    }

    fn fold(grid: GridView<f32>) -> Self {
        let (cells, stride) = (grid.cells(), grid.cells() / 2 + 1);
        let (mut heights, (samples, pitch)) = (vec![[0.0; 8]; stride * stride], grid.strided());
        Self::for_each_place(cells, pitch, |[x, y], mirrors| {
            for (lane, at) in heights[y * stride + x].iter_mut().zip(mirrors) {
                *lane = samples[at];
            }
        });
        Self { cells, stride, heights, codes: vec![[0; 8]; stride * stride] }
    }

    fn unfold(self) -> Grid<Code> {
        let mut grid = Grid::filled(self.cells, 0);
        let codes = grid.values_mut();
        Self::for_each_place(self.cells, self.cells + 1, |[x, y], mirrors| {
            let lanes = self.codes[y * self.stride + x].into_iter().zip(mirrors);
            if x == y || x == self.cells / 2 {
                // Octants share their borders.
                lanes.for_each(|(code, at)| codes[at] = code.max(codes[at]));
            } else {
                lanes.for_each(|(code, at)| codes[at] = code);
            }
        });
        grid
    }

    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, odd: bool, smallest_side: usize, rounding: f32) {
        if self.cells < 2 {
            return;
        }
        for side in (smallest_side.ilog2()..self.cells.ilog2()).map(|level| 1 << level) {
            // Constant sides let the short loops of the many small squares unroll.
            match side {
                2 => self.measure_level(simd, 2, rounding),
                4 => self.measure_level(simd, 4, rounding),
                _ => self.measure_level(simd, side, rounding),
            }
        }
        // Each quarter of the whole square lies in two lanes.
        let corners = self.heights[0];
        let ends = [corners, std::array::from_fn(|lane| corners[lane ^ 1])];
        let diagonal =
            if odd { [[corners[1]; 8], [corners[2]; 8]] } else { [[corners[0]; 8], [corners[3]; 8]] };
        let quarter = Quarter { start: 0, along: 1, inward: self.stride as isize };
        self.measure_quarter(simd, quarter, self.cells, self.cells / 2, ends, diagonal, rounding);
    }

    #[inline(always)]
    fn measure_level<S: Simd>(&mut self, simd: S, side: usize, rounding: f32) {
        let (stride, count) = (self.stride, self.cells / 2 / side);
        for row in 0..count {
            for column in row..count {
                let north_west = (row * stride + column) * side;
                let (north_east, south_west) = (north_west + side, north_west + side * stride);
                let diagonal = if (row + column) % 2 == 0 {
                    [north_west, south_west + side]
                } else {
                    [north_east, south_west]
                };
                let diagonal = [self.heights[diagonal[0]], self.heights[diagonal[1]]];
                let quarters = [
                    Quarter { start: north_west, along: 1, inward: stride as isize },
                    Quarter { start: north_east, along: stride, inward: -1 },
                    Quarter { start: south_west, along: 1, inward: -(stride as isize) },
                    Quarter { start: north_west, along: stride, inward: 1 },
                ];
                // The other two quarters of a square on the octant's diagonal are in another lane.
                for &quarter in &quarters[..if row == column { 2 } else { 4 }] {
                    let ends =
                        [self.heights[quarter.start], self.heights[quarter.start + side * quarter.along]];
                    self.measure_quarter(simd, quarter, side, side, ends, diagonal, rounding);
                }
            }
        }
    }

    /// Measures the samples up to `reach` along a quarter against the quarter and against the half
    /// that holds it. Both planes pass through the hypotenuse's `ends`, so each line of samples
    /// parallel to it needs only its lowest and highest.
    #[inline(always)]
    #[expect(clippy::too_many_arguments, reason = "a kernel that is always inlined")]
    fn measure_quarter<S: Simd>(
        &mut self,
        simd: S,
        Quarter { start, along, inward }: Quarter,
        side: usize,
        reach: usize,
        ends: [[f32; 8]; 2],
        diagonal: [[f32; 8]; 2],
        rounding: f32,
    ) {
        let half = side / 2;
        let middle = start + half * along;
        let centre = middle.wrapping_add_signed(half as isize * inward);
        let (zero, base) = (f32x8::splat(simd, 0.0), f32x8::load_array(simd, ends[0]));
        let rise = f32x8::load_array(simd, ends[1]) - base;
        let apex = f32x8::load_array(simd, self.heights[centre]) - base;
        let first = f32x8::load_array(simd, diagonal[0]) - base;
        let second = f32x8::load_array(simd, diagonal[1]) - base;
        let apexes = [apex, (first + second) * 0.5];
        let mut worst = [zero; 2];
        if side == 2 {
            let above_middle = f32x8::load_array(simd, self.heights[middle]) - base - rise * 0.5;
            worst = [higher(zero, above_middle.abs()), higher(zero, (apex - apexes[1]).abs())];
        } else {
            let (slope, lift) = (rise * (1.0 / side as f32), 1.0 / half as f32);
            let tilts = [(apexes[0] - rise * 0.5) * lift, (apexes[1] - rise * 0.5) * lift];
            for depth in 0..half + 1 {
                let line = start.wrapping_add_signed(depth as isize * inward);
                let (mut low, mut high) = (zero + f32::INFINITY, zero - f32::INFINITY);
                let mut distance = f32x8::splat(simd, depth as f32);
                for step in depth..reach.min(side - depth) + 1 {
                    let above =
                        f32x8::load_array(simd, self.heights[line + step * along]) - base - slope * distance;
                    (low, high, distance) = (lower(low, above), higher(high, above), distance + 1.0);
                }
                for (worst, tilt) in worst.iter_mut().zip(tilts) {
                    let plane = tilt * depth as f32;
                    *worst = higher(higher(*worst, high - plane), plane - low);
                }
            }
        }
        let reliefs = [apex.abs(), first.abs() + second.abs()];
        for (at, (worst, relief)) in [middle, centre].into_iter().zip(worst.into_iter().zip(reliefs)) {
            let error = higher(zero, worst + (worst + rise.abs() + relief) * rounding);
            let codes = ((error.to_bits() + ((1 << DROPPED_BITS) - 1)) >> DROPPED_BITS).to_array();
            let kept = &mut self.codes[at];
            for lane in 0..8 {
                debug_assert!(codes[lane] <= INFINITE.into());
                kept[lane] = kept[lane].max(codes[lane] as Code);
            }
        }
    }
}

/// The greater of each pair, passing over a `value` that is NaN.
#[inline(always)]
fn higher<S: Simd>(so_far: f32x8<S>, value: f32x8<S>) -> f32x8<S> {
    // On x86 the one-instruction maximum gives its second operand if either is NaN.
    if cfg!(target_arch = "x86_64") { value.max(so_far) } else { value.max_precise(so_far) }
}

/// The lesser of each pair, passing over a `value` that is NaN.
#[inline(always)]
fn lower<S: Simd>(so_far: f32x8<S>, value: f32x8<S>) -> f32x8<S> {
    if cfg!(target_arch = "x86_64") { value.min(so_far) } else { value.min_precise(so_far) }
}
