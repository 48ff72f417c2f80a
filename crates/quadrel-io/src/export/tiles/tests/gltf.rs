use std::collections::BTreeSet;

use quadrel::Aabb;
use quadrel::glam::{DMat4, Vec3Swizzles};
use quadrel::mesh::Image;
use quadrel::terrain::NodeId;
use quadrel::terrain::detail::{IMAGE_SIDE, Imagery};

use super::super::earth::earth_centred;
use super::*;
use crate::import::model::{self, Model};

/// With z up.
fn corners(model: &Model) -> Vec<[DVec3; 3]> {
    let corner = |vertex: u32| {
        let [x, y, z] = model.positions[vertex as usize];
        DVec3::new(x, -z, y)
    };
    model.mesh.triangles().iter().map(|triangle| triangle.map(corner)).collect()
}

struct Tile {
    model: Model,
    error_m: f64,
    is_leaf: bool,
}

/// Reads a tile and all below it, and checks that boxes and errors nest.
fn read_tiles(folder: &Path, tile: &Value, outer: Aabb, outer_error_m: f64, tiles: &mut Vec<Tile>) {
    let (volume, error_m) =
        (numbers(&tile["boundingVolume"]["box"]), tile["geometricError"].as_f64().unwrap());
    let (centre, half) = (DVec3::from_slice(&volume), DVec3::new(volume[3], volume[7], volume[11]));
    assert!(outer.contains(centre - half) && outer.contains(centre + half) && error_m <= outer_error_m);
    let bounds = Aabb::new(centre - half - 1e-6, centre + half + 1e-6);
    let children = tile["children"].as_array().map_or(&[][..], Vec::as_slice);
    match tile["content"]["uri"].as_str().map(|uri| folder.join(uri)) {
        Some(path) if path.extension().unwrap() == "json" => {
            read_tiles(path.parent().unwrap(), &read_json(&path)["root"], bounds, error_m, tiles);
        }
        Some(path) => {
            let model = model::open(&path).unwrap();
            assert!(corners(&model).iter().flatten().all(|&corner| bounds.contains(corner)));
            tiles.push(Tile { model, error_m, is_leaf: children.is_empty() });
        }
        None => assert!(!children.is_empty()),
    }
    children.iter().for_each(|child| read_tiles(folder, child, bounds, error_m, tiles));
}

fn read_tileset(folder: &Path) -> (Vec<Tile>, Option<DMat4>) {
    let (tileset, mut tiles) = (read_json(&folder.join("tileset.json")), Vec::new());
    let everywhere = Aabb::new(DVec3::MIN, DVec3::MAX);
    read_tiles(folder, &tileset["root"], everywhere, tileset["geometricError"].as_f64().unwrap(), &mut tiles);
    (tiles, tileset["root"].get("transform").map(|matrix| DMat4::from_cols_slice(&numbers(matrix))))
}

/// The triangles that are not skirts.
fn sheet(model: &Model) -> Sheet {
    let is_ground = |&[a, b, c]: &[DVec3; 3]| (b - a).cross(c - a).normalize().z > 0.02;
    Sheet::new(corners(model).into_iter().filter(is_ground))
}

#[test]
fn every_tile_keeps_its_stated_error() {
    for (code, corner, cell) in
        [(0, [0.0, 2790.0], 10.0), (32631, [680_000.0, 4_890_000.0], 10.0), (4326, [179.99, 50.0], 1e-4)]
    {
        let site = Site::edited([300, 280], code, corner, cell, with_holes);
        let (folder, report) = site.export(TileFormat::Tiles3d, &within(0.5)).unwrap();
        let (tiles, to_earth) = read_tileset(folder.path());
        assert_eq!((tiles.len(), to_earth.is_some()), (report.tiles, code != 0));
        let sheets: Vec<_> = tiles.iter().map(|tile| sheet(&tile.model)).collect();
        let to_local = to_earth.map(|matrix| matrix.inverse());
        for (sample, is_inner) in site.samples().step_by(3) {
            let on_earth = |to_local: DMat4| {
                to_local.transform_point3(earth_centred(site.degrees(sample.xy()).extend(sample.z)))
            };
            let (point, mut in_leaf) = (to_local.map_or(sample, on_earth), false);
            for (tile, sheet) in
                tiles.iter().zip(&sheets).filter(|(_, sheet)| sheet.bounds.grown(0.01).contains(point.xy()))
            {
                // A sample on a tile's border may lie a rounding beside its triangles.
                let nudges = [DVec3::ZERO, DVec3::new(2e-3, 1e-3, 0.0), DVec3::new(-2e-3, -1e-3, 0.0)];
                let Some(error) = nudges.iter().find_map(|nudge| sheet.distance(point + nudge)) else {
                    continue;
                };
                assert!(error <= tile.error_m + 0.01, "{error} m of {} at {sample}", tile.error_m);
                in_leaf |= tile.is_leaf && tile.error_m <= 0.5;
            }
            assert!(in_leaf || !is_inner, "no leaf holds {sample}");
        }
    }
}

/// Red rises with the column and green with the row.
struct Ramps;

impl Imagery for Ramps {
    fn finest_level(&self) -> u32 {
        3
    }

    fn patch(&self, node: NodeId) -> quadrel::Result<Option<Image>> {
        let grid = |axis: usize, at: u32| {
            node.origin()[axis] as f32 + (at as f32 - 0.5) * node.cells() as f32 / 256.0
        };
        let pixel =
            |at| [(8.0 * grid(0, at % IMAGE_SIDE)) as u8, (8.0 * grid(1, at / IMAGE_SIDE)) as u8, 0, 255];
        Ok(Some(Image {
            columns: IMAGE_SIDE,
            rows: IMAGE_SIDE,
            pixels: (0..IMAGE_SIDE.pow(2)).map(pixel).collect(),
        }))
    }
}

#[test]
fn tiles_go_as_deep_as_their_imagery() {
    let site = Site::new([25, 17], 0, [0.0, 160.0], 10.0);
    let (folder, report) =
        site.export(TileFormat::Tiles3d, &TileOptions { imagery: Some(&Ramps), ..within(1.0) }).unwrap();
    let (tiles, _) = read_tileset(folder.path());
    assert_eq!((report.levels, tiles.iter().filter(|tile| tile.is_leaf).count()), (6, 6));
    for Tile { model, .. } in &tiles {
        let image = model.paint.materials[0].texture.clone().unwrap().image;
        for (&[x, _, z], &[u, v]) in model.positions.iter().zip(&model.paint.vertex_uvs) {
            let [column, row] = [(u, image.columns), (v, image.rows)]
                .map(|(at, all)| ((at * all as f32) as u32).min(all - 1));
            let [red, green, ..] = image.pixels[(row * image.columns + column) as usize].map(f64::from);
            assert!((red - 0.8 * x).abs() < 2.0 && (green - 0.8 * (160.0 + z)).abs() < 2.0);
        }
    }
}

#[test]
fn rounding_beside_a_wall_is_taken_from_the_mesh_error() {
    let is_tower = |x, y| (40..50).contains(&x) && (30..45).contains(&y);
    let site = Site::edited([130, 100], 0, [0.0, 49.5], 0.5, |x, y, z| {
        z / 100.0 + if is_tower(x, y) { 300.0 } else { 0.0 }
    });
    let (folder, report) = site.export(TileFormat::Chunks { cells: 256, levels: 1 }, &within(0.01)).unwrap();
    assert!(report.error_m <= 0.01 && report.notes.is_empty());
    let sheet =
        Sheet::new(corners(&model::open(folder.path().join("chunk_x0_y0_lod0.glb")).unwrap()).into_iter());
    for (sample, _) in site.samples() {
        assert!(sheet.distance(sample).is_some_and(|error| error <= report.error_m), "at {sample}");
    }
}

#[test]
fn chunks_of_a_plane_are_two_triangles() {
    let site = Site::edited([129, 129], 0, [0.0, 1280.0], 10.0, |x, y, _| (x + 2 * y) as f32);
    let (folder, _) = site.export(TileFormat::Chunks { cells: 64, levels: 1 }, &within(1.0)).unwrap();
    let index = read_json(&folder.path().join("chunks.json"));
    assert!(index["chunks"].as_array().unwrap().iter().all(|chunk| chunk["lods"][0]["triangles"] == 2));
}

#[test]
fn chunks_match_at_their_edges_and_keep_their_errors() {
    let site = Site::edited([200, 129], 0, [0.0, 1280.0], 10.0, with_holes);
    let (folder, report) = site.export(TileFormat::Chunks { cells: 64, levels: 2 }, &within(1.0)).unwrap();
    let index = read_json(&folder.path().join("chunks.json"));
    assert_eq!((report.tiles, index["chunks"].as_array().unwrap().len()), (16, 8));
    for (level, max_error_m) in [(0, 1.0), (1, 4.0)] {
        let open = |chunk: &Value| {
            assert!(chunk["lods"][level]["error_m"].as_f64().unwrap() <= max_error_m);
            model::open(folder.path().join(chunk["lods"][level]["file"].as_str().unwrap())).unwrap()
        };
        let models: Vec<Model> = index["chunks"].as_array().unwrap().iter().map(open).collect();
        let border = |model: &Model| -> BTreeSet<[i64; 3]> {
            let on_border = model.positions.iter().filter(|position| position[0] == 640.0);
            // The feet of skirts are rounded, and need not match.
            let mut tops = std::collections::BTreeMap::new();
            for [_, height, south] in
                on_border.map(|position| position.map(|part| (part * 1e3).round() as i64))
            {
                tops.entry(south).and_modify(|top: &mut i64| *top = height.max(*top)).or_insert(height);
            }
            tops.into_iter().map(|(south, height)| [640, height, south]).collect()
        };
        let (ours, theirs) = (border(&models[0]), border(&models[1]));
        // Beside the hole, only the western chunk's vertices go on.
        assert!(
            theirs.len() > 10
                && theirs.iter().all(|a| ours.iter().any(|b| a[2] == b[2] && (a[1] - b[1]).abs() <= 1))
        );
        let sheets: Vec<_> = models.iter().map(sheet).collect();
        for (sample, _) in site.samples().filter(|(_, is_inner)| *is_inner) {
            let error = sheets.iter().filter_map(|sheet| sheet.distance(sample)).reduce(f64::max);
            assert!(error.is_some_and(|error| error <= max_error_m), "{error:?} at {sample}");
        }
    }
}
