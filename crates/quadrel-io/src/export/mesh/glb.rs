//! Binary glTF 2.0.

use std::borrow::Cow;
use std::io::{self, Write};

use bytemuck::{Pod, cast_slice};
use quadrel::Aabb;
use quadrel::glam::{DAffine3, DMat3, DMat4};
use quadrel::mesh::{Material, Paint, Wrap};
use serde_json::{Value, json};

use super::{NO_PAINT, Textures, bounds_of, check};
use crate::Output;
use crate::mesh_format::gltf::{FLOAT, UNSIGNED_INT, UNSIGNED_SHORT, WRAPS};
use crate::mesh_format::{PLAIN_COLOUR, to_linear};

const _: () = assert!(cfg!(target_endian = "little"), "numbers are written as they lie in memory");

const ARRAY_BUFFER: u32 = 34962;
const ELEMENT_ARRAY_BUFFER: u32 = 34963;
const LINEAR: u32 = 9729;
const LINEAR_MIPMAP_LINEAR: u32 = 9987;

/// The bytes of the file's header and of its two chunks' headers.
const HEADERS: usize = 28;
/// Where the binary chunk starts in a file whose triangles are [written ahead](Glb::write_ahead).
/// The text of a mesh with one material takes under 2,000 bytes.
const ROOM: usize = 4096;

/// A binary glTF file of one mesh under one node, with its values exactly as given.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Glb<'a> {
    /// The vertices in the node's space.
    pub positions: &'a [[f32; 3]],
    /// They are written grouped by material, and otherwise in this order.
    pub triangles: &'a [[u32; 3]],
    /// Empty, or a unit normal for each vertex.
    pub normals: &'a [[f32; 3]],
    /// Textures are embedded as PNG. They are clamped if all coordinates lie inside them, else repeat.
    pub paint: Option<&'a Paint>,
    /// From the node's space to glTF's, which is y-up in metres. It must have no shear.
    pub transform: DAffine3,
}

impl Glb<'_> {
    /// Writes the file, in a few large pieces. Fails if the lists do not fit together, or past 4 GiB.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (root, buffer) = self.lay_out()?;
        out.write_all(&buffer.header(root, None)?)?;
        buffer.write(0, out)
    }

    /// Writes the triangles of a growing mesh with at most one material, beyond the first `written`.
    /// Returns how many are now written: none until there are too many vertices for short indices.
    pub fn write_ahead(
        vertices: usize,
        triangles: &[[u32; 3]],
        written: usize,
        output: &mut Output,
    ) -> crate::Result<usize> {
        if has_short_indices(vertices) || triangles.len() == written {
            return Ok(written);
        }
        output.write(|out| {
            check_length(size_of_val(triangles) + vertices * size_of::<[f32; 3]>())?;
            if written == 0 {
                out.write_all(&[0; ROOM])?;
            }
            out.write_all(cast_slice(&triangles[written..]))
        })?;
        Ok(triangles.len())
    }

    /// Completes a file after [`write_ahead`](Self::write_ahead).
    pub fn write_rest(&self, written: usize, output: &mut Output) -> crate::Result<()> {
        if written == 0 {
            return output.write(|out| self.write(out));
        }
        let mut header = Vec::new();
        output.write(|out| {
            let (root, buffer) = self.lay_out()?;
            header = buffer.header(root, Some(ROOM))?;
            buffer.write(written * size_of::<[u32; 3]>(), out)
        })?;
        output.overwrite_start(&header)
    }

    /// The JSON, and the binary chunk, which starts with the indices.
    fn lay_out(&self) -> io::Result<(Value, Buffer<'_>)> {
        let paint = self.paint.unwrap_or(&NO_PAINT);
        check(self.positions.len(), self.triangles, self.normals, paint)?;
        let textures = Textures::encode(paint)?;
        let mut buffer = Buffer::default();

        let plain = match paint.vertex_colours.is_empty() {
            true => Material { colour: PLAIN_COLOUR, texture: None },
            false => Material { colour: [1.0; 3], texture: None },
        };
        let mut looks: Vec<_> = paint.materials.iter().zip(textures.of_material).collect();
        if paint.triangle_materials.is_empty() {
            looks = vec![(&plain, None)];
        }
        let mut groups = vec![Cow::Borrowed(self.triangles.as_flattened())];
        if looks.len() > 1 {
            groups = vec![Cow::default(); looks.len()];
            for (triangle, &material) in self.triangles.iter().zip(&paint.triangle_materials) {
                groups[material as usize].to_mut().extend(triangle);
            }
        }
        let used = groups.into_iter().zip(looks).filter(|(group, _)| !group.is_empty());
        let used: Vec<_> =
            used.map(|(group, look)| (buffer.add_indices(group, self.positions.len()), look)).collect();

        let mut attributes = json!({ "POSITION": self.add_positions(&mut buffer)? });
        if !self.normals.is_empty() {
            attributes["NORMAL"] = buffer.add_attribute(self.normals, FLOAT).into();
        }
        if !paint.vertex_colours.is_empty() {
            let accessor = buffer.add_attribute(linear_colours(&paint.vertex_colours), UNSIGNED_SHORT);
            buffer.accessors[accessor]["normalized"] = true.into();
            attributes["COLOR_0"] = accessor.into();
        }
        if !textures.pngs.is_empty() {
            attributes["TEXCOORD_0"] = buffer.add_attribute(&paint.vertex_uvs, FLOAT).into();
        }

        let (mut primitives, mut materials) = (Vec::new(), Vec::new());
        let (mut sources, mut samplers) = (Vec::new(), Vec::new());
        let is_inside = paint.vertex_uvs.as_flattened().iter().all(|part| (0.0..=1.0).contains(part));
        for (indices, (material, texture)) in used {
            primitives
                .push(json!({ "attributes": attributes, "indices": indices, "material": materials.len() }));
            let texture = texture.zip(material.texture.as_ref()).map(|(image, texture)| {
                let sampler = sampler_json(if is_inside { [Wrap::Clamp; 2] } else { texture.wrap });
                let known = samplers.iter().position(|known| *known == sampler);
                sources.push(json!({ "sampler": known.unwrap_or(samplers.len()), "source": image }));
                samplers.extend(known.is_none().then_some(sampler));
                (sources.len() - 1, texture.cutoff)
            });
            materials.push(material_json(material.colour, texture));
        }

        let mut root = json!({
            "asset": { "version": "2.0", "generator": "quadrel" },
            "scene": 0,
            "scenes": [{ "nodes": [0] }],
            "nodes": [self.node()?],
            "meshes": [{ "primitives": primitives }],
            "materials": materials,
        });
        if !sources.is_empty() {
            (root["samplers"], root["textures"]) = (samplers.into(), sources.into());
            let image =
                |png| json!({ "mimeType": "image/png", "bufferView": buffer.add_view(Cow::from(png), None) });
            root["images"] = textures.pngs.into_iter().map(image).collect();
        }
        Ok((root, buffer))
    }

    fn add_positions<'a>(&'a self, buffer: &mut Buffer<'a>) -> io::Result<usize> {
        let not_finite = || io::Error::new(io::ErrorKind::InvalidInput, "a vertex is not finite in float32");
        let Aabb { min, max } = bounds_of(self.positions).ok_or_else(not_finite)?;
        let accessor = buffer.add_attribute(self.positions, FLOAT);
        buffer.accessors[accessor]["min"] = json!(min.to_array());
        buffer.accessors[accessor]["max"] = json!(max.to_array());
        Ok(accessor)
    }

    fn node(&self) -> io::Result<Value> {
        if !self.transform.is_finite() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the node's transform is not finite"));
        }
        Ok(match self.transform.matrix3 == DMat3::IDENTITY {
            true => json!({ "mesh": 0, "translation": self.transform.translation.to_array() }),
            false => json!({ "mesh": 0, "matrix": DMat4::from(self.transform).to_cols_array() }),
        })
    }
}

fn check_length(bytes: usize) -> io::Result<()> {
    let too_long =
        |_| io::Error::other("a GLB file holds at most 4 GiB, and this mesh needs more: write .ply");
    u32::try_from(bytes).map(drop).map_err(too_long)
}

/// The greatest value of each type is forbidden, as it restarts a strip.
fn has_short_indices(vertices: usize) -> bool {
    vertices <= usize::from(u16::MAX)
}

/// Sixteen bits keep every sRGB byte apart.
fn linear_colours(colours: &[[u8; 4]]) -> Vec<[u16; 4]> {
    let table: [u16; 256] =
        std::array::from_fn(|byte| (to_linear(byte as f32 / 255.0) * 65535.0).round() as u16);
    let linear = |byte: u8| table[usize::from(byte)];
    colours
        .iter()
        .map(|&[r, g, b, alpha]| [linear(r), linear(g), linear(b), u16::from(alpha) * 257])
        .collect()
}

fn sampler_json(wrap: [Wrap; 2]) -> Value {
    let [across, down] = wrap.map(|wrap| WRAPS.iter().find(|known| known.0 == wrap).map(|known| known.1));
    json!({ "magFilter": LINEAR, "minFilter": LINEAR_MIPMAP_LINEAR, "wrapS": across, "wrapT": down })
}

/// Matte and two-sided, where glTF's default is one-sided metal. A texture comes with its cutoff.
fn material_json(colour: [f32; 3], texture: Option<(usize, u8)>) -> Value {
    let [red, green, blue] = colour.map(|channel| if channel > 0.0 { channel.min(1.0) } else { 0.0 });
    let surface = json!({ "baseColorFactor": [red, green, blue, 1.0], "metallicFactor": 0.0 });
    let mut material = json!({ "pbrMetallicRoughness": surface, "doubleSided": true });
    if let Some((index, cutoff)) = texture {
        material["pbrMetallicRoughness"]["baseColorTexture"] = json!({ "index": index });
        if cutoff > 0 {
            material["alphaMode"] = "MASK".into();
            material["alphaCutoff"] = (f64::from(cutoff) / 255.0).into();
        }
    }
    material
}

/// The binary chunk, as the pieces that it will be written from.
#[derive(Default)]
struct Buffer<'a> {
    pieces: Vec<Cow<'a, [u8]>>,
    length: usize,
    views: Vec<Value>,
    accessors: Vec<Value>,
}

impl<'a> Buffer<'a> {
    fn add_view(&mut self, bytes: Cow<'a, [u8]>, target: Option<u32>) -> usize {
        let mut view = json!({ "buffer": 0, "byteOffset": self.length, "byteLength": bytes.len() });
        if let Some(target) = target {
            view["target"] = target.into();
        }
        self.length += bytes.len().next_multiple_of(4);
        self.pieces.push(bytes);
        self.views.push(view);
        self.views.len() - 1
    }

    fn add_accessor(&mut self, view: usize, component: u32, kind: &str, count: usize) -> usize {
        self.accessors
            .push(json!({ "bufferView": view, "componentType": component, "type": kind, "count": count }));
        self.accessors.len() - 1
    }

    fn add_attribute<T: Pod, const N: usize>(
        &mut self,
        values: impl Into<Cow<'a, [[T; N]]>>,
        component: u32,
    ) -> usize {
        let values = values.into();
        let count = values.len();
        let view = self.add_view(bytes_of(values), Some(ARRAY_BUFFER));
        self.add_accessor(view, component, &format!("VEC{N}"), count)
    }

    fn add_indices(&mut self, indices: Cow<'a, [u32]>, vertices: usize) -> usize {
        let count = indices.len();
        let (bytes, component) = if has_short_indices(vertices) {
            let short: Vec<_> = indices.iter().map(|&index| (index as u16).to_le_bytes()).collect();
            (short.into_flattened().into(), UNSIGNED_SHORT)
        } else {
            (bytes_of(indices), UNSIGNED_INT)
        };
        let view = self.add_view(bytes, Some(ELEMENT_ARRAY_BUFFER));
        self.add_accessor(view, component, "SCALAR", count)
    }

    /// All that comes before the binary chunk's bytes, padded to `room` if that is given.
    fn header(&self, mut root: Value, room: Option<usize>) -> io::Result<Vec<u8>> {
        root["accessors"] = self.accessors.as_slice().into();
        root["bufferViews"] = self.views.as_slice().into();
        root["buffers"] = json!([{ "byteLength": self.length }]);
        let mut text = root.to_string().into_bytes();
        let least = HEADERS + text.len() + self.length;
        // 3D Tiles wants the whole file to be a multiple of eight bytes long.
        let length = room.map_or(least.next_multiple_of(8), |room| room + self.length);
        assert!(length >= least, "the text outgrew its room");
        text.resize(length - HEADERS - self.length, b' ');
        check_length(length)?;
        let word = |number: usize| (number as u32).to_le_bytes();
        let start = [*b"glTF", word(2), word(length), word(text.len()), *b"JSON"];
        Ok([start.as_flattened(), &text, &word(self.length), b"BIN\0"].concat())
    }

    /// Writes all but the first `skipped` bytes, which lie in the first piece.
    fn write(&self, mut skipped: usize, out: &mut dyn Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        for piece in &self.pieces {
            out.write_all(&piece[std::mem::take(&mut skipped)..])?;
            out.write_all(&[0; 3][..piece.len().next_multiple_of(4) - piece.len()])?;
        }
        out.flush()
    }
}

fn bytes_of<T: Pod>(values: Cow<[T]>) -> Cow<[u8]> {
    match values {
        Cow::Borrowed(values) => cast_slice(values).into(),
        Cow::Owned(values) => cast_slice(&values).to_vec().into(),
    }
}
