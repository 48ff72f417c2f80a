//! Cesium's quantized-mesh 1.0, in the geographic tiling with rows counted from the south.
//!
//! All tiles of a level are cut from one watertight mesh. Each tile bounds its own error, rounding
//! included, and is split until that bound is met, so cliffs get deeper levels than plains.

mod apron;
mod clip;
mod encode;
mod fill;
mod level;
mod outline;
mod plan;
mod pole;
mod project;

use std::collections::BTreeSet;
use std::path::Path;

use quadrel::Rect;
use quadrel::glam::{DVec2, UVec2};
use serde_json::{Value, json};

use super::earth::Earth;
use super::job::{Job, Miss, Try, level_shares};
use super::{TileReport, page};
use crate::{Error, Result};
use level::{Level, TileError};
use plan::Planner;

const INDEX: &str = "layer.json";
/// Steps across a tile.
const EDGE: u16 = 32767;
const STEPS: f64 = EDGE as f64;
const LAST_LEVEL: u32 = 30;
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

    fn children(self) -> [Self; 4] {
        [[0, 1], [1, 1], [0, 0], [1, 0]]
            .map(|offset| Self { level: self.level + 1, place: 2 * self.place + UVec2::from(offset) })
    }
}

pub(super) fn write(job: &Job) -> Result<Try> {
    let crs = job.frame().placement().crs.as_ref().ok_or_else(|| {
        Error::invalid("a quantized mesh needs a place on the Earth: give the coordinate system with --crs, or use --format 3d-tiles")
    })?;
    apron::check_size(job.frame())?;
    let earth = Earth::new(job, crs)?;
    project::check_overlap(&earth)?;
    let (meshers, mut planner) = (job.meshers()?, Planner::new(job, &earth));

    let mut tiles = [0, 1].map(|x| Address { level: 0, place: UVec2::new(x, 0) }).to_vec();
    let (mut report, mut available) = (TileReport { index: INDEX.into(), ..Default::default() }, Vec::new());
    let mut parents = Vec::new();
    while let Some(&Address { level: depth, .. }) = tiles.first() {
        let plan = planner.plan(depth, &std::mem::take(&mut parents));
        let level = Level { job, earth: &earth, meshers: &meshers, plan: &plan };
        let shares = planner.earliest_fine().checked_sub(depth).map_or([1.0; 2], level_shares);
        let errors = job.each(&tiles, TILE_BYTES, shares, |&tile| level.write(tile))?;
        available.push(rectangles(&tiles));
        (report.tiles, report.levels) = (report.tiles + tiles.len(), depth + 1);
        let (mut finer, worst_m) =
            (Vec::new(), errors.iter().flatten().map(|it| it.total_m).fold(0.0, f64::max));
        for (tile, error) in tiles.iter().zip(errors) {
            let Some(error @ TileError { total_m: error_m, .. }) = error else { continue };
            if plan.is_fine && error_m <= job.max_error_m {
                report.error_m = report.error_m.max(error_m);
            } else if !plan.is_last {
                finer.extend(tile.children());
                parents.push(error);
            } else if error_m.total_cmp(&worst_m).is_ge() {
                let DVec2 { x, y } = tile.bounds().centre();
                let numbers = format!("the format's 15-bit numbers at longitude {x:.6}, latitude {y:.6}");
                return Ok(Err(Miss { rounding_m: worst_m - job.stored_m, numbers }));
            }
        }
        tiles = finer;
    }
    if report.error_m == 0.0 {
        return Err(quadrel::Error::NoSurface.into());
    }
    page::write(job, INDEX, Some(&earth))?;
    job.write_json(Path::new(INDEX), &layer(available))?;
    let fill_m = job.options.fill_m.unwrap_or(0.0);
    let fill = format!("outside the data and in wide holes, the ground lies at {fill_m} m (see --fill)");
    Ok(Ok(TileReport { notes: vec![earth.note, fill], ..report }))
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
