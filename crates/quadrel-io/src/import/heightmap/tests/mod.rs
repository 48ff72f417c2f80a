mod formats;
mod fuzz;
mod gdal;
mod markers;
mod mosaic;
mod tiff;
mod units;

use std::path::Path;

use quadrel::Heightmap;
use quadrel::glam::DVec3;
use quadrel::terrain::{HeightSource, Window};

use super::{HeightmapFiles, ReadOptions, open};
use crate::import::fixtures::{Folder, Tiff, Value, png};

fn opened(path: &Path) -> HeightmapFiles {
    open(&[path], &ReadOptions::default()).unwrap()
}

fn read(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Heightmap, String> {
    let heights = open(paths, options).map_err(|error| error.to_string())?;
    Heightmap::read_from(&heights).map_err(|error| error.to_string())
}

/// The message for a file that must be refused, which names it.
#[track_caller]
fn refusal(path: &Path, options: &ReadOptions) -> String {
    let message = read(&[path], options).map(drop).unwrap_err();
    assert!(message.contains(&*path.file_stem().unwrap().to_string_lossy()), "{message}");
    message
}

/// Compares the whole grid, and seeded windows of it, with the height at each column and row.
#[track_caller]
fn assert_heights(source: &dyn HeightSource, size: [u32; 2], height: impl Fn(u32, u32) -> f64) {
    assert_eq!([source.frame().columns(), source.frame().rows()], size);
    let mut rng = fastrand::Rng::with_seed(1);
    let windows = (0..6).map(|_| {
        let [column, row] = size.map(|side| rng.u32(..side));
        Window { column, row, columns: rng.u32(1..=size[0] - column), rows: rng.u32(1..=size[1] - row) }
    });
    for window in windows.chain([Window::whole(source.frame())]) {
        let mut heights = vec![-1.0; window.samples() as usize];
        source.read(window, &mut heights).unwrap();
        assert!(!source.is_void(window) || heights.iter().all(|height| height.is_nan()));
        for (at, &got) in (0..).zip(&heights) {
            let (column, row) = (window.column + at % window.columns, window.row + at / window.columns);
            let wanted = height(column, row) as f32;
            let is_near = (got - wanted).abs() <= 2e-7 * wanted.abs();
            assert!(is_near || (got.is_nan() && wanted.is_nan()), "{got}, not {wanted}, at {column}, {row}");
        }
    }
}

#[track_caller]
fn assert_place(source: &dyn HeightSource, [column, row]: [u32; 2], ground: [f64; 2]) {
    let got = source.frame().grid_to_file(DVec3::new(column.into(), row.into(), 0.0)).truncate();
    assert!(got.abs_diff_eq(ground.into(), 1e-8), "{got}, not {ground:?}");
}

/// Whole numbers below 101, unlike their neighbours.
fn hills(column: u32, row: u32) -> f64 {
    f64::from((column * 7 + row * 13 + column * row) % 101)
}

/// [`hills`], row by row.
fn grid([columns, rows]: [u32; 2]) -> impl Iterator<Item = f64> {
    (0..rows).flat_map(move |row| (0..columns).map(move |column| hills(column, row)))
}

fn hilly(tiff: &Tiff) -> Vec<u8> {
    tiff.bytes(|column, row, _| hills(column, row))
}
