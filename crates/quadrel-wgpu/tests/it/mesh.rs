use quadrel::glam::{DVec3, dvec3};
use quadrel::landscape::Landscape;
use quadrel::mesh::{Image, Material, Paint, Texture, Wrap};
use quadrel::picture::{Look, Overlay, Picture, Shot, Survey};
use quadrel::{Axis, Mesh, MeshTree};
use quadrel_wgpu::{Canvas, Content, GpuMesh, Line, Renderer, RendererOptions, wgpu};

use crate::{OPTIONS, assert_alike, colour_difference, draw, renderer, shot, shot_from};

struct Scene {
    mesh: Mesh,
    tree: MeshTree,
    survey: Survey,
}

impl Scene {
    /// Hills, so far from zero that `f32` could not tell their vertices apart.
    fn new() -> Self {
        let near = Mesh::from_heightmap(&Landscape::new(41, 41, 5).unwrap().heightmap()).unwrap();
        let mesh =
            Mesh::with_origin(dvec3(5e8, -4e8, 0.0), near.positions().to_vec(), near.triangles().to_vec())
                .unwrap();
        let tree = MeshTree::build(&mesh, Axis::Z);
        Self { survey: Survey::of_mesh(&mesh, Axis::Z), mesh, tree }
    }

    fn draw(&self, renderer: &mut Renderer, shot: &Shot, paint: &Paint, lines: &[Line]) -> Picture {
        let (uploaded, mut lists) =
            (GpuMesh::new(renderer, &self.mesh, &self.tree, paint).unwrap(), Vec::new());
        shot.cull(&self.tree, &mut lists);
        draw(renderer, shot, Content::Mesh(&uploaded, &lists), lines)
    }

    fn compare(&self, renderer: &mut Renderer, shot: &Shot, paint: &Paint, what: &str) -> Picture {
        let gpu = self.draw(renderer, shot, paint, &[]);
        assert_alike(&gpu, &shot.draw_mesh(&self.mesh, &self.tree, paint).unwrap(), what);
        gpu
    }
}

#[test]
#[ignore = "needs a GPU driver"]
fn every_look_matches_the_cpu() {
    let (scene, mut renderer, bare) = (Scene::new(), renderer(), Paint::default());
    let usual = shot(&scene.survey, Look::DEFAULT);
    let plain = scene.compare(&mut renderer, &usual, &bare, "plain");
    let looks = [
        Look { overlay: Some(Overlay::Quads), ..Look::DEFAULT },
        Look { overlay: Some(Overlay::Lod), ..Look::DEFAULT },
        Look { overlay: Some(Overlay::Wireframe), ..Look::DEFAULT },
        Look { exaggeration: 2.0, sun_elevation_degrees: 10.0, ..Look::DEFAULT },
    ];
    let near = usual.camera().with_far(0.8 * scene.survey.bounds().size().x).unwrap();
    let others = [usual.map(&scene.survey).unwrap(), Shot::new(near, Look::DEFAULT, &scene.survey).unwrap()];
    for (k, shot) in looks.map(|look| shot(&scene.survey, look)).iter().chain(&others).enumerate() {
        let picture = scene.compare(&mut renderer, shot, &bare, &format!("shot {k}"));
        assert!(colour_difference(&picture, &plain) > 0.5, "shot {k} looks like the plain one");
    }
}

#[test]
#[ignore = "needs a GPU driver"]
fn paint_matches_the_cpu_on_a_device_with_small_buffers_and_textures() {
    let scene = Scene::new();
    let texture = |channel: usize| {
        let pixel =
            |i: usize| std::array::from_fn(|k| if k == channel { (i / 4096) as u8 * 30 } else { 220 });
        Some(Image { columns: 1024, rows: 32, pixels: (0..1024 * 32).map(pixel).collect() }.into())
    };
    let vertices = scene.mesh.positions();
    let paint = Paint {
        vertex_colours: (0..vertices.len()).map(|i| [255, 255 - (i % 41 * 4) as u8, 255, 0]).collect(),
        vertex_uvs: vertices.iter().map(|position| [position[0] / 300.0, position[1] / 300.0]).collect(),
        triangle_materials: (0..scene.mesh.triangles().len() as u32).map(|id| id / 400 % 3).collect(),
        materials: [texture(0), None, texture(2)]
            .map(|texture| Material { colour: [0.9, 0.8, 0.4], texture })
            .into(),
    };
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default())).unwrap();
    let required_limits = wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 14,
        max_texture_dimension_2d: 512,
        ..wgpu::Limits::downlevel_defaults()
    };
    let (device, queue) = pollster::block_on(
        adapter.request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() }),
    )
    .unwrap();
    // A target that does not convert to sRGB must come out the same.
    let options = RendererOptions { format: wgpu::TextureFormat::Rgba8Unorm, ..OPTIONS };
    let mut renderer = Renderer::new(&device, &queue, &options).unwrap();
    scene.compare(&mut renderer, &shot(&scene.survey, Look::DEFAULT), &paint, "paint");
    assert!(Canvas::new(&renderer, [513, 1]).is_err() && Canvas::new(&renderer, [0, 1]).is_err());
}

#[test]
#[ignore = "needs a GPU driver"]
fn cut_outs_and_their_shadows_match_the_cpu_however_they_wrap() {
    // A roof over a floor.
    let square = |z| [[0.0, 0.0, z], [9.0, 0.0, z], [9.0, 9.0, z], [0.0, 9.0, z]];
    let mesh =
        Mesh::new([square(0.0), square(1.0)].concat(), vec![[0, 1, 2], [0, 2, 3], [4, 5, 6], [4, 6, 7]]);
    let mesh = mesh.unwrap();
    let tree = MeshTree::build(&mesh, Axis::Z);
    let (scene, mut renderer) = (Scene { survey: Survey::of_mesh(&mesh, Axis::Z), mesh, tree }, renderer());
    let shot = shot_from(dvec3(4.5, 1.0, 7.0), dvec3(4.5, 4.0, 0.0), &scene.survey, Look::DEFAULT);
    let pixels = (0..64 * 64).map(|i| [40, 160, 40, if i % 64 < 32 { 255 } else { 90 }]).collect();
    let leaves = Texture::from(Image { columns: 64, rows: 64, pixels });
    let mut pictures: Vec<Picture> = Vec::new();
    for (cutoff, wrap) in [(80, Wrap::Repeat), (99, Wrap::Repeat), (99, Wrap::Mirror), (99, Wrap::Clamp)] {
        let paint = Paint {
            vertex_colours: Vec::new(),
            vertex_uvs: scene.mesh.positions().iter().map(|at| [at[0] / 3.0 - 1.0, at[1]]).collect(),
            triangle_materials: vec![0, 0, 1, 1],
            materials: [None, Some(Texture { cutoff, wrap: [wrap; 2], ..leaves.clone() })]
                .map(|texture| Material { colour: [1.0; 3], texture })
                .into(),
        };
        let picture = scene.compare(&mut renderer, &shot, &paint, &format!("{cutoff} {wrap:?}"));
        assert!(pictures.iter().all(|other| colour_difference(other, &picture) > 5.0), "{wrap:?}");
        pictures.push(picture);
    }
}

#[test]
#[ignore = "needs a GPU driver"]
fn lines_are_clipped_at_the_eye_and_faint_where_hidden() {
    let (scene, mut renderer) = (Scene::new(), renderer());
    let shot = shot(&scene.survey, Look::DEFAULT);
    let (eye, [right, top, forward]) = (shot.camera().eye(), shot.camera().axes());
    let mut blues = |ends: [DVec3; 2]| {
        let line = Line { ends: ends.map(|end| eye + end), colour: [0, 0, 255, 255], width: 4.0 };
        let [with, without] =
            [&[line][..], &[]].map(|lines| scene.draw(&mut renderer, &shot, &Paint::default(), lines));
        let changed = with.image.pixels.iter().zip(&without.image.pixels).filter(|(a, b)| a != b);
        (changed.count(), with.image.pixels.iter().filter(|pixel| **pixel == [0, 0, 255, 255]).count())
    };
    let (changed, solid) = blues([forward * 5.0 - top, -forward * 5.0 - top]);
    assert!(solid > 100 && changed < 300, "{changed} {solid}");
    let (changed, solid) = blues([-right, right].map(|side| (forward - 0.2 * top + 0.1 * side) * 1e4));
    assert!(solid == 0 && changed > 60, "{changed} {solid}");
    assert_eq!(blues([-forward, right - forward]), (0, 0));
}
