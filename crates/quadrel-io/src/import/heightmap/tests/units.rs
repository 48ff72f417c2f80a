use quadrel::glam::DVec2;
use quadrel::terrain::GroundUnit;

use super::formats::ASCII;
use super::*;

#[track_caller]
fn assert_units(heights: &HeightmapFiles, cell_m: [f64; 2], height_unit_m: f64, note: Option<&str>) {
    let frame = heights.frame();
    assert!(
        (frame.cell_size_m() / DVec2::from(cell_m)).abs_diff_eq(DVec2::ONE, 1e-3),
        "{}",
        frame.cell_size_m()
    );
    assert!((frame.placement().height_unit_m - height_unit_m).abs() < 1e-5);
    let notes = heights.notes();
    assert!(notes.len() == note.iter().len() && note.is_none_or(|note| notes[0].contains(note)), "{notes:?}");
}

#[test]
fn degrees_feet_and_mercator_give_true_sizes() {
    let folder = Folder::new();
    let open_tiff = |tiff: Tiff| opened(&folder.write("a.tif", hilly(&tiff)));
    let at = |corner, cell| Tiff::new([4, 4]).at(corner, cell);
    assert_units(&open_tiff(at([5e5, 4e6], 2.0).projected(32631)), [2.0; 2], 1.0, None);
    let degrees = open_tiff(at([10.0, 60.0], 1.0 / 3600.0).keys(&[(1024, 2), (2048, 4326)]));
    assert_units(&degrees, [15.5, 30.95], 1.0, Some("in metres"));
    assert_units(&open_tiff(at([1e6, 2e5], 10.0).projected(2263)), [3.048; 2], 0.3048, Some("in feet"));
    assert_units(&open_tiff(at([1e6, 2e5], 10.0).keys(&[(3072, 2263), (4099, 9001)])), [3.048; 2], 1.0, None);
    assert_units(
        &open_tiff(at([5e5, 4e6], 1.0).keys(&[(3072, 26915), (4096, 6360)])),
        [1.0; 2],
        0.3048,
        None,
    );
    let soundings = at([5e5, 4e6], 1.0).keys(&[(3072, 26915), (4096, 6358)]);
    assert_units(&open_tiff(soundings), [1.0; 2], 0.3048, Some("--z-scale -1"));
    let overridden = at([5e5, 4e6], 10.0).keys(&[(3072, 26915), (3076, 9002), (4099, 9002)]);
    assert_units(&open_tiff(overridden), [3.048; 2], 0.3048, None);
    // Latitude 60.
    assert_units(&open_tiff(at([0.0, 8_399_738.0], 10.0).projected(3857)), [5.0; 2], 1.0, Some("Mercator"));
}

#[test]
fn options_replace_what_the_file_says() {
    let folder = Folder::new();
    let path = folder.write("a.tif", hilly(&Tiff::new([4, 4]).at([1e6, 2e5], 10.0).projected(32631)));
    let options = ReadOptions { crs: "EPSG:2263".parse().ok(), z_unit_m: Some(1.0), ..Default::default() };
    assert_units(&open(&[&path], &options).unwrap(), [3.048; 2], 1.0, None);
    let options = ReadOptions { cell_size: Some(DVec2::new(3.0, 4.0)), ..Default::default() };
    let heights = open(&[&path], &options).unwrap();
    assert_units(&heights, [3.0, 4.0], 1.0, Some("replaces"));
    assert_place(&heights, [1, 0], [3.0, 12.0]);
    assert_eq!(heights.frame().placement().crs, None);
    assert!(
        refusal(&path, &ReadOptions { crs: "4326".parse().ok(), ..Default::default() }).contains("--crs")
    );
}

#[test]
fn a_system_on_the_earth_needs_a_place() {
    let folder = Folder::new();
    let path = folder.write("a.tif", hilly(&Tiff::new([4, 2])));
    let named = ReadOptions { crs: "EPSG:32631".parse().ok(), ..Default::default() };
    for options in [named.clone(), ReadOptions { cell_size: Some(DVec2::ONE), ..named.clone() }] {
        assert!(refusal(&path, &options).contains("--bounds"));
    }
    let bounds = Some(quadrel::Rect::new(DVec2::new(5e5, 4e6), DVec2::new(500_040.0, 4_000_010.0)));
    let heights = open(&[&path], &ReadOptions { bounds, ..named }).unwrap();
    assert_units(&heights, [10.0, 5.0], 1.0, None);
    assert_place(&heights, [0, 0], [500_005.0, 4_000_007.5]);
    assert!(open(&[&path], &ReadOptions { crs: "local".parse().ok(), ..Default::default() }).is_ok());
}

#[test]
fn a_missing_file_can_be_told_from_a_damaged_one() {
    let folder = Folder::new();
    let kind = |path: &Path| open(&[path], &ReadOptions::default()).unwrap_err().io_kind();
    assert_eq!(kind(&folder.0.path().join("gone.tif")), Some(std::io::ErrorKind::NotFound));
    assert_eq!(kind(&folder.write("bad.asc", "words")), None);
}

#[test]
fn a_grid_without_a_system_is_in_degrees_only_if_it_looks_so() {
    let folder = Folder::new();
    let cases = [(8.0, 47.0, 1.0 / 1200.0, true), (-70.0, -3.0, 1.0 / 60.0, true), (0.0, 0.0, 0.001, false)];
    for (x, y, cell, is_degrees) in
        cases.into_iter().chain([(8.0, 47.0, 0.5, false), (5e5, 4e6, 0.001, false)])
    {
        let text = ASCII.replace("100.5", &x.to_string()).replace("200", &y.to_string());
        let heights = opened(&folder.write("a.asc", text.replace("cellsize 2", &format!("cellsize {cell}"))));
        assert_eq!(
            heights.frame().placement().ground_unit == GroundUnit::Degree,
            is_degrees,
            "{x} {y} {cell}"
        );
        assert!(heights.notes()[0].contains("--crs"));
    }
}
