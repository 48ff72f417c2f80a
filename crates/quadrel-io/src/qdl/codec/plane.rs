//! A plane of whole numbers, in whichever of its forms is shortest.

use fearless_simd::Level;

use super::predictor::Predictor;
use super::repeats::Repeats;
use super::{HOLE, Shape, fit, sweep};
use crate::qdl::bytes::{Number, Parsed, Reader};

// The first byte of a plane, where it is no predictor's.
const CONSTANT: u8 = 0;
const FLOORED: u8 = 3;
const REPEATING: u8 = 4;

/// Where more samples than this equal their neighbours, other forms than the smooth one are tried.
const FLAT_SHARE: f32 = 0.3;

/// Appends a plane of numbers that are [`HOLE`] or within [`PLANE_LIMIT`](super::PLANE_LIMIT) of zero.
pub fn encode_plane(level: Level, shape: Shape, plane: &[i32], out: &mut Vec<u8>) {
    if shape.rows_of(plane).flatten().all(|&value| value == plane[0]) {
        out.push(CONSTANT);
        plane[0].put(out);
    } else if let Some(repeats) = Repeats::find(shape, plane) {
        out.push(REPEATING);
        repeats.write(out);
        out.extend(shortest(level, repeats.kept(), &repeats.remove(shape, plane)));
    } else {
        out.extend(shortest(level, shape, plane));
    }
}

/// At most two forms are coded, which bounds the time.
fn shortest(level: Level, shape: Shape, plane: &[i32]) -> Vec<u8> {
    let coded = |mut bytes: Vec<u8>, plane: &[i32], predictor: Predictor| {
        predictor.write(&mut bytes);
        sweep::encode(level, shape, plane, predictor, &mut bytes);
        bytes
    };
    let fit = fit::fit(level, shape, plane);
    let smooth = || coded(Vec::new(), plane, Predictor::Smooth(fit.weights));
    if fit.flat_share <= FLAT_SHARE {
        return smooth();
    }
    let other = floor_of(shape, plane).map_or_else(smooth, |floor| {
        let raised = Vec::from_iter(plane.iter().map(|&value| if value == floor { HOLE } else { value }));
        let (fit, mut bytes) = (fit::fit(level, shape, &raised), vec![FLOORED]);
        floor.put(&mut bytes);
        coded(bytes, &raised, Predictor::Smooth(fit.weights))
    });
    std::cmp::min_by_key(other, coded(Vec::new(), plane, Predictor::Terraced), Vec::len)
}

/// A value that a quarter of a plane without holes has and that ends at cliffs, as the ground between
/// buildings does. Coded as holes, such samples do not mislead the predictions of the rest.
fn floor_of(shape: Shape, plane: &[i32]) -> Option<i32> {
    /// A cliff is higher than this many steps.
    const SLOPE: u32 = 2;
    let rows = || shape.rows_of(plane).step_by((shape.rows / 16) | 1);
    let mut sample =
        Vec::from_iter(rows().flat_map(|row| row.iter().step_by((shape.columns / 16) | 1).copied()));
    sample.sort_unstable();
    let floor =
        sample.chunk_by(i32::eq).max_by_key(|run| run.len()).filter(|run| 4 * run.len() > sample.len())?[0];
    let edges = rows().flat_map(|row| row.windows(2)).filter(|pair| (pair[0] == floor) != (pair[1] == floor));
    // At least a quarter of its edges must be cliffs.
    let cliffs: i32 = edges.map(|pair| if pair[0].abs_diff(pair[1]) > SLOPE { 3 } else { -1 }).sum();
    (cliffs > 0 && !shape.rows_of(plane).any(|row| row.contains(&HOLE))).then_some(floor)
}

pub fn decode_plane(level: Level, shape: Shape, reader: &mut Reader, plane: &mut [i32]) -> Parsed<()> {
    match reader.get()? {
        CONSTANT => reader.get().map(|value| shape.rows_of_mut(plane).for_each(|row| row.fill(value))),
        REPEATING => {
            let repeats = Repeats::read(shape, reader)?;
            let mut kept = vec![0; repeats.kept().columns * repeats.kept().rows];
            decode_predicted(level, repeats.kept(), reader.get()?, reader, &mut kept)?;
            repeats.restore(&kept, shape, plane);
            Ok(())
        }
        kind => decode_predicted(level, shape, kind, reader, plane),
    }
}

fn decode_predicted(
    level: Level,
    shape: Shape,
    kind: u8,
    reader: &mut Reader,
    plane: &mut [i32],
) -> Parsed<()> {
    let (floor, kind) = if kind == FLOORED { (Some(reader.get()?), reader.get()?) } else { (None, kind) };
    sweep::decode(level, shape, Predictor::read(kind, reader)?, reader, plane)?;
    if let Some(floor) = floor {
        for row in shape.rows_of_mut(plane) {
            row.iter_mut().for_each(|value| *value = if *value == HOLE { floor } else { *value });
        }
    }
    Ok(())
}
