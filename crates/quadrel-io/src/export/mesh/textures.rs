//! A mesh's textures as PNG files.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use quadrel::mesh::{Image, Paint, Texture};
use rayon::prelude::*;

use super::SideFile;

pub(super) struct Textures {
    /// Each image once.
    pub pngs: Vec<Vec<u8>>,
    /// For each material, a position in `pngs`.
    pub of_material: Vec<Option<usize>>,
}

impl Textures {
    pub fn encode(paint: &Paint) -> io::Result<Self> {
        let (mut images, mut numbers) = (Vec::new(), HashMap::default());
        let mut of_material = Vec::new();
        let is_mapped = !paint.vertex_uvs.is_empty() && !paint.triangle_materials.is_empty();
        for material in &paint.materials {
            of_material.push(material.texture.as_ref().filter(|_| is_mapped).map(
                |Texture { image, .. }| {
                    *numbers.entry(Arc::as_ptr(image)).or_insert_with(|| {
                        images.push(&**image);
                        images.len() - 1
                    })
                },
            ));
        }
        let pngs = images.into_par_iter().map(encode_png).collect::<Result<_, _>>()?;
        Ok(Self { pngs, of_material })
    }

    /// The name of a texture's file.
    pub fn name(stem: &str, number: usize) -> String {
        format!("{stem}.{number}.png")
    }

    pub fn into_files(self, stem: &str) -> impl Iterator<Item = SideFile> {
        self.pngs
            .into_iter()
            .enumerate()
            .map(|(number, bytes)| SideFile { name: Self::name(stem, number), bytes })
    }
}

fn encode_png(image: &Image) -> Result<Vec<u8>, png::EncodingError> {
    let is_opaque = image.pixels.iter().all(|pixel| pixel[3] == u8::MAX);
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, image.columns, image.rows);
    encoder.set_color(if is_opaque { png::ColorType::Rgb } else { png::ColorType::Rgba });
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    if is_opaque {
        let pixels: Vec<_> = image.pixels.iter().map(|&[red, green, blue, _]| [red, green, blue]).collect();
        writer.write_image_data(pixels.as_flattened())?;
    } else {
        writer.write_image_data(image.pixels.as_flattened())?;
    }
    writer.finish()?;
    Ok(bytes)
}

/// From our texture coordinates to those of OBJ and PLY, which start at the bottom left.
pub(super) fn to_bottom_left([u, v]: [f32; 2]) -> [f32; 2] {
    [u, 1.0 - v]
}
