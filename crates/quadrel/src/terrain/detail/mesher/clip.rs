//! Cuts a piece of mesh to a window (Sutherland and Hodgman, "Reentrant Polygon Clipping", 1974).
//!
//! Every edge runs along the grid or at 45 degrees to it, so every new vertex lands on a sample's
//! column and row, and all of this is exact.

use std::collections::HashMap;
use std::ops::Range;

use glam::I64Vec2;

use crate::terrain::Window;
use crate::terrain::detail::{GridMesh, NodeId};

/// The columns and rows of a node's cells that lie in a window that it overlaps, from its origin.
pub fn overlap(node: NodeId, window: Window) -> [Range<usize>; 2] {
    let [column, row] = node.origin();
    [(column, window.column, window.columns), (row, window.row, window.rows)].map(
        |(origin, first, samples)| {
            first.saturating_sub(origin) as usize..(first + samples - 1 - origin).min(node.cells()) as usize
        },
    )
}

/// Whether a window holds all of a node that it overlaps.
pub fn holds(window: Window, node: NodeId) -> bool {
    overlap(node, window).iter().all(|cells| cells.len() == node.cells() as usize)
}

/// Keeps what lies in the window and has no corner in a hole, and only the vertices that it uses.
pub fn clip(piece: GridMesh, window: Window) -> GridMesh {
    let first = I64Vec2::new(window.column.into(), window.row.into());
    let last = first + I64Vec2::new(window.columns.into(), window.rows.into()) - 1;
    let place = |[column, row, _]: [f32; 3]| I64Vec2::new(column as i64, row as i64);
    // A bit for each side of the window that a vertex is beyond, and one for a hole.
    const HOLE: u32 = 1 << 4;
    let beyond = |&vertex: &[f32; 3]| {
        let sides = place(vertex).cmplt(first).bitmask() | place(vertex).cmpgt(last).bitmask() << 2;
        (if vertex[2].is_nan() { HOLE } else { sides }) as u8
    };
    let beyond: Vec<u8> = piece.vertices.iter().map(beyond).collect();

    let mut out = GridMesh {
        triangles: Vec::with_capacity(piece.triangles.len()),
        error: piece.error,
        vertices: Vec::new(),
    };
    let mut numbers = vec![u32::MAX; piece.vertices.len()];
    let mut keep = |vertex: u32, vertices: &mut Vec<[f32; 3]>| {
        let number = &mut numbers[vertex as usize];
        if *number == u32::MAX {
            *number = vertices.len() as u32;
            vertices.push(piece.vertices[vertex as usize]);
        }
        *number
    };
    let mut made = HashMap::new();
    for triangle in &piece.triangles {
        let [a, b, c] = triangle.map(|vertex| u32::from(beyond[vertex as usize]));
        if a | b | c == 0 {
            // An array's `map` is not inlined here, and nearly every triangle comes this way.
            let mut kept = *triangle;
            for vertex in &mut kept {
                *vertex = keep(*vertex, &mut out.vertices);
            }
            out.triangles.push(kept);
        } else if a & b & c == 0 && (a | b | c) & HOLE == 0 {
            let corners = triangle.map(|vertex| piece.vertices[vertex as usize]);
            let places = corners.map(place);
            let number = |point: I64Vec2| match places.iter().position(|&corner| corner == point) {
                Some(corner) => keep(triangle[corner], &mut out.vertices),
                None => *made.entry(point).or_insert_with(|| {
                    out.vertices.push([
                        point.x as f32,
                        point.y as f32,
                        height_at(point, places, corners.map(|corner| corner[2])),
                    ]);
                    out.vertices.len() as u32 - 1
                }),
            };
            let polygon: Vec<u32> = polygon_within(places, first, last).into_iter().map(number).collect();
            out.triangles.extend(polygon.windows(2).skip(1).map(|edge| [polygon[0], edge[0], edge[1]]));
        }
    }
    out
}

/// The corners of the part of a triangle between `first` and `last`; none if it has no area.
fn polygon_within(triangle: [I64Vec2; 3], first: I64Vec2, last: I64Vec2) -> Vec<I64Vec2> {
    let mut polygon = triangle.to_vec();
    for (axis, bound, inward) in [(0, first.x, 1), (0, last.x, -1), (1, first.y, 1), (1, last.y, -1)] {
        let depth = |point: I64Vec2| (point[axis] - bound) * inward;
        let mut kept = Vec::with_capacity(polygon.len() + 1);
        for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
            if depth(from) >= 0 {
                kept.push(from);
            }
            if depth(from) * depth(to) < 0 {
                kept.push(from + (to - from).signum() * depth(from).abs());
            }
        }
        polygon = if kept.len() < 3 { Vec::new() } else { kept };
    }
    polygon
}

/// The weights and their products are exact, so two triangles agree on the edge that they share.
fn height_at(point: I64Vec2, corners: [I64Vec2; 3], heights: [f32; 3]) -> f32 {
    let weights =
        [0, 1, 2].map(|at| (corners[(at + 1) % 3] - point).perp_dot(corners[(at + 2) % 3] - point) as f64);
    let sum: f64 = weights.iter().zip(heights).map(|(weight, height)| weight * f64::from(height)).sum();
    (sum / weights.iter().sum::<f64>()) as f32
}
