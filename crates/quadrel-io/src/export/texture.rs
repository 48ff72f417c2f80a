//! Imagery as one texture over a terrain's mesh.

use quadrel::glam::{DVec2, UVec2};
use quadrel::mesh::{Image, Material, Paint};
use quadrel::terrain::NodeId;
use quadrel::terrain::detail::{GridMesh, IMAGE_SIDE, Imagery};
use quadrel::{Frame, Rect};
use rayon::prelude::*;

use crate::Result;

/// Pixels across a node, without the patch's rim.
const PATCH: u32 = IMAGE_SIDE - 2;
/// Where the imagery has nothing.
const GREY: u8 = 160;

/// What [`bake_texture`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BakedTexture {
    /// The texture, and each vertex's place in it.
    pub paint: Paint,
    /// The width of its pixels over that of the imagery's finest.
    pub times_coarser: u32,
}

/// A texture of at most `max_side` pixels a side (or else the root's 256), from the finest level of
/// the imagery that fits.
pub fn bake_texture(
    imagery: &dyn Imagery,
    frame: &Frame,
    mesh: &GridMesh,
    max_side: u32,
) -> Result<BakedTexture> {
    let places = || mesh.vertices.iter().map(|&[column, row, _]| DVec2::new(column.into(), row.into()));
    let (bounds, root) = (Rect::around(places()), NodeId::root(frame).level);
    let pixels_a_cell = |level: u32| f64::from(PATCH) / f64::from(1 << level);
    let pixels =
        |level| [(bounds.min * pixels_a_cell(level)).floor(), (bounds.max * pixels_a_cell(level)).ceil()];
    let fits = |&level: &u32| (pixels(level)[1] - pixels(level)[0]).max_element() <= max_side.into();
    let level = (imagery.finest_level()..root).find(fits).unwrap_or(root);

    let [first, end] = pixels(level);
    let size = (end - first).as_uvec2();
    let (first_node, skipped) =
        ((first / f64::from(PATCH)).as_uvec2(), (first % f64::from(PATCH)).as_uvec2());
    let mut image = Image {
        columns: size.x,
        rows: size.y,
        pixels: vec![[GREY, GREY, GREY, 255]; size.element_product() as usize],
    };
    let counts = (skipped + size).map(|pixels| pixels.div_ceil(PATCH));
    for row in 0..counts.y {
        let patch =
            |column| imagery.patch(NodeId { level, column: first_node.x + column, row: first_node.y + row });
        let patches: Vec<_> = (0..counts.x).into_par_iter().map(patch).collect::<Result<_, _>>()?;
        for (column, patch) in (0..).zip(patches) {
            if let Some(patch) = patch {
                paste(&patch, (UVec2::new(column, row) * PATCH).wrapping_sub(skipped), &mut image);
            }
        }
    }
    let paint = Paint {
        vertex_uvs: places()
            .map(|place| ((place * pixels_a_cell(level) - first) / (end - first)).as_vec2().into())
            .collect(),
        triangle_materials: vec![0; mesh.triangles.len()],
        materials: vec![Material { colour: [1.0; 3], texture: Some(image.into()) }],
        ..Paint::default()
    };
    Ok(BakedTexture { paint, times_coarser: 1 << level.saturating_sub(imagery.finest_level()) })
}

/// Lays a patch without its rim over the image. `corner` wraps if it lies before the image's.
fn paste(patch: &Image, corner: UVec2, image: &mut Image) {
    for from in (0..PATCH).flat_map(|y| (0..PATCH).map(move |x| UVec2::new(x, y))) {
        let to = corner.wrapping_add(from);
        if to.x < image.columns && to.y < image.rows {
            let [colour @ .., alpha] =
                patch.pixels[((from.y + 1) * IMAGE_SIDE + from.x + 1) as usize].map(u32::from);
            for (under, over) in image.pixels[(to.y * image.columns + to.x) as usize].iter_mut().zip(colour) {
                *under = ((over * alpha + u32::from(*under) * (255 - alpha)) / 255) as u8;
            }
        }
    }
}
