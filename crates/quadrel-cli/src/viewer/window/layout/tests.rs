use eframe::egui::{Align2, Rect, pos2, vec2};

use super::*;

const BAR_HEIGHT: f32 = 90.0;

/// Where the cards are.
fn cards(window: Vec2, layout: &Layout) -> Vec<Rect> {
    let inside = Rect::from_min_size(pos2(0.0, 0.0), window).shrink(MARGIN);
    let card = |anchor: Align2, contents: Vec2, further: Vec2| {
        anchor.anchor_size(anchor.pos_in_rect(&inside) - anchor.to_sign() * further, contents + 2.0 * PADDING)
    };
    let cards = [
        Some(card(Align2::LEFT_BOTTOM, vec2(bar(window).0, BAR_HEIGHT - AROUND.y), Vec2::ZERO)),
        layout.controls.map(|height| card(Align2::LEFT_TOP, vec2(CONTROLS_WIDTH, height), Vec2::ZERO)),
        layout.figures.then(|| card(Align2::RIGHT_TOP, vec2(SMALL_MAP_SIDE, FIGURES_HEIGHT), Vec2::ZERO)),
        layout.map.map(|[side, raised]| card(Align2::RIGHT_BOTTOM, Vec2::splat(side), vec2(0.0, raised))),
        layout.profile.map(|[width, left]| {
            card(Align2::LEFT_BOTTOM, vec2(width, PROFILE_HEIGHT), vec2(left, BAR_HEIGHT))
        }),
    ];
    cards.into_iter().flatten().collect()
}

#[test]
fn no_panel_covers_another_or_leaves_the_window() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let window = vec2(random.u32(100..2200) as f32, random.u32(100..1400) as f32);
        let layout =
            Layout::new(window, BAR_HEIGHT, Wishes { profile: random.bool(), large_map: random.bool() });
        let cards = cards(window, &layout);
        for (at, card) in cards.iter().enumerate() {
            assert!(Rect::from_min_size(pos2(0.0, 0.0), window).contains_rect(*card), "{window}: {layout:?}");
            assert!(!cards[..at].iter().any(|other| other.intersects(*card)), "{window}: {layout:?}");
        }
    }
}

#[test]
fn the_default_window_holds_every_panel() {
    for large_map in [false, true] {
        let window = vec2(1280.0, 720.0);
        assert_eq!(
            cards(window, &Layout::new(window, BAR_HEIGHT, Wishes { profile: true, large_map })).len(),
            5
        );
    }
}
