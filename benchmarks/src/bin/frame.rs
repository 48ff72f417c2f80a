//! Frame times of a flight over terrain, with and without level of detail, on one adapter.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use benchmarks::report::{best_of, compare, heading};
use benchmarks::scenes::HeightmapArgs;
use clap::Parser;
use quadrel::glam::{DVec2, DVec3};
use quadrel::mesh::Paint;
use quadrel::picture::{Look, Shot, Survey};
use quadrel::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
use quadrel::{Axis, Camera, Lens, Mesh, MeshTree, Terrain};
use quadrel_wgpu::{Canvas, Content, DrawCounts, Gpu, GpuMesh, GpuTerrain, Renderer, RendererOptions, wgpu};

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    heightmap: HeightmapArgs,
    /// Samples along a side
    #[arg(long, default_value_t = 2049)]
    side: u32,
    /// Rows of a 16:9 picture
    #[arg(long, default_value_t = 1080)]
    rows: u32,
    /// Places around the flight
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    frames: u32,
    /// Samples a pixel: 1 or 4
    #[arg(long, default_value_t = 1)]
    samples: u32,
    /// Draw shadow maps too
    #[arg(long)]
    shadows: bool,
}

/// Means over the flight.
#[derive(Default)]
struct Cost {
    frame_ms: f64,
    /// Recording the commands, which is the renderer's share of the frame thread.
    record_us: f64,
    triangles: f64,
    draw_calls: f64,
}

struct Bench {
    gpu: Gpu,
    renderer: Renderer,
    canvas: Canvas,
}

impl Bench {
    fn frame(&mut self, shot: &Shot, content: Content) -> Result<(DrawCounts, [f64; 2])> {
        let start = Instant::now();
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let drawn = self.renderer.draw(&mut encoder, self.canvas.target(), shot, content, &[])?;
        let commands = encoder.finish();
        let recorded = start.elapsed();
        self.gpu.queue.submit([commands]);
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok((drawn, [recorded, start.elapsed()].map(|time| time.as_secs_f64())))
    }
}

/// Draws each shot twice and counts the second, which finds its pipelines and uploads done.
fn fly(shots: &[Shot], mut frame: impl FnMut(&Shot) -> Result<(DrawCounts, [f64; 2])>) -> Result<Cost> {
    let (mut cost, share) = (Cost::default(), 1.0 / shots.len() as f64);
    for shot in shots {
        frame(shot)?;
        let (drawn, [recorded, whole]) = frame(shot)?;
        cost.frame_ms += whole * 1e3 * share;
        cost.record_us += recorded * 1e6 * share;
        cost.triangles += drawn.triangles as f64 * share;
        cost.draw_calls += drawn.draw_calls as f64 * share;
    }
    Ok(cost)
}

/// A circle a little above the highest ground, looking across the middle.
fn flight(survey: &Survey, arguments: &Arguments) -> Result<Vec<Shot>> {
    let (bounds, size) = (survey.bounds(), [arguments.rows * 16 / 9, arguments.rows]);
    let look = Look { shadows: arguments.shadows, ..Look::DEFAULT };
    let shot = |frame: u32| {
        let outward =
            DVec2::from_angle(std::f64::consts::TAU * f64::from(frame) / f64::from(arguments.frames));
        let eye = (bounds.centre().truncate() + outward * 0.4 * bounds.size().x).extend(bounds.max.z);
        let target = eye - DVec3::new(outward.x, outward.y, 0.25);
        let camera = Camera::new(eye, target, Axis::Z, Lens::Perspective { fov_degrees: 60.0 }, size)?;
        Ok(Shot::new(camera, look, survey)?)
    };
    (0..arguments.frames).map(shot).collect()
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let heightmap = arguments.heightmap.load(arguments.side)?;
    let terrain = Arc::new(Terrain::build(&heightmap)?);
    let shots = flight(&Survey::of_terrain(&terrain)?, &arguments)?;
    let (gpu, size) = (Gpu::open()?, shots[0].camera().size());
    let renderer = Renderer::new(
        &gpu.device,
        &gpu.queue,
        &RendererOptions { samples: arguments.samples, ..Default::default() },
    )?;
    let mut bench = Bench { canvas: Canvas::new(&renderer, size)?, gpu, renderer };

    let mut streamer = Streamer::new(terrain.clone(), &StreamOptions::default())?;
    let (mut cache, mut selection) =
        (GpuTerrain::new(&bench.renderer, terrain.frame(), 1 << 30), Selection::default());
    let detail = fly(&shots, |shot| {
        streamer.finish(shot.cameras(), &shot.select_options(SelectOptions::default()), &mut selection)?;
        bench.frame(shot, Content::Terrain(&mut cache, &selection))
    })?;

    let mesh = Mesh::from_heightmap(&heightmap)?;
    let tree = MeshTree::build(&mesh, Axis::Z);
    let (uploaded, mut lists) = (GpuMesh::new(&bench.renderer, &mesh, &tree, &Paint::default())?, Vec::new());
    let whole = fly(&shots, |shot| {
        shot.cull(&tree, &mut lists);
        bench.frame(shot, Content::Mesh(&uploaded, &lists))
    })?;

    let (side, [columns, rows], peer) = (arguments.side, size, "every triangle in view, as a culled mesh");
    heading(&format!(
        "{side} x {side} samples at {columns} x {rows} and one pixel, on {}",
        bench.gpu.adapter.name
    ));
    compare("frame", "ms", detail.frame_ms, &[(peer, whole.frame_ms)]);
    compare("recording a frame", "us", detail.record_us, &[(peer, whole.record_us)]);
    compare("triangles", "k", detail.triangles / 1e3, &[(peer, whole.triangles / 1e3)]);
    compare("draw calls", "", detail.draw_calls, &[(peer, whole.draw_calls)]);
    compare("GPU cache", "MiB", cache.bytes() as f64 / f64::from(1 << 20), &[]);
    let rays = best_of(1, || {
        shots.iter().try_for_each(|shot| shot.draw_terrain(&terrain, None).map(drop)).expect("in memory")
    });
    compare("frame by the CPU back end", "ms", rays * 1e3 / shots.len() as f64, &[]);
    Ok(())
}
