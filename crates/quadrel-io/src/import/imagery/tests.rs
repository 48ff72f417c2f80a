use quadrel::glam::{DAffine2, DVec3};
use quadrel::terrain::Placement;

use super::*;
use crate::crs::{Projection, System};
use crate::import::fixtures::{Folder, Tiff, Value, png};

/// 600 x 500 samples of 10 m in UTM zone 31.
fn frame() -> Frame {
    let grid_to_ground = DAffine2::from_cols_array(&[10.0, 0.0, 0.0, -10.0, 6e5, 5e6]);
    let crs = System::from_epsg(32631).crs;
    Frame::new(600, 500, Placement { grid_to_ground, crs, ..Placement::local(DVec2::ONE, 500) }).unwrap()
}

fn rgb(size: [u32; 2]) -> Tiff {
    Tiff {
        sample: Sample::U8,
        bands: 3,
        block: [64, 64],
        ..Tiff::new(size).with(262, Value::Shorts(vec![2]))
    }
}

/// Red grows eastward and green southward, each by 200 over the image.
fn ramps(size: [u32; 2]) -> impl Fn(u32, u32, u32) -> f64 {
    move |column, row, band| match band {
        2 => 50.0,
        _ => {
            (200.0 * (f64::from([column, row][band as usize]) + 0.5) / f64::from(size[band as usize])).round()
        }
    }
}

/// Checks pixels of every level against the share of the image, each way, at their place in the grid.
fn assert_ramps(drape: &ImageryFile, frame: &Frame, share: impl Fn(DVec2) -> DVec2) {
    let (mut nodes, mut seen) = (vec![NodeId::root(frame)], 0);
    let terrain = Rect::new(DVec2::ZERO, DVec2::new(frame.columns().into(), frame.rows().into()) - 1.0);
    while let Some(node) = nodes.pop() {
        let patch = drape.patch(node).unwrap();
        for at in (0..IMAGE_SIDE * IMAGE_SIDE).step_by(37) {
            let place = UVec2::new(at % IMAGE_SIDE, at / IMAGE_SIDE).as_dvec2() - 0.5;
            let grid = UVec2::from(node.origin()).as_dvec2() + place * f64::from(node.cells()) / 256.0;
            let (share, [red, green, blue, alpha]) =
                (share(grid), patch.as_ref().map_or(CLEAR, |patch| patch.pixels[at as usize]));
            let outward = (share - 0.5).abs().max_element();
            if terrain.contains(grid)
                && outward < 0.48
                && (patch.is_some() || place.cmplt(DVec2::splat(256.0)).all())
            {
                assert!(
                    DVec2::new(red.into(), green.into()).abs_diff_eq(share * 200.0, 1.6),
                    "{node:?} at {grid}"
                );
                assert_eq!((blue, alpha), (50, 255));
                seen += 1;
            }
            assert!(outward < 0.52 || alpha == 0, "{node:?} at {grid}");
        }
        if node.level > drape.finest_level() {
            nodes.extend(node.children());
        }
    }
    assert!(seen > 400);
}

#[test]
fn a_georeferenced_image_lands_in_its_place_at_every_level_in_any_budget() {
    let (folder, frame, size) = (Folder::new(), frame(), [801, 601]);
    let path = folder
        .write("a.tif", rgb(size).at([601_000.0, 4_999_000.0], 5.0).projected(32631).bytes(ramps(size)));
    for cache_bytes in [0, 1 << 26] {
        let drape = open(&path, &frame, None, cache_bytes).unwrap();
        assert_eq!(drape.finest_level(), 7);
        assert_ramps(&drape, &frame, |grid| (grid - 100.0) / DVec2::new(400.5, 300.5));
        assert!(drape.patch(NodeId { level: 8, column: 2, row: 0 }).unwrap().is_none());
    }
}

#[test]
fn an_image_in_another_system_is_reprojected() {
    let (folder, frame, size) = (Folder::new(), frame(), [500, 300]);
    let tiff = rgb(size).at([4.28, 45.135], 1e-4).keys(&[(1024, 2), (2048, 4326)]);
    let drape = open(folder.write("a.tif", tiff.bytes(ramps(size))), &frame, None, 1 << 26).unwrap();
    let [utm, degrees] =
        [32631, 4326].map(|code| Projection::new(&System::from_epsg(code).crs.unwrap()).unwrap());
    assert_ramps(&drape, &frame, |grid| {
        let place = utm.to(&degrees, frame.grid_to_file(DVec3::from((grid, 0.0))).truncate()).unwrap();
        (place - DVec2::new(4.28, 45.135)) / DVec2::new(0.05, -0.03)
    });
    assert!(drape.notes()[0].contains("from EPSG:4326 to EPSG:32631"));
}

#[test]
fn an_image_of_the_world_covers_a_small_terrain() {
    let (folder, frame) = (Folder::new(), frame());
    let tiff = rgb([360, 180]).at([-180.0, 90.0], 1.0).keys(&[(1024, 2), (2048, 4326)]);
    let drape = open(folder.write("a.tif", tiff.bytes(ramps([360, 180]))), &frame, None, 1 << 26).unwrap();
    assert_ramps(&drape, &frame, |_| DVec2::new(184.3 / 360.0, 44.9 / 180.0));
}

#[test]
fn a_plain_image_covers_the_whole_terrain_to_its_edges() {
    let (folder, frame, size) = (Folder::new(), frame(), [256, 128]);
    let bytes: Vec<u8> =
        (0..256 * 128 * 3).map(|at| ramps(size)(at / 3 % 256, at / 3 / 256, at % 3) as u8).collect();
    let drape =
        open(folder.write("a.png", png(size, png::ColorType::Rgb, &bytes)), &frame, None, 1 << 26).unwrap();
    assert_ramps(&drape, &frame, |grid| grid / DVec2::new(599.0, 499.0));
    assert_eq!(
        drape.patch(NodeId::root(&frame)).unwrap().unwrap().pixels[0][3],
        255,
        "the rim repeats the edge"
    );
}

#[test]
fn overviews_palettes_nodata_and_deep_samples_give_colours() {
    let (folder, frame) = (Folder::new(), frame());
    let colour = |bytes: Vec<u8>, level| {
        let drape = open(folder.write("a.tif", bytes), &frame, None, 1 << 26).unwrap();
        drape.patch(NodeId { level, column: 0, row: 0 }).unwrap().unwrap().pixels[20 * 258 + 20]
    };
    let overview = rgb([300, 250]).with(254, Value::Longs(vec![1]));
    let file = Tiff::file(&[(&rgb([600, 500]), &|_, _, _| 10.0), (&overview, &|_, _, _| 20.0)]);
    assert_eq!([8, 9, 10].map(|level| colour(file.clone(), level)[0]), [10, 20, 20]);

    let gray = Tiff { sample: Sample::U8, ..Tiff::new([4, 4]) };
    let palette =
        gray.clone().with(262, Value::Shorts(vec![3])).with(320, Value::Shorts(vec![0, 256, 0, 512, 0, 768]));
    assert_eq!(colour(palette.bytes(|_, _, _| 1.0), 10), [1, 2, 3, 255]);
    for (bits, photometric, shown) in [(1, 1, 255), (1, 0, 0), (4, 1, 34), (4, 0, 221), (8, 0, 221)] {
        let scan =
            gray.clone().with(258, Value::Shorts(vec![bits])).with(262, Value::Shorts(vec![photometric]));
        let stored = if bits == 1 { 255.0 } else { 0x22.into() };
        assert_eq!(colour(scan.bytes(|_, _, _| stored), 10), [shown, shown, shown, 255], "{bits} bits");
    }
    assert_eq!(colour(gray.nodata("9").bytes(|_, _, _| 9.0), 10), CLEAR);
    let deep = Tiff { sample: Sample::U16, ..rgb([4, 4]) };
    assert_eq!(colour(deep.bytes(|_, _, band| [4000.0, 2000.0, 0.0][band as usize]), 10), [255, 128, 0, 255]);
}

#[test]
fn an_image_that_cannot_be_placed_is_refused() {
    let folder = Folder::new();
    let elsewhere = rgb([4, 4]).at([1e5, 1e6], 1.0);
    for (tiff, words) in
        [(elsewhere.clone().projected(32631), "does not overlap"), (elsewhere.projected(9), "EPSG:9")]
    {
        let error =
            open(folder.write("a.tif", tiff.bytes(|_, _, _| 0.0)), &frame(), None, 1 << 20).err().unwrap();
        assert!(error.to_string().contains("a.tif") && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn an_image_on_an_unknown_datum_is_refused_until_its_system_is_named() {
    let (folder, frame, size) = (Folder::new(), frame(), [600, 500]);
    let path = folder.write("a.tif", rgb(size).at([599_995.0, 5_000_005.0], 10.0).bytes(ramps(size)));
    folder.write("a.prj", "+proj=utm +zone=31 +ellps=intl");
    let message = open(&path, &frame, None, 1 << 24).unwrap_err().to_string();
    assert!(message.contains("no known shift") && message.contains("--imagery-crs"), "{message}");
    let image = open(&path, &frame, Some(&System::from_epsg(32631)), 1 << 24).unwrap();
    assert_ramps(&image, &frame, |grid| (grid + 0.5) / DVec2::new(600.0, 500.0));
}

#[test]
fn pictures_in_memory_decode_to_colours_with_alpha() {
    let decode = |bytes: &[u8]| crate::import::image::decode(bytes, &|_| Ok(()));
    let image = decode(&png([2, 1], png::ColorType::GrayscaleAlpha, &[1, 2, 3, 4])).unwrap();
    assert_eq!(image.pixels, [[1, 1, 1, 2], [3, 3, 3, 4]]);
    assert_eq!(
        decode(&png([1, 1], png::ColorType::Rgb, &[1, 0, 2, 0, 3, 0])).unwrap().pixels,
        [[1, 2, 3, 255]]
    );
    assert!(decode(b"GIF89a").is_err());
}

#[test]
fn three_bands_are_colour_whatever_the_file_calls_them() {
    let tiff = Tiff { sample: Sample::U16, bands: 3, ..Tiff::new([8, 8]) };
    let folder = Folder::new();
    let path = folder.write("a.tif", tiff.bytes(|_, _, band| [5000.0, 1000.0, 0.0][band as usize]));
    let patch = open(&path, &frame(), None, 1 << 20).unwrap().patch(NodeId::root(&frame())).unwrap().unwrap();
    assert_eq!(patch.pixels[(20 * IMAGE_SIDE + 20) as usize], [255, 51, 0, 255]);
}

#[test]
fn an_image_of_the_world_covers_a_grid_that_counts_longitude_otherwise() {
    let placement = Placement {
        grid_to_ground: DAffine2::from_cols_array(&[1.0, 0.0, 0.0, -1.0, 0.0, 90.0]),
        ground_unit: quadrel::terrain::GroundUnit::Degree,
        ..Placement::local(DVec2::ONE, 181)
    };
    let (folder, frame, size) = (Folder::new(), Frame::new(361, 181, placement).unwrap(), [360, 180]);
    let path = folder.write("a.tif", rgb(size).at([-180.0, 90.0], 1.0).bytes(ramps(size)));
    let drape = open(&path, &frame, None, 1 << 24).unwrap();
    assert_ramps(&drape, &frame, |grid| match grid.x {
        0.0..=360.0 => grid.with_x((grid.x + 180.0) % 360.0) / DVec2::new(360.0, 180.0),
        _ => DVec2::splat(0.5),
    });
}
