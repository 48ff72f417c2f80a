//! Every `quadrel` command on inputs of growing size and of each kind, timed from outside. It shows
//! start-up costs, growth faster than the input's, and idle cores. There is no peer. Needs Linux.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use benchmarks::process::measure;
use benchmarks::scenes::HeightmapArgs;
use clap::Parser;
use quadrel::{Axis, Heightmap};
use quadrel_io::export::{MeshExport, write_mesh};

#[derive(Parser)]
struct Arguments {
    /// Samples a side of the heightmaps. The mesh has a vertex for every 16 samples, and a table a row
    /// for every 40
    #[arg(long, value_delimiter = ',', default_value = "65,2049,6481")]
    sides: Vec<u32>,
    /// Run only the jobs in whose input or command one of these stands
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// The command [default: the one beside this program]
    #[arg(long)]
    quadrel: Option<PathBuf>,
    #[command(flatten)]
    ground: HeightmapArgs,
}

const INPUTS: [&str; 4] = ["one.flt", "mosaic", "world.qdl", "mesh.obj"];
/// Files along a side of the mosaic.
const MOSAIC_FILES: u32 = 8;
/// Each command, with `@` for the input, and how many of [`INPUTS`] it takes from the first on.
const JOBS: &[(&str, usize)] = &[
    ("info @", 4),
    ("render @ -o out.png --backend cpu", 4),
    ("render @ -o out.png --backend gpu", 4),
    ("view @ --benchmark --off-screen --frames 1", 4),
    ("query height @ --points rows.csv", 4),
    ("query ray @ --points rows.csv", 4),
    ("query sight @ --points rows.csv", 4),
    ("query rect @ --points rows.csv", 4),
    ("query nearest @ --points rows.csv", 4),
    ("build @ -o out.qdl", 3),
    ("verify world.qdl --against @", 2),
    ("export @ -o out.glb", 4),
    ("export @ -o out.obj", 4),
    ("export @ -o out --format quantized-mesh", 3),
    ("export @ -o out --format 3d-tiles", 3),
    ("export @ -o out --format chunks", 3),
    ("export @ -o out --format png16", 3),
];

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let quadrel = arguments.quadrel.unwrap_or(std::env::current_exe()?.with_file_name("quadrel"));
    let quadrel = quadrel.canonicalize().context("`cargo build --release` builds the command")?;
    let run = |line: &str, folder: &Path| {
        let (mut command, notes) = (Command::new(&quadrel), folder.join("notes"));
        command.args(line.split(' ')).current_dir(folder).stderr(File::create(&notes)?);
        measure(&mut command).with_context(|| fs::read_to_string(notes).unwrap_or_default())
    };
    let mut folders = Vec::new();
    print!("{:56}", "seconds, cores in use, peak MiB");
    for &side in &arguments.sides {
        let folder = tempfile::tempdir()?;
        write_inputs(&arguments.ground, side, folder.path())?;
        run("build one.flt -o world.qdl", folder.path())?;
        folders.push(folder);
        print!("{:>20}", format!("{side} a side"));
    }
    let lines =
        JOBS.iter().flat_map(|&(job, inputs)| INPUTS[..inputs].iter().map(|input| job.replace('@', input)));
    for line in
        lines.filter(|line| arguments.only.is_empty() || arguments.only.iter().any(|it| line.contains(it)))
    {
        print!("\n{line:56}");
        for folder in &folders {
            let cost = run(&line, folder.path())?;
            // CPU time and memory are seen only every 10 ms.
            let usage = format!("{:5.1}{:5.0}", cost.cpu_seconds / cost.seconds, cost.peak_mib);
            print!("{:10.3}{:10}", cost.seconds, if cost.seconds < 0.1 { "" } else { &usage });
            let tiles = folder.path().join("out");
            if tiles.exists() {
                fs::remove_dir_all(tiles)?;
            }
        }
    }
    println!();
    Ok(())
}

fn write_inputs(ground: &HeightmapArgs, side: u32, folder: &Path) -> Result<()> {
    let map = ground.load(side)?;
    write_grid(&map, [0, 0], side, &folder.join("one.flt"))?;
    fs::create_dir(folder.join("mosaic"))?;
    let cells = (side - 1) / MOSAIC_FILES;
    for file in 0..MOSAIC_FILES * MOSAIC_FILES {
        let corner = [file % MOSAIC_FILES * cells, file / MOSAIC_FILES * cells];
        write_grid(&map, corner, cells + 1, &folder.join(format!("mosaic/{file}.flt")))?;
    }

    write_coarse_mesh(&map, &folder.join("mesh.obj"))?;
    write_rows(&map, &folder.join("rows.csv"))
}

/// A square of the map as an ESRI grid, in a transverse Mercator system around zero.
fn write_grid(map: &Heightmap, [column, row]: [u32; 2], side: u32, path: &Path) -> Result<()> {
    let (cell, whole) = (map.frame().cell_size_m().x, map.frame().columns());
    let [x, y] = [column, whole - row - side].map(|cells| f64::from(cells) * cell);
    let header = format!(
        "ncols {side}\nnrows {side}\nxllcenter {x}\nyllcenter {y}\ncellsize {cell}\nbyteorder LSBFIRST\n"
    );
    fs::write(path.with_extension("hdr"), header)?;
    fs::write(path.with_extension("prj"), "+proj=tmerc +lat_0=45 +lon_0=6 +datum=WGS84 +units=m")?;
    let lines = map.heights().chunks(whole as usize).skip(row as usize).take(side as usize);
    let heights = lines.flat_map(|line| &line[column as usize..][..side as usize]);
    Ok(fs::write(path, Vec::from_iter(heights.flat_map(|height| height.to_le_bytes())))?)
}

/// The same ground through every fourth sample.
fn write_coarse_mesh(map: &Heightmap, path: &Path) -> Result<()> {
    let (cell, whole) = (map.frame().cell_size_m().x, map.frame().columns());
    let side = whole.div_ceil(4);
    let position = |vertex: u32| {
        let [column, row] = [vertex % side * 4, vertex / side * 4];
        let height = map.heights()[row as usize * whole as usize + column as usize];
        [
            f64::from(column) * cell,
            f64::from(whole - 1 - row) * cell,
            (f64::from(height) * 100.0).round() / 100.0,
        ]
    };
    let positions = Vec::from_iter((0..side * side).map(position));
    let corners = (0..side * (side - 1)).filter(|vertex| vertex % side < side - 1);
    let triangles =
        Vec::from_iter(corners.flat_map(|at| [[at, at + side, at + 1], [at + 1, at + side, at + side + 1]]));
    write_mesh(path, &MeshExport::new(&positions, &triangles, Axis::Z), &[])?;
    Ok(())
}

/// Scattered points some cells above the ground, with the columns that every kind of query reads.
fn write_rows(map: &Heightmap, path: &Path) -> Result<()> {
    let (cell, side) = (map.frame().cell_size_m().x, map.frame().columns() as usize);
    let (mut random, mut out) = (fastrand::Rng::with_seed(1), BufWriter::new(File::create(path)?));
    writeln!(out, "x,y,z,dx,dy,dz,to_x,to_y,to_z,min_x,min_y,max_x,max_y")?;
    for _ in 0..side * side / 40 {
        let (at, [dx, dy]) = (random.usize(..side * side), [(); 2].map(|()| random.f64() - 0.5));
        let [x, y] = [(at % side) as f64 + dy, (side - 1 - at / side) as f64 + dx].map(|cells| cells * cell);
        let z = f64::from(map.heights()[at]) + 10.0 * cell * random.f64();
        let [to_x, to_y, max_x, max_y] =
            [x + 200.0 * cell * dx, y + 200.0 * cell * dy, x + 8.0 * cell, y + 8.0 * cell];
        let cells =
            [x, y, z, dx, dy, -0.1, to_x, to_y, z, x, y, max_x, max_y].map(|number| format!("{number:.2}"));
        writeln!(out, "{}", cells.join(","))?;
    }
    Ok(out.flush()?)
}
