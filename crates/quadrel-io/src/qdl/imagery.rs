//! The pyramid of imagery: a patch for each node that has both terrain and colour.

use std::ops::Range;

use quadrel::Frame;
use quadrel::mesh::Image;
use quadrel::simd::Level;
use quadrel::terrain::detail::{IMAGE_SIDE, Imagery};
use quadrel::terrain::{NodeId, Window};

use super::OnProgress;
use super::bytes::{Parsed, Reader, ensure};
use super::codec::{self, Shape};
use super::header::Layer;
use super::index::{Entry, Index, Named, PAGE_LEVELS, Page, page_of, shares};
use super::pipeline::in_order;
use super::store::{Block, Writer};
use crate::Result;

const PIXELS: usize = IMAGE_SIDE as usize * IMAGE_SIDE as usize;
const SHAPE: Shape = Shape::dense(IMAGE_SIDE as usize, IMAGE_SIDE as usize);

/// Green, and how far red and blue are from it, which vary far less than they do; then alpha.
fn to_planes([red, green, blue, alpha]: [i32; 4]) -> [i32; 4] {
    [green, red - green, blue - ((red + green) >> 1), alpha]
}

fn from_planes([green, red, blue, alpha]: [i32; 4]) -> [i32; 4] {
    let red = red.wrapping_add(green);
    [red, green, blue.wrapping_add(red.wrapping_add(green) >> 1), alpha]
}

pub(super) fn encode(image: &Image) -> Vec<u8> {
    let mut bytes = Vec::new();
    for plane in 0..4 {
        let values = Vec::from_iter(image.pixels.iter().map(|pixel| to_planes(pixel.map(i32::from))[plane]));
        codec::encode_plane(Level::new(), SHAPE, &values, &mut bytes);
    }
    bytes
}

pub(super) fn decode(reader: &mut Reader) -> Parsed<Image> {
    let mut planes = [(); 4].map(|()| vec![0; PIXELS]);
    for plane in &mut planes {
        codec::decode_plane(Level::new(), SHAPE, reader, plane)?;
    }
    let mut all_bits = 0;
    let pixel = |at: usize| {
        let channels = from_planes(std::array::from_fn(|plane| planes[plane][at]));
        all_bits = channels.iter().fold(all_bits, |bits, channel| bits | channel);
        channels.map(|channel| channel as u8)
    };
    let pixels = (0..PIXELS).map(pixel).collect();
    ensure(all_bits >> 8 == 0, "a colour is out of range")?;
    Ok(Image { columns: IMAGE_SIDE, rows: IMAGE_SIDE, pixels })
}

pub(super) fn read(index: &Index, node: NodeId, entry: Entry) -> Result<Image> {
    index.store.parse(entry.content, &Named("the imagery", node), decode)
}

pub(super) struct StoredImagery(pub Index);

impl Imagery for StoredImagery {
    fn finest_level(&self) -> u32 {
        self.0.layer.finest_level
    }

    fn patch(&self, node: NodeId) -> quadrel::Result<Option<Image>> {
        Ok(self.0.entry(node)?.map(|entry| read(&self.0, node, entry)).transpose()?)
    }
}

/// Writes the patches that lie over the nodes of `terrain`.
pub(super) fn write(
    imagery: &dyn Imagery,
    (terrain, frame): (&Index, &Frame),
    writer: &mut Writer,
    threads: usize,
    progress: OnProgress,
) -> Result<Layer> {
    let root = terrain.layer.root();
    let finest_level = imagery.finest_level().min(root.level);
    let pass = Pass { imagery, terrain, grid: Window::whole(frame), finest_level, threads, progress };
    let top_page = pass.write_page(page_of(root), vec![root], 0.0..1.0, writer)?;
    Ok(Layer { root_level: root.level, finest_level, top_page })
}

struct Pass<'a> {
    imagery: &'a dyn Imagery,
    terrain: &'a Index,
    grid: Window,
    finest_level: u32,
    threads: usize,
    progress: OnProgress<'a>,
}

impl Pass<'_> {
    /// `nodes` are those of the page's first level that may have a patch.
    fn write_page(
        &self,
        id: NodeId,
        mut nodes: Vec<NodeId>,
        share: Range<f64>,
        writer: &mut Writer,
    ) -> Result<Block> {
        let mut page = Page::default();
        while let Some(level) = nodes.first().map(|node| node.level) {
            let first = page.0.len();
            in_order(
                self.threads,
                nodes.iter(),
                |(), &node| Ok((node, self.encoded(node)?)),
                |(node, bytes)| {
                    if let Some(bytes) = bytes {
                        page.0.push((node, Entry { content: writer.append(&bytes)?, ..Entry::default() }));
                    }
                    Ok(())
                },
            )?;
            let found = &mut page.0[first..];
            nodes.clear();
            if level == self.finest_level {
                break;
            } else if level + PAGE_LEVELS > id.level {
                nodes.extend(found.iter().flat_map(|(node, _)| node.children()));
            } else {
                for (share, (node, entry)) in shares(&share, found.len()).zip(found) {
                    entry.page = self.write_page(*node, node.children().to_vec(), share, writer)?;
                }
            }
        }
        (self.progress)("imagery", share.end);
        page.write(writer)
    }

    fn encoded(&self, node: NodeId) -> Result<Option<Vec<u8>>> {
        if !node.overlaps(self.grid)
            || self.terrain.entry(node.ancestor(node.level.max(NodeId::TILE_LEVEL)))?.is_none()
        {
            return Ok(None);
        }
        let Some(image) = self.imagery.patch(node)? else { return Ok(None) };
        if [image.columns, image.rows] != [IMAGE_SIDE; 2] || image.pixels.len() != PIXELS {
            let problem = format!("a patch of imagery must be {IMAGE_SIDE} pixels square");
            return Err(quadrel::Error::Invalid(problem).into());
        }
        Ok(Some(encode(&image)))
    }
}
