//! Rays, sight lines, heights, nearest points and rectangles. Every peer's answers are checked
//! against ours.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::time::Duration;

use benchmarks::report::{best_of, compare};
use geo_index::rtree::{RTreeBuilder, RTreeIndex, sort::HilbertSort};
use parry3d::query::PointQuery;
use quadrel::glam::{DVec2, DVec3};
use quadrel::{Ray, Rect, Triangle};
use rstar::primitives::{GeomWithData, Rectangle};

use crate::scene::Scene;

/// Queries in a call: the size at which a caller would take answers while they are in the cache.
const BATCH: usize = 4096;

fn nanoseconds<T>(count: usize, action: impl FnMut() -> T) -> f64 {
    best_of(3, action) * 1e9 / count as f64
}

fn batched<Q, A: Clone + Default>(queries: &[Q], query: impl Fn(&[Q], &mut [A])) -> f64 {
    let mut answers = vec![A::default(); BATCH];
    nanoseconds(queries.len(), || {
        queries.chunks(BATCH).for_each(|chunk| query(chunk, black_box(&mut answers[..chunk.len()])))
    })
}

/// Stops the run if more than one answer in a thousand differs.
fn check(peer: &str, agreements: impl ExactSizeIterator<Item = bool>) {
    let (count, differing) = (agreements.len(), agreements.filter(|agrees| !agrees).count());
    assert!(differing * 1000 <= count, "{peer} differs in {differing} of {count} answers");
}

fn close(ours: f64, theirs: f32) -> bool {
    ours == f64::from(theirs) || (ours - f64::from(theirs)).abs() <= 0.01 + 1e-3 * ours
}

/// The peers that cast rays.
pub struct Casters {
    #[cfg(feature = "embree")]
    embree: benchmarks::embree::Scene,
    obvhs: obvhs::cwbvh::CwBvh,
    triangles: Vec<obvhs::rt_triangle::RtTriangle>,
}

impl Casters {
    pub fn new(scene: &Scene) -> Self {
        let triangles = crate::build::obvhs_triangles(scene);
        let settings = obvhs::BvhBuildParams::fast_build();
        let obvhs =
            obvhs::cwbvh::builder::build_cwbvh_from_tris(&triangles, settings, &mut Duration::default());
        let in_order = obvhs.primitive_indices.iter().map(|&id| triangles[id as usize]);
        Self {
            #[cfg(feature = "embree")]
            embree: benchmarks::embree::Scene::triangles(&scene.mesh, benchmarks::embree::Mode::Robust)
                .commit(),
            triangles: in_order.map(|t| obvhs::rt_triangle::RtTriangle::new(t.v0, t.v1, t.v2)).collect(),
            obvhs,
        }
    }

    /// Nanoseconds a ray for each peer, to the first hit or to any.
    fn time(&self, scene: &Scene, rays: &[Ray], any: bool) -> Vec<(&'static str, f64)> {
        let (origin, mut distances) = (scene.mesh.origin(), vec![0.0; rays.len()]);
        let mut hits = vec![None; rays.len()];
        scene.tree.first_hits(rays, &mut hits);
        let ours: Vec<_> =
            hits.into_iter().map(|hit| hit.map_or(f64::INFINITY, |hit| hit.distance)).collect();
        // A miss leaves the ray's own end, and a block of unknown distance is negative.
        let check = |peer, distances: &[f32]| {
            let agrees =
                |((&ours, &theirs), ray): ((&f64, &f32), &Ray)| match theirs >= ray.max_distance as f32 {
                    true => ours.is_infinite(),
                    false => ours.is_finite() && (any || close(ours, theirs)),
                };
            check(peer, ours.iter().zip(distances).zip(rays).map(agrees));
        };
        let local = |ray: &Ray| {
            // obvhs misses with a negative zero in a direction.
            let [origin, direction] =
                [ray.origin - origin, ray.direction + 0.0].map(|v| v.as_vec3().to_array().into());
            obvhs::ray::Ray::new(origin, direction, 0.0, ray.max_distance as f32)
        };
        let prepared: Vec<_> = rays.iter().map(local).collect();
        let intersect = |ray: &obvhs::ray::Ray, at: usize| self.triangles[at].intersect(ray);
        let obvhs = best_of(1, || {
            for (&ray, distance) in prepared.iter().zip(&mut distances) {
                let mut hit = obvhs::ray::RayHit::none();
                if !any {
                    self.obvhs.ray_traverse(ray, &mut hit, intersect);
                } else if !self.obvhs.ray_traverse_miss(ray, intersect) {
                    hit.t = -1.0;
                }
                *distance = hit.t;
            }
        });
        check("obvhs", &distances);
        #[cfg(not(feature = "embree"))]
        let embree = None;
        #[cfg(feature = "embree")]
        let embree = {
            use benchmarks::embree::{LocalRay, Packets, Scene};
            let prepared: Vec<_> = rays.iter().map(|ray| LocalRay::new(ray, origin)).collect();
            let cast = if any { Scene::any_hits } else { Scene::first_hits };
            let mut time =
                |packets, runs| best_of(runs, || cast(&self.embree, &prepared, packets, &mut distances));
            let (first, packets) = Packets::ALL
                .map(|way| (time(way, 1), way))
                .into_iter()
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .expect("there are three");
            let name = ["Embree", "Embree, packets", "Embree, coherent packets"][packets as usize];
            let seconds = first.min(time(packets, 2));
            check("Embree", &distances);
            Some((name, seconds))
        };
        let each = |(peer, seconds): (_, f64)| (peer, seconds * 1e9 / rays.len() as f64);
        embree.into_iter().chain([("obvhs", obvhs)]).map(each).collect()
    }
}

pub fn rays(scene: &Scene, peers: Option<&Casters>, task: &str, rays: &[Ray]) {
    let peers = peers.map_or(Vec::new(), |peers| peers.time(scene, rays, false));
    compare(task, "ns", batched(rays, |rays, hits| scene.tree.first_hits(rays, hits)), &peers);
    let sample: Vec<_> = rays.chunks(BATCH).step_by(rays.len() / 200_000).flatten().collect();
    let single =
        nanoseconds(sample.len(), || sample.iter().for_each(|ray| _ = black_box(scene.tree.first_hit(ray))));
    compare("  one at a time", "ns", single, &[]);
}

pub fn sight(scene: &Scene, peers: Option<&Casters>, lines: &[[DVec3; 2]]) {
    let rays: Vec<_> = lines.iter().map(|&[from, to]| Ray::between(from, to)).collect();
    let peers = peers.map_or(Vec::new(), |peers| peers.time(scene, &rays, true));
    compare(
        "sight lines",
        "ns",
        batched(lines, |lines, visible| scene.tree.are_visible(lines, visible)),
        &peers,
    );
}

pub fn heights(scene: &Scene, peers: Option<&Casters>, plumb_lines: &[Ray]) {
    let places: Vec<_> = plumb_lines.iter().map(|ray| scene.tree.up().ground(ray.origin)).collect();
    let peers = peers.map_or(Vec::new(), |peers| peers.time(scene, plumb_lines, false));
    compare(
        "heights",
        "ns",
        batched(&places, |places, heights| scene.tree.heights_at(places, heights)),
        &peers,
    );
}

pub fn nearest(scene: &Scene, casters: Option<&Casters>, points: &[DVec3]) {
    let mut peers = Vec::new();
    if let Some(casters) = casters {
        let mut time = |peer, nearest: &dyn Fn(quadrel::glam::Vec3) -> f32| {
            let mut distances = Vec::new();
            let all = || {
                distances =
                    points.iter().map(|point| nearest((point - scene.mesh.origin()).as_vec3())).collect()
            };
            peers.push((peer, nanoseconds(points.len(), all)));
            let ours =
                points.iter().map(|&point| scene.tree.nearest(point).map_or(f64::NAN, |hit| hit.distance));
            check(peer, ours.zip(distances).map(|(ours, theirs)| close(ours, theirs)));
        };
        let vertices = scene.mesh.positions().iter().map(|&position| position.into()).collect();
        let parry =
            parry3d::shape::TriMesh::new(vertices, scene.mesh.triangles().to_vec()).expect("a valid mesh");
        time("parry", &|point| parry.distance_to_local_point(point.to_array().into(), true));
        #[cfg(feature = "embree")]
        time("Embree", &|point| casters.embree.nearest(&scene.mesh, point));
        let _ = casters;
    }
    compare("nearest", "ns", batched(points, |points, hits| scene.tree.nearest_points(points, hits)), &peers);
}

/// Peers index the triangles' bounds. A triangle whose bounds lie inside is taken untested.
pub fn rectangles(scene: &Scene, with_peers: bool, places: &[DVec2]) {
    let (up, mut ids) = (scene.tree.up(), Vec::new());
    let mut count = |rects: &[Rect]| {
        let count_one = |rect| {
            scene.tree.triangles_in_rect(rect, &mut ids);
            ids.len()
        };
        rects.iter().map(count_one).sum::<usize>()
    };
    let squares =
        |half: f64| places.iter().map(|&place| Rect::new(place - half, place + half)).collect::<Vec<_>>();
    let mut half = scene.tree.bounds().size().max_element() / 1e4;
    while count(&squares(half)[..2000]) < 50 * 2000 {
        half *= 1.03;
    }
    let (rects, mut peers) = (squares(half), Vec::new());
    if with_peers {
        let (origin, total) = (up.ground(scene.mesh.origin()), count(&rects));
        let triangles: Vec<_> = scene.corners().collect();
        let triangle = |id: u32| Triangle(triangles[id as usize].map(|corner| corner.map(f64::from).into()));
        let corners = |rect: Rect| [rect.min, rect.max].map(|corner| corner.as_vec2().to_array());
        let bounds = || (0..triangles.len() as u32).map(|id| (corners(triangle(id).bounds().ground(up)), id));
        let mut time = |peer, search: &dyn Fn(&Rect, &mut Vec<u32>)| {
            let (mut ids, mut found) = (Vec::new(), 0);
            let mut search_one = |rect: &Rect| {
                ids.clear();
                search(&Rect { min: rect.min - origin, max: rect.max - origin }, &mut ids);
                ids.len()
            };
            peers.push((
                peer,
                nanoseconds(rects.len(), || found = rects.iter().map(&mut search_one).sum::<usize>()),
            ));
            assert!(found.abs_diff(total) * 1000 <= total, "{peer} finds {found} triangles, not {total}");
        };
        let items = bounds().map(|([min, max], id)| GeomWithData::new(Rectangle::from_corners(min, max), id));
        let rstar = rstar::RTree::bulk_load(items.collect());
        time("rstar", &|rect, ids| {
            let [min, max] = corners(*rect);
            let envelope = rstar::AABB::from_corners(min, max);
            let _ = rstar.locate_in_envelope_intersecting_int(envelope, |item| {
                let inside =
                    rstar::Envelope::contains_envelope(&envelope, &rstar::RTreeObject::envelope(item));
                if inside || triangle(item.data).touches_rect(rect, up) {
                    ids.push(item.data);
                }
                ControlFlow::<()>::Continue(())
            });
        });
        let mut builder = RTreeBuilder::<f32>::new(triangles.len() as u32);
        bounds().for_each(|([min, max], _)| _ = builder.add(min[0], min[1], max[0], max[1]));
        let packed = builder.finish::<HilbertSort>();
        time("geo-index", &|rect, ids| {
            let [min, max] = corners(*rect);
            let candidates = packed.search(min[0], min[1], max[0], max[1]);
            ids.extend(candidates.into_iter().filter(|&id| triangle(id).touches_rect(rect, up)));
        });
    }
    compare("rectangle of 50 triangles", "ns", nanoseconds(rects.len(), || count(&rects)), &peers);
}
