//! Each heightmap reader beside GDAL: from opening a cached file to float32 heights in memory.
//!
//! Needs GDAL's library and `gdal_translate`, which writes the files.

mod gdal;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use benchmarks::report::{best_of, compare, heading};
use benchmarks::scenes::HeightmapArgs;
use clap::Parser;
use gdal::Gdal;
use quadrel::Heightmap;
use quadrel::terrain::{HeightSource, TileId, Window};
use quadrel_io::import::heightmap::{ReadOptions, open};

/// Each file's name and `gdal_translate`'s options for it.
const FILES: &[(&str, &str)] = &[
    ("f32-tiles.tif", "-co TILED=YES"),
    ("i16-tiles.tif", "-ot Int16 -co TILED=YES"),
    ("f32-strips.tif", ""),
    ("f32-deflate.tif", "-co TILED=YES -co COMPRESS=DEFLATE -co PREDICTOR=3 -co ZLEVEL=4"),
    ("i16-deflate.tif", "-ot Int16 -co TILED=YES -co COMPRESS=DEFLATE -co PREDICTOR=2 -co ZLEVEL=4"),
    ("f32-lzw-strips.tif", "-co COMPRESS=LZW"),
    ("i16-lzw.tif", "-ot Int16 -co TILED=YES -co COMPRESS=LZW -co PREDICTOR=2"),
    ("f32-zstd-cog.tif", "-of COG -co COMPRESS=ZSTD -co PREDICTOR=YES -co OVERVIEWS=NONE -co LEVEL=3"),
    ("f32-lerc.tif", "-co TILED=YES -co COMPRESS=LERC -co MAX_Z_ERROR=0.01"),
    ("N42E001.hgt", "-ot Int16 -of SRTMHGT -a_srs EPSG:4326 -a_ullr 0.99986 43.00014 2.00014 41.99986"),
    ("u16.png", "-ot UInt16 -of PNG -co ZLEVEL=3"),
    ("f32.flt", ""),
    ("grid.asc", "-of AAIGrid -co DECIMAL_PRECISION=2 -srcwin 0 0 1801 1801"),
    ("grid.xyz", "-of XYZ -co DECIMAL_PRECISION=2 -srcwin 0 0 901 901"),
];
/// That of a one-second SRTM tile.
const SIDE: u32 = 3601;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    ground: HeightmapArgs,
    /// Only the files whose name holds one of these texts
    #[arg(long, value_delimiter = ',', default_value = "")]
    only: Vec<String>,
    /// Keep the files in this folder, and use those that are there
    #[arg(long)]
    folder: Option<PathBuf>,
    /// GDAL's shared library [default: the system's]
    #[arg(long)]
    gdal: Option<PathBuf>,
    /// Each figure is the best of this many
    #[arg(long, default_value_t = 3)]
    runs: usize,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let gdal = Gdal::load(arguments.gdal.as_deref())?;
    let temporary = tempfile::tempdir()?;
    let folder = arguments.folder.as_deref().unwrap_or(temporary.path());
    let source = folder.join("f32.flt");
    if !source.exists() {
        write_source(&arguments.ground.load(SIDE)?, &source)?;
    }
    let mut paths = Vec::new();
    for (name, options) in
        FILES.iter().filter(|(name, _)| arguments.only.iter().any(|text| name.contains(text)))
    {
        let path = folder.join(name);
        let mut translate = Command::new("gdal_translate");
        translate.arg("-q").args(options.split_whitespace()).args([&source, &path]);
        ensure!(path.exists() || translate.status()?.success(), "gdal_translate could not write {name}");
        paths.push(path);
    }
    let cores = rayon::current_num_threads();
    for (threads, in_tiles) in [(1, false), (cores, false), (1, true)] {
        let manner = if in_tiles { "in tiles of 257 x 257" } else { "whole" };
        heading(&format!("Reading {manner} on {threads} of {cores} threads, per sample"));
        gdal.set("GDAL_NUM_THREADS", &threads.to_string())?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        pool.install(|| paths.iter().try_for_each(|path| measure(path, in_tiles, &gdal, arguments.runs)))?;
    }
    Ok(())
}

fn write_source(heightmap: &Heightmap, path: &Path) -> Result<()> {
    let heights = heightmap.heights().iter().map(|height| if height.is_nan() { 0.0 } else { *height });
    File::create(path)?.write_all(&heights.flat_map(f32::to_le_bytes).collect::<Vec<_>>())?;
    let header = format!(
        "ncols {SIDE}\nnrows {SIDE}\nxllcorner 5000\nyllcorner 5000\ncellsize 10\nbyteorder LSBFIRST\n"
    );
    Ok(std::fs::write(path.with_extension("hdr"), header)?)
}

fn measure(path: &Path, in_tiles: bool, gdal: &Gdal, runs: usize) -> Result<()> {
    let options = ReadOptions::default();
    let frame = open(&[path], &options)?.frame().clone();
    let ([columns, rows], whole) = (TileId::counts(&frame), Window::whole(&frame));
    let tiles = (0..rows).flat_map(|row| (0..columns).map(move |column| TileId { column, row }));
    let windows = if in_tiles { tiles.map(|tile| tile.window(&frame)).collect() } else { vec![whole] };
    let (mut ours, mut theirs) =
        (vec![1.0; windows[0].samples() as usize], vec![1.0; windows[0].samples() as usize]);
    let per_sample = |seconds: f64| seconds * 1e9 / whole.samples() as f64;

    let seconds = best_of(runs, || {
        let source = open(&[path], &options).expect("the file opened before");
        for &window in &windows {
            source.read(window, &mut ours[..window.samples() as usize]).expect("the file is whole");
        }
    });
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // GDAL has two more ways to read uncompressed TIFF, which are off by default.
    let ways = [("GDAL", "NO", "NO"), ("GDAL, direct", "YES", "NO"), ("GDAL, memory-mapped", "NO", "YES")];
    let is_plain = name.ends_with("-tiles.tif") || name == "f32-strips.tif";
    let mut peers = Vec::new();
    for &(way, direct, mapped) in &ways[..if is_plain { 3 } else { 1 }] {
        gdal.set("GTIFF_DIRECT_IO", direct)?;
        gdal.set("GTIFF_VIRTUAL_MEM_IO", mapped)?;
        let read =
            || gdal.read(&path.to_string_lossy(), &windows, &mut theirs).expect("GDAL reads what it wrote");
        peers.push((way, per_sample(best_of(runs, read))));
    }
    ensure!(ours == theirs, "the heights of {name} differ from GDAL's");
    compare(&name, "ns", per_sample(seconds), &peers);
    if name == "f32-tiles.tif" && !in_tiles {
        compare(
            "(copying floats in memory)",
            "ns",
            per_sample(best_of(runs, || ours.copy_from_slice(&theirs))),
            &[],
        );
    }
    Ok(())
}
