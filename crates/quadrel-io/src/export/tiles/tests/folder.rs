use super::*;

fn start(path: &Path, tile: &str) -> Folder {
    let folder = Folder::create(path, &[]).unwrap();
    for name in [tile, "layer.json"] {
        folder.write(Path::new(name), tile.as_bytes()).unwrap();
    }
    folder
}

fn export(path: &Path, tile: &str) {
    assert_eq!(start(path, tile).commit(Path::new("layer.json")).unwrap(), 2 * tile.len() as u64);
}

fn refusal(path: &Path) -> String {
    Folder::create(path, &[]).err().unwrap().to_string()
}

#[test]
fn an_export_replaces_only_an_earlier_one() {
    let root = tempfile::tempdir().unwrap();
    let path = &root.path().join("site");
    export(path, "0/0/0.terrain");
    fs::write(path.join("0/.DS_Store"), "").unwrap();
    export(path, "1/0/0.terrain");
    assert!(!path.join("0").exists() && path.join("1/0/0.terrain").exists());

    fs::write(path.join("1/0/notes.txt"), "mine").unwrap();
    assert!(refusal(path).contains("1/0/notes.txt"));
    fs::remove_file(path.join("1/0/notes.txt")).unwrap();
    fs::write(path.join("layer.json"), "the same size").unwrap();
    assert!(refusal(path).contains("layer.json"));
    assert_eq!(fs::read(path.join("layer.json")).unwrap(), b"the same size");

    assert!(refusal(root.path()).contains("holds site"));
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    assert!(refusal(&path.join("layer.json")).contains("need a folder"));
}

#[test]
fn inputs_and_late_arrivals_are_kept() {
    let root = tempfile::tempdir().unwrap();
    export(root.path(), "height.png");
    assert!(Folder::create(root.path(), &[root.path().join("height.png")]).is_err());
    let folder = start(root.path(), "other.png");
    assert!(refusal(root.path()).contains("another export"));
    fs::write(root.path().join("late.txt"), "").unwrap();
    assert!(folder.commit(Path::new("layer.json")).is_err());
    assert!(root.path().join("late.txt").exists() && root.path().join("height.png").exists());
}

#[test]
fn an_unfinished_export_never_looks_complete() {
    let root = tempfile::tempdir().unwrap();
    let (path, killed) = (&root.path().join("site"), &root.path().join("killed"));
    drop(start(path, "0/0/0.terrain"));
    assert!(!path.exists());

    // What a killed process leaves is what lies there before the end.
    let folder = start(path, "0/0/0.terrain");
    assert!(!path.join("layer.json").exists() && !path.join("0").exists());
    fs::rename(path, killed).unwrap();
    drop(folder);
    export(killed, "1/0/0.terrain");
    assert_eq!(fs::read_dir(killed).unwrap().count(), 3);

    drop(start(killed, "2/0/0.terrain"));
    assert_eq!(fs::read(killed.join("layer.json")).unwrap(), b"1/0/0.terrain");
}
