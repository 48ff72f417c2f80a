//! Turns the Markdown pages into the list that `lib.rs` includes.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new("..");
    let names = |folder: &str| -> io::Result<Vec<String>> {
        fs::read_dir(root.join(folder))?
            .map(|entry| Ok(format!("{folder}/{}", entry?.file_name().display())))
            .collect()
    };
    let readmes = names("crates")?.into_iter().map(|folder| folder + "/README.md");
    let mut pages = Vec::from_iter(readmes.chain(names("docs")?).chain(["README.md".into()]));
    pages.retain(|page| page.ends_with(".md"));
    pages.sort();

    println!("cargo::rerun-if-changed=../docs");
    let mut code = String::from("&[\n");
    for page in pages {
        println!("cargo::rerun-if-changed=../{page}");
        let text = fs::read_to_string(root.join(&page))?;
        code +=
            &format!("Page {{ path: {page:?}, blocks: &[\n{}], text: {text:?} }},\n", blocks(&page, &text));
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("pages.rs"), code + "]")
}

/// A `Block` for each fenced block of a page.
fn blocks(page: &str, text: &str) -> String {
    let (mut code, mut lines) = (String::new(), text.lines().zip(1..));
    let fence = |line: &str| line.trim_start().strip_prefix("```").map(str::to_owned);
    while let Some((language, number)) = lines.find_map(|(line, number)| Some((fence(line)?, number))) {
        let inside = lines.by_ref().take_while(|(line, _)| fence(line).is_none());
        let text: String = inside.map(|(line, _)| format!("{line}\n")).collect();
        let place = format!("{page}:{number}");
        let kind = match language.as_str() {
            "rust" => format!("Kind::Rust(|| {{ // {place}\n{text}Ok(()) }})"),
            "sh" => "Kind::Shell".into(),
            "js" | "json" | "text" | "toml" => continue,
            _ => panic!("{place}: a block is marked rust, sh, js, json, text or toml, not {language:?}"),
        };
        code += &format!("Block {{ place: {place:?}, text: {text:?},\nkind: {kind} }},\n");
    }
    code
}
