use std::path::PathBuf;

use super::*;

/// A part of [`hills`] with 2 m cells.
fn part(folder: &Folder, name: &str, [left, top]: [u32; 2], size: [u32; 2]) -> PathBuf {
    let corner = [5e5 + 2.0 * f64::from(left), 4e6 - 2.0 * f64::from(top)];
    let tiff = Tiff { compression: 8, ..Tiff::new(size).at(corner, 2.0).projected(32631) };
    folder.write(name, tiff.bytes(|column, row, _| hills(left + column, top + row)))
}

#[test]
fn abutting_and_overlapping_files_join_in_any_order() {
    let folder = Folder::new();
    let mut paths = vec![
        part(&folder, "d.tif", [0, 0], [10, 12]),
        part(&folder, "c.tif", [10, 0], [11, 13]),
        part(&folder, "deeper/b.tif", [0, 9], [13, 11]),
        part(&folder, "a.tif", [13, 19], [8, 1]),
    ];
    folder.write("readme.txt", "words");
    folder.write("preview.png", "not even a picture");
    folder.write("._a.tif", "a twin from macOS");
    let check = |heights: HeightmapFiles| {
        assert_heights(&heights, [21, 20], |x, y| {
            if x >= 13 && (13..19).contains(&y) { f64::NAN } else { hills(x, y) }
        });
        assert_place(&heights, [0, 0], [500_001.0, 3_999_999.0]);
        assert!(heights.is_void(Window { column: 13, row: 13, columns: 8, rows: 6 }));
        assert_eq!(heights.files().len(), 4);
    };
    check(opened(folder.0.path()));
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..4 {
        rng.shuffle(&mut paths);
        check(open(&paths, &ReadOptions::default()).unwrap());
    }
}

#[test]
fn the_finer_file_wins_and_coarse_ones_join_without_a_seam() {
    let folder = Folder::new();
    let plane = |x: f64, y: f64| 3.0 * x + 5.0 * y;
    for left in [0.0, 24.0] {
        let coarse = Tiff::new([6, 10]).at([left, 0.0], 4.0);
        let height = |x: u32, y: u32, _| plane(left + 4.0 * f64::from(x) + 2.0, 4.0 * f64::from(y) + 2.0);
        folder.write(&format!("coarse{left}.tif"), coarse.bytes(height));
    }
    let fine = Tiff::new([5, 5]).at([10.0, -10.0], 1.0).nodata("0");
    folder.write("fine.tif", fine.bytes(|column, _, _| if column == 2 { 0.0 } else { 1000.0 }));
    let heights = opened(folder.0.path());
    assert_heights(&heights, [48, 40], |column, row| match (column, row) {
        (10 | 11 | 13 | 14, 10..15) => 1000.0,
        // The outer half cell is level.
        _ => plane((f64::from(column) + 0.5).clamp(2.0, 46.0), (f64::from(row) + 0.5).clamp(2.0, 38.0)),
    });
    assert_eq!(heights.notes().len(), 2, "one on metres and one on interpolation: {:?}", heights.notes());
}

#[test]
fn a_slope_runs_on_where_two_lattices_abut() {
    let folder = Folder::new();
    let plane = |x: f64, y: f64| 3.0 * x + 5.0 * y;
    for (left, size, cell) in [(0.0, [24, 40], 1.0), (24.0, [3, 5], 8.0), (48.0, [6, 10], 4.0)] {
        let height =
            |x: u32, y: u32, _| plane(left + cell * (f64::from(x) + 0.5), cell * (f64::from(y) + 0.5));
        folder.write(&format!("{left}.tif"), Tiff::new(size).at([left, 0.0], cell).bytes(height));
    }
    let map = read(&[folder.0.path()], &ReadOptions::default()).unwrap();
    for (column, row) in (12..28).flat_map(|row| (0..70).map(move |column| (column, row))) {
        let wanted = plane(column as f64 + 0.5, row as f64 + 0.5) as f32;
        assert!((map.heights()[row * 72 + column] - wanted).abs() < 1e-3, "at {column}, {row}");
    }
}

#[test]
fn files_in_degrees_meet_however_they_count_longitude() {
    // The west edges of two files that are 4 degrees wide, and that of their mosaic.
    for (west, east, joined) in
        [(176.0, -180.0, 176.0), (356.0, 0.0, -4.0), (-104.0, 260.0, -104.0), (200.0, 204.0, 200.0)]
    {
        let folder = Folder::new();
        for (left, edge) in [(0, west), (4, east)] {
            let tiff = Tiff::new([4, 4]).at([edge, 10.0], 1.0).keys(&[(1024, 2), (2048, 4326)]);
            folder.write(&format!("{left}.tif"), tiff.bytes(|column, row, _| hills(left + column, row)));
        }
        let heights = opened(folder.0.path());
        assert_heights(&heights, [8, 4], hills);
        assert_place(&heights, [0, 0], [joined + 0.5, 9.5]);
    }
    let folder = Folder::new();
    for name in ["S17E179.hgt", "S17W180.hgt"] {
        folder.write(name, super::formats::srtm(11));
    }
    assert_eq!(opened(folder.0.path()).frame().columns(), 21);
}

#[test]
fn more_files_than_handles_are_read() {
    let folder = Folder::new();
    for index in 0..1200 {
        part(&folder, &format!("{index}.tif"), [index % 40 * 2, index / 40 * 2], [2, 2]);
    }
    let heights = opened(folder.0.path());
    assert_heights(&heights, [80, 60], hills);
    if let Ok(handles) = std::fs::read_dir("/proc/self/fd") {
        let targets = handles.filter_map(|handle| handle.ok()?.path().read_link().ok());
        assert!(targets.filter(|target| target.starts_with(folder.0.path())).count() <= 64);
    }
}

#[test]
fn files_that_do_not_belong_together_are_refused_by_name() {
    let folder = Folder::new();
    let first = part(&folder, "a.tif", [0, 0], [4, 4]);
    let beside = || Tiff::new([4, 4]).at([500_008.0, 4e6], 2.0);
    let cases = [
        (beside().projected(32632), "EPSG:32632, but"),
        (beside(), "no named coordinate system"),
        (beside().keys(&[(3072, 32631), (4099, 9002)]), "0.3048 m"),
        (Tiff::new([4, 4]).projected(32631), "no georeference"),
        (beside().at([1e9, 4e6], 0.5).projected(32631), "a side has at most"),
        (beside().at([5e5, 4e6], 1e6).projected(32631), "500000 times as wide"),
    ];
    for (tiff, words) in cases {
        let message =
            read(&[&first, &folder.write("b.tif", hilly(&tiff))], &ReadOptions::default()).unwrap_err();
        assert!(message.contains("b.tif") && message.contains(words), "{message}");
    }
    let named = ReadOptions { crs: "EPSG:32631".parse().ok(), ..Default::default() };
    assert_eq!(
        read(&[&first, &folder.write("b.tif", hilly(&beside()))], &named).unwrap().frame().columns(),
        8
    );
    assert!(refusal(Folder::new().0.path(), &named).contains("no heightmap"));
}

#[test]
fn a_download_s_masks_do_not_pass_for_its_heights() {
    let folder = Folder::new();
    let dem = part(&folder, "DEM/a_DEM.tif", [0, 0], [4, 4]);
    let over = |size, cell| Tiff::new(size).at([5e5, 4e6], cell).projected(32631);
    let shade = Tiff { sample: crate::import::raster::Sample::U8, ..over([8, 8], 1.0) };
    let shade = folder.write("AUXFILES/a_shade.tif", shade.bytes(|_, _, _| 180.0));
    let check = |heights: HeightmapFiles, words: &str| {
        assert_heights(&heights, [4, 4], hills);
        assert!(heights.notes().iter().any(|note| note.contains(words)), "{:?}", heights.notes());
    };
    check(opened(folder.0.path()), "a_shade.tif");
    folder.write("AUXFILES/a_HEM.tif", over([4, 4], 2.0).bytes(|_, _, _| 0.5));
    check(opened(folder.0.path()), "a_HEM.tif (by");

    let named = open(&[dem, shade], &ReadOptions::default()).unwrap();
    assert_heights(&named, [8, 8], |_, _| 180.0);
    assert!(named.notes().iter().any(|note| note.contains("a_DEM.tif (by")));
}

#[test]
fn equal_cells_may_lie_far_apart() {
    let folder = Folder::new();
    part(&folder, "a.tif", [0, 0], [4, 4]);
    let far = Tiff::new([4, 4]).at([45e5, 0.0], 2.0).projected(32631);
    folder.write("b.tif", hilly(&far));
    assert_eq!(opened(folder.0.path()).frame().rows(), 2_000_004);
}

#[test]
fn an_inset_across_the_seam_of_a_world_shows_on_both_sides() {
    for (west, inset) in [(0.0, -20.0), (0.0, 340.0), (-180.0, 160.0)] {
        let folder = Folder::new();
        let tiff = |size, at, cell| Tiff::new(size).at(at, cell).keys(&[(1024, 2), (2048, 4326)]);
        folder.write("world.tif", tiff([18, 2], [west, 40.0], 20.0).bytes(|_, _, _| 100.0));
        folder.write("inset.tif", tiff([6, 4], [inset, 40.0], 10.0).bytes(|_, _, _| 900.0));
        let heights = opened(folder.0.path());
        assert_place(&heights, [0, 0], [west + 5.0, 35.0]);
        assert_heights(&heights, [36, 4], |column, _| if (4..34).contains(&column) { 100.0 } else { 900.0 });
        assert_eq!(heights.files().len(), 2);
    }
}
