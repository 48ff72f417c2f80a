//! A grid of 16-bit heightmaps on one scale, for the terrain systems of game engines.

use std::path::Path;

use quadrel::glam::UVec2;
use quadrel::terrain::{TILE_CELLS, TileId};
use serde_json::json;

use super::TileReport;
use super::job::Job;
use crate::error::InFile;
use crate::{Error, Result};

const INDEX: &str = "heightmaps.json";
const TOP: f64 = u16::MAX as f64;
/// Unreal's landscapes have 128 values to a unit of their Z scale, and their zero at this value.
const UNREAL_VALUES_A_UNIT: f64 = 128.0;
const UNREAL_ZERO: f64 = 32768.0;

/// The kind of file that holds a 16-bit heightmap. Rows run from north to south.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeightmapFormat {
    /// Gray PNG.
    Png,
    /// Little-endian values without a header, named `.r16`.
    Raw,
}

/// A value stands for `low_m + value * step_m`.
#[derive(Clone, Copy)]
struct Scale {
    low_m: f64,
    step_m: f64,
    fill_m: f64,
}

pub(super) fn write(job: &Job, samples: u32, encoding: HeightmapFormat) -> Result<TileReport> {
    let tile_bytes = 6 * (samples as usize).pow(2);
    if tile_bytes > job.options.memory_bytes {
        return Err(Error::invalid(format!(
            "a tile of {samples} samples a side needs more memory: raise --memory"
        )));
    }
    let (frame, bounds) = (job.frame(), job.terrain.bounds());
    let [low_m, high_m] = [bounds.min.z, bounds.max.z].map(|height| height * frame.scene_unit_m());
    let fill_m = job.options.fill_m.unwrap_or(low_m);
    // Engines refuse a scale of zero, which level ground would have.
    let (low_m, range_m) = (low_m.min(fill_m), (high_m.max(fill_m) - low_m.min(fill_m)).max(1.0));
    let scale = Scale { low_m, step_m: range_m / TOP, fill_m };
    let error_m = job.stored_m + scale.step_m / 2.0;
    if job.options.max_error_m.is_some_and(|max_error_m| error_m > max_error_m) {
        return Err(Error::invalid(format!(
            "16 bits keep these heights only to {error_m:.4} m: raise --max-error"
        )));
    }

    let counts = (frame.area().max / f64::from(samples - 1)).ceil().as_uvec2();
    let tiles: Vec<_> = (0..counts.y).flat_map(|y| (0..counts.x).map(move |x| UVec2::new(x, y))).collect();
    let extension = if encoding == HeightmapFormat::Png { "png" } else { "r16" };
    let filled = job.each(&tiles, tile_bytes, [0.0, 1.0], |&tile| {
        let (values, has_fill) = read(job, tile * (samples - 1), samples, scale)?;
        let name = format!("height_x{}_y{}.{extension}", tile.x, tile.y);
        let name = Path::new(&name);
        match encoding {
            HeightmapFormat::Png => job.folder.write(name, &png(values, samples).in_file(name)?)?,
            HeightmapFormat::Raw => job.folder.write(name, bytemuck::cast_slice(&values))?,
        }
        Ok(has_fill)
    })?;

    let cell_m = frame.cell_size_m();
    let size_m = cell_m * f64::from(samples - 1);
    let unreal = (cell_m.extend(scale.step_m * UNREAL_VALUES_A_UNIT)) * 100.0;
    let unreal_z = (low_m + UNREAL_ZERO * scale.step_m) * 100.0;
    let index = json!({
        "files": format!("height_x{{x}}_y{{y}}.{extension}"),
        "columns": counts.x,
        "rows": counts.y,
        "samples": samples,
        "cell_size_m": cell_m.to_array(),
        "low_m": low_m,
        "step_m": scale.step_m,
        "fill_m": fill_m,
        "crs": frame.placement().crs.as_ref().map(|crs| &crs.name),
        "north_west": frame.placement().grid_to_ground.translation.to_array(),
        "column_step": frame.placement().grid_to_ground.matrix2.x_axis.to_array(),
        "row_step": frame.placement().grid_to_ground.matrix2.y_axis.to_array(),
        "unity": { "width": size_m.x, "height": range_m, "length": size_m.y, "position_y": low_m },
        "unreal": { "scale": unreal.to_array(), "location_z": unreal_z },
    });
    job.write_json(Path::new(INDEX), &index)?;
    let mut notes = vec![
        format!("a value v is a height of {low_m:.4} + v x {:.9} m", scale.step_m),
        match (samples - 1).is_power_of_two() && (33..=4097).contains(&samples) {
            true => format!(
                "Unity: resolution {samples}, width {:.3}, height {range_m:.4}, length {:.3}, position y {low_m:.4}, flipped vertically",
                size_m.x, size_m.y
            ),
            false => "Unity takes only a --tile-size of 2^n + 1, from 33 to 4097".into(),
        },
        format!("Unreal: scale {:.4}, {:.4}, {:.5}, location z {unreal_z:.2}", unreal.x, unreal.y, unreal.z),
    ];
    if filled.contains(&true) {
        notes.push(format!("holes, and what lies beyond the data, are at {fill_m:.4} m (see --fill)"));
    }
    Ok(TileReport { index: INDEX.into(), tiles: tiles.len(), levels: 1, bytes: 0, error_m, notes })
}

/// A square of values from its north-west sample, and whether any is fill.
fn read(job: &Job, first: UVec2, samples: u32, scale: Scale) -> Result<(Vec<u16>, bool)> {
    let (unit_m, per_metre) = (job.height_unit_m(), scale.step_m.recip());
    let value = |height_m: f64| ((height_m - scale.low_m) * per_metre + 0.5) as u16;
    let mut values = vec![value(scale.fill_m); (samples as usize).pow(2)];
    let last = (first + samples - 1).min(job.frame().area().max.as_uvec2());
    let (from, to) = (first / TILE_CELLS, (last - 1) / TILE_CELLS);
    let mut has_fill = last != first + samples - 1;
    for place in (from.y..=to.y).flat_map(|y| (from.x..=to.x).map(move |x| UVec2::new(x, y))) {
        let Some(tile) = job.terrain.tile(TileId { column: place.x, row: place.y })? else {
            has_fill = true;
            continue;
        };
        let origin = place * TILE_CELLS;
        let (start, end) = (first.max(origin), last.min(origin + TILE_CELLS));
        for row in start.y..=end.y {
            let line = &tile.heights()[(row - origin.y) as usize]
                [(start.x - origin.x) as usize..=(end.x - origin.x) as usize];
            let out = &mut values[((row - first.y) * samples + start.x - first.x) as usize..];
            for (out, &height) in out.iter_mut().zip(line) {
                has_fill |= height.is_nan();
                *out = value(if height.is_nan() { scale.fill_m } else { f64::from(height) * unit_m });
            }
        }
    }
    Ok((values, has_fill))
}

fn png(mut values: Vec<u16>, samples: u32) -> Result<Vec<u8>, png::EncodingError> {
    values.iter_mut().for_each(|value| *value = value.to_be());
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, samples, samples);
    encoder.set_color(png::ColorType::Grayscale);
    encoder.set_depth(png::BitDepth::Sixteen);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(bytemuck::cast_slice(&values))?;
    writer.finish()?;
    Ok(bytes)
}
