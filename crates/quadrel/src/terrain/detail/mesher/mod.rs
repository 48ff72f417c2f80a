//! One watertight mesh for a maximum error or a triangle budget.

mod around;
mod clip;
mod extract;
mod survey;
#[cfg(test)]
mod tests;
mod tile_walk;

use std::borrow::Cow;
use std::collections::HashMap;

pub use around::MeshAround;
use rayon::prelude::*;
use survey::{SquareErrors, TileErrors};

use super::errors::{Code, INFINITE, OutlineCost, code_below};
use super::grid::Grid;
use super::{GridMesh, NodeId};
use crate::error::require;
use crate::simd::Level;
use crate::terrain::{Terrain, Window};
use crate::{Error, OnProgress, Result};

/// How closely a mesh follows the edges of holes. The border of its window is always exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outlines {
    /// Cell for cell, at any error.
    #[default]
    Exact,
    /// No farther off than the mesh's error, taken as a distance along the ground.
    WithinError,
}

/// What a [`Mesher`] prepares for.
#[derive(Clone, Copy)]
pub struct MesherOptions<'a> {
    /// The samples that meshes may cover. Default: all.
    pub window: Option<Window>,
    /// How closely meshes follow the edges of holes.
    pub outlines: Outlines,
    /// The most that the mesher and any one mesh may take together. It needs 2 KB for each tile, and
    /// runs quicker with 130 KB. Default: no limit.
    pub memory_bytes: usize,
    /// Told the share of the tiles that are measured, from any thread.
    pub progress: OnProgress<'a>,
}

impl Default for MesherOptions<'_> {
    fn default() -> Self {
        Self { window: None, outlines: Outlines::Exact, memory_bytes: usize::MAX, progress: &|_, _| {} }
    }
}

/// The errors of a terrain's triangles, from which meshes of any window and error are cut.
///
/// All of one mesher's meshes at one error are parts of one watertight mesh: where two windows
/// share a border, so do their meshes, bit for bit. Any number of threads may cut meshes at once.
///
/// ```
/// use quadrel::terrain::detail::{Mesher, MesherOptions};
/// use quadrel::{Terrain, landscape::Landscape};
///
/// let terrain = Terrain::build(&Landscape::new(400, 300, 1)?)?;
/// let mesher = Mesher::new(&terrain, &MesherOptions::default())?;
/// let mesh = mesher.mesh(mesher.window(), 2.0)?;
/// assert!(mesh.error <= 2.0);
/// let in_scene_space = mesh.into_scene(terrain.frame())?;
/// # Ok::<(), quadrel::Error>(())
/// ```
pub struct Mesher<'a> {
    terrain: &'a Terrain,
    window: Window,
    simd: Level,
    outline: OutlineCost,
    /// Each square of a tile's size or more that overlaps the window and is not all holes.
    squares: HashMap<NodeId, SquareErrors>,
    tiles: HashMap<NodeId, TileErrors>,
    /// What is left of the budget for a mesh.
    mesh_bytes: usize,
}

impl<'a> Mesher<'a> {
    /// Measures every tile that overlaps the window, on the current thread pool.
    pub fn new(terrain: &'a Terrain, options: &MesherOptions) -> Result<Self> {
        let whole = Window::whole(terrain.frame());
        let window = options.window.unwrap_or(whole);
        check_window(window, whole)?;
        let mut mesher = Self {
            terrain,
            window,
            simd: terrain.simd,
            outline: match options.outlines {
                Outlines::Exact => OutlineCost::EXACT,
                Outlines::WithinError => OutlineCost::hypotenuse(terrain.frame()),
            },
            squares: HashMap::new(),
            tiles: HashMap::new(),
            mesh_bytes: options.memory_bytes,
        };
        mesher.survey(options)?;
        Ok(mesher)
    }

    /// Checks an error bound as [`mesh`](Self::mesh) does, before any work is spent.
    pub fn check_error(terrain: &Terrain, max_error: f64) -> Result<()> {
        require!(
            max_error.is_finite() && max_error >= 0.0,
            "the maximum error must be finite and not negative, not {max_error}"
        );
        let stored = terrain.source_error();
        require!(
            max_error >= stored,
            "the terrain is stored to within {stored}, so no mesh can keep to {max_error}"
        );
        Ok(())
    }

    /// The samples that meshes may cover.
    pub fn window(&self) -> Window {
        self.window
    }

    /// The mesh of a part of the [`window`](Self::window) that lies nowhere farther than `max_error`
    /// above or below the surface, counting a lossy terrain's own error. It is empty over holes,
    /// and an error if the whole terrain has no valid cell.
    ///
    /// Its time grows with the mesh, and tiles that it leaves unsplit are not read.
    pub fn mesh(&self, window: Window, max_error: f64) -> Result<GridMesh> {
        self.mesh_watched(window, max_error, &mut |_| Ok(()))
    }

    /// As [`mesh`](Self::mesh), and shows `watch` the mesh so far each time that it has grown, while
    /// other threads make more. Its lists grow only at their ends, so they can be written out meanwhile.
    pub fn mesh_watched(
        &self,
        window: Window,
        max_error: f64,
        watch: &mut (dyn FnMut(&GridMesh) -> Result<()> + Send),
    ) -> Result<GridMesh> {
        Self::check_error(self.terrain, max_error)?;
        check_window(window, self.window)?;
        self.extract(window, code_below(max_error - self.terrain.source_error()), watch)
    }

    /// About the finest mesh of the whole window that has at most `max_triangles`, and keeps to the
    /// [limit](Self::triangle_limit) that memory sets.
    /// `None` if even the coarsest has more, as with [`Outlines::Exact`] around many holes.
    pub fn mesh_of_at_most(&self, max_triangles: usize) -> Result<Option<GridMesh>> {
        let (above, max_triangles) = (self.vertices_above()?, max_triangles.min(self.triangle_limit()));
        // A try that is somewhat too large still tells how to correct the next.
        let limit = (2 * max_triangles + 4096).min(self.triangle_limit());
        // A mesh has about two triangles a vertex; borders and holes make up the rest, which a try shows.
        let (mut too_fine, mut fits, mut best) = (None::<Code>, INFINITE, None);
        let mut vertices = max_triangles as u64 / 2;
        for tries in 0.. {
            let first = too_fine.map_or(0, |code| code + 1);
            if first >= fits {
                break;
            }
            let guess = above.partition_point(|&count| count > vertices).min(INFINITE.into()) as Code;
            let threshold = if tries < 3 { guess.clamp(first, fits - 1) } else { first.midpoint(fits - 1) };
            let Some(mesh) = self.extract_up_to(self.window, threshold, limit, &mut |_| Ok(()))? else {
                (too_fine, vertices) = (Some(threshold), vertices - vertices / 50);
                continue;
            };
            let (triangles, counted) = (mesh.triangles.len(), above[usize::from(threshold)]);
            vertices = counted
                .saturating_add_signed((max_triangles as i64).saturating_sub(triangles as i64) / 2 - 1);
            if triangles > max_triangles {
                too_fine = Some(threshold);
            } else if triangles >= max_triangles - max_triangles / 50 {
                return Ok(Some(mesh));
            } else {
                // Lower thresholds with the same vertices give the same mesh.
                fits = threshold.min(above.partition_point(|&count| count > counted) as Code);
                best = Some(threshold);
            }
        }
        best.map(|threshold| self.extract(self.window, threshold, &mut |_| Ok(()))).transpose()
    }

    /// For each threshold, about how many vertices of the window exceed it.
    fn vertices_above(&self) -> Result<Vec<u64>> {
        let empty = || vec![0_u64; usize::from(INFINITE) + 1];
        let count_tile = |mut counts: Vec<u64>, &node: &NodeId| {
            let codes = self.tile_codes(node)?;
            let [columns, rows] = clip::overlap(node, self.window);
            for row in codes.view().rows().take(rows.end).skip(rows.start) {
                row[columns.clone()].iter().for_each(|&code| counts[usize::from(code)] += 1);
            }
            Ok::<_, Error>(counts)
        };
        let add = |a: Vec<u64>, b: Vec<u64>| Ok(a.iter().zip(b).map(|(a, b)| a + b).collect());
        let tiles: Vec<NodeId> = self.tiles.keys().copied().collect();
        let mut counts =
            tiles.par_iter().with_min_len(16).try_fold(empty, count_tile).try_reduce(empty, add)?;
        for (_, square) in self.squares.iter().filter(|(node, _)| node.level > NodeId::TILE_LEVEL) {
            // The other two sides are counted with the neighbours.
            [square.centre, square.sides[0], square.sides[3]]
                .iter()
                .for_each(|&code| counts[usize::from(code)] += 1);
        }
        let mut above = 0;
        for count in counts.iter_mut().rev() {
            (*count, above) = (above, above + *count);
        }
        Ok(counts)
    }

    /// A tile's errors, saturated across the whole window.
    fn tile_codes(&self, node: NodeId) -> Result<Cow<'_, Grid<Code>>> {
        let tile = &self.tiles[&node];
        if let Some(codes) = &tile.codes {
            return Ok(Cow::Borrowed(codes));
        }
        let mut codes = self.with_heights(node, |heights| self.measure(node, heights).codes)?;
        tile.raise(self.simd, &mut codes);
        Ok(Cow::Owned(codes))
    }
}

fn check_window(window: Window, within: Window) -> Result<()> {
    let Window { column, row, columns, rows } = window;
    require!(columns >= 2 && rows >= 2, "a mesh needs at least 2 x 2 samples, not {columns} x {rows}");
    let inside = |first: u32, count: u32, from: u32, all: u32| {
        first >= from && count <= all && first - from <= all - count
    };
    require!(
        inside(column, columns, within.column, within.columns) && inside(row, rows, within.row, within.rows),
        "{columns} x {rows} samples from column {column}, row {row} do not lie within the {} x {} that can be meshed",
        within.columns,
        within.rows
    );
    Ok(())
}

fn too_large(bytes: usize) -> Error {
    Error::OutOfMemory(format!(
        "the mesh needs more than the {} MiB of memory that it may take; allow more memory or a larger error, or mesh a part",
        bytes >> 20
    ))
}

impl std::fmt::Debug for MesherOptions<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("MesherOptions")
            .field("window", &self.window)
            .field("outlines", &self.outlines)
            .field("memory_bytes", &self.memory_bytes)
            .finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Mesher<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Mesher").field("window", &self.window).finish_non_exhaustive()
    }
}
