//! Colours by height and slope.

use glam::{Vec3, Vec4};

use super::colour::hex;
use super::{Colouring, Survey};

/// Colours in sRGB, each at a place from zero to one.
type Scale = &'static [(f64, u32)];

const SEA: Scale = &[(0.0, 0x4f8fa8), (0.2, 0x3d7ba3), (0.55, 0x27568a), (1.0, 0x132c57)];
const MEADOW: Scale = &[
    (0.0, 0x5f8143),
    (0.1, 0x527540),
    (0.26, 0x68804a),
    (0.42, 0x8d8f58),
    (0.56, 0x9c8e68),
    (0.68, 0x958a7b),
    (0.74, 0xa39c94),
    (0.8, 0xe9ebef),
    (1.0, 0xf4f6fa),
];
const CRAG: Scale = &[(0.0, 0x4a5c38), (0.2, 0x59603f), (0.4, 0x7b7060), (0.7, 0x766e68), (1.0, 0x85828a)];
const LOWLAND: Scale =
    &[(0.0, 0x43704e), (0.2, 0x5f8649), (0.45, 0x8a9c58), (0.7, 0xb0a56c), (1.0, 0xa88862)];
const BANK: Scale = &[(0.0, 0x6f7350), (1.0, 0x8c7c68)];
const FLOOR: Scale = &[(0.0, 0x8d9a8c), (0.08, 0xa9ab9c), (0.25, 0xc9a284), (0.6, 0xbf7f62), (1.0, 0xdcc9b0)];
const WALL: Scale = &[(0.0, 0xc4bbae), (1.0, 0xe0dbd2)];
const SPECTRUM: Scale =
    &[(0.0, 0x34427f), (0.2, 0x2f7f9e), (0.4, 0x55a876), (0.6, 0xc9c45e), (0.8, 0xcf7a45), (1.0, 0xefe4dc)];

/// Land with this much relief, in metres, is all lowland or all mountains.
const RELIEF_M: [f64; 2] = [350.0, 1000.0];

/// The entries of a ramp, and how many of them, at the start, are for the sea.
pub(super) const RAMP: usize = 64;
pub(super) const SEA_RAMP: usize = 16;

/// The colours of a scene.
pub(super) struct Palette {
    /// For level and for steep ground: from the deepest sea to the shore, then from there to the top.
    pub ramps: [[Vec4; RAMP]; 2],
    /// The heights of the deepest sea, the shore and the top.
    pub heights: [f64; 3],
    /// The sines of the slopes between which one ramp gives way to the other.
    pub steepness: [f32; 2],
}

impl Palette {
    pub fn new(survey: &Survey, colouring: Colouring) -> Self {
        let natural = colouring == Colouring::Natural || (colouring == Colouring::Auto && !survey.built);
        let [low, high] = survey.heights;
        // A little above zero, so that a sea whose height is exactly zero lies below it.
        let shore = if natural && survey.sea { 0.2 / survey.unit_m } else { low };
        let alpine =
            (((high - shore) * survey.unit_m - RELIEF_M[0]) / (RELIEF_M[1] - RELIEF_M[0])).clamp(0.0, 1.0);
        let land = |place: f64| match colouring {
            _ if natural => [(LOWLAND, MEADOW), (BANK, CRAG)].map(|(lowland, mountains)| {
                // Lower mountains stop short of the snow.
                pick(lowland, place).lerp(pick(mountains, place * (0.4 + 0.6 * alpine)), alpine as f32)
            }),
            Colouring::Height => [pick(SPECTRUM, place); 2],
            Colouring::Slope => [hex(0xd5dcc8), hex(0xa3231e)],
            Colouring::Grey => [hex(0xb4b4b4); 2],
            _ => [pick(FLOOR, place), pick(WALL, place)],
        };
        let entry = |i: usize| match i.checked_sub(SEA_RAMP) {
            None if natural && survey.sea => [pick(SEA, 1.0 - i as f64 / (SEA_RAMP - 1) as f64); 2],
            step => land(step.unwrap_or(0) as f64 / (RAMP - SEA_RAMP - 1) as f64),
        };
        let entries: [_; RAMP] = std::array::from_fn(entry);
        let steepness = match colouring {
            _ if natural => [0.48, 0.72],
            Colouring::Slope => [0.0, 0.866],
            _ => [0.8, 0.97],
        };
        // A flat scene gets the colour of low ground, not that of its own rounding errors.
        let least = survey.bounds.size().max_element().max(1e-6) * 1e-6;
        let heights = [low.min(shore - 50.0 / survey.unit_m), shore, high.max(shore + least)];
        Self { ramps: [0, 1].map(|k| entries.map(|entry| entry[k].extend(1.0))), heights, steepness }
    }
}

fn pick(scale: Scale, place: f64) -> Vec3 {
    let next = scale.partition_point(|stop| stop.0 < place).clamp(1, scale.len() - 1);
    let (from, to) = (scale[next - 1], scale[next]);
    hex(from.1).lerp(hex(to.1), ((place - from.0) / (to.0 - from.0)) as f32)
}
