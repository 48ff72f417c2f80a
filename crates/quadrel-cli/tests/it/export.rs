//! `quadrel export` to one mesh.

use std::fmt::Write;

use quadrel::Rect;
use quadrel::glam::{DVec2, DVec3, dvec2};
use quadrel::mesh::Image;
use quadrel_io::export::write_png;
use quadrel_io::import::model::{self, Model};

use crate::Folder;

const CORNER: DVec2 = dvec2(500_000.0, 5_000_000.0);
const CAMERA: &str = "--eye 499900,4999900,300 --target 500300,5000200,0 --size 320x180";

fn height(column: u32, row: u32) -> f64 {
    (20.0 * (f64::from(column) / 17.0).sin() * (f64::from(row) / 23.0).cos()).round()
}

/// Where a sample of `hills.asc` is.
fn place(column: u32, row: u32) -> DVec2 {
    CORNER + dvec2(column.into(), (199 - row).into()) * 2.0
}

/// A folder with `hills.asc`: 300 x 200 samples, 2 m apart, with holes where `is_hole` says.
fn hills(is_hole: impl Fn(u32, u32) -> bool) -> Folder {
    let mut text =
        "ncols 300\nnrows 200\nxllcenter 500000\nyllcenter 5000000\ncellsize 2\nnodata_value -99\n"
            .to_owned();
    for (column, row) in (0..200).flat_map(|row| (0..300).map(move |column| (column, row))) {
        let value = if is_hole(column, row) { -99.0 } else { height(column, row) };
        write!(text, "{value}{}", if column == 299 { '\n' } else { ' ' }).unwrap();
    }
    let folder = Folder::new();
    folder.write("hills.asc", text);
    folder
}

fn read(folder: &Folder, name: &str) -> Model {
    model::open(folder.path(name)).unwrap()
}

fn ground(model: &Model) -> Rect {
    Rect::around(model.positions.iter().map(|&position| DVec3::from(position).truncate()))
}

#[test]
fn a_terrain_keeps_its_bound_and_its_coordinates_in_every_format() {
    let folder = hills(|_, _| false);
    let said = folder.json("export hills.asc -o a.ply --max-error 1.5");
    let model = read(&folder, "a.ply");
    assert_eq!(ground(&model), Rect::new(place(0, 0), place(299, 199)));
    let tree = quadrel::MeshTree::build(&model.mesh, quadrel::Axis::Z);
    let samples = (0..200).flat_map(|row| (0..300).map(move |column| (column, row)));
    let errors = samples
        .map(|(column, row)| (tree.height_at(place(column, row)).unwrap() - height(column, row)).abs());
    let stated = said["max_error"].as_f64().unwrap();
    assert!(stated <= 1.5 && (1.0..=stated + 1e-4).contains(&errors.fold(0.0, f64::max)));
    for name in ["a.glb", "a.obj", "a.stl"] {
        folder.run(&format!("export hills.asc -o {name} --max-error 1.5"), 0);
        let other = read(&folder, name).mesh;
        assert_eq!(other.triangles().len(), said["triangles"]);
        assert!((other.area() / model.mesh.area() - 1.0).abs() < 1e-4, "{name}");
    }
}

#[test]
fn a_budget_a_region_and_the_default_say_what_they_give() {
    let folder = hills(|column, row| column % 40 == 7 && row % 30 == 5);
    let (said, notes) = folder.run("export hills.asc -o a.ply", 0);
    assert!(said.ends_with("exact\n") && notes.contains("a million triangles"));
    for (budget, loose) in [(20_000, false), (600, true)] {
        let (said, notes) = folder.run(&format!("export hills.asc -o a.ply --max-triangles {budget}"), 0);
        assert!(read(&folder, "a.ply").mesh.triangles().len() <= budget && said.contains("within"));
        assert_eq!(notes.contains("holes"), loose);
    }
    folder.run("export hills.asc -o a.ply --max-error 3 --region 500101,5000050,500200,9000000", 0);
    assert_eq!(ground(&read(&folder, "a.ply")), Rect::new(place(50, 0), place(100, 174)));
}

#[test]
fn a_larger_budget_never_gives_a_much_worse_mesh() {
    let folder = hills(|column, row| column % 40 == 7 && row % 30 == 5);
    let budgets = (0..24).map(|step| (600.0 * 1.12_f64.powi(step)) as u32);
    let error = |budget| {
        folder.json(&format!("export hills.asc -o a.ply --max-triangles {budget}"))["max_error"].as_f64()
    };
    let errors: Vec<_> = budgets.map(|budget| error(budget).unwrap()).collect();
    assert!(errors.windows(2).all(|pair| pair[1] <= 2.0 * pair[0]), "{errors:?}");
}

#[test]
fn a_small_memory_lowers_the_budget_and_does_not_fail() {
    let folder = Folder::new();
    let mut rng = fastrand::Rng::with_seed(1);
    folder.write("noise.r16", (0..2 * 900 * 900).map(|_| rng.u8(..)).collect::<Vec<_>>());
    assert!(folder.run("export noise.r16 -o a.glb --memory 32MiB", 0).1.contains("--memory allows only"));
    let said = folder.json("export noise.r16 -o a.glb --memory 32MiB --max-triangles 2000");
    assert!(said["triangles"].as_u64().unwrap() <= 2000);
}

#[test]
fn build_replaces_only_its_own_kind_of_file() {
    let folder = hills(|_, _| false);
    folder.write("first.asc", "precious");
    assert!(folder.run("build -o first.asc hills.asc", 1).1.contains("not replaced"));
    assert_eq!(std::fs::read(folder.path("first.asc")).unwrap(), b"precious");
}

#[test]
fn a_camera_gives_what_render_draws_from_memory_or_from_a_file() {
    let folder = hills(|column, row| column > 250 && row > 150);
    folder.run("build hills.asc -o hills.qdl", 0);
    for options in [CAMERA, "--max-error 2"] {
        let bytes = ["asc", "qdl"].map(|kind| {
            folder.run(&format!("export hills.{kind} -o a.ply {options}"), 0);
            std::fs::read(folder.path("a.ply")).unwrap()
        });
        assert!(bytes[0] == bytes[1], "{options}");
    }
    let [fine, coarse] = [1, 8].map(|pixels| {
        folder.json(&format!("export hills.asc -o a.ply {CAMERA} --pixel-error {pixels}"))["triangles"]
            .as_u64()
            .unwrap()
    });
    assert!(coarse * 2 < fine);
}

#[test]
#[ignore = "needs a GPU driver"]
fn a_camera_gives_as_many_triangles_as_the_gpu_draws() {
    let folder = hills(|_, _| false);
    let drawn = folder.json(&format!("render hills.asc -o a.png --backend gpu {CAMERA}"));
    assert_eq!(
        folder.json(&format!("export hills.asc -o a.ply {CAMERA}"))["triangles"],
        drawn["triangles_drawn"]
    );
}

#[test]
fn imagery_becomes_a_texture_that_lies_in_place() {
    let folder = hills(|_, _| false);
    let [columns, rows] = [600, 400];
    let pixels =
        (0..columns * rows).map(|at| [(at % columns / 3) as u8, (at / columns / 2) as u8, 0, 255]).collect();
    write_png(std::fs::File::create(folder.path("map.png")).unwrap(), &Image { columns, rows, pixels })
        .unwrap();
    folder.run(
        "export hills.asc -o a.obj --imagery map.png --max-error 2 --region 500110,5000030,500560,5000300",
        0,
    );
    let Model { positions, paint, .. } = read(&folder, "a.obj");
    let texture = paint.materials.iter().find_map(|material| material.texture.as_ref()).unwrap();
    for (position, [u, v]) in positions.iter().zip(&paint.vertex_uvs) {
        let [x, y] = [(u, texture.image.columns), (v, texture.image.rows)]
            .map(|(share, side)| ((share * side as f32) as u32).min(side - 1));
        let [red, green, ..] = texture.image.pixels[(y * texture.image.columns + x) as usize].map(f64::from);
        let from_north_west = (DVec3::from(*position).truncate() - place(0, 0)).abs();
        assert!((dvec2(red * 3.0, green * 2.0) - from_north_west).abs().max_element() < 5.0, "{position:?}");
    }
}

#[test]
fn a_mesh_is_converted_whole_or_in_part() {
    let folder = Folder::new();
    folder
        .write("two.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 900 0 0\nv 901 0 0\nv 900 1 0.1\nf 1 2 3\nf 4 5 6\n");
    assert_eq!(folder.json("export two.obj -o a.glb")["triangles"], 2);
    folder.run("export two.obj -o a.ply --up z --region 899,-1,902,2", 0);
    assert_eq!(read(&folder, "a.ply").positions, [[900.0, 0.0, 0.0], [901.0, 0.0, 0.0], [900.0, 1.0, 0.1]]);
    assert!(folder.run("export two.obj -o a.ply --eye 0,0,9 --target 0,1,99", 1).1.contains("sees none"));
    folder.run("export two.obj -o a.ply --max-error 1", 2);
    folder.run("export two.obj -o two.obj", 1);
}

#[test]
fn bad_requests_are_refused_and_write_nothing() {
    let folder = hills(|column, _| column < 100);
    folder.run("build hills.asc -o lossy.qdl --max-error 0.75", 0);
    for (arguments, status, cause) in [
        ("hills.asc --max-error -1", 2, "not negative"),
        ("hills.asc --max-error nan", 2, "finite"),
        ("hills.asc --max-triangles 1", 1, "the limit of 1"),
        ("hills.asc --region 0,0,9,9", 1, "outside"),
        ("hills.asc --region 500000,5000000,500050,5000050", 1, "no valid cell"),
        ("hills.asc --region 9,9,0,0", 2, "minimum"),
        ("hills.asc --max-error 1 --eye 0,0,0", 2, "cannot be used"),
        ("hills.asc --max-error 1 --fov 20", 2, "--eye"),
        ("lossy.qdl --max-error 0.1", 1, "stored to within"),
    ] {
        let (_, message) = folder.run(&format!("export {arguments} -o a.glb"), status);
        assert!(message.contains(cause) && !folder.path("a.glb").exists(), "{arguments}: {message}");
    }
    assert!(folder.run("export hills.asc -o a.fbx", 2).1.contains(".glb"));
    assert!(hills(|_, _| true).run("export hills.asc -o a.glb", 1).1.contains("no valid"));
}
