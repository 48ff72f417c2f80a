//! Files that appear whole or not at all.

mod draft;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::error::InFile;
use crate::{Error, Result};
use draft::Draft;

/// A file being written. It replaces what is at its path on [`commit`](Self::commit), and leaves
/// nothing behind if it is dropped before.
///
/// On Linux it has no name until then, so even a killed process leaves nothing. A replaced file
/// keeps its permissions, a symbolic link is written through, and a device or pipe gets the
/// finished bytes.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    draft: Draft,
    destination: Destination,
}

#[derive(Debug)]
enum Destination {
    /// A regular file at `target`, which is no link. The draft has a name only where it must.
    File { target: PathBuf, draft_path: Option<TempPath> },
    /// A device or pipe, which cannot be replaced and may not seek.
    Stream(File),
}

impl Output {
    /// Starts a file that will be at `path`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (file, destination) = start(path).in_file(path)?;
        let draft = Draft::new(file, matches!(destination, Destination::File { .. }));
        Ok(Self { path: path.to_owned(), draft, destination })
    }

    /// Writes to the file, and names it in any error.
    pub fn write(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        write(&mut self.draft).in_file(&self.path)
    }

    /// Replaces the first bytes, as the last thing that is written.
    pub(crate) fn overwrite_start(&mut self, bytes: &[u8]) -> Result<()> {
        self.file().rewind().and_then(|()| self.file().write_all(bytes)).in_file(&self.path)
    }

    /// The file to write to. It can also seek, and read what was written.
    pub fn file(&mut self) -> &mut File {
        &mut self.draft.file
    }

    /// Puts the finished file in its place.
    pub fn commit(self) -> Result<()> {
        self.draft.into_file().and_then(|file| finish(file, self.destination)).in_file(&self.path)
    }
}

/// Fails if writing `output` would replace one of `inputs`, by whatever path or link.
pub fn refuse_overwrite(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    match inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        true => Err(Error::file(output, "this is an input, and is not replaced: choose another output")),
        false => Ok(()),
    }
}

fn start(path: &Path) -> io::Result<(File, Destination)> {
    let previous = match fs::metadata(path) {
        Ok(previous) if !previous.is_file() => {
            let stream = File::options().write(true).open(path)?;
            return Ok((crate::scratch::scratch_file()?, Destination::Stream(stream)));
        }
        Ok(previous) if previous.permissions().readonly() => {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
        }
        Ok(previous) => Some(previous),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // The links end, or reading the metadata would have failed. The last may point at nothing yet.
    let mut target = path.to_owned();
    while let Ok(link) = fs::read_link(&target) {
        target = folder_of(&target).join(link);
    }
    let folder = folder_of(&target);
    if !folder.is_dir() {
        return Err(io::Error::new(ErrorKind::NotFound, format!("there is no folder {}", folder.display())));
    }
    let (file, draft_path) = match unnamed::create(folder) {
        Ok(file) => (file, None),
        Err(_) => {
            let create = |path: &Path| File::create_new(path);
            let (file, path) = draft_name().make_in(folder, create)?.into_parts();
            (file, Some(path))
        }
    };
    if let Some(previous) = previous {
        // Some file systems have no permissions to keep.
        let _ = file.set_permissions(previous.permissions());
    }
    Ok((file, Destination::File { target, draft_path }))
}

fn finish(mut file: File, destination: Destination) -> io::Result<()> {
    match destination {
        Destination::Stream(mut stream) => {
            file.rewind()?;
            io::copy(&mut file, &mut stream).map(drop)
        }
        Destination::File { target, draft_path } => {
            // A network disk may say only now that it is full, and a power cut must not leave an
            // empty file in place of the previous one.
            file.sync_data()?;
            let draft_path = match draft_path {
                Some(path) => path,
                None if unnamed::link(&file, &target).is_ok() => return Ok(()),
                // A link cannot replace a file, but a rename can.
                None => draft_name()
                    .make_in(folder_of(&target), |path| unnamed::link(&file, path))?
                    .into_temp_path(),
            };
            drop(file);
            Ok(draft_path.persist(target)?)
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn draft_name() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".quadrel-").suffix(".partial");
    builder
}

/// Files that are in a folder's file system, but not yet in the folder.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, fs, io};

    pub fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?);
        // Without /proc, the file could never be given a name.
        fs::metadata(handle(&file))?;
        Ok(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{ErrorKind, File, Path, io};

    pub fn create(_folder: &Path) -> io::Result<File> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn link(_file: &File, _path: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests;
