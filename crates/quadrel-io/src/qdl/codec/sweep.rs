//! Codes a plane of whole numbers along slanted lines.
//!
//! Line `n` holds the samples with `column + SLANT x row = n`. All their neighbours lie on earlier
//! lines, so a line is predicted and decoded a vector at a time, where rows would make each sample
//! wait for the one before. Writer and reader run the same sweep.

use fearless_simd::{Level, dispatch, i32x8, prelude::*, u32x8};

use super::entropy::{Decoder, Encoder, IDLE, LANES, Stream};
use super::predictor::{
    self, Guess, NEIGHBOURS, NORTH, NORTH_EAST, NORTH_WEST, PREDICTED_CONTEXTS, Predictor, WEST,
};
use super::{HOLE, Shape};
use crate::qdl::bytes::{Parsed, Reader};

const SLANT: usize = 2;
/// Samples this near the north or west edge, and those on the east edge, lack some neighbours.
const RIM: usize = 2;
/// More lines than any neighbour is behind.
const HISTORY: usize = 8;
/// The most groups in a line.
const GROUPS: usize = Shape::MAX_SIDE.div_ceil(SLANT).div_ceil(LANES);
/// A line is kept by row, after room for the rim's missing neighbours.
const LINE: usize = (RIM + Shape::MAX_SIDE + LANES).next_multiple_of(LANES);

/// A trace is a sample's roughness, plus this if it is a hole. Sums of traces keep both.
const HOLE_BIT: u32 = 26;
const RIM_CONTEXT: i32 = PREDICTED_CONTEXTS + 4;

pub fn encode(level: Level, shape: Shape, plane: &[i32], predictor: Predictor, out: &mut Vec<u8>) {
    let mut encoder = Encoder::with_capacity(shape.columns * shape.rows / LANES + lines(shape));
    dispatch!(level, simd => sweep(simd, shape, predictor, &mut Writing { encoder: &mut encoder, plane }));
    encoder.finish(level, out);
}

pub fn decode(
    level: Level,
    shape: Shape,
    predictor: Predictor,
    reader: &mut Reader,
    plane: &mut [i32],
) -> Parsed<()> {
    let stream = Stream::read(reader)?;
    dispatch!(level, simd => {
        let mut reading = Reading { decoder: stream.decoder(simd), plane };
        sweep(simd, shape, predictor, &mut reading);
        reading.decoder.finish()
    })
}

fn lines(shape: Shape) -> usize {
    shape.columns + SLANT * (shape.rows - 1)
}

/// Where a line's samples are in the plane.
#[derive(Clone, Copy)]
struct Path {
    start: usize,
    step: usize,
    len: usize,
}

/// One line's guesses and values, from its northernmost sample on.
#[repr(align(32))]
struct Line {
    guesses: [[i32; LANES]; GROUPS],
    leans: [[i32; LANES]; GROUPS],
    contexts: [[i32; LANES]; GROUPS],
    roughness: [[i32; LANES]; GROUPS],
    /// What a hole counts as, to the samples after it.
    stand_ins: [[i32; LANES]; GROUPS],
    values: [[i32; LANES]; GROUPS],
}

impl Line {
    #[inline(always)]
    fn guess<S: Simd>(&self, simd: S, group: usize) -> Guess<S> {
        Guess {
            value: i32x8::load_array_ref(simd, &self.guesses[group]),
            lean: i32x8::load_array_ref(simd, &self.leans[group]),
            context: i32x8::load_array_ref(simd, &self.contexts[group]),
        }
    }
}

/// The step in which writing and reading differ.
trait Direction<S: Simd> {
    /// Fills in the line's values.
    fn code<const SMOOTH: bool>(&mut self, simd: S, path: Path, line: &mut Line);
}

struct Writing<'a> {
    encoder: &'a mut Encoder,
    plane: &'a [i32],
}

impl<S: Simd> Direction<S> for Writing<'_> {
    #[inline(always)]
    fn code<const SMOOTH: bool>(&mut self, simd: S, path: Path, line: &mut Line) {
        for (index, value) in line.values.as_flattened_mut()[..path.len].iter_mut().enumerate() {
            *value = self.plane[path.start + index * path.step];
        }
        for group in 0..path.len.div_ceil(LANES).min(GROUPS) {
            let (guess, values) = (line.guess(simd, group), i32x8::load_array_ref(simd, &line.values[group]));
            let symbols = values.simd_eq(HOLE).select(u32x8::splat(simd, 0), guess.symbols::<SMOOTH>(values));
            self.encoder.push(simd, guess.context.cast_unsigned(), symbols);
        }
    }
}

struct Reading<'a, S: Simd> {
    decoder: Decoder<'a, S>,
    plane: &'a mut [i32],
}

impl<S: Simd> Direction<S> for Reading<'_, S> {
    #[inline(always)]
    fn code<const SMOOTH: bool>(&mut self, simd: S, path: Path, line: &mut Line) {
        for group in 0..path.len.div_ceil(LANES).min(GROUPS) {
            let guess = line.guess(simd, group);
            let symbols = self.decoder.pop(guess.context.cast_unsigned());
            let values = symbols.simd_eq(0).select(i32x8::splat(simd, HOLE), guess.values::<SMOOTH>(symbols));
            line.values[group] = values.to_array();
        }
        for (index, &value) in line.values.as_flattened()[..path.len].iter().enumerate() {
            self.plane[path.start + index * path.step] = value;
        }
    }
}

/// The latest lines, each by row.
struct History([[i32; LINE]; HISTORY]);

impl History {
    /// A neighbour of each sample of a line, from a row on.
    #[inline(always)]
    fn near(&self, line: usize, row: usize, neighbour: usize) -> &[i32] {
        let [down, right] = NEIGHBOURS[neighbour];
        let line = line.wrapping_add_signed(right + SLANT as isize * down) % HISTORY;
        &self.0[line][(RIM + row).wrapping_add_signed(down)..]
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, line: usize, row: usize, neighbour: usize) -> i32x8<S> {
        i32x8::from_slice(simd, &self.near(line, row, neighbour)[..LANES])
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, line: usize, row: usize, group: i32x8<S>) {
        group.store_slice(&mut self.0[line % HISTORY][RIM + row..][..LANES]);
    }
}

#[inline(always)]
fn sweep<S: Simd>(simd: S, shape: Shape, predictor: Predictor, direction: &mut impl Direction<S>) {
    match predictor {
        Predictor::Smooth(_) => sweep_with::<S, true>(simd, shape, &predictor.plain_weights(), direction),
        Predictor::Terraced => sweep_with::<S, false>(simd, shape, &predictor.plain_weights(), direction),
    }
}

#[inline(always)]
fn sweep_with<S: Simd, const SMOOTH: bool>(
    simd: S,
    shape: Shape,
    weights: &[i32; NEIGHBOURS.len()],
    direction: &mut impl Direction<S>,
) {
    let [mut values, mut traces] = [const { History([[0; LINE]; HISTORY]) }; 2];
    let blank = [[0; LANES]; GROUPS];
    let mut line = Line {
        guesses: blank,
        leans: blank,
        contexts: blank,
        roughness: blank,
        stand_ins: blank,
        values: blank,
    };
    for number in 0..lines(shape) {
        let first_row = (number + 1).saturating_sub(shape.columns).div_ceil(SLANT);
        let len = (number / SLANT + 1).min(shape.rows).saturating_sub(first_row);
        let groups = len.div_ceil(LANES).min(GROUPS);
        // The limit is never reached; it lets the compiler drop the bounds checks.
        let row_of = |group: usize| (first_row + group * LANES).min(Shape::MAX_SIDE);

        for group in 0..groups {
            let row = row_of(group);
            let mut near = [i32x8::splat(simd, 0); NEIGHBOURS.len()];
            for (neighbour, near) in near.iter_mut().enumerate() {
                *near = values.load(simd, number, row, neighbour);
            }
            let around = (traces.load(simd, number, row, WEST) + traces.load(simd, number, row, NORTH_EAST))
                * 3
                + (traces.load(simd, number, row, NORTH) << 1);
            let (holes, roughness) = (around >> HOLE_BIT, (around & ((1 << HOLE_BIT) - 1)) >> 3);
            let guess = if SMOOTH {
                predictor::smooth(&near, weights, roughness)
            } else {
                predictor::terraced(&near, roughness)
            };
            let beside_hole = (holes >> 1) + (PREDICTED_CONTEXTS - 1);
            line.guesses[group] = guess.value.to_array();
            line.leans[group] = guess.lean.to_array();
            line.contexts[group] = holes.simd_eq(0).select(guess.context, beside_hole).to_array();
            line.roughness[group] = roughness.to_array();
            line.stand_ins[group] = ((near[WEST] + near[NORTH_EAST]) >> 1).to_array();
        }
        // Only the first two samples and the last can be on the rim.
        for index in [0, 1, len.wrapping_sub(1)].into_iter().filter(|&index| index < len) {
            let row = first_row + index;
            let column = number - SLANT * row;
            if row < RIM || column < RIM || column + 1 == shape.columns {
                let value = |neighbour| values.near(number, row, neighbour)[0];
                let trace = |neighbour| traces.near(number, row, neighbour)[0];
                let (guess, trace) = match (row, column) {
                    (0, 0) => (0, 0),
                    (0, _) => (value(WEST), trace(WEST)),
                    (_, 0) => (value(NORTH), trace(NORTH)),
                    _ => {
                        (value(WEST).wrapping_add(value(NORTH)).wrapping_sub(value(NORTH_WEST)), trace(WEST))
                    }
                };
                let (group, lane) = (index / LANES, index % LANES);
                line.guesses[group][lane] = guess;
                line.leans[group][lane] = 0;
                let on_edge = row == 0 || column == 0;
                line.contexts[group][lane] =
                    RIM_CONTEXT + if trace >> HOLE_BIT != 0 { 2 } else { on_edge.into() };
                line.roughness[group][lane] = trace & ((1 << HOLE_BIT) - 1);
                line.stand_ins[group][lane] = guess;
            }
        }
        if let Some(last) = groups.checked_sub(1) {
            let contexts = i32x8::load_array_ref(simd, &line.contexts[last]);
            let inside = i32x8::from_fn(simd, |lane| lane as i32).simd_lt((len - last * LANES) as i32);
            line.contexts[last] = inside.select(contexts, i32x8::splat(simd, IDLE as i32)).to_array();
        }

        let start = (first_row * shape.stride + number).saturating_sub(SLANT * first_row);
        direction.code::<SMOOTH>(
            simd,
            Path { start, step: shape.stride.saturating_sub(SLANT), len },
            &mut line,
        );

        for group in 0..groups {
            let found = i32x8::load_array_ref(simd, &line.values[group]);
            let roughness = i32x8::load_array_ref(simd, &line.roughness[group]);
            let updated = (roughness + line.guess(simd, group).errors::<SMOOTH>(found)) >> 1;
            let hole = found.simd_eq(HOLE);
            let stand_ins = i32x8::load_array_ref(simd, &line.stand_ins[group]);
            values.store(number, row_of(group), hole.select(stand_ins, found));
            traces.store(number, row_of(group), hole.select(roughness + (1 << HOLE_BIT), updated));
        }
    }
}
