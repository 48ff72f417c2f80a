//! What the files beside a raster say: a world file, a `.prj`, and GDAL's `.aux.xml`.

use std::path::{Path, PathBuf};

use quadrel::glam::DAffine2;

use super::{Metadata, Outcome, centred, ensure, extension, text};
use crate::crs::{System, length_unit_m};
use crate::error::InFile;

/// The regular file that has `path`'s name with one of these extensions, in either case.
pub(super) fn find(path: &Path, extensions: &[&str]) -> Option<PathBuf> {
    let spellings = extensions.iter().flat_map(|extension| [extension.to_string(), extension.to_uppercase()]);
    spellings.map(|extension| path.with_extension(extension)).find(|side| side != path && side.is_file())
}

/// As in GDAL, an `.aux.xml` overrides the file, and the others fill in what is missing.
pub(super) fn apply(path: &Path, metadata: &mut Metadata) -> crate::Result<()> {
    let own = path.extension().unwrap_or_default().to_string_lossy();
    let lower = extension(path);
    let short: String = lower.chars().take(1).chain(lower.chars().last()).chain(['w']).collect();
    type Reader = fn(&str, &mut Metadata) -> Outcome;
    type IsWanted = fn(&Metadata) -> bool;
    let kinds: [(&[&str], IsWanted, Reader); 3] = [
        (&[&format!("{own}.aux.xml")], |_| true, read_auxiliary),
        (&[&short, &format!("{lower}w"), "wld"], |metadata| metadata.to_ground.is_none(), read_world),
        (&["prj", &format!("{own}.prj")], |metadata| metadata.system.is_none(), read_system),
    ];
    for (extensions, is_wanted, read) in kinds {
        let Some(side) = find(path, extensions) else { continue };
        if is_wanted(metadata) {
            text::read_small(&side).and_then(|text| read(&text, metadata)).in_file(&side)?;
        }
        metadata.side_files.push(side);
    }
    Ok(())
}

fn six_numbers<'a>(words: impl Iterator<Item = &'a str>) -> Outcome<[f64; 6]> {
    let numbers: Option<Vec<f64>> = words.map(|word| text::number(word.trim().as_bytes())).collect();
    Ok(numbers.and_then(|numbers| numbers.try_into().ok()).ok_or("six numbers were expected")?)
}

fn read_world(text: &str, metadata: &mut Metadata) -> Outcome {
    metadata.to_ground = Some(DAffine2::from_cols_array(&six_numbers(text.split_whitespace())?));
    Ok(())
}

fn read_system(text: &str, metadata: &mut Metadata) -> Outcome {
    if !text.trim().is_empty() {
        metadata.system = Some(text.parse::<System>()?);
    }
    Ok(())
}

fn read_auxiliary(xml: &str, metadata: &mut Metadata) -> Outcome {
    let document = roxmltree::Document::parse(xml)?;
    for node in document.root_element().children() {
        let text = node.text().unwrap_or_default();
        match node.tag_name().name() {
            "SRS" => read_system(text, metadata)?,
            "GeoTransform" => {
                let [x, xx, xy, y, yx, yy] = six_numbers(text.split(','))?;
                metadata.to_ground = Some(centred(DAffine2::from_cols_array(&[xx, yx, xy, yy, x, y])));
            }
            "PAMRasterBand" if node.attribute("band") == Some("1") => {
                for item in node.children() {
                    set_band_item(metadata, item.tag_name().name(), item.text().unwrap_or_default())?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Takes one of GDAL's facts about the first band, if it is one that bears on heights.
pub(super) fn set_band_item(metadata: &mut Metadata, name: &str, value: &str) -> Outcome {
    let field = match name.to_ascii_lowercase().as_str() {
        "scale" => &mut metadata.scale,
        "offset" => &mut metadata.offset,
        "nodatavalue" => &mut metadata.nodata,
        "unittype" | "units" => {
            metadata.height_unit_m = length_unit_m(value).or(metadata.height_unit_m);
            return Ok(());
        }
        _ => return Ok(()),
    };
    *field = text::number(value.trim().as_bytes());
    ensure!(field.is_some(), "the {name} {value:?} is not a number");
    Ok(())
}
