//! Exports a heightmap as tiles: source samples a second on one thread, bytes, and the true error.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use benchmarks::report::on_one_thread;
use benchmarks::scenes::HeightmapArgs;
use clap::Parser;
use quadrel::glam::{DAffine2, DVec2, DVec3};
use quadrel::terrain::Placement;
use quadrel::{Frame, Heightmap, Rect, Terrain};
use quadrel_io::crs::System;
use quadrel_io::export::{Folder, Geoid, TileFormat, TileOptions, write_tiles};

#[expect(dead_code, reason = "only the triangles are measured")]
#[path = "../../../crates/quadrel-io/src/export/tiles/tests/decoder.rs"]
mod decoder;
use decoder::{EDGE, decode};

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
    /// Any of degrees, utm (both quantized meshes), 3d-tiles and chunks
    #[arg(long, value_delimiter = ',', default_value = "degrees,utm,3d-tiles,chunks")]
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
        let format = match &**row {
            "degrees" | "utm" => TileFormat::QuantizedMesh,
            "3d-tiles" => TileFormat::Tiles3d,
            "chunks" => TileFormat::Chunks { cells: 256, levels: 3 },
            _ => bail!("there is no row {row}"),
        };
        let map = match row == "degrees" {
            true => placed(&flat, 4326, DVec2::new(6.1234, 44.4321), cell_m / 111_000.0)?,
            false => placed(&flat, 32631, DVec2::new(400_000.0, 4_900_000.0), cell_m)?,
        };
        for max_error_m in args.per_cell.iter().map(|parts| cell_m / parts) {
            let folder = tempfile::tempdir_in(args.folder.clone().unwrap_or_else(std::env::temp_dir))?;
            // Without a geoid, the row in degrees can be compared with its source directly.
            let geoid = Some(if row == "degrees" { &Geoid::Ellipsoid } else { &Geoid::Egm96 });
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

/// The farthest that the finest tiles lie from a sample.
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
        for triangle in decode(&fs::read(folder.join(format!("{name}.terrain")))?).triangles {
            let triangle = triangle.map(to_grid);
            let bounds = Rect::around(triangle.map(DVec3::truncate));
            let (from, to) = (bounds.min.ceil().max(DVec2::ZERO), bounds.max.floor().min(last));
            for (x, y) in (from.y as usize..=to.y as usize)
                .flat_map(|y| (from.x as usize..=to.x as usize).map(move |x| (x, y)))
            {
                let [a, b, c] = triangle.map(|corner| corner.truncate() - DVec2::new(x as f64, y as f64));
                let weights = DVec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b));
                let weights = weights / weights.element_sum();
                let error = (weights.dot(triangle.map(|corner| corner.z).into()) - height(x, y)).abs();
                if error > worst && weights.cmpge(DVec3::ZERO).all() && weights.is_finite() {
                    worst = error;
                }
            }
        }
    }
    Ok(worst)
}
