//! Cuts a projected mesh to a tile (Sutherland and Hodgman, "Reentrant Polygon Clipping", 1974).
//!
//! Positions are counted from the corner of the world, and each edge is cut from its lesser end,
//! so that the two tiles beside a border find the same points on it.

use foldhash::HashMap;
use quadrel::Rect;
use quadrel::glam::{DVec2, DVec3, Vec3A};
use quadrel::terrain::detail::GridMesh;

use super::{Address, EDGE, STEPS};
use crate::export::tiles::slopes::{Rise, normal};

/// A bit for each side of the tile that a vertex is beyond: west, south, east and north.
const BEYOND: u8 = 0b1111;
const EAST_OR_WEST: u8 = 0b0101;
/// A vertex that is within half a step of a side, and is rounded away from it.
const CRAMPED: u8 = 1 << 4;

#[derive(Default)]
pub(super) struct Projected {
    /// Steps east and north of the world's corner, and metres up.
    pub vertices: Vec<DVec3>,
    /// In the Earth's axes, of any length.
    pub normals: Vec<Vec3A>,
}

/// A tile's triangles before they are rounded. Some vertices may be unused.
pub(super) struct TileMesh {
    pub tile: Address,
    /// The tile, in the steps of its level.
    pub square: Rect,
    pub points: Projected,
    /// The triangles that keep clear of the border, and the others.
    pub inner: Vec<[u32; 3]>,
    pub outer: Vec<[u32; 3]>,
    /// The vertices on the border and their rounded places, once they are merged.
    pub border: Vec<(u32, [u16; 2])>,
}

/// A corner of a triangle that is being cut.
#[derive(Clone, Copy)]
struct Corner {
    point: DVec3,
    normal: Vec3A,
    vertex: Option<u32>,
}

/// The lists that cutting reuses.
#[derive(Default)]
struct Cutter {
    /// The vertices on the border, by their positions.
    made: HashMap<[u64; 2], u32>,
    polygon: Vec<Corner>,
    kept: Vec<Corner>,
}

impl TileMesh {
    pub fn new(tile: Address) -> Self {
        let min = tile.place.as_dvec2() * STEPS;
        let (points, inner, outer, border) = Default::default();
        Self { tile, square: Rect { min, max: min + STEPS }, points, inner, outer, border }
    }

    pub fn is_empty(&self) -> bool {
        self.inner.is_empty() && self.outer.is_empty()
    }

    pub fn push(&mut self, vertex: DVec3, normal: Vec3A) -> u32 {
        self.points.vertices.push(vertex);
        self.points.normals.push(normal);
        self.points.vertices.len() as u32 - 1
    }

    /// Adds the part of a mesh that lies in the tile. `rise` allows for moves of half a step, which
    /// spans up to `half_step` cells, and is raised for the vertices that move farther.
    pub fn add(&mut self, mut mesh: GridMesh, mut points: Projected, rise: &mut Rise, half_step: DVec2) {
        let Rect { min, max } = self.square;
        let flags = |vertex: &DVec3| {
            let (low, high) = (vertex.truncate() - min, max - vertex.truncate());
            if low.min(high).min_element() >= 0.5 {
                return 0;
            }
            let is_cramped = low.abs().min(high.abs()).min_element() < 0.5;
            (low.cmplt(DVec2::ZERO).bitmask() | high.cmplt(DVec2::ZERO).bitmask() << 2) as u8
                | (u8::from(is_cramped) * CRAMPED)
        };
        let flags: Vec<u8> = points.vertices.iter().map(flags).collect();
        let mut outer = Vec::with_capacity(8 * mesh.triangles.len().isqrt());
        mesh.triangles.retain(|&[a, b, c]| {
            let [p, q, r] = [flags[a as usize], flags[b as usize], flags[c as usize]];
            if p | q | r != 0 && p & q & r & BEYOND == 0 {
                outer.push(([a, b, c], p | q | r));
            }
            p | q | r == 0
        });

        let first = self.points.vertices.len() as u32;
        if first == 0 {
            (self.points, self.inner) = (points, std::mem::take(&mut mesh.triangles));
        } else {
            self.points.vertices.append(&mut points.vertices);
            self.points.normals.append(&mut points.normals);
            self.inner.extend(mesh.triangles.iter().map(|triangle| triangle.map(|vertex| vertex + first)));
        }
        let mut cutter = Cutter::default();
        cutter.made.reserve(outer.len());
        for (triangle, flags) in outer {
            // Rounding away from a side or a corner takes up to a whole step.
            let is_at_corner = flags & EAST_OR_WEST != 0 && flags & EAST_OR_WEST << 1 != 0;
            if is_at_corner || flags & CRAMPED != 0 {
                rise.include(normal(&mesh, triangle), (rise.shift + half_step).as_vec2());
            }
            self.cut(triangle.map(|vertex| vertex + first), flags, &mut cutter);
        }
    }

    fn cut(&mut self, triangle: [u32; 3], flags: u8, Cutter { made, polygon, kept }: &mut Cutter) {
        let Rect { min, max } = self.square;
        polygon.clear();
        for vertex in triangle {
            let normal = self.points.normals[vertex as usize];
            polygon.push(Corner {
                point: self.points.vertices[vertex as usize],
                normal,
                vertex: Some(vertex),
            });
        }
        for (side, bound, inward) in [(0, min.x, 1.0), (2, max.x, -1.0), (1, min.y, 1.0), (3, max.y, -1.0)] {
            let (axis, Some(&(mut from))) = (side % 2, polygon.last().filter(|_| flags >> side & 1 != 0))
            else {
                continue;
            };
            let depth = |corner: Corner| (corner.point[axis] - bound) * inward;
            let unit =
                |corner: Corner| corner.vertex.map_or(corner.normal, |_| corner.normal.normalize_or_zero());
            kept.clear();
            for &to in &*polygon {
                if depth(from) * depth(to) < 0.0 {
                    let (low, high) = if from.point[axis] < to.point[axis] { (from, to) } else { (to, from) };
                    let share = (bound - low.point[axis]) / (high.point[axis] - low.point[axis]);
                    let mut point = low.point + (high.point - low.point) * share;
                    point[axis] = bound;
                    // The normal that shading would give there, so that the border does not show.
                    kept.push(Corner {
                        point,
                        normal: unit(low).lerp(unit(high), share as f32),
                        vertex: None,
                    });
                }
                if depth(to) >= 0.0 {
                    kept.push(to);
                }
                from = to;
            }
            std::mem::swap(polygon, kept);
        }
        let (mut first, mut last) = (None, None);
        for &Corner { point, normal, vertex } in &*polygon {
            let key = [point.x.to_bits(), point.y.to_bits()];
            let vertex =
                vertex.unwrap_or_else(|| *made.entry(key).or_insert_with(|| self.push(point, normal)));
            let first = *first.get_or_insert(vertex);
            if let Some(last) =
                last.replace(vertex).filter(|&last| last != first && last != vertex && vertex != first)
            {
                self.outer.push([first, last, vertex]);
            }
        }
    }

    /// A vertex's place in steps from the tile's south-west corner.
    #[inline]
    pub fn local(&self, vertex: u32) -> DVec2 {
        self.points.vertices[vertex as usize].truncate() - self.square.min
    }

    /// Rounds the vertices on the border. Of those that land on one place, the first along the border
    /// stands for all. Returns the most by which that changes a height.
    pub fn merge_on_border(&mut self) -> f64 {
        let is_side = |steps: f64| steps == 0.0 || steps == STEPS;
        let round = |steps: f64| {
            if is_side(steps) { steps as u16 } else { ((steps + 0.5) as u16).clamp(1, EDGE - 1) }
        };
        let mut found = Vec::new();
        let mut stand_ins: Vec<u32> = vec![u32::MAX; self.points.vertices.len()];
        for &vertex in self.outer.as_flattened() {
            let place = self.local(vertex);
            if std::mem::replace(&mut stand_ins[vertex as usize], vertex) == u32::MAX
                && (is_side(place.x) || is_side(place.y))
            {
                found.push((place.to_array().map(round), place.element_sum().to_bits(), vertex));
            }
        }
        found.sort_unstable_by_key(|&([u, v], along, _)| {
            u128::from(u) << 80 | u128::from(v) << 64 | u128::from(along)
        });
        let (mut merged_m, height) = (0_f64, |vertex: u32| self.points.vertices[vertex as usize].z);
        for alike in found.chunk_by(|a, b| a.0 == b.0) {
            let (place, _, first) = alike[0];
            self.border.push((first, place));
            for &(.., vertex) in &alike[1..] {
                stand_ins[vertex as usize] = first;
                merged_m = merged_m.max((height(vertex) - height(first)).abs());
            }
        }
        self.outer.retain_mut(|triangle| {
            *triangle = triangle.map(|vertex| stand_ins[vertex as usize]);
            triangle[0] != triangle[1] && triangle[1] != triangle[2] && triangle[2] != triangle[0]
        });
        merged_m
    }
}
