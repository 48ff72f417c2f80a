use quadrel::glam::DVec2;
use quadrel::terrain::{Crs, GroundUnit};

use super::{Projection, System, length_unit_m};

pub const ESRI_FEET: &str = r#"PROJCS["NAD_1983_StatePlane_New_York_Long_Island_FIPS_3104_Feet",
GEOGCS["GCS_North_American_1983",DATUM["D_North_American_1983",SPHEROID["GRS_1980",6378137.0,298.257222101]],
PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]],PROJECTION["Lambert_Conformal_Conic"],
PARAMETER["False_Easting",984250.0],PARAMETER["False_Northing",0.0],PARAMETER["Central_Meridian",-74.0],
PARAMETER["Standard_Parallel_1",40.66666666666666],PARAMETER["Standard_Parallel_2",41.03333333333333],
PARAMETER["Latitude_Of_Origin",40.16666666666666],UNIT["Foot_US",0.3048006096012192]],
VERTCS["NAVD_1988",VDATUM["North_American_Vertical_Datum_1988"],UNIT["Meter",1.0]]"#;

pub const WKT2_LAMBERT: &str = r#"PROJCRS["Lambert-93 (custom)",BASEGEOGCRS["RGF93",DATUM["Some datum",
ELLIPSOID["GRS 1980",6378137,298.257222101,LENGTHUNIT["metre",1]]]],CONVERSION["",METHOD["Lambert Conic Conformal (2SP)"],
PARAMETER["Latitude of false origin",46.5,ANGLEUNIT["degree",0.0174532925199433]],
PARAMETER["Longitude of false origin",3],PARAMETER["Latitude of 1st standard parallel",49],
PARAMETER["Latitude of 2nd standard parallel",44],PARAMETER["Easting at false origin",700,LENGTHUNIT["km",1000]],
PARAMETER["Northing at false origin",6600000]],CS[Cartesian,2],AXIS["(X)",east,LENGTHUNIT["metre",1]]]"#;

pub const ARC_INFO: &str = "Projection    UTM\r\nZone          33\r\nDatum         WGS84\r\nUnits         METERS\r\n\
Zunits        FEET\r\nYshift        10000000.0\r\nParameters\r\n";

const ESRI_SWISS: &str = r#"PROJCS["CH1903+_LV95",GEOGCS["GCS_CH1903+",DATUM["D_CH1903+",
SPHEROID["Bessel_1841",6377397.155,299.1528128]],PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]],
PROJECTION["Hotine_Oblique_Mercator_Azimuth_Center"],PARAMETER["False_Easting",2600000.0],
PARAMETER["False_Northing",1200000.0],PARAMETER["Scale_Factor",1.0],PARAMETER["Azimuth",90.0],
PARAMETER["Longitude_Of_Center",7.43958333333333],PARAMETER["Latitude_Of_Center",46.9524055555556],UNIT["Meter",1.0]]"#;

fn crs(text: &str) -> Crs {
    text.parse::<System>().unwrap().crs.unwrap()
}

#[test]
fn an_old_ellipsoid_needs_a_datum() {
    let lacks = |text: &str| Projection::lacks_datum(&text.parse::<System>().unwrap().crs.unwrap());
    assert!(lacks("+proj=utm +zone=31 +ellps=intl") && lacks("+proj=longlat +a=6377397.155 +rf=299.15"));
    assert!(!["4326", "3857", "2056", "27700", "2154", "+proj=sinu +R=6371007"].into_iter().any(lacks));
}

#[test]
fn a_datum_is_shifted_by_its_name_or_its_own_numbers_or_else_refused() {
    let text = |datum: &str, ellipsoid: &str, shift: &str| {
        crs(&format!(
            r#"GEOGCS["G",DATUM["{datum}",SPHEROID["S",{ellipsoid}]{shift}],UNIT["Degree",0.0174532925199433]]"#
        ))
    };
    let (wgs84, place, hayford) = (crs("4326"), DVec2::new(23.0, 38.0), "6378388,297");
    let moved =
        |from: &Crs, to: &Crs| Projection::pair([from, to]).map(|[from, to]| from.to(&to, place).unwrap());
    // This datum has a modern ellipsoid, yet lies 300 m off.
    let greek = text("D_GGRS_1987", "6378137,298.257222101", "");
    assert_eq!(moved(&greek, &wgs84), moved(&crs("4121"), &wgs84));
    assert!(moved(&greek, &wgs84).unwrap().distance(place) > 0.002);
    let shifted = text("Somewhere", hayford, ",TOWGS84[-87,-98,-121]");
    assert_eq!(
        moved(&shifted, &wgs84),
        moved(&crs("+proj=longlat +ellps=intl +towgs84=-87,-98,-121"), &wgs84)
    );
    let unknown = text("Somewhere", hayford, "");
    assert!(moved(&unknown, &wgs84).unwrap_err().contains("no known shift"));
    assert!(moved(&unknown, &crs("+proj=utm +zone=34 +a=6378388 +rf=297")).is_ok());
}

/// The longitudes and latitudes are those of GDAL 3.10.3, without shift grids.
#[test]
fn places_agree_with_gdal_to_a_centimetre() {
    let places = [
        (32631, [680000.5, 4890000.25], [5.2504396026, 44.1410373220]),
        (32631, [200000.0, 100000.0], [0.3046434948, 0.9037231209]),
        (32760, [820000.0, 8100000.0], [-179.9922486230, -17.1623931162]),
        (2263, [987654.3, 210000.1], [-73.9877146171, 40.7430776733]),
        (2965, [406000.0, 1803000.0], [-85.3877377930, 40.1981445472]),
        (2056, [2683000.0, 1248000.0], [8.5376902957, 47.3776072162]),
        (2056, [2500000.0, 1117000.0], [6.1431684272, 46.1970126238]),
        (27700, [530000.0, 180000.0], [-0.1283539405, 51.5039908276]),
        (27700, [216600.0, 771300.0], [-5.0047837196, 56.7969853355]),
        (3031, [100000.0, -250000.0], [158.1985905136, -87.5222096591]),
        (3857, [15444000.0, 4212000.0], [138.7358124794, 35.3533186259]),
    ];
    for (code, ground, degrees) in places {
        let own = Projection::new(&System::from_epsg(code).crs.unwrap()).unwrap();
        let (ground, degrees) = (DVec2::from(ground), DVec2::from(degrees));
        let off = own.to(&Projection::wgs84(), ground).unwrap() - degrees;
        let off_m = (off * DVec2::new(degrees.y.to_radians().cos(), 1.0)).length() * 111_700.0;
        assert!(off_m < 0.01, "EPSG:{code} is {off_m} m off");
        let back = Projection::wgs84().to(&own, degrees).unwrap().distance(ground);
        assert!(back < 0.01, "EPSG:{code} is {back} units off on the way back");
    }
}

#[test]
fn descriptions_agree_with_their_epsg_code_and_no_other() {
    let cases = [(ESRI_FEET, "2263"), (WKT2_LAMBERT, "2154"), (ARC_INFO, "32733"), (ESRI_SWISS, "2056")];
    for (text, own) in cases {
        for (_, code) in cases.into_iter().chain([("", "32633"), ("", "32118"), ("", "21781")]) {
            assert_eq!(
                System::agree(&crs(text), &crs(code)),
                code == own,
                "{:?} and {:?}",
                crs(text),
                crs(code)
            );
        }
    }
}

#[cfg(feature = "geotiff")]
#[test]
fn custom_geotiff_keys_agree_with_their_epsg_code() {
    let codes =
        [[1024, 0, 1, 1], [2050, 0, 1, 6277], [3072, 0, 1, 32767], [3075, 0, 1, 1], [3076, 0, 1, 9001]];
    let reals = (0..).zip([3080, 3081, 3082, 3083, 3092]).map(|(at, key)| [key, 34736, 1, at]);
    let directory: Vec<u64> = [[1, 1, 0, 10]].into_iter().chain(codes).chain(reals).flatten().collect();
    let keys = super::GeoKeys::new(&directory, &[-2.0, 49.0, 4e5, -1e5, 0.999_601_271_7], b"");
    assert!(System::agree(&keys.system().unwrap().unwrap().crs.unwrap(), &crs("EPSG:27700")));
}

#[test]
fn units_come_from_the_code_or_the_text() {
    let units =
        |text: &str| text.parse::<System>().map(|system| (system.ground_unit.unwrap(), system.height_unit_m));
    let (foot, length) = (1200.0 / 3937.0, |metres| GroundUnit::Length { metres });
    assert_eq!(units("epsg:2263+6360").unwrap(), (length(foot), Some(foot)));
    assert_eq!(units(ESRI_FEET).unwrap(), (length(0.304_800_609_601_219_2), Some(1.0)));
    assert_eq!(units(ARC_INFO).unwrap(), (length(1.0), Some(foot)));
    assert_eq!(units("+proj=longlat +ellps=GRS80").unwrap(), (GroundUnit::Degree, None));
    assert_eq!(units(r#"LOCAL_CS["site",UNIT["foot",0.3048]]"#).unwrap(), (length(0.3048), None));
    assert!(
        ["EPSG:1", "EPSG:", "", "PROJCS[", &"A[".repeat(100_000)].iter().all(|text| units(text).is_err())
    );
    let vertical = |inside: &str| ESRI_FEET.replace(r#"UNIT["Meter""#, &format!(r#"{inside},UNIT["Meter""#));
    for (text, counts_depth) in [
        ("EPSG:32633+5715".into(), true),
        ("EPSG:32633+5714".into(), false),
        (vertical(r#"AXIS["depth (D)",down]"#), true),
        (vertical(r#"AXIS["Up",UP]"#), false),
        (vertical(r#"PARAMETER["Direction",-1.0]"#), true),
        (vertical(r#"PARAMETER["Direction",1.0]"#), false),
    ] {
        assert_eq!(text.parse::<System>().unwrap().counts_depth, counts_depth, "{text}");
    }
    assert!(crs("EPSG:4979").ellipsoidal_heights && !crs("EPSG:4326").ellipsoidal_heights);
    assert_eq!(
        ["Meters", "ftUS", "US survey feet", "Feet"].map(length_unit_m),
        [1.0, foot, foot, 0.3048].map(Some)
    );
}

#[test]
fn points_move_between_systems() {
    let [degrees, utm] = ["4326", "32631"].map(|code| Projection::new(&crs(code)).unwrap());
    // On the central meridian, the northing is 0.9996 of the arc from the equator.
    let moved = degrees.to(&utm, DVec2::new(3.0, 45.0)).unwrap();
    assert!(moved.abs_diff_eq(DVec2::new(5e5, 0.9996 * 4_984_944.378), 0.01), "{moved}");
    assert!(utm.to(&degrees, moved).unwrap().abs_diff_eq(DVec2::new(3.0, 45.0), 1e-9));
}

/// The places on the ground are those of GDAL 3.10.3.
#[test]
fn turned_axes_and_old_meridians_agree_with_gdal() {
    let esri = |datum: &str, meridian: &str, method: &str, parameters: &[(&str, f64)]| {
        let parameters: Vec<_> =
            parameters.iter().map(|(name, value)| format!(r#"PARAMETER["{name}",{value}]"#)).collect();
        format!(
            r#"PROJCS["P",GEOGCS["G",DATUM["{datum}"],PRIMEM["M",{meridian}]],PROJECTION["{method}"],{}]"#,
            parameters.join(",")
        )
    };
    let krovak = [
        ("Scale_Factor", 0.9999),
        ("Longitude_Of_Center", 24.833_333_333),
        ("Latitude_Of_Center", 49.5),
        ("X_Scale", -1.0),
        ("Y_Scale", 1.0),
        ("XY_Plane_Rotation", 90.0),
    ];
    let french = [
        ("False_Easting", 6e5),
        ("False_Northing", 22e5),
        ("Scale_Factor", 0.999_877_42),
        ("Latitude_Of_Origin", 46.8),
    ];
    let places = [
        ("5513".into(), [15.0, 50.0], [1058147.27, 703011.88]),
        ("2065".into(), [15.0, 50.0], [1058147.27, 703011.88]),
        ("31281".into(), [10.5, 47.0], [12698.73, 5206790.98]),
        ("31282".into(), [13.5, 47.5], [12613.02, 5262369.33]),
        (esri("D_S_JTSK", "0", "Krovak", &krovak), [15.0, 50.0], [-703011.88, -1058147.27]),
        (
            esri(
                "Nouvelle_Triangulation_Francaise_(Paris)",
                "2.33722917",
                "Lambert_Conformal_Conic",
                &french,
            ),
            [2.0, 47.0],
            [574407.68, 2222291.96],
        ),
        (
            esri(
                "Militar-Geographische_Institut_(Ferro)",
                "-17.6666666667",
                "Transverse_Mercator",
                &[("Central_Meridian", 28.0)],
            ),
            [10.5, 47.0],
            [12698.73, 5206790.98],
        ),
    ];
    for (text, degrees, ground) in places {
        let own = Projection::new(&crs(&text)).unwrap();
        let off_m = Projection::wgs84().to(&own, degrees.into()).unwrap().distance(ground.into());
        // EPSG has several shifts for these datums, which differ by metres.
        assert!(off_m < 12.0, "{text} is {off_m} m off");
    }
}
