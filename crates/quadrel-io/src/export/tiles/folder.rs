//! A folder whose files appear together, and that never replaces a file it did not write.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crc32fast::Hasher;

use crate::error::InFile;
use crate::{Error, Result};

/// Lists the export's files with their sizes and checksums, and is locked while one is written.
const LIST: &str = ".quadrel-files";
/// Holds the new files until all are written.
const DRAFT: &str = ".quadrel-partial";
/// File managers leave these wherever they have looked.
const LITTER: [&str; 2] = [".DS_Store", "Thumbs.db"];
/// The files that clients open first, so that a folder without one is plainly incomplete.
const INDEX_EXTENSION: &str = "json";

/// A folder being written. It must be new or empty, or hold only an earlier export as it was written.
///
/// New files wait in a hidden folder inside it, so a failed or killed export leaves the earlier one
/// alone. The index is the first file to go and the last to come.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    list: File,
    is_new: bool,
    /// The new files' lines of the list, and the sum of their sizes.
    written: Mutex<(BTreeSet<String>, u64)>,
}

impl Folder {
    /// Claims the folder at `path`, which must hold none of the `inputs`.
    pub fn create(path: impl AsRef<Path>, inputs: &[PathBuf]) -> Result<Self> {
        let path = path.as_ref();
        let is_new = match fs::create_dir(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_dir() => false,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return Err(Error::file(path, "this is a file, and tiles need a folder"));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Error::file(path, "the folder that should hold this one does not exist"));
            }
            made => made.map(|()| true).in_file(path)?,
        };
        let target = path.canonicalize().in_file(path)?;
        if let Some(input) =
            inputs.iter().find(|input| input.canonicalize().is_ok_and(|at| at.starts_with(&target)))
        {
            let problem = format!("the folder holds the input {}: choose another output", input.display());
            return Err(Error::file(path, problem));
        }
        let list_path = path.join(LIST);
        if !list_path.symlink_metadata().is_ok_and(|list| list.is_file()) {
            refuse_others(path, "")?;
        }
        let list = File::options().read(true).write(true).create(true).truncate(false).open(&list_path);
        let list = list.in_file(&list_path)?;
        // Some network file systems have no locks.
        if matches!(list.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Error::file(path, "another export is writing to this folder"));
        }
        let mut folder = Self { path: path.to_owned(), list, is_new, written: Mutex::default() };
        folder.check()?;
        remove(&path.join(DRAFT)).in_file(path)?;
        Ok(folder)
    }

    /// Writes a file, named from the folder down with `/` between its parts.
    pub(super) fn write(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(DRAFT).join(name);
        match (fs::write(&path, bytes), path.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(parent).and_then(|()| fs::write(&path, bytes))
            }
            (written, _) => written,
        }
        .in_file(&self.path.join(name))?;
        let stamp = Stamp { size: bytes.len() as u64, checksum: crc32fast::hash(bytes) };
        let line = line(&name.to_string_lossy(), stamp) + "\n";
        let (lines, total) = &mut *self.written.lock().expect("nothing panics under the lock");
        lines.insert(line);
        *total += stamp.size;
        Ok(())
    }

    /// Drops the files written so far.
    pub(super) fn start_over(&self) -> Result<()> {
        *self.written.lock().expect("nothing panics under the lock") = Default::default();
        remove(&self.path.join(DRAFT)).in_file(&self.path)
    }

    /// Replaces the earlier export, and returns the size of the new one.
    pub(super) fn commit(mut self, index: &Path) -> Result<u64> {
        self.check()?;
        self.swap(index).in_file(&self.path)
    }

    /// Leaves the list's position at its end.
    fn check(&mut self) -> Result<()> {
        let mut listed = String::new();
        self.list
            .rewind()
            .and_then(|()| self.list.read_to_string(&mut listed))
            .in_file(&self.path.join(LIST))?;
        refuse_others(&self.path, &listed)
    }

    fn swap(&mut self, index: &Path) -> io::Result<u64> {
        let draft = self.path.join(DRAFT);
        let (listed, bytes) = std::mem::take(self.written.get_mut().expect("nothing panics under the lock"));
        let listed: String = listed.into_iter().collect();
        // With both exports listed, the next one can clear up after a kill at any point below.
        self.list.write_all(listed.as_bytes())?;
        let mut old = names_in(&self.path)?;
        old.sort_by_key(|name| name.extension().is_none_or(|extension| extension != INDEX_EXTENSION));
        for name in old.iter().filter(|name| !name.to_str().is_some_and(|name| [LIST, DRAFT].contains(&name)))
        {
            remove(&self.path.join(name))?;
        }
        let mut new = names_in(&draft)?;
        new.sort_by_key(|name| name == index);
        new.iter().try_for_each(|name| fs::rename(draft.join(name), self.path.join(name)))?;
        self.list.rewind()?;
        self.list.write_all(listed.as_bytes())?;
        self.list.set_len(listed.len() as u64)?;
        Ok(bytes)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // What cannot be removed now goes with the next export.
        let _ = remove(&self.path.join(DRAFT));
        if self.list.metadata().is_ok_and(|list| list.len() == 0) {
            let _ = fs::remove_file(self.path.join(LIST));
            if self.is_new {
                let _ = fs::remove_dir(&self.path);
            }
        }
    }
}

/// Tells a file from an edited one. A sculpted heightmap keeps its size.
#[derive(Clone, Copy, Default)]
struct Stamp {
    size: u64,
    checksum: u32,
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        let (mut file, mut hasher, mut size) =
            (BufReader::with_capacity(1 << 16, File::open(path)?), Hasher::new(), 0);
        while let piece @ [_, ..] = file.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            file.consume(length);
            size += length as u64;
        }
        Ok(Self { size, checksum: hasher.finalize() })
    }
}

fn line(name: &str, Stamp { size, checksum }: Stamp) -> String {
    format!("{name} {size} {checksum:08x}")
}

fn refuse_others(folder: &Path, listed: &str) -> Result<()> {
    let (listed, mut other): (foldhash::HashSet<&str>, _) = (listed.lines().collect(), None);
    let mut look = |name: &str, stamp| {
        let is_litter =
            name.rsplit('/').next().is_some_and(|last| LITTER.contains(&last)) && folder.join(name).is_file();
        if !is_litter && !listed.contains(&*line(name, stamp)) {
            other.get_or_insert_with(|| name.to_owned());
        }
    };
    match listed.is_empty() {
        // Spares walking a large folder that was named by mistake.
        true => names_in(folder).map(|names| {
            let names = names.iter().map(|name| name.to_string_lossy());
            names.filter(|name| !is_own(folder, name)).for_each(|name| look(&name, Stamp::default()));
        }),
        false => walk(folder, "", &mut look),
    }
    .in_file(folder)?;
    other.map_or(Ok(()), |name| {
        let problem =
            format!("the folder holds {name}, which is not as an export wrote it: choose a new or empty one");
        Err(Error::file(folder, problem))
    })
}

/// Whether an entry is the list or the draft. A link of either name is somebody else's.
fn is_own(folder: &Path, name: &str) -> bool {
    [LIST, DRAFT].contains(&name) && !folder.join(name).is_symlink()
}

/// Visits the name and stamp of all that is not a folder. Links are not followed.
fn walk(folder: &Path, prefix: &str, visit: &mut impl FnMut(&str, Stamp)) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, metadata) =
            (format!("{prefix}{}", entry.file_name().to_string_lossy()), entry.metadata()?);
        if is_own(folder, &name) {
            continue;
        }
        match metadata.is_dir() {
            true => walk(&entry.path(), &(name + "/"), visit)?,
            false if metadata.is_file() => visit(&name, Stamp::of(&entry.path())?),
            false => visit(&name, Stamp::default()),
        }
    }
    Ok(())
}

fn names_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect()
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}
