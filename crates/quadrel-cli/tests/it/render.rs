//! `quadrel render`.

use crate::Folder;

/// Ten units above the middle of `floor.obj`, looking straight down.
const FROM_ABOVE: &str = "floor.obj --up z --size 40x20 --eye -100,-200,13 --target -100,-200,3";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("floor.obj", "v -103 -203 3\nv -97 -203 3\nv -97 -197 3\nv -103 -197 3\nf 1 2 3 4\n");
    folder
}

/// The depths in `depth.tif`, which ends with them.
fn depths(folder: &Folder) -> Vec<f32> {
    let bytes = std::fs::read(folder.path("depth.tif")).unwrap();
    bytes[bytes.len() - 4 * 40 * 20..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

fn draws_true_depths(backend: &str) {
    let folder = folder();
    let render = format!("render {FROM_ABOVE} -o out.png --depth depth.tif --backend {backend}");
    let report = folder.json(&render);
    assert_eq!((&report["backend"], &report["triangles_drawn"]), (&backend.into(), &2.into()));
    // The floor is 6 units wide, and a pixel there 0.577.
    assert_eq!(depths(&folder).iter().filter(|depth| (**depth - 10.0).abs() < 1e-3).count(), 100);
    assert_eq!(depths(&folder).iter().filter(|depth| depth.is_nan()).count(), 700);
    assert!(std::fs::read(folder.path("out.png")).unwrap().starts_with(b"\x89PNG"));
    let info = folder.json("info depth.tif");
    assert_eq!([&info["width"], &info["height"], &info["nodata_count"]], [40, 20, 700]);

    let (_, notes) = folder.run(&format!("{render} --far 10.02"), 0);
    assert_eq!((&*notes, depths(&folder).iter().filter(|depth| depth.is_finite()).count()), ("", 4));
}

#[test]
fn the_cpu_draws_true_depths() {
    draws_true_depths("cpu");
}

#[test]
#[ignore = "needs a GPU driver"]
fn the_gpu_draws_true_depths_without_a_word() {
    draws_true_depths("gpu");
}

#[test]
fn without_an_input_or_a_driver_the_cpu_draws_the_landscape() {
    let folder = Folder::new();
    let run = |options: &str| {
        let mut command =
            folder.command(&format!("render -o out.png --depth depth.tif --size 40x20 {options}"));
        let output = command.env("WGPU_BACKEND", "noop").output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(run(""), (Some(0), "note: no GPU adapter was found, so the CPU draws the picture\n".into()));
    let depths = depths(&folder);
    assert!(
        depths[..40].iter().all(|depth| depth.is_nan()) && depths[760..].iter().all(|&depth| depth > 100.0)
    );
    assert_eq!(run("--backend gpu").0, Some(1));
}

#[test]
fn the_reported_camera_gives_the_same_picture() {
    let folder = folder();
    let render = "render floor.obj --size 40x20 -o out.png --depth depth.tif --backend cpu --exaggeration 3";
    let (report, first) = (folder.json(render), depths(&folder));
    let [eye, target] = ["eye", "target"].map(|key| report[key].to_string().replace(['[', ']'], ""));
    folder.run(&format!("{render} --eye {eye} --target {target}"), 0);
    assert!(first.iter().any(|depth| depth.is_finite()));
    assert!(
        first.iter().zip(depths(&folder)).all(|(a, b)| (a - b).abs() < 1e-4 || (a.is_nan() && b.is_nan()))
    );
}

#[test]
fn overlays_and_the_map_each_change_the_picture() {
    let folder = Folder::new();
    folder.write(
        "hill.r16",
        (0..81_u16).flat_map(|i| (i % 9 * (i / 9) / 16).to_le_bytes()).collect::<Vec<_>>(),
    );
    for kind in ["", "--as-mesh"] {
        let mut pictures = Vec::new();
        for option in
            ["", "--overlay quads", "--overlay lod", "--overlay wireframe", "--map", "--colouring grey"]
        {
            folder.run(&format!("render hill.r16 {kind} -o out.png --size 64x48 --backend cpu {option}"), 0);
            let picture = std::fs::read(folder.path("out.png")).unwrap();
            assert!(!pictures.contains(&picture), "{kind} {option}");
            pictures.push(picture);
        }
    }
}

#[test]
fn impossible_requests_are_refused_and_leave_the_old_picture() {
    let folder = folder();
    folder.write("out.png", "old");
    for (options, status, message) in [
        ("--eye 1,2,3 --target 1,2,3", 2, "same point"),
        ("--eye nan,0,0", 2, "finite"),
        ("--eye 1e300,0,0", 2, "under 1e14"),
        ("--eye 1,2", 2, "3 finite numbers"),
        ("--fov 180", 2, "field of view"),
        ("--size 0x5", 2, "from 1 to"),
        ("--size 99999x5", 2, "16384"),
        ("--far -1", 2, "view distance"),
        ("--pixel-error -1", 2, "--pixel-error"),
        ("--sun 0,100", 2, "elevation"),
        ("--haze -1", 2, "haze"),
        ("--depth depth.png", 2, ".tif"),
        ("--depth nowhere/depth.tif", 1, "nowhere"),
    ] {
        let (_, error) = folder.run(&format!("render floor.obj -o out.png --backend cpu {options}"), status);
        assert!(error.contains(message), "{options}: {error}");
    }
    assert!(folder.run("render floor.obj -o floor.obj", 2).1.contains(".png"));
    assert_eq!(std::fs::read(folder.path("out.png")).unwrap(), b"old");
}

#[test]
fn a_heightmap_with_no_scale_is_flattened_unless_the_user_says_how() {
    let folder = folder();
    folder.write("peak.r16", [0_u16, 0, 0, 0, 40_000, 0, 0, 0, 0].map(u16::to_le_bytes).as_flattened());
    let notes =
        |options| folder.run(&format!("render peak.r16 -o a.png --size 8x8 --backend cpu {options}"), 0).1;
    assert!(notes("").contains("--exaggeration 0.00001;"));
    for options in ["--exaggeration 1", "--z-scale 1", "--cell-size 1", "--eye 1,1,50000"] {
        assert!(!notes(options).contains("--exaggeration") && !notes(options).contains("under the ground"));
    }
    assert!(notes("--eye 1,1,30000").contains("under the ground, whose height there is 40000"));
}

#[test]
fn the_map_leaves_the_corners_beside_a_rotated_grid_clear() {
    let folder = folder();
    folder.write("flat.r8", vec![5; 257 * 257]);
    folder.write("flat.wld", "1\n1\n1\n-1\n1000\n1000\n");
    let camera = "--size 100x100 --eye 1256,1000,900 --target 1256,1000,0";
    folder.run(&format!("render flat.r8 --map -o map.png --backend cpu {camera}"), 0);
    // Read as heights, the picture gives a number for each colour: in a corner, and in the margin.
    folder.write("pixels.csv", "25,10\n25,0\n");
    let table = folder.run("query height map.png --encoding terrarium --points pixels.csv", 0).0;
    let colours: Vec<_> = table.lines().map(|line| line.rsplit(',').next()).collect();
    assert_eq!(colours[1], colours[2]);
}
