//! Opening an input on another thread.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use eframe::egui::{self, Align2, Context};
use quadrel_wgpu::Gpu;

use super::map::Backdrop;
use super::theme;
use crate::camera::CameraArgs;
use crate::input::Input;
use crate::progress;
use crate::stage::Stage;
use crate::viewer::scene::GpuScene;
use crate::viewer::viewport::{Settings, Viewport};

pub struct Loading {
    title: String,
    started: Instant,
    step: Arc<Mutex<&'static str>>,
    outcome: mpsc::Receiver<Result<Loaded>>,
}

pub struct Loaded {
    pub paths: Vec<PathBuf>,
    pub viewport: Viewport,
    pub backdrop: Backdrop,
    /// Set when detail has arrived.
    pub has_news: Arc<AtomicBool>,
}

impl Loading {
    pub fn start(
        context: &Context,
        gpu: &Gpu,
        input: Input,
        camera: CameraArgs,
        settings: Settings,
        memory: u64,
    ) -> Self {
        let (sender, outcome) = mpsc::channel();
        let loading = Self {
            title: title(&input.paths),
            started: Instant::now(),
            step: Arc::new("reading".into()),
            outcome,
        };
        let (context, gpu, step) = (context.clone(), gpu.clone(), loading.step.clone());
        let load = move || {
            let begin = |name| *step.lock().expect("nothing panics under the lock") = name;
            let stage = Stage::open(&input, memory)?;
            begin("preparing detail");
            let has_news = Arc::new(AtomicBool::new(true));
            let flag = has_news.clone();
            let wake = move || {
                flag.store(true, Ordering::Release);
                context.request_repaint();
            };
            let scene = GpuScene::new(&gpu, stage, Some(Arc::new(wake)))?;
            let mut viewport = Viewport::new(scene, camera, settings)?;
            begin("drawing the map");
            let exaggeration = viewport.settings().look.exaggeration;
            let backdrop = Backdrop::draw(&mut viewport.scene, exaggeration)?;
            Ok(Loaded { viewport, paths: input.paths, backdrop, has_news })
        };
        std::thread::spawn(move || drop(sender.send(load())));
        loading
    }

    pub fn outcome(&self) -> Option<Result<Loaded>> {
        match self.outcome.try_recv() {
            Ok(outcome) => Some(outcome),
            Err(mpsc::TryRecvError::Empty) => None,
            Err(mpsc::TryRecvError::Disconnected) => Some(Err(anyhow!("{} could not be opened", self.title))),
        }
    }

    /// Also keeps frames coming, so that the outcome is seen.
    pub fn show(&self, context: &Context, is_covered: bool) {
        context.request_repaint_after(Duration::from_millis(100));
        if is_covered {
            return;
        }
        let (seconds, counted) = (self.started.elapsed().as_secs_f32(), progress::current());
        let step =
            counted.map_or(*self.step.lock().expect("nothing panics under the lock"), |(step, _)| step);
        theme::card(context, "loading", Align2::CENTER_CENTER, egui::Vec2::ZERO, |ui| {
            ui.set_width(280.0);
            ui.add(egui::Label::new(egui::RichText::new(&self.title).strong().size(16.0)).truncate());
            // Where nothing counts its work, a block runs to and fro.
            let start = 0.4 - 0.4 * (2.0 * seconds).cos();
            theme::bar(ui, counted.map_or([start, start + 0.2], |(_, done)| [0.0, done as f32]));
            let share = counted.map_or(String::new(), |(_, done)| format!(", {:.0}%", 100.0 * done));
            ui.weak(format!("{step}{share}, {seconds:.0} s"));
        });
    }
}

pub fn title(paths: &[PathBuf]) -> String {
    match paths {
        [] => "Landscape".into(),
        [path] => path.file_name().unwrap_or(path.as_os_str()).display().to_string(),
        _ => format!("{} files", paths.len()),
    }
}
