//! Temporary files for what does not fit in memory.

use std::fs::File;
use std::io;

/// A file that has no name, and is gone when it is closed. An error names the folder.
pub(crate) fn scratch_file() -> io::Result<File> {
    // /tmp is often held in memory, which is what a temporary file is there to spare.
    let on_disk = (cfg!(target_os = "linux") && std::env::var_os("TMPDIR").is_none()).then_some("/var/tmp");
    let usual = || {
        tempfile::tempfile().map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", std::env::temp_dir().display()))
        })
    };
    on_disk.and_then(|folder| tempfile::tempfile_in(folder).ok()).map_or_else(usual, Ok)
}
