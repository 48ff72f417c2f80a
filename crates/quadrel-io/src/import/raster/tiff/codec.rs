//! Each compression as a stream of stored rows.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use lerc_core::PixelData;

use super::super::{Number, Outcome, Sample, ensure, with_number};
use super::directory::Directory;
use super::lzw::Lzw;
use super::tag;
use crate::file_range::FileRange;

/// Compressed bytes read at once.
const INPUT_BYTES: u64 = 256 << 10;

pub(super) enum Codec {
    None,
    Lzw,
    Deflate,
    PackBits,
    Lzma,
    Zstd,
    /// With the compression that is wrapped around it.
    Lerc(Box<Self>),
    Jpeg {
        tables: Vec<u8>,
        is_ycbcr: bool,
    },
    WebP,
}

/// What the rows of one plane of a block hold.
pub(super) struct Shape {
    pub columns: usize,
    /// With any that lie outside the image.
    pub rows: usize,
    pub bands: usize,
    pub sample: Sample,
    pub big_endian: bool,
    pub nodata: Option<f64>,
}

impl Shape {
    fn check(&self, [columns, rows]: [u32; 2], bands: usize, sample_bytes: usize) -> Outcome {
        ensure!(
            (columns as usize, bands, sample_bytes) == (self.columns, self.bands, self.sample.bytes())
                && rows as usize <= self.rows,
            "its {columns} x {rows} pixels of {bands} {}-bit samples are not what the tags say",
            8 * sample_bytes
        );
        Ok(())
    }
}

impl Codec {
    pub(super) fn of(image: &Directory) -> Outcome<Self> {
        let is_ycbcr = image.integer(tag::PHOTOMETRIC)? == Some(6);
        let code = image.integer(tag::COMPRESSION)?.unwrap_or(1);
        ensure!(!is_ycbcr || code == 7, "YCbCr colours are supported only with JPEG compression");
        let name = match code {
            1 => return Ok(Self::None),
            5 => return Ok(Self::Lzw),
            7 => return Ok(Self::Jpeg { tables: image.bytes(tag::JPEG_TABLES)?, is_ycbcr }),
            8 | 32946 => return Ok(Self::Deflate),
            32773 => return Ok(Self::PackBits),
            34887 => {
                let outer = match image.integers(tag::LERC_PARAMETERS)?.get(1) {
                    Some(1) => Self::Deflate,
                    Some(2) => Self::Zstd,
                    _ => Self::None,
                };
                return Ok(Self::Lerc(Box::new(outer)));
            }
            34925 => return Ok(Self::Lzma),
            50000 => return Ok(Self::Zstd),
            50001 => return Ok(Self::WebP),
            2..=4 => "CCITT fax",
            6 => "old-style JPEG",
            33003 | 33005 | 34712 => "JPEG 2000",
            50002 | 52546 => "JPEG XL",
            _ => "unknown",
        };
        Err(format!("compression {code} ({name}) is not supported").into())
    }

    pub(super) fn uses_predictor(&self) -> bool {
        matches!(self, Self::Lzw | Self::Deflate | Self::Lzma | Self::Zstd)
    }

    pub(super) fn has_checksum(&self) -> bool {
        matches!(self, Self::Deflate | Self::Lzma | Self::Zstd)
    }

    /// Whether [`stream`](Self::stream) holds all of a block in memory.
    pub(super) fn decodes_whole(&self) -> bool {
        matches!(self, Self::Lerc(_) | Self::Jpeg { .. } | Self::WebP)
    }

    pub(super) fn stream<'a>(&self, span: FileRange<'a>, shape: &Shape) -> Outcome<Box<dyn Read + 'a>> {
        let buffered =
            |span: FileRange<'a>| BufReader::with_capacity(span.len.min(INPUT_BYTES) as usize, span);
        let whole = |codec: &Self, span: FileRange| -> Outcome<Vec<u8>> {
            let mut bytes = Vec::with_capacity(span.len as usize + 1);
            codec.stream(span, shape)?.take(1 << 30).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        Ok(match self {
            Self::None => Box::new(span),
            Self::Lzw => Box::new(Lzw::new(span)),
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(buffered(span))),
            Self::PackBits => Box::new(PackBits { input: buffered(span), left: 0, repeated: None }),
            Self::Lzma => Box::new(lzma_rust2::XzReader::new(buffered(span), false)),
            Self::Zstd => Box::new(zstd::stream::read::Decoder::with_buffer(buffered(span))?.single_frame()),
            Self::Lerc(outer) => Box::new(Cursor::new(LercPixels(lerc(&whole(outer, span)?, shape)?))),
            Self::Jpeg { tables, is_ycbcr } => {
                Box::new(Cursor::new(jpeg(tables, &whole(&Self::None, span)?, *is_ycbcr, shape)?))
            }
            Self::WebP => Box::new(Cursor::new(webp(&whole(&Self::None, span)?, shape)?)),
        })
    }
}

struct PackBits<R> {
    input: R,
    /// The bytes left of the current run, and the one that it repeats unless it is literal.
    left: usize,
    repeated: Option<u8>,
}

impl<R: BufRead> Read for PackBits<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 {
            let mut next = || self.input.by_ref().bytes().next().transpose();
            (self.left, self.repeated) = match next()? {
                None => return Ok(0),
                Some(128) => continue,
                Some(count @ ..128) => (usize::from(count) + 1, None),
                Some(count) => (257 - usize::from(count), next()?),
            };
        }
        let mut len = self.left.min(out.len());
        match self.repeated {
            Some(byte) => out[..len].fill(byte),
            None => len = self.input.read(&mut out[..len])?,
        }
        self.left -= len;
        Ok(len)
    }
}

struct LercPixels(PixelData);

impl AsRef<[u8]> for LercPixels {
    fn as_ref(&self) -> &[u8] {
        macro_rules! bytes {
            ($($variant:ident),+) => {
                match &self.0 { $(PixelData::$variant(values) => bytemuck::cast_slice(values),)+ }
            };
        }
        bytes!(I8, U8, I16, U16, I32, U32, F32, F64)
    }
}

/// In a big-endian file the blob holds byte-swapped numbers, which are swapped back with all others.
fn lerc(blob: &[u8], shape: &Shape) -> Outcome<PixelData> {
    let info = lerc_reader::inspect_first(blob)?;
    let (columns, depth, sample_bytes) =
        (info.width as usize, info.depth as usize, info.data_type.byte_len());
    // Bands whose holes differ have a blob each, and an alpha band may be only the mask.
    let blobs = if depth == 1 && shape.bands > 1 { lerc_reader::get_band_count(blob)? } else { 1 };
    let mask_is_alpha = sample_bytes == 1 && depth * blobs + 1 == shape.bands;
    shape.check([info.width, info.height], depth * blobs + usize::from(mask_is_alpha), sample_bytes)?;

    let mut hole = with_number!(shape.sample, T => {
        let hole = T::matching(f64::NAN).or(shape.nodata.and_then(T::matching));
        bytemuck::bytes_of(&hole.unwrap_or_default()).repeat(depth)
    });
    if shape.big_endian != cfg!(target_endian = "big") {
        shape.sample.swap_bytes(&mut hole);
    }
    let (_, bands, masks) = lerc_reader::decode_band_set(blob)?.into_parts();
    let (pixel_bytes, mut pixels) = (shape.bands * sample_bytes, Vec::new());
    for (band, (values, mask)) in bands.into_iter().zip(masks).take(blobs).enumerate() {
        if mask.is_none() && hole.len() == pixel_bytes {
            return Ok(values);
        }
        let values = LercPixels(values);
        pixels.resize(columns * info.height as usize * pixel_bytes, 0);
        for (index, (pixel, value)) in
            pixels.chunks_exact_mut(pixel_bytes).zip(values.as_ref().chunks_exact(hole.len())).enumerate()
        {
            let is_valid = mask.as_ref().is_none_or(|mask| mask.get(index) != Some(&0));
            pixel[band * hole.len()..][..hole.len()].copy_from_slice(if is_valid { value } else { &hole });
            if mask_is_alpha {
                pixel[pixel_bytes - 1] = if is_valid { 255 } else { 0 };
            }
        }
    }
    Ok(PixelData::U8(pixels))
}

fn jpeg(tables: &[u8], data: &[u8], is_ycbcr: bool, shape: &Shape) -> Outcome<Vec<u8>> {
    use zune_jpeg::zune_core::colorspace::ColorSpace;
    // The shared tables, less their end marker, replace the block's start marker.
    let joined = match (tables.strip_suffix(&[0xFF, 0xD9]), data.strip_prefix(&[0xFF, 0xD8])) {
        (Some(tables), Some(data)) => [tables, data].concat(),
        _ => data.to_vec(),
    };
    let (mut decoder, size) = crate::import::image::jpeg_decoder(Cursor::new(joined), ColorSpace::RGB)?;
    shape.check(size, decoder.info().map_or(0, |info| info.components.into()), 1)?;
    // Only the TIFF's tags tell the colour model; anything but YCbCr passes through as it is.
    if !is_ycbcr && let Some(stored) = decoder.input_colorspace() {
        decoder.set_options(decoder.options().jpeg_set_out_colorspace(stored));
    }
    Ok(decoder.decode()?)
}

fn webp(data: &[u8], shape: &Shape) -> Outcome<Vec<u8>> {
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(data))?;
    let bands = if decoder.has_alpha() { 4 } else { 3 };
    // An alpha band that is all opaque is left out.
    let adds_alpha = (bands, shape.bands) == (3, 4);
    shape.check(decoder.dimensions().into(), bands + usize::from(adds_alpha), 1)?;
    let mut bytes = vec![0; decoder.output_buffer_size().ok_or("the WebP block is too large")?];
    decoder.read_image(&mut bytes)?;
    let opaque = |&[red, green, blue]: &[u8; 3]| [red, green, blue, 255];
    Ok(if adds_alpha { bytes.as_chunks().0.iter().flat_map(opaque).collect() } else { bytes })
}
