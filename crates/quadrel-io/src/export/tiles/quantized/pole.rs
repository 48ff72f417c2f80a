//! Ever smaller triangles towards a pole, where straight lines of a projected grid curve in longitude
//! and latitude.
//!
//! At a distance r from the pole, a triangle with sides of up to l leaves its place by at most l² / 5r.

use foldhash::HashMap;
use quadrel::Rect;
use quadrel::glam::DVec2;
use quadrel::terrain::detail::GridMesh;

use crate::export::tiles::reshape::{keep_triangles, middle, widened};
use crate::export::tiles::slopes::{Rise, normal};

/// No side is longer than this share of its distance, so none spans more than 12 degrees.
const LONGEST_SHARE: f64 = 0.2;
/// Sides this many times shorter than the tolerance are not split.
const SHORTEST_PARTS: f64 = 16.0;
/// In shortest sides. With one more side, the cap is less than the tolerance across.
const CAP_RADIUS: f64 = 6.0;
/// More halvings than lead from the widest triangle to the smallest.
pub(super) const MOST_SPLITS: u32 = 64;

/// A pole, in the coordinates of a mesh.
pub(super) struct Pole {
    pub place: DVec2,
    pub cell_m: DVec2,
    /// How far a point may move sideways.
    pub tolerance_m: f64,
}

impl Pole {
    fn offset_m(&self, vertex: [f32; 3]) -> DVec2 {
        (widened(vertex).truncate() - self.place) * self.cell_m
    }

    fn longest_m(&self, distance_m: f64) -> f64 {
        let curved_m = (4.0 * distance_m * self.tolerance_m).sqrt().min(LONGEST_SHARE * distance_m);
        curved_m.max(self.tolerance_m / SHORTEST_PARTS)
    }

    /// The length of a side that must be split, and else zero. Its ends alone decide, so the two
    /// triangles beside it agree.
    fn excess_m(&self, a: DVec2, b: DVec2) -> f64 {
        let length = a.distance(b);
        if length > self.longest_m((a.midpoint(b).length() - length / 2.0).max(0.0)) { length } else { 0.0 }
    }

    fn corners_m(&self, mesh: &GridMesh, [a, b, c]: [u32; 3]) -> [DVec2; 3] {
        let corner = |vertex: u32| self.offset_m(mesh.vertices[vertex as usize]);
        [corner(a), corner(b), corner(c)]
    }

    /// Halves sides, the longest first, until all keep the tolerance.
    pub fn refine(&self, mesh: &mut GridMesh) {
        let (mut pending, mut middles) = (std::mem::take(&mut mesh.triangles), HashMap::default());
        while let Some([a, b, c]) = pending.pop() {
            let [p, q, r] = self.corners_m(mesh, [a, b, c]);
            let [ab, bc, ca] = [self.excess_m(p, q), self.excess_m(q, r), self.excess_m(r, p)];
            let [from, to, apex] = match ab.max(bc).max(ca) {
                0.0 => {
                    mesh.triangles.push([a, b, c]);
                    continue;
                }
                most if most == ab => [a, b, c],
                most if most == bc => [b, c, a],
                _ => [c, a, b],
            };
            let middle = middle(&mut mesh.vertices, &mut middles, from, to);
            pending.extend([[from, middle, apex], [middle, to, apex]]);
        }
    }

    /// Counts how far each triangle of a refined mesh leaves its place. Most keep well within the tolerance.
    pub fn include_in(&self, rise: &mut Rise, mesh: &GridMesh, cells_a_metre: DVec2) {
        for &triangle in &mesh.triangles {
            let [p, q, r] = self.corners_m(mesh, triangle);
            let squared = p.distance_squared(q).max(q.distance_squared(r)).max(r.distance_squared(p));
            let distance = (p.length() - squared.sqrt()).max(0.0);
            // The cap moves as a whole.
            let is_in_cap = distance <= CAP_RADIUS * self.tolerance_m / SHORTEST_PARTS;
            let moved_m =
                if is_in_cap { self.tolerance_m } else { (squared / (4.0 * distance)).min(self.tolerance_m) };
            rise.include(normal(mesh, triangle), (rise.shift + moved_m * cells_a_metre).as_vec2());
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

/// A rectangle in grid space that is turned to point away from a pole.
pub(super) struct Wedge {
    turn: DVec2,
    turned: Rect,
}

impl Wedge {
    pub fn around(pole: DVec2, places: &[DVec2], margin: f64) -> Self {
        let outward = (places[places.len() / 2] - pole).normalize_or(DVec2::X);
        let turn = outward.with_y(-outward.y);
        Self { turn, turned: Rect::around(places.iter().map(|&place| turn.rotate(place))).grown(margin) }
    }

    /// Keeps the triangles that reach into it, and those that share a vertex with one of them.
    pub fn cull(&self, mesh: &mut GridMesh) {
        let beyond = |&vertex: &[f32; 3]| {
            let place = self.turn.rotate(widened(vertex).truncate());
            (place.cmplt(self.turned.min).bitmask() | place.cmpgt(self.turned.max).bitmask() << 2) as u8
        };
        let (beyond, mut is_needed): (Vec<u8>, _) =
            (mesh.vertices.iter().map(beyond).collect(), vec![false; mesh.vertices.len()]);
        for &[a, b, c] in &mesh.triangles {
            if beyond[a as usize] & beyond[b as usize] & beyond[c as usize] == 0 {
                (is_needed[a as usize], is_needed[b as usize], is_needed[c as usize]) = (true, true, true);
            }
        }
        keep_triangles(mesh, |[a, b, c]| is_needed[a] | is_needed[b] | is_needed[c]);
    }
}
