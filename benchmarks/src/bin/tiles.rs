//! Exports a heightmap as tiles: source samples a second on one thread, bytes, and the true error.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use benchmarks::report::on_one_thread;
use benchmarks::scenes::HeightmapArgs;
use clap::Parser;
use quadrel::glam::{DAffine2, DVec2, DVec3};
use quadrel::terrain::Placement;
use quadrel::{Frame, Heightmap, Rect, Terrain};
use quadrel_io::crs::System;
use quadrel_io::export::{Folder, Geoid, TileFormat, TileOptions, write_tiles};

const EDGE: f64 = 32767.0;

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    heightmap: HeightmapArgs,
    /// Samples along a side
    #[arg(long, default_value_t = 4097)]
    side: u32,
    /// The maximum errors, as a cell's width over these
    #[arg(long, value_delimiter = ',', default_value = "4,10,16")]
    per_cell: Vec<f64>,
    /// Any of degrees, utm (both quantized meshes) and 3d-tiles
    #[arg(long, value_delimiter = ',', default_value = "degrees,utm,3d-tiles")]
    rows: Vec<String>,
    /// Where the tiles are written [default: the temporary folder]
    #[arg(long)]
    folder: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let flat = args.heightmap.load(args.side)?;
    let cell_m = flat.frame().cell_size_m().min_element();
    println!(
        "{:<10} {:>9} {:>11} {:>7} {:>8} {:>9} {:>9}",
        "", "asked m", "Msamples/s", "tiles", "MB", "stated m", "true m"
    );
    for row in &args.rows {
        ensure!(["degrees", "utm", "3d-tiles"].contains(&&**row), "there is no row {row}");
        let map = match row == "degrees" {
            true => placed(&flat, 4326, DVec2::new(6.1234, 44.4321), cell_m / 111_000.0)?,
            false => placed(&flat, 32631, DVec2::new(400_000.0, 4_900_000.0), cell_m)?,
        };
        let format = if row == "3d-tiles" { TileFormat::Tileset } else { TileFormat::QuantizedMesh };
        for max_error_m in args.per_cell.iter().map(|parts| cell_m / parts) {
            let folder = tempfile::tempdir_in(args.folder.clone().unwrap_or_else(std::env::temp_dir))?;
            // Without a geoid, the row in degrees can be compared with its source directly.
            let geoid = Some(if row == "degrees" { &Geoid::None } else { &Geoid::Egm96 });
            let options = || TileOptions { max_error_m: Some(max_error_m), geoid, ..Default::default() };
            let start = Instant::now();
            let report = on_one_thread(|| {
                write_tiles(&Terrain::build(&map)?, format, &options(), Folder::create(folder.path(), &[])?)
            })?;
            let rate = map.heights().len() as f64 / start.elapsed().as_secs_f64() / 1e6;
            let measured = (row == "degrees").then(|| true_error(&map, folder.path())).transpose()?;
            let (measured, megabytes) =
                (measured.map_or("-".into(), |error| format!("{error:.3}")), report.bytes as f64 / 1e6);
            println!(
                "{row:<10} {max_error_m:>9.3} {rate:>11.1} {:>7} {megabytes:>8.1} {:>9.3} {measured:>9}",
                report.tiles, report.error_m
            );
        }
    }
    Ok(())
}

/// The same heights, with their north-west sample at `corner` in a coordinate system.
fn placed(map: &Heightmap, code: u16, corner: DVec2, cell: f64) -> Result<Heightmap> {
    let (frame, system) = (map.frame(), System::from_epsg(code));
    let placement = Placement {
        grid_to_ground: DAffine2::from_scale_angle_translation(DVec2::new(cell, -cell), 0.0, corner),
        ground_unit: system.ground_unit.context("the system is not known")?,
        crs: system.crs,
        ..frame.placement().clone()
    };
    Ok(Heightmap::new(Frame::new(frame.columns(), frame.rows(), placement)?, map.heights().to_vec())?)
}

/// The farthest that the finest tiles lie from a sample, of those that are not on a rim.
fn true_error(map: &Heightmap, folder: &Path) -> Result<f64> {
    let list = fs::read_to_string(folder.join(".quadrel-files"))?;
    let mut tiles = HashMap::new();
    for (name, _) in list.lines().filter_map(|line| line.split_once(".terrain ")) {
        tiles.insert(name.split('/').map(str::parse).collect::<Result<Vec<u32>, _>>()?, name);
    }
    let (frame, mut worst) = (map.frame(), 0_f64);
    let last = DVec2::new(frame.columns().into(), frame.rows().into()) - 1.0;
    let height = |x: usize, y: usize| f64::from(map.heights()[y * frame.columns() as usize + x]);
    for (at, name) in
        tiles.iter().filter(|(at, _)| !tiles.contains_key(&[at[0] + 1, 2 * at[1], 2 * at[2]][..]))
    {
        let to_grid = |vertex: DVec3| {
            let turns =
                (vertex.truncate() / EDGE + DVec2::new(at[1].into(), at[2].into())) / f64::from(1 << at[0]);
            frame.file_to_grid((turns * 180.0 - DVec2::new(180.0, 90.0)).extend(vertex.z))
        };
        let corners: Vec<_> =
            decode(&fs::read(folder.join(format!("{name}.terrain")))?).into_iter().map(to_grid).collect();
        for triangle in corners.as_chunks::<3>().0 {
            let bounds = Rect::around(triangle.map(DVec3::truncate));
            let (from, to) = (bounds.min.ceil().max(DVec2::ONE), bounds.max.floor().min(last - 1.0));
            for (x, y) in (from.y as usize..=to.y as usize)
                .flat_map(|y| (from.x as usize..=to.x as usize).map(move |x| (x, y)))
            {
                let [a, b, c] = triangle.map(|corner| corner.truncate() - DVec2::new(x as f64, y as f64));
                let weights = DVec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b));
                let weights = weights / weights.element_sum();
                let is_inner = || (0..9).all(|near| height(x + near % 3 - 1, y + near / 3 - 1).is_finite());
                let error = (weights.dot(triangle.map(|corner| corner.z).into()) - height(x, y)).abs();
                if error > worst && weights.cmpge(DVec3::ZERO).all() && weights.is_finite() && is_inner() {
                    worst = error;
                }
            }
        }
    }
    Ok(worst)
}

/// The corners of a tile's triangles, in steps east and north and in metres up.
fn decode(bytes: &[u8]) -> Vec<DVec3> {
    let number = |at: usize, size: usize| {
        bytes[at..at + size].iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte))
    };
    let [low, high] = [24, 28].map(|at| f64::from(f32::from_bits(number(at, 4) as u32)));
    let (count, mut sum) = (number(88, 4), DVec3::ZERO);
    let vertex = |index: usize| {
        let codes = [0, 1, 2].map(|axis| number(92 + 2 * (axis * count + index), 2) as i32);
        sum += DVec3::from(codes.map(|code| f64::from((code >> 1) ^ -(code & 1))));
        sum.with_z(low + (high - low) * sum.z / EDGE)
    };
    let vertices: Vec<DVec3> = (0..count).map(vertex).collect();
    let size = if count > 1 << 16 { 4 } else { 2 };
    let (start, mut used) = ((92 + 6 * count).next_multiple_of(size), 0);
    let corner = |index: usize| {
        let code = number(start + 4 + size * index, size);
        used += usize::from(code == 0);
        vertices[used - code.max(1)]
    };
    (0..3 * number(start, 4)).map(corner).collect()
}
