//! Cut and mutated files give an error or a sound model, and never a panic.

use serde_json::Value;

use super::gltf::{draco_compressed, instanced, meshopt_compressed, sparse, textured};
use super::ply_and_stl::{binary_ply, binary_stl, plain_ply, text_ply, text_stl};
use super::*;
use crate::export::MeshFormat;
use crate::import::model::side_files::SideFiles;
use crate::import::model::{Shape, parse};

const OBJ: &str = "mtllib m.mtl\nv 0 0 0 1 0 0\nv 2 0 0\nv 2 2 \\\n0\nv 1.5 0.5 1e-3\nvt 0 0\nvt 1 1\nvn 0 0 1\n\
    usemtl a\nf 1/1/1 2/2/1 3/-1/1 -1/1/1\nusemtl b\nf 1//1 2//1 3//1\n";
const MTL: &str = "newmtl a\nmap_Kd -s 2 2 -o 1 t.png\nnewmtl b\nKd 1 0.5 0\n";

/// Words and values that lie on the edges of what the readers check.
const EDGES: [&str; 16] = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "5",
    "6",
    "255",
    "5125",
    "65536",
    "4294967295",
    "18446744073709551615",
    "1e308",
    "nan",
    "\\\n",
    "/",
];

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..bytes.len());
    let end = (at + random.usize(1..9)).min(bytes.len());
    match random.u8(..6) {
        0 => bytes[at] ^= 1 << random.u8(..8),
        1 => bytes[at] = random.u8(..),
        2 => bytes[at..end].fill([0, 0xff, 0x7f][random.usize(..3)]),
        3 => bytes.copy_within(at..end, random.usize(..=at)),
        4 => drop(bytes.splice(at..at, EDGES[random.usize(..EDGES.len())].bytes())),
        _ => drop(bytes.splice(at..end, EDGES[random.usize(..EDGES.len())].bytes())),
    }
}

/// Replaces one value by a number or removes it, so that the text stays JSON.
fn mutate_json(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            let at = random.usize(..items.len());
            if random.u8(..16) == 0 { drop(items.remove(at)) } else { mutate_json(&mut items[at], random) }
        }
        Value::Object(members) if !members.is_empty() => {
            let key = members.keys().nth(random.usize(..members.len())).unwrap().clone();
            if random.u8(..16) == 0 {
                drop(members.remove(&key))
            } else {
                mutate_json(&mut members[&key], random)
            }
        }
        _ => *value = EDGES[random.usize(..EDGES.len())].parse().unwrap_or(4.into()),
    }
}

/// Returns whether the bytes were accepted.
fn assert_sound(format: MeshFormat, bytes: Vec<u8>, folder: &Folder) -> bool {
    let Ok(Shape { positions, triangles, paint }) =
        parse(format, &bytes, &mut SideFiles::beside(&folder.path("m"), &ModelOptions::default()))
    else {
        return false;
    };
    assert!(triangles.as_flattened().iter().all(|&vertex| (vertex as usize) < positions.len()));
    assert!(
        [paint.vertex_colours.len(), paint.vertex_uvs.len()].iter().all(|n| [0, positions.len()].contains(n))
    );
    assert!([0, triangles.len()].contains(&paint.triangle_materials.len()));
    assert!(paint.triangle_materials.iter().all(|&material| (material as usize) < paint.materials.len()));
    assert!(paint.vertex_uvs.as_flattened().iter().all(|part| part.is_finite()));
    quadrel::Mesh::from_f64(&positions, triangles).is_ok()
}

#[test]
fn every_cut_of_a_binary_file_is_refused() {
    let folder = Folder::new();
    let files = [
        (MeshFormat::Ply, binary_ply("big", "\n")),
        (MeshFormat::Ply, plain_ply(1.0, &[0, 1, 2])),
        (MeshFormat::Stl, binary_stl(2)),
        (MeshFormat::Glb, textured().glb()),
    ];
    for (format, bytes) in files {
        for length in 0..=bytes.len() {
            assert_eq!(
                assert_sound(format, bytes[..length].into(), &folder),
                length == bytes.len(),
                "{format:?} {length}"
            );
        }
    }
}

/// `QUADREL_FUZZ_ROUNDS` asks for a longer run.
#[test]
fn mutated_files_never_panic() {
    let rounds = std::env::var("QUADREL_FUZZ_ROUNDS").map_or(2_000, |rounds| rounds.parse().unwrap());
    let (mut random, folder) = (fastrand::Rng::with_seed(rounds), Folder::new());
    folder.write("t.png", png());
    let files = [
        (MeshFormat::Obj, OBJ.into()),
        (MeshFormat::Ply, text_ply().into()),
        (MeshFormat::Ply, binary_ply("little", "\n")),
        (MeshFormat::Ply, plain_ply(1.0, &[0, 1, 2])),
        (MeshFormat::Stl, text_stl().into()),
        (MeshFormat::Stl, binary_stl(2)),
    ];
    let documents = [instanced(), sparse(), meshopt_compressed(), draco_compressed(), textured()];
    let mut accepted = 0;
    for round in 0..rounds {
        if round % 16 == 0 {
            let mut library = MTL.into();
            (0..random.u8(..3)).for_each(|_| mutate(&mut library, &mut random));
            folder.write("m.mtl", library);
        }
        for (format, mut bytes) in files.clone() {
            (0..random.u8(1..4)).for_each(|_| mutate(&mut bytes, &mut random));
            bytes.truncate(random.usize(..8 * bytes.len()));
            accepted += u64::from(assert_sound(format, bytes, &folder));
        }
        for mut gltf in documents.clone() {
            for _ in 0..random.u8(1..4) {
                if random.bool() {
                    mutate_json(&mut gltf.json, &mut random)
                } else {
                    mutate(&mut gltf.buffer, &mut random)
                }
            }
            accepted += u64::from(assert_sound(MeshFormat::Glb, gltf.glb(), &folder));
        }
    }
    assert!((rounds..9 * rounds).contains(&accepted), "{accepted} were accepted, so few got far");
}
