//! The panels that only tell: live figures, the keys, the cursor's place, and messages.

use std::time::Duration;

use eframe::egui::text::LayoutJob;
use eframe::egui::{self, Align, Align2, Context, Layout, RichText, Ui};
use indicatif::{HumanBytes, HumanCount};

use super::session::Session;
use super::{Message, input, layout, theme};
use crate::stage::Subject;
use crate::viewer::command::spell_point;

/// The cursor's place and the keys. Returns the height that it takes, with the margin under it.
pub fn bar(context: &Context, session: &Session) -> f32 {
    let (width, lists_keys) = layout::bar(context.content_rect().size());
    let rect = theme::card(context, "bar", Align2::LEFT_BOTTOM, egui::Vec2::ZERO, |ui| {
        ui.set_width(width);
        cursor(ui, session);
        if lists_keys {
            keys(ui, session);
        }
    });
    rect.height() + theme::MARGIN
}

pub fn figures(context: &Context, session: &Session, memory: u64) {
    theme::card(context, "figures", Align2::RIGHT_TOP, egui::Vec2::ZERO, |ui| rows(ui, session, memory));
}

pub fn message(context: &Context, message: &mut Option<Message>) {
    let now = context.input(|input| input.time);
    message.take_if(|message| message.until.is_some_and(|until| until <= now));
    let Some(Message { text, until }) = message else { return };
    theme::card(context, "message", Align2::CENTER_TOP, egui::Vec2::ZERO, |ui| {
        ui.set_max_width((context.content_rect().width() - 60.0).clamp(60.0, 460.0));
        match until {
            Some(until) => {
                ui.label(&*text);
                context.request_repaint_after_secs((*until - now) as f32);
            }
            None => {
                ui.colored_label(theme::RED, &*text);
                ui.label(RichText::new("Esc dismisses this").small().weak());
            }
        }
    });
}

fn rows(ui: &mut Ui, session: &Session, memory: u64) {
    ui.set_width(layout::SMALL_MAP_SIDE);
    ui.spacing_mut().item_spacing.y = 1.0;
    ui.spacing_mut().interact_size.y = 16.0;
    let (scene, count) = (&session.viewport.scene, |count: usize| HumanCount(count as u64).to_string());
    let (readings, milliseconds) =
        (scene.readings(), |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1e3));
    let mut row = |name: &str, value: String| {
        ui.horizontal(|ui| {
            ui.weak(name);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| ui.label(value));
        });
    };
    row("Frame", session.frame_time.map_or("at rest".into(), milliseconds));
    row("Frame thread", milliseconds(session.work_time));
    row("Triangles", HumanCount(session.drawn.triangles).to_string());
    row("Draw calls", count(session.drawn.draw_calls));
    row("Nodes visited", count(readings.nodes_visited));
    if let Some(error) = readings.pixel_error {
        row("Pixel error", if error < 100.0 { format!("{error:.2}") } else { "over 100".into() });
        row("Loads running", count(scene.status.loading));
    }
    if readings.tile_loads > 0 {
        row("Tiles read", HumanCount(readings.tile_loads).to_string());
    }
    readings.gpu_bytes.into_iter().for_each(|bytes| row("On the GPU", HumanBytes(bytes).to_string()));
    row("Memory", HumanBytes(readings.bytes).to_string());
    row("Budget", HumanBytes(memory).to_string());
    ui.add_space(4.0);
    theme::bar(ui, [0.0, readings.bytes as f32 / memory as f32]);
    if scene.status.short_of_memory {
        ui.colored_label(theme::AMBER, "Raise --memory for more detail");
    }
}

/// Where the cursor points, in the file's own system.
fn cursor(ui: &mut Ui, session: &Session) {
    let (scene, mut names, mut system) = (&session.viewport.scene, ["x", "y", "z"], None);
    if let Subject::Terrain(terrain, _) = &scene.stage.subject {
        let placement = terrain.frame().placement();
        let in_degrees = placement.ground_unit == quadrel::terrain::GroundUnit::Degree;
        names = if in_degrees { ["Longitude", "Latitude", "Height"] } else { ["x", "y", "Height"] };
        system = placement.crs.as_ref().map(|crs| crs.name.clone());
    }
    let values = session.cursor.answer().map(|&point| spell_point(&scene.stage, point, 2));
    let mut pairs = Vec::from_iter(names.into_iter().zip(values.unwrap_or(["-"; 3].map(String::from))));
    pairs.extend(system.map(|name| ("System", name)));
    let altitude = session.viewport.rig.above_ground() / session.viewport.settings().look.exaggeration;
    pairs.push(("Altitude", theme::length(altitude, scene.unit_m())));
    if let Some(leaf) = &session.leaf {
        pairs.push((
            "Leaf",
            format!("depth {}, {} triangles", leaf.depth, HumanCount(leaf.triangle_count as u64)),
        ));
    }
    let colours = [ui.visuals().weak_text_color(), ui.visuals().strong_text_color()];
    ui.label(paired(pairs, 13.0, colours));
}

fn keys(ui: &mut Ui, session: &Session) {
    let keys = input::KEYS.iter().map(|(key, _, help)| (key.name().get(..3).unwrap_or(key.name()), *help));
    let gestures = input::gestures(session.viewport.rig.mode()).iter().copied();
    let colours = [theme::ACCENT, ui.visuals().weak_text_color()];
    ui.label(paired(gestures, 12.0, colours));
    ui.label(paired(keys, 12.0, colours));
}

/// Pairs of words in two colours, in lines that break only between pairs.
pub fn paired<'a>(
    pairs: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>,
    size: f32,
    colours: [egui::Color32; 2],
) -> LayoutJob {
    let mut job = LayoutJob::default();
    let [first, second] =
        colours.map(|colour| egui::TextFormat::simple(egui::FontId::proportional(size), colour));
    for (name, value) in pairs {
        job.append(&format!("{name} ").replace(' ', "\u{a0}"), 0.0, first.clone());
        job.append(&format!("{}    ", value.as_ref().replace(' ', "\u{a0}")), 0.0, second.clone());
    }
    job
}
