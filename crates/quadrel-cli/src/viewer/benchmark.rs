//! `quadrel view --benchmark`: a fixed flight, and what its frames took.

use std::f64::consts::PI;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quadrel::glam::DVec3;
use quadrel_wgpu::{Canvas, DrawCounts, Gpu, wgpu};
use serde_json::{Value, json};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::rig::Pose;
use super::scene::GpuScene;
use super::viewport::{Settings, Viewport};
use super::{Args, NO_ADAPTER};
use crate::quiet::quietly;
use crate::stage::Stage;

/// Each takes two of a query set's 4096 timestamps.
pub const MOST_FRAMES: u32 = 2000;
/// Off-screen frames come no faster, so that loads have the time that a display would give them.
const FRAME_INTERVAL: Duration = Duration::from_micros(16_667);
const MIB: f64 = (1 << 20) as f64;

pub struct Benchmark {
    gpu: Gpu,
    frames: u32,
    /// Where the flight is, at height zero.
    place: DVec3,
    timestamps: Option<wgpu::QuerySet>,
    samples: Vec<Sample>,
    system: System,
    first_cpu_ms: u64,
    /// The frame thread's CPU time when the last frame was recorded.
    thread_time: Option<Duration>,
}

struct Sample {
    frame_ms: f64,
    work_ms: f64,
    work_cpu_ms: Option<f64>,
    triangles: f64,
    pixel_error: f64,
    data_bytes: u64,
    resident_bytes: u64,
    /// The whole process's, since it started.
    cpu_ms: u64,
}

pub fn run_off_screen(args: &Args, settings: Settings, memory: u64) -> Result<()> {
    let gpu = quietly(Gpu::open).context(NO_ADAPTER)?;
    let scene = GpuScene::new(&gpu, Stage::open(&args.input, memory)?, None)?;
    let mut viewport = Viewport::new(scene, args.camera.clone(), settings)?;
    let canvas = Canvas::new(&viewport.scene.renderer, viewport.size)?;
    // The first picture compiles the shaders.
    viewport.scene.finish(&viewport.culling_shot()?, settings.select_options())?;
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    viewport.draw(&mut encoder, &canvas, &[])?;
    gpu.queue.submit([encoder.finish()]);
    gpu.device.poll(wgpu::PollType::wait_indefinitely())?;

    let mut benchmark = Benchmark::new(&gpu, &viewport, args.frames);
    while !benchmark.is_over() {
        let start = Instant::now();
        let drawn = benchmark.frame(&mut viewport, &canvas)?;
        let work = start.elapsed();
        gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
        benchmark.record(&viewport, drawn, work, start.elapsed());
        std::thread::sleep(FRAME_INTERVAL.saturating_sub(start.elapsed()));
    }
    benchmark.report(&viewport, memory, args.json)
}

impl Benchmark {
    pub fn new(gpu: &Gpu, viewport: &Viewport, frames: u32) -> Self {
        let (up, bounds) = (viewport.scene.stage.survey.up(), viewport.rig.bounds());
        let has_clock = gpu.device.features().contains(Gpu::TIMESTAMPS);
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 * frames };
        let mut system = System::new();
        Self {
            gpu: gpu.clone(),
            frames,
            place: up.lift(up.ground(bounds.centre() - 0.15 * bounds.size()), 0.0),
            timestamps: has_clock.then(|| gpu.device.create_query_set(&descriptor)),
            samples: Vec::new(),
            first_cpu_ms: process_use(&mut system)[1],
            system,
            thread_time: thread_time(),
        }
    }

    pub fn is_over(&self) -> bool {
        self.samples.len() >= self.frames as usize
    }

    /// Moves on, and submits the frame.
    pub fn frame(&mut self, viewport: &mut Viewport, canvas: &Canvas) -> Result<DrawCounts> {
        self.fly(viewport);
        viewport.update()?;
        if let Some((_, error)) = viewport.scene.status.failures.pop() {
            return Err(error.into());
        }
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let first = 2 * self.samples.len() as u32;
        self.timestamps.iter().for_each(|set| encoder.write_timestamp(set, first));
        let drawn = viewport.draw(&mut encoder, canvas, &[])?;
        self.timestamps.iter().for_each(|set| encoder.write_timestamp(set, first + 1));
        self.gpu.queue.submit([encoder.finish()]);
        Ok(drawn)
    }

    /// Dives from a fifth of the scene's width to 30 eye heights and climbs again, in a wide turn.
    fn fly(&mut self, viewport: &mut Viewport) {
        let (up, done) =
            (viewport.scene.stage.survey.up(), self.samples.len() as f64 / f64::from(self.frames));
        let width = up.ground(viewport.rig.bounds().size()).min_element().max(1.0);
        let (high, depth) = (width / 5.0, (PI * done).sin());
        let altitude = high * (30.0 * viewport.scene.eye_height() / high).min(0.25).powf(depth);
        let eye = self.place + up.unit() * (viewport.rig.ground() + altitude);
        let pose = Pose { eye, heading: 0.3 + PI * done, pitch: (25.0 * depth - 35.0).to_radians() };
        viewport.rig.place(pose);
        viewport.settle();
        self.place += pose.axes(up)[1] * (4.0 * altitude + width / 8.0) / f64::from(self.frames);
    }

    /// `work` is the frame thread's part of `frame`.
    pub fn record(&mut self, viewport: &Viewport, drawn: DrawCounts, work: Duration, frame: Duration) {
        let work_cpu = thread_time().zip(self.thread_time).map(|(now, before)| now - before);
        let ([resident_bytes, cpu_ms], readings) = (process_use(&mut self.system), viewport.scene.readings());
        self.samples.push(Sample {
            frame_ms: frame.as_secs_f64() * 1e3,
            work_ms: work.as_secs_f64() * 1e3,
            work_cpu_ms: work_cpu.map(|time| time.as_secs_f64() * 1e3),
            triangles: drawn.triangles as f64,
            pixel_error: readings.pixel_error.unwrap_or(0.0),
            data_bytes: readings.bytes,
            resident_bytes,
            cpu_ms,
        });
        self.thread_time = thread_time();
    }

    pub fn report(&self, viewport: &Viewport, memory: u64, as_json: bool) -> Result<()> {
        let of = |figure: fn(&Sample) -> f64| spread(self.samples.iter().map(figure).collect());
        let most = |figure: fn(&Sample) -> u64| self.samples.iter().map(figure).max().unwrap_or(0);
        let cpu_ms = most(|sample| sample.cpu_ms).saturating_sub(self.first_cpu_ms);
        let report = json!({
            "adapter": self.gpu.adapter.name,
            "size": viewport.size,
            "frames": self.frames,
            "frame_ms": of(|sample| sample.frame_ms),
            "frame_thread_ms": of(|sample| sample.work_ms),
            "frame_thread_cpu_ms": self.samples.iter().map(|sample| sample.work_cpu_ms).collect::<Option<_>>().map(spread),
            "gpu_ms": self.gpu_times()?.map(spread),
            "triangles": of(|sample| sample.triangles),
            "pixel_error": of(|sample| sample.pixel_error),
            "cpu_ms_a_frame": cpu_ms as f64 / f64::from(self.frames),
            "tile_loads": viewport.scene.readings().tile_loads,
            "peak_data_mib": most(|sample| sample.data_bytes) as f64 / MIB,
            "budget_mib": memory as f64 / MIB,
            "peak_resident_mib": most(|sample| sample.resident_bytes) as f64 / MIB,
        });
        let text = if as_json { report.to_string() } else { table(&report) };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }

    /// Each frame's milliseconds on the GPU, if it has a clock.
    fn gpu_times(&self) -> Result<Option<Vec<f64>>> {
        use wgpu::BufferUsages as Usages;
        let (Some(set), Gpu { device, queue, .. }) = (&self.timestamps, &self.gpu) else { return Ok(None) };
        let size = 16 * u64::from(self.frames);
        let [resolved, readable] =
            [Usages::QUERY_RESOLVE | Usages::COPY_SRC, Usages::COPY_DST | Usages::MAP_READ].map(|usage| {
                device.create_buffer(&wgpu::BufferDescriptor {
                    label: None,
                    size,
                    usage,
                    mapped_at_creation: false,
                })
            });
        let mut encoder = device.create_command_encoder(&Default::default());
        encoder.resolve_query_set(set, 0..2 * self.frames, &resolved, 0);
        encoder.copy_buffer_to_buffer(&resolved, 0, &readable, 0, size);
        queue.submit([encoder.finish()]);
        readable.map_async(wgpu::MapMode::Read, .., drop);
        device.poll(wgpu::PollType::wait_indefinitely())?;
        let bytes = readable.get_mapped_range(..)?;
        let ticks = Vec::from_iter(bytes.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)));
        let tick_ms = f64::from(queue.get_timestamp_period()) / 1e6;
        Ok(Some(ticks.chunks(2).map(|pair| pair[1].saturating_sub(pair[0]) as f64 * tick_ms).collect()))
    }
}

/// This process's resident bytes and CPU milliseconds.
fn process_use(system: &mut System) -> [u64; 2] {
    let id = sysinfo::Pid::from_u32(std::process::id());
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
    system.process(id).map_or([0; 2], |process| [process.memory(), process.accumulated_cpu_time()])
}

/// The CPU time of this thread so far, where the system tells it.
fn thread_time() -> Option<Duration> {
    #[cfg(unix)]
    // SAFETY: a `timespec` is plain integers, and the call only fills it.
    return unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) == 0)
            .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    };
    #[cfg(not(unix))]
    None
}

fn spread(mut values: Vec<f64>) -> Value {
    values.sort_by(f64::total_cmp);
    let rank = |percent: usize| values[(values.len() * percent).div_ceil(100) - 1];
    json!({ "median": rank(50), "p99": rank(99), "max": rank(100) })
}

fn table(report: &Value) -> String {
    let number = |value: &Value, decimals: usize| match value.as_f64() {
        // A coarse node that holds the eye has no bound in pixels to speak of.
        Some(number) if number >= 1e8 => format!("{number:.0e}"),
        Some(number) => format!("{number:.decimals$}"),
        None => "-".into(),
    };
    let (size, adapter) = (&report["size"], report["adapter"].as_str().unwrap_or_default());
    let mut lines = vec![
        format!("{} frames of {} x {} on {adapter}", report["frames"], size[0], size[1]),
        format!("{:24}{:>12}{:>12}{:>12}", "", "median", "99th", "most"),
    ];
    for (name, key, decimals) in [
        ("frame, ms", "frame_ms", 2),
        ("frame thread's work, ms", "frame_thread_ms", 2),
        ("its CPU time, ms", "frame_thread_cpu_ms", 2),
        ("GPU, ms", "gpu_ms", 2),
        ("triangles", "triangles", 0),
        ("pixel error", "pixel_error", 2),
    ] {
        let [median, p99, most] = ["median", "p99", "max"].map(|rank| number(&report[key][rank], decimals));
        lines.push(format!("{name:24} {median:>11} {p99:>11} {most:>11}"));
    }
    let [cpu, data, budget, resident] =
        ["cpu_ms_a_frame", "peak_data_mib", "budget_mib", "peak_resident_mib"]
            .map(|key| number(&report[key], 1));
    lines.push(format!("CPU time a frame, all threads: {cpu} ms; tiles read: {}", report["tile_loads"]));
    lines.push(format!(
        "peak memory: {data} MiB of data in a budget of {budget} MiB; {resident} MiB resident"
    ));
    lines.join("\n")
}
