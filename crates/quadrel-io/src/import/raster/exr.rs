//! One channel of an OpenEXR file, a block at a time.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use exr::block::UncompressedBlock;
use exr::block::chunk::Chunk;
use exr::meta::MetaData;
use exr::meta::attribute::SampleType;

use super::block::{Decoder, Layout, Sink};
use super::file::fill;
use super::{Cache, Metadata, Outcome, Pixels, Raster, Sample, ensure};
use crate::file_range::FileRange;

struct Blocks {
    file: File,
    about: MetaData,
    layout: Layout,
    channel: usize,
    offsets: Vec<u64>,
}

pub(super) fn open(path: &Path, cache: &Arc<Cache>) -> Outcome<Raster> {
    let file = File::open(path)?;
    let mut reader = BufReader::new(FileRange::from(&file, 0));
    let about = MetaData::read_from_buffered(&mut reader, false)?;
    MetaData::validate(&about.headers, false)?;
    let header = about.headers.first().ok_or("it holds no image")?;
    let channels = &header.channels.list;
    let named = |name: &&str| channels.iter().position(|channel| channel.name.eq_case_insensitive(name));
    let channel = ["height", "Y", "R", "Z"].iter().find_map(named).unwrap_or(0);
    let sides = |size: exr::math::Vec2<usize>| [size.0 as u64, size.1 as u64];
    let layout = Layout::new(sides(header.layer_size), sides(header.max_block_pixel_size()), Sample::F32, 1)?;

    // The offsets of the first part's finest level come first, row by row.
    let table_bytes = layout.blocks() as u64 * 8;
    ensure!(
        table_bytes <= file.metadata()?.len(),
        "it claims {} blocks, which it cannot hold",
        layout.blocks()
    );
    let mut offsets = vec![[0; 8]; layout.blocks()];
    fill(reader.by_ref(), offsets.as_flattened_mut())?;
    let offsets = offsets.into_iter().map(u64::from_le_bytes).collect();

    let mut metadata = Metadata::default();
    if channels.len() > 1 {
        metadata.notes.push(format!("channel {} of {} is read", channels[channel].name, channels.len()));
    }
    Ok(Raster::gray(Pixels::coded(layout, Blocks { file, about, layout, channel, offsets }, cache), metadata))
}

impl Decoder for Blocks {
    fn decode(&self, block: usize, out: &mut Sink) -> Outcome {
        let header = &self.about.headers[0];
        out.allow_whole("an EXR block", header.max_block_byte_size() as u64)?;
        let chunk = Chunk::read(&mut FileRange::from(&self.file, self.offsets[block]), &self.about)?;
        let pixels = UncompressedBlock::decompress_chunk(chunk, &self.about, true)?;
        let (index, corner) = (pixels.index, self.layout.corner(block).map(|at| at as usize));
        ensure!(
            (index.layer, index.level, index.pixel_position)
                == (0, (0, 0).into(), (corner[0], corner[1]).into()),
            "the table of offsets is damaged"
        );
        let mut row = Vec::with_capacity(self.layout.block[0] as usize);
        for line in pixels.lines(&header.channels).filter(|line| line.location.channel == self.channel) {
            row.clear();
            match header.channels.list[self.channel].sample_type {
                SampleType::F16 => {
                    row.extend(
                        line.value.as_chunks().0.iter().map(|&half| half::f16::from_ne_bytes(half).to_f32()),
                    );
                }
                SampleType::F32 => {
                    row.extend(line.value.as_chunks().0.iter().copied().map(f32::from_ne_bytes))
                }
                SampleType::U32 => {
                    row.extend(line.value.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word) as f32))
                }
            }
            let offset = (line.location.position.1 - corner[1]) * self.layout.row_bytes();
            out.write_at(offset as u64, bytemuck::cast_slice(&row))?;
        }
        Ok(())
    }
}
