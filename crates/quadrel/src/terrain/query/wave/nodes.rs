//! The step of a line, or of a beam of lines, through a slab of nodes.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, u32x8};

use super::lanes::{
    Array, Crew, Field, LANES, Lanes, MIRRORED_ACROSS, MIRRORED_ALONG, Pairs, Tracks, Wanted,
};
use super::queue::Queue;
use super::{Course, ROUNDING};
use crate::terrain::pyramid::FAN_BITS;
use crate::terrain::shell::PackedShell;

/// What the stages of one step hand to each other.
#[derive(bytemuck::Zeroable)]
struct Scratch {
    /// The first cell along after the slab, and the first and last `s` in it.
    next: Array,
    passage: [Array; 2],
    /// The first node across that the line meets, and how many more there are.
    least: Array,
    others: Array,
    /// Of the first and the last of those.
    addresses: [Array; 2],
    shells: [Pairs; 2],
    /// Where the line starts its passage, from each node's centre; for a beam, its near side.
    along: Array,
    across: [Array; 2],
    /// Its least height there, how much that falls in the passage, and how much higher it may be.
    height: Array,
    fall: Array,
    doubt: Array,
    /// The share of the passage, from its start, that is surely clear of each node.
    shares: [Array; 2],
    /// Where the line goes on.
    slab: Array,
    depth: Array,
}

/// A step through nodes, in two parts, between which their shells can come from memory.
#[derive(bytemuck::Zeroable)]
pub struct NodeStep {
    crew: Crew,
    scratch: Scratch,
}

impl NodeStep {
    /// Takes a crew from a queue, and finds the nodes that it meets.
    #[inline(always)]
    pub fn begin<S: Simd, const BEAMS: bool>(
        &mut self,
        simd: S,
        course: Course,
        queue: &mut Queue,
        tracks: &Tracks,
    ) {
        let Self { crew, scratch } = self;
        crew.take(simd, queue, tracks);
        for at in crew.starts() {
            enter(course, crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            cross::<S, BEAMS>(course, crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            aim(course, crew.lanes(simd, at), scratch);
        }
    }

    #[inline(always)]
    pub fn wants<'a>(&'a self, course: Course<'a>) -> Wanted<'a, PackedShell> {
        self.crew.wants(
            course,
            self.scratch.addresses.each_ref().map(|array| (&course.region.pyramid.shells[..], array)),
        )
    }

    /// Moves the crew on. Lines that get down to the cells go to `stopped`, and so do beams that come
    /// to their end.
    #[inline(always)]
    pub fn end<S: Simd, const BEAMS: bool>(
        &mut self,
        simd: S,
        course: Course,
        [queue, stopped]: [&mut Queue; 2],
        mut wanted: Wanted<f32>,
    ) {
        let (Self { crew, scratch }, shells): (_, &[[u32; 2]]) =
            (self, bytemuck::cast_slice(&course.region.pyramid.shells));
        for at in crew.starts() {
            for (loaded, addresses) in scratch.shells.iter_mut().zip(&scratch.addresses) {
                for lane in 0..LANES {
                    loaded.set(at, lane, shells[addresses.position(at + lane)]);
                }
            }
            locate::<S, BEAMS>(course, crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            wanted.ask();
            test::<S, BEAMS>(crew.lanes(simd, at), scratch);
        }
        for at in crew.starts() {
            wanted.ask();
            let [slab, depth] = move_on(course, crew.lanes(simd, at), scratch);
            scratch.slab.set(at, slab);
            scratch.depth.set(at, depth);
        }
        for at in crew.starts() {
            let (lanes, slab, depth) =
                (crew.lanes(simd, at), scratch.slab.int(simd, at), scratch.depth.int(simd, at));
            let goes_on = lanes.goes_to(course, slab);
            let stay = goes_on & depth.simd_gt(0);
            queue.push(lanes.moved(slab, depth), stay);
            let is_alive = if BEAMS { lanes.float(Field::End).simd_ge(0.0) } else { goes_on };
            stopped.push(lanes.moved(slab, depth), is_alive & !stay);
        }
        wanted.ask_rest();
    }
}

/// Works out each line's passage through its slab.
#[inline(always)]
fn enter<S: Simd>(course: Course, lanes: Lanes<S>, scratch: &mut Scratch) {
    let (slab, bits) = (lanes.int(Field::Slab), lanes.int(Field::Depth));
    let next = ((slab >> bits) + 1) << bits;
    scratch.next.set(lanes.at, next);
    scratch.passage[0].set(lanes.at, (lanes.reach(slab) - course.margin).max(0.0));
    scratch.passage[1].set(lanes.at, (lanes.reach(next) + course.margin).min(lanes.float(Field::End)));
}

/// Finds which nodes across each line meets.
#[inline(always)]
fn cross<S: Simd, const BEAMS: bool>(course: Course, lanes: Lanes<S>, scratch: &mut Scratch) {
    let (Lanes { simd, at, .. }, bits) = (lanes, lanes.int(Field::Depth));
    let [across, drift] =
        if BEAMS { [Field::FAR_ACROSS, Field::FarDrift] } else { [Field::Across, Field::Drift] };
    let least = lanes
        .float(Field::Drift)
        .mul_add(scratch.passage[0].float(simd, at), lanes.float(Field::Across) - course.margin);
    let most =
        lanes.float(drift).mul_add(scratch.passage[1].float(simd, at), lanes.float(across) + course.margin);
    let least = least.floor().to_int::<i32x8<S>>() >> bits;
    scratch.least.set(at, least);
    scratch.others.set(at, (most.floor().to_int::<i32x8<S>>() >> bits) - least);
}

/// Finds where those nodes' shells are. A node just outside the region stands for some other, which
/// can only hold the line up.
#[inline(always)]
fn aim<S: Simd>(course: Course, lanes: Lanes<S>, scratch: &mut Scratch) {
    let (Lanes { simd, at, .. }, pyramid) = (lanes, &course.region.pyramid);
    let (bits, others) = (lanes.int(Field::Depth), scratch.others.int(simd, at));
    let (column, row) = lanes.tags().place(lanes.int(Field::Slab) >> bits, scratch.least.int(simd, at));
    let (pitch, mirror) =
        ((i32x8::splat(simd, pyramid.last.x as i32) >> bits) + 1, lanes.tags().flag(MIRRORED_ACROSS));
    let address = (i32x8::splat(simd, pyramid.base as i32) >> bits) + column + row * pitch;
    let stride = (lanes.tags().is_turned().select(i32x8::splat(simd, 1), pitch) ^ mirror) - mirror;
    // A line that meets three nodes gets the shell of all heights.
    let is_known = others.simd_lt(2).to_vector();
    let addresses = [address & is_known, address + (stride & others.simd_gt(0).to_vector())];
    for (array, address) in scratch.addresses.iter_mut().zip(&addresses) {
        array.set(at, address.bitcast::<u32x8<S>>().min(course.last_shell));
    }
}

/// Works out where each line is when it starts its passage, and how far it falls in it. A bent line
/// is taken as its chord, and the rest as error.
#[inline(always)]
fn locate<S: Simd, const BEAMS: bool>(course: Course, lanes: Lanes<S>, scratch: &mut Scratch) {
    let Lanes { simd, at, .. } = lanes;
    let (first, last) = (scratch.passage[0].float(simd, at), scratch.passage[1].float(simd, at));
    let size = f32x8::from_bits(((lanes.int(Field::Depth) + 127) << 23).bitcast());
    scratch.along.set(at, size.mul_add(0.5, first - lanes.reach(scratch.next.int(simd, at))));
    let side = size.mul_add(-scratch.least.int(simd, at).to_float::<f32x8<S>>(), lanes.float(Field::Across));
    let across = lanes.float(Field::Drift).mul_add(first, size.mul_add(-0.5, side));
    scratch.across[0].set(at, across);
    scratch.across[1].set(at, size.mul_add(-scratch.others.int(simd, at).to_float::<f32x8<S>>(), across));

    let (start, mut climb) = (lanes.float(Field::Height), lanes.float(Field::Climb));
    let mut height = climb.mul_add(first, start);
    let mut error = climb.abs().mul_add(last, start.abs()) * ROUNDING;
    if course.is_bent && !BEAMS {
        let (bend, length) = (lanes.float(Field::Bend), last - first);
        (height, climb) = ((bend * first).mul_add(first, height), bend.mul_add(first + last, climb));
        error = bend.mul_add((length * length).mul_add(0.25, last * last * ROUNDING), error);
    }
    scratch.height.set(at, height - error);
    scratch.fall.set(at, climb * (first - last));
    scratch.doubt.set(at, error + error);
}

/// Finds how far each line stays clear of its nodes' shells. A beam never passes below them.
#[inline(always)]
fn test<S: Simd, const BEAMS: bool>(lanes: Lanes<S>, scratch: &mut Scratch) {
    let (Lanes { simd, at, .. }, tags) = (lanes, lanes.tags());
    let (first, last) = (scratch.passage[0].float(simd, at), scratch.passage[1].float(simd, at));
    let shift = tags.is_turned().to_vector() & PackedShell::SLOPE_BITS as i32;
    for node in 0..2 {
        let [top, shape] = scratch.shells[node].load(simd, at);
        let shape: i32x8<S> = shape.bitcast();
        let mask = PackedShell::SLOPE_MASK as i32;
        let rise: f32x8<S> = (shape << shift & mask ^ tags.flag(MIRRORED_ALONG) << 31).bitcast();
        let tilt: f32x8<S> = (shape << (shift ^ PackedShell::SLOPE_BITS as i32) & mask
            ^ tags.flag(MIRRORED_ACROSS) << 31)
            .bitcast();
        let (mut across, mut drift) = (scratch.across[node].float(simd, at), lanes.float(Field::Drift));
        if BEAMS {
            let (is_far_higher, far_drift) = (tilt.simd_gt(0.0), lanes.float(Field::FarDrift));
            let width = (far_drift - drift)
                .mul_add(first, lanes.float(Field::FAR_ACROSS) - lanes.float(Field::Across));
            (across, drift) =
                (is_far_higher.select(across + width, across), is_far_higher.select(far_drift, drift));
        }
        let clearance =
            scratch.height.float(simd, at) - top - tilt.mul_add(across, rise * scratch.along.float(simd, at));
        let fall = tilt.mul_add(drift, rise).mul_add(last - first, scratch.fall.float(simd, at));
        let mut clear = clearance.max(0.0);
        if !BEAMS {
            let thickness: f32x8<S> =
                ((shape << (2 * PackedShell::SLOPE_BITS)).bitcast::<u32x8<S>>() >> 1).bitcast();
            let is_below = (clearance + thickness).simd_lt(fall.min(0.0) - scratch.doubt.float(simd, at));
            clear = is_below.select(f32x8::splat(simd, f32::INFINITY), clear);
        }
        scratch.shares[node].set(at, clear / fall.max(1e-30));
    }
}

/// The lanes' next slab and depth.
#[inline(always)]
fn move_on<S: Simd>(course: Course, lanes: Lanes<S>, scratch: &Scratch) -> [i32x8<S>; 2] {
    let Lanes { simd, at, .. } = lanes;
    let (depth, next) = (lanes.int(Field::Depth), scratch.next.int(simd, at));
    let above = (depth + FAN_BITS as i32).min(course.region.pyramid.top as i32);
    let climbs = (next >> above << above).simd_eq(next);

    let (first, last) = (scratch.passage[0].float(simd, at), scratch.passage[1].float(simd, at));
    let share = scratch.shares[0].float(simd, at).min(scratch.shares[1].float(simd, at));
    let reached = share.mul_add(last - first, first + (lanes.float(Field::Along) - 2.0 * course.margin));
    let (is_clear, slab) =
        (share.simd_gt(1.0), reached.floor().to_int::<i32x8<S>>().max(lanes.int(Field::Slab)));
    [is_clear.select(next, slab), is_clear.select(climbs.select(above, depth), depth - FAN_BITS as i32)]
}
