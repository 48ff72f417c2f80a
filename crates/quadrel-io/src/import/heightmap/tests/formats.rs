use std::io::{Cursor, Write};

use png::ColorType;

use super::super::{ByteOrder, Decimal, Encoding};
use super::*;

pub fn srtm(side: u32) -> Vec<u8> {
    grid([side; 2])
        .flat_map(|height| if height == 7.0 { i16::MIN } else { height as i16 }.to_be_bytes())
        .collect()
}

pub fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn holed(column: u32, row: u32) -> f64 {
    if hills(column, row) == 7.0 { f64::NAN } else { hills(column, row) }
}

#[test]
fn an_srtm_tile_takes_its_place_from_its_name_zipped_or_not() {
    let (folder, tile) = (Folder::new(), srtm(11));
    let archive =
        zipped(&[("__MACOSX/._S03W072.hgt", b"junk"), ("tiles/S03W072.hgt", &tile), ("S03W072.num", b"1")]);
    for path in [folder.write("s03w072.SRTMGL1.HGT", &tile), folder.write("download.zip", archive)] {
        let heights = opened(&path);
        assert_heights(&heights, [11, 11], holed);
        assert_place(&heights, [0, 0], [-72.0, -2.0]);
        assert_place(&heights, [10, 10], [-71.0, -3.0]);
        assert!(heights.notes().is_empty());
    }
    assert!(refusal(&folder.write("N00E000.hgt", &tile[2..]), &ReadOptions::default()).contains("cut"));
    let two = folder.write("two.zip", zipped(&[("N00E000.hgt", &tile), ("N00E001.hgt", &tile)]));
    assert!(refusal(&two, &ReadOptions::default()).contains("unpack"));
}

#[test]
fn raw_files_are_square_or_ask_for_their_size() {
    let folder = Folder::new();
    let words = |size| grid(size).flat_map(|height| (height as u16).to_le_bytes()).collect::<Vec<_>>();
    assert_heights(&opened(&folder.write("a.raw", words([9, 9]))), [9, 9], hills);
    let path = folder.write("oblong.r16", words([9, 5]));
    assert!(refusal(&path, &ReadOptions::default()).contains("--raw-size"));
    let sized = |size| ReadOptions { raw_size: Some(size), ..Default::default() };
    assert!(refusal(&path, &sized([9, 4])).contains("--raw-size"));
    assert_heights(&open(&[&path], &sized([9, 5])).unwrap(), [9, 5], hills);

    let floats: Vec<u8> = grid([6, 6]).flat_map(|height| (height as f32).to_be_bytes()).collect();
    let big = ReadOptions { byte_order: Some(ByteOrder::Big), ..Default::default() };
    assert_heights(&open(&[folder.write("a.r32", &floats)], &big).unwrap(), [6, 6], hills);
    assert!(refusal(&folder.write("either.raw", &floats), &big).contains("6 x 6 floats or 12 x 12 bytes"));
}

#[test]
fn a_raw_file_is_big_endian_only_if_little_endian_is_noise() {
    let (folder, size) = (Folder::new(), [200, 200]);
    let slope = |x: u32, y: u32| 9000 + x * 91 + y * 37 + hills(x, y) as u32;
    let all = || (0..200 * 200).map(|at| slope(at % 200, at / 200));
    let files: [(_, Vec<u8>); 4] = [
        ("a.r16", all().flat_map(|height| (height as u16).to_le_bytes()).collect()),
        ("b.r16", all().flat_map(|height| (height as u16).to_be_bytes()).collect()),
        ("a.r32", all().flat_map(|height| (height as f32).to_le_bytes()).collect()),
        ("b.r32", all().flat_map(|height| (height as f32).to_be_bytes()).collect()),
    ];
    for (name, bytes) in files {
        assert_heights(&opened(&folder.write(name, bytes)), size, |x, y| slope(x, y).into());
    }
    // Small whole floats are no rougher with their bytes swapped, but next to zero.
    for to_bytes in [f32::to_le_bytes, f32::to_be_bytes] {
        let plain = |x: u32, y: u32| 32.0 + hills(x, y) % 9.0;
        let bytes: Vec<u8> =
            (0..200 * 200).flat_map(|at| to_bytes(plain(at % 200, at / 200) as f32)).collect();
        assert_heights(&opened(&folder.write("c.r32", bytes)), size, plain);
        // Scattered buildings on level ground are as rough as noise.
        let built = |x: u32, y: u32| {
            if (x * 7 + y).is_multiple_of(6) { f64::from((x * y % 97) as f32 / 97.0) } else { 0.0 }
        };
        let bytes: Vec<u8> =
            (0..200 * 200).flat_map(|at| to_bytes(built(at % 200, at / 200) as f32)).collect();
        assert_heights(&opened(&folder.write("d.r32", bytes)), size, built);
    }
    // Eight bits made into sixteen are smooth either way.
    let widened: Vec<u8> = all().flat_map(|height| (height as u16 & 0xFF00).to_le_bytes()).collect();
    assert_heights(&opened(&folder.write("c.r16", widened)), size, |x, y| (slope(x, y) & 0xFF00).into());
}

#[test]
fn a_comma_before_three_digits_is_read_as_the_file_shows_or_else_refused() {
    let folder = Folder::new();
    let (point, comma) = (Some(Decimal::Point), Some(Decimal::Comma));
    for ([first, second], decimal, wanted) in [
        (["1,234", "987"], None, None),
        (["1,234", "987.5"], None, None),
        (["1.234", "987,5"], None, None),
        (["1,234", "987"], point, Some(1234.0)),
        (["1,234", "987"], comma, Some(1.234)),
        (["1.234", "987,5"], comma, Some(1234.0)),
        (["1,234", "0,987"], None, Some(1.234)),
        (["1,234", "312,456"], None, Some(1.234)),
        (["1,234", "312,456"], point, Some(1234.0)),
        (["1,234", "-99,999"], point, Some(1234.0)),
        (["1,234", "-99,999"], None, None),
        (["1.234", "987"], None, Some(1.234)),
        (["1.234", "987.5"], comma, Some(1.234)),
        (["1,234.5", "987"], None, Some(1234.5)),
    ] {
        let xyz = format!("0;1;{first}\n1;1;{second}\n0;0;1\n1;0;1\n");
        let ascii =
            format!("ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n{first} {second}\n1 1\n");
        for text in [xyz, ascii] {
            let map = read(&[folder.write("a.txt", &text)], &ReadOptions { decimal, ..Default::default() });
            assert_eq!(map.as_ref().ok().map(|map| map.heights()[0]), wanted, "{text}");
            assert!(
                map.err().is_none_or(|message| message.contains("could be 1.234 or 1234: give --decimal"))
            );
        }
    }
}

#[test]
fn esri_binary_grids_follow_their_header() {
    let folder = Folder::new();
    let header =
        "BYTEORDER M\nNROWS 5\nNCOLS 5\nNBITS 16\nNODATA -32768\nULXMAP 300\nULYMAP 900\nXDIM 2\nYDIM 3\n";
    let side = folder.write("a.HDR", header);
    let heights = opened(&folder.write("a.bil", srtm(5)));
    assert_heights(&heights, [5, 5], holed);
    assert_place(&heights, [1, 1], [302.0, 897.0]);
    assert!(heights.files().iter().any(|file| file.canonicalize().unwrap() == side.canonicalize().unwrap()));
}

#[test]
fn png_heights_are_the_stored_values_in_any_budget() {
    let folder = Folder::new();
    let size = [1100, 70];
    let words: Vec<u8> = grid(size).flat_map(|height| (height as u16 * 600).to_be_bytes()).collect();
    let path = folder.write("a.png", png(size, ColorType::Grayscale, &words));
    for cache_bytes in [1000, 1 << 20] {
        let heights = open(&[&path], &ReadOptions { cache_bytes, ..Default::default() }).unwrap();
        assert_heights(&heights, size, |column, row| hills(column, row) * 600.0);
    }
    let gray =
        grid([9, 4]).flat_map(|height| [height as u8, height as u8, height as u8, u8::from(height != 7.0)]);
    let path = folder.write("gray.png", png([9, 4], ColorType::Rgba, &gray.collect::<Vec<_>>()));
    assert_heights(&opened(&path), [9, 4], holed);
}

#[test]
fn a_colour_picture_needs_its_encoding() {
    let folder = Folder::new();
    let path = folder.write("colour.png", png([2, 2], ColorType::Rgb, &[1, 137, 128].repeat(4)));
    assert!(refusal(&path, &ReadOptions::default()).contains("--encoding"));
    for (encoding, height) in
        [(Encoding::TerrainRgb, 73.6), (Encoding::Terrarium, -32374.5), (Encoding::Gray, 1.0)]
    {
        let options = ReadOptions { encoding: Some(encoding), ..Default::default() };
        assert_heights(&open(&[&path], &options).unwrap(), [2, 2], |_, _| height);
    }
}

#[test]
fn side_files_place_a_picture() {
    let folder = Folder::new();
    let path = folder.write("a.png", png([3, 2], ColorType::Grayscale, &[0, 7, 14, 13, 21, 29]));
    folder.write("a.pgw", "\u{feff}2,5\r\n0\r\n0\r\n-2,5\r\n500001\r\n4000002\r\n\r\n");
    folder.write("a.prj", "EPSG:32631");
    let heights = opened(&path);
    assert_place(&heights, [2, 1], [500_006.0, 3_999_999.5]);
    assert_eq!(heights.frame().placement().crs.as_ref().unwrap().name, "EPSG:32631");
    assert_eq!(heights.files().len(), 3);

    folder.write(
        "a.png.aux.xml",
        r#"<PAMDataset><GeoTransform> 1e3, 10, 0, 2e3, 0, -10</GeoTransform><PAMRasterBand band="1">
        <NoDataValue>7.0E+00</NoDataValue><Scale>2</Scale></PAMRasterBand></PAMDataset>"#,
    );
    assert_place(&opened(&path), [0, 0], [1005.0, 1995.0]);
    assert_heights(&opened(&path), [3, 2], |column, row| 2.0 * holed(column, row));
    folder.write("a.prj", "no such thing");
    assert!(refusal(&path, &ReadOptions::default()).contains("a.prj"));
}

#[cfg(feature = "exr")]
#[test]
fn exr_reads_in_lines_and_tiles() {
    use exr::prelude::{Encoding, Image, SpecificChannels, Vec2, WritableImage, f16};
    let folder = Folder::new();
    for encoding in [
        Encoding::UNCOMPRESSED,
        Encoding::FAST_LOSSLESS,
        Encoding::SMALL_LOSSLESS,
        Encoding::SMALL_FAST_LOSSLESS,
    ] {
        let pixel = |Vec2(x, y): Vec2<usize>| (f16::from_f64(hills(x as u32, y as u32)), 1_f32, 2_u32);
        let mut bytes = Cursor::new(Vec::new());
        let image = Image::from_encoded_channels((70, 90), encoding, SpecificChannels::rgb(pixel));
        image.write().non_parallel().to_buffered(&mut bytes).unwrap();
        assert_heights(&opened(&folder.write("a.exr", bytes.into_inner())), [70, 90], hills);
    }
}

pub const ASCII: &str =
    "ncols 3\nnrows 2\nxllcorner 100.5\nyllcorner 200\ncellsize 2\nNODATA_value -1\n1.5 2 3\n4 -1 6.25\n";
pub const XYZ: &str = "101.5 203 1.5\n103.5 203 2\n105.5 203 3\n101.5 201 4\n105.5 201 6.25\n";

#[test]
fn text_grids_read_the_same_however_they_were_saved() {
    let folder = Folder::new();
    let utf16 =
        |text: &str| [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let mut files: Vec<Vec<u8>> = Vec::new();
    for text in [ASCII, XYZ] {
        let variants = [
            format!("\u{feff}{}\r\n\u{1a}", text.replace('\n', "\r\n")),
            text.trim().replace('\n', "\r"),
            format!("Survey of 2020\n# a remark\n\n{}", text.replace('\n', "  \n\n  ")),
            text.replace(' ', "\t").replace('.', ","),
            text.replace('.', ",").replace(' ', ";"),
            text.replace('.', ","),
            text.replace(' ', ",").replace('\n', ",,\n"),
            text.replace(' ', ", ").to_uppercase(),
        ];
        files.extend(variants.map(String::into_bytes).into_iter().chain([utf16(text)]));
    }
    let others = [
        ASCII.replace("xllcorner 100.5", "xllcenter 101.5").replace("yllcorner 200", "yllcenter 201"),
        ASCII.replace("cellsize 2", "dx 2\ndy 2").replace("3\n4 ", "\n3 4\n"),
        ASCII.replace("NODATA_value -1\n", "").replace("-1", "-9999"),
        ASCII.replace("-1", "nan"),
        ASCII.replace("2 3\n", &format!("2{}3 ", " ".repeat(600_000))),
        XYZ.lines().rev().collect::<Vec<_>>().join("\n"),
        format!("{XYZ}103.5 201 -9999"),
        format!("{XYZ}Total 1011 16.75"),
        format!("id x y z\n{}\nTotal 519.5 1011 16.75", XYZ.lines().map(|line| format!("a {line}")).collect::<Vec<_>>().join("\n")),
        "# y x z\n203 101.5 1.5\n203 103.5 2\n203 105.5 3\n201 101.5 4\n201 105.5 6.25".into(),
        "id,\"Height (m)\",Northing,Easting\na,\"1,5\",203,101.5\nb,4,201,101.5\nc,2,203,103.5\nd,,201,103.5\n\
         e,3,203,105.5\nf,6.25,201,105.5"
            .into(),
    ];
    for bytes in files.into_iter().chain(others.map(String::into_bytes)) {
        println!("{:.200}", String::from_utf8_lossy(&bytes));
        let heights = opened(&folder.write("a.txt", bytes));
        assert_heights(&heights, [3, 2], |x, y| {
            [[1.5, 2.0, 3.0], [4.0, f64::NAN, 6.25]][y as usize][x as usize]
        });
        assert_place(&heights, [2, 1], [105.5, 201.0]);
    }
}

#[test]
fn rounded_degrees_still_form_a_grid_in_any_order_and_budget() {
    let (folder, size) = (Folder::new(), [1100, 5]);
    let line = |at: u32| {
        let (column, row) = (at % size[0], at / size[0]);
        format!(
            "{:.6} {:.6} {}\n",
            8.0 + f64::from(column) / 3600.0,
            47.0 - f64::from(row) / 3600.0,
            hills(column, row)
        )
    };
    let mut lines: Vec<String> = (0..size[0] * size[1]).map(line).collect();
    fastrand::Rng::with_seed(3).shuffle(&mut lines);
    let path = folder.write("a.xyz", lines.concat());
    for cache_bytes in [0, 1 << 20] {
        assert_heights(
            &open(&[&path], &ReadOptions { cache_bytes, ..Default::default() }).unwrap(),
            size,
            hills,
        );
    }
}

#[test]
fn faults_in_text_are_named_with_their_line() {
    let folder = Folder::new();
    let mut rng = fastrand::Rng::with_seed(4);
    let cloud: String =
        (0..200).map(|_| format!("{:.2} {:.2} 1\n", rng.f64() * 9.0, rng.f64() * 9.0)).collect();
    let cases = [
        (ASCII.replace("6.25", "6.2x").replace('\n', "\r\n"), "line 8: \"6.2x\""),
        (ASCII.replace(" 6.25", ""), "after 5 of its 3 x 2"),
        (format!("{ASCII}7"), "line 9: there are more"),
        (ASCII.replace("cellsize 2\n", ""), "no cellsize"),
        (ASCII.replace("ncols 3", "ncols 900000"), "cannot hold"),
        (XYZ.replace("201 4", "201"), "line 4"),
        (XYZ.replace("203 1.5", "203 one"), "line 1: \"one\""),
        (XYZ.replace("101.5 203", "#DIV/0! 203"), "line 1: \"#DIV/0!\""),
        ("x,y,z\nca. 1,2,3\n2,2,3\n1,3,3\n2,3,3".into(), "line 2: \"ca. 1\""),
        (cloud, "regular grid"),
        ("just words\n".into(), "neither"),
    ];
    for (text, words) in cases {
        let message = refusal(&folder.write("bad.txt", text), &ReadOptions::default());
        assert!(message.contains(words), "{message}");
    }
}
