//! Where to stand to see a whole scene.

use glam::{DVec2, DVec3};

use super::{Look, Survey};
use crate::{Aabb, Axis, Camera, Rect};

/// The bearing that an overview looks along, and its angle below the horizon, in degrees.
const HEADING: f64 = 352.0;
const DIP: f64 = 43.0;
/// The share of the picture's width or height that the scene fills.
const FILL: f64 = 0.95;
/// Surface over the square of a scene's diagonal. A square has 0.5. Below the first of these, a view of
/// the whole shows a few specks; a part with the second is worth looking at.
const SPARSE: f64 = 0.002;
const FULL: f64 = 0.02;

impl Survey {
    /// The eye and target, in the stretched scene, of a perspective view from the south that just
    /// holds all of it, or its fullest part if it [`is_scattered`](Self::is_scattered).
    pub fn overview(&self, look: &Look, fov_degrees: f64, size: [u32; 2]) -> [DVec3; 2] {
        let forward = bearing(self.up, HEADING, -DIP);
        let right = forward.cross(self.up.unit()).normalize();
        let top = right.cross(forward);
        let turn = |point: DVec3| DVec3::new(point.dot(right), point.dot(top), point.dot(forward));
        let points: Vec<DVec3> =
            self.outline.iter().map(|&point| turn(point * look.stretch(self.up))).collect();
        let aspect = f64::from(size[0]) / f64::from(size[1]);
        let spread = DVec2::new(aspect, 1.0) * (fov_degrees.to_radians() / 2.0).tan() * FILL;
        // Slides each side of the view up to the scene; the eye can come as near as opposite sides meet.
        let (mut low, mut high) = (DVec2::NEG_INFINITY, DVec2::INFINITY);
        for point in &points {
            (low, high) =
                (low.max(point.truncate() - spread * point.z), high.min(point.truncate() + spread * point.z));
        }
        // Keeps clear of the near plane, and of a scene that is only a point.
        let seen = Aabb::around(points.iter().copied());
        let clip_distance = Camera::clip_distance_for(look.stretched(self.bounds, self.up));
        let depth = ((high - low) / (2.0 * spread)).min_element().min(seen.min.z - 1.2 * clip_distance);
        // Along one side the eye has room to move: bisection puts the scene in the picture's middle.
        (low, high) = (low + spread * depth, high - spread * depth);
        for _ in 0..20 {
            let middle = low.midpoint(high);
            let shown =
                Rect::around(points.iter().map(|point| (point.truncate() - middle) / (point.z - depth)));
            let beyond = shown.centre().cmpgt(DVec2::ZERO);
            (low, high) = (DVec2::select(beyond, middle, low), DVec2::select(beyond, high, middle));
        }
        [depth, seen.centre().z].map(|depth| right * low.x + top * low.y + forward * depth)
    }
}

/// Some of a scene's surface.
pub(super) struct Part {
    pub bounds: Aabb,
    pub area: f64,
}

fn fullness(area: f64, bounds: Aabb, up: Axis) -> f64 {
    area / up.ground(bounds.size()).length_squared()
}

pub(super) fn is_sparse(area: f64, bounds: Aabb, up: Axis) -> bool {
    area > 0.0 && fullness(area, bounds, up) < SPARSE
}

/// The bounds of a group of parts that fills a picture, if the whole scene would not.
pub(super) fn fullest(mut parts: Vec<Part>, whole: Aabb, up: Axis) -> Option<Aabb> {
    let area = |parts: &[Part]| parts.iter().map(|part| part.area).sum::<f64>();
    if !is_sparse(area(&parts), whole, up) {
        return None;
    }
    let (place, mut bounds) = (|part: &Part| up.ground(part.bounds.centre()), whole);
    while fullness(area(&parts), bounds, up) < FULL {
        // Keeps the fullest of nine overlapping windows, each half as wide as the parts' places.
        let places = Rect::around(parts.iter().map(place));
        let (step, count) = (places.size().max_element() / 4.0, parts.len());
        let windows = (0..9).map(|k| places.min + DVec2::new(f64::from(k % 3), f64::from(k / 3)) * step);
        let holds =
            |corner: DVec2, part: &Part| (place(part) - corner - step).abs().max_element() <= 1.001 * step;
        let area_in =
            |corner| parts.iter().filter(|part| holds(corner, part)).map(|part| part.area).sum::<f64>();
        let (_, best) = windows.map(|corner| (area_in(corner), corner)).max_by(|a, b| a.0.total_cmp(&b.0))?;
        parts.retain(|part| holds(best, part));
        if parts.len() == count {
            break;
        }
        bounds = parts.iter().fold(Aabb::EMPTY, |bounds, part| bounds.union(&part.bounds));
    }
    (bounds != whole && !bounds.is_empty()).then_some(bounds)
}

/// The unit vector with a bearing, clockwise from north, and an angle above the horizon.
pub(super) fn bearing(up: Axis, azimuth_degrees: f64, elevation_degrees: f64) -> DVec3 {
    let east = up.lift(DVec2::X, 0.0);
    let (eastward, northward) = azimuth_degrees.to_radians().sin_cos();
    let (rise, run) = elevation_degrees.to_radians().sin_cos();
    (east * eastward + up.unit().cross(east) * northward) * run + up.unit() * rise
}
