//! The small map: the scene from above, the squares that are kept, and the culling camera's view.

use anyhow::Result;
use eframe::egui::{self, Align2, Color32, Context, Pos2, Rect, Sense, Shape, Stroke, pos2, vec2};
use quadrel::glam::{DVec2, DVec3};
use quadrel::picture::{Look, Shot};
use quadrel::{Camera, Lens};
use quadrel_wgpu::Canvas;

use super::session::Session;
use super::theme;
use crate::viewer::scene::GpuScene;

const BACKDROP_PIXELS: u32 = 384;
/// Squares narrower than this many points are shown as their parent.
const LEAST_POINTS: f64 = 4.5;

/// The whole scene from straight above.
pub struct Backdrop {
    camera: Camera,
    image: egui::ColorImage,
}

pub struct Map {
    camera: Camera,
    texture: egui::TextureHandle,
}

impl Backdrop {
    /// Waits for the detail and for the GPU.
    pub fn draw(scene: &mut GpuScene, exaggeration: f64) -> Result<Self> {
        let (survey, size) = (&scene.stage.survey, [BACKDROP_PIXELS; 2]);
        // A map holds its shot's eye too, so this one is in the middle.
        let (eye, up, lens) =
            (survey.bounds().centre(), survey.up(), Lens::Perspective { fov_degrees: 60.0 });
        let camera = Camera::new(eye, eye - up.unit(), up, lens, size)?;
        let shot =
            Shot::new(camera, Look { shadows: false, exaggeration, ..Look::DEFAULT }, survey)?.map(survey)?;
        // A tile that fails to load leaves the map coarse, and is reported when the view needs it.
        let _ = scene.finish(&shot, Default::default());
        let (renderer, content) = scene.content();
        let (picture, _) = Canvas::new(renderer, size)?.picture(renderer, &shot, content, &[])?;
        let colour = |(&[red, green, blue, _], depth): (&[u8; 4], &f32)| match depth.is_nan() {
            true => Color32::TRANSPARENT,
            false => Color32::from_rgb(red, green, blue),
        };
        let pixels = picture.image.pixels.iter().zip(&picture.depths).map(colour).collect();
        Ok(Self {
            camera: *shot.camera(),
            image: egui::ColorImage::new(size.map(|side| side as usize), pixels),
        })
    }
}

impl Map {
    pub fn new(context: &Context, Backdrop { camera, image }: Backdrop) -> Self {
        Self { camera, texture: context.load_texture("map", image, egui::TextureOptions::LINEAR) }
    }

    /// The ground that the map's side spans.
    fn span(&self) -> f64 {
        self.camera.pixel_size(0.0) * f64::from(BACKDROP_PIXELS)
    }

    /// A vector of the scene on the map, as a share of its side.
    fn turned(&self, vector: DVec3) -> egui::Vec2 {
        let [right, top, _] = self.camera.axes();
        vec2((vector.dot(right) / self.span()) as f32, (-vector.dot(top) / self.span()) as f32)
    }

    fn place(&self, rect: Rect, ground: DVec2) -> Pos2 {
        rect.center() + self.turned(self.camera.up().lift(ground, 0.0) - self.camera.eye()) * rect.width()
    }
}

/// A click on the map changes its size.
pub fn show(
    context: &Context,
    session: &Session,
    is_large: &mut bool,
    [side, raised]: [f32; 2],
) -> Result<()> {
    let (map, viewport) = (&session.map, &session.viewport);
    let (culling, camera, up) = (viewport.culling_shot()?, viewport.camera()?, map.camera.up());
    theme::card(context, "map", Align2::RIGHT_BOTTOM, vec2(0.0, raised), |ui| {
        let (response, painter) = ui.allocate_painter(vec2(side, side), Sense::CLICK);
        let (rect, whole) = (response.rect, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)));
        *is_large ^= response.clicked();
        painter.image(map.texture.id(), rect, whole, Color32::from_gray(185));
        let mut squares = viewport.scene.squares(LEAST_POINTS * map.span() / f64::from(side));
        squares.sort_by_key(|square| square.is_kept);
        for square in squares {
            let (fill, line) = match square.is_kept {
                true => (theme::AMBER.gamma_multiply(0.1), theme::AMBER.gamma_multiply(0.7)),
                false => (Color32::TRANSPARENT, Color32::from_white_alpha(36)),
            };
            let corners = square.corners.map(|corner| map.place(rect, corner));
            painter.add(Shape::convex_polygon(corners.into(), fill, Stroke::new(0.7, line)));
        }
        for ends in culling.ground_outline(&viewport.scene.stage.survey) {
            painter.line_segment(ends.map(|end| map.place(rect, end)), Stroke::new(1.4, theme::RED));
        }
        // The eye stays at the map's edge while it is beyond it.
        let eye = rect.shrink(6.0).clamp(map.place(rect, up.ground(camera.eye())));
        let right = map.turned(camera.axes()[0]).normalized();
        let ahead = vec2(right.y, -right.x);
        let arrow = vec![eye + 7.0 * ahead, eye - 5.0 * ahead + 5.0 * right, eye - 5.0 * ahead - 5.0 * right];
        painter.add(Shape::convex_polygon(arrow, Color32::WHITE, Stroke::new(1.0, theme::WELL)));
    });
    Ok(())
}
