//! The strips or tiles of one image: where they are, and how their bytes become samples.

use std::io::Read;
use std::sync::Arc;

use super::super::block::{Decoder, Layout, Sink};
use super::super::file::fill;
use super::super::{Cache, Outcome, Pixels, Sample, ensure};
use super::codec::{Codec, Shape};
use super::directory::{Container, Directory};
use super::predictor::Predictor;
use super::tag;
use crate::file_range::FileRange;

/// Colour and alpha; further planes are never needed.
const MAX_PLANES: usize = 4;

/// How a sample is stored, where that is not its [`Sample`] type.
#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Whole,
    /// This many bits, the most significant first; each row starts on a byte.
    Bits(usize),
    HalfFloat,
}

struct Blocks {
    container: Container,
    layout: Layout,
    /// The offset and length of each block, plane after plane.
    spans: Vec<[u64; 2]>,
    /// The rows of a block; a tile may be taller than the image.
    stored_rows: u64,
    /// One if the bands are interleaved.
    planes: usize,
    codec: Codec,
    predictor: Predictor,
    packing: Packing,
    nodata: Option<f64>,
}

fn sample_type(image: &Directory) -> Outcome<(Sample, Packing)> {
    let bits = image.integers(tag::BITS)?;
    ensure!(bits.windows(2).all(|pair| pair[0] == pair[1]), "bands of different widths are not supported");
    let whole = |sample| (sample, Packing::Whole);
    Ok(
        match (image.integer(tag::SAMPLE_FORMAT)?.unwrap_or(1), bits.first().map_or(1, |&bits| bits as usize))
        {
            (1 | 4, 8) => whole(Sample::U8),
            (1 | 4, 16) => whole(Sample::U16),
            (1 | 4, 32) => whole(Sample::U32),
            (1 | 4, 64) => whole(Sample::U64),
            (1 | 4, bits @ 1..8) => (Sample::U8, Packing::Bits(bits)),
            (1 | 4, bits @ 9..16) => (Sample::U16, Packing::Bits(bits)),
            (1 | 4, bits @ 17..32) if bits != 24 => (Sample::U32, Packing::Bits(bits)),
            (2, 8) => whole(Sample::I8),
            (2, 16) => whole(Sample::I16),
            (2, 32) => whole(Sample::I32),
            (2, 64) => whole(Sample::I64),
            (3, 16) => (Sample::F32, Packing::HalfFloat),
            (3, 32) => whole(Sample::F32),
            (3, 64) => whole(Sample::F64),
            (5 | 6, _) => return Err("complex samples are not supported".into()),
            (format, bits) => {
                return Err(format!("{bits}-bit samples of format {format} are not supported").into());
            }
        },
    )
}

pub(super) fn open(image: &Directory, nodata: Option<f64>, cache: &Arc<Cache>) -> Outcome<Pixels> {
    let container = image.container.clone();
    let required = |tag: u16| image.integer(tag)?.ok_or_else(|| format!("tag {tag} is missing").into());
    let size: [Outcome<u64>; 2] = [tag::COLUMNS, tag::ROWS].map(required);
    let [columns, rows] = size;
    let size = [columns?, rows?];
    let (block, offsets, lengths) = match image.integer(tag::TILE_COLUMNS)? {
        Some(columns) => ([columns, required(tag::TILE_ROWS)?], tag::TILE_OFFSETS, tag::TILE_BYTES),
        None => (
            [size[0], image.integer(tag::STRIP_ROWS)?.unwrap_or(size[1])],
            tag::STRIP_OFFSETS,
            tag::STRIP_BYTES,
        ),
    };
    ensure!(image.integer(tag::FILL_ORDER)? != Some(2), "a reversed fill order is not supported");
    let (sample, packing) = sample_type(image)?;
    let bands = usize::from(u16::try_from(image.integer(tag::BANDS)?.unwrap_or(1))?);
    let is_planar = image.integer(tag::PLANAR)? == Some(2);
    let planes = if is_planar { bands.min(MAX_PLANES) } else { 1 };
    let layout = Layout::new(size, block, sample, if is_planar { planes } else { bands })?;

    let (offsets, lengths) = (image.integers(offsets)?, image.integers(lengths)?);
    let (listed, needed) = (offsets.len().min(lengths.len()), layout.blocks().saturating_mul(planes));
    ensure!(listed >= needed, "{} x {} pixels need {needed} blocks, but it lists {listed}", size[0], size[1]);
    let spans: Vec<[u64; 2]> = offsets.into_iter().zip(lengths).take(needed).map(Into::into).collect();
    for &[offset, len] in &spans {
        container.check("a block of pixels", offset, len)?;
    }

    let codec = Codec::of(image)?;
    if matches!(codec, Codec::None) && packing == Packing::Whole && planes == 1 {
        let offset = |(block, &[offset, len]): (usize, &[u64; 2])| {
            let needed = layout.block_bytes(block);
            ensure!(len == 0 || len >= needed, "block {block} has {len} bytes, but its pixels take {needed}");
            Ok((len > 0).then_some(offset))
        };
        let offsets = spans.iter().enumerate().map(offset).collect::<Outcome<_>>()?;
        return Ok(Pixels::plain(layout, container.file, offsets, container.big_endian, cache));
    }
    let predictor = match image.integer(tag::PREDICTOR)?.filter(|_| codec.uses_predictor()) {
        None | Some(1) => Predictor::None,
        Some(2) if !matches!(packing, Packing::Bits(_)) => Predictor::Horizontal,
        Some(3) if !matches!(packing, Packing::Bits(_)) => Predictor::FloatingPoint,
        Some(other) => return Err(format!("predictor {other} is not supported for these samples").into()),
    };
    let blocks = Blocks {
        container,
        layout,
        spans,
        stored_rows: block[1].min(size[1] + 4096),
        planes,
        codec,
        predictor,
        packing,
        nodata,
    };
    Ok(Pixels::coded(layout, blocks, cache))
}

impl Blocks {
    /// The samples in one row of one plane.
    fn row_samples(&self) -> usize {
        self.layout.block[0] as usize * self.layout.bands / self.planes
    }

    fn stored_row_bytes(&self) -> usize {
        match self.packing {
            Packing::Whole => self.row_samples() * self.layout.sample.bytes(),
            Packing::Bits(bits) => (self.row_samples() * bits).div_ceil(8),
            Packing::HalfFloat => self.row_samples() * 2,
        }
    }

    /// The stored rows of one plane of a block.
    fn stream(&self, block: usize, plane: usize, out: &Sink) -> Outcome<Box<dyn Read + '_>> {
        let [offset, len] = self.spans[plane * self.layout.blocks() + block];
        let shape = Shape {
            columns: self.layout.block[0] as usize,
            rows: self.stored_rows as usize,
            bands: self.layout.bands / self.planes,
            sample: self.layout.sample,
            big_endian: self.container.big_endian,
            nodata: self.nodata,
        };
        if len == 0 {
            return Ok(Box::new(std::io::repeat(0)));
        }
        if self.codec.decodes_whole() {
            out.allow_whole(
                "a block with this compression",
                self.stored_rows * self.layout.row_bytes() as u64,
            )?;
        }
        self.codec.stream(FileRange { file: &self.container.file, offset, len }, &shape)
    }

    /// Reads whole rows of one plane as samples.
    fn read_rows(&self, stream: &mut dyn Read, rows: &mut [u8], scratch: &mut Vec<u8>) -> Outcome {
        let (sample, bands) = (self.layout.sample, self.layout.bands / self.planes);
        let (row_bytes, stored_bytes) = (self.row_samples() * sample.bytes(), self.stored_row_bytes());
        let undo = |rows: &mut [u8], word: Sample, scratch: &mut Vec<u8>| {
            self.predictor.undo(rows, stored_bytes, word, bands, self.container.big_endian, scratch);
        };
        if self.packing == Packing::Whole {
            fill(stream, rows)?;
            undo(rows, sample, scratch);
            return Ok(());
        }
        let mut stored = vec![0; stored_bytes];
        for row in rows.chunks_exact_mut(row_bytes) {
            fill(stream, &mut stored)?;
            if let Packing::Bits(bits) = self.packing {
                unpack_bits(&stored, bits, row, sample.bytes());
            } else {
                undo(&mut stored, Sample::U16, scratch);
                for (out, half) in row.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0) {
                    *out = half::f16::from_ne_bytes(*half).to_f32().to_ne_bytes();
                }
            }
        }
        Ok(())
    }
}

impl Decoder for Blocks {
    fn decode(&self, block: usize, out: &mut Sink) -> Outcome {
        let streams = (0..self.planes).map(|plane| self.stream(block, plane, out));
        let mut streams = streams.collect::<Outcome<Vec<_>>>()?;
        let (mut plane, mut scratch) = (Vec::new(), Vec::new());
        let width = self.layout.sample.bytes();
        out.by_rows(|rows| {
            if let [stream] = streams.as_mut_slice() {
                return self.read_rows(stream, rows, &mut scratch);
            }
            plane.resize(rows.len() / self.planes, 0);
            for (band, stream) in streams.iter_mut().enumerate() {
                self.read_rows(stream, &mut plane, &mut scratch)?;
                for (pixel, sample) in
                    rows.chunks_exact_mut(width * self.planes).zip(plane.chunks_exact(width))
                {
                    pixel[band * width..][..width].copy_from_slice(sample);
                }
            }
            Ok(())
        })?;
        // A checksum follows the rows that pad a tile, and whatever damage has added to them.
        let most = 2 * self.stored_rows * self.stored_row_bytes() as u64 + (1 << 16);
        for stream in streams.into_iter().filter(|_| self.codec.has_checksum()) {
            std::io::copy(&mut stream.take(most), &mut std::io::sink())?;
        }
        Ok(())
    }

    fn is_absent(&self, block: usize) -> bool {
        (0..self.planes).all(|plane| self.spans[plane * self.layout.blocks() + block][1] == 0)
    }
}

fn unpack_bits(stored: &[u8], bits: usize, row: &mut [u8], width: usize) {
    let (mut bytes, mut held, mut count) = (stored.iter(), 0_u64, 0);
    for out in row.chunks_exact_mut(width) {
        while count < bits {
            held = held << 8 | u64::from(bytes.next().copied().unwrap_or(0));
            count += 8;
        }
        count -= bits;
        let value = (held >> count) & ((1 << bits) - 1);
        match width {
            1 => out[0] = value as u8,
            2 => out.copy_from_slice(&(value as u16).to_ne_bytes()),
            _ => out.copy_from_slice(&(value as u32).to_ne_bytes()),
        }
    }
}
