//! Lines as SIMD lanes see them, and the queues in which they wait for their next step.
//!
//! A lane's line is turned and mirrored so that it runs forwards on both axes, and no slower
//! *along* the first than *across*. Mirroring turns cell `n` into cell `!n`. Its parameter `s` is
//! the number of cells that it has come along since its start.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u8x32};

use super::finish::{CLEAR, UNTRACED};
use super::{Course, Lines, MOST, ROOM, ROUNDING};
use crate::terrain::grid::Grid;
use crate::terrain::pyramid::FAN_BITS;
use crate::terrain::query::march::NODE_DOUBT;
use crate::terrain::tree::{greater, lesser};

pub const LANES: usize = 8;
/// The lanes that the stages of a step keep values for, going round and round.
pub const RING: usize = 256;
/// A line that is all but vertical is tilted until it comes this many cells along.
pub const SHORTEST: f64 = 1e-5;

/// The numbers that a queue holds for each line.
#[derive(Clone, Copy)]
pub enum Field {
    /// The start.
    Along,
    Across,
    Height,
    /// How much those grow with `s`.
    Drift,
    Climb,
    /// Times `s * s`, it adds to the height.
    Bend,
    /// The last `s`; NaN in a dead lane.
    End,
    /// The first cell along that has not been cleared.
    Slab,
    /// Above zero, the `bits` of the nodes to try next. Else minus the number of cells of the slab
    /// that have been cleared.
    Depth,
    /// The line's position in the wave, under the three flags below.
    Tag,
    /// A beam's other side: `Across` and `Drift` are its least, and these its greatest.
    FarAcross,
    FarDrift,
}

const FIELDS: usize = Field::FarDrift as usize + 1;

/// The bits of a tag that say that the line runs along the rows' axis, and on which axes it is
/// mirrored.
const TURNED: u32 = 31;
const MIRRORED_ALONG: u32 = 30;
const MIRRORED_ACROSS: u32 = 29;
pub const POSITION: i32 = (1 << MIRRORED_ACROSS) - 1;

#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Queue {
    pub fields: [[i32; ROOM]; FIELDS],
    pub len: usize,
}

/// One 32-bit number for each lane of the ring.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Array(pub [i32; RING]);

impl Array {
    #[inline(always)]
    pub fn int<S: Simd>(&self, simd: S, k: usize) -> i32x8<S> {
        i32x8::from_slice(simd, &self.0[k..][..LANES])
    }

    #[inline(always)]
    pub fn float<S: Simd>(&self, simd: S, k: usize) -> f32x8<S> {
        self.int(simd, k).bitcast()
    }

    /// One vector's numbers as positions in a slice.
    #[inline(always)]
    pub fn positions(&self, k: usize) -> impl Iterator<Item = usize> {
        self.0[k..][..LANES].iter().map(|position| *position as u32 as usize)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, k: usize, values: impl Bytes<Bytes = u8x32<S>>) {
        values.bitcast::<i32x8<S>>().store_slice(&mut self.0[k..][..LANES]);
    }
}

/// Two heights for each lane of the ring, as bits, which more of a processor's units can copy.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Pairs(pub [[u32; 2]; RING]);

impl Pairs {
    /// One vector's pairs, as they lie in memory.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, k: usize) -> [f32x8<S>; 2] {
        let (first, second) = bytemuck::cast_slice(self.0[k..][..LANES].as_flattened()).split_at(LANES);
        [f32x8::from_slice(simd, first), f32x8::from_slice(simd, second)]
    }
}

/// One turn of the loop that takes a queue's vectors through the stages of a step. Each stage works
/// some vectors behind the one before. So none waits for another's results or for memory, and the
/// processor's units for arithmetic, loads and stores are all busy at once.
#[derive(Clone, Copy)]
pub struct Turn {
    pub number: usize,
    vectors: usize,
}

impl Turn {
    /// The turns for `vectors` vectors, if the last stage is `lag` behind the first.
    #[inline(always)]
    pub fn all(vectors: usize, lag: usize) -> impl Iterator<Item = Self> {
        (0..if vectors == 0 { 0 } else { vectors + lag }).map(move |number| Self { number, vectors })
    }

    /// Where the vector of a stage starts, in the ring and in the queue, if it has one.
    #[inline(always)]
    pub fn stage(self, lag: usize) -> Option<(usize, usize)> {
        let vector = self.number.wrapping_sub(lag);
        (vector < self.vectors).then_some((vector * LANES % RING, vector * LANES % MOST))
    }
}

/// One vector of a queue's lines.
#[derive(Clone, Copy)]
pub struct Lanes<'a, S: Simd> {
    simd: S,
    queue: &'a Queue,
    at: usize,
}

impl<S: Simd> Lanes<'_, S> {
    #[inline(always)]
    pub fn int(self, field: Field) -> i32x8<S> {
        i32x8::from_slice(self.simd, &self.queue.fields[field as usize][self.at..][..LANES])
    }

    #[inline(always)]
    pub fn float(self, field: Field) -> f32x8<S> {
        self.int(field).bitcast()
    }

    #[inline(always)]
    fn flag(self, bit: u32) -> i32x8<S> {
        self.int(Field::Tag) << (31 - bit) >> 31
    }

    #[inline(always)]
    pub fn is_turned(self) -> mask32x8<S> {
        self.int(Field::Tag).simd_lt(0)
    }

    /// All ones where the line is mirrored along, and across.
    #[inline(always)]
    pub fn mirrors(self) -> [i32x8<S>; 2] {
        [self.flag(MIRRORED_ALONG), self.flag(MIRRORED_ACROSS)]
    }

    /// The `s` at which the line reaches a cell along.
    #[inline(always)]
    pub fn reach(self, slab: i32x8<S>) -> f32x8<S> {
        slab.to_float::<f32x8<S>>() - self.float(Field::Along)
    }

    /// The first and last `s` within the margin of the cells along from the slab up to `next`.
    #[inline(always)]
    pub fn passage(self, next: i32x8<S>, margin: f32) -> [f32x8<S>; 2] {
        let first = (self.reach(self.int(Field::Slab)) - margin).max(0.0);
        [first, (self.reach(next) + margin).min(self.float(Field::End))]
    }

    /// The cell across in which the line lies at `s`, once moved by `shift`.
    #[inline(always)]
    pub fn cell_across(self, [start, drift]: [Field; 2], s: f32x8<S>, shift: f32) -> i32x8<S> {
        self.float(drift).mul_add(s, self.float(start) + shift).floor().to_int()
    }

    #[inline(always)]
    pub fn height(self, s: f32x8<S>) -> f32x8<S> {
        self.float(Field::Bend).mul_add(s, self.float(Field::Climb)).mul_add(s, self.float(Field::Height))
    }

    /// A bound on the error of a height up to `s`.
    #[inline(always)]
    pub fn height_error(self, s: f32x8<S>) -> f32x8<S> {
        let climb = self.float(Field::Bend).mul_add(s, self.float(Field::Climb).abs());
        climb.mul_add(s, self.float(Field::Height).abs()) * ROUNDING
    }

    /// Whether the lane holds no line at all.
    #[inline(always)]
    pub fn is_dead(self) -> mask32x8<S> {
        self.float(Field::End).is_nan()
    }

    /// Whether the line goes as far as its slab.
    #[inline(always)]
    pub fn goes_on(self, margin: f32) -> mask32x8<S> {
        (self.reach(self.int(Field::Slab)) - margin).simd_le(self.float(Field::End))
    }
}

impl Queue {
    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S, at: usize) -> Lanes<'_, S> {
        Lanes { simd, queue: self, at }
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, field: Field, at: usize, values: i32x8<S>) {
        values.store_slice(&mut self.fields[field as usize][at..][..LANES]);
    }

    /// Empties the queue, and returns in how many vectors its lines still lie. The lanes that fill
    /// up the last are dead.
    #[inline(always)]
    pub fn take(&mut self) -> usize {
        let len = std::mem::take(&mut self.len);
        self.fields[Field::End as usize][len..][..LANES].fill(bits(f32::NAN));
        self.fields[Field::Depth as usize][len..][..LANES].fill(0);
        len.div_ceil(LANES)
    }

    /// Queues some of the lines of a taken vector here again, and some in another queue.
    #[inline(always)]
    pub fn route<S: Simd, const BEAMS: bool>(
        &mut self,
        simd: S,
        at: usize,
        stay: mask32x8<S>,
        other: &mut Self,
        leave: mask32x8<S>,
    ) {
        let fields = if BEAMS { FIELDS } else { Field::Tag as usize + 1 };
        let [here, there] = [self.len, other.len].map(|at| at.min(MOST));
        let mut packed = [i32x8::splat(simd, 0); FIELDS];
        // All loads come before the stores, so that each mask is turned into a shuffle once.
        for (values, field) in packed.iter_mut().zip(&self.fields[..fields]) {
            *values = i32x8::from_slice(simd, &field[at..][..LANES]).compress(leave);
        }
        for (values, field) in packed.iter().zip(&mut other.fields[..fields]) {
            values.store_slice(&mut field[there..][..LANES]);
        }
        for (values, field) in packed.iter_mut().zip(&self.fields[..fields]) {
            *values = i32x8::from_slice(simd, &field[at..][..LANES]).compress(stay);
        }
        for (values, field) in packed.iter().zip(&mut self.fields[..fields]) {
            values.store_slice(&mut field[here..][..LANES]);
        }
        self.len += stay.to_bitmask().count_ones() as usize;
        other.len += leave.to_bitmask().count_ones() as usize;
    }
}

#[inline(always)]
pub fn bits(value: f32) -> i32 {
    value.to_bits() as i32
}

/// Fills a queue with the parts of some lines that lie in the region, in order. Lines that miss it
/// are dead, and so are those too steep for `f32`, which are marked as untraced.
#[inline(always)]
pub fn launch(
    lines: &Lines,
    count: usize,
    grid: &Grid,
    course: Course,
    queue: &mut Queue,
    states: &mut [i32; ROOM],
) {
    let (cells, slack) = (course.region.cells, NODE_DOUBT * grid.slack);
    for (k, state) in states[..count.min(MOST)].iter_mut().enumerate() {
        let line = lines.get(k);
        let [first, last] = line.passage(cells, slack);
        let start = line.origin.truncate() + line.direction.truncate() * first - cells.first.as_dvec2();
        let (turned, ground) = (line.major_axis() == 1, line.direction.truncate());
        let [along, across] = line.by_axis(start);
        let [inverse, inverse_across] = line.by_axis(line.inverse);
        let t_per_s = lesser(inverse.abs(), greater(last - first, 1e-30) / SHORTEST);
        let along = if inverse < 0.0 { -along } else { along } as f32;
        let across = if inverse_across < 0.0 { -across } else { across } as f32;
        let height = line.height(first) as f32;
        let climb = ((line.direction.z + 2.0 * line.bend * first) * t_per_s) as f32;
        let bend = (line.bend * t_per_s * t_per_s) as f32;
        let (is_inside, fits) = (first <= last, height.abs() + climb.abs() + bend < 1e25);
        let end = if is_inside & fits { ((last - first) / t_per_s) as f32 + course.slack } else { f32::NAN };
        let flags = u32::from(turned) << TURNED
            | u32::from(inverse < 0.0) << MIRRORED_ALONG
            | u32::from(inverse_across < 0.0) << MIRRORED_ACROSS;
        let mut set = |field: Field, value: i32| queue.fields[field as usize][k] = value;
        set(Field::Along, bits(along));
        set(Field::Across, bits(across));
        set(Field::Height, bits(height));
        set(Field::Drift, bits((line.by_axis(ground)[1].abs() * t_per_s) as f32));
        set(Field::Climb, bits(climb));
        set(Field::Bend, bits(bend));
        set(Field::End, bits(end));
        set(Field::Slab, whole((along - course.margin).floor()));
        set(Field::Depth, 2 * FAN_BITS as i32);
        set(Field::Tag, (flags | k as u32) as i32);
        *state = if is_inside & !fits { UNTRACED } else { CLEAR };
    }
    queue.len = count;
}

/// A whole number below 2^22 in size as an integer. Unlike `as`, this becomes SIMD code.
#[inline(always)]
fn whole(value: f32) -> i32 {
    const SHIFT: f32 = (3 << 22) as f32;
    bits(value + SHIFT).wrapping_sub(bits(SHIFT))
}
