//! The CPU back end: rays through pixels, a block of the picture at a time.

use std::sync::Mutex;

use glam::{DVec2, DVec3, UVec2, Vec3};
use rayon::prelude::*;

use super::colour::encode;
use super::light::Surface;
use super::{Light, Picture, Shot};
use crate::mesh::Image;
use crate::{Hit, Ray, Result};

/// Pixels along the side of a block. Its rays are one batch, and so share the tiles that they load.
const BLOCK: u32 = 64;
/// Pixels along the side of the squares in which a block's rays are ordered, to make packets.
const PACKET: u32 = 8;
/// A pixel that differs from a neighbour by more than this, in sRGB bytes, lies on an edge.
const EDGE_CONTRAST: u8 = 22;
/// Where an edge pixel is sampled again: the usual pattern of a GPU's four samples.
const SUBPIXELS: [[f64; 2]; 4] = [[0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875]];
/// The spots whose surfaces are found at once; few enough that the allocator keeps their memory.
const SPOTS: usize = 512;

/// A mesh or a terrain. All that passes through here is in the true scene, without exaggeration.
pub(super) trait Subject: Sync {
    fn first_hits(&self, rays: &[Ray], hits: &mut [Option<Hit>]) -> Result<()>;

    /// Moves each hit on to the first that is not in a clear part of its triangle.
    fn see_through(&self, _rays: &[Ray], _hits: &mut [Option<Hit>]) {}

    /// Whether each ray meets something that is not clear.
    fn any_hits(&self, rays: &[Ray], hits: &mut [bool]) -> Result<()>;

    fn surfaces(&self, spots: &[Spot]) -> Result<Vec<Surface>>;

    /// Where the ray towards the sun starts: clear of the surface that it is for.
    fn lifted(&self, spot: &Spot) -> DVec3;
}

/// What a pixel sees.
pub(super) struct Spot {
    /// Its normal faces the eye.
    pub hit: Hit,
    pub footprint: Footprint,
    /// The height of a pixel at this distance.
    pub pixel_size: f64,
}

/// How a point of the surface moves from one pixel to the next, to the right and upward.
pub(super) struct Footprint(pub [DVec3; 2]);

impl Footprint {
    /// Over how many pixels a quantity with this gradient changes by one.
    pub fn pixels(&self, gradient: DVec3) -> f64 {
        DVec2::from(self.0.map(|step| step.dot(gradient))).length().max(1e-12).recip()
    }
}

/// The lists of one batch of rays. Allocating them anew for each costs a quarter of a picture's time.
#[derive(Default)]
struct Lists {
    rays: Vec<Ray>,
    hits: Vec<Option<Hit>>,
    spots: Vec<Spot>,
    surfaces: Vec<Surface>,
    sun_rays: Vec<Ray>,
}

fn refill<T>(list: &mut Vec<T>, items: impl Iterator<Item = T>) {
    list.clear();
    list.extend(items);
}

pub(super) fn draw(shot: &Shot, subject: &dyn Subject) -> Result<Picture> {
    let [columns, rows] = shot.camera().size();
    let (count, band) = (columns as usize * rows as usize, (columns * BLOCK) as usize);
    let (mut pixels, mut depths) = (vec![[0; 4]; count], vec![0.0; count]);
    let bands = pixels.par_chunks_mut(band).zip(depths.par_chunks_mut(band));
    let spare_lists = Mutex::new(Vec::new());
    let spare_lists = || spare_lists.lock().expect("nothing panics under the lock");
    bands.enumerate().try_for_each(|(band, (pixels, depths))| -> Result<()> {
        let blocks = (0..columns.div_ceil(BLOCK)).into_par_iter().map(|block| {
            let corner = UVec2::new(block, band as u32) * BLOCK;
            let size = (UVec2::new(columns, rows) - corner).min(UVec2::splat(BLOCK));
            let mut lists = spare_lists().pop().unwrap_or_default();
            let block = draw_block(shot, subject, corner, size, &mut lists);
            spare_lists().push(lists);
            block
        });
        for (left, block) in (0..).step_by(BLOCK as usize).zip(blocks.collect::<Result<Vec<_>>>()?) {
            let width = block.image.columns as usize;
            for (row, (colours, distances)) in
                block.image.pixels.chunks(width).zip(block.depths.chunks(width)).enumerate()
            {
                pixels[row * columns as usize + left..][..width].copy_from_slice(colours);
                depths[row * columns as usize + left..][..width].copy_from_slice(distances);
            }
        }
        Ok(())
    })?;
    Ok(Picture { image: Image { columns, rows, pixels }, depths })
}

fn draw_block(
    shot: &Shot,
    subject: &dyn Subject,
    corner: UVec2,
    size: UVec2,
    lists: &mut Lists,
) -> Result<Picture> {
    let index = |pixel: UVec2| (pixel.y * size.x + pixel.x) as usize;
    let square = |side: u32| (0..side * side).map(move |i| UVec2::new(i % side, i / side));
    let order: Vec<UVec2> = square(BLOCK / PACKET)
        .flat_map(|packet| square(PACKET).map(move |pixel| packet * PACKET + pixel))
        .filter(|pixel| pixel.cmplt(size).all())
        .collect();
    let (mut pixels, mut depths) = (vec![[0; 4]; order.len()], vec![0.0; order.len()]);
    let centres = order.iter().map(|&pixel| (corner + pixel).as_dvec2() + 0.5);
    for (&pixel, (colour, depth)) in order.iter().zip(trace(shot, subject, centres, lists)?) {
        (pixels[index(pixel)], depths[index(pixel)]) = (encode(colour), depth);
    }

    let on_edge = |pixel: &UVec2| {
        let (before, after) = (pixel.saturating_sub(UVec2::ONE), (*pixel + 1).min(size - 1));
        let neighbours =
            [pixel.with_x(before.x), pixel.with_x(after.x), pixel.with_y(before.y), pixel.with_y(after.y)];
        let here = pixels[index(*pixel)];
        neighbours
            .iter()
            .any(|&other| (0..3).any(|k| here[k].abs_diff(pixels[index(other)][k]) > EDGE_CONTRAST))
    };
    let edges: Vec<UVec2> = order.into_iter().filter(on_edge).collect();
    for edges in edges.chunks((BLOCK * BLOCK) as usize / SUBPIXELS.len()) {
        let places =
            edges.iter().flat_map(|&pixel| SUBPIXELS.map(|at| (corner + pixel).as_dvec2() + DVec2::from(at)));
        for (&pixel, samples) in
            edges.iter().zip(trace(shot, subject, places, lists)?.chunks(SUBPIXELS.len()))
        {
            pixels[index(pixel)] =
                encode(samples.iter().map(|sample| sample.0).sum::<Vec3>() / samples.len() as f32);
        }
    }
    Ok(Picture { image: Image { columns: size.x, rows: size.y, pixels }, depths })
}

/// The colour and the depth at each place in the picture.
fn trace(
    shot: &Shot,
    subject: &dyn Subject,
    places: impl Iterator<Item = DVec2>,
    Lists { rays, hits, spots, surfaces, sun_rays }: &mut Lists,
) -> Result<Vec<(Vec3, f32)>> {
    let (camera, light, stretch) = (shot.camera(), shot.light(), shot.stretch());
    let ([right, top, forward], shrink) = (camera.axes(), stretch.recip());
    let shrunk = |ray: Ray| Ray { origin: ray.origin * shrink, direction: ray.direction * shrink, ..ray };
    refill(rays, places.map(|place| shrunk(camera.ray(place))));
    hits.resize(rays.len(), None);
    subject.first_hits(rays, hits)?;
    let depth = |(ray, hit): (&Ray, &Option<Hit>)| {
        hit.map_or(f32::NAN, |hit| (hit.distance * (ray.direction * stretch).dot(forward)) as f32)
    };
    let depths: Vec<f32> = rays.iter().zip(&*hits).map(depth).collect();
    subject.see_through(rays, hits);

    let spot = |(ray, hit): (&Ray, &Option<Hit>)| {
        let mut hit = (*hit)?;
        let facing = hit.normal.dot(ray.direction);
        hit.normal *= -facing.signum();
        let pixel_size = camera.pixel_size(hit.distance * (ray.direction * stretch).dot(forward));
        let slide = |step: DVec3| step + ray.direction * (step.dot(hit.normal) / facing.abs().max(1e-9));
        Some(Spot {
            hit,
            footprint: Footprint([right, top].map(|axis| slide(axis * shrink * pixel_size))),
            pixel_size,
        })
    };
    refill(spots, rays.iter().zip(&*hits).filter_map(spot));
    surfaces.clear();
    for spots in spots.chunks(SPOTS) {
        surfaces.extend(subject.surfaces(spots)?);
    }

    let sun = light.sun() * shrink;
    let may_be_shaded = |surface: &Surface| shot.look().shadows && surface.normal.as_dvec3().dot(sun) > 0.0;
    let lit = spots.iter().zip(&*surfaces).filter(|(_, surface)| may_be_shaded(surface));
    let towards_sun =
        |spot| Ray { origin: subject.lifted(spot), direction: sun, max_distance: f64::INFINITY };
    refill(sun_rays, lit.map(|(spot, _)| towards_sun(spot)));
    let mut blocked = vec![false; sun_rays.len()];
    subject.any_hits(sun_rays, &mut blocked)?;

    let (mut surfaces, mut blocked) = (surfaces.drain(..), blocked.into_iter());
    let colour = |(ray, hit): (&Ray, &Option<Hit>)| {
        let direction = ray.direction * stretch;
        let Some((hit, mut surface)) = hit.and_then(|hit| Some((hit, surfaces.next()?))) else {
            return Light::expose(light.sky(direction.as_vec3()));
        };
        let shaded = may_be_shaded(&surface) && blocked.next() == Some(true);
        surface.normal = (surface.normal * shrink.as_vec3()).normalize_or_zero();
        Light::expose(light.shade(&surface, direction.as_vec3(), hit.distance as f32, f32::from(!shaded)))
    };
    Ok(rays.iter().zip(&*hits).map(colour).zip(depths).collect())
}
