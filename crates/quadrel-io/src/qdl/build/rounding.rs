//! Lossy heights. A height's rounding depends on nothing but itself, so tiles agree on their edges.

use fearless_simd::{Level, dispatch};
use quadrel::terrain::{HeightSource, TileHeights};

use crate::Result;
use crate::qdl::codec::Scale;
use crate::qdl::runs::{Pace, RunReader};
use crate::qdl::tile;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rounding {
    pub scale: Scale,
    max_error: f64,
}

impl Rounding {
    /// `None` for a lossless file.
    pub fn choose(source: &dyn HeightSource, pace: Pace, max_error: f64) -> Result<Option<Self>> {
        if max_error < f64::from(f32::MIN_POSITIVE) {
            return Ok(None);
        }
        // Slightly under twice the error, which leaves room for rounding the result to `f32`.
        let widest = max_error.min(f32::MAX.into()) * (2.0 - 1.0 / 64.0);
        // Heights that are further apart than that stay where they are: moved a little each, they
        // would take more bits and not fewer.
        let scale = match own_scale(source, pace)? {
            Some(Scale { offset, step }) if step >= widest => {
                let step = if step.fract() == 0.0 && widest <= 1.0 { 1.0 } else { step };
                Scale { offset, step: step / (step / widest).ceil() }
            }
            _ => Scale { offset: 0.0, step: widest },
        };
        Ok(Some(Self { scale, max_error }))
    }

    /// A height that the scale cannot bring within the error stays as it is.
    pub fn apply(self, heights: &mut TileHeights) {
        dispatch!(Level::new(), _ => for height in heights.as_flattened_mut() {
            let rounded = self.scale.height(self.scale.steps(*height));
            let is_near = (f64::from(rounded) - f64::from(*height)).abs() <= self.max_error;
            *height = if is_near { rounded } else { *height };
        });
    }
}

/// The scale of the first tile that is not level.
fn own_scale(source: &dyn HeightSource, pace: Pace) -> Result<Option<Scale>> {
    let (frame, mut reader, mut found) = (source.frame(), RunReader::default(), None);
    for run in pace.runs(frame, |window| source.is_void(window)).filter(|run| !run.is_void) {
        reader.read(source, &run, |id, heights| {
            found = found.or_else(|| Scale::find(tile::shape(id, frame), heights.as_flattened(), None));
            Ok(())
        })?;
        if found.is_some() {
            break;
        }
    }
    Ok(found)
}
