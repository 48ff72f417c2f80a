//! The commands, the code and the links that the READMEs and `docs/*.md` show.

mod stand_ins;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Result, ensure};
use doc_tests::{Block, Kind, PAGES};
use rayon::prelude::*;

const QUADREL: &str = env!("CARGO_BIN_EXE_quadrel");

fn blocks() -> impl Iterator<Item = &'static Block> {
    PAGES.iter().flat_map(|page| page.blocks)
}

/// The lines of a shell block that run `quadrel` or an example. A server's files become local ones.
fn commands(block: &Block) -> Vec<String> {
    let text = block.text.replace("\\\n", " ").replace("https://example.org/", "");
    let text = text.replace("cargo run --release -- ", "quadrel ");
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
    let is_ours = |line: &&str| {
        line.split('|').any(|command| command.trim().starts_with("quadrel ")) || line.contains("--example ")
    };
    lines.filter(is_ours).map(String::from).collect()
}

fn needs_driver(line: &str) -> bool {
    line.contains("quadrel view") || line.contains("--backend gpu")
}

/// Runs the commands of each shell block in a folder of its own, as `adapt` rewrites or drops them.
fn run_commands(backends: &str, adapt: impl Fn(&str) -> Option<String> + Sync) {
    let folder_of_quadrel = Path::new(QUADREL).parent().unwrap().display();
    let path = format!("{folder_of_quadrel}:{folder_of_quadrel}/examples:{}", env::var("PATH").unwrap());
    // Failures are returned, since what a pool's thread prints would be shown with another test.
    let run_block = |block: &&Block| {
        let lines = Vec::from_iter(commands(block).iter().filter_map(|line| adapt(line)));
        let folder = stand_ins::for_text(&lines.join("\n"));
        for line in &lines {
            ensure!(
                !line.contains("://"),
                "{}: {line}: the only server is https://example.org/",
                block.place
            );
            let mut shell = Command::new("sh");
            shell.args(["-c", line]).current_dir(folder.path("")).stdin(Stdio::null());
            let output = shell.env("PATH", &path).env("WGPU_BACKEND", backends).output()?;
            let errors = String::from_utf8_lossy(&output.stderr);
            ensure!(output.status.success(), "{}: {line}\n{errors}", block.place);
        }
        Ok(lines.len())
    };
    let shell_blocks = Vec::from_iter(blocks().filter(|block| matches!(block.kind, Kind::Shell)));
    assert!(
        shell_blocks.par_iter().map(run_block).sum::<Result<usize>>().unwrap() > 0,
        "no command was found"
    );
}

#[test]
fn commands_run_without_a_driver() {
    run_commands("noop", |line| match line {
        _ if line.contains("--example ") => None,
        // The options before `--help` are still parsed.
        _ if needs_driver(line) => Some(format!("{line} --help")),
        _ => Some(line.into()),
    });
}

#[test]
#[ignore = "needs a GPU driver, and the examples as `cargo test --release` builds them"]
fn views_and_examples_run() {
    run_commands("vulkan,metal", |line| match line.split_once("--example ") {
        // It opens a window and runs until that is closed.
        Some((_, "embed")) => None,
        Some((_, example)) => Some(example.replacen(" -- ", " ", 1)),
        None if line.contains("quadrel view") => {
            let missing = ["--benchmark", "--off-screen", "--frames 1"]
                .map(|it| if line.contains(it) { "" } else { it });
            Some(format!("{line} {}", missing.join(" ")))
        }
        None => needs_driver(line).then(|| line.into()),
    });
}

/// This changes the process's folder, on which no other test depends.
#[test]
fn rust_samples_run() {
    let (home, mut count) = (env::current_dir().unwrap(), 0);
    for block in blocks() {
        let Kind::Rust(run) = block.kind else { continue };
        let strings = Vec::from_iter(block.text.split('"').skip(1).step_by(2));
        let folder = stand_ins::for_text(&strings.join(" "));
        env::set_current_dir(folder.path("")).unwrap();
        let outcome = run();
        env::set_current_dir(&home).unwrap();
        outcome.unwrap_or_else(|error| panic!("{}: {error}", block.place));
        count += 1;
    }
    assert!(count > 0, "no sample was found");
}

#[test]
fn links_lead_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for page in PAGES {
        let links = page.text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
            let own = root.join(page.path);
            let target = if name.is_empty() { own } else { own.with_file_name(name) };
            assert!(target.exists(), "{}: {link} does not exist", page.path);
            let has_heading =
                || fs::read_to_string(&target).unwrap().lines().filter_map(slug).any(|it| it == anchor);
            assert!(anchor.is_empty() || has_heading(), "{}: {link} names no heading", page.path);
        }
    }
}

/// The anchor that a forge gives to a line, if that is a heading.
fn slug(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    Some(title.replace(|letter: char| !(letter.is_alphanumeric() || "-_".contains(letter)), ""))
}
