//! A coarse node as a block: the mesh and shading of a square of four tiles or more.

use quadrel::simd::Level;
use quadrel::terrain::NodeId;
use quadrel::terrain::detail::NODE_STEPS;
use quadrel::terrain::detail::stored::{CoarseNode, NodeShape};

use super::bytes::{Number, Parsed, Reader, ensure};
use super::codec::{self, Shape};
use super::index::{Entry, Named};
use super::store::Store;
use crate::Result;

const SHADING_SIDE: usize = NODE_STEPS as usize + 1;
const SHADING: Shape = Shape::dense(SHADING_SIDE, SHADING_SIDE);
/// A mesh's heights are stored as a grid this wide, filled out with holes.
const HEIGHT_COLUMNS: usize = 32;

fn heights_shape(count: usize) -> Shape {
    Shape::dense(HEIGHT_COLUMNS, count.div_ceil(HEIGHT_COLUMNS).max(1))
}

pub(super) fn encode(node: &CoarseNode) -> Vec<u8> {
    let (level, mut bytes) = (Level::new(), Vec::new());
    let NodeShape { errors, splits, heights } = &node.mesh;
    [errors.len(), splits.len(), heights.len()].map(|count| count as u16).put(&mut bytes);
    errors.iter().for_each(|error| error.put(&mut bytes));
    codec::encode_run(level, &Vec::from_iter(splits.iter().map(|&cuts| cuts.into())), &mut bytes);
    let (shape, mut heights) = (heights_shape(heights.len()), heights.clone());
    heights.resize(shape.columns * shape.rows, f32::NAN);
    codec::encode_heights(level, shape, &heights, None, &mut bytes);
    node.shading_step.put(&mut bytes);
    codec::encode_plane(level, SHADING, bytemuck::cast_slice(&node.shading), &mut bytes);
    bytes
}

fn decode(range: [f32; 2], reader: &mut Reader) -> Parsed<CoarseNode> {
    let level = Level::new();
    let [errors, splits, height_count] = reader.get::<[u16; 3]>()?.map(usize::from);
    let shape = heights_shape(height_count);
    ensure(shape.rows <= Shape::MAX_SIDE, "its mesh has too many vertices")?;
    let errors = (0..errors).map(|_| reader.get()).collect::<Parsed<_>>()?;
    let splits = codec::decode_run(level, reader, splits)?.into_iter().map(|cuts| cuts as u8).collect();
    let mut heights = vec![0.0; shape.columns * shape.rows];
    codec::decode_heights(level, shape, reader, &mut heights)?;
    heights.truncate(height_count);
    let (shading_step, mut shading) = (reader.get::<f32>()?, vec![0_u32; SHADING_SIDE * SHADING_SIDE]);
    ensure(shading_step.is_finite() && shading_step > 0.0, "its shading's step is impossible")?;
    codec::decode_plane(level, SHADING, reader, bytemuck::cast_slice_mut(&mut shading))?;
    Ok(CoarseNode { range, mesh: NodeShape { errors, splits, heights }, shading_step, shading })
}

pub(super) fn name(node: NodeId) -> Named {
    Named("the coarse node", node)
}

pub(super) fn read(store: &Store, node: NodeId, entry: Entry) -> Result<CoarseNode> {
    store.parse(entry.content, &name(node), |reader| decode(entry.range, reader))
}
