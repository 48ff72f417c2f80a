//! `quadrel render`.

mod backend;
mod kept;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use quadrel::picture::Overlay;
use quadrel_io::Output;
use quadrel_io::export::{write_depths, write_png};
use serde_json::json;

use self::backend::Backend;
use self::kept::Kept;
use crate::camera::CameraArgs;
use crate::input::Input;
use crate::look::LookArgs;
use crate::stage::Stage;
use crate::{Usage, note};

#[derive(clap::Args)]
pub struct Args {
    /// The picture to write
    #[arg(short, long, value_name = "PICTURE.png")]
    output: PathBuf,
    /// Also write each pixel's distance along the view axis, as float32 with NaN for sky
    #[arg(long, value_name = "DEPTH.tif")]
    depth: Option<PathBuf>,
    /// What draws the picture [default: the GPU if there is one]
    #[arg(long)]
    backend: Option<Backend>,
    /// Show from above the quads, and those of them that the camera keeps
    #[arg(long)]
    map: bool,
    /// Draw what lies outside the view too; the picture stays the same
    #[arg(long)]
    no_cull: bool,
    /// Print what was drawn as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    camera: CameraArgs,
    #[command(flatten)]
    look: LookArgs,
}

pub fn run(mut args: Args, memory: u64) -> Result<()> {
    require_extension(&args.output, &["png"])?;
    args.depth.iter().try_for_each(|depth| require_extension(depth, &["tif", "tiff"]))?;
    ensure!(
        args.depth.as_ref() != Some(&args.output),
        Usage("--depth and --output name the same file".into())
    );
    args.camera.check()?;
    let mut look = args.look.look()?;
    let mut picture_file = Output::create(&args.output)?;
    let mut depth_file = args.depth.as_deref().map(Output::create).transpose()?;

    args.input.protect_from([&args.output].into_iter().chain(&args.depth));
    let stage = Stage::open(&args.input, memory)?;
    if args.look.may_fit(&args.camera) {
        stage.fit(&mut look);
    }
    let shot = stage.shot(&args.camera, look)?;
    if args.camera.eye.is_some() {
        stage.note_buried_eye(&shot)?;
    } else if stage.survey.is_scattered() && !args.camera.is_given() && !args.map {
        note(
            "the input is so thin or scattered that the picture shows only its fullest part; --map shows the whole",
        );
    }
    let map = args.map.then(|| shot.map(&stage.survey)).transpose()?;
    let gpu = backend::open_gpu(args.backend)?;

    let mut kept = Kept::new(&stage, args.camera.pixel_error, !args.no_cull);
    let shows_nodes = matches!(look.overlay, Some(Overlay::Quads | Overlay::Lod));
    let (mut picture, backend, draw_calls) =
        backend::draw(gpu, args.backend, &stage, map.as_ref().unwrap_or(&shot), &mut kept, shows_nodes)?;
    let figures = (args.json || args.map).then(|| kept.figures(&shot)).transpose()?;
    if let Some(map) = &map {
        map.mark_map(&mut picture, &kept.quads(), shot.camera(), &stage.survey);
    }

    picture_file.write(|file| write_png(file, &picture.image))?;
    depth_file.iter_mut().try_for_each(|output| output.write(|file| write_depths(file, &picture)))?;
    [picture_file].into_iter().chain(depth_file).try_for_each(Output::commit)?;

    if let Some(figures) = figures.filter(|_| args.json) {
        let (camera, centre) = (shot.camera(), stage.survey.bounds().centre() * shot.stretch());
        let [eye, target] = [0.0, centre.distance(camera.eye()).max(1.0)].map(|ahead| {
            ((camera.eye() + camera.axes()[2] * ahead) / shot.stretch() / stage.scene_scale()).to_array()
        });
        let report = json!({
            "triangles_total": figures.triangles_total,
            "triangles_drawn": figures.triangles_drawn,
            "draw_calls": draw_calls.filter(|_| !args.map).unwrap_or(figures.draw_calls),
            "nodes_visited": figures.nodes_visited,
            "select_us": figures.select_us,
            "backend": backend.name(),
            "pixel_error": if backend == Backend::Gpu { figures.pixel_error } else { 0.0 },
            "eye": eye,
            "target": target,
            "exaggeration": look.exaggeration,
        });
        writeln!(std::io::stdout(), "{report}")?;
    }
    Ok(())
}

/// Refuses a name that promises another format. One without an extension promises none.
fn require_extension(path: &Path, allowed: &[&str]) -> Result<()> {
    let fits =
        path.extension().is_none_or(|given| allowed.iter().any(|name| given.eq_ignore_ascii_case(name)));
    ensure!(fits, Usage(format!("{}: the name must end in .{}", path.display(), allowed[0])));
    Ok(())
}
