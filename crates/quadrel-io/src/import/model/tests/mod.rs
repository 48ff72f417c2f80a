//! Readers and writers, on files that the tests write.

mod damage;
mod gltf;
mod obj;
mod ply_and_stl;
mod writers;

use std::fs;
use std::path::PathBuf;

use quadrel::Triangle;
use quadrel::glam::DVec3;
use quadrel::mesh::{Image, Material, Paint, Texture, Wrap};
use tempfile::TempDir;

use super::{Model, ModelOptions, open, open_with};

/// A folder that goes away with its files.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    #[track_caller]
    fn read(&self, name: &str, bytes: impl AsRef<[u8]>) -> Model {
        open(self.write(name, bytes)).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, name: &str, bytes: impl AsRef<[u8]>, cause: &str) {
        let message = open(self.write(name, bytes)).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains(cause), "{message:?} lacks {cause:?}");
    }
}

type Corners = [[f64; 3]; 3];

impl Model {
    fn corners(&self) -> Vec<Corners> {
        self.mesh
            .triangles()
            .iter()
            .map(|triangle| triangle.map(|vertex| self.positions[vertex as usize]))
            .collect()
    }

    fn corner_uvs(&self, id: usize) -> [[f32; 2]; 3] {
        self.mesh.triangles()[id].map(|vertex| self.paint.vertex_uvs[vertex as usize])
    }

    fn material(&self, id: usize) -> &Material {
        &self.paint.materials[self.paint.triangle_materials[id] as usize]
    }

    #[track_caller]
    fn assert_noted(&self, text: &str) {
        assert!(self.notes.iter().any(|note| note.contains(text)), "{:?} lacks {text:?}", self.notes);
    }
}

/// Twice as long as the triangle's area, on its front.
fn area_vector(corners: &Corners) -> DVec3 {
    let Triangle([a, b, c]) = Triangle(corners.map(DVec3::from));
    (b - a).cross(c - a)
}

const SQUARE: [[f64; 3]; 4] = [[0.0, 0.0, 0.0], [2.0, 0.0, 0.0], [2.0, 2.0, 0.0], [0.0, 2.0, 0.0]];
const HALVES: [Corners; 2] = [[SQUARE[0], SQUARE[1], SQUARE[2]], [SQUARE[0], SQUARE[2], SQUARE[3]]];
const COLOURS: [[u8; 4]; 4] = [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [255; 4]];

fn image() -> Image {
    Image { columns: 2, rows: 2, pixels: COLOURS.to_vec() }
}

fn png() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 2, 2);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header().unwrap().write_image_data(COLOURS.as_flattened()).unwrap();
    bytes
}

/// For [`HALVES`]: one textured and one coloured.
fn square_paint() -> Paint {
    Paint {
        vertex_colours: vec![[1, 2, 3, 255], [64, 127, 128, 255], [200, 254, 0, 255], [255; 4]],
        vertex_uvs: vec![[0.0, 1.0], [0.75, 1.0], [0.75, 0.25], [0.0, 0.25]],
        triangle_materials: vec![0, 1],
        materials: vec![
            Material { colour: [1.0; 3], texture: Some(image().into()) },
            Material { colour: [0.5, 0.25, 0.0], texture: None },
        ],
    }
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
