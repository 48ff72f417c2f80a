use std::collections::HashMap;

use fastrand::Rng;
use glam::{DVec3, I64Vec2};

use super::*;
use crate::terrain::Heightmap;
use crate::terrain::detail::testing::{rough, sample, samples_under};

fn grid(map: &Heightmap) -> Grid<f32> {
    let mut grid = Grid::filled(map.frame().columns() as usize - 1, 0.0);
    grid.values_mut().copy_from_slice(map.heights());
    grid
}

/// Each vertex's own error and the vertices that depend on it.
type Vertices = HashMap<I64Vec2, (f64, Vec<I64Vec2>)>;

/// Visits the triangle with its right angle at `c`, and returns the vertex that splits it.
fn visit(map: &Heightmap, [a, b, c]: [I64Vec2; 3], vertices: &mut Vertices) -> Option<I64Vec2> {
    let middle = Some((a + b) / 2).filter(|&middle| middle * 2 == a + b)?;
    let corners = [a, b, c].map(|place| DVec3::from((place.as_dvec2(), sample(map, place))));
    let error =
        samples_under(corners).map(|(place, height)| (height - sample(map, place)).abs()).fold(0.0, f64::max);
    let children = [[c, a, middle], [b, c, middle]].map(|child| visit(map, child, vertices));
    let vertex = vertices.entry(middle).or_default();
    vertex.0 = vertex.0.max(error);
    vertex.1.extend(children.into_iter().flatten());
    Some(middle)
}

fn saturated(vertices: &Vertices, place: I64Vec2, known: &mut HashMap<I64Vec2, f64>) -> f64 {
    if !known.contains_key(&place) {
        let (own, dependants) = &vertices[&place];
        let error = dependants.iter().map(|&child| saturated(vertices, child, known)).fold(*own, f64::max);
        known.insert(place, error);
    }
    known[&place]
}

#[test]
fn errors_match_brute_force_at_every_size_and_instruction_set() {
    let mut rng = Rng::with_seed(1);
    for (level, column) in (1..=8).flat_map(|level| [(level, 0), (level, 1)]) {
        let (node, side) = (NodeId { level, column, row: 0 }, 1_i64 << level);
        let map = rough(&mut rng, side as u32 + 1, side as u32 + 1, false);
        let [nw, ne, se, sw] = [[0, 0], [side, 0], [side, side], [0, side]].map(I64Vec2::from);
        let (mut vertices, mut known) = (Vertices::new(), HashMap::new());
        for half in if node.is_odd() { [[ne, sw, nw], [sw, ne, se]] } else { [[nw, se, ne], [se, nw, sw]] } {
            visit(&map, half, &mut vertices);
        }
        let measure = |simd| Errors::measure(simd, node, grid(&map).view(), OutlineCost::EXACT).codes;
        let all: Vec<_> = crate::simd::levels().into_iter().map(measure).collect();
        assert!(all.iter().all(|codes| *codes == all[0]));
        for &place in vertices.keys() {
            let exact = saturated(&vertices, place, &mut known);
            let stated = f64::from(error_of(all[0][[place.x as usize, place.y as usize]]));
            assert!(
                stated >= exact && stated <= exact * 1.005 + 1e-3,
                "{stated} for {exact} at {place} of {node}"
            );
        }
    }
}

#[test]
fn codes_round_outward() {
    for error in [0.0, 1e-42, 0.1, 5.0, 5.0 - 1e-12, 1234.567, 1e300] {
        assert!(f64::from(error_of(code_below(error))) <= error);
        assert!(error_of(code_above(error as f32)) >= error as f32);
    }
    assert_eq!([code_below(5.0), code_above(5.0)].map(error_of), [5.0; 2]);
    assert!(code_below(f64::MAX) < INFINITE);
}

#[test]
fn heights_too_far_apart_to_subtract_have_an_infinite_error() {
    let mut heights = Grid::filled(4, f32::MAX);
    heights[[0, 0]] = f32::MIN;
    let errors = Errors::measure(
        Level::new(),
        NodeId { level: 2, column: 0, row: 0 },
        heights.view(),
        OutlineCost::EXACT,
    );
    assert_eq!([errors.codes[[1, 0]], errors.codes[[2, 2]]], [INFINITE; 2]);
}
