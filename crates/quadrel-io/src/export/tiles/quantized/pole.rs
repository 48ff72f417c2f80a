//! Ever smaller triangles towards a pole, where straight lines of a projected grid curve in longitude
//! and latitude.
//!
//! At a distance r from the pole, a triangle with sides of up to l leaves its place by at most l² / 5r.

use foldhash::HashMap;
use quadrel::glam::{DVec2, Vec3};
use quadrel::terrain::detail::GridMesh;

use crate::export::tiles::bend::middle;

/// No side is longer than this share of its distance, so none spans more than 12 degrees.
const LONGEST_SHARE: f64 = 0.2;
/// Sides this many times shorter than the tolerance are not split.
const SHORTEST_PARTS: f64 = 16.0;
/// In shortest sides. With one more side, the cap is less than the tolerance across.
const CAP_RADIUS: f64 = 6.0;

/// A pole, in the coordinates of a mesh.
pub(super) struct Pole {
    pub place: DVec2,
    pub cell_m: DVec2,
    /// How far a point may move sideways.
    pub tolerance_m: f64,
}

impl Pole {
    fn offset_m(&self, vertex: [f32; 3]) -> DVec2 {
        (Vec3::from(vertex).truncate().as_dvec2() - self.place) * self.cell_m
    }

    /// The length of a side that must be split, and else zero. Its ends alone decide, so the two
    /// triangles beside it agree.
    fn excess_m(&self, ends: [[f32; 3]; 2]) -> f64 {
        let [a, b] = ends.map(|end| self.offset_m(end));
        let length = a.distance(b);
        let distance = (a.midpoint(b).length() - length / 2.0).max(0.0);
        let longest = (4.0 * distance * self.tolerance_m).sqrt().min(LONGEST_SHARE * distance);
        if length > longest.max(self.tolerance_m / SHORTEST_PARTS) { length } else { 0.0 }
    }

    /// Halves sides, the longest first, until all keep the tolerance.
    pub fn refine(&self, mesh: &mut GridMesh) {
        let (mut pending, mut middles) = (std::mem::take(&mut mesh.triangles), HashMap::default());
        while let Some([a, b, c]) = pending.pop() {
            let excess =
                |[from, to, _]: [u32; 3]| self.excess_m([from, to].map(|end| mesh.vertices[end as usize]));
            let turns = [[a, b, c], [b, c, a], [c, a, b]].map(|turn| (excess(turn), turn));
            let (excess_m, [from, to, apex]) =
                turns.into_iter().fold(turns[0], |a, b| if b.0 > a.0 { b } else { a });
            if excess_m == 0.0 {
                mesh.triangles.push([a, b, c]);
                continue;
            }
            let middle = middle(&mut mesh.vertices, &mut middles, from, to);
            pending.extend([[from, middle, apex], [middle, to, apex]]);
        }
    }

    /// Removes the triangles right at the pole, which have no shape in degrees. The fill closes the cap.
    pub fn open_cap(&self, mesh: &mut GridMesh) {
        let (GridMesh { vertices, triangles, .. }, radius_m) =
            (mesh, CAP_RADIUS * self.tolerance_m / SHORTEST_PARTS);
        let is_clear =
            |&vertex: &u32| self.offset_m(vertices[vertex as usize]).length_squared() > radius_m * radius_m;
        triangles.retain(|triangle| triangle.iter().all(is_clear));
    }
}
