use fastrand::Rng;
use quadrel::simd::levels;

use super::*;

const TILE: Shape = Shape::dense(257, 257);

fn grid(shape: Shape, mut height: impl FnMut(f64, f64) -> f32) -> Vec<f32> {
    (0..shape.rows * shape.stride)
        .map(|at| height((at % shape.stride) as f64, (at / shape.stride) as f64))
        .collect()
}

/// Hills that are whole numbers, with three bits of noise.
fn hills(rng: &mut Rng, x: f64, y: f64) -> f64 {
    (900.0 + 400.0 * (x / 31.0).sin() * (y / 47.0).cos()).round() + f64::from(rng.u8(..8))
}

/// Checks that every instruction set writes the same bytes and reads back the same bits.
fn round_trip(shape: Shape, heights: &[f32]) -> Vec<u8> {
    let bits = |grid: &[f32]| {
        Vec::from_iter(
            shape.rows_of(grid).flatten().map(|height| (!height.is_nan()).then_some(height.to_bits())),
        )
    };
    let mut first = None;
    for level in levels() {
        let (mut bytes, mut back) = (Vec::new(), vec![7.0; heights.len()]);
        encode_heights(level, shape, heights, None, &mut bytes);
        let mut reader = Reader(&bytes);
        decode_heights(level, shape, &mut reader, &mut back).unwrap();
        reader.finish().unwrap();
        assert!(bits(&back) == bits(heights), "{shape:?} at {level:?}");
        assert!(*first.get_or_insert_with(|| bytes.clone()) == bytes, "{shape:?} at {level:?}");
    }
    first.unwrap()
}

fn bits_a_sample(heights: &[f32]) -> f64 {
    8.0 * round_trip(TILE, heights).len() as f64 / heights.len() as f64
}

#[test]
fn any_floats_come_back_exactly_in_any_shape() {
    let mut rng = Rng::with_seed(1);
    let odd = [0.0, -0.0, f32::MAX, f32::MIN, f32::MIN_POSITIVE, 1e-45, -1e-45, -9999.0, f32::NAN, -f32::NAN];
    for case in 0..400 {
        let mut side = || if rng.bool() { rng.usize(1..=9) } else { rng.usize(1..=Shape::MAX_SIDE) };
        let (columns, rows) = (side(), side());
        let shape = Shape { columns, rows, stride: columns + case % 3 };
        let (odd_share, hole_share) =
            ([0.0, 0.001, 0.3][rng.usize(..3)], [0.0, 0.01, 0.5, 1.0][rng.usize(..4)]);
        let scale = 2_f64.powi(rng.i32(-160..116));
        let heights = grid(shape, |x, y| match case % 11 {
            _ if rng.f64() < hole_share => f32::NAN,
            _ if rng.f64() < odd_share => odd[rng.usize(..odd.len())],
            0 => hills(&mut rng, x, y) as f32,
            1 => (hills(&mut rng, x, y) * 0.01 - 9.0) as f32,
            2 => ((hills(&mut rng, x, y) + rng.f64() - 900.0) * scale) as f32,
            3 => Some(f32::from_bits(rng.u32(..))).filter(|float| float.is_finite()).unwrap_or(0.0),
            4 => ((x / 9.0).floor() * (y / 13.0).floor() % 7.0) as f32,
            5 => rng.i32(-1 << 30..1 << 30) as f32,
            6 => (hills(&mut rng, x, y) * 0.3048 + 1.0 / 3.0) as f32,
            7 => town(&mut rng, x, y),
            8 => town(&mut Rng::with_seed((x / 2.5) as u64), (x / 2.5).floor(), (y / 1.5).floor()),
            9 => (((hills(&mut rng, x, y) / 20.0).round().powi(3).sin()) * scale) as f32,
            _ => 12.34,
        });
        round_trip(shape, &heights);
    }
}

#[test]
fn the_extremes_of_a_plane_come_back() {
    let mut rng = Rng::with_seed(2);
    for flat_share in [0.0, 0.9] {
        let value =
            |_| [-PLANE_LIMIT, PLANE_LIMIT, HOLE][if rng.f64() < flat_share { 0 } else { rng.usize(..3) }];
        let (plane, mut bytes) = (Vec::from_iter((0..257 * 257).map(value)), Vec::new());
        encode_plane(Level::new(), TILE, &plane, &mut bytes);
        let mut back = vec![0; plane.len()];
        decode_plane(Level::new(), TILE, &mut Reader(&bytes), &mut back).unwrap();
        assert!(back == plane);
    }
}

#[test]
fn a_scale_costs_about_what_its_whole_numbers_do() {
    let scaled = |height: fn(f64) -> f32| {
        let mut rng = Rng::with_seed(3);
        bits_a_sample(&grid(TILE, |x, y| height(hills(&mut rng, x, y))))
    };
    let whole = scaled(|steps| steps as f32);
    assert!(whole < 3.7, "{whole}");
    for (height, extra_bits) in [
        ((|steps| (steps / 100.0) as f32) as fn(f64) -> f32, 0.01),
        (|steps| (steps / 20.0 + 1000.02) as f32, 0.01),
        (|steps| (steps / 32.0) as f32, 0.01),
        (|steps| (steps * 10.0 - 9005.0) as f32, 0.01),
        (|steps| (steps * 0.3048) as f32, 0.01),
        (|steps| (steps * 3000.0 / 65535.0 + 17.3) as f32, 1.0),
        (|steps| steps as f32 * 0.1, 1.2),
    ] {
        let bits = scaled(height);
        assert!(bits <= whole + extra_bits, "{} takes {bits} bits, not {whole}", height(1.0));
    }
}

#[test]
fn a_few_heights_off_the_scale_cost_little() {
    let mut rng = Rng::with_seed(4);
    let mut heights = grid(TILE, |x, y| hills(&mut rng, x, y) as f32);
    let clean = bits_a_sample(&heights);
    heights.iter_mut().step_by(1000).for_each(|height| *height += rng.f32());
    heights[777] = f32::MIN;
    let bits = bits_a_sample(&heights);
    assert!(bits < clean + 0.15, "{bits}, not {clean}");
}

#[test]
fn level_ground_roofs_and_holes_cost_almost_nothing() {
    assert!(round_trip(TILE, &grid(TILE, |_, _| 0.3)).len() < 24);
    let roofs =
        bits_a_sample(&grid(TILE, |x, y| (((x + 0.3 * y) / 40.0).floor() * (y / 30.0).floor() % 7.0) as f32));
    assert!(roofs < 0.25, "{roofs}");
    let coast =
        bits_a_sample(&grid(TILE, |x, y| if x > 100.0 + 20.0 * (y / 9.0).sin() { f32::NAN } else { 5.0 }));
    assert!(coast < 0.08, "{coast}");
}

#[test]
fn repeated_rows_and_columns_cost_almost_nothing() {
    let noise = |x: f64, y: f64| Rng::with_seed((x * 1000.0 + y) as u64).u8(..).into();
    let enlarged = bits_a_sample(&grid(TILE, |x, y| noise((x * 0.7).floor(), (y / 2.0).floor())));
    assert!(enlarged < 0.36 * bits_a_sample(&grid(TILE, noise)), "{enlarged}");
}

#[test]
fn unevenly_spaced_heights_cost_about_what_their_ranks_do() {
    let curved = |curve: fn(f64) -> f64| {
        let mut rng = Rng::with_seed(7);
        bits_a_sample(&grid(TILE, |x, y| if x == y { f32::NAN } else { curve(hills(&mut rng, x, y)) as f32 }))
    };
    let (ranks, bits) = (curved(|steps| steps), curved(|steps| steps.powf(2.2) / 1e3 - 2000.0));
    assert!(bits < ranks + 0.3, "{bits}, not {ranks}");
}

fn town(rng: &mut Rng, x: f64, y: f64) -> f32 {
    let is_built = (x + 0.4 * y) % 14.0 < 8.0 && (y - 0.4 * x).rem_euclid(11.0) < 7.0;
    if is_built { 20.0 + f32::from(rng.u8(..4)) } else { 0.0 }
}

#[test]
fn the_ground_between_buildings_costs_what_holes_do() {
    let with_ground = |ground: f32| {
        let mut rng = Rng::with_seed(8);
        bits_a_sample(&grid(TILE, |x, y| {
            Some(town(&mut rng, x, y)).filter(|&roof| roof > 0.0).unwrap_or(ground)
        }))
    };
    assert!(with_ground(0.0) < with_ground(f32::NAN) + 0.01);
}

#[test]
fn a_run_comes_back() {
    let mut rng = Rng::with_seed(5);
    for len in [0, 1, 7, 8, 9, 3000] {
        let (numbers, mut coded) =
            (Vec::from_iter((0..len).map(|_| rng.u32(..) >> rng.u8(..32))), Vec::new());
        encode_run(Level::new(), &numbers, &mut coded);
        assert_eq!(decode_run(Level::new(), &mut Reader(&coded), len), Ok(numbers));
    }
}

#[test]
fn damaged_bytes_give_the_same_outcome_on_every_instruction_set() {
    let (mut rng, shape) = (Rng::with_seed(6), Shape::dense(40, 30));
    let sound = [
        round_trip(shape, &grid(shape, |x, y| (hills(&mut rng, x, y) + rng.f64() - 900.0) as f32)),
        round_trip(
            shape,
            &grid(shape, |x, y| if x + y > 50.0 { f32::NAN } else { (x / 9.0).floor() as f32 }),
        ),
        round_trip(
            shape,
            &grid(shape, |x, y| town(&mut Rng::with_seed((x / 2.0) as u64), (x / 2.0).floor(), y)),
        ),
        round_trip(
            shape,
            &grid(shape, |x, y| (hills(&mut rng, x, y) / 4.0).round().exp2().ln_1p().sqrt() as f32),
        ),
    ];
    let mut refused = 0;
    for case in 0..3000 {
        let mut bytes = sound[case % sound.len()].clone();
        let reach = bytes.len() >> rng.usize(..4);
        bytes[rng.usize(..reach)] = rng.u8(..);
        let outcome = |level| {
            let mut heights = vec![0.0_f32; 1200];
            let done = decode_heights(level, shape, &mut Reader(&bytes), &mut heights);
            done.map(|()| bytemuck::cast_vec::<f32, u32>(heights))
        };
        let outcomes = Vec::from_iter(levels().into_iter().map(outcome));
        assert!(outcomes.iter().all(|other| *other == outcomes[0]));
        refused += usize::from(outcomes[0].is_err());
    }
    assert!(refused > 2000, "{refused}");
}
