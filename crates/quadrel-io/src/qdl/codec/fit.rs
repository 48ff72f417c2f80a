//! Chooses a plane's predictor by weighted least squares.

use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};

use super::entropy::LANES;
use super::predictor::{NEIGHBOURS, NORTH, NORTH_WEST, WEIGHT_BITS, WEST};
use super::{HOLE, Shape};

const WEIGHTS: usize = NEIGHBOURS.len() - 1;
/// About as many rows as this are looked at; more make a file hardly smaller.
const ROWS: usize = 18;

/// What a sample of rows says about a plane.
pub struct Fit {
    /// For [`Predictor::Smooth`](super::predictor::Predictor::Smooth).
    pub weights: [i16; WEIGHTS],
    /// The share of samples that equal their western and their northern neighbour.
    pub flat_share: f32,
}

/// The normal equations: products of the features with each other and, last, with the target.
type Moments = [[f64; WEIGHTS + 1]; WEIGHTS];

pub fn fit(level: Level, shape: Shape, plane: &[i32]) -> Fit {
    let (moments, flat_share) = dispatch!(level, simd => measure(simd, shape, plane));
    let weights = solve(moments).map(|weight| (weight * f64::from(1 << WEIGHT_BITS)).round() as i16);
    Fit { weights, flat_share }
}

#[inline(always)]
fn measure<S: Simd>(simd: S, shape: Shape, plane: &[i32]) -> (Moments, f32) {
    let zero = f32x8::splat(simd, 0.0);
    let mut moments = [[0.0; WEIGHTS + 1]; WEIGHTS];
    let (mut flat, mut counted) = (0, 0);
    let mut features = [[zero; WEIGHTS + 1]; Shape::MAX_SIDE / LANES];
    let features = &mut features[..shape.columns.saturating_sub(3) / LANES];
    // An odd step meets every phase of data that was enlarged by a power of two.
    for row in (2..shape.rows).step_by((shape.rows / ROWS) | 1) {
        for (group, features) in features.iter_mut().enumerate() {
            let at = row * shape.stride + 2 + group * LANES;
            let own = i32x8::from_slice(simd, &plane[at..][..LANES]);
            let (mut near, mut lowest) = ([own; NEIGHBOURS.len()], own);
            for (near, [down, right]) in near.iter_mut().zip(NEIGHBOURS) {
                let at = at.wrapping_add_signed(down * shape.stride as isize + right);
                *near = i32x8::from_slice(simd, &plane[at..][..LANES]);
                lowest = lowest.min(*near);
            }
            let whole = lowest.simd_ne(HOLE);
            counted += whole.to_bitmask().count_ones();
            flat += (whole & own.simd_eq(near[WEST]) & own.simd_eq(near[NORTH])).to_bitmask().count_ones();
            for index in 0..WEIGHTS {
                features[index] = (near[index + 1] - near[WEST]).to_float();
            }
            features[WEIGHTS] = (own - near[WEST] - near[NORTH] + near[NORTH_WEST]).to_float();
            // Bits go with the logarithm of an error, so rough ground and cliffs must count for less.
            let relief = features[0].abs() + features[2].abs() + features[3].abs() + features[WEIGHTS].abs();
            let scale = whole.select((relief + 4.0).recip(), zero);
            for feature in features {
                *feature *= scale;
            }
        }
        for (first, moments) in moments.iter_mut().enumerate() {
            let mut sums = [zero; WEIGHTS + 1];
            for features in &*features {
                for (sum, &second) in sums.iter_mut().zip(features) {
                    *sum += features[first] * second;
                }
            }
            for (moment, sum) in moments.iter_mut().zip(sums) {
                // In one order, so that every instruction set writes the same file.
                *moment += f64::from(sum.to_array().iter().sum::<f32>());
            }
        }
    }
    (moments, flat as f32 / counted.max(1) as f32)
}

/// Gauss-Jordan elimination. A slight ridge keeps every pivot above zero.
fn solve(mut moments: Moments) -> [f64; WEIGHTS] {
    for (index, row) in moments.iter_mut().enumerate() {
        row[index] += row[index] * 1e-6 + 1e-3;
    }
    for pivot in 0..WEIGHTS {
        let unit = moments[pivot].map(|moment| moment / moments[pivot][pivot]);
        for row in &mut moments {
            let factor = row[pivot];
            row.iter_mut().zip(unit).for_each(|(moment, unit)| *moment -= factor * unit);
        }
        moments[pivot] = unit;
    }
    moments.map(|row| row[WEIGHTS])
}
