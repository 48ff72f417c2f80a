use std::sync::Arc;

use glam::{DVec2, DVec3, dvec2, dvec3};

use super::*;
use crate::landscape::Landscape;
use crate::mesh::{DrawList, Material, Paint, Split, Texture, Wrap};
use crate::terrain::Placement;
use crate::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
use crate::{Axis, Camera, Frame, Heightmap, Lens, Mesh, MeshTree, Terrain};

/// Neither side is a multiple of a block's.
const SIZE: [u32; 2] = [101, 67];
const CLEAR: Look = Look { haze: 0.0, ..Look::DEFAULT };

fn shot(survey: &Survey, look: Look) -> Shot {
    Shot::overview(look, survey, SIZE).unwrap()
}

fn tree(mesh: &Mesh, up: Axis) -> MeshTree {
    MeshTree::build_with(mesh, up, Split::LeafSize(8)).unwrap()
}

/// Looks straight down on the square from -1 to 1, with east to the right.
fn from_above(mesh: &Mesh, up: Axis, paint: &Paint, look: Look) -> crate::Result<Picture> {
    let lens = Lens::Orthographic { height: 2.0, depth: 20.0 };
    let camera = Camera::new(up.unit() * 10.0, DVec3::ZERO, up, lens, [40, 40])?;
    Shot::new(camera, look, &Survey::of_mesh(mesh, up))?.draw_mesh(mesh, &tree(mesh, up), paint)
}

fn squares(up: Axis, halves_and_heights: &[(f64, f64)]) -> Mesh {
    let (mut positions, mut triangles) = (Vec::new(), Vec::new());
    for &(half, height) in halves_and_heights {
        let first = positions.len() as u32;
        let corners = [dvec2(-1.0, 1.0), dvec2(1.0, 1.0), dvec2(1.0, -1.0), dvec2(-1.0, -1.0)];
        positions.extend(corners.map(|corner| up.lift(corner * half, height).to_array()));
        triangles.extend([[0, 1, 2], [0, 2, 3]].map(|corners| corners.map(|k| first + k)));
    }
    Mesh::from_f64(&positions, triangles).unwrap()
}

fn pixel(picture: &Picture, column: u32, row: u32) -> [u8; 4] {
    picture.image.pixels[(row * picture.image.columns + column) as usize]
}

fn terrain(on_earth: bool, height: impl Fn(f32) -> f32) -> Terrain {
    let placement = Placement::local(DVec2::splat(30.0), 64);
    let placement = Placement { earth_radius_m: on_earth.then_some(Placement::EARTH_RADIUS_M), ..placement };
    let heights = (0..64 * 64).map(|i| height((i % 64) as f32 / 63.0)).collect();
    Terrain::build(&Heightmap::new(Frame::new(64, 64, placement).unwrap(), heights).unwrap()).unwrap()
}

#[test]
fn depths_are_those_of_the_ray_through_each_pixel_centre() {
    let terrain = Terrain::build(&Landscape::new(300, 280, 2).unwrap()).unwrap();
    let shot = shot(&Survey::of_terrain(&terrain).unwrap(), Look::default());
    let picture = shot.draw_terrain(&terrain, None).unwrap();
    for (i, &depth) in (0..).zip(&picture.depths) {
        let ray = shot.camera().ray(dvec2((i % SIZE[0]).into(), (i / SIZE[0]).into()) + 0.5);
        match terrain.first_hit(&ray).unwrap() {
            Some(hit) => {
                let truth = hit.distance * ray.direction.dot(shot.camera().axes()[2]);
                assert!((f64::from(depth) / truth - 1.0).abs() < 1e-5, "pixel {i}: {depth}, not {truth}");
            }
            None => assert!(depth.is_nan(), "pixel {i}"),
        }
    }
    let ground = picture.depths.iter().filter(|depth| depth.is_finite()).count();
    assert!(ground > picture.depths.len() / 6 && ground < picture.depths.len(), "{ground}");
}

#[test]
fn exaggeration_shows_what_a_stretched_mesh_would() {
    let mesh = Mesh::from_heightmap(&Landscape::new(40, 40, 2).unwrap().heightmap()).unwrap();
    let positions = mesh.positions().iter().map(|&[x, y, z]| [x, y, z * 2.0]).collect();
    let tall = Mesh::with_origin(mesh.origin() * dvec3(1.0, 1.0, 2.0), positions, mesh.triangles().to_vec())
        .unwrap();
    let [stretched, plain] = [(&mesh, 2.0), (&tall, 1.0)].map(|(mesh, exaggeration)| {
        let look = Look { exaggeration, colouring: Colouring::Grey, shadows: false, ..CLEAR };
        shot(&Survey::of_mesh(mesh, Axis::Z), look)
            .draw_mesh(mesh, &tree(mesh, Axis::Z), &Paint::default())
            .unwrap()
    });
    for (a, b) in stretched.depths.iter().zip(&plain.depths) {
        assert!((a / b - 1.0).abs() < 1e-4 || (a.is_nan() && b.is_nan()), "{a} and {b}");
    }
    let differing =
        stretched.image.pixels.iter().zip(&plain.image.pixels).filter(|(a, b)| a[1].abs_diff(b[1]) > 2);
    assert!(differing.count() < 20);
}

#[test]
fn a_sun_in_the_west_casts_shadows_east_whichever_axis_is_up() {
    for up in Axis::ALL {
        let mesh = squares(up, &[(1.0, 0.0), (0.2, 0.6)]);
        let look = Look { sun_azimuth_degrees: 270.0, sun_elevation_degrees: 45.0, ..CLEAR };
        let [with, without] = [true, false]
            .map(|shadows| from_above(&mesh, up, &Paint::default(), Look { shadows, ..look }).unwrap());
        assert!(pixel(&with, 32, 20)[1] + 30 < pixel(&without, 32, 20)[1], "{up}");
        for (column, row) in [(8, 20), (20, 20), (20, 8), (20, 32)] {
            assert_eq!(pixel(&with, column, row), pixel(&without, column, row), "{up}");
        }
    }
}

#[test]
fn paint_is_the_product_of_texture_material_and_vertex_colours() {
    let mesh = squares(Axis::Z, &[(1.0, 0.0)]);
    let quarters = [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 0], [255; 4]];
    let pixels = (0..64).map(|i| quarters[i % 8 / 4 + i / 32 * 2]).collect();
    let texture = Some(Image { columns: 8, rows: 8, pixels }.into());
    let mut paint = Paint {
        vertex_colours: Vec::new(),
        vertex_uvs: vec![[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]],
        triangle_materials: vec![0, 0],
        materials: vec![Material { colour: [1.0; 3], texture }],
    };
    let lit = |paint: &Paint| {
        let picture = from_above(&mesh, Axis::Z, paint, CLEAR).unwrap();
        [(10, 10), (30, 10), (10, 30), (30, 30)]
            .map(|(column, row)| [0, 1, 2].map(|k| u8::from(pixel(&picture, column, row)[k] > 99)))
    };
    assert_eq!(lit(&paint), [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]]);
    (paint.materials[0].colour, paint.vertex_colours) = ([0.0, 1.0, 1.0], vec![[255, 0, 255, 255]; 4]);
    assert_eq!(lit(&paint), [[0, 0, 0], [0, 0, 0], [0, 0, 1], [0, 0, 1]]);
    paint.triangle_materials[1] = 1;
    assert!(from_above(&mesh, Axis::Z, &paint, CLEAR).is_err());
}

#[test]
fn a_cut_out_shows_and_lights_what_is_behind_it_but_keeps_its_depth() {
    // A roof that is red in the west and clear in the east, twice over, above a white floor.
    let mesh = squares(Axis::Z, &[(1.0, 0.0), (1.0, 1.0), (1.0, 1.0)]);
    let image = Image { columns: 2, rows: 1, pixels: vec![[255, 0, 0, 255], [0; 4]] };
    let mut paint = Paint {
        vertex_colours: Vec::new(),
        vertex_uvs: [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]].repeat(3),
        triangle_materials: vec![0, 0, 1, 1, 1, 1],
        materials: [None, Some(Texture { cutoff: 128, wrap: [Wrap::Clamp; 2], ..image.into() })]
            .map(|texture| Material { colour: [1.0; 3], texture })
            .into(),
    };
    let noon = Look { sun_elevation_degrees: 90.0, ..CLEAR };
    let picture = from_above(&mesh, Axis::Z, &paint, noon).unwrap();
    let floor = from_above(&squares(Axis::Z, &[(1.0, 0.0)]), Axis::Z, &Paint::default(), noon).unwrap();
    let [roof, gap] = [5, 35].map(|column| pixel(&picture, column, 20));
    assert!(roof[0] > 150 && roof[1] < 60 && gap[1] >= pixel(&floor, 35, 20)[1].max(200), "{roof:?} {gap:?}");
    assert!(picture.depths.iter().all(|&depth| depth == 9.0));
    paint.materials[1].texture.as_mut().unwrap().cutoff = 0;
    assert!(pixel(&from_above(&mesh, Axis::Z, &paint, noon).unwrap(), 35, 20)[1] < 60);
}

#[test]
fn textures_repeat_mirror_or_clamp() {
    let image = Image { columns: 4, rows: 1, pixels: [0, 10, 20, 30].map(|value| [value; 4]).into() };
    let read =
        |wrap, u| colour::sample(&image, dvec2(u, 0.5), [wrap; 2], |pixel| [pixel[0].into(); 4].into()).x;
    for (wrap, wanted) in [
        (Wrap::Repeat, [20.0, 15.0, 15.0, 15.0, 10.0]),
        (Wrap::Mirror, [10.0, 0.0, 15.0, 30.0, 20.0]),
        (Wrap::Clamp, [0.0, 0.0, 15.0, 30.0, 30.0]),
    ] {
        assert_eq!([-0.375, 0.0, 0.5, 1.0, 1.375].map(|u| read(wrap, u)), wanted, "{wrap:?}");
    }
}

#[test]
fn mip_levels_average_light_not_bytes() {
    let pixels = (0..32).map(|i| if (i + i / 8) % 2 == 0 { [255; 4] } else { [0, 0, 0, 255] }).collect();
    let chain = mip_chain(&Image { columns: 8, rows: 4, pixels });
    assert_eq!(
        chain.iter().map(|level| [level.columns, level.rows]).collect::<Vec<_>>(),
        [[4, 2], [2, 1], [1, 1]]
    );
    assert!(chain.iter().flat_map(|level| &level.pixels).all(|pixel| pixel[0].abs_diff(188) <= 1));
}

#[test]
fn an_overview_of_scattered_parts_shows_the_fullest() {
    let square = squares(Axis::Z, &[(1.0, 0.0)]);
    let (mut positions, mut triangles) = (Vec::new(), Vec::new());
    for (first, corner) in
        (0..).step_by(4).zip([[0.0, 0.0], [9e3, 4e3], [5e3, 9e3], [5003.0, 9e3], [5e3, 9003.0]])
    {
        positions.extend(square.positions().iter().map(|&[x, y, z]| [x + corner[0], y + corner[1], z]));
        triangles.extend(square.triangles().iter().map(|triangle| triangle.map(|vertex| first + vertex)));
    }
    let mesh = Mesh::new(positions, triangles).unwrap();
    let survey = Survey::of_mesh(&mesh, Axis::Z);
    let shot = shot(&survey, CLEAR);
    let picture = shot.draw_mesh(&mesh, &tree(&mesh, Axis::Z), &Paint::default()).unwrap();
    let ground = picture.depths.iter().filter(|depth| depth.is_finite()).count();
    assert!(ground > picture.depths.len() / 8 && shot.camera().eye().distance(dvec3(5e3, 9e3, 0.0)) < 20.0);
    assert!(survey.is_scattered() && !Survey::of_mesh(&square, Axis::Z).is_scattered());

    let height = |i: usize| if i % 20_000 < 3 || i % 20_000 > 19_990 { 5.0 } else { f32::NAN };
    let islands =
        Heightmap::new(Frame::local(20_000, 99, 1.0).unwrap(), (0..99 * 20_000).map(height).collect());
    assert!(Survey::of_terrain(&Terrain::build(&islands.unwrap()).unwrap()).unwrap().is_scattered());
}

#[test]
fn an_overview_is_filled_by_a_tiny_mesh_or_a_lone_island() {
    let is_filled = |picture: Picture| {
        picture.depths.iter().filter(|it| it.is_finite()).count() > picture.depths.len() / 8
    };
    let mesh = squares(Axis::Z, &[(1e-3, 0.0)]);
    let (view, tree, mut lists) =
        (shot(&Survey::of_mesh(&mesh, Axis::Z), CLEAR), tree(&mesh, Axis::Z), Vec::new());
    view.cull(&tree, &mut lists);
    assert!(
        is_filled(view.draw_mesh(&mesh, &tree, &Paint::default()).unwrap())
            && lists[0].ids(&tree).count() == 2
    );

    let height = |i: usize| {
        if (600..660).contains(&(i % 800)) && (100..140).contains(&(i / 800)) { 5.0 } else { f32::NAN }
    };
    let island = Heightmap::new(Frame::local(800, 800, 1.0).unwrap(), (0..800 * 800).map(height).collect());
    let island = Terrain::build(&island.unwrap()).unwrap();
    assert!(is_filled(
        shot(&Survey::of_terrain(&island).unwrap(), CLEAR).draw_terrain(&island, None).unwrap()
    ));
}

#[test]
fn a_plane_is_shaded_evenly_up_to_its_border() {
    let plane = Heightmap::new(Frame::local(2, 2, 1.0).unwrap(), vec![0.0, 0.3, 0.1, 0.4]).unwrap();
    let (plane, look) = (Terrain::build(&plane).unwrap(), Look { colouring: Colouring::Grey, ..CLEAR });
    let picture = shot(&Survey::of_terrain(&plane).unwrap(), look).draw_terrain(&plane, None).unwrap();
    let (columns, pixels) = (picture.image.columns as usize, &picture.image.pixels);
    let is_inland = |&at: &usize| {
        (0..9).all(|near| {
            picture.depths.get(at + near / 3 * columns + near % 3).is_some_and(|it| it.is_finite())
        })
    };
    let step = |at: usize| pixels[at + columns + 1][1].abs_diff(pixels[at + columns + 2][1]);
    let inland = (0..pixels.len()).filter(|at| is_inland(at) && is_inland(&(at + 1)));
    assert!(matches!(inland.map(step).max(), Some(..=1)));
}

#[test]
fn a_narrow_view_gets_a_shadow_map_of_its_own_size() {
    let survey = Survey::of_mesh(&squares(Axis::Z, &[(5000.0, 0.0), (10.0, 30.0)]), Axis::Z);
    let camera = Camera::new(
        dvec3(0.0, -3000.0, 1500.0),
        DVec3::ZERO,
        Axis::Z,
        Lens::Perspective { fov_degrees: 3.0 },
        SIZE,
    );
    let sun = Shot::new(camera.unwrap(), CLEAR, &survey).unwrap().cameras()[1];
    assert!(matches!(sun.lens(), Lens::Orthographic { height: 400.0..900.0, .. }), "{sun:?}");
}

#[test]
fn an_overview_holds_every_point_and_wastes_little() {
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..60 {
        let (up, fov_degrees, size) =
            (Axis::ALL[round % 3], rng.f64() * 120.0 + 5.0, [rng.u32(50..500), rng.u32(50..500)]);
        let extent = dvec3(rng.f64(), rng.f64(), rng.f64()) * 1000.0 + 10.0;
        let points: Vec<_> = (0..30).map(|_| dvec3(rng.f64(), rng.f64(), rng.f64()) * extent + 5e6).collect();
        let triangles = (0..10).map(|k| [3 * k, 3 * k + 1, 3 * k + 2]).collect();
        let mesh = Mesh::from_f64(bytemuck::cast_slice::<DVec3, _>(&points), triangles).unwrap();
        let [eye, target] = Survey::of_mesh(&mesh, up).overview(&CLEAR, fov_degrees, size);
        let matrix = Camera::new(eye, target, up, Lens::Perspective { fov_degrees }, size)
            .unwrap()
            .relative_view_projection();
        let reach = points
            .iter()
            .map(|&point| matrix.project_point3(point - eye).abs().max_element())
            .fold(0.0, f64::max);
        assert!((0.7..1.0).contains(&reach), "round {round}: {reach}");
    }
}

#[test]
fn only_deep_or_exactly_level_water_is_sea() {
    let is_sea =
        |on_earth, height: fn(f32) -> f32| Survey::of_terrain(&terrain(on_earth, height)).unwrap().sea;
    assert!(is_sea(true, |x| 3000.0 * x - 2500.0), "a sea floor");
    assert!(is_sea(true, |x| (900.0 * x - 300.0).max(0.0)), "a coast in SRTM");
    assert!(!is_sea(true, |x| 12.0 * x - 6.0), "a polder");
    assert!(!is_sea(true, |x| if (x * 9.0) as u8 % 2 == 1 { 90.0 } else { 0.0 }), "heights of buildings");
    assert!(!is_sea(false, |x| (900.0 * x - 300.0).max(0.0)), "a game's map");
    assert!(Survey::of_terrain(&terrain(true, |_| f32::NAN)).is_err());
}

#[test]
fn level_ground_and_a_mesh_that_is_a_point_can_be_drawn() {
    let level = terrain(false, |_| 7.0);
    let picture =
        shot(&Survey::of_terrain(&level).unwrap(), Look::default()).draw_terrain(&level, None).unwrap();
    let [red, green, blue, _] = pixel(&picture, 50, 40);
    assert!(green > red.max(blue) && green > 80, "{red} {green} {blue}");
    let point = Mesh::new(vec![[1.0; 3]], vec![[0; 3]]).unwrap();
    let survey = Survey::of_mesh(&point, Axis::Z);
    for shot in [shot(&survey, Look::default()), shot(&survey, Look::default()).map(&survey).unwrap()] {
        let picture = shot.draw_mesh(&point, &tree(&point, Axis::Z), &Paint::default()).unwrap();
        assert!(picture.depths.iter().all(|depth| depth.is_nan()));
    }
}

#[test]
fn the_map_of_a_mesh_finds_its_leaves_and_what_is_kept() {
    let mesh = Mesh::from_heightmap(&Landscape::new(40, 23, 2).unwrap().heightmap()).unwrap();
    let (tree, mut list, mut rng) = (tree(&mesh, Axis::Z), DrawList::new(), fastrand::Rng::with_seed(1));
    let eye = mesh.bounds().centre() + DVec3::Z * 60.0;
    let camera =
        Camera::new(eye, eye + dvec3(1.0, 0.2, -1.0), Axis::Z, Lens::Perspective { fov_degrees: 50.0 }, SIZE);
    tree.cull(&camera.unwrap().view(), &mut list);
    let (map, mut kept) = (QuadMap::of_mesh(&tree, &list), 0);
    for _ in 0..500 {
        let place = dvec2(rng.f64() * 380.0, rng.f64() * 210.0);
        let (square, Some(leaf)) = (map.find(place.extend(0.0), 0.0), tree.leaf_at(place)) else { continue };
        assert_eq!((square.depth, square.kept.is_some()), (leaf.depth(), list.keeps_any(leaf.range())));
        assert!(square.within.abs_diff_eq((place - leaf.square().min) / leaf.square().size(), 1e-9));
        kept += usize::from(square.kept.is_some());
    }
    assert!((10..400).contains(&kept), "{kept}");
}

#[test]
fn the_map_of_a_terrain_finds_each_draw() {
    let terrain = Arc::new(Terrain::build(&Landscape::new(600, 300, 2).unwrap()).unwrap());
    let (shot, mut selection) = (shot(&Survey::of_terrain(&terrain).unwrap(), CLEAR), Selection::default());
    let options = SelectOptions { pixel_error: 0.1, ..Default::default() };
    let mut streamer = Streamer::new(terrain.clone(), &StreamOptions::default()).unwrap();
    streamer.finish(&[*shot.camera()], &options, &mut selection).unwrap();
    let map = QuadMap::of_terrain(terrain.frame(), &selection);
    assert!(selection.draws().len() > 4);
    for (index, draw) in (0..).zip(selection.draws()) {
        let grid = DVec2::from(draw.mesh.node().origin().map(f64::from)) + 0.5;
        assert_eq!(map.find(terrain.frame().grid_to_scene(grid.extend(0.0)), 0.0).kept, Some(index));
    }
}

#[test]
fn impossible_looks_and_sizes_are_refused() {
    let survey = Survey::of_mesh(&squares(Axis::Z, &[(1.0, 0.0)]), Axis::Z);
    let camera = |size| {
        Camera::new(DVec3::ONE, DVec3::ZERO, Axis::Z, Lens::Perspective { fov_degrees: 60.0 }, size).unwrap()
    };
    for look in [
        Look { exaggeration: 0.0, ..CLEAR },
        Look { haze: f64::NAN, ..CLEAR },
        Look { sun_elevation_degrees: 91.0, ..CLEAR },
        Look { sun_azimuth_degrees: f64::INFINITY, ..CLEAR },
    ] {
        assert!(Shot::new(camera(SIZE), look, &survey).is_err(), "{look:?}");
    }
    assert!(Shot::new(camera([Picture::MAX_SIDE + 1, 1]), CLEAR, &survey).is_err());
}
