//! The bounds that every query trusts.

use glam::UVec2;

use super::*;
use crate::terrain::store::Store;
use crate::terrain::tree::{Node, Span, Tree};

#[test]
fn every_shell_and_range_holds_its_samples() {
    let rng = &mut Rng::with_seed(21);
    let extreme = |rng: &mut Rng| [0.0, 1e-40, -1e20, 1e30, 3e38, -3e38][rng.usize(..6)];
    let maps = [
        heightmap([530, 300], local(1.0, 300), |x, y| broken_hills(rng, x, y)),
        heightmap([300, 270], local(1.0, 270), |x, y| 8000.0 + 0.013 * x as f32 - 77.7 * y as f32),
        heightmap([260, 90], local(1.0, 90), |x, y| {
            if rng.u32(..50) == 0 { extreme(rng) } else { hills(rng, x, y) }
        }),
    ];
    for (map, simd) in
        maps.iter().flat_map(|map| crate::simd::levels().into_iter().map(move |simd| (map, simd)))
    {
        let terrain = Terrain::open(Tiled::new(map), Terrain::MIN_BUDGET).unwrap().with_simd(simd);
        let Store::Built(whole) = Terrain::build(map).unwrap().store else { unreachable!("it was built") };
        for region in [whole, terrain.tile(TileId { column: 1, row: 0 }).unwrap().unwrap().region] {
            for bits in (0..=region.root().bits).step_by(2) {
                for node in region.cells.nodes(bits).places().map(|place| Node { bits, place }) {
                    let (Ok(shell), Ok(range)) = (region.shell(node), region.range(node));
                    let cells = node.cells().within(region.cells);
                    let centre = (node.place.as_dvec2() + 0.5) * f64::from(1 << bits);
                    for place @ UVec2 { x, y } in (Span { last: cells.last + 1, ..cells }).places() {
                        let height = sample(map, x, y);
                        let top =
                            f64::from(shell.top) + shell.slope.as_dvec2().dot(place.as_dvec2() - centre);
                        let in_shell = (top - f64::from(shell.thickness)..=top).contains(&height.into());
                        let in_range = (range.low..=range.high).contains(&height);
                        assert!(
                            height.is_nan() || in_shell && in_range,
                            "{height} at {place}: {shell:?}, {range:?}"
                        );
                    }
                }
            }
        }
    }
}
