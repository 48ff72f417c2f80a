//! The coordinate system in a GeoTIFF's keys (OGC GeoTIFF 1.1, section 7).

use std::collections::HashMap;

use quadrel::terrain::GroundUnit;

use super::System;
use super::definition::{self, Method, Parameters};
use super::units::{FOOT_M, US_SURVEY_FOOT_M};
use crate::error::{Outcome, ensure};

const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const CITATION: u16 = 1026;
const GEOGRAPHIC_SYSTEM: u16 = 2048;
const GEOGRAPHIC_CITATION: u16 = 2049;
const DATUM: u16 = 2050;
const ANGULAR_UNIT: u16 = 2054;
const ELLIPSOID: u16 = 2056;
const SEMI_MAJOR_AXIS: u16 = 2057;
const SEMI_MINOR_AXIS: u16 = 2058;
const INVERSE_FLATTENING: u16 = 2059;
const PRIME_MERIDIAN_LONGITUDE: u16 = 2061;
const TO_WGS84: u16 = 2062;
const PROJECTED_SYSTEM: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
const PROJECTION: u16 = 3074;
const METHOD: u16 = 3075;
const LINEAR_UNIT: u16 = 3076;
const LINEAR_UNIT_SIZE: u16 = 3077;
const VERTICAL_SYSTEM: u16 = 4096;
const VERTICAL_CITATION: u16 = 4097;
const VERTICAL_UNIT: u16 = 4099;
const USER_DEFINED: u16 = 32767;

enum Value {
    Code(u16),
    Reals(Vec<f64>),
    Text(String),
}

pub(crate) struct GeoKeys(HashMap<u16, Value>);

impl GeoKeys {
    /// From the key directory and the two tags that it points into.
    pub(crate) fn new(directory: &[u64], reals: &[f64], text: &[u8]) -> Self {
        let key = |&[key, place, count, value]: &[u64; 4]| {
            let span = value as usize..value.saturating_add(count) as usize;
            let value = match place {
                0 => Value::Code(value as u16),
                34736 => Value::Reals(reals.get(span)?.to_vec()),
                34737 => Value::Text(
                    String::from_utf8_lossy(text.get(span.start..span.end.min(text.len()))?).into(),
                ),
                _ => return None,
            };
            Some((key as u16, value))
        };
        Self(directory.as_chunks().0.iter().skip(1).take(256).filter_map(key).collect())
    }

    /// A key's code, unless it stands for "undefined" or "user-defined".
    fn code(&self, key: u16) -> Option<u16> {
        match self.0.get(&key)? {
            Value::Code(code @ 1..USER_DEFINED) => Some(*code),
            _ => None,
        }
    }

    fn reals(&self, key: u16) -> &[f64] {
        if let Some(Value::Reals(reals)) = self.0.get(&key) { reals } else { &[] }
    }

    /// The value of the first of these keys that is there.
    fn real(&self, keys: &[u16]) -> Option<f64> {
        keys.iter().find_map(|&key| self.reals(key).first().copied())
    }

    fn text(&self, key: u16) -> Option<&str> {
        if let Value::Text(text) = self.0.get(&key)? { Some(text) } else { None }
    }

    fn unit_m(&self, key: u16) -> Option<f64> {
        Some(match self.code(key)? {
            9001 => 1.0,
            9002 => FOOT_M,
            9003 => US_SURVEY_FOOT_M,
            9005 => 0.304_797_265_4,
            9014 => 6.0 * FOOT_M,
            9036 => 1e3,
            1033 => 0.01,
            1025 => 1e-3,
            _ => return None,
        })
    }

    /// Whether the tie point is a pixel's centre, not its corner.
    pub(crate) fn pixel_is_point(&self) -> bool {
        self.code(RASTER_TYPE) == Some(2)
    }

    pub(crate) fn has_vertical_system(&self) -> bool {
        self.0.contains_key(&VERTICAL_SYSTEM)
    }

    pub(crate) fn system(&self) -> Outcome<Option<System>> {
        let unit_m =
            self.unit_m(LINEAR_UNIT).or(self.real(&[LINEAR_UNIT_SIZE]).filter(|metres| *metres > 0.0));
        let has = |key| self.0.contains_key(&key);
        let is_projected =
            self.code(MODEL_TYPE).map_or(has(PROJECTED_SYSTEM) || has(METHOD), |model| model == 1);
        // ArcGIS and GDAL keep in a citation what the keys cannot say.
        let esri_text = self.text(PROJECTED_CITATION).and_then(|text| text.split_once("ESRI PE String = "));
        let mut system = if let Some(code) = self.code(PROJECTED_SYSTEM).filter(|_| is_projected) {
            let mut system = System::from_epsg(code);
            unit_m.inspect(|&metres| system.set_ground_unit_m(metres));
            system
        } else if let Some(system) =
            esri_text.and_then(|(_, text)| text.trim_end_matches(['|', '\0']).parse().ok())
        {
            system
        } else if is_projected {
            let ground_unit = unit_m.map(|metres| GroundUnit::Length { metres });
            let name = self.name(&[PROJECTED_CITATION, CITATION], "a custom projection");
            System { ground_unit, ..System::new(name, self.projection(unit_m.unwrap_or(1.0))) }
        } else if self.code(MODEL_TYPE).map_or(has(GEOGRAPHIC_SYSTEM), |model| model == 2) {
            let unit = self.code(ANGULAR_UNIT).unwrap_or(9102);
            ensure!(
                matches!(unit, 9102 | 9122),
                "angles in unit EPSG:{unit} are not supported, only degrees"
            );
            let system = self.code(GEOGRAPHIC_SYSTEM).map(System::from_epsg).unwrap_or_else(|| {
                let name = self.name(&[GEOGRAPHIC_CITATION, CITATION], "a custom geographic system");
                System::new(name, self.datum().map(|datum| definition::geographic(&datum)))
            });
            System { ground_unit: Some(GroundUnit::Degree), ..system }
        } else {
            let Some(unit_m) = unit_m else { return Ok(None) };
            System::local(unit_m)
        };
        self.code(VERTICAL_SYSTEM).inspect(|&code| system.set_vertical_code(code));
        if self.text(VERTICAL_CITATION).is_some_and(|text| text.to_ascii_lowercase().contains("ellipsoid")) {
            system.set_ellipsoidal();
        }
        system.height_unit_m = self.unit_m(VERTICAL_UNIT).or(system.height_unit_m);
        Ok(Some(system))
    }

    /// The name in a citation such as `PCS Name = NAD83 / Indiana East|...`.
    fn name(&self, keys: &[u16], otherwise: &str) -> String {
        let names = keys.iter().filter_map(|&key| self.text(key)?.split(['|', '\n', '\0']).next());
        let mut names =
            names.filter(|name| !name.starts_with("LUnits")).filter_map(|name| name.rsplit("Name = ").next());
        let is_telling = |name: &&str| !["", "unknown", "unnamed"].contains(&name.trim());
        names.find(is_telling).unwrap_or(otherwise).trim().to_owned()
    }

    fn datum(&self) -> Option<String> {
        // Most datums have the code of their geographic system, plus 2000.
        let by_datum = self.code(DATUM).filter(|code| (6001..7000).contains(code)).map(|code| code - 2000);
        let known = [self.code(GEOGRAPHIC_SYSTEM), by_datum]
            .into_iter()
            .flatten()
            .find_map(definition::datum_of_code);
        let shift = self.reals(TO_WGS84);
        let described = || {
            let Some(radius) = self.real(&[SEMI_MAJOR_AXIS]) else {
                // The systems from 4001 on are bare ellipsoids, those from 7001 on.
                return definition::datum_of_code(self.code(ELLIPSOID)?.checked_sub(3000)?);
            };
            let from_axes = || Some(radius / (radius - self.real(&[SEMI_MINOR_AXIS])?));
            let datum = definition::datum_of_ellipsoid(
                radius,
                self.real(&[INVERSE_FLATTENING]).or_else(from_axes)?,
                shift,
            );
            let meridian = self.real(&[PRIME_MERIDIAN_LONGITUDE]).filter(|longitude| *longitude != 0.0);
            Some(meridian.map_or(datum.clone(), |longitude| format!("{datum} +pm={longitude}")))
        };
        let shifted = |datum: String| match shift.is_empty() || definition::is_tied(&datum) {
            true => datum,
            false => datum + &definition::shift_term(shift),
        };
        known.or_else(described).map(shifted)
    }

    fn projection(&self, unit_m: f64) -> Option<String> {
        let (method, parameters) = match self.code(PROJECTION) {
            Some(code @ (16001..=16060 | 16101..=16160)) => {
                (Method::TransverseMercator, Parameters::utm(code % 100, code > 16100))
            }
            _ => (self.method()?, self.parameters(unit_m)),
        };
        let in_degrees = matches!(self.code(ANGULAR_UNIT), None | Some(9102 | 9122));
        definition::projected(method, &parameters, &self.datum()?, unit_m).filter(|_| in_degrees)
    }

    fn method(&self) -> Option<Method> {
        Some(match self.code(METHOD)? {
            1 => Method::TransverseMercator,
            3 => Method::ObliqueMercator { at_centre: false },
            9815 => Method::ObliqueMercator { at_centre: true },
            7 => Method::Mercator,
            8 | 9 => Method::LambertConic,
            10 => Method::Simple("laea"),
            11 => Method::Albers,
            14 => Method::Simple("stere"),
            15 => Method::PolarStereographic,
            16 => Method::Simple("sterea"),
            17 => Method::Equirectangular,
            18 => Method::Simple("cass"),
            _ => return None,
        })
    }

    /// Each parameter has a key for the natural origin, one for a false origin and one for a
    /// centre, which writers mix freely.
    fn parameters(&self, unit_m: f64) -> Parameters {
        Parameters {
            latitude: self.real(&[3081, 3085, 3089]),
            longitude: self.real(&[3080, 3084, 3088, 3095]),
            parallels: [self.real(&[3078]), self.real(&[3079])],
            scale: self.real(&[3092, 3093]),
            false_origin: [[3082, 3086, 3090], [3083, 3087, 3091]]
                .map(|keys| Some(self.real(&keys)? * unit_m)),
            azimuth: self.real(&[3094]),
            grid_angle: self.real(&[3096]),
        }
    }
}
