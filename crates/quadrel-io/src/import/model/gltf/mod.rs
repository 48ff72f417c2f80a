//! glTF 2.0, as JSON or GLB. One scene becomes one mesh, with every node's transform applied.

mod accessor;
mod buffers;
mod document;
#[cfg(feature = "draco")]
mod draco;
mod materials;
#[cfg(feature = "meshopt")]
mod meshopt;
mod primitive;
mod scene;

use quadrel::glam::DAffine3;
use quadrel::memory::reserve_large;
use rayon::prelude::*;

use super::budget::mesh_bytes;
use super::scanner::plain_text;
use super::side_files::SideFiles;
use super::{Parsed, Shape, WHITE};
use buffers::Buffers;
use document::{Document, Versioned};
use materials::Materials;
use primitive::{Piece, triangle_count};

/// The most triangles, and the most vertices, once every instance is counted. A small file can ask for
/// any number.
const MAX_PLACED: usize = 1 << 28;

/// Extensions that a file may require: those that are read, and those that leave shape and base colour
/// alone. A texture in a format that is not read is left out with a note.
const KNOWN_EXTENSIONS: [&str; 9] = [
    "KHR_mesh_quantization",
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "EXT_mesh_gpu_instancing",
    "KHR_texture_",
    "EXT_texture_",
    "KHR_materials_",
    "KHR_lights_",
];

pub(super) fn read(bytes: &[u8], side_files: &mut SideFiles) -> Parsed<Shape> {
    let (json, binary) = if bytes.starts_with(b"glTF") { split_glb(bytes)? } else { (bytes, None) };
    let document = parse_json(&plain_text(json))?;
    let buffers = Buffers::load(&document, binary, side_files)?;
    let placements = scene::placements(&document, &buffers, side_files)?;

    let mut copies = vec![0_usize; document.meshes.len()];
    for placement in &placements {
        copies[placement.mesh] = copies[placement.mesh].saturating_add(placement.count());
    }
    let used = || document.meshes.iter().enumerate().filter(|(mesh, _)| copies[*mesh] > 0);
    let primitives =
        || used().flat_map(|(mesh, it)| it.primitives.iter().map(move |primitive| (mesh, primitive)));
    let promised = placed(
        "triangles",
        primitives().map(|(mesh, it)| (triangle_count(it, &document).unwrap_or(0), copies[mesh])),
    )?;
    side_files.budget.check(mesh_bytes(promised / 2, promised))?;
    if primitives().any(|(_, primitive)| triangle_count(primitive, &document).is_none()) {
        side_files.note("lines and points are left out");
    }
    let materials =
        Materials::load(primitives().map(|(_, it)| it.material), &document, &buffers, side_files)?;

    let decode_mesh = |(mesh, it): (usize, &document::Mesh)| -> Vec<Parsed<Piece>> {
        let primitives = if copies[mesh] > 0 { &it.primitives[..] } else { &[] };
        let decode = |(number, primitive)| {
            Piece::decode(primitive, &document, &buffers, &materials)
                .map_err(|problem| format!("mesh {mesh}, primitive {number}: {problem}"))
        };
        primitives.par_iter().enumerate().map(decode).collect()
    };
    let meshes: Vec<_> = document.meshes.par_iter().enumerate().map(decode_mesh).collect();
    let mut meshes: Vec<Vec<Piece>> = meshes.into_iter().map(Parsed::from_iter).collect::<Parsed<_>>()?;
    meshes.iter_mut().for_each(|pieces| pieces.retain(|piece| !piece.triangles.is_empty()));
    let pieces =
        || meshes.iter().zip(&copies).flat_map(|(pieces, &n)| pieces.iter().map(move |piece| (piece, n)));

    let mut shape = Shape::default();
    let vertices = placed("vertices", pieces().map(|(piece, copies)| (piece.positions.len(), copies)))?;
    let triangles = placed("triangles", pieces().map(|(piece, copies)| (piece.triangles.len(), copies)))?;
    let reserved =
        reserve_large(&mut shape.positions, vertices).and(reserve_large(&mut shape.triangles, triangles));
    reserved.map_err(|_| format!("there is no memory for the scene's {triangles} triangles"))?;
    shape.paint.materials = materials.paints(pieces().any(|(piece, _)| !piece.colours.is_empty()));
    for placement in placements.iter().filter(|placement| !meshes[placement.mesh].is_empty()) {
        for transform in (0..placement.count()).map(|instance| placement.transform(instance)) {
            meshes[placement.mesh].iter().for_each(|piece| place(piece, &transform, &mut shape));
        }
    }
    if !shape.paint.vertex_colours.is_empty() {
        shape.paint.vertex_colours.resize(vertices, WHITE);
    }
    if !shape.paint.vertex_uvs.is_empty() {
        shape.paint.vertex_uvs.resize(vertices, [0.0; 2]);
    }
    Ok(shape)
}

/// The sum of sizes times copies, if it is within the limit.
fn placed(what: &str, sizes_and_copies: impl Iterator<Item = (usize, usize)>) -> Parsed<usize> {
    match sizes_and_copies.map(|(size, copies)| size.saturating_mul(copies)).fold(0, usize::saturating_add) {
        total @ ..=MAX_PLACED => Ok(total),
        total => {
            Err(format!("with all its instances the scene has {total} {what}; the limit is {MAX_PLACED}"))
        }
    }
}

fn place(piece: &Piece, transform: &DAffine3, shape: &mut Shape) {
    let (first, paint) = (shape.positions.len(), &mut shape.paint);
    shape
        .positions
        .extend(piece.positions.iter().map(|&at| transform.transform_point3(at.into()).to_array()));
    let is_mirrored = transform.matrix3.determinant() < 0.0;
    let turned = piece.triangles.iter().map(|&[a, b, c]| if is_mirrored { [a, c, b] } else { [a, b, c] });
    shape.triangles.extend(turned.map(|triangle| triangle.map(|vertex| first as u32 + vertex)));
    if !piece.colours.is_empty() {
        paint.vertex_colours.resize(first, WHITE);
        paint.vertex_colours.extend(&piece.colours);
    }
    if !piece.uvs.is_empty() {
        paint.vertex_uvs.resize(first, [0.0; 2]);
        paint.vertex_uvs.extend(&piece.uvs);
    }
    if !paint.materials.is_empty() {
        paint.triangle_materials.resize(shape.triangles.len(), piece.material);
    }
}

/// The JSON chunk and the binary chunk.
fn split_glb(bytes: &[u8]) -> Parsed<(&[u8], Option<&[u8]>)> {
    let cut = |end: usize| {
        format!("the file is cut short: it should have {end} bytes or more, but has {}", bytes.len())
    };
    let span = |start: usize, length: usize| {
        let end = start.saturating_add(length);
        bytes.get(start..end).ok_or_else(|| cut(end))
    };
    let word = |at: usize| span(at, 4).map(|word| u32::from_le(bytemuck::pod_read_unaligned(word)) as usize);
    let version = word(4)?;
    if version != 2 {
        return Err(format!("glTF {version} is not supported; only glTF 2 is"));
    }
    let whole = span(0, word(8)?)?;
    if span(16, 4)? != b"JSON" {
        return Err("the first chunk is not JSON".into());
    }
    let json = span(20, word(12)?)?;
    let next = 20 + json.len();
    let has_binary = whole.get(next + 4..next + 8) == Some(b"BIN\0");
    let binary = if has_binary { Some(span(next + 8, word(next)?)?) } else { None };
    // Some writers pad with zeros where spaces belong.
    Ok((&json[..json.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)], binary))
}

fn parse_json(json: &[u8]) -> Parsed<Document> {
    let json = String::from_utf8_lossy(json);
    let document: Document =
        serde_json::from_str(&json).map_err(|problem| match serde_json::from_str(&json) {
            Ok(Versioned { asset }) if !asset.version.to_string().trim_matches('"').starts_with('2') => {
                format!("glTF {} is not supported; only glTF 2 is", asset.version)
            }
            _ => format!("this is not valid glTF: {problem}"),
        })?;
    let is_known = |name: &&String| KNOWN_EXTENSIONS.iter().any(|known| name.starts_with(known));
    match document.extensions_required.iter().find(|name| !is_known(name)) {
        Some(name) => Err(format!("the file requires the extension {name:?}, which is not supported")),
        None => Ok(document),
    }
}
