//! From a tile to the samples under it, and from their mesh to the steps of the tile's level.

use quadrel::Rect;
use quadrel::glam::{DVec2, DVec3};
use quadrel::terrain::{GroundUnit, Window};

use super::pole::Wedge;
use super::{Address, STEPS, apron};
use crate::export::tiles::bend::Bend;
use crate::export::tiles::earth::{Earth, near};
use crate::export::tiles::interpolated::Interpolated;
use crate::export::tiles::reshape::widened;
use crate::export::tiles::{inner_lattice, lattice, window_in};
use crate::{Error, Result};

/// A triangle that spans more longitude lies on the far side of the Earth.
const WIDEST_DEGREES: f64 = 25.0;

/// Added to every vertex, in steps, so that none lies exactly on a tile's border. Grids in degrees
/// would otherwise put whole rows there, and the tile beyond would not know of them.
/// The two differ so that no diagonal runs through a corner.
const NUDGE: DVec2 = DVec2::new(0.003_141_592, 0.001_414_213);

/// Some of the grid that lies under a tile. There are two where the grid goes round the Earth.
pub(super) struct Part {
    /// In grid space, about as much as the tile covers.
    pub area: Rect,
    /// Holds that with a margin, and has its corners on the lattice.
    pub aligned: Rect,
    /// Around a pole, a tile is a thin wedge of that.
    pub wedge: Option<Wedge>,
    /// The samples in it.
    pub window: Window,
    /// The most columns and rows that a step to the east and one to the north span together.
    pub cells_a_step: DVec2,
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
        width => Err(Error::invalid(format!(
            "the heightmap spans {width} degrees of longitude, so it overlaps itself"
        ))),
    }
}

/// The grid and the strip around it, which keeps short of the poles and of the grid's other end.
pub(super) fn apron_room(earth: &Earth) -> Rect {
    let (area, width) = (earth.frame.area(), f64::from(apron::WIDTH));
    if earth.pole.is_some() {
        return area.grown(width);
    }
    let (Rect { min, max }, cell_degrees) = (earth.bounds, earth.bounds.size() / area.size());
    let within = |gap: DVec2| (gap / 3.0 / cell_degrees).clamp(DVec2::ZERO, DVec2::splat(width));
    let around = if is_closed(earth) { 0.0 } else { 360.0 - (max.x - min.x) };
    Rect {
        min: area.min - within(DVec2::new(around, 90.0 - max.y)),
        max: area.max + within(DVec2::new(around, 90.0 + min.y)),
    }
}

pub(super) fn parts(earth: &Earth, tile: Address, bend: &Bend) -> Vec<Part> {
    let (mut data, tile) = (single_turn(earth), tile.bounds());
    if data.size().x < 360.0 && !is_closed(earth) {
        let strip = Rect::around(lattice(apron_room(earth), 1).map(|grid| earth.to_degrees(grid)));
        let corners = Rect::around(lattice(earth.frame.area(), 1).map(|grid| earth.to_degrees(grid)));
        // Twice as much, since the strip may be wider in degrees along a side than at its corners.
        let more = 2.0 * (corners.min - strip.min).max(strip.max - corners.max).max(DVec2::ZERO);
        data = Rect { min: data.min - more, max: data.max + more };
    } else if earth.pole.is_none() {
        let more = DVec2::Y * data.size().y / earth.frame.area().size().y;
        data = Rect { min: data.min - more, max: data.max + more };
    }
    let nearest = ((tile.centre().x - data.centre().x) / 360.0).round();
    let part = |turns: f64| {
        let shift = DVec2::X * 360.0 * (nearest + turns);
        // The margin takes in what the nudge brings across the border.
        let margin = if single_turn(earth).size().x < 360.0 || is_closed(earth) {
            tile.size().x / STEPS
        } else {
            -1e-9
        };
        let tile = Rect { min: tile.min - shift, max: tile.max - shift }.grown(margin);
        let shared = Some(tile.intersection(&data)).filter(|shared| !shared.is_empty())?;
        let places: Vec<_> = lattice(shared, 4).map(|degrees| earth.to_grid(degrees)).collect();
        let is_known = places.iter().all(|place| place.is_finite());
        let area = match is_known {
            true => Rect::around(places.iter().copied()),
            false => earth.frame.area(),
        };
        // Sides curve between those places, the more so the more longitude they span.
        let curve = area.size().max_element() * (shared.size().max_element() / 500.0).min(0.25);
        let margin = f64::from(apron::WIDTH) + 0.01 + curve + bend.block() / 16.0;
        let (wide, block) = (area.grown(margin), bend.block());
        let aligned =
            Rect { min: (wide.min / block).floor() * block, max: (wide.max / block).ceil() * block };
        let wedge = earth.pole.filter(|_| is_known).map(|pole| Wedge::around(pole, &places, 1.0 + curve));
        let window = window_in(earth.frame, aligned)?;
        Some(Part {
            area,
            aligned,
            wedge,
            window,
            cells_a_step: cells_a_step(earth, area, tile.size().x / STEPS),
            shift: shift.x,
        })
    };
    [-1.0, 0.0, 1.0].into_iter().filter_map(part).collect()
}

/// See [`Part::cells_a_step`]. It is measured on the grid, where the projection can be trusted.
fn cells_a_step(earth: &Earth, area: Rect, step_degrees: f64) -> DVec2 {
    const NEAR_CELLS: f64 = 1.0 / 1024.0;
    let inside = earth.frame.area().grown(-NEAR_CELLS);
    let spanned = |grid: DVec2| {
        let grid = grid.clamp(inside.min, inside.max);
        let here = earth.to_degrees(grid);
        let [across, down] =
            DVec2::AXES.map(|way| near(earth.to_degrees(grid + way * NEAR_CELLS), here.x) - here);
        let turned = DVec2::new(down.abs().element_sum(), across.abs().element_sum());
        turned / across.perp_dot(down).abs() * NEAR_CELLS * step_degrees
    };
    // A projection's scale and direction change between those places, most of all beside a pole.
    let safety = match (earth.frame.placement().ground_unit, earth.pole) {
        (GroundUnit::Degree, _) => 1.001,
        (_, None) => 1.01 + step_degrees * STEPS / 45.0,
        (_, Some(_)) => 1.5 + step_degrees * STEPS / 45.0,
    };
    safety * inner_lattice(area).map(spanned).filter(|cells| cells.is_finite()).fold(DVec2::ZERO, DVec2::max)
}

/// Each vertex in steps from the south-west of the world, with its height above the ellipsoid.
/// A vertex comes out the same, bit for bit, for all tiles of a level on its side of the Earth.
pub(super) fn vertices(
    earth: &Earth,
    tile: Address,
    part: &Part,
    bend: &Bend,
    vertices: &[[f32; 3]],
    origin: DVec2,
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
    let vertices = vertices.iter().map(|&vertex| widened(vertex));
    let raised = |ground: DVec3, vertex: DVec3| ground.with_z(ground.z + vertex.z * unit_m);
    if earth.pole.is_some() || bend.step <= 1.0 {
        return vertices.map(|vertex| raised(exact(vertex.truncate() + origin), vertex)).collect();
    }
    let ground = Interpolated::new(earth.frame, part.window, bend.step, exact);
    // The border adds vertices.
    let mut placed = Vec::with_capacity(vertices.len() + vertices.len() / 4);
    placed.extend(vertices.map(|vertex| raised(ground.at(vertex.truncate()), vertex)));
    placed
}

/// Removes the triangles that projecting lost or wrapped around the Earth. A sliver that it turned over
/// stays, since its neighbours would otherwise overlap.
pub(super) fn drop_misshapen(triangles: &mut Vec<[u32; 3]>, vertices: &[DVec3], tile: Address) {
    let widest = WIDEST_DEGREES / Address::degrees_a_side(tile.level) * STEPS;
    triangles.retain(|&[a, b, c]| {
        let [p, q, r] = [a, b, c].map(|vertex| vertices[vertex as usize].truncate());
        (p + q + r).is_finite() && (p - q).abs().max((q - r).abs()).max((r - p).abs()).x <= widest
    });
}
