//! Evenly spaced heights. Most floats in real files are whole metres, centimetres or the like,
//! and counting steps takes far fewer bits than the floats do.

use super::{HOLE, PLANE_LIMIT, Shape};

/// The most steps from a scale's offset.
const MAX_STEPS: f64 = PLANE_LIMIT as f64;

/// The heights `offset + steps x step`, each rounded to `f32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub offset: f64,
    pub step: f64,
}

impl Scale {
    #[inline(always)]
    pub fn height(self, steps: i32) -> f32 {
        let height = (self.offset + f64::from(steps) * self.step) as f32;
        if steps == HOLE { f32::NAN } else { height }
    }

    /// The steps to the nearest height of the scale.
    #[inline(always)]
    pub fn steps(self, height: f32) -> i32 {
        // Adding this leaves the rounded number in the low bits; unlike a cast, it vectorises.
        const ROUNDER: f64 = (3_u64 << 51) as f64;
        let steps = ((f64::from(height) - self.offset) * self.step.recip()).clamp(-MAX_STEPS, MAX_STEPS);
        if height.is_nan() { HOLE } else { (steps + ROUNDER).to_bits() as i32 }
    }

    fn holds(self, height: f32) -> bool {
        self.height(self.steps(height)) == height
    }

    /// The coarsest scale that holds nearly all of the heights; `likely` is worth a try.
    /// `None` if they are all alike.
    pub fn find(shape: Shape, heights: &[f32], likely: Option<Self>) -> Option<Self> {
        let probes = probes(shape, heights);
        if probes.len() < 2 {
            return None;
        }
        // Every float of the largest one's size is on this. A few wild values do not count.
        let trim = probes.len() / 32;
        let largest = probes[trim].abs().max(probes[probes.len() - 1 - trim].abs());
        let spacing = f64::from(largest) - f64::from(largest.next_down());
        let finest = Self { offset: 0.0, step: spacing };

        let decimal = [1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6].map(|step| Self { offset: 0.0, step });
        let exact = decimal.into_iter().chain(likely).filter(|scale| {
            scale.step > spacing
                && probes.iter().filter(|&&probe| !scale.holds(probe)).nth(probes.len() / 4).is_none()
        });
        let exact = exact.map(|scale| scale.widened(&probes)).max_by(|a, b| a.step.total_cmp(&b.step));
        let finest = finest.widened(&probes);
        let best = exact.filter(|exact| exact.step >= finest.step).unwrap_or(finest);
        Some(fitted(&probes, spacing).filter(|fitted| fitted.step > 1.9 * best.step).unwrap_or(best))
    }

    /// Leaves out the steps that the probes skip, as when all are multiples of five.
    fn widened(self, probes: &[f32]) -> Self {
        let mut steps = probes.iter().filter(|&&probe| self.holds(probe)).map(|&probe| self.steps(probe));
        let first = steps.next().unwrap_or(0);
        let mut divisor = 0;
        for steps in steps {
            let mut rest = steps.abs_diff(first) as i32;
            while rest != 0 {
                (divisor, rest) = (rest, divisor % rest);
            }
            if divisor == 1 {
                break;
            }
        }
        // A few heights can share a divisor by chance.
        if divisor == 0 || probes.len() < 8 && first % divisor != 0 {
            return self;
        }
        let offset = self.offset + f64::from(first.rem_euclid(divisor)) * self.step;
        Self { offset, step: f64::from(divisor) * self.step }
    }
}

/// A sample of the different heights, in rising order, with at least two if there are two.
fn probes(shape: Shape, heights: &[f32]) -> Vec<f32> {
    const WANTED: usize = 256;
    let mut probes = Vec::with_capacity(2 * WANTED);
    let mut latest = f32::NAN;
    let run = (shape.columns * shape.rows).div_ceil(WANTED);
    for (index, run) in shape.rows_of(heights).flat_map(|row| row.chunks(run)).enumerate() {
        let (west, east) = run.split_at(index * 89 % run.len());
        let is_new = |height: &&f32| !height.is_nan() && **height != latest;
        if let Some(&height) = east.iter().find(is_new).or_else(|| west.iter().find(is_new)) {
            latest = height;
            probes.push(height);
        }
    }
    if let [only] = probes[..] {
        probes.extend(shape.rows_of(heights).flatten().find(|height| !height.is_nan() && **height != only));
    }
    probes.sort_unstable_by(f32::total_cmp);
    probes.dedup();
    probes
}

/// A scale of any step and offset, as a scaled 16-bit image or feet turned to metres have, that
/// holds each probe to within a few times the floats' `spacing`.
fn fitted(probes: &[f32], spacing: f64) -> Option<Scale> {
    let slack = 3.0 * spacing;
    let mut gaps: Vec<f64> = probes.windows(2).map(|pair| f64::from(pair[1]) - f64::from(pair[0])).collect();
    gaps.retain(|&gap| gap > slack);
    gaps.sort_unstable_by(f64::total_cmp);
    let mut step = *gaps.first().filter(|&&step| gaps.len() >= 16 && step > 4.0 * slack)?;
    // Short gaps first: each sharpens the step enough to count the steps in the next.
    let (mut length, mut count) = (0.0, 0.0);
    for gap in gaps {
        let steps = (gap / step).round();
        if (gap - steps * step).abs() > slack * (1.0 + steps / f64::max(count, 1.0).sqrt()) {
            return None;
        }
        (length, count) = (length + gap, count + steps);
        step = length / count;
    }
    // The least-squares line through all the probes.
    let first = f64::from(probes[0]);
    let points =
        probes.iter().map(|&probe| f64::from(probe) - first).map(|rise| ((rise / step).round(), rise));
    let [x, y, xx, xy] = points
        .fold([0.0; 4], |[a, b, c, d], (x, y)| [a + x, b + y, c + x * x, d + x * y])
        .map(|sum| sum / probes.len() as f64);
    let step = (xy - x * y) / (xx - x * x);
    let scale = Scale { offset: first + y - step * x, step };
    let is_near = |&probe: &f32| f64::from(scale.height(scale.steps(probe)) - probe).abs() <= slack;
    probes.iter().all(is_near).then_some(scale)
}
