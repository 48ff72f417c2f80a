//! Stanford PLY, as text and in both byte orders.

mod header;
mod rows;
mod values;

use foldhash::HashMap;
use quadrel::mesh::{Material, Texture};

use super::faces::from_bottom_left;
use super::scanner::{Scanner, plain_text};
use super::side_files::{SideFiles, TextureSource};
use super::{PLAIN_COLOUR, Parsed, Shape};
use crate::mesh_format::to_linear;
use header::{Encoding, Header};
use rows::{Look, Rows};
use values::Binary;

pub(super) fn read(bytes: &[u8], side_files: &mut SideFiles) -> Parsed<Shape> {
    let text = plain_text(bytes);
    let mut line = Scanner::new(&text);
    let header = Header::read(&mut line)?;
    let rows = match header.encoding {
        Encoding::Ascii => Rows::read(&header.elements, line)?,
        _ if text.len() != bytes.len() => {
            return Err("this binary file was saved as text, which ruins it".into());
        }
        order => Rows::read(
            &header.elements,
            Binary { rest: line.rest(), big_endian: order == Encoding::BigEndian },
        )?,
    };
    let Rows { positions, colours, vertex_uvs, faces, corner_uvs, looks } = rows;
    if faces.triangles.is_empty() {
        return Err(format!(
            "the file has {} vertices and no faces: a point cloud is not a mesh",
            positions.len()
        ));
    }
    let [triangles, uv_triangles] = faces.triangulate(&positions)?;
    let mut shape = Shape { positions, triangles, ..Shape::default() };
    shape.paint.vertex_colours = colours;

    let folder = side_files.folder();
    let names = header.textures.iter().filter(|_| !vertex_uvs.is_empty() || !corner_uvs.is_empty());
    let sources = names.map(|name| side_files.find(&folder, name).map(TextureSource::File)).collect();
    let textures = side_files.images(sources)?;
    let is_textured = textures.iter().any(Option::is_some);
    if is_textured && corner_uvs.is_empty() {
        shape.paint.vertex_uvs = vertex_uvs.into_iter().map(from_bottom_left).collect();
    } else if is_textured {
        shape.set_corner_uvs(|triangle, corner| {
            corner_uvs.get(uv_triangles.get(triangle)?[corner] as usize).copied().map(from_bottom_left)
        });
    }
    if is_textured || looks.iter().any(|look| look.colour.is_some()) {
        let paint = &mut shape.paint;
        let mut numbers = HashMap::default();
        for id in 0..shape.triangles.len() {
            let look @ Look { colour, texture } = looks.get(id).copied().unwrap_or_default();
            paint.triangle_materials.push(*numbers.entry(look).or_insert_with(|| {
                let texture = textures.get(texture as usize).cloned().flatten().map(Texture::from);
                let plain = if texture.is_some() || !paint.vertex_colours.is_empty() {
                    [1.0; 3]
                } else {
                    PLAIN_COLOUR
                };
                let colour =
                    colour.map_or(plain, |bytes| bytes.map(|byte| to_linear(f32::from(byte) / 255.0)));
                paint.materials.push(Material { colour, texture });
                paint.materials.len() as u32 - 1
            }));
        }
    }
    Ok(shape)
}
