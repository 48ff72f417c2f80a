//! Checks that ranges, seams, statistics and coarse nodes all follow from the tiles.

use std::collections::BTreeMap;

use quadrel::terrain::detail::stored::{CoarseBuilder, CoarseNode, CoarseSource};
use quadrel::terrain::{NodeId, TILE_SIDE, TileHeights, TileId, TileSource, Window};

use super::{Verified, scramble};
use crate::Result;
use crate::qdl::index::{Entry, Named, Page};
use crate::qdl::pipeline::in_order;
use crate::qdl::runs::RunReader;
use crate::qdl::tile;
use crate::qdl::{TerrainFile, coarse};
use crate::statistics::Tally;

/// The edge between two tiles: the row and column of the southern or eastern one, and which.
type Seam = (u32, u32, &'static str);

pub(super) struct TerrainCheck<'a> {
    file: &'a TerrainFile,
    threads: usize,
    builder: CoarseBuilder,
    /// The hash of each edge with a sample whose other tile has not come yet.
    open_seams: BTreeMap<Seam, u64>,
    tally: Tally,
    /// Coarse nodes in the index, which must come to those that the tiles give.
    listed: u64,
    verified: Verified,
}

impl<'a> TerrainCheck<'a> {
    pub fn new(file: &'a TerrainFile, threads: usize) -> Self {
        let (builder, open_seams) = (CoarseBuilder::new(file.frame()), BTreeMap::new());
        Self {
            file,
            threads,
            builder,
            open_seams,
            tally: Tally::EMPTY,
            listed: 0,
            verified: Verified::default(),
        }
    }

    pub fn check_page(&mut self, id: NodeId, page: &Page) -> Result<()> {
        let (file, index, frame) = (self.file, &self.file.0.terrain, self.file.frame());
        page.0.iter().try_for_each(|(node, entry)| check_range(file, *node, entry))?;
        let is_coarse =
            |(node, entry): &&(NodeId, Entry)| node.level > NodeId::TILE_LEVEL && entry.content.len > 0;
        self.listed += page.0.iter().filter(is_coarse).count() as u64;
        let check_leaf = |reader: &mut RunReader, (node, entry): (NodeId, Option<Entry>)| {
            let finished =
                coarse::add_stored(&self.builder, (&index.store, frame), (node, entry), &mut reader.tile)?;
            for (node, made) in &finished {
                if !file.coarse_node(*node)?.is_some_and(|stored| is_confirmed(&stored, made)) {
                    let problem = "the tiles under it do not confirm its mesh and errors";
                    return Err(index.store.damage(&coarse::name(*node), problem));
                }
            }
            let id = node.tile();
            let facts = entry.map(|_| (tile::tally(id, frame, &reader.tile), seams(file, id, &reader.tile)));
            Ok((facts, finished.len()))
        };
        in_order(
            self.threads,
            page.leaves(id, index.layer.root(), frame).into_iter(),
            check_leaf,
            |(facts, finished)| {
                self.verified.coarse_nodes += finished as u64;
                let Some((tally, seams)) = facts else { return Ok(()) };
                self.verified.tiles += 1;
                self.tally = self.tally.join(tally);
                for (seam, hash) in seams {
                    match self.open_seams.remove(&seam) {
                        Some(other) if other != hash => return Err(open_seam(file, seam)),
                        Some(_) => {}
                        None => _ = self.open_seams.insert(seam, hash),
                    }
                }
                Ok(())
            },
        )
    }

    pub fn finish(self) -> Result<Verified> {
        if let Some(&seam) = self.open_seams.keys().next() {
            return Err(open_seam(self.file, seam));
        }
        if self.listed != self.verified.coarse_nodes {
            return Err(self
                .file
                .0
                .terrain
                .store
                .damage(&"the index", "it has a mesh where there is no surface"));
        }
        // The sum depends a little on its order.
        let stated = &self.file.0.header;
        let largest = self.file.statistics().range.map_or(0.0, |[low, high]| f64::from(high.max(-low)));
        let slack = 1e-9 * largest * stated.count as f64;
        if self.tally.count != stated.count || (self.tally.sum - stated.sum).abs() > slack {
            return Err(self
                .file
                .0
                .terrain
                .store
                .damage(&"the header", "its statistics are not those of the tiles"));
        }
        Ok(self.verified)
    }
}

/// A tile's own range is checked whenever it is read.
fn check_range(file: &TerrainFile, node: NodeId, entry: &Entry) -> Result<()> {
    let index = &file.0.terrain;
    let mut range = [f32::INFINITY, f32::NEG_INFINITY];
    for child in node.children() {
        if let Some(Entry { range: [low, high], .. }) = index.entry(child)? {
            range = [range[0].min(low), range[1].max(high)];
        }
    }
    let damage = |problem| Err(index.store.damage(&Named("the index entry", node), problem));
    if !node.overlaps(Window::whole(file.frame())) {
        damage("it lies outside the grid")
    } else if node.level > NodeId::TILE_LEVEL && range != entry.range {
        damage("its range is not that of the nodes under it")
    } else {
        Ok(())
    }
}

/// Whether a stored node has the triangles that the tiles give, and states no smaller errors. Its
/// shading carries no bound, so any will do.
fn is_confirmed(stored: &CoarseNode, made: &CoarseNode) -> bool {
    let heights = |node: &CoarseNode| Vec::from_iter(node.mesh.heights.iter().map(|&height| key(height)));
    let (errors, least) = (&stored.mesh.errors, &made.mesh.errors);
    (stored.range, &stored.mesh.splits, heights(stored)) == (made.range, &made.mesh.splits, heights(made))
        && errors.len() == least.len()
        && errors.iter().zip(least).all(|(error, least)| error >= least)
}

fn key(height: f32) -> Option<u32> {
    (!height.is_nan()).then_some(height.to_bits())
}

/// The hashes of a tile's edges that are shared and hold a sample.
fn seams(file: &TerrainFile, TileId { column, row }: TileId, heights: &TileHeights) -> Vec<(Seam, u64)> {
    const LAST: usize = TILE_SIDE - 1;
    let [columns, rows] = TileId::counts(file.frame());
    let side = |column: usize| std::array::from_fn(|row| heights[row][column]);
    let edges = [
        (row > 0, (row, column, "north"), heights[0]),
        (row + 1 < rows, (row + 1, column, "north"), heights[LAST]),
        (column > 0, (row, column, "west"), side(0)),
        (column + 1 < columns, (row, column + 1, "west"), side(LAST)),
    ];
    let edges = edges
        .into_iter()
        .filter(|(is_shared, _, edge)| *is_shared && !edge.iter().all(|height| height.is_nan()));
    edges.map(|(_, seam, edge)| (seam, scramble(edge.map(key)))).collect()
}

fn open_seam(file: &TerrainFile, (row, column, side): Seam) -> crate::Error {
    let problem = format_args!("its {side} edge differs from its neighbour's");
    file.0.terrain.store.damage(&tile::name(TileId { column, row }), problem)
}
