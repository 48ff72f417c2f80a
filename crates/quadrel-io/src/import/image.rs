//! PNG, JPEG, WebP and KTX2 pictures in memory, such as a mesh's textures.

use std::io::Cursor;

use quadrel::mesh::Image;

use crate::error::{Outcome, ensure};

/// A gibibyte of pixels: 16384 x 16384.
const MAX_PIXELS: u64 = 1 << 28;

/// Hears how many pixels a picture has before they take memory, and may refuse them.
pub(crate) type Admit<'a> = &'a dyn Fn(u64) -> Result<(), String>;

/// Decodes a picture in the format that its first bytes show.
pub(crate) fn decode(bytes: &[u8], admit: Admit) -> Outcome<Image> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => decode_png(bytes, admit),
        #[cfg(feature = "jpeg")]
        [0xFF, 0xD8, ..] => decode_jpeg(bytes, admit),
        #[cfg(feature = "webp")]
        [b'R', b'I', b'F', b'F', ..] => decode_webp(bytes, admit),
        #[cfg(feature = "ktx2")]
        [0xAB, b'K', b'T', b'X', ..] => decode_ktx2(bytes, admit),
        _ => Err("the picture is not a PNG, a JPEG, a WebP or a KTX2".into()),
    }
}

fn blank([columns, rows]: [u32; 2], admit: Admit) -> Outcome<Image> {
    let count = u64::from(columns) * u64::from(rows);
    ensure!(
        (1..=MAX_PIXELS).contains(&count),
        "the picture has {columns} x {rows} pixels; the limit is {MAX_PIXELS}"
    );
    admit(count)?;
    Ok(Image { columns, rows, pixels: bytemuck::zeroed_vec(count as usize) })
}

#[cfg(feature = "webp")]
fn decode_webp(bytes: &[u8], admit: Admit) -> Outcome<Image> {
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(bytes))?;
    let mut image = blank(decoder.dimensions().into(), admit)?;
    let count = image.pixels.len();
    if decoder.has_alpha() {
        decoder.read_image(image.pixels.as_flattened_mut())?;
    } else {
        decoder.read_image(&mut image.pixels.as_flattened_mut()[..3 * count])?;
        widen(&mut image.pixels, |[red, green, blue]| [red, green, blue, u8::MAX]);
    }
    Ok(image)
}

/// The full image of a Basis Universal texture, the kind of KTX2 that glTF allows.
#[cfg(feature = "ktx2")]
fn decode_ktx2(bytes: &[u8], admit: Admit) -> Outcome<Image> {
    let refused = |error| format!("the KTX2 picture cannot be decoded ({error:?})");
    let texture = basisu::Transcoder::new(bytes).map_err(refused)?;
    let mut image = blank(texture.base_dimensions().into(), admit)?;
    let (format, flags) = (basisu::TargetFormat::Rgba32, basisu::DecodeFlags::NONE);
    texture.transcode_into(0, format, flags, image.pixels.as_flattened_mut()).map_err(refused)?;
    Ok(image)
}

/// Spreads out the pixels of `N` bytes that lie at the start of the buffer.
fn widen<const N: usize>(pixels: &mut [[u8; 4]], whole: impl Fn([u8; N]) -> [u8; 4]) {
    // From the end, so that none is overwritten before it is read.
    for index in (0..pixels.len()).rev() {
        pixels[index] = whole(pixels.as_flattened().as_chunks().0[index]);
    }
}

fn decode_png(bytes: &[u8], admit: Admit) -> Outcome<Image> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::ALPHA | png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut image = blank([reader.info().width, reader.info().height], admit)?;
    if reader.next_frame(image.pixels.as_flattened_mut())?.color_type == png::ColorType::GrayscaleAlpha {
        widen(&mut image.pixels, |[gray, alpha]| [gray, gray, gray, alpha]);
    }
    Ok(image)
}

#[cfg(feature = "jpeg")]
fn decode_jpeg(bytes: &[u8], admit: Admit) -> Outcome<Image> {
    let (mut decoder, size) =
        jpeg_decoder(Cursor::new(bytes), zune_jpeg::zune_core::colorspace::ColorSpace::RGBA)?;
    let mut image = blank(size, admit)?;
    decoder.decode_into(image.pixels.as_flattened_mut())?;
    Ok(image)
}

/// A decoder that has read a JPEG's headers, and the picture's columns and rows.
#[cfg(feature = "jpeg")]
pub(super) fn jpeg_decoder<R: std::io::BufRead + std::io::Seek>(
    reader: R,
    output: zune_jpeg::zune_core::colorspace::ColorSpace,
) -> Outcome<(zune_jpeg::JpegDecoder<R>, [u32; 2])> {
    let options = zune_jpeg::zune_core::options::DecoderOptions::default()
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(output);
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(reader, options);
    decoder.decode_headers()?;
    let (columns, rows) = decoder.dimensions().ok_or("the JPEG has no size")?;
    Ok((decoder, [columns as u32, rows as u32]))
}
