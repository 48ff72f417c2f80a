//! Culling to a draw list. Peers get clusters of 256 neighbouring triangles, skip all tests under a
//! node that is wholly in view, and merge the ranges that they can.

use std::hint::black_box;
use std::ops::Range;
use std::time::Duration;

use benchmarks::report::{best_of, compare};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use obvhs::bvh2::Bvh2;
use parry3d::partitioning::{Bvh, BvhBuildStrategy, BvhNodeIndex, TraversalAction};
use quadrel::geometry::Overlap;
use quadrel::glam::{DVec2, Vec3A};
use quadrel::{Aabb, Camera, DrawList, Lens, View};

use crate::scene::Scene;

const CLUSTER: u32 = 256;

/// Level, oblique and steep views from low and high.
pub fn cameras(scene: &Scene) -> Vec<Camera> {
    let (rng, up) = (&mut fastrand::Rng::with_seed(1), scene.tree.up());
    let ground = scene.tree.bounds().ground(up);
    let camera = |at: usize| {
        let place = ground.min + ground.size() * (DVec2::new(rng.f64(), rng.f64()) * 0.6 + 0.2);
        let (altitude, pitch_degrees) = [(0.002, 0.0_f64), (0.02, -20.0), (0.1, -50.0), (0.2, -85.0)][at % 4];
        let eye = up.lift(place, scene.ground_height(place) + altitude * ground.size().max_element());
        let (sin, cos) = pitch_degrees.to_radians().sin_cos();
        let target = eye + up.lift(DVec2::from_angle(rng.f64() * std::f64::consts::TAU) * cos, sin);
        Camera::new(eye, target, up, Lens::Perspective { fov_degrees: 60.0 }, [1920, 1080])
            .expect("a valid camera")
    };
    (0..200).map(camera).collect()
}

pub fn run(scene: &Scene) {
    let views: Vec<_> = cameras(scene).iter().map(Camera::view).collect();
    let origin = scene.mesh.origin();
    let bounds = |ids: &[u32]| Aabb::around(ids.iter().flat_map(|&id| scene.mesh.triangle(id.into()).0));
    let corners = |aabb: Aabb| [aabb.min, aabb.max].map(|corner| (corner - origin).as_vec3().to_array());
    let boxes: Vec<_> = scene.tree.order().chunks(CLUSTER as usize).map(|ids| corners(bounds(ids))).collect();
    let (mut parry, mut obvhs, mut scan) = (Parry::new(&boxes), Obvhs::new(&boxes), Scan::new(&boxes));

    let count = views.len() as f64;
    let time_peer = |name, cull: &mut dyn FnMut(&Planes, &mut Ranges)| {
        let (mut list, mut totals) = (Ranges::default(), [0; 2]);
        let seconds = best_of(20, || {
            for view in &views {
                list.0.clear();
                cull(&Planes::new(view, scene), black_box(&mut list));
            }
        });
        for view in &views {
            list.0.clear();
            cull(&Planes::new(view, scene), &mut list);
            totals =
                [totals[0] + list.0.len(), totals[1] + list.0.iter().map(|range| range.len()).sum::<usize>()];
        }
        println!(
            "  {name}: {:.0} ranges, {:.0} triangles",
            totals[0] as f64 / count,
            totals[1] as f64 / count
        );
        (name, seconds / count * 1e6)
    };
    let peers = [
        time_peer("parry", &mut |planes, list| parry.cull(planes, list)),
        time_peer("obvhs", &mut |planes, list| obvhs.cull(planes, list)),
        time_peer("SIMD scan", &mut |planes, list| scan.cull(planes, list)),
    ];
    // Our runs follow the quads, so they are shorter than their grain and tighter than the peers'.
    for (task, grain) in [
        ("cull, grain 1024", 4 * CLUSTER),
        ("cull, grain 512", 2 * CLUSTER),
        ("cull, grain 256", CLUSTER),
        ("cull, finest", 0),
    ] {
        let mut list = DrawList::with_grain(grain);
        let seconds =
            best_of(20, || views.iter().for_each(|view| scene.tree.cull(view, black_box(&mut list))));
        let totals = views.iter().fold([0.0; 2], |[ranges, triangles], view| {
            scene.tree.cull(view, &mut list);
            [ranges + list.ranges().len() as f64, triangles + list.triangles() as f64]
        });
        println!("  {task}: {:.0} ranges, {:.0} triangles", totals[0] / count, totals[1] / count);
        compare(task, "us", seconds / count * 1e6, &peers);
    }
}

/// The classic algorithm's build time, and what it draws and drops beside a test of each triangle.
pub fn run_classic(scene: &Scene, our_build_ms: f64) {
    let (up, mut root) = (scene.tree.up(), None);
    let seconds = best_of(1, || root = Some(crate::classic::Node::build(&scene.mesh, up)));
    compare("build", "ms", our_build_ms, &[("classic quadtree", seconds * 1e3)]);
    let (root, cameras, mut list) = (root.expect("just built"), cameras(scene), DrawList::new());
    for (first, name) in [(0, "level"), (3, "steep")] {
        let [mut in_view, mut ours, mut drawn, mut dropped] = [0.0; 4];
        for camera in cameras[first..].iter().step_by(4).take(4) {
            let (view, mut is_drawn) = (camera.view(), vec![false; scene.tree.order().len()]);
            let mut draw = |ids: &[u32]| ids.iter().for_each(|&id| is_drawn[id as usize] = true);
            root.cull(up.ground(camera.eye()), up.ground(camera.axes()[2]), &mut draw);
            for (id, is_drawn) in is_drawn.into_iter().enumerate() {
                let visible = view.overlap(&scene.mesh.triangle(id as u64).bounds()) != Overlap::Outside;
                in_view += f64::from(visible);
                drawn += f64::from(is_drawn);
                dropped += f64::from(visible && !is_drawn);
            }
            scene.tree.cull(&view, &mut list);
            ours += list.triangles() as f64;
        }
        println!(
            "  {name} views: ours draws {:.2}x what is in view; classic draws {:.2}x and drops {:.1}% of it",
            ours / in_view,
            drawn / in_view,
            100.0 * dropped / in_view
        );
    }
}

#[derive(Default)]
struct Ranges(Vec<Range<u32>>);

impl Ranges {
    #[inline(always)]
    fn add(&mut self, clusters: Range<u32>) {
        match self.0.last_mut() {
            Some(last) if last.end == clusters.start * CLUSTER => last.end = clusters.end * CLUSTER,
            _ => self.0.push(clusters.start * CLUSTER..clusters.end * CLUSTER),
        }
    }
}

/// A frustum relative to the mesh's origin. Ours has five planes, as it has no far one.
struct Planes([(Vec3A, f32); 5]);

impl Planes {
    fn new(view: &View, scene: &Scene) -> Self {
        let frustum = view.frustum.translated(-scene.mesh.origin());
        Self(std::array::from_fn(|at| {
            (frustum.planes()[at].truncate().as_vec3a(), frustum.planes()[at].w as f32)
        }))
    }

    #[inline(always)]
    fn overlap(&self, min: [f32; 3], max: [f32; 3]) -> Overlap {
        let (min, max) = (Vec3A::from(min), Vec3A::from(max));
        let (centre, half, mut overlap) = ((min + max) * 0.5, (max - min) * 0.5, Overlap::Inside);
        for (normal, offset) in self.0 {
            let (distance, reach) = (normal.dot(centre) + offset, normal.abs().dot(half));
            if distance < -reach {
                return Overlap::Outside;
            }
            overlap = if distance < reach { Overlap::Partial } else { overlap };
        }
        overlap
    }
}

struct Parry(Bvh, Vec<BvhNodeIndex>);

impl Parry {
    fn new(boxes: &[[[f32; 3]; 2]]) -> Self {
        let aabb = |&[min, max]: &[[f32; 3]; 2]| parry3d::bounding_volume::Aabb::new(min.into(), max.into());
        Self(
            Bvh::from_leaves(BvhBuildStrategy::Binned, &boxes.iter().map(aabb).collect::<Vec<_>>()),
            Vec::new(),
        )
    }

    fn cull(&mut self, planes: &Planes, list: &mut Ranges) {
        let Self(tree, inside) = self;
        tree.traverse_indexed(None, |node, index| {
            match (planes.overlap(node.mins().into(), node.maxs().into()), node.leaf_data()) {
                (Overlap::Outside, _) => {}
                (_, Some(cluster)) => list.add(cluster..cluster + 1),
                (Overlap::Inside, None) => inside.push(index),
                (Overlap::Partial, None) => return TraversalAction::Continue,
            }
            TraversalAction::Prune
        });
        for index in inside.drain(..) {
            tree.traverse_indexed(Some(index), |node, _| {
                node.leaf_data().inspect(|&cluster| list.add(cluster..cluster + 1));
                TraversalAction::Continue
            });
        }
    }
}

struct Obvhs(Bvh2, Vec<(u32, bool)>);

impl Obvhs {
    fn new(boxes: &[[[f32; 3]; 2]]) -> Self {
        let boxes: Vec<_> =
            boxes.iter().map(|&[min, max]| obvhs::aabb::Aabb::new(min.into(), max.into())).collect();
        let settings =
            obvhs::BvhBuildParams { max_prims_per_leaf: 1, ..obvhs::BvhBuildParams::medium_build() };
        Self(obvhs::bvh2::builder::build_bvh2(&boxes, settings, &mut Duration::default()), Vec::new())
    }

    fn cull(&mut self, planes: &Planes, list: &mut Ranges) {
        let Self(tree, stack) = self;
        stack.push((0, false));
        while let Some((index, inside)) = stack.pop() {
            let node = &tree.nodes[index as usize];
            let aabb = node.aabb();
            match if inside { Overlap::Inside } else { planes.overlap(aabb.min.into(), aabb.max.into()) } {
                Overlap::Outside => {}
                _ if node.is_leaf() => {
                    let cluster = tree.primitive_indices[node.first_index as usize];
                    list.add(cluster..cluster + 1);
                }
                overlap => {
                    stack.extend([1, 0].map(|child| (node.first_index + child, overlap == Overlap::Inside)))
                }
            }
        }
    }
}

/// Every cluster against every plane, sixteen at a time.
struct Scan(Vec<[[f32; 16]; 6]>, Level);

impl Scan {
    fn new(boxes: &[[[f32; 3]; 2]]) -> Self {
        let block = |boxes: &[[[f32; 3]; 2]]| {
            std::array::from_fn(|row| {
                std::array::from_fn(|lane| boxes.get(lane).map_or(f32::NAN, |b| b[row / 3][row % 3]))
            })
        };
        Self(boxes.chunks(16).map(block).collect(), Level::new())
    }

    fn cull(&mut self, planes: &Planes, list: &mut Ranges) {
        let rows =
            planes.0.map(|(normal, _)| [0, 1, 2].map(|axis| axis + 3 * usize::from(normal[axis] > 0.0)));
        dispatch!(self.1, simd => for (block, first) in self.0.iter().zip((0..).step_by(16)) {
            let mut kept = 0xFFFF;
            for ((normal, offset), rows) in planes.0.iter().zip(&rows) {
                let mut distance = f32x16::splat(simd, *offset);
                for axis in 0..3 {
                    distance = f32x16::load_array_ref(simd, &block[rows[axis]]).mul_add(normal[axis], distance);
                }
                kept &= distance.simd_ge(0.0).to_bitmask();
            }
            while kept != 0 {
                let start = kept.trailing_zeros();
                let end = start + (kept >> start).trailing_ones();
                list.add(first + start..first + end);
                kept &= !0 << end;
            }
        });
    }
}
