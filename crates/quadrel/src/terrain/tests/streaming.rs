//! The budget, the order of loads, failures, threads and sheer size.

use super::*;
use crate::{Ray, Rect};

/// Eight by eight tiles.
fn wide() -> Heightmap {
    let rng = &mut Rng::with_seed(21);
    heightmap([2049, 2049], local(1.0, 2049), |x, y| {
        ((x % 64).abs_diff(32) + (y % 90).abs_diff(45)) as f32 + rng.f32()
    })
}

fn anywhere(rng: &mut Rng, height: f64) -> DVec3 {
    dvec3(rng.f64() * 2048.0, rng.f64() * 2048.0, height)
}

#[test]
fn a_batch_loads_a_tile_about_once() {
    let (rng, tiled) = (&mut Rng::with_seed(22), Tiled::new(&wide()));
    let loads = |batch: &dyn Fn(&Terrain)| {
        let terrain = Terrain::open(tiled.clone(), 3 << 20).unwrap();
        batch(&terrain);
        assert!(terrain.memory().bytes <= 3 << 20);
        terrain.memory().tile_loads
    };
    let places: Vec<_> = (0..20_000).map(|_| anywhere(rng, 0.0).truncate()).collect();
    assert_eq!(loads(&|terrain| terrain.heights_at(&places, &mut vec![None; places.len()]).unwrap()), 64);

    let eye = dvec3(1100.0, 900.0, 300.0);
    let fan: Vec<_> = places.iter().map(|place| Ray::between(eye, place.extend(0.0))).collect();
    let count = loads(&|terrain| terrain.first_hits(&fan, &mut vec![None; fan.len()]).unwrap());
    assert!((64..96).contains(&count), "{count} loads");

    let scattered: Vec<_> =
        places.iter().map(|place| Ray::between(anywhere(rng, 90.0), place.extend(50.0))).collect();
    let count = loads(&|terrain| terrain.any_hits(&scattered, &mut vec![false; fan.len()]).unwrap());
    assert!((64..=128).contains(&count), "{count} loads");
}

#[test]
fn a_failed_tile_is_an_error_and_is_tried_again() {
    let map = heightmap([1100, 3], local(1.0, 3), |x, _| x as f32);
    let tiled = Tiled::new(&map);
    let terrain = Terrain::open(tiled.clone(), Terrain::MIN_BUDGET).unwrap();
    let places: Vec<_> = (0..1100).map(|x| dvec2(x.into(), 1.0)).collect();
    let mut heights = vec![None; places.len()];
    for _ in 0..2 {
        tiled.fails.store(true, Relaxed);
        assert_eq!(terrain.heights_at(&places, &mut heights).unwrap_err().to_string(), "the disk is gone");
        assert!(places.iter().any(|place| terrain.nearest(place.extend(place.x)).is_err()));
        tiled.fails.store(false, Relaxed);
        terrain.heights_at(&places, &mut heights).unwrap();
        assert!(places.iter().zip(&heights).all(|(place, height)| *height == Some(place.x)));
    }
}

#[test]
fn many_threads_share_a_budget_of_three_tiles() {
    let map = wide();
    let (built, opened) =
        (Terrain::build(&map).unwrap(), Terrain::open(Tiled::new(&map), Terrain::MIN_BUDGET).unwrap());
    std::thread::scope(|scope| {
        for seed in 0..8 {
            let (built, opened) = (&built, &opened);
            scope.spawn(move || {
                let rng = &mut Rng::with_seed(seed);
                for _ in 0..15 {
                    let _share = opened.reserve(100_000);
                    let rays = [(); 3].map(|()| Ray::between(anywhere(rng, 200.0), anywhere(rng, 0.0)));
                    let mut hits = [None; 3];
                    opened.first_hits(&rays, &mut hits).unwrap();
                    assert_eq!(hits, rays.map(|ray| built.first_hit(&ray).unwrap()));
                    assert_eq!(hits[0], opened.first_hit(&rays[0]).unwrap());
                    assert!(opened.memory().bytes <= Terrain::MIN_BUDGET);
                }
            });
        }
    });
}

#[test]
fn reservations_take_their_bytes_from_the_tiles() {
    let budget = 4 << 20;
    let terrain = Terrain::open(Tiled::new(&wide()), budget).unwrap();
    let load_row =
        |row| (0..8).map(|column| terrain.tile(TileId { column, row }).unwrap()).collect::<Vec<_>>();
    let held = load_row(0);
    assert!(terrain.reserve(budget / 2).is_none(), "held tiles stay");
    drop(held);
    let half = terrain.reserve(budget / 2).unwrap();
    assert!(terrain.reserve(budget / 2).is_none() && terrain.reserve(usize::MAX).is_none());
    assert!((budget / 2..=budget).contains(&terrain.memory().bytes));
    drop(half);
    assert!(terrain.memory().bytes <= budget / 2 && terrain.reserve(budget / 4 * 3).is_some());
    assert!(Terrain::open(Tiled::new(&wide()), 1000).is_err());
}

/// The largest grid, empty but for one tile of height 5 near its south-east corner.
struct Island(Frame);

const ISLAND: u32 = 65_000;

impl TileSource for Island {
    fn frame(&self) -> &Frame {
        &self.0
    }

    fn node_range(&self, node: NodeId) -> Result<Option<[f32; 2]>> {
        Ok(([node.column, node.row] == [ISLAND >> (node.level - NodeId::TILE_LEVEL); 2]).then_some([5.0; 2]))
    }

    fn read_tile(&self, _: TileId, heights: &mut TileHeights) -> Result<()> {
        heights.fill([f32::NAN; TILE_SIDE]);
        heights[1..256].iter_mut().for_each(|row| row[1..256].fill(5.0));
        Ok(())
    }
}

#[test]
fn the_largest_terrain_costs_only_what_a_query_touches() {
    let side = Frame::MAX_SIDE;
    let frame = Frame::new(side, side, local(1.0, side)).unwrap();
    let terrain = Terrain::open(Arc::new(Island(frame.clone())), Terrain::MIN_BUDGET).unwrap();
    let cell = u64::from(ISLAND * TILE_CELLS + 100);
    let aim = frame.grid_to_scene(dvec3(cell as f64 + 0.75, cell as f64 + 0.25, 5.0));
    let id = 2 * (cell * u64::from(side - 1) + cell) + 1;
    assert_eq!(terrain.ground_at(aim.truncate()).unwrap().unwrap().triangle, Some(id));

    let origin = dvec3(3.0, 9e6, 5000.0);
    let mut hits = [None];
    terrain.first_hits(&[Ray::new(origin, aim - origin)], &mut hits).unwrap();
    assert_eq!(hits[0].unwrap().triangle, id);
    assert!(terrain.is_visible(dvec3(0.0, 0.0, 4.0), dvec3(16e6, 16e6, 6.0), Sight::Flat).unwrap());
    assert!(terrain.nearest(origin).unwrap().unwrap().point.distance(aim) < 256.0);
    assert_eq!(terrain.height_range(&Rect::new(DVec2::ZERO, DVec2::INFINITY)).unwrap(), Some([5.0; 2]));
    assert_eq!(terrain.memory().tile_loads, 1);
}
