use std::f64::consts::TAU;
use std::fmt::Write;

use quadrel::glam::DQuat;

use super::*;
use crate::import::model::scanner::Scanner;

const VERTICES: &str = "v 0 0 0\nv 2.0 0 0\nv 2 2.0 0\nv 0 2 0\n";

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = format!("{VERTICES}f 1 2 3 4\n");
    let utf16 =
        |to_bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(to_bytes).collect();
    let texts = [
        clean.clone(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \t\n\n  "),
        clean.replace('\n', " # C:\\models\\\n"),
        clean.replace('\n', "#tight\n"),
        clean.replace(' ', "\t"),
        clean.replace(' ', " \\\n "),
        clean.replace(' ', "\\ \r\n"),
        clean.replace(".0", ",0"),
        clean.replace("2.0", "+0.2E1"),
        clean.replace(" 0\n", " 0 1.0\n"),
        clean.to_uppercase(),
        format!("f 1 2 3 4\n{VERTICES}\x1a"),
        format!("{VERTICES}f -4 -3 -2 -1\nv 9 9 9\n"),
        format!("{VERTICES}vt 0.5\nvn 0 0 \\\n1\ng a\\\nf 1/1/1 2//1 3/-1 4/0/-1\n"),
        format!("{VERTICES}f 1/5 2/6 3/7 4/8\n"),
    ];
    let others =
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), [b"# Z\xfcrich\n", clean.as_bytes()].concat()];
    let folder = Folder::new();
    for bytes in texts.map(String::into_bytes).into_iter().chain(others) {
        let model = folder.read("m.OBJ", &bytes);
        assert_eq!((model.corners(), model.notes), (HALVES.into(), vec![]), "{}", bytes.escape_ascii());
        assert_eq!(model.paint, Paint::default());
    }
}

#[test]
fn numbers_are_rounded_as_the_standard_library_rounds_them() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200_000 {
        let size = (random.f64() - 0.5) * 10_f64.powi(random.i32(-6..19));
        let text =
            if random.u8(..8) == 0 { format!("{size:e}") } else { format!("{size:.*}", random.usize(..20)) };
        let line = format!("{text}{}", [" 1234567 89012345678", "\n", ""][random.usize(..3)]);
        let read = Scanner::new(line.as_bytes()).number();
        assert_eq!(read.map(f64::to_bits), Some(text.parse::<f64>().unwrap().to_bits()), "{text}");
    }
}

#[test]
fn concave_faces_are_covered_exactly_and_keep_their_ids() {
    let (mut random, folder) = (fastrand::Rng::with_seed(2), Folder::new());
    let (mut text, mut faces) = (String::new(), Vec::new());
    for _ in 0..300 {
        let corners = random.usize(4..40);
        let turn = DQuat::from_scaled_axis(DVec3::from([(); 3].map(|()| random.f64() * TAU)));
        let corner =
            |at| DQuat::from_rotation_z(TAU * at as f64 / corners as f64) * DVec3::X * (0.1 + random.f64());
        let star: Vec<_> = (0..corners).map(corner).collect();
        for point in star.iter().map(|&point| turn * point + 5e6) {
            writeln!(text, "v {} {} {}", point.x, point.y, point.z).unwrap();
        }
        writeln!(text, "f{}", (1..=corners).rev().map(|back| format!(" -{back}")).collect::<String>())
            .unwrap();
        let area: f64 = (0..corners).map(|at| star[at].cross(star[(at + 1) % corners]).z).sum();
        faces.push((corners - 2, turn * DVec3::Z, area));
    }
    let mut triangles = folder.read("m.obj", text).corners().into_iter();
    for (count, normal, area) in faces {
        let areas: Vec<_> = triangles.by_ref().take(count).map(|it| area_vector(&it).dot(normal)).collect();
        assert!(areas.iter().all(|&area| area > -1e-7), "a triangle is turned over");
        assert!((areas.iter().sum::<f64>() - area).abs() < 1e-6);
    }
    assert_eq!(triangles.len(), 0);
}

#[test]
fn any_number_of_threads_reads_the_same() {
    let (mut random, folder) = (fastrand::Rng::with_seed(3), Folder::new());
    folder.write("m.mtl", "newmtl 0\nmap_Kd t.png\nnewmtl 1\nKd 1 0 0\n");
    folder.write("t.png", png());
    let (mut text, mut expected) = ("mtllib m.mtl\n".to_owned(), Vec::new());
    for vertex in 0..30_000_i64 {
        let colour = if vertex % 7_000 == 6_999 { " 1 0 0" } else { "" };
        writeln!(text, "v {vertex} \\\r\n0.5 1{colour}\r\nvt {} 0", vertex % 4).unwrap();
        let corners = [(); 3].map(|()| random.i64(0..=vertex));
        let [a, b, c] = corners.map(|at| if vertex < 20_000 { at + 1 } else { at - vertex - 1 });
        writeln!(text, "usemtl {}\nf {a}/{b} {b}/{c} \\\n{c}/{a}", vertex / 999 % 2).unwrap();
        expected.push(corners.map(|at| [at as f64, 0.5, 1.0]));
    }
    let alone = on_threads(1, || folder.read("m.obj", &text));
    assert_eq!(alone.corners(), expected);
    for threads in [2, 3] {
        let model = on_threads(threads, || folder.read("m.obj", &text));
        assert!(model.mesh == alone.mesh && model.paint == alone.paint);
        let cause = format!("line {}: expected a corner among the 30000 vertices", text.lines().count() + 1);
        on_threads(threads, || folder.assert_refused("m.obj", format!("{text}f 1 2 -30001\n"), &cause));
    }
}

#[test]
fn vertex_colours_are_read_on_either_scale() {
    for full in ["1", "255"] {
        let text = "v 0 0 0 X 0 0\nv 2 0 0 0 X 0 X\nv 2 2 0 0 0 X\nv 0 2 0\nf 1 2 3 4".replace('X', full);
        assert_eq!(Folder::new().read("m.obj", text).paint.vertex_colours, COLOURS);
    }
}

#[test]
fn materials_and_textures_are_found_as_other_machines_name_them() {
    let folder = Folder::new();
    let library = "newmtl Red Paint\r\nKd 1 0.5 0\r\nnewmtl a\nKd 0 0 0\nmap_Kd -bm 1 -s 2 1 -o 0 0.25 0 Maps\\MY WALL.PNG\n\
        newmtl b\nmap_Kd C:\\Users\\someone\\floor.png\n";
    let files = [
        folder.write("maps/my wall.png", png()),
        folder.write("my lib.mtl", library),
        folder.write("textures/floor.png", png()),
    ];
    let faces = "f 1 2 3\nusemtl Red Paint\nf 1 2 3\nusemtl a\nf 1/1 2/2 3/2\nusemtl b\nf 1/2 3/1 4/1\n";
    let model = folder.read("m.obj", format!("mtllib my lib.mtl\n{VERTICES}vt 0 0\nvt 0.5 0.5\n{faces}"));
    assert_eq!((&model.notes[..], &model.files[..]), (&[][..], &files[..]));
    assert_eq!(model.corners(), [0, 0, 0, 1].map(|half| HALVES[half]));
    assert_eq!(model.material(0).texture, None);
    assert!((model.material(1).colour[1] - 0.214).abs() < 1e-3);
    for id in [2, 3] {
        assert_eq!(*model.material(id), Material { colour: [1.0; 3], texture: Some(image().into()) });
    }
    assert_eq!(model.corner_uvs(2), [[0.0, 0.75], [1.0, 0.25], [1.0, 0.25]]);
    assert_eq!(model.corner_uvs(3), [[0.5, 0.5], [0.0, 1.0], [0.0, 1.0]]);
}

#[test]
fn a_mask_becomes_the_alpha_of_its_texture() {
    let folder = Folder::new();
    folder.write("leaf.png", png());
    folder.write("mask.png", png());
    // An opaque mask counts by its red; the texture as its own mask, by its alpha.
    for (mask, alphas) in [("mask.png", [255, 0, 0, 255]), ("leaf.png", [255; 4])] {
        folder.write("m.mtl", format!("newmtl a\nmap_Kd -clamp on leaf.png\nmap_d {mask}\n"));
        let model = folder.read("m.obj", format!("mtllib m.mtl\n{VERTICES}vt 0 0\nf 1/1 2/1 3/1\n"));
        let Texture { image, wrap, cutoff } = model.material(0).texture.clone().unwrap();
        assert_eq!((wrap, cutoff, image.pixels[1][1]), ([Wrap::Clamp; 2], 128, 255));
        assert!(image.pixels.iter().map(|pixel| pixel[3]).eq(alphas));
    }
    folder.write("m.mtl", "newmtl a\nKd 0 0 1\nmap_d mask.png\n");
    let model = folder.read("m.obj", format!("mtllib m.mtl\n{VERTICES}vt 0 0\nf 1/1 2/1 3/1\n"));
    let Texture { image, cutoff, .. } = model.material(0).texture.clone().unwrap();
    assert_eq!((model.material(0).colour, cutoff), ([0.0, 0.0, 1.0], 128));
    assert_eq!(image.pixels, [255, 0, 0, 255].map(|alpha| [255, 255, 255, alpha]));
}

#[test]
fn a_texture_that_cannot_be_read_is_a_note() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    folder.write("junk.png", "junk");
    folder.write("folder.png/inside", "");
    let absolute = elsewhere.write("private.png", png()).display().to_string();
    let cases = [
        ("gone.png", "is missing"),
        ("junk.png", "not a PNG"),
        ("folder.png", "not a regular file"),
        ("https://example.invalid/a.png", "only relative paths"),
        (&absolute, "only relative paths"),
    ];
    for (name, note) in cases {
        folder.write("m.mtl", format!("newmtl a\nKd 1 0 0\nmap_Kd {name}\n"));
        let model =
            folder.read("m.obj", format!("mtllib m.mtl\n{VERTICES}vt 0 0\nusemtl a\nf 1/1 2/1 3/1\n"));
        model.assert_noted(note);
        assert_eq!(model.paint.materials, [Material { colour: [1.0, 0.0, 0.0], texture: None }]);
    }
    folder
        .read("m.obj", format!("mtllib gone.mtl\n{VERTICES}f 1 2 3\n"))
        .assert_noted("\"gone.mtl\" is missing");
}

#[test]
fn what_is_left_out_is_named() {
    let model =
        Folder::new().read("m.obj", format!("My model\n{VERTICES}l 1 2\nf 1 2\nsurf 0 1\nf 1 2 3 4\n"));
    assert_eq!(model.corners(), HALVES);
    for note in
        ["line 1: \"My\" is not", "line 6: lines and points", "line 7: faces with fewer", "line 8: free-form"]
    {
        model.assert_noted(note);
    }
}

#[test]
fn bad_files_are_refused_by_line() {
    let folder = Folder::new();
    let cases = [
        ("f 1 2 5\n", "line 5: expected a corner among the 4 vertices, but found \"5\""),
        ("f 1 2 4294967299\n", "line 5"),
        ("f 1 2 18446744073709551619\n", "line 5"),
        ("f 0 1 2\n", "counted from 1"),
        ("f -5 1 2\n", "found \"-5\""),
        ("f 1 2 3.5\n", "found \"3.5\""),
        ("vt 0 0\nf 1/1 2/2 3/1\n", "line 6"),
        ("v nan 0 0\nf 1 2 3\n", "line 5: expected a finite number"),
        ("v 1e999 0 0\nf 1 2 3\n", "line 5: expected a finite number"),
        ("v 1,2,3\nf 1 2 3\n", "found \"1,2,3\""),
        ("v\u{a0}1 2 3\nf 1 2 3\n", "line 5: expected a space"),
        ("v 1 2\nf 1 2 3\n", "the line ends"),
        ("f 1 2 3\nf 1 2", "line 6: the file is cut short"),
        ("", "4 vertices and no faces"),
    ];
    for (end, cause) in cases {
        folder.assert_refused("m.obj", format!("{VERTICES}{end}"), cause);
    }
    folder.assert_refused("m.obj", "", "empty");
    folder.assert_refused("m.obj", "version https://git-lfs.github.com/spec/v1\n", "Git LFS");
}
