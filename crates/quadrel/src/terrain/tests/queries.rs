//! Heights, nearest points, overlaps and ranges.

use std::ops::ControlFlow;

use super::*;
use crate::{Aabb, Axis, Ray, Rect, Sphere};

#[test]
fn heights_are_those_of_the_triangles_or_else_of_the_pixels() {
    let rng = &mut Rng::with_seed(1);
    for case in Case::all(rng) {
        let frame = case.map.frame();
        let places: Vec<_> = (0..400).map(|_| case.near_surface(rng, 2.0).truncate()).collect();
        let grounds = case.answers(&places, |terrain, place| terrain.ground_at(*place), Terrain::grounds_at);
        let heights = case.answers(&places, |terrain, place| terrain.height_at(*place), Terrain::heights_at);
        for ((place, ground), height) in places.iter().zip(grounds).zip(heights) {
            assert_eq!(ground.map(|ground| ground.height), height);
            let down = Ray::new(place.extend(1e4), DVec3::NEG_Z);
            if let Some(hit) = case.triangles.iter().find_map(|(id, triangle)| triangle.hit(&down, *id)) {
                let ground = ground.unwrap();
                assert!(
                    (ground.height - hit.point.z).abs() < 1e-5 && ground.normal.distance(hit.normal) < 1e-6
                );
                assert_eq!(ground.triangle, Some(hit.triangle));
            } else {
                let pixel = frame.scene_to_grid(place.extend(0.0)).round().as_ivec3().as_uvec3();
                let expected = f64::from(sample(&case.map, pixel.x, pixel.y)) * frame.scene_scale().z;
                assert_eq!(height, Some(expected).filter(|height| height.is_finite()));
                assert!(ground.is_none_or(|ground| ground.triangle.is_none() && ground.normal == DVec3::Z));
            }
        }
    }
}

#[test]
fn corners_and_edges_belong_to_their_triangles() {
    for case in Case::all(&mut Rng::with_seed(2)) {
        let points: Vec<_> = case
            .triangles
            .iter()
            .flat_map(|(_, Triangle([a, b, c]))| {
                [*a, *b, a.lerp(*b, 0.25), b.lerp(*c, 0.25), c.lerp(*a, 0.25)]
            })
            .collect();
        let places: Vec<_> = points.iter().map(|point| point.truncate()).collect();
        let grounds = case.answers(&places, |terrain, place| terrain.ground_at(*place), Terrain::grounds_at);
        let heights = case.answers(&places, |terrain, place| terrain.height_at(*place), Terrain::heights_at);
        for (k, point) in points.iter().enumerate() {
            let tolerance = if k % 5 < 2 { 0.0 } else { 1e-5 };
            assert!(grounds[k].unwrap().triangle.is_some(), "at {point}");
            assert!((heights[k].unwrap() - point.z).abs() <= tolerance, "at {point}");
        }
    }
}

#[test]
fn nearest_points_match_brute_force() {
    let rng = &mut Rng::with_seed(3);
    for case in Case::all(rng) {
        let points: Vec<_> = (0..60).map(|k| case.near_surface(rng, [0.0, 3.0, 900.0][k % 3])).collect();
        let hits = case.answers(&points, |terrain, point| terrain.nearest(*point), Terrain::nearest_points);
        for (point, hit) in points.iter().zip(hits) {
            let distances =
                case.triangles.iter().map(|(id, triangle)| triangle.nearest(*point, *id).distance);
            let hit = hit.unwrap();
            assert!((hit.distance - distances.fold(f64::INFINITY, f64::min)).abs() < 1e-7);
            assert!((hit.distance - hit.point.distance(*point)).abs() < 1e-7);
            case.check_hit(&hit);
        }
    }
}

#[test]
fn overlaps_list_each_touching_triangle_once() {
    let rng = &mut Rng::with_seed(4);
    for case in Case::all(rng) {
        for round in 0..20 {
            let centre = case.near_surface(rng, 2.0);
            let half = in_cube(rng).abs() * case.cell * [0.3, 8.0, 200.0][round % 3];
            let (aabb, sphere) = (Aabb::new(centre - half, centre + half), Sphere { centre, radius: half.x });
            let rect = aabb.ground(Axis::Z);
            for shape in 0..3 {
                let touching = case.triangles.iter().filter(|(_, triangle)| match shape {
                    0 => triangle.touches_rect(&rect, Axis::Z),
                    1 => triangle.touches_box(&aabb),
                    _ => triangle.touches_sphere(&sphere),
                });
                let expected: Vec<u64> = touching.map(|(id, _)| *id).collect();
                for terrain in &case.terrains[..2] {
                    let mut found = Vec::new();
                    let visit = |id, Triangle(corners)| {
                        assert!(corners.iter().zip(case.triangle(id).0).all(|(a, b)| a.distance(b) < 1e-7));
                        found.push(id);
                        ControlFlow::Continue(())
                    };
                    match shape {
                        0 => terrain.visit_rect(&rect, visit),
                        1 => terrain.visit_box(&aabb, visit),
                        _ => terrain.visit_sphere(&sphere, visit),
                    }
                    .unwrap();
                    found.sort_unstable();
                    assert_eq!(found, expected);
                }
            }
        }
    }
}

#[test]
fn a_visitor_can_stop_an_endless_rectangle() {
    let everywhere = Rect { min: DVec2::NEG_INFINITY, max: DVec2::INFINITY };
    for case in Case::all(&mut Rng::with_seed(5)) {
        for terrain in &case.terrains[..2] {
            for most in [1, usize::MAX] {
                let mut count = 0;
                let visit = |_, _| {
                    count += 1;
                    if count == most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                };
                terrain.visit_rect(&everywhere, visit).unwrap();
                assert_eq!(count, most.min(case.triangles.len()));
            }
        }
    }
}

#[test]
fn height_ranges_are_those_of_the_samples_inside() {
    let rng = &mut Rng::with_seed(6);
    for case in Case::all(rng) {
        let frame = case.map.frame();
        let samples = (0..frame.rows()).flat_map(|row| (0..frame.columns()).map(move |column| (column, row)));
        let samples: Vec<_> = samples.map(|(column, row)| vertex(&case.map, column, row)).collect();
        for round in 0..40 {
            // Half of the rectangles have samples on their borders.
            let corner = case.near_surface(rng, [0.0, 1.0][round % 2]).truncate();
            let other = match round % 4 {
                0 => corner,
                1 => corner + in_cube(rng).truncate() * 3.0 * case.cell,
                _ => case.near_surface(rng, [0.0, 9.0][round % 2]).truncate(),
            };
            let rect = Rect::new(corner, other);
            let inside = samples.iter().filter(|point| point.is_finite() && rect.contains(point.truncate()));
            let bounds = Aabb::around(inside.copied());
            for terrain in &case.terrains[..2] {
                let expected = (!bounds.is_empty()).then_some([bounds.min.z, bounds.max.z]);
                assert_eq!(terrain.height_range(&rect).unwrap(), expected, "in {rect:?}");
            }
        }
        let bounds = case.terrains[0].bounds();
        let heights = Aabb::around(samples.iter().copied().filter(|point| point.is_finite()));
        assert_eq!([bounds.min.z, bounds.max.z], [heights.min.z, heights.max.z]);
        assert!(bounds.distance(heights.min) < 1e-7 && bounds.distance(heights.max) < 1e-7);
    }
}

#[test]
fn nonsense_and_nothing_give_no_answer() {
    let void = Case::new(heightmap([300, 3], local(1.0, 3), |_, _| f32::NAN));
    let solid = Case::new(heightmap([300, 3], local(1.0, 3), |_, _| 1.0));
    for (case, point) in [(&void, DVec3::ONE), (&solid, DVec3::NAN), (&solid, DVec3::INFINITY)] {
        for terrain in &case.terrains[..2] {
            assert_eq!(terrain.ground_at(point.truncate()).unwrap(), None);
            assert_eq!(terrain.nearest(point).unwrap(), None);
            assert_eq!(terrain.first_hit(&Ray::new(point, DVec3::NEG_Z)).unwrap(), None);
            assert_eq!(terrain.height_range(&Rect::around([point.truncate()])).unwrap(), None);
            terrain
                .visit_sphere(&Sphere { centre: point, radius: 9.0 }, |_, _| panic!("at {point}"))
                .unwrap();
        }
    }
    assert!(void.terrains.iter().all(|terrain| terrain.bounds().is_empty()));
}

/// Offers blocks of a given size, and checks that windows start where blocks do.
struct Blocked(Heightmap, [u32; 2]);

impl HeightSource for Blocked {
    fn frame(&self) -> &Frame {
        self.0.frame()
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> Result<()> {
        assert!(window.column.is_multiple_of(self.1[0]) && window.row.is_multiple_of(self.1[1]));
        self.0.read(window, heights)
    }

    fn block_size(&self) -> [u32; 2] {
        self.1
    }
}

#[test]
fn tiles_and_ranges_do_not_depend_on_the_source_s_blocks() {
    let rng = &mut Rng::with_seed(7);
    for size in [[700, 515], [513, 257], [2, 258], [2100, 1030]] {
        let map = heightmap(size, local(1.0, size[1]), |x, y| broken_hills(rng, x, y));
        let tiled = Tiled::new(&map);
        let opened = Terrain::open(tiled.clone(), Terrain::MIN_BUDGET).unwrap();
        for block in [[1, 1], [size[0], 1], [size[0], 100], [256, 256], [48, 400], [4096, 4096]] {
            let built = Terrain::build(&Blocked(map.clone(), block)).unwrap();
            for (level, column, row) in (0..64).map(|k| (k / 16, k % 4, k / 4 % 4)) {
                assert_eq!(
                    built.node_range(NodeId { level: NodeId::TILE_LEVEL + level, column, row }).unwrap(),
                    opened.node_range(NodeId { level: NodeId::TILE_LEVEL + level, column, row }).unwrap()
                );
                let [a, b] = [&built, &opened].map(|terrain| {
                    let tile = terrain.tile(TileId { column, row }).unwrap();
                    tile.map(|tile| bytemuck::bytes_of(tile.heights()).to_vec())
                });
                assert!(a == b, "tile {column}, {row} in blocks of {block:?}");
            }
        }
    }
}

#[test]
fn the_index_takes_under_0_6_bytes_a_sample() {
    let frame = Frame::new(4097, 4097, local(1.0, 4097)).unwrap();
    assert!(Terrain::bytes_to_build(&frame) as f64 / Window::whole(&frame).samples() as f64 <= 4.6);
}

#[test]
fn nearest_tries_every_tile_whose_bound_ties_but_for_rounding() {
    let rng = &mut Rng::with_seed(9);
    for _ in 0..100 {
        // Four tiles are equally low, and each has a peak of its own. The nearest pit is on either side.
        let (peaks, pit) = ([(); 4].map(|()| 1000.0 + 10.0 * rng.f32()), [505, 519][rng.usize(..2)]);
        let map = heightmap([1025, 2], local(1.0, 2), |x, _| match x % 256 {
            100 => peaks[x as usize / 256],
            _ if x % 256 == 128 || x == pit => 156.1,
            _ => 900.0,
        });
        let opened = Terrain::open(Tiled::new(&map), 4 << 20).unwrap();
        let hit = opened.nearest(dvec3(512.0, 0.5, 100.0)).unwrap().unwrap();
        assert!((hit.point.x - f64::from(pit)).abs() < 0.1, "{hit:?} with peaks {peaks:?}");
    }
}
