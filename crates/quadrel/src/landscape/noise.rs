//! Random values that depend only on a seed and a place.

/// From -1 to 1.
#[inline(always)]
pub(super) fn random(seed: u32, x: i32, y: i32) -> f32 {
    mix(mix(seed ^ y as u32).wrapping_add(x as u32)) as i32 as f32 / i32::MAX as f32
}

/// Scrambles the bits.
#[inline(always)]
pub(super) fn mix(bits: u32) -> u32 {
    let bits = (bits ^ (bits >> 16)).wrapping_mul(0x9e37_79b1);
    let bits = (bits ^ (bits >> 15)).wrapping_mul(0x85eb_ca6b);
    bits ^ (bits >> 16)
}

/// Goes from one value to the other, starting and ending level.
#[inline(always)]
pub(super) fn blend(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * (share * share * (3.0 - 2.0 * share))
}

/// Smooth hills from -1 to 1, `1 << scale` samples apart.
#[inline(always)]
pub(super) fn hills(seed: u32, x: i32, y: i32, scale: u32) -> f32 {
    let share = |at: i32| (at & ((1 << scale) - 1)) as f32 / (1 << scale) as f32;
    let row = |y: i32| blend(random(seed, x >> scale, y), random(seed, (x >> scale) + 1, y), share(x));
    blend(row(y >> scale), row((y >> scale) + 1), share(y))
}
