//! The moving boxes and the queries. Coordinates are multiples of 1/256, so that peers in single
//! precision must give exactly the answers that we give.

use fastrand::Rng;
use quadrel::glam::dcamera::rh::{proj::directx, view::look_to_mat4};
use quadrel::glam::{DVec2, DVec3};
use quadrel::{Aabb, Ray, View};

/// The side of the world, in metres.
pub const WORLD: f64 = 8192.0;
/// Boxes are at most this far beyond the world's edge.
pub const MARGIN: f64 = 4096.0;
/// The radius of a radius query, and half the side of a box query.
pub const REACH: f64 = 6.0;
pub const NEIGHBOURS: usize = 8;
pub const FRAMES: usize = 60;

/// How far a camera sees, in metres.
const FAR_PLANE: f64 = 150.0;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Layout {
    /// Boxes of 0.5 to 4 m, up to 20 m high, in 64 bell-shaped crowds of 30 to 300 m
    Crowds,
    /// The same boxes, spread evenly at one to 25 square metres
    Uniform,
    /// The same crowds, of boxes from 6 cm to 256 m; a quarter as many reach twice a size
    MixedSizes,
}

pub struct Scene {
    start: Vec<Aabb>,
    /// In metres a frame.
    velocities: Vec<DVec3>,
    /// Near the boxes in the last frame.
    pub points: Vec<DVec3>,
    pub rays: Vec<Ray>,
    /// From the start of every twentieth ray, and along it.
    pub views: Vec<View>,
    /// The order in which boxes are removed.
    pub shuffled: Vec<u32>,
}

fn snapped(point: DVec3) -> DVec3 {
    (point * 256.0).round() / 256.0
}

fn uniform(rng: &mut Rng) -> DVec3 {
    DVec3::new(rng.f64(), rng.f64(), rng.f64())
}

impl Scene {
    pub fn new(layout: Layout, items: usize, queries: usize, speed: f64, seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let heading = |rng: &mut Rng| DVec2::from_angle(rng.f64() * std::f64::consts::TAU);
        let crowds: Vec<_> =
            (0..64).map(|_| (uniform(rng).truncate() * WORLD, 30.0 * 10_f64.powf(rng.f64()))).collect();
        let start = (0..items).map(|_| {
            let (centre, spread) = crowds[rng.usize(..crowds.len())];
            let place = if layout == Layout::Uniform {
                uniform(rng).truncate() * (25.0 * items as f64).sqrt().min(WORLD)
            } else {
                centre + heading(rng) * spread * (-2.0 * (1.0 - rng.f64()).ln()).sqrt()
            };
            let min = snapped(place.extend(rng.f64() * 20.0));
            let scale = if layout == Layout::MixedSizes { (0.125 / rng.f64().sqrt()).min(64.0) } else { 1.0 };
            Aabb { min, max: min + snapped((0.5 + 3.5 * uniform(rng)) * scale) }
        });
        let start: Vec<_> = start.collect();
        let velocities =
            (0..items).map(|_| snapped((heading(rng) * speed * rng.f64()).extend(0.0))).collect();
        let mut shuffled: Vec<_> = (0..items as u32).collect();
        rng.shuffle(&mut shuffled);
        let mut scene =
            Self { start, velocities, points: Vec::new(), rays: Vec::new(), views: Vec::new(), shuffled };
        let last: Vec<_> = scene.frame(FRAMES).collect();
        scene.points = (0..queries)
            .map(|_| snapped(last[rng.usize(..items)].min + (uniform(rng) - 0.5) * 10.0))
            .collect();
        let ray = |&origin| {
            let direction = heading(rng).extend(rng.f64() * 0.2 - 0.1).normalize().as_vec3().as_dvec3();
            Ray { origin, direction, max_distance: 500.0 }
        };
        scene.rays = scene.points.iter().map(ray).collect();
        let view = |ray: &Ray| {
            let projection = directx::perspective(60_f64.to_radians(), 16.0 / 9.0, 0.1, FAR_PLANE);
            View::from_view_projection(projection * look_to_mat4(ray.origin, ray.direction, DVec3::Z))
                .expect("a valid camera")
        };
        scene.views = scene.rays.iter().step_by(20).map(view).collect();
        scene
    }

    pub fn frame(&self, frame: usize) -> impl Iterator<Item = Aabb> {
        self.start
            .iter()
            .zip(&self.velocities)
            .map(move |(aabb, &velocity)| aabb.translated(velocity * frame as f64))
    }
}

/// The corners in single precision.
pub fn corners(aabb: Aabb) -> [[f32; 3]; 2] {
    [aabb.min, aabb.max].map(|corner| corner.as_vec3().into())
}

/// The box of a box query.
pub fn around(point: DVec3) -> Aabb {
    Aabb { min: point - REACH, max: point + REACH }
}
