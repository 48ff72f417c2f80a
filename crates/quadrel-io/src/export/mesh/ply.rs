//! Binary little-endian PLY.

use std::io::{self, Write};

use bytemuck::bytes_of;
use quadrel::mesh::Paint;

use super::textures::to_bottom_left;
use super::{MeshExport, SideFile, Textures, write_in_runs};
use crate::mesh_format::{to_byte, to_srgb};

pub(super) fn write(
    mesh: &MeshExport,
    paint: &Paint,
    stem: &str,
    out: &mut dyn Write,
    side_files: &mut Vec<SideFile>,
) -> io::Result<()> {
    let textures = Textures::encode(paint)?;
    let is_single = mesh.is_exact_in_f32();
    let is_textured = !textures.pngs.is_empty();
    let colours: Vec<_> =
        paint.materials.iter().map(|it| it.colour.map(|channel| to_byte(to_srgb(channel)))).collect();
    // White changes nothing under a texture or vertex colours, and some programs would show only it.
    let is_otherwise_plain = paint.vertex_colours.is_empty() && textures.of_material.contains(&None);
    let has_face_colours = !paint.triangle_materials.is_empty()
        && (is_otherwise_plain || colours.iter().any(|&colour| colour != [u8::MAX; 3]));

    let properties = |is_wanted: bool, kind: &str, names: &[&str]| -> String {
        names.iter().filter(|_| is_wanted).map(|name| format!("property {kind} {name}\n")).collect()
    };
    let texture_comment = |number| format!("comment TextureFile {}\n", Textures::name(stem, number));
    let header = [
        "ply\nformat binary_little_endian 1.0\ncomment Written by quadrel\n".into(),
        (0..textures.pngs.len()).map(texture_comment).collect(),
        format!("element vertex {}\n", mesh.positions.len()),
        properties(true, if is_single { "float" } else { "double" }, &["x", "y", "z"]),
        properties(!mesh.normals.is_empty(), "float", &["nx", "ny", "nz"]),
        properties(!paint.vertex_colours.is_empty(), "uchar", &["red", "green", "blue", "alpha"]),
        // Blender reads texture coordinates from the vertices, and MeshLab from the faces.
        properties(is_textured, "float", &["s", "t"]),
        format!("element face {}\n", mesh.triangles.len()),
        properties(true, "list uchar uint", &["vertex_indices"]),
        properties(is_textured, "list uchar float", &["texcoord"]),
        properties(is_textured, "int", &["texnumber"]),
        properties(has_face_colours, "uchar", &["red", "green", "blue"]),
        "end_header\n".into(),
    ];
    out.write_all(header.concat().as_bytes())?;

    write_in_runs(out, mesh.positions.len(), &|run, bytes| {
        for vertex in run {
            match is_single {
                true => bytes.extend_from_slice(bytes_of(&mesh.positions[vertex].map(|part| part as f32))),
                false => bytes.extend_from_slice(bytes_of(&mesh.positions[vertex])),
            }
            if let Some(normal) = mesh.normals.get(vertex) {
                bytes.extend_from_slice(bytes_of(normal));
            }
            if let Some(colour) = paint.vertex_colours.get(vertex) {
                bytes.extend_from_slice(colour);
            }
            if is_textured {
                bytes.extend_from_slice(bytes_of(&to_bottom_left(paint.vertex_uvs[vertex])));
            }
        }
    })?;
    write_in_runs(out, mesh.triangles.len(), &|run, bytes| {
        for id in run {
            bytes.push(3);
            bytes.extend_from_slice(bytes_of(&mesh.triangles[id]));
            let Some(&material) = paint.triangle_materials.get(id) else { continue };
            if is_textured {
                let uvs = mesh.triangles[id].map(|vertex| to_bottom_left(paint.vertex_uvs[vertex as usize]));
                let texture = textures.of_material[material as usize].map_or(-1, |number| number as i32);
                bytes.push(6);
                bytes.extend_from_slice(bytes_of(&uvs));
                bytes.extend_from_slice(bytes_of(&texture));
            }
            if has_face_colours {
                bytes.extend_from_slice(&colours[material as usize]);
            }
        }
    })?;
    side_files.extend(textures.into_files(stem));
    Ok(())
}
