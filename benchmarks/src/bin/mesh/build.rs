//! Build time and memory.

use std::time::Duration;

use benchmarks::report::{best_of, compare};
use obvhs::triangle::Triangle;
use parry3d::bounding_volume::Aabb;
use parry3d::partitioning::{Bvh, BvhBuildStrategy};
use quadrel::MeshTree;

use crate::scene::Scene;

pub fn our_milliseconds(scene: &Scene) -> f64 {
    1e3 * best_of(7, || MeshTree::build(&scene.mesh, scene.tree.up()))
}

pub fn obvhs_triangles(scene: &Scene) -> Vec<Triangle> {
    scene.corners().map(|[a, b, c]| Triangle { v0: a.into(), v1: b.into(), v2: c.into() }).collect()
}

/// The Rust peers are handed their triangles or boxes ready made, outside the timing.
pub fn run(scene: &Scene, with_peers: bool) {
    let per_triangle = |bytes: usize| bytes as f64 / scene.mesh.triangles().len() as f64;
    let (mut times, mut sizes) = (Vec::new(), Vec::new());
    if with_peers {
        let triangles = obvhs_triangles(scene);
        let fastest = || {
            obvhs::bvh2::builder::build_bvh2_from_tris(
                &triangles,
                obvhs::BvhBuildParams::fastest_build(),
                &mut Duration::default(),
            )
        };
        times.push(("obvhs, fastest", 1e3 * best_of(2, fastest)));
        let boxes: Vec<_> =
            scene.corners().map(|corners| Aabb::from_points(corners.map(Into::into))).collect();
        let mut parry_bytes = 0;
        for (name, strategy) in
            [("parry, PLOC", BvhBuildStrategy::Ploc), ("parry, binned", BvhBuildStrategy::Binned)]
        {
            times.push((
                name,
                1e3 * best_of(1, || parry_bytes = Bvh::from_leaves(strategy, &boxes).total_memory_size()),
            ));
        }
        sizes.push(("parry", per_triangle(parry_bytes)));
    }
    #[cfg(feature = "embree")]
    if with_peers {
        use benchmarks::embree::{Mode, Scene};
        for (name, mode) in [("Embree", Mode::Default), ("Embree, robust", Mode::Robust)] {
            let (mut ready, mut built) =
                (vec![Scene::triangles(&scene.mesh, mode), Scene::triangles(&scene.mesh, mode)], Vec::new());
            times.push((name, 1e3 * best_of(2, || built.extend(ready.pop().map(Scene::commit)))));
            sizes.push((name, per_triangle(built[0].bytes())));
        }
    }
    compare("build", "ms", our_milliseconds(scene), &times);
    compare("memory a triangle", "B", per_triangle(scene.tree.bytes()), &sizes);
}
