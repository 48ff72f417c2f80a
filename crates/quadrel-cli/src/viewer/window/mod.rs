//! The window: opening it, and what goes into each of its frames.

mod controls;
mod input;
mod layout;
mod loading;
mod map;
mod marks;
mod profile;
mod readouts;
mod session;
mod theme;

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow};
use eframe::egui::{self, Context, Ui, ViewportCommand};
use eframe::egui_wgpu::{RenderState, WgpuSetupCreateNew};
use quadrel_wgpu::Gpu;

use self::input::Action;
use self::layout::{Layout, Wishes};
use self::loading::Loading;
use self::session::Session;
use super::benchmark::Benchmark;
use super::probe::Measured;
use super::rig::Pose;
use super::viewport::Settings;
use super::{Args, NO_ADAPTER, command};
use crate::camera::CameraArgs;
use crate::input::Input;
use crate::note;

/// No window could be opened, for the reason given.
#[derive(Debug)]
pub struct NoDisplay(String);

impl fmt::Display for NoDisplay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "no window can be opened ({}): the viewer needs a display, and under X11 libxkbcommon-x11; \
            `quadrel render` draws pictures without one",
            self.0
        )
    }
}

impl std::error::Error for NoDisplay {}

pub fn run(args: Args, settings: Settings, memory: u64) -> Result<()> {
    let size = args.camera.size.map(|side| side.min(8192) as f32);
    let mut options = eframe::NativeOptions {
        viewport: egui::ViewportBuilder::default().with_inner_size(size).with_drag_and_drop(true),
        ..Default::default()
    };
    let device_descriptor = Arc::new(Gpu::descriptor);
    options.wgpu_options.wgpu_setup =
        WgpuSetupCreateNew { device_descriptor, ..WgpuSetupCreateNew::without_display_handle() }.into();
    let (failure, failures) = mpsc::channel();
    // winit panics if a library that it loads is missing, which is for the user to mend.
    panic::set_hook(Box::new(|_| {}));
    let create: eframe::AppCreator = Box::new(|creation| {
        drop(panic::take_hook());
        let state = creation.wgpu_render_state.clone().ok_or(NO_ADAPTER)?;
        Ok(Box::new(App::new(&creation.egui_ctx, state, args, settings, memory, failure)))
    });
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| eframe::run_native("quadrel", options, create)));
    drop(panic::take_hook());
    match outcome {
        Ok(Ok(())) => failures.try_recv().map_or(Ok(()), Err),
        Ok(Err(eframe::Error::Wgpu(error))) => Err(anyhow!("{NO_ADAPTER} ({error})")),
        Ok(Err(error)) => {
            // winit puts the place in its own source before the cause.
            Err(NoDisplay(error.to_string().rsplit(": ").next().unwrap_or_default().into()).into())
        }
        Err(payload) => match payload.downcast::<String>() {
            Ok(text) if text.contains(".so") => Err(NoDisplay(*text).into()),
            Ok(text) => Err(anyhow!("the window failed: {text}")),
            Err(_) => Err(anyhow!("the window failed")),
        },
    }
}

/// What is shown around the picture.
struct Chrome {
    is_hidden: bool,
    has_large_map: bool,
    /// The text of the prompt for a file, while that is open.
    prompt: Option<String>,
    message: Option<Message>,
}

impl Chrome {
    /// Adds to `actions` what the panels' buttons ask for.
    fn show_panels(
        &mut self,
        context: &Context,
        session: &mut Session,
        memory: u64,
        actions: &mut Vec<Action>,
    ) -> Result<()> {
        if self.is_hidden {
            return Ok(());
        }
        let profile = matches!(session.measured.answer(), Some(Measured::Line(_)));
        let (bar, settings) = (readouts::bar(context, session), session.viewport.settings());
        let layout = Layout::new(
            context.content_rect().size(),
            bar,
            Wishes { profile, large_map: self.has_large_map },
        );
        if let Some(most_height) = layout.controls {
            controls::show(context, session, most_height, actions);
        }
        // This frame's picture has been drawn.
        if session.viewport.settings() != settings {
            context.request_repaint();
        }
        if layout.figures {
            readouts::figures(context, session, memory);
        }
        if let Some(place) = layout.profile {
            profile::show(context, session, place, bar);
        }
        layout.map.map_or(Ok(()), |place| map::show(context, session, &mut self.has_large_map, place))
    }
}

struct Message {
    text: String,
    /// When it goes, on egui's clock. An error stays until it is dismissed.
    until: Option<f64>,
}

struct App {
    args: Args,
    memory: u64,
    gpu: Gpu,
    state: RenderState,
    session: Option<Session>,
    loading: Option<Loading>,
    /// What was dropped or typed last, until no other file is being opened.
    next: Option<Vec<PathBuf>>,
    benchmark: Option<Benchmark>,
    chrome: Chrome,
    /// The options that the input on screen was read with.
    reading_options: Vec<String>,
    /// What the GPU complains of, from any thread.
    gpu_errors: mpsc::Receiver<String>,
    /// Takes the error that ends the command.
    failure: mpsc::Sender<anyhow::Error>,
    has_ended: bool,
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, frame: &mut eframe::Frame) {
        if self.has_ended {
            return;
        }
        match self.show(ui, frame.info().cpu_usage) {
            Ok(()) => {}
            // With nothing to go back to, the command fails as any other would.
            Err(error) if self.session.is_none() || self.args.benchmark => {
                let _ = self.failure.send(error);
                self.end(ui.ctx());
            }
            Err(error) => {
                let text = format!("{error:#}");
                if self.chrome.message.as_ref().is_none_or(|message| message.text != text) {
                    note(&text);
                    self.chrome.message = Some(Message { text, until: None });
                    ui.ctx().request_repaint();
                }
            }
        }
        let has_error = self.chrome.message.as_ref().is_some_and(|message| message.until.is_none());
        if has_error || !self.chrome.is_hidden {
            readouts::message(ui.ctx(), &mut self.chrome.message);
        }
    }
}

impl App {
    fn new(
        context: &Context,
        state: RenderState,
        args: Args,
        settings: Settings,
        memory: u64,
        failure: mpsc::Sender<anyhow::Error>,
    ) -> Self {
        theme::apply(context);
        let gpu = Gpu {
            device: state.device.clone(),
            queue: state.queue.clone(),
            adapter: state.adapter.get_info(),
        };
        let (complain, gpu_errors) = mpsc::channel();
        let lost = failure.clone();
        let closer = context.clone();
        gpu.device.on_uncaptured_error(Arc::new(move |error| {
            let text = format!("the GPU failed: {error}");
            // A resize that meets the loading thread's work is put off, and made once the surface is outdated.
            if !text.contains("before reconfiguring the Surface") {
                _ = complain.send(text);
            }
        }));
        gpu.device.set_device_lost_callback(move |reason, text| {
            if reason != quadrel_wgpu::wgpu::DeviceLostReason::Destroyed {
                let _ = lost.send(anyhow!("the GPU was lost: {text}"));
                closer.send_viewport_cmd(ViewportCommand::Close);
            }
        });
        Self {
            loading: Some(Loading::start(
                context,
                &gpu,
                args.input.clone(),
                args.camera.clone(),
                settings,
                memory,
            )),
            chrome: Chrome { is_hidden: false, has_large_map: args.map, prompt: None, message: None },
            reading_options: command::reading_options(),
            session: None,
            next: None,
            benchmark: None,
            has_ended: false,
            args,
            memory,
            gpu,
            state,
            gpu_errors,
            failure,
        }
    }

    fn end(&mut self, context: &Context) {
        self.has_ended = true;
        context.send_viewport_cmd(ViewportCommand::Close);
    }

    /// A step that fails does not keep the later ones off the screen.
    fn show(&mut self, ui: &mut Ui, last_frame_seconds: Option<f32>) -> Result<()> {
        let context = &ui.ctx().clone();
        let mut outcomes = vec![self.receive(context)];
        let mut actions = input::actions(context);
        if let Some(session) = &mut self.session {
            outcomes.push(session.show(ui, self.benchmark.as_mut(), last_frame_seconds));
            outcomes.push(self.chrome.show_panels(context, session, self.memory, &mut actions));
            outcomes.extend(self.gpu_errors.try_iter().map(|text| Err(anyhow!(text))));
            if let Some(benchmark) = self.benchmark.take_if(|benchmark| benchmark.is_over()) {
                outcomes.push(benchmark.report(&session.viewport, self.memory, self.args.json));
                self.end(context);
            }
        }
        actions.extend(controls::prompt(context, &mut self.chrome.prompt));
        if !self.args.benchmark && !actions.is_empty() {
            outcomes.extend(actions.into_iter().map(|action| self.act(context, action)));
            context.request_repaint();
        }
        self.open_next(context);
        if let Some(loading) = &self.loading {
            loading.show(context, self.chrome.prompt.is_some());
        }
        outcomes.into_iter().collect()
    }

    /// Puts a scene that has loaded in the place of the last one.
    fn receive(&mut self, context: &Context) -> Result<()> {
        let Some(outcome) = self.loading.as_ref().and_then(Loading::outcome) else { return Ok(()) };
        self.loading = None;
        let loaded = outcome?;
        context.send_viewport_cmd(ViewportCommand::Title(format!(
            "{} - quadrel",
            loading::title(&loaded.paths)
        )));
        self.benchmark =
            self.args.benchmark.then(|| Benchmark::new(&self.gpu, &loaded.viewport, self.args.frames));
        if self.session.replace(Session::new(context, &self.state, loaded)).is_some() {
            self.reading_options.clear();
            self.chrome.message = None;
        }
        Ok(())
    }

    fn act(&mut self, context: &Context, action: Action) -> Result<()> {
        let mut say = |text: String| {
            self.chrome.message =
                Some(Message { text, until: Some(context.input(|input| input.time) + 3.0) });
        };
        match (action, &mut self.session) {
            (Action::Open(paths), _) => self.next = Some(paths),
            (Action::Prompt, _) => self.chrome.prompt = Some(String::new()),
            (_, None) => {}
            (Action::Screenshot, Some(session)) => say(format!("Saved {}", session.screenshot()?.display())),
            (Action::CopyView, Some(session)) => {
                let command =
                    command::render_command(&session.viewport, &session.paths, &self.reading_options)?;
                print(&command);
                context.copy_text(command);
                say("Copied the render command for this view".into());
            }
            (Action::Hide, _) => self.chrome.is_hidden ^= true,
            (Action::Map, _) => self.chrome.has_large_map ^= true,
            (Action::Clear, Some(session)) => {
                self.chrome.message = None;
                session.clicks.rays.clear();
            }
            (Action::Leaf, Some(session)) => session.shows_leaf ^= true,
            (Action::Mode(mode), Some(Session { viewport, .. })) => viewport.set_mode(mode),
            (Action::Home, Some(Session { viewport, .. })) => viewport.go_home()?,
            (Action::North, Some(Session { viewport, .. })) => {
                viewport.rig.travel_to(Pose { heading: 0.0, ..viewport.rig.pose() });
            }
            (Action::Overlay, Some(Session { viewport, .. })) => controls::next_overlay(viewport),
            (Action::Freeze, Some(Session { viewport, .. })) => {
                viewport.frozen = viewport.frozen.is_none().then(|| viewport.camera()).transpose()?;
            }
        }
        Ok(())
    }

    /// The command line's ways of reading and its distances were for another file, and are left behind.
    fn open_next(&mut self, context: &Context) {
        let (None, Some(Session { viewport, .. })) = (&self.loading, &self.session) else { return };
        let Some(paths) = self.next.take() else { return };
        let mut input = Input::default();
        input.paths = paths;
        let mut settings = Settings { far: f64::INFINITY, may_fit: true, ..viewport.settings() };
        settings.look.exaggeration = 1.0;
        let camera =
            CameraArgs { eye: None, target: None, far: None, size: viewport.size, ..self.args.camera };
        self.loading = Some(Loading::start(context, &self.gpu, input, camera, settings, self.memory));
    }
}

/// A result also goes to standard output. The window stays useful if nobody reads that.
fn print(line: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stdout(), format!("{line}\n").as_bytes());
}
