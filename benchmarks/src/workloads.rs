//! Seeded questions for any scene. Lengths are shares of the scene's width, so that one workload
//! suits a terrain and a city alike.

use std::f64::consts::TAU;

use fastrand::Rng;
use quadrel::glam::{DVec2, DVec3};
use quadrel::{Aabb, Axis, Camera, Lens, Ray};

/// A scene, as far as workloads need to know it.
#[expect(missing_debug_implementations, reason = "it holds a closure")]
pub struct Site<'a> {
    /// Around all of it.
    pub bounds: Aabb,
    /// Its up axis.
    pub up: Axis,
    /// The height of the topmost surface at a place.
    pub ground: &'a dyn Fn(DVec2) -> Option<f64>,
}

impl Site<'_> {
    /// Four pictures of 1280 x 720, in blocks of 4 x 4 pixels within blocks of 16 x 16. The cameras
    /// stand from 0.2% to 5% of the width above the ground, and look 5 to 30 degrees down.
    pub fn camera_rays(&self) -> Vec<Ray> {
        let (rng, size) = (&mut Rng::with_seed(1), [1280, 720]);
        let cameras = [(0.002, 5.0), (0.01, 10.0), (0.02, 20.0), (0.05, 30.0)].map(|(lift, pitch)| {
            let eye = self.above(self.inland(rng), lift);
            let ahead = self.direction(rng.f64() * TAU, -pitch);
            let lens = Lens::Perspective { fov_degrees: 60.0 };
            Camera::new(eye, eye + ahead, self.up, lens, size).expect("the scene's bounds are finite")
        });
        let pixel = |k: u32| {
            let (block, across) = (k / 256, size[0] / 16);
            let column = block % across * 16 + k / 16 % 4 * 4 + k % 4;
            let row = block / across * 16 + k / 64 % 4 * 4 + k / 4 % 4;
            DVec2::new(column.into(), row.into()) + 0.5
        };
        cameras.iter().flat_map(|camera| (0..size[0] * size[1]).map(|k| camera.ray(pixel(k)))).collect()
    }

    /// Eight turns of a scanner with 64 beams from 25 degrees down to 5 up, in the order of firing,
    /// 2048 times a turn. Half are on vehicles, 0.05% of the width up, and half on drones, at 1%.
    pub fn lidar_rays(&self) -> Vec<Ray> {
        let rng = &mut Rng::with_seed(2);
        let origins = (0..8).map(|turn| self.above(self.inland(rng), [0.0005, 0.01][turn % 2]));
        let direction =
            |k: u32| self.direction(f64::from(k / 64) / 2048.0 * TAU, f64::from(k % 64) / 63.0 * 30.0 - 25.0);
        origins.flat_map(|origin| (0..64 * 2048).map(move |k| Ray::new(origin, direction(k)))).collect()
    }

    /// Endless rays from [points in the air](Self::points) towards anywhere on the ground.
    pub fn scattered_rays(&self, count: usize) -> Vec<Ray> {
        let rng = &mut Rng::with_seed(3);
        let ray = |_| {
            let origin = self.airborne(rng);
            Ray::new(origin, self.above(self.anywhere(rng), 0.0) - origin)
        };
        (0..count).map(ray).collect()
    }

    /// Pairs of [points in the air](Self::points).
    pub fn sight_lines(&self, count: usize) -> Vec<[DVec3; 2]> {
        let rng = &mut Rng::with_seed(4);
        (0..count).map(|_| [self.airborne(rng), self.airborne(rng)]).collect()
    }

    /// Places anywhere on the ground.
    pub fn places(&self, count: usize) -> Vec<DVec2> {
        let rng = &mut Rng::with_seed(5);
        (0..count).map(|_| self.anywhere(rng)).collect()
    }

    /// Points anywhere from 0.1% to 2% of the width above the ground.
    pub fn points(&self, count: usize) -> Vec<DVec3> {
        let rng = &mut Rng::with_seed(6);
        (0..count).map(|_| self.airborne(rng)).collect()
    }

    /// The rays that find the heights at some places: straight down, from above everything.
    pub fn plumb_lines(&self, places: &[DVec2]) -> Vec<Ray> {
        let top = self.bounds.max[self.up.index()] + 1.0;
        places.iter().map(|place| Ray::new(self.up.lift(*place, top), -self.up.unit())).collect()
    }

    fn anywhere(&self, rng: &mut Rng) -> DVec2 {
        let rect = self.bounds.ground(self.up);
        rect.min + rect.size() * DVec2::new(rng.f64(), rng.f64())
    }

    fn inland(&self, rng: &mut Rng) -> DVec2 {
        self.anywhere(rng).midpoint(self.bounds.ground(self.up).centre())
    }

    fn airborne(&self, rng: &mut Rng) -> DVec3 {
        self.above(self.anywhere(rng), 0.001 + 0.019 * rng.f64())
    }

    fn above(&self, place: DVec2, share_of_width: f64) -> DVec3 {
        let ground = (self.ground)(place).unwrap_or(self.bounds.min[self.up.index()]);
        self.up.lift(place, ground + share_of_width * self.bounds.ground(self.up).size().max_element())
    }

    fn direction(&self, bearing: f64, elevation_degrees: f64) -> DVec3 {
        let (sin, cos) = elevation_degrees.to_radians().sin_cos();
        self.up.lift(DVec2::from_angle(bearing) * cos, sin)
    }
}
