//! How small triangles must be to stay straight on the curved Earth.
//!
//! A triangle that is flat in grid space is bent by the projection, the ellipsoid and the geoid.
//! The bend grows with the square of its size, so meshes keep every vertex of a square lattice.

use foldhash::HashMap;
use quadrel::Rect;
use quadrel::glam::{DVec2, DVec3, Vec3};
use quadrel::terrain::Window;
use quadrel::terrain::detail::{GridMesh, Mesher};

use super::earth::{Earth, METRES_A_DEGREE, earth_centred, east_north_up, near};
use super::{grid_area, grown, lattice};
use crate::Result;

/// Only cells that are many kilometres wide are split at all.
const LEAST_STEP: f64 = 1.0 / 64.0;
/// Nearer to a pole than this many steps, no step is small enough to keep longitudes straight.
const POLE_STEPS: f64 = 8.0;
/// For the places between those that are measured.
const SAFETY: f64 = 1.25;

/// A lattice, and the most by which triangles within its squares leave their true place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bend {
    /// In cells: a power of two.
    pub step: f64,
    pub vertical_m: f64,
    pub horizontal_m: f64,
}

/// The space in which a client takes triangles to be flat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flat {
    InSpace,
    /// Cesium draws quantized meshes in space, but samples them by longitude and latitude.
    AlsoInDegrees,
}

impl Bend {
    /// On flat ground.
    pub fn none(step: f64) -> Self {
        Self { step, vertical_m: 0.0, horizontal_m: 0.0 }
    }

    /// The widest lattice, of at most `most_cells` a step, that bends by no more than `allowed_m`.
    pub fn within(earth: &Earth, flat: Flat, most_cells: f64, allowed_m: f64) -> Self {
        let most_cells = most_cells.min(2.0 * grid_area(earth.frame).max.max_element());
        let mut bend = Self::of(earth, flat, most_cells.log2().floor().exp2().max(LEAST_STEP));
        while bend.vertical_m + bend.horizontal_m > allowed_m && bend.step > LEAST_STEP {
            // Longitudes alone are no reason to split cells, which would never end beside a pole.
            if bend.step <= 1.0 && bend.vertical_m <= allowed_m && earth.pole.is_some() {
                break;
            }
            bend = Self::of(earth, flat, bend.step / 2.0);
        }
        bend
    }

    fn of(earth: &Earth, flat: Flat, step: f64) -> Self {
        let (area, mut bend) = (grid_area(earth.frame), Self::none(step));
        let half = DVec2::splat(step).min(area.size()) / 2.0;
        let centres = Rect::new(area.min + half, area.max - half);
        let by_pole = earth.pole.map(|pole| grown(Rect::new(pole, pole), POLE_STEPS * step));
        let ring =
            by_pole.into_iter().flat_map(|square| lattice(square, 2)).filter(|&at| centres.contains(at));
        for centre in lattice(centres, 4).chain(ring) {
            let is_by_pole = earth.pole.is_some_and(|pole| pole.distance(centre) < 0.99 * POLE_STEPS * step);
            let middle = earth.to_degrees(centre);
            let to_local = east_north_up(middle.extend(0.0)).inverse();
            for reach in [DVec2::X, DVec2::Y, DVec2::ONE, DVec2::new(1.0, -1.0)].map(|way| way * half) {
                let [a, b] = [centre - reach, centre + reach].map(|end| earth.to_degrees(end));
                let [a, b] =
                    if earth.pole.is_some() { [a, b].map(|end| near(end, middle.x)) } else { [a, b] };
                let off = to_local
                    .transform_point3(earth_centred(a.extend(0.0)).midpoint(earth_centred(b.extend(0.0))));
                let mut horizontal_m = off.truncate().length();
                let span = if is_by_pole { DVec2::Y * (b - a) } else { b - a };
                if flat == Flat::AlsoInDegrees && !is_by_pole {
                    let degrees = (a.midpoint(b) - middle) * DVec2::new(middle.y.to_radians().cos(), 1.0);
                    horizontal_m += degrees.length() * METRES_A_DEGREE;
                }
                let span = span
                    * DVec2::new(if earth.pole.is_some() { middle.y.to_radians().cos() } else { 1.0 }, 1.0);
                bend.vertical_m = bend.vertical_m.max(SAFETY * off.z.abs() + earth.undulation.bend_m(span));
                bend.horizontal_m = bend.horizontal_m.max(SAFETY * horizontal_m);
            }
        }
        bend
    }

    /// The step in whole cells. Windows with their corners on its multiples cut no triangle.
    pub fn block(&self) -> f64 {
        self.step.max(1.0)
    }

    /// A window's mesh, with every vertex of the lattice.
    pub fn mesh(&self, mesher: &Mesher, window: Window, max_error: f64) -> Result<GridMesh> {
        let mut mesh = mesher.mesh_with_lattice(window, max_error, self.block() as u32)?;
        for _ in 0..(self.block() / self.step).log2() as u32 {
            quarter(&mut mesh);
        }
        Ok(mesh)
    }
}

/// Cuts each triangle in four at the middles of its sides.
fn quarter(mesh: &mut GridMesh) {
    let GridMesh { vertices, triangles, .. } = mesh;
    let mut middles = HashMap::default();
    let mut middle = |a: u32, b: u32| {
        *middles.entry([a.min(b), a.max(b)]).or_insert_with(|| {
            vertices.push(Vec3::from(vertices[a as usize]).midpoint(vertices[b as usize].into()).into());
            vertices.len() as u32 - 1
        })
    };
    let parts = |&[a, b, c]: &[u32; 3]| {
        let [ab, bc, ca] = [middle(a, b), middle(b, c), middle(c, a)];
        [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
    };
    *triangles = triangles.iter().flat_map(parts).collect();
}

/// A mesh's vertex in double precision.
#[inline]
pub(super) fn widened(vertex: [f32; 3]) -> DVec3 {
    Vec3::from(vertex).as_dvec3()
}
