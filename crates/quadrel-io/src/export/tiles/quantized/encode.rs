//! A tile's bytes, as <https://github.com/CesiumGS/quantized-mesh> lays them out.

use bytemuck::cast_slice;
use quadrel::glam::{DVec2, DVec3, Vec2, Vec2Swizzles, Vec3A, Vec3Swizzles};

use super::clip::TileMesh;
use super::{Address, EDGE, STEPS};
use crate::export::tiles::earth::{RADII_M, earth_centred};
use crate::export::tiles::lattice;

const NORMALS_EXTENSION: u8 = 1;
/// In Earth radii: the horizon point of a tile so wide that it has none. Only a camera straight
/// behind the globe takes that to be hidden.
const FAR_AWAY: f64 = 1e6;

/// The border must be merged. Also returns the step between heights.
pub(super) fn encode(mut mesh: TileMesh) -> (Vec<u8>, f64) {
    mesh.inner.append(&mut mesh.outer);
    let FirstUse { order, numbers, codes } = FirstUse::of(mesh.points.vertices.len(), mesh.inner);
    let (count, mut span) = (order.len(), DVec2::MIN);
    let (mut places, mut heights) = (vec![[0; 2]; count], vec![0.0; count]);
    for ((&vertex, place), height) in order.iter().zip(&mut places).zip(&mut heights) {
        let point = mesh.points.vertices[vertex as usize];
        // Only what lay on the border lands on it, so the tile beyond has the same vertices there.
        *place = (point.truncate() - mesh.square.min)
            .clamp(DVec2::ONE, DVec2::splat(STEPS - 1.0))
            .to_array()
            .map(rounded);
        (*height, span) = (point.z, span.max(DVec2::new(-point.z, point.z)));
    }
    // A vertex is unused if merging left it no triangle.
    let border: Vec<_> = mesh
        .border
        .iter()
        .map(|&(vertex, place)| (numbers[vertex as usize], place))
        .filter(|it| it.0 != UNUSED)
        .collect();
    border.iter().for_each(|&(number, place)| places[number as usize] = place);
    let range = [(-span.x as f32).next_down(), (span.y as f32).next_up()];
    let (low, step_m) = (f64::from(range[0]), (f64::from(range[1]) - f64::from(range[0])) / STEPS);
    let per_metre = step_m.recip();

    let is_wide = count > 1 << 16;
    let index_bytes = if is_wide { 4 } else { 2 };
    let mut out = Vec::with_capacity(256 + 8 * count + index_bytes * (codes.len() + border.len()));
    put_header(&mut out, mesh.tile, range);
    out.extend((count as u32).to_le_bytes());
    put_differences(&mut out, &places, |place| place[0]);
    put_differences(&mut out, &places, |place| place[1]);
    let heights: Vec<u16> = heights.iter().map(|height| rounded((height - low) * per_metre)).collect();
    put_differences(&mut out, &heights, |&height| height);

    out.resize(out.len().next_multiple_of(index_bytes), 0);
    let mut put_indices = |count: usize, indices: &[u32]| {
        out.extend((count as u32).to_le_bytes());
        match is_wide {
            true => out.extend_from_slice(cast_slice(indices)),
            false => put_pairs(&mut out, indices.iter().map(|&index| (index as u16).to_le_bytes())),
        }
    };
    put_indices(codes.len() / 3, &codes);
    // The border is sorted by place, and so along each side.
    for (axis, side) in [(0, 0), (1, 0), (0, EDGE), (1, EDGE)] {
        let listed: Vec<u32> =
            border.iter().filter(|(_, place)| place[axis] == side).map(|&(number, _)| number).collect();
        put_indices(listed.len(), &listed);
    }

    out.push(NORMALS_EXTENSION);
    out.extend((2 * count as u32).to_le_bytes());
    put_pairs(&mut out, order.iter().map(|&vertex| octahedral(mesh.points.normals[vertex as usize])));
    (out, step_m)
}

/// To the nearest, for a number that fits. Unlike a cast, this needs no test and vectorises.
#[inline(always)]
fn rounded(number: f64) -> u16 {
    (number + (1_u64 << 52) as f64).to_bits() as u16
}

const UNUSED: u32 = u32::MAX;

/// The vertices, numbered in the order in which triangles use them.
struct FirstUse {
    order: Vec<u32>,
    /// Each vertex's place in that order.
    numbers: Vec<u32>,
    /// Each corner's distance below the first vertex that is not yet used.
    codes: Vec<u32>,
}

impl FirstUse {
    fn of(vertices: usize, triangles: Vec<[u32; 3]>) -> Self {
        let mut codes = triangles.into_flattened();
        let (mut order, mut numbers, mut used) = (vec![0; vertices + 1], vec![UNUSED; vertices], 0);
        // Whether a vertex is new is as good as random, so the loop does not branch on it. With a list of
        // its own for that, the count never waits for a number that was just stored.
        let mut is_new = vec![true; vertices];
        for corner in &mut codes {
            let vertex = *corner as usize;
            numbers[vertex] = numbers[vertex].min(used);
            order[used as usize] = std::mem::replace(corner, used - numbers[vertex]);
            used += u32::from(std::mem::take(&mut is_new[vertex]));
        }
        order.truncate(used as usize);
        Self { order, numbers, codes }
    }
}

fn put_pairs(out: &mut Vec<u8>, pairs: impl ExactSizeIterator<Item = [u8; 2]>) {
    let start = out.len();
    out.resize(start + 2 * pairs.len(), 0);
    out[start..].as_chunks_mut().0.iter_mut().zip(pairs).for_each(|(out, pair)| *out = pair);
}

fn put_differences<T>(out: &mut Vec<u8>, items: &[T], value: impl Fn(&T) -> u16) {
    let zigzag = |change: u16| (change << 1 ^ (change as i16 >> 15) as u16).to_le_bytes();
    out.extend(zigzag(value(&items[0])));
    put_pairs(
        out,
        items.iter().zip(&items[1..]).map(|(last, item)| zigzag(value(item).wrapping_sub(value(last)))),
    );
}

/// The sphere and the horizon point hold for all of the tile between its two heights. What is
/// farthest from its middle is a corner, or in a root tile the middle of a side.
fn put_header(out: &mut Vec<u8>, tile: Address, range: [f32; 2]) {
    let (bounds, [low, high]) = (tile.bounds(), range.map(f64::from));
    let extremes =
        lattice(bounds, 2).flat_map(|place| [low, high].map(|height| earth_centred(place.extend(height))));
    let middle = earth_centred(bounds.centre().extend(low.midpoint(high)));
    let centre = if tile.level == 0 { DVec3::ZERO } else { middle };
    let radius = extremes.clone().map(|point| point.distance(centre)).fold(0.0, f64::max);

    // On the unit sphere, a point sinks below the horizon `acos(1 / length)` beyond its own place.
    let direction = (middle / RADII_M).normalize();
    let reach = |point: DVec3| {
        (point / RADII_M).angle_between(direction) + (point / RADII_M).length().max(1.0).recip().acos()
    };
    let horizon = direction / extremes.map(reach).fold(0.0, f64::max).cos().max(1.0 / FAR_AWAY);
    out.extend_from_slice(cast_slice(&middle.to_array()));
    out.extend_from_slice(cast_slice(&range));
    out.extend_from_slice(cast_slice(&centre.extend(radius * (1.0 + 1e-6)).to_array()));
    out.extend_from_slice(cast_slice(&horizon.to_array()));
}

/// A direction in two bytes (Cigolle and others, "A Survey of Efficient Representations for
/// Independent Unit Vectors", 2014).
#[inline(always)]
fn octahedral(direction: Vec3A) -> [u8; 2] {
    let flat = direction.xy() / direction.abs().element_sum();
    let folded = if direction.z < 0.0 { (Vec2::ONE - flat.yx().abs()).copysign(flat) } else { flat };
    (folded * 127.5 + 127.5).to_array().map(|code| rounded(code.into()) as u8)
}
