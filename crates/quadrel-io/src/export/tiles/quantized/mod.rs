//! Cesium's quantized-mesh 1.0, in the geographic tiling with rows counted from the south.
//!
//! All tiles of a level are cut from one watertight mesh. Each tile bounds its own error, rounding
//! included, and is split until that bound is met, so cliffs get deeper levels than plains.

mod clip;
mod encode;
mod fill;
mod project;

use std::collections::BTreeSet;
use std::path::Path;

use quadrel::Rect;
use quadrel::glam::{DVec2, UVec2};
use serde_json::{Value, json};

use super::bend::{Bend, Flat};
use super::earth::{Earth, METRES_A_DEGREE, RADII_M};
use super::{Job, Meshers, TileReport, grid_area, invalid, level_shares, no_surface, page};
use crate::Result;
use clip::TileMesh;

const INDEX: &str = "layer.json";
/// Steps across a tile.
const STEPS: f64 = 32767.0;
/// The error that Cesium assumes of level 0, and halves at each level.
const ROOT_ERROR_M: f64 = RADII_M.x * std::f64::consts::TAU / 4.0 / 65.0 / 2.0;
/// Shares of the error. What is left is for rounding, which moves vertices sideways on slopes.
const MESH_SHARE: f64 = 0.8;
const BEND_SHARE: f64 = 0.015;
/// A lattice of single cells keeps every sample, which leaves the mesh's share to the bend.
const EXACT_MESH_BEND_SHARE: f64 = 0.25;
/// The first level at full detail has tiles of up to this many cells a side.
const FINEST_CELLS: f64 = 192.0;
/// After this many more levels, a tile is about a cell wide.
const EXTRA_LEVELS: u32 = 7;
const LAST_LEVEL: u32 = 30;
/// At least this many squares of the lattice lie along a tile, so that little is meshed beyond it.
const LATTICE_STEPS: f64 = 12.0;
const TILE_BYTES: usize = 16 << 20;

/// A tile's level, and its column and row from the south-west.
#[derive(Clone, Copy, Debug)]
struct Address {
    level: u32,
    place: UVec2,
}

impl Address {
    #[inline]
    fn degrees_a_side(level: u32) -> f64 {
        180.0 / f64::from(1 << level)
    }

    /// The longitude and latitude of a point that is so many steps into the tile.
    fn degrees(self, steps: DVec2) -> DVec2 {
        (self.place.as_dvec2() + steps / STEPS) * Self::degrees_a_side(self.level) - DVec2::new(180.0, 90.0)
    }

    fn bounds(self) -> Rect {
        Rect { min: self.degrees(DVec2::ZERO), max: self.degrees(DVec2::splat(STEPS)) }
    }

    /// The length of a step to the east and to the north, at a latitude with this cosine.
    #[inline]
    fn step_m(self, cosine: f64) -> DVec2 {
        DVec2::new(cosine.max(1e-9), 1.0) * (Self::degrees_a_side(self.level) * METRES_A_DEGREE / STEPS)
    }

    fn children(self) -> [Self; 4] {
        [[0, 1], [1, 1], [0, 0], [1, 0]]
            .map(|offset| Self { level: self.level + 1, place: 2 * self.place + UVec2::from(offset) })
    }
}

/// What the tiles of one level share.
struct Level<'a> {
    job: &'a Job<'a>,
    earth: &'a Earth<'a>,
    meshers: &'a Meshers<'a>,
    /// Whether meshes have all the detail that was asked for.
    is_fine: bool,
    /// The error of meshes, on top of the terrain's own.
    mesh_error_m: f64,
    bend: Bend,
}

impl Level<'_> {
    /// Writes a tile. Returns its error, or `None` if it holds only fill.
    fn write(&self, tile: Address) -> Result<Option<f64>> {
        let (mut mesh, mut mesh_error, mut has_data) = (TileMesh::new(tile), 0_f64, false);
        for part in project::parts(self.earth, tile, &self.bend) {
            let threshold = self.job.threshold(self.mesh_error_m);
            let source = self.bend.mesh(self.meshers.get(self.is_fine), part.window, threshold)?;
            mesh.add(&project::vertices(self.earth, tile, &part, &self.bend, &source), &source.triangles);
            mesh_error = mesh_error.max(source.error);
            // A coarse mesh may leave out an island that finer ones hold.
            has_data = has_data
                || !mesh.triangles.is_empty()
                || (!self.is_fine && self.job.lowest_m(part.area)?.is_some());
        }
        fill::fill(&mut mesh, self.job, self.earth)?;
        let (bytes, rounding_m) = encode::encode(&mesh);
        let name = format!("{}/{}/{}.terrain", tile.level, tile.place.x, tile.place.y);
        self.job.folder.write(Path::new(&name), &bytes)?;
        // Vertices are interpolated in the lattice and triangles between vertices, so both bend.
        let bend_m = 2.0 * (self.bend.vertical_m + self.bend.horizontal_m * mesh.slope);
        Ok(has_data.then_some(mesh_error * self.job.height_unit_m() + bend_m + rounding_m))
    }
}

pub(super) fn write(job: &Job) -> Result<TileReport> {
    let crs = job.frame().placement().crs.as_ref().ok_or_else(|| {
        invalid("a quantized mesh needs a place on the Earth: give the coordinate system with --crs, or use --format 3d-tiles")
    })?;
    let earth = Earth::new(job, crs)?;
    project::check_overlap(&earth)?;
    let meshers = job.meshers()?;
    let bend_within = |most_cells: f64, error_m: f64| {
        let within = |cells, share| Bend::within(&earth, Flat::AlsoInDegrees, cells, share * error_m);
        let bend = within(most_cells, BEND_SHARE);
        if bend.step < 1.0 { within(most_cells.min(1.0), EXACT_MESH_BEND_SHARE) } else { bend }
    };
    let bend = |level: u32, error_m: f64| bend_within(tile_cells(&earth, level) / LATTICE_STEPS, error_m);
    let coarse_m = |level: u32| ROOT_ERROR_M / f64::from(1 << level);
    let split_cell = bend_within(1.0, job.spare_m()).step;
    let is_fine = |&level: &u32| {
        tile_cells(&earth, level) <= FINEST_CELLS * split_cell || coarse_m(level) <= job.spare_m()
    };
    let first_fine = (0..LAST_LEVEL).find(is_fine).unwrap_or(LAST_LEVEL);

    let mut tiles = [0, 1].map(|x| Address { level: 0, place: UVec2::new(x, 0) }).to_vec();
    let (mut report, mut available) = (TileReport { index: INDEX.into(), ..Default::default() }, Vec::new());
    while let Some(&Address { level: depth, .. }) = tiles.first() {
        let is_fine = depth >= first_fine;
        let allowed_m = if is_fine { job.spare_m() } else { coarse_m(depth) };
        let (bend, mesh_error_m) = (bend(depth, allowed_m), MESH_SHARE * allowed_m);
        let level = Level { job, earth: &earth, meshers: &meshers, is_fine, mesh_error_m, bend };
        let shares = first_fine.checked_sub(depth).map_or([1.0; 2], level_shares);
        let errors = job.each(&tiles, TILE_BYTES, shares, |&tile| level.write(tile))?;
        available.push(rectangles(&tiles));
        (report.tiles, report.levels) = (report.tiles + tiles.len(), depth + 1);
        let mut finer = Vec::new();
        for (tile, error_m) in tiles.iter().zip(errors).filter_map(|(tile, error_m)| Some((tile, error_m?))) {
            if is_fine && error_m <= job.max_error_m {
                report.error_m = report.error_m.max(error_m);
            } else if depth < LAST_LEVEL.min(first_fine + EXTRA_LEVELS) {
                finer.extend(tile.children());
            } else {
                let DVec2 { x, y } = tile.bounds().centre();
                return Err(invalid(format!(
                    "at longitude {x:.6}, latitude {y:.6} the format's 15-bit numbers keep only to {error_m:.4} m: raise --max-error"
                )));
            }
        }
        tiles = finer;
    }
    if report.error_m == 0.0 {
        return Err(no_surface());
    }
    page::write(job, INDEX, Some(&earth))?;
    job.write_json(Path::new(INDEX), &layer(available))?;
    let fill_m = job.options.fill_m.unwrap_or(0.0);
    let fill = format!("outside the data and in wide holes, the ground lies at {fill_m} m (see --fill)");
    Ok(TileReport { notes: vec![earth.note, fill], ..report })
}

/// The side of a square with as many cells as a tile holds, where that is most.
fn tile_cells(earth: &Earth, level: u32) -> f64 {
    let area = grid_area(earth.frame);
    let cell_area = |grid: DVec2| {
        let here = earth.to_degrees(grid);
        let [across, down] = [DVec2::X, DVec2::Y].map(|way| {
            super::earth::near(earth.to_degrees(grid + (area.centre() - grid).signum() * way / 2.0), here.x)
                - here
        });
        4.0 * across.perp_dot(down).abs()
    };
    Address::degrees_a_side(level)
        / area.corners().map(cell_area).into_iter().fold(f64::INFINITY, f64::min).sqrt()
}

/// Covers exactly these tiles, with runs along rows that are joined where they stack.
fn rectangles(tiles: &[Address]) -> Value {
    let mut left: BTreeSet<[u32; 2]> = tiles.iter().map(|tile| [tile.place.y, tile.place.x]).collect();
    let mut found = Vec::new();
    while let Some([south, west]) = left.pop_first() {
        let (mut east, mut north) = (west, south);
        while left.remove(&[south, east + 1]) {
            east += 1;
        }
        while (west..=east).all(|x| left.contains(&[north + 1, x])) {
            north += 1;
            for x in west..=east {
                left.remove(&[north, x]);
            }
        }
        found.push(json!({ "startX": west, "startY": south, "endX": east, "endY": north }));
    }
    found.into()
}

fn layer(available: Vec<Value>) -> Value {
    json!({
        "tilejson": "2.1.0",
        "format": "quantized-mesh-1.0",
        "version": "1.0.0",
        "scheme": "tms",
        "projection": "EPSG:4326",
        "bounds": [-180, -90, 180, 90],
        "tiles": ["{z}/{x}/{y}.terrain"],
        "extensions": ["octvertexnormals"],
        "minzoom": 0,
        "maxzoom": available.len() - 1,
        "available": available,
    })
}
