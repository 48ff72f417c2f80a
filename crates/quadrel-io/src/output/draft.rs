//! Has the disk store a large file while more of it is written, so that little is left to wait for.

use std::fs::File;
use std::io::{self, Write};
use std::thread::{Builder, JoinHandle};

/// A smaller amount takes the disk about as long.
const SAVE_EVERY: usize = 4 << 20;

#[derive(Debug)]
pub struct Draft {
    pub file: File,
    /// The bytes written since saving last started; `None` for a file that need not last.
    unsaved: Option<usize>,
    saving: Option<JoinHandle<io::Result<()>>>,
}

impl Draft {
    pub fn new(file: File, must_last: bool) -> Self {
        Self { file, unsaved: must_last.then_some(0), saving: None }
    }

    /// Its last bytes may not be saved yet.
    pub fn into_file(mut self) -> io::Result<File> {
        self.wait().map(|()| self.file)
    }

    /// The system reports a lost write only once, so no result may be dropped.
    fn wait(&mut self) -> io::Result<()> {
        self.saving.take().map_or(Ok(()), |thread| thread.join().expect("saving does not panic"))
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsaved >= Some(SAVE_EVERY) && self.saving.as_ref().is_none_or(JoinHandle::is_finished) {
            self.wait()?;
            let file = self.file.try_clone()?;
            (self.saving, self.unsaved) = (Some(Builder::new().spawn(move || file.sync_data())?), Some(0));
        }
        let written = self.file.write(&bytes[..bytes.len().min(SAVE_EVERY)])?;
        self.unsaved = self.unsaved.map(|unsaved| unsaved + written);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
