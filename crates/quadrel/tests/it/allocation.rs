//! Warm queries do not allocate.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::Arc;

use quadrel::dynamic::DynamicTree;
use quadrel::glam::{DVec2, DVec3, dvec3};
use quadrel::landscape::Landscape;
use quadrel::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
use quadrel::terrain::{NodeId, Placement, Sight, TILE_SIDE, TileHeights, TileId, TileSource};
use quadrel::{
    Aabb, Axis, Camera, DrawList, Frame, Heightmap, Lens, Mesh, MeshTree, Ray, Result, Sphere, Terrain,
};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How often `work` allocates on its second run, in a pool of one thread.
fn warm_allocations(mut work: impl FnMut() + Send) -> usize {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        work();
        ALLOCATIONS.set(0);
        work();
        ALLOCATIONS.get()
    })
}

/// Level ground at height one, in whole tiles.
struct Plain(Frame);

impl TileSource for Plain {
    fn frame(&self) -> &Frame {
        &self.0
    }

    fn node_range(&self, _: NodeId) -> Result<Option<[f32; 2]>> {
        Ok(Some([1.0; 2]))
    }

    fn read_tile(&self, _: TileId, heights: &mut TileHeights) -> Result<()> {
        heights.fill([1.0; TILE_SIDE]);
        Ok(())
    }
}

#[test]
fn terrain_queries() -> Result<()> {
    let frame = Frame::new(513, 513, Placement::local(DVec2::ONE, 513))?;
    let built = Terrain::build(&Heightmap::new(frame.clone(), vec![1.0; 513 * 513])?)?;
    let opened = Terrain::open(Arc::new(Plain(frame)), 4 << 20)?;
    let mut rng = fastrand::Rng::with_seed(1);
    let points: Vec<_> = (0..5000).map(|_| dvec3(rng.f64() * 512.0, rng.f64() * 512.0, 9.0)).collect();
    let places: Vec<_> = points.iter().map(|point| point.truncate()).collect();
    let lines: Vec<_> = points.iter().map(|point| [*point, DVec3::new(point.y, point.x, 0.0)]).collect();
    let rays: Vec<_> = lines.iter().map(|[from, to]| Ray::between(*from, *to)).collect();
    let (mut heights, mut hits, mut visible) = (vec![None; 5000], vec![None; 5000], vec![true; 5000]);
    let (sphere, aabb) =
        (Sphere { centre: points[0], radius: 12.0 }, Aabb::new(DVec3::ZERO, DVec3::splat(9.0)));
    for terrain in [built, opened] {
        let mut ask = || {
            terrain.heights_at(&places, &mut heights)?;
            terrain.nearest_points(&points, &mut hits)?;
            terrain.first_hits(&rays, &mut hits)?;
            terrain.are_visible(&lines, Sight::Curved, &mut visible)?;
            assert!(heights[0] == Some(1.0) && hits[0] == terrain.first_hit(&rays[0])? && !visible[0]);
            terrain.visit_sphere(&sphere, |_, _| ControlFlow::Continue(()))?;
            terrain.visit_box(&aabb, |_, _| ControlFlow::Continue(()))?;
            terrain.height_range(&aabb.ground(Axis::Z))
        };
        assert_eq!(warm_allocations(|| assert_eq!(ask().unwrap(), Some([1.0; 2]))), 0);
    }
    Ok(())
}

#[test]
fn selection_of_detail() -> Result<()> {
    let terrain = Arc::new(Terrain::build(&Landscape::new(600, 600, 1)?)?);
    let (bounds, lens) = (terrain.bounds(), Lens::Perspective { fov_degrees: 60.0 });
    let cameras = [bounds.max, bounds.min.with_z(bounds.max.z)]
        .map(|eye| Camera::new(eye, bounds.centre(), Axis::Z, lens, [640, 360]).unwrap());
    let (options, mut selection) = (SelectOptions::default(), Selection::default());
    let mut streamer = Streamer::new(terrain, &StreamOptions::default())?;
    for cameras in [&cameras[..1], &cameras[1..], &cameras] {
        streamer.finish(cameras, &options, &mut selection)?;
    }
    let frames = || {
        for cameras in [&cameras[..1], &cameras[1..], &cameras] {
            assert_eq!(streamer.update(cameras, &options, &mut selection).unwrap().loading, 0);
            assert!(selection.draws().len() > 4);
        }
    };
    assert_eq!(warm_allocations(frames), 0);
    Ok(())
}

#[test]
fn mesh_culling_and_queries() -> Result<()> {
    let mesh = Mesh::from_heightmap(&Landscape::new(129, 129, 1)?.heightmap())?;
    let tree = MeshTree::build(&mesh, quadrel::Axis::Z);
    let (bounds, lens) = (tree.bounds(), Lens::Perspective { fov_degrees: 30.0 });
    let camera = Camera::new(bounds.max, bounds.centre().with_z(bounds.min.z), Axis::Z, lens, [100, 50])?;
    let rays: Vec<_> =
        (0..5000).map(|at| camera.ray(DVec2::new((at % 100).into(), (at / 100).into()))).collect();
    let lines: Vec<_> = rays.iter().map(|ray| [ray.origin, ray.at(900.0)]).collect();
    let points: Vec<_> = lines.iter().map(|line| line[1]).collect();
    let places: Vec<_> = points.iter().map(|point| point.truncate()).collect();
    let (mut heights, mut hits, mut visible) = (vec![None; 5000], vec![None; 5000], vec![true; 5000]);
    let (mut list, mut ids) = (DrawList::new(), Vec::new());
    let ask = || {
        tree.cull(&camera.view(), &mut list);
        tree.heights_at(&places, &mut heights);
        tree.nearest_points(&points, &mut hits);
        tree.first_hits(&rays, &mut hits);
        tree.are_visible(&lines, &mut visible);
        tree.triangles_in_rect(&bounds.ground(Axis::Z), &mut ids);
        tree.visit_box(&bounds, |_, _| ControlFlow::Continue(()));
        assert!(list.triangles() > 0 && hits[2550].is_some() && tree.any_hit(&rays[2550]));
    };
    assert_eq!(warm_allocations(ask), 0);
    Ok(())
}

#[test]
fn dynamic_edits_and_queries() {
    let mut rng = fastrand::Rng::with_seed(1);
    let cube = |corner: DVec3| Aabb::new(corner, corner + 2.0);
    let cubes: Vec<_> = (0..3000).map(|_| cube(dvec3(rng.f64(), rng.f64(), 0.0) * 200.0)).collect();
    let (mut tree, mut handles, mut found) = (DynamicTree::new(Axis::Z), Vec::new(), Vec::new());
    let mut cycle = || {
        handles.clear();
        handles.extend(cubes.iter().map(|&cube| tree.insert(cube, ()).unwrap()));
        tree.move_many(handles.iter().copied().zip(cubes.iter().rev().copied())).unwrap();
        tree.visit_boxes(&cubes, |_, _, _| ControlFlow::Continue(()));
        tree.visit_pairs(|_, _| ControlFlow::Continue(()));
        tree.k_nearest(DVec3::ZERO, 8, &mut found);
        assert!(found.len() == 8 && tree.first_hit(&Ray::between(DVec3::ZERO, cubes[0].centre())).is_some());
        tree.remove_many(&handles).unwrap();
    };
    cycle();
    assert_eq!(warm_allocations(cycle), 0);
}
