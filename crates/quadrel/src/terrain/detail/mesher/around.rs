//! The triangles around a small window, for the tiles of an export.

use super::extract::{Cut, Whole};
use super::{Mesher, check_window, clip::clip, too_large};
use crate::Result;
use crate::error::require;
use crate::terrain::Window;
use crate::terrain::detail::GridMesh;
use crate::terrain::detail::errors::code_below;

/// What [`Mesher::mesh_around`] returns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MeshAround {
    /// Every triangle that touches the window, uncut, and some beyond. Some vertices are unused.
    pub mesh: GridMesh,
    /// If true, neither a hole nor the border of the mesher's window touches the window.
    pub is_inland: bool,
}

impl Mesher<'_> {
    /// As [`mesh`](Self::mesh), with a vertex at every `step_cells`th column and row, a power of two.
    /// No triangle then crosses that lattice, which suits a surface that will be bent.
    ///
    /// Each vertex in the window has all its triangles, so that neighbouring windows agree on its
    /// normal. It runs on the calling thread alone.
    pub fn mesh_around(&self, window: Window, max_error: f64, step_cells: u32) -> Result<MeshAround> {
        require!(step_cells.is_power_of_two(), "a lattice's step must be a power of two, not {step_cells}");
        Self::check_error(self.terrain, max_error)?;
        check_window(window, self.window)?;
        let threshold = code_below(max_error - self.terrain.source_error());
        let cut = Cut { window: self.with_rim(window), threshold, step: step_cells };
        let has_hole = |piece: &GridMesh| piece.vertices.iter().fold(false, |any, at| any | at[2].is_nan());

        let (top, tiles) = self.top_piece(cut);
        let is_surface = |&vertex: &u32| !top.vertices[vertex as usize][2].is_nan();
        let mut is_inland = cut.window.columns == window.columns + 2
            && cut.window.rows == window.rows + 2
            && top.triangles.as_flattened().iter().all(is_surface);
        let mut whole = Whole::default();
        whole.append_alone(clip(top, self.window));
        for tile in tiles {
            let piece = self.tile_piece(tile, cut)?;
            let has_hole = has_hole(&piece);
            is_inland &= !has_hole;
            let is_whole = !has_hole && super::clip::holds(self.window, tile);
            whole.append_alone(if is_whole { piece } else { clip(piece, self.window) });
            if whole.mesh.triangles.len() > self.triangle_limit() {
                return Err(too_large(self.mesh_bytes));
            }
        }
        whole.mesh.error += self.terrain.source_error();
        Ok(MeshAround { mesh: whole.mesh, is_inland })
    }

    /// One more sample on each side, where there is one.
    fn with_rim(&self, window: Window) -> Window {
        let grown = |first: u32, count: u32, least: u32, all: u32| {
            let start = first.saturating_sub(1).max(least);
            (start, (first + count + 1).min(least + all) - start)
        };
        let (column, columns) = grown(window.column, window.columns, self.window.column, self.window.columns);
        let (row, rows) = grown(window.row, window.rows, self.window.row, self.window.rows);
        Window { column, row, columns, rows }
    }
}
