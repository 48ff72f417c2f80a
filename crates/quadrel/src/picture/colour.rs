//! sRGB, and filtering images in linear light.

use std::sync::LazyLock;

use glam::{DVec2, Vec3, Vec4};
use rayon::prelude::*;

use crate::mesh::Image;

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
    let halved = |image: &Image| {
        let [columns, rows] = [image.columns, image.rows].map(|side| (side / 2).max(1));
        let pixel = |i: usize| {
            let centre = DVec2::new((i % columns as usize) as f64, (i / columns as usize) as f64) + 0.5;
            encode(sample(image, centre / DVec2::new(columns.into(), rows.into()), decode).truncate())
        };
        let pixels = (0..columns as usize * rows as usize).into_par_iter().with_min_len(4096).map(pixel);
        (image.pixels.len() > 1).then(|| Image { columns, rows, pixels: pixels.collect() })
    };
    std::iter::successors(halved(image), halved).collect()
}

/// Blends the four pixels around a place. The image spans zero to one, and repeats.
#[inline]
pub(super) fn sample(image: &Image, place: DVec2, read: impl Fn([u8; 4]) -> Vec4) -> Vec4 {
    let at = place.fract_gl() * DVec2::new(image.columns.into(), image.rows.into()) - 0.5;
    let (corner, share) = (at.floor().as_ivec2(), at.fract_gl().as_vec2());
    let pixel = |column: i32, row: i32| {
        let (column, row) = (column.rem_euclid(image.columns as i32), row.rem_euclid(image.rows as i32));
        read(image.pixels[row as usize * image.columns as usize + column as usize])
    };
    let along = |row| pixel(corner.x, row).lerp(pixel(corner.x + 1, row), share.x);
    along(corner.y).lerp(along(corner.y + 1), share.y)
}
