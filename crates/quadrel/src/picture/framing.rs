//! Where to stand to see a whole scene.

use glam::{DVec2, DVec3};

use crate::{Aabb, Axis};

/// The bearing that an overview looks along, and its angle below the horizon, in degrees.
const HEADING: f64 = 335.0;
const DIP: f64 = 32.0;
/// The share of the picture's width or height that the scene fills.
const FILL: f64 = 0.95;

/// The eye and target of a perspective view from the south that just holds all the points.
pub fn overview(
    points: impl IntoIterator<Item = DVec3>,
    up: Axis,
    fov_degrees: f64,
    size: [u32; 2],
) -> [DVec3; 2] {
    let forward = bearing(up, HEADING, -DIP);
    let right = forward.cross(up.unit()).normalize();
    let top = right.cross(forward);
    let aspect = f64::from(size[0]) / f64::from(size[1]);
    let spread = DVec2::new(aspect, 1.0) * (fov_degrees.to_radians() / 2.0).tan() * FILL;
    // Slides each side of the view up to the scene; the eye is where opposite sides then meet.
    let (mut low, mut high, mut seen) = (DVec2::INFINITY, DVec2::NEG_INFINITY, Aabb::EMPTY);
    for point in points {
        let (across, depth) = (DVec2::new(point.dot(right), point.dot(top)), point.dot(forward));
        (low, high) = (low.min(across + spread * depth), high.max(across - spread * depth));
        seen = seen.union(&Aabb { min: across.extend(depth), max: across.extend(depth) });
    }
    // Keeps clear of the near plane, and of a scene that is only a point.
    let depth = ((low - high) / (2.0 * spread)).min_element().min(seen.min.z - 0.06);
    let centre = right * low.x.midpoint(high.x) + top * low.y.midpoint(high.y);
    [depth, seen.centre().z].map(|depth| centre + forward * depth)
}

/// The unit vector with a bearing, clockwise from north, and an angle above the horizon.
pub(super) fn bearing(up: Axis, azimuth_degrees: f64, elevation_degrees: f64) -> DVec3 {
    let east = up.lift(DVec2::X, 0.0);
    let (eastward, northward) = azimuth_degrees.to_radians().sin_cos();
    let (rise, run) = elevation_degrees.to_radians().sin_cos();
    (east * eastward + up.unit().cross(east) * northward) * run + up.unit() * rise
}
