use std::fs;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use quadrel::glam::{DAffine2, DVec3};
use quadrel::terrain::{Crs, GroundUnit, TileId};
use quadrel::{Ray, Terrain};

use super::*;
use crate::Statistics;

fn lossy(max_error: f64) -> BuildOptions<'static> {
    BuildOptions { max_error, ..BuildOptions::default() }
}

#[test]
fn every_size_comes_back_exactly() {
    for (columns, rows) in [(2, 2), (2, 700), (257, 257), (258, 3), (514, 513), (1100, 800), (4400, 5)] {
        let source = formula(columns, rows, holed);
        let file = build_temporary(&source, &BuildOptions::default()).unwrap();
        assert!(samples(&file.heights()).unwrap() == samples(&source).unwrap(), "{columns} x {rows}");
        assert_eq!(verify_against(&file, &source).unwrap().largest_difference, Some(0.0));
        let (stated, counted) = (file.statistics(), Statistics::of(&source).unwrap());
        assert_eq!((stated.range, stated.holes), (counted.range, counted.holes));
        assert!((stated.mean.unwrap() - counted.mean.unwrap()).abs() < 1e-9);
    }
}

#[test]
fn any_window_of_a_file_can_be_read() {
    let heights = build_temporary(&formula(1025, 770, holed), &BuildOptions::default()).unwrap().heights();
    let mut rng = Rng::with_seed(1);
    for _ in 0..60 {
        let mut span = |side: u32| {
            let mut end = || if rng.bool() { rng.u32(..side) } else { rng.u32(..=(side - 1) / 256) * 256 };
            let (a, b) = (end(), end());
            (a.min(b), a.abs_diff(b) + 1)
        };
        let ((column, columns), (row, rows)) = (span(1025), span(770));
        let (window, mut read) =
            (Window { column, row, columns, rows }, vec![1e9; (columns * rows) as usize]);
        heights.read(window, &mut read).unwrap();
        for (at, height) in (0..).zip(&read) {
            let wanted = holed(column + at % columns, row + at / columns);
            assert!(*height == wanted || height.is_nan() && wanted.is_nan(), "{window:?}");
        }
        assert!(!heights.is_void(window) || read.iter().all(|height| height.is_nan()));
    }
    assert!(heights.is_void(Window { column: 512, row: 256, columns: 257, rows: 257 }));
}

#[test]
fn queries_answer_as_they_do_in_memory() {
    let source = formula(1100, 800, holed);
    let file = build_temporary(&source, &BuildOptions::default()).unwrap();
    let (stored, built) = (Terrain::open(Arc::new(file), 4 << 20).unwrap(), Terrain::build(&source).unwrap());
    assert_eq!(stored.bounds(), built.bounds());
    let mut rng = Rng::with_seed(2);
    for _ in 0..200 {
        let mut point = || DVec3::new(rng.f64() * 11e3, rng.f64() * 8e3, rng.f64() * 600.0 - 100.0);
        let (from, to) = (point(), point());
        assert_eq!(stored.height_at(from.truncate()).unwrap(), built.height_at(from.truncate()).unwrap());
        let ray = Ray::new(from, to - from);
        assert_eq!(stored.first_hit(&ray).unwrap(), built.first_hit(&ray).unwrap());
    }
}

#[test]
fn threads_and_memory_change_no_byte() {
    // Wider than a page of the index, with a void stretch.
    let source =
        formula(4700, 600, |column, row| if column / 1200 == 2 { f32::NAN } else { holed(column, row) });
    let imagery = Stripes { finest_level: 9, east: 1500 };
    for max_error in [0.0, 0.3] {
        let [first, others @ ..] =
            [(1, 1 << 30), (5, 1 << 30), (3, 24 << 20), (2, 1 << 20)].map(|(threads, memory_bytes)| {
                let options = BuildOptions { memory_bytes, imagery: Some(&imagery), ..lossy(max_error) };
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                pool.install(|| bytes_of(&source, &options))
            });
        assert!(others.iter().all(|other| *other == first));
        verify_against(&open(&first).unwrap(), &source).unwrap();
    }
}

#[test]
fn a_lossy_file_keeps_its_bound_and_states_it() {
    // Some heights are too large for the smaller errors to be told from zero.
    let source = formula(600, 300, |column, row| holed(column, row) * if row > 280 { 1e6 } else { 1.0 });
    let wanted = Heightmap::read_from(&source).unwrap();
    let mut sizes = Vec::new();
    for max_error in [1e-300, 1e-7, 1e-3, 0.05, 3.0, 1e300] {
        let file = build_temporary(&source, &lossy(max_error)).unwrap();
        assert_eq!(file.source_error(), max_error);
        for (&stored, &wanted) in
            Heightmap::read_from(&file.heights()).unwrap().heights().iter().zip(wanted.heights())
        {
            let is_near = (f64::from(stored) - f64::from(wanted)).abs() <= max_error;
            assert!(is_near || stored.is_nan() && wanted.is_nan(), "{stored} for {wanted} at {max_error}");
        }
        verify_against(&file, &source).unwrap();
        sizes.push(file.bytes());
    }
    assert!(sizes[1..].is_sorted_by(|a, b| a > b), "{sizes:?}");
    for max_error in [-1.0, f64::NAN, f64::INFINITY] {
        assert_refused(build_temporary(&source, &lossy(max_error)), "finite and not negative");
    }
}

#[test]
fn an_error_finer_than_the_heights_makes_no_larger_file() {
    let source = formula(600, 600, |column, row| if row < 300 { 0.0 } else { hills(column, row) });
    let exact = build_temporary(&source, &BuildOptions::default()).unwrap();
    for max_error in [0.001, 0.07, 0.5] {
        assert_eq!(
            build_temporary(&source, &lossy(max_error)).unwrap().bytes(),
            exact.bytes(),
            "{max_error}"
        );
    }
}

#[test]
fn a_rebuilt_file_counts_the_error_of_the_first() {
    let source = formula(300, 300, holed);
    let first = build_temporary(&source, &lossy(0.25)).unwrap();
    let second = build_temporary(&first.heights(), &lossy(0.5)).unwrap();
    assert_eq!(second.source_error(), 0.75);
    assert!(verify_against(&second, &source).unwrap().largest_difference.unwrap() > 0.5);
}

#[test]
fn the_frame_is_kept() {
    let crs = Crs { name: "Zürich".into(), proj: Some("+proj=longlat".into()), ellipsoidal_heights: true };
    let placement = Placement {
        grid_to_ground: DAffine2::from_cols_array(&[1e-3, 1e-4, 2e-4, -1e-3, 8.5, 47.4]),
        ground_unit: GroundUnit::Degree,
        height_unit_m: 0.3048,
        earth_radius_m: Some(Placement::EARTH_RADIUS_M),
        crs: Some(crs),
    };
    let source = Formula { frame: Frame::new(9, 7, placement).unwrap(), height: hills };
    let file = build_temporary(&source, &BuildOptions::default()).unwrap();
    assert_eq!(file.frame(), source.frame());
    assert_refused(verify_against(&file, &formula(9, 7, hills)), "its first sample at 8.5, 47.4");
    assert_refused(verify_against(&file, &formula(9, 8, hills)), "9 x 7 samples, and the source 9 x 8");
}

/// Two small islands in the largest grid that there can be.
struct Islands {
    frame: Frame,
    samples_read: AtomicU64,
}

impl Islands {
    const CORNERS: [[u32; 2]; 2] = [[4000, 65_400], [Frame::MAX_SIDE - 300, Frame::MAX_SIDE - 300]];
}

impl HeightSource for Islands {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> quadrel::Result<()> {
        self.samples_read.fetch_add(window.samples(), Ordering::Relaxed);
        let height = |column, row| {
            let is_land = !self.is_void(Window { column, row, columns: 1, rows: 1 });
            if is_land { hills(column, row) } else { f32::NAN }
        };
        Formula { frame: self.frame.clone(), height }.read(window, heights)
    }

    fn is_void(&self, window: Window) -> bool {
        let meets = |start: u32, len: u32, island: u32| start < island + 300 && island < start + len;
        !Self::CORNERS
            .iter()
            .any(|&[x, y]| meets(window.column, window.columns, x) && meets(window.row, window.rows, y))
    }
}

#[test]
fn empty_regions_cost_almost_nothing() {
    let frame = formula(Frame::MAX_SIDE, Frame::MAX_SIDE, hills).frame;
    let source = Islands { frame, samples_read: AtomicU64::new(0) };
    let file = build_temporary(&source, &BuildOptions::default()).unwrap();
    assert!(source.samples_read.load(Ordering::Relaxed) < 2_000_000);
    assert!(file.bytes() < 150_000, "{}", file.bytes());
    assert_eq!(file.statistics().holes, (1 << 48) - 2 * 300 * 300);
    assert_eq!(verify_against(&file, &source).unwrap().tiles, 8);
    let [column, row] = Islands::CORNERS[1].map(|start| start + 299);
    let mut heights = tile::blank();
    file.read_tile(TileId { column: column / 256, row: row / 256 }, &mut heights).unwrap();
    assert_eq!(heights[255][255], hills(column, row));
}

#[test]
fn grids_without_a_surface_are_stored_too() {
    let void = build_temporary(&formula(900, 600, |_, _| f32::INFINITY), &lossy(1.0)).unwrap();
    assert_eq!(void.statistics(), Statistics { range: None, mean: None, holes: 540_000 });
    assert_eq!(void.verify(&VerifyOptions::default()).unwrap().tiles, 0);
    let dots = formula(900, 600, |column, row| if column % 2 + row % 2 == 0 { 5.0 } else { f32::NAN });
    for memory_bytes in [1, 1 << 30] {
        let file = build_temporary(&dots, &BuildOptions { memory_bytes, ..BuildOptions::default() }).unwrap();
        assert_eq!(verify_against(&file, &dots).unwrap().coarse_nodes, 0);
    }
}

#[test]
fn imagery_comes_back_at_every_level_where_there_is_terrain() {
    let source = formula(700, 100, |column, row| if column > 500 { f32::NAN } else { hills(column, row) });
    let imagery = Stripes { finest_level: 7, east: 600 };
    let file = build_temporary(&source, &BuildOptions { imagery: Some(&imagery), ..BuildOptions::default() })
        .unwrap();
    let stored = file.imagery().unwrap();
    assert_eq!(stored.finest_level(), 7);
    let mut count = 0;
    for level in 7..=10 {
        for node in (0..1024 >> level).map(|column| NodeId { level, column, row: 0 }) {
            let wanted = imagery.patch(node).unwrap().filter(|_| node.origin()[0] < 512);
            count += u64::from(wanted.is_some());
            assert!(stored.patch(node).unwrap() == wanted, "{node}");
        }
    }
    assert_eq!(file.verify(&VerifyOptions::default()).unwrap().image_patches, count);
}

#[test]
fn progress_rises_to_one_in_each_stage() {
    let heard = Mutex::new(Vec::new());
    let progress = |stage, done| heard.lock().unwrap().push((stage, done));
    let options = BuildOptions { memory_bytes: 1, progress: &progress, ..BuildOptions::default() };
    build_temporary(&formula(9000, 3, hills), &options).unwrap();
    for stage in heard.lock().unwrap().chunk_by(|a, b| a.0 == b.0) {
        assert!(
            stage.len() > 2 && stage.is_sorted_by_key(|step| step.1) && stage[stage.len() - 1].1 == 1.0,
            "{stage:?}"
        );
    }
}

struct Failing(Frame);

impl HeightSource for Failing {
    fn frame(&self) -> &Frame {
        &self.0
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> quadrel::Result<()> {
        heights.fill(1.0);
        if window.row < 512 {
            Ok(())
        } else {
            Err(quadrel::Error::Invalid(format!("row {} is lost", window.row)))
        }
    }
}

#[test]
fn a_failed_build_leaves_the_previous_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (path, source) = (folder.path().join("world.qdl"), formula(600, 2000, hills));
    build(&formula(20, 20, hills), &path, &BuildOptions::default()).unwrap();
    let before = fs::read(&path).unwrap();
    assert_refused(build(&Failing(source.frame.clone()), &path, &BuildOptions::default()), "row 512 is lost");
    let panicking = formula(600, 2000, |_, row| if row == 900 { panic!("a careless source") } else { 0.0 });
    assert!(std::panic::catch_unwind(|| build(&panicking, &path, &BuildOptions::default()).is_ok()).is_err());
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_write_that_fails_is_an_error_that_names_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = store::Writer::new("world.qdl".as_ref(), fs::File::open(file.path()).unwrap());
    assert_refused(build::write(&formula(20, 20, hills), writer, &BuildOptions::default()), "world.qdl: ");
}
