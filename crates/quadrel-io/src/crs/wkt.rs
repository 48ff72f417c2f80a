//! The text of `.prj` files: well-known text in its OGC, ESRI and 2019 forms, and ArcInfo's lines.

use quadrel::terrain::GroundUnit;

use super::System;
use super::definition::{self, Method, Parameters};
use super::units::{US_SURVEY_FOOT_M, length_unit_m, plain};
use crate::error::{Outcome, ensure};

const MAX_DEPTH: usize = 32;
const PROJECTED: &[&str] = &["PROJCS", "PROJCRS", "PROJECTEDCRS"];
const GEOGRAPHIC: &[&str] = &["GEOGCS", "GEOGCRS", "GEODCRS", "BASEGEOGCRS", "BASEGEODCRS"];
const VERTICAL: &[&str] = &["VERT_CS", "VERTCS", "VERTCRS"];
const UNIT: &[&str] = &["UNIT", "LENGTHUNIT", "ANGLEUNIT", "SCALEUNIT"];
const NOT_UNDERSTOOD: &str = "the coordinate system is neither EPSG:N, a PROJ string nor well-known text";

/// `KEYWORD["name", 1, 2, CHILD[...]]`.
#[derive(Default)]
struct Node {
    keyword: String,
    values: Vec<String>,
    children: Vec<Node>,
}

impl Node {
    /// Parses what follows an opening bracket, up to and with the closing one.
    fn parse(keyword: &str, text: &mut &str, depth: usize) -> Outcome<Self> {
        let mut node = Self { keyword: keyword.trim().to_ascii_uppercase(), ..Self::default() };
        loop {
            let at = text
                .find(['[', '(', ']', ')', ',', '"'])
                .filter(|_| depth < MAX_DEPTH)
                .ok_or(NOT_UNDERSTOOD)?;
            let (word, mark) = (text[..at].trim(), text.as_bytes()[at]);
            *text = &text[at + 1..];
            match mark {
                b'[' | b'(' => node.children.push(Self::parse(word, text, depth + 1)?),
                b'"' => {
                    let (quoted, rest) = text.split_once('"').ok_or(NOT_UNDERSTOOD)?;
                    node.values.push(quoted.to_owned());
                    *text = rest;
                }
                _ => node.values.extend((!word.is_empty()).then(|| word.to_owned())),
            }
            if matches!(mark, b']' | b')') {
                return Ok(node);
            }
        }
    }

    fn is(&self, keywords: &[&str]) -> bool {
        keywords.contains(&self.keyword.as_str())
    }

    fn child(&self, keywords: &[&str]) -> Option<&Self> {
        self.children.iter().find(|child| child.is(keywords))
    }

    /// The first such node at any depth.
    fn find(&self, keywords: &[&str]) -> Option<&Self> {
        if self.is(keywords) {
            Some(self)
        } else {
            self.children.iter().find_map(|child| child.find(keywords))
        }
    }

    fn name(&self) -> &str {
        self.values.first().map_or("", String::as_str)
    }

    fn number(&self, position: usize) -> Option<f64> {
        self.values.get(position)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    fn code(&self) -> Option<u16> {
        let authority =
            self.child(&["AUTHORITY", "ID"]).filter(|node| node.name().eq_ignore_ascii_case("EPSG"))?;
        authority.values.get(1)?.parse().ok()
    }

    /// The metres or radians in the node's own unit, or in that of its first axis.
    fn unit(&self) -> Option<f64> {
        self.child(UNIT).or_else(|| self.child(&["AXIS"])?.child(UNIT))?.number(1).filter(|size| *size > 0.0)
    }

    /// The degrees in the node's unit of angle.
    fn unit_degrees(&self) -> f64 {
        self.unit().map(f64::to_degrees).filter(|degrees| (degrees - 1.0).abs() > 1e-6).unwrap_or(1.0)
    }
}

pub(super) fn parse(text: &str) -> Outcome<System> {
    if text.to_ascii_lowercase().starts_with("projection") {
        return Ok(arc_info(text));
    }
    // ESRI's vertical system follows the horizontal one, with nothing around the two.
    let root = Node::parse("", &mut format!("{text}]").as_str(), 0)?;
    let mut system = if let Some(node) = root.find(PROJECTED) {
        let unit_m = node.unit().unwrap_or(1.0);
        let mut system = named(node, || projection(node, unit_m));
        system.set_ground_unit_m(unit_m);
        system
    } else if let Some(node) = root.find(GEOGRAPHIC) {
        ensure!(node.unit_degrees() == 1.0, "angles in a unit other than the degree are not supported");
        let system = named(node, || Some(definition::geographic(&datum(node)?)));
        System { ground_unit: Some(GroundUnit::Degree), ..system }
    } else {
        System::local(root.find(&["LOCAL_CS", "ENGCRS"]).ok_or(NOT_UNDERSTOOD)?.unit().unwrap_or(1.0))
    };
    if let Some(vertical) = root.find(VERTICAL) {
        system.height_unit_m = vertical.unit();
        // The second is ESRI's way.
        system.counts_depth = vertical.children.iter().any(|node| {
            (node.is(&["AXIS"]) && node.values.iter().any(|value| value.eq_ignore_ascii_case("down")))
                || (node.name().eq_ignore_ascii_case("direction") && node.number(1) == Some(-1.0))
        });
        // The first is OGC's type for an ellipsoid, the second ESRI's way.
        if vertical.child(&["VERT_DATUM"]).and_then(|datum| datum.number(1)) == Some(2002.0)
            || vertical.child(&["DATUM"]).is_some()
        {
            system.set_ellipsoidal();
        }
    }
    Ok(system)
}

/// The system with the node's EPSG code if the table has it, or else the one described.
fn named(node: &Node, describe: impl FnOnce() -> Option<String>) -> System {
    // The text's own shift to WGS 84 counts where the table has none.
    let suffices = |proj: &str| definition::is_tied(proj) || node.find(&["TOWGS84"]).is_none();
    match node.code() {
        Some(code) if definition::of_code(code).as_deref().is_some_and(suffices) => System::from_epsg(code),
        Some(code) => System::new(format!("EPSG:{code}"), describe().or(definition::of_code(code))),
        None => System::new(node.name().to_owned(), describe()),
    }
}

fn datum(geographic: &Node) -> Option<String> {
    let datum = geographic.child(&["DATUM", "ENSEMBLE"])?;
    let shift: Vec<f64> =
        datum.child(&["TOWGS84"]).map_or(Vec::new(), |node| (0..7).map_while(|at| node.number(at)).collect());
    let meridian = geographic.child(&["PRIMEM"]).and_then(|node| Some(node.number(1)? * node.unit_degrees()));
    // ESRI gives a datum the same name whether its longitudes count from Greenwich or from Paris.
    let with_meridian = |datum: String| match meridian.filter(|longitude| *longitude != 0.0) {
        Some(longitude) => format!("{datum} +pm={longitude}"),
        None => datum,
    };
    let by_code = geographic.code().and_then(definition::datum_of_code);
    let known = by_code.or_else(|| definition::datum_of_name(datum.name()).map(with_meridian));
    known.filter(|known| shift.is_empty() || definition::is_tied(known)).or_else(|| {
        let ellipsoid = datum.child(&["SPHEROID", "ELLIPSOID"])?;
        let radius_m = ellipsoid.number(1)? * ellipsoid.unit().unwrap_or(1.0);
        Some(with_meridian(definition::datum_of_ellipsoid(radius_m, ellipsoid.number(2)?, &shift)))
    })
}

fn projection(projected: &Node, unit_m: f64) -> Option<String> {
    let geographic = projected.child(GEOGRAPHIC)?;
    let conversion = projected.child(&["CONVERSION"]).unwrap_or(projected);
    let name = plain(conversion.child(&["PROJECTION", "METHOD"])?.name());
    let all = || conversion.children.iter().filter(|node| node.is(&["PARAMETER"]));
    // How ESRI turns Krovak's southing and westing into east and north.
    let turn = [("xscale", -1.0), ("yscale", 1.0), ("xyplanerotation", 90.0)];
    let is_turn = |node: &&Node| {
        turn.iter().any(|&(name, value)| plain(node.name()) == name && node.number(1) == Some(value))
    };
    let method = match name.trim_end_matches("1sp").trim_end_matches("2sp") {
        "mercatorauxiliarysphere" | "popularvisualisationpseudomercator" => {
            return definition::of_code(3857);
        }
        "transversemercator" | "gausskruger" => Method::TransverseMercator,
        "hotineobliquemercator"
        | "hotineobliquemercatorazimuthnaturalorigin"
        | "hotineobliquemercatorvarianta" => Method::ObliqueMercator { at_centre: false },
        "hotineobliquemercatorazimuthcenter" | "hotineobliquemercatorvariantb" => {
            Method::ObliqueMercator { at_centre: true }
        }
        "mercator" | "mercatorvarianta" | "mercatorvariantb" => Method::Mercator,
        "lambertconformalconic" | "lambertconicconformal" => Method::LambertConic,
        "albers" | "albersconicequalarea" | "albersequalarea" => Method::Albers,
        "polarstereographic"
        | "polarstereographicvarianta"
        | "polarstereographicvariantb"
        | "stereographicnorthpole"
        | "stereographicsouthpole" => Method::PolarStereographic,
        "equirectangular" | "equidistantcylindrical" => Method::Equirectangular,
        "lambertazimuthalequalarea" => Method::Simple("laea"),
        "stereographic" => Method::Simple("stere"),
        "obliquestereographic" | "doublestereographic" => Method::Simple("sterea"),
        "krovak" if all().filter(is_turn).count() == turn.len() => Method::Krovak,
        "cassini" | "cassinisoldner" => Method::Simple("cass"),
        _ => return None,
    };
    let mut parameters = Parameters::default();
    for node in all().filter(|node| method != Method::Krovak || !is_turn(node)) {
        let name = plain(node.name());
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let angle = if node.unit().is_some() { node } else { geographic }.unit_degrees();
        let length = node.unit().unwrap_or(unit_m);
        let (field, unit) = match () {
            () if has(&["scale"]) => (&mut parameters.scale, 1.0),
            () if has(&["easting"]) => (&mut parameters.false_origin[0], length),
            () if has(&["northing"]) => (&mut parameters.false_origin[1], length),
            () if has(&["parallel2", "2ndstandard"]) => (&mut parameters.parallels[1], angle),
            () if has(&["parallel"]) => (&mut parameters.parallels[0], angle),
            () if has(&["latitude"]) => (&mut parameters.latitude, angle),
            () if has(&["longitude", "meridian"]) => (&mut parameters.longitude, angle),
            () if has(&["azimuth"]) => (&mut parameters.azimuth, angle),
            () if has(&["rectified"]) => (&mut parameters.grid_angle, angle),
            () => return None,
        };
        *field = Some(node.number(1)? * unit);
    }
    definition::projected(method, &parameters, &datum(geographic)?, unit_m)
}

/// Lines such as `Projection UTM`, `Zone 31`, `Datum WGS84` and `Units METERS`.
fn arc_info(text: &str) -> System {
    let field = |name: &str| {
        let mut lines = text.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
        lines.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value.trim())
    };
    // ArcInfo's feet are those of the US survey.
    let unit_m =
        |name| if plain(field(name)) == "feet" { Some(US_SURVEY_FOOT_M) } else { length_unit_m(field(name)) };
    let datum = definition::datum_of_name(field("datum"));
    let name = [field("projection"), field("zone"), field("fipszone"), field("datum")].join(" ");
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    let (proj, ground_unit) = if plain(field("projection")) == "geographic" {
        (datum.map(|datum| definition::geographic(&datum)), Some(GroundUnit::Degree))
    } else {
        let utm = || {
            let zone: i16 = field("zone").parse().ok().filter(|_| plain(field("projection")) == "utm")?;
            let is_south = zone < 0 || field("yshift").parse() == Ok(1e7);
            let parameters = Parameters::utm(zone.unsigned_abs(), is_south);
            definition::projected(
                Method::TransverseMercator,
                &parameters,
                &datum?,
                unit_m("units").unwrap_or(1.0),
            )
        };
        (utm(), unit_m("units").map(|metres| GroundUnit::Length { metres }))
    };
    System { ground_unit, height_unit_m: unit_m("zunits"), ..System::new(name, proj) }
}
