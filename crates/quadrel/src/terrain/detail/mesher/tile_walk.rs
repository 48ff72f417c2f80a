//! The triangles of one tile, depth first so that neighbours share recent vertices.
//!
//! Which vertices a square has is as good as random, so the walk does not branch on it: it writes
//! every candidate, and counts only those that exist.

use std::cell::Cell;
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::terrain::TILE_SIDE;
use crate::terrain::detail::errors::Code;
use crate::terrain::detail::grid::Grid;
use crate::terrain::detail::square::{CENTRE, CORNERS, MIDDLES, POINTS};

const SAMPLES: usize = TILE_SIDE * TILE_SIDE;
/// For the candidate vertices of a square and its four children. Their triangles take twice that.
const ROOM: usize = 25;
/// The number of a sample that is no vertex yet.
const NONE: u32 = u32::MAX;

thread_local! {
    /// All [`NONE`]. Clearing only the entries that a walk set is far quicker, for a part of a tile.
    static SPARE_NUMBERS: Cell<Option<Box<[u32; SAMPLES]>>> = const { Cell::new(None) };
}

/// A tile's mesh.
pub struct Walked {
    /// Of each vertex, among the tile's samples.
    pub places: Vec<u32>,
    pub triangles: Vec<[u32; 3]>,
    /// The greatest error that is left.
    pub reached: Code,
}

/// Whether a vertex is in the mesh; if not, its error counts towards the one that the mesh reaches.
#[inline(always)]
pub fn is_split(code: Code, threshold: Code, reached: &mut Code) -> bool {
    *reached = (*reached).max(if code > threshold { 0 } else { code });
    code > threshold
}

/// A loop of this size would not be unrolled.
#[inline(always)]
fn each_of_four(mut work: impl FnMut(usize)) {
    work(0);
    work(1);
    work(2);
    work(3);
}

pub struct TileWalk<'a> {
    places: Vec<u32>,
    triangles: Vec<[u32; 3]>,
    reached: Code,
    codes: &'a [Code; SAMPLES],
    threshold: Code,
    /// Squares wider than this many cells are split whatever their error.
    step: usize,
    /// The columns and rows of the cells that must be meshed in full. Squares outside them are left out.
    wanted: [Range<usize>; 2],
    /// Each sample's vertex number.
    numbers: Box<[u32; SAMPLES]>,
    /// How much of `places` and `triangles` is written.
    counts: [usize; 2],
}

impl<'a> TileWalk<'a> {
    /// Walks a tile that is split.
    pub fn run(codes: &'a Grid<Code>, threshold: Code, step: usize, wanted: [Range<usize>; 2]) -> Walked {
        let [columns, rows] = &wanted;
        let count =
            |row: &[Code]| row[columns.clone()].iter().map(|&code| u16::from(code > threshold)).sum::<u16>();
        let inside: usize =
            codes.view().rows().take(rows.end).skip(rows.start).map(|row| usize::from(count(row))).sum();
        // The lattice, and the squares that reach beyond the wanted cells, add about this much.
        let vertices = inside
            + columns.len() * rows.len() / step.saturating_mul(step)
            + 2 * (columns.len() + rows.len());
        let codes: &[Code; SAMPLES] = codes.values().try_into().expect("the grid is a tile's");
        let mut walk = Self {
            places: vec![0; vertices + ROOM],
            triangles: vec![[0; 3]; 2 * (vertices + ROOM)],
            step,
            reached: 0,
            codes,
            threshold,
            wanted,
            numbers: SPARE_NUMBERS
                .take()
                .unwrap_or_else(|| vec![NONE; SAMPLES].try_into().expect("of that length")),
            counts: [4, 0],
        };
        for (number, [x, y]) in CORNERS.into_iter().enumerate() {
            let place = (y * TILE_SIDE as u32 + x) * (TILE_SIDE as u32 - 1);
            (walk.places[number], walk.numbers[place as usize]) = (place, number as u32);
        }
        walk.square(0, 0, TILE_SIDE / 2);
        walk.places.truncate(walk.counts[0]);
        walk.triangles.truncate(walk.counts[1]);
        walk.places.iter().for_each(|&place| walk.numbers[place as usize] = NONE);
        SPARE_NUMBERS.set(Some(walk.numbers));
        Walked { places: walk.places, triangles: walk.triangles, reached: walk.reached }
    }

    /// Adds the triangles of a split square whose side is twice `half`, from 4 cells up.
    fn square(&mut self, x: usize, y: usize, half: usize) {
        let corner =
            |child: usize| (x + CORNERS[child][0] as usize * half, y + CORNERS[child][1] as usize * half);
        if self.counts[0] + ROOM > self.places.len() || self.counts[1] + 2 * ROOM > self.triangles.len() {
            self.grow();
        }
        let (mut children, mut pending) = ([false; 4], 0_u32);
        each_of_four(
            #[inline(always)]
            |child| {
                let ((left, top), [columns, rows]) = (corner(child), &self.wanted);
                let wanted = (left < columns.end)
                    & (top < rows.end)
                    & (left + half > columns.start)
                    & (top + half > rows.start);
                let centre = self.codes[(top + half / 2) * TILE_SIDE + left + half / 2] | self.forced(half);
                children[child] = centre > self.threshold;
                let counted = if wanted { centre } else { 0 };
                pending |= u32::from(is_split(counted, self.threshold, &mut self.reached)) << child;
            },
        );
        self.add(x, y, half, children);
        while pending != 0 {
            let (left, top) = corner(pending.trailing_zeros() as usize % 4);
            pending &= pending - 1;
            if half == 2 { self.add(left, top, 1, [false; 4]) } else { self.square(left, top, half / 2) }
        }
    }

    #[cold]
    fn grow(&mut self) {
        let vertices = self.places.len() * 5 / 4 + ROOM;
        self.places.resize(vertices, 0);
        self.triangles.resize(2 * vertices, [0; 3]);
    }

    /// All bits for a square that the lattice splits, which lifts its codes over any threshold.
    #[inline(always)]
    fn forced(&self, cells: usize) -> Code {
        if cells > self.step { Code::MAX } else { 0 }
    }

    #[inline(always)]
    fn add(&mut self, x: usize, y: usize, half: usize, children: [bool; 4]) {
        let place = |point: usize| (POINTS[point][1] as usize * TILE_SIDE + POINTS[point][0] as usize) * half;
        // Places count from the square's corner, so that in the smallest squares they are constants.
        let forced = self.forced(2 * half);
        let (first, span) = (y * TILE_SIDE + x, place(2) + 1);
        let (codes, numbers) = (&self.codes[first..][..span], &mut self.numbers[first..][..span]);
        let ([vertices, triangles], mut reached, threshold) = (self.counts, self.reached, self.threshold);
        let places = &mut self.places[vertices..][..5];
        let fan = &mut self.triangles[triangles..][..8];
        let (centre, mut added, mut count) = (vertices as u32, 1, 0);
        (places[0], numbers[place(CENTRE)]) = ((first + place(CENTRE)) as u32, centre);
        // The triangles of `split_triangles`, without the look-ups in its table.
        each_of_four(
            #[inline(always)]
            |side| {
                let (at, next) = (place(MIDDLES + side), (side + 1) % 4);
                let has_middle = is_split(codes[at] | forced, threshold, &mut reached);
                let new = has_middle & (numbers[at] == NONE);
                let middle = select_unpredictable(new, centre + added as u32, numbers[at]);
                (numbers[at], places[added]) = (middle, (first + at) as u32);
                added += usize::from(new);
                let (from, to) = (numbers[place(side)], numbers[place(next)]);
                fan[count] = [select_unpredictable(has_middle, middle, to), from, centre];
                count += usize::from(!children[side]);
                fan[count] = [to, middle, centre];
                count += usize::from(has_middle & !children[next]);
            },
        );
        (self.counts, self.reached) = ([vertices + added, triangles + count], reached);
    }
}
