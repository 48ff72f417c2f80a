//! Cuts a projected mesh to a tile (Sutherland and Hodgman, "Reentrant Polygon Clipping", 1974).
//!
//! Positions are counted from the corner of the world, and each edge is cut from its lesser end,
//! so that the two tiles beside a border find the same points on it.

use foldhash::HashMap;
use quadrel::Rect;
use quadrel::glam::{DVec2, DVec3};

use super::{Address, STEPS};

/// A triangle that spans more longitude lies beside a pole, or on the far side of the Earth.
const WIDEST_DEGREES: f64 = 25.0;

/// A tile's triangles before they are rounded. Some vertices may be unused.
pub(super) struct TileMesh {
    pub tile: Address,
    /// The tile, in the steps of its level.
    pub square: Rect,
    /// Steps east and north, and metres up.
    pub vertices: Vec<DVec3>,
    /// In the same space, the sum of the normals of the uncut triangles around each vertex.
    pub normals: Vec<DVec3>,
    pub triangles: Vec<[u32; 3]>,
    /// The most that the terrain rises over a step both east and north: well inside the tile, and in
    /// the triangles that come within a step of its border.
    pub rises_m: [f64; 2],
    /// No triangle of the terrain is steeper.
    pub slope: f64,
}

impl TileMesh {
    pub fn new(tile: Address) -> Self {
        let min = tile.place.as_dvec2() * STEPS;
        let (vertices, normals, triangles) = Default::default();
        Self {
            tile,
            square: Rect { min, max: min + STEPS },
            vertices,
            normals,
            triangles,
            rises_m: [0.0; 2],
            slope: 0.0,
        }
    }

    pub fn push(&mut self, vertex: DVec3, normal: DVec3) -> u32 {
        self.vertices.push(vertex);
        self.normals.push(normal);
        self.vertices.len() as u32 - 1
    }

    /// Adds the part of a mesh that lies in the tile.
    pub fn add(&mut self, vertices: &[DVec3], triangles: &[[u32; 3]]) {
        const OUTSIDE: u8 = 0b1111;
        let Rect { min, max } = self.square;
        // A bit for each side that a vertex is beyond, and one if it is not well inside.
        let beyond = |vertex: &DVec3| {
            let place = vertex.truncate();
            let is_inside = (place.cmpge(min + 1.0) & place.cmple(max - 1.0)).all();
            (place.cmplt(min).bitmask() | place.cmpgt(max).bitmask() << 2 | u32::from(!is_inside) << 4) as u8
        };
        let beyond: Vec<u8> = vertices.iter().map(beyond).collect();
        let first = self.vertices.len() as u32;
        self.vertices.extend_from_slice(vertices);
        self.normals.resize(self.vertices.len(), DVec3::ZERO);
        self.triangles.reserve(triangles.len());
        let widest = WIDEST_DEGREES / Address::degrees_a_side(self.tile.level) * STEPS;
        let (mut made, mut steepest) = (HashMap::default(), DVec2::ZERO);
        for &[a, b, c] in triangles {
            let [p, q, r] = [vertices[a as usize], vertices[b as usize], vertices[c as usize]];
            let sides = [beyond[a as usize], beyond[b as usize], beyond[c as usize]];
            let (normal, any) = ((q - p).cross(r - p), sides[0] | sides[1] | sides[2]);
            let is_sound =
                normal.z > 0.0 && (p.x - q.x).abs().max((q.x - r.x).abs()).max((r.x - p.x).abs()) <= widest;
            if !is_sound {
                continue;
            }
            let triangle = [a + first, b + first, c + first];
            for vertex in triangle {
                self.normals[vertex as usize] += normal;
            }
            if sides[0] & sides[1] & sides[2] & OUTSIDE != 0 {
                continue;
            }
            let gradient = normal.truncate().abs() / normal.z;
            steepest = steepest.max(gradient);
            let rise_m = &mut self.rises_m[usize::from(any != 0)];
            if gradient.element_sum() > *rise_m {
                *rise_m = gradient.element_sum();
            }
            if any & OUTSIDE == 0 {
                self.triangles.push(triangle);
            } else {
                self.cut(triangle, normal, &mut made);
            }
        }
        let step_m = self.tile.step_m(self.tile.bounds().centre().y.to_radians().cos());
        self.slope = self.slope.max((steepest / step_m).length());
    }

    /// `made` holds the vertices on the border, by their positions.
    fn cut(&mut self, triangle: [u32; 3], normal: DVec3, made: &mut HashMap<[u64; 2], u32>) {
        let Rect { min, max } = self.square;
        let mut polygon = triangle.map(|vertex| (self.vertices[vertex as usize], Some(vertex))).to_vec();
        for (axis, bound, inward) in [(0, min.x, 1.0), (0, max.x, -1.0), (1, min.y, 1.0), (1, max.y, -1.0)] {
            let depth = |point: DVec3| (point[axis] - bound) * inward;
            if polygon.iter().all(|&(point, _)| depth(point) >= 0.0) {
                continue;
            }
            let mut kept = Vec::with_capacity(polygon.len() + 1);
            for (&from, &(to, _)) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
                if depth(from.0) >= 0.0 {
                    kept.push(from);
                }
                if depth(from.0) * depth(to) < 0.0 {
                    let (low, high) = if from.0[axis] < to[axis] { (from.0, to) } else { (to, from.0) };
                    let mut crossing = low + (high - low) * ((bound - low[axis]) / (high[axis] - low[axis]));
                    crossing[axis] = bound;
                    kept.push((crossing, None));
                }
            }
            polygon = kept;
        }
        let mut number = |(point, vertex): (DVec3, Option<u32>)| {
            vertex.unwrap_or_else(|| {
                let key = [point.x.to_bits(), point.y.to_bits()];
                let vertex = *made.entry(key).or_insert_with(|| self.push(point, DVec3::ZERO));
                self.normals[vertex as usize] += normal;
                vertex
            })
        };
        let mut corners: Vec<u32> = polygon.into_iter().map(&mut number).collect();
        corners.dedup();
        self.triangles.extend(corners.windows(2).skip(1).map(|edge| [corners[0], edge[0], edge[1]]));
    }

    /// A vertex's place in steps from the tile's south-west corner.
    #[inline]
    pub fn local(&self, vertex: u32) -> DVec2 {
        self.vertices[vertex as usize].truncate() - self.square.min
    }
}
