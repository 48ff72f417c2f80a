//! A coordinate system with its units.

use std::fmt;
use std::str::FromStr;

use quadrel::Error;
use quadrel::terrain::{Crs, GroundUnit};

use super::definition::{self, term, terms};
use super::{units, wkt};

/// A coordinate system with its units. It parses from `EPSG:32631`, `EPSG:2263+6360`, a PROJ
/// string, the text of a `.prj` file, or `local` for a flat world in metres.
#[derive(Clone, Debug, PartialEq)]
pub struct System {
    /// `None` for a flat world that lies nowhere on the Earth.
    pub crs: Option<Crs>,
    /// The unit of x and y, if it is known.
    pub ground_unit: Option<GroundUnit>,
    /// The metres in one unit of height, if the system says.
    pub height_unit_m: Option<f64>,
    /// Whether the system says that its values grow downward.
    pub counts_depth: bool,
}

impl System {
    /// The system with an EPSG code. One that the table lacks has only its name.
    pub fn from_epsg(code: u16) -> Self {
        let mut system = Self::new(format!("EPSG:{code}"), definition::of_code(code));
        system.set_vertical_code(code);
        system
    }

    /// Takes the units from the PROJ string.
    pub(super) fn new(name: String, proj: Option<String>) -> Self {
        let ground_unit = proj.as_deref().map(|proj| match term(proj, "proj") {
            Some("longlat" | "latlong" | "lonlat" | "latlon") => GroundUnit::Degree,
            _ => GroundUnit::Length { metres: definition::unit_m(proj, "units", "to_meter").unwrap_or(1.0) },
        });
        let height_unit_m = proj.as_deref().and_then(|proj| definition::unit_m(proj, "vunits", "vto_meter"));
        Self {
            crs: Some(Crs { name, proj, ellipsoidal_heights: false }),
            ground_unit,
            height_unit_m,
            counts_depth: false,
        }
    }

    pub(super) fn local(unit_m: f64) -> Self {
        Self {
            crs: None,
            ground_unit: Some(GroundUnit::Length { metres: unit_m }),
            height_unit_m: None,
            counts_depth: false,
        }
    }

    /// Overrides the unit of a projection, as a file may beside an EPSG code.
    pub(super) fn set_ground_unit_m(&mut self, metres: f64) {
        let is_same = |known: f64| (known / metres - 1.0).abs() < 1e-8;
        if matches!(self.ground_unit, Some(GroundUnit::Length { metres }) if is_same(metres)) {
            return;
        }
        self.ground_unit = Some(GroundUnit::Length { metres });
        if let Some(Crs { name, proj: Some(proj), .. }) = &mut self.crs {
            let kept = proj
                .split_whitespace()
                .filter(|term| !term.starts_with("+units") && !term.starts_with("+to_meter"));
            *proj = format!("{} +to_meter={metres}", kept.collect::<Vec<_>>().join(" "));
            *name = format!("{name} in units of {metres} m");
        }
    }

    /// Takes what the EPSG code of a vertical or three-dimensional system says of heights.
    pub(super) fn set_vertical_code(&mut self, code: u16) {
        self.height_unit_m = units::vertical_unit_m(code).or(self.height_unit_m);
        self.counts_depth |= units::counts_depth(code);
        // WGS 84, ETRS89, NAD83(2011), GDA2020 and ITRF2014 with heights, and the ellipsoids of
        // GeoTIFF 1.0.
        if matches!(code, 4979 | 4937 | 6319 | 7843 | 7912 | 5001..=5033) {
            self.set_ellipsoidal();
        }
    }

    pub(super) fn set_ellipsoidal(&mut self) {
        self.crs.iter_mut().for_each(|crs| crs.ellipsoidal_heights = true);
    }

    /// Whether both put x and y in the same places.
    pub(crate) fn agree(a: &Crs, b: &Crs) -> bool {
        match (&a.proj, &b.proj) {
            (Some(a), Some(b)) => definition::agree(a, b),
            _ => a.name == b.name,
        }
    }

    /// The metres on the ground in one projected metre at `y`, for Mercator's projection, which
    /// stretches by far more than the others that heightmaps come in.
    pub(crate) fn mercator_scale(&self, y: f64) -> Option<f64> {
        let proj = self.crs.as_ref()?.proj.as_deref().filter(|proj| term(proj, "proj") == Some("merc"))?;
        let number = |name: &str| term(proj, name).and_then(|value| value.parse::<f64>().ok());
        let at_equator =
            number("k").or(number("k_0")).unwrap_or(1.0) * number("lat_ts").unwrap_or(0.0).to_radians().cos();
        let north_m =
            y * definition::unit_m(proj, "units", "to_meter").unwrap_or(1.0) - number("y_0").unwrap_or(0.0);
        Some(1.0 / (at_equator * (north_m / (at_equator * number("a").unwrap_or(6_378_137.0))).cosh()))
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.crs.as_ref().map_or("a local system", |crs| &crs.name))
    }
}

impl FromStr for System {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let lower = text.to_ascii_lowercase();
        let codes: Result<Vec<u16>, _> =
            lower.split('+').map(|code| code.trim_start_matches("epsg:").parse()).collect();
        match codes.as_deref() {
            Ok(&[code, ref vertical @ ..]) => {
                let mut system = Self::from_epsg(code);
                if system.ground_unit.is_none() {
                    return Err(Error::Invalid(format!(
                        "EPSG:{code} is not known here: give its PROJ string"
                    )));
                }
                vertical.iter().for_each(|&code| system.set_vertical_code(code));
                Ok(system)
            }
            _ if lower == "local" => Ok(Self::local(1.0)),
            _ if terms(text).any(|term| term.0 == "proj") && !text.contains('[') => {
                Ok(Self::new(text.to_owned(), Some(text.to_owned())))
            }
            _ => wkt::parse(text).map_err(|problem| Error::Invalid(problem.to_string())),
        }
    }
}
