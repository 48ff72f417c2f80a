//! The pass over the draft index, which writes each page after its coarse nodes and the pages under
//! it. The top of the tree thus ends the file, where one read finds it.

use std::collections::HashMap;
use std::ops::Range;

use quadrel::Frame;
use quadrel::terrain::NodeId;
use quadrel::terrain::detail::stored::CoarseBuilder;

use crate::Result;
use crate::qdl::header::Layer;
use crate::qdl::index::{Entry, Index, Page, page_of};
use crate::qdl::pipeline::in_order;
use crate::qdl::runs::RunReader;
use crate::qdl::store::{Block, Store, Writer};
use crate::qdl::{OnProgress, coarse, tile};

pub(super) struct Pass<'a> {
    pub frame: &'a Frame,
    pub draft: &'a Index,
    /// Where the tiles are, if the coarse nodes are yet to be made from them.
    pub tiles: Option<Store>,
    pub builder: &'a CoarseBuilder,
    pub threads: usize,
}

struct Output<'a> {
    writer: &'a mut Writer,
    progress: OnProgress<'a>,
    /// Coarse nodes that wait for their page's turn.
    made: HashMap<NodeId, Vec<u8>>,
}

impl Pass<'_> {
    pub fn write(&self, writer: &mut Writer, progress: OnProgress) -> Result<Layer> {
        let mut output = Output { writer, progress, made: HashMap::new() };
        let top_page = self.write_page(page_of(self.draft.layer.root()), 0.0..1.0, &mut output)?;
        Ok(Layer { top_page, ..self.draft.layer })
    }

    fn write_page(&self, id: NodeId, share: Range<f64>, output: &mut Output) -> Result<Block> {
        let draft = self.draft.page(id)?;
        if let Some(tiles) = &self.tiles {
            let fold = |reader: &mut RunReader, (node, entry): (NodeId, Option<Entry>)| {
                let finished = match entry {
                    Some(entry) => {
                        tile::read(tiles, self.frame, node.tile(), entry, &mut reader.tile)?;
                        self.builder.add_tile(node.tile(), &reader.tile)
                    }
                    None => self.builder.add_void(node),
                };
                Ok(Vec::from_iter(finished.iter().map(|(node, content)| (*node, coarse::encode(content)))))
            };
            let leaves = draft.leaves(id, self.draft.layer.root(), self.frame);
            in_order(self.threads, leaves.into_iter(), fold, |made| {
                output.made.extend(made);
                Ok(())
            })?;
        }

        let mut pages = HashMap::new();
        for (node, _, share) in draft.below(&share) {
            pages.insert(node, self.write_page(node, share, output)?);
        }
        let mut page = Page(draft.0.clone());
        for (node, entry) in page.0.iter_mut().rev().filter(|(node, _)| node.level > NodeId::TILE_LEVEL) {
            let bytes = match output.made.remove(node) {
                Some(bytes) => Some(bytes),
                None => entry
                    .content
                    .present()
                    .map(|block| self.draft.store.read(block, &coarse::name(*node)))
                    .transpose()?,
            };
            // A node has samples but no mesh if they make no triangle.
            entry.content = bytes.map_or(Ok(Block::default()), |bytes| output.writer.append(&bytes))?;
            entry.page = pages.remove(node).unwrap_or_default();
        }
        (output.progress)("levels of detail", share.end);
        page.write(output.writer)
    }
}
