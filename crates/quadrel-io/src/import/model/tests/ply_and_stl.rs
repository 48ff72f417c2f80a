use super::*;

const PLY_ELEMENTS: &str = "element vertex 4\nproperty double x\nproperty short y\nproperty float z\n\
    property uchar red\nproperty uchar green\nproperty uchar blue\n\
    element edge 1\nproperty list uint8 int16 ends\n\
    element face 1\nproperty list uchar int vertex_indices\nproperty char flags\nend_header\n";

pub fn text_ply() -> String {
    let rows = "0 0 0 255 0 0\n2 0 0 0 255 0\n2 2 0 0 0 255\n0 2 0 255 255 255\n2 0 1\n4 0 1 2 3 -1\n";
    format!("ply\nformat ascii 1.0\ncomment made by hand\n{PLY_ELEMENTS}{rows}")
}

pub fn binary_ply(order: &str, line_end: &str) -> Vec<u8> {
    let mut bytes =
        format!("ply\nformat binary_{order}_endian 1.0\n{PLY_ELEMENTS}").replace('\n', line_end).into_bytes();
    let mut push = |little: &[u8]| match order {
        "big" => bytes.extend(little.iter().rev()),
        _ => bytes.extend(little),
    };
    for ([x, y, z], colour) in SQUARE.into_iter().zip(COLOURS) {
        push(&x.to_le_bytes());
        push(&(y as i16).to_le_bytes());
        push(&(z as f32).to_le_bytes());
        colour[..3].chunks(1).for_each(&mut push);
    }
    [&[2][..], &[0, 0], &[1, 0], &[4]].into_iter().for_each(&mut push);
    (0..4_i32).for_each(|index| push(&index.to_le_bytes()));
    push(&[0]);
    bytes
}

#[test]
fn ply_reads_the_same_in_every_encoding() {
    let texts = ["\n", "\r\n", "\r", " \n\n"].map(|end| text_ply().replace('\n', end).into_bytes());
    let binaries = [binary_ply("little", "\n"), binary_ply("big", "\n"), binary_ply("little", "\r\n")];
    let marked = format!("\u{feff}{}", text_ply()).into_bytes();
    for bytes in texts.into_iter().chain(binaries).chain([marked]) {
        let model = Folder::new().read("m.ply", bytes);
        assert_eq!((model.corners(), model.paint.vertex_colours), (HALVES.into(), COLOURS.into()));
    }
}

/// In the layout that has a shortcut: a triangle, then `face`, then a triangle.
pub fn plain_ply(last_z: f32, face: &[u32]) -> Vec<u8> {
    let mut bytes = Vec::from(
        "ply\nformat binary_little_endian 1.0\nelement vertex 4\nproperty float x\nproperty float y\n\
        property float z\nproperty uchar quality\nelement face 3\nproperty list uchar int vertex_indices\n\
        property short flags\nend_header\n",
    );
    for ([x, y, _], z) in SQUARE.into_iter().zip([0.0, 0.0, 0.0, last_z]) {
        bytes.extend([x as f32, y as f32, z].into_iter().flat_map(f32::to_le_bytes).chain([9]));
    }
    for face in [&[0, 1, 2], face, &[0, 2, 3]] {
        bytes.push(face.len() as u8);
        bytes.extend(face.iter().flat_map(|index| index.to_le_bytes()).chain([9, 9]));
    }
    bytes
}

#[test]
fn unusual_rows_among_plain_ones_are_read_or_named() {
    let folder = Folder::new();
    assert_eq!(folder.read("m.ply", plain_ply(0.0, &[0, 1, 2])).corners(), [0, 0, 1].map(|at| HALVES[at]));
    assert_eq!(
        folder.read("m.ply", plain_ply(0.0, &[0, 1, 2, 3])).corners(),
        [0, 0, 1, 1].map(|at| HALVES[at])
    );
    folder.assert_refused("m.ply", plain_ply(f32::NAN, &[0, 1, 2]), "vertex 3 of 4");
    folder.assert_refused("m.ply", plain_ply(0.0, &[0, 1, 4]), "face 1 of 3");
}

/// A square with these further elements and their rows.
fn square_ply(elements: &str, rows: &str) -> String {
    let vertices = "element vertex 4\nproperty float x\nproperty float y\nproperty float z\n";
    format!("ply\nformat ascii 1.0\n{vertices}{elements}\nend_header\n0 0 0\n2 0 0\n2 2 0\n0 2 0\n{rows}\n")
}

#[test]
fn ply_has_strips_face_colours_and_textures() {
    let folder = Folder::new();
    let strips =
        square_ply("element tristrips 1\nproperty list int int vertex_indices", "8 1 2 0 3 -1 0 1 2");
    let strips = folder.read("m.ply", strips).corners();
    assert_eq!(strips.iter().map(area_vector).collect::<Vec<_>>(), [DVec3::Z * 4.0; 3]);

    folder.write("t.png", png());
    let faces = "comment TextureFile t.png\nelement face 2\nproperty list uchar int vertex_index\n\
        property list uchar float texcoord\nproperty float red\nproperty float green\nproperty float blue";
    let model =
        folder.read("m.ply", square_ply(faces, "3 0 1 2 6 0 0 1 0 1 1 1 1 1\n3 0 2 3 6 1 1 0 0 0 1 1 0 0"));
    assert_eq!(model.corners(), HALVES);
    assert_eq!(model.corner_uvs(1), [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]);
    assert_eq!(*model.material(1), Material { colour: [1.0, 0.0, 0.0], texture: Some(image().into()) });
}

#[test]
fn bad_ply_is_refused_by_row() {
    let (folder, text) = (Folder::new(), text_ply());
    let cases = [
        ("vertex 4", "vertex 2000000000", "cannot hold the 2000000000 rows"),
        ("vertex 4", "vertex -4", "line 4: expected a count"),
        ("4 0 1 2 3", "4 0 1 2 4", "face 0 of 1: 4 is not one of the 4 vertices"),
        ("4 0 1 2 3", "4 0 1 2 -1", "negative"),
        ("4 0 1 2 3", "4000000000 0 1 2 3", "cut short"),
        ("2 2 0 0", "2 nan 0 0", "vertex 2 of 4: a coordinate is not finite"),
        ("2 2 0 0", "2 2 0 0 0", "line 19: expected no more numbers"),
        ("double x", "double w", "lack x, y or z"),
        ("double x", "quad x", "found \"quad\""),
        ("face 1", "face 0", "point cloud"),
    ];
    for (good, bad, cause) in cases {
        folder.assert_refused("m.ply", text.replace(good, bad), cause);
    }
}

pub fn text_stl() -> String {
    let facet = |corners: &Corners| {
        let vertices: String =
            corners.iter().map(|[x, y, z]| format!("   vertex {x:e} {y:e} {z:e}\n")).collect();
        format!(
            "solid a vertex\n facet normal -nan 0 1\n  outer loop\n{vertices}  endloop\n endfacet\nendsolid a\n"
        )
    };
    HALVES.iter().map(facet).collect()
}

pub fn binary_stl(count: u32) -> Vec<u8> {
    let mut bytes = [format!("{:80}", "solid, but binary").as_bytes(), &count.to_le_bytes()].concat();
    for corners in HALVES {
        bytes.extend([0; 12]);
        bytes.extend(corners.as_flattened().iter().flat_map(|&coordinate| (coordinate as f32).to_le_bytes()));
        bytes.extend([0; 2]);
    }
    bytes
}

#[test]
fn stl_reads_the_same_in_every_encoding_and_is_welded() {
    let texts =
        [text_stl(), text_stl().to_uppercase().replace('\n', "\r\n"), format!("\u{feff}{}", text_stl())];
    let binaries = [binary_stl(2), binary_stl(0), [binary_stl(2), vec![0; 2]].concat()];
    for bytes in texts.map(String::into_bytes).into_iter().chain(binaries) {
        let model = Folder::new().read("m.stl", bytes);
        assert_eq!((model.corners(), model.positions), (HALVES.into(), SQUARE.into()));
    }
}

#[test]
fn bad_stl_is_refused() {
    let (folder, text) = (Folder::new(), text_stl());
    folder.assert_refused("m.stl", binary_stl(u32::MAX >> 8), "16777215 triangles, but the file holds 2");
    folder.assert_refused("m.stl", binary_stl(1), "1 triangles, but the file holds 2");
    folder.assert_refused("m.stl", text.trim_end_matches("endsolid a\n"), "cut short: expected \"endsolid\"");
    folder.assert_refused(
        "m.stl",
        text.replacen("  endloop", "vertex 1 1 1\nendloop", 1),
        "line 8: a facet has 4",
    );
    folder.assert_refused("m.stl", text.replacen("2e0", "inf", 1), "line 5: expected a finite number");
}
