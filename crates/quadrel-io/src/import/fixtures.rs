//! Writers of the raster files that tests read.

use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;

use super::raster::Sample;

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }
}

#[derive(Clone, Debug)]
pub enum Value {
    Shorts(Vec<u16>),
    Longs(Vec<u32>),
    Reals(Vec<f64>),
    Text(String),
}

/// A TIFF file's settings.
#[derive(Clone, Debug)]
pub struct Tiff {
    pub size: [u32; 2],
    pub sample: Sample,
    pub bands: u32,
    pub is_planar: bool,
    /// Strips if the columns are zero.
    pub block: [u32; 2],
    pub compression: u16,
    pub predictor: u16,
    pub big_endian: bool,
    pub big_tiff: bool,
    /// The blocks that are left out.
    pub absent: Vec<usize>,
    pub tags: Vec<(u16, Value)>,
}

impl Tiff {
    pub fn new(size: [u32; 2]) -> Self {
        Self {
            size,
            sample: Sample::F32,
            bands: 1,
            is_planar: false,
            block: [0, 4],
            compression: 1,
            predictor: 1,
            big_endian: false,
            big_tiff: false,
            absent: Vec::new(),
            tags: Vec::new(),
        }
    }

    pub fn with(mut self, tag: u16, value: Value) -> Self {
        self.tags.retain(|(own, _)| *own != tag);
        self.tags.push((tag, value));
        self
    }

    pub fn nodata(self, text: &str) -> Self {
        self.with(42113, Value::Text(text.into()))
    }

    /// North-up, with the outer corner of the first pixel at `corner`.
    pub fn at(self, [x, y]: [f64; 2], cell: f64) -> Self {
        self.with(33550, Value::Reals(vec![cell, cell, 0.0]))
            .with(33922, Value::Reals(vec![0.0, 0.0, 0.0, x, y, 0.0]))
    }

    pub fn keys(self, keys: &[(u16, u16)]) -> Self {
        let entries = keys.iter().flat_map(|&(key, code)| [key, 0, 1, code]);
        self.with(34735, Value::Shorts([1, 1, 0, keys.len() as u16].into_iter().chain(entries).collect()))
    }

    pub fn projected(self, code: u16) -> Self {
        self.keys(&[(1024, 1), (3072, code)])
    }

    /// The file, given the value of each column, row and band.
    pub fn bytes(&self, value: impl Fn(u32, u32, u32) -> f64) -> Vec<u8> {
        Self::file(&[(self, &value)])
    }

    /// A file of several images, in the first one's byte order.
    #[allow(clippy::type_complexity, reason = "it is spelled once")]
    pub fn file(images: &[(&Self, &dyn Fn(u32, u32, u32) -> f64)]) -> Vec<u8> {
        let first = images[0].0;
        let word = if first.big_tiff { 8 } else { 4 };
        let mut file = if first.big_endian { b"MM".to_vec() } else { b"II".to_vec() };
        let header: &[u64] = if first.big_tiff { &[43, 8, 0] } else { &[42] };
        file.extend(header.iter().flat_map(|&number| first.number(number, 2)));
        let mut link = file.len();
        file.resize(link + word, 0);
        for (image, value) in images {
            let mut entries = Vec::new();
            let mut tags = image.write_blocks(value, &mut file);
            tags.sort_by_key(|(tag, _)| *tag);
            for (tag, value) in &tags {
                let (kind, width, numbers): (u64, usize, Vec<u64>) = match value {
                    Value::Shorts(values) => (3, 2, values.iter().map(|&value| value.into()).collect()),
                    Value::Longs(values) => (4, 4, values.iter().map(|&value| value.into()).collect()),
                    Value::Reals(values) => (12, 8, values.iter().map(|value| value.to_bits()).collect()),
                    Value::Text(text) => (2, 1, text.bytes().chain([0]).map(u64::from).collect()),
                };
                let mut field: Vec<u8> =
                    numbers.iter().flat_map(|&number| first.number(number, width)).collect();
                if field.len() > word {
                    let offset = first.number(file.len() as u64, word);
                    file.extend(std::mem::replace(&mut field, offset));
                }
                field.resize(word, 0);
                let head = [(u64::from(*tag), 2), (kind, 2), (numbers.len() as u64, word)];
                entries.extend(
                    head.iter().flat_map(|&(number, width)| first.number(number, width)).chain(field),
                );
            }
            let offset = first.number(file.len() as u64, word);
            file[link..][..word].copy_from_slice(&offset);
            file.extend(
                first
                    .number(tags.len() as u64, if first.big_tiff { 8 } else { 2 })
                    .into_iter()
                    .chain(entries),
            );
            link = file.len();
            file.resize(link + word, 0);
        }
        file
    }

    fn number(&self, value: u64, width: usize) -> Vec<u8> {
        if self.big_endian {
            value.to_be_bytes()[8 - width..].to_vec()
        } else {
            value.to_le_bytes()[..width].to_vec()
        }
    }

    /// Returns the tags.
    fn write_blocks(&self, value: &dyn Fn(u32, u32, u32) -> f64, file: &mut Vec<u8>) -> Vec<(u16, Value)> {
        let (is_tiled, [columns, rows]) = (self.block[0] > 0, self.size);
        let block = [if is_tiled { self.block[0] } else { columns }, self.block[1]];
        let (planes, bands) = if self.is_planar { (self.bands, 1) } else { (1, self.bands) };
        let (mut offsets, mut lengths) = (Vec::new(), Vec::new());
        for plane in 0..planes {
            for top in (0..rows).step_by(block[1] as usize) {
                for left in (0..columns).step_by(block[0] as usize) {
                    let bottom = if is_tiled { top + block[1] } else { rows.min(top + block[1]) };
                    let stored = (top..bottom).flat_map(|row| {
                        let place = |at: u32| value(left + at / bands, row, plane + at % bands);
                        self.row((0..block[0] * bands).map(place).collect(), bands as usize)
                    });
                    let is_absent = self.absent.contains(&offsets.len());
                    let bytes = if is_absent { Vec::new() } else { self.compress(stored.collect()) };
                    offsets.push(if is_absent { 0 } else { file.len() as u32 });
                    lengths.push(bytes.len() as u32);
                    file.extend(bytes);
                }
            }
        }
        let format = match self.sample {
            Sample::F32 | Sample::F64 => 3,
            Sample::I8 | Sample::I16 | Sample::I32 | Sample::I64 => 2,
            _ => 1,
        };
        let numbers =
            [(256, columns), (257, rows), (259, self.compression.into()), (277, self.bands)].into_iter();
        let numbers = numbers.chain([
            (284, 1 + u32::from(self.is_planar)),
            (317, self.predictor.into()),
            (339, format),
        ]);
        let layout = if is_tiled { vec![(322, block[0]), (323, block[1])] } else { vec![(278, block[1])] };
        let mut tags: Vec<_> =
            numbers.chain(layout).map(|(tag, number)| (tag, Value::Longs(vec![number]))).collect();
        tags.push((258, Value::Shorts(vec![8 * self.sample.bytes() as u16; self.bands as usize])));
        tags.push((if is_tiled { 324 } else { 273 }, Value::Longs(offsets)));
        tags.push((if is_tiled { 325 } else { 279 }, Value::Longs(lengths)));
        tags.retain(|(tag, _)| self.tags.iter().all(|(own, _)| own != tag));
        tags.extend(self.tags.iter().cloned());
        tags
    }

    fn row(&self, values: Vec<f64>, bands: usize) -> Vec<u8> {
        let width = self.sample.bytes();
        let bits = values.into_iter().map(|value| match self.sample {
            Sample::F32 => (value as f32).to_bits().into(),
            Sample::F64 => value.to_bits(),
            _ => value as i64 as u64,
        });
        let differences = |numbers: Vec<u64>| {
            let before = |at: usize| at.checked_sub(bands).map_or(0, |before| numbers[before]);
            (0..numbers.len()).map(|at| numbers[at].wrapping_sub(before(at))).collect::<Vec<_>>()
        };
        let (numbers, width) = match self.predictor {
            2 => (differences(bits.collect()), width),
            3 => {
                let planes =
                    (0..width).rev().flat_map(|byte| bits.clone().map(move |bits| bits >> (8 * byte)));
                (differences(planes.collect()), 1)
            }
            _ => (bits.collect(), width),
        };
        numbers.into_iter().flat_map(|number| self.number(number, width)).collect()
    }

    fn compress(&self, bytes: Vec<u8>) -> Vec<u8> {
        match self.compression {
            5 => {
                weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8).encode(&bytes).unwrap()
            }
            8 => {
                let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(&bytes).unwrap();
                encoder.finish().unwrap()
            }
            32773 => {
                let run = |run: &[u8]| match run {
                    [byte, rest @ ..] if !rest.is_empty() && rest.iter().all(|other| other == byte) => {
                        vec![(257 - run.len()) as u8, *byte]
                    }
                    _ => [&[run.len() as u8 - 1], run].concat(),
                };
                bytes.chunks(3).flat_map(run).collect()
            }
            50000 => zstd::encode_all(bytes.as_slice(), 1).unwrap(),
            _ => bytes,
        }
    }
}

/// A PNG of 8- or 16-bit samples, whichever fill it; the latter are big-endian.
pub fn png([columns, rows]: [u32; 2], colour: png::ColorType, bytes: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, columns, rows);
    encoder.set_color(colour);
    encoder.set_compression(png::Compression::Fastest);
    if bytes.len() > (columns * rows) as usize * colour.samples() {
        encoder.set_depth(png::BitDepth::Sixteen);
    }
    encoder.write_header().unwrap().write_image_data(bytes).unwrap();
    file
}
