use std::f64::consts::FRAC_PI_2;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytemuck::{Pod, cast_slice};
use quadrel::Axis;
use serde_json::{Value, json};

use super::*;
use crate::export::{MeshExport, write_mesh};

/// A document and its one buffer.
#[derive(Clone)]
pub struct Gltf {
    pub json: Value,
    pub buffer: Vec<u8>,
}

impl Gltf {
    /// One node with [`HALVES`]; accessor 0 holds the positions and 1 the indices.
    fn square() -> Self {
        let json = json!({
            "asset": { "version": "2.0" }, "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }],
            "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "indices": 1 }] }],
            "accessors": [], "bufferViews": [], "buffers": [{}],
        });
        let mut gltf = Self { json, buffer: Vec::new() };
        gltf.accessor(&SQUARE.map(|corner| corner.map(|part| part as f32)), 5126);
        gltf.accessor(&[0_u8, 1, 2, 0, 2, 3].map(|index| [index]), 5121);
        gltf
    }

    fn push(&mut self, list: &str, item: Value) -> usize {
        let list = self.json[list].as_array_mut().unwrap();
        list.push(item);
        list.len() - 1
    }

    fn view(&mut self, bytes: &[u8]) -> usize {
        let view = json!({ "buffer": 0, "byteOffset": self.buffer.len(), "byteLength": bytes.len() });
        self.buffer.extend(bytes);
        self.push("bufferViews", view)
    }

    fn accessor<T: Pod, const N: usize>(&mut self, rows: &[[T; N]], component: u32) -> usize {
        let (view, kind) = (self.view(cast_slice(rows)), ["SCALAR", "VEC2", "VEC3", "VEC4"][N - 1]);
        self.push(
            "accessors",
            json!({ "bufferView": view, "componentType": component, "type": kind, "count": rows.len() }),
        )
    }

    fn primitive(&mut self) -> &mut Value {
        &mut self.json["meshes"][0]["primitives"][0]
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    pub fn glb(&self) -> Vec<u8> {
        let (text, word) = (self.json.to_string(), |number: usize| (number as u32).to_le_bytes());
        let start =
            [*b"glTF", word(2), word(28 + text.len() + self.buffer.len()), word(text.len()), *b"JSON"];
        [start.as_flattened(), text.as_bytes(), &word(self.buffer.len()), b"BIN\0", &self.buffer].concat()
    }

    fn text(&self, uri: &str) -> String {
        self.with(|gltf| gltf.json["buffers"][0]["uri"] = uri.into()).json.to_string()
    }

    #[track_caller]
    fn read(&self) -> Model {
        Folder::new().read("m.glb", self.glb())
    }
}

#[track_caller]
fn assert_near(model: &Model, expected: &[Corners]) {
    let corners = model.corners();
    let pairs = corners.as_flattened().iter().zip(expected.as_flattened());
    let is_near = pairs.into_iter().all(|(&a, &b)| DVec3::from(a).distance(b.into()) < 1e-6);
    assert!(is_near && corners.len() == expected.len(), "{corners:?} is not {expected:?}");
}

fn moved(place: impl Fn([f64; 3]) -> [f64; 3]) -> [Corners; 2] {
    HALVES.map(|half| half.map(&place))
}

#[test]
fn buffers_are_embedded_or_in_the_models_folder() {
    let (folder, gltf) = (Folder::new(), Gltf::square());
    let embedded = format!("data:application/octet-stream;base64,{}", BASE64_STANDARD.encode(&gltf.buffer));
    let beside = folder.write("in/a b.bin", &gltf.buffer);
    for model in [
        gltf.read(),
        folder.read("m.gltf", gltf.text(&embedded)),
        folder.read("m.gltf", gltf.text("in/a%20b.bin")),
    ] {
        assert_eq!((model.corners(), model.up, model.paint), (HALVES.into(), Axis::Y, Paint::default()));
    }
    assert_eq!(open(folder.path("m.gltf")).unwrap().files, std::slice::from_ref(&beside));
    folder.write("cut.bin", &gltf.buffer[..50]);
    let cases = [
        ("m.gltf", "gone.bin", "\"gone.bin\" is missing"),
        ("m.gltf", "cut.bin", "ends at byte 54, but buffer 0 is cut short at 50"),
        ("m.gltf", "in", "not a regular file"),
        ("m.gltf", "https://example.invalid/a.bin", "only relative paths"),
        ("m.gltf", beside.to_str().unwrap(), "only relative paths"),
        ("other/m.gltf", "../in/a b.bin", "outside the model's folder"),
    ];
    for (name, uri, cause) in cases {
        folder.assert_refused(name, gltf.text(uri), cause);
    }
}

#[test]
fn nested_transforms_are_exact_far_from_zero() {
    let mut gltf = Gltf::square();
    gltf.json["nodes"] = json!([
        { "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 6_378_137.001, 0, 0, 1], "children": [2, 1] },
        { "mesh": 0, "scale": [-1, 1, 1] },
        { "mesh": 0, "translation": [0, 0, 1], "rotation": [0, 0, 0.707, 0.707], "scale": [3, 1, 1] },
        { "mesh": 0, "name": "in no scene" },
    ]);
    let mirrored = moved(|[x, y, z]| [6_378_137.001 - x, y, z]).map(|[a, b, c]| [a, c, b]);
    assert_near(&gltf.read(), &[moved(|[x, y, _]| [6_378_137.001 - y, 3.0 * x, 1.0]), mirrored].concat());
}

pub fn instanced() -> Gltf {
    Gltf::square().with(|gltf| {
        let translation = gltf.accessor(&[[0.0_f32; 3], [10.0, 0.0, 0.0]], 5126);
        let rotation = gltf.accessor(&[[0, 0, 0, i16::MAX], [0, 0, i16::MIN, 0]], 5122);
        gltf.json["accessors"][rotation]["normalized"] = true.into();
        let instancing = json!({ "attributes": { "TRANSLATION": translation, "ROTATION": rotation } });
        gltf.json["nodes"][0] =
            json!({ "mesh": 0, "scale": [2, 2, 2], "extensions": { "EXT_mesh_gpu_instancing": instancing } });
    })
}

#[test]
fn instances_are_placed_inside_their_node() {
    let second = moved(|[x, y, z]| [20.0 - 2.0 * x, -2.0 * y, z]);
    assert_near(&instanced().read(), &[moved(|corner| corner.map(|part| 2.0 * part)), second].concat());
}

#[test]
fn strips_and_fans_keep_their_winding() {
    let strip = Gltf::square().with(|gltf| {
        let indices = gltf.accessor(&[[1_u16], [2], [0], [3]], 5123);
        *gltf.primitive() = json!({ "attributes": { "POSITION": 0 }, "indices": indices, "mode": 5 });
    });
    let fan =
        Gltf::square().with(|gltf| *gltf.primitive() = json!({ "attributes": { "POSITION": 0 }, "mode": 6 }));
    assert_near(&strip.read(), &[[1, 2, 0], [2, 3, 0]].map(|triangle| triangle.map(|at| SQUARE[at])));
    assert_near(&fan.read(), &[[1, 2, 0], [2, 3, 0]].map(|triangle| triangle.map(|at| SQUARE[at])));
}

pub fn sparse() -> Gltf {
    Gltf::square().with(|gltf| {
        let (rows, values) = (gltf.view(&[1, 2, 3]), gltf.view(cast_slice(&[2.0_f32, 0.0, 0.0, 2.0, 2.0, 0.0, 0.0, 2.0, 0.0])));
        let sparse = json!({ "count": 3, "indices": { "bufferView": rows, "componentType": 5121 }, "values": { "bufferView": values } });
        gltf.json["accessors"][0] = json!({ "componentType": 5126, "type": "VEC3", "count": 4_000_000_000_u32, "sparse": sparse });
    })
}

#[test]
fn sparse_and_quantised_positions_are_read() {
    assert_near(&sparse().read(), &HALVES);
    let mut gltf = Gltf::square();
    let padded = gltf.accessor(&SQUARE.map(|[x, y, _]| [(x * -64.0) as i8, (y * 63.5) as i8, 0, 99]), 5120);
    gltf.json["bufferViews"][padded]["byteStride"] = 4.into();
    gltf.json["accessors"][0] = json!({ "bufferView": padded, "componentType": 5120, "type": "VEC3", "count": 4, "normalized": true });
    assert_near(&gltf.read(), &moved(|[x, y, z]| [x / -2.0, y / 2.0, z]));
}

#[test]
fn primitives_that_share_vertices_take_only_their_own() {
    let mut gltf = Gltf::square();
    let positions: Vec<_> = (0..3000).map(|at| [at as f32, (at % 7) as f32, 0.0]).collect();
    let accessor = gltf.accessor(&positions, 5126);
    let triangles = (0..1000_u32).map(|at| [2000 + at, at, 1000 + at]);
    let primitive = |triangle: [u32; 3]| json!({ "attributes": { "POSITION": accessor }, "indices": gltf.accessor(&triangle.map(|at| [at]), 5125) });
    gltf.json["meshes"][0]["primitives"] = triangles.clone().map(primitive).collect();
    let model = gltf.read();
    assert_near(
        &model,
        &Vec::from_iter(triangles.map(|it| it.map(|at| positions[at as usize].map(f64::from)))),
    );
    assert_eq!(model.positions.len(), 3000);
}

pub fn meshopt_compressed() -> Gltf {
    let positions = meshopt::encode_filter_exp(
        &SQUARE.map(|it| it.map(|part| part as f32)),
        15,
        meshopt::EncodeExpMode::Separate,
    );
    let streams = [
        (meshopt::encode_vertex_buffer(&positions), "ATTRIBUTES", "EXPONENTIAL", 4, 12),
        (meshopt::encode_index_buffer(&[0, 1, 2, 0, 2, 3], 4), "TRIANGLES", "NONE", 6, 2),
    ];
    let mut gltf = Gltf::square();
    gltf.push("buffers", json!({ "byteLength": 60 }));
    gltf.json["accessors"][1]["componentType"] = 5123.into();
    for (view, (bytes, mode, filter, count, stride)) in streams.into_iter().enumerate() {
        let bytes = bytes.unwrap();
        let packed = json!({
            "buffer": 0, "byteOffset": gltf.buffer.len(), "byteLength": bytes.len(),
            "byteStride": stride, "count": count, "mode": mode, "filter": filter,
        });
        gltf.json["bufferViews"][view] =
            json!({ "buffer": 1, "extensions": { "EXT_meshopt_compression": packed } });
        gltf.buffer.extend(bytes);
    }
    gltf
}

/// [`HALVES`] in [`COLOURS`], as Draco's own encoder writes them.
pub fn draco_compressed() -> Gltf {
    let stream = "RFJBQ08CAgEBAAAABAIBAgAAAR//ARH/AREC/wAAAAAAAQAJAwAAAgECAgMAAQEBAQEAAwMBMAEQAwAogpgAAAAAAP8H\
        AAAAAAAAAAAAAAAAAAAAAABACwEBAQADAwEwARADACSCkSYAAAAA/wAAAA==";
    Gltf::square().with(|gltf| {
        let (view, attributes) = (gltf.view(&BASE64_STANDARD.decode(stream).unwrap()), json!({ "POSITION": 0, "COLOR_0": 1 }));
        gltf.json["accessors"] = json!([
            { "componentType": 5126, "type": "VEC3", "count": 4 },
            { "componentType": 5121, "type": "VEC3", "count": 4, "normalized": true },
            { "componentType": 5123, "type": "SCALAR", "count": 6 },
        ]);
        let draco = json!({ "bufferView": view, "attributes": attributes });
        *gltf.primitive() = json!({ "attributes": attributes, "indices": 2, "extensions": { "KHR_draco_mesh_compression": draco } });
    })
}

#[test]
fn compressed_meshes_are_read() {
    let draco = draco_compressed().read();
    for model in [&meshopt_compressed().read(), &draco] {
        assert_eq!(model.corners().iter().map(area_vector).collect::<Vec<_>>(), [DVec3::Z * 4.0; 2]);
        assert!(SQUARE.iter().all(|corner| model.positions.contains(corner)));
    }
    for (position, colour) in draco.positions.iter().zip(draco.paint.vertex_colours) {
        assert_eq!(colour, COLOURS[SQUARE.iter().position(|corner| corner == position).unwrap()]);
    }
}

pub fn textured() -> Gltf {
    Gltf::square().with(|gltf| {
        let (uvs, image) = (gltf.accessor(&[[0_u8, 0], [1, 0], [1, 1], [0, 1]], 5121), gltf.view(&png()));
        let transform =
            json!({ "offset": [0.5, 0.0], "rotation": FRAC_PI_2, "scale": [2, 3], "texCoord": 1 });
        let texture = json!({ "index": 0, "extensions": { "KHR_texture_transform": transform } });
        let surface = json!({ "baseColorFactor": [0.5, 1, 1, 1], "baseColorTexture": texture });
        gltf.json["materials"] = json!([{ "pbrMetallicRoughness": surface }]);
        gltf.json["textures"] = json!([{ "source": 0, "sampler": 0 }]);
        gltf.json["samplers"] = json!([{}]);
        gltf.json["images"] = json!([{ "bufferView": image }]);
        gltf.primitive()["attributes"]["TEXCOORD_1"] = uvs.into();
        gltf.primitive()["material"] = 0.into();
    })
}

#[test]
fn textures_are_read_with_their_transforms() {
    let model = textured().read();
    assert_eq!(*model.material(1), Material { colour: [0.5, 1.0, 1.0], texture: Some(image().into()) });
    let uvs = model.corner_uvs(0).map(|uv| uv.map(|part| (part * 1e4).round() / 1e4));
    assert_eq!((uvs, model.notes), ([[0.5, 0.0], [0.5, -2.0], [3.5, -2.0]], vec![]));
}

#[test]
fn cut_outs_and_wraps_are_read_and_written_again() {
    let cases = [("OPAQUE", 1.0, 0), ("MASK", 1.0, 51), ("MASK", 0.5, 102), ("BLEND", 0.1, 128)];
    for (mode, alpha, cutoff) in cases {
        let gltf = textured().with(|gltf| {
            gltf.json["samplers"][0] = json!({ "wrapS": 33648, "wrapT": 33071 });
            let material = &mut gltf.json["materials"][0];
            material["pbrMetallicRoughness"]["baseColorFactor"][3] = alpha.into();
            (material["alphaMode"], material["alphaCutoff"]) = (mode.into(), 0.2.into());
        });
        let (model, folder) = (gltf.read(), Folder::new());
        let wanted = Some(Texture { wrap: [Wrap::Mirror, Wrap::Clamp], cutoff, ..image().into() });
        assert_eq!(model.material(0).texture, wanted, "{mode}");
        let mesh = MeshExport::new(&model.positions, model.mesh.triangles(), Axis::Y);
        let [glb, obj] = ["m.glb", "m.obj"].map(|name| {
            write_mesh(folder.path(name), &MeshExport { paint: Some(&model.paint), ..mesh }, &[]).unwrap();
            open(folder.path(name)).unwrap().material(0).texture.clone()
        });
        assert_eq!((glb, obj.unwrap().cutoff > 0), (wanted, cutoff > 0), "{mode}");
    }
}

#[cfg(feature = "webp")]
#[test]
fn webp_textures_are_read_with_and_without_alpha() {
    use image_webp::{ColorType, WebPEncoder};
    let rgb = COLOURS.map(|[red, green, blue, _]| [red, green, blue]);
    for (pixels, kind) in [(rgb.as_flattened(), ColorType::Rgb8), (COLOURS.as_flattened(), ColorType::Rgba8)]
    {
        let mut bytes = Vec::new();
        WebPEncoder::new(&mut bytes).encode(pixels, 2, 2, kind).unwrap();
        let gltf = textured().with(|gltf| {
            gltf.json["images"][0]["bufferView"] = gltf.view(&bytes).into();
            gltf.json["textures"][0] = json!({ "extensions": { "EXT_texture_webp": { "source": 0 } } });
        });
        assert_eq!(gltf.read().material(0).texture, Some(image().into()));
    }
}

#[test]
fn ktx2_textures_are_read() {
    // One UASTC block of one colour, after the header, the index of levels and the format's descriptor.
    let header = [0, 1, 4, 4, 0, 0, 1, 1, 0, 104, 44, 0, 0, 0, 0, 0, 0];
    let levels = [160, 0, 16, 0, 16, 0];
    let descriptor = [44, 0, 0x28_0002, 0x02_01A6, 0x0303, 16, 0, 0x037F_0000, 0, 0, u32::MAX, 0, 0, 0];
    let colour = [10, 20, 30, 40];
    let block = (u128::from(u32::from_le_bytes(colour)) << 5 | 0x17).to_le_bytes();
    let words: Vec<u32> = [&header[..], &levels, &descriptor].concat();
    let file = [b"\xABKTX 20\xBB\r\n\x1A\n", cast_slice(&words), &block].concat();
    let read = |bytes: &[u8]| {
        let gltf = textured().with(|gltf| {
            gltf.json["images"][0]["bufferView"] = gltf.view(bytes).into();
            gltf.json["textures"][0] = json!({ "extensions": { "KHR_texture_basisu": { "source": 0 } } });
        });
        gltf.read()
    };
    assert_eq!(
        read(&file).material(0).texture,
        Some(Image { columns: 4, rows: 4, pixels: vec![colour; 16] }.into())
    );
    read(&file[..file.len() - 1]).assert_noted("KTX2 picture cannot be decoded");
}

#[test]
fn a_model_beyond_its_memory_is_refused_for_its_file_its_instances_or_its_textures() {
    let folder = Folder::new();
    let within = |gltf: &Gltf, textures| {
        let options = ModelOptions { memory_bytes: 1 << 20, textures };
        open_with(folder.write("m.glb", gltf.glb()), &options).map_err(|error| error.to_string())
    };
    let long = Gltf::square().with(|gltf| _ = gltf.view(&[0; 600_000]));
    let many = Gltf::square().with(|gltf| {
        gltf.json["nodes"] = vec![json!({ "mesh": 0 }); 8000].into();
        gltf.json["scenes"][0]["nodes"] = (0..8000).collect();
    });
    let painted = textured().with(|gltf| {
        let mut bytes = Vec::new();
        png::Encoder::new(&mut bytes, 512, 512)
            .write_header()
            .unwrap()
            .write_image_data(&[0; 1 << 18])
            .unwrap();
        gltf.json["images"][0]["bufferView"] = gltf.view(&bytes).into();
    });
    for gltf in [&long, &many, &painted] {
        assert!(within(gltf, true).unwrap_err().contains("of the 1 MiB allowed: raise --memory"));
    }
    assert!(within(&textured(), true).is_ok() && within(&painted, false).unwrap().notes.is_empty());
}

#[test]
fn what_is_left_out_is_named() {
    let cases = [
        ("/images/0", json!({ "uri": "gone.png" }), "\"gone.png\" is missing"),
        ("/images/0", json!({ "bufferView": 0 }), "image 0: the picture is not"),
        ("/textures/0", json!({ "extensions": { "EXT_texture_avif": { "source": 0 } } }), "EXT_texture_avif"),
        ("/nodes/0", json!({ "mesh": 0, "skin": 0 }), "skins"),
        ("/scenes", json!([{ "nodes": [0] }, {}]), "only scene 0"),
    ];
    for (place, value, note) in cases {
        let model = textured().with(|gltf| *gltf.json.pointer_mut(place).unwrap() = value).read();
        model.assert_noted(note);
        assert_eq!(model.corners(), HALVES);
    }
}

#[test]
fn bad_files_are_refused_before_memory_is_taken() {
    let folder = Folder::new();
    let endless = json!({ "componentType": 5126, "type": "VEC4", "count": 1_u64 << 40 });
    let cases = [
        (Gltf::square(), "/nodes/0", json!({ "mesh": 0, "children": [0] }), "node 0 is reached twice"),
        (Gltf::square(), "/nodes/0/mesh", json!(7), "node 0: there is no mesh 7"),
        (Gltf::square(), "/accessors/0/count", json!(3), "primitive 0: it uses vertex 3, but POSITION has 3"),
        (Gltf::square(), "/accessors/0/count", json!(u64::MAX), "but buffer view 0 has 48"),
        (Gltf::square(), "/accessors/0/type", json!("VEC2"), "does not suit"),
        (Gltf::square(), "/accessors/1", endless.clone(), "triangles; the limit is"),
        (Gltf::square(), "", json!({ "extensionsRequired": ["ACME_voxels"] }), "ACME_voxels"),
        (Gltf::square(), "", json!({ "asset": { "version": "1.0" }, "meshes": {} }), "only glTF 2"),
        (
            instanced().with(|it| it.json["accessors"][2] = endless.clone()),
            "/accessors/3",
            endless,
            "the limit is",
        ),
        (
            meshopt_compressed(),
            "/bufferViews/0/extensions/EXT_meshopt_compression/count",
            json!(1 << 30),
            "cannot hold",
        ),
        (
            meshopt_compressed(),
            "/bufferViews/0/extensions/EXT_meshopt_compression/byteLength",
            json!(9),
            "damaged",
        ),
        (draco_compressed(), "/bufferViews/2/byteLength", json!(40), "Draco data cannot be decoded"),
    ];
    for (gltf, place, value, cause) in cases {
        folder.assert_refused(
            "m.glb",
            gltf.with(|gltf| *gltf.json.pointer_mut(place).unwrap() = value).glb(),
            cause,
        );
    }
}
