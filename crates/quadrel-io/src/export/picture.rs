//! Pictures as PNG, and their depths as TIFF.

use std::io::{self, BufWriter, Write};

use quadrel::mesh::Image;
use quadrel::picture::Picture;

/// Writes an image as eight-bit sRGB, without its alpha.
pub fn write_png(out: impl Write, image: &Image) -> io::Result<()> {
    let mut encoder = png::Encoder::new(out, image.columns, image.rows);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_source_srgb(png::SrgbRenderingIntent::Perceptual);
    // The next level takes longer than drawing does.
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    let pixels: Vec<[u8; 3]> = image.pixels.iter().map(|&[red, green, blue, _]| [red, green, blue]).collect();
    writer.write_image_data(pixels.as_flattened())?;
    Ok(writer.finish()?)
}

/// Writes a picture's depths as one uncompressed band of float32, with NaN declared as no data.
pub fn write_depths(out: impl Write, picture: &Picture) -> io::Result<()> {
    const TEXT: u16 = 2;
    const SHORT: u16 = 3;
    const LONG: u16 = 4;
    /// After the header and the directory.
    const DATA_START: u32 = 8 + 2 + 11 * 12 + 4 + 2;
    let Image { columns, rows, .. } = picture.image;
    let bytes = u32::try_from(size_of_val(&*picture.depths))
        .map_err(|_| io::Error::other("too many depths for a TIFF"))?;
    let entries: [(u16, u16, u32, u32); 11] = [
        (256, LONG, 1, columns),
        (257, LONG, 1, rows),
        (258, SHORT, 1, 32), // bits a sample
        (259, SHORT, 1, 1),  // not compressed
        (262, SHORT, 1, 1),  // zero is black
        (273, LONG, 1, DATA_START),
        (277, SHORT, 1, 1), // samples a pixel
        (278, LONG, 1, rows),
        (279, LONG, 1, bytes),
        (339, SHORT, 1, 3),                              // floating point
        (42113, TEXT, 4, u32::from_le_bytes(*b"nan\0")), // GDAL's no data
    ];
    let mut header = [&b"II*\0\x08\0\0\0"[..], &(entries.len() as u16).to_le_bytes()].concat();
    for (tag, kind, count, value) in entries {
        header.extend([tag, kind].into_iter().flat_map(u16::to_le_bytes));
        header.extend([count, value].into_iter().flat_map(u32::to_le_bytes));
    }
    header.resize(DATA_START as usize, 0);
    let mut out = BufWriter::with_capacity(1 << 20, out);
    out.write_all(&header)?;
    picture.depths.iter().try_for_each(|depth| out.write_all(&depth.to_le_bytes()))?;
    out.flush()
}
