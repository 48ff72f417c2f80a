//! From polygons with attributes at their corners to triangles over shared vertices.

use std::ops::Range;

use earcut::Earcut;
use foldhash::HashMap;
use quadrel::glam::DVec3;

use super::{Parsed, Shape};

/// Ear clipping takes quadratic time at worst.
const MAX_CONCAVE_CORNERS: usize = 100_000;

/// Stands for a corner's texture coordinates where it has none.
pub(super) const NO_UV: u32 = u32::MAX;

/// A corner's vertex and the index of its texture coordinates.
pub(super) type Corner = [u32; 2];

/// Faces as fans of triangles, since the vertices that tell their shape may come later in a file.
#[derive(Default)]
pub(super) struct Faces {
    pub triangles: Vec<[u32; 3]>,
    /// Runs beside `triangles`, but ends with the last face that has texture coordinates.
    uv_triangles: Vec<[u32; 3]>,
    /// The triangles of each face that has over three corners.
    polygons: Vec<Range<usize>>,
}

impl Faces {
    /// Adds a face. One with fewer than three corners adds nothing.
    #[inline]
    pub fn push(&mut self, corners: &[Corner]) {
        let first = self.triangles.len();
        let fan = |part: usize| (2..corners.len()).map(move |i| [0, i - 1, i].map(|k| corners[k][part]));
        self.triangles.extend(fan(0));
        if corners.first().is_some_and(|corner| corner[1] != NO_UV) {
            self.uv_triangles.resize(first, [NO_UV; 3]);
            self.uv_triangles.extend(fan(1));
        }
        if corners.len() > 3 {
            self.polygons.push(first..self.triangles.len());
        }
    }

    /// Adds faces that follow these in the file.
    pub fn append(&mut self, later: Self) {
        let first = self.triangles.len();
        self.triangles.extend(later.triangles);
        if !later.uv_triangles.is_empty() {
            self.uv_triangles.resize(first, [NO_UV; 3]);
            self.uv_triangles.extend(later.uv_triangles);
        }
        self.polygons.extend(later.polygons.iter().map(|fan| first + fan.start..first + fan.end));
    }

    /// Cuts anew each face that its fan does not cover exactly, and returns the triangles and their
    /// indices of texture coordinates. Every vertex index must be in range.
    pub fn triangulate(self, positions: &[[f64; 3]]) -> Parsed<[Vec<[u32; 3]>; 2]> {
        let Self { mut triangles, mut uv_triangles, polygons } = self;
        let (mut ring, mut points, mut ears) = (Vec::new(), Vec::new(), Vec::new());
        let mut earcut = Earcut::new();
        for fan in polygons {
            corners_of(&triangles[fan.clone()], &mut ring);
            let apex = DVec3::from(positions[ring[0] as usize]);
            points.clear();
            points.extend(ring.iter().map(|&vertex| DVec3::from(positions[vertex as usize]) - apex));
            let blades = points[1..].array_windows().map(|[a, b]| a.cross(*b));
            let normal: DVec3 = blades.clone().sum();
            if !normal.is_finite() || blades.clone().all(|blade| blade.dot(normal) >= 0.0) {
                continue;
            }
            if ring.len() > MAX_CONCAVE_CORNERS {
                return Err(format!(
                    "the concave face at triangle {} has {} corners; the limit is {MAX_CONCAVE_CORNERS}",
                    fan.start,
                    ring.len()
                ));
            }
            clip_ears(&mut earcut, &points, normal, &mut ears);
            rearrange(&mut triangles[fan.clone()], &ring, &ears);
            if let Some(uv_fan) = uv_triangles.get_mut(fan) {
                corners_of(uv_fan, &mut ring);
                rearrange(uv_fan, &ring, &ears);
            }
        }
        Ok([triangles, uv_triangles])
    }
}

fn corners_of(fan: &[[u32; 3]], ring: &mut Vec<u32>) {
    ring.clear();
    ring.extend(&fan[0][..2]);
    ring.extend(fan.iter().map(|triangle| triangle[2]));
}

/// Fills `ears` with triples of positions in `points`, wound about `normal` as the polygon is.
fn clip_ears(earcut: &mut Earcut<f64>, points: &[DVec3], normal: DVec3, ears: &mut Vec<u32>) {
    // Dropping a coordinate keeps collinear corners exactly so, which a rotation would not.
    let facing = normal.abs().max_position();
    earcut.earcut(points.iter().map(|point| [point[(facing + 1) % 3], point[(facing + 2) % 3]]), &[], ears);
    for ear in ears.as_chunks_mut::<3>().0 {
        let [a, b, c] = ear.map(|corner| points[corner as usize]);
        if (b - a).cross(c - a)[facing] * normal[facing] < 0.0 {
            ear.swap(1, 2);
        }
    }
}

/// Replaces a fan by ears. Ears without area were dropped; empty triangles take their places, so that
/// ids follow from the number of corners alone.
fn rearrange(fan: &mut [[u32; 3]], ring: &[u32], ears: &[u32]) {
    let ears = ears.as_chunks::<3>().0.iter().chain(std::iter::repeat(&[0; 3]));
    for (triangle, ear) in fan.iter_mut().zip(ears) {
        *triangle = ear.map(|corner| ring[corner as usize]);
    }
}

/// The triangles of a strip, all wound as its first.
pub(super) fn strip_triangles<T: Copy>(strip: &[T]) -> impl Iterator<Item = [T; 3]> {
    strip.array_windows().enumerate().map(|(at, &[a, b, c])| if at % 2 == 0 { [a, b, c] } else { [a, c, b] })
}

impl Shape {
    /// Gives the vertices the texture coordinates that `uv_at(triangle, corner)` returns, with a copy
    /// of a vertex for each further pair that it needs.
    pub(super) fn set_corner_uvs(&mut self, uv_at: impl Fn(usize, usize) -> Option<[f32; 2]>) {
        let mut uvs = vec![None; self.positions.len()];
        let mut copies = HashMap::default();
        for (id, triangle) in self.triangles.iter_mut().enumerate() {
            for (corner, vertex) in triangle.iter_mut().enumerate() {
                let Some(uv) = uv_at(id, corner) else { continue };
                let original = *vertex as usize;
                if *uvs[original].get_or_insert(uv) != uv {
                    *vertex = *copies.entry((*vertex, uv.map(f32::to_bits))).or_insert_with(|| {
                        uvs.push(Some(uv));
                        self.positions.push(self.positions[original]);
                        let colours = &mut self.paint.vertex_colours;
                        colours.extend(colours.get(original).copied());
                        uvs.len() as u32 - 1
                    });
                }
            }
        }
        self.paint.vertex_uvs = uvs.into_iter().map(Option::unwrap_or_default).collect();
    }
}

/// From texture coordinates that start at the bottom left to ours. Exporters write NaN for a corner
/// that they could not map.
pub(super) fn from_bottom_left([u, v]: [f32; 2]) -> [f32; 2] {
    [u, 1.0 - v].map(|part| if part.is_finite() { part } else { 0.0 })
}
