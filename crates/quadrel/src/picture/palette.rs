//! Colours by height and slope.

use glam::{Vec3, Vec4};

use super::colour::hex;
use super::{Colouring, Survey};
use crate::terrain::detail::SHORE_M;

/// Colours in sRGB, each at a place from zero to one.
type Scale = &'static [(f64, u32)];

const SEA: Scale = &[(0.0, 0x4f8fa8), (0.2, 0x3d7ba3), (0.55, 0x27568a), (1.0, 0x132c57)];
const MEADOW: Scale = &[
    (0.0, 0x6d8350),
    (0.07, 0x587245),
    (0.2, 0x55693f),
    (0.34, 0x7c8354),
    (0.48, 0x948c68),
    (0.6, 0x928b80),
    (0.64, 0xa8a49e),
    (0.69, 0xe6e9ee),
    (1.0, 0xf2f4f8),
];
const CRAG: Scale = &[(0.0, 0x4d5a3e), (0.16, 0x555b44), (0.34, 0x726e63), (0.65, 0x6c6966), (1.0, 0x7f8085)];
const LOWLAND: Scale =
    &[(0.0, 0x4b6f54), (0.2, 0x668250), (0.45, 0x8c985e), (0.7, 0xaaa171), (1.0, 0xa48a69)];
const BANK: Scale = &[(0.0, 0x6f7350), (1.0, 0x8c7c68)];
const FLOOR: Scale = &[(0.0, 0x939c90), (0.08, 0xaaab9f), (0.25, 0xc4a58c), (0.6, 0xb8846c), (1.0, 0xd6c6b0)];
const WALL: Scale = &[(0.0, 0xd2cbc0), (1.0, 0xe6e2da)];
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
        let shore = if natural && survey.sea { SHORE_M / survey.unit_m } else { low };
        let alpine =
            (((high - shore) * survey.unit_m - RELIEF_M[0]) / (RELIEF_M[1] - RELIEF_M[0])).clamp(0.0, 1.0);
        let land = |place: f64| match colouring {
            _ if natural => [(LOWLAND, MEADOW), (BANK, CRAG)].map(|(lowland, mountains)| {
                // Lower mountains stop short of the snow.
                pick(lowland, place).lerp(pick(mountains, place * (0.3 + 0.7 * alpine)), alpine as f32)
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
            // Where all is steep, only the steepest is bare.
            _ if natural => {
                [-0.08, 0.08].map(|side| side + survey.slope.atan().sin().clamp(0.58, 0.74) as f32)
            }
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
