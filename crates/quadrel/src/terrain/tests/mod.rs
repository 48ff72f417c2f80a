//! Every query against brute force, on seeded terrains, built and opened, at each SIMD level.

mod queries;
mod rays;
mod shells;
mod streaming;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fastrand::Rng;
use glam::{DAffine2, DVec2, DVec3, dvec2, dvec3};

use super::*;
use crate::{Error, Result, Triangle};

/// A heightmap served as tiles, which can be made to fail.
struct Tiled {
    map: Heightmap,
    fails: AtomicBool,
}

impl Tiled {
    fn new(map: &Heightmap) -> Arc<Self> {
        Arc::new(Self { map: map.clone(), fails: false.into() })
    }
}

impl TileSource for Tiled {
    fn frame(&self) -> &Frame {
        self.map.frame()
    }

    fn node_range(&self, node: NodeId) -> Result<Option<[f32; 2]>> {
        let (NodeId { column, row, .. }, side, frame) = (node, node.cells(), self.frame());
        assert!(column * side < frame.columns() - 1 && row * side < frame.rows() - 1);
        let rows = self.map.heights().chunks(frame.columns() as usize).skip((row * side) as usize);
        let samples = rows
            .take(side as usize + 1)
            .flat_map(|line| line.iter().skip((column * side) as usize).take(side as usize + 1));
        Ok(range_of(samples.copied()))
    }

    fn read_tile(&self, id: TileId, heights: &mut TileHeights) -> Result<()> {
        for (row, line) in (id.row * TILE_CELLS..).zip(heights) {
            for (column, height) in (id.column * TILE_CELLS..).zip(line) {
                *height = sample(&self.map, column, row);
            }
        }
        if self.fails.load(Relaxed) { Err(Error::Source("the disk is gone".into())) } else { Ok(()) }
    }
}

fn range_of(heights: impl Iterator<Item = f32>) -> Option<[f32; 2]> {
    let [low, high] = heights.fold([f32::NAN; 2], |[low, high], height| [low.min(height), high.max(height)]);
    (low <= high).then_some([low, high])
}

/// NaN outside the grid.
fn sample(map: &Heightmap, column: u32, row: u32) -> f32 {
    let frame = map.frame();
    let is_inside = column < frame.columns() && row < frame.rows();
    if is_inside { map.heights()[(row * frame.columns() + column) as usize] } else { f32::NAN }
}

fn heightmap(size: [u32; 2], placement: Placement, mut height: impl FnMut(u32, u32) -> f32) -> Heightmap {
    let [columns, rows] = size;
    let heights = (0..columns * rows).map(|k| height(k % columns, k / columns)).collect();
    Heightmap::new(Frame::new(columns, rows, placement).unwrap(), heights).unwrap()
}

fn local(cell: f64, rows: u32) -> Placement {
    Placement::local(DVec2::splat(cell), rows)
}

/// Unequal cells, turned, and as far from zero as map coordinates are.
fn turned_and_far() -> Placement {
    let grid_to_ground =
        DAffine2::from_scale_angle_translation(dvec2(0.7, -1.3), 0.4, dvec2(512_345.6, 5_123_456.7));
    Placement { grid_to_ground, ..local(1.0, 2) }
}

/// Cells whose sides are not at right angles.
fn skewed() -> Placement {
    let grid_to_ground = DAffine2::from_cols(dvec2(2.0, 0.3), dvec2(1.2, -1.5), dvec2(-40.0, 9.0));
    Placement { grid_to_ground, ..local(1.0, 2) }
}

/// Arc seconds at 60 degrees north, with heights in feet.
fn degrees_and_feet() -> Placement {
    Placement {
        grid_to_ground: DAffine2::from_scale_angle_translation(
            dvec2(1.0, -1.0) / 3600.0,
            0.0,
            dvec2(10.0, 60.0),
        ),
        ground_unit: GroundUnit::Degree,
        height_unit_m: 0.3048,
        earth_radius_m: Some(Placement::EARTH_RADIUS_M),
        crs: None,
    }
}

/// Rolling, rough ground.
fn hills(rng: &mut Rng, column: u32, row: u32) -> f32 {
    let (x, y) = (column as f32, row as f32);
    100.0 + 30.0 * (x / 47.0).sin() * (y / 31.0).cos() + 4.0 * (x / 5.0 + y / 7.0).sin() + rng.f32()
}

/// Hills with spikes, a cliff, a level shelf, specks of nodata, a lake that ends on a tile's
/// border, and a tile that holds only holes.
fn broken_hills(rng: &mut Rng, column: u32, row: u32) -> f32 {
    match (column, row) {
        (512.., 256..) | (257..300, 2..9) => f32::NAN,
        _ if rng.u32(..40) == 0 => f32::NAN,
        _ if rng.u32(..300) == 0 => 160.0,
        (100..140, _) => 90.0,
        (400.., _) => hills(rng, column, row) - 150.0,
        _ => hills(rng, column, row),
    }
}

/// A heightmap, its triangles by the definition of the surface, and its terrains.
struct Case {
    map: Heightmap,
    triangles: Vec<(u64, Triangle)>,
    /// Built and opened with the least budget, at each SIMD level.
    terrains: Vec<Terrain>,
    /// The size of a cell in the scene.
    cell: f64,
}

impl Case {
    fn new(map: Heightmap) -> Self {
        let frame = map.frame();
        let cells_in_row = frame.columns() - 1;
        let triangles = (0..2 * cells_in_row * (frame.rows() - 1)).filter_map(|id| {
            let (column, row) = (id / 2 % cells_in_row, id / 2 / cells_in_row);
            let [nw, ne, sw, se] =
                [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(x, y)| vertex(&map, column + x, row + y));
            let halves = if (column + row) % 2 == 0 {
                [[sw, se, nw], [ne, nw, se]]
            } else {
                [[nw, sw, ne], [se, ne, sw]]
            };
            let corners = halves[id as usize % 2];
            corners.iter().all(|corner| corner.is_finite()).then_some((id.into(), Triangle(corners)))
        });
        let terrains = crate::simd::levels().into_iter().flat_map(|level| {
            [Terrain::build(&map), Terrain::open(Tiled::new(&map), Terrain::MIN_BUDGET)]
                .map(|terrain| terrain.unwrap().with_simd(level))
        });
        let cell = frame.cell_size().max_element();
        Self { triangles: triangles.collect(), terrains: terrains.collect(), cell, map }
    }

    /// Terrains of every awkward kind. Long and thin ones cross many tiles at little cost.
    fn all(rng: &mut Rng) -> Vec<Self> {
        let maps = [
            heightmap([2, 2], local(3.0, 2), |x, y| hills(rng, x, y)),
            heightmap([9, 6], local(1.0, 6), |_, _| 0.0),
            heightmap([70, 90], skewed(), |x, y| 4000.0 + 3.0 * x as f32 - 0.2 * (y * y) as f32 + rng.f32()),
            heightmap([1100, 12], local(1.0, 12), |x, y| broken_hills(rng, x, y)),
            heightmap([7, 1300], degrees_and_feet(), |x, y| broken_hills(rng, y, x)),
            heightmap([530, 262], turned_and_far(), |x, y| match y {
                ..230 => f32::NAN,
                _ => broken_hills(rng, x, y),
            }),
        ];
        maps.map(Self::new).into()
    }

    /// A point within `reach` cells of the surface on each axis.
    fn near_surface(&self, rng: &mut Rng, reach: f64) -> DVec3 {
        let Triangle([corner, ..]) = self.triangles[rng.usize(..self.triangles.len())].1;
        corner + in_cube(rng) * reach * self.cell
    }

    /// The answers to a batch, which must not depend on the terrain or on being asked one by one.
    fn answers<Q, A: Clone + Default + PartialEq + std::fmt::Debug>(
        &self,
        questions: &[Q],
        single: impl Fn(&Terrain, &Q) -> Result<A>,
        batch: impl Fn(&Terrain, &[Q], &mut [A]) -> Result<()>,
    ) -> Vec<A> {
        let expected: Vec<A> =
            questions.iter().map(|question| single(&self.terrains[0], question).unwrap()).collect();
        // Stale answers in the output must not matter.
        let mut answers: Vec<A> = expected.iter().rev().cloned().collect();
        for (number, terrain) in self.terrains.iter().enumerate() {
            batch(terrain, questions, &mut answers).unwrap();
            for (k, (answer, expected)) in answers.iter().zip(&expected).enumerate() {
                assert_eq!(answer, expected, "question {k} on terrain {number}");
            }
            answers.reverse();
        }
        for (question, expected) in questions.iter().zip(&expected).take(100) {
            assert_eq!(&single(&self.terrains[1], question).unwrap(), expected);
        }
        expected
    }

    fn triangle(&self, id: u64) -> Triangle {
        self.triangles[self.triangles.binary_search_by_key(&id, |(id, _)| *id).unwrap()].1
    }

    /// Checks that a hit's parts agree with the triangle that it names.
    fn check_hit(&self, hit: &crate::Hit) {
        let triangle = self.triangle(hit.triangle);
        assert!(hit.point.distance(triangle.at(hit.barycentrics)) < 1e-6 * self.cell, "{hit:?}");
        assert!(
            hit.barycentrics.min_element() >= 0.0 && (hit.barycentrics.element_sum() - 1.0).abs() < 1e-12
        );
        assert!(hit.normal.distance(triangle.normal()) < 1e-6 && hit.normal.z > 0.0, "{hit:?}");
    }
}

/// A sample's place in the scene.
fn vertex(map: &Heightmap, column: u32, row: u32) -> DVec3 {
    map.frame().grid_to_scene(dvec3(column.into(), row.into(), sample(map, column, row).into()))
}

fn in_cube(rng: &mut Rng) -> DVec3 {
    dvec3(rng.f64(), rng.f64(), rng.f64()) * 2.0 - 1.0
}

const _: fn() = || {
    fn is_shared<T: Send + Sync + std::fmt::Debug>() {}
    is_shared::<(Terrain, Tile, Reservation, detail::Mesher, detail::Streamer, detail::Selection)>();
};
