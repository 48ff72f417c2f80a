//! Checks on streams and sizes that several readers share.

use std::io::{self, Read};

/// Fills `bytes` from a stream, with a plain message if the stream ends first.
pub(super) fn fill(stream: &mut (impl Read + ?Sized), bytes: &mut [u8]) -> super::Outcome {
    stream.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => "the data ends too soon; the file is cut or damaged".into(),
        _ => error.into(),
    })
}

/// Refuses a header that claims more bytes than Deflate, at its best ratio, packs into a file.
pub(super) fn check_inflated_size(bytes: u64, path: &std::path::Path) -> super::Outcome {
    let len = path.metadata()?.len();
    super::ensure!(bytes / 1032 <= len, "it claims {bytes} bytes of pixels, which {len} bytes cannot hold");
    Ok(())
}
