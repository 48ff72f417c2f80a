//! The pass over the source, which writes the tiles row by row.

use quadrel::terrain::detail::stored::CoarseBuilder;
use quadrel::terrain::{HeightSource, NodeId};

use super::rounding::Rounding;
use crate::Result;
use crate::qdl::header::Layer;
use crate::qdl::index::{Index, RowIndexer};
use crate::qdl::pipeline::in_order;
use crate::qdl::runs::{Pace, Run, RunReader};
use crate::qdl::store::Writer;
use crate::qdl::tile;
use crate::qdl::{OnProgress, coarse};
use crate::statistics::Tally;

pub(super) struct Pass<'a> {
    pub source: &'a dyn HeightSource,
    pub pace: Pace,
    pub rounding: Option<Rounding>,
    /// Set if coarse nodes are to be made on the way.
    pub builder: Option<&'a CoarseBuilder>,
}

/// A tile or a coarse node, ready to be written.
struct Encoded {
    node: NodeId,
    range: [f32; 2],
    bytes: Vec<u8>,
    tally: Tally,
}

impl Pass<'_> {
    /// Returns the [draft index](super::draft_index).
    pub fn write(&self, writer: &mut Writer, progress: OnProgress) -> Result<(Index, Tally)> {
        let frame = self.source.frame();
        let root_level = NodeId::root(frame).level;
        let (mut scratch, mut indexer) = (Writer::temporary()?, RowIndexer::new(root_level));
        let mut tally = Tally::EMPTY;
        in_order(
            self.pace.threads,
            self.pace.runs(frame, |window| self.source.is_void(window)),
            |reader, run| Ok((self.encode(reader, &run)?, run)),
            |(encoded, run)| {
                if run.columns.start == 0 {
                    indexer.close_north_of(run.window(frame).row, &mut scratch)?;
                }
                for Encoded { node, range, bytes, tally: more } in encoded {
                    // Which thread finishes a coarse node is chance, so they wait to be put in order.
                    let writer = if node.level == NodeId::TILE_LEVEL { &mut *writer } else { &mut scratch };
                    indexer.insert(node, range, writer.append(&bytes)?);
                    tally = tally.join(more);
                }
                progress("building", run.progress(frame));
                Ok(())
            },
        )?;
        let layer =
            Layer { root_level, finest_level: NodeId::TILE_LEVEL, top_page: indexer.finish(&mut scratch)? };
        Ok((super::draft_index(&scratch, layer)?, tally))
    }

    fn encode(&self, reader: &mut RunReader, run: &Run) -> Result<Vec<Encoded>> {
        let frame = self.source.frame();
        let (mut encoded, mut finished) = (Vec::new(), Vec::new());
        let add_void =
            |id| self.builder.into_iter().flat_map(move |builder| builder.add_void(NodeId::from(id)));
        if !run.is_void {
            reader.read(self.source, run, |id, heights| {
                if let Some(rounding) = self.rounding {
                    rounding.apply(heights);
                }
                let Some(range) = tile::range(heights) else {
                    finished.extend(add_void(id));
                    return Ok(());
                };
                let scale = self.rounding.map(|rounding| rounding.scale);
                let bytes = tile::encode(tile::shape(id, frame), heights, scale);
                encoded.push(Encoded {
                    node: NodeId::from(id),
                    range,
                    bytes,
                    tally: tile::tally(id, frame, heights),
                });
                finished.extend(self.builder.into_iter().flat_map(|builder| builder.add_tile(id, heights)));
                Ok(())
            })?;
        } else if self.builder.is_some() {
            finished.extend(run.tiles().flat_map(add_void));
        }
        for (node, content) in finished {
            let range = content.range.map(|height| height + 0.0);
            encoded.push(Encoded { node, range, bytes: coarse::encode(&content), tally: Tally::EMPTY });
        }
        Ok(encoded)
    }
}
