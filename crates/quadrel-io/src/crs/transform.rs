//! Moving points from one coordinate system to another.

use proj4rs::Proj;
use quadrel::glam::DVec2;
use quadrel::terrain::Crs;

use super::definition::{agree, datum_of, is_tied, term};

/// NAD27's shift grids are not at hand; this mean shift is good to about ten metres.
const NAD27: &str = "+ellps=clrk66 +towgs84=-8,160,176";

/// A coordinate system that points can be moved from and to.
pub(crate) struct Projection(Proj);

impl Projection {
    pub(crate) fn new(crs: &Crs) -> Result<Self, String> {
        let proj = crs.proj.as_ref().ok_or_else(|| format!("the definition of {} is not known", crs.name))?;
        let proj = Proj::from_proj_string(&proj.replace("+datum=NAD27", NAD27));
        proj.map(Self).map_err(|error| format!("{} is not supported: {error}", crs.name))
    }

    /// Whether a system has an older ellipsoid and no shift to WGS 84, which can be hundreds of metres.
    /// Spheres and modern ellipsoids need none.
    pub(crate) fn lacks_datum(crs: &Crs) -> bool {
        let term = |name| term(crs.proj.as_deref()?, name);
        let is_old = term("ellps").is_some_and(|name| !["WGS84", "GRS80", "sphere"].contains(&name))
            || term("a").is_some_and(|radius| radius != "6378137" && term("b") != Some(radius));
        is_old && !crs.proj.as_deref().is_some_and(is_tied)
    }

    /// Two systems, if points can be moved between them: both datums must be known, or be the same.
    pub(crate) fn pair(systems: [&Crs; 2]) -> Result<[Self; 2], String> {
        let pair = [Self::new(systems[0])?, Self::new(systems[1])?];
        let [first, second] = systems.map(|crs| datum_of(crs.proj.as_deref().unwrap_or_default()));
        match systems.into_iter().find(|crs| Self::lacks_datum(crs) && !agree(&first, &second)) {
            Some(crs) => Err(format!(
                "the datum of {} has no known shift to WGS 84, which can be hundreds of metres",
                crs.name
            )),
            None => Ok(pair),
        }
    }

    /// Longitude and latitude, as GPS and Cesium have them.
    pub(crate) fn wgs84() -> Self {
        Self(Proj::from_proj_string("+proj=longlat +datum=WGS84").expect("the definition is valid"))
    }

    /// A point of this system in another; `None` where either has no such place. Angles are degrees.
    pub(crate) fn to(&self, other: &Self, point: DVec2) -> Option<DVec2> {
        let point = if self.0.is_latlong() { point.map(f64::to_radians) } else { point };
        let moved = DVec2::from(proj4rs::adaptors::transform_xy(&self.0, &other.0, point.x, point.y).ok()?);
        Some(if other.0.is_latlong() { moved.map(f64::to_degrees) } else { moved })
            .filter(|point| point.is_finite())
    }
}
