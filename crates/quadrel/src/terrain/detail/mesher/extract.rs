//! Cuts the mesh for a threshold: a piece for the squares larger than a tile, and one for each tile
//! that is split.

use std::collections::HashMap;

use rayon::prelude::*;

use super::clip::{clip, holds, overlap};
use super::tile_walk::{TileWalk, is_split};
use super::{Mesher, too_large};
use crate::memory::reserve_large;
use crate::terrain::detail::errors::{Code, OutlineCost, error_of};
use crate::terrain::detail::square::{Corners, POINTS, halves, split_triangles};
use crate::terrain::detail::{GridMesh, NodeId};
use crate::terrain::{TILE_CELLS, TILE_SIDE, Window};
use crate::{Error, Result};

/// A triangle and half a vertex, in a mesh and again in what a caller turns it into.
const TRIANGLE_BYTES: usize = 30;
const MAX_TRIANGLES: usize = 1 << 31;
/// The most that a tile's piece takes while it is made.
const PIECE_BYTES: usize = 4 << 20;

/// Adding and subtracting this rounds an `f32`, in fewer steps than a cast.
const WHOLE: f32 = (1 << 23) as f32;
/// A step that no grid reaches.
const NO_LATTICE: u32 = 1 << 31;

type Watch<'a> = &'a mut (dyn FnMut(&GridMesh) -> Result<()> + Send);

/// Which triangles to make.
#[derive(Clone, Copy)]
pub struct Cut {
    /// Squares that do not overlap it are left out.
    pub window: Window,
    pub threshold: Code,
    /// Squares wider than this many cells are split whatever their error.
    pub step: u32,
}

impl Mesher<'_> {
    /// The most triangles that a mesh can have within the memory.
    pub fn triangle_limit(&self) -> usize {
        (self.mesh_bytes.saturating_sub((self.pieces_at_once() - 2) * PIECE_BYTES) / TRIANGLE_BYTES)
            .min(MAX_TRIANGLES)
    }

    fn pieces_at_once(&self) -> usize {
        (4 * rayon::current_num_threads()).min(self.mesh_bytes / 2 / PIECE_BYTES).max(2)
    }

    pub(super) fn extract(&self, window: Window, threshold: Code, watch: Watch) -> Result<GridMesh> {
        self.extract_up_to(window, threshold, self.triangle_limit(), watch)?
            .ok_or_else(|| too_large(self.mesh_bytes))
    }

    /// `None` as soon as the mesh has more than `limit` triangles.
    pub(super) fn extract_up_to(
        &self,
        window: Window,
        threshold: Code,
        limit: usize,
        watch: Watch,
    ) -> Result<Option<GridMesh>> {
        let cut = Cut { window, threshold, step: NO_LATTICE };
        let (top, tiles) = self.top_piece(cut);
        let cells = (tiles.len() as u64 * u64::from(TILE_CELLS).pow(2)).min(window.samples());
        let mut whole = Whole::with_room((2 * cells).min(limit as u64) as usize);
        let clipped_piece = |&tile: &NodeId| {
            let piece = self.tile_piece(tile, cut)?;
            let is_whole = holds(window, tile) && !piece.vertices.iter().any(|vertex| vertex[2].is_nan());
            Ok(if is_whole { piece } else { clip(piece, window) })
        };
        let (mut pieces, mut batches) = (vec![clip(top, window)], tiles.chunks(self.pieces_at_once() / 2));
        while !pieces.is_empty() {
            if whole.mesh.triangles.len() + pieces.iter().map(|piece| piece.triangles.len()).sum::<usize>()
                > limit
            {
                return Ok(None);
            }
            // Pieces are joined in order, while the next ones are made.
            let next = batches.next().unwrap_or_default().par_iter().map(clipped_piece);
            let join = || {
                pieces.into_iter().for_each(|piece| whole.append(&piece));
                watch(&whole.mesh)
            };
            let (watched, made) = rayon::join(join, || next.collect::<Result<_>>());
            pieces = watched.and(made)?;
        }
        let everything = window == Window::whole(self.terrain.frame()) && self.outline == OutlineCost::EXACT;
        if everything && whole.mesh.triangles.is_empty() {
            return Err(Error::NoSurface);
        }
        whole.mesh.vertices.shrink_to_fit();
        whole.mesh.triangles.shrink_to_fit();
        Ok(Some(GridMesh { error: whole.mesh.error + self.terrain.source_error(), ..whole.mesh }))
    }

    /// The triangles of the squares larger than a tile, and the tiles that are split. Neither this piece
    /// nor a tile's is clipped, and their corners may be holes.
    pub(super) fn top_piece(&self, cut: Cut) -> (GridMesh, Vec<NodeId>) {
        let mut top = Top { mesher: self, cut, piece: GridMesh::default(), tiles: Vec::new(), reached: 0 };
        top.start();
        (GridMesh { error: error_of(top.reached).into(), ..top.piece }, top.tiles)
    }

    pub(super) fn tile_piece(&self, tile: NodeId, cut: Cut) -> Result<GridMesh> {
        let codes = self.tile_codes(tile)?;
        let [columns, rows] = overlap(tile, cut.window);
        let walk = TileWalk::run(&codes, cut.threshold, cut.step as usize, [columns.clone(), rows.clone()]);
        let [column, row] = tile.origin();
        let vertices: Vec<[f32; 3]> = self.with_heights(tile, |heights| {
            let (heights, _) = heights.strided();
            // Fetching whole rows in order is quicker than waiting for each vertex of a dense mesh.
            // Reading them takes half the time of prefetching them.
            if 16 * walk.places.len() > columns.len() * rows.len() {
                let bits = |row| {
                    heights[row * TILE_SIDE..][columns.clone()]
                        .iter()
                        .fold(0, |all, height| all | height.to_bits())
                };
                std::hint::black_box(rows.map(bits).max());
            }
            let vertex = |&at: &u32| {
                let [across, down] = [at % TILE_SIDE as u32, at / TILE_SIDE as u32];
                [(column + across) as f32, (row + down) as f32, heights[at as usize]]
            };
            walk.places.iter().map(vertex).collect()
        })?;
        Ok(GridMesh { vertices, triangles: walk.triangles, error: error_of(walk.reached).into() })
    }
}

/// The walk down to the tiles.
struct Top<'a> {
    mesher: &'a Mesher<'a>,
    cut: Cut,
    piece: GridMesh,
    /// Those that are split.
    tiles: Vec<NodeId>,
    reached: Code,
}

impl Top<'_> {
    fn start(&mut self) {
        let root = NodeId::root(self.mesher.terrain.frame());
        if self.is_split(root) {
            self.square(root);
        } else if self.mesher.squares.contains_key(&root) {
            self.add(root, halves(root.is_odd()));
        }
    }

    fn is_split(&mut self, node: NodeId) -> bool {
        let Some(square) = self.mesher.squares.get(&node) else { return false };
        let reached = self.reached;
        let split = self.has_vertex(node, square.centre);
        if !node.overlaps(self.cut.window) {
            self.reached = reached;
        }
        split
    }

    fn has_vertex(&mut self, node: NodeId, code: Code) -> bool {
        node.cells() > self.cut.step || is_split(code, self.cut.threshold, &mut self.reached)
    }

    fn square(&mut self, node: NodeId) {
        if node.level == NodeId::TILE_LEVEL {
            return self.tiles.push(node);
        }
        let sides = self.mesher.squares[&node].sides.map(|code| self.has_vertex(node, code));
        let children = node.children().map(|child| self.is_split(child));
        self.add(node, split_triangles(sides, children).triangles());
        for (child, split) in node.children().into_iter().zip(children) {
            if split && child.overlaps(self.cut.window) {
                self.square(child);
            }
        }
    }

    /// Vertices are repeated here; [`Whole`] merges them, since all lie on tile borders.
    fn add(&mut self, node: NodeId, triangles: &[Corners]) {
        let (first, [column, row], half) =
            (self.piece.vertices.len() as u32, node.origin(), node.cells() / 2);
        let points = POINTS.into_iter().zip(self.mesher.squares[&node].heights);
        self.piece.vertices.extend(
            points.map(|([x, y], height)| [(column + x * half) as f32, (row + y * half) as f32, height]),
        );
        let window = self.cut.window;
        let is_wanted = |corners: &&Corners| {
            let sides = [(column, window.column, window.columns), (row, window.row, window.rows)];
            sides.into_iter().enumerate().all(|(axis, (origin, start, samples))| {
                let places = corners.map(|point| origin + POINTS[usize::from(point)][axis] * half);
                places.iter().any(|&at| at > start) && places.iter().any(|&at| at < start + samples - 1)
            })
        };
        let wanted = triangles.iter().filter(is_wanted);
        self.piece.triangles.extend(wanted.map(|corners| corners.map(|point| first + u32::from(point))));
    }
}

/// Pieces joined into one mesh.
#[derive(Default)]
pub struct Whole {
    pub mesh: GridMesh,
    /// The vertices on tile borders, by column and row.
    seams: HashMap<[u32; 2], u32>,
    numbers: Vec<u32>,
}

impl Whole {
    /// Room that is never written costs only addresses, and spares moving a large mesh as it grows.
    fn with_room(triangles: usize) -> Self {
        let mut mesh = GridMesh::default();
        // Without the room, the lists grow as usual.
        let _ = reserve_large(&mut mesh.vertices, triangles / 2 + 2);
        let _ = reserve_large(&mut mesh.triangles, triangles);
        Self { mesh, seams: HashMap::new(), numbers: Vec::new() }
    }

    fn append(&mut self, piece: &GridMesh) {
        self.append_vertices(piece);
        let renumbered = piece.triangles.par_iter().with_min_len(1 << 13).map(renumber(&self.numbers));
        self.mesh.triangles.par_extend(renumbered);
    }

    /// Without the help of other threads.
    pub fn append_alone(&mut self, piece: GridMesh) {
        let is_first = self.mesh.vertices.is_empty();
        self.append_vertices(&piece);
        if is_first && self.mesh.vertices.len() == piece.vertices.len() {
            self.mesh.triangles = piece.triangles;
        } else {
            self.mesh.triangles.extend(piece.triangles.iter().map(renumber(&self.numbers)));
        }
    }

    /// Leaves each vertex's new number in `numbers`.
    fn append_vertices(&mut self, piece: &GridMesh) {
        let Self { mesh, seams, numbers } = self;
        // Most vertices are new, and are copied in runs between the others.
        let (mut next, mut run_start) = (mesh.vertices.len() as u32, 0);
        numbers.resize(piece.vertices.len(), 0);
        for (at, (&[column, row, _], number)) in piece.vertices.iter().zip(numbers).enumerate() {
            let is_on_seam =
                |place: f32| (place / TILE_CELLS as f32 + WHOLE - WHOLE) * TILE_CELLS as f32 == place;
            *number = next;
            if is_on_seam(column) | is_on_seam(row) {
                *number = *seams.entry([column as u32, row as u32]).or_insert(next);
            }
            if *number == next {
                next += 1;
            } else {
                mesh.vertices.extend_from_slice(&piece.vertices[run_start..at]);
                run_start = at + 1;
            }
        }
        mesh.vertices.extend_from_slice(&piece.vertices[run_start..]);
        mesh.error = mesh.error.max(piece.error);
    }
}

fn renumber(numbers: &[u32]) -> impl Fn(&[u32; 3]) -> [u32; 3] + Send + Sync {
    |&[a, b, c]| [numbers[a as usize], numbers[b as usize], numbers[c as usize]]
}
