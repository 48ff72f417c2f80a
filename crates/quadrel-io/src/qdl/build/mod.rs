//! Writes a file: tiles as the source gives them, then imagery, then coarse nodes and the index.

mod nodes;
mod rounding;
mod tiles;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use quadrel::terrain::detail::Imagery;
use quadrel::terrain::detail::stored::CoarseBuilder;
use quadrel::terrain::{HeightSource, TileId};

use self::rounding::Rounding;
use super::header::{Header, Layer};
use super::index::Index;
use super::runs::Pace;
use super::store::Writer;
use super::{OnProgress, TerrainFile, imagery, is_terrain_file};
use crate::error::InFile;
use crate::{Error, Output, Result};

/// How to build a file. The threads are as many as the current rayon pool has. Neither they nor
/// the memory change a byte of the file.
#[derive(Clone, Copy)]
pub struct BuildOptions<'a> {
    /// How far a stored height may be from the source's, in the heights' unit. Zero, the default,
    /// keeps every `f32` exactly.
    pub max_error: f64,
    /// The most memory to hold, beside what the source does. One thread needs about 8 MiB whatever
    /// this is. The default is 512 MiB.
    pub memory_bytes: usize,
    /// Colours to store with the terrain, exactly and at every level.
    pub imagery: Option<&'a dyn Imagery>,
    /// Hears how far the build is.
    pub progress: OnProgress<'a>,
}

impl Default for BuildOptions<'_> {
    fn default() -> Self {
        Self { max_error: 0.0, memory_bytes: 512 << 20, imagery: None, progress: &|_, _| {} }
    }
}

impl fmt::Debug for BuildOptions<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = out.debug_struct("BuildOptions");
        fields
            .field("max_error", &self.max_error)
            .field("memory_bytes", &self.memory_bytes)
            .finish_non_exhaustive()
    }
}

/// Writes a source as a terrain file, and opens that. The file appears whole or not at all. It
/// replaces only an empty file or another terrain file, and so never its own source's heightmap.
pub fn build(
    source: &dyn HeightSource,
    path: impl AsRef<Path>,
    options: &BuildOptions,
) -> Result<TerrainFile> {
    let path = path.as_ref();
    // As when the name after `-o` is forgotten and the shell puts the first of the inputs there.
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && !is_terrain_file(path) {
        return Err(Error::file(path, "this is not a .qdl file, so it is not replaced"));
    }
    let mut output = Output::create(path)?;
    let file = write(source, Writer::new(path, output.file().try_clone().in_file(path)?), options)?;
    output.commit()?;
    Ok(file)
}

/// Writes a source to a file without a name in the system's temporary folder, which is gone when
/// the last clone of the result is dropped or the process ends.
pub fn build_temporary(source: &dyn HeightSource, options: &BuildOptions) -> Result<TerrainFile> {
    write(source, Writer::temporary()?, options)
}

pub(super) fn write(
    source: &dyn HeightSource,
    mut writer: Writer,
    options: &BuildOptions,
) -> Result<TerrainFile> {
    let frame = source.frame();
    let mut source_error = source.source_error() + options.max_error;
    if source.source_error() > 0.0 && options.max_error > 0.0 {
        // So that 0.05 and 0.1 make the 0.15 that a user will type.
        source_error = format!("{source_error:.14e}").parse().unwrap_or(source_error);
    }
    if !(source_error.is_finite() && options.max_error >= 0.0) {
        let problem = format!("the maximum error must be finite and not negative, not {}", options.max_error);
        return Err(Error::invalid(problem));
    }
    let mut header = Header {
        file_len: 0,
        frame: frame.clone(),
        source_error,
        count: 0,
        sum: 0.0,
        terrain: Layer::default(),
        imagery: options.imagery.map(|_| Layer::default()),
        unknown: Vec::new(),
    };
    writer.append(&header.to_bytes())?;

    // Coarse nodes are made as the tiles pass if a row of unfinished ones fits, and if there are few
    // enough tiles to tell the builder of each void one. Otherwise the tiles are read back.
    let [columns, rows] = TileId::counts(frame).map(u64::from);
    let row_bytes = CoarseBuilder::bytes_in_row_order(frame);
    let memory_bytes = options.memory_bytes as u64;
    let at_once = row_bytes <= memory_bytes / 2 && columns * rows <= 1 << 22;
    let builder = CoarseBuilder::new(frame);
    let pace = Pace::new(source, memory_bytes - if at_once { row_bytes } else { memory_bytes / 4 });

    let rounding = Rounding::choose(source, pace, options.max_error)?;
    let pass = tiles::Pass { source, pace, rounding, builder: at_once.then_some(&builder) };
    let (draft, tally) = pass.write(&mut writer, options.progress)?;
    (header.count, header.sum) = (tally.count, tally.sum);
    if let Some(imagery) = options.imagery {
        header.imagery =
            Some(imagery::write(imagery, (&draft, frame), &mut writer, pace.threads, options.progress)?);
    }
    let tiles = (!at_once).then(|| writer.store()).transpose()?;
    let pass = nodes::Pass { frame, draft: &draft, tiles, builder: &builder, threads: pace.threads };
    header.terrain = pass.write(&mut writer, options.progress)?;

    header.file_len = writer.len;
    writer.write_at(0, &header.to_bytes())?;
    TerrainFile::from_store(writer.store()?)
}

/// An index in a temporary file. Its tiles are blocks of the real file; its coarse nodes, if they
/// are made yet, are blocks of the temporary one.
fn draft_index(scratch: &Writer, layer: Layer) -> Result<Index> {
    Ok(Index::new(Arc::new(scratch.store()?), layer))
}
