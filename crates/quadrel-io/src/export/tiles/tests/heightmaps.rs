use super::super::HeightmapFormat;
use super::*;

#[test]
fn tiles_hold_every_sample_on_one_scale() {
    let site = Site::edited([300, 257], 2263, [987_000.0, 210_000.0], 30.0, with_holes);
    for encoding in [HeightmapFormat::Png, HeightmapFormat::Raw] {
        let options = TileOptions { fill_m: Some(-7.0), ..Default::default() };
        let (folder, report) =
            site.export(TileFormat::Heightmaps { samples: 129, encoding }, &options).unwrap();
        let index = read_json(&folder.path().join("heightmaps.json"));
        let [low_m, step_m] = ["low_m", "step_m"].map(|key| index[key].as_f64().unwrap());
        let (unreal_scale, unreal_z) =
            (numbers(&index["unreal"]["scale"]), index["unreal"]["location_z"].as_f64().unwrap());
        assert_eq!(report.tiles, 6);
        for (x, y) in (0..3).flat_map(|x| [(x, 0), (x, 1)]) {
            let name = index["files"]
                .as_str()
                .unwrap()
                .replace("{x}", &x.to_string())
                .replace("{y}", &y.to_string());
            let mut bytes = fs::read(folder.path().join(name)).unwrap();
            if encoding == HeightmapFormat::Png {
                let mut reader = png::Decoder::new(std::io::Cursor::new(bytes.clone())).read_info().unwrap();
                bytes.resize(reader.output_buffer_size().unwrap(), 0);
                reader.next_frame(&mut bytes).unwrap();
                bytes.chunks_mut(2).for_each(<[u8]>::reverse);
            }
            assert_eq!(bytes.len(), 2 * 129 * 129);
            for (at, &value) in bytes.as_chunks().0.iter().enumerate() {
                let (column, row, value) =
                    (128 * x + at % 129, 128 * y + at / 129, f64::from(u16::from_le_bytes(value)));
                let height = if column < 300 { site.map.heights()[row * 300 + column] } else { f32::NAN };
                let wanted = if height.is_nan() { -7.0 } else { f64::from(height) * 0.3048 };
                assert!((low_m + value * step_m - wanted).abs() <= report.error_m + 1e-9);
                let in_unreal = (unreal_z + (value - 32768.0) / 128.0 * unreal_scale[2]) / 100.0;
                assert!((in_unreal - wanted).abs() <= report.error_m + 1e-9);
            }
        }
    }
}
