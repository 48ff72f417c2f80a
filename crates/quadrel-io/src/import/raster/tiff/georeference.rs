//! The place, coordinate system, nodata and scale of an image (OGC GeoTIFF 1.1, and GDAL's tags).

use quadrel::glam::{DAffine2, DVec2};

use super::super::{Metadata, Outcome, centred, ensure, north_up, side_files};
use super::directory::Directory;
use super::tag;
use crate::crs::GeoKeys;

pub(super) fn read(image: &Directory) -> Outcome<Metadata> {
    let keys = GeoKeys::new(
        &image.integers(tag::GEO_KEYS)?,
        &image.reals(tag::GEO_REALS)?,
        &image.bytes(tag::GEO_TEXT)?,
    );
    let mut metadata = Metadata { system: keys.system()?, ..Metadata::default() };

    let (scale, ties) = (image.reals(tag::PIXEL_SCALE)?, image.reals(tag::TIE_POINTS)?);
    let to_ground = match (scale.as_slice(), ties.as_slice(), image.reals(tag::TRANSFORMATION)?.as_slice()) {
        // Writers that give the second scale a minus sign mean north-up too.
        (&[across, down, ..], &[column, row, _, x, y, ..], _) if across != 0.0 && down != 0.0 => Some(
            north_up(DVec2::new(x, y), DVec2::new(across, down.abs()))
                * DAffine2::from_translation(-DVec2::new(column, row)),
        ),
        (_, _, m) if m.len() == 16 => Some(DAffine2::from_cols_array(&[m[0], m[4], m[1], m[5], m[3], m[7]])),
        _ => None,
    };
    if to_ground.is_none() && ties.len() > 6 {
        metadata
            .notes
            .push("ground control points are not supported: warp the file to a grid to place it".into());
    }
    metadata.to_ground =
        to_ground.map(|transform| if keys.pixel_is_point() { transform } else { centred(transform) });

    if let (&[_, _, scale, ..], &[_, _, stored, _, _, height, ..]) = (scale.as_slice(), ties.as_slice())
        && scale != 0.0
        && keys.has_vertical_system()
    {
        (metadata.scale, metadata.offset) = (Some(scale), Some(height - stored * scale));
    }
    let nodata = image.text(tag::GDAL_NODATA)?;
    if !nodata.trim().is_empty() {
        metadata.nodata = super::super::text::number(nodata.trim().as_bytes());
        ensure!(metadata.nodata.is_some(), "its nodata value {nodata:?} is not a number");
    }
    read_gdal_items(&image.text(tag::GDAL_METADATA)?, &mut metadata)?;
    Ok(metadata)
}

/// The first band's items in `<GDALMetadata><Item sample="0" role="scale">0.01</Item>...`.
fn read_gdal_items(xml: &str, metadata: &mut Metadata) -> Outcome {
    let document = match roxmltree::Document::parse(xml) {
        Ok(document) => document,
        Err(error) if xml.contains("role=") => {
            return Err(format!("its GDAL metadata is damaged: {error}").into());
        }
        Err(_) => return Ok(()),
    };
    for item in document.descendants().filter(|item| item.attribute("sample") == Some("0")) {
        if let (Some(name), Some(text)) = (item.attribute("role").or(item.attribute("name")), item.text()) {
            // Without a role, only a unit is trusted: HEC-RAS writes one that way.
            if item.has_attribute("role") || name == "UNITS" {
                side_files::set_band_item(metadata, name, text)?;
            }
        }
    }
    Ok(())
}
