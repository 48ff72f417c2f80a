//! Wavefront OBJ, with the shortest numbers that read back exactly.

use std::fmt::Write as _;
use std::io::{self, Write};

use quadrel::mesh::Paint;

use super::textures::to_bottom_left;
use super::{MeshExport, SideFile, Textures, write_in_runs};
use crate::mesh_format::to_srgb;

pub(super) fn write(
    mesh: &MeshExport,
    paint: &Paint,
    stem: &str,
    out: &mut dyn Write,
    side_files: &mut Vec<SideFile>,
) -> io::Result<()> {
    let textures = Textures::encode(paint)?;
    let uvs = if textures.pngs.is_empty() { &[][..] } else { &paint.vertex_uvs };
    out.write_all(b"# Written by quadrel\n")?;
    if !paint.triangle_materials.is_empty() {
        let name = format!("{stem}.mtl");
        out.write_all(format!("mtllib {name}\n").as_bytes())?;
        side_files.push(SideFile { name, bytes: library(paint, &textures, stem).into() });
        side_files.extend(textures.into_files(stem));
    }

    write_in_runs(out, mesh.positions.len(), &|run, text| {
        for vertex in run {
            text.push(b'v');
            push_numbers(text, mesh.positions[vertex]);
            if let Some(&[red, green, blue, _]) = paint.vertex_colours.get(vertex) {
                push_numbers(text, [red, green, blue].map(|byte| (f32::from(byte) / 0.0255).round() / 1e4));
            }
            text.push(b'\n');
        }
    })?;
    write_in_runs(out, uvs.len(), &|run, text| {
        uvs[run].iter().for_each(|&uv| push_line(text, b"vt", to_bottom_left(uv)));
    })?;
    write_in_runs(out, mesh.normals.len(), &|run, text| {
        mesh.normals[run].iter().for_each(|&normal| push_line(text, b"vn", normal));
    })?;

    // A corner has one number for its position, texture coordinates and normal.
    let before_each: &[&[u8]] = match (!uvs.is_empty(), !mesh.normals.is_empty()) {
        (false, false) => &[],
        (true, false) => &[b"/"],
        (false, true) => &[b"//"],
        (true, true) => &[b"/", b"/"],
    };
    write_in_runs(out, mesh.triangles.len(), &|run, text| {
        let (mut digits, materials) = (itoa::Buffer::new(), &paint.triangle_materials);
        for id in run {
            if let Some(material) =
                materials.get(id).filter(|&&material| id == 0 || materials[id - 1] != material)
            {
                text.extend_from_slice(format!("usemtl material{material}\n").as_bytes());
            }
            text.push(b'f');
            for vertex in mesh.triangles[id] {
                let number = digits.format(u64::from(vertex) + 1).as_bytes();
                text.push(b' ');
                text.extend_from_slice(number);
                for before in before_each {
                    text.extend_from_slice(before);
                    text.extend_from_slice(number);
                }
            }
            text.push(b'\n');
        }
    })
}

fn library(paint: &Paint, textures: &Textures, stem: &str) -> String {
    let mut text = String::new();
    for (number, (material, texture)) in paint.materials.iter().zip(&textures.of_material).enumerate() {
        let [red, green, blue] = material.colour.map(to_srgb);
        _ = writeln!(text, "newmtl material{number}\nKd {red:.6} {green:.6} {blue:.6}\nKs 0 0 0\nillum 1");
        if let Some((number, texture)) = texture.zip(material.texture.as_ref()) {
            let options = if texture.wrap == [quadrel::mesh::Wrap::Clamp; 2] { "-clamp on " } else { "" };
            for map in ["map_Kd"].into_iter().chain((texture.cutoff > 0).then_some("map_d")) {
                _ = writeln!(text, "{map} {options}{}", Textures::name(stem, number));
            }
        }
    }
    text
}

fn push_line<const N: usize>(text: &mut Vec<u8>, keyword: &[u8], numbers: [f32; N]) {
    text.extend_from_slice(keyword);
    push_numbers(text, numbers);
    text.push(b'\n');
}

#[inline]
fn push_numbers<const N: usize>(text: &mut Vec<u8>, numbers: [impl zmij::Float; N]) {
    let mut digits = zmij::Buffer::new();
    for number in numbers {
        let number = digits.format(number).as_bytes();
        text.push(b' ');
        text.extend_from_slice(number.strip_suffix(b".0").unwrap_or(number));
    }
}
