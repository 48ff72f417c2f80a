//! Images to drape over a terrain: GeoTIFF, PNG and JPEG, of any size.

mod pyramid;
mod registration;
#[cfg(all(test, feature = "geotiff", feature = "zip"))]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use quadrel::glam::{DVec2, UVec2};
use quadrel::mesh::Image;
use quadrel::terrain::detail::{IMAGE_SIDE, Imagery};
use quadrel::terrain::{NodeId, Window};
use quadrel::{Frame, Rect};

use super::raster::{Cache, Colour, Format, Hints, Raster, Sample};
use crate::crs::System;
use crate::error::{InFile, Outcome};
use crate::{Error, Result};
use pyramid::{CLEAR, Level, Tones, blend};
use registration::Registration;

/// A node's pixels a side, without the rim.
const NODE_PIXELS: f64 = (IMAGE_SIDE - 2) as f64;
/// A patch is projected exactly at this many steps a side, and linearly between them.
const STEPS: usize = 16;
/// The most pixels read for one patch. Only a greatly stretched image comes near it.
const MAX_READ_PIXELS: u64 = 1 << 20;

/// An image file, resampled into a terrain's grid on demand.
pub struct ImageryFile {
    path: PathBuf,
    levels: Vec<Arc<Level>>,
    /// At least one.
    registrations: Vec<Registration>,
    notes: Vec<String>,
    files: Vec<PathBuf>,
}

/// Opens an image for the terrain in `frame`, keeping at most `cache_bytes` of it in memory.
///
/// A georeferenced image is put in its place, and reprojected if need be. Any other is stretched
/// over the whole terrain. `crs`, which is `--imagery-crs`, replaces the image's coordinate system.
pub fn open(
    path: impl AsRef<Path>,
    frame: &Frame,
    crs: Option<&System>,
    cache_bytes: usize,
) -> Result<ImageryFile> {
    read(path.as_ref(), frame, crs, cache_bytes)
}

fn read(path: &Path, frame: &Frame, crs: Option<&System>, cache_bytes: usize) -> Result<ImageryFile> {
    let format = Format::of(path);
    if !matches!(format, Some(Format::Tiff | Format::Png | Format::Jpeg)) {
        return Err(Error::file(path, "imagery is read from one .tif, .png or .jpg file"));
    }
    let cache = Cache::new(cache_bytes);
    let mut raster = Raster::open(path, Hints::default(), &cache)?;
    let mut metadata = std::mem::take(&mut raster.metadata);
    if crs.is_some() {
        if metadata.to_ground.is_none() {
            return Err(Error::file(
                path,
                "it has no georeference for --imagery-crs to apply to: add a world file",
            ));
        }
        metadata.system = crs.cloned();
    }
    let size = UVec2::from(raster.pixels.size()).as_dvec2();
    let registrations = Registration::all(frame, size, &mut metadata).in_file(path)?;
    // GDAL marks a TIFF as colour only if it has 8 bits, unless it is told to.
    if raster.colour == Colour::Gray && raster.alpha.unwrap_or(raster.pixels.bands()) >= 3 {
        raster.colour = Colour::Rgb;
        raster.overviews.iter_mut().for_each(|overview| overview.colour = Colour::Rgb);
        metadata.notes.push("the image's first three bands are taken for red, green and blue".into());
    }
    let bytes =
        Tones { white: metadata.greatest.unwrap_or(u8::MAX).into(), nodata: metadata.nodata, ..Tones::BYTES };
    let mut tones = match (&raster.colour, raster.pixels.sample()) {
        (Colour::Other(model), _) => {
            return Err(Error::file(path, format!("{model} colours are not supported")));
        }
        (Colour::Palette(_), _) | (_, Sample::U8) => bytes,
        _ if format == Some(Format::Png) => Tones { white: u16::MAX.into(), ..bytes },
        _ => {
            let tones = Tones::stretched(&raster, metadata.nodata).in_file(path)?;
            let (black, white) = (tones.black as f32, tones.white as f32);
            let (black, white) = if metadata.is_negative { (white, black) } else { (black, white) };
            metadata
                .notes
                .push(format!("the image's values from {black} to {white} are shown as black to white"));
            tones
        }
    };
    tones.is_negative = metadata.is_negative;
    metadata.side_files.insert(0, path.to_owned());
    let levels = pyramid::levels(raster, tones, &cache).in_file(path)?;
    Ok(ImageryFile {
        path: path.to_owned(),
        levels,
        registrations,
        notes: metadata.notes,
        files: metadata.side_files,
    })
}

impl fmt::Debug for ImageryFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageryFile").field("files", &self.files).finish_non_exhaustive()
    }
}

impl ImageryFile {
    /// What had to be assumed, for showing to the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The image and its side files.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Fills the clear pixels of a node's patch, which it starts if the image reaches the node.
    fn resample(&self, node: NodeId, registration: &Registration, patch: &mut Option<Image>) -> Outcome {
        let (origin, pixel) = (UVec2::from(node.origin()).as_dvec2(), f64::from(node.cells()) / NODE_PIXELS);
        let (footprint, last) = (registration.footprint, f64::from(IMAGE_SIDE - 1));
        if !footprint.overlaps(&Rect::new(origin, origin + f64::from(node.cells()))) {
            return Ok(());
        }
        // In the patch's columns and rows. One more pixel each way repeats the edge, for filtering.
        let [min, max] = [footprint.min, footprint.max].map(|grid| (grid - origin) / pixel + 0.5);
        let inside = Rect { min: min.max(DVec2::ZERO), max: max.min(DVec2::splat(last)) };
        let (first, end) = (inside.min.floor().as_uvec2(), inside.max.ceil().as_uvec2() + 1);
        let to_grid = |place: DVec2| origin + (place - 0.5) * pixel;
        let knots: [[DVec2; STEPS + 1]; STEPS + 1] = std::array::from_fn(|row| {
            std::array::from_fn(|column| {
                let share = DVec2::new(column as f64, row as f64) / STEPS as f64;
                registration.to_image(to_grid(inside.min + inside.size() * share))
            })
        });

        let Image { pixels, .. } = patch.get_or_insert_with(|| Image {
            columns: IMAGE_SIDE,
            rows: IMAGE_SIDE,
            pixels: vec![CLEAR; (IMAGE_SIDE * IMAGE_SIDE) as usize],
        });
        let bounds = Rect::around(knots.as_flattened().iter().copied().filter(|knot| knot.is_finite()));
        let density = registration.density(to_grid(inside.centre())) * pixel;
        if let Some(source) = self.source(bounds, density.element_product().sqrt())? {
            let knot_of = |place: u32, axis: usize| {
                let along = (f64::from(place) - inside.min[axis]) / inside.size()[axis].max(1e-9);
                let along = along.clamp(0.0, 1.0) * STEPS as f64;
                let knot = (along as usize).min(STEPS - 1);
                (knot, along - knot as f64)
            };
            let across: Vec<_> = (first.x..end.x).map(|column| knot_of(column, 0)).collect();
            for row in first.y..end.y {
                let (knot, share) = knot_of(row, 1);
                let line: [DVec2; STEPS + 1] =
                    std::array::from_fn(|at| knots[knot][at].lerp(knots[knot + 1][at], share));
                for (out, &(knot, share)) in
                    pixels[(row * IMAGE_SIDE + first.x) as usize..].iter_mut().zip(&across)
                {
                    if out[3] == 0 {
                        *out = source.colour(line[knot].lerp(line[knot + 1], share));
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads what lies in `bounds` of the full image, from the level whose pixels are nearest in
    /// size to `step` of that image's.
    fn source(&self, bounds: Rect, step: f64) -> Outcome<Option<Source>> {
        if bounds.is_empty() {
            return Ok(None);
        }
        let window = |level: &Level| {
            let [min, max] =
                [bounds.min, bounds.max].map(|place| ((place + 0.5) / level.scale - 0.5).floor());
            let [min, max] = [min, max + 1.0].map(|place| place.as_uvec2().min(level.size() - 1));
            Window { column: min.x, row: min.y, columns: max.x - min.x + 1, rows: max.y - min.y + 1 }
        };
        let fitting = self.levels.iter().rposition(|level| level.scale.x <= 1.2 * step).unwrap_or(0);
        let mut levels = self.levels[fitting..].iter().map(|level| (level, window(level)));
        let Some((level, window)) = levels.find(|(_, window)| window.samples() <= MAX_READ_PIXELS) else {
            return Ok(None);
        };
        let per_pixel = level.scale.recip();
        Ok(Some(Source {
            pixels: level.read(window)?,
            size: UVec2::new(window.columns, window.rows),
            // The slack keeps an image that ends exactly at the terrain's edge.
            image: Rect { min: DVec2::splat(-0.501), max: self.levels[0].size().as_dvec2() - 0.499 },
            per_pixel,
            offset: per_pixel * 0.5 - 0.5 - DVec2::new(window.column.into(), window.row.into()),
        }))
    }
}

/// A window of one level.
struct Source {
    pixels: Vec<[u8; 4]>,
    size: UVec2,
    /// The extent of the full image, and the map from its columns and rows to the window's.
    image: Rect,
    per_pixel: DVec2,
    offset: DVec2,
}

impl Source {
    /// The bilinear colour at a place in the full image.
    #[inline]
    fn colour(&self, place: DVec2) -> [u8; 4] {
        if !self.image.contains(place) {
            return CLEAR;
        }
        let sixteenths = ((place * self.per_pixel + self.offset) * 16.0 + 0.5).as_uvec2();
        let [near, far] = [0, 1].map(|step| (sixteenths / 16 + step).min(self.size - 1));
        let UVec2 { x, y } = sixteenths % 16;
        let corners = [(near.x, near.y), (far.x, near.y), (near.x, far.y), (far.x, far.y)];
        blend(
            corners.map(|(column, row)| self.pixels[(row * self.size.x + column) as usize]),
            [(16 - x) * (16 - y), x * (16 - y), (16 - x) * y, x * y],
        )
    }
}

impl Imagery for ImageryFile {
    fn finest_level(&self) -> u32 {
        let registration = &self.registrations[0];
        let density = registration.density(registration.footprint.centre()).max_element();
        // A tenth more pixels than a level holds is not worth a level four times as large.
        let doublings = if density.is_normal() { (density.log2() - 0.15).ceil() } else { 0.0 };
        (f64::from(NodeId::TILE_LEVEL) - doublings).clamp(0.0, Frame::MAX_SIDE.ilog2().into()) as u32
    }

    fn patch(&self, node: NodeId) -> quadrel::Result<Option<Image>> {
        let mut patch = None;
        for registration in &self.registrations {
            self.resample(node, registration, &mut patch).in_file(&self.path)?;
        }
        Ok(patch)
    }
}
