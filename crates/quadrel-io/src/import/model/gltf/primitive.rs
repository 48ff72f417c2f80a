//! The triangles of one primitive.

use quadrel::glam::DVec2;
use quadrel::memory::collect_large;

use super::accessor::Accessor;
use super::buffers::Buffers;
use super::document::{Document, Primitive};
use super::materials::Materials;
use crate::import::model::Parsed;
use crate::import::model::faces::strip_triangles;
use crate::mesh_format::{to_byte, to_srgb};

const TRIANGLES: u32 = 4;
const TRIANGLE_STRIP: u32 = 5;
const TRIANGLE_FAN: u32 = 6;

/// A primitive in its mesh's space.
#[derive(Default)]
pub(super) struct Piece {
    pub positions: Vec<[f64; 3]>,
    pub colours: Vec<[u8; 4]>,
    pub uvs: Vec<[f32; 2]>,
    pub triangles: Vec<[u32; 3]>,
    /// A number among the [`Materials`].
    pub material: u32,
}

/// The triangles that the document promises; `None` for lines and points.
pub(super) fn triangle_count(primitive: &Primitive, document: &Document) -> Option<usize> {
    let accessor =
        primitive.attributes.get("POSITION").map(|&positions| primitive.indices.unwrap_or(positions));
    let corners =
        accessor.and_then(|index| document.accessors.get(index)).map_or(0, |accessor| accessor.count);
    match primitive.mode.unwrap_or(TRIANGLES) {
        TRIANGLES => Some(corners / 3),
        TRIANGLE_STRIP | TRIANGLE_FAN => Some(corners.saturating_sub(2)),
        _ => None,
    }
}

/// Opens the attribute of a name, with rows of at least a width.
pub(super) type Attributes<'a> = Box<dyn Fn(&str, usize) -> Parsed<Option<Accessor<'a>>> + 'a>;

impl Piece {
    pub fn decode(
        primitive: &Primitive,
        document: &Document,
        buffers: &Buffers,
        materials: &Materials,
    ) -> Parsed<Self> {
        if triangle_count(primitive, document).is_none() || !primitive.attributes.contains_key("POSITION") {
            return Ok(Self::default());
        }
        let (triangles, attributes) = match &primitive.extensions.draco {
            #[cfg(feature = "draco")]
            Some(draco) => super::draco::decode(draco, primitive, document, buffers)?,
            #[cfg(not(feature = "draco"))]
            Some(_) => return Err("this build of quadrel-io leaves out the feature \"draco\"".into()),
            None => uncompressed(primitive, document, buffers)?,
        };
        let mut piece = Self { triangles, material: materials.number(primitive.material), ..Self::default() };
        let vertices = keep_used(piece.triangles.as_flattened_mut());
        let open = |name: &str, width| match (attributes(name, width)?, vertices.last()) {
            (Some(rows), Some(&last)) if last as usize >= rows.count => {
                Err(format!("it uses vertex {last}, but {name} has {} vertices", rows.count))
            }
            (rows, _) => Ok(rows),
        };
        let vertices = || vertices.iter().map(|&vertex| vertex as usize);

        let positions = open("POSITION", 3)?.ok_or("it has no positions")?;
        piece.positions = collect_large(vertices().map(|vertex| positions.row(vertex)));
        if !piece.positions.as_flattened().iter().all(|coordinate| coordinate.is_finite()) {
            return Err("a vertex is not finite".into());
        }
        if let Some(colours) = open("COLOR_0", 3)? {
            let colour = |vertex| {
                let [red, green, blue] = colours.row(vertex).map(|channel| to_srgb(channel as f32));
                let alpha = if colours.width == 4 { colours.row::<4>(vertex)[3] as f32 } else { 1.0 };
                [red, green, blue, alpha].map(to_byte)
            };
            piece.colours = vertices().map(colour).collect();
        }
        if let Some((name, transform)) = &materials.look(piece.material).mapping {
            let uvs = open(name, 2)?;
            let uv = |vertex| {
                let stored = uvs.as_ref().map_or(DVec2::ZERO, |uvs| uvs.row(vertex).into());
                Some(transform.transform_point2(stored).as_vec2())
                    .filter(|uv| uv.is_finite())
                    .unwrap_or_default()
                    .into()
            };
            piece.uvs = vertices().map(uv).collect();
        }
        Ok(piece)
    }
}

fn uncompressed<'a>(
    primitive: &'a Primitive,
    document: &'a Document,
    buffers: &'a Buffers,
) -> Parsed<(Vec<[u32; 3]>, Attributes<'a>)> {
    let open = |index, width| Accessor::open(index, width, document, buffers);
    let mut corners = match primitive.indices {
        Some(indices) => open(indices, 1)?.indices(),
        None => (0..open(primitive.attributes["POSITION"], 3)?.count as u32).collect(),
    };
    let triangles = match primitive.mode {
        Some(TRIANGLE_STRIP) => strip_triangles(&corners).collect(),
        Some(TRIANGLE_FAN) => corners.array_windows().skip(1).map(|&[a, b]| [a, b, corners[0]]).collect(),
        _ => {
            corners.truncate(corners.len() / 3 * 3);
            bytemuck::try_cast_vec(corners).unwrap_or_else(|(_, corners)| corners.as_chunks().0.to_vec())
        }
    };
    let attribute =
        move |name: &str, width| primitive.attributes.get(name).map(|&at| open(at, width)).transpose();
    Ok((triangles, Box::new(attribute)))
}

/// Renumbers indices to count in the rising list of vertices that is returned, which is no longer than
/// they are. Thousands of primitives may share one long list of vertices.
fn keep_used(indices: &mut [u32]) -> Vec<u32> {
    let (first, last) =
        indices.iter().fold((u32::MAX, 0), |(first, last), &index| (first.min(index), last.max(index)));
    if last.checked_sub(first).is_some_and(|span| (span as usize) < indices.len()) {
        indices.iter_mut().for_each(|index| *index -= first);
        return (first..=last).collect();
    }
    let mut used = indices.to_vec();
    used.sort_unstable();
    used.dedup();
    indices.iter_mut().for_each(|index| *index = used.partition_point(|vertex| vertex < index) as u32);
    used
}
