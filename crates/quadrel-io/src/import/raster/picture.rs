//! PNG and JPEG files, decoded row by row.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use png::{BitDepth, ColorType, Transformations};

use super::block::{Decoder, Layout, Sink};
use super::{Cache, Colour, Metadata, Outcome, Pixels, Raster, Sample, ensure, file};

struct Png {
    path: PathBuf,
    layout: Layout,
}

fn png_reader(path: &Path) -> Outcome<(png::Reader<BufReader<File>>, Layout)> {
    let mut decoder = png::Decoder::new(BufReader::with_capacity(64 << 10, File::open(path)?));
    // Palettes become colours, and a transparent value becomes an alpha band.
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let reader = decoder.read_info()?;
    let (colour, depth) = reader.output_color_type();
    let sample = if depth == BitDepth::Sixteen { Sample::U16 } else { Sample::U8 };
    let size = [reader.info().width, reader.info().height].map(u64::from);
    Ok((reader, Layout::whole(size, sample, colour.samples())?))
}

pub(super) fn open_png(path: &Path, cache: &Arc<Cache>) -> Outcome<Raster> {
    let (reader, layout) = png_reader(path)?;
    let stored_bits = u64::from(layout.size[0]) * reader.info().bits_per_pixel() as u64;
    file::check_inflated_size(stored_bits / 8 * u64::from(layout.size[1]), path)?;
    let (colour, alpha) = match reader.output_color_type().0 {
        ColorType::Grayscale => (Colour::Gray, None),
        ColorType::GrayscaleAlpha => (Colour::Gray, Some(1)),
        ColorType::Rgb | ColorType::Indexed => (Colour::Rgb, None),
        ColorType::Rgba => (Colour::Rgb, Some(3)),
    };
    let pixels = Pixels::coded(layout, Png { path: path.to_owned(), layout }, cache);
    Ok(Raster { colour, alpha, ..Raster::gray(pixels, Metadata::default()) })
}

impl Decoder for Png {
    fn decode(&self, _: usize, out: &mut Sink) -> Outcome {
        let (mut reader, layout) = png_reader(&self.path)?;
        ensure!(layout == self.layout, "the file changed while it was read");
        let to_native = |bytes: &mut [u8]| {
            if cfg!(target_endian = "little") {
                layout.sample.swap_bytes(bytes);
            }
        };
        if reader.info().interlaced {
            out.allow_whole("an interlaced PNG", layout.block_bytes(0))?;
            let mut bytes = vec![0; layout.block_bytes(0) as usize];
            reader.next_frame(&mut bytes)?;
            to_native(&mut bytes);
            return out.write_at(0, &bytes);
        }
        out.by_rows(|rows| {
            for row in rows.chunks_exact_mut(layout.row_bytes()) {
                reader.read_row(row)?.ok_or("rows are missing")?;
                to_native(row);
            }
            Ok(())
        })?;
        // This compares the checksum of the last rows.
        Ok(reader.finish()?)
    }
}

#[cfg(feature = "jpeg")]
pub(super) use jpeg::open as open_jpeg;

#[cfg(feature = "jpeg")]
mod jpeg {
    use zune_jpeg::ScanlineReadStatus;
    use zune_jpeg::zune_core::colorspace::ColorSpace;

    use super::*;
    use crate::import::image::jpeg_decoder;

    struct Jpeg {
        path: PathBuf,
        layout: Layout,
    }

    fn reader(path: &Path) -> Outcome<(zune_jpeg::JpegDecoder<BufReader<File>>, Layout)> {
        let (decoder, size) = jpeg_decoder(BufReader::new(File::open(path)?), ColorSpace::RGB)?;
        Ok((decoder, Layout::whole(size.map(u64::from), Sample::U8, 3)?))
    }

    pub(in super::super) fn open(path: &Path, cache: &Arc<Cache>) -> Outcome<Raster> {
        let (_, layout) = reader(path)?;
        let pixels = Pixels::coded(layout, Jpeg { path: path.to_owned(), layout }, cache);
        Ok(Raster { colour: Colour::Rgb, ..Raster::gray(pixels, Metadata::default()) })
    }

    impl Decoder for Jpeg {
        fn decode(&self, _: usize, out: &mut Sink) -> Outcome {
            let (mut decoder, layout) = reader(&self.path)?;
            ensure!(layout == self.layout, "the file changed while it was read");
            if decoder.buffers_all_coefficients() == Some(true) {
                out.allow_whole("a progressive JPEG", layout.block_bytes(0))?;
            }
            let mut session = decoder.scanline_output();
            out.by_rows(|mut rest| {
                while !rest.is_empty() {
                    match session.read_scanlines(rest, layout.row_bytes())? {
                        ScanlineReadStatus::RowsProcessed { rows } if rows > 0 => {
                            rest = &mut rest[rows * layout.row_bytes()..];
                        }
                        _ => return Err("the data ends too soon; the file is cut or damaged".into()),
                    }
                }
                Ok(())
            })
        }
    }
}
