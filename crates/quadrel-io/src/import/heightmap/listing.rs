//! The files that some paths stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::error::InFile;
use crate::import::raster::Format;
use crate::{Error, Result};

/// The given files, and the heightmaps in the given folders and below them; each once, in order.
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
    files.sort();
    files.dedup();
    Ok(files)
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
