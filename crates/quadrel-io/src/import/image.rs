//! PNG and JPEG pictures in memory, such as a mesh's textures.

use std::io::Cursor;

use quadrel::mesh::Image;

use super::raster::{Outcome, ensure};

/// A gibibyte of pixels: 16384 x 16384.
const MAX_PIXELS: u64 = 1 << 28;

/// Decodes a PNG or a JPEG, whichever the first bytes show.
pub(crate) fn decode(bytes: &[u8]) -> Result<Image, String> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => decode_png(bytes),
        #[cfg(feature = "jpeg")]
        [0xFF, 0xD8, ..] => decode_jpeg(bytes),
        _ => Err("the picture is neither a PNG nor a JPEG".into()),
    }
    .map_err(|problem| problem.to_string())
}

fn blank([columns, rows]: [u32; 2]) -> Outcome<Image> {
    let count = u64::from(columns) * u64::from(rows);
    ensure!(
        (1..=MAX_PIXELS).contains(&count),
        "the picture has {columns} x {rows} pixels; the limit is {MAX_PIXELS}"
    );
    Ok(Image { columns, rows, pixels: bytemuck::zeroed_vec(count as usize) })
}

fn decode_png(bytes: &[u8]) -> Outcome<Image> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::ALPHA | png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut image = blank([reader.info().width, reader.info().height])?;
    if reader.next_frame(image.pixels.as_flattened_mut())?.color_type == png::ColorType::GrayscaleAlpha {
        // From the end, so that no pair is overwritten before it is read.
        for index in (0..image.pixels.len()).rev() {
            let [gray, alpha] = image.pixels.as_flattened().as_chunks().0[index];
            image.pixels[index] = [gray, gray, gray, alpha];
        }
    }
    Ok(image)
}

#[cfg(feature = "jpeg")]
fn decode_jpeg(bytes: &[u8]) -> Outcome<Image> {
    let (mut decoder, size) =
        jpeg_decoder(Cursor::new(bytes), zune_jpeg::zune_core::colorspace::ColorSpace::RGBA)?;
    let mut image = blank(size)?;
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
