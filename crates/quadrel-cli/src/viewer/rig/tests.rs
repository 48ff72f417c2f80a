use fastrand::Rng;
use quadrel::glam::{dvec2, dvec3};
use quadrel::landscape::Landscape;
use quadrel::{Lens, Mesh, MeshTree};

use super::*;

const SIZE: [u32; 2] = [800, 600];
const EYE_HEIGHT: f64 = 1.7;

impl Obstacle for MeshTree {
    fn hit(&self, ray: &Ray) -> Option<DVec3> {
        self.first_hit(ray).map(|hit| hit.point)
    }

    fn floor(&self, point: DVec3) -> Option<f64> {
        self.height_at(self.up().ground(point))
    }
}

/// A rig over a mesh, moved as the window moves it.
struct Pilot {
    rig: Rig,
    ground: MeshTree,
}

impl Pilot {
    fn new(mesh: &Mesh, up: Axis, eye: DVec3, target: DVec3) -> Self {
        let ground = MeshTree::build(mesh, up);
        let camera = Camera::new(eye, target, up, Lens::Perspective { fov_degrees: 60.0 }, SIZE).unwrap();
        let mut rig = Rig::new(&camera, mesh.bounds(), EYE_HEIGHT);
        rig.settle(&ground);
        Self { rig, ground }
    }

    /// Over a level square of 20 km, looking 45 degrees down.
    fn over_plain(up: Axis, altitude: f64) -> Self {
        let corners = [[-1e4, -1e4], [1e4, -1e4], [1e4, 1e4], [-1e4, 1e4]];
        let corners = corners.map(|corner| up.lift(corner.into(), 0.0).to_array());
        let mesh = Mesh::from_f64(&corners, vec![[0, 1, 2], [0, 2, 3]]).unwrap();
        Self::new(&mesh, up, up.lift(dvec2(0.6, -0.8) * altitude, altitude), DVec3::ZERO)
    }

    fn over_hills() -> Self {
        let mesh = Mesh::from_heightmap(&Landscape::new(129, 129, 3).unwrap().heightmap()).unwrap();
        let middle = mesh.bounds().centre();
        Self::new(&mesh, Axis::Z, middle.with_z(mesh.bounds().max.z) + dvec3(0.0, -200.0, 200.0), middle)
    }

    fn camera(&self) -> Camera {
        let (pose, up) = (self.rig.pose(), self.rig.up);
        let lens = Lens::Perspective { fov_degrees: 60.0 };
        Camera::new(pose.eye, pose.eye + pose.axes(up)[2], up, lens, SIZE).unwrap()
    }

    fn frame(&mut self, steering: Steering) {
        self.rig.steer(&Steering { seconds: 1.0 / 60.0, ..steering }, &self.camera(), &self.ground);
        self.rig.settle(&self.ground);
    }

    fn drag(&mut self, start: DVec2, end: DVec2, turns: bool) {
        for step in 1..=10 {
            let cursor = start.lerp(end, f64::from(step) / 10.0);
            self.frame(Steering { cursor, drag: Some(Drag { start, turns }), ..Default::default() });
        }
    }

    fn come_to_rest(&mut self) {
        (0..180).for_each(|_| self.frame(Steering::default()));
        assert!(!self.rig.is_moving());
    }

    fn under(&self, pixel: DVec2) -> DVec3 {
        self.ground.hit(&self.camera().ray(pixel)).unwrap()
    }

    #[track_caller]
    fn assert_shows(&self, point: DVec3, pixel: DVec2) {
        let ray = self.camera().ray(pixel);
        let miss = (point - ray.origin).normalize().distance(ray.direction);
        assert!(miss < 1e-6, "{point} is {miss} radians from {pixel}");
    }

    fn height(&self) -> Option<f64> {
        let eye = self.rig.pose().eye;
        self.ground.floor(eye).map(|floor| eye[self.rig.up.index()] - floor)
    }
}

#[test]
fn a_pose_gives_back_its_camera() {
    let mut rng = Rng::with_seed(1);
    for up in Axis::ALL.repeat(30) {
        let target = dvec3(rng.f64(), rng.f64(), rng.f64()) - 0.5;
        let camera =
            Camera::new(DVec3::ZERO, target, up, Lens::Perspective { fov_degrees: 60.0 }, SIZE).unwrap();
        let axes = Pose::of(&camera).axes(up);
        assert!([0, 2].iter().all(|&k| axes[k].distance(camera.axes()[k]) < 1e-9), "{up}, {target}");
    }
}

#[test]
fn pan_orbit_and_zoom_hold_the_point_under_the_cursor() {
    let (start, end) = (dvec2(450.0, 380.0), dvec2(370.0, 420.0));
    for mut pilot in Axis::ALL.map(|up| Pilot::over_plain(up, 300.0)).into_iter().chain([Pilot::over_hills()])
    {
        let point = pilot.under(start);
        pilot.drag(start, end, false);
        pilot.assert_shows(point, end);
        pilot.come_to_rest();

        let (point, before) = (pilot.under(start), pilot.rig.pose());
        pilot.drag(start, end, true);
        pilot.come_to_rest();
        let after = pilot.rig.pose();
        pilot.assert_shows(point, start);
        assert!(after.heading < before.heading - 0.3 && after.pitch < before.pitch - 0.1);
        assert!((after.eye.distance(point) - before.eye.distance(point)).abs() < 1e-3);

        pilot.frame(Steering { cursor: start, zoom: 2_f64.ln(), ..Default::default() });
        pilot.assert_shows(point, start);
        assert!((pilot.rig.pose().eye.distance(point) / after.eye.distance(point) - 0.5).abs() < 1e-5);
    }
}

#[test]
fn a_pan_glides_on_only_if_the_hand_was_moving() {
    let (start, end) = (dvec2(300.0, 400.0), dvec2(500.0, 400.0));
    for (still_frames, glides) in [(0, true), (30, false)] {
        let mut pilot = Pilot::over_plain(Axis::Z, 300.0);
        pilot.drag(start, end, false);
        let held = Steering { cursor: end, drag: Some(Drag { start, turns: false }), ..Default::default() };
        (0..still_frames).for_each(|_| pilot.frame(held));
        let released = pilot.rig.pose().eye;
        pilot.come_to_rest();
        assert_eq!(pilot.rig.pose().eye.distance(released) > 1.0, glides);
    }
}

#[test]
fn speed_follows_height() {
    let [low, high] = [20.0, 2000.0].map(|altitude| {
        let mut pilot = Pilot::over_plain(Axis::Z, altitude);
        let start = pilot.rig.pose().eye;
        (0..30).for_each(|_| pilot.frame(Steering { travel: DVec3::Y, ..Default::default() }));
        pilot.rig.pose().eye.distance(start)
    });
    assert!(low > 5.0 && (high / low - 100.0).abs() < 0.01, "{low} and {high}");
}

#[test]
fn no_steering_sinks_the_camera_or_loses_it() {
    let (mut rng, mut near_ground) = (Rng::with_seed(2), 0);
    for mode in [Mode::Orbit, Mode::Fly, Mode::Walk].repeat(8) {
        let mut pilot = Pilot::over_hills();
        pilot.rig.set_mode(mode, &pilot.ground);
        for _ in 0..60 {
            let mut pixel = || dvec2(rng.f64() * 1000.0 - 100.0, rng.f64() * 800.0 - 100.0);
            let (start, cursor) = (pixel(), pixel());
            let steering = Steering {
                cursor,
                drag: (rng.u8(..3) == 0).then_some(Drag { start, turns: rng.bool() }),
                zoom: if rng.bool() { rng.f64() - 0.2 } else { 0.0 },
                travel: DVec3::from([0; 3].map(|_| rng.i8(-1..=1).into())),
                hurry: rng.bool(),
                ..Default::default()
            };
            for _ in 0..10 {
                pilot.frame(steering);
                let height = pilot.height().unwrap_or(f64::INFINITY);
                assert!(height > 0.49 * EYE_HEIGHT, "{height} above the ground in {mode:?}");
                assert!(pilot.rig.pose().eye.length() < 1e5);
                near_ground += usize::from(mode != Mode::Walk && height < EYE_HEIGHT);
            }
        }
        pilot.come_to_rest();
    }
    assert!(near_ground > 100, "the ground held the camera in only {near_ground} frames");
}

#[test]
fn a_walker_lands_in_the_middle_of_the_picture_and_follows_the_ground() {
    let mut pilot = Pilot::over_hills();
    let spot = pilot.under(dvec2(400.0, 300.0));
    pilot.rig.set_mode(Mode::Walk, &pilot.ground);
    pilot.come_to_rest();
    assert!(pilot.rig.pose().eye.distance(spot + DVec3::Z * EYE_HEIGHT) < 1e-2);
    for _ in 0..300 {
        pilot.frame(Steering { travel: dvec3(0.0, 1.0, 1.0), hurry: true, ..Default::default() });
        assert!((pilot.height().unwrap() - EYE_HEIGHT).abs() < 1e-6);
    }
    assert!(pilot.rig.pose().eye.distance(spot) > 50.0);
}

#[test]
fn a_wall_stops_a_walker() {
    let floor = [[-99.0, -99.0, 0.0], [99.0, -99.0, 0.0], [0.0, 99.0, 0.0]];
    let wall = [[-9.0, 5.0, 0.0], [9.0, 5.0, 0.0], [0.0, 5.0, 9.0]];
    let mesh = Mesh::new([floor, wall].concat(), vec![[0, 1, 2], [3, 4, 5]]).unwrap();
    let mut pilot = Pilot::new(&mesh, Axis::Z, dvec3(0.0, 0.0, 2.0), dvec3(0.0, 5.0, 2.0));
    pilot.rig.set_mode(Mode::Walk, &pilot.ground);
    pilot.come_to_rest();
    (0..300).for_each(|_| pilot.frame(Steering { travel: DVec3::Y, ..Default::default() }));
    assert!((4.0..4.9).contains(&pilot.rig.pose().eye.y));
}

#[test]
fn coarse_ground_lifts_the_eye_only_until_it_refines() {
    struct Level(f64);
    impl Obstacle for Level {
        fn hit(&self, _: &Ray) -> Option<DVec3> {
            None
        }
        fn floor(&self, _: DVec3) -> Option<f64> {
            Some(self.0)
        }
    }
    let mut rig = Pilot::over_plain(Axis::Z, 10.0).rig;
    assert!(rig.settle(&Level(300.0)) && rig.pose().eye.z > 300.0);
    assert!(rig.settle(&Level(0.0)) && !rig.settle(&Level(0.0)));
    assert_eq!(rig.pose().eye.z, 10.0);
}

#[test]
fn exaggeration_keeps_the_height_above_the_ground() {
    let mut rig = Pilot::over_hills().rig;
    let (ground, eye) = (rig.ground(), rig.pose().eye);
    rig.stretch(3.0);
    assert!(rig.pose().eye.distance(eye + DVec3::Z * 2.0 * ground) < 1e-9 && rig.ground() == 3.0 * ground);
}

#[test]
fn a_walker_keeps_the_pace_beyond_the_edge() {
    let mut pilot = Pilot::over_plain(Axis::Z, 5.0);
    pilot.rig.mode = Mode::Walk;
    pilot.rig.place(Pose { eye: dvec3(0.0, 9999.0, EYE_HEIGHT), heading: 0.0, pitch: 0.0 });
    pilot.rig.settle(&pilot.ground);
    (0..600).for_each(|_| pilot.frame(Steering { travel: DVec3::Y, ..Steering::default() }));
    assert!((pilot.rig.pose().eye.y - 9999.0 - 10.0 * PACE * EYE_HEIGHT).abs() < 1.0);
}
