//! One square of the triangulation, and the triangles that it gives.
//!
//! A square is two *halves* on either side of its diagonal. Its centre splits them into four
//! *quarters*, and the middle of a side splits that side's quarter into a half of each of two child
//! squares. Corners, sides, quarters and children all count clockwise: corner and child 0 are the
//! north-west ones, side and quarter 0 the northern ones.

/// Columns and rows, in sides.
pub const CORNERS: [[u32; 2]; 4] = [[0, 0], [1, 0], [1, 1], [0, 1]];
/// The corners, the middles of the sides and the centre, in half sides.
pub const POINTS: [[u32; 2]; 9] = [[0, 0], [2, 0], [2, 2], [0, 2], [1, 0], [2, 1], [1, 2], [0, 1], [1, 1]];
/// Where the middles of the sides start in [`POINTS`].
pub const MIDDLES: usize = 4;
/// The centre's place in [`POINTS`].
pub const CENTRE: usize = 8;
/// The corners of each child, as places in [`POINTS`].
pub const CHILD_CORNERS: [[usize; 4]; 4] = [[0, 4, 8, 7], [4, 1, 5, 8], [8, 5, 2, 6], [7, 8, 6, 3]];

/// The column and row of each of [`POINTS`] in a square of `cells`.
pub fn places(cells: usize) -> [[usize; 2]; 9] {
    POINTS.map(|point| point.map(|halves| halves as usize * cells / 2))
}

/// Three places in [`POINTS`], counter-clockwise from above.
pub type Corners = [u8; 3];

/// The halves of a square that is not split, with the right angle's corner in the middle.
pub fn halves(odd: bool) -> &'static [Corners; 2] {
    if odd { &[[1, 0, 3], [3, 2, 1]] } else { &[[2, 1, 0], [0, 3, 2]] }
}

/// The triangles of a split square, leaving out those of its children that are split too.
#[inline]
pub fn split_triangles(sides: [bool; 4], children: [bool; 4]) -> &'static Fan {
    let bits = |flags: [bool; 4]| (0..4).map(|at| usize::from(flags[at]) << at).sum::<usize>();
    &FANS[bits(sides) | bits(children) << 4]
}

/// Up to eight triangles around a square's centre.
#[derive(Clone, Copy)]
pub struct Fan {
    padded: [Corners; 8],
    count: u8,
}

impl Fan {
    pub fn triangles(&self) -> &[Corners] {
        &self.padded[..self.count.into()]
    }

    const fn push(&mut self, from: u8, to: u8) {
        self.padded[self.count as usize] = [to, from, CENTRE as u8];
        self.count += 1;
    }
}

static FANS: [Fan; 256] = {
    let mut fans = [Fan { padded: [[0; 3]; 8], count: 0 }; 256];
    let mut at = 0;
    while at < 256 * 4 {
        let (bits, side) = (at / 4, (at % 4) as u8);
        let (next, middle) = ((side + 1) % 4, MIDDLES as u8 + side);
        if bits >> side & 1 == 0 {
            fans[bits].push(side, next);
        } else {
            if bits >> (4 + side) & 1 == 0 {
                fans[bits].push(side, middle);
            }
            if bits >> (4 + next) & 1 == 0 {
                fans[bits].push(middle, next);
            }
        }
        at += 1;
    }
    fans
};
