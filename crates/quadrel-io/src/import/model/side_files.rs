//! The files that a model names, and the notes for its user.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use quadrel::memory::reserve_large;
use quadrel::mesh::Image;
use rayon::prelude::*;

use super::budget::Budget;
use super::{ModelOptions, Parsed};
use crate::import::image;

/// Of all a model's textures together: 32 of 8192 x 8192.
const MAX_TEXTURE_PIXELS: u64 = 1 << 31;
/// Four, and a third more for the smaller copies that drawing makes.
const PIXEL_BYTES: u64 = 6;

/// More notes than this are only counted.
const MAX_NOTES: usize = 10;

/// Where the bytes of a texture are.
pub(super) enum TextureSource<'a> {
    /// In a file that [`SideFiles::find`] returned.
    File(PathBuf),
    /// In the model, under this description.
    Embedded(String, Cow<'a, [u8]>),
}

/// Finds and reads local, regular files on a model's behalf.
pub(super) struct SideFiles {
    pub budget: Budget,
    /// Those of the images decoded so far.
    pub texture_bytes: u64,
    wants_textures: bool,
    model: PathBuf,
    /// For each folder searched, its entries by their names in lower case.
    listings: HashMap<PathBuf, HashMap<String, PathBuf>>,
    found: Vec<PathBuf>,
    notes: Vec<String>,
    further_notes: usize,
}

impl SideFiles {
    pub fn beside(model: &Path, options: &ModelOptions) -> Self {
        let (listings, found, notes) = Default::default();
        Self {
            budget: Budget(options.memory_bytes),
            texture_bytes: 0,
            wants_textures: options.textures,
            model: model.to_owned(),
            listings,
            found,
            notes,
            further_notes: 0,
        }
    }

    /// The model's folder.
    pub fn folder(&self) -> PathBuf {
        self.model.parent().unwrap_or(Path::new("")).to_owned()
    }

    /// Whether a path that [`find`](Self::find) returned names the model's folder or one inside it.
    pub fn is_in_folder(&self, path: &Path) -> bool {
        let inner = path.strip_prefix(self.folder());
        inner.is_ok_and(|inner| inner.components().all(|part| part != Component::ParentDir))
    }

    /// Tells the user something about the model, once.
    pub fn note(&mut self, text: impl Display) {
        let note = format!("{}: {text}", self.model.display());
        match self.notes.contains(&note) {
            true => {}
            false if self.notes.len() < MAX_NOTES => self.notes.push(note),
            false => self.further_notes += 1,
        }
    }

    /// The files that were found, and the notes.
    pub fn finish(mut self) -> (Vec<PathBuf>, Vec<String>) {
        if self.further_notes > 0 {
            self.notes.push(format!("{}: and {} more notes", self.model.display(), self.further_notes));
        }
        self.found.sort();
        self.found.dedup();
        (self.found, self.notes)
    }

    /// The file that `name` means in `folder`. Models travel between machines, so either slash and any
    /// case will do, and a file that is not at its path is looked for in `folder` and its `textures`.
    /// An absolute path or an address is never followed.
    pub fn find(&mut self, folder: &Path, name: &str) -> Parsed<PathBuf> {
        let name = name.trim_matches('"').replace('\\', "/");
        let last = name.rsplit('/').next().unwrap_or_default();
        let is_relative = !name.starts_with('/') && !name.contains(':');
        let guesses = [if is_relative { &name } else { last }, last, &format!("textures/{last}")];
        let Some(path) = guesses.into_iter().find_map(|guess| self.in_any_case(folder, guess.as_ref()))
        else {
            return Err(match is_relative {
                true => format!("{name:?} is missing"),
                false => format!("{name:?} is not read, as only relative paths are: put it beside the model"),
            });
        };
        if !path.is_file() {
            return Err(format!("{name:?} is not a regular file"));
        }
        self.found.push(path.clone());
        Ok(path)
    }

    fn in_any_case(&mut self, folder: &Path, relative: &Path) -> Option<PathBuf> {
        let lower = |name: &std::ffi::OsStr| name.to_string_lossy().to_lowercase();
        relative.components().try_fold(folder.to_owned(), |folder, part| match part {
            Component::Prefix(_) | Component::RootDir => None,
            _ if folder.join(part).exists() => Some(folder.join(part)),
            _ => {
                let listing = self.listings.entry(folder).or_insert_with_key(|folder| {
                    let entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
                    entries.map(|entry| (lower(&entry.file_name()), folder.join(entry.file_name()))).collect()
                });
                listing.get(&lower(part.as_os_str())).cloned()
            }
        })
    }

    /// Decodes textures in parallel, each file once. One that fails gives a note and `None`.
    pub fn images(&mut self, sources: Vec<Parsed<TextureSource>>) -> Parsed<Vec<Option<Arc<Image>>>> {
        if !self.wants_textures {
            return Ok(vec![None; sources.len()]);
        }
        let mut first_uses = HashMap::default();
        let first_use = |(at, source): (usize, &_)| match source {
            Ok(TextureSource::File(path)) => *first_uses.entry(PathBuf::clone(path)).or_insert(at),
            _ => at,
        };
        let firsts: Vec<usize> = sources.iter().enumerate().map(first_use).collect();
        let pixels = AtomicU64::new(0);
        let decode = |(at, source): (usize, Parsed<TextureSource>)| -> Parsed<_> {
            if firsts[at] != at {
                return Ok(None);
            }
            let (name, bytes) = match source? {
                TextureSource::File(path) => (format!("{path:?}"), read_found(&path)?.into()),
                TextureSource::Embedded(name, bytes) => (name, bytes),
            };
            let admit = |count: u64| match pixels.fetch_add(count, Ordering::Relaxed) + count {
                total @ ..=MAX_TEXTURE_PIXELS => self.budget.check(total * PIXEL_BYTES),
                _ => Err(format!("the model's textures have over {MAX_TEXTURE_PIXELS} pixels")),
            };
            let image = image::decode(&bytes, &admit).map_err(|problem| format!("{name}: {problem}"))?;
            Ok(Some(Arc::new(image)))
        };
        let images: Vec<_> = sources.into_par_iter().enumerate().map(decode).collect();
        self.texture_bytes += pixels.into_inner().min(MAX_TEXTURE_PIXELS) * PIXEL_BYTES;
        self.budget.check(self.texture_bytes)?;
        for problem in images.iter().filter_map(|image| image.as_ref().err()) {
            self.note(format_args!("a texture is left out: {problem}"));
        }
        Ok(firsts.iter().map(|&first| images[first].clone().ok().flatten()).collect())
    }
}

/// The bytes of a file that [`SideFiles::find`] returned.
pub(super) fn read_found(path: &Path) -> Parsed<Vec<u8>> {
    read_regular(path).map_err(|problem| format!("{path:?}: {problem}"))
}

/// The bytes of a regular file. Opening a pipe could wait for ever.
pub(super) fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    let facts = path.metadata()?;
    if !facts.is_file() {
        return Err(io::Error::other("this is not a regular file"));
    }
    let mut bytes = Vec::new();
    reserve_large(&mut bytes, facts.len() as usize)?;
    // The kernel's own files pass for regular ones, state no length and may never end.
    File::open(path)?.take(facts.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}
