use fastrand::Rng;

use super::*;
use crate::terrain::Heightmap;
use crate::terrain::detail::testing::*;

/// A clipped vertex is rounded to `f32`, at heights of about 500.
const ROUNDING: f64 = 4e-5;

fn part_of(rng: &mut Rng, whole: Window) -> Window {
    let (columns, rows) = (rng.u32(2..=whole.columns), rng.u32(2..=whole.rows));
    let (column, row) = (rng.u32(..=whole.columns - columns), rng.u32(..=whole.rows - rows));
    Window { column: whole.column + column, row: whole.row + row, columns, rows }
}

/// The mesh keeps its error, faces up, has no spare vertex, and is open exactly where the surface is.
fn assert_sound(map: &Heightmap, window: Window, mesh: &GridMesh) {
    let error = true_error(map, mesh);
    assert!(error <= mesh.error + ROUNDING, "error {error}, but {} is stated", mesh.error);
    assert!(mesh.triangles.iter().all(|triangle| double_area(corners(mesh, triangle)) > 0.0));
    let mut used = vec![false; mesh.vertices.len()];
    mesh.triangles.as_flattened().iter().for_each(|&vertex| used[vertex as usize] = true);
    assert!(!used.contains(&false));
    assert!(open_edges(mesh) == open_edges(&surface(map, window)), "the outline of {window:?} differs");
}

#[test]
fn meshes_keep_the_bound_and_are_watertight() {
    let mut rng = Rng::with_seed(2);
    let mut sizes =
        vec![(2, 2), (3, 2), (257, 257), (258, 257), (513, 257), (2, 1100), (1030, 40), (600, 530)];
    sizes.extend((0..10).map(|_| (rng.u32(2..560), rng.u32(2..300))));
    for (round, (columns, rows)) in sizes.into_iter().enumerate() {
        let map = rough(&mut rng, columns, rows, round % 3 != 0);
        let terrain = Terrain::build(&map).unwrap();
        let window = (round % 4 == 1).then(|| part_of(&mut rng, Window::whole(map.frame())));
        let mesher = Mesher::new(&terrain, &MesherOptions { window, ..Default::default() }).unwrap();
        let part = part_of(&mut rng, mesher.window());
        for (window, bound) in
            [(mesher.window(), 3.0 * rng.f64()), (mesher.window(), 1e3), (part, 0.0), (part, 40.0)]
        {
            let mesh = mesher.mesh(window, bound).unwrap();
            assert!(mesh.error <= bound);
            assert_sound(&map, window, &mesh);
        }
    }
}

#[test]
fn lone_spikes_leave_no_crack_around_the_corners_of_tiles() {
    let mut rng = Rng::with_seed(3);
    let whole = Window { column: 0, row: 0, columns: 1025, rows: 769 };
    let outline = open_edges(&surface(&heightmap(1025, 769, vec![0.0; 1025 * 769]), whole));
    for round in 0..12 {
        let mut heights = vec![0.0; 1025 * 769];
        let mut near_a_corner =
            |tiles| 256 * rng.usize(1..tiles) + rng.usize(..=2 << (round % 6)) - (1 << (round % 6));
        heights[near_a_corner(3) * 1025 + near_a_corner(4)] = 9.0;
        let map = heightmap(1025, 769, heights);
        let mesh = Mesher::new(&Terrain::build(&map).unwrap(), &Default::default())
            .unwrap()
            .mesh(whole, 0.0)
            .unwrap();
        assert!(open_edges(&mesh) == outline && mesh.triangles.len() < 400);
        assert_eq!(true_error(&map, &mesh), 0.0);
    }
}

#[test]
fn neighbouring_windows_share_their_border_vertices() {
    let mut rng = Rng::with_seed(4);
    let terrain = Terrain::build(&rough(&mut rng, 700, 600, true)).unwrap();
    let mesher = Mesher::new(&terrain, &Default::default()).unwrap();
    for (seam, bound) in [(256, 0.5), (101, 2.0), (333, 20.0), (512, 100.0), (77, 1e4)] {
        let west = Window { column: 0, row: 3, columns: seam + 1, rows: 590 };
        let [mut west, mut east] = [west, Window { column: seam, columns: 700 - seam, ..west }]
            .map(|window| vertex_heights(&mesher.mesh(window, bound).unwrap()));
        west.retain(|place, _| place[0] == seam);
        east.retain(|place, _| place[0] == seam);
        // Beside a hole, a vertex may have triangles on one side only.
        let shared = west
            .iter()
            .filter(|(place, height)| east.get(*place).is_some_and(|other| other == *height))
            .count();
        assert_eq!(shared, west.keys().filter(|place| east.contains_key(*place)).count());
        assert!(west.len().max(east.len()) - shared <= 20, "{shared} of {} and {}", west.len(), east.len());
    }
}

#[test]
fn no_triangle_crosses_a_lattice() {
    let map = rough(&mut Rng::with_seed(9), 1100, 300, true);
    let terrain = Terrain::build(&map).unwrap();
    let mesher = Mesher::new(&terrain, &Default::default()).unwrap();
    for step in [8, 128, 256, 512] {
        let mesh =
            clip::clip(mesher.mesh_around(mesher.window(), 150.0, step).unwrap().mesh, mesher.window());
        assert_sound(&map, mesher.window(), &mesh);
        for [a, b, c] in mesh
            .triangles
            .iter()
            .map(|triangle| corners(&mesh, triangle).map(|corner| corner / f64::from(step)))
        {
            assert!((a.max(b).max(c).ceil() - a.min(b).min(c).floor()).truncate().max_element() <= 1.0);
        }
    }
    assert!(mesher.mesh_around(mesher.window(), 1.0, 24).is_err());
}

#[test]
fn a_mesh_around_a_window_has_every_triangle_that_touches_it() {
    let mut rng = Rng::with_seed(10);
    for has_holes in [false, true] {
        let map = rough(&mut rng, 700, 560, has_holes);
        let terrain = Terrain::build(&map).unwrap();
        let mesher = Mesher::new(&terrain, &Default::default()).unwrap();
        for (bound, step) in [(1.0, 1), (3.0, 8), (20.0, 32), (1e3, 256), (1e3, 1024)] {
            let triangles = |mesh: &GridMesh| -> std::collections::HashSet<_> {
                let bits = |vertex: u32| mesh.vertices[vertex as usize].map(f32::to_bits);
                mesh.triangles.iter().map(|triangle| triangle.map(bits)).collect()
            };
            let window = part_of(&mut rng, Window { column: 100, row: 150, columns: 600, rows: 200 });
            let MeshAround { mesh, is_inland } = mesher.mesh_around(window, bound, step).unwrap();
            let whole = mesher.mesh_around(mesher.window(), bound, step).unwrap();
            let (some, all) = (triangles(&mesh), triangles(&whole.mesh));
            let is_inside = |&[column, row, _]: &[u32; 3]| {
                (window.column..window.column + window.columns).contains(&(f32::from_bits(column) as u32))
                    && (window.row..window.row + window.rows).contains(&(f32::from_bits(row) as u32))
            };
            assert!(some.is_subset(&all) && !whole.is_inland && mesh.error <= bound);
            assert!(all.difference(&some).all(|corners| !corners.iter().any(is_inside)));
            let mut touching = mesh.clone();
            touching.triangles.retain(|triangle| {
                triangle.iter().any(|&vertex| is_inside(&mesh.vertices[vertex as usize].map(f32::to_bits)))
            });
            assert!(true_error(&map, &touching) <= mesh.error + ROUNDING);
            let cells = (window.columns - 1) as usize * (window.rows - 1) as usize;
            assert!(!is_inland || surface(&map, window).triangles.len() == 2 * cells);
            assert!(is_inland || has_holes || window.column + window.columns == 700);
        }
    }
}

#[test]
fn neither_threads_nor_memory_change_a_mesh() {
    let terrain = Terrain::build(&rough(&mut Rng::with_seed(5), 1400, 900, true)).unwrap();
    let mesh = |threads, memory_bytes| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mesher = Mesher::new(&terrain, &MesherOptions { memory_bytes, ..Default::default() })?;
            mesher.mesh(mesher.window(), 4.0)
        })
    };
    assert!(mesh(1, usize::MAX).unwrap() == mesh(3, 6 << 20).unwrap());
    assert!(mesh(1, 200_000).unwrap_err().to_string().contains("memory"));
}

#[test]
fn a_triangle_budget_is_kept_and_used() {
    let map = rough(&mut Rng::with_seed(6), 450, 333, false);
    let terrain = Terrain::build(&map).unwrap();
    let mesher = Mesher::new(&terrain, &Default::default()).unwrap();
    for budget in [10, 1000, 30_000] {
        let mesh = mesher.mesh_of_at_most(budget).unwrap().unwrap();
        assert!(mesh.triangles.len() <= budget && (budget < 100 || mesh.triangles.len() > budget * 3 / 4));
        assert_sound(&map, mesher.window(), &mesh);
    }
    assert_eq!(mesher.mesh_of_at_most(usize::MAX).unwrap().unwrap().error, 0.0);
    assert!(mesher.mesh_of_at_most(1).unwrap().is_none());
}

#[test]
fn loose_outlines_fit_a_budget_that_exact_ones_cannot() {
    let map = rough(&mut Rng::with_seed(7), 600, 600, true);
    let terrain = Terrain::build(&map).unwrap();
    let within = |outlines| {
        Mesher::new(&terrain, &MesherOptions { outlines, ..Default::default() })
            .unwrap()
            .mesh_of_at_most(500)
            .unwrap()
    };
    assert!(within(Outlines::Exact).is_none());
    let mesh = within(Outlines::WithinError).unwrap();
    assert!(mesh.triangles.len() > 250 && true_error(&map, &mesh) <= mesh.error + ROUNDING);
}

#[test]
fn flat_ground_of_any_size_takes_a_few_triangles() {
    let terrain = Terrain::build(&heightmap(1111, 700, vec![12.3; 1111 * 700])).unwrap();
    let mesher = Mesher::new(&terrain, &Default::default()).unwrap();
    assert!(mesher.mesh(mesher.window(), 0.0).unwrap().triangles.len() <= 3);
}

#[test]
fn bad_requests_are_refused() {
    let terrain = Terrain::build(&heightmap(9, 9, vec![0.0; 81])).unwrap();
    let mesher = Mesher::new(&terrain, &Default::default()).unwrap();
    for bound in [-1.0, f64::NAN, f64::INFINITY] {
        assert!(mesher.mesh(mesher.window(), bound).is_err());
    }
    for (column, columns) in [(0, 1), (1, 9), (u32::MAX, 5)] {
        assert!(mesher.mesh(Window { column, columns, ..mesher.window() }, 1.0).is_err());
    }
    for valid in [0, 2] {
        let heights = (0..81).map(|at| if at % 2 < valid / 2 { 1.0 } else { f32::NAN }).collect();
        let terrain = Terrain::build(&heightmap(9, 9, heights)).unwrap();
        let refusal = Mesher::new(&terrain, &Default::default())
            .and_then(|mesher| mesher.mesh(mesher.window(), 1.0))
            .unwrap_err();
        assert!(refusal.to_string().contains("no valid cell"));
    }
}

#[test]
fn a_lossy_terrain_on_disk_counts_its_own_error() {
    let map = rough(&mut Rng::with_seed(8), 800, 600, true);
    let mesh = |terrain: &Terrain, bound| {
        Mesher::new(terrain, &Default::default())?.mesh(Window::whole(map.frame()), bound)
    };
    let lossy = Stored { source_error: 0.5, ..Stored::new(&map) }.open(Terrain::MIN_BUDGET);
    let exact = mesh(&Terrain::build(&map).unwrap(), 1.5).unwrap();
    assert!(mesh(&lossy, 2.0).unwrap() == GridMesh { error: exact.error + 0.5, ..exact });
    assert!(mesh(&lossy, 0.4).unwrap_err().to_string().contains("within 0.5"));
}
