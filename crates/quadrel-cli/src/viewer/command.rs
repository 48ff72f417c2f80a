//! The view as words: the `render` command that draws it, and points in the file's coordinates.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory};
use quadrel::glam::DVec3;
use quadrel::picture::Look;

use super::viewport::Viewport;
use crate::Arguments;
use crate::input::Input;
use crate::look::{COLOURINGS, OVERLAYS};
use crate::parse::Choice;
use crate::stage::Stage;

/// The options on this process's command line that say how to read its input.
pub fn reading_options() -> Vec<String> {
    let matches = Arguments::command().get_matches();
    let Some((_, given)) = matches.subcommand() else { return Vec::new() };
    let known = Input::augment_args(clap::Command::new("input"));
    let word = |option: &clap::Arg| {
        let (name, id) = (option.get_long()?, option.get_id().as_str());
        given.value_source(id).filter(|&source| source == ValueSource::CommandLine)?;
        Some(match option.get_action().takes_values() {
            true => format!("--{name}={}", given.get_raw(id)?.next()?.to_string_lossy()),
            false => format!("--{name}"),
        })
    };
    known.get_arguments().filter_map(word).collect()
}

/// For a POSIX shell.
pub fn render_command(viewport: &Viewport, paths: &[PathBuf], reading_options: &[String]) -> Result<String> {
    let (settings, stage) = (viewport.settings(), &viewport.scene.stage);
    let [eye, target] =
        viewport.eye_and_target().map(|point| spell_point(stage, point / viewport.stretch(), 4).join(","));
    let (look, usual, [columns, rows]) = (settings.look, Look::DEFAULT, viewport.size);
    let sun = |look: Look| format!("{},{}", look.sun_azimuth_degrees, look.sun_elevation_degrees);
    let options = [
        (true, format!("--eye {eye} --target {target}")),
        (true, format!("--size {columns}x{rows} --fov {}", settings.fov)),
        (settings.far.is_finite(), format!("--far {}", settings.far)),
        (settings.pixel_error != 1.0, format!("--pixel-error {}", settings.pixel_error)),
        (
            look.overlay.is_some(),
            format!("--overlay {}", look.overlay.map_or("", |kind| name(OVERLAYS, kind))),
        ),
        (look.colouring != usual.colouring, format!("--colouring {}", name(COLOURINGS, look.colouring))),
        (sun(look) != sun(usual), format!("--sun {}", sun(look))),
        (!look.shadows, "--no-shadows".into()),
        (look.haze != usual.haze, format!("--haze {}", look.haze)),
        (look.exaggeration != usual.exaggeration, format!("--exaggeration {}", look.exaggeration)),
    ];
    // A path that starts with a hyphen would be taken for an option.
    let paths = paths.iter().map(|path| match path.to_string_lossy().starts_with('-') {
        true => Path::new(".").join(path).display().to_string(),
        false => path.display().to_string(),
    });
    let input = Vec::from_iter(paths.chain(reading_options.iter().cloned()));
    let mut words = vec!["quadrel render".into(), shlex::try_join(input.iter().map(String::as_str))?];
    words.extend(options.into_iter().filter_map(|(is_needed, words)| is_needed.then_some(words)));
    words.retain(|word| !word.is_empty());
    Ok(format!("{} -o view.png", words.join(" ")))
}

/// A point of scene space in the file's coordinates, each as fine as `decimals` are in the scene.
/// A scene under ten units wide gets more.
pub fn spell_point(stage: &Stage, point: DVec3, decimals: u8) -> [String; 3] {
    let (scale, size) = (stage.scene_scale(), stage.survey.bounds().size().length());
    let decimals = f64::from(decimals) + (10.0 / size).log10().ceil().clamp(0.0, 12.0);
    [0, 1, 2].map(|axis| {
        let decimals = (decimals + scale[axis].log10().round().max(0.0)) as usize;
        format!("{:.decimals$}", point[axis] / scale[axis])
    })
}

pub fn name<T: PartialEq>(choices: &[Choice<T>], value: T) -> &'static str {
    choices.iter().find(|choice| choice.1 == value).map_or("", |choice| choice.0)
}
