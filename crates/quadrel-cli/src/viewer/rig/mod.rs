//! The camera controls: from what the user does in a frame to where the camera is.
//!
//! Everything is in the stretched scene and in pixels, and nothing here reads a clock or a device.

#[cfg(test)]
mod tests;

use std::f64::consts::{PI, TAU};

use quadrel::glam::{DQuat, DVec2, DVec3};
use quadrel::{Aabb, Axis, Camera, Ray};

/// Just short of straight up or down, where a heading would be lost.
const STEEPEST: f64 = 89.9_f64.to_radians();
/// What a drag over the picture's height turns an orbit by.
const ORBIT_TURN: f64 = PI;
/// Ground seen at a smaller sine than this is too near the horizon to keep under the cursor.
const LEAST_DIP: f64 = 0.08;
/// The keys cover this many altitudes in a second.
const PACE: f64 = 1.5;
const HURRY: f64 = 5.0;
/// The seconds in which a speed, and a glide after a pan, come within 1/e of their goal.
const EASE_SECONDS: f64 = 0.08;
const GLIDE_SECONDS: f64 = 0.22;
const TRIP_SECONDS: f64 = 0.7;
/// The camera stays within this many of the scene's diagonals from its centre.
const FARTHEST: f64 = 20.0;

/// What the camera stands over and takes hold of.
pub trait Obstacle {
    /// The first point that a ray meets.
    fn hit(&self, ray: &Ray) -> Option<DVec3>;
    /// The height of the ground below a point, or above it if it is underground.
    fn floor(&self, point: DVec3) -> Option<f64>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Orbit,
    Fly,
    Walk,
}

/// What the user did in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Steering {
    pub seconds: f64,
    pub cursor: DVec2,
    pub drag: Option<Drag>,
    /// The natural logarithm of how much nearer to go to what is under the cursor.
    pub zoom: f64,
    /// Right, forward and up, each from -1 to 1.
    pub travel: DVec3,
    pub hurry: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Drag {
    /// Where the button went down.
    pub start: DVec2,
    /// Whether it orbits rather than pans.
    pub turns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    pub eye: DVec3,
    /// Radians clockwise from north.
    pub heading: f64,
    /// Radians above the horizon.
    pub pitch: f64,
}

/// A drag in progress.
#[derive(Clone, Copy)]
struct Grip {
    point: DVec3,
    cursor: DVec2,
}

#[derive(Clone, Copy)]
struct Trip {
    from: Pose,
    to: Pose,
    done: f64,
}

pub struct Rig {
    mode: Mode,
    up: Axis,
    bounds: Aabb,
    /// A walker's.
    eye_height: f64,
    pose: Pose,
    /// Where the user put the eye. The ground may lift it only for as long as its detail is coarse.
    wanted: DVec3,
    floor: Option<f64>,
    grip: Option<Grip>,
    trip: Option<Trip>,
    velocity: DVec3,
    glide: DVec3,
}

impl Pose {
    pub fn of(camera: &Camera) -> Self {
        let ([right, _, forward], up) = (camera.axes(), camera.up());
        let [east, north] = compass(up);
        let pitch = forward[up.index()].clamp(-1.0, 1.0).asin().clamp(-STEEPEST, STEEPEST);
        Self { eye: camera.eye(), heading: (-right.dot(north)).atan2(right.dot(east)), pitch }
    }

    /// The level directions to the right and ahead, and the view axis.
    pub fn axes(&self, up: Axis) -> [DVec3; 3] {
        let ([east, north], (sin, cos)) = (compass(up), self.heading.sin_cos());
        let ahead = east * sin + north * cos;
        [east * cos - north * sin, ahead, ahead * self.pitch.cos() + up.unit() * self.pitch.sin()]
    }
}

fn compass(up: Axis) -> [DVec3; 2] {
    let east = up.lift(DVec2::X, 0.0);
    [east, up.unit().cross(east)]
}

impl Rig {
    pub fn new(camera: &Camera, bounds: Aabb, eye_height: f64) -> Self {
        let pose = Pose::of(camera);
        Self {
            mode: Mode::Orbit,
            up: camera.up(),
            bounds,
            eye_height,
            pose,
            wanted: pose.eye,
            floor: None,
            grip: None,
            trip: None,
            velocity: DVec3::ZERO,
            glide: DVec3::ZERO,
        }
    }

    pub fn pose(&self) -> Pose {
        self.pose
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn bounds(&self) -> Aabb {
        self.bounds
    }

    /// The height of the ground under the eye, or of the scene's bottom where there is none.
    pub fn ground(&self) -> f64 {
        self.floor.unwrap_or(self.bounds.min[self.up.index()])
    }

    /// How far the eye is above that.
    pub fn above_ground(&self) -> f64 {
        self.pose.eye[self.up.index()] - self.ground()
    }

    /// The eye's distance from the ground, which sets every speed but a walker's.
    pub fn altitude(&self) -> f64 {
        let height = self.above_ground().abs();
        height.max(self.bounds.distance(self.pose.eye)).max(self.eye_height)
    }

    /// The point that a drag holds.
    pub fn pivot(&self) -> Option<DVec3> {
        self.grip.filter(|_| self.mode == Mode::Orbit).map(|grip| grip.point)
    }

    /// Whether another frame would move the camera, or has to watch a drag.
    pub fn is_moving(&self) -> bool {
        self.grip.is_some()
            || self.trip.is_some()
            || self.velocity != DVec3::ZERO
            || self.glide != DVec3::ZERO
    }

    /// Puts the camera somewhere at once.
    pub fn place(&mut self, pose: Pose) {
        self.wanted = pose.eye;
        (self.pose.heading, self.pose.pitch) = (pose.heading, pose.pitch);
    }

    /// Takes the camera somewhere smoothly.
    pub fn travel_to(&mut self, to: Pose) {
        (self.trip, self.glide) = (Some(Trip { from: self.pose, to, done: 0.0 }), DVec3::ZERO);
    }

    /// To walk from high up, the camera lands on what is in the middle of the picture.
    pub fn set_mode(&mut self, mode: Mode, surface: &impl Obstacle) {
        if mode == Mode::Walk && self.mode != mode {
            let Pose { eye, heading, .. } = self.pose;
            let below = self.floor.map(|floor| self.up.lift(self.up.ground(eye), floor));
            let near = below.filter(|_| self.altitude() < 10.0 * self.eye_height);
            let ahead = || surface.hit(&Ray::new(eye, self.pose.axes(self.up)[2]));
            let Some(spot) = near.or_else(ahead).or(below) else { return };
            self.travel_to(Pose { eye: spot + self.up.unit() * self.eye_height, heading, pitch: 0.0 });
        }
        self.mode = mode;
    }

    /// Follows the scene as its heights are multiplied by `factor`.
    pub fn stretch(&mut self, factor: f64) {
        let (rise, stretch) = (self.ground() * (factor - 1.0), self.up.lift(DVec2::ONE, factor));
        self.bounds = Aabb { min: self.bounds.min * stretch, max: self.bounds.max * stretch };
        self.floor = self.floor.map(|floor| floor * factor);
        self.pose.eye[self.up.index()] += rise;
        (self.wanted, self.trip) = (self.pose.eye, None);
    }

    /// Moves by one frame's steering. `camera` is the one that the user saw; call
    /// [`settle`](Self::settle) before making the next.
    pub fn steer(&mut self, steering: &Steering, camera: &Camera, surface: &impl Obstacle) {
        if steering.drag.is_some() || steering.zoom != 0.0 || steering.travel != DVec3::ZERO {
            self.trip = self.trip.filter(|_| self.mode == Mode::Walk);
        }
        let mut pose = self.pose;
        self.drag(&mut pose, steering, camera, surface);
        self.zoom(&mut pose, steering, camera, surface);
        self.travel(&mut pose, steering, surface);
        let centre = self.bounds.centre();
        let reach = (FARTHEST * self.bounds.size().length()).max(self.pose.eye.distance(centre));
        if pose.eye.distance(centre) > reach {
            pose.eye = centre + (pose.eye - centre).clamp_length_max(reach);
        }
        if let Some(trip) = &mut self.trip {
            trip.done += steering.seconds / TRIP_SECONDS;
            pose = trip.pose();
            self.trip = self.trip.filter(|trip| trip.done < 1.0);
        }
        if pose != self.pose {
            self.place(pose);
        }
    }

    /// Keeps the eye above the ground, or on it when walking. Returns whether the eye moved.
    pub fn settle(&mut self, surface: &impl Obstacle) -> bool {
        let (k, was) = (self.up.index(), self.pose.eye);
        let mut eye = self.wanted;
        // Looking down from as high as a slope could have risen finds the floor that the eye was over.
        let start = eye[k].max(was[k]) + self.up.ground(eye - was).length();
        self.floor = surface.floor(self.up.lift(self.up.ground(eye), start));
        match self.floor {
            Some(floor) if self.mode == Mode::Walk && self.trip.is_none() => eye[k] = floor + self.eye_height,
            Some(floor) => eye[k] = eye[k].max(floor + self.clearance()),
            None => {}
        }
        self.pose.eye = eye;
        (eye - was).length() > 1e-6 * self.eye_height
    }

    fn clearance(&self) -> f64 {
        self.eye_height / 2.0
    }

    /// What is under a pixel; for the sky, a point as far off as the ground might be.
    fn pick(&self, pixel: DVec2, camera: &Camera, surface: &impl Obstacle) -> DVec3 {
        let (ray, k, altitude) = (camera.ray(pixel), self.up.index(), self.altitude());
        surface.hit(&ray).unwrap_or_else(|| {
            let most = ray.origin.distance(self.bounds.centre()).clamp(2.0 * altitude, 20.0 * altitude);
            let to_level = (self.ground() - ray.origin[k]) / ray.direction[k];
            ray.at(if to_level > 0.0 { to_level.min(most) } else { most })
        })
    }

    fn drag(&mut self, pose: &mut Pose, steering: &Steering, camera: &Camera, surface: &impl Obstacle) {
        let Steering { seconds, cursor, .. } = *steering;
        let Some(drag) = steering.drag else {
            self.grip = None;
            let left = (-seconds / GLIDE_SECONDS).exp();
            pose.eye += self.glide * GLIDE_SECONDS * (1.0 - left);
            self.glide = self.unless_slow(self.glide * left);
            return;
        };
        let grip = self
            .grip
            .unwrap_or_else(|| Grip { point: self.pick(drag.start, camera, surface), cursor: drag.start });
        let (moved, mut step) = (cursor - grip.cursor, DVec3::ZERO);
        self.grip = Some(Grip { cursor, ..grip });
        if self.mode != Mode::Orbit {
            let turn = moved * camera.pixel_size(1.0);
            pose.heading += turn.x;
            pose.pitch = (pose.pitch - turn.y).clamp(-STEEPEST, STEEPEST);
        } else if drag.turns && moved != DVec2::ZERO {
            self.orbit(pose, grip.point, moved * ORBIT_TURN / f64::from(camera.size()[1]), surface);
        } else {
            step = self.pan(grip, cursor, camera);
            pose.eye += step;
        }
        // Slow frames say too little about how fast the hand was when it let go.
        let speed = if seconds > 0.0 && seconds < 0.1 { step / seconds } else { DVec3::ZERO };
        self.glide = speed.lerp(self.glide, (-seconds / 0.03).exp());
    }

    fn orbit(&self, pose: &mut Pose, pivot: DVec3, turn: DVec2, surface: &impl Obstacle) {
        pose.eye = pivot + DQuat::from_axis_angle(self.up.unit(), -turn.x) * (pose.eye - pivot);
        pose.heading += turn.x;
        let pitch = (pose.pitch - turn.y).clamp(-STEEPEST, pose.pitch.max(0.4));
        let tilt = DQuat::from_axis_angle(pose.axes(self.up)[0], pitch - pose.pitch);
        let (eye, k) = (pivot + tilt * (pose.eye - pivot), self.up.index());
        // Tilting on while the ground holds the eye up would swing the pivot out of the picture.
        if eye[k] >= pose.eye[k] || eye[k] > surface.floor(eye).unwrap_or(self.ground()) + self.clearance() {
            (pose.eye, pose.pitch) = (eye, pitch);
        }
    }

    /// The level step that brings the held point under the cursor.
    fn pan(&self, grip: Grip, cursor: DVec2, camera: &Camera) -> DVec3 {
        let (offset, k) = (grip.point - self.pose.eye, self.up.index());
        let drop = -offset[k];
        if drop < LEAST_DIP * offset.length() {
            let [right, ahead, _] = self.pose.axes(self.up);
            let moved = (cursor - grip.cursor) * camera.pixel_size(offset.length());
            return ahead * 2.0 * moved.y - right * moved.x;
        }
        let reach = |pixel: DVec2| {
            let direction = camera.ray(pixel).direction;
            self.up.lift(self.up.ground(direction), 0.0) * drop / (-direction[k]).max(LEAST_DIP)
        };
        reach(grip.cursor) - reach(cursor)
    }

    fn zoom(&self, pose: &mut Pose, steering: &Steering, camera: &Camera, surface: &impl Obstacle) {
        if steering.zoom != 0.0 && self.mode != Mode::Walk {
            let offset = self.pick(steering.cursor, camera, surface) - camera.eye();
            let distance = offset.length();
            let left = (distance * (-steering.zoom).exp()).max(distance.min(self.eye_height));
            pose.eye += offset.normalize_or_zero() * (distance - left);
        }
    }

    fn travel(&mut self, pose: &mut Pose, steering: &Steering, surface: &impl Obstacle) {
        let ([right, ahead, forward], keys) = (pose.axes(self.up), steering.travel);
        let direction = match self.mode {
            Mode::Orbit => right * keys.x + ahead * keys.y + self.up.unit() * keys.z,
            Mode::Fly => right * keys.x + forward * keys.y + self.up.unit() * keys.z,
            Mode::Walk => right * keys.x + ahead * keys.y,
        };
        let stride = if self.mode == Mode::Walk { self.eye_height } else { self.altitude() };
        let goal = direction.normalize_or_zero() * PACE * stride * if steering.hurry { HURRY } else { 1.0 };
        self.velocity = goal.lerp(self.velocity, (-steering.seconds / EASE_SECONDS).exp());
        if goal == DVec3::ZERO {
            self.velocity = self.unless_slow(self.velocity);
        }
        let step = self.velocity * steering.seconds;
        let meets_wall = || {
            let ray =
                Ray { max_distance: step.length() + self.clearance() / 2.0, ..Ray::new(pose.eye, step) };
            surface.hit(&ray).is_some()
        };
        if step != DVec3::ZERO && !(self.mode == Mode::Walk && meets_wall()) {
            pose.eye += step;
        }
    }

    /// Zero for a speed too low to see, so that the camera comes to rest.
    fn unless_slow(&self, velocity: DVec3) -> DVec3 {
        if velocity.length() < 0.01 * self.altitude() { DVec3::ZERO } else { velocity }
    }
}

impl Trip {
    fn pose(&self) -> Pose {
        if self.done >= 1.0 {
            return self.to;
        }
        let (from, to, share) = (self.from, self.to, self.done * self.done * (3.0 - 2.0 * self.done));
        let turn = (to.heading - from.heading + PI).rem_euclid(TAU) - PI;
        Pose {
            eye: from.eye.lerp(to.eye, share),
            heading: from.heading + turn * share,
            pitch: from.pitch + (to.pitch - from.pitch) * share,
        }
    }
}
