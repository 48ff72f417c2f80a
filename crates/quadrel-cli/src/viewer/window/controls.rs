//! The panel of settings, and the prompt for a file.

use std::path::{Path, PathBuf};

use eframe::egui::{self, Align2, Button, Context, Key, Slider, SliderClamping, Ui};

use super::input::Action;
use super::layout::{CONTROLS_FIXED_HEIGHT, CONTROLS_WIDTH};
use super::session::Session;
use super::{loading, theme};
use crate::look::{COLOURINGS, OVERLAYS};
use crate::viewer::command::name;
use crate::viewer::rig::Mode;
use crate::viewer::viewport::{Settings, Viewport};

/// Changes the settings, and adds to `actions` what its buttons ask for.
pub fn show(context: &Context, session: &mut Session, most_height: f32, actions: &mut Vec<Action>) {
    let mut settings = session.viewport.settings();
    theme::card(context, "controls", Align2::LEFT_TOP, egui::Vec2::ZERO, |ui| {
        ui.set_width(CONTROLS_WIDTH);
        ui.add(
            egui::Label::new(egui::RichText::new(loading::title(&session.paths)).strong().size(15.0))
                .truncate(),
        );
        let modes = [("Orbit", Mode::Orbit), ("Fly", Mode::Fly), ("Walk", Mode::Walk)];
        let mode = choose(ui, modes.map(|(name, mode)| (name, mode == session.viewport.rig.mode(), mode)));
        actions.extend(mode.map(Action::Mode));
        let room = most_height - CONTROLS_FIXED_HEIGHT;
        egui::ScrollArea::vertical().min_scrolled_height(room).max_height(room).show(ui, |ui| {
            section(ui, "Quadtree", |ui| quadtree(ui, session, &mut settings, actions));
            section(ui, "View", |ui| view(ui, &session.viewport, &mut settings));
            section(ui, "Light", |ui| light(ui, &mut settings));
        });
        let buttons =
            [("Open", Action::Prompt), ("Screenshot", Action::Screenshot), ("Copy view", Action::CopyView)];
        actions.extend(choose(ui, buttons.map(|(name, action)| (name, false, action))));
    });
    session.viewport.set(settings);
}

pub fn next_overlay(viewport: &mut Viewport) {
    let mut settings = viewport.settings();
    let at = OVERLAYS.iter().position(|choice| Some(choice.1) == settings.look.overlay);
    settings.look.overlay = OVERLAYS.get(at.map_or(0, |at| at + 1)).map(|choice| choice.1);
    viewport.set(settings);
}

/// Shows the prompt while `text` is set, and ends it on Enter or when it loses the keyboard.
pub fn prompt(context: &Context, text: &mut Option<String>) -> Option<Action> {
    let (typed, mut has_ended) = (text.as_mut()?, false);
    theme::card(context, "prompt", Align2::CENTER_CENTER, egui::Vec2::ZERO, |ui| {
        ui.label("Type or paste a path or an address, or drop files on the window");
        let response = ui.add(
            egui::TextEdit::singleline(typed)
                .desired_width((context.content_rect().width() - 60.0).min(420.0)),
        );
        has_ended = response.lost_focus();
        if !has_ended && !response.has_focus() {
            response.request_focus();
        }
    });
    let typed = text.take_if(|_| has_ended)?;
    let is_entered = context.input(|input| input.key_pressed(Key::Enter)) && !typed.trim().is_empty();
    is_entered.then(|| Action::Open(vec![typed_path(&typed)]))
}

/// A path as a shell would take it: a file manager's "copy as path" adds quotes, and `~` is the home folder.
fn typed_path(typed: &str) -> PathBuf {
    let path = Path::new(typed.trim().trim_matches(['"', '\'']));
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn quadtree(ui: &mut Ui, session: &mut Session, settings: &mut Settings, actions: &mut Vec<Action>) {
    let labels = ["None", "Quads", "Detail", "Wires"];
    let kinds = [None, Some(OVERLAYS[0].1), Some(OVERLAYS[1].1), Some(OVERLAYS[2].1)];
    let overlay = &mut settings.look.overlay;
    *overlay =
        choose(ui, [0, 1, 2, 3].map(|k| (labels[k], kinds[k] == *overlay, kinds[k]))).unwrap_or(*overlay);
    ui.horizontal(|ui| {
        ui.checkbox(&mut settings.cull, "Cull");
        let freeze = ui.checkbox(&mut session.viewport.frozen.is_some(), "Freeze");
        if freeze.on_hover_text("Keep culling from here, and fly out to look at it").changed() {
            actions.push(Action::Freeze);
        }
        ui.checkbox(&mut session.shows_leaf, "Leaf at cursor");
    });
}

fn view(ui: &mut Ui, viewport: &Viewport, settings: &mut Settings) {
    let size = viewport.rig.bounds().size().length().max(1.0);
    grid(ui, "view", |ui| {
        if viewport.scene.unit_m().is_some() {
            let error = Slider::new(&mut settings.pixel_error, 0.25..=16.0).logarithmic(true);
            slider(ui, "Pixel error", error.max_decimals(2));
        }
        let far = Slider::new(&mut settings.far, size / 1e3..=f64::INFINITY)
            .logarithmic(true)
            .largest_finite(2.0 * size);
        let text = |far: f64, _| {
            if far.is_finite() { format!("{far:.*}", usize::from(far < 100.0)) } else { "all".into() }
        };
        slider(ui, "Distance", far.custom_formatter(text));
        slider(ui, "Field of view", Slider::new(&mut settings.fov, 10.0..=120.0).max_decimals(0).suffix("°"));
        // A fitted value can be far under the usual ones, and then needs more decimals too.
        let first = viewport.first_exaggeration();
        let exaggeration = Slider::new(&mut settings.look.exaggeration, first.min(0.25)..=first.max(20.0));
        let decimals = (1.0 - first.log10().floor()).max(2.0) as usize;
        slider(ui, "Exaggeration", exaggeration.logarithmic(true).max_decimals(decimals).suffix("×"));
        ui.weak("Colouring");
        let colouring = &mut settings.look.colouring;
        egui::ComboBox::from_id_salt("colouring")
            .width(130.0)
            .selected_text(name(COLOURINGS, *colouring))
            .show_ui(ui, |ui| {
                for &(name, value, help) in COLOURINGS {
                    ui.selectable_value(colouring, value, name).on_hover_text(help);
                }
            });
    });
}

fn light(ui: &mut Ui, settings: &mut Settings) {
    let look = &mut settings.look;
    grid(ui, "light", |ui| {
        slider(
            ui,
            "Sun bearing",
            Slider::new(&mut look.sun_azimuth_degrees, 0.0..=360.0).max_decimals(0).suffix("°"),
        );
        slider(
            ui,
            "Sun height",
            Slider::new(&mut look.sun_elevation_degrees, 0.0..=90.0).max_decimals(0).suffix("°"),
        );
        slider(ui, "Haze", Slider::new(&mut look.haze, 0.0..=4.0).max_decimals(2).suffix("×"));
    });
    ui.checkbox(&mut look.shadows, "Shadows");
}

fn section(ui: &mut Ui, title: &str, contents: impl FnOnce(&mut Ui)) {
    egui::CollapsingHeader::new(title).default_open(title != "Light").show_unindented(ui, contents);
}

fn grid(ui: &mut Ui, name: &str, rows: impl FnOnce(&mut Ui)) {
    egui::Grid::new(name).min_col_width(80.0).show(ui, rows);
}

/// A value from the command line may lie beyond the slider's ends, and stays until it is edited.
fn slider(ui: &mut Ui, label: &str, slider: Slider) {
    ui.weak(label);
    ui.add(slider.clamping(SliderClamping::Edits));
    ui.end_row();
}

/// A row of equal buttons, each with whether it is lit, and the value of the one that was clicked.
fn choose<T, const N: usize>(ui: &mut Ui, choices: [(&str, bool, T); N]) -> Option<T> {
    let width = (CONTROLS_WIDTH - ui.spacing().item_spacing.x * (N - 1) as f32) / N as f32;
    let row = ui.horizontal(|ui| {
        let clicked = |(label, is_lit, value)| {
            ui.add_sized([width, 22.0], Button::new(label).selected(is_lit)).clicked().then_some(value)
        };
        choices.map(clicked).into_iter().flatten().next()
    });
    row.inner
}
