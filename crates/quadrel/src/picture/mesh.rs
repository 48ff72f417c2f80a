//! Meshes for the CPU back end.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{DVec2, DVec3, Vec2, Vec3, Vec4};

use super::cast::{self, Spot, Subject};
use super::colour::{decode, mip_chain, sample};
use super::light::Surface;
use super::{Overlay, Picture, QuadMap, Shot};
use crate::error::require;
use crate::mesh::{DrawList, Image, Paint};
use crate::{Hit, Mesh, MeshTree, Ray, Result};

/// A texture seen at a slant stays sharp along its short side up to this ratio.
const ANISOTROPY: f64 = 3.0;

impl Shot {
    /// Draws a mesh, given with the tree built from it, on the current rayon pool.
    pub fn draw_mesh(&self, mesh: &Mesh, tree: &MeshTree, paint: &Paint) -> Result<Picture> {
        paint.validate(mesh.positions().len(), mesh.triangles().len())?;
        require!(tree.order().len() == mesh.triangles().len(), "the tree was built from another mesh");
        let mut mips = HashMap::new();
        for texture in paint.materials.iter().filter_map(|material| material.texture.as_ref()) {
            mips.entry(Arc::as_ptr(texture).addr()).or_insert_with(|| mip_chain(texture));
        }
        let shows_quads = matches!(self.look().overlay, Some(Overlay::Quads | Overlay::Lod));
        let quads = shows_quads.then(|| QuadMap::of_mesh(tree, &DrawList::new()));
        cast::draw(
            self,
            &MeshSubject { shot: self, mesh, tree, paint, painted: paint.has_colours(), mips, quads },
        )
    }
}

struct MeshSubject<'a> {
    shot: &'a Shot,
    mesh: &'a Mesh,
    tree: &'a MeshTree,
    paint: &'a Paint,
    painted: bool,
    /// By the address of the texture, which materials may share.
    mips: HashMap<usize, Vec<Image>>,
    quads: Option<QuadMap>,
}

impl MeshSubject<'_> {
    fn surface(&self, spot: &Spot) -> Surface {
        let (hit, light) = (&spot.hit, self.shot.light());
        let mut surface = Surface::plain(hit.normal, hit.point[self.tree.up().index()] - self.shot.shore());
        if self.painted {
            (surface.paint, surface.photo) = self.colour(spot);
        }
        if let Some(quads) = &self.quads {
            let square = quads.find(hit.point, QuadMap::LEAST_PIXELS * spot.pixel_size);
            (surface.depth, surface.line) = (square.depth, quads.border(&square, &spot.footprint, light));
        } else if self.shot.look().overlay == Some(Overlay::Wireframe) {
            for (weight, gradient) in hit.barycentrics.to_array().into_iter().zip(self.gradients(hit)) {
                let pixels = spot.footprint.pixels(gradient);
                surface.line = surface.line.max(light.line((weight * pixels) as f32, pixels as f32));
            }
        }
        surface
    }

    /// The paint at a spot, and one if it comes from a texture.
    fn colour(&self, spot: &Spot) -> (Vec4, f32) {
        let Spot { hit, footprint, .. } = spot;
        let corners = self.mesh.triangles()[hit.triangle as usize].map(|vertex| vertex as usize);
        let (colour, texture) = self.paint.material(hit.triangle as usize);
        let mut colour = Vec3::from(colour);
        if !self.paint.vertex_colours.is_empty() {
            let share = |k: usize| {
                decode(self.paint.vertex_colours[corners[k]]).truncate() * hit.barycentrics[k] as f32
            };
            colour *= share(0) + share(1) + share(2);
        }
        if let Some(texture) = texture {
            let uvs = corners.map(|vertex| Vec2::from(self.paint.vertex_uvs[vertex]).as_dvec2());
            let blend = |weights: DVec3| uvs[0] * weights.x + uvs[1] * weights.y + uvs[2] * weights.z;
            let (gradients, size) =
                (self.gradients(hit), DVec2::new(texture.columns.into(), texture.rows.into()));
            let texels =
                footprint.0.map(|step| (blend(gradients.map(|g| g.dot(step)).into()) * size).length());
            let [short, long] = [texels[0].min(texels[1]), texels[0].max(texels[1])];
            let mips = &self.mips[&Arc::as_ptr(texture).addr()];
            let level = short.max(long / ANISOTROPY).log2().max(0.0).min(mips.len() as f64);
            let read = |level: f64| {
                let image = (level as usize).checked_sub(1).map_or(&**texture, |at| &mips[at]);
                sample(image, blend(hit.barycentrics), decode).truncate()
            };
            colour *= read(level.floor()).lerp(read(level.ceil()), level.fract() as f32);
        }
        (colour.extend(1.0), f32::from(texture.is_some()))
    }

    /// The gradient of each corner's weight.
    fn gradients(&self, hit: &Hit) -> [DVec3; 3] {
        let [a, b, c] = self.mesh.triangle(hit.triangle).0;
        let normal = (b - a).cross(c - a);
        [c - b, a - c, b - a].map(|edge| normal.cross(edge) / normal.length_squared())
    }
}

impl Subject for MeshSubject<'_> {
    fn first_hits(&self, rays: &[Ray], hits: &mut [Option<Hit>]) -> Result<()> {
        self.tree.first_hits(rays, hits);
        Ok(())
    }

    fn any_hits(&self, rays: &[Ray], hits: &mut [bool]) -> Result<()> {
        self.tree.any_hits(rays, hits);
        Ok(())
    }

    fn surfaces(&self, spots: &[Spot]) -> Result<Vec<Surface>> {
        Ok(spots.iter().map(|spot| self.surface(spot)).collect())
    }

    fn lifted(&self, spot: &Spot) -> DVec3 {
        // Enough to clear a coincident triangle's rounding, and too little to see.
        let rounding = 1e-6 * (spot.hit.point - self.mesh.origin()).abs().max_element();
        spot.hit.point
            + spot.hit.normal / self.shot.stretch().max_element() * (0.05 * spot.pixel_size).max(rounding)
    }
}
