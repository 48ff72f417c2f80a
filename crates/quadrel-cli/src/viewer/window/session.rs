//! One input in the window: its picture, and what the cursor finds in it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use eframe::egui::{self, Color32, Context, Rect, Sense, TextureId, Ui, pos2};
use eframe::egui_wgpu::RenderState;
use quadrel::glam::DVec3;
use quadrel::{Camera, Ray};
use quadrel_io::Output;
use quadrel_io::export::write_png;
use quadrel_wgpu::{Canvas, DrawCounts, Line, wgpu};

use super::loading::Loaded;
use super::map::Map;
use super::{input, marks, print, profile};
use crate::viewer::benchmark::Benchmark;
use crate::viewer::probe::{self, Clicks, Measured, Probe};
use crate::viewer::scene::{Leaf, Wake, mapped};
use crate::viewer::viewport::{Settings, Viewport};

pub struct Session {
    pub paths: Vec<PathBuf>,
    pub viewport: Viewport,
    pub map: Map,
    pub cursor: Probe<Ray, DVec3>,
    pub clicks: Clicks,
    pub measured: Probe<Clicks, Measured>,
    pub shows_leaf: bool,
    pub leaf: Option<Leaf>,
    pub drawn: DrawCounts,
    /// Between the last two pictures that followed each other at once.
    pub frame_time: Option<Duration>,
    /// The frame thread's, for the last picture.
    pub work_time: Duration,
    state: RenderState,
    screen: Option<(Canvas, TextureId)>,
    /// What the canvas holds. While that is what is wanted, the scene is not drawn.
    shown: Option<Wanted>,
    has_news: Arc<AtomicBool>,
    /// When the last frame began, if it drew the scene and asked for another at once.
    running_since: Option<Instant>,
}

#[derive(PartialEq)]
struct Wanted {
    camera: Camera,
    frozen: Option<Camera>,
    settings: Settings,
    lines: Vec<Line>,
}

impl Session {
    pub fn new(context: &Context, state: &RenderState, loaded: Loaded) -> Self {
        let Loaded { paths, viewport, backdrop, has_news } = loaded;
        let (stage, waker) = (&viewport.scene.stage, context.clone());
        let wake: Wake = Arc::new(move || waker.request_repaint());
        Self {
            paths,
            map: Map::new(context, backdrop),
            cursor: Probe::start(stage.clone(), wake.clone(), probe::pick),
            clicks: Clicks { rays: Vec::new(), lift: viewport.scene.eye_height() },
            measured: Probe::start(stage.clone(), wake, probe::measure),
            viewport,
            shows_leaf: false,
            leaf: None,
            drawn: DrawCounts::default(),
            frame_time: None,
            work_time: Duration::ZERO,
            state: state.clone(),
            screen: None,
            shown: None,
            has_news,
            running_since: None,
        }
    }

    /// Fills the window with the picture. `last_frame_seconds` is eframe's count of its own work.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        benchmark: Option<&mut Benchmark>,
        last_frame_seconds: Option<f32>,
    ) -> Result<()> {
        let (start, context) = (Instant::now(), &ui.ctx().clone());
        let since_last = self.running_since.take().map(|last| start - last);
        let response = ui.allocate_rect(ui.max_rect(), Sense::CLICK | Sense::DRAG);
        let texture = self.fit_screen(response.rect.size() * context.pixels_per_point())?;
        ui.painter().image(
            texture,
            response.rect,
            Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)),
            Color32::WHITE,
        );

        let (has_drawn, answers) = match benchmark {
            Some(benchmark) => {
                if let Some((frame, work)) = since_last.zip(last_frame_seconds) {
                    benchmark.record(&self.viewport, self.drawn, Duration::from_secs_f32(work), frame);
                }
                if let Some((canvas, _)) = self.screen.as_ref().filter(|_| !benchmark.is_over()) {
                    self.drawn = benchmark.frame(&mut self.viewport, canvas)?;
                }
                context.request_repaint();
                (true, Ok(()))
            }
            None => {
                self.viewport.steer(&input::steering(context, &response))?;
                let answers = self.probe(context, &response);
                (self.draw(context)?, answers)
            }
        };
        marks::paint(ui.painter(), self)?;
        if self.viewport.rig.is_moving() {
            context.request_repaint();
        }
        if has_drawn {
            (self.work_time, self.frame_time) = (start.elapsed(), since_last.or(self.frame_time));
            self.running_since = context.has_requested_repaint().then_some(start);
        }
        answers.and(
            self.viewport
                .scene
                .status
                .failures
                .drain(..)
                .next()
                .map_or(Ok(()), |(load, error)| Err(error).with_context(|| format!("{load} did not load"))),
        )
    }

    /// Saves the picture, without the panels, under the first free name in the current folder.
    pub fn screenshot(&self) -> Result<PathBuf> {
        let (canvas, _) = self.screen.as_ref().context("there is no picture yet")?;
        let names = (1..).map(|number| PathBuf::from(format!("quadrel-{number:03}.png")));
        let path =
            names.into_iter().find(|path| path.symlink_metadata().is_err()).context("no name is free")?;
        let (image, mut output) = (canvas.image(&self.viewport.scene.renderer)?, Output::create(&path)?);
        output.write(|file| write_png(file, &image))?;
        output.commit()?;
        Ok(path)
    }

    /// A window of no size still gets a canvas of one pixel.
    fn fit_screen(&mut self, pixels: egui::Vec2) -> Result<TextureId> {
        let most =
            self.state.device.limits().max_texture_dimension_2d.min(quadrel::picture::Picture::MAX_SIDE);
        self.viewport.size = [pixels.x, pixels.y].map(|side| (side.round() as u32).clamp(1, most));
        if let Some((_, texture)) =
            self.screen.as_ref().filter(|screen| screen.0.size() == self.viewport.size)
        {
            return Ok(*texture);
        }
        let canvas = Canvas::new(&self.viewport.scene.renderer, self.viewport.size)?;
        self.free_screen();
        let filter = wgpu::FilterMode::Nearest;
        let texture =
            self.state.renderer.write().register_native_texture(&self.state.device, canvas.colour(), filter);
        (self.screen, self.shown) = (Some((canvas, texture)), None);
        Ok(texture)
    }

    fn free_screen(&mut self) {
        if let Some((_, texture)) = self.screen.take() {
            self.state.renderer.write().free_texture(&texture);
        }
    }

    /// Asks what is under the cursor and between the clicks, and takes in the answers.
    fn probe(&mut self, context: &Context, response: &egui::Response) -> Result<()> {
        let (camera, stretch) = (self.viewport.camera()?, self.viewport.stretch());
        let ray = |place| mapped(&camera.ray(input::pixel(context, place)), |point| point / stretch);
        if let Some(place) = response.interact_pointer_pos().filter(|_| response.clicked()) {
            // A third click starts anew, and so does one after a click on the sky.
            if self.clicks.rays.len() == 2 || !self.viewport.scene.is_hit(&ray(place)) {
                self.clicks.rays.clear();
                self.measured.ask(None);
            }
            self.clicks.rays.extend(Some(ray(place)).filter(|ray| self.viewport.scene.is_hit(ray)));
        }
        self.cursor.ask(response.hover_pos().map(ray));
        self.measured.ask((!self.clicks.rays.is_empty()).then(|| self.clicks.clone()));
        self.cursor.receive()?;
        if self.measured.receive()?
            && let Some(Measured::Line(line)) = self.measured.answer()
            && !context.egui_is_using_pointer()
        {
            print(&profile::summary(&self.viewport.scene, line));
        }
        Ok(())
    }

    /// Draws the scene if anything has changed, and returns whether it did.
    fn draw(&mut self, context: &Context) -> Result<bool> {
        let has_news =
            self.has_news.swap(false, Ordering::AcqRel) || self.viewport.scene.status.retry_in.is_some();
        let wanted = self.wanted()?;
        if !has_news && self.shown.as_ref() == Some(&wanted) {
            return Ok(false);
        }
        self.viewport.update()?;
        self.viewport
            .scene
            .status
            .retry_in
            .into_iter()
            .for_each(|delay| context.request_repaint_after(delay));
        let wanted = self.wanted()?;
        let (canvas, _) = self.screen.as_ref().context("there is no picture yet")?;
        let mut encoder = self.state.device.create_command_encoder(&Default::default());
        self.drawn = self.viewport.draw(&mut encoder, canvas, &wanted.lines)?;
        self.state.queue.submit([encoder.finish()]);
        self.shown = Some(wanted);
        Ok(true)
    }

    fn wanted(&mut self) -> Result<Wanted> {
        let viewport = &self.viewport;
        self.leaf =
            self.cursor.answer().filter(|_| self.shows_leaf).and_then(|&point| viewport.scene.leaf_at(point));
        let lines = marks::lines(self);
        Ok(Wanted {
            camera: viewport.camera()?,
            frozen: viewport.frozen,
            settings: viewport.settings(),
            lines,
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.free_screen();
    }
}
