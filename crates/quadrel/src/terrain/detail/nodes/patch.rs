//! The heights and the imagery that nodes are shaded with.

use super::{NODE_STEPS, STEPS, unique_key};
use crate::Result;
use crate::error::require;
use crate::mesh::Image;
use crate::terrain::detail::NodeId;
use crate::terrain::detail::grid::{Grid, GridView};

/// Pixels along a side of a patch of imagery: 256 across the node, and a rim of one.
pub const IMAGE_SIDE: u32 = 258;

/// Colours to drape over a terrain.
pub trait Imagery: Send + Sync {
    /// The level of the largest nodes whose patches hold all the detail: 8 for one pixel a cell, and
    /// one less for each doubling.
    fn finest_level(&self) -> u32;

    /// A node's colours, [`IMAGE_SIDE`] pixels a side; `None` where there are none. Pixel `(i, j)` is
    /// centred at `origin + (i - 0.5, j - 0.5) * cells / 256` in grid space, and its alpha is zero
    /// outside the imagery. Asked for levels from the finest, or the root's if less, to the root's.
    fn patch(&self, node: NodeId) -> Result<Option<Image>>;
}

/// A node's part of the [`Imagery`].
#[derive(Debug)]
pub struct ImagePatch {
    key: u64,
    node: NodeId,
    image: Image,
}

impl ImagePatch {
    pub(crate) const BYTES: usize = size_of::<Self>() + 4 * (IMAGE_SIDE * IMAGE_SIDE) as usize;

    pub(super) fn new(node: NodeId, image: Image) -> Result<Self> {
        require!(
            [image.columns, image.rows] == [IMAGE_SIDE; 2]
                && image.pixels.len() == (IMAGE_SIDE * IMAGE_SIDE) as usize,
            "the imagery of {node} is not {IMAGE_SIDE} x {IMAGE_SIDE} pixels"
        );
        Ok(Self { key: unique_key(), node, image })
    }

    /// Differs from the key of every other mesh and patch in the process, so a cache can use it.
    pub fn key(&self) -> u64 {
        self.key
    }

    /// The square that it covers.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// Laid out as [`Imagery::patch`] says.
    pub fn image(&self) -> &Image {
        &self.image
    }
}

/// Heights across a node, averaged to its lattice, to take normals from.
#[derive(Debug)]
pub struct HeightPatch {
    key: u64,
    node: NodeId,
    heights: Grid<f32>,
}

impl HeightPatch {
    /// Heights along a side: one at each point of the lattice, and a rim of one.
    pub const SIDE: u32 = NODE_STEPS + 3;
    /// The level at which a patch holds every sample.
    pub(crate) const FINEST_LEVEL: u32 = NODE_STEPS.ilog2();
    pub(crate) const BYTES: usize = size_of::<Self>() + 4 * (Self::SIDE * Self::SIDE) as usize;

    /// Takes heights with a rim, and makes up those that are NaN.
    pub(super) fn new(node: NodeId, mut heights: Grid<f32>) -> Self {
        fill_holes(&mut heights);
        Self { key: unique_key(), node, heights }
    }

    /// The heights at a node's lattice, in a rim of NaN.
    pub(super) fn rimmed(lattice: GridView<f32>) -> Grid<f32> {
        let mut heights = Grid::filled(STEPS + 2, f32::NAN);
        for (y, row) in lattice.rows().enumerate() {
            heights.row_mut(y + 1)[1..=STEPS + 1].copy_from_slice(row);
        }
        heights
    }

    /// Differs from the key of every other mesh and patch in the process, so a cache can use it.
    pub fn key(&self) -> u64 {
        self.key
    }

    /// The square that it covers.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// [`SIDE`](Self::SIDE) rows of as many heights, all finite. Height `(i, j)` lies at
    /// `origin + (i - 1, j - 1) * cells / 128` in grid space.
    pub fn heights(&self) -> &[f32] {
        self.heights.values()
    }
}

/// Averages heights onto every second column and row, with weights 1, 2, 1 each way. On the border
/// and beside a hole it averages only along them, so that neighbours agree and slopes keep.
pub(super) fn halve(heights: GridView<f32>) -> Grid<f32> {
    let blend = |before: f32, middle: f32, after: f32| {
        let mean = 0.25 * before + 0.5 * middle + 0.25 * after;
        if mean.is_nan() { middle } else { mean }
    };
    let cells = heights.cells() / 2;
    let (mut halved, mut line) = (Grid::filled(cells, 0.0), vec![0.0; 2 * cells + 1]);
    for y in 0..=cells {
        let reach = usize::from(y != 0 && y != cells);
        let [above, row, below] = [2 * y - reach, 2 * y, 2 * y + reach].map(|y| heights.row(y));
        for (((out, &above), &height), &below) in line.iter_mut().zip(above).zip(row).zip(below) {
            *out = blend(above, height, below);
        }
        let out = halved.row_mut(y);
        (out[0], out[cells]) = (line[0], line[2 * cells]);
        for ((out, pair), next) in
            out[1..].iter_mut().zip(line[1..].as_chunks::<2>().0).zip(line[3..].chunks_exact(2))
        {
            *out = blend(pair[0], pair[1], next[0]);
        }
    }
    halved
}

/// Replaces every NaN, along the rows and then along the columns.
pub(super) fn fill_holes(heights: &mut Grid<f32>) {
    let side = heights.cells() + 1;
    let filled: Vec<bool> = (0..side).map(|y| fill_line(heights.row_mut(y))).collect();
    if side > 3 && !filled[1..side - 1].contains(&false) {
        // As in most patches, only the rim is left, which is quicker to fill row by row.
        for [rim, end, inner] in
            [[0, 1, 2], [side - 1, side - 2, side - 3]].into_iter().filter(|[rim, ..]| !filled[*rim])
        {
            (0..side).for_each(|x| heights[[x, rim]] = beyond(heights[[x, end]], heights[[x, inner]]));
        }
    } else if filled.contains(&false) {
        let mut line = vec![0.0; side];
        for x in 0..side {
            line.iter_mut().enumerate().for_each(|(y, height)| *height = heights[[x, y]]);
            if !fill_line(&mut line) {
                line.fill(0.0);
            }
            line.iter().enumerate().for_each(|(y, &height)| heights[[x, y]] = height);
        }
    }
}

/// Bridges gaps with straight lines. At the ends the slope goes on for one step, which keeps the
/// normal at the last true height. Returns false if there is no height to start from.
fn fill_line(line: &mut [f32]) -> bool {
    let valid = |height: &f32| !height.is_nan();
    let (Some(first), Some(last)) = (line.iter().position(valid), line.iter().rposition(valid)) else {
        return false;
    };
    // Unlike `any`, this becomes SIMD code.
    if line[first..=last].iter().fold(false, |has_gap, height| has_gap | height.is_nan()) {
        let mut from = first;
        for to in first + 1..=last {
            if valid(&line[to]) {
                for at in from + 1..to {
                    let share = (at - from) as f32 / (to - from) as f32;
                    line[at] = line[from] * (1.0 - share) + line[to] * share;
                }
                from = to;
            }
        }
    }
    let before = beyond(line[first], line[last.min(first + 1)]);
    let after = beyond(line[last], line[first.max(last.saturating_sub(1))]);
    line[..first].fill(before);
    line[last + 1..].fill(after);
    true
}

/// The height one step past the end of a line, if its slope goes on.
fn beyond(end: f32, inner: f32) -> f32 {
    (end + (end - inner)).clamp(f32::MIN, f32::MAX)
}
