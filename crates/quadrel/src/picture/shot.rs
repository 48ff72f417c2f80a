//! A camera and a look, made ready for one scene.

use glam::{DMat4, DVec2, DVec3};

use super::{Light, Look, Picture, Survey};
use crate::error::require;
use crate::geometry::{ClipDepth, Frustum};
use crate::mesh::DrawList;
use crate::terrain::detail::{SelectOptions, Selection, Status, Streamer};
use crate::{Aabb, Camera, Lens, MeshTree, Rect, Result, Sphere, View};

/// Each sun camera covers this many times the distance of the one before.
const SUN_STEP: f64 = 4.5;
/// The size that sun cameras claim. It is small so that they ask for little detail of their own.
const SUN_PIXELS: u32 = 128;

/// One picture of one scene, for either back end. It is cheap enough to make for each frame.
///
/// Its cameras stand in the *stretched* scene, whose points are multiplied by [`Look::stretch`].
#[derive(Clone, Debug)]
pub struct Shot {
    cameras: Vec<Camera>,
    look: Look,
    light: Light,
    shore: f64,
}

impl Shot {
    /// The most sun cameras that a shot has.
    #[doc(hidden)]
    pub const MAX_SUN_CAMERAS: usize = 3;

    /// Checks the look and the picture's size. The shot's camera is made [for the scene](Camera::for_scene).
    pub fn new(camera: Camera, look: Look, survey: &Survey) -> Result<Self> {
        look.validate()?;
        let [columns, rows] = camera.size();
        require!(
            columns.max(rows) <= Picture::MAX_SIDE,
            "a picture can have {} pixels a side, not {columns} x {rows}",
            Picture::MAX_SIDE
        );
        let bounds = look.stretched(survey.bounds, survey.up);
        require!(bounds.distance(camera.eye()) < 1e15, "the camera's eye is over 1e15 units from the scene");
        let camera = camera.for_scene(bounds);
        let (light, shore) = Light::new(&camera, &look, survey);
        let mut cameras = vec![camera];
        if look.shadows {
            cameras.extend(sun_cameras(&camera, &bounds, &light));
        }
        Ok(Self { cameras, look, light, shore })
    }

    /// The shot from a scene's [`overview`](Survey::overview), 60 degrees high.
    pub fn overview(look: Look, survey: &Survey, size: [u32; 2]) -> Result<Self> {
        let fov_degrees = 60.0;
        let [eye, target] = survey.overview(&look, fov_degrees, size);
        Self::new(Camera::new(eye, target, survey.up, Lens::Perspective { fov_degrees }, size)?, look, survey)
    }

    /// The camera that the picture is seen from.
    pub fn camera(&self) -> &Camera {
        &self.cameras[0]
    }

    /// That camera, then those that a GPU draws shadow maps with, finest first. Cull or select for
    /// each of them.
    pub fn cameras(&self) -> &[Camera] {
        &self.cameras
    }

    /// Culls a mesh for each of the [`cameras`](Self::cameras).
    pub fn cull(&self, tree: &MeshTree, lists: &mut Vec<DrawList>) {
        lists.resize_with(self.cameras.len(), DrawList::new);
        for (camera, list) in self.cameras.iter().zip(lists) {
            tree.cull(&self.view(camera), list);
        }
    }

    /// Selects a terrain's detail for the [`cameras`](Self::cameras) by [`Streamer::update`], which never
    /// waits.
    pub fn select(
        &self,
        streamer: &mut Streamer,
        options: &SelectOptions,
        selection: &mut Selection,
    ) -> Result<Status> {
        streamer.update(&self.cameras, &self.select_options(*options), selection)
    }

    /// The options with which [`select`](Self::select) asks, for a streamer's other calls.
    pub fn select_options(&self, options: SelectOptions) -> SelectOptions {
        SelectOptions { exaggeration: self.look.exaggeration, shaded_cameras: 1, ..options }
    }

    /// What a camera in the stretched scene sees of the true one.
    pub fn view(&self, camera: &Camera) -> View {
        let (stretch, eye) = (self.stretch(), camera.eye() / self.stretch());
        let matrix = camera.relative_view_projection() * DMat4::from_scale(stretch);
        let frustum =
            Frustum::from_view_projection(matrix, ClipDepth::ZeroToOne).unwrap_or(Frustum::EVERYTHING);
        let radius = camera.far() / stretch.min_element();
        View {
            reach: radius.is_finite().then_some(Sphere { centre: eye, radius }),
            ..frustum.translated(eye).into()
        }
    }

    /// How the scene is shown.
    pub fn look(&self) -> &Look {
        &self.look
    }

    /// What the exaggeration multiplies a point by.
    pub fn stretch(&self) -> DVec3 {
        self.look.stretch(self.camera().up())
    }

    /// The numbers that shading uses.
    #[doc(hidden)]
    pub fn light(&self) -> &Light {
        &self.light
    }

    /// The height, without exaggeration, that shading measures heights from.
    #[doc(hidden)]
    pub fn shore(&self) -> f64 {
        self.shore
    }
}

/// Views from the sun of ever larger balls in front of the camera.
fn sun_cameras(camera: &Camera, bounds: &Aabb, light: &Light) -> Vec<Camera> {
    let (eye, sun) = (camera.eye(), light.sun());
    let whole = Sphere { centre: bounds.centre(), radius: bounds.size().length() / 2.0 };
    let farthest = (eye.distance(whole.centre) + whole.radius).min(camera.far()).min(light.visibility());
    let farthest = stepped(farthest);
    let mut balls = Vec::new();
    for step in (0..Shot::MAX_SUN_CAMERAS as i32).rev() {
        let distance = farthest / SUN_STEP.powi(step);
        if step > 0 && distance < 1.5 * bounds.distance(eye) {
            continue;
        }
        let ahead = Sphere { centre: eye + camera.axes()[2] * (0.55 * distance), radius: 0.75 * distance };
        balls.push(if ahead.radius < whole.radius { ahead } else { whole });
        if balls.last() == Some(&whole) {
            break;
        }
    }
    if let Some(view) = around_view(camera, bounds).filter(|view| 1.5 * view.radius < balls[0].radius) {
        balls = vec![view, balls[balls.len() - 1]];
    }
    // A scene too small or too far for a camera to be made has no shadows.
    balls.iter().filter_map(|ball| sun_camera(camera, sun, ball, bounds).ok()).collect()
}

/// A ball around about all that a camera sees of a scene that fills its picture, as in a narrow view.
fn around_view(camera: &Camera, bounds: &Aabb) -> Option<Sphere> {
    let mut seen = Aabb::EMPTY;
    for corner in Rect::new(DVec2::ZERO, camera.size().map(f64::from).into()).corners() {
        let ray = camera.ray(corner);
        seen = seen.union(&Aabb::around(bounds.ray_span(&ray)?.map(|distance| ray.at(distance))));
    }
    Some(Sphere { centre: seen.centre(), radius: stepped(seen.size().length() / 2.0) })
        .filter(|ball| ball.radius > 0.0)
}

/// Rounds a length up. Coarse steps keep the size of a texel the same while the camera moves.
fn stepped(length: f64) -> f64 {
    1.25_f64.powf(length.log(1.25).ceil())
}

fn sun_camera(camera: &Camera, sun: DVec3, ball: &Sphere, bounds: &Aabb) -> Result<Camera> {
    let reach = 1.01 * sun.abs().dot(bounds.size()) / 2.0 + 0.01 * ball.radius;
    let lens = Lens::Orthographic { height: 2.04 * ball.radius, depth: 2.0 * reach };
    let at = |eye: DVec3| Camera::new(eye, eye - sun * reach, camera.up(), lens, [SUN_PIXELS; 2]);
    let level = at(bounds.centre() + sun * reach)?;
    // Moving by whole texels of any shadow map keeps the edges of shadows from crawling.
    let ([right, top, _], step) = (level.axes(), level.pixel_size(0.0));
    let offset = ball.centre - level.eye();
    let offset = (DVec2::new(offset.dot(right), offset.dot(top)) / step).round() * step;
    at(level.eye() + right * offset.x + top * offset.y)
}
