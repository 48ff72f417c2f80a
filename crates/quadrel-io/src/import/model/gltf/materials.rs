//! Base colours and their textures.

use foldhash::HashMap;
use quadrel::glam::{DAffine2, DVec2};
use quadrel::mesh::{Material, Texture};

use super::buffers::{Buffers, Target};
use super::document::{self, Document, Surface, TextureUse, item};
use crate::import::model::Parsed;
use crate::import::model::side_files::{SideFiles, TextureSource};
use crate::mesh_format::gltf::WRAPS;
use crate::mesh_format::{PLAIN_COLOUR, to_byte};

/// A material, as far as it is drawn.
#[derive(Default)]
pub(super) struct Look {
    /// `None` for primitives without a material.
    colour: Option<[f32; 3]>,
    texture: Option<Texture>,
    /// If there is a texture: the attribute that holds its coordinates, and their transform.
    pub mapping: Option<(String, DAffine2)>,
}

/// The materials that are used, numbered by first use.
pub(super) struct Materials {
    numbers: HashMap<Option<usize>, u32>,
    looks: Vec<Look>,
}

impl Materials {
    pub fn load(
        used: impl Iterator<Item = Option<usize>>,
        document: &Document,
        buffers: &Buffers,
        side_files: &mut SideFiles,
    ) -> Parsed<Self> {
        let (mut numbers, mut materials) = (HashMap::default(), Vec::new());
        for index in used {
            if *numbers.entry(index).or_insert(materials.len() as u32) == materials.len() as u32 {
                materials.push(index.map(|index| item(&document.materials, index, "material")).transpose()?);
            }
        }

        let (mut places, mut sources) = (HashMap::default(), Vec::new());
        let place_of = |material: &Option<&document::Material>| {
            let image = image_of(surface_of((*material)?).texture.as_ref()?, document);
            Some(*places.entry(image.clone()).or_insert_with(|| {
                sources.push(image.and_then(|image| source_of(image, document, buffers, side_files)));
                sources.len() - 1
            }))
        };
        let places: Vec<Option<usize>> = materials.iter().map(place_of).collect();
        let images = side_files.images(sources)?;
        let look = |(material, place): (Option<&document::Material>, Option<usize>)| {
            let Some(material) = material else { return Look::default() };
            let surface = surface_of(material);
            let [red, green, blue, alpha] =
                surface.colour.unwrap_or([1.0; 4]).map(|channel| channel.clamp(0.0, 1.0));
            let image = place.and_then(|place| images[place].clone());
            let used = surface.texture.as_ref().filter(|_| image.is_some());
            let sampler = used.and_then(|used| document.samplers.get(document.textures[used.index].sampler?));
            let codes = sampler.map_or([None; 2], |sampler| [sampler.wrap_s, sampler.wrap_t]);
            let wrap =
                codes.map(|code| WRAPS.iter().find(|wrap| Some(wrap.1) == code).unwrap_or(&WRAPS[0]).0);
            let cutoff = match material.alpha_mode.as_str() {
                "MASK" => material.alpha_cutoff.unwrap_or(0.5) / alpha,
                // Nothing is blended, and most such textures are leaves or decals with soft edges.
                "BLEND" => 0.5,
                _ => 0.0,
            };
            let texture = image.map(|image| Texture { image, wrap, cutoff: to_byte(cutoff) });
            Look { colour: Some([red, green, blue]), texture, mapping: used.map(mapping_of) }
        };
        Ok(Self { numbers, looks: materials.into_iter().zip(places).map(look).collect() })
    }

    /// The number of a primitive's material, which must be among those loaded.
    pub fn number(&self, material: Option<usize>) -> u32 {
        self.numbers[&material]
    }

    pub fn look(&self, number: u32) -> &Look {
        &self.looks[number as usize]
    }

    /// The materials by number, or none if all are what a mesh gets anyway.
    pub fn paints(&self, has_vertex_colours: bool) -> Vec<Material> {
        let plain =
            Material { colour: if has_vertex_colours { [1.0; 3] } else { PLAIN_COLOUR }, texture: None };
        let paint = |look: &Look| Material {
            colour: look.colour.unwrap_or(plain.colour),
            texture: look.texture.clone(),
        };
        let paints: Vec<_> = self.looks.iter().map(paint).collect();
        if paints.iter().all(|paint| *paint == plain) { Vec::new() } else { paints }
    }
}

fn surface_of(material: &document::Material) -> &Surface {
    material.extensions.specular_glossiness.as_deref().unwrap_or(&material.pbr_metallic_roughness)
}

fn image_of(used: &TextureUse, document: &Document) -> Parsed<usize> {
    let texture = item(&document.textures, used.index, "texture")?;
    let source = |name: &&str| texture.extensions.get(*name)?["source"].as_u64()?.try_into().ok();
    texture.source.or(["EXT_texture_webp", "KHR_texture_basisu"].iter().find_map(source)).ok_or_else(|| {
        match texture.extensions.keys().next() {
            Some(name) => format!("the extension {name:?} is not supported"),
            None => format!("texture {} has no image", used.index),
        }
    })
}

fn source_of<'a>(
    index: usize,
    document: &Document,
    buffers: &'a Buffers,
    side_files: &mut SideFiles,
) -> Parsed<TextureSource<'a>> {
    let (image, name) = (item(&document.images, index, "image")?, format!("image {index}"));
    match (image.buffer_view, &image.uri) {
        (Some(view), _) => Ok(TextureSource::Embedded(name, buffers.view(view)?.0.into())),
        (None, Some(uri)) => {
            match Target::of(uri, side_files).map_err(|problem| format!("{name}: {problem}"))? {
                Target::Bytes(bytes) => Ok(TextureSource::Embedded(name, bytes.into())),
                Target::File(path) => Ok(TextureSource::File(path)),
            }
        }
        (None, None) => Err(format!("{name} has no data")),
    }
}

fn mapping_of(used: &TextureUse) -> (String, DAffine2) {
    let transform = used.extensions.transform.as_deref();
    let set = transform.and_then(|it| it.tex_coord).unwrap_or(used.tex_coord);
    // The angle is counter-clockwise as seen in the image, whose v runs down.
    let matrix = transform.map_or(DAffine2::IDENTITY, |it| {
        DAffine2::from_scale_angle_translation(
            it.scale.map_or(DVec2::ONE, DVec2::from),
            -it.rotation,
            it.offset.into(),
        )
    });
    (format!("TEXCOORD_{set}"), matrix)
}
