//! The other libraries, each given the same heights.

use anyhow::Result;
use benchmarks::report::best_of;
use parry3d::query::RayCast;
use parry3d::shape::{HeightField, HeightFieldCellStatus as Status};
use parry3d::utils::Array2;
use quadrel::glam::DVec3;
use quadrel::{Heightmap, Ray, Terrain};

/// parry walks every cell under a ray, so it is timed on one ray in this many.
const PARRY_STRIDE: usize = 61;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum PeerName {
    /// Embree's grid geometry in robust mode, which cuts every cell the same way
    #[cfg(feature = "embree")]
    Grid,
    /// Embree in robust mode, given our triangles
    #[cfg(feature = "embree")]
    Triangles,
    /// parry's heightfield, with our diagonals
    Parry,
}

pub struct Peer {
    pub name: &'static str,
    /// The seconds and the bytes that its tree took, if it has one.
    pub tree: Option<(f64, usize)>,
    /// The point that its coordinates are measured from.
    origin: DVec3,
    engine: Engine,
}

enum Engine {
    #[cfg(feature = "embree")]
    Embree(benchmarks::embree::Scene),
    Parry(HeightField),
}

/// A peer's quickest way through some rays.
pub struct Run {
    pub way: String,
    pub seconds: f64,
    /// Each traced ray's position in the list, and the distance to its hit.
    pub answers: Vec<(usize, Option<f64>)>,
}

impl Peer {
    pub fn new(name: PeerName, map: &Heightmap, terrain: &Terrain) -> Result<Self> {
        let (bounds, side) = (terrain.bounds(), map.frame().columns() as usize);
        let origin = bounds.centre().with_z(0.0);
        match name {
            PeerName::Parry => {
                // parry's y is up, and its z runs with the rows.
                let heights = Array2::from_fn(side, side, |row, column| map.heights()[row * side + column]);
                let mut field =
                    HeightField::new(heights, [bounds.size().x as f32, 1.0, bounds.size().y as f32].into());
                for (row, column) in
                    (0..side - 1).flat_map(|row| (row % 2..side - 1).step_by(2).map(move |x| (row, x)))
                {
                    field.set_cell_status(row, column, Status::ZIGZAG_SUBDIVISION);
                }
                Ok(Self { name: "parry", tree: None, origin, engine: Engine::Parry(field) })
            }
            #[cfg(feature = "embree")]
            _ => with_embree::build(name, map, terrain, origin),
        }
    }

    pub fn trace(&self, rays: &[Ray], any_hit: bool, runs: usize) -> Run {
        match &self.engine {
            #[cfg(feature = "embree")]
            Engine::Embree(scene) => with_embree::trace(scene, self.origin, rays, any_hit, runs),
            Engine::Parry(field) => {
                let turn = |vector: DVec3| [vector.x as f32, vector.z as f32, -vector.y as f32].into();
                let cast = |(k, ray): (usize, &Ray)| {
                    let local = parry3d::query::Ray::new(turn(ray.origin - self.origin), turn(ray.direction));
                    let reach = ray.max_distance.min(f32::MAX.into()) as f32;
                    let distance = match any_hit {
                        true => field.intersects_local_ray(&local, reach).then_some(0.0),
                        false => field.cast_local_ray(&local, reach, false),
                    };
                    (k, distance.map(f64::from))
                };
                let mut answers = Vec::new();
                let seconds = best_of(runs, || {
                    answers = rays.iter().enumerate().step_by(PARRY_STRIDE).map(cast).collect()
                });
                Run { way: String::new(), seconds, answers }
            }
        }
    }
}

#[cfg(feature = "embree")]
mod with_embree {
    use std::ops::ControlFlow;
    use std::time::Instant;

    use benchmarks::embree::{LocalRay, Mode, Packets, Scene};
    use quadrel::glam::dvec3;
    use quadrel::{Axis, Mesh};

    use super::*;

    pub fn build(name: PeerName, map: &Heightmap, terrain: &Terrain, origin: DVec3) -> Result<Peer> {
        let (frame, side) = (map.frame(), map.frame().columns());
        let position = |(k, height): (u32, &f32)| {
            let grid = dvec3((k % side).into(), (k / side).into(), (*height).into());
            (frame.grid_to_scene(grid) - origin).as_vec3().to_array()
        };
        let positions: Vec<_> = (0..).zip(map.heights()).map(position).collect();
        let (name, scene) = if let PeerName::Grid = name {
            ("Embree grid", Scene::grid(&positions, side as u16, Mode::Robust))
        } else {
            let mut triangles = Vec::new();
            terrain.visit_rect(&terrain.bounds().ground(Axis::Z), |id, triangle| {
                let samples = triangle.0.map(|corner| frame.scene_to_grid(corner).round().as_uvec3());
                triangles.push((id, samples.map(|sample| sample.y * side + sample.x)));
                ControlFlow::Continue(())
            })?;
            triangles.sort_unstable();
            let triangles = triangles.into_iter().map(|(_, corners)| corners).collect();
            ("Embree triangles", Scene::triangles(&Mesh::new(positions, triangles)?, Mode::Robust))
        };
        let start = Instant::now();
        let scene = scene.commit();
        let tree = Some((start.elapsed().as_secs_f64(), scene.bytes()));
        Ok(Peer { name, tree, origin, engine: Engine::Embree(scene) })
    }

    pub fn trace(scene: &Scene, origin: DVec3, rays: &[Ray], any_hit: bool, runs: usize) -> Run {
        let local: Vec<_> = rays.iter().map(|ray| LocalRay::new(ray, origin)).collect();
        let mut distances = vec![0.0; rays.len()];
        let trace = if any_hit { Scene::any_hits } else { Scene::first_hits };
        // Each way is tried on an eighth of the rays, in runs long enough to warm the caches.
        let mut try_out = |packets: Packets| {
            let runs = || local.chunks(4096).step_by(8);
            best_of(1, || runs().for_each(|rays| trace(scene, rays, packets, &mut distances[..rays.len()])))
        };
        let tried = Packets::ALL.map(|packets| (try_out(packets), packets));
        let (_, packets) =
            tried.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are three ways");
        let seconds = best_of(runs, || trace(scene, &local, packets, &mut distances));
        let is_hit = |distance: f32| if any_hit { distance < 0.0 } else { distance.is_finite() };
        let answers = distances.into_iter().map(|distance| is_hit(distance).then_some(distance.into()));
        Run { way: format!(", {packets:?}").to_lowercase(), seconds, answers: answers.enumerate().collect() }
    }
}
