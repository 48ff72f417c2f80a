//! Symbols to bytes, each by the frequencies of its context: rANS (Duda 2013), interleaved so that
//! a vector codes a group of symbols at once (Giesen 2014).
//!
//! A symbol is any `u32`. Its token is its magnitude to three significant bits; the bits below
//! those are stored as they are. Groups take turns on two sets of states, so that the table
//! look-ups of one overlap the arithmetic of the other.

use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*, u32x8};

use super::frequencies::{self, CONTEXTS, PRECISION_BITS, TOKENS, TOTAL, frequencies};
use crate::qdl::bytes::{Number, Parsed, Reader, ensure};

/// Symbols in a group.
pub const LANES: usize = 8;
/// The context that fills a group out. Its symbol is zero and costs nothing.
pub const IDLE: u32 = CONTEXTS as u32 - 1;

/// Between symbols a state is at least this, and below 2^31.
const LOWEST_STATE: u32 = 1 << 15;
/// The most plain bits that a state can take at once.
const PLAIN_BITS: u32 = 15;
/// Symbols below this are their own token.
const DIRECT: u32 = 16;

/// Collects groups of symbols, then codes them.
pub struct Encoder {
    symbols: Vec<[u32; LANES]>,
    /// For each symbol, its context times [`TOKENS`] plus its token.
    keys: Vec<[u32; LANES]>,
}

impl Encoder {
    pub fn with_capacity(groups: usize) -> Self {
        Self { symbols: Vec::with_capacity(groups), keys: Vec::with_capacity(groups) }
    }

    /// Adds a group. A symbol whose context is [`IDLE`] is ignored.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, simd: S, contexts: u32x8<S>, symbols: u32x8<S>) {
        let symbols = contexts.simd_eq(IDLE).select(u32x8::splat(simd, 0), symbols);
        // Exact as a float, whose exponent and first two bits are then the token.
        let large = symbols.simd_ge(1 << 24);
        let float: f32x8<S> = large.select(symbols >> 8, symbols).cast_signed().to_float();
        let tokens = (float.to_bits() >> 21) - 127 * 4;
        let tokens = symbols.simd_lt(DIRECT).select(symbols, large.select(tokens + 8 * 4, tokens));
        self.symbols.push(symbols.to_array());
        self.keys.push((contexts * TOKENS as u32 + tokens).to_array());
    }

    pub fn finish(self, level: Level, out: &mut Vec<u8>) {
        // Two tallies, so that a run of one key does not wait on its own counter.
        let mut tallies = vec![[0_u32; 2]; CONTEXTS * TOKENS];
        for keys in &self.keys {
            for (lane, &key) in keys.iter().enumerate() {
                tallies[key as usize % (CONTEXTS * TOKENS)][lane % 2] += 1;
            }
        }
        let counts = tallies.as_chunks::<TOKENS>().0[..IDLE as usize].iter();
        let counts = counts.map(|tallies| tallies.map(|[even, odd]| even + odd)).enumerate();
        let used = counts.filter(|(_, counts)| *counts != [0; TOKENS]);
        let weights: Vec<_> = used.map(|(context, counts)| (context, frequencies::weigh(&counts))).collect();
        frequencies::write(&weights, out);

        // Each key's frequency, and above it the sum of the frequencies before.
        let mut shares = [0; CONTEXTS * TOKENS];
        shares[IDLE as usize * TOKENS] = TOTAL;
        for (context, weights) in &weights {
            let mut start = 0;
            for (share, frequency) in shares[context * TOKENS..].iter_mut().zip(frequencies(weights)) {
                *share = start << 16 | frequency;
                start += frequency;
            }
        }
        dispatch!(level, simd => self.code(simd, &shares, out));
    }

    /// rANS is a stack: all goes in backward, to come out forward.
    #[inline(always)]
    fn code<S: Simd>(&self, simd: S, shares: &[u32; CONTEXTS * TOKENS], out: &mut Vec<u8>) {
        let mut stack = Stack { words: vec![0; self.keys.len() * LANES / 2], len: 0 };
        let [mut state, mut other] = [u32x8::splat(simd, LOWEST_STATE); 2];
        for (symbols, keys) in self.symbols.iter().zip(&self.keys).rev() {
            (state, other) = (other, state);
            stack.reserve(3 * LANES);
            // Lanes run backward too, so that reversing the stack puts the words in order.
            let symbols = u32x8::load_array_ref(simd, symbols).reverse();
            if symbols.simd_ge(DIRECT).any_true() {
                let width =
                    plain_bits(simd, u32x8::load_array_ref(simd, keys).reverse() & (TOKENS as u32 - 1));
                let low_width = width.min(PLAIN_BITS);
                if width.simd_gt(PLAIN_BITS).any_true() {
                    state = stack.push_plain(simd, state, symbols >> PLAIN_BITS, width - low_width);
                }
                state = stack.push_plain(simd, state, symbols, low_width);
            }
            let share = u32x8::from_fn(simd, |lane| shares[keys[LANES - 1 - lane] as usize % shares.len()]);
            let frequency = share & 0xffff;
            state = stack.make_room(state, state >> (31 - PRECISION_BITS), frequency);
            state =
                state + (share >> 16) + divide(state, frequency) * (u32x8::splat(simd, TOTAL) - frequency);
        }
        [state.reverse().to_array(), other.reverse().to_array()].put(out);
        (stack.len as u32).put(out);
        let start = out.len();
        out.resize(start + 2 * stack.len, 0);
        for (bytes, &word) in
            out[start..].as_chunks_mut().0.iter_mut().zip(stack.words[..stack.len].iter().rev())
        {
            *bytes = (word as u16).to_le_bytes();
        }
    }
}

/// The 16-bit words that states have shed, each in the low half of a `u32`.
struct Stack {
    words: Vec<u32>,
    len: usize,
}

impl Stack {
    #[inline(always)]
    fn reserve(&mut self, words: usize) {
        if self.len + words > self.words.len() {
            self.words.resize(2 * self.len + words, 0);
        }
    }

    /// Takes a word off each state whose `size` has reached its `limit`.
    #[inline(always)]
    fn make_room<S: Simd>(&mut self, state: u32x8<S>, size: u32x8<S>, limit: u32x8<S>) -> u32x8<S> {
        let full = size.cast_signed().simd_ge(limit.cast_signed());
        state.compress(full).store_slice(&mut self.words[self.len..][..LANES]);
        self.len += full.to_bitmask().count_ones() as usize;
        full.select(state >> 16, state)
    }

    #[inline(always)]
    fn push_plain<S: Simd>(&mut self, simd: S, state: u32x8<S>, bits: u32x8<S>, width: u32x8<S>) -> u32x8<S> {
        let one = u32x8::splat(simd, 1);
        self.make_room(state, state >> (u32x8::splat(simd, 31) - width), one) << width
            | bits & ((one << width) - 1)
    }
}

/// Division rounded down, for quotients below 2^22, which floats get right to within one.
#[inline(always)]
fn divide<S: Simd>(dividend: u32x8<S>, divisor: u32x8<S>) -> u32x8<S> {
    let (dividend, divisor) = (dividend.cast_signed(), divisor.cast_signed());
    let near: i32x8<S> = (dividend.to_float::<f32x8<S>>() / divisor.to_float::<f32x8<S>>()).to_int();
    let rest = dividend - near * divisor;
    (near + (rest >> 31) - rest.simd_ge(divisor).to_vector()).cast_unsigned()
}

/// How many bits follow each token.
#[inline(always)]
fn plain_bits<S: Simd>(simd: S, tokens: u32x8<S>) -> u32x8<S> {
    tokens.cast_signed().simd_lt(DIRECT as i32).select(u32x8::splat(simd, 0), (tokens >> 2) - 2)
}

/// A coded stream, taken apart.
pub struct Stream {
    /// For each context and each value of a state's low bits: from the top, the frequency, the
    /// place within the token's share (12 bits) and the token (7 bits).
    slots: Vec<u32>,
    states: [[u32; LANES]; 2],
    /// Followed by a group of zeros.
    words: Vec<u32>,
}

impl Stream {
    pub fn read(reader: &mut Reader) -> Parsed<Self> {
        let mut slots = Vec::with_capacity(CONTEXTS << PRECISION_BITS);
        frequencies::read(reader, |context, weights| {
            slots.resize(context << PRECISION_BITS, 0);
            for (token, frequency) in (0..).zip(frequencies(weights)) {
                slots.extend((0..frequency).map(|place| frequency << 19 | place << 7 | token));
            }
        })?;
        slots.resize(CONTEXTS << PRECISION_BITS, 0);
        for (place, slot) in (0..).zip(&mut slots[(IDLE as usize) << PRECISION_BITS..]) {
            *slot = TOTAL << 19 | place << 7;
        }
        let states = reader.get()?;
        let count = (reader.get::<u32>()? as usize).saturating_mul(2);
        let words = reader.take(count)?.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word).into());
        Ok(Self { slots, states, words: words.chain([0; LANES]).collect() })
    }

    #[inline(always)]
    pub fn decoder<S: Simd>(&self, simd: S) -> Decoder<'_, S> {
        Decoder {
            simd,
            slots: self.slots.first_chunk().expect("every context has its slots"),
            state: u32x8::load_array(simd, self.states[0]),
            other: u32x8::load_array(simd, self.states[1]),
            words: &self.words,
            next: 0,
        }
    }
}

/// Gives a stream's groups back. Damage yields wrong symbols, which [`finish`](Self::finish) notices.
pub struct Decoder<'a, S: Simd> {
    simd: S,
    slots: &'a [u32; CONTEXTS << PRECISION_BITS],
    state: u32x8<S>,
    other: u32x8<S>,
    words: &'a [u32],
    next: usize,
}

impl<S: Simd> Decoder<'_, S> {
    #[inline(always)]
    pub fn pop(&mut self, contexts: u32x8<S>) -> u32x8<S> {
        let places = ((contexts << PRECISION_BITS | self.state & (TOTAL - 1))
            & (self.slots.len() as u32 - 1))
            .to_array();
        let slot = u32x8::from_fn(self.simd, |lane| self.slots[places[lane] as usize % self.slots.len()]);
        self.refill((slot >> 19) * (self.state >> PRECISION_BITS) + (slot >> 7 & 0xfff));
        let mut symbols = slot & (TOKENS as u32 - 1);
        let indirect = symbols.cast_signed().simd_ge(DIRECT as i32);
        if indirect.any_true() {
            let width = plain_bits(self.simd, symbols);
            let low_width = width.min(PLAIN_BITS);
            symbols = indirect.select((symbols & 3 | 4) << width, symbols) | self.pop_plain(low_width);
            if width.simd_ne(low_width).any_true() {
                symbols |= self.pop_plain(width - low_width) << PLAIN_BITS;
            }
        }
        (self.state, self.other) = (self.other, self.state);
        symbols
    }

    #[inline(always)]
    fn pop_plain(&mut self, width: u32x8<S>) -> u32x8<S> {
        let bits = self.state & ((u32x8::splat(self.simd, 1) << width) - 1);
        self.refill(self.state >> width);
        bits
    }

    #[inline(always)]
    fn refill(&mut self, state: u32x8<S>) {
        let low = state.cast_signed().simd_lt(LOWEST_STATE as i32);
        let words = &self.words[self.next.min(self.words.len() - LANES)..][..LANES];
        self.state = low.select(state << 16 | u32x8::from_slice(self.simd, words).expand(low), state);
        self.next += low.to_bitmask().count_ones() as usize;
    }

    /// Checks that the stream ended where the encoder began.
    #[inline(always)]
    pub fn finish(self) -> Parsed<()> {
        let at_rest = (self.state.simd_eq(LOWEST_STATE) & self.other.simd_eq(LOWEST_STATE)).all_true();
        ensure(at_rest && self.next + LANES == self.words.len(), "its symbols do not decode")
    }
}
