//! Lines as SIMD lanes see them.
//!
//! A lane's line is turned and mirrored so that it runs forwards on both axes, and no slower
//! *along* the first than *across*. Mirroring turns cell `n` into cell `!n`. Its parameter `s` is
//! the number of cells that it has come along since its start.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8, i32x8, mask32x8, u8x32};

use super::queue::{Entries, Queue};
use super::{Course, MOST};
use crate::memory::prefetch;

pub const LANES: usize = 8;
/// The most lines that take a step together.
pub const CREW: usize = 128;

/// The numbers of a line.
#[derive(Clone, Copy)]
pub enum Field {
    /// The start.
    Along,
    Across,
    Height,
    /// How much those grow with `s`.
    Drift,
    Climb,
    /// The last `s`; minus infinity in a lane that holds no line.
    End,
    /// Times `s * s`, it adds to the height.
    Bend,
    /// A beam's greatest drift; `Drift` is its least.
    FarDrift,
    /// The position of those eight among the [`Tracks`], under the three flags below.
    Tag,
    /// The first cell along that has not been cleared.
    Slab,
    /// Above zero, the `bits` of the nodes to try next. Else minus the number of cells of the slab
    /// that have been cleared.
    Depth,
}

impl Field {
    /// A beam's greatest start across; `Across` is its least. Beams are straight.
    pub const FAR_ACROSS: Self = Self::Bend;
}

/// The bits of a tag that say that the line runs along the rows' axis, and on which axes it is
/// mirrored.
pub const TURNED: u32 = 31;
pub const MIRRORED_ALONG: u32 = 30;
pub const MIRRORED_ACROSS: u32 = 29;
pub const POSITION: i32 = 2 * MOST as i32 - 1;
/// The position of a track that holds no line.
pub const NO_LINE: i32 = POSITION;

/// The fields that do not change: of the wave's lines, and then of its beams. Each line's lie together,
/// so that queues need not move them.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Tracks(pub [[[f32; 4]; 2]; 2 * MOST]);

impl Tracks {
    /// Sets those of a vector of lines.
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, first: usize, fields: [[f32x8<S>; 4]; 2]) {
        let tracks = &mut self.0[first..][..LANES];
        for (half, fields) in fields.iter().enumerate() {
            for (lane, pair) in transpose(*fields).iter().enumerate() {
                let (low, high) = pair.split();
                (tracks[lane][half], tracks[lane + 4][half]) = (low.to_array(), high.to_array());
            }
        }
    }
}

/// Transposes the 4 x 4 numbers in each half of four vectors.
#[inline(always)]
fn transpose<S: Simd>([a, b, c, d]: [f32x8<S>; 4]) -> [f32x8<S>; 4] {
    let ([e, f], [g, h]) = (unzip_halves(a, b), unzip_halves(c, d));
    let ([first, third], [second, fourth]) = (unzip_halves(e, g), unzip_halves(f, h));
    [first, second, third, fourth]
}

/// The even and the odd numbers in each half of two vectors.
#[inline(always)]
fn unzip_halves<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> [f32x8<S>; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = a.simd.level().as_avx2() {
        use std::arch::x86_64::{__m256, _mm256_shuffle_ps};
        fearless_simd::kernel!(
            #[inline(always)]
            fn unzip(_avx2: Avx2, a: __m256, b: __m256) -> [__m256; 2] {
                [_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xdd>(a, b)]
            }
        );
        let [even, odd] = unzip(avx2, bytemuck::cast(a.to_array()), bytemuck::cast(b.to_array()));
        return [
            f32x8::load_array(a.simd, bytemuck::cast(even)),
            f32x8::load_array(a.simd, bytemuck::cast(odd)),
        ];
    }
    let ((a, c), (b, d)) = (a.split(), b.split());
    [a.unzip_low(b).combine(c.unzip_low(d)), a.unzip_high(b).combine(c.unzip_high(d))]
}

/// One 32-bit number for each line of a crew.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Array([i32; CREW]);

impl Array {
    #[inline(always)]
    pub fn int<S: Simd>(&self, simd: S, at: usize) -> i32x8<S> {
        i32x8::from_slice(simd, &self.0[at..][..LANES])
    }

    #[inline(always)]
    pub fn float<S: Simd>(&self, simd: S, at: usize) -> f32x8<S> {
        self.int(simd, at).bitcast()
    }

    /// One line's number as a position in a slice.
    #[inline(always)]
    pub fn position(&self, at: usize) -> usize {
        self.0[at] as u32 as usize
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, at: usize, values: impl Bytes<Bytes = u8x32<S>>) {
        values.bitcast::<i32x8<S>>().store_slice(&mut self.0[at..][..LANES]);
    }
}

/// Sets a vector of each array. They come by reference, since an array's own iterator can compile to
/// copies through memory that cost more than a whole step.
#[inline(always)]
pub fn set_all<S: Simd>(arrays: &mut [Array], at: usize, values: &[f32x8<S>]) {
    for (array, values) in arrays.iter_mut().zip(values) {
        array.set(at, *values);
    }
}

/// Two heights for each line of a crew, as bits, which more of a processor's units can copy.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Pairs([[u32; 2]; CREW]);

impl Pairs {
    #[inline(always)]
    pub fn set(&mut self, at: usize, lane: usize, pair: [u32; 2]) {
        // In this order, no height has to move between the halves of a vector.
        self.0[at + [0, 1, 4, 5, 2, 3, 6, 7][lane]] = pair;
    }

    /// The first of each pair, and the second.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, at: usize) -> [f32x8<S>; 2] {
        let (a, b) = bytemuck::cast_slice(self.0[at..][..LANES].as_flattened()).split_at(LANES);
        unzip_halves(f32x8::from_slice(simd, a), f32x8::from_slice(simd, b))
    }
}

/// The lines that take a step together. Each stage of the step is a short loop over them, so that
/// few instructions wait for the results of others.
#[derive(Zeroable)]
pub struct Crew {
    fields: [Array; Field::Depth as usize + 1],
    vectors: usize,
}

impl Crew {
    /// Takes as many lines from a queue as fit.
    #[inline(always)]
    pub fn take<S: Simd>(&mut self, simd: S, queue: &mut Queue, tracks: &Tracks) {
        let (end, count) = (queue.len.min(MOST), queue.len.min(CREW));
        queue.fields[0][end..][..LANES].fill(NO_LINE);
        (queue.len, self.vectors) = (end - count, count.div_ceil(LANES));
        for at in self.starts() {
            let from = end - count + at;
            for (array, field) in self.fields[Field::Tag as usize..].iter_mut().zip(&queue.fields) {
                array.0[at..][..LANES].copy_from_slice(&field[from..][..LANES]);
            }
            let mut pairs = [[f32x8::splat(simd, 0.0); 4]; 2];
            for lane in 0..4 {
                let track = |lane: usize| &tracks.0[(queue.fields[0][from + lane] & POSITION) as usize];
                let (low, high) = (track(lane), track(lane + 4));
                for (half, pairs) in pairs.iter_mut().enumerate() {
                    pairs[lane] = f32x4::load_array_ref(simd, &low[half])
                        .combine(f32x4::load_array_ref(simd, &high[half]));
                }
            }
            for (arrays, pairs) in self.fields.chunks_exact_mut(4).zip(&pairs) {
                set_all(arrays, at, &transpose(*pairs));
            }
        }
    }

    /// Where each vector starts.
    #[inline(always)]
    pub fn starts(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.vectors.min(CREW / LANES)).map(|vector| vector * LANES)
    }

    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S, at: usize) -> Lanes<'_, S> {
        Lanes { simd, crew: self, at }
    }

    /// What the crew is about to read: from each of two slices, at an array's positions.
    #[inline(always)]
    pub fn wants<'a, T>(&self, course: Course, reads: [(&'a [T], &'a Array); 2]) -> Wanted<'a, T> {
        Wanted { reads, left: if course.is_scattered { self.vectors * LANES } else { 0 } }
    }
}

/// Memory for one crew, which is asked for bit by bit while another works.
pub struct Wanted<'a, T> {
    reads: [(&'a [T], &'a Array); 2],
    left: usize,
}

impl<T> Wanted<'_, T> {
    #[inline(always)]
    pub fn ask(&mut self) {
        if self.left > 0 {
            self.left -= 4;
            for (values, positions) in self.reads {
                for lane in 0..4 {
                    prefetch(
                        values.as_ptr().wrapping_add(positions.position(self.left / 4 * 4 % CREW + lane)),
                        1,
                    );
                }
            }
        }
    }

    #[inline(always)]
    pub fn ask_rest(mut self) {
        while self.left > 0 {
            self.ask();
        }
    }
}

/// One vector of a crew's lines.
#[derive(Clone, Copy)]
pub struct Lanes<'a, S: Simd> {
    pub simd: S,
    crew: &'a Crew,
    pub at: usize,
}

impl<S: Simd> Lanes<'_, S> {
    #[inline(always)]
    pub fn int(self, field: Field) -> i32x8<S> {
        self.crew.fields[field as usize].int(self.simd, self.at)
    }

    #[inline(always)]
    pub fn float(self, field: Field) -> f32x8<S> {
        self.int(field).bitcast()
    }

    #[inline(always)]
    pub fn tags(self) -> Tags<S> {
        Tags(self.int(Field::Tag))
    }

    /// The `s` at which the line reaches a cell along.
    #[inline(always)]
    pub fn reach(self, slab: i32x8<S>) -> f32x8<S> {
        slab.to_float::<f32x8<S>>() - self.float(Field::Along)
    }

    /// Whether the line goes as far as a slab.
    #[inline(always)]
    pub fn goes_to(self, course: Course, slab: i32x8<S>) -> mask32x8<S> {
        (self.reach(slab) - course.margin).simd_le(self.float(Field::End))
    }

    #[inline(always)]
    pub fn moved(self, slab: i32x8<S>, depth: i32x8<S>) -> Entries<S> {
        [self.int(Field::Tag), slab, depth]
    }
}

#[derive(Clone, Copy)]
pub struct Tags<S: Simd>(pub i32x8<S>);

impl<S: Simd> Tags<S> {
    /// All ones where a bit is set.
    #[inline(always)]
    pub fn flag(self, bit: u32) -> i32x8<S> {
        self.0 << (31 - bit) >> 31
    }

    #[inline(always)]
    pub fn is_turned(self) -> mask32x8<S> {
        self.0.simd_lt(0)
    }

    /// The column and row of a cell or node, from its place along and across.
    #[inline(always)]
    pub fn place(self, along: i32x8<S>, across: i32x8<S>) -> (i32x8<S>, i32x8<S>) {
        swap_where(self.is_turned(), along ^ self.flag(MIRRORED_ALONG), across ^ self.flag(MIRRORED_ACROSS))
    }
}

#[inline(always)]
pub fn swap_where<S: Simd, T: SimdBase<S>>(swap: mask32x8<S>, a: T, b: T) -> (T, T)
where
    mask32x8<S>: Select<T>,
{
    (swap.select(b, a), swap.select(a, b))
}
