use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use glam::I64Vec2;

use super::*;
use crate::terrain::detail::testing::*;
use crate::terrain::detail::{GridMesh, NodeId};
use crate::terrain::{Heightmap, Terrain, TileId, Window};

fn loader(map: &Heightmap) -> Loader {
    Loader::new(Arc::new(Terrain::build(map).unwrap()), None).unwrap()
}

/// A cut without its skirts.
fn cut(mesh: &NodeMesh, allowed: f32) -> GridMesh {
    let (error, range) = mesh.cut(allowed);
    let on_surface =
        |triangle: &&[u16; 3]| triangle.iter().all(|&vertex| mesh.vertices()[usize::from(vertex)].skirt == 0);
    let triangles = mesh.triangles()[range.start as usize..range.end as usize].iter().filter(on_surface);
    GridMesh {
        vertices: (0..mesh.vertices().len())
            .map(|vertex| mesh.position(vertex as u16, 0.0).as_vec3().into())
            .collect(),
        triangles: triangles.map(|triangle| triangle.map(u32::from)).collect(),
        error: error.into(),
    }
}

fn window_of(node: NodeId, map: &Heightmap) -> Window {
    let ([column, row], frame) = (node.origin(), map.frame());
    let side = |left: u32| left.min(node.cells() + 1);
    Window { column, row, columns: side(frame.columns() - column), rows: side(frame.rows() - row) }
}

fn area(mesh: &GridMesh) -> f64 {
    mesh.triangles.iter().map(|triangle| double_area(corners(mesh, triangle)) / 2.0).sum()
}

#[test]
fn every_cut_of_every_level_keeps_its_error() {
    let mut rng = Rng::with_seed(1);
    for (columns, rows, holes) in [(1025, 1025, false), (1100, 700, true), (513, 600, true)] {
        let map = rough(&mut rng, columns, rows, holes);
        let loader = loader(&map);
        for level in (0..=NodeId::root(map.frame()).level).flat_map(|level| [level; 2]) {
            let id =
                NodeId { level, column: rng.u32(..columns - 1) >> level, row: rng.u32(..rows - 1) >> level };
            let surface = surface(&map, window_of(id, &map));
            let Some(node) = loader.node(id).unwrap() else {
                assert!(surface.triangles.is_empty());
                continue;
            };
            assert!(node.bytes() <= LoadedNode::MAX_BYTES);
            for allowed in [0.0, 50.0 * rng.f32(), f32::MAX] {
                let mesh = cut(&node.mesh, allowed);
                assert!(
                    mesh.triangles.len() <= shape::MAX_TRIANGLES
                        && (level > 5 || mesh.error <= allowed.into())
                );
                assert!(true_error(&map, &mesh) <= mesh.error, "{id} at {allowed}");
                // Outlines are right to within the error: exactly so below the two metres of a cell.
                if !holes || mesh.error < 2.0 {
                    assert_eq!(area(&mesh), area(&surface));
                }
                if !holes {
                    assert_eq!(open_edges(&mesh).len(), 4 << level);
                }
            }
        }
    }
}

#[test]
fn an_outline_is_no_farther_off_than_the_error() {
    let heights = (0..600 * 600).map(|at| if at % 600 < 277 { 5.0 } else { f32::NAN }).collect();
    let map = heightmap(600, 600, heights);
    let root = loader(&map).node(NodeId::root(map.frame())).unwrap().unwrap();
    for allowed in [0.0, 60.0, 300.0] {
        let mesh = cut(&root.mesh, allowed);
        let cells_off = mesh.error / 2.0;
        assert!(area(&mesh) >= (276.0 - cells_off) * (599.0 - cells_off) && area(&mesh) <= 276.0 * 599.0);
    }
}

#[test]
fn coarse_nodes_do_not_depend_on_the_order_of_tiles() {
    let mut rng = Rng::with_seed(2);
    let Stored { terrain, nodes, .. } = Stored::new(&rough(&mut rng, 1300, 800, true));
    let mut tiles: Vec<_> = (0..24).map(|at| TileId { column: at % 6, row: at / 6 }).collect();
    rng.shuffle(&mut tiles);
    let builder = CoarseBuilder::new(terrain.frame());
    let add = |id: TileId| match terrain.tile(id).unwrap() {
        Some(tile) => builder.add_tile(id, tile.heights()),
        None => builder.add_void(id.into()),
    };
    let shuffled: HashMap<_, _> = tiles.into_iter().flat_map(add).collect();
    // Heights may be NaN, which equals nothing.
    assert!(
        nodes.len() == shuffled.len()
            && nodes.iter().all(|(id, node)| format!("{node:?}") == format!("{:?}", shuffled[id]))
    );
}

#[test]
fn a_damaged_coarse_node_is_refused_or_harmless() {
    let mut rng = Rng::with_seed(3);
    let map = rough(&mut rng, 400, 300, true);
    let (root, mut refused) = (NodeId::root(map.frame()), 0);
    for round in 0..60 {
        let mut stored = Stored::new(&map);
        let node = stored.nodes.get_mut(&root).unwrap();
        let at = rng.usize(..node.mesh.splits.len());
        match round % 6 {
            0 => node.mesh.splits[at] = rng.u8(..),
            1 => node.mesh.splits.truncate(at),
            2 => node.mesh.splits = vec![255; 20_000],
            3 => node.mesh.errors = vec![f32::from_bits(rng.u32(..)); at % 40],
            4 => node.shading.truncate(at),
            _ => node.range[at % 2] = f32::NAN,
        }
        match Loader::new(stored.open(Terrain::MIN_BUDGET), None).unwrap().node(root) {
            Ok(node) => {
                let mesh = node.unwrap().mesh;
                assert!(
                    mesh.triangles()
                        .as_flattened()
                        .iter()
                        .all(|&vertex| usize::from(vertex) < mesh.vertices().len())
                );
            }
            Err(error) => refused += usize::from(error.to_string().contains("damaged")),
        }
    }
    assert!(refused >= 40);
}

#[test]
fn shading_follows_a_slope_across_rims_and_holes() {
    let plane = |column: f64, row: f64| 100.0 + 0.5 * column - 0.25 * row;
    let is_hole = |column, row| (300..340).contains(&column) && (200..260).contains(&row);
    let height = |column, row| {
        if is_hole(column, row) { f32::NAN } else { plane(f64::from(column), f64::from(row)) as f32 }
    };
    let loader =
        loader(&heightmap(1025, 1025, (0..1025 * 1025).map(|at| height(at % 1025, at / 1025)).collect()));
    for level in 7..=10 {
        let id = NodeId { level, column: 320 >> level, row: 220 >> level };
        let (patch, step) =
            (loader.node(id).unwrap().unwrap().shading.unwrap(), f64::from(id.cells() / NODE_STEPS));
        for (at, &height) in (0..).zip(patch.heights()) {
            let place = |origin: u32, texel: u32| f64::from(origin) + (f64::from(texel) - 1.0) * step;
            let [column, row] = [
                place(id.origin()[0], at % HeightPatch::SIDE),
                place(id.origin()[1], at / HeightPatch::SIDE),
            ];
            // A hole that reaches a patch's border is levelled, not bridged.
            let slack = if (290.0..350.0).contains(&column) && (190.0..270.0).contains(&row) {
                15.0
            } else {
                step / 8.0
            };
            assert!(
                (f64::from(height) - plane(column, row)).abs() <= slack,
                "{height} at {column}, {row} of {id}"
            );
        }
    }
}

#[test]
fn coarse_shading_keeps_the_shore_and_the_heights_of_wide_cells() {
    // A deep, a sea of exactly zero, low land and mountains.
    let bands = [-3017.0, 0.0, 3.0, 4100.0];
    let heights = (0..1025 * 1025).map(|at: usize| bands[(at / 1025 / 128) % 4]).collect();
    let loader = loader(&Heightmap::new(crate::Frame::local(1025, 1025, 9000.0).unwrap(), heights).unwrap());
    for level in [9, 10] {
        let patch = loader.node(NodeId { level, column: 0, row: 0 }).unwrap().unwrap().shading.unwrap();
        for (band, height) in (0..).zip(bands) {
            let row = 1 + (128 * band + 64) * NODE_STEPS / (1 << level);
            let shown = patch.heights()[(row * HeightPatch::SIDE + 50) as usize];
            assert!(
                (shown - height).abs() < 120.0 && shown.partial_cmp(&0.0) == height.partial_cmp(&0.0),
                "{shown}"
            );
        }
    }
}

#[test]
fn the_finest_shading_has_its_neighbours_samples_in_its_rim() {
    let map = rough(&mut Rng::with_seed(4), 600, 600, false);
    let patch = loader(&map).node(NodeId { level: 7, column: 2, row: 1 }).unwrap().unwrap().shading.unwrap();
    for (at, &height) in (0..).zip(patch.heights()) {
        let texel = I64Vec2::new(at % 131, at / 131);
        if texel % 130 != I64Vec2::ZERO {
            assert_eq!(f64::from(height), sample(&map, texel + I64Vec2::new(255, 127)));
        }
    }
}
