//! How small triangles must be to stay straight on the curved Earth.
//!
//! A triangle that is flat in grid space is bent by the projection, the ellipsoid and the geoid.
//! The bend grows with the square of its size, so meshes keep every vertex of a square lattice.

use quadrel::Rect;
use quadrel::glam::DVec2;
use quadrel::terrain::Window;
use quadrel::terrain::detail::{MeshAround, Mesher};

use super::earth::{Earth, METRES_A_DEGREE, earth_centred, east_north_up, near};
use super::lattice;
use super::reshape::quarter;
use crate::Result;

/// Only cells that are many kilometres wide are split at all.
const LEAST_STEP: f64 = 1.0 / 64.0;
/// The least and the greatest share of the error that bending may take.
const SHARES: [f64; 2] = [0.02, 0.7];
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

    /// The widest lattice, of at most `most_cells` a step, that `fits`.
    pub fn widest(earth: &Earth, flat: Flat, most_cells: f64, fits: impl Fn(&Self) -> bool) -> Self {
        let most_cells = most_cells.min(2.0 * earth.frame.area().max.max_element());
        let mut bend = Self::of(earth, flat, most_cells.log2().floor().exp2().max(LEAST_STEP));
        while !fits(&bend) && bend.step > LEAST_STEP {
            bend = Self::of(earth, flat, bend.step / 2.0);
        }
        bend
    }

    /// What it adds to the error of ground with this slope.
    pub fn error_m(&self, slope: f64) -> f64 {
        self.vertical_m + self.horizontal_m * slope
    }

    /// Whether it takes no more than its share of an error. The denser a lattice, the more vertices
    /// halving it would add, and the less of the error the mesh still needs.
    pub fn suits(&self, allowed_m: f64, slope: f64) -> bool {
        self.error_m(slope) <= self.step.powf(-1.5).clamp(SHARES[0], SHARES[1]) * allowed_m
    }

    fn of(earth: &Earth, flat: Flat, step: f64) -> Self {
        let (area, mut bend) = (earth.frame.area(), Self::none(step));
        let half = DVec2::splat(step).min(area.size()) / 2.0;
        // Vertices are interpolated in a lattice that is wider than a cell, so they too are bent.
        let times = if step > 1.0 { 2.0 } else { 1.0 };
        for centre in lattice(Rect::new(area.min + half, area.max - half), 4) {
            let middle = earth.to_degrees(centre);
            let to_local = east_north_up(middle.extend(0.0)).inverse();
            let narrowing = DVec2::new(middle.y.to_radians().cos(), 1.0);
            for reach in [DVec2::X, DVec2::Y, DVec2::ONE, DVec2::new(1.0, -1.0)].map(|way| way * half) {
                let [a, b] = [centre - reach, centre + reach].map(|end| earth.to_degrees(end));
                let chord = earth_centred(a.extend(0.0)).midpoint(earth_centred(b.extend(0.0)));
                let off = to_local.transform_point3(chord);
                let mut horizontal_m = off.truncate().length();
                if flat == Flat::AlsoInDegrees {
                    horizontal_m += ((a.midpoint(b) - middle) * narrowing).length() * METRES_A_DEGREE;
                }
                let span = if earth.pole.is_some() { (near(b, a.x) - a) * narrowing } else { b - a };
                let vertical_m = SAFETY * off.z.abs() + earth.undulation.bend_m(span);
                bend.vertical_m = bend.vertical_m.max(times * vertical_m);
                bend.horizontal_m = bend.horizontal_m.max(times * SAFETY * horizontal_m);
            }
        }
        bend
    }

    /// The step in whole cells. Windows with their corners on its multiples cut no triangle.
    pub fn block(&self) -> f64 {
        self.step.max(1.0)
    }

    /// How many times cells are split.
    pub fn halvings(&self) -> u32 {
        (self.block() / self.step).log2() as u32
    }

    /// The mesh around a window, with every vertex of the lattice.
    pub fn mesh(&self, mesher: &Mesher, window: Window, max_error: f64) -> Result<MeshAround> {
        let mut around = mesher.mesh_around(window, max_error, self.block() as u32)?;
        for _ in 0..self.halvings() {
            quarter(&mut around.mesh);
        }
        Ok(around)
    }
}
