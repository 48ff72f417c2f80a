use png::ColorType;

use super::super::Encoding;
use super::*;
use crate::import::raster::Sample;

const SIZE: [u32; 2] = [700, 600];

/// A round lake far from the file's start, and a lone sample.
fn is_hole(column: u32, row: u32) -> bool {
    column.abs_diff(500).pow(2) + row.abs_diff(520).pow(2) < 2500 || (column, row) == (0, 599)
}

#[test]
fn an_undeclared_marker_at_the_foot_of_cliffs_is_a_hole() {
    let folder = Folder::new();
    let cases = [
        (Sample::F32, -9999.0, 0.0),
        (Sample::F64, -3.4e38, 0.0),
        (Sample::F32, 1e20, 0.0),
        (Sample::I16, -32768.0, 0.0),
        (Sample::I16, -32767.0, -6000.0),
        (Sample::I32, -2_147_483_648.0, 0.0),
        // A survey of a trench.
        (Sample::I16, -9999.0, -8500.0),
    ];
    for (sample, marker, base) in cases {
        let tiff = Tiff { sample, block: [256, 256], compression: 8, ..Tiff::new(SIZE) };
        let stored = |x, y| if is_hole(x, y) { marker } else { base + hills(x, y) };
        let path = folder.write("a.tif", tiff.bytes(|x, y, _| stored(x, y)));
        let scaled = ReadOptions { z_scale: -0.5, z_offset: 8.0, ..Default::default() };
        assert_heights(&open(&[&path], &scaled).unwrap(), SIZE, |x, y| {
            if is_hole(x, y) { f64::NAN } else { 8.0 - stored(x, y) / 2.0 }
        });
        if marker.abs() < 1e20 {
            let literal = ReadOptions { find_holes: false, ..Default::default() };
            assert_heights(&open(&[&path], &literal).unwrap(), SIZE, stored);
        }
    }
    let empty = folder.write("empty.tif", Tiff::new([9, 9]).nodata("0").bytes(|_, _, _| -9999.0));
    assert_heights(&opened(&empty), [9, 9], |_, _| f64::NAN);
}

#[test]
fn ground_that_reaches_a_marker_keeps_it() {
    let folder = Folder::new();
    let from_middle = |x: u32, y: u32| f64::from(x.abs_diff(30).max(y.abs_diff(30)));
    let cases: [&dyn Fn(u32, u32) -> f64; 4] = [
        // A steep trench wall, a trench whose level floor lies at the value, and a pit that just does.
        &|x, _| -9999.0 + 700.0 * (f64::from(x) - 20.0),
        &|x, y| -9999.0 + (from_middle(x, y) - 9.0).max(0.0),
        &|x, y| -9999.0 + 400.0 * from_middle(x, y),
        // A painted heightmap that uses all of its range.
        &|x, y| -32768.0 + 1500.0 * (from_middle(x, y) - 4.0).max(0.0),
    ];
    for height in cases {
        let tiff = Tiff { sample: Sample::I16, ..Tiff::new([60, 60]).at([5e5, 4e6], 2.0).projected(32654) };
        assert_heights(&opened(&folder.write("a.tif", tiff.bytes(|x, y, _| height(x, y)))), [60, 60], height);
    }
}

#[test]
fn black_is_a_hole_in_a_colour_encoding() {
    let folder = Folder::new();
    let path =
        folder.write("a.png", png([2, 2], ColorType::Rgb, &[0, 0, 0, 128, 9, 0, 128, 9, 0, 128, 9, 0]));
    let options = ReadOptions { encoding: Some(Encoding::Terrarium), ..Default::default() };
    assert_heights(
        &open(&[&path], &options).unwrap(),
        [2, 2],
        |x, y| if x + y == 0 { f64::NAN } else { 9.0 },
    );
}

#[test]
fn markers_side_by_side_are_holes_and_each_verdict_is_told_once() {
    let folder = Folder::new();
    let stored = |x: u32, y| [-32768.0, -9999.0].get(x as usize / 5).copied().unwrap_or(hills(x, y));
    let strips = opened(&folder.write("a.tif", Tiff::new([30, 30]).bytes(|x, y, _| stored(x, y))));
    assert_heights(&strips, [30, 30], |x, y| if x < 10 { f64::NAN } else { hills(x, y) });
    let notes = strips.take_reading_notes();
    assert!(notes.len() == 2 && notes.iter().all(|note| note.contains("--nodata none")), "{notes:?}");
    assert!(strips.take_reading_notes().is_empty());

    let ramp = |x: u32, _| f64::from(x) - 32768.0;
    let ground = opened(&folder.write("b.tif", Tiff::new([30, 30]).bytes(|x, y, _| ramp(x, y))));
    assert_heights(&ground, [30, 30], ramp);
    assert!(ground.take_reading_notes().iter().any(|note| note.contains("--nodata -32768 makes")));
}
