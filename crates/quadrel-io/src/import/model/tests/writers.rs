use std::process::Command;

use quadrel::glam::{DAffine3, DQuat};
use quadrel::landscape::Landscape;
use quadrel::terrain::detail::{GridMesh, Mesher};
use quadrel::{Axis, Frame, Heightmap, Terrain};

use super::*;
use crate::export::{Glb, MeshExport, TerrainExport, write_mesh};

const TRIANGLES: [[u32; 3]; 2] = [[0, 1, 2], [0, 2, 3]];
const NORMALS: [[f32; 3]; 4] = [[0.0, 0.0, 1.0]; 4];

/// What the file reads as, and the writer's notes.
fn round_trip(name: &str, mesh: &MeshExport) -> (Model, String) {
    let folder = Folder::new();
    let notes = write_mesh(folder.path(name), mesh, &[]).unwrap();
    (open(folder.path(name)).unwrap(), notes.concat())
}

/// A strip of vertices in degrees, with more of them than 16 bits count.
fn strip_in_degrees() -> (Vec<[f64; 3]>, Vec<[u32; 3]>) {
    let mut random = fastrand::Rng::with_seed(4);
    let vertex = |at: u32| {
        [138.0 + f64::from(at / 2) / 36e3, 35.0 + f64::from(at % 2) / 3.0, (random.f32() * 3e3).into()]
    };
    ((0..70_000).map(vertex).collect(), (2..70_000).map(|at| [at - 2, at - 1, at]).collect())
}

#[test]
fn obj_and_ply_keep_doubles_exactly_on_any_number_of_threads() {
    let (positions, triangles) = strip_in_degrees();
    for (name, threads) in [("m.obj", 1), ("m.obj", 3), ("m.ply", 1), ("m.ply", 3)] {
        let (model, notes) =
            on_threads(threads, || round_trip(name, &MeshExport::new(&positions, &triangles, Axis::Z)));
        assert!(model.positions == positions && model.mesh.triangles() == triangles && notes.is_empty());
    }
}

#[test]
fn glb_is_y_up_in_metres() {
    let (positions, triangles) = strip_in_degrees();
    let metres_per_unit = DVec3::new(91e3, 111e3, 0.3048);
    for up in Axis::ALL {
        let (model, _) = round_trip(
            "m.glb",
            &MeshExport { metres_per_unit, ..MeshExport::new(&positions, &triangles, up) },
        );
        assert_eq!(model.mesh.triangles(), triangles);
        for (&read, &written) in model.positions.iter().zip(&positions) {
            let DVec3 { x, y, z } = DVec3::from(written) * metres_per_unit;
            assert!(
                DVec3::from(read).distance([[-y, x, z], [x, y, z], [x, z, -y]][up.index()].into()) < 0.005
            );
        }
    }
}

#[test]
fn stl_is_moved_only_where_float32_would_lose_precision() {
    let (model, notes) = round_trip("m.stl", &MeshExport::new(&SQUARE, &TRIANGLES, Axis::Z));
    assert_eq!((model.corners(), &notes[..]), (HALVES.into(), ""));

    let far = SQUARE.map(|[x, y, z]| [x + 500_000.01, y + 5_000_000.01, z + 0.5]);
    let with_stray = [&far[..], &[[0.0; 3]]].concat();
    let (model, notes) = round_trip("m.stl", &MeshExport::new(&with_stray, &TRIANGLES, Axis::Z));
    assert!(notes.contains("add 500001, 5000001, 0 to undo"), "{notes}");
    for (&read, written) in model.positions.iter().zip(far) {
        assert!(
            (DVec3::from(read) + DVec3::new(500_001.0, 5_000_001.0, 0.0)).distance(written.into()) < 1e-6
        );
    }

    let metres_per_unit = DVec3::new(100.0, 200.0, 0.5);
    let (model, notes) =
        round_trip("m.stl", &MeshExport { metres_per_unit, ..MeshExport::new(&SQUARE, &TRIANGLES, Axis::Z) });
    assert_eq!(model.positions[2], [400.0, 800.0, 0.0]);
    assert!(notes.contains("multiplied by 200, 400, 1"), "{notes}");
}

#[test]
fn paint_survives_each_format_that_can_hold_it() {
    let paint = square_paint();
    let mesh = MeshExport {
        normals: &NORMALS,
        paint: Some(&paint),
        ..MeshExport::new(&SQUARE, &TRIANGLES, Axis::Y)
    };
    for name in ["m.glb", "m.obj", "m.ply", "-my #1\nmodel.obj"] {
        let (model, _) = round_trip(name, &mesh);
        assert_eq!((model.corners(), &model.notes), (HALVES.into(), &vec![]), "{name}");
        assert_eq!(model.corner_uvs(0), paint.vertex_uvs[..3], "{name}");
        for (id, material) in paint.materials.iter().enumerate() {
            let colours =
                |paint: &Paint, triangle: [u32; 3]| triangle.map(|at| paint.vertex_colours[at as usize]);
            assert_eq!(
                colours(&model.paint, model.mesh.triangles()[id]),
                colours(&paint, TRIANGLES[id]),
                "{name}"
            );
            let image = |material: &Material| material.texture.clone().map(|texture| texture.image);
            assert_eq!(image(model.material(id)), image(material), "{name}");
            assert!(
                model.material(id).colour.iter().zip(material.colour).all(|(a, b)| (a - b).abs() < 0.004),
                "{name}"
            );
        }
    }
    assert!(round_trip("m.stl", &mesh).1.contains("no colours"));
    assert_eq!(round_trip("m.glb", &MeshExport { paint: None, ..mesh }).0.paint, Paint::default());
}

#[test]
fn a_refused_export_leaves_every_file_as_it_was() {
    let (folder, paint) = (Folder::new(), square_paint());
    let inputs = [folder.write("m.obj.0.png", "kept"), folder.write("in.ply", "kept")];
    let good = MeshExport { paint: Some(&paint), ..MeshExport::new(&SQUARE, &TRIANGLES, Axis::Z) };
    let cases = [
        ("m.obj", good, "m.obj.0.png: this is an input"),
        ("./in.ply", good, "this is an input"),
        ("m.fbx", good, ".glb, .obj, .ply or .stl"),
        ("m.glb", MeshExport { triangles: &[[0, 1, 4]; 2], ..good }, "a vertex that the mesh lacks"),
        ("m.glb", MeshExport { normals: &NORMALS[1..], ..good }, "for every vertex or for none"),
        ("m.glb", MeshExport { triangles: &[], ..good }, "no triangles"),
        ("m.ply", MeshExport { positions: &[[f64::NAN; 3]; 4], ..good }, "vertex 0 is not finite"),
    ];
    for (name, mesh, cause) in cases {
        let message = write_mesh(folder.path(name), &mesh, &inputs).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
    assert!(inputs.iter().all(|input| fs::read(input).unwrap() == b"kept"));
}

/// The first `materials` of the square's, in turn.
fn striped(mesh: &GridMesh, materials: usize) -> Option<Paint> {
    (materials > 0).then(|| Paint {
        vertex_uvs: vec![[0.5; 2]; mesh.vertices.len()],
        triangle_materials: (0..mesh.triangles.len()).map(|id| (id % materials) as u32).collect(),
        materials: square_paint().materials[..materials].to_vec(),
        ..Paint::default()
    })
}

/// The whole surface of a landscape, written while it is meshed or afterwards.
fn terrain_glb(path: PathBuf, side: u32, materials: usize, is_meanwhile: bool) -> PathBuf {
    let terrain = Terrain::build(&Landscape::new(side, side, 3).unwrap()).unwrap();
    let mesher = Mesher::new(&terrain, &Default::default()).unwrap();
    let export = match is_meanwhile {
        true => TerrainExport::within(&mesher, 0.0, &path, &[]).unwrap(),
        false => TerrainExport::new(mesher.mesh(mesher.window(), 0.0).unwrap(), &path, &[]),
    };
    let paint = striped(export.mesh(), materials);
    export.finish(terrain.frame(), paint.as_ref()).unwrap();
    path
}

#[test]
fn a_glb_that_is_written_while_it_is_meshed_holds_the_same() {
    let folder = Folder::new();
    // With short indices; with just too many vertices for them; large enough to be saved in parts.
    for (side, materials) in [(200, 0), (257, 1), (300, 2), (700, 0)] {
        let expected = open(terrain_glb(folder.path("after.glb"), side, materials, false)).unwrap();
        let [one, three] = [1, 3].map(|threads| {
            on_threads(threads, || terrain_glb(folder.path(&format!("{threads}.glb")), side, materials, true))
        });
        assert!(fs::read(&one).unwrap() == fs::read(three).unwrap(), "{side}");
        let found = open(one).unwrap();
        assert!(found.corners() == expected.corners() && found.paint == expected.paint, "{side}");
    }
}

#[test]
fn a_terrain_s_stated_error_counts_the_rounding_of_its_file() {
    for (cell, is_exact) in [(0.5, true), (0.3, false)] {
        let heights = (0..400 * 9).map(|at| if at % 400 == 390 { 300.0 } else { 0.0 }).collect();
        let map = Heightmap::new(Frame::local(400, 9, cell).unwrap(), heights).unwrap();
        let (folder, terrain) = (Folder::new(), Terrain::build(&map).unwrap());
        let mesher = Mesher::new(&terrain, &Default::default()).unwrap();
        for (name, up) in [("a.glb", 1), ("a.stl", 2), ("a.ply", 2)] {
            let export = TerrainExport::within(&mesher, 0.0, folder.path(name), &[]).unwrap();
            let stated = export.finish(terrain.frame(), None).unwrap().error;
            let error = |vertex: &[f64; 3]| {
                let ground = terrain.height_at([vertex[0], 1.0].into()).unwrap().unwrap();
                (ground - vertex[up]).abs()
            };
            let found = open(folder.path(name)).unwrap().positions.iter().map(error).fold(0.0, f64::max);
            assert!(found <= stated + 1e-9 && stated < 0.01, "{name}: {found} of {stated}");
            assert_eq!(stated == 0.0, is_exact || name == "a.ply", "{name}");
        }
    }
}

/// With every kind of attribute, under a node matrix.
fn full_glb(transform: DAffine3) -> Vec<u8> {
    let (mut bytes, positions) = (Vec::new(), SQUARE.map(|corner| corner.map(|part| part as f32)));
    let glb = Glb {
        positions: &positions,
        triangles: &TRIANGLES,
        normals: &NORMALS,
        paint: Some(&square_paint()),
        transform,
    };
    glb.write(&mut bytes).unwrap();
    bytes
}

fn on_the_globe() -> DAffine3 {
    DAffine3::from_rotation_translation(
        DQuat::from_rotation_y(0.7),
        DVec3::new(4_331_297.123, 4_633_133.456, -567_555.789),
    )
}

#[test]
fn a_glb_in_memory_keeps_its_matrix_in_double_precision() {
    let model = Folder::new().read("m.glb", full_glb(on_the_globe()));
    for (&read, &local) in model.corners().as_flattened().iter().zip(HALVES.as_flattened()) {
        assert!(on_the_globe().transform_point3(local.into()).distance(read.into()) < 1e-8);
    }
}

#[test]
#[ignore = "needs node, with the npm package gltf-validator on NODE_PATH"]
fn glb_passes_the_khronos_validator() {
    let (folder, (positions, triangles)) = (Folder::new(), strip_in_degrees());
    write_mesh(folder.path("bare.glb"), &MeshExport::new(&positions, &triangles, Axis::Z), &[]).unwrap();
    let validate = "require('gltf-validator').validateBytes(new Uint8Array(fs.readFileSync(process.argv[1])))\
        .then(report => console.log(JSON.stringify(report.issues)))";
    let terrain = terrain_glb(folder.path("terrain.glb"), 300, 1, true);
    for path in [terrain, folder.path("bare.glb"), folder.write("full.glb", full_glb(on_the_globe()))] {
        let output = Command::new("node").args(["-e", validate]).arg(path).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let issues: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(issues["numErrors"] == 0 && issues["numWarnings"] == 0, "{issues:#}");
    }
}
