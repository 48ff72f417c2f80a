//! Covers the part of a tile that the terrain leaves open, since the format has no holes.
//!
//! The terrain's outline and the points of a lattice outside it are joined by a constrained
//! Delaunay triangulation. A point's height depends only on its place, so tiles agree on borders.

use std::collections::BTreeSet;

use quadrel::Rect;
use quadrel::glam::{DVec2, DVec3};
use spade::handles::FixedVertexHandle;
use spade::{ConstrainedDelaunayTriangulation, HasPosition, Point2, Triangulation};

use super::STEPS;
use super::clip::TileMesh;
use crate::Result;
use crate::export::tiles::earth::{Earth, near};
use crate::export::tiles::{Job, grown, invalid, lattice};

/// Enough for a root tile to follow the globe as closely as Cesium assumes.
const LATTICE_STEPS: u32 = 16;
/// A point this near to the terrain takes its lowest height nearby, so that small holes are no pits.
const BRIDGED_CELLS: f64 = 4.0;
/// How far inside the tile, in steps, a point of its border is tested.
const INSET: f64 = 1e-9;

struct Corner {
    place: DVec2,
    vertex: u32,
}

impl HasPosition for Corner {
    type Scalar = f64;

    fn position(&self) -> Point2<f64> {
        Point2::new(self.place.x, self.place.y)
    }
}

pub(super) fn fill(mesh: &mut TileMesh, job: &Job, earth: &Earth) -> Result<()> {
    let outline = outline(mesh);
    let edges: Vec<[DVec2; 2]> = outline.iter().map(|edge| edge.map(|vertex| mesh.local(vertex))).collect();
    let is_on_border =
        |&[a, b]: &[DVec2; 2]| (a.cmpeq(b) & (a.cmpeq(DVec2::ZERO) | a.cmpeq(DVec2::splat(STEPS)))).any();
    if !edges.is_empty() && edges.iter().all(is_on_border) {
        return Ok(());
    }
    let tile = mesh.tile;
    let folded = || {
        let DVec2 { x, y } = tile.bounds().centre();
        invalid(format!("the grid folds over itself near longitude {x:.4}, latitude {y:.4}; check --crs"))
    };
    let mut joined = ConstrainedDelaunayTriangulation::<Corner>::new();
    for place in lattice(Rect::new(DVec2::ZERO, DVec2::splat(STEPS)), LATTICE_STEPS) {
        if !encloses(&edges, place.clamp(DVec2::splat(INSET), DVec2::splat(STEPS - INSET))) {
            let height = height_m(job, earth, tile.degrees(place))?;
            let vertex = mesh.push((mesh.square.min + place).extend(height), DVec3::Z);
            joined.insert(Corner { place, vertex }).map_err(|_| folded())?;
        }
    }
    let mut handles = foldhash::HashMap::<u32, FixedVertexHandle>::default();
    for vertex in outline.iter().map(|&[from, _]| from) {
        handles.insert(
            vertex,
            joined.insert(Corner { place: mesh.local(vertex), vertex }).map_err(|_| folded())?,
        );
    }
    let ends = |edge: &[u32; 2]| edge.map(|vertex| handles[&vertex]);
    for [from, to] in outline.iter().map(ends).filter(|[from, to]| from != to) {
        if joined.try_add_constraint(from, to).is_empty() {
            return Err(folded());
        }
    }
    // The terrain lies to the left of its outline, and reaches up to other parts of it.
    let inner =
        |[from, to]: [FixedVertexHandle; 2]| joined.get_edge_from_neighbors(from, to)?.face().as_inner();
    let mut pending: Vec<_> = outline.iter().map(ends).filter_map(inner).collect();
    let mut is_terrain = vec![false; joined.num_all_faces()];
    while let Some(face) = pending.pop() {
        if !std::mem::replace(&mut is_terrain[face.index()], true) {
            let open = face.adjacent_edges().into_iter().filter(|edge| !edge.is_constraint_edge());
            pending.extend(open.filter_map(|edge| edge.rev().face().as_inner()));
        }
    }
    let open = joined.inner_faces().filter(|face| !is_terrain[face.index()]);
    mesh.triangles.extend(open.map(|face| face.vertices().map(|corner| corner.data().vertex)));
    Ok(())
}

/// The edges that only one triangle has, in its direction.
fn outline(mesh: &TileMesh) -> BTreeSet<[u32; 2]> {
    // Around an inner vertex, each neighbour comes once before it and once after it. Summing their
    // scrambled numbers finds the few others without a table of all edges.
    let scrambled = |vertex: u32| {
        let spread = u64::from(vertex + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        spread ^ spread >> 29
    };
    let mut sums = vec![0_u64; mesh.vertices.len()];
    for &[a, b, c] in &mesh.triangles {
        let [p, q, r] = [scrambled(a), scrambled(b), scrambled(c)];
        for (vertex, turn) in [(a, q.wrapping_sub(r)), (b, r.wrapping_sub(p)), (c, p.wrapping_sub(q))] {
            sums[vertex as usize] = sums[vertex as usize].wrapping_add(turn);
        }
    }
    let mut edges = BTreeSet::new();
    for &[a, b, c] in &mesh.triangles {
        if sums[a as usize] | sums[b as usize] == 0 {
            continue;
        }
        for [from, to] in [[a, b], [b, c], [c, a]] {
            if sums[from as usize] != 0 && sums[to as usize] != 0 && !edges.remove(&[to, from]) {
                edges.insert([from, to]);
            }
        }
    }
    edges
}

/// Whether a line from the point to the east crosses the outline an odd number of times.
fn encloses(outline: &[[DVec2; 2]], point: DVec2) -> bool {
    let crosses = |&&[a, b]: &&[DVec2; 2]| {
        (a.y > point.y) != (b.y > point.y) && point.x < a.x + (b.x - a.x) * (point.y - a.y) / (b.y - a.y)
    };
    outline.iter().filter(crosses).count() % 2 == 1
}

fn height_m(job: &Job, earth: &Earth, degrees: DVec2) -> Result<f64> {
    // A pole is one point, and so are the two ends of a parallel.
    let centre = earth.bounds.centre().x;
    let degrees =
        if degrees.y.abs() == 90.0 { degrees.with_x(centre) } else { near(near(degrees, 0.0), centre) };
    let is_near = grown(earth.bounds, earth.bounds.size().max_element() / 2.0).contains(degrees);
    let nearby = match is_near.then(|| earth.to_grid(degrees)).filter(|grid| grid.is_finite()) {
        Some(grid) => job.lowest_m(grown(Rect::new(grid, grid), BRIDGED_CELLS))?,
        None => None,
    };
    Ok(nearby.or(job.options.fill_m).unwrap_or(0.0) + earth.undulation.at(degrees))
}
