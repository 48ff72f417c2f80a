//! Every query against a test of every triangle.

use std::ops::ControlFlow;

use super::*;
use crate::{Camera, Hit, Lens, Ray, Rect, Sphere};

fn brute_force_hit(mesh: &Mesh, ray: &Ray) -> Option<Hit> {
    let hits = triangles(mesh).filter_map(|(id, triangle)| triangle.hit(ray, id.into()));
    hits.min_by(|a, b| a.distance.total_cmp(&b.distance))
}

pub fn on_surface(rng: &mut Rng, mesh: &Mesh) -> DVec3 {
    let weights = signed(rng).abs() + 0.01;
    mesh.triangle(rng.usize(..mesh.triangles().len()) as u64).at(weights / weights.element_sum())
}

/// A point at any scale of distance from the surface.
pub fn near_surface(rng: &mut Rng, mesh: &Mesh) -> DVec3 {
    on_surface(rng, mesh) + signed(rng) * 10_f64.powf(4.0 * rng.f64() - 2.0)
}

#[track_caller]
fn assert_same_hit(mesh: &Mesh, ray: &Ray, got: Option<Hit>) {
    let wanted = brute_force_hit(mesh, ray);
    assert_eq!(got.is_some(), wanted.is_some(), "{ray:?}: {got:?}, not {wanted:?}");
    if let Some((got, wanted)) = got.zip(wanted) {
        let tolerance = 1e-6 * (1.0 + wanted.distance * 1e-3);
        let triangle = mesh.triangle(got.triangle);
        assert!((got.distance - wanted.distance).abs() <= tolerance, "{ray:?}: {got:?}, not {wanted:?}");
        assert!(got.point.distance(ray.at(got.distance)) <= tolerance * ray.direction.length().max(1.0));
        assert!(got.point.distance(triangle.at(got.barycentrics)) <= 1e-6);
        assert!(got.normal.distance(triangle.normal()) <= 1e-6);
    }
}

#[test]
fn rays_equal_brute_force() {
    for_each_tree(1, |rng, mesh, tree| {
        let ray = |at: usize| {
            let (from, to) = (near_surface(rng, mesh), on_surface(rng, mesh));
            let axis = DVec3::AXES[rng.usize(..3)] * if rng.bool() { 1.0 } else { -1.0 };
            match at % 5 {
                0 => Ray::new(from, to - from),
                1 => Ray::between(from, near_surface(rng, mesh)),
                2 => Ray::new(from, axis),
                3 => Ray::new(to + (from - to).normalize() * 3e7, to - from),
                _ => Ray {
                    origin: around(rng, &mesh.bounds()),
                    direction: signed(rng) * 50.0,
                    max_distance: 2.0,
                },
            }
        };
        let rays: Vec<_> = (0..100).map(ray).collect();
        let (mut hits, mut blocked) = (vec![None; rays.len()], vec![false; rays.len()]);
        tree.first_hits(&rays, &mut hits);
        tree.any_hits(&rays, &mut blocked);
        for ((ray, hit), blocked) in rays.iter().zip(hits).zip(blocked) {
            assert_same_hit(mesh, ray, hit);
            assert_eq!(tree.first_hit(ray), hit);
            assert_eq!((tree.any_hit(ray), blocked), (hit.is_some(), hit.is_some()));
        }
    });
}

#[test]
fn rays_from_one_origin_equal_brute_force() {
    for_each_tree(2, |rng, mesh, tree| {
        let lens = Lens::Perspective { fov_degrees: 60.0 * rng.f64().powi(3) + 0.1 };
        let camera =
            Camera::new(near_surface(rng, mesh), on_surface(rng, mesh), tree.up(), lens, [8, 19]).unwrap();
        let camera = camera.with_far(if rng.bool() { f64::INFINITY } else { 20.0 }).unwrap();
        let rays: Vec<_> =
            (0..8 * 19).map(|at| camera.ray(DVec2::new((at % 8).into(), (at / 8).into()) + 0.3)).collect();
        let mut hits = vec![None; rays.len()];
        tree.first_hits(&rays, &mut hits);
        rays.iter().zip(hits).for_each(|(ray, hit)| assert_same_hit(mesh, ray, hit));
    });
}

/// Whole numbers put rays exactly on edges, in faces and in the sides of boxes.
#[test]
fn rays_on_a_lattice_equal_brute_force() {
    let rng = &mut Rng::with_seed(16);
    for level in crate::simd::levels() {
        let mut point = |size: f64| (signed(rng) * size).round();
        let triangle = |_| {
            let corner = point(8.0);
            [corner, corner + point(1.4), corner + point(2.0)]
        };
        let mesh = soup((0..900).map(triangle).collect::<Vec<_>>());
        let tree = build(&mesh, Axis::Z, Split::Tuned).with_simd(level);
        for _ in 0..60 {
            let (origin, ahead) = (point(9.0), point(1.4) * 16.0);
            let rays: Vec<_> =
                (0..32).map(|_| Ray { origin, direction: ahead + point(1.4), max_distance: 0.5 }).collect();
            let mut hits = vec![None; rays.len()];
            tree.first_hits(&rays, &mut hits);
            for (ray, hit) in rays.iter().zip(hits).filter(|(ray, _)| ray.is_valid()) {
                assert_eq!(hit.map(|hit| hit.distance), tree.first_hit(ray).map(|hit| hit.distance));
                let wanted = brute_force_hit(&mesh, ray);
                assert!(hit.is_some() == wanted.is_some(), "{ray:?}: {hit:?}, not {wanted:?}");
                assert!(hit.zip(wanted).is_none_or(|(a, b)| (a.distance - b.distance).abs() < 1e-12));
            }
        }
    }
}

#[test]
fn no_ray_slips_through_an_edge_or_a_vertex() {
    let (rng, levels) = (&mut Rng::with_seed(3), crate::simd::levels());
    for round in 0..100 {
        let centre = if round % 3 == 0 { DVec3::ZERO } else { FAR_OFF };
        let mesh = ball(rng, centre, 8 + round % 40);
        let tree = build(&mesh, Axis::ALL[rng.usize(..3)], Split::Tuned)
            .with_simd(levels[rng.usize(..levels.len())]);
        let (shared, first) = (centre + signed(rng) * 9.0, rng.usize(..mesh.triangles().len()));
        let ray = |at: usize| {
            // Neighbouring rays aim at neighbouring triangles, so that those of one origin go together.
            let corners = mesh.triangle(((first + at / 16) % mesh.triangles().len()) as u64).0;
            let aim = corners[at % 3].lerp(corners[(at + 1) % 3], [0.0, 0.5, rng.f64()][rng.usize(..3)]);
            let origin = match round % 4 {
                0 => shared,
                1 => centre + signed(rng) * 9.0,
                2 => aim + (aim - shared) * 10_f64.powf(rng.f64() * 6.0),
                _ => shared,
            };
            Ray { max_distance: origin.distance(aim) + 1e-3, ..Ray::new(origin, aim - origin) }
        };
        let rays: Vec<_> = (0..10_000).map(ray).collect();
        let mut hits = vec![None; rays.len()];
        tree.first_hits(&rays, &mut hits);
        assert_eq!(hits.iter().filter(|hit| hit.is_none()).count(), 0, "rays lost in round {round}");
    }
}

#[test]
fn rays_without_meaning_miss() {
    let tree = build(&hills(&mut Rng::with_seed(4), 9, 9), Axis::Z, Split::Tuned);
    let good = Ray::new(dvec3(2.0, 2.0, 5.0), DVec3::NEG_Z);
    assert!(tree.any_hit(&good));
    let mut rays = vec![Ray { direction: DVec3::ZERO, ..good }, Ray { max_distance: -1.0, ..good }];
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        rays.push(Ray { origin: good.origin.with_x(bad), ..good });
        rays.push(Ray { direction: good.direction.with_y(bad), ..good });
        assert_eq!((tree.height_at(DVec2::new(bad, 1.0)), tree.nearest(DVec3::splat(bad))), (None, None));
    }
    rays.push(Ray { max_distance: f64::NAN, ..good });
    for ray in rays {
        let mut hits = [tree.first_hit(&good); 70];
        tree.first_hits(&[ray; 70], &mut hits);
        assert_eq!((tree.first_hit(&ray), hits), (None, [None; 70]));
    }
    for length in [1e-200, 1e200] {
        assert_eq!(tree.first_hit(&Ray::new(good.origin, good.direction * length)), tree.first_hit(&good));
    }
}

#[test]
fn heights_equal_brute_force() {
    for_each_tree(5, |rng, mesh, tree| {
        let up = tree.up();
        let places: Vec<_> = (0..60).map(|_| up.ground(near_surface(rng, mesh))).collect();
        let (mut heights, mut grounds) = (vec![None; places.len()], vec![None; places.len()]);
        tree.heights_at(&places, &mut heights);
        tree.grounds_at(&places, &mut grounds);
        for ((&place, height), ground) in places.iter().zip(heights).zip(grounds) {
            let wanted = brute_force_hit(
                mesh,
                &Ray::new(up.lift(place, mesh.bounds().max[up.index()] + 1.0), -up.unit()),
            );
            assert_eq!((tree.height_at(place), tree.ground_at(place)), (height, ground));
            assert_eq!((height.is_some(), ground.map(|ground| ground.height)), (wanted.is_some(), height));
            if let Some((ground, wanted)) = ground.zip(wanted) {
                assert!((ground.height - wanted.point[up.index()]).abs() < 1e-6);
                assert!(
                    ground.normal[up.index()] >= 0.0 && ground.normal.cross(wanted.normal).length() < 1e-6
                );
            }
        }
    });
}

#[test]
fn every_vertex_of_a_grid_has_its_own_height_the_rim_too() {
    let mesh = hills(&mut Rng::with_seed(6), 33, 20);
    let tree = build(&mesh, Axis::Z, Split::Tuned);
    for corner in triangles(&mesh).flat_map(|(_, triangle)| triangle.0) {
        assert_eq!(tree.height_at(corner.truncate()), Some(corner.z));
    }
}

#[test]
fn sight_equals_brute_force_and_ends_do_not_block() {
    for_each_tree(7, |rng, mesh, tree| {
        let lines: Vec<_> = (0..60).map(|_| [near_surface(rng, mesh), near_surface(rng, mesh)]).collect();
        let mut visible = vec![false; lines.len()];
        tree.are_visible(&lines, &mut visible);
        for (&[from, to], visible) in lines.iter().zip(visible) {
            let margin = ((to - from) / 2.0).clamp_length_max(2e-6 * mesh.bounds().size().length());
            let is_clear = |from, to| brute_force_hit(mesh, &Ray::between(from, to)).is_none();
            assert_eq!(tree.is_visible(from, to), visible);
            assert!(if visible { is_clear(from + margin, to - margin) } else { !is_clear(from, to) });
        }
    });
}

/// A tilted square in the user's doubles, which rounding to `f32` leaves on either side of ours.
fn slope(rng: &mut Rng, side: f64) -> (MeshTree, impl Fn(f64, f64) -> DVec3 + use<>) {
    let (corner, tilt) = (FAR_OFF + signed(rng), signed(rng).truncate() * 0.3);
    let at = move |x: f64, y: f64| corner + dvec3(x, y, tilt.dot(DVec2::new(x, y))) * side;
    let cells = (0..49).map(|cell| (f64::from(cell % 7), f64::from(cell / 7)));
    let halves = |(x, y): (f64, f64)| {
        [[(0.0, 0.0), (1.0, 0.0), (1.0, 1.0)], [(0.0, 0.0), (1.0, 1.0), (0.0, 1.0)]]
            .map(|half| half.map(|(dx, dy)| at((x + dx) / 7.0, (y + dy) / 7.0)))
    };
    (build(&soup(cells.flat_map(halves)), Axis::Z, Split::Tuned), at)
}

#[test]
fn a_sight_line_may_start_on_the_surface_at_any_slant() {
    let rng = &mut Rng::with_seed(8);
    let (tree, at) = slope(rng, 5000.0);
    for _ in 0..2000 {
        let [foot, far] = [(); 2].map(|()| at(rng.f64(), rng.f64()));
        let lift = DVec3::Z * [0.02, 1.7, 300.0][rng.usize(..3)];
        assert!(tree.is_visible(foot, far + lift) && tree.is_visible(far - lift, foot));
        assert!(tree.is_visible(foot, foot + lift) && tree.is_visible(foot, foot));
        assert!(!tree.is_visible(foot - lift, far + lift));
    }
}

#[test]
fn the_user_s_own_border_has_heights() {
    let rng = &mut Rng::with_seed(17);
    for side in [0.6, 5000.0] {
        let (tree, at) = slope(rng, side);
        let along = (0..200).map(|step| f64::from(step / 4) / 49.0);
        let border: Vec<_> =
            along.zip(0..).map(|(t, k)| [at(t, 0.0), at(t, 1.0), at(0.0, t), at(1.0, t)][k % 4]).collect();
        let mut heights = vec![None; border.len()];
        tree.heights_at(&border.iter().map(|point| point.truncate()).collect::<Vec<_>>(), &mut heights);
        for (point, height) in border.iter().zip(heights) {
            assert!(height.is_some_and(|height| (height - point.z).abs() < 1e-6 * side), "{point}");
            assert_eq!(tree.height_at(point.truncate()), height);
        }
        assert_eq!(tree.height_at(at(-1e-5, 0.5).truncate()), None);
    }
}

#[test]
fn nearest_points_equal_brute_force() {
    for_each_tree(9, |rng, mesh, tree| {
        let mut points: Vec<_> = (0..30).map(|_| near_surface(rng, mesh)).collect();
        points.extend([on_surface(rng, mesh), mesh.triangle(0).0[1], around(rng, &mesh.bounds()) + 1e9]);
        let mut hits = vec![None; points.len()];
        tree.nearest_points(&points, &mut hits);
        for (&point, hit) in points.iter().zip(hits) {
            let distances =
                triangles(mesh).map(|(_, triangle)| (triangle.nearest(point, 0).distance, triangle));
            let (wanted, triangle) = distances.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            assert_eq!(tree.nearest(point), hit);
            let (hit, tolerance) = (hit.unwrap(), 1e-6 * (wanted + triangle.bounds().size().length()) + 1e-8);
            assert!((hit.distance - wanted).abs() <= tolerance, "{point}: {hit:?}, not {wanted}");
            assert!((hit.point.distance(point) - hit.distance).abs() <= tolerance);
            assert!(hit.point.distance(mesh.triangle(hit.triangle).at(hit.barycentrics)) <= tolerance);
        }
    });
}

#[test]
fn regions_equal_brute_force() {
    type Visitor<'a> = &'a mut dyn FnMut(u64, Triangle) -> ControlFlow<()>;
    for_each_tree(10, |rng, mesh, tree| {
        let check = |touches: &dyn Fn(&Triangle) -> bool, query: &dyn Fn(Visitor)| {
            let mut ids = Vec::new();
            query(&mut |id, triangle| {
                assert_eq!(triangle, mesh.triangle(id));
                ids.push(id as u32);
                ControlFlow::Continue(())
            });
            let mut visits = 0;
            query(&mut |_, _| {
                visits += 1;
                ControlFlow::Break(())
            });
            assert_eq!(visits, ids.len().min(1));
            let mut sorted = ids.clone();
            sorted.sort_unstable();
            let wanted: Vec<_> = triangles(mesh).filter(|(_, t)| touches(t)).map(|(id, _)| id).collect();
            assert_eq!(sorted, wanted);
            ids
        };
        for round in 0..12 {
            let corner = if round % 3 == 0 { mesh.triangle(0).0[round % 2] } else { near_surface(rng, mesh) };
            let aabb = Aabb::new(corner, corner + signed(rng) * [0.0, 0.5, 4.0, 60.0][round % 4]);
            let (rect, sphere) =
                (aabb.ground(tree.up()), Sphere { centre: corner, radius: aabb.size().x + 0.01 });
            check(&|triangle| triangle.touches_box(&aabb), &|visit| tree.visit_box(&aabb, visit));
            check(&|triangle| triangle.touches_sphere(&sphere), &|visit| tree.visit_sphere(&sphere, visit));
            let wanted = check(&|triangle| triangle.touches_rect(&rect, tree.up()), &|visit| {
                tree.visit_rect(&rect, visit)
            });
            let mut ids = vec![7];
            tree.triangles_in_rect(&rect, &mut ids);
            assert_eq!(ids, wanted);
        }
        let mut ids = Vec::new();
        tree.triangles_in_rect(&Rect { min: DVec2::NEG_INFINITY, max: DVec2::INFINITY }, &mut ids);
        assert_eq!(ids, tree.order());
        tree.triangles_in_rect(&Rect { min: DVec2::NAN, max: DVec2::INFINITY }, &mut ids);
        assert_eq!(ids, []);
    });
}

#[test]
fn the_nearest_of_two_slivers_is_found() {
    let rng = &mut Rng::with_seed(28);
    for level in crate::simd::levels() {
        for _ in 0..200 {
            let (end, width) = (signed(rng) * 40.0, signed(rng) * 10_f64.powi(-rng.i32(1..4)));
            let mesh = soup([[end + width, -end, end], [-end, end + width, width - end]]);
            let tree = build(&mesh, Axis::Z, Split::Tuned).with_simd(level);
            for _ in 0..50 {
                let point = on_surface(rng, &mesh) + signed(rng) * 1e-5;
                let distances = triangles(&mesh).map(|(_, triangle)| triangle.nearest(point, 0).distance);
                let excess = tree.nearest(point).unwrap().distance - distances.fold(f64::MAX, f64::min);
                assert!(excess <= 2e-6 * end.length(), "{excess} at {point}");
            }
        }
    }
}
