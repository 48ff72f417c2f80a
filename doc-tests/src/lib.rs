//! The READMEs and `docs/*.md` as data, for `crates/quadrel-cli/tests/it/docs` to run.
//!
//! Each `rust` block is compiled here as the body of a function in which `?` works. It brings its own
//! `use` lines, so that a reader can paste it. Code that needs the reader's own values, such as a wgpu
//! device, is written as a `fn` that takes them, and is then compiled but not run.

/// A Markdown file.
#[derive(Debug)]
pub struct Page {
    /// From the root of the repository.
    pub path: &'static str,
    /// All of it.
    pub text: &'static str,
    /// Its Rust and shell blocks.
    pub blocks: &'static [Block],
}

/// What stands between two fences.
#[derive(Debug)]
pub struct Block {
    /// The page and the line.
    pub place: &'static str,
    /// Without the fences.
    pub text: &'static str,
    /// Its language.
    pub kind: Kind,
}

/// The language of a block.
#[derive(Debug)]
pub enum Kind {
    /// Commands, one a line.
    Shell,
    /// Code, and a function that runs it in the current folder.
    Rust(fn() -> Result<(), Box<dyn std::error::Error>>),
}

/// Every page of the manual.
#[allow(
    unused,
    clippy::all,
    reason = "a sample names its results for the reader, and does nothing with them"
)]
pub const PAGES: &[Page] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));
