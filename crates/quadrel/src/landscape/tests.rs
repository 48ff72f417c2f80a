use super::*;
use crate::simd;

#[test]
fn any_window_at_any_instruction_set_matches_the_whole() {
    let landscape = Landscape::new(600, 555, 3).unwrap();
    let whole = landscape.heightmap();
    let mut rng = fastrand::Rng::with_seed(1);
    for simd in simd::levels() {
        for _ in 0..20 {
            let (column, row) = (rng.u32(..600), rng.u32(..555));
            let window =
                Window { column, row, columns: rng.u32(1..=600 - column), rows: rng.u32(1..=555 - row) };
            let [mut computed, mut copied] = [(); 2].map(|()| vec![0.0; window.samples() as usize]);
            Landscape { simd, ..landscape.clone() }.read(window, &mut computed).unwrap();
            whole.read(window, &mut copied).unwrap();
            assert!(computed == copied, "{window:?} at {simd:?}");
        }
    }
}

#[test]
fn the_far_corner_of_the_largest_grid_is_ground_too() {
    let (side, mut heights) = (Frame::MAX_SIDE, vec![0.0; 100 * 100]);
    let window = Window { column: side - 100, row: side - 100, columns: 100, rows: 100 };
    Landscape::new(side, side, 1).unwrap().read(window, &mut heights).unwrap();
    assert!(heights.iter().all(|height| (0.0..5000.0).contains(height)));
}

#[test]
fn seeds_differ() {
    let heights = |seed| Landscape::new(9, 9, seed).unwrap().heightmap().heights().to_vec();
    assert_ne!(heights(1), heights(2));
}
