//! Where a heightmap's samples lie.

use glam::{DAffine2, DVec2, DVec3};

use super::Window;
use crate::error::require;
use crate::{Rect, Result};

/// The WGS 84 ellipsoid, which gives the length of a degree.
const EQUATOR_RADIUS_M: f64 = 6_378_137.0;
const FLATTENING: f64 = 1.0 / 298.257_223_563;
/// A rectangle that reaches less than this far into a cell, in cells, does so only by rounding.
const SNAP_CELLS: f64 = 1e-6;

/// The unit of a file's x and y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GroundUnit {
    /// A length, such as the metre or the foot.
    Length {
        /// The metres in one unit.
        metres: f64,
    },
    /// Longitude and latitude.
    Degree,
}

/// The name and meaning of a coordinate system. This crate only carries it along.
#[derive(Clone, Debug, PartialEq)]
pub struct Crs {
    /// For people: `EPSG:32631`, or the name that the file gives.
    pub name: String,
    /// As a PROJ string, if it is known well enough to write one.
    pub proj: Option<String>,
    /// Whether heights are above the ellipsoid, not above sea level.
    pub ellipsoidal_heights: bool,
}

/// The position and units of a grid.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// From a sample's column and row to its x and y. Rows run south (the determinant is negative).
    pub grid_to_ground: DAffine2,
    /// The unit of x and y.
    pub ground_unit: GroundUnit,
    /// The metres in one unit of height.
    pub height_unit_m: f64,
    /// The radius by which sight lines curve; `None` for a flat world.
    pub earth_radius_m: Option<f64>,
    /// The coordinate system, if there is one.
    pub crs: Option<Crs>,
}

impl Placement {
    /// The Earth's mean radius.
    pub const EARTH_RADIUS_M: f64 = 6_371_008.8;

    /// A flat world in metres, with the south-west sample of `rows` rows at zero.
    pub fn local(cell_size: DVec2, rows: u32) -> Self {
        let north_west = DVec2::Y * cell_size * (f64::from(rows) - 1.0);
        Self {
            grid_to_ground: DAffine2::from_cols(DVec2::X * cell_size, DVec2::NEG_Y * cell_size, north_west),
            ground_unit: GroundUnit::Length { metres: 1.0 },
            height_unit_m: 1.0,
            earth_radius_m: None,
            crs: None,
        }
    }
}

/// A heightmap's size, and the maps between its three spaces.
///
/// - *Grid space* is column, row and stored height, with samples at whole numbers.
/// - *File coordinates* are what users type and read: x and y in the coordinate system, and the
///   stored height.
/// - *Scene space* is file coordinates times [`scene_scale`](Self::scene_scale), so that all three
///   axes have one unit: the ground's, or the metre if that is the degree. Cameras, directions,
///   normals and distances belong to it. Where the units agree already, the two are the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    columns: u32,
    rows: u32,
    placement: Placement,
    /// Has no translation, which is subtracted first so that no digits are lost far from zero.
    ground_to_grid: glam::DMat2,
    scene_scale: DVec3,
}

impl Frame {
    /// The most samples along a side; every column and row is then exact in `f32`.
    pub const MAX_SIDE: u32 = 1 << 24;

    /// Checks a grid's size and placement.
    pub fn new(columns: u32, rows: u32, placement: Placement) -> Result<Self> {
        require!(
            [columns, rows].iter().all(|side| (2..=Self::MAX_SIDE).contains(side)),
            "a heightmap needs from 2 to {} samples a side, not {columns} x {rows}",
            Self::MAX_SIDE
        );
        let transform = placement.grid_to_ground;
        let determinant = transform.matrix2.determinant();
        require!(
            transform.is_finite() && determinant.is_normal() && determinant < 0.0,
            "a heightmap's cells need a finite size above zero, with rows that run south"
        );
        let centre = transform.transform_point2(DVec2::new((columns - 1).into(), (rows - 1).into()) / 2.0);
        let scene_scale = match placement.ground_unit {
            GroundUnit::Length { metres } => DVec3::new(1.0, 1.0, placement.height_unit_m / metres),
            GroundUnit::Degree => {
                require!(
                    centre.y.abs() < 90.0,
                    "the heightmap is in degrees, but lies at latitude {}",
                    centre.y
                );
                metres_per_degree(centre.y).extend(placement.height_unit_m)
            }
        };
        require!(
            scene_scale.is_finite() && scene_scale.min_element() > 0.0 && placement.height_unit_m > 0.0,
            "a heightmap's units must be finite and above zero"
        );
        require!(
            placement.earth_radius_m.is_none_or(|radius| radius > 0.0),
            "the Earth's radius must be above zero"
        );
        Ok(Self { columns, rows, ground_to_grid: transform.matrix2.inverse(), placement, scene_scale })
    }

    /// A flat world of square cells, with its south-west sample at zero.
    pub fn local(columns: u32, rows: u32, cell_size: f64) -> Result<Self> {
        Self::new(columns, rows, Placement::local(DVec2::splat(cell_size), rows))
    }

    /// Samples in a row.
    #[inline]
    pub fn columns(&self) -> u32 {
        self.columns
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> u32 {
        self.rows
    }

    /// The position and units.
    #[inline]
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// File coordinates times this are scene space.
    #[inline]
    pub fn scene_scale(&self) -> DVec3 {
        self.scene_scale
    }

    /// The metres in one unit of scene space.
    pub fn scene_unit_m(&self) -> f64 {
        self.placement.height_unit_m / self.scene_scale.z
    }

    /// The distances between neighbouring columns and between neighbouring rows, in scene space.
    pub fn cell_size(&self) -> DVec2 {
        let matrix = self.placement.grid_to_ground.matrix2;
        DVec2::from([matrix.x_axis, matrix.y_axis].map(|step| (step * self.scene_scale.truncate()).length()))
    }

    /// The same in metres; at the centre, for a grid in degrees.
    pub fn cell_size_m(&self) -> DVec2 {
        self.cell_size() * self.scene_unit_m()
    }

    /// The level distance between two places, all in scene space. On a grid in degrees it follows the
    /// Earth, to within half a percent.
    pub fn ground_distance(&self, from: DVec2, to: DVec2) -> f64 {
        if self.placement.ground_unit != GroundUnit::Degree || from == to {
            return from.distance(to);
        }
        let [from, to] = [from, to].map(|place| place / self.scene_scale.truncate());
        let (step, middle) = (to - from, from.y.midpoint(to.y));
        let cosine = |degrees: f64| degrees.to_radians().cos();
        let haversine = step.map(|degrees| (degrees.to_radians() / 2.0).sin().powi(2));
        let arc = 2.0 * (haversine.y + cosine(from.y) * cosine(to.y) * haversine.x).sqrt().min(1.0).asin();
        // A degree of that arc, as long as it is on the ellipsoid in the line's direction.
        let degree_m =
            (step * metres_per_degree(middle)).length() / step.with_x(step.x * cosine(middle)).length();
        arc.to_degrees() * degree_m
    }

    /// From the first sample to the last, in grid space.
    pub fn area(&self) -> Rect {
        Rect { min: DVec2::ZERO, max: DVec2::new(self.columns.into(), self.rows.into()) - 1.0 }
    }

    /// The rectangle around all samples, in file coordinates.
    pub fn extent(&self) -> Rect {
        Rect::around(
            self.area().corners().map(|corner| self.placement.grid_to_ground.transform_point2(corner)),
        )
    }

    /// The samples of the cells that a rectangle in file coordinates reaches into; `None` if there is
    /// no such cell.
    pub fn window_around(&self, rect: Rect) -> Option<Window> {
        let corners = rect.corners().map(|corner| self.file_to_grid(corner.extend(0.0)).truncate());
        let inner = Rect::around(corners).grown(-SNAP_CELLS);
        let first = inner.min.floor().max(DVec2::ZERO);
        let size = inner.max.ceil().min(self.area().max) - first + 1.0;
        let [[column, row], [columns, rows]] = [first, size].map(|pair| pair.as_uvec2().to_array());
        (columns >= 2 && rows >= 2).then_some(Window { column, row, columns, rows })
    }

    /// From file coordinates to scene space, where queries are asked.
    #[inline]
    pub fn file_to_scene(&self, point: DVec3) -> DVec3 {
        point * self.scene_scale
    }

    /// From scene space to file coordinates. A sample's height comes back exactly as it is stored.
    #[inline]
    pub fn scene_to_file(&self, point: DVec3) -> DVec3 {
        let file = point / self.scene_scale;
        let stored = f64::from(file.z as f32);
        if stored * self.scene_scale.z == point.z { file.with_z(stored) } else { file }
    }

    /// From grid space to file coordinates.
    #[inline]
    pub fn grid_to_file(&self, grid: DVec3) -> DVec3 {
        self.placement.grid_to_ground.transform_point2(grid.truncate()).extend(grid.z)
    }

    /// From file coordinates to grid space.
    #[inline]
    pub fn file_to_grid(&self, point: DVec3) -> DVec3 {
        (self.ground_to_grid * (point.truncate() - self.placement.grid_to_ground.translation)).extend(point.z)
    }

    /// From grid space to scene space.
    #[inline]
    pub fn grid_to_scene(&self, grid: DVec3) -> DVec3 {
        self.grid_to_file(grid) * self.scene_scale
    }

    /// From scene space to grid space.
    #[inline]
    pub fn scene_to_grid(&self, point: DVec3) -> DVec3 {
        self.file_to_grid(point / self.scene_scale)
    }
}

/// The lengths of a degree of longitude and of latitude.
fn metres_per_degree(latitude_degrees: f64) -> DVec2 {
    let (sin, cos) = latitude_degrees.to_radians().sin_cos();
    let eccentricity_squared = FLATTENING * (2.0 - FLATTENING);
    let shrink = 1.0 - eccentricity_squared * sin * sin;
    let across = EQUATOR_RADIUS_M / shrink.sqrt();
    DVec2::new(across * cos, across * (1.0 - eccentricity_squared) / shrink) * 1_f64.to_radians()
}
