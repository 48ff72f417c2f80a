//! Seeded mutations of good files must be read or refused, and never cause a panic or a hang.

use super::formats::{ASCII, XYZ, srtm, zipped};
use super::*;
use crate::crs::tests::{ARC_INFO, ESRI_FEET, WKT2_LAMBERT};
use crate::import::raster::Sample;

fn mutate(bytes: &mut Vec<u8>, rng: &mut fastrand::Rng) {
    const WORDS: &[&[u8]] =
        &[b"-1", b"1e308", b"nan", b"0", b"99999999999", b"\"", b",", b"[", b"\n", b"1e-320"];
    let at = rng.usize(..bytes.len());
    match rng.u8(..12) {
        0 => bytes.truncate(at + 1),
        1 | 2 => drop(bytes.splice(at..at, WORDS[rng.usize(..WORDS.len())].iter().copied())),
        3 if at > 0 => drop(bytes.drain(at..bytes.len().min(at + rng.usize(..9)))),
        4 | 5 => bytes[at..].iter_mut().take(rng.usize(1..9)).for_each(|byte| *byte = 255),
        6 | 7 => bytes[at] = rng.u8(..20),
        8 => bytes[at] ^= 1 << rng.u8(..8),
        _ => bytes[at] = rng.u8(..),
    }
}

/// `FUZZ_ROUNDS` asks for a longer run.
#[test]
fn mutated_files_never_panic() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let placed = || Tiff::new([5, 4]).at([5e5, 4e6], 2.0).nodata("7");
    let tiffs = [
        placed().keys(&[(1024, 1), (1025, 2), (3072, 2263), (3076, 9003), (4096, 6360)]),
        Tiff {
            compression: 5,
            predictor: 3,
            big_tiff: true,
            ..placed().keys(&[(2050, 6326), (3074, 16031), (3075, 8)])
        },
        Tiff {
            compression: 32773,
            sample: Sample::U8,
            bands: 3,
            is_planar: true,
            ..placed().with(262, Value::Shorts(vec![2]))
        },
        Tiff {
            compression: 50000,
            predictor: 2,
            block: [16, 16],
            bands: 2,
            ..placed().with(338, Value::Shorts(vec![2]))
        },
        Tiff { sample: Sample::U16, big_endian: true, ..placed().with(258, Value::Shorts(vec![12])) },
    ];
    let auxiliary = r#"<PAMDataset><GeoTransform>1,2,0,3,0,-2</GeoTransform><PAMRasterBand band="1"><Scale>2</Scale>
        </PAMRasterBand></PAMDataset>"#;
    // The file that is mutated, the one that is opened, and the former's bytes.
    let mut specimens: Vec<(&str, &str, Vec<u8>)> = vec![
        ("a.asc", "a.asc", ASCII.into()),
        ("a.xyz", "a.xyz", format!("x y z\n{XYZ}").into()),
        ("a.zip", "a.zip", zipped(&[("N01E001.hgt", &srtm(5))])),
        ("a.png", "a.png", png([3, 2], png::ColorType::Grayscale, &[9; 12])),
        (
            "b.hdr",
            "b.bil",
            "nrows 5\nncols 5\nnbits 16\nulxmap 3\nulymap 9\nxdim 2\nydim 3\ntotalrowbytes 10\nskipbytes 0"
                .into(),
        ),
        ("b.wld", "b.r16", "2\n0\n0\n-2\n500000\n4000000\n".into()),
        ("b.r16.aux.xml", "b.r16", auxiliary.into()),
    ];
    specimens.extend([ESRI_FEET, WKT2_LAMBERT, ARC_INFO].map(|text| ("b.prj", "b.r16", text.into())));
    specimens.extend(tiffs.iter().map(|tiff| ("a.tif", "a.tif", hilly(tiff))));
    for (seed, (name, main, bytes)) in (0..).zip(specimens) {
        let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(seed));
        let main = folder.write(main, srtm(5));
        let neighbour = folder.write("neighbour.tif", hilly(&placed()));
        folder.write(name, &bytes);
        assert!(read(&[&main], &ReadOptions::default()).is_ok(), "specimen {seed} is good");
        let options = ReadOptions { crs: "local".parse().ok(), z_unit_m: Some(1.0), ..Default::default() };
        for _ in 0..rounds {
            let mut bytes = bytes.clone();
            (0..rng.u8(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
            folder.write(name, &bytes);
            for heights in [open(&[&main], &ReadOptions::default()), open(&[&main, &neighbour], &options)]
                .iter()
                .flatten()
            {
                let whole = Window::whole(heights.frame());
                let window = Window { columns: whole.columns.min(40), rows: whole.rows.min(40), ..whole };
                let mut read = vec![0.0; window.samples() as usize];
                assert!(
                    heights.read(window, &mut read).is_err()
                        || read.iter().all(|height| !height.is_infinite())
                );
            }
        }
    }
}
