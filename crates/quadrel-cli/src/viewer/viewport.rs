//! A scene, the camera in it and the settings: all that makes a frame.

use anyhow::Result;
use quadrel::glam::DVec3;
use quadrel::picture::{Look, Shot};
use quadrel::terrain::detail::SelectOptions;
use quadrel::{Aabb, Camera, Lens};
use quadrel_wgpu::{Canvas, DrawCounts, Line, wgpu};

use super::rig::{Mode, Pose, Rig, Steering};
use super::scene::{DrawnSurface, GpuScene};
use crate::camera::CameraArgs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub look: Look,
    /// Whether a new viewport may choose the exaggeration.
    pub may_fit: bool,
    pub fov: f64,
    /// Infinite for no limit.
    pub far: f64,
    pub pixel_error: f64,
    pub cull: bool,
}

impl Settings {
    pub fn select_options(&self) -> SelectOptions {
        SelectOptions { pixel_error: self.pixel_error, cull: self.cull, ..Default::default() }
    }
}

pub struct Viewport {
    pub scene: GpuScene,
    pub rig: Rig,
    /// The camera that culls, while it is not the one that draws.
    pub frozen: Option<Camera>,
    /// The picture's columns and rows.
    pub size: [u32; 2],
    settings: Settings,
    /// The camera that it started with.
    start: CameraArgs,
    first_exaggeration: f64,
}

impl Viewport {
    pub fn new(scene: GpuScene, start: CameraArgs, mut settings: Settings) -> Result<Self> {
        if settings.may_fit {
            scene.stage.fit(&mut settings.look);
        }
        let shot = scene.stage.shot(&start, settings.look)?;
        let Aabb { min, max } = scene.stage.survey.bounds();
        let bounds = Aabb { min: min * shot.stretch(), max: max * shot.stretch() };
        let rig = Rig::new(shot.camera(), bounds, scene.eye_height());
        let first_exaggeration = settings.look.exaggeration;
        Ok(Self { scene, rig, frozen: None, size: start.size, settings, start, first_exaggeration })
    }

    /// The one that was given or fitted.
    pub fn first_exaggeration(&self) -> f64 {
        self.first_exaggeration
    }

    pub fn settings(&self) -> Settings {
        self.settings
    }

    pub fn set(&mut self, settings: Settings) {
        let factor = settings.look.exaggeration / self.settings.look.exaggeration;
        if factor != 1.0 {
            self.rig.stretch(factor);
        }
        self.settings = settings;
    }

    /// What the exaggeration multiplies a point by.
    pub fn stretch(&self) -> DVec3 {
        self.settings.look.stretch(self.scene.stage.survey.up())
    }

    /// The target is far enough ahead for a few decimals to keep the direction.
    pub fn eye_and_target(&self) -> [DVec3; 2] {
        let (pose, up) = (self.rig.pose(), self.scene.stage.survey.up());
        [pose.eye, pose.eye + pose.axes(up)[2] * self.rig.altitude().max(100.0)]
    }

    pub fn camera(&self) -> Result<Camera> {
        let ([eye, target], up) = (self.eye_and_target(), self.scene.stage.survey.up());
        let lens = Lens::Perspective { fov_degrees: self.settings.fov };
        Ok(Camera::new(eye, target, up, lens, self.size)?.with_far(self.settings.far)?)
    }

    pub fn steer(&mut self, steering: &Steering) -> Result<()> {
        let (camera, surface) =
            (self.camera()?, DrawnSurface { scene: &self.scene, stretch: self.stretch() });
        self.rig.steer(steering, &camera, &surface);
        self.settle();
        Ok(())
    }

    pub fn set_mode(&mut self, mode: Mode) {
        self.rig.set_mode(mode, &DrawnSurface { scene: &self.scene, stretch: self.stretch() });
    }

    /// Sets off for the view that it started with.
    pub fn go_home(&mut self) -> Result<()> {
        let start = CameraArgs { size: self.size, ..self.start.clone() };
        self.set_mode(Mode::Orbit);
        self.rig.travel_to(Pose::of(self.scene.stage.shot(&start, self.settings.look)?.camera()));
        Ok(())
    }

    /// Keeps the eye above the ground. Returns whether that moved it.
    pub fn settle(&mut self) -> bool {
        self.rig.settle(&DrawnSurface { scene: &self.scene, stretch: self.stretch() })
    }

    /// The shot that culls: the frozen camera's, if there is one.
    pub fn culling_shot(&self) -> Result<Shot> {
        match self.frozen {
            Some(camera) => self.shot(camera.with_far(self.settings.far)?),
            None => self.shot(self.camera()?),
        }
    }

    /// Culls or selects, and takes in the detail that has arrived.
    pub fn update(&mut self) -> Result<()> {
        // New detail can lift the eye, which then sees other nodes.
        for _ in 0..2 {
            let (shot, plumb) = (self.culling_shot()?, self.plumb()?);
            self.scene.update(&shot, plumb, self.settings.select_options())?;
            if !self.settle() {
                break;
            }
        }
        Ok(())
    }

    /// Records the picture of the last update.
    pub fn draw(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        canvas: &Canvas,
        lines: &[Line],
    ) -> Result<DrawCounts> {
        let shot = self.shot(self.camera()?)?;
        let (renderer, content) = self.scene.content();
        Ok(renderer.draw(encoder, canvas.target(), &shot, content, lines)?)
    }

    /// Shadows would need what a frozen camera has culled.
    fn shot(&self, camera: Camera) -> Result<Shot> {
        let look =
            Look { shadows: self.settings.look.shadows && self.frozen.is_none(), ..self.settings.look };
        Ok(Shot::new(camera, look, &self.scene.stage.survey)?)
    }

    /// A small view straight down through the eye. Selecting for it keeps the ground there in memory,
    /// right to a hundredth of the altitude, wherever the user looks.
    fn plumb(&self) -> Result<Camera> {
        let (up, bounds, altitude) = (self.scene.stage.survey.up(), self.rig.bounds(), self.rig.altitude());
        let [bottom, top] = [bounds.min[up.index()] - altitude, bounds.max[up.index()] + altitude];
        let [eye, target] = [top, bottom].map(|height| up.lift(up.ground(self.rig.pose().eye), height));
        let lens = Lens::Orthographic { height: altitude / 3.0, depth: top - bottom };
        Ok(Camera::new(eye, target, up, lens, [32; 2])?)
    }
}
