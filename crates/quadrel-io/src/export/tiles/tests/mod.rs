//! Each format is read back from its files and compared with the source.

mod decoder;
mod folder;
mod geoid;
#[cfg(feature = "gltf")]
mod gltf;
mod heightmaps;
mod quantized;

use std::fs;
use std::path::Path;

use quadrel::glam::{DAffine2, DVec2, DVec3};
use quadrel::landscape::Landscape;
use quadrel::terrain::Placement;
use quadrel::{Frame, Heightmap, Rect, Terrain};
use serde_json::Value;
use tempfile::TempDir;

use super::{Folder, Geoid, TileFormat, TileOptions, TileReport, write_tiles};
use crate::Result;
use crate::crs::{Projection, System};

/// A heightmap, and the way from the Earth to its grid.
struct Site {
    map: Heightmap,
    terrain: Terrain,
    systems: Option<[Projection; 2]>,
}

impl Site {
    /// The generated landscape, with its north-west sample at `corner`. Code 0 is a flat world.
    fn new(size: [u32; 2], code: u16, corner: [f64; 2], cell: f64) -> Self {
        Self::edited(size, code, corner, cell, |_, _, height| height)
    }

    fn edited(
        size: [u32; 2],
        code: u16,
        corner: [f64; 2],
        cell: f64,
        edit: impl Fn(u32, u32, f32) -> f32,
    ) -> Self {
        let ([columns, rows], system) = (size, (code != 0).then(|| System::from_epsg(code)));
        let local = Placement::local(DVec2::ONE, rows);
        let placement = Placement {
            grid_to_ground: DAffine2::from_scale_angle_translation(
                DVec2::new(cell, -cell),
                0.0,
                corner.into(),
            ),
            ground_unit: system.as_ref().map_or(local.ground_unit, |system| system.ground_unit.unwrap()),
            height_unit_m: if code == 2263 { 0.3048 } else { 1.0 },
            crs: system.and_then(|system| system.crs),
            ..local
        };
        let systems = placement.crs.as_ref().map(|crs| [Projection::wgs84(), Projection::new(crs).unwrap()]);
        let landscape = Landscape::new(columns, rows, 3).unwrap().heightmap();
        let heights =
            (0..).zip(landscape.heights()).map(|(at, &height)| edit(at % columns, at / columns, height));
        let map = Heightmap::new(Frame::new(columns, rows, placement).unwrap(), heights.collect()).unwrap();
        Self { terrain: Terrain::build(&map).unwrap(), map, systems: systems.filter(|_| code != 4326) }
    }

    fn export(&self, format: TileFormat, options: &TileOptions) -> Result<(TempDir, TileReport)> {
        let folder = tempfile::tempdir().unwrap();
        let report = write_tiles(&self.terrain, format, options, Folder::create(folder.path(), &[])?)?;
        Ok((folder, report))
    }

    /// Each valid sample in file coordinates, with its height in metres, and whether the samples up
    /// to one away are valid too.
    fn samples(&self) -> impl Iterator<Item = (DVec3, bool)> {
        let frame = self.map.frame();
        let (columns, rows) = (i64::from(frame.columns()), i64::from(frame.rows()));
        let height = move |x: i64, y: i64| {
            let is_inside = (0..columns).contains(&x) && (0..rows).contains(&y);
            is_inside
                .then(|| f64::from(self.map.heights()[(y * columns + x) as usize]))
                .filter(|z| z.is_finite())
        };
        (0..columns * rows).filter_map(move |at| {
            let (x, y) = (at % columns, at / columns);
            let grid = DVec3::new(x as f64, y as f64, height(x, y)? * frame.placement().height_unit_m);
            Some((
                frame.grid_to_file(grid),
                (0..9).all(|near| height(x + near % 3 - 1, y + near / 3 - 1).is_some()),
            ))
        })
    }

    /// Points of the surface in file coordinates, with heights in metres: the samples, and in each
    /// triangle beside a hole or the rim, the middles of its sides and a point close to a corner.
    fn surface(&self) -> Vec<DVec3> {
        let (frame, mut points) = (self.map.frame(), Vec::new());
        let (columns, rows) = (frame.columns(), frame.rows());
        let sample = |x: u32, y: u32| {
            let height = f64::from(self.map.heights()[(y * columns + x) as usize]);
            DVec3::new(x.into(), y.into(), height * frame.placement().height_unit_m)
        };
        for (x, y) in (0..rows - 1).flat_map(|y| (0..columns - 1).map(move |x| (x, y))) {
            let [a, b, c, d] = [sample(x, y), sample(x + 1, y), sample(x + 1, y + 1), sample(x, y + 1)];
            let is_valid = |x: u32, y: u32| x < columns && y < rows && sample(x, y).is_finite();
            if (0..16).all(|near| is_valid((x + near % 4).wrapping_sub(1), (y + near / 4).wrapping_sub(1))) {
                points.push(a);
                continue;
            }
            let halves = if (x + y) % 2 == 0 { [[a, b, c], [c, d, a]] } else { [[a, b, d], [b, c, d]] };
            for [p, q, r] in halves.into_iter().filter(|half| half.iter().all(|corner| corner.is_finite())) {
                points.extend([
                    p,
                    q,
                    r,
                    p.midpoint(q),
                    q.midpoint(r),
                    r.midpoint(p),
                    p.lerp(q.midpoint(r), 0.01),
                ]);
            }
        }
        points.into_iter().map(|grid| frame.grid_to_file(grid)).collect()
    }

    fn degrees(&self, ground: DVec2) -> DVec2 {
        self.systems.as_ref().map_or(ground, |[wgs84, own]| own.to(wgs84, ground).unwrap())
    }
}

fn within(max_error_m: f64) -> TileOptions<'static> {
    TileOptions { max_error_m: Some(max_error_m), geoid: Some(&Geoid::Ellipsoid), ..Default::default() }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

/// Triangles, filed by the squares that their bounds touch.
struct Sheet {
    bounds: Rect,
    squares: Vec<Vec<[DVec3; 3]>>,
}

impl Sheet {
    const SIDE: usize = 48;

    fn new(triangles: impl Iterator<Item = [DVec3; 3]> + Clone) -> Self {
        let bounds = Rect::around(triangles.clone().flatten().map(DVec3::truncate));
        let mut sheet = Self { bounds, squares: vec![Vec::new(); Self::SIDE * Self::SIDE] };
        for triangle in triangles {
            let Rect { min, max } = Rect::around(triangle.map(DVec3::truncate)).grown(1e-3);
            let ([west, south], [east, north]) = (sheet.square(min), sheet.square(max));
            for at in (south..=north).flat_map(|y| (west..=east).map(move |x| y * Self::SIDE + x)) {
                sheet.squares[at].push(triangle);
            }
        }
        sheet
    }

    fn square(&self, place: DVec2) -> [usize; 2] {
        let share = (place - self.bounds.min) / self.bounds.size();
        share.to_array().map(|share| ((share * Self::SIDE as f64) as usize).min(Self::SIDE - 1))
    }

    /// The farthest that a triangle lies above or below a point; `None` if none lies there.
    fn distance(&self, point: DVec3) -> Option<f64> {
        let [x, y] = self.square(point.truncate());
        let distance = |triangle: &[DVec3; 3]| {
            let [a, b, c] = triangle.map(|corner| (corner - point).truncate());
            let weights = DVec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b));
            let (area, heights) = (weights.element_sum(), DVec3::from(triangle.map(|corner| corner.z)));
            let is_under = area.abs() > 1e-2 && (weights / area).min_element() >= -1e-7;
            is_under.then(|| (weights.dot(heights) / area - point.z).abs())
        };
        self.squares[y * Self::SIDE + x].iter().filter_map(distance).reduce(f64::max)
    }
}

/// A hole of 40 x 30 samples, and one of a single sample.
fn with_holes(column: u32, row: u32, height: f32) -> f32 {
    let is_hole = ((60..100).contains(&column) && (50..80).contains(&row)) || (column, row) == (20, 30);
    if is_hole { f32::NAN } else { height }
}

#[test]
fn bad_options_are_refused() {
    let site = Site::new([20, 20], 0, [0.0, 0.0], 10.0);
    let refusal = |format, options: &TileOptions| site.export(format, options).unwrap_err().to_string();
    assert!(refusal(TileFormat::QuantizedMesh, &within(1.0)).contains("--crs"));
    for error in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(refusal(TileFormat::Tiles3d, &within(error)).contains("maximum error"));
    }
    assert!(refusal(TileFormat::Chunks { cells: 100, levels: 1 }, &within(1.0)).contains("power of two"));
    assert!(refusal(TileFormat::Chunks { cells: 64, levels: 0 }, &within(1.0)).contains("levels"));
    let dots =
        Site::edited([20, 20], 4326, [5.0, 5.0], 1e-3, |x, _, z| if x % 2 == 0 { z } else { f32::NAN });
    for format in
        [TileFormat::QuantizedMesh, TileFormat::Tiles3d, TileFormat::Chunks { cells: 16, levels: 1 }]
    {
        assert!(dots.export(format, &within(1.0)).unwrap_err().to_string().contains("no valid cell"));
    }
}

#[test]
fn only_the_default_error_gives_way_to_rounding() {
    let site =
        Site::edited([9, 9], 32631, [5e5, 4e6], 0.01, |x, y, _| if (x, y) == (4, 4) { 2e4 } else { 0.0 });
    let usual = TileOptions { max_error_m: None, ..within(0.0) };
    for format in
        [TileFormat::QuantizedMesh, TileFormat::Tiles3d, TileFormat::Chunks { cells: 16, levels: 1 }]
    {
        let (folder, report) = site.export(format, &usual).unwrap();
        assert!(report.error_m > 0.001 && report.notes[0].contains("so steeply"), "{report:?}");
        let list = fs::read_to_string(folder.path().join(".quadrel-files")).unwrap();
        let files = list.lines().filter(|line| line.contains(".glb ") || line.contains(".terrain "));
        assert_eq!(files.count(), report.tiles);
        let refusal = site.export(format, &within(0.001)).unwrap_err().to_string();
        assert!(refusal.contains("raise --max-error"), "{refusal}");
    }
}

#[test]
fn fine_cells_need_no_more_tiles_at_a_great_height() {
    for format in [TileFormat::QuantizedMesh, TileFormat::Tiles3d] {
        let [low, high] = [0.0, 7900.0].map(|base: f32| {
            let site = Site::edited([70, 60], 32645, [5e5, 3.1e6], 0.05, |_, _, z| base + z / 2000.0);
            site.export(format, &TileOptions { fill_m: Some(base.into()), ..within(0.002) }).unwrap().1.tiles
        });
        assert!(high <= 2 * low + 8, "{high} tiles against {low}");
    }
}

#[test]
fn text_in_the_page_stays_text() {
    let cesium_url = "</script><!-- \"{settings}\\/";
    let site = Site::new([20, 20], 0, [0.0, 0.0], 10.0);
    let (folder, _) = site
        .export(TileFormat::Tiles3d, &TileOptions { cesium_url: Some(cesium_url), ..within(1.0) })
        .unwrap();
    let page = fs::read_to_string(folder.path().join("index.html")).unwrap();
    let settings = page.split_once("application/json\">").unwrap().1.split_once('<').unwrap().0;
    assert_eq!(serde_json::from_str::<Value>(settings).unwrap()["cesium"], cesium_url);
}

#[test]
fn files_do_not_depend_on_threads_or_memory() {
    let site = Site::edited([300, 280], 32631, [680_000.0, 4_890_000.0], 10.0, with_holes);
    for format in [TileFormat::QuantizedMesh, TileFormat::Tiles3d] {
        let [one, many] = [(1, 4 << 20), (3, usize::MAX)].map(|(threads, memory_bytes)| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let (folder, _) =
                pool.install(|| site.export(format, &TileOptions { memory_bytes, ..within(2.0) })).unwrap();
            let list = fs::read_to_string(folder.path().join(".quadrel-files")).unwrap();
            let read = |line: &str| fs::read(folder.path().join(line.split_once(' ').unwrap().0)).unwrap();
            list.lines().map(read).collect::<Vec<_>>()
        });
        assert!(one.len() > 10 && one == many);
    }
}
