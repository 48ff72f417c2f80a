//! The view from above that shows what a camera keeps.

use glam::{DVec2, Vec3};
use rayon::prelude::*;

use super::cast::Footprint;
use super::colour::{decode, encode, hex};
use super::{Look, Overlay, Picture, QuadMap, Shot, Survey};
use crate::{Aabb, Camera, Lens, Result};

/// The share of the picture's width or height that the map fills.
const FILL: f64 = 0.94;
/// Squares narrower than this many pixels are shown as their parent.
const LEAST_PIXELS: f64 = 5.0;
const KEPT: u32 = 0x1458e6;
const CAMERA: u32 = 0xe5261f;

impl Shot {
    /// The shot from straight above that holds the whole scene and this shot's eye. Draw it with
    /// either back end, and give the picture to [`mark_map`](Self::mark_map).
    pub fn map(&self, survey: &Survey) -> Result<Self> {
        let (up, size) = (survey.up, self.camera().size());
        let scene = self.look().stretched(survey.bounds, up);
        // An eye that is far outside would leave no room for the scene.
        let margin = scene.size().max_element().max(1e-6);
        let eye = self.camera().eye().clamp(scene.min - margin, scene.max + margin);
        let ground = scene.union(&Aabb::new(eye, eye)).ground(up);
        let height =
            ground.size().y.max(ground.size().x * f64::from(size[1]) / f64::from(size[0])).max(margin / 1e3);
        let [bottom, top] = [scene.min, scene.max].map(|corner| corner[up.index()]);
        let lens = Lens::Orthographic { height: height / FILL, depth: top - bottom + margin / 50.0 };
        let [eye, target] = [top + margin / 100.0, bottom].map(|height| up.lift(ground.centre(), height));
        let overlay = self.look().overlay.filter(|&overlay| overlay == Overlay::Wireframe);
        // Maps are lit from the top left, or valleys look like ridges.
        let look = Look {
            sun_azimuth_degrees: 315.0,
            sun_elevation_degrees: 45.0,
            haze: 0.0,
            overlay,
            ..*self.look()
        };
        Self::new(Camera::new(eye, target, up, lens, size)?, look, survey)
    }

    /// The lines on the ground that outline what this shot's camera sees.
    pub fn ground_outline(&self, survey: &Survey) -> Vec<[DVec2; 2]> {
        outline(self.camera(), &self.look().stretched(survey.bounds, survey.up))
    }

    /// Draws the squares over the picture of this map, dims those that are not kept, and outlines
    /// what the camera sees of the ground.
    pub fn mark_map(&self, picture: &mut Picture, quads: &QuadMap, camera: &Camera, survey: &Survey) {
        let (map, up, light) = (self.camera(), survey.up, self.light());
        let (pixel_size, columns) = (map.pixel_size(0.0), picture.image.columns as usize);
        let scene = self.look().stretched(survey.bounds, up);
        let (eye, outline) = (up.ground(camera.eye()), outline(camera, &scene));
        let footprint = Footprint([0, 1].map(|k| map.axes()[k] * pixel_size));
        picture.image.pixels.par_iter_mut().zip(&picture.depths).enumerate().for_each(
            |(i, (pixel, depth))| {
                let point = map.ray(DVec2::new((i % columns) as f64, (i / columns) as f64) + 0.5).origin;
                let (place, mut colour) = (up.ground(point), decode(*pixel).truncate());
                if scene.ground(up).contains(place) && quads.covers(point) {
                    let square = quads.find(point, LEAST_PIXELS * pixel_size);
                    let border = quads.border(&square, &footprint, light);
                    let grey = Vec3::splat(colour.element_sum() / 3.0);
                    colour = match (square.kept, depth.is_nan()) {
                        (Some(_), _) => colour.lerp(hex(KEPT), border),
                        (None, false) => (colour.lerp(grey, 0.6) * 0.4).lerp(Vec3::splat(0.6), 0.5 * border),
                        (None, true) => colour.lerp(Vec3::splat(0.6), 0.5 * border),
                    };
                }
                let to_line = outline
                    .iter()
                    .map(|&ends| distance_to_segment(place, ends))
                    .fold(f64::INFINITY, f64::min);
                let cover =
                    (1.6 - to_line / pixel_size).max(5.0 - place.distance(eye) / pixel_size).clamp(0.0, 1.0);
                *pixel = encode(colour.lerp(hex(CAMERA), cover as f32));
            },
        );
    }
}

/// The four edges of a camera's view, and the line where its sides meet the scene's floor or the view
/// distance, projected on the ground.
fn outline(camera: &Camera, scene: &Aabb) -> Vec<[DVec2; 2]> {
    /// Pieces along each side, since the view distance is round.
    const STEPS: usize = 8;
    let (up, size) = (camera.up(), DVec2::from(camera.size().map(f64::from)));
    let beyond = 100.0 * (scene.distance(camera.eye()) + scene.size().length());
    let corners = [DVec2::ZERO, DVec2::X, DVec2::ONE, DVec2::Y];
    let rays: [_; 4 * STEPS] = std::array::from_fn(|k| {
        let (side, share) = (k / STEPS, (k % STEPS) as f64 / STEPS as f64);
        let ray = camera.ray(corners[side].lerp(corners[(side + 1) % 4], share) * size);
        let to_floor = (scene.min - ray.origin)[up.index()] / ray.direction[up.index()];
        let reach = if to_floor > 0.0 { to_floor } else { f64::INFINITY }.min(ray.max_distance);
        ([ray.origin, ray.at(reach.min(beyond))].map(|end| up.ground(end)), reach < beyond)
    });
    let joins = (0..rays.len()).map(|k| (rays[k], rays[(k + 1) % rays.len()])).filter(|(a, b)| a.1 && b.1);
    joins.map(|(a, b)| [a.0[1], b.0[1]]).chain(rays.iter().step_by(STEPS).map(|ray| ray.0)).collect()
}

fn distance_to_segment(place: DVec2, [from, to]: [DVec2; 2]) -> f64 {
    let share = (place - from).dot(to - from) / from.distance_squared(to).max(f64::MIN_POSITIVE);
    place.distance(from.lerp(to, share.clamp(0.0, 1.0)))
}
