//! One square of a terrain as a glTF file, for a tileset or an engine.

use std::path::Path;

use foldhash::HashMap;
use quadrel::glam::{DAffine3, DVec2, DVec3};
use quadrel::terrain::detail::{GridMesh, Mesher, NodeId};
use quadrel::{Aabb, Rect};

use super::bend::{Bend, widened};
use super::{Job, grid_area, grown, window_in};
use crate::Result;
use crate::error::InFile;
use crate::export::{Glb, drape};

/// A mesh has a lattice of at least this many steps a side, and takes one more beyond each side so
/// that neighbours agree on normals.
pub(super) const LATTICE_STEPS: f64 = 16.0;

/// The most that making a patch takes, for each of its cells.
pub(super) const CELL_BYTES: usize = 200;

/// How the patches of one level are made.
pub(super) struct Patches<'a> {
    pub job: &'a Job<'a>,
    pub mesher: &'a Mesher<'a>,
    /// From grid space to metres with z up.
    pub place: &'a (dyn Fn(DVec3) -> DVec3 + Sync),
    pub bend: Bend,
    /// On top of the terrain's own.
    pub mesh_error_m: f64,
    /// How far the strips hang that hide the gaps beside patches of other levels; zero for none.
    pub skirt_m: f64,
    pub texture_side: u32,
}

/// A file that was written.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    /// With z up, skirts included.
    pub bounds: Aabb,
    /// No farther above or below the surface than this.
    pub error_m: f64,
    pub triangles: usize,
}

pub(super) fn area_of(node: NodeId) -> Rect {
    let min = DVec2::from(node.origin().map(f64::from));
    Rect { min, max: min + f64::from(node.cells()) }
}

/// From z up to glTF's y up.
pub(super) fn y_up(point: DVec3) -> DVec3 {
    DVec3::new(point.x, point.z, -point.y)
}

/// From grid space to metres east, north and up, with the south-west sample at zero.
pub(super) fn local_metres(job: &Job, grid: DVec3) -> DVec3 {
    let frame = job.frame();
    let south_west = grid_area(frame).max.with_x(0.0).extend(0.0);
    (frame.grid_to_scene(grid) - frame.grid_to_scene(south_west)) * frame.scene_unit_m()
}

impl Patches<'_> {
    /// Writes a node's file, unless it has no triangle.
    pub fn write(&self, node: NodeId, name: &Path) -> Result<Option<Patch>> {
        let (job, area) = (self.job, area_of(node));
        let Some(window) = window_in(job.frame(), grown(area, self.bend.block())) else { return Ok(None) };
        let wide = self.bend.mesh(self.mesher, window, job.threshold(self.mesh_error_m))?;
        let (mut mesh, mut points, mut normals, slope) = self.inner_part(&wide, area);
        if mesh.triangles.is_empty() {
            return Ok(None);
        }
        for top in self.hang_skirts(&mut mesh, area) {
            points.push((self.place)(widened(mesh.vertices[points.len()])));
            normals.push(normals[top as usize]);
        }
        let bounds = Aabb::around(points.iter().copied());
        // Whole metres, so that the patches beside it round a shared vertex nearly alike.
        let origin = bounds.centre().round();
        let positions: Vec<[f32; 3]> =
            points.iter().map(|&point| y_up(point - origin).as_vec3().into()).collect();
        let rounding_m = (bounds.size().max_element() + 1.0) * f64::from(f32::EPSILON) / 2.0;
        let paint = job
            .options
            .imagery
            .map(|imagery| drape(imagery, job.frame(), &mesh, self.texture_side))
            .transpose()?;
        let glb = Glb {
            positions: &positions,
            triangles: &mesh.triangles,
            normals: &normals,
            paint: paint.as_ref().map(|(paint, _)| paint),
            transform: DAffine3::from_translation(y_up(origin)),
        };
        let mut bytes = Vec::new();
        glb.write(&mut bytes).in_file(name)?;
        job.folder.write(name, &bytes)?;
        let moved_m = self.bend.vertical_m + rounding_m + (self.bend.horizontal_m + rounding_m) * slope;
        Ok(Some(Patch {
            bounds: Aabb::new(bounds.min - rounding_m, bounds.max + rounding_m),
            error_m: wide.error * job.height_unit_m() + moved_m,
            triangles: mesh.triangles.len(),
        }))
    }

    /// The triangles in an area, with their vertices placed, y-up normals, and the steepest slope.
    fn inner_part(&self, wide: &GridMesh, area: Rect) -> (GridMesh, Vec<DVec3>, Vec<[f32; 3]>, f64) {
        let all: Vec<DVec3> = wide.vertices.iter().map(|&vertex| (self.place)(widened(vertex))).collect();
        let (mut sums, mut numbers) = (vec![DVec3::ZERO; all.len()], vec![u32::MAX; all.len()]);
        let (mut mesh, mut kept, mut slope) = (GridMesh::default(), Vec::new(), 0_f64);
        let unit_m = self.job.height_unit_m();
        for triangle in &wide.triangles {
            let corners = triangle.map(|vertex| vertex as usize);
            let [a, b, c] = corners.map(|vertex| all[vertex]);
            let normal = (b - a).cross(c - a);
            corners.iter().for_each(|&vertex| sums[vertex] += normal);
            let grid = corners.map(|vertex| widened(wide.vertices[vertex]));
            if !grid.iter().all(|corner| area.contains(corner.truncate())) {
                continue;
            }
            // The rise over each side gives the gradient's length, whichever way is up here.
            let rises = [grid[1].z - grid[0].z, grid[2].z - grid[0].z].map(|rise| rise * unit_m);
            let sine_squared =
                ((c - a) * rises[0] - (b - a) * rises[1]).length_squared() / normal.length_squared();
            slope = slope.max((sine_squared / (1.0 - sine_squared).max(1e-6)).sqrt());
            mesh.triangles.push(corners.map(|vertex| {
                if numbers[vertex] == u32::MAX {
                    numbers[vertex] = kept.len() as u32;
                    kept.push(vertex);
                }
                numbers[vertex]
            }));
        }
        mesh.vertices = kept.iter().map(|&vertex| wide.vertices[vertex]).collect();
        let normals =
            kept.iter().map(|&vertex| y_up(sums[vertex].normalize_or(DVec3::Z)).as_vec3().into()).collect();
        (mesh, kept.iter().map(|&vertex| all[vertex]).collect(), normals, slope)
    }

    /// Adds a strip under each side that has a neighbour. Returns the vertex above each new one.
    fn hang_skirts(&self, mesh: &mut GridMesh, area: Rect) -> Vec<u32> {
        let (grid, depth) = (grid_area(self.job.frame()), (self.skirt_m / self.job.height_unit_m()) as f32);
        let sides = |&vertex: &[f32; 3]| {
            let place = widened(vertex).truncate();
            (place.cmpeq(area.min) & place.cmpgt(grid.min)).bitmask()
                | (place.cmpeq(area.max) & place.cmplt(grid.max)).bitmask() << 2
        };
        let sides: Vec<u32> = mesh.vertices.iter().map(sides).collect();
        let edges = mesh.triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]);
        let edges: Vec<_> =
            edges.filter(|&[a, b]| depth > 0.0 && sides[a as usize] & sides[b as usize] != 0).collect();
        let (mut feet, mut tops) = (HashMap::default(), Vec::new());
        for [from, to] in edges {
            let [under_from, under_to] = [from, to].map(|top| {
                *feet.entry(top).or_insert_with(|| {
                    let [column, row, height] = mesh.vertices[top as usize];
                    mesh.vertices.push([column, row, height - depth]);
                    tops.push(top);
                    mesh.vertices.len() as u32 - 1
                })
            });
            mesh.triangles.extend([[to, from, under_from], [to, under_from, under_to]]);
        }
        tops
    }
}
