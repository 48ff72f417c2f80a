//! The exact tests that every tree relies on, against slow methods that share no code with them.

use fastrand::Rng;
use glam::{DVec2, DVec3};

use super::*;

fn point(rng: &mut Rng) -> DVec3 {
    DVec3::new(rng.f64(), rng.f64(), rng.f64()) * 4.0 - 2.0
}

/// Ordinary triangles, slivers, segments and points.
fn triangles(seed: u64) -> impl Iterator<Item = (Rng, Triangle)> {
    let mut rng = Rng::with_seed(seed);
    (0..2000).map(move |at| {
        let [a, b, c] = [(); 3].map(|()| point(&mut rng));
        let corners = [[a, b, c], [a, b, c], [a, b, a.lerp(b, 0.3) + c * 1e-9], [a, b, b], [a, a, a]];
        (rng.fork(), Triangle(corners[at % 5]))
    })
}

/// Whether anything is left of the triangle after clipping it to each side of the box.
fn survives_clipping(triangle: &Triangle, aabb: &Aabb) -> bool {
    let mut polygon = triangle.0.to_vec();
    for (axis, sign) in (0..3).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
        let depth = |p: DVec3| sign * (p[axis] - if sign > 0.0 { aabb.min[axis] } else { aabb.max[axis] });
        let edges = polygon.iter().zip(polygon.iter().cycle().skip(1));
        let clip = |(&p, &q): (&DVec3, &DVec3)| {
            let crosses = (depth(p) >= 0.0) != (depth(q) >= 0.0);
            [(depth(p) >= 0.0).then_some(p), crosses.then(|| p.lerp(q, depth(p) / (depth(p) - depth(q))))]
        };
        polygon = edges.flat_map(clip).flatten().collect();
    }
    !polygon.is_empty()
}

#[test]
fn boxes_and_rectangles_are_touched_as_clipping_says() {
    for (mut rng, triangle) in triangles(1) {
        let aabb = Aabb::new(point(&mut rng), point(&mut rng));
        assert_eq!(triangle.touches_box(&aabb), survives_clipping(&triangle, &aabb));
        for up in Axis::ALL {
            let rect = aabb.ground(up);
            let column = Aabb::new(up.lift(rect.min, -9.0), up.lift(rect.max, 9.0));
            assert_eq!(triangle.touches_rect(&rect, up), survives_clipping(&triangle, &column));
        }
    }
}

/// A point of a convex shape is the nearest if no corner lies on the near side of it.
#[test]
fn the_nearest_point_has_no_corner_before_it() {
    for (mut rng, triangle) in triangles(2) {
        let from = point(&mut rng);
        let hit = triangle.nearest(from, 7);
        assert!(
            hit.barycentrics.min_element() >= 0.0 && (hit.barycentrics.element_sum() - 1.0).abs() < 1e-12
        );
        assert!((hit.point.distance(from) - hit.distance).abs() < 1e-12);
        assert!(triangle.0.iter().all(|&corner| (corner - hit.point).dot(from - hit.point) < 1e-7));
    }
}

#[test]
fn a_ray_hits_where_it_is_aimed_and_only_inside() {
    for (mut rng, triangle) in triangles(3).filter(|(_, triangle)| triangle.area() > 0.01) {
        let (origin, weights) = (point(&mut rng), point(&mut rng).truncate() / 2.0);
        let weights = DVec3::new(1.0 - weights.element_sum(), weights.x, weights.y);
        let aim = triangle.at(weights);
        let hit = triangle.hit(&Ray::new(origin, aim - origin), 7);
        assert_eq!(hit.is_some(), weights.min_element() > 0.0);
        assert!(hit.is_none_or(|hit| hit.barycentrics.distance(weights)
            + (hit.distance - origin.distance(aim)).abs()
            < 1e-8));
        assert_eq!(triangle.hit(&Ray::new(origin, origin - aim), 7), None);
        assert_eq!(triangle.hit(&Ray::between(origin, origin.lerp(aim, 0.99)), 7), None);
    }
}

#[test]
fn a_ray_in_a_triangle_s_plane_is_never_given_a_point_that_it_does_not_pass() {
    for (mut rng, triangle) in triangles(4) {
        for _ in 0..50 {
            let [from, to] = [(); 2].map(|()| triangle.at(point(&mut rng)));
            let ray = Ray::new(from, to - from);
            assert!(triangle.hit(&ray, 7).is_none_or(|hit| hit.point.distance(ray.at(hit.distance)) < 1e-8));
        }
    }
}

#[test]
fn a_rectangle_knows_its_corners_and_distances() {
    let rect = Rect::around([DVec2::new(3.0, 1.0), DVec2::new(1.0, 5.0), DVec2::new(2.0, 2.0)]);
    assert_eq!(
        rect.corners().map(|corner| corner.to_array()),
        [[1.0, 1.0], [3.0, 1.0], [3.0, 5.0], [1.0, 5.0]]
    );
    assert!(rect.corners().iter().all(|&corner| rect.contains(corner)) && !rect.contains(DVec2::ZERO));
    assert_eq!(
        [[2.0, 2.0], [2.0, 7.0], [6.0, 9.0]].map(|place| rect.distance(place.into())),
        [0.0, 2.0, 5.0]
    );
    assert!(rect.overlaps(&Rect::new(rect.max, rect.max + 1.0)) && !rect.overlaps(&Rect::EMPTY));
}

#[test]
fn a_ray_in_the_side_of_a_box_meets_it() {
    let aabb = Aabb::new(DVec3::ZERO, DVec3::ONE);
    assert_eq!(aabb.ray_span(&Ray::new(DVec3::new(-2.0, 0.0, 1.0), DVec3::X)), Some([2.0, 3.0]));
    assert_eq!(aabb.ray_span(&Ray::new(DVec3::new(-2.0, 0.0, 1.1), DVec3::X)), None);
    assert_eq!(aabb.ray_span(&Ray::new(DVec3::new(-2.0, 0.0, 1.0), -DVec3::X)), None);
}
