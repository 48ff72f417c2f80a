use super::super::geoid::Undulation;
use super::*;

fn around(west: f64, south: f64, east: f64, north: f64) -> Rect {
    Rect::new(DVec2::new(west, south), DVec2::new(east, north))
}

/// The test points that the NGA publishes with its program for interpolating EGM96.
#[test]
fn egm96_has_its_published_heights() {
    for (longitude, latitude, height) in
        [(269.779155, 38.628155, -31.628), (305.021114, -14.621217, -2.969), (102.448729, 46.874319, -43.575)]
    {
        for place in [longitude, longitude - 360.0].map(|longitude| DVec2::new(longitude, latitude)) {
            let found = Undulation::new(&Geoid::Egm96, Rect::new(place, place), 1.0).unwrap().at(place);
            assert!((found - height).abs() < 0.15, "{found} at {place}");
        }
    }
}

/// Nodes every ten degrees from the prime meridian, each holding its column plus 100 for a row.
fn write_grid(folder: &Path, columns: u32) -> Geoid {
    let rows: Vec<String> =
        (0..17).map(|y| (0..columns).map(|x| format!("{} ", x + 100 * y)).collect()).collect();
    let header = format!("ncols {columns}\nnrows 17\nxllcenter 0\nyllcenter -80\ncellsize 10\n");
    fs::write(folder.join("geoid.asc"), header + &rows.join("\n")).unwrap();
    let wgs84 = r#"GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["Degree",0.0174532925199433]]"#;
    fs::write(folder.join("geoid.prj"), wgs84).unwrap();
    Geoid::Grid(folder.join("geoid.asc"))
}

#[test]
fn a_grid_is_interpolated_and_wraps_round_the_world() {
    let folder = tempfile::tempdir().unwrap();
    let undulation =
        Undulation::new(&write_grid(folder.path(), 36), around(-25.0, 60.0, 15.0, 78.0), 1.0).unwrap();
    for (longitude, latitude, height) in [(12.0, 75.0, 51.2), (-20.0, 70.0, 134.0), (-5.0, 60.0, 217.5)] {
        assert!((undulation.at(DVec2::new(longitude, latitude)) - height).abs() < 1e-4);
    }
}

#[test]
fn a_grid_must_cover_the_terrain() {
    let folder = tempfile::tempdir().unwrap();
    let geoid = write_grid(folder.path(), 5);
    assert!(Undulation::new(&geoid, around(365.0, 0.0, 375.0, 5.0), 1.0).is_ok());
    let error = Undulation::new(&geoid, around(30.0, 0.0, 70.0, 5.0), 1.0).err().unwrap().to_string();
    assert!(error.contains("geoid.asc") && error.contains("does not cover"), "{error}");
}

#[test]
fn egm96_keeps_its_heights_where_rows_are_thinned() {
    let cap = Rect::new(DVec2::new(-180.0, 89.0), DVec2::new(180.0, 90.0));
    let geoid = Undulation::new(&Geoid::Egm96, cap, 1.0).unwrap();
    for place in [[-179.75, 89.0], [3.25, 89.25], [100.5, 89.75], [180.0, 90.0]] {
        let exact = egm96::egm96_compute_altitude_offset(place[1], place[0]);
        assert!((geoid.at(place.into()) - exact).abs() < 0.02, "at {place:?}");
    }
}
