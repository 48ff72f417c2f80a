//! The look that all panels share: dark cards that float over the picture.

use eframe::egui::{
    self, Align2, Color32, Context, FontId, Id, Rect, Sense, Stroke, TextStyle, Ui, Vec2, vec2,
};

pub const ACCENT: Color32 = Color32::from_rgb(86, 170, 255);
pub const AMBER: Color32 = Color32::from_rgb(255, 200, 64);
pub const GREEN: Color32 = Color32::from_rgb(84, 226, 140);
pub const RED: Color32 = Color32::from_rgb(255, 96, 84);
pub const WELL: Color32 = Color32::from_rgb(12, 15, 20);
const CARD: Color32 = Color32::from_rgba_premultiplied(19, 23, 30, 232);
const CONTROL: Color32 = Color32::from_rgb(50, 57, 69);
/// Between a card and the window's edge, in points.
pub const MARGIN: f32 = 10.0;
/// Between a card's contents and the outside of its outline, which is one point wide.
pub const PADDING: Vec2 = vec2(11.0, 9.0);

pub fn apply(context: &Context) {
    context.set_theme(egui::Theme::Dark);
    context.global_style_mut(|style| {
        for text in [TextStyle::Body, TextStyle::Button] {
            style.text_styles.insert(text, FontId::proportional(13.0));
        }
        style.text_styles.insert(TextStyle::Small, FontId::proportional(11.5));
        style.interaction.selectable_labels = false;
        style.spacing.item_spacing = vec2(6.0, 5.0);
        style.spacing.button_padding = vec2(7.0, 2.0);
        style.spacing.slider_width = 84.0;
        style.spacing.slider_rail_height = 4.0;
        let visuals = &mut style.visuals;
        visuals.slider_trailing_fill = true;
        // Blinking would keep the window from coming to rest.
        visuals.text_cursor.blink = false;
        visuals.selection.bg_fill = Color32::from_rgb(38, 108, 190);
        visuals.selection.stroke.color = Color32::WHITE;
        visuals.weak_text_color = Some(Color32::from_rgb(150, 160, 175));
        visuals.window_fill = CARD.to_opaque();
        let widgets = &mut visuals.widgets;
        widgets.noninteractive.bg_stroke.color = CONTROL;
        for widget in [&mut widgets.noninteractive, &mut widgets.inactive] {
            widget.fg_stroke.color = Color32::from_rgb(226, 231, 238);
            (widget.bg_fill, widget.weak_bg_fill) = (CONTROL, CONTROL);
        }
        for widget in [&mut widgets.inactive, &mut widgets.hovered, &mut widgets.active, &mut widgets.open] {
            widget.corner_radius = 4.into();
        }
    });
}

/// A card at a corner or a side of the window, `further` points from those edges than usual.
/// Returns where it is.
pub fn card(
    context: &Context,
    name: &str,
    anchor: Align2,
    further: Vec2,
    contents: impl FnOnce(&mut Ui),
) -> Rect {
    let frame = egui::Frame::NONE
        .fill(CARD)
        .stroke(Stroke::new(1.0, Color32::from_white_alpha(18)))
        .corner_radius(8)
        .inner_margin(PADDING - Vec2::splat(1.0))
        .shadow(egui::Shadow { offset: [0, 2], blur: 10, spread: 0, color: Color32::from_black_alpha(60) });
    let offset = -anchor.to_sign() * (further + Vec2::splat(MARGIN));
    let area = egui::Area::new(Id::unique(name)).anchor(anchor, offset).fade_in(false);
    area.show(context, |ui| frame.show(ui, contents)).response.rect
}

/// A thin bar across a card, filled between two shares of its length.
pub fn bar(ui: &mut Ui, shares: [f32; 2]) {
    let (rect, _) = ui.allocate_exact_size(vec2(ui.available_width(), 4.0), Sense::hover());
    let [from, to] = shares.map(|share| rect.left() + rect.width() * share.clamp(0.0, 1.0));
    ui.painter().rect_filled(rect, 2, CONTROL);
    ui.painter().rect_filled(Rect::from_x_y_ranges(from..=to, rect.y_range()), 2, ACCENT);
}

/// A length of scene space, in metres or kilometres if its unit is known.
pub fn length(length: f64, unit_m: Option<f64>) -> String {
    // Enough for three digits, unless it is only rounding.
    let decimals = |length: f64| {
        if length.abs() < 1e-8 { 2 } else { (2.0 - length.abs().log10().floor()).clamp(2.0, 9.0) as usize }
    };
    match unit_m.map(|unit_m| length * unit_m) {
        Some(metres) if metres.abs() >= 10_000.0 => format!("{:.2} km", metres / 1e3),
        Some(metres) if metres.abs() >= 100.0 => format!("{metres:.1} m"),
        Some(metres) => format!("{metres:.*} m", decimals(metres)),
        None => format!("{length:.*}", decimals(length / 10.0)),
    }
}
