//! Terrain for the CPU back end.

use glam::{DMat2, DVec2, DVec3, Vec4};

use super::cast::{self, Spot, Subject};
use super::colour::{CLAMP, decode, sample};
use super::light::Surface;
use super::{Overlay, Picture, QuadMap, Shot};
use crate::terrain::detail::{IMAGE_SIDE, ImagePatch, Selection};
use crate::{Hit, Ray, Result, Terrain};

/// Rays to the sun start this many cells up. Shading is smooth, so a facet must not shade itself.
const CLEARANCE_CELLS: f64 = 0.2;

impl Shot {
    /// Draws a terrain at full detail, on the current rayon pool and within the terrain's budget.
    ///
    /// Imagery, and the squares that overlays show, come from a selection for this shot's camera.
    pub fn draw_terrain(&self, terrain: &Terrain, selection: Option<&Selection>) -> Result<Picture> {
        let frame = terrain.frame();
        let steps =
            DMat2::from_diagonal(frame.scene_scale().truncate()) * frame.placement().grid_to_ground.matrix2;
        let nodes = selection.map(|selection| (selection, QuadMap::of_terrain(frame, selection)));
        let cell = steps.determinant().abs().sqrt();
        let (ground_to_grid, first_sample) = (steps.inverse(), frame.grid_to_scene(DVec3::ZERO).truncate());
        cast::draw(
            self,
            &TerrainSubject {
                shot: self,
                terrain,
                steps,
                ground_to_grid,
                first_sample,
                last: frame.area().max,
                cell,
                nodes,
            },
        )
    }
}

struct TerrainSubject<'a> {
    shot: &'a Shot,
    terrain: &'a Terrain,
    /// On the ground, from one column to the next and from one row to the next.
    steps: DMat2,
    ground_to_grid: DMat2,
    /// The first sample's place on the ground, and the last one's column and row.
    first_sample: DVec2,
    last: DVec2,
    cell: f64,
    nodes: Option<(&'a Selection, QuadMap)>,
}

impl TerrainSubject<'_> {
    /// How many cells before and after a spot its slopes are measured over, along a row and along a
    /// column: no less than a pixel, or they glitter, but within the grid.
    #[inline(always)]
    fn reaches(&self, spot: &Spot) -> [[f64; 2]; 2] {
        let most = DVec2::splat((spot.pixel_size / self.cell).max(1.0));
        let grid = self.ground_to_grid * (spot.hit.point.truncate() - self.first_sample);
        let (before, after) = (grid.clamp(DVec2::ZERO, most), (self.last - grid).clamp(DVec2::ZERO, most));
        [[before.x, after.x], [before.y, after.y]]
    }

    /// Takes the heights at those places.
    fn surface(&self, spot: &Spot, around: &[[Option<f64>; 2]]) -> Surface {
        let (point, light, overlay) = (spot.hit.point, self.shot.light(), self.shot.look().overlay);
        let reaches = self.reaches(spot);
        let rise = |axis: usize| {
            let ([before, after], [back, on]) = (around[axis], reaches[axis]);
            let run = before.map_or(0.0, |_| back) + after.map_or(0.0, |_| on);
            (after.unwrap_or(point.z) - before.unwrap_or(point.z)) / run.max(1e-6)
        };
        let slope = self.ground_to_grid.transpose() * DVec2::new(rise(0), rise(1));
        let mut surface = Surface::plain((-slope).extend(1.0).normalize(), point.z - self.shot.shore());
        let grid = self.terrain.frame().scene_to_grid(point).truncate();
        if let Some((selection, quads)) = &self.nodes {
            let square = quads.find(point, 0.0);
            if let Some(patch) = square.kept.and_then(|at| selection.draws()[at as usize].imagery.as_ref()) {
                (surface.paint, surface.photo) = (imagery(patch, grid), 1.0);
            }
            if matches!(overlay, Some(Overlay::Quads | Overlay::Lod)) {
                (surface.depth, surface.line) = (square.depth, quads.border(&square, &spot.footprint, light));
            }
        }
        if overlay == Some(Overlay::Wireframe) {
            // Edges lie where a column or a row is whole, and where their sum or difference is even.
            for across in [DVec2::X, DVec2::Y, DVec2::new(0.5, 0.5), DVec2::new(0.5, -0.5)] {
                let pixels = spot.footprint.pixels((self.ground_to_grid.transpose() * across).extend(0.0));
                let offset = (grid.dot(across) - grid.dot(across).round()).abs();
                surface.line = surface.line.max(light.line((offset * pixels) as f32, pixels as f32));
            }
        }
        surface
    }
}

fn imagery(patch: &ImagePatch, grid: DVec2) -> Vec4 {
    let (node, side) = (patch.node(), f64::from(IMAGE_SIDE));
    let within = (grid - DVec2::from(node.origin().map(f64::from))) / f64::from(node.cells());
    let covered = |pixel: [u8; 4]| decode(pixel).with_w(1.0) * decode(pixel).w;
    sample(patch.image(), (within * (side - 2.0) + 1.0) / side, CLAMP, covered)
}

impl Subject for TerrainSubject<'_> {
    fn first_hits(&self, rays: &[Ray], hits: &mut [Option<Hit>]) -> Result<()> {
        self.terrain.first_hits(rays, hits)
    }

    fn any_hits(&self, rays: &[Ray], hits: &mut [bool]) -> Result<()> {
        self.terrain.any_hits(rays, hits)
    }

    fn surfaces(&self, spots: &[Spot]) -> Result<Vec<Surface>> {
        let (across, down) = (self.steps.x_axis, self.steps.y_axis);
        let around = |spot: &Spot| {
            let ([[west, east], [north, south]], place) = (self.reaches(spot), spot.hit.point.truncate());
            [place - across * west, place + across * east, place - down * north, place + down * south]
        };
        let places: Vec<DVec2> = spots.iter().flat_map(around).collect();
        let mut heights = vec![None; places.len()];
        self.terrain.heights_at(&places, &mut heights)?;
        let heights = heights.as_chunks::<2>().0.chunks(2);
        Ok(spots.iter().zip(heights).map(|(spot, around)| self.surface(spot, around)).collect())
    }

    fn lifted(&self, spot: &Spot) -> DVec3 {
        spot.hit.point + DVec3::Z * (CLEARANCE_CELLS * self.cell / self.shot.look().exaggeration)
    }
}
