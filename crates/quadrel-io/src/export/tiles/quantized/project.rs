//! From a tile to the samples under it, and from their mesh to the steps of the tile's level.

use quadrel::Rect;
use quadrel::glam::{DVec2, DVec3, UVec2};
use quadrel::terrain::Window;
use quadrel::terrain::detail::GridMesh;

use super::{Address, STEPS};
use crate::Result;
use crate::export::tiles::bend::{Bend, widened};
use crate::export::tiles::earth::{Earth, near};
use crate::export::tiles::{grid_area, grown, invalid, lattice, window_in};

/// Added to every vertex, in steps, so that none lies exactly on a tile's border. Grids in degrees
/// would otherwise put whole rows there, and the tile beyond would not know of them.
/// The two differ so that no diagonal runs through a corner.
const NUDGE: DVec2 = DVec2::new(0.003_141_592, 0.001_414_213);

/// Some of the grid that lies under a tile. There are two where the grid goes round the Earth.
pub(super) struct Part {
    /// In grid space, about as much as the tile covers.
    pub area: Rect,
    /// Holds that with a margin, and has its corners on the lattice.
    pub window: Window,
    /// Takes the grid's longitudes to the tile's.
    shift: f64,
}

/// Whether the last column lies on the first, a full turn later.
fn is_closed(earth: &Earth) -> bool {
    earth.pole.is_none() && (earth.bounds.size().x - 360.0).abs() < 1e-6
}

/// The grid's bounds, less any columns beyond a full turn.
fn single_turn(earth: &Earth) -> Rect {
    let Rect { min, max } = earth.bounds;
    let west = (min.x / 180.0).ceil() * 180.0;
    if west + 360.0 <= max.x {
        Rect { min: min.with_x(west), max: max.with_x(west + 360.0) }
    } else {
        earth.bounds
    }
}

/// Columns beyond a full turn can be left out only along a border that all levels have.
pub(super) fn check_overlap(earth: &Earth) -> Result<()> {
    match single_turn(earth).size().x {
        width if width <= 360.0 || is_closed(earth) => Ok(()),
        width => {
            Err(invalid(format!("the heightmap spans {width} degrees of longitude, so it overlaps itself")))
        }
    }
}

pub(super) fn parts(earth: &Earth, tile: Address, bend: &Bend) -> Vec<Part> {
    let (data, tile) = (single_turn(earth), tile.bounds());
    let nearest = ((tile.centre().x - data.centre().x) / 360.0).round();
    let part = |turns: f64| {
        let shift = DVec2::X * 360.0 * (nearest + turns);
        // The margin takes in what the nudge brings across the border.
        let margin = if data.size().x < 360.0 || is_closed(earth) { tile.size().x / STEPS } else { -1e-9 };
        let tile = grown(Rect { min: tile.min - shift, max: tile.max - shift }, margin);
        let shared = Some(Rect { min: tile.min.max(data.min), max: tile.max.min(data.max) })
            .filter(|shared| !shared.is_empty())?;
        let places: Vec<_> = lattice(shared, 4).map(|degrees| earth.to_grid(degrees)).collect();
        let area = match places.iter().all(|place| place.is_finite()) {
            true => Rect::around(places),
            false => grid_area(earth.frame),
        };
        // Sides curve between those places, the more so the more longitude they span.
        let curve = area.size().max_element() * (shared.size().max_element() / 500.0).min(0.25);
        let (wide, block) = (grown(area, 0.01 + curve + bend.block() / 16.0), bend.block());
        let aligned =
            Rect { min: (wide.min / block).floor() * block, max: (wide.max / block).ceil() * block };
        Some(Part { area, window: window_in(earth.frame, aligned)?, shift: shift.x })
    };
    [-1.0, 0.0, 1.0].into_iter().filter_map(part).collect()
}

/// Each vertex in steps from the south-west of the world, with its height above the ellipsoid.
/// A vertex comes out the same, bit for bit, for all tiles of a level on its side of the Earth.
pub(super) fn vertices(
    earth: &Earth,
    tile: Address,
    part: &Part,
    bend: &Bend,
    mesh: &GridMesh,
) -> Vec<DVec3> {
    let (scale, unit_m) =
        (STEPS / Address::degrees_a_side(tile.level), earth.frame.placement().height_unit_m);
    let longitude = tile.bounds().centre().x;
    // The two ends of a closed grid have different vertices, so a hair's width is left for the fill to join.
    let east_end = match is_closed(earth) {
        true => (earth.bounds.min.x + 360.0 + part.shift + 180.0) * scale + NUDGE.x / 2.0,
        false => f64::INFINITY,
    };
    let exact = |grid: DVec2| {
        let place = earth.sea_level(grid);
        let degrees = match earth.pole {
            Some(_) => near(place.truncate(), longitude),
            None => place.truncate() + DVec2::X * part.shift,
        };
        let steps = (degrees + DVec2::new(180.0, 90.0)) * scale + NUDGE;
        DVec3::new(steps.x.min(east_end), steps.y, place.z)
    };
    let place_all = |place: &dyn Fn(DVec2) -> DVec3| {
        let vertices = mesh.vertices.iter().map(|&vertex| widened(vertex));
        vertices.map(|vertex| place(vertex.truncate()) + DVec3::Z * (vertex.z * unit_m)).collect()
    };
    if earth.pole.is_some() || bend.step <= 1.0 {
        return place_all(&exact);
    }
    // Projecting takes many times as long as all else, and is nearly linear within the lattice.
    let Window { column, row, columns, rows } = part.window;
    let (first, last) = (DVec2::new(column.into(), row.into()), grid_area(earth.frame).max);
    let size = (UVec2::new(columns, rows) - 1) / bend.step as u32 + 2;
    let node =
        |at: u32| exact((first + UVec2::new(at % size.x, at / size.x).as_dvec2() * bend.step).min(last));
    let (nodes, per_step): (Vec<_>, _) = ((0..size.element_product()).map(node).collect(), bend.step.recip());
    place_all(&|grid| {
        let square = ((grid - first) * per_step).as_uvec2();
        let corner = first + square.as_dvec2() * bend.step;
        let within = (grid - corner) / (last - corner).clamp(DVec2::ONE, DVec2::splat(bend.step));
        let along = |y: u32| {
            let pair = &nodes[(y * size.x + square.x) as usize..];
            pair[0] + (pair[1] - pair[0]) * within.x
        };
        along(square.y) + (along(square.y + 1) - along(square.y)) * within.y
    })
}
