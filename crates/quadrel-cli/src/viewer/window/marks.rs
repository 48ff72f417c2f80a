//! What is drawn into the scene to explain it: the frozen view, the leaf, and a measurement.

use anyhow::Result;
use eframe::egui::{Color32, Painter, Stroke, pos2};
use quadrel::Camera;
use quadrel::glam::{DVec2, DVec3};
use quadrel_wgpu::Line;

use super::session::Session;
use super::theme;
use crate::viewer::probe::Measured;

pub fn lines(session: &Session) -> Vec<Line> {
    let (viewport, mut lines) = (&session.viewport, Vec::new());
    let mut add = |ends: [DVec3; 2], colour: Color32, width: f32| {
        lines.push(Line { ends, colour: colour.to_srgba_unmultiplied(), width });
    };
    let stretched = |ends: [DVec3; 2]| ends.map(|end| end * viewport.stretch());
    if let Some(camera) = &viewport.frozen {
        let reach = camera
            .eye()
            .distance(viewport.rig.bounds().centre())
            .max(viewport.rig.bounds().size().length() / 4.0);
        frustum(camera, reach.min(viewport.settings().far)).for_each(|ends| add(ends, theme::RED, 2.0));
    }
    if let Some(leaf) = &session.leaf {
        for corners in leaf.triangles.iter().map(|triangle| triangle.0) {
            (0..3).for_each(|k| add(stretched([corners[k], corners[(k + 1) % 3]]), theme::AMBER, 1.0));
        }
        // Corners whose numbers differ in one bit share an edge.
        for (from, bit) in
            (0..8).flat_map(|from| [1, 2, 4].map(|bit| (from, bit))).filter(|(from, bit)| from & bit == 0)
        {
            add(stretched([leaf.corners[from], leaf.corners[from | bit]]), Color32::WHITE, 1.5);
        }
    }
    if let Some(Measured::Line(line)) = session.measured.answer() {
        for ends in line.profile.array_windows().filter_map(|&[from, to]| Some([from?, to?])) {
            add(stretched(ends), Color32::WHITE, 1.5);
        }
        let colour = if line.is_visible { theme::GREEN } else { theme::RED };
        let path = [&line.ends[..1], &line.sight, &line.ends[1..]].concat();
        path.array_windows().for_each(|&ends| add(stretched(ends), colour, 3.0));
    }
    lines
}

/// Dots on the ends of a measurement, and on the point that a drag holds.
pub fn paint(painter: &Painter, session: &Session) -> Result<()> {
    let (camera, stretch) = (session.viewport.camera()?, session.viewport.stretch());
    let ends = match session.measured.answer() {
        Some(Measured::Start(start)) => std::slice::from_ref(start),
        Some(Measured::Line(line)) => &line.ends,
        None => &[],
    };
    let pivot = session.viewport.rig.pivot().map(|pivot| (pivot, Color32::from_black_alpha(90)));
    for (point, fill) in ends.iter().map(|&end| (end * stretch, theme::ACCENT)).chain(pivot) {
        let clip = camera.relative_view_projection() * (point - camera.eye()).extend(1.0);
        let pixel =
            (DVec2::new(clip.x, -clip.y) / clip.w + 1.0) * DVec2::from(camera.size().map(f64::from)) / 2.0;
        if clip.w > 0.0 {
            let place = pos2(pixel.x as f32, pixel.y as f32) / painter.pixels_per_point();
            painter.circle(place, 5.0, fill, Stroke::new(2.0, Color32::WHITE));
        }
    }
    Ok(())
}

/// The edges of a camera's view, each `reach` long, and the lines between their ends.
fn frustum(camera: &Camera, reach: f64) -> impl Iterator<Item = [DVec3; 2]> {
    let (eye, size) = (camera.eye(), DVec2::from(camera.size().map(f64::from)));
    let ends =
        [DVec2::ZERO, DVec2::X, DVec2::ONE, DVec2::Y].map(|corner| camera.ray(corner * size).at(reach));
    (0..4).flat_map(move |k| [[eye, ends[k]], [ends[k], ends[(k + 1) % 4]]])
}
