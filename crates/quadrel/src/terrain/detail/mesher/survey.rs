//! Measures the tiles of a window, and saturates their errors across the borders between them.
//!
//! Beyond the grid, and beyond the tiles that the window touches, the last heights are repeated.
//! Triangles may then cross the border and be clipped, where an exact outline would need thousands.

use std::collections::HashMap;
use std::sync::Mutex;

use rayon::prelude::*;

use super::{Mesher, MesherOptions, too_large};
use crate::simd::Level;
use crate::terrain::detail::NodeId;
use crate::terrain::detail::errors::{Code, Cover, Errors, saturate};
use crate::terrain::detail::grid::{Grid, GridView};
use crate::terrain::detail::square::{CENTRE, CORNERS, MIDDLES, places};
use crate::terrain::{TILE_SIDE, Window};
use crate::{Error, Result};

const TILE: usize = TILE_SIDE - 1;
/// Squares larger than a tile are measured at a lattice of this many cells.
const LATTICE: usize = 128;
const CODES_BYTES: usize = TILE_SIDE * TILE_SIDE * size_of::<Code>();
/// With the tile's share of the squares, and the maps' spare room.
const TILE_BYTES: usize = size_of::<Borders>() + 512;

/// A square of a tile's size or more.
#[derive(Clone, Copy)]
pub struct SquareErrors {
    pub heights: [f32; 9],
    pub sides: [Code; 4],
    pub centre: Code,
}

/// The errors along a tile's four sides, each from the north-west to the south-east.
type Borders = [[Code; TILE_SIDE]; 4];

pub struct TileErrors {
    borders: Box<Borders>,
    /// Kept while the budget lasts; measured again otherwise.
    pub codes: Option<Grid<Code>>,
}

fn border_place(side: usize, along: usize) -> [usize; 2] {
    [[along, 0], [TILE, along], [along, TILE], [0, along]][side]
}

fn borders_of(codes: &Grid<Code>) -> Borders {
    std::array::from_fn(|side| std::array::from_fn(|along| codes[border_place(side, along)]))
}

impl TileErrors {
    /// Raises a tile's errors to those on its borders.
    pub fn raise(&self, simd: Level, codes: &mut Grid<Code>) {
        for (side, border) in self.borders.iter().enumerate() {
            border.iter().enumerate().for_each(|(along, &code)| codes[border_place(side, along)] = code);
        }
        saturate(simd, codes);
    }
}

/// What a parent needs of a child, at the parent's lattice.
struct Summary {
    errors: Errors,
    heights: Grid<f32>,
}

struct Survey<'a> {
    mesher: &'a Mesher<'a>,
    options: &'a MesherOptions<'a>,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    squares: HashMap<NodeId, SquareErrors>,
    tiles: HashMap<NodeId, TileErrors>,
    kept_bytes: usize,
    cells_done: u64,
}

impl Survey<'_> {
    fn found(&self) -> std::sync::MutexGuard<'_, Found> {
        self.found.lock().expect("nothing panics under the lock")
    }

    /// `None` if the node, which overlaps the window, holds only holes.
    fn node(&self, node: NodeId) -> Result<Option<Summary>> {
        let summary = if self.mesher.terrain.node_range(node)?.is_none() {
            None
        } else if node.level > NodeId::TILE_LEVEL {
            return self.join(node).map(Some);
        } else {
            Some(self.mesher.with_heights(node, |heights| self.tile(node, heights))??)
        };
        let Window { columns, rows, .. } = self.mesher.window;
        let [across, down] = super::clip::overlap(node, self.mesher.window);
        let mut found = self.found();
        found.cells_done += across.len() as u64 * down.len() as u64;
        let done = found.cells_done as f64;
        drop(found);
        (self.options.progress)("measuring", done / (f64::from(columns - 1) * f64::from(rows - 1)));
        Ok(summary)
    }

    fn tile(&self, node: NodeId, heights: GridView<f32>) -> Result<Summary> {
        let errors = self.mesher.measure(node, heights);
        let summary = self.summarise(node, &errors, heights);
        let borders = Box::new(borders_of(&errors.codes));
        let (mut found, share) = (self.found(), self.options.memory_bytes / 4);
        if (found.tiles.len() + 1) * TILE_BYTES > 2 * share {
            return Err(too_large(self.options.memory_bytes));
        }
        let keep = found.kept_bytes + CODES_BYTES <= share;
        found.kept_bytes += usize::from(keep) * CODES_BYTES;
        found.tiles.insert(node, TileErrors { borders, codes: keep.then_some(errors.codes) });
        Ok(summary)
    }

    fn join(&self, node: NodeId) -> Result<Summary> {
        let inside = node.children().map(|child| child.overlaps(self.mesher.window));
        let child = |(child, inside)| if inside { self.node(child) } else { Ok(None) };
        let children: Vec<_> =
            node.children().into_par_iter().zip(inside).map(child).collect::<Result<_, Error>>()?;
        let children: [_; 4] = std::array::from_fn(|quadrant| children[quadrant].as_ref());
        let mut heights =
            Grid::joined(LATTICE, children.map(|child| Some(&child?.heights)), f32::NAN, |_, height| height);
        let reached =
            |axis: usize, far: u32| (0..4).any(|child| inside[child] && CORNERS[child][axis] == far);
        let [first, last] = [0, 1].map(|far| {
            [0, 1].map(|axis| if reached(axis, far) { far as usize * LATTICE } else { LATTICE / 2 })
        });
        heights.extend_block(first, last);
        let missing = inside.map(|inside| if inside { Cover::VOID } else { Cover::IGNORED });
        let errors = children.map(|child| Some(&child?.errors));
        let errors =
            Errors::join(self.mesher.simd, node, errors, missing, heights.view(), self.mesher.outline);
        Ok(self.summarise(node, &errors, heights.view()))
    }

    fn summarise(&self, node: NodeId, errors: &Errors, heights: GridView<f32>) -> Summary {
        let places = places(heights.cells());
        let square = SquareErrors {
            heights: places.map(|place| heights.at(place)),
            sides: std::array::from_fn(|side| errors.codes[places[MIDDLES + side]]),
            centre: errors.codes[places[CENTRE]],
        };
        self.found().squares.insert(node, square);
        let step = 2 * heights.cells() / LATTICE;
        Summary { errors: errors.thinned(step), heights: heights.thinned(step) }
    }
}

impl Mesher<'_> {
    pub(super) fn survey(&mut self, options: &MesherOptions) -> Result<()> {
        let survey = Survey { mesher: self, options, found: Mutex::default() };
        survey.node(NodeId::root(self.terrain.frame()))?.ok_or(Error::NoSurface)?;
        let found = std::mem::take(&mut *survey.found());
        self.mesh_bytes -= found.kept_bytes + found.tiles.len() * TILE_BYTES;
        (self.squares, self.tiles) = (found.squares, found.tiles);
        self.saturate_tiles();
        self.saturate_squares();
        Ok(())
    }

    pub(super) fn measure(&self, node: NodeId, heights: GridView<f32>) -> Errors {
        Errors::measure(self.simd, node, heights, self.outline)
    }

    /// Lends the heights of a tile that is not all holes, repeated beyond the grid.
    pub(super) fn with_heights<T>(&self, node: NodeId, work: impl FnOnce(GridView<f32>) -> T) -> Result<T> {
        let missing = || Error::Invalid(format!("{node} has a range of heights, but no tile"));
        let tile = self.terrain.tile(node.tile())?.ok_or_else(missing)?;
        let (heights, inside) = (GridView::from(tile.heights()), node.tile().window(self.terrain.frame()));
        let last = [inside.columns, inside.rows].map(|samples| samples as usize - 1);
        if last == [TILE; 2] {
            return Ok(work(heights));
        }
        let mut extended = heights.thinned(1);
        extended.extend_block([0, 0], last);
        Ok(work(extended.view()))
    }

    /// Neighbours take the greater error on their border, which can raise those on their other
    /// borders near a corner. That dies out within a few rounds.
    fn saturate_tiles(&mut self) {
        let mut changed: Vec<NodeId> = self.tiles.keys().copied().collect();
        while !changed.is_empty() {
            let mut raised = Vec::new();
            for (node, side) in changed.iter().flat_map(|&node| (0..4).map(move |side| (node, side))) {
                let neighbour = node.neighbour(side);
                if let [Some(tile), Some(other)] = self.tiles.get_disjoint_mut([&node, &neighbour]) {
                    let (own, facing) = (&tile.borders[side], &mut other.borders[(side + 2) % 4]);
                    if own.iter().zip(&*facing).fold(false, |higher, (own, facing)| higher | (own > facing)) {
                        facing.iter_mut().zip(own).for_each(|(facing, own)| *facing = *own.max(facing));
                        raised.push(neighbour);
                    }
                }
            }
            let mut tiles: Vec<_> = raised.iter().filter_map(|node| self.tiles.remove_entry(node)).collect();
            tiles.par_iter_mut().for_each(|(_, tile)| {
                let kept = tile.codes.is_some();
                // The errors inside are in the borders already, so zeros can stand in for them.
                let mut codes = tile.codes.take().unwrap_or_else(|| Grid::filled(TILE, 0));
                tile.raise(self.simd, &mut codes);
                (*tile.borders, tile.codes) = (borders_of(&codes), kept.then_some(codes));
            });
            changed = tiles.iter().map(|(node, _)| *node).collect();
            self.tiles.extend(tiles);
        }
    }

    /// Carries the tiles' errors up through the larger squares.
    fn saturate_squares(&mut self) {
        let mut nodes: Vec<NodeId> = self.squares.keys().copied().collect();
        nodes.sort_unstable();
        for level in nodes.chunk_by(|a, b| a.level == b.level) {
            for node in level {
                let below = match self.tiles.get(node) {
                    Some(tile) => tile.borders.each_ref().map(|border| border[TILE / 2]),
                    None => {
                        let centres = node
                            .children()
                            .map(|child| self.squares.get(&child).map_or(0, |child| child.centre));
                        std::array::from_fn(|side| centres[side].max(centres[(side + 1) % 4]))
                    }
                };
                self.raise_sides(node, below);
            }
            for node in level {
                let facing = |side: usize| {
                    self.squares.get(&node.neighbour(side)).map_or(0, |other| other.sides[(side + 2) % 4])
                };
                self.raise_sides(node, std::array::from_fn(facing));
            }
        }
    }

    fn raise_sides(&mut self, node: &NodeId, codes: [Code; 4]) {
        let square = self.squares.get_mut(node).expect("listed from the map");
        for (side, code) in square.sides.iter_mut().zip(codes) {
            *side = code.max(*side);
            square.centre = code.max(square.centre);
        }
    }
}
