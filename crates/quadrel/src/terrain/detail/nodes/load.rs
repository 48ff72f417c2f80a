//! Makes nodes: small ones from their tile, large ones from their stored form.

use std::collections::HashMap;
use std::sync::Arc;

use glam::DVec3;

use super::patch::halve;
use super::{
    CoarseBuilder, CoarseNode, CoarseSource, HeightPatch, ImagePatch, Imagery, NodeMesh, NodeShape, STEPS,
};
use crate::terrain::detail::NodeId;
use crate::terrain::detail::errors::{Errors, OutlineCost};
use crate::terrain::detail::grid::{Grid, GridView};
use crate::terrain::{TILE_CELLS, Terrain, Tile, Window};
use crate::{Aabb, Error, Result};

/// A square that has some surface.
pub struct LoadedNode {
    pub mesh: Arc<NodeMesh>,
    /// In scene space.
    pub bounds: Aabb,
    /// `None` below the level at which a patch holds every sample, and once it has been dropped.
    pub shading: Option<Arc<HeightPatch>>,
}

impl LoadedNode {
    /// The most that [`bytes`](Self::bytes) can be.
    pub const MAX_BYTES: usize = NodeMesh::MAX_BYTES + HeightPatch::BYTES;

    pub fn bytes(&self) -> usize {
        self.mesh.bytes() + self.shading.as_ref().map_or(0, |_| HeightPatch::BYTES)
    }
}

/// Makes any node or patch of one terrain, on any thread.
pub struct Loader {
    terrain: Arc<Terrain>,
    imagery: Option<Arc<dyn Imagery>>,
    /// Empty if the terrain's source stores them.
    computed: HashMap<NodeId, CoarseNode>,
    outline: OutlineCost,
}

fn stored(terrain: &Terrain) -> Option<&dyn CoarseSource> {
    terrain.source()?.coarse_nodes()
}

impl Loader {
    /// The most that making one node takes for a moment.
    pub const SCRATCH_BYTES: usize = 1 << 20;

    pub fn new(terrain: Arc<Terrain>, imagery: Option<Arc<dyn Imagery>>) -> Result<Self> {
        let computed =
            if stored(&terrain).is_some() { HashMap::new() } else { CoarseBuilder::all(&terrain)? };
        let outline = OutlineCost::hypotenuse(terrain.frame());
        Ok(Self { terrain, imagery, computed, outline })
    }

    pub fn image(&self, node: NodeId) -> Result<Option<Arc<ImagePatch>>> {
        let Some(imagery) = &self.imagery else { return Ok(None) };
        imagery.patch(node)?.map(|image| ImagePatch::new(node, image).map(Arc::new)).transpose()
    }

    /// The shading of a node that has had one before.
    pub fn shading(&self, node: NodeId) -> Result<Arc<HeightPatch>> {
        self.node(node)?.and_then(|node| node.shading).ok_or_else(|| damaged(node))
    }

    /// `None` if the square has no surface.
    pub fn node(&self, node: NodeId) -> Result<Option<LoadedNode>> {
        if !node.overlaps(Window::whole(self.terrain.frame())) {
            Ok(None)
        } else if node.level > NodeId::TILE_LEVEL {
            let coarse = stored(&self.terrain).unwrap_or(&self.computed).coarse_node(node)?;
            coarse.map(|coarse| self.unpack(node, &coarse)).transpose()
        } else {
            self.terrain.tile(node.tile())?.map_or(Ok(None), |tile| self.measure(node, &tile))
        }
    }

    fn unpack(&self, node: NodeId, coarse: &CoarseNode) -> Result<LoadedNode> {
        let ([low, high], step) = (coarse.range, coarse.shading_step);
        let mut averages = Grid::filled(STEPS, 0.0);
        let sound = low <= high && step > 0.0 && [low, high, step].iter().all(|value| value.is_finite());
        if !sound || coarse.shading.len() != averages.values().len() {
            return Err(damaged(node));
        }
        let base = CoarseNode::shading_base(low, step);
        for (height, &units) in averages.values_mut().iter_mut().zip(&coarse.shading) {
            *height = (((base + f64::from(units)) * f64::from(step)) as f32).clamp(low, high);
        }
        self.assemble(node, &coarse.mesh, coarse.range, Some(HeightPatch::rimmed(averages.view())))
    }

    fn measure(&self, node: NodeId, tile: &Tile) -> Result<Option<LoadedNode>> {
        let heights = samples(node, tile);
        let errors = Errors::measure(self.terrain.simd, node, heights, self.outline);
        if !errors.cover.has_surface() {
            return Ok(None);
        }
        let (shape, shading) = if node.level > HeightPatch::FINEST_LEVEL {
            let shape = NodeShape::new(heights.thinned(2).view(), &errors.thinned(2));
            (shape, Some(HeightPatch::rimmed(halve(heights).view())))
        } else {
            let shading =
                (node.level == HeightPatch::FINEST_LEVEL).then(|| self.with_true_rim(node, heights));
            (NodeShape::new(heights, &errors), shading.transpose()?)
        };
        self.assemble(node, &shape, errors.range, shading).map(Some)
    }

    /// The finest patches can be seen magnified, where a made-up rim would show as a crease.
    fn with_true_rim(&self, node: NodeId, heights: GridView<f32>) -> Result<Grid<f32>> {
        let mut patch = HeightPatch::rimmed(heights);
        for side in 0..4 {
            let neighbour = node.neighbour(side);
            let Some(tile) = self.terrain.tile(neighbour.tile())? else { continue };
            let beyond = samples(neighbour, &tile);
            let (from, to) = if side == 0 || side == 3 { (STEPS - 1, 0) } else { (1, STEPS + 2) };
            let place =
                |along: usize, across: usize| if side % 2 == 0 { [along, across] } else { [across, along] };
            for along in 0..=STEPS {
                patch[place(along + 1, to)] = beyond.at(place(along, from));
            }
        }
        Ok(patch)
    }

    fn assemble(
        &self,
        node: NodeId,
        shape: &NodeShape,
        range: [f32; 2],
        shading: Option<Grid<f32>>,
    ) -> Result<LoadedNode> {
        let frame = self.terrain.frame();
        let mesh = NodeMesh::new(frame, node, shape).ok_or_else(|| damaged(node))?;
        let corners = node.area().intersection(&frame.area()).corners();
        let points =
            corners.into_iter().flat_map(|corner| range.map(|height| DVec3::from((corner, height.into()))));
        Ok(LoadedNode {
            mesh: Arc::new(mesh),
            bounds: Aabb::around(points.map(|point| frame.grid_to_scene(point))),
            shading: shading.map(|heights| Arc::new(HeightPatch::new(node, heights))),
        })
    }
}

/// A node's part of the tile that holds it.
fn samples(node: NodeId, tile: &Tile) -> GridView<'_, f32> {
    GridView::from(tile.heights())
        .part(node.origin().map(|at| (at % TILE_CELLS) as usize), node.cells() as usize)
}

fn damaged(node: NodeId) -> Error {
    Error::Invalid(format!("the stored detail of {node} is damaged"))
}
