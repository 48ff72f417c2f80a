//! Binary glTF 2.0.

use std::borrow::Cow;
use std::io::{self, Write};

use bytemuck::{Pod, cast_slice};
use quadrel::glam::{DAffine3, DMat3, DMat4, Vec3A};
use quadrel::mesh::{Material, Paint, Wrap};
use serde_json::{Value, json};

use super::{NO_PAINT, Textures, check};
use crate::mesh_format::gltf::{FLOAT, UNSIGNED_INT, UNSIGNED_SHORT, WRAPS};
use crate::mesh_format::{PLAIN_COLOUR, to_linear};

const _: () = assert!(cfg!(target_endian = "little"), "numbers are written as they lie in memory");

const ARRAY_BUFFER: u32 = 34962;
const ELEMENT_ARRAY_BUFFER: u32 = 34963;
const LINEAR: u32 = 9729;
const LINEAR_MIPMAP_LINEAR: u32 = 9987;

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
        let paint = self.paint.unwrap_or(&NO_PAINT);
        check(self.positions.len(), self.triangles, self.normals, paint)?;
        let textures = Textures::encode(paint)?;
        let mut buffer = Buffer::default();

        let mut attributes = json!({ "POSITION": self.add_positions(&mut buffer)? });
        if !self.normals.is_empty() {
            attributes["NORMAL"] = buffer.add_attribute(self.normals, FLOAT).into();
        }
        let colours = linear_colours(&paint.vertex_colours);
        if !colours.is_empty() {
            let accessor = buffer.add_attribute(&colours, UNSIGNED_SHORT);
            buffer.accessors[accessor]["normalized"] = true.into();
            attributes["COLOR_0"] = accessor.into();
        }
        if !textures.pngs.is_empty() {
            attributes["TEXCOORD_0"] = buffer.add_attribute(&paint.vertex_uvs, FLOAT).into();
        }

        let plain =
            Material { colour: if colours.is_empty() { PLAIN_COLOUR } else { [1.0; 3] }, texture: None };
        let mut groups = vec![Cow::Borrowed(&[][..]); paint.materials.len()];
        for (&triangle, &material) in self.triangles.iter().zip(&paint.triangle_materials) {
            groups[material as usize].to_mut().push(triangle);
        }
        let mut looks: Vec<_> = paint.materials.iter().zip(textures.of_material).collect();
        if paint.triangle_materials.is_empty() {
            (groups, looks) = (vec![self.triangles.into()], vec![(&plain, None)]);
        }
        let (mut primitives, mut materials) = (Vec::new(), Vec::new());
        let (mut sources, mut samplers) = (Vec::new(), Vec::new());
        let is_inside = paint.vertex_uvs.as_flattened().iter().all(|part| (0.0..=1.0).contains(part));
        for (triangles, (material, texture)) in
            groups.iter().zip(looks).filter(|(group, _)| !group.is_empty())
        {
            let indices = buffer.add_indices(triangles.as_flattened(), self.positions.len());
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
        buffer.write(root, out)
    }

    fn add_positions<'a>(&'a self, buffer: &mut Buffer<'a>) -> io::Result<usize> {
        let (mut min, mut max, mut zero) = (Vec3A::INFINITY, Vec3A::NEG_INFINITY, Vec3A::ZERO);
        for position in self.positions.iter().map(|&position| Vec3A::from(position)) {
            (min, max, zero) = (min.min(position), max.max(position), zero + position * 0.0);
        }
        if !zero.is_finite() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a vertex is not finite in float32"));
        }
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

    fn add_attribute<T: Pod, const N: usize>(&mut self, values: &'a [[T; N]], component: u32) -> usize {
        let view = self.add_view(cast_slice(values).into(), Some(ARRAY_BUFFER));
        self.add_accessor(view, component, &format!("VEC{N}"), values.len())
    }

    fn add_indices(&mut self, indices: &'a [u32], vertices: usize) -> usize {
        // The greatest value of each type is forbidden, as it restarts a strip.
        let (bytes, component) = if vertices <= usize::from(u16::MAX) {
            let short: Vec<_> = indices.iter().map(|&index| (index as u16).to_le_bytes()).collect();
            (short.into_flattened().into(), UNSIGNED_SHORT)
        } else {
            (cast_slice(indices).into(), UNSIGNED_INT)
        };
        let view = self.add_view(bytes, Some(ELEMENT_ARRAY_BUFFER));
        self.add_accessor(view, component, "SCALAR", indices.len())
    }

    fn write(self, mut root: Value, out: &mut dyn Write) -> io::Result<()> {
        root["accessors"] = self.accessors.into();
        root["bufferViews"] = self.views.into();
        root["buffers"] = json!([{ "byteLength": self.length }]);
        // 3D Tiles wants the whole file to be a multiple of eight bytes long.
        let mut text = root.to_string().into_bytes();
        let length = (28 + text.len() + self.length).next_multiple_of(8);
        text.resize(length - 28 - self.length, b' ');
        if u32::try_from(length).is_err() {
            return Err(io::Error::other(format!(
                "a GLB file holds at most 4 GiB, not {length} bytes: write .ply"
            )));
        }
        let word = |number: usize| (number as u32).to_le_bytes();
        let start = [*b"glTF", word(2), word(length), word(text.len()), *b"JSON"];
        out.write_all(&[start.as_flattened(), &text, &word(self.length), b"BIN\0"].concat())?;
        let mut out = io::BufWriter::new(out);
        for piece in &self.pieces {
            out.write_all(piece)?;
            out.write_all(&[0; 3][..piece.len().next_multiple_of(4) - piece.len()])?;
        }
        out.flush()
    }
}
