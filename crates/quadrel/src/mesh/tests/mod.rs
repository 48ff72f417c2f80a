//! The scenes that the static tree's tests share.

mod bundles;
mod classic;
mod cull;
mod queries;
mod structure;

use std::f64::consts::{PI, TAU};

use fastrand::Rng;
use glam::{DVec2, DVec3, dvec3};

use super::{Mesh, MeshTree, Split};
use crate::terrain::Placement;
use crate::{Aabb, Axis, Frame, Heightmap, Triangle};

const FAR_OFF: DVec3 = dvec3(2_600_000.25, -5_200_000.5, 8_000.125);

fn signed(rng: &mut Rng) -> DVec3 {
    dvec3(rng.f64(), rng.f64(), rng.f64()) * 2.0 - 1.0
}

/// A point in or near a box.
fn around(rng: &mut Rng, bounds: &Aabb) -> DVec3 {
    bounds.centre() + signed(rng) * (bounds.size() * 0.6 + bounds.size().length() * 0.02)
}

fn soup(triangles: impl IntoIterator<Item = [DVec3; 3]>) -> Mesh {
    let positions: Vec<_> = triangles.into_iter().flatten().map(|corner| corner.to_array()).collect();
    let triangles = (0..positions.len() as u32 / 3).map(|id| [3 * id, 3 * id + 1, 3 * id + 2]).collect();
    Mesh::from_f64(&positions, triangles).unwrap()
}

fn triangles(mesh: &Mesh) -> impl Iterator<Item = (u32, Triangle)> {
    (0..mesh.triangles().len()).map(|id| (id as u32, mesh.triangle(id as u64)))
}

fn hills(rng: &mut Rng, columns: u32, rows: u32) -> Mesh {
    let frame = Frame::new(columns, rows, Placement::local(DVec2::new(0.7, 1.3), rows)).unwrap();
    let heights = (0..columns * rows).map(|_| rng.f32()).collect();
    Mesh::from_heightmap(&Heightmap::new(frame, heights).unwrap()).unwrap()
}

/// A closed, bumpy ball that every ray from near its centre leaves once.
fn ball(rng: &mut Rng, centre: DVec3, rings: u32) -> Mesh {
    let around = 2 * rings;
    let mut positions = Vec::new();
    for ring in 0..=rings {
        for step in 0..around {
            let (latitude, longitude) =
                (PI * f64::from(ring) / f64::from(rings), TAU * f64::from(step) / f64::from(around));
            let direction = (DVec2::from_angle(longitude) * latitude.sin()).extend(latitude.cos());
            positions.push((centre + direction * (100.0 + rng.f64())).to_array());
        }
    }
    let at =
        |ring: u32, step: u32| ring * around + if ring.is_multiple_of(rings) { 0 } else { step % around };
    let cells = (0..rings).flat_map(|ring| (0..around).map(move |step| (ring, step)));
    let halves =
        |(r, s)| [[at(r, s), at(r + 1, s), at(r + 1, s + 1)], [at(r, s), at(r + 1, s + 1), at(r, s + 1)]];
    Mesh::from_f64(&positions, cells.flat_map(halves).collect()).unwrap()
}

/// Meshes of the kinds that break trees.
fn meshes(rng: &mut Rng) -> Vec<Mesh> {
    let mut scattered = |count: usize, centre: DVec3, spread: DVec3, sizes: f64| {
        let triangle = |_| {
            let (at, size) = (centre + signed(rng) * spread, sizes.powf(rng.f64().powi(4)));
            [(); 3].map(|()| at + signed(rng) * size)
        };
        (0..count).map(triangle).collect::<Vec<_>>()
    };
    let mixed_sizes = scattered(1500, DVec3::ZERO, dvec3(90.0, 60.0, 8.0), 200.0);
    let far_off = scattered(900, FAR_OFF, DVec3::splat(12.0), 3.0);
    let tower = scattered(1200, DVec3::ZERO, dvec3(3.0, 3.0, 300.0), 2.0);
    let mut stadium = scattered(600, DVec3::ZERO, DVec3::splat(5.0), 1.0);
    stadium.push([dvec3(-1e6, -1e6, -9.0), dvec3(1e6, -1e6, -9.0), dvec3(0.0, 1e6, -9.0)]);
    let mut degenerate = scattered(300, DVec3::ZERO, DVec3::splat(4.0), 2.0);
    for (at, corners) in degenerate.iter_mut().enumerate().filter(|(at, _)| at % 3 != 0) {
        *corners = [corners[0], corners[at % 2], corners[0]];
    }
    let flat = [DVec3::ZERO, DVec3::X, DVec3::Y];
    vec![
        hills(rng, 41, 23),
        ball(rng, FAR_OFF, 16),
        soup(mixed_sizes),
        soup(far_off),
        soup(tower),
        soup(stadium),
        soup(degenerate),
        soup([flat; 400]),
        soup([flat]),
        soup([[DVec3::ONE; 3]; 40]),
    ]
}

fn build(mesh: &Mesh, up: Axis, split: Split) -> MeshTree {
    MeshTree::build_with(mesh, up, split).unwrap()
}

/// Checks every mesh in every plane, under every rule, and with every instruction set.
fn for_each_tree(seed: u64, mut check: impl FnMut(&mut Rng, &Mesh, &MeshTree)) {
    let rng = &mut Rng::with_seed(seed);
    for mesh in meshes(rng) {
        let rules = [Split::Tuned, Split::LeafSize(rng.u32(1..40)), Split::Levels(rng.u32(1..7))];
        for level in crate::simd::levels() {
            let turn = rng.usize(..3);
            for (at, split) in rules.into_iter().enumerate() {
                check(rng, &mesh, &build(&mesh, Axis::ALL[(at + turn) % 3], split).with_simd(level));
            }
        }
    }
}
