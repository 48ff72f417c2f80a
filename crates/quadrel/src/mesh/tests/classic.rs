//! The grid mesh of the classic terrain quadtree, and each of that algorithm's faults.

use super::cull::drawn;
use super::*;
use crate::{Camera, DrawList, Lens, Rect};

#[test]
fn the_grid_mesh_has_the_classic_order_and_leaves_out_holes() {
    let grid = |heights: Vec<f32>| {
        let frame = Frame::new(3, 2, Placement::local(DVec2::splat(2.0), 2)).unwrap();
        Mesh::from_heightmap(&Heightmap::new(frame, heights).unwrap())
    };
    let mesh = grid(vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    assert_eq!(mesh.triangles(), [[0, 4, 3], [1, 4, 0], [1, 5, 4], [2, 5, 1]]);
    assert_eq!(mesh.triangle(0).0, [dvec3(0.0, 2.0, 1.0), dvec3(2.0, 0.0, 5.0), dvec3(0.0, 0.0, 4.0)]);
    let holed = grid(vec![1.0, 2.0, 3.0, 4.0, 5.0, f32::NAN]).unwrap();
    assert_eq!(holed.triangles(), [[0, 4, 3], [1, 4, 0]]);
    assert!(grid(vec![f32::NAN; 6]).is_err());
}

/// The 82-degree rule draws too much in a level view, and drops what lies behind a camera that looks down.
#[test]
fn level_and_steep_views_get_what_they_show() {
    let mesh = hills(&mut Rng::with_seed(31), 400, 220);
    let tree = build(&mesh, Axis::Z, Split::LeafSize(500));
    for (height, pitch_degrees) in [(3.0, 0.0), (90.0, -85.0)] {
        let (eye, pitch) =
            (mesh.bounds().centre().with_z(height), DVec2::from_angle(f64::to_radians(pitch_degrees)));
        let lens = Lens::Perspective { fov_degrees: 60.0 };
        let camera = Camera::new(eye, eye + dvec3(pitch.x, 0.0, pitch.y), Axis::Z, lens, [16, 9]).unwrap();
        let (drawn, matrix) =
            (drawn(&tree, &camera.view(), DrawList::new()), camera.relative_view_projection());
        let in_picture = |corner: &DVec3| {
            let clip = matrix * (corner - eye).extend(1.0);
            clip.x.abs().max(clip.y.abs()) <= clip.w
        };
        let shown: Vec<_> =
            triangles(&mesh).filter(|(_, triangle)| triangle.0.iter().any(in_picture)).collect();
        assert!(shown.iter().all(|(id, _)| drawn[*id as usize]));
        assert!(drawn.iter().filter(|&&drawn| drawn).count() * 10 <= shown.len() * 11);
    }
}

#[test]
fn shapes_that_cross_with_no_corner_inside_overlap_in_every_plane() {
    let (wide, tall) = (
        Rect::new(DVec2::new(-9.0, -0.1), DVec2::new(9.0, 0.1)),
        Rect::new(DVec2::new(-0.1, -9.0), DVec2::new(0.1, 9.0)),
    );
    assert!(
        wide.overlaps(&tall)
            && tall.overlaps(&wide)
            && !tall.corners().iter().any(|&corner| wide.contains(corner))
    );
    for up in Axis::ALL {
        let [a, b, c, _] = wide.corners().map(|corner| up.lift(corner, 4.0));
        let mut ids = Vec::new();
        build(&soup([[a, b, c]]), up, Split::Tuned).triangles_in_rect(&tall, &mut ids);
        assert_eq!(ids, [0]);
    }
}

#[test]
fn stored_triangles_keep_their_heights() {
    let mesh = soup([[dvec3(0.0, 5.0, 0.0), dvec3(4.0, 9.0, 0.0), dvec3(0.0, 5.0, 4.0)]]);
    assert_eq!(build(&mesh, Axis::Y, Split::Levels(3)).height_at(DVec2::ONE), Some(6.0));
}

/// Filing by one corner loses a triangle from the leaves that it only reaches into.
#[test]
fn a_triangle_is_found_once_wherever_it_reaches() {
    let mut corners: Vec<_> = triangles(&hills(&mut Rng::with_seed(32), 20, 20)).map(|(_, t)| t.0).collect();
    corners.push([dvec3(-50.0, -50.0, 0.0), dvec3(200.0, -50.0, 0.0), dvec3(-50.0, 200.0, 0.0)]);
    let (wide, mut ids) = (corners.len() as u32 - 1, Vec::new());
    let tree = build(&soup(corners), Axis::Z, Split::LeafSize(4));
    for place in tree.quads().map(|quad| quad.square().centre()).filter(|place| place.element_sum() < 150.0) {
        tree.triangles_at(place, &mut ids);
        assert_eq!(ids.iter().filter(|&&id| id == wide).count(), 1);
    }
}

/// A build that rescanned the mesh for each quad would take 10^11 steps here.
#[test]
fn a_quad_costs_only_its_own_triangles() {
    let tree = build(&hills(&mut Rng::with_seed(33), 400, 400), Axis::Z, Split::LeafSize(2));
    assert!(tree.quads().len() > 200_000);
}

#[test]
fn coincident_triangles_and_zero_levels_do_not_recurse_without_end() {
    let mesh = soup([[DVec3::ZERO, DVec3::X, DVec3::Y]; 5000]);
    assert_eq!(build(&mesh, Axis::Z, Split::LeafSize(1)).levels(), MeshTree::MAX_LEVELS);
    for split in [Split::Levels(0), Split::Levels(MeshTree::MAX_LEVELS + 1), Split::LeafSize(0)] {
        assert!(MeshTree::build_with(&mesh, Axis::Z, split).is_err());
    }
}
