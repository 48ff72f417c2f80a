//! sRGB, and filtering images in linear light.

use std::sync::LazyLock;

use glam::{DVec2, Vec3, Vec4};
use rayon::prelude::*;

use crate::mesh::{Image, Wrap};

/// The linear value of each sRGB byte.
static LINEAR: LazyLock<[f32; 256]> =
    LazyLock::new(|| std::array::from_fn(|byte| to_linear(byte as f32 / 255.0)));

/// The nearest sRGB byte to each of 4096 linear values, which are evenly spaced in square root.
static BYTES: LazyLock<[u8; 4096]> =
    LazyLock::new(|| std::array::from_fn(|i| (to_srgb((i as f32 / 4095.0).powi(2)) * 255.0).round() as u8));

/// From an sRGB channel to a linear one, both from 0 to 1.
pub fn to_linear(srgb: f32) -> f32 {
    if srgb <= 0.04045 { srgb / 12.92 } else { ((srgb + 0.055) / 1.055).powf(2.4) }
}

/// From a linear channel to an sRGB one, both from 0 to 1.
pub fn to_srgb(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(2.4_f32.recip()) - 0.055 }
}

/// Linear red, green and blue, and alpha.
#[inline]
pub(super) fn decode([red, green, blue, alpha]: [u8; 4]) -> Vec4 {
    let linear = &*LINEAR;
    Vec4::new(
        linear[usize::from(red)],
        linear[usize::from(green)],
        linear[usize::from(blue)],
        f32::from(alpha) / 255.0,
    )
}

/// An opaque sRGB pixel.
#[inline]
pub(super) fn encode(colour: Vec3) -> [u8; 4] {
    let byte = |linear: f32| BYTES[((linear.sqrt() * 4095.0 + 0.5) as usize).min(4095)];
    [byte(colour.x), byte(colour.y), byte(colour.z), 255]
}

/// A linear colour from sRGB written as `0xRRGGBB`.
pub(super) fn hex(rgb: u32) -> Vec3 {
    decode((rgb << 8).to_be_bytes()).truncate()
}

/// Ever smaller copies of an image, each with half the sides of the one before, down to one pixel.
pub fn mip_chain(image: &Image) -> Vec<Image> {
    // Clear pixels count for little, or the colour that they hide would darken the leaves around them.
    let weighted = |pixel: [u8; 4]| decode(pixel).with_w(1.0) * (f32::from(pixel[3].max(1)) / 255.0);
    let halved = |image: &Image| {
        let [columns, rows] = [image.columns, image.rows].map(|side| (side / 2).max(1));
        let pixel = |i: usize| {
            let centre = DVec2::new((i % columns as usize) as f64, (i / columns as usize) as f64) + 0.5;
            let mean = sample(image, centre / DVec2::new(columns.into(), rows.into()), CLAMP, weighted);
            let [red, green, blue, _] = encode(mean.truncate() / mean.w);
            [red, green, blue, (mean.w * 255.0 + 0.5) as u8]
        };
        let pixels = (0..columns as usize * rows as usize).into_par_iter().with_min_len(4096).map(pixel);
        (image.pixels.len() > 1).then(|| Image { columns, rows, pixels: pixels.collect() })
    };
    std::iter::successors(halved(image), halved).collect()
}

pub(super) const CLAMP: [Wrap; 2] = [Wrap::Clamp; 2];

/// Blends the four pixels around a place. The image spans zero to one.
#[inline]
pub(super) fn sample(image: &Image, place: DVec2, wrap: [Wrap; 2], read: impl Fn([u8; 4]) -> Vec4) -> Vec4 {
    let ([left, right], across) = neighbours(place.x, image.columns, wrap[0]);
    let ([upper, lower], down) = neighbours(place.y, image.rows, wrap[1]);
    let pixel = |column: usize, row: usize| read(image.pixels[row * image.columns as usize + column]);
    let along = |row| pixel(left, row).lerp(pixel(right, row), across);
    along(upper).lerp(along(lower), down)
}

/// Along a side of `count` pixels: the two around a place, and the second one's share.
#[inline]
fn neighbours(place: f64, count: u32, wrap: Wrap) -> ([usize; 2], f32) {
    let inside = match wrap {
        Wrap::Repeat => place - place.floor(),
        Wrap::Mirror => (place - 2.0 * (place / 2.0).round()).abs(),
        Wrap::Clamp => place.clamp(0.0, 1.0),
    };
    let (at, last) = (inside * f64::from(count) - 0.5, count as usize - 1);
    let [before_first, after_last] = if wrap == Wrap::Repeat { [last, 0] } else { [0, last] };
    let next = (at + 1.0) as usize;
    let pixels = [next.checked_sub(1).unwrap_or(before_first), if next > last { after_last } else { next }];
    (pixels, (at + 1.0 - next as f64) as f32)
}
