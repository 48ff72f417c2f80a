//! The panel of a measurement: its lengths, and the ground and the sight line from the side.

use eframe::egui::{self, Align2, Color32, Context, FontId, Sense, Stroke, Ui, pos2, vec2};
use quadrel::glam::DVec3;

use super::readouts::paired;
use super::session::Session;
use super::theme;
use crate::viewer::command::spell_point;
use crate::viewer::probe::{Measured, Measurement};
use crate::viewer::scene::GpuScene;

/// `bar` is the height of the panel below it.
pub fn show(context: &Context, session: &mut Session, [width, left]: [f32; 2], bar: f32) {
    let (scene, lift) = (&session.viewport.scene, &mut session.clicks.lift);
    let Some(Measured::Line(line)) = session.measured.answer() else { return };
    let length = |length| theme::length(length, scene.unit_m());
    theme::card(context, "profile", Align2::LEFT_BOTTOM, vec2(left, bar), |ui| {
        ui.set_width(width);
        let slope = format!("{:.1}°", line.rise().atan2(line.level_distance).to_degrees());
        let figures = [
            ("Distance", length(line.distance())),
            ("Level", length(line.level_distance)),
            ("Rise", length(line.rise())),
            ("Slope", slope),
        ];
        ui.label(paired(figures, 13.0, [ui.visuals().weak_text_color(), ui.visuals().strong_text_color()]));
        let colour = if line.is_visible { theme::GREEN } else { theme::RED };
        plot(ui, scene, line, colour);
        ui.horizontal(|ui| {
            ui.colored_label(colour, format!("The sight line is {}", verdict(line)));
            ui.weak("with both ends raised by");
            let (unit, suffix) = scene.unit_m().map_or((1.0, ""), |unit_m| (unit_m, " m"));
            let mut shown = *lift * unit;
            if ui.add(egui::DragValue::new(&mut shown).range(0.0..=1e6).speed(0.1).suffix(suffix)).changed() {
                *lift = shown / unit;
            }
        });
    });
}

/// One line of text, with the ends in the file's coordinates.
pub fn summary(scene: &GpuScene, line: &Measurement) -> String {
    let [from, to] = line.ends.map(|end| spell_point(&scene.stage, end, 3).join(","));
    let distance = theme::length(line.distance(), scene.unit_m());
    format!("from {from} to {to} is {distance}; the sight line is {}", verdict(line))
}

fn verdict(line: &Measurement) -> &'static str {
    if line.is_visible { "clear" } else { "blocked" }
}

fn plot(ui: &mut Ui, scene: &GpuScene, line: &Measurement, sight_colour: Color32) {
    let (response, painter) = ui.allocate_painter(vec2(ui.available_width(), 96.0), Sense::hover());
    let (rect, k) = (response.rect, line.up.index());
    painter.rect_filled(rect, 4, theme::WELL);
    let heights = line.profile.iter().flatten().chain(&line.sight).map(|point| point[k]);
    let [low, high] =
        heights.fold([f64::MAX, f64::MIN], |[low, high], height| [low.min(height), high.max(height)]);
    let inner = rect.shrink2(vec2(0.0, 12.0));
    let place = |step: usize, point: DVec3| {
        let shares = [step as f64 / (line.sight.len() - 1) as f64, (point[k] - low) / (high - low).max(1e-9)];
        inner.left_bottom() + vec2(shares[0] as f32, -shares[1] as f32) * inner.size()
    };
    let mut ground = egui::Mesh::default();
    for (step, &[from, to]) in line.profile.array_windows().enumerate() {
        let Some((from, to)) = from.zip(to) else { continue };
        let first = ground.vertices.len() as u32;
        for top in [place(step, from), place(step + 1, to)] {
            ground.colored_vertex(top, theme::ACCENT.gamma_multiply(0.7));
            ground.colored_vertex(pos2(top.x, rect.bottom()), theme::ACCENT.gamma_multiply(0.15));
        }
        ground.indices.extend([0, 1, 2, 2, 1, 3].map(|corner| first + corner));
    }
    painter.add(ground);
    let sight = line.sight.iter().enumerate().map(|(step, &point)| place(step, point)).collect();
    painter.line(sight, Stroke::new(1.5, sight_colour));
    for (height, anchor) in [(high, Align2::LEFT_TOP), (low, Align2::LEFT_BOTTOM)] {
        let text = &spell_point(&scene.stage, DVec3::splat(height), 1)[k];
        let place = anchor.pos_in_rect(&rect.shrink2(vec2(4.0, 0.0)));
        painter.text(place, anchor, text, FontId::proportional(11.0), ui.visuals().text_color());
    }
}
