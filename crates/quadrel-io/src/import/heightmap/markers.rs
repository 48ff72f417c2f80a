//! Values such as -9999, which stand for holes in many files that do not say so.
//!
//! The sea is 9999 m deep in places, so the value alone decides nothing. Ground that has such a
//! height slopes down to it or passes through it, while a hole lies at the foot of a cliff.

use std::sync::{Mutex, PoisonError};

use quadrel::terrain::Window;

use crate::error::Outcome;

/// The stored values, the highest first.
pub(super) const USUAL: [f64; 7] =
    [-9999.0, -32767.0, -32768.0, -99999.0, -999_999.0, -9_999_999.0, i32::MIN as f64];
/// So many steps from the value to a neighbour settle what it is.
const ENOUGH_STEPS: u32 = 256;
const PIECE_SAMPLES: u32 = 1 << 17;

/// One such value in one file.
pub(super) struct Marker {
    stored: f64,
    /// What it reads as.
    height: f32,
    /// From that height up to zero in the file's own heights.
    depth: f32,
    /// Found when the value is first met, since most files never have it.
    is_hole: Mutex<Option<bool>>,
}

/// A file's heights, markers included.
pub(super) struct Unmarked<'a> {
    pub size: [u32; 2],
    pub block_columns: u32,
    /// Whether the file leaves out all of a window.
    pub is_absent: &'a dyn Fn(Window) -> bool,
    pub read: &'a dyn Fn(Window, &mut [f32]) -> Outcome,
}

/// What has been decided of markers in any of a heightmap's files.
#[derive(Default)]
pub(super) struct Verdicts(Mutex<Vec<Verdict>>);

struct Verdict {
    stored: f64,
    is_hole: bool,
    is_told: bool,
}

impl Verdicts {
    fn add(&self, stored: f64, is_hole: bool) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !all.iter().any(|known| (known.stored, known.is_hole) == (stored, is_hole)) {
            all.push(Verdict { stored, is_hole, is_told: false });
        }
    }

    /// A note for each verdict that has not had one.
    pub fn take_notes(&self) -> Vec<String> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let note = |Verdict { stored, is_hole, is_told }: &mut Verdict| {
            (!std::mem::replace(is_told, true)).then(|| match is_hole {
                true => format!("the value {stored} is taken as a hole, though not declared as one (--nodata none keeps it)"),
                false => format!("the value {stored} is kept as a height, since the ground reaches it (--nodata {stored} makes it a hole)"),
            })
        };
        all.iter_mut().filter_map(note).collect()
    }
}

/// Turns those of a file's markers that are holes into NaN, in some of its heights.
pub(super) fn make_holes(
    markers: &[Marker],
    file: &Unmarked,
    heights: &mut [f32],
    verdicts: &Verdicts,
) -> Outcome {
    for marker in markers {
        // Without branches, so that it is vectorised: most heights pass only through this.
        let (sign, height) = (marker.depth.signum(), marker.height);
        if heights.iter().fold(0, |low, other| low | u32::from(other * sign <= height * sign)) == 0 {
            break;
        }
        if heights.contains(&height) && marker.is_hole(markers, file, verdicts)? {
            heights.iter_mut().for_each(|other| *other = if *other == height { f32::NAN } else { *other });
        }
    }
    Ok(())
}

impl Marker {
    pub fn new(stored: f64, height: f32, depth: f32) -> Self {
        Self { stored, height, depth, is_hole: Mutex::new(None) }
    }

    /// The file is always searched from its start, so the answer does not depend on who asks first.
    fn is_hole(&self, all: &[Self], file: &Unmarked, verdicts: &Verdicts) -> Outcome<bool> {
        let mut known = self.is_hole.lock().unwrap_or_else(PoisonError::into_inner);
        let is_hole = known.map_or_else(|| self.is_behind_cliffs(all, file), Ok)?;
        if known.replace(is_hole).is_none() {
            verdicts.add(self.stored, is_hole);
        }
        Ok(is_hole)
    }

    fn is_behind_cliffs(&self, all: &[Self], file: &Unmarked) -> Outcome<bool> {
        let is_marker = |height: f32| all.iter().any(|marker| marker.height == height);
        let is_near_ground =
            |height: f32| !is_marker(height) && ((height - self.height) / self.depth).abs() <= 0.01;
        let across = file.block_columns.clamp(256, PIECE_SAMPLES / 4);
        let down = PIECE_SAMPLES / across;
        let corners = (0..file.size[1])
            .step_by(down as usize)
            .flat_map(|row| (0..file.size[0]).step_by(across as usize).map(move |column| (column, row)));
        let (mut steps, mut slopes, mut heights) = (0, 0, Vec::new());
        for (column, row) in corners {
            let (columns, rows) = (across.min(file.size[0] - column), down.min(file.size[1] - row));
            let window = Window { column, row, columns, rows };
            if (file.is_absent)(window) {
                continue;
            }
            heights.resize((columns * rows) as usize, 0.0);
            (file.read)(window, &mut heights)?;
            let height =
                |x: u32, y: u32| (x < columns && y < rows).then(|| heights[(y * columns + x) as usize]);
            for (at, _) in (0_u32..).zip(&heights).filter(|(_, height)| **height == self.height) {
                for (east, south) in [(1, 0), (-1, 0), (0, 1), (0, -1)] {
                    let [next, beyond] = [1, 2].map(|far| {
                        let x = (at % columns).wrapping_add_signed(far * east);
                        height(x, (at / columns).wrapping_add_signed(far * south))
                            .filter(|height| !height.is_nan())
                    });
                    // Another marker says nothing, unless the ground goes on through it, as from -32768 to -32766.
                    let counts = |&next: &f32| {
                        next != self.height && (!is_marker(next) || beyond.is_some_and(is_near_ground))
                    };
                    if let Some(next) = next.filter(counts) {
                        steps += 1;
                        slopes += u32::from(self.is_slope(next, beyond.unwrap_or(next)));
                    }
                }
            }
            if steps >= ENOUGH_STEPS {
                break;
            }
        }
        // Half of the neighbours of a contour lie below it.
        Ok(slopes == 0 || 3 * slopes < steps)
    }

    /// Whether the step to a neighbour goes down, is small, or is not unlike the step after it.
    fn is_slope(&self, next: f32, beyond: f32) -> bool {
        (next - self.height) / self.depth <= (3.0 * ((beyond - next) / self.depth).abs()).clamp(0.01, 0.1)
    }
}
