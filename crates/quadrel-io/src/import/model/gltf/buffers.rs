//! The bytes behind buffers, buffer views and addresses.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::OnceLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use foldhash::HashMap;
use percent_encoding::percent_decode_str;

use super::document::{Document, Meshopt, View, item};
use crate::import::model::Parsed;
use crate::import::model::side_files::{SideFiles, read_found};

/// The codec itself cannot shrink data by more than about half of this.
const MAX_MESHOPT_RATIO: usize = 2048;

/// What a `uri` leads to.
pub(super) enum Target {
    Bytes(Vec<u8>),
    File(PathBuf),
}

impl Target {
    pub fn of(uri: &str, side_files: &mut SideFiles) -> Parsed<Self> {
        if let Some((kind, data)) = uri.strip_prefix("data:").and_then(|uri| uri.split_once(',')) {
            let data = Cow::from(percent_decode_str(data));
            if !kind.ends_with(";base64") {
                return Ok(Self::Bytes(data.into()));
            }
            let any_padding =
                GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
            let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, any_padding).decode(data);
            return bytes
                .map(Self::Bytes)
                .map_err(|problem| format!("its base64 data is damaged: {problem}"));
        }
        // Not every exporter escapes a percent sign.
        let (folder, name) = (side_files.folder(), percent_decode_str(uri).decode_utf8_lossy());
        side_files
            .find(&folder, &name)
            .or_else(|problem| side_files.find(&folder, uri).or(Err(problem)))
            .map(Self::File)
    }
}

pub(super) struct Buffers<'a> {
    views: &'a [View],
    contents: Vec<Cow<'a, [u8]>>,
    /// For each buffer, its place in `contents`. One that failed matters only if it is used.
    buffers: Vec<Parsed<usize>>,
    /// For each view that is compressed, its bytes once they were needed.
    unpacked: Vec<OnceLock<Parsed<Vec<u8>>>>,
}

impl<'a> Buffers<'a> {
    pub fn load(
        document: &'a Document,
        binary_chunk: Option<&'a [u8]>,
        side_files: &mut SideFiles,
    ) -> Parsed<Self> {
        let mut contents = Vec::from_iter(binary_chunk.map(Cow::from));
        let mut files = HashMap::default();
        let mut load = |number: usize, uri: Option<&str>| {
            let Some(uri) = uri else {
                return (number == 0 && binary_chunk.is_some())
                    .then_some(0)
                    .ok_or("it has no data".to_owned());
            };
            let bytes = match Target::of(uri, side_files)? {
                Target::Bytes(bytes) => bytes,
                // Any bytes pass for geometry, so a model could copy any of the user's files into an export.
                Target::File(path) if !side_files.is_in_folder(&path) => {
                    return Err(format!("{uri:?} is outside the model's folder, so it is not read"));
                }
                Target::File(path) if files.contains_key(&path) => return Ok(files[&path]),
                Target::File(path) => {
                    let bytes = read_found(&path)?;
                    files.insert(path, contents.len());
                    bytes
                }
            };
            contents.push(bytes.into());
            Ok(contents.len() - 1)
        };
        let buffers =
            document.buffers.iter().enumerate().map(|(number, it)| load(number, it.uri.as_deref())).collect();

        let views = &document.buffer_views;
        let packed: usize = contents.iter().map(|bytes| bytes.len()).sum();
        let compressed = views.iter().filter_map(|view| view.extensions.meshopt.as_ref());
        let unpacked =
            compressed.map(|it| it.count.saturating_mul(it.byte_stride)).fold(0, usize::saturating_add);
        if packed > 0 && unpacked > packed.saturating_mul(MAX_MESHOPT_RATIO) {
            return Err(format!(
                "{packed} bytes cannot hold the {unpacked} that the compressed buffer views list"
            ));
        }
        Ok(Self { views, contents, buffers, unpacked: vec![OnceLock::new(); views.len()] })
    }

    /// A view's bytes, and the distance between its elements or zero.
    pub fn view(&self, index: usize) -> Parsed<(&[u8], usize)> {
        let view = item(self.views, index, "buffer view")?;
        let bytes = match &view.extensions.meshopt {
            Some(packed) => {
                self.unpacked[index].get_or_init(|| self.unpack(packed)).as_deref().map_err(String::clone)
            }
            None => self.span(view.buffer, view.byte_offset, view.byte_length),
        };
        Ok((bytes.map_err(|problem| format!("buffer view {index}: {problem}"))?, view.byte_stride))
    }

    fn span(&self, buffer: usize, start: usize, length: usize) -> Parsed<&[u8]> {
        let place = item(&self.buffers, buffer, "buffer")?.as_ref();
        let bytes = &self.contents[*place.map_err(|problem| format!("buffer {buffer}: {problem}"))?];
        let end = start.saturating_add(length);
        let cut = || format!("it ends at byte {end}, but buffer {buffer} is cut short at {}", bytes.len());
        bytes.get(start..end).ok_or_else(cut)
    }

    #[cfg(feature = "meshopt")]
    fn unpack(&self, packed: &Meshopt) -> Parsed<Vec<u8>> {
        super::meshopt::decode(self.span(packed.buffer, packed.byte_offset, packed.byte_length)?, packed)
    }

    #[cfg(not(feature = "meshopt"))]
    fn unpack(&self, _: &Meshopt) -> Parsed<Vec<u8>> {
        Err("this build of quadrel-io leaves out the feature \"meshopt\"".into())
    }
}
