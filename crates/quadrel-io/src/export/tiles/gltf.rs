//! One square of a terrain as a glTF file, for a tileset or an engine.

use std::path::Path;

use foldhash::HashMap;
use quadrel::glam::{DAffine3, DVec2, DVec3, Vec3, Vec3A};
use quadrel::terrain::NodeId;
use quadrel::terrain::Window;
use quadrel::terrain::detail::{GridMesh, Mesher};
use quadrel::{Aabb, Axis, Rect};

use super::bend::Bend;
use super::interpolated::Interpolated;
use super::job::{Job, Miss};
use super::reshape::{keep_triangles, widened};
use super::slopes::{Normals, Rise, summed_normals};
use super::{lattice, window_in};
use crate::Result;
use crate::error::InFile;
use crate::export::bake_texture;
use crate::export::mesh::{Glb, to_y_up};

/// The least share of the error that is kept for rounding to `f32`, and for slopes that are steeper than usual.
const RESERVED_SHARE: f64 = 0.02;

/// The most that making a tile takes, for each of its cells.
pub(super) const CELL_BYTES: usize = 200;

/// Far enough up that rounding does not show in the direction from the ground.
const HIGH: f64 = 1024.0;

/// How the tiles of one level are made.
pub(super) struct GltfTiles<'a> {
    pub job: &'a Job<'a>,
    pub mesher: &'a Mesher<'a>,
    /// From grid space to metres with z up.
    pub place: &'a (dyn Fn(DVec3) -> DVec3 + Sync),
    pub bend: Bend,
    /// The error that they aim at, on top of the terrain's own.
    pub allowed_m: f64,
    /// How far the strips hang that hide the gaps beside tiles of other levels; zero for none.
    pub skirt_m: f64,
    pub texture_side: u32,
}

/// A file that was written.
#[derive(Clone, Copy)]
pub(super) struct GltfTile {
    /// With y up, skirts included.
    pub bounds: Aabb,
    /// No farther above or below the surface than this.
    pub error_m: f64,
    /// The part of that which comes from rounding and bending.
    pub moved_m: f64,
    pub triangles: usize,
}

/// From grid space to metres east, north and up, with the south-west sample at zero.
pub(super) fn local_metres(job: &Job, grid: DVec3) -> DVec3 {
    let frame = job.frame();
    let south_west = frame.area().max.with_x(0.0).extend(0.0);
    (frame.grid_to_scene(grid) - frame.grid_to_scene(south_west)) * frame.scene_unit_m()
}

/// What kept the worst of some tiles from the error that was asked for, if any missed it.
pub(super) fn miss(job: &Job, tiles: impl Iterator<Item = GltfTile>, numbers: &str) -> Option<Miss> {
    let missed = tiles.filter(|tile| tile.error_m > job.max_error_m);
    Some(Miss { rounding_m: missed.map(|tile| tile.moved_m).reduce(f64::max)?, numbers: numbers.into() })
}

impl GltfTiles<'_> {
    /// Writes a node's file, unless it has no triangle.
    pub fn write(&self, node: NodeId, name: &Path) -> Result<Option<GltfTile>> {
        let (job, area) = (self.job, node.area());
        let Some(window) = window_in(job.frame(), area) else { return Ok(None) };
        let interpolation_m = job.interpolation_m(1 + self.bend.halvings());
        let expected_m =
            RESERVED_SHARE * self.allowed_m + interpolation_m + self.bend.error_m(job.usual_slope());
        let threshold = job.threshold((self.allowed_m - expected_m.max(job.reserved_m)).max(0.0));
        let mut mesh = self.bend.mesh(self.mesher, window, threshold)?.mesh;
        let to_y_up = to_y_up(Axis::Z);
        let place = |grid| to_y_up * (self.place)(grid);
        let mut turn = Normals::new(job.frame(), &place);
        let mut in_a_metre = Rise::new(turn.cells_a_metre(area), true);
        let sums = summed_normals(&mesh, &mut in_a_metre);
        let is_inside: Vec<bool> =
            mesh.vertices.iter().map(|&vertex| area.contains(widened(vertex).truncate())).collect();
        let mut kept = keep_triangles(&mut mesh, |[a, b, c]| is_inside[a] & is_inside[b] & is_inside[c]);
        if mesh.triangles.is_empty() {
            return Ok(None);
        }
        let tops = self.hang_skirts(&mut mesh, area);
        kept.extend(tops.iter().map(|&top| kept[top as usize]).collect::<Vec<_>>());
        let normal = |(&vertex, &kept): (&[f32; 3], &u32)| {
            turn.turn(Vec3::from(vertex).truncate(), sums[kept as usize]).normalize_or(Vec3A::Y).into()
        };
        let normals: Vec<[f32; 3]> = mesh.vertices.iter().zip(&kept).map(normal).collect();
        let slope = in_a_metre.anywhere() * job.height_unit_m();

        let points = self.placed(&mesh, window, &place);
        let bounds = Aabb::around(points.iter().copied());
        // Whole metres, so that the tiles beside it round a shared vertex nearly alike.
        let origin = bounds.centre().round();
        let positions: Vec<[f32; 3]> =
            points.iter().map(|&point| (point - origin).as_vec3().into()).collect();
        // Twice as much as along each axis, which covers a move along several.
        let rounding = (bounds.size() + 1.0) * f64::from(f32::EPSILON) / 2.0;
        let rounding_m = rounding.max_element();
        // Rounding y moves a vertex sideways only as far as the ground's up leans away from it.
        let lean =
            |grid: DVec2| (place(grid.extend(HIGH)) - place(grid.extend(0.0))).normalize().distance(DVec3::Y);
        let lean = lattice(area.intersection(&job.frame().area()), 1).map(lean).fold(0.0, f64::max);
        let sideways_m = rounding.x.max(rounding.z).max(rounding.y * (4.0 * lean).min(1.0));
        let paint = job
            .options
            .imagery
            .map(|imagery| bake_texture(imagery, job.frame(), &mesh, self.texture_side))
            .transpose()?;
        let glb = Glb {
            positions: &positions,
            triangles: &mesh.triangles,
            normals: &normals,
            paint: paint.as_ref().map(|texture| &texture.paint),
            transform: DAffine3::from_translation(origin),
        };
        let mut bytes = Vec::with_capacity(2048 + 32 * positions.len() + 6 * mesh.triangles.len());
        glb.write(&mut bytes).in_file(name)?;
        job.folder.write(name, &bytes)?;
        let moved_m = interpolation_m + self.bend.error_m(slope) + rounding_m + sideways_m * slope;
        Ok(Some(GltfTile {
            bounds: Aabb::new(bounds.min - rounding_m, bounds.max + rounding_m),
            error_m: mesh.error * job.height_unit_m() + moved_m,
            moved_m,
            triangles: mesh.triangles.len(),
        }))
    }

    fn placed(&self, mesh: &GridMesh, window: Window, place: &dyn Fn(DVec3) -> DVec3) -> Vec<DVec3> {
        let vertices = mesh.vertices.iter().map(|&vertex| widened(vertex));
        if self.bend.step <= 1.0 {
            return vertices.map(place).collect();
        }
        let interpolated = |exact: &dyn Fn(DVec2) -> DVec3| {
            Interpolated::new(self.job.frame(), window, self.bend.step, exact)
        };
        let ground = interpolated(&|grid| place(grid.extend(0.0)));
        let up = interpolated(&|grid| (place(grid.extend(HIGH)) - place(grid.extend(0.0))) / HIGH);
        vertices.map(|vertex| ground.at(vertex.truncate()) + up.at(vertex.truncate()) * vertex.z).collect()
    }

    /// Adds a strip under each side that has a neighbour. Returns the vertex above each new one.
    fn hang_skirts(&self, mesh: &mut GridMesh, area: Rect) -> Vec<u32> {
        let (grid, depth) = (self.job.frame().area(), (self.skirt_m / self.job.height_unit_m()) as f32);
        let sides = |&vertex: &[f32; 3]| {
            let place = widened(vertex).truncate();
            (place.cmpeq(area.min) & place.cmpgt(grid.min)).bitmask()
                | (place.cmpeq(area.max) & place.cmplt(grid.max)).bitmask() << 2
        };
        let sides: Vec<u32> = mesh.vertices.iter().map(sides).collect();
        let mut edges = Vec::new();
        for &[a, b, c] in mesh.triangles.iter().filter(|_| depth > 0.0) {
            if sides[a as usize] | sides[b as usize] != 0 {
                let is_on_side = |&[from, to]: &[u32; 2]| sides[from as usize] & sides[to as usize] != 0;
                edges.extend([[a, b], [b, c], [c, a]].into_iter().filter(is_on_side));
            }
        }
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
