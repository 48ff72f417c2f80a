use super::*;
use crate::Statistics;
use crate::import::raster::Sample;

#[test]
fn every_type_layout_and_compression_reads_alike() {
    use Sample::*;
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(2));
    for sample in [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64] {
        let lowest = if matches!(sample, U8 | U16 | U32 | U64) { 0.0 } else { -50.0 };
        for compression in [1, 5, 8, 32773, 50000].repeat(4) {
            let most = if matches!(sample, F32 | F64) { 3 } else { 2 };
            let tiff = Tiff {
                sample,
                compression,
                predictor: if matches!(compression, 1 | 32773) { 1 } else { rng.u16(1..=most) },
                bands: [1, 1, 2, 5][rng.usize(..4)],
                is_planar: rng.bool(),
                block: [[16, 16], [48, 32], [0, 1], [0, 7], [0, 1000]][rng.usize(..5)],
                big_endian: rng.bool(),
                big_tiff: rng.bool(),
                ..Tiff::new([37, 21]).nodata("7")
            };
            println!("{tiff:?}");
            let path =
                folder.write("a.tif", tiff.bytes(|column, row, band| hills(column + band, row) + lowest));
            let height =
                |column, row| Some(hills(column, row) + lowest).filter(|z| *z != 7.0).unwrap_or(f64::NAN);
            assert_heights(&opened(&path), tiff.size, height);
        }
    }
}

#[test]
fn wide_strips_read_alike_in_any_budget() {
    let folder = Folder::new();
    for (compression, rows) in [(1, 3), (8, 3), (5, 40)] {
        let tiff = Tiff { compression, block: [0, rows], ..Tiff::new([2500, 40]) };
        let path = folder.write("a.tif", hilly(&tiff));
        for cache_bytes in [0, 100_000, 1 << 20] {
            let heights = open(&[&path], &ReadOptions { cache_bytes, ..Default::default() }).unwrap();
            assert_heights(&heights, tiff.size, hills);
        }
    }
}

#[test]
fn narrow_windows_of_wide_plain_rows_read_alike() {
    let (folder, size) = (Folder::new(), [9000, 40]);
    let mut south_up = vec![1.0, 0.0, 0.0, 0.0, 0.0, 1.0];
    south_up.resize(16, 0.0);
    let tiff =
        Tiff { big_endian: true, sample: Sample::I16, ..Tiff::new(size).with(34264, Value::Reals(south_up)) };
    let heights = opened(&folder.write("a.tif", hilly(&tiff)));
    let (window, mut read) = (Window { column: 8100, row: 3, columns: 200, rows: 30 }, [0.0; 6000]);
    heights.read(window, &mut read).unwrap();
    assert!(
        (0..).zip(read).all(|(at, height)| f64::from(height) == hills(8100 + at % 200, 39 - 3 - at / 200))
    );
}

#[test]
fn lzw_reads_noise_and_long_runs() {
    let (folder, size) = (Folder::new(), [1000, 700]);
    let noise = |x: u32, y: u32| f64::from(fastrand::Rng::with_seed((x + 1000 * y).into()).u8(..));
    for height in [noise, |_, _| 0.0, |x, y| f64::from((x / 300 + y) % 3)] {
        let tiff = Tiff { compression: 5, sample: Sample::U8, block: [0, 700], ..Tiff::new(size) };
        assert_heights(&opened(&folder.write("a.tif", tiff.bytes(|x, y, _| height(x, y)))), size, height);
    }
}

#[test]
fn absent_tiles_are_holes_or_without_nodata_zero() {
    let folder = Folder::new();
    for compression in [1, 8] {
        let tiff = Tiff { compression, block: [16, 16], absent: vec![1], ..Tiff::new([32, 32]) };
        for (tiff, filling) in [(tiff.clone(), 0.0), (tiff.nodata("-9999"), f64::NAN)] {
            let heights = opened(&folder.write("a.tif", hilly(&tiff)));
            assert_heights(&heights, tiff.size, |x, y| if x >= 16 && y < 16 { filling } else { hills(x, y) });
            assert_eq!(
                heights.is_void(Window { column: 16, row: 0, columns: 16, rows: 16 }),
                filling.is_nan()
            );
        }
    }
}

#[test]
fn a_vast_empty_file_is_summed_up_at_once() {
    let side = Value::Longs(vec![1 << 24]);
    let tiff = Tiff { absent: vec![0], ..Tiff::new([2, 2]).nodata("0") };
    let tiff = tiff.with(256, side.clone()).with(257, side.clone()).with(278, side);
    let folder = Folder::new();
    let statistics = Statistics::of(&opened(&folder.write("a.tif", hilly(&tiff)))).unwrap();
    assert_eq!(statistics, Statistics { range: None, mean: None, holes: 1 << 48 });
}

#[test]
fn statistics_count_every_sample_once() {
    let folder = Folder::new();
    for block in [[0, 3], [48, 16], [0, 400]] {
        let tiff = Tiff { block, sample: Sample::U8, ..Tiff::new([701, 399]).nodata("0") };
        let statistics = Statistics::of(&opened(&folder.write("a.tif", hilly(&tiff)))).unwrap();
        let holes = grid(tiff.size).filter(|height| *height == 0.0).count() as u64;
        let mean = grid(tiff.size).sum::<f64>() / (701 * 399 - holes) as f64;
        assert_eq!(statistics, Statistics { range: Some([1.0, 100.0]), mean: Some(mean), holes });
    }
}

#[test]
fn nodata_is_found_however_it_is_spelled() {
    let folder = Folder::new();
    let cases = [
        ("nan", f64::NAN),
        ("-1.#QNAN", f64::NAN),
        ("-3.40282e+38", f32::MIN.into()),
        ("-1.7976931348623157e+308", f64::NEG_INFINITY),
        ("-9999.9 ", -9999.9),
        ("-9999,5", -9999.5),
    ];
    for (text, stored) in cases {
        let bytes =
            Tiff::new([3, 2]).nodata(text).bytes(|column, _, _| if column == 1 { stored } else { 5.0 });
        assert_heights(
            &opened(&folder.write("a.tif", bytes)),
            [3, 2],
            |x, _| if x == 1 { f64::NAN } else { 5.0 },
        );
    }
    // No unsigned sample is -9999, so zero stays a height.
    let tiff = Tiff { sample: Sample::U16, ..Tiff::new([3, 2]).nodata("-9999") };
    assert_heights(&opened(&folder.write("a.tif", hilly(&tiff))), [3, 2], hills);
}

#[test]
fn masks_and_alpha_make_holes() {
    let folder = Folder::new();
    let shown = |column: u32, row: u32, _| f64::from((column + row) % 3);
    let height = |column, row| if shown(column, row, 0) == 0.0 { f64::NAN } else { hills(column, row) };
    let mask = Tiff { sample: Sample::U8, ..Tiff::new([9, 7]).with(254, Value::Longs(vec![4])) };
    let masked = Tiff::file(&[(&Tiff::new([9, 7]), &|x, y, _| hills(x, y)), (&mask, &shown)]);
    assert_heights(&opened(&folder.write("a.tif", masked)), [9, 7], height);
    folder.write("b.tif.msk", mask.bytes(shown));
    assert_heights(&opened(&folder.write("b.tif", hilly(&Tiff::new([9, 7])))), [9, 7], height);
    let tiff = Tiff { bands: 2, ..Tiff::new([9, 7]).with(338, Value::Shorts(vec![2])) };
    let bytes = tiff.bytes(|x, y, band| if band == 0 { hills(x, y) } else { shown(x, y, 0) });
    assert_heights(&opened(&folder.write("a.tif", bytes)), [9, 7], height);
}

#[test]
fn scale_and_offset_come_from_either_tag_and_then_from_the_user() {
    let folder = Folder::new();
    let items = r#"<GDALMetadata><Item name="SCALE" sample="1" role="scale">9</Item>
        <Item name="SCALE" sample="0" role="scale">0.5</Item><Item name="OFFSET" sample="0" role="offset">100</Item>
        </GDALMetadata>"#;
    let plain = Tiff { sample: Sample::I16, ..Tiff::new([5, 4]) };
    let tied = plain.clone().with(33550, Value::Reals(vec![1.0, 1.0, 0.5]));
    let tied = tied.with(33922, Value::Reals(vec![0.0, 0.0, 20.0, 5e5, 4e6, 110.0]));
    let options = ReadOptions { z_scale: 2.0, z_offset: -1.0, nodata: Some(7.0), ..Default::default() };
    for tiff in
        [plain.with(42112, Value::Text(items.into())), tied.clone().keys(&[(3072, 32631), (4096, 5703)])]
    {
        let heights = open(&[folder.write("a.tif", hilly(&tiff))], &options).unwrap();
        assert_heights(
            &heights,
            [5, 4],
            |x, y| if hills(x, y) == 7.0 { f64::NAN } else { hills(x, y) + 199.0 },
        );
    }
    // Without a vertical system, writers leave anything in the third scale.
    assert_heights(&opened(&folder.write("a.tif", hilly(&tied))), [5, 4], hills);
}

#[test]
fn samples_sit_at_pixel_centres() {
    let folder = Folder::new();
    let tiff = Tiff::new([5, 6]).at([1000.0, 2000.0], 10.0);
    assert_place(&opened(&folder.write("area.tif", hilly(&tiff))), [1, 2], [1015.0, 1975.0]);
    let point = tiff.clone().keys(&[(1025, 2)]);
    assert_place(&opened(&folder.write("point.tif", hilly(&point))), [1, 2], [1010.0, 1980.0]);
    let tied_inside = tiff.with(33922, Value::Reals(vec![2.0, 1.0, 0.0, 1020.0, 1990.0, 0.0]));
    assert_place(&opened(&folder.write("tied.tif", hilly(&tied_inside))), [1, 2], [1015.0, 1975.0]);
    assert_place(&opened(&folder.write("none.tif", hilly(&Tiff::new([5, 6])))), [1, 2], [1.0, 3.0]);
}

#[test]
fn rotated_grids_stay_and_south_up_ones_are_flipped() {
    let folder = Folder::new();
    let transformed = |[a, b, c, d]: [f64; 4]| {
        let mut matrix = vec![a, b, 0.0, 100.0, c, d, 0.0, 200.0];
        matrix.resize(16, 0.0);
        opened(&folder.write("a.tif", hilly(&Tiff::new([5, 9]).with(34264, Value::Reals(matrix)))))
    };
    let rotated = transformed([8.0, 6.0, 6.0, -8.0]);
    assert_heights(&rotated, [5, 9], hills);
    assert_place(&rotated, [1, 0], [115.0, 205.0]);
    let south_up = transformed([10.0, 0.0, 0.0, 10.0]);
    assert_heights(&south_up, [5, 9], |column, row| hills(column, 8 - row));
    assert_place(&south_up, [0, 0], [105.0, 285.0]);
}

#[test]
fn what_is_unsupported_or_impossible_is_named() {
    let folder = Folder::new();
    let cases = [
        (259, 34712, "JPEG 2000"),
        (339, 6, "complex"),
        (262, 5, "CMYK"),
        (256, 1 << 30, "it claims"),
        (257, 1 << 20, "need 262144 blocks"),
        (256, 1 << 20, "its pixels take"),
    ];
    for (tag, value, words) in cases {
        let path = folder.write("a.tif", hilly(&Tiff::new([5, 4]).with(tag, Value::Longs(vec![value]))));
        let message = refusal(&path, &ReadOptions::default());
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_file_cut_at_any_length_is_refused() {
    let folder = Folder::new();
    let bytes = hilly(&Tiff { compression: 8, ..Tiff::new([9, 9]).at([0.0, 0.0], 2.0) });
    for len in 0..bytes.len() {
        refusal(&folder.write("cut.tif", &bytes[..len]), &ReadOptions::default());
    }
}

#[test]
fn a_damaged_deflate_block_never_gives_a_wrong_height() {
    let folder = Folder::new();
    let tiff = Tiff { compression: 8, block: [16, 16], sample: Sample::U8, ..Tiff::new([10, 10]) };
    let (bytes, right) = (hilly(&tiff), grid(tiff.size).map(|height| height as f32).collect::<Vec<_>>());
    for at in 8..150 {
        let mut damaged = bytes.clone();
        damaged[at] ^= 4;
        let heights = read(&[folder.write("a.tif", damaged)], &ReadOptions::default());
        assert!(heights.ok().is_none_or(|heights| heights.heights() == right), "byte {at}");
    }
}
