use std::collections::{BTreeMap, HashMap};

use quadrel::glam::Vec3Swizzles;

use super::super::earth::{RADII_M, earth_centred, east_north_up, near};
use super::decoder::{Decoded, EDGE, decode};
use super::*;

struct Tile {
    vertices: Vec<DVec3>,
    normals: Vec<DVec3>,
    sides: [Vec<usize>; 4],
    height_step_m: f64,
    sheet: Sheet,
}

/// Decodes a tile, and checks all that can be told from it alone.
fn checked(bytes: &[u8], [level, x, y]: [u32; 3]) -> Tile {
    let Decoded { sphere: (centre, radius), horizon, height_step_m, vertices, triangles, sides, normals } =
        decode(bytes);
    let area: f64 = triangles.iter().map(|&[a, b, c]| (b - a).cross(c - a).z).sum();
    assert_eq!(area, 2.0 * EDGE * EDGE, "{level}/{x}/{y} is not covered once");
    for (listed, (axis, at)) in sides.iter().zip([(0, 0.0), (1, 0.0), (0, EDGE), (1, EDGE)]) {
        assert!(listed.iter().all(|&vertex| vertices[vertex][axis] == at));
        assert_eq!(listed.len(), vertices.iter().filter(|vertex| vertex[axis] == at).count());
    }
    for (vertex, normal) in vertices.iter().zip(&normals) {
        let turns = (vertex.xy() / EDGE + DVec2::new(x.into(), y.into())) / f64::from(1 << level);
        let place = (turns * 180.0 - DVec2::new(180.0, 90.0)).extend(vertex.z);
        assert!(earth_centred(place).distance(centre) <= radius);
        assert!(normal.dot(east_north_up(place).z_axis) > -0.02);
        // All from where the vertex is seen, the horizon point is seen too.
        let beyond = |point: DVec3| point.length().max(1.0).recip().acos();
        let scaled = earth_centred(place) / RADII_M;
        assert!(level == 0 || scaled.angle_between(horizon) + beyond(scaled) <= beyond(horizon) + 1e-7);
    }
    let sheet = Sheet::new(triangles.iter().copied());
    Tile { vertices, normals, sides, height_step_m, sheet }
}

struct Globe(BTreeMap<[u32; 3], Tile>);

impl Globe {
    /// Exports and reads back, and checks that the tiles are all listed and have no seams.
    fn new(site: &Site, options: &TileOptions) -> (Self, TileReport) {
        let (folder, report) = site.export(TileFormat::QuantizedMesh, options).unwrap();
        let mut tiles = BTreeMap::new();
        for (level, ranges) in
            (0..).zip(read_json(&folder.path().join("layer.json"))["available"].as_array().unwrap())
        {
            for range in ranges.as_array().unwrap() {
                let [west, east, south, north] =
                    ["startX", "endX", "startY", "endY"].map(|key| range[key].as_u64().unwrap() as u32);
                for (x, y) in (west..=east).flat_map(|x| (south..=north).map(move |y| (x, y))) {
                    assert!(level == 0 || tiles.contains_key(&[level - 1, x / 2, y / 2]));
                    let bytes = fs::read(folder.path().join(format!("{level}/{x}/{y}.terrain"))).unwrap();
                    assert!(tiles.insert([level, x, y], checked(&bytes, [level, x, y])).is_none());
                }
            }
        }
        assert!(
            tiles.contains_key(&[0, 0, 0]) && tiles.contains_key(&[0, 1, 0]) && tiles.len() == report.tiles
        );
        for (&[level, x, y], tile) in &tiles {
            for (axis, beside) in [[level, (x + 1) % (2 << level), y], [level, x, y + 1]].iter().enumerate() {
                let Some(other) = tiles.get(beside) else { continue };
                let (ours, theirs) = (&tile.sides[axis + 2], &other.sides[axis]);
                assert_eq!(ours.len(), theirs.len(), "{level}/{x}/{y} and {beside:?}");
                for (&a, &b) in ours.iter().zip(theirs) {
                    let gap = (tile.vertices[a] - other.vertices[b]).abs();
                    let allowed = (tile.height_step_m + other.height_step_m) / 2.0 + 1e-6;
                    assert!(
                        gap[1 - axis] == 0.0 && gap.z <= allowed,
                        "{gap} at {level}/{x}/{y} and {beside:?}"
                    );
                    assert!(tile.normals[a].dot(other.normals[b]) > 0.999, "{level}/{x}/{y} and {beside:?}");
                }
            }
        }
        (Self(tiles), report)
    }

    /// From a point to the finest tile there.
    fn distance(&self, place: DVec3) -> f64 {
        let turns = (near(place.xy(), 0.0) + DVec2::new(180.0, 90.0)) / 180.0;
        let turns = turns.clamp(DVec2::ZERO, DVec2::new(2.0, 1.0).map(f64::next_down));
        let in_level = |level: u32| {
            let tiles = turns * f64::from(1 << level);
            let tile = self.0.get(&[level, tiles.x as u32, tiles.y as u32])?;
            Some(tile.sheet.distance((tiles.fract() * EDGE).extend(place.z)).expect("tiles are covered"))
        };
        (0..=self.0.last_key_value().unwrap().0[0]).rev().find_map(in_level).unwrap()
    }
}

/// Checks the error all over the surface, and at some more of its points.
fn check_with(site: &Site, max_error_m: f64, more: impl IntoIterator<Item = DVec3>) -> Globe {
    let (globe, report) = Globe::new(site, &within(max_error_m));
    assert!(report.error_m <= max_error_m);
    let mut worst = 0_f64;
    for point in site.surface().into_iter().chain(more) {
        let error = globe.distance(site.degrees(point.xy()).extend(point.z));
        assert!(error <= report.error_m, "{error} m of {} at {point}", report.error_m);
        worst = worst.max(error);
    }
    assert!(worst > 0.0);
    globe
}

fn check(site: &Site, max_error_m: f64) -> Globe {
    check_with(site, max_error_m, [])
}

#[test]
fn geographic_grids_keep_their_error() {
    check(&Site::new([330, 270], 4326, [6.1234, 44.4321], 1e-4), 0.5);
    // Rows and columns on the borders of tiles, inside the grid and at its rim.
    check(&Site::new([129, 129], 4326, [0.0, 0.0625], 1.0 / 1024.0), 3.0);
    check(&Site::new([3, 3], 4326, [-70.0, -30.0], 1e-5), 0.1);
}

#[test]
fn projected_grids_keep_their_error() {
    check(&Site::edited([300, 280], 32631, [680_000.0, 4_890_000.0], 10.0, with_holes), 0.4);
    check(&Site::edited([150, 120], 27700, [216_600.0, 771_300.0], 5.0, with_holes), 20.0);
    check(&Site::new([150, 120], 2263, [987_654.3, 210_000.1], 30.0), 0.1);
    check(&Site::new([100, 100], 3035, [3e6, 4e6], 10_000.0), 20.0);
}

#[test]
fn cliffs_get_deeper_levels() {
    let levels = |cliff: f32| {
        let edit =
            |column, row, height: f32| height / 20.0 + if column > 90 && row > 90 { cliff } else { 0.0 };
        check(&Site::edited([110, 110], 2056, [2_683_000.0, 1_248_000.0], 1.0, edit), 0.05).0.len()
    };
    assert!(levels(60.0) > levels(0.0));
}

#[test]
fn grids_cross_the_antimeridian() {
    check(&Site::new([200, 100], 4326, [179.9, -16.0], 1e-3), 2.0);
    check(&Site::new([100, 100], 4326, [200.0, 20.0], 1e-3), 2.0);
    check(&Site::new([200, 100], 32760, [818_000.0, 8_100_000.0], 20.0), 1.0);
}

#[test]
fn the_error_holds_up_to_a_ragged_edge() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (code, corner, cell, max_error_m) in [
        (4326, [6.1234, 44.4321], 1e-5, 0.05),
        (4326, [-0.05, 70.05], 1.0 / 1024.0, 1.0),
        (32631, [680_000.0, 4_890_000.0], 1.0, 0.1),
        (32631, [280_000.0, 4_890_000.0], 0.02, 5.0),
        (3857, [1e6, 9e6], 2000.0, 10.0),
    ] {
        let is_hole: Vec<bool> = (0..70 * 60).map(|at| rng.usize(..70) < at % 70 / 3).collect();
        // High above the fill, so that the ramp down to it is nearly a wall.
        let edit = |x, y, z: f32| if is_hole[(y * 70 + x) as usize] { f32::NAN } else { 3000.0 + z / 50.0 };
        check(&Site::edited([70, 60], code, corner, cell, edit), max_error_m);
    }
}

#[test]
fn the_error_counts_the_rounding_of_cut_triangles() {
    let tilted = |x: u32, y: u32, _| 2000.0 + (x + 3 * y) as f32 / 8192.0 + f32::from(x == 3) / 8192.0;
    check(&Site::edited([20, 14], 32631, [340_782.0, 152_110.0], 0.1, tilted), 0.01);
}

#[test]
fn the_error_holds_at_a_pole() {
    let mut rng = fastrand::Rng::with_seed(2);
    // The pole lies on a sample, inside a cell, on the rim, and just beyond it.
    for (code, corner) in
        [(3031, [-100e3, 90e3]), (3413, [-31e3, 52e3]), (3031, [0.0, 72e3]), (3413, [2e3, 31e3])]
    {
        let site = Site::new([40, 36], code, corner, 5000.0);
        let near_pole = |_| {
            let place = DVec2::from_angle(7.0 * rng.f64()) * 10_f64.powf(5.0 * rng.f64() - 0.5);
            Some(place.extend(site.terrain.height_at(place).unwrap().filter(|_| place.x >= corner[0])?))
        };
        check_with(&site, 30.0, (0..3000).filter_map(near_pole).collect::<Vec<_>>());
    }
}

#[test]
fn grids_cover_the_world() {
    check(&Site::new([72, 36], 4326, [-177.5, 87.5], 5.0), 30_000.0);
    check(&Site::new([73, 37], 4326, [0.0, 90.0], 5.0), 100_000.0);
    // The Earth's curve alone must not split cells of a degree.
    let world = Site::edited([360, 180], 4326, [-179.5, 89.5], 1.0, |_, _, height| 8.0 * height);
    let (_, report) = world.export(TileFormat::QuantizedMesh, &TileOptions::default()).unwrap();
    assert!(report.bytes < 25 * 360 * 180, "{report:?}");
}

#[test]
fn wide_holes_and_the_outside_are_filled_and_small_holes_bridged() {
    let site = Site::edited([130, 110], 4326, [6.1, 44.4], 1e-4, |x, y, _| with_holes(x, y, 500.0));
    let (globe, _) = Globe::new(&site, &TileOptions { fill_m: Some(-25.0), ..within(0.5) });
    for (column, row, height) in
        [(80.0, 65.0, -25.0), (20.0, 30.0, 500.0), (-60.0, 20.0, -25.0), (9e5, 9e5, -25.0)]
    {
        let place = site.map.frame().grid_to_file(DVec3::new(column, row, height));
        assert!(globe.distance(place) < 0.5, "{} at {column}, {row}", globe.distance(place));
    }
}

#[test]
fn normals_follow_the_slope() {
    let site =
        Site::edited([200, 200], 32631, [500_000.0, 4_890_000.0], 10.0, |x, y, _| (5 * x + 2 * y) as f32);
    let (globe, _) = Globe::new(&site, &within(0.5));
    let wanted =
        east_north_up(DVec3::new(3.01, 44.15, 0.0)).transform_vector3(DVec3::new(-0.5, 0.2, 1.0).normalize());
    let mut agree = HashMap::<bool, usize>::new();
    for (_, tile) in globe.0.iter().filter(|(address, _)| address[0] >= 12) {
        let on_slope = tile.vertices.iter().zip(&tile.normals).filter(|(vertex, _)| vertex.z > 100.0);
        on_slope.for_each(|(_, normal)| *agree.entry(normal.dot(wanted) > 0.999).or_default() += 1);
    }
    // The others are fill beside the rim.
    assert!(agree[&true] > 4 * agree.get(&false).unwrap_or(&0), "{agree:?}");
}

#[test]
fn heights_are_lifted_by_the_geoid_unless_ellipsoidal() {
    let options = TileOptions { geoid: None, ..within(0.1) };
    // The published grid of EGM96 has 17.16 m at the equator on the prime meridian.
    for (code, height) in [(4326, 117.16), (4979, 100.0)] {
        let site = Site::edited([20, 20], code, [-0.001, 0.001], 1e-4, |_, _, _| 100.0);
        assert!(Globe::new(&site, &options).0.distance(DVec3::Z * height) < 0.1);
    }
}
