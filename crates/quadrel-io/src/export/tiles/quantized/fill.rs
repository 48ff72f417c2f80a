//! Covers the part of a tile that the terrain leaves open, since the format has no holes.
//!
//! The terrain's outline and the points of a lattice outside it are joined by a constrained
//! Delaunay triangulation. A point's height depends only on its place, so tiles agree on borders.

use std::collections::hash_map::Entry;

use quadrel::Rect;
use quadrel::glam::DVec2;
use spade::handles::FixedVertexHandle;
use spade::{ConstrainedDelaunayTriangulation, HasPosition, Point2, Triangulation};

use super::STEPS;
use super::clip::TileMesh;
use super::outline::outline;
use crate::export::tiles::earth::{Earth, east_north_up, near};
use crate::export::tiles::job::Job;
use crate::export::tiles::lattice;
use crate::{Error, Result};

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
    let mut outline = outline(mesh.points.vertices.len(), &[&mesh.inner, &mesh.outer]);
    let edges: Vec<[DVec2; 2]> = outline.iter().map(|edge| edge.map(|vertex| mesh.local(vertex))).collect();
    // Nothing is open along an edge on the border.
    outline.retain(|edge| {
        let [a, b] = edge.map(|vertex| mesh.local(vertex));
        !(a.cmpeq(b) & (a.cmpeq(DVec2::ZERO) | a.cmpeq(DVec2::splat(STEPS)))).any()
    });
    if outline.is_empty() && !edges.is_empty() {
        return Ok(());
    }
    let corners = open_points(mesh, &edges, job, earth)?;
    if edges.is_empty() {
        let (first, side) = (corners[0].vertex, LATTICE_STEPS + 1);
        let squares = (0..LATTICE_STEPS).flat_map(|y| (0..LATTICE_STEPS).map(move |x| first + y * side + x));
        mesh.outer
            .extend(squares.flat_map(|at| [[at, at + 1, at + side + 1], [at, at + side + 1, at + side]]));
        return Ok(());
    }
    let tile = mesh.tile;
    let folded = || {
        let DVec2 { x, y } = tile.bounds().centre();
        Error::invalid(format!(
            "the grid folds over itself near longitude {x:.4}, latitude {y:.4}; check --crs"
        ))
    };
    let mut joined = ConstrainedDelaunayTriangulation::<Corner>::new();
    for corner in corners {
        joined.insert(corner).map_err(|_| folded())?;
    }
    let mut handles = foldhash::HashMap::<u32, FixedVertexHandle>::default();
    for &vertex in outline.as_flattened() {
        if let Entry::Vacant(entry) = handles.entry(vertex) {
            entry.insert(joined.insert(Corner { place: mesh.local(vertex), vertex }).map_err(|_| folded())?);
        }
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
    mesh.outer.extend(open.map(|face| face.vertices().map(|corner| corner.data().vertex)));
    Ok(())
}

/// Adds the points of the lattice that lie outside the outline, row by row.
fn open_points(mesh: &mut TileMesh, outline: &[[DVec2; 2]], job: &Job, earth: &Earth) -> Result<Vec<Corner>> {
    let (mut corners, mut crossings) = (Vec::new(), Vec::new());
    for place in lattice(Rect::new(DVec2::ZERO, DVec2::splat(STEPS)), LATTICE_STEPS) {
        let DVec2 { x, y } = place.clamp(DVec2::splat(INSET), DVec2::splat(STEPS - INSET));
        if place.x == 0.0 {
            let across = outline.iter().filter(|[a, b]| (a.y > y) != (b.y > y));
            crossings = across.map(|[a, b]| a.x + (b.x - a.x) * (y - a.y) / (b.y - a.y)).collect();
        }
        if crossings.iter().filter(|&&crossing| x < crossing).count() % 2 == 0 {
            let degrees = mesh.tile.degrees(place);
            let point = (mesh.square.min + place).extend(height_m(job, earth, degrees)?);
            let vertex = mesh.push(point, east_north_up(degrees.extend(0.0)).z_axis.as_vec3a());
            corners.push(Corner { place, vertex });
        }
    }
    Ok(corners)
}

fn height_m(job: &Job, earth: &Earth, degrees: DVec2) -> Result<f64> {
    // A pole is one point, and so are the two ends of a parallel.
    let centre = earth.bounds.centre().x;
    let degrees =
        if degrees.y.abs() == 90.0 { degrees.with_x(centre) } else { near(near(degrees, 0.0), centre) };
    let is_near = earth.bounds.grown(earth.bounds.size().max_element() / 2.0).contains(degrees);
    let nearby = match is_near.then(|| earth.to_grid(degrees)).filter(|grid| grid.is_finite()) {
        Some(grid) => match job.height_m(grid)? {
            None => job.lowest_m(Rect::new(grid, grid).grown(BRIDGED_CELLS))?,
            on_surface => on_surface,
        },
        None => None,
    };
    Ok(nearby.or(job.options.fill_m).unwrap_or(0.0) + earth.undulation.at(degrees))
}
