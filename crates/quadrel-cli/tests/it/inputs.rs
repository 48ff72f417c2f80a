//! What all commands share, and `info`.

use serde_json::json;

use super::Folder;

const GRID: &str =
    "ncols 3\nnrows 2\nxllcorner 100\nyllcorner 200\ncellsize 2\nNODATA_value -1\n1.5 2 3\n4 -1 6.5\n";
const WALL: &str = "v 0 0 0\nv 0 4 0\nv 0 0 3\nf 1 2 3\n";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("west.asc", GRID);
    folder.write("wall.obj", WALL);
    folder
}

#[test]
fn info_says_the_same_of_a_heightmap_and_of_its_terrain_file() {
    let folder = folder();
    let reading = "--crs EPSG:2263 --z-scale -2 --z-offset -1 --nodata 2";
    folder.run(&format!("build west.asc {reading} -o west.qdl"), 0);
    let (source, built) = (folder.json(&format!("info west.asc {reading}")), folder.json("info west.qdl"));
    let wanted = json!({
        "kind": "terrain", "width": 3, "height": 2, "min": -14.0, "max": -4.0, "mean": -8.5, "nodata_count": 2,
        "crs": "EPSG:2263", "extent": [[101.0, 201.0], [105.0, 203.0]], "cell_size_m": source["cell_size_m"],
    });
    for (name, value) in wanted.as_object().unwrap() {
        assert_eq!((&source[name], &built[name]), (value, value), "{name}");
    }
    assert!((source["cell_size_m"][0].as_f64().unwrap() - 0.6096).abs() < 1e-4);
    assert_eq!(folder.json("info")["kind"], "terrain");
}

#[test]
fn a_mesh_is_up_along_its_thinnest_axis_unless_told() {
    let folder = folder();
    let facts = folder.json("info wall.obj");
    assert_eq!([&facts["up"], &facts["area"], &facts["leaves"]], [&json!("x"), &json!(6.0), &json!(1)]);
    assert!(folder.run("info wall.obj", 0).1.contains("x is taken to be up"));
    assert_eq!(folder.run("info wall.obj --up y", 0).1, "");
    assert_eq!(folder.json("info west.asc --as-mesh --nodata 100")["triangles"], 1);
}

#[test]
fn a_mosaic_says_each_assumption_once() {
    let folder = folder();
    folder.write("east.asc", GRID.replace("100", "106"));
    assert_eq!(folder.json("info east.asc west.asc")["width"], 6);
    assert_eq!(folder.run("info .", 0).1.lines().count(), 1);
}

#[test]
fn bad_usage_is_2_and_bad_input_is_1() {
    let folder = folder();
    let usages = [
        "info west.asc --memory 256",
        "info west.asc --memory lots",
        "info west.asc --threads 0",
        "info west.asc --cell-size 0",
        "info west.asc --z-scale nan",
        "info west.asc --crs EPSG:1",
        "info west.asc --leaf-size 4",
        "info wall.obj --levels 0",
        "info wall.obj --levels 16",
        "info wall.obj --z-scale 2",
        "info wall.obj west.asc",
        "build wall.obj -o a.qdl",
        "build -o a.qdl",
        "info west.asc --raw-size 3x2",
        "info missing.raw --raw-size 0x2",
        "info missing.tif --nodata some",
        "info missing.tif --bounds 1,1,0,2",
        "build missing.tif -o a.qdl --max-error -1",
        "export missing.tif -o a.obj --max-error -1",
        "export missing.tif -o a.obj --eye 1,2,3 --fov 0",
        "query ray missing.tif --max-distance 0",
        "query height missing.tif --max-distance 1",
    ];
    for arguments in usages {
        assert_eq!(folder.run(arguments, 2).0, "");
    }
    folder.write("cut.asc", &GRID[..GRID.len() - 4]);
    folder.write("notes.doc", "words");
    for name in ["missing.tif", "cut.asc", "notes.doc"] {
        assert!(folder.run(&format!("info {name}"), 1).1.contains(&format!("error: {name}: ")));
    }
    for size in ["8MiB", "1.5g", "100MB", "1000000000"] {
        folder.run(&format!("--threads 3 info west.asc --memory {size}"), 0);
    }
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = folder();
    folder.write("tiles/a.asc", GRID);
    folder.write("tiles/a.prj", "EPSG:32631");
    folder.run("build west.asc -o west.qdl", 0);
    let mut cases = vec![
        ("west.asc", "./west.asc"),
        ("tiles", "tiles/a.asc"),
        ("tiles", "tiles/a.prj"),
        ("west.qdl", "west.qdl"),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("west.asc", folder.path("link.asc")).unwrap();
        cases.extend([("link.asc", "west.asc"), ("west.asc", "link.asc")]);
    }
    for (input, output) in cases {
        let before = std::fs::read(folder.path(output)).unwrap();
        assert!(folder.run(&format!("build {input} -o {output}"), 1).1.contains("is an input"));
        assert_eq!(std::fs::read(folder.path(output)).unwrap(), before);
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = folder();
    let output = folder.command("info west.asc --crs local").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn an_undeclared_hole_is_one_unless_the_user_says_otherwise() {
    let folder = folder();
    folder.write("deep.asc", GRID.replace("4 -1", "4 -9999"));
    folder.run("build deep.asc -o deep.qdl", 0);
    for (input, low, holes) in
        [("deep.asc", 1.5, 1), ("deep.qdl", 1.5, 1), ("deep.asc --nodata none", -9999.0, 0)]
    {
        let facts = folder.json(&format!("info {input}"));
        assert_eq!((&facts["min"], &facts["nodata_count"]), (&low.into(), &holes.into()), "{input}");
    }
}

#[test]
fn every_command_refuses_a_mesh_beyond_its_memory() {
    let folder = folder();
    folder.write("big.obj", format!("{WALL}{}", "f 1 2 3\n".repeat(150_000)));
    for command in ["info", "export -o a.glb", "query nearest", "render -o a.png --backend cpu"] {
        assert!(folder.run(&format!("{command} big.obj --memory 8MiB"), 1).1.contains("raise --memory"));
    }
    folder.run("info big.obj --memory 16MiB", 0);
}

#[test]
fn rounding_that_spoils_a_mesh_is_said() {
    let folder = folder();
    let square = "v 500000.1 5000000.2 0\nv 500001.1 5000000.2 0\nv 500000.1 5000001.2 0\nf 1 2 3\n";
    folder.write("far.obj", square);
    folder.write("stray.obj", format!("{square}v 0 0 0\nf 4 4 4\n"));
    assert_eq!(folder.run("info far.obj --up z", 0).1, "");
    assert!(folder.run("info stray.obj --up z", 0).1.contains("single precision"));
}

#[test]
fn a_region_across_the_seam_of_a_world_is_refused() {
    let folder = folder();
    let rows = ("1 ".repeat(36) + "\n").repeat(4);
    folder
        .write("world.asc", format!("ncols 36\nnrows 4\nxllcorner -180\nyllcorner -30\ncellsize 10\n{rows}"));
    let export = |region: &str| format!("export world.asc --crs EPSG:4326 -o a.obj --region {region}");
    for region in ["170,-20,190,-10", "-190,-20,-170,-10"] {
        let message = folder.run(&export(region), 1).1;
        assert!(message.contains("170,-20,180,-10 and -180,-20,-170,-10"), "{message}");
    }
    folder.run(&export("170,-20,180,-10"), 0);
}
