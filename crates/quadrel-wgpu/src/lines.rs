//! Lines in the scene, such as a frustum or a measurement.

use bytemuck::{Pod, Zeroable};
use quadrel::Lens;
use quadrel::glam::{DVec3, Vec3};
use quadrel::picture::Shot;

/// A straight line of a fixed width on the screen. Where a surface hides it, it is drawn faintly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    /// In the stretched scene, where the cameras are.
    pub ends: [DVec3; 2],
    /// In sRGB, with straight alpha.
    pub colour: [u8; 4],
    /// In pixels.
    pub width: f32,
}

/// `Segment` in `lines.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Segment {
    start: Vec3,
    width: f32,
    end: Vec3,
    colour: [u8; 4],
}

impl Line {
    /// The part in front of the near plane, relative to the eye.
    pub(crate) fn segment(&self, shot: &Shot) -> Option<Segment> {
        let camera = shot.camera();
        let near = if matches!(camera.lens(), Lens::Perspective { .. }) { 1.01 * camera.near() } else { 0.0 };
        let [start, end] = self.ends.map(|end| end - camera.eye());
        let [from, to] = [start, end].map(|end| end.dot(camera.axes()[2]) - near);
        let clip = |point: DVec3, depth: f64| {
            if depth < 0.0 { start.lerp(end, from / (from - to)) } else { point }.as_vec3()
        };
        let segment =
            Segment { start: clip(start, from), width: self.width, end: clip(end, to), colour: self.colour };
        (from.max(to) > 0.0 && segment.start.is_finite() && segment.end.is_finite()).then_some(segment)
    }
}
