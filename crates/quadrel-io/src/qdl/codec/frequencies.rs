//! How often each token occurs in each context, and the few bytes that say so.
//!
//! A count is stored as a weight near its square root, which is as precisely as chance lets it be
//! known, and each weight as its difference from the one before.

use crate::qdl::bytes::{Malformed, Number, Parsed, Reader, ensure};

/// Contexts are numbered from zero to below this.
pub const CONTEXTS: usize = 64;
pub const TOKENS: usize = 128;
/// A context's frequencies add up to two to this power.
pub const PRECISION_BITS: u32 = 10;
pub const TOTAL: u32 = 1 << PRECISION_BITS;
const MAX_WEIGHT: u32 = 4095;

/// The weights of a context's tokens; zero for a token that does not occur.
pub type Weights = [u32; TOKENS];

pub fn weigh(counts: &[u32; TOKENS]) -> Weights {
    counts.map(
        |count| if count == 0 { 0 } else { (((count as f32).sqrt() * 0.5 + 0.5) as u32).min(MAX_WEIGHT) },
    )
}

/// Frequencies in proportion to the squares of weights that are not all zero.
pub fn frequencies(weights: &Weights) -> [u32; TOKENS] {
    let sum: u64 = weights.iter().map(|&weight| u64::from(weight * weight)).sum();
    let spare = u64::from(TOTAL) - weights.iter().filter(|&&weight| weight > 0).count() as u64;
    let mut frequencies = weights
        .map(|weight| if weight == 0 { 0 } else { 1 + (u64::from(weight * weight) * spare / sum) as u32 });
    let heaviest = (0..TOKENS).rev().max_by_key(|&token| weights[token]).unwrap_or(0);
    frequencies[heaviest] += TOTAL - frequencies.iter().sum::<u32>();
    frequencies
}

/// Writes the weights of the contexts that occur, in rising order.
pub fn write(contexts: &[(usize, Weights)], out: &mut Vec<u8>) {
    contexts.iter().fold(0_u64, |used, (context, _)| used | 1 << context).put(out);
    let mut bits = BitWriter { out, used: 0 };
    for (_, weights) in contexts {
        let last = weights.iter().rposition(|&weight| weight > 0).unwrap_or(0);
        bits.put(last as u32, TOKENS.ilog2());
        let mut previous = 0;
        for &weight in &weights[..=last] {
            let change = weight as i32 - previous as i32;
            let order = code_order(previous);
            let number = (change << 1 ^ change >> 31) as u32 + (1 << order);
            bits.put(number, 2 * number.ilog2() + 1 - order);
            previous = weight;
        }
    }
}

/// Calls `found` with each context that occurs, and its weights.
pub fn read(reader: &mut Reader, mut found: impl FnMut(usize, &Weights)) -> Parsed<()> {
    const BAD_WEIGHT: Malformed = Malformed("a token's weight is out of range");
    let used: u64 = reader.get()?;
    let mut bits = BitReader { reader, byte: 0, left: 0 };
    for context in (0..CONTEXTS).filter(|context| used >> context & 1 == 1) {
        let last = bits.get(TOKENS.ilog2())? as usize;
        let (mut weights, mut previous) = ([0; TOKENS], 0);
        for weight in &mut weights[..=last] {
            let order = code_order(previous);
            let mut width = order;
            while bits.get(1)? == 0 {
                width += 1;
                ensure(width < 16, BAD_WEIGHT.0)?;
            }
            let number = (1 << width | bits.get(width)?) - (1 << order);
            let change = (number >> 1) as i32 ^ -(number as i32 & 1);
            *weight =
                previous.checked_add_signed(change).filter(|&sum| sum <= MAX_WEIGHT).ok_or(BAD_WEIGHT)?;
            previous = *weight;
        }
        ensure(previous > 0, BAD_WEIGHT.0)?;
        found(context, &weights);
    }
    Ok(())
}

/// The order of the exponential Golomb code for the change from a weight.
fn code_order(previous: u32) -> u32 {
    (previous / 2 + 1).ilog2()
}

/// Fills bytes from their highest bit.
struct BitWriter<'a> {
    out: &'a mut Vec<u8>,
    used: u32,
}

impl BitWriter<'_> {
    fn put(&mut self, number: u32, width: u32) {
        for place in (0..width).rev() {
            if self.used == 0 {
                self.out.push(0);
            }
            let last = self.out.len() - 1;
            self.out[last] |= ((number >> place & 1) as u8) << (7 - self.used);
            self.used = (self.used + 1) % 8;
        }
    }
}

struct BitReader<'a, 'b> {
    reader: &'a mut Reader<'b>,
    byte: u32,
    left: u32,
}

impl BitReader<'_, '_> {
    fn get(&mut self, width: u32) -> Parsed<u32> {
        while self.left < width {
            self.byte = self.byte << 8 | u32::from(self.reader.get::<u8>()?);
            self.left += 8;
        }
        self.left -= width;
        Ok(self.byte >> self.left & ((1 << width) - 1))
    }
}
