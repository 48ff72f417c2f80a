//! The throughput of each mesh reader and writer, and of the OBJ reader beside tobj.
//!
//! A read is timed from the path, in the page cache, to a validated mesh.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use benchmarks::report::{best_of, compare, heading, on_one_thread};
use clap::Parser;
use quadrel::glam::{DVec3, Vec3};
use quadrel::landscape::Landscape;
use quadrel::{Axis, Mesh};
use quadrel_io::export::{MeshExport, MeshFormat, write_mesh};
use quadrel_io::import::model;

#[derive(Parser)]
struct Args {
    /// Mesh files to read, in place of the landscape in every format.
    files: Vec<PathBuf>,
    /// Samples along a side of the landscape.
    #[arg(long, default_value_t = 708)]
    side: u32,
    /// Only files whose name holds this.
    #[arg(long, default_value = "")]
    only: String,
    /// The quickest of this many runs counts.
    #[arg(long, default_value_t = 3)]
    runs: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let folder = tempfile::tempdir()?;
    let files = if args.files.is_empty() { write_landscape(&args, folder.path())? } else { args.files };
    heading("Reading");
    files.iter().try_for_each(|path| time_reading(path, args.runs))
}

fn time_reading(path: &Path, runs: usize) -> Result<()> {
    let triangles = model::open(path)?.mesh.triangles().len();
    let mut peers = Vec::new();
    if MeshFormat::of(path) == Some(MeshFormat::Obj) {
        let options = tobj::LoadOptions {
            triangulate: true,
            ignore_points: true,
            ignore_lines: true,
            ..Default::default()
        };
        let indices: usize =
            tobj::load_obj(path, &options)?.0.iter().map(|model| model.mesh.indices.len()).sum();
        ensure!(indices == 3 * triangles, "tobj reads {} triangles, and we {triangles}", indices / 3);
        peers.push(("tobj", 1e3 * best_of(runs, || tobj::load_obj(path, &options))));
    }
    report(path, runs, &peers, || drop(model::open(path)))
}

/// Prints the times on one thread and on all, each with its rate.
fn report(path: &Path, runs: usize, peers: &[(&str, f64)], action: impl Fn() + Sync) -> Result<()> {
    let times = [
        (1, on_one_thread(|| best_of(runs, &action))),
        (rayon::current_num_threads(), best_of(runs, &action)),
    ];
    let megabytes = fs::metadata(path)?.len() as f64 / 1e6;
    println!("{}, {megabytes:.1} MB", path.file_name().unwrap_or_default().display());
    for (threads, seconds) in times {
        compare(
            &format!("  threads: {threads}, {:.0} MB/s", megabytes / seconds),
            "ms",
            1e3 * seconds,
            peers,
        );
    }
    Ok(())
}

/// Writes the landscape with our writers, timed, and as other programs write text.
fn write_landscape(args: &Args, folder: &Path) -> Result<Vec<PathBuf>> {
    let mesh = Mesh::from_heightmap(&Landscape::new(args.side, args.side, 1)?.heightmap())?;
    // Turned, so that no coordinate is a short round number.
    let turned = |&position: &[f32; 3]| (Vec3::from(position).as_dvec3() / 7.0).rotate_z(0.3).to_array();
    let positions: Vec<_> = mesh.positions().iter().map(turned).collect();
    let mesh = MeshExport::new(&positions, mesh.triangles(), Axis::Z);
    let mut files = Vec::new();

    heading(&format!("Writing {} triangles", mesh.triangles.len()));
    for name in
        ["doubles.obj", "binary.ply", "binary.stl", "binary.glb"].iter().filter(|it| it.contains(&args.only))
    {
        let path = folder.join(name);
        report(&path, args.runs, &[], || drop(write_mesh(&path, &mesh, &[])))?;
        files.push(path);
    }
    let texts: [(&str, TextWriter); 4] = [
        ("plain.obj", plain_obj),
        ("mapped.obj", mapped_obj),
        ("text.ply", text_ply),
        ("text.stl", text_stl),
    ];
    for (name, write) in texts.iter().filter(|text| text.0.contains(&args.only)) {
        let mut out = BufWriter::new(File::create(folder.join(name))?);
        write(&mesh, &mut out)?;
        out.flush()?;
        files.push(folder.join(name));
    }
    Ok(files)
}

type TextWriter = fn(&MeshExport, &mut dyn Write) -> io::Result<()>;

fn write_positions(mesh: &MeshExport, prefix: &str, out: &mut dyn Write) -> io::Result<()> {
    mesh.positions.iter().try_for_each(|[x, y, z]| writeln!(out, "{prefix}{x:.6} {y:.6} {z:.6}"))
}

fn plain_obj(mesh: &MeshExport, out: &mut dyn Write) -> io::Result<()> {
    write_positions(mesh, "v ", out)?;
    mesh.triangles.iter().try_for_each(|[a, b, c]| writeln!(out, "f {} {} {}", a + 1, b + 1, c + 1))
}

/// With texture coordinates and normals.
fn mapped_obj(mesh: &MeshExport, out: &mut dyn Write) -> io::Result<()> {
    write_positions(mesh, "v ", out)?;
    let mut directions = mesh.positions.iter().map(|&position| DVec3::from(position).normalize());
    directions.clone().try_for_each(|it| writeln!(out, "vt {:.6} {:.6}", it.x.abs(), it.y.abs()))?;
    directions.try_for_each(|it| writeln!(out, "vn {:.4} {:.4} {:.4}", it.x, it.y, it.z))?;
    let mut faces = mesh.triangles.iter().map(|triangle| triangle.map(|vertex| vertex + 1));
    faces.try_for_each(|[a, b, c]| writeln!(out, "f {a}/{a}/{a} {b}/{b}/{b} {c}/{c}/{c}"))
}

fn text_ply(mesh: &MeshExport, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "ply\nformat ascii 1.0\nelement vertex {}", mesh.positions.len())?;
    writeln!(
        out,
        "property float x\nproperty float y\nproperty float z\nelement face {}",
        mesh.triangles.len()
    )?;
    writeln!(out, "property list uchar int vertex_indices\nend_header")?;
    write_positions(mesh, "", out)?;
    mesh.triangles.iter().try_for_each(|[a, b, c]| writeln!(out, "3 {a} {b} {c}"))
}

fn text_stl(mesh: &MeshExport, out: &mut dyn Write) -> io::Result<()> {
    let lines: Vec<_> =
        mesh.positions.iter().map(|[x, y, z]| format!("  vertex {x:.6e} {y:.6e} {z:.6e}")).collect();
    writeln!(out, "solid landscape")?;
    for [a, b, c] in mesh.triangles.iter().map(|triangle| triangle.map(|vertex| &lines[vertex as usize])) {
        writeln!(out, "facet normal 0 0 1\n outer loop\n{a}\n{b}\n{c}\n endloop\nendfacet")?;
    }
    writeln!(out, "endsolid landscape")
}
