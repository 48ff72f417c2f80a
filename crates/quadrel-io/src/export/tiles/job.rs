//! One export, and what all formats do with it.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quadrel::glam::DVec2;
use quadrel::terrain::detail::{Mesher, MesherOptions, Outlines};
use quadrel::{Aabb, Frame, Rect, Terrain};
use rayon::prelude::*;

use super::{Folder, TileOptions, TileReport};
use crate::Result;

pub(super) struct Job<'a> {
    pub terrain: &'a Terrain,
    pub options: &'a TileOptions<'a>,
    pub folder: &'a Folder,
    pub max_error_m: f64,
    /// How far the terrain itself is from its source.
    pub stored_m: f64,
    /// What an earlier try showed that rounding takes of the error, in glTF tiles.
    pub reserved_m: f64,
}

/// A folder's tiles, or why they did not keep the error.
pub(super) type Try = Result<TileReport, Miss>;

pub(super) struct Miss {
    /// What the worst tile adds to the terrain's own error. In glTF tiles, without its mesh's part.
    pub rounding_m: f64,
    /// Which numbers, and where.
    pub numbers: String,
}

/// The mesher of the finest tiles, and that of the others if it differs.
pub(super) struct Meshers<'a> {
    finest: Mesher<'a>,
    coarse: Option<Mesher<'a>>,
}

impl<'a> Meshers<'a> {
    pub fn get(&self, is_finest: bool) -> &Mesher<'a> {
        self.coarse.as_ref().filter(|_| !is_finest).unwrap_or(&self.finest)
    }
}

impl<'a> Job<'a> {
    pub fn frame(&self) -> &'a Frame {
        self.terrain.frame()
    }

    pub fn height_unit_m(&self) -> f64 {
        self.frame().placement().height_unit_m
    }

    /// What the export itself may add to the terrain's own error.
    pub fn spare_m(&self) -> f64 {
        self.max_error_m - self.stored_m
    }

    /// A mesher's threshold, for an error on top of the terrain's own.
    pub fn threshold(&self, added_m: f64) -> f64 {
        self.terrain.source_error() + added_m / self.height_unit_m()
    }

    /// The finest tiles keep the outlines of holes exact. In coarse ones that would take as many
    /// triangles as all the finest have along them. Below a cell's width, the two rules agree.
    pub fn meshers(&self) -> Result<Meshers<'a>> {
        let needs_both = self.spare_m() >= self.frame().cell_size_m().min_element();
        let memory_bytes = self.options.memory_bytes / if needs_both { 3 } else { 2 };
        let progress = self.options.progress;
        let survey = |outlines| {
            let options = MesherOptions { window: None, outlines, memory_bytes, progress };
            Mesher::new(self.terrain, &options)
        };
        let loose = survey(Outlines::WithinError)?;
        Ok(match needs_both {
            true => Meshers { finest: survey(Outlines::Exact)?, coarse: Some(loose) },
            false => Meshers { finest: loose, coarse: None },
        })
    }

    /// Makes tiles in parallel, no more at once than fit the memory at `tile_bytes` each, and moves
    /// the progress between the two shares.
    pub fn each<T: Sync, R: Send>(
        &self,
        tiles: &[T],
        tile_bytes: usize,
        [from, to]: [f64; 2],
        make: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let at_once = (self.options.memory_bytes / 3 / tile_bytes).clamp(1, rayon::current_num_threads());
        let next = AtomicUsize::new(0);
        let work = |_| {
            let mut made = Vec::new();
            loop {
                let at = next.fetch_add(1, Relaxed);
                let Some(tile) = tiles.get(at) else { return Ok(made) };
                made.push((at, make(tile).inspect_err(|_| next.store(tiles.len(), Relaxed))?));
                (self.options.progress)("writing", from + (to - from) * at as f64 / tiles.len() as f64);
            }
        };
        let made: Vec<Vec<_>> = (0..at_once).into_par_iter().map(work).collect::<Result<_>>()?;
        let mut made: Vec<_> = made.into_iter().flatten().collect();
        made.sort_unstable_by_key(|&(at, _)| at);
        Ok(made.into_iter().map(|(_, result)| result).collect())
    }

    /// A slope that most ground stays below: 45 degrees, or less if the relief allows no more.
    pub fn usual_slope(&self) -> f64 {
        let relief_m = self.terrain.bounds().size().z * self.frame().scene_unit_m();
        (relief_m / self.frame().cell_size_m().min_element()).clamp(1e-3, 1.0)
    }

    /// How far a height can be off after it was interpolated and rounded to `f32` so many times.
    pub fn interpolation_m(&self, times: u32) -> f64 {
        let Aabb { min, max } = self.terrain.bounds();
        f64::from(times)
            * min.z.abs().max(max.z.abs())
            * self.frame().scene_unit_m()
            * f64::from(f32::EPSILON)
            / 2.0
    }

    /// At a place in grid space.
    pub fn height_m(&self, grid: DVec2) -> Result<Option<f64>> {
        let height = self.terrain.height_at(self.frame().grid_to_scene(grid.extend(0.0)).truncate())?;
        Ok(height.map(|height| height * self.frame().scene_unit_m()))
    }

    /// The lowest valid height in a rectangle of grid space; on a rotated grid, in or near it.
    pub fn lowest_m(&self, area: Rect) -> Result<Option<f64>> {
        let frame = self.frame();
        let scene =
            Rect::around(area.corners().map(|corner| frame.grid_to_scene(corner.extend(0.0)).truncate()));
        Ok(self.terrain.height_range(&scene)?.map(|[low, _]| low * frame.scene_unit_m()))
    }

    pub fn write_json(&self, name: &Path, value: &serde_json::Value) -> Result<()> {
        self.folder.write(name, format!("{value}\n").as_bytes())
    }
}

/// The share of the work that is done before and after a level with `below` finer ones to come.
pub(super) fn level_shares(below: u32) -> [f64; 2] {
    [below + 1, below].map(|levels| 0.25_f64.powi(levels as i32))
}
