//! Compares a file with the source that it was built from.

use quadrel::Frame;
use quadrel::terrain::{HeightSource, NodeId, TileHeights, TileId, TileSource};

use super::VerifyOptions;
use crate::qdl::TerrainFile;
use crate::qdl::pipeline::in_order;
use crate::qdl::runs::{Pace, Run, RunReader};
use crate::{Error, Result};

fn differs(file: &TerrainFile, how: String) -> Error {
    Error::file(&file.0.terrain.store.name, format!("it differs from the source: {how}"))
}

pub(super) fn check_frame(file: &TerrainFile, source: &Frame) -> Result<()> {
    let size = |frame: &Frame| format!("{} x {} samples", frame.columns(), frame.rows());
    let place = |frame: &Frame| {
        let [a, b, c, d, x, y] = frame.placement().grid_to_ground.to_cols_array();
        format!("its first sample at {x}, {y} and steps of {a}, {b} and {c}, {d}")
    };
    let units = |frame: &Frame| {
        let placement = frame.placement();
        let system = placement.crs.as_ref().map_or("no coordinate system", |crs| &crs.name);
        format!(
            "{system}, {:?} on the ground and heights of {} m",
            placement.ground_unit, placement.height_unit_m
        )
    };
    for describe in [size as fn(&Frame) -> String, place, units] {
        let (ours, theirs) = (describe(file.frame()), describe(source));
        if ours != theirs {
            return Err(differs(file, format!("it has {ours}, and the source {theirs}")));
        }
    }
    Ok(())
}

/// Returns the largest difference.
pub(super) fn compare(file: &TerrainFile, source: &dyn HeightSource, options: &VerifyOptions) -> Result<f64> {
    let (frame, stored) = (file.frame(), file.heights());
    let pace = Pace::new(source, options.memory_bytes as u64);
    let runs = pace.runs(frame, |window| source.is_void(window) && stored.is_void(window));
    let compare_run = |(ours, theirs): &mut (RunReader, RunReader), run: Run| {
        let mut largest = 0.0_f64;
        theirs.read(source, &run, |id, theirs| {
            file.read_tile(id, &mut ours.tile)?;
            largest = largest.max(compare_tile(file, id, &ours.tile, theirs)?);
            Ok(())
        })?;
        Ok((largest, run.progress(frame)))
    };
    let mut largest = 0.0_f64;
    in_order(pace.threads, runs.filter(|run| !run.is_void), compare_run, |(difference, done)| {
        largest = largest.max(difference);
        (options.progress)("comparing", done);
        Ok(())
    })?;
    Ok(largest)
}

fn compare_tile(file: &TerrainFile, id: TileId, ours: &TileHeights, theirs: &TileHeights) -> Result<f64> {
    let difference = |(&ours, &theirs): (&f32, &f32)| match (ours.is_nan(), theirs.is_nan()) {
        (false, false) => (f64::from(ours) - f64::from(theirs)).abs(),
        (true, true) => 0.0,
        _ => f64::INFINITY,
    };
    let (bound, [first_column, first_row]) = (file.source_error(), NodeId::from(id).origin());
    let mut largest = 0.0;
    for (row, (ours, theirs)) in (first_row..).zip(ours.iter().zip(theirs)) {
        // The bits of floats that are not negative rise as they do, and compare faster.
        let bits = ours.iter().zip(theirs).map(|pair| difference(pair).to_bits()).max();
        largest = f64::max(largest, f64::from_bits(bits.unwrap_or(0)));
        if largest > bound
            && let Some((column, (ours, theirs))) =
                (first_column..).zip(ours.iter().zip(theirs)).find(|&(_, pair)| difference(pair) > bound)
        {
            let word = |height: &f32| if height.is_nan() { "a hole".into() } else { height.to_string() };
            let (ours, theirs) = (word(ours), word(theirs));
            let how = format!("at column {column}, row {row} it has {ours}, the source has {theirs}");
            return Err(differs(file, format!("{how}, and the stated error is {bound}")));
        }
    }
    Ok(largest)
}
