//! The files that some paths stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::placement::About;
use crate::error::InFile;
use crate::import::raster::Format;
use crate::{Error, Result};

/// The given files, and the heightmaps in the given folders and below them; each once, in the
/// order of their names.
pub(super) fn heightmaps(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if !path.is_dir() {
            files.push(path.to_owned());
            continue;
        }
        let mut found = Vec::new();
        walk(path, &mut HashSet::new(), &mut found)?;
        // Pictures and text beside true heightmaps are previews and notes.
        let rank = |format: &Format| match format {
            Format::Png => 1,
            Format::Text => 2,
            _ => 0,
        };
        let best = found.iter().map(|(_, format)| rank(format)).min();
        let best = best.ok_or_else(|| Error::file(path, "the folder holds no heightmap"))?;
        files.extend(found.into_iter().filter(|(_, format)| rank(format) == best).map(|(path, _)| path));
    }
    // By name first, so that a download's `DEM/a_DEM.tif` goes before its `AUXFILES/a_HEM.tif`.
    files.sort_by(|a, b| (a.file_name(), a).cmp(&(b.file_name(), b)));
    files.dedup();
    Ok(files)
}

/// Takes out the 8-bit files that were only found in a folder, if there are wider ones, since
/// downloads hold masks and hillshades beside their heights. Returns a note that names them.
pub(super) fn leave_out_masks(abouts: &mut Vec<About>, given: &[impl AsRef<Path>]) -> Option<String> {
    if abouts.iter().all(|about| about.is_8_bit) {
        return None;
    }
    let given: HashSet<&Path> = given.iter().map(AsRef::as_ref).collect();
    let masks = abouts.extract_if(.., |about| about.is_8_bit && !given.contains(&*about.files[0]));
    let names = first_few(masks.map(|mask| mask.files[0].display().to_string()))?;
    Some(format!("8-bit files beside wider ones are taken for masks or pictures, and left out: {names}"))
}

/// A list that stays short enough for a note; `None` if it is empty.
pub(super) fn first_few(mut items: impl Iterator<Item = String>) -> Option<String> {
    let few = items.by_ref().take(4).reduce(|list, item| format!("{list}, {item}"))?;
    Some(match items.count() {
        0 => few,
        more => format!("{few} and {more} more"),
    })
}

fn walk(folder: &Path, seen: &mut HashSet<PathBuf>, found: &mut Vec<(PathBuf, Format)>) -> Result<()> {
    // Links can lead in a circle.
    if !seen.insert(folder.canonicalize().in_file(folder)?) {
        return Ok(());
    }
    for entry in folder.read_dir().in_file(folder)? {
        let entry = entry.in_file(folder)?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_ascii_lowercase());
        if name.starts_with('.') {
            continue;
        }
        match Format::of(&path) {
            _ if path.is_dir() => walk(&path, seen, found)?,
            // An archive that is not named for a tile is the download that the others came in.
            Some(Format::Zip) if !Format::is_srtm_name(&name) => {}
            None | Some(Format::Jpeg) => {}
            Some(format) => found.push((path, format)),
        }
    }
    Ok(())
}
