//! Triangles that cross the outline of a hole or of the grid.
//!
//! A triangle is drawn if its three corners are valid. It is *ragged* if that is wrong for a part
//! of it: it is drawn over a void, or left out over some surface. A ragged triangle's error is at
//! least its hypotenuse, or infinite where outlines must be exact.

use super::{Code, code_above};
use crate::terrain::Frame;
use crate::terrain::detail::NodeId;
use crate::terrain::detail::grid::{Grid, GridView};
use crate::terrain::detail::square::{CENTRE, CORNERS, MIDDLES, POINTS, halves};

/// Which quarters of a square hold surface (the low four bits) and which hold void.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cover(u8);

impl Cover {
    pub const SURFACE: Self = Self(0x0f);
    pub const VOID: Self = Self(0xf0);
    /// Of a square that will be cut away, so that anything may be drawn there.
    pub const IGNORED: Self = Self(0);

    pub fn has_surface(self) -> bool {
        self.0 & Self::SURFACE.0 != 0
    }

    fn has_void(self) -> bool {
        self.0 & Self::VOID.0 != 0
    }

    /// The surface bits of the quarters that make up the half with its right angle at `corner`.
    fn half(corner: usize) -> u8 {
        [0b1001, 0b0011, 0b0110, 0b1100][corner]
    }

    fn of_cell(valid: [bool; 4], odd: bool) -> Self {
        let bits = halves(odd).map(|half| {
            Self::half(half[1].into())
                << if half.iter().all(|&corner| valid[usize::from(corner)]) { 0 } else { 4 }
        });
        Self(bits[0] | bits[1])
    }

    pub fn join(children: [Self; 4]) -> Self {
        let mut bits = 0;
        for side in 0..4 {
            let next = (side + 1) % 4;
            // Each of the two children has its right angle at the middle of the side.
            let parts =
                children[side].0 & (Self::half(next) * 0x11) | children[next].0 & (Self::half(side) * 0x11);
            bits |= (u8::from(Self(parts).has_surface()) | u8::from(Self(parts).has_void()) << 4) << side;
        }
        Self(bits)
    }

    /// For each of a square's points, whether it splits a ragged triangle.
    pub fn ragged(self, valid: [bool; 9], odd: bool) -> [bool; 9] {
        let wrong = |quarters: u8, corners: [usize; 3]| {
            self.0 & quarters << if corners.iter().all(|&corner| valid[corner]) { 4 } else { 0 } != 0
        };
        let mut ragged = [false; 9];
        for side in 0..4 {
            ragged[MIDDLES + side] = wrong(1 << side, [side, (side + 1) % 4, CENTRE]);
        }
        ragged[CENTRE] =
            halves(odd).iter().any(|half| wrong(Self::half(half[1].into()), half.map(usize::from)));
        ragged
    }
}

/// The least error of a ragged triangle, for each cell along the side of its square.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutlineCost {
    quarter: f32,
    half: f32,
}

impl OutlineCost {
    pub const EXACT: Self = Self { quarter: f32::INFINITY, half: f32::INFINITY };

    /// The length of the hypotenuse, in the unit of height.
    pub fn hypotenuse(frame: &Frame) -> Self {
        let (matrix, scale) = (frame.placement().grid_to_ground.matrix2, frame.scene_scale());
        let [across, down] = [matrix.x_axis, matrix.y_axis].map(|step| step * scale.truncate() / scale.z);
        let longer = |a: glam::DVec2, b: glam::DVec2| (a.length().max(b.length()) as f32).next_up();
        Self { quarter: longer(across, down), half: longer(across + down, across - down) }
    }

    pub fn code(self, point: usize, side_cells: u32) -> Code {
        code_above(side_cells as f32 * if point == CENTRE { self.half } else { self.quarter })
    }

    /// Raises the errors of a node's ragged triangles, and returns its cover.
    pub fn apply(self, node: NodeId, heights: GridView<f32>, codes: &mut Grid<Code>) -> Cover {
        let cells = heights.cells();
        let is_odd =
            |side: usize, x: usize, y: usize| if side == cells { node.is_odd() } else { (x ^ y) % 2 == 1 };
        let by_corners: [Cover; 32] = std::array::from_fn(|bits| {
            Cover::of_cell([0, 1, 2, 3].map(|bit| bits >> bit & 1 == 1), bits >= 16)
        });
        let mut covers = Vec::with_capacity(cells * cells);
        for y in 0..cells {
            let corners = heights.row(y).windows(2).zip(heights.row(y + 1).windows(2));
            covers.extend(corners.enumerate().map(|(x, (north, south))| {
                let bit = |height: f32, at: usize| usize::from(!height.is_nan()) << at;
                let valid = bit(north[0], 0) | bit(north[1], 1) | bit(south[1], 2) | bit(south[0], 3);
                by_corners[valid | usize::from(is_odd(1, x, y)) << 4]
            }));
        }
        for side in (1..=cells.ilog2()).map(|level| 1 << level) {
            let count = cells / side;
            // Each square's cover replaces one that has been read already.
            for (y, x) in (0..count).flat_map(|y| (0..count).map(move |x| (y, x))) {
                let child = |[east, south]: [u32; 2]| {
                    covers[(2 * y + south as usize) * 2 * count + 2 * x + east as usize]
                };
                let children = CORNERS.map(child);
                let place = |[east, south]: [u32; 2]| {
                    [(2 * x + east as usize) * side / 2, (2 * y + south as usize) * side / 2]
                };
                let valid = |point: usize| !heights.at(place(POINTS[point])).is_nan();
                // Every triangle of a square has two of its corners.
                let plain =
                    children == [Cover::SURFACE; 4] || children == [Cover::VOID; 4] && !(0..4).any(valid);
                let cover = if plain { children[0] } else { Cover::join(children) };
                covers[y * count + x] = cover;
                if !plain {
                    let ragged = cover.ragged(std::array::from_fn(valid), is_odd(side, x, y));
                    for point in (MIDDLES..=CENTRE).filter(|&point| ragged[point]) {
                        let code = &mut codes[place(POINTS[point])];
                        *code = self.code(point, side as u32).max(*code);
                    }
                }
            }
        }
        covers[0]
    }
}
