//! The error of each vertex of a right-triangle hierarchy (Evans, Kirkpatrick and Townsend,
//! "Right-Triangulated Irregular Networks", 2001).
//!
//! A vertex splits the two triangles whose hypotenuse it halves. Its error is the greatest vertical
//! distance from those triangles to any sample under them, *saturated*: raised to the errors of the
//! vertices that depend on it. The vertices whose error exceeds a threshold then make a mesh that
//! has no T-junction and lies within that threshold of the surface.

mod measure;
mod outline;
#[cfg(test)]
mod tests;

use fearless_simd::dispatch;
pub use outline::{Cover, OutlineCost};

use super::NodeId;
use super::grid::{Grid, GridView};
use super::square::{CENTRE, MIDDLES, places};
use crate::simd::Level;
use crate::terrain::TILE_SIDE;

/// An error in 16 bits: an `f32` without its sign and its last 15 bits. Codes order as errors do,
/// and rounding up to one adds less than 0.4%.
pub type Code = u16;
/// The error of a triangle that no threshold accepts.
pub const INFINITE: Code = 0xff00;
const DROPPED_BITS: u32 = 15;

/// The least code that is not below `error`.
pub fn code_above(error: f32) -> Code {
    error.abs().to_bits().div_ceil(1 << DROPPED_BITS).min(INFINITE.into()) as Code
}

/// The greatest finite code that is not above `error`.
pub fn code_below(error: f64) -> Code {
    let code = code_above(error as f32);
    (code - Code::from(f64::from(error_of(code)) > error)).min(INFINITE - 1)
}

pub fn error_of(code: Code) -> f32 {
    f32::from_bits(u32::from(code) << DROPPED_BITS)
}

/// What is known of a node's triangles, at a lattice of its samples.
#[derive(Clone)]
pub struct Errors {
    /// Saturated within the node.
    pub codes: Grid<Code>,
    /// The error of the lattice's own cells, below which no threshold can be met.
    pub floor: Code,
    pub cover: Cover,
    /// The lowest and highest sample; reversed infinities if there is none.
    pub range: [f32; 2],
}

impl Errors {
    /// Measures every triangle of a node of up to a tile's size, given all its samples.
    pub fn measure(simd: Level, node: NodeId, heights: GridView<f32>, outline: OutlineCost) -> Self {
        let measure::Measured { mut codes, range, has_holes } =
            measure::all_levels(simd, heights, node.is_odd());
        let cover = if has_holes { outline.apply(node, heights, &mut codes) } else { Cover::SURFACE };
        saturate(simd, &mut codes);
        Self { codes, floor: 0, cover, range }
    }

    /// The errors of a node from its children's, given the heights at the joined lattice.
    ///
    /// The node's own six triangles are measured against the lattice, whose distance from the
    /// samples is added. That bound needs no second look at the tiles. A missing child has its
    /// cover in `missing`.
    pub fn join(
        simd: Level,
        node: NodeId,
        children: [Option<&Self>; 4],
        missing: [Cover; 4],
        heights: GridView<f32>,
        outline: OutlineCost,
    ) -> Self {
        let cells = heights.cells();
        let mut codes = Grid::joined(cells, children.map(|child| Some(&child?.codes)), 0, Code::max);
        let (mut floor, mut range) = (0, [f32::INFINITY, f32::NEG_INFINITY]);
        for child in children.into_iter().flatten() {
            floor = child.floor.max(floor);
            range = [range[0].min(child.range[0]), range[1].max(child.range[1])];
        }
        let cover =
            Cover::join(std::array::from_fn(|at| children[at].map_or(missing[at], |child| child.cover)));
        let own = measure::top_level(simd, heights, node.is_odd());
        let places = places(cells);
        let ragged = cover.ragged(places.map(|place| !heights.at(place).is_nan()), node.is_odd());
        for point in MIDDLES..=CENTRE {
            let sum = error_of(own[places[point]]) + error_of(floor);
            let mut code = code_above(if floor == 0 { sum } else { sum.next_up() });
            if ragged[point] {
                // Samples between the lattice's holes were not measured, but lie within the range.
                let relief = code_above((range[1] - range[0]).next_up());
                code = code.max(relief).max(outline.code(point, node.cells()));
            }
            codes[places[point]] = codes[places[point]].max(code);
        }
        saturate(simd, &mut codes);
        Self { codes, floor, cover, range }
    }

    /// The same errors at every `step`th column and row; `step` is a power of two from 2 up.
    pub fn thinned(&self, step: usize) -> Self {
        let rows = self.codes.view().rows().skip(step / 2).step_by(step);
        let centres = rows.flat_map(|row| row[step / 2..].iter().step_by(step));
        let floor = centres.fold(self.floor, |floor, &code| floor.max(code));
        Self { codes: self.codes.view().thinned(step), floor, ..*self }
    }
}

/// Raises each vertex's error to those of its dependants, from the smallest squares up: the middle
/// of a side to the centres of the four child squares around it, and a centre to its four sides.
///
/// Whole rows are worked on, and a mask picks the vertices, so that the loops vectorise.
pub fn saturate(simd: Level, codes: &mut Grid<Code>) {
    dispatch!(simd, _ => saturate_rows(codes));
}

#[inline(always)]
fn saturate_rows(codes: &mut Grid<Code>) {
    let (cells, side) = (codes.cells(), codes.cells() + 1);
    // Has a margin of zeros, for neighbours beyond the west and east borders.
    let mut beside = [0; 3 * TILE_SIDE];
    let mut upright = [0; TILE_SIDE];
    let (mut corner_columns, mut centre_columns) = ([0; TILE_SIDE], [0; TILE_SIDE]);
    for half in (0..cells.ilog2()).map(|level| 1 << level) {
        for x in 0..side as Code {
            let phase = x & (2 * half - 1) as Code;
            corner_columns[usize::from(x)] = if phase == 0 { !0 } else { 0 };
            centre_columns[usize::from(x)] = if phase == half as Code { !0 } else { 0 };
        }
        for y in (0..if half > 1 { side } else { 0 }).step_by(half) {
            above_and_below(codes, y, half / 2, &mut beside[TILE_SIDE..]);
            let mask = if y & half == 0 { &centre_columns } else { &corner_columns };
            raise(codes.row_mut(y), mask, &beside, half / 2, &[0; TILE_SIDE]);
        }
        for y in (half..side).step_by(2 * half) {
            above_and_below(codes, y, half, &mut upright);
            beside[TILE_SIDE..][..side].copy_from_slice(codes.view().row(y));
            raise(codes.row_mut(y), &centre_columns, &beside, half, &upright);
        }
    }
}

/// The greater of the rows `reach` above and below; at a border, the one that there is.
#[inline(always)]
fn above_and_below(codes: &Grid<Code>, y: usize, reach: usize, out: &mut [Code]) {
    let above = codes.view().row(y.abs_diff(reach));
    let below = codes.view().row(if y + reach > codes.cells() { y - reach } else { y + reach });
    for ((out, &above), &below) in out.iter_mut().zip(above).zip(below) {
        *out = above.max(below);
    }
}

/// Raises the masked columns of a row to `upright`, and to `beside` at `reach` to either side.
#[inline(always)]
fn raise(row: &mut [Code], mask: &[Code], beside: &[Code], reach: usize, upright: &[Code]) {
    let sideways = beside[TILE_SIDE - reach..].iter().zip(&beside[TILE_SIDE + reach..]);
    for (((code, mask), (&west, &east)), &upright) in row.iter_mut().zip(mask).zip(sideways).zip(upright) {
        *code = (*code).max(mask & west.max(east).max(upright));
    }
}
