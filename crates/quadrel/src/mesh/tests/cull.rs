//! Culling keeps all that is in view, and little else.

use glam::DMat4;

use super::*;
use crate::geometry::{ClipDepth, Cone, Frustum, Overlap};
use crate::{Camera, DrawList, Lens, Sphere, View};

/// For each triangle id, whether it is drawn.
pub(super) fn drawn(tree: &MeshTree, view: &View, mut list: DrawList) -> Vec<bool> {
    tree.cull(view, &mut list);
    assert!(list.ranges().iter().all(|range| !range.is_empty()));
    assert!(list.ranges().windows(2).all(|pair| pair[0].end < pair[1].start), "ranges are not merged");
    let mut drawn = vec![false; tree.order().len()];
    for place in list.ranges().iter().cloned().flatten() {
        drawn[tree.order()[place as usize] as usize] = true;
    }
    assert_eq!(list.triangles() as usize, drawn.iter().filter(|&&drawn| drawn).count());
    for quad in tree.quads().take(30) {
        assert_eq!(list.keeps_any(quad.range()), quad.triangles().iter().any(|&id| drawn[id as usize]));
    }
    drawn
}

fn random_camera(rng: &mut Rng, mesh: &Mesh, up: Axis) -> Camera {
    let (bounds, size) = (mesh.bounds(), mesh.bounds().size().length() + 1.0);
    let lens = match rng.bool() {
        true => Lens::Perspective { fov_degrees: 5.0 + 120.0 * rng.f64() },
        false => Lens::Orthographic { height: size * (0.01 + rng.f64()), depth: size * (0.01 + rng.f64()) },
    };
    let eye = around(rng, &bounds);
    Camera::new(eye, eye + signed(rng), up, lens, [rng.u32(1..99), 50]).unwrap()
}

#[test]
fn nothing_in_view_is_culled() {
    for_each_tree(11, |rng, mesh, tree| {
        for _ in 0..8 {
            let (camera, up) = (random_camera(rng, mesh, tree.up()), tree.up());
            let mut view = if rng.u8(..4) == 0 { View::EVERYTHING } else { camera.view() };
            view.reach = rng
                .bool()
                .then(|| Sphere { centre: camera.eye(), radius: rng.f64() * mesh.bounds().size().length() });
            let cone =
                Cone::new(up, up.ground(camera.eye()), signed(rng).truncate(), rng.f64() * 180.0).unwrap();
            view.cone = rng.bool().then_some(cone);
            let drawn = drawn(tree, &view, DrawList::with_grain([0, 256][rng.usize(..2)]));
            for (id, triangle) in triangles(mesh) {
                assert!(
                    drawn[id as usize] || view.overlap(&triangle.bounds()) == Overlap::Outside,
                    "{view:?}"
                );
            }
        }
    });
}

#[test]
fn little_out_of_view_is_drawn() {
    let rng = &mut Rng::with_seed(12);
    let mesh = hills(rng, 300, 200);
    let tree = build(&mesh, Axis::Z, Split::Tuned);
    for round in 0..12 {
        let (eye, direction) =
            (mesh.bounds().centre() + signed(rng) * 9.0 + DVec3::Z * 15.0, signed(rng).with_z(-0.2));
        let camera =
            Camera::new(eye, eye + direction, Axis::Z, Lens::Perspective { fov_degrees: 60.0 }, [16, 9]);
        let cone =
            Cone::new(Axis::Z, eye.truncate(), direction.truncate(), 29.0 + 11.5 * f64::from(round)).ok();
        let view = match round % 3 {
            0 => camera.unwrap().view(),
            1 => View { reach: Some(Sphere { centre: eye, radius: 70.0 }), ..View::EVERYTHING },
            _ => View { cone, ..View::EVERYTHING },
        };
        let needed = triangles(&mesh).filter(|(_, t)| view.overlap(&t.bounds()) != Overlap::Outside).count();
        let drawn = drawn(&tree, &view, DrawList::new()).into_iter().filter(|&drawn| drawn).count();
        assert!(needed > 0 && drawn as f64 <= 1.15 * needed as f64, "{drawn} for {needed} in round {round}");
    }
}

#[test]
fn a_frustum_holds_what_its_matrix_shows_under_every_depth_convention() {
    let rng = &mut Rng::with_seed(13);
    // The rows that give clip z and w from view-space z and one, for near = 1 and far = 9.
    let conventions = [
        (ClipDepth::ZeroToOne, [9.0 / 8.0, -9.0 / 8.0], [1.0, 0.0], 9.0),
        (ClipDepth::ZeroToOne, [-1.0 / 8.0, 9.0 / 8.0], [1.0, 0.0], 9.0),
        (ClipDepth::ZeroToOne, [1.0, -1.0], [1.0, 0.0], f64::INFINITY),
        (ClipDepth::ZeroToOne, [0.0, 1.0], [1.0, 0.0], f64::INFINITY),
        (ClipDepth::ZeroToOne, [1.0 / 8.0, -1.0 / 8.0], [0.0, 1.0], 9.0),
        (ClipDepth::MinusOneToOne, [10.0 / 8.0, -18.0 / 8.0], [1.0, 0.0], 9.0),
    ];
    for (depth, z, w, far) in conventions {
        let columns =
            [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, z[0], w[0]], [0.0, 0.0, z[1], w[1]]];
        let frustum = Frustum::from_view_projection(DMat4::from_cols_array_2d(&columns), depth).unwrap();
        for _ in 0..2000 {
            let point = signed(rng) * dvec3(3.0, 3.0, 14.0);
            let shown = point.truncate().abs().max_element() <= w[0] * point.z + w[1]
                && (1.0..=far).contains(&point.z);
            assert_eq!(frustum.overlap(&Aabb::new(point, point)) == Overlap::Inside, shown);
        }
    }
    for matrix in [DMat4::ZERO, DMat4::NAN] {
        assert!(View::from_view_projection(matrix).is_err());
    }
}

#[test]
fn a_cone_holds_the_places_within_its_angle() {
    let rng = &mut Rng::with_seed(14);
    for _ in 0..5000 {
        let [apex, direction, place] = [(); 3].map(|()| signed(rng).truncate());
        let half_angle = rng.f64() * PI;
        let overlap = Cone::new(Axis::Y, apex, direction, half_angle.to_degrees())
            .unwrap()
            .overlap(&crate::Rect::new(place, place));
        assert_eq!(overlap == Overlap::Inside, direction.angle_to(place - apex).abs() <= half_angle);
    }
}

#[test]
fn a_camera_s_rays_matrix_and_view_agree() {
    let rng = &mut Rng::with_seed(15);
    let mesh = ball(rng, FAR_OFF, 3);
    for _ in 0..300 {
        let mut camera = random_camera(rng, &mesh, Axis::Y);
        if rng.bool() {
            let top = signed(rng);
            camera = camera.with_top(top).unwrap();
            assert!(camera.axes()[0].dot(top).abs() < 1e-12 && camera.axes()[1].dot(top) > 0.0);
        }
        assert!(camera.with_top(camera.axes()[2]).is_err() && camera.with_top(DVec3::NAN).is_err());
        let (size, centred) = (DVec2::from(camera.size().map(f64::from)), signed(rng).truncate() * 1.5);
        let point = camera.ray((centred * DVec2::new(1.0, -1.0) + 1.0) / 2.0 * size).at(1.0);
        let clip = camera.relative_view_projection().project_point3(point - camera.eye());
        assert!(clip.truncate().distance(centred) < 1e-6 && (0.0..=1.0).contains(&clip.z));
        let inside = camera.view().overlap(&Aabb::new(point, point)) == Overlap::Inside;
        assert_eq!(inside, centred.abs().max_element() <= 1.0);
    }
}

#[test]
fn impossible_cameras_are_refused() {
    let new = |eye, fov_degrees, size| {
        Camera::new(eye, DVec3::ZERO, Axis::Z, Lens::Perspective { fov_degrees }, size)
    };
    assert!(
        new(DVec3::Z, 60.0, [4, 3])
            .is_ok_and(|camera| camera.axes()[0] == DVec3::X && camera.with_far(0.0).is_err())
    );
    for (eye, fov, size) in [
        (DVec3::ZERO, 60.0, [4, 3]),
        (DVec3::NAN, 60.0, [4, 3]),
        (DVec3::X, 0.0, [4, 3]),
        (DVec3::X, 180.0, [4, 3]),
        (DVec3::X, f64::NAN, [4, 3]),
        (DVec3::X, 60.0, [0, 3]),
    ] {
        assert!(new(eye, fov, size).is_err());
    }
}
