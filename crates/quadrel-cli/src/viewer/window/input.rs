//! What keys, mouse and touch mean.

use std::path::PathBuf;

use eframe::egui::{Context, CursorIcon, Event, Key, PointerButton, Pos2, Response};
use quadrel::glam::{DVec2, DVec3};

use crate::viewer::rig::{Drag, Mode, Steering};

/// The logarithm of how much nearer one point of scrolling goes.
const ZOOM_A_POINT: f64 = 0.005;
/// A frame that took longer moves the camera only this much.
const LONGEST_STEP_SECONDS: f64 = 0.25;

#[derive(Clone)]
pub enum Action {
    Mode(Mode),
    Home,
    North,
    Overlay,
    Leaf,
    Freeze,
    Map,
    Hide,
    Clear,
    Screenshot,
    CopyView,
    Prompt,
    Open(Vec<PathBuf>),
}

/// Each key, what it does, and how the list on screen says so.
pub const KEYS: &[(Key, Action, &str)] = &[
    (Key::Num1, Action::Mode(Mode::Orbit), "orbit"),
    (Key::Num2, Action::Mode(Mode::Fly), "fly"),
    (Key::Num3, Action::Mode(Mode::Walk), "walk"),
    (Key::R, Action::Home, "first view"),
    (Key::N, Action::North, "face north"),
    (Key::T, Action::Overlay, "overlay"),
    (Key::L, Action::Leaf, "leaf"),
    (Key::F, Action::Freeze, "freeze"),
    (Key::M, Action::Map, "map size"),
    (Key::O, Action::Prompt, "open"),
    (Key::P, Action::Screenshot, "screenshot"),
    (Key::C, Action::CopyView, "copy view"),
    (Key::H, Action::Hide, "hide panels"),
    (Key::Escape, Action::Clear, "clear"),
];

/// What the mouse and the keys that are held do in a mode.
pub fn gestures(mode: Mode) -> &'static [(&'static str, &'static str)] {
    const MEASURE: (&str, &str) = ("Click twice", "measure");
    const HURRY: (&str, &str) = ("Shift", "faster");
    match mode {
        Mode::Orbit => &[
            ("Drag", "pan"),
            ("Right drag", "orbit"),
            ("Wheel", "zoom"),
            ("WASD QE", "move"),
            HURRY,
            MEASURE,
        ],
        Mode::Fly => {
            &[("Drag", "look"), ("Wheel", "zoom"), ("WASD", "fly"), ("Q E", "down, up"), HURRY, MEASURE]
        }
        Mode::Walk => &[("Drag", "look"), ("WASD", "walk"), HURRY, MEASURE],
    }
}

/// This frame's key presses and dropped files.
pub fn actions(context: &Context) -> Vec<Action> {
    let is_typing = context.text_edit_focused();
    context.input(|input| {
        let action = |event: &Event| match event {
            Event::Key { key, physical_key, pressed: true, repeat: false, modifiers }
                if !(is_typing || modifiers.command || modifiers.alt) =>
            {
                // Digits need Shift on some keyboards, so their place counts too.
                let is_pressed = |known: Key, action: &Action| {
                    known == *key || (matches!(action, Action::Mode(_)) && Some(known) == *physical_key)
                };
                KEYS.iter().find(|(known, action, _)| is_pressed(*known, action)).map(|entry| entry.1.clone())
            }
            _ => None,
        };
        let dropped = Vec::from_iter(input.raw.dropped_files.iter().map(|file| file.path().to_owned()));
        let open = (!dropped.is_empty()).then_some(Action::Open(dropped));
        input.events.iter().filter_map(action).chain(open).collect()
    })
}

/// `response` is the picture's.
pub fn steering(context: &Context, response: &Response) -> Steering {
    let is_typing = context.text_edit_focused();
    let is_by = |button| response.dragged_by(button) || response.drag_stopped_by(button);
    let turns = is_by(PointerButton::Secondary) || is_by(PointerButton::Middle);
    let (is_dragged, is_hovered) = (turns || is_by(PointerButton::Primary), response.hovered());
    if response.dragged() {
        context.set_cursor_icon(CursorIcon::Grabbing);
    }
    let input = context.input(|input| input.clone());
    // A tap can begin and end within one frame.
    let held = |keys: [Key; 2]| {
        let is_held = keys.iter().any(|&key| input.key_down(key) || input.key_pressed(key));
        f64::from(is_held && !is_typing && !input.modifiers.command)
    };
    let cursor = input.pointer.latest_pos().unwrap_or(response.rect.center());
    let zoom = f64::from(input.smooth_scroll_delta.y) * ZOOM_A_POINT + f64::from(input.zoom_delta()).ln();
    Steering {
        seconds: f64::from(input.stable_dt).min(LONGEST_STEP_SECONDS),
        cursor: pixel(context, cursor),
        drag: is_dragged.then(|| Drag {
            start: pixel(context, input.pointer.press_origin().unwrap_or(cursor)),
            turns: turns || input.modifiers.ctrl || input.modifiers.command,
        }),
        zoom: if is_hovered { zoom } else { 0.0 },
        travel: DVec3::new(
            held([Key::D, Key::ArrowRight]) - held([Key::A, Key::ArrowLeft]),
            held([Key::W, Key::ArrowUp]) - held([Key::S, Key::ArrowDown]),
            held([Key::E, Key::PageUp]) - held([Key::Q, Key::PageDown]),
        ),
        hurry: input.modifiers.shift,
    }
}

/// From the window's points to the middle of the picture's pixel.
pub fn pixel(context: &Context, place: Pos2) -> DVec2 {
    DVec2::new(place.x.into(), place.y.into()) * f64::from(context.pixels_per_point()) + 0.5
}
