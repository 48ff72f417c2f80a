//! Rays traced together against the same rays alone, which the other tests hold to brute force.

use super::queries::{near_surface, on_surface};
use super::*;
use crate::{Hit, Ray};

/// How many of the rays were answered together.
#[track_caller]
fn answered_alike(tree: &MeshTree, rays: &[Ray]) -> usize {
    let (mut hits, mut left) = (vec![None; rays.len()], vec![false; rays.len()]);
    tree.cast_bundles(rays, &mut hits, &mut |at| left[at] = true);
    let answered = rays.iter().zip(hits).zip(&left).filter(|(_, left)| !**left);
    answered
        .map(|((ray, hit), _): ((_, Option<Hit>), _)| assert_eq!(hit, tree.first_hit(ray), "{ray:?}"))
        .count()
}

#[test]
fn answers_are_those_of_single_rays() {
    let mut answered = 0;
    for_each_tree(31, |rng, mesh, tree| {
        let corner =
            |rng: &mut Rng| mesh.triangle(rng.u64(..mesh.triangles().len() as u64)).0[rng.usize(..3)];
        for round in 0..8 {
            let origin =
                [near_surface(rng, mesh), around(rng, &mesh.bounds()), on_surface(rng, mesh), corner(rng)];
            let (origin, mut rays) = (origin[round % 4], Vec::new());
            for _ in 0..rng.usize(1..40) {
                // From far below the rounding of a slope up to a good part of the view.
                let (aim, spread) = (corner(rng) - origin, 10_f64.powf(rng.f64() * 8.5 - 9.5));
                let length = 10_f64.powi(rng.i32(-6..6));
                for _ in 0..16 {
                    let direction = (aim + signed(rng) * aim.length() * spread) * length;
                    let reach = [f64::INFINITY, 1.0, 1.0 + spread, 2.0 * rng.f64()][rng.usize(..4)];
                    rays.push(Ray { origin, direction, max_distance: reach / length });
                }
            }
            rays.truncate(rays.len() - rng.usize(..8));
            answered += answered_alike(tree, &rays);
        }
    });
    assert!(answered > 20_000, "only {answered} rays were answered together");
}

#[test]
fn nearly_all_of_a_scan_is_answered_together_at_any_scale() {
    let rng = &mut Rng::with_seed(32);
    let unit = ball(rng, DVec3::ZERO, 24);
    for scale in [2e-5, 1.0, 5e6] {
        let positions = unit.positions().iter().map(|position| position.map(|part| part * scale as f32));
        let tree =
            build(&Mesh::new(positions.collect(), unit.triangles().to_vec()).unwrap(), Axis::Y, Split::Tuned);
        let origin = signed(rng) * 40.0 * scale;
        let ray = |at: u32| {
            let (bearing, elevation) = (f64::from(at / 64) * 0.02, f64::from(at % 64) * 0.012 - 0.7);
            Ray::new(origin, (DVec2::from_angle(bearing) * elevation.cos()).extend(elevation.sin()))
        };
        let rays: Vec<_> = (0..64 * 320).map(ray).collect();
        let answered = answered_alike(&tree, &rays);
        assert!(answered * 10 > rays.len() * 9, "{answered} of {} at a scale of {scale}", rays.len());
    }
}
