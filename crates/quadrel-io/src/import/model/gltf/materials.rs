//! Base colours and their textures.

use std::sync::Arc;

use foldhash::HashMap;
use quadrel::glam::{DAffine2, DVec2};
use quadrel::mesh::{Image, Material};

use super::buffers::{Buffers, Target};
use super::document::{Document, Surface, TextureUse, item};
use crate::import::model::Parsed;
use crate::import::model::side_files::{SideFiles, TextureSource};
use crate::mesh_format::PLAIN_COLOUR;
use crate::mesh_format::gltf::REPEAT;

/// A material, as far as it is drawn.
#[derive(Default)]
pub(super) struct Look {
    /// `None` for primitives without a material.
    colour: Option<[f32; 3]>,
    texture: Option<Arc<Image>>,
    /// If there is a texture: the attribute that holds its coordinates, and their transform.
    pub mapping: Option<(String, DAffine2)>,
    /// Along u and v.
    stops_at_edge: [bool; 2],
}

impl Look {
    /// Whether repeating the texture shows what its sampler would, but for a sliver at its edges.
    pub fn repeats_well(&self, uvs: &[[f32; 2]]) -> bool {
        (0..2)
            .all(|axis| !self.stops_at_edge[axis] || uvs.iter().all(|uv| (-0.01..=1.01).contains(&uv[axis])))
    }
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
        let (mut numbers, mut surfaces) = (HashMap::default(), Vec::new());
        for index in used {
            if *numbers.entry(index).or_insert(surfaces.len() as u32) == surfaces.len() as u32 {
                let material = index.map(|index| item(&document.materials, index, "material")).transpose()?;
                surfaces.push(material.map(|it| {
                    it.extensions.specular_glossiness.as_deref().unwrap_or(&it.pbr_metallic_roughness)
                }));
            }
        }

        let (mut places, mut sources) = (HashMap::default(), Vec::new());
        let place_of = |surface: &Option<&Surface>| {
            let image = image_of(surface.as_ref()?.texture.as_ref()?, document);
            Some(*places.entry(image.clone()).or_insert_with(|| {
                sources.push(image.and_then(|image| source_of(image, document, buffers, side_files)));
                sources.len() - 1
            }))
        };
        let places: Vec<Option<usize>> = surfaces.iter().map(place_of).collect();
        let images = side_files.textures(sources);
        let look = |(surface, place): (Option<&Surface>, Option<usize>)| {
            let Some(surface) = surface else { return Look::default() };
            let [red, green, blue, _] =
                surface.colour.unwrap_or([1.0; 4]).map(|channel| channel.clamp(0.0, 1.0));
            let texture = place.and_then(|place| images[place].clone());
            let used = surface.texture.as_ref().filter(|_| texture.is_some());
            let sampler = used.and_then(|used| document.samplers.get(document.textures[used.index].sampler?));
            let wraps = sampler.map_or([None; 2], |sampler| [sampler.wrap_s, sampler.wrap_t]);
            let stops_at_edge = wraps.map(|wrap| wrap.is_some_and(|wrap| wrap != REPEAT));
            Look { colour: Some([red, green, blue]), texture, mapping: used.map(mapping_of), stops_at_edge }
        };
        Ok(Self { numbers, looks: surfaces.into_iter().zip(places).map(look).collect() })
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

fn image_of(used: &TextureUse, document: &Document) -> Parsed<usize> {
    let texture = item(&document.textures, used.index, "texture")?;
    texture.source.ok_or_else(|| match texture.extensions.keys().next() {
        Some(name) => format!("the extension {name:?} is not supported"),
        None => format!("texture {} has no image", used.index),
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
