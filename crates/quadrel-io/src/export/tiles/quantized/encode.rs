//! A tile's bytes, as <https://github.com/CesiumGS/quantized-mesh> lays them out.

use bytemuck::cast_slice;
use foldhash::HashMap;
use quadrel::glam::{DVec2, DVec3};

use super::clip::TileMesh;
use super::{Address, STEPS};
use crate::export::tiles::earth::{RADII_M, earth_centred};
use crate::export::tiles::lattice;

const EDGE: u16 = STEPS as u16;
const NORMALS_EXTENSION: u8 = 1;
/// In Earth radii: the horizon point of a tile so wide that it has none. Only a camera straight
/// behind the globe takes that to be hidden.
const FAR_AWAY: f64 = 1e6;

/// Also returns the most by which rounding changes the height at a place.
pub(super) fn encode(mesh: &TileMesh) -> (Vec<u8>, f64) {
    let places: Vec<[u16; 2]> =
        (0..mesh.vertices.len() as u32).map(|vertex| rounded(mesh.local(vertex))).collect();
    let (stand_ins, merged_steps) = merge_on_border(mesh, &places);
    let (order, codes) = by_first_use(mesh, stand_ins);
    let moved = |&vertex: &u32| {
        (DVec2::new(places[vertex as usize][0].into(), places[vertex as usize][1].into())
            - mesh.local(vertex))
        .abs()
    };
    // Only vertices on or beside the border move by more than half a step.
    let farthest =
        order.iter().map(moved).fold(DVec2::splat(0.5), DVec2::max).max_element() + 2.0 * merged_steps;
    let sideways_m = (0.5 * mesh.rises_m[0]).max(farthest * mesh.rises_m[1]);
    let heights = || order.iter().map(|&vertex| mesh.vertices[vertex as usize].z);
    let (low, high) =
        heights().fold((f64::MAX, f64::MIN), |(low, high), height| (low.min(height), high.max(height)));
    let range = [(low as f32).next_down(), (high as f32).next_up()];
    let (low, step_m) = (f64::from(range[0]), (f64::from(range[1]) - f64::from(range[0])) / STEPS);
    let places: Vec<[u16; 2]> = order.iter().map(|&vertex| places[vertex as usize]).collect();

    let mut out = Vec::with_capacity(1024 + 10 * order.len() + 4 * codes.len());
    put_header(&mut out, mesh.tile, range);
    out.extend((order.len() as u32).to_le_bytes());
    put_differences(&mut out, places.iter().map(|place| place[0]));
    put_differences(&mut out, places.iter().map(|place| place[1]));
    let per_metre = step_m.recip();
    put_differences(&mut out, heights().map(|height| ((height - low) * per_metre + 0.5) as u16));

    let is_wide = order.len() > 1 << 16;
    out.resize(out.len().next_multiple_of(if is_wide { 4 } else { 2 }), 0);
    let mut put_indices = |count: usize, indices: &[u32]| {
        out.extend((count as u32).to_le_bytes());
        match is_wide {
            true => out.extend_from_slice(cast_slice(indices)),
            false => out.extend_from_slice(cast_slice(
                &indices.iter().map(|&index| index as u16).collect::<Vec<_>>(),
            )),
        }
    };
    put_indices(codes.len() / 3, &codes);
    let border: Vec<u32> =
        (0..).zip(&places).filter(|(_, place)| is_on_border(**place)).map(|(at, _)| at).collect();
    for (axis, side) in [(0, 0), (1, 0), (0, EDGE), (1, EDGE)] {
        let mut listed: Vec<u32> =
            border.iter().copied().filter(|&at| places[at as usize][axis] == side).collect();
        listed.sort_unstable_by_key(|&at| places[at as usize][1 - axis]);
        put_indices(listed.len(), &listed);
    }

    out.push(NORMALS_EXTENSION);
    out.extend((2 * order.len() as u32).to_le_bytes());
    let (bounds, step) = (mesh.tile.bounds(), mesh.tile.bounds().size().x / STEPS);
    let [longitudes, latitudes] = [bounds.min.x, bounds.min.y].map(|first| Angles::new(first, step));
    let at_equator = mesh.tile.step_m(1.0);
    let normal = |(&vertex, &[u, v]): (&u32, &[u16; 2])| {
        let (longitude, latitude) = (longitudes.at(u), latitudes.at(v));
        let (summed, step_m) =
            (mesh.normals[vertex as usize], at_equator * DVec2::new(latitude.x.max(1e-9), 1.0));
        let [east, north, up] = [summed.x * step_m.y, summed.y * step_m.x, summed.z * step_m.x * step_m.y];
        let [outward, polar] = latitude.rotate(DVec2::new(up, north)).to_array();
        octahedral(longitude.rotate(DVec2::new(outward, east)).extend(polar))
    };
    out.extend_from_slice(order.iter().zip(&places).map(normal).collect::<Vec<_>>().as_flattened());
    (out, sideways_m + step_m / 2.0)
}

/// Only what lay on the border lands on it, so the tile beyond has the same vertices there.
fn rounded(place: DVec2) -> [u16; 2] {
    let round = |steps: f64| match steps {
        0.0 | STEPS => steps as u16,
        _ => ((steps + 0.5) as u16).clamp(1, EDGE - 1),
    };
    [round(place.x), round(place.y)]
}

fn is_on_border([u, v]: [u16; 2]) -> bool {
    (u == 0) | (u == EDGE) | (v == 0) | (v == EDGE)
}

/// Of the vertices that round to one place on the border, the first along it stands for all. Returns
/// each vertex's stand-in, and the greatest distance to one.
fn merge_on_border(mesh: &TileMesh, places: &[[u16; 2]]) -> (Vec<u32>, f64) {
    let border: Vec<_> = (0..).zip(places).filter(|(_, place)| is_on_border(**place)).collect();
    let mut firsts = HashMap::default();
    for &(vertex, place) in &border {
        let first = firsts.entry(place).or_insert(vertex);
        if mesh.local(vertex).element_sum() < mesh.local(*first).element_sum() {
            *first = vertex;
        }
    }
    let mut stand_ins: Vec<u32> = (0..places.len() as u32).collect();
    border.iter().for_each(|&(vertex, place)| stand_ins[vertex as usize] = firsts[place]);
    let apart = |&(vertex, place): &(u32, _)| mesh.local(vertex).distance(mesh.local(firsts[place]));
    (stand_ins, border.iter().map(apart).fold(0.0, f64::max))
}

/// The vertices in the order in which triangles use them, and each corner as its distance below the
/// first vertex not yet used.
fn by_first_use(mesh: &TileMesh, stand_ins: Vec<u32>) -> (Vec<u32>, Vec<u32>) {
    // Whether a vertex is new is as good as random, so the loop does not branch on it.
    let (mut order, mut numbers, mut used) =
        (vec![0; stand_ins.len() + 1], vec![u32::MAX; stand_ins.len()], 0);
    let mut codes = Vec::with_capacity(mesh.triangles.len());
    for &[a, b, c] in &mesh.triangles {
        let [a, b, c] = [stand_ins[a as usize], stand_ins[b as usize], stand_ins[c as usize]];
        let mut code = |vertex: u32| {
            let number = numbers[vertex as usize].min(used);
            (numbers[vertex as usize], order[used as usize]) = (number, vertex);
            let code = used - number;
            used += u32::from(code == 0);
            code
        };
        if a != b && b != c && c != a {
            codes.push([code(a), code(b), code(c)]);
        }
    }
    order.truncate(used as usize);
    (order, codes.into_flattened())
}

fn put_differences(out: &mut Vec<u8>, values: impl Iterator<Item = u16>) {
    let mut last = 0;
    let zigzag = |value: u16| {
        let change = value.wrapping_sub(std::mem::replace(&mut last, value)) as i16;
        (change << 1 ^ change >> 15).to_le_bytes()
    };
    out.extend_from_slice(values.map(zigzag).collect::<Vec<_>>().as_flattened());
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

/// The cosine and sine at each step across a tile, from two small tables.
struct Angles {
    coarse: [DVec2; 256],
    fine: [DVec2; 256],
}

impl Angles {
    fn new(first_degrees: f64, step_degrees: f64) -> Self {
        let table = |first: f64, step: f64| {
            let (mut next, turn) =
                (DVec2::from_angle(first.to_radians()), DVec2::from_angle(step.to_radians()));
            std::array::from_fn(|_| {
                let angle = next;
                next = next.rotate(turn);
                angle
            })
        };
        Self { coarse: table(first_degrees, 256.0 * step_degrees), fine: table(0.0, step_degrees) }
    }

    fn at(&self, steps: u16) -> DVec2 {
        self.coarse[usize::from(steps >> 8)].rotate(self.fine[usize::from(steps & 255)])
    }
}

/// A direction in two bytes (Cigolle and others, "A Survey of Efficient Representations for
/// Independent Unit Vectors", 2014).
fn octahedral(direction: DVec3) -> [u8; 2] {
    let flat = direction.truncate() / direction.abs().element_sum();
    let folded =
        if direction.z < 0.0 { (1.0 - DVec2::new(flat.y, flat.x).abs()).copysign(flat) } else { flat };
    let code = folded * 127.5 + 128.0;
    [code.x as u8, code.y as u8]
}
