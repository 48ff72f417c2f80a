//! Meshes for the CPU back end.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{DVec2, DVec3, Vec2, Vec3, Vec4};

use super::cast::{self, Spot, Subject};
use super::colour::{decode, mip_chain, sample};
use super::light::Surface;
use super::{Overlay, Picture, QuadMap, Shot};
use crate::mesh::{DrawList, Image, Paint, Texture};
use crate::{Hit, Mesh, MeshTree, Ray, Result};

/// A texture seen at a slant stays sharp along its short side up to this ratio.
const ANISOTROPY: f64 = 3.0;

impl Shot {
    /// Draws a mesh, given with the tree built from it, on the current rayon pool.
    pub fn draw_mesh(&self, mesh: &Mesh, tree: &MeshTree, paint: &Paint) -> Result<Picture> {
        paint.validate_for(mesh, tree)?;
        let mut mips = HashMap::new();
        for Texture { image, .. } in paint.textures() {
            mips.entry(Arc::as_ptr(image).addr()).or_insert_with(|| mip_chain(image));
        }
        let shows_quads = matches!(self.look().overlay, Some(Overlay::Quads | Overlay::Lod));
        let quads = shows_quads.then(|| QuadMap::of_mesh(tree, &DrawList::new()));
        let (painted, has_cut_outs) = (paint.has_colours(), paint.has_cut_outs());
        cast::draw(self, &MeshSubject { shot: self, mesh, tree, paint, painted, has_cut_outs, mips, quads })
    }
}

struct MeshSubject<'a> {
    shot: &'a Shot,
    mesh: &'a Mesh,
    tree: &'a MeshTree,
    paint: &'a Paint,
    painted: bool,
    has_cut_outs: bool,
    /// By the address of the image, which materials may share.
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
        if let Some(Texture { image, wrap, .. }) = texture {
            let blend = self.uv_of_weights(hit);
            let (gradients, size) =
                (self.gradients(hit), DVec2::new(image.columns.into(), image.rows.into()));
            let texels =
                footprint.0.map(|step| (blend(gradients.map(|g| g.dot(step)).into()) * size).length());
            let [short, long] = [texels[0].min(texels[1]), texels[0].max(texels[1])];
            let mips = &self.mips[&Arc::as_ptr(image).addr()];
            let level = short.max(long / ANISOTROPY).log2().max(0.0).min(mips.len() as f64);
            let read = |level: f64| {
                let image = (level as usize).checked_sub(1).map_or(&**image, |at| &mips[at]);
                sample(image, blend(hit.barycentrics), *wrap, decode).truncate()
            };
            colour *= read(level.floor()).lerp(read(level.ceil()), level.fract() as f32);
        }
        (colour.extend(1.0), f32::from(texture.is_some()))
    }

    /// From the weights of a hit triangle's corners to a place in its texture.
    fn uv_of_weights(&self, hit: &Hit) -> impl Fn(DVec3) -> DVec2 {
        let corners = self.mesh.triangles()[hit.triangle as usize];
        let uvs = corners.map(|vertex| Vec2::from(self.paint.vertex_uvs[vertex as usize]).as_dvec2());
        move |weights| uvs[0] * weights.x + uvs[1] * weights.y + uvs[2] * weights.z
    }

    /// The full image decides at any distance, since its smaller copies would thin a fence away.
    fn is_clear(&self, hit: &Hit) -> bool {
        let texture = self.paint.material(hit.triangle as usize).1.filter(|texture| texture.cutoff > 0);
        texture.is_some_and(|Texture { image, wrap, cutoff }| {
            let alpha = sample(image, self.uv_of_weights(hit)(hit.barycentrics), *wrap, decode).w;
            alpha * 255.0 + 0.5 < f32::from(*cutoff)
        })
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

    fn see_through(&self, rays: &[Ray], hits: &mut [Option<Hit>]) {
        for (ray, hit) in rays.iter().zip(hits).filter(|_| self.has_cut_outs) {
            while let Some(clear) = hit.filter(|hit| self.is_clear(hit)) {
                // Past the rounding of the hit, and far short of a decal's gap.
                let reach = clear.point.abs().max_element().max(1.0) / ray.direction.length();
                let passed = clear.distance + 1e-11 * (clear.distance + reach);
                let rest = Ray { origin: ray.at(passed), max_distance: ray.max_distance - passed, ..*ray };
                *hit = self.tree.first_hit(&rest).map(|hit| Hit { distance: hit.distance + passed, ..hit });
            }
        }
    }

    fn any_hits(&self, rays: &[Ray], hits: &mut [bool]) -> Result<()> {
        if self.has_cut_outs {
            let mut firsts = vec![None; rays.len()];
            self.tree.first_hits(rays, &mut firsts);
            self.see_through(rays, &mut firsts);
            hits.iter_mut().zip(firsts).for_each(|(hit, first)| *hit = first.is_some());
        } else {
            self.tree.any_hits(rays, hits);
        }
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
