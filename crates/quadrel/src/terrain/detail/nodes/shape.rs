//! The compact form of a node's mesh, with all its cuts.

use super::STEPS;
use crate::terrain::detail::errors::{Code, Errors, error_of};
use crate::terrain::detail::grid::{Grid, GridView};
use crate::terrain::detail::square::{CENTRE, CHILD_CORNERS, CORNERS, MIDDLES, POINTS};

/// The most triangles in a node's finest cut, without its skirts.
pub const MAX_TRIANGLES: usize = 2048;
/// Each cut has at most this share of the triangles of the one before.
const CUT_PERCENT: usize = 80;

/// A node's mesh as plain data. A *cut* is the mesh at one error; cut 0 is the finest.
///
/// The triangulation is told by a walk from the node's own square. At a square it reads the centre's
/// entry in `splits`. If that is not zero, it reads those of the middles of the sides that no
/// earlier square has read, clockwise from the north. It then walks each child, clockwise from the
/// north-west, that is at least two lattice steps wide and lies between two middles that are not zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeShape {
    /// The error of each cut, rising, in the unit of height.
    pub errors: Vec<f32>,
    /// For each point that the walk meets, the number of cuts that have it as a vertex.
    pub splits: Vec<u8>,
    /// The four corners, clockwise from the north-west, then each point whose entry in `splits`
    /// is not zero. These are samples of the terrain; NaN in a hole.
    pub heights: Vec<f32>,
}

impl NodeShape {
    /// The most cuts that a node has.
    pub const MAX_CUTS: usize = 32;

    /// From the heights and errors at a lattice of up to [`STEPS`] cells.
    pub(super) fn new(heights: GridView<f32>, errors: &Errors) -> Self {
        let thresholds = thresholds(errors);
        let spacing = STEPS / heights.cells();
        let mut splits = Vec::with_capacity(2 * MAX_TRIANGLES);
        let hierarchy = Hierarchy::walk(|place| {
            let on_lattice = (place[0] | place[1]) & (spacing - 1) == 0;
            let code = if on_lattice { errors.codes[place.map(|steps| steps >> spacing.ilog2())] } else { 0 };
            let cuts = thresholds.partition_point(|&threshold| threshold < code) as u8;
            splits.push(cuts);
            cuts
        });
        let height = |place: &[u8; 2]| heights.at(place.map(|steps| usize::from(steps) >> spacing.ilog2()));
        splits.shrink_to_fit();
        Self {
            errors: thresholds.into_iter().map(error_of).collect(),
            splits,
            heights: hierarchy.places.iter().map(height).collect(),
        }
    }

    /// Repeats the walk; `None` if the lists do not fit each other or a node.
    pub(super) fn hierarchy(&self) -> Option<Hierarchy> {
        let (mut splits, mut short) = (self.splits.iter(), false);
        let hierarchy = Hierarchy::walk(|_| {
            let cuts = splits.next();
            short |= cuts.is_none();
            cuts.copied().unwrap_or(0)
        });
        let sound = !short
            && splits.next().is_none()
            && hierarchy.places.len() == self.heights.len()
            && self.heights.len() <= MAX_TRIANGLES + 2
            && !self.heights.iter().any(|height| height.is_infinite())
            && (1..=Self::MAX_CUTS).contains(&self.errors.len())
            && self.errors[0] >= 0.0
            && self.errors.is_sorted();
        sound.then_some(hierarchy)
    }
}

/// The errors at which to cut, rising: the least that keeps to [`MAX_TRIANGLES`], and then ones that
/// thin the mesh by even factors down to two triangles.
fn thresholds(errors: &Errors) -> Vec<Code> {
    // An entry for each triangle that a vertex adds: one on the border, two inside.
    let cells = errors.codes.cells();
    let (mut added, mut count) = (vec![0; 2 * errors.codes.values().len() + 2], 0);
    for (y, row) in errors.codes.view().rows().enumerate() {
        for (x, &code) in row.iter().enumerate() {
            let inside = (x != 0) & (x != cells) & (y != 0) & (y != cells);
            added[count..count + 2].fill(code);
            count += usize::from(code > errors.floor) << u8::from(inside);
        }
    }
    let mut added = &mut added[..count];
    let mut thresholds = Vec::new();
    let mut allowed = MAX_TRIANGLES - 2;
    if added.len() <= allowed {
        thresholds.push(errors.floor);
        allowed = added.len() * CUT_PERCENT / 100;
    }
    while !added.is_empty() {
        let (larger, &mut threshold, _) = added.select_nth_unstable_by(allowed, |a, b| b.cmp(a));
        thresholds.push(threshold);
        (added, allowed) = (larger, allowed * CUT_PERCENT / 100);
    }
    thresholds.dedup();
    thresholds
}

/// The vertices and split squares of a node's finest cut.
pub(super) struct Hierarchy {
    /// Of each vertex, in lattice steps.
    pub places: Vec<[u8; 2]>,
    /// Each before its children.
    pub squares: Vec<Square>,
}

pub(super) struct Square {
    /// The vertex at each of [`POINTS`] that has one.
    pub vertices: [u16; 9],
    /// How many cuts split the square, each of its sides and each of its children.
    pub cuts: u8,
    pub side_cuts: [u8; 4],
    pub child_cuts: [u8; 4],
}

impl Hierarchy {
    /// `read` gives the number of cuts that have a vertex at a place.
    fn walk(read: impl FnMut([usize; 2]) -> u8) -> Self {
        let places = CORNERS.map(|corner| corner.map(|far| far as u8 * STEPS as u8)).to_vec();
        let hierarchy = Self { places, squares: Vec::new() };
        let mut walk = Walk { hierarchy, read, met: Grid::filled(STEPS, UNMET), cuts: vec![0; 4] };
        walk.square([0, 0], STEPS, [0, 1, 2, 3]);
        walk.hierarchy
    }
}

const UNMET: u16 = u16::MAX;

struct Walk<F> {
    hierarchy: Hierarchy,
    read: F,
    /// The vertex at each place that was read, or vertex 0 if it has none.
    met: Grid<u16>,
    /// For each vertex; zero for the corners.
    cuts: Vec<u8>,
}

impl<F: FnMut([usize; 2]) -> u8> Walk<F> {
    fn meet(&mut self, place: [usize; 2]) -> (u16, u8) {
        if self.met[place] == UNMET {
            let cuts = (self.read)(place);
            self.met[place] = if cuts == 0 { 0 } else { self.cuts.len() as u16 };
            if cuts > 0 {
                self.cuts.push(cuts);
                self.hierarchy.places.push(place.map(|steps| steps as u8));
            }
        }
        (self.met[place], self.cuts[usize::from(self.met[place])])
    }

    /// Returns the number of cuts that split the square.
    fn square(&mut self, [x, y]: [usize; 2], side: usize, corners: [u16; 4]) -> u8 {
        let half = side / 2;
        let place = |[east, south]: [u32; 2]| [x + east as usize * half, y + south as usize * half];
        let (centre, cuts) = self.meet(place(POINTS[CENTRE]));
        if cuts == 0 {
            return 0;
        }
        let (mut vertices, mut side_cuts) = ([centre; 9], [0; 4]);
        vertices[..4].copy_from_slice(&corners);
        for side in 0..4 {
            (vertices[MIDDLES + side], side_cuts[side]) = self.meet(place(POINTS[MIDDLES + side]));
        }
        let at = self.hierarchy.squares.len();
        self.hierarchy.squares.push(Square { vertices, cuts, side_cuts, child_cuts: [0; 4] });
        for child in 0..4 {
            if half > 1 && side_cuts[child] > 0 && side_cuts[(child + 3) % 4] > 0 {
                let corners = CHILD_CORNERS[child].map(|point| vertices[point]);
                self.hierarchy.squares[at].child_cuts[child] =
                    self.square(place(CORNERS[child]), half, corners);
            }
        }
        cuts
    }
}
