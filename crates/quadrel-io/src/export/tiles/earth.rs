//! Where a terrain's grid lies on the WGS 84 ellipsoid.

use quadrel::glam::{DAffine3, DVec2, DVec3};
use quadrel::terrain::{Crs, GroundUnit};
use quadrel::{Frame, Rect};

use super::geoid::{Geoid, Undulation};
use super::job::Job;
use super::lattice;
use crate::crs::Projection;
use crate::{Error, Result};

pub(super) const RADII_M: DVec3 = DVec3::new(6_378_137.0, 6_378_137.0, 6_356_752.314_245_179);
const ECCENTRICITY_SQUARED: f64 = 1.0 - (RADII_M.z / RADII_M.x) * (RADII_M.z / RADII_M.x);
pub(super) const METRES_A_DEGREE: f64 = RADII_M.x * std::f64::consts::PI / 180.0;

/// The point at a longitude, latitude and height, from the Earth's centre.
pub(super) fn earth_centred(place: DVec3) -> DVec3 {
    let ((sin_lon, cos_lon), (sin, cos)) = (place.x.to_radians().sin_cos(), place.y.to_radians().sin_cos());
    let normal = RADII_M.x / (1.0 - ECCENTRICITY_SQUARED * sin * sin).sqrt();
    let across = (normal + place.z) * cos;
    DVec3::new(across * cos_lon, across * sin_lon, (normal * (1.0 - ECCENTRICITY_SQUARED) + place.z) * sin)
}

/// From east, north and up at a place to the Earth's axes.
pub(super) fn east_north_up(place: DVec3) -> DAffine3 {
    let ((sin_lon, cos_lon), (sin, cos)) = (place.x.to_radians().sin_cos(), place.y.to_radians().sin_cos());
    let (east, up) = (DVec3::new(-sin_lon, cos_lon, 0.0), DVec3::new(cos * cos_lon, cos * sin_lon, sin));
    DAffine3::from_cols(east, up.cross(east), up, earth_centred(place))
}

/// The same place, with its longitude within half a turn of `longitude`.
pub(super) fn near(degrees: DVec2, longitude: f64) -> DVec2 {
    degrees.with_x(degrees.x - 360.0 * ((degrees.x - longitude) / 360.0 + 0.5).floor())
}

pub(super) struct Earth<'a> {
    pub frame: &'a Frame,
    /// The grid's system and WGS 84, if they differ.
    systems: Option<[Projection; 2]>,
    /// Longitudes and latitudes. It is in one piece, so it may reach past 180 degrees.
    pub bounds: Rect,
    /// Where in grid space a pole is, if it lies in a projected grid or near it.
    pub pole: Option<DVec2>,
    pub undulation: Undulation,
    /// Where the terrain was put, and what was done to its heights.
    pub note: String,
}

impl<'a> Earth<'a> {
    pub fn new(job: &Job<'a>, crs: &Crs) -> Result<Self> {
        let frame = job.frame();
        let own = Projection::new(crs)
            .map_err(|why| Error::invalid(format!("{why}; name the system with --crs")))?;
        if Projection::lacks_datum(crs) {
            return Err(Error::invalid(format!(
                "the datum of {} has no known shift to WGS 84, so the tiles could lie hundreds of metres off: \
                 give --crs an EPSG code, or a PROJ string with +towgs84",
                crs.name
            )));
        }
        let (wgs84, area) = (Projection::wgs84(), frame.area());
        let is_unmoved = |grid: DVec2| {
            let ground = frame.grid_to_file(grid.extend(0.0)).truncate();
            let ground = near(ground, 0.0).with_y(ground.y.clamp(-89.0, 89.0));
            own.to(&wgs84, ground).is_some_and(|moved| near(moved, ground.x).abs_diff_eq(ground, 1e-8))
        };
        let is_wgs84 =
            frame.placement().ground_unit == GroundUnit::Degree && lattice(area, 2).all(is_unmoved);
        let mut earth = Self {
            frame,
            systems: (!is_wgs84).then_some([own, wgs84]),
            bounds: Rect::new(DVec2::ZERO, DVec2::ZERO),
            pole: None,
            undulation: Undulation::new(&Geoid::Ellipsoid, area, 0.0)?,
            note: String::new(),
        };
        earth.find_bounds(crs)?;
        let usual = if crs.ellipsoidal_heights { Geoid::Ellipsoid } else { Geoid::Egm96 };
        let geoid = job.options.geoid.unwrap_or(&usual);
        earth.undulation = Undulation::new(geoid, earth.bounds, job.max_error_m)?;
        let centre = earth.to_degrees(area.centre());
        let added = format!("{:+.2} m at the centre", earth.undulation.at(centre));
        let heights: String = match geoid {
            Geoid::Ellipsoid => "heights are taken to be above the ellipsoid already (see --geoid)".into(),
            Geoid::Egm96 => {
                format!("heights are taken to be above sea level; EGM96 adds {added} (see --geoid)")
            }
            Geoid::Grid(path) => format!("the geoid in {} adds {added}", path.display()),
        };
        earth.note =
            format!("the terrain lies around longitude {:.4}, latitude {:.4}; {heights}", centre.x, centre.y);
        Ok(earth)
    }

    fn find_bounds(&mut self, crs: &Crs) -> Result<()> {
        let area = self.frame.area();
        let nowhere =
            || Error::invalid(format!("the heightmap reaches beyond the Earth in {}; check --crs", crs.name));
        let middle = self.to_degrees(area.centre());
        self.bounds = Rect::new(middle, middle);
        let places: Vec<_> = lattice(area, 32).map(|grid| self.to_degrees(grid)).collect();
        if !places.iter().all(|place| place.is_finite() && place.y.abs() <= 90.0 + 1e-6) {
            return Err(nowhere());
        }
        self.bounds = Rect::around(places);
        if self.frame.placement().ground_unit != GroundUnit::Degree {
            // The sides curve a little between those places.
            self.bounds = self.bounds.grown(self.bounds.size().min_element() / 512.0);
            for latitude in [-90.0, 90.0] {
                let pole = self.to_grid(DVec2::new(0.0, latitude));
                let is_near = area.grown(area.size().max_element() / 4.0).contains(pole);
                if is_near && (self.to_degrees(pole).y - latitude).abs() < 1e-6 {
                    self.pole = Some(pole);
                    self.bounds = self
                        .bounds
                        .union(&Rect::new(DVec2::new(-180.0, latitude), DVec2::new(180.0, latitude)));
                    (self.bounds.min.x, self.bounds.max.x) = (-180.0, 180.0);
                }
            }
        }
        (self.bounds.min.y, self.bounds.max.y) = (self.bounds.min.y.max(-90.0), self.bounds.max.y.min(90.0));
        Ok(())
    }

    /// The longitude, among those of the bounds, and the latitude; NaN if there is no such place.
    pub fn to_degrees(&self, grid: DVec2) -> DVec2 {
        let ground = self.frame.grid_to_file(grid.extend(0.0)).truncate();
        let Some([own, wgs84]) = &self.systems else { return ground };
        let in_degrees = self.frame.placement().ground_unit == GroundUnit::Degree;
        let longitude = if in_degrees { ground.x } else { self.bounds.centre().x };
        own.to(wgs84, ground).map_or(DVec2::NAN, |degrees| near(degrees, longitude))
    }

    /// The inverse of [`to_degrees`](Self::to_degrees), which can be trusted only near the bounds.
    pub fn to_grid(&self, degrees: DVec2) -> DVec2 {
        let mut ground = degrees;
        if let Some([own, wgs84]) = &self.systems {
            // A map of the world has the two sides of the antimeridian far apart.
            let usual = if degrees.x.abs() <= 180.0 { degrees } else { near(degrees, 0.0) };
            ground = wgs84.to(own, usual).unwrap_or(DVec2::NAN);
            if self.frame.placement().ground_unit == GroundUnit::Degree {
                ground = near(ground, degrees.x);
            }
        }
        self.frame.file_to_grid(ground.extend(0.0)).truncate()
    }

    /// The longitude and latitude, and the geoid's height there.
    pub fn sea_level(&self, grid: DVec2) -> DVec3 {
        let degrees = self.to_degrees(grid);
        degrees.extend(self.undulation.at(degrees))
    }

    /// From grid space to the Earth's axes.
    pub fn centred(&self, grid: DVec3) -> DVec3 {
        earth_centred(
            self.sea_level(grid.truncate()) + DVec3::Z * grid.z * self.frame.placement().height_unit_m,
        )
    }
}
