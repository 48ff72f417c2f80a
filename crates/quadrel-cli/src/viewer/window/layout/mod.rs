//! Which panels a window has room for, and how large they are. None covers another.
//!
//! The bar lies along the bottom, the controls stand on the left, the figures over the map on the
//! right, and a measurement's profile on the bar between them. All lengths are in points, and those
//! of panels are of their contents.

#[cfg(test)]
mod tests;

use eframe::egui::Vec2;

use super::theme::{MARGIN, PADDING};

pub const CONTROLS_WIDTH: f32 = 244.0;
/// Also the width of the figures.
pub const SMALL_MAP_SIDE: f32 = 180.0;
/// The title and the two rows of buttons, which do not scroll.
pub const CONTROLS_FIXED_HEIGHT: f32 = 80.0;
const CONTROLS_LEAST_HEIGHT: f32 = CONTROLS_FIXED_HEIGHT + 60.0;
/// With every row that they can have.
const FIGURES_HEIGHT: f32 = 212.0;
const PROFILE_WIDTHS: [f32; 2] = [380.0, 440.0];
const PROFILE_HEIGHT: f32 = 146.0;
/// What a card takes of the window beyond its contents: its padding, and the margin on one side.
const AROUND: Vec2 = Vec2::new(2.0 * PADDING.x + MARGIN, 2.0 * PADDING.y + MARGIN);
/// A smaller window has neither the list of keys nor the small map.
const ROOMY: Vec2 = Vec2::new(620.0, 420.0);

/// What the user has asked to see beyond the usual. It takes its room first.
#[derive(Clone, Copy)]
pub struct Wishes {
    pub profile: bool,
    pub large_map: bool,
}

#[derive(Debug)]
pub struct Layout {
    /// The most height.
    pub controls: Option<f32>,
    pub figures: bool,
    /// The side, and how far it is raised.
    pub map: Option<[f32; 2]>,
    /// The width, and how far it is from the left.
    pub profile: Option<[f32; 2]>,
}

/// The bar's width, and whether it lists the keys.
pub fn bar(window: Vec2) -> (f32, bool) {
    let map = if is_roomy(window) { SMALL_MAP_SIDE + AROUND.x } else { 0.0 };
    ((window.x - MARGIN - map - AROUND.x).clamp(0.0, 1000.0), is_roomy(window))
}

fn is_roomy(window: Vec2) -> bool {
    window.x >= ROOMY.x && window.y >= ROOMY.y
}

impl Layout {
    /// `bar` is the height that the bar takes, with the margin under it.
    pub fn new(window: Vec2, bar: f32, wishes: Wishes) -> Self {
        let (mut free, height) = (window.x - MARGIN, window.y - MARGIN - bar - AROUND.y);
        let large_side = |free: f32| {
            let beside_the_rest =
                (height - FIGURES_HEIGHT - AROUND.y).min(free - CONTROLS_WIDTH - 2.0 * AROUND.x);
            beside_the_rest.max(1.5 * SMALL_MAP_SIDE).min(height).min(free - AROUND.x)
        };
        let take = |free: &mut f32, width: f32| {
            let fits = width + AROUND.x <= *free;
            *free -= if fits { width + AROUND.x } else { 0.0 };
            fits
        };
        let has_profile = wishes.profile && height >= PROFILE_HEIGHT && take(&mut free, PROFILE_WIDTHS[0]);
        let side = large_side(free);
        let has_large_map = wishes.large_map && side >= SMALL_MAP_SIDE && take(&mut free, side);
        let leaves_picture = window.x >= 2.0 * CONTROLS_WIDTH;
        let has_controls =
            leaves_picture && height >= CONTROLS_LEAST_HEIGHT && take(&mut free, CONTROLS_WIDTH);
        let has_small_map = !has_large_map && is_roomy(window) && take(&mut free, SMALL_MAP_SIDE);

        let map = has_large_map.then_some([side, bar]).or(has_small_map.then_some([SMALL_MAP_SIDE, 0.0]));
        let above_map = |[side, raised]: [f32; 2]| window.y - MARGIN - (raised + side + AROUND.y).max(bar);
        let growth = free.min(PROFILE_WIDTHS[1] - PROFILE_WIDTHS[0]);
        let left = if has_controls { CONTROLS_WIDTH + AROUND.x } else { 0.0 };
        Self {
            controls: has_controls.then_some(height),
            figures: map.is_some_and(|map| above_map(map) >= FIGURES_HEIGHT + AROUND.y),
            map,
            profile: has_profile.then_some([PROFILE_WIDTHS[0] + growth, left + (free - growth) / 2.0]),
        }
    }
}
