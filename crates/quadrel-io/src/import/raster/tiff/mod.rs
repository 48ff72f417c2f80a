//! TIFF, BigTIFF and cloud-optimised GeoTIFF.
//!
//! The container is parsed here, and libraries do the decompression. That lets uncompressed pixels
//! be read in place, and a strip of any size be decoded as a stream.

mod blocks;
mod codec;
mod directory;
mod georeference;
mod lzw;
mod predictor;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::{Cache, Colour, Metadata, Outcome, Raster, side_files};
use directory::Directory;

mod tag {
    pub const SUBFILE_TYPE: u16 = 254;
    pub const COLUMNS: u16 = 256;
    pub const ROWS: u16 = 257;
    pub const BITS: u16 = 258;
    pub const COMPRESSION: u16 = 259;
    pub const PHOTOMETRIC: u16 = 262;
    pub const FILL_ORDER: u16 = 266;
    pub const STRIP_OFFSETS: u16 = 273;
    pub const BANDS: u16 = 277;
    pub const STRIP_ROWS: u16 = 278;
    pub const STRIP_BYTES: u16 = 279;
    pub const PLANAR: u16 = 284;
    pub const PREDICTOR: u16 = 317;
    pub const PALETTE: u16 = 320;
    pub const TILE_COLUMNS: u16 = 322;
    pub const TILE_ROWS: u16 = 323;
    pub const TILE_OFFSETS: u16 = 324;
    pub const TILE_BYTES: u16 = 325;
    pub const EXTRA_SAMPLES: u16 = 338;
    pub const SAMPLE_FORMAT: u16 = 339;
    pub const JPEG_TABLES: u16 = 347;
    pub const PIXEL_SCALE: u16 = 33550;
    pub const TIE_POINTS: u16 = 33922;
    pub const TRANSFORMATION: u16 = 34264;
    pub const GEO_KEYS: u16 = 34735;
    pub const GEO_REALS: u16 = 34736;
    pub const GEO_TEXT: u16 = 34737;
    pub const GDAL_METADATA: u16 = 42112;
    pub const GDAL_NODATA: u16 = 42113;
    pub const LERC_PARAMETERS: u16 = 50674;
}

/// The bits of [`tag::SUBFILE_TYPE`].
const OVERVIEW: u64 = 1;
const MASK: u64 = 4;

pub(super) fn open(path: &Path, cache: &Arc<Cache>) -> Outcome<Raster> {
    let directories = directory::read_all(File::open(path)?)?;
    let of_kind = |kind: u64| {
        directories.iter().filter(move |directory| {
            directory
                .integer(tag::SUBFILE_TYPE)
                .is_ok_and(|bits| bits.unwrap_or(0) & (OVERVIEW | MASK) == kind)
        })
    };
    let image = of_kind(0).next().unwrap_or(&directories[0]);
    let metadata = georeference::read(image)?;
    // GDAL may keep the mask in a TIFF of its own.
    let mask_path =
        side_files::find(path, &[&format!("{}.msk", path.extension().unwrap_or_default().display())]);
    let outer_masks =
        mask_path.iter().map(|path| directory::read_all(File::open(path)?)).collect::<Outcome<Vec<_>>>();
    let outer_masks = outer_masks.map_err(|problem| format!("its .msk file: {problem}"))?;
    let mut full = raster(image, of_kind(MASK).chain(outer_masks.iter().flatten()), metadata.nodata, cache)?;
    // Overviews only save time, so one that is unlike the image is passed over.
    let kind = |raster: &Raster| (raster.pixels.sample(), raster.colour.clone(), raster.mask.is_some());
    let tones = |image: &Directory| {
        [tag::BITS, tag::PHOTOMETRIC].map(|tag| image.integers(tag).ok()?.first().copied())
    };
    let overviews = of_kind(OVERVIEW)
        .filter(|overview| full.colour != Colour::Gray || tones(overview) == tones(image))
        .filter_map(|overview| raster(overview, of_kind(OVERVIEW | MASK), metadata.nodata, cache).ok());
    full.overviews = overviews.filter(|overview| kind(overview) == kind(&full)).collect();
    let bits = image.integers(tag::BITS)?.first().copied().unwrap_or(1);
    full.metadata = Metadata {
        greatest: (bits < 8).then(|| (1 << bits) - 1),
        is_negative: image.integer(tag::PHOTOMETRIC)? == Some(0),
        side_files: mask_path.into_iter().collect(),
        ..metadata
    };
    Ok(full)
}

/// An image, with that one of `masks` which has its size.
fn raster<'a>(
    image: &Directory,
    mut masks: impl Iterator<Item = &'a Directory>,
    nodata: Option<f64>,
    cache: &Arc<Cache>,
) -> Outcome<Raster> {
    let pixels = blocks::open(image, nodata, cache)?;
    let size = |image: &Directory| [tag::COLUMNS, tag::ROWS].map(|tag| image.integer(tag).ok());
    let mask = masks.find(|mask| size(mask) == size(image)).map(|mask| blocks::open(mask, None, cache));
    let mask = mask.transpose()?.filter(|mask| mask.pixel_bytes() == 1);
    let colour = colour(image, pixels.bands())?;
    let (bands, extras) =
        (image.integer(tag::BANDS)?.unwrap_or(1) as usize, image.integers(tag::EXTRA_SAMPLES)?);
    let alpha = extras.iter().position(|extra| [1, 2].contains(extra));
    let alpha = alpha.and_then(|extra| (bands + extra).checked_sub(extras.len()));
    let alpha = alpha.filter(|band| (1..pixels.bands()).contains(band));
    Ok(Raster { colour, alpha, mask, ..Raster::gray(pixels, Metadata::default()) })
}

fn colour(image: &Directory, bands: usize) -> Outcome<Colour> {
    Ok(match image.integer(tag::PHOTOMETRIC)?.unwrap_or(1) {
        2 | 6 if bands >= 3 => Colour::Rgb,
        3 => {
            let channels = image.integers(tag::PALETTE)?;
            let len = channels.len() / 3;
            let colour = |index| [0, 1, 2].map(|channel| (channels[channel * len + index] >> 8) as u8);
            Colour::Palette((0..len).map(colour).collect())
        }
        5 => Colour::Other("CMYK"),
        8..=10 => Colour::Other("L*a*b*"),
        _ => Colour::Gray,
    })
}
