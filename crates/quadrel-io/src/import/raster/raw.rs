//! Bare arrays of samples: RAW, R16 and R32, SRTM tiles, and ESRI's binary grids.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use quadrel::glam::DVec2;

use super::ascii::Header;
use super::block::Layout;
use super::{
    Cache, Hints, Metadata, Outcome, Pixels, Raster, Sample, ensure, extension, north_up, side_files, text,
};
use crate::crs::System;
use crate::file_range::FileRange;

/// The order of the bytes in a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// The least significant first.
    Little,
    /// The most significant first.
    Big,
}

fn array(path: &Path, layout: Layout, offset: u64, big_endian: bool, cache: &Arc<Cache>) -> Outcome<Pixels> {
    let file = File::open(path)?;
    let (len, needed) = (file.metadata()?.len(), layout.block_bytes(0).saturating_add(offset));
    let [columns, rows] = layout.size;
    ensure!(len >= needed, "{columns} x {rows} samples take {needed} bytes, but the file has {len}");
    Ok(Pixels::plain(layout, Arc::new(file), vec![Some(offset)], big_endian, cache))
}

/// The side of the square that `len` bytes fill, if they fill one.
fn square(len: u64, sample: Sample) -> Option<u64> {
    let side = (len / sample.bytes() as u64).isqrt();
    (side * side * sample.bytes() as u64 == len).then_some(side)
}

/// Little-endian, unless that gives noise where big-endian gives ground.
fn likely_order(path: &Path, sample: Sample, len: u64) -> Outcome<ByteOrder> {
    const RUNS: u64 = 64;
    const RUN_BYTES: u64 = 1024;
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let stride = (len / RUNS).max(RUN_BYTES).next_multiple_of(4);
    for offset in (0..RUNS).map(|run| run * stride) {
        FileRange { file: &file, offset, len: RUN_BYTES }.read_to_end(&mut bytes)?;
    }
    if sample == Sample::F32 {
        // Swapping the bytes of a whole number, or of a hole's NaN, gives next to nothing, and most
        // other numbers get an absurd size too. The largest floats mark holes.
        let words = || bytes.as_chunks().0.iter().filter(|word| **word != [0; 4]);
        let is_absurd = |size: f32| size < 1e-10 || (1e10..3e38).contains(&size);
        let [little, big] = [f32::from_le_bytes, f32::from_be_bytes]
            .map(|read| words().filter(|word| is_absurd(read(**word).abs())).count());
        if 2 * little.abs_diff(big) > words().count() {
            return Ok(if little > big { ByteOrder::Big } else { ByteOrder::Little });
        }
    }
    // The steps between neighbours over the spread of all, which no scaling changes. Floats of one
    // sign are in the order of their bits.
    let roughness = |big_endian: bool| {
        let push = |value: f64, &byte: &u8| 256.0 * value + f64::from(byte);
        let value = |word: &[u8]| {
            if big_endian { word.iter().fold(0.0, push) } else { word.iter().rev().fold(0.0, push) }
        };
        let values: Vec<f64> = bytes.chunks_exact(sample.bytes()).map(value).collect();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let steps: f64 = values.array_windows().map(|[a, b]| (a - b).abs()).sum();
        steps / values.iter().map(|value| (value - mean).abs()).sum::<f64>()
    };
    Ok(if roughness(false) > 3.0 * roughness(true) { ByteOrder::Big } else { ByteOrder::Little })
}

pub(super) fn open(path: &Path, hints: Hints, cache: &Arc<Cache>) -> Outcome<Raster> {
    let len = path.metadata()?.len();
    let samples: &[Sample] = match extension(path).as_str() {
        "r8" => &[Sample::U8],
        "r16" => &[Sample::U16],
        "r32" => &[Sample::F32],
        _ => &[Sample::U16, Sample::F32, Sample::U8],
    };
    let (sample, size) = if let Some(size) = hints.raw_size {
        let [columns, rows] = size.map(u64::from);
        let fills = |sample: &&Sample| (columns * rows).checked_mul(sample.bytes() as u64) == Some(len);
        let sample = samples
            .iter()
            .find(fills)
            .ok_or_else(|| format!("its {len} bytes are not {columns} x {rows} samples: check --raw-size"))?;
        (*sample, [columns, rows])
    } else {
        let mut squares = samples.iter().filter_map(|&sample| Some((sample, square(len, sample)?)));
        let (sample, side) = squares.next().ok_or_else(|| {
            format!("its {len} bytes are not a square of samples: give the size with --raw-size WxH")
        })?;
        if let Some((_, other)) = squares.next() {
            return Err(format!(
                "it holds either {side} x {side} floats or {other} x {other} bytes: say which with --raw-size WxH"
            )
            .into());
        }
        (sample, [side; 2])
    };
    let order = hints.byte_order.map_or_else(|| likely_order(path, sample, len), Ok)?;
    let mut metadata = Metadata::default();
    if hints.raw_size.is_none() || (hints.byte_order.is_none() && sample != Sample::U8) {
        let kind = if sample == Sample::F32 { "floats" } else { "unsigned integers" };
        let endian = if order == ByteOrder::Big { "big" } else { "little" };
        metadata.notes.push(format!(
            "read as {} x {} {endian}-endian {}-bit {kind} (see --raw-size and --byte-order)",
            size[0],
            size[1],
            8 * sample.bytes()
        ));
    }
    Ok(Raster::gray(
        array(path, Layout::whole(size, sample, 1)?, 0, order == ByteOrder::Big, cache)?,
        metadata,
    ))
}

/// A `.flt` or `.bil` file, described by the `.hdr` file beside it.
pub(super) fn open_esri(path: &Path, cache: &Arc<Cache>) -> Outcome<Raster> {
    let header_path = side_files::find(path, &["hdr"]).ok_or("there is no .hdr file beside it")?;
    let read = || {
        let header = Header::read(&mut text::Lines::open(&header_path)?)?;
        ensure!(
            header.word("envi").is_none() || header.word("ncols").is_some(),
            "ENVI's headers are not read: convert the file with gdal_translate"
        );
        let is_float = extension(path) == "flt";
        let bits = header.number("nbits")?.unwrap_or(if is_float { 32.0 } else { 8.0 });
        let nodata = header.nodata()?;
        // GTOPO30 and its heirs leave the type out, and show by their nodata that it is signed.
        let usual = if nodata.is_some_and(|nodata| nodata < 0.0) { "signedint" } else { "unsignedint" };
        let sample = match (header.word("pixeltype").unwrap_or(if is_float { "float" } else { usual }), bits)
        {
            ("float", 32.0) => Sample::F32,
            ("signedint", 8.0) => Sample::I8,
            ("signedint", 16.0) => Sample::I16,
            ("signedint", 32.0) => Sample::I32,
            ("unsignedint", 8.0) => Sample::U8,
            ("unsignedint", 16.0) => Sample::U16,
            ("unsignedint", 32.0) => Sample::U32,
            (kind, _) => return Err(format!("{bits}-bit samples of type {kind} are not supported").into()),
        };
        ensure!(header.number("nbands")?.is_none_or(|bands| bands == 1.0), "only one band is supported");
        let mut layout = Layout::whole(header.size()?, sample, 1)?;
        if let Some(row_bytes) = header.number("totalrowbytes")? {
            let columns = row_bytes as u64 / sample.bytes() as u64;
            let size = header.size()?;
            layout = Layout::new(size, [columns.max(size[0]), size[1]], sample, 1)?;
        }
        let big_endian = header.word("byteorder").is_some_and(|order| order.starts_with('m'));
        let skip = header.number("skipbytes")?.unwrap_or(0.0) as u64;
        Ok((
            layout,
            skip,
            big_endian,
            Metadata { to_ground: Some(header.to_ground()?), nodata, ..Metadata::default() },
        ))
    };
    let (layout, skip, big_endian, mut metadata) =
        read().map_err(|problem: super::Problem| format!("{}: {problem}", header_path.display()))?;
    metadata.side_files.push(header_path);
    Ok(Raster::gray(array(path, layout, skip, big_endian, cache)?, metadata))
}

/// The south-west corner in a name such as `N42E001.hgt`.
pub(super) fn srtm_corner(name: &str) -> Option<DVec2> {
    let signed = |text: &[u8], [plus, minus]: [u8; 2], most: u16| {
        let degrees =
            str::from_utf8(&text[1..]).ok()?.parse::<u16>().ok().filter(|degrees| *degrees <= most)?;
        [(plus, 1.0), (minus, -1.0)]
            .iter()
            .find(|sign| sign.0 == text[0])
            .map(|sign| sign.1 * f64::from(degrees))
    };
    let corner =
        |text: &[u8]| Some(DVec2::new(signed(&text[3..], *b"ew", 180)?, signed(&text[..3], *b"ns", 90)?));
    name.to_ascii_lowercase().as_bytes().windows(7).find_map(corner)
}

/// The layout and place of an SRTM tile, from its name and length.
fn srtm_tile(name: &str, len: u64) -> Outcome<(Layout, Metadata)> {
    // North of 50 degrees, some tiles have half as many columns.
    let size =
        square(len, Sample::I16).map(|side| [side; 2]).or((len == 2 * 1801 * 3601).then_some([1801, 3601]));
    let size = size.filter(|size| size[0] > 1).ok_or_else(|| {
        format!("its {len} bytes are not a square of 16-bit samples; the tile is cut or damaged")
    })?;
    let mut metadata = Metadata { nodata: Some(-32768.0), height_unit_m: Some(1.0), ..Metadata::default() };
    if let Some(south_west) = srtm_corner(name) {
        let cell = DVec2::from(size.map(|side| 1.0 / (side - 1) as f64));
        metadata.to_ground = Some(north_up(south_west + DVec2::Y, cell));
        metadata.system = Some(System::from_epsg(4326));
    } else {
        metadata.notes.push("an SRTM tile takes its place from a name such as N42E001.hgt".into());
    }
    Ok((Layout::whole(size, Sample::I16, 1)?, metadata))
}

pub(super) fn open_srtm(path: &Path, cache: &Arc<Cache>) -> Outcome<Raster> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (layout, metadata) = srtm_tile(&name, path.metadata()?.len())?;
    Ok(Raster::gray(array(path, layout, 0, true, cache)?, metadata))
}

#[cfg(feature = "zip")]
pub(super) use zipped::open as open_zipped_srtm;

#[cfg(feature = "zip")]
mod zipped {
    use std::io::{BufReader, Read};
    use std::path::PathBuf;

    use zip::ZipArchive;

    use super::super::block::{Decoder, Sink};
    use super::super::file;
    use super::*;

    struct Member {
        path: PathBuf,
        name: String,
    }

    fn archive(path: &Path) -> Outcome<ZipArchive<BufReader<File>>> {
        Ok(ZipArchive::new(BufReader::new(File::open(path)?))?)
    }

    pub(in super::super) fn open(path: &Path, cache: &Arc<Cache>) -> Outcome<Raster> {
        let mut archive = archive(path)?;
        let mut tiles = Vec::new();
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index)?;
            let name = member.name()?.into_owned();
            // macOS adds a hidden twin of each file.
            let base = name.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
            if extension(Path::new(&base)) == "hgt" && !base.starts_with('.') {
                tiles.push((name, base, member.size()));
            }
        }
        ensure!(
            tiles.len() == 1,
            "a zip file is read if it holds one .hgt tile, not {}: unpack it",
            tiles.len()
        );
        let (name, base, len) = tiles.swap_remove(0);
        let (layout, metadata) = srtm_tile(&base, len)?;
        file::check_inflated_size(len, path)?;
        Ok(Raster::gray(Pixels::coded(layout, Member { path: path.to_owned(), name }, cache), metadata))
    }

    impl Decoder for Member {
        fn decode(&self, _: usize, out: &mut Sink) -> Outcome {
            let mut archive = archive(&self.path)?;
            let mut member = archive.by_name(&self.name)?;
            out.by_rows(|rows| {
                file::fill(&mut member, rows)?;
                if cfg!(target_endian = "little") {
                    Sample::I16.swap_bytes(rows);
                }
                Ok(())
            })?;
            // Reading past the end compares the checksum.
            ensure!(member.read(&mut [0])? == 0, "the tile is longer than the archive says");
            Ok(())
        }
    }
}
