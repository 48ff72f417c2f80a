//! The built command, driven from outside.

mod coordinates;
#[cfg(all(feature = "viewer", unix))]
mod docs;
mod export;
mod inputs;
mod render;
mod terrain_file;
mod tiles;
#[cfg(all(feature = "viewer", target_os = "linux"))]
mod viewer;

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

/// A folder to run the command in.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// The command with these arguments, which are parted by spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quadrel"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// Standard output and standard error of a run that must end with `status`.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let Output { status: ended, stdout, stderr } = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(ended.code(), Some(status), "{arguments}: {stderr}");
        (stdout, stderr)
    }

    /// What a successful run prints with `--json`.
    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"), 0).0).unwrap()
    }
}
