//! Makes one tile: meshes the samples under it, projects and cuts that mesh, fills the rest and
//! adds up the errors.

use std::path::Path;

use quadrel::Rect;
use quadrel::glam::{DVec2, Vec3, Vec3A};
use quadrel::terrain::detail::{GridMesh, MeshAround};

use super::clip::{Projected, TileMesh};
use super::plan::Plan;
use super::pole::Pole;
use super::project::{self, Part};
use super::{Address, apron, encode, fill};
use crate::Result;
use crate::export::tiles::earth::Earth;
use crate::export::tiles::job::{Job, Meshers};
use crate::export::tiles::slopes::{Normals, Rise, summed_normals};

/// What the tiles of one level share.
pub(super) struct Level<'a> {
    pub job: &'a Job<'a>,
    pub earth: &'a Earth<'a>,
    pub meshers: &'a Meshers<'a>,
    pub plan: &'a Plan,
}

/// Errors of a tile that holds some of the surface.
#[derive(Clone, Copy, Default)]
pub(super) struct TileError {
    /// How far it may lie above or below the surface. Infinite if the fill could reach over that.
    pub total_m: f64,
    /// What moving its vertices adds in any triangle, and in those that also have a mesh error.
    pub moved_m: f64,
    pub moved_inexact_m: f64,
}

impl Level<'_> {
    /// Writes a tile. Returns its error, or `None` if it holds only fill.
    pub fn write(&self, tile: Address) -> Result<Option<TileError>> {
        let (mut mesh, mut error, mut has_data) = (TileMesh::new(tile), TileError::default(), false);
        let parts = project::parts(self.earth, tile, &self.plan.bend);
        let mut is_covered = false;
        for part in &parts {
            is_covered = self.add(&mut mesh, part, &mut error)? && parts.len() == 1;
            // A coarse mesh may leave out an island that finer ones hold.
            has_data = has_data
                || !mesh.is_empty()
                || (!self.plan.is_fine && self.job.lowest_m(part.area)?.is_some());
        }
        if !is_covered {
            fill::fill(&mut mesh, self.job, self.earth)?;
        }
        let merged_m = mesh.merge_on_border();
        let (bytes, height_step_m) = encode::encode(mesh);
        let name = format!("{}/{}/{}.terrain", tile.level, tile.place.x, tile.place.y);
        self.job.folder.write(Path::new(&name), &bytes)?;
        error.total_m += merged_m + height_step_m / 2.0;
        error.moved_inexact_m += height_step_m / 2.0;
        Ok(has_data.then_some(error))
    }

    /// Adds a part to the tile and raises its error. Returns whether that leaves no gap.
    fn add(&self, tile: &mut TileMesh, part: &Part, error: &mut TileError) -> Result<bool> {
        let (&Self { job, earth, plan, .. }, bend) = (self, &self.plan.bend);
        let threshold = job.threshold(plan.mesh_error_m);
        let MeshAround { mut mesh, is_inland } =
            bend.mesh(self.meshers.get(plan.is_fine), part.window, threshold)?;
        let place = |grid| earth.centred(grid);
        let mut turn = Normals::new(job.frame(), &place);
        // How far vertices and the points between them move, in columns and rows.
        let half_step = part.cells_a_step / 2.0;
        let cells_a_metre = turn.cells_a_metre(part.area);
        let shift = half_step + bend.horizontal_m * cells_a_metre;
        let is_cut = part.aligned.max.cmpgt(job.frame().area().max).any();
        let mut rise = Rise::new(shift, is_cut || earth.pole.is_some());

        let has_apron = plan.is_fine && !is_inland;
        let (origin, mut normals) = self.reshape(&mut mesh, part, has_apron, &mut rise, cells_a_metre);
        let corner = origin.as_vec2();
        for (normal, &vertex) in normals.iter_mut().zip(&mesh.vertices) {
            *normal = turn.turn(Vec3::from(vertex).truncate() + corner, *normal);
        }
        let vertices = project::vertices(earth, tile.tile, part, bend, &mesh.vertices, origin);
        let is_regular = is_inland && earth.pole.is_none();
        if !is_regular {
            project::drop_misshapen(&mut mesh.triangles, &vertices, tile.tile);
        }
        let meshed_m = mesh.error * job.height_unit_m();
        tile.add(mesh, Projected { vertices, normals }, &mut rise, half_step);

        let farthest = (shift + half_step + plan.pole_tolerance_m * cells_a_metre).element_sum();
        let [moved_m, moved_inexact_m] =
            [rise.anywhere(), rise.where_inexact()].map(|by| by * job.height_unit_m());
        // Beside an exact triangle, the mesh error grows by at most twice its bound over a cell.
        let beside_exact_m = job.stored_m + (2.0 * farthest).min(1.0) * (meshed_m - job.stored_m);
        let total_m = (meshed_m + moved_inexact_m).max(beside_exact_m + moved_m)
            + bend.vertical_m
            + plan.interpolation_m;
        let is_sheltered = !has_apron || farthest <= f64::from(apron::WIDTH) * bend.step.min(1.0);
        *error = TileError {
            total_m: error.total_m.max(if is_sheltered { total_m } else { f64::INFINITY }),
            moved_m: error.moved_m.max(moved_m),
            moved_inexact_m: error.moved_inexact_m.max(moved_inexact_m),
        };
        Ok(is_regular)
    }

    /// Splits triangles around a pole, and adds the strip around the data. Returns the sample that the
    /// mesh's columns and rows now count from, since `f32` would be too coarse for those at a pole,
    /// and the normals in grid space.
    fn reshape(
        &self,
        mesh: &mut GridMesh,
        part: &Part,
        has_apron: bool,
        rise: &mut Rise,
        cells_a_metre: DVec2,
    ) -> (DVec2, Vec<Vec3A>) {
        let origin = self.earth.pole.map_or(DVec2::ZERO, DVec2::round);
        let (cell_m, tolerance_m) = (self.job.frame().cell_size_m(), self.plan.pole_tolerance_m);
        let pole = self.earth.pole.map(|place| Pole { place: place - origin, cell_m, tolerance_m });
        if let Some(wedge) = &part.wedge {
            wedge.cull(mesh);
        }
        if let Some(pole) = &pole {
            let corner = Vec3A::from(origin.as_vec2().extend(0.0));
            mesh.vertices.iter_mut().for_each(|vertex| *vertex = (Vec3A::from(*vertex) - corner).into());
            pole.refine(mesh);
        }
        let mut normals = summed_normals(mesh, rise);
        if has_apron {
            let moved = |area: Rect| Rect { min: area.min - origin, max: area.max - origin };
            apron::add(mesh, &mut normals, rise, moved(part.aligned), moved(project::apron_room(self.earth)));
        }
        if let Some(pole) = &pole {
            pole.include_in(rise, mesh, cells_a_metre);
            pole.open_cap(mesh);
        }
        (origin, normals)
    }
}
