//! `quadrel export --format`.

use super::Folder;

fn with_grid() -> Folder {
    let folder = Folder::new();
    let header = "ncols 3\nnrows 3\nxllcenter 680000\nyllcenter 4890000\ncellsize 10\n";
    folder.write("dem.asc", format!("{header}1 2 3\n4 9 6\n7 8 9\n"));
    folder
}

#[test]
fn each_format_replaces_the_last_and_keeps_its_error() {
    let (folder, mut last) = (with_grid(), None);
    for format in ["quantized-mesh", "3d-tiles", "chunks", "png16", "r16"] {
        let report =
            folder.json(&format!("export dem.asc --crs EPSG:32631 -o out --format {format} --max-error 0.5"));
        let index = folder.path(report["index"].as_str().unwrap());
        assert!(index.is_file() && report["max_error"].as_f64().unwrap() <= 0.5, "{report}");
        assert!(last.replace(index.clone()).is_none_or(|last| last == index || !last.exists()));
    }
    assert!(folder.run("export dem.asc -o out --format 3d-tiles", 0).0.contains("http.server"));
}

#[test]
fn refusals_leave_everything_as_it_was() {
    let folder = with_grid();
    assert!(folder.run("export dem.asc -o out --format quantized-mesh", 1).1.contains("--crs"));
    assert!(folder.run("export dem.asc -o out --format chunks --geoid none", 2).1.contains("--geoid"));
    for bad in [
        "chunks --tile-size 100",
        "chunks --lods 0",
        "r16 --tile-size 1",
        "3d-tiles --max-error 0",
        "png16 --fill nan",
    ] {
        folder.run(&format!("export missing.asc -o out --format {bad}"), 2);
    }
    assert!(!folder.path("out").exists());
    folder.write("mine/notes.txt", "mine");
    assert!(folder.run("export dem.asc -o mine --format chunks", 1).1.contains("notes.txt"));
    assert_eq!(std::fs::read_dir(folder.path("mine")).unwrap().count(), 1);
}
