//! A terrain as a folder of tiles.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use quadrel_io::export::{Folder, Geoid, HeightmapFormat, TileFormat, TileOptions, TileReport, write_tiles};
use serde_json::json;

use super::terrain::IMAGERY_SHARE;
use super::{Args, rounded_up};
use crate::input::Opened;
use crate::progress::Progress;
use crate::{Usage, note};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Cesium's terrain
    QuantizedMesh,
    /// A 3D Tiles 1.1 tileset
    #[value(name = "3d-tiles")]
    Tiles3d,
    /// A grid of .glb meshes with levels of detail
    Chunks,
    /// A grid of 16-bit PNG heightmaps
    Png16,
    /// A grid of raw 16-bit heightmaps
    R16,
}

#[derive(clap::Args)]
pub struct TileArgs {
    /// Write a folder of tiles. --max-error is then in metres, and at most a tenth of a cell by default
    #[arg(long, help_heading = "Tiles", conflicts_with_all = ["max_triangles", "region", "eye", "target"])]
    pub format: Option<Format>,
    /// What heights are measured from, for Cesium [default: egm96, or none if they are ellipsoidal]
    #[arg(long, value_name = "egm96|none|GRID.tif", help_heading = "Tiles", requires = "format")]
    #[arg(value_parser = parse_geoid)]
    geoid: Option<Geoid>,
    /// The height in metres of holes and of what lies beyond the data
    /// [default: 0 in a quantized mesh, the lowest height in heightmaps]
    #[arg(
        long,
        value_name = "HEIGHT",
        help_heading = "Tiles",
        requires = "format",
        allow_hyphen_values = true
    )]
    fill: Option<f64>,
    /// Cells along a chunk [default: 256], or samples along a heightmap [default: 1025]
    #[arg(long, value_name = "N", help_heading = "Tiles", requires = "format")]
    tile_size: Option<u32>,
    /// Levels of detail of each chunk; each has four times the error of the last [default: 3]
    #[arg(long, value_name = "N", help_heading = "Tiles", requires = "format")]
    lods: Option<u32>,
    /// The folder that the page loads Cesium.js from [default: the page asks before it uses cesium.com]
    #[arg(long, value_name = "URL", help_heading = "Tiles", requires = "format")]
    cesium_url: Option<String>,
}

fn parse_geoid(text: &str) -> Result<Geoid, String> {
    match text.to_ascii_lowercase().as_str() {
        "egm96" => Ok(Geoid::Egm96),
        "none" => Ok(Geoid::Ellipsoid),
        _ if text.contains('.') => Ok(Geoid::Grid(text.into())),
        _ => Err("only egm96 is built in; give any other geoid as the file of its grid".into()),
    }
}

impl Format {
    fn is_for_cesium(self) -> bool {
        matches!(self, Self::QuantizedMesh | Self::Tiles3d)
    }

    fn is_gltf(self) -> bool {
        matches!(self, Self::Tiles3d | Self::Chunks)
    }
}

/// Refuses an option that the format would ignore.
fn check(args: &Args, format: Format) -> Result<()> {
    ensure!(!args.input.is_mesh(), Usage("--format takes terrain; write a mesh as one file".into()));
    let tiles = &args.tiles;
    let options = [
        ("--geoid", tiles.geoid.is_some(), format.is_for_cesium()),
        ("--cesium-url", tiles.cesium_url.is_some(), format.is_for_cesium()),
        ("--fill", tiles.fill.is_some(), !format.is_gltf()),
        ("--tile-size", tiles.tile_size.is_some(), !format.is_for_cesium()),
        ("--lods", tiles.lods.is_some(), format == Format::Chunks),
        ("--imagery", args.input.imagery.is_some(), format.is_gltf()),
    ];
    match options.into_iter().find(|&(_, is_given, applies)| is_given && !applies) {
        Some((option, ..)) => bail!(Usage(format!("{option} does not apply to this --format"))),
        None => Ok(()),
    }
}

pub fn export(args: &Args, format: Format, memory: u64) -> Result<()> {
    check(args, format)?;
    let tiles = &args.tiles;
    let heightmaps = |encoding| TileFormat::Heightmaps { samples: tiles.tile_size.unwrap_or(1025), encoding };
    let layout = match format {
        Format::QuantizedMesh => TileFormat::QuantizedMesh,
        Format::Tiles3d => TileFormat::Tiles3d,
        Format::Chunks => {
            TileFormat::Chunks { cells: tiles.tile_size.unwrap_or(256), levels: tiles.lods.unwrap_or(3) }
        }
        Format::Png16 => heightmaps(HeightmapFormat::Png),
        Format::R16 => heightmaps(HeightmapFormat::Raw),
    };
    let options = TileOptions {
        max_error_m: args.max_error,
        geoid: tiles.geoid.as_ref(),
        fill_m: tiles.fill,
        cesium_url: tiles.cesium_url.as_deref(),
        ..Default::default()
    };
    options.check(layout).map_err(|error| Usage(error.to_string()))?;
    let mut inputs = [&args.input.paths, args.input.imagery.as_slice()].concat();
    if let Some(Geoid::Grid(path)) = &tiles.geoid {
        inputs.push(path.clone());
    }
    let folder = Folder::create(&args.output, &inputs)?;
    // The terrain leaves half of the memory to its tiles.
    let Opened::Terrain(terrain) = args.input.open(memory / 2)? else { unreachable!("meshes are refused") };
    let for_imagery = memory / 2 / IMAGERY_SHARE;
    let imagery = if format.is_gltf() { args.input.imagery(terrain.frame(), for_imagery)? } else { None };
    let memory = memory / 2 - if imagery.is_some() { for_imagery } else { 0 };
    let report = {
        let bar = Progress::new();
        let options = TileOptions {
            imagery: imagery.as_deref(),
            memory_bytes: usize::try_from(memory).unwrap_or(usize::MAX),
            progress: &|stage, done| bar.set(stage, done),
            ..options
        };
        write_tiles(&terrain, layout, &options, folder)?
    };
    tell(args, format, report)
}

fn tell(args: &Args, format: Format, report: TileReport) -> Result<()> {
    let TileReport { index, tiles, levels, bytes, error_m, notes, .. } = report;
    notes.iter().for_each(note);
    let (index, mut out) = (args.output.join(index).display().to_string(), std::io::stdout());
    if args.json {
        let report =
            json!({ "index": index, "tiles": tiles, "levels": levels, "bytes": bytes, "max_error": error_m });
        return Ok(writeln!(out, "{report}")?);
    }
    let counted = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    let (tiles, levels) = (counted(tiles, "tile"), counted(levels as usize, "level"));
    let (size, error_m) = (indicatif::HumanBytes(bytes), rounded_up(error_m));
    writeln!(out, "{index}: {tiles} in {levels}, {size}, within {error_m} m of the surface")?;
    if format.is_for_cesium() {
        writeln!(
            out,
            "To look at it, run this in {} and open http://127.0.0.1:8000/",
            args.output.display()
        )?;
        writeln!(out, "    python3 -m http.server 8000 --bind 127.0.0.1")?;
    }
    Ok(())
}
