//! Material libraries (MTL): diffuse colours, their textures and masks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use quadrel::glam::Vec2;
use quadrel::mesh::{Image, Material, Texture, Wrap};

use crate::import::model::faces::from_bottom_left;
use crate::import::model::scanner::{Scanner, plain_text, quoted};
use crate::import::model::side_files::{SideFiles, TextureSource, read_found};
use crate::import::model::{PLAIN_COLOUR, Parsed, Shape};
use crate::mesh_format::to_linear;

#[derive(Default)]
struct Definition {
    /// Linear.
    colour: Option<[f32; 3]>,
    map: Option<Map>,
    /// Opaque where it is white, or by its own alpha.
    mask: Option<Map>,
}

struct Map {
    /// The library's folder.
    folder: PathBuf,
    name: String,
    scale: Vec2,
    offset: Vec2,
    wrap: Wrap,
}

/// The materials of all the libraries that a model names.
#[derive(Default)]
pub(super) struct Library(HashMap<Vec<u8>, Definition>);

impl Library {
    /// Each statement holds one name, which may have spaces in it, or several.
    pub fn read(statements: &[&[u8]], side_files: &mut SideFiles) -> Self {
        let mut library = Self::default();
        let (folder, mut seen) = (side_files.folder(), HashSet::default());
        for statement in statements {
            let statement = String::from_utf8_lossy(statement);
            let whole = side_files.find(&folder, &statement);
            let is_list = whole.is_err() && statement.to_lowercase().matches(".mtl").count() > 1;
            let paths = match is_list {
                true => statement.split_whitespace().map(|name| side_files.find(&folder, name)).collect(),
                false => vec![whole],
            };
            for path in paths.into_iter().filter(|path| seen.insert(path.clone())) {
                let added = path.and_then(|path| read_found(&path).map(|bytes| library.add(&bytes, &path)));
                if let Err(problem) = added {
                    side_files.note(format_args!("materials are left out: {problem}"));
                }
            }
        }
        library
    }

    fn add(&mut self, bytes: &[u8], path: &Path) {
        let text = plain_text(bytes);
        let mut line = Scanner::new(&text);
        let mut current = &mut Definition::default();
        while let keyword @ [_, ..] = line.next_word() {
            match &keyword.to_ascii_lowercase()[..] {
                b"newmtl" => current = self.0.entry(line.rest_of_line().to_owned()).or_default(),
                b"kd" => {
                    let channel = |value: f64| to_linear((value as f32).clamp(0.0, 1.0));
                    let [red, green, blue] = [(); 3].map(|()| line.finite_if_any());
                    current.colour =
                        red.map(|red| [red, green.unwrap_or(red), blue.unwrap_or(red)].map(channel));
                }
                b"map_kd" => current.map = read_map(&mut line, path),
                b"map_d" => current.mask = read_map(&mut line, path),
                _ => {}
            }
            line.rest_of_line();
        }
    }

    /// Applies the materials that `changes` name, each from its first triangle on.
    pub fn paint(
        &self,
        shape: &mut Shape,
        changes: &[(usize, &[u8])],
        uv_triangles: &[[u32; 3]],
        uvs: &[[f32; 2]],
        side_files: &mut SideFiles,
    ) -> Parsed<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        // Scanners write one material and no `usemtl`.
        let only = self.0.keys().next().filter(|_| self.0.len() == 1 && changes.is_empty());
        let starts = [(0, only.map(|name| &name[..]))]
            .into_iter()
            .chain(changes.iter().map(|&(at, name)| (at, Some(name))));
        let ends = changes.iter().map(|change| change.0).chain([shape.triangles.len()]);
        let (mut numbers, mut used, mut ids) = (HashMap::default(), Vec::new(), Vec::new());
        for ((_, name), end) in starts.zip(ends).filter(|((start, _), end)| start < end) {
            let number = *numbers.entry(name).or_insert_with(|| {
                let definition = name.and_then(|name| self.0.get(name));
                if let (Some(name), None) = (name, definition) {
                    side_files.note(format_args!("no library defines the material {}", quoted(name)));
                }
                used.push(definition);
                used.len() as u32 - 1
            });
            ids.resize(end, number);
        }

        let has_uvs = !uvs.is_empty() && !uv_triangles.is_empty();
        let maps: Vec<_> = used
            .iter()
            .map(|used| used.and_then(|used| used.map.as_ref().or(used.mask.as_ref())).filter(|_| has_uvs))
            .collect();
        let masks: Vec<_> =
            used.iter().zip(&maps).map(|(&used, &map)| map.and(used?.mask.as_ref())).collect();
        let source = |map: &&Map| side_files.find(&map.folder, &map.name).map(TextureSource::File);
        let sources =
            maps.iter().zip(&masks).flat_map(|(map, mask)| [map, mask]).flatten().map(source).collect();
        let mut images = side_files.images(sources)?.into_iter();
        let plain = if shape.paint.vertex_colours.is_empty() { PLAIN_COLOUR } else { [1.0; 3] };
        let material = |((definition, map), mask): ((&Option<&Definition>, &Option<&Map>), &Option<&Map>)| {
            let [image, mask] = [map, mask].map(|map| map.and_then(|_| images.next().flatten()));
            // A mask alone lies over white.
            let image = match definition.is_some_and(|it| it.map.is_none()) {
                true => image
                    .map(|mask| Arc::new(Image { pixels: vec![[u8::MAX; 4]; mask.pixels.len()], ..*mask })),
                false => image,
            };
            let texture = image.zip(*map).map(|(image, map)| Texture {
                cutoff: if mask.is_some() { 128 } else { 0 },
                image: masked(image, mask),
                wrap: [map.wrap; 2],
            });
            // Exporters write black for "the texture alone", which as a factor would hide it.
            let colour =
                definition.and_then(|it| it.colour.filter(|&colour| it.map.is_none() || colour != [0.0; 3]));
            Material { colour: colour.unwrap_or(if texture.is_some() { [1.0; 3] } else { plain }), texture }
        };
        let materials: Vec<Material> = used.iter().zip(&maps).zip(&masks).map(material).collect();
        if materials.iter().any(|material| material.texture.is_some()) {
            shape.set_corner_uvs(|triangle, corner| {
                let map = maps[ids[triangle] as usize]?;
                let uv = Vec2::from(*uvs.get(uv_triangles.get(triangle)?[corner] as usize)?);
                Some(from_bottom_left((uv * map.scale + map.offset).into()))
            });
        }
        if used.iter().any(Option::is_some) {
            (shape.paint.triangle_materials, shape.paint.materials) = (ids, materials);
        }
        Ok(())
    }
}

/// An image with the alpha of a mask, which is stretched over it.
fn masked(image: Arc<Image>, mask: Option<Arc<Image>>) -> Arc<Image> {
    let Some(mask) = mask.filter(|mask| !Arc::ptr_eq(mask, &image)) else { return image };
    let channel = if mask.pixels.iter().all(|pixel| pixel[3] == u8::MAX) { 0 } else { 3 };
    let nearest = |at: usize, own: u32, masks: u32| (2 * at + 1) * masks as usize / (2 * own as usize);
    let Image { columns, rows, mut pixels } = Arc::unwrap_or_clone(image);
    for (row, pixels) in pixels.chunks_mut(columns as usize).enumerate() {
        let alphas = &mask.pixels[nearest(row, rows, mask.rows) * mask.columns as usize..];
        for (column, pixel) in pixels.iter_mut().enumerate() {
            pixel[3] = alphas[nearest(column, columns, mask.columns)][channel];
        }
    }
    Arc::new(Image { columns, rows, pixels })
}

/// Reads a texture's options and then its name.
fn read_map(line: &mut Scanner, library: &Path) -> Option<Map> {
    let (mut scale, mut offset, mut wrap) = (Vec2::ONE, Vec2::ZERO, Wrap::Repeat);
    loop {
        let before = *line;
        match line.word() {
            b"-s" => scale = read_pair(line, 1.0),
            b"-o" => offset = read_pair(line, 0.0),
            b"-clamp" => wrap = if line.word() == b"on" { Wrap::Clamp } else { Wrap::Repeat },
            b"-t" | b"-mm" => _ = read_pair(line, 0.0),
            b"-blendu" | b"-blendv" | b"-bm" | b"-boost" | b"-cc" | b"-imfchan" | b"-texres" | b"-type"
            | b"-colorspace" => _ = line.word(),
            _ => break *line = before,
        }
    }
    let name = String::from_utf8_lossy(line.rest_of_line()).into_owned();
    (!name.is_empty()).then_some(Map { folder: library.parent()?.to_owned(), name, scale, offset, wrap })
}

/// The first two of up to three numbers.
fn read_pair(line: &mut Scanner, default: f32) -> Vec2 {
    let [u, v, _] = [(); 3].map(|()| line.finite_if_any().map_or(default, |value| value as f32));
    Vec2::new(u, v)
}

impl Scanner<'_> {
    fn finite_if_any(&mut self) -> Option<f64> {
        self.number().filter(|number| number.is_finite())
    }
}
