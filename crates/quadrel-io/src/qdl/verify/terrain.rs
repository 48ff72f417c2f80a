//! Checks that ranges, seams, statistics and coarse nodes all follow from the tiles.

use std::collections::BTreeMap;

use quadrel::terrain::detail::stored::CoarseSource;
use quadrel::terrain::{NodeId, TILE_SIDE, TileHeights, TileId, Window};

use super::meshes::{Area, Cuts};
use super::triangle::Tile;
use super::{VerifyReport, scramble};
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
    /// The hash of each edge with a sample whose other tile has not come yet.
    open_seams: BTreeMap<Seam, u64>,
    tally: Tally,
    report: VerifyReport,
}

impl<'a> TerrainCheck<'a> {
    pub fn new(file: &'a TerrainFile, threads: usize) -> Self {
        Self {
            file,
            threads,
            open_seams: BTreeMap::new(),
            tally: Tally::EMPTY,
            report: VerifyReport::default(),
        }
    }

    pub fn check_page(&mut self, id: NodeId, page: &Page) -> Result<()> {
        let (file, index, frame) = (self.file, &self.file.0.terrain, self.file.frame());
        page.0.iter().try_for_each(|(node, entry)| check_range(file, *node, entry))?;
        let is_coarse =
            |(node, entry): &&(NodeId, Entry)| node.level > NodeId::TILE_LEVEL && entry.content.len > 0;
        self.report.coarse_nodes += page.0.iter().filter(is_coarse).count() as u64;
        let check_leaf = |(reader, above): &mut (RunReader, _), (node, entry): (NodeId, Option<Entry>)| {
            let Some(entry) = entry else {
                return check_meshes(file, &Area { node, tile: None }, above).map(|()| None);
            };
            let (id, heights) = (node.tile(), &mut reader.tile);
            tile::read(&index.store, frame, id, entry, heights)?;
            check_meshes(file, &Area { node, tile: Some(Tile::new(heights, entry.range)) }, above)?;
            Ok(Some((tile::tally(id, frame, heights), seams(file, id, heights))))
        };
        in_order(self.threads, page.leaves(id, index.layer.root(), frame).into_iter(), check_leaf, |facts| {
            let Some((tally, seams)) = facts else { return Ok(()) };
            self.report.tiles += 1;
            self.tally = self.tally.join(tally);
            for (seam, hash) in seams {
                match self.open_seams.remove(&seam) {
                    Some(other) if other != hash => return Err(open_seam(file, seam)),
                    Some(_) => {}
                    None => _ = self.open_seams.insert(seam, hash),
                }
            }
            Ok(())
        })
    }

    pub fn finish(self) -> Result<VerifyReport> {
        if let Some(&seam) = self.open_seams.keys().next() {
            return Err(open_seam(self.file, seam));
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
        Ok(self.report)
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

/// Measures the mesh of every node above an area. `above` keeps those of the area before, by level.
fn check_meshes(file: &TerrainFile, area: &Area, above: &mut BTreeMap<u32, Cuts>) -> Result<()> {
    let (index, mut node) = (&file.0.terrain, area.node);
    while node.level < index.layer.root_level {
        node = node.parent();
        let damage = |problem| index.store.damage(&coarse::name(node), problem);
        if above.get(&node.level).is_none_or(|cuts| cuts.node != node) {
            // Its shading carries no bound, so any will do.
            let mesh = file.coarse_node(node)?.map(|stored| stored.mesh);
            above.insert(node.level, Cuts::new(node, mesh.as_ref(), file.frame()).map_err(damage)?);
        }
        above[&node.level].measure(area, file.frame()).map_err(damage)?;
    }
    Ok(())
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
