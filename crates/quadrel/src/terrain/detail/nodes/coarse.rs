//! Nodes larger than a tile, which are computed once from all the tiles under them.

use std::collections::HashMap;
use std::sync::Mutex;

use rayon::prelude::*;

use super::patch::{fill_holes, halve};
use super::{NODE_STEPS, NodeShape, STEPS};
use crate::Result;
use crate::simd::Level;
use crate::terrain::detail::NodeId;
use crate::terrain::detail::errors::{Cover, Errors, OutlineCost};
use crate::terrain::detail::grid::{Grid, GridView};
use crate::terrain::{Frame, TILE_CELLS, Terrain, TileHeights, TileId, Window};

/// Shading heights are rounded to this share of the distance between them, for their normals, and of
/// their node's relief, for their colours.
const SHADING_PRECISION: f64 = 1.0 / 64.0;
/// A level node's colours need no finer step than this share of what its normals need.
const FINEST_SHARE: f64 = 1.0 / 64.0;
/// Ground above this is land. It is a little above zero, so that a sea of exactly zero lies below it.
pub(crate) const SHORE_M: f64 = 0.2;

/// A node of 512 cells or more, as plain data for a file to store.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CoarseNode {
    /// The lowest and highest sample.
    pub range: [f32; 2],
    /// The triangles.
    pub mesh: NodeShape,
    /// The height of one unit of `shading`.
    pub shading_step: f32,
    /// The averaged height at each of the lattice's 129 x 129 points, row by row, in steps above the last
    /// multiple of the step that is not above `range[0]`. Holes are bridged. No value exceeds 2^24.
    pub shading: Vec<u32>,
}

impl CoarseNode {
    /// The steps from zero to where `shading` counts from.
    pub(super) fn shading_base(low: f32, step: f32) -> f64 {
        (f64::from(low) / f64::from(step)).floor()
    }
}

/// Stored [`CoarseNode`]s, without which a terrain's every tile is read before it can be drawn.
pub trait CoarseSource: Send + Sync {
    /// A node above [`NodeId::TILE_LEVEL`] that overlaps the grid, as [`CoarseBuilder`] gave it;
    /// `None` if it gave none.
    fn coarse_node(&self, node: NodeId) -> Result<Option<CoarseNode>>;
}

impl CoarseSource for HashMap<NodeId, CoarseNode> {
    fn coarse_node(&self, node: NodeId) -> Result<Option<CoarseNode>> {
        Ok(self.get(&node).cloned())
    }
}

/// Computes the [`CoarseNode`]s of a grid from its tiles, which may come in any order and from any
/// thread. The nodes depend on neither, nor on the processor.
///
/// It holds 42 KB for each tile or node whose siblings have not all come: a few for each level in
/// Morton order, or [`bytes_in_row_order`](Self::bytes_in_row_order).
pub struct CoarseBuilder {
    frame: Frame,
    simd: Level,
    outline: OutlineCost,
    waiting: Mutex<HashMap<NodeId, Siblings>>,
}

#[derive(Default)]
struct Siblings {
    arrived: usize,
    summaries: [Option<Summary>; 4],
}

/// What a parent needs of a child, at the parent's lattice.
struct Summary {
    errors: Errors,
    heights: Grid<f32>,
    averages: Grid<f32>,
}

impl CoarseBuilder {
    /// Starts with no tile.
    pub fn new(frame: &Frame) -> Self {
        let outline = OutlineCost::hypotenuse(frame);
        Self { frame: frame.clone(), simd: Level::new(), outline, waiting: Mutex::default() }
    }

    /// The most that it holds if tiles come row by row.
    pub fn bytes_in_row_order(frame: &Frame) -> u64 {
        let summary = 10 * (u64::from(NODE_STEPS) / 2 + 1).pow(2);
        // A row of each level, whose lengths halve, and a node more where one is unfinished.
        (2 * u64::from(TileId::counts(frame)[0]) + 3 * u64::from(NodeId::root(frame).level)) * summary
    }

    /// Takes a tile's heights as they are stored, and returns the nodes that it completes, smallest
    /// first. Nodes without any surface are left out. Each tile of the grid must come once.
    pub fn add_tile(&self, tile: TileId, heights: &TileHeights) -> Vec<(NodeId, CoarseNode)> {
        let (node, heights) = (NodeId::from(tile), GridView::from(heights));
        if node == NodeId::root(&self.frame) {
            return Vec::new();
        }
        let step = 2 * TILE_CELLS as usize / STEPS;
        let errors = Errors::measure(self.simd, node, heights, self.outline).thinned(step);
        let averages = halve(halve(heights).view());
        self.add(node, Some(Summary { errors, heights: heights.thinned(step), averages }))
    }

    /// As [`add_tile`](Self::add_tile), for all the tiles of a node that holds only holes.
    pub fn add_void(&self, node: NodeId) -> Vec<(NodeId, CoarseNode)> {
        self.add(node, None)
    }

    /// All the nodes of a terrain, computed on the current thread pool.
    pub(crate) fn all(terrain: &Terrain) -> Result<HashMap<NodeId, CoarseNode>> {
        let builder = Self { simd: terrain.simd, ..Self::new(terrain.frame()) };
        let nodes = builder.add_subtree(terrain, NodeId::root(terrain.frame()))?;
        Ok(nodes.into_iter().collect())
    }

    fn add_subtree(&self, terrain: &Terrain, node: NodeId) -> Result<Vec<(NodeId, CoarseNode)>> {
        if terrain.node_range(node)?.is_none() {
            return Ok(self.add_void(node));
        }
        if node.level == NodeId::TILE_LEVEL {
            return Ok(match terrain.tile(node.tile())? {
                Some(tile) => self.add_tile(node.tile(), tile.heights()),
                None => self.add_void(node),
            });
        }
        let inside =
            node.children().into_par_iter().filter(|child| child.overlaps(Window::whole(&self.frame)));
        let lists = inside.map(|child| self.add_subtree(terrain, child)).collect::<Result<Vec<_>>>()?;
        Ok(lists.into_iter().flatten().collect())
    }

    fn add(&self, mut node: NodeId, mut summary: Option<Summary>) -> Vec<(NodeId, CoarseNode)> {
        let mut completed = Vec::new();
        while node.level < NodeId::root(&self.frame).level {
            let Some(children) = self.meet_siblings(node, summary.take()) else { break };
            node = node.parent();
            if children.iter().any(Option::is_some) {
                let Summary { errors, heights, averages } = self.join(node, &children);
                let (heights, halved) = (heights.view(), halve(averages.view()));
                summary = Some(Summary {
                    errors: errors.thinned(2),
                    heights: heights.thinned(2),
                    averages: halved,
                });
                if errors.cover.has_surface() {
                    completed.push((node, self.finish(node, &errors, heights, averages)));
                }
            }
        }
        completed
    }

    /// Leaves a summary to wait, or returns all four if it is the last to come.
    fn meet_siblings(&self, node: NodeId, summary: Option<Summary>) -> Option<[Option<Summary>; 4]> {
        let parent = node.parent();
        let expected =
            parent.children().iter().filter(|child| child.overlaps(Window::whole(&self.frame))).count();
        let mut waiting = self.waiting.lock().expect("nothing panics under the lock");
        let siblings = waiting.entry(parent).or_default();
        siblings.summaries[node.quadrant()] = summary;
        siblings.arrived += 1;
        if siblings.arrived < expected { None } else { Some(waiting.remove(&parent)?.summaries) }
    }

    fn join(&self, node: NodeId, children: &[Option<Summary>; 4]) -> Summary {
        let children = children.each_ref().map(Option::as_ref);
        let join = |grids| Grid::joined(STEPS, grids, f32::NAN, |_, height| height);
        let heights = join(children.map(|child| Some(&child?.heights)));
        let errors = children.map(|child| Some(&child?.errors));
        let errors = Errors::join(self.simd, node, errors, [Cover::VOID; 4], heights.view(), self.outline);
        Summary { errors, heights, averages: join(children.map(|child| Some(&child?.averages))) }
    }

    fn finish(
        &self,
        node: NodeId,
        errors: &Errors,
        heights: GridView<f32>,
        mut averages: Grid<f32>,
    ) -> CoarseNode {
        let unit_m = self.frame.placement().height_unit_m;
        let cell = f64::from((self.frame.cell_size_m().min_element() / unit_m) as f32);
        let mut step = cell * f64::from(node.cells() / NODE_STEPS) * SHADING_PRECISION;
        let [low, high] = errors.range.map(f64::from);
        // Halves keep the steps of neighbouring nodes in line.
        let for_colours = ((high - low) * SHADING_PRECISION).max(step * FINEST_SHARE);
        while step > for_colours {
            step /= 2.0;
        }
        let shading_step = (step.max(low.abs().max(high.abs()) / f64::from(1 << 22)) as f32)
            .clamp(f32::MIN_POSITIVE, f32::MAX);
        fill_holes(&mut averages);
        let (per_unit, shore) = (f64::from(shading_step).recip(), SHORE_M / unit_m);
        let base = CoarseNode::shading_base(errors.range[0], shading_step);
        let units = |&height: &f32| {
            let height = f64::from(height).clamp(low, high);
            // Land is not rounded down to sea level.
            let steps = if height > shore { (height * per_unit).max(1.0) } else { height * per_unit };
            (steps - base + 0.5) as u32
        };
        let shading = averages.values().iter().map(units).collect();
        CoarseNode { range: errors.range, mesh: NodeShape::new(heights, errors), shading_step, shading }
    }
}

impl std::fmt::Debug for CoarseBuilder {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("CoarseBuilder").field("frame", &self.frame).finish_non_exhaustive()
    }
}
