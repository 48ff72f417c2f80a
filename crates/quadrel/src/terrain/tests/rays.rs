//! Rays and sight lines.

use super::*;
use crate::{Hit, Ray};

fn first_hits(case: &Case, rays: &[Ray]) -> Vec<Option<Hit>> {
    case.answers(rays, Terrain::first_hit, Terrain::first_hits)
}

fn are_visible(case: &Case, lines: &[[DVec3; 2]], sight: Sight) -> Vec<bool> {
    case.answers(
        lines,
        |terrain, [from, to]| terrain.is_visible(*from, *to, sight),
        |terrain, lines, visible| terrain.are_visible(lines, sight, visible),
    )
}

fn brute_distance(case: &Case, ray: &Ray) -> Option<f64> {
    case.triangles
        .iter()
        .filter_map(|(id, triangle)| triangle.hit(ray, *id))
        .map(|hit| hit.distance)
        .reduce(f64::min)
}

#[test]
fn rays_match_brute_force() {
    let rng = &mut Rng::with_seed(11);
    for case in Case::all(rng) {
        let ray = |k: usize| {
            let (origin, aim) =
                (case.near_surface(rng, [1.0, 10.0, 2000.0][k % 3]), case.near_surface(rng, 1.0));
            match k % 7 {
                0 => Ray::new(origin, in_cube(rng)),
                1 => Ray::new(origin, DVec3::AXES[rng.usize(..3)] * in_cube(rng).x),
                2 => Ray::between(origin, aim),
                3 => Ray { origin, direction: (aim - origin) * 1e-9, max_distance: 2e9 },
                _ => Ray::new(origin, aim - origin),
            }
        };
        let rays: Vec<_> = (0..600).map(ray).collect();
        let any = case.answers(&rays, Terrain::any_hit, Terrain::any_hits);
        for ((ray, hit), any) in rays.iter().zip(first_hits(&case, &rays)).zip(any) {
            let expected = brute_distance(&case, ray);
            assert_eq!([hit.is_some(), any], [expected.is_some(); 2], "{ray:?}");
            if let Some((hit, expected)) = hit.zip(expected) {
                assert!(ray.at(expected).distance(hit.point) < 1e-4 * case.cell, "{ray:?}");
                assert!(ray.at(hit.distance).distance(hit.point) < 1e-6 * case.cell, "{ray:?}");
                case.check_hit(&hit);
            }
        }
    }
}

/// Fans like a camera's or a scanner's, from above the ground, below it and beyond its edge.
#[test]
fn batches_from_one_origin_match_single_rays() {
    let rng = &mut Rng::with_seed(12);
    let mut cases = Case::all(rng);
    cases.push(Case::new(heightmap([600, 560], local(1.0, 560), |x, y| broken_hills(rng, x, y))));
    for case in cases {
        let mut rays = Vec::new();
        for fan in 0..60 {
            let origin = case.near_surface(rng, [2.0, 30.0, 400.0][fan % 3]);
            let ahead = (case.near_surface(rng, 1.0) - origin).normalize();
            let (right, down) = (in_cube(rng) * 0.1_f64.powi(rng.i32(2..5)), in_cube(rng) * 0.01);
            let fan =
                (0..rng.u32(1..500)).map(|k| ahead + right * f64::from(k % 50) + down * f64::from(k / 50));
            rays.extend(fan.map(|direction| Ray::new(origin, direction)));
        }
        let any = case.answers(&rays, Terrain::any_hit, Terrain::any_hits);
        assert!(first_hits(&case, &rays).iter().map(Option::is_some).eq(any));
    }
}

/// Smooth ground has the thinnest shells, and rays between samples run along edges and through corners.
#[test]
fn batches_that_skim_smooth_ground_match_single_rays() {
    let rng = &mut Rng::with_seed(16);
    let placement = Placement { earth_radius_m: Some(50_000.0), ..local(1.0, 40) };
    let slope = |x: u32, y: u32| 5000.0 + 0.4 * y as f32 + (x as f32 / 90.0).sin() * 3.0;
    let case = Case::new(heightmap([20_000, 40], placement, slope));
    let mut line = |k: u32| {
        let (column, row, reach) = (rng.u32(300..19_700), rng.u32(..40), rng.i32(-300..300));
        let other_row = [row, rng.u32(..40), row.saturating_add_signed(reach % 9).min(39)][k as usize % 3];
        let reach = if k % 3 == 2 { reach % 9 } else { reach };
        let [from, to] = [(column, row), (column.wrapping_add_signed(reach), other_row)]
            .map(|(x, y)| vertex(&case.map, x, y));
        [
            from + DVec3::Z * 0.1_f64.powi(rng.i32(0..4)),
            to + DVec3::Z * [0.0, 1e-3, -1e-3, 0.5][rng.usize(..4)],
        ]
    };
    let lines: Vec<_> = (0..20_000).map(&mut line).collect();
    let rays: Vec<_> = lines.iter().map(|[from, to]| Ray::new(*from, to - from)).collect();
    assert!(first_hits(&case, &rays).iter().flatten().count() > 10_000);
    assert!(are_visible(&case, &lines, Sight::Curved) != are_visible(&case, &lines, Sight::Flat));
}

#[test]
fn of_a_million_rays_at_edges_and_corners_none_is_lost() {
    let rng = &mut Rng::with_seed(13);
    for placement in [local(1.0, 520), turned_and_far(), degrees_and_feet(), local(0.01, 520)] {
        let map = heightmap([520, 520], placement, |x, y| hills(rng, x, y));
        let cell = vertex(&map, 0, 0).truncate().distance(vertex(&map, 1, 0).truncate());
        let aimed = |k: usize| {
            // A third of the places lie on tiles' borders.
            let mut place = || if rng.u32(..6) == 0 { 256 * rng.u32(1..3) } else { rng.u32(1..518) };
            let (column, row) = (place(), place());
            let (right, down) = [(1, 0), (0, 1), (1, 1)][rng.usize(..2 + ((column + row + 1) % 2) as usize)];
            let (corner, other) = (vertex(&map, column, row), vertex(&map, column + right, row + down));
            let aim = corner.lerp(other, [0.0, 0.5, rng.f64()][k % 3]);
            // Steep enough to cross the surface, however rough, or else to graze a ridge.
            let offset = match k % 5 {
                0 => DVec3::Z * 50.0,
                1 => (corner - other).with_z(20.0) * 8.0,
                2 => (in_cube(rng) * cell).with_z(-40.0) * 1e5,
                3 => (in_cube(rng) * cell).with_z(40.0),
                _ => in_cube(rng) * cell * 300.0,
            };
            (Ray::new(aim + offset, -offset), offset.length(), k % 5 < 4)
        };
        let aims: Vec<_> = (0..250_000).map(aimed).collect();
        let rays: Vec<_> = aims.iter().map(|aim| aim.0).collect();
        let mut hits = vec![None; rays.len()];
        let built = Terrain::build(&map).unwrap();
        built.first_hits(&rays, &mut hits).unwrap();
        for ((ray, distance, is_steep), hit) in aims.iter().zip(&hits) {
            let reached = hit.map_or(f64::INFINITY, |hit| hit.distance);
            if *is_steep {
                assert!((reached - distance).abs() < 1e-5, "{ray:?} gave {reached} for {distance}");
            } else if reached > distance + 1e-3 * cell {
                // Only a ray that stays on one side of the surface may pass.
                let side = |distance: f64| {
                    let point = ray.at(distance);
                    point.z > built.height_at(point.truncate()).unwrap().unwrap()
                };
                assert_eq!(side(distance - 1e-3 * cell), side(distance + 1e-3 * cell), "{ray:?}");
            }
        }
        let mut streamed = vec![None; rays.len()];
        Terrain::open(Tiled::new(&map), 4 << 20).unwrap().first_hits(&rays, &mut streamed).unwrap();
        assert!(streamed == hits);
    }
}

#[test]
fn a_ray_along_a_tile_s_border_meets_both_sides() {
    // Each side has a wall, and holes where the other's wall stands.
    for north_first in [true, false] {
        let case = Case::new(heightmap([200, 260], local(1.0, 260), |x, y| match (x, y) {
            (40..60, _) if y != 256 && (y < 256) != north_first => f32::NAN,
            (140..160, _) if y != 256 && (y < 256) == north_first => f32::NAN,
            (50 | 150, _) => 10.0,
            _ => 0.0,
        }));
        let rays = [(0.0, 1.0), (199.0, -1.0)].map(|(x, dx)| Ray::new(dvec3(x, 3.0, 5.0), DVec3::X * dx));
        let distances: Vec<_> = first_hits(&case, &rays).iter().map(|hit| hit.unwrap().distance).collect();
        assert!((distances[0] - 49.5).abs() < 1e-9 && (distances[1] - 48.5).abs() < 1e-9, "{distances:?}");
    }
}

#[test]
fn odd_rays_end() {
    let case = Case::new(heightmap([300, 300], local(1.0, 300), |x, _| if x == 290 { 3e38 } else { 7.0 }));
    let down = |height: f64, length: f64| Ray {
        origin: dvec3(20.3, 20.6, height),
        direction: DVec3::NEG_Z * length,
        max_distance: f64::INFINITY,
    };
    let rays = [
        (down(9.0, 1.0), Some(2.0)),
        (down(7.0, 1.0), Some(0.0)),
        (down(9.0, 1e-300), Some(2e300)),
        (down(9.0, 1e300), Some(2e-300)),
        (down(1e300, 1.0), Some(1e300)),
        (Ray { max_distance: 2.0, ..down(9.0, 1.0) }, Some(2.0)),
        (Ray { max_distance: 1.99, ..down(9.0, 1.0) }, None),
        (Ray { max_distance: f64::NAN, ..down(9.0, 1.0) }, None),
        (down(9.0, 0.0), None),
        (down(9.0, f64::NAN), None),
        (down(f64::INFINITY, 1.0), None),
        (Ray::new(dvec3(1e300, 1e300, 9.0), DVec3::ONE), None),
        // In the surface's own plane.
        (Ray::new(dvec3(200.0, 9.0, 7.0), DVec3::NEG_X), None),
    ];
    for (hit, (ray, expected)) in first_hits(&case, &rays.map(|(ray, _)| ray)).iter().zip(rays) {
        assert_eq!(hit.is_some(), expected.is_some(), "{ray:?}");
        assert!(hit.zip(expected).is_none_or(|(hit, to)| (hit.distance - to).abs() <= 1e-12 * to), "{ray:?}");
    }
}

#[test]
fn sight_lines_match_brute_force_and_may_end_on_the_surface() {
    let rng = &mut Rng::with_seed(14);
    for case in Case::all(rng).into_iter().skip(2) {
        let mut end = |lift: f64| {
            let triangle = case.triangles[rng.usize(..case.triangles.len())].1;
            triangle.at(dvec3(0.0, rng.f64(), rng.f64()) / 2.0) + DVec3::Z * lift * rng.f64()
        };
        let lines: Vec<_> =
            (0..400).map(|k| [end([0.0, 40.0][k % 2]), end([0.0, 9.0, 500.0][k % 3])]).collect();
        let visible = are_visible(&case, &lines, Sight::Flat);
        for ([from, to], visible) in lines.iter().zip(&visible) {
            let inner = Ray::between(from.lerp(*to, Ray::SIGHT_MARGIN), to.lerp(*from, Ray::SIGHT_MARGIN));
            let depths = [inner.origin, inner.at(inner.max_distance)].map(|point| {
                let ground = case.terrains[0].ground_at(point.truncate()).unwrap();
                ground.filter(|it| it.triangle.is_some()).map_or(-1.0, |it| it.height - point.z)
            });
            // One that ends along its triangle's plane may go either way.
            if from.z != to.z && depths.iter().all(|depth| depth.abs() > 1e-6) {
                let is_clear = depths[0].max(depths[1]) < 0.0 && brute_distance(&case, &inner).is_none();
                assert_eq!(*visible, is_clear, "from {from} to {to}");
            }
        }
        assert!(visible.contains(&true) && visible.contains(&false));
    }
}

#[test]
fn curved_sight_lines_match_a_chain_of_short_straight_ones() {
    let rng = &mut Rng::with_seed(15);
    let radius_m = 9000.0;
    let placement = Placement { earth_radius_m: Some(radius_m), ..degrees_and_feet() };
    let case = Case::new(heightmap([300, 90], placement, |x, y| broken_hills(rng, x, y)));
    let mut end = || case.near_surface(rng, 0.1) + DVec3::Z * 200.0 * rng.f64();
    let lines: Vec<_> = (0..300).map(|_| [end(), end()]).collect();
    let visible = are_visible(&case, &lines, Sight::Curved);
    for ([from, to], visible) in lines.iter().zip(&visible) {
        let frame = case.map.frame();
        let cosine = |point: DVec3| frame.scene_to_file(point).y.to_radians().cos();
        let narrowing = cosine(from.midpoint(*to)) / cosine(case.terrains[0].bounds().centre());
        let length = ((to - from) * dvec3(narrowing, 1.0, 0.0)).length();
        let point = |k: u32| {
            let share = f64::from(k) / 2000.0;
            from.lerp(*to, share)
                - DVec3::Z * 6.0 / 7.0 * share * (1.0 - share) * length * length / (2.0 * radius_m)
        };
        let blocked =
            (0..2000).any(|k| case.terrains[0].any_hit(&Ray::between(point(k), point(k + 1))).unwrap());
        assert_eq!(*visible, !blocked, "from {from} to {to}");
    }
    assert!(visible.contains(&true) && visible != are_visible(&case, &lines, Sight::Flat));
}

#[test]
fn a_hill_or_the_earth_s_bulge_hides_two_points_on_the_ground() {
    let placement = Placement { earth_radius_m: Some(Placement::EARTH_RADIUS_M), ..local(10.0, 9) };
    let on_ground = |case: &Case| [[3, 290], [290, 3]].map(|ends| ends.map(|x| vertex(&case.map, x, 4)));
    for (curve, flat, curved) in [(-0.01, false, false), (0.0, true, false), (0.01, true, true)] {
        let height = |x: u32, _| 500.0 + curve * (x as f32 - 150.0).powi(2);
        let case = Case::new(heightmap([300, 9], placement.clone(), height));
        assert_eq!(are_visible(&case, &on_ground(&case), Sight::Flat), [flat; 2], "{curve}");
        assert_eq!(are_visible(&case, &on_ground(&case), Sight::Curved), [curved; 2], "{curve}");
    }
}

#[test]
fn an_end_that_is_underground_is_hidden_either_way() {
    let height = |x, _| match x {
        0..100 => 0.0,
        100..110 => f32::NAN,
        _ => 900.0 - x as f32,
    };
    let case = Case::new(heightmap([300, 9], local(10.0, 9), height));
    let [valley, slope] = [5, 290].map(|column| vertex(&case.map, column, 4));
    // Into the mountain through the hole, and wholly under it.
    let lines = [[valley + DVec3::Z, slope], [valley - DVec3::Z * 50.0, slope.with_z(-50.0)]];
    let both_ways: Vec<_> = lines.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]).collect();
    assert_eq!(are_visible(&case, &both_ways, Sight::Flat), [false; 4]);
}

#[test]
fn a_shore_does_not_hide_what_lies_below_it_across_a_hole() {
    let height = |x, _| if x < 100 { 100.0 } else { f32::NAN };
    let case = Case::new(heightmap([300, 9], local(10.0, 9), height));
    let lines = [(99, 2000.0), (0, -2000.0)].map(|(column, ahead)| {
        let shore = vertex(&case.map, column, 4);
        [shore, shore + dvec3(ahead, 3.0, -90.0)]
    });
    assert_eq!(are_visible(&case, &lines, Sight::Flat), [true; 2]);
}

#[test]
fn the_horizon_is_as_far_at_every_latitude_of_a_world_grid() {
    let placement = Placement {
        grid_to_ground: glam::DAffine2::from_cols_array(&[10.0, 0.0, 0.0, -10.0, -180.0, 90.0]),
        ground_unit: crate::terrain::GroundUnit::Degree,
        earth_radius_m: Some(Placement::EARTH_RADIUS_M),
        ..local(1.0, 19)
    };
    let sea = Case::new(heightmap([37, 19], placement, |_, _| 0.0));
    // Two masts of 100 m see each other to 77.1 km.
    for latitude in [0.0_f64, 35.0, -60.0, 85.0] {
        let mast = |km: f64| {
            sea.map.frame().file_to_scene(dvec3(km / 111.3 / latitude.to_radians().cos(), latitude, 100.0))
        };
        let lines = [76.5, 77.7].map(|km| [mast(0.0), mast(km)]);
        assert_eq!(are_visible(&sea, &lines, Sight::Curved), [true, false], "at {latitude}");
        let metres = sea.map.frame().ground_distance(mast(0.0).truncate(), mast(50.0).truncate());
        assert!((metres / 50e3 - 1.0).abs() < 0.005, "{metres} at {latitude}");
    }
}

#[test]
fn the_horizon_can_lie_within_one_cell() {
    let placement = Placement { earth_radius_m: Some(Placement::EARTH_RADIUS_M), ..local(1e5, 2) };
    let sea = Case::new(heightmap([2, 2], placement, |_, _| 0.0));
    // Two masts of 10 m see each other to 24,385 m.
    let lines = [24_380.0, 24_390.0].map(|x| [dvec3(0.0, 9.0, 10.0), dvec3(x, 9.0, 10.0)]);
    assert_eq!(are_visible(&sea, &lines, Sight::Curved), [true, false]);
    assert_eq!(are_visible(&sea, &lines, Sight::Flat), [true, true]);
}
