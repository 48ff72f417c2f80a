//! `KHR_draco_mesh_compression`.

use draco_core::{DecodeLimits, DecoderBuffer, Mesh, MeshDecoder};

use super::accessor::Accessor;
use super::buffers::Buffers;
use super::document::{Document, Draco, Primitive, item};
use super::primitive::{Attributes, triangle_count};
use crate::import::model::Parsed;

/// Over twice a position, a normal, a tangent, a colour, skin weights and five pairs of texture coordinates.
const MAX_VERTEX_BYTES: u64 = 300;

pub(super) fn decode<'a>(
    draco: &'a Draco,
    primitive: &'a Primitive,
    document: &'a Document,
    buffers: &'a Buffers,
) -> Parsed<(Vec<[u32; 3]>, Attributes<'a>)> {
    // The document's count was checked against the scene's limit. Encoders do not all state it exactly.
    let faces = 2 * triangle_count(primitive, document).unwrap_or(0) as u64 + 1024;
    let limits = DecodeLimits::default()
        .with_max_faces(faces)
        .with_max_points(3 * faces)
        .with_max_decoded_bytes(3 * faces * MAX_VERTEX_BYTES);
    let mut stream = DecoderBuffer::new(buffers.view(draco.buffer_view)?.0).with_limits(limits);
    let mut mesh = Mesh::new();
    let decoded = MeshDecoder::new().decode(&mut stream, &mut mesh);
    decoded.map_err(|problem| format!("its Draco data cannot be decoded: {problem}"))?;

    let triangles = mesh.faces().iter().map(|face| face.map(|point| point.0)).collect();
    let attribute = move |name: &str, least_width: usize| {
        let Some(&index) = primitive.attributes.get(name) else { return Ok(None) };
        let Some(&id) = draco.attributes.get(name) else {
            return Accessor::open(index, least_width, document, buffers).map(Some);
        };
        let attribute =
            mesh.attribute_by_unique_id(id).filter(|it| usize::from(it.num_components()) >= least_width);
        let attribute = attribute.ok_or_else(|| format!("its Draco data lacks {name}"))?;
        let width = usize::from(attribute.num_components()).min(4);
        let described = item(&document.accessors, index, "accessor")?;
        Accessor::of_values(&attribute.read_f32s(mesh.num_points(), width), width, described).map(Some)
    };
    Ok((triangles, Box::new(attribute)))
}
