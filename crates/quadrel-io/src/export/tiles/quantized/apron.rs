//! A level strip around the data, up to a quarter of a cell wide.
//!
//! Rounding and projecting move the data's outline a little. The ramp to the fill starts beyond the
//! strip, so none of it can come to lie over the surface.

use foldhash::HashMap;
use quadrel::glam::{IVec2, Vec2, Vec3, Vec3A};
use quadrel::terrain::detail::GridMesh;
use quadrel::{Frame, Rect};

use super::outline::outline;
use crate::export::tiles::slopes::{Rise, normal};
use crate::{Error, Result};

/// In cells. It is a quarter of the outline's edges where those are shorter than a cell.
pub(super) const WIDTH: f32 = 0.25;
/// Every edge of an outline runs one of these ways. They turn counter-clockwise from above.
const WAYS: [[i32; 2]; 8] = [[1, 0], [1, -1], [0, -1], [-1, -1], [-1, 0], [-1, 1], [0, 1], [1, 1]];

/// From this column or row on, `f32` cannot tell the strip from the data.
const MAX_SIDE: u32 = 1 << 22;

pub(super) fn check_size(frame: &Frame) -> Result<()> {
    let side = frame.columns().max(frame.rows());
    if side > MAX_SIDE {
        return Err(Error::invalid(format!(
            "a quantized mesh is made from at most {MAX_SIDE} samples a side, not {side}: export the terrain in parts"
        )));
    }
    Ok(())
}

/// An edge of the outline, seen from one of its ends.
#[derive(Clone, Copy)]
struct Spoke {
    other: u32,
    way: usize,
    length: f32,
}

/// Adds the strip along the edges that lie in `inner`, whose vertices must have all their triangles.
/// The strip stays within `room`, and is shaded like the edge.
pub(super) fn add(mesh: &mut GridMesh, normals: &mut Vec<Vec3A>, rise: &mut Rise, inner: Rect, room: Rect) {
    let place = |mesh: &GridMesh, vertex: u32| Vec3::from(mesh.vertices[vertex as usize]).truncate();
    let is_inner = |mesh: &GridMesh, vertex: u32| inner.contains(place(mesh, vertex).as_dvec2());
    let spoke = |mesh: &GridMesh, vertex: u32, other: u32| {
        let along = place(mesh, other) - place(mesh, vertex);
        let length = along.abs().max_element();
        let way = (along / length).round().as_ivec2().to_array();
        Spoke { other, way: WAYS.iter().position(|&known| known == way).unwrap_or(0), length }
    };
    let mut edges = outline(mesh.vertices.len(), &[&mesh.triangles]);
    edges.retain(|edge| edge.iter().any(|&vertex| is_inner(mesh, vertex)));
    // The edges are sorted, so those that leave a vertex stand together.
    let leaving = |vertex: u32| {
        edges[edges.partition_point(|edge| edge[0] < vertex)..]
            .iter()
            .take_while(move |edge| edge[0] == vertex)
    };

    // The void lies to the right of an edge. Each wedge of it at a vertex gets a fan of one to four
    // points, and each edge is then joined to the points at its ends.
    let (mut beside, mut added) = (HashMap::<[u32; 2], [Option<u32>; 2]>::default(), Vec::new());
    let mut made = HashMap::default();
    for &[from, vertex] in &edges {
        let back = spoke(mesh, vertex, from);
        let eighths = |onward: &Spoke| (onward.way + 7 - back.way) % 8 + 1;
        let onward = leaving(vertex).map(|&[_, to]| spoke(mesh, vertex, to)).min_by_key(eighths);
        let Some(onward) = onward.filter(|_| is_inner(mesh, vertex)) else { continue };
        let (eighths, width) = (eighths(&onward), WIDTH * back.length.min(onward.length).min(1.0));
        let (centre, height) = (place(mesh, vertex), mesh.vertices[vertex as usize][2]);
        let point = |turn: usize| {
            let way = IVec2::from(WAYS[(back.way + turn) % 8]).as_vec2();
            let point: Vec2 = (centre + way * width).clamp(room.min.as_vec2(), room.max.as_vec2());
            let new = || {
                normals.push(normals[vertex as usize]);
                mesh.vertices.push(point.extend(height).into());
                mesh.vertices.len() as u32 - 1
            };
            if point == centre {
                vertex
            } else {
                *made.entry(point.to_array().map(f32::to_bits)).or_insert_with(new)
            }
        };
        let fan: Vec<u32> =
            ((eighths / 2).min(2)..=(eighths / 2).max(eighths.saturating_sub(2))).map(point).collect();
        added.extend(fan.windows(2).map(|pair| [vertex, pair[0], pair[1]]));
        beside.entry([from, vertex]).or_default()[1] = fan.first().copied();
        beside.entry([vertex, onward.other]).or_default()[0] = fan.last().copied();
    }
    for &[from, to] in &edges {
        if let Some(&[Some(start), Some(end)]) = beside.get(&[from, to]) {
            added.extend([[to, from, start], [to, start, end]]);
        }
    }
    added.retain(|&triangle| normal(mesh, triangle).z > 0.0);
    added.iter().for_each(|&triangle| rise.include_inexact(normal(mesh, triangle)));
    mesh.triangles.append(&mut added);
}

#[test]
fn the_strip_fits_single_precision_on_the_widest_grid_allowed() {
    let allows = |columns| check_size(&Frame::local(columns, 2, 1.0).unwrap()).is_ok();
    let last = (MAX_SIDE - 1) as f32;
    assert!(allows(MAX_SIDE) && last + WIDTH - last == WIDTH);
    assert!(!allows(MAX_SIDE + 1));
}
