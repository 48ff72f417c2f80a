use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};

use fastrand::Rng;
use glam::{DVec2, DVec3, I64Vec2, dvec3};

use super::*;
use crate::mesh::Image;
use crate::terrain::Heightmap;
use crate::terrain::detail::IMAGE_SIDE;
use crate::terrain::detail::testing::*;
use crate::{Aabb, Axis, Lens};

const PERSPECTIVE: Lens = Lens::Perspective { fov_degrees: 60.0 };

fn camera(eye: DVec3, target: DVec3, lens: Lens) -> Camera {
    Camera::new(eye, target, Axis::Z, lens, [640, 360]).unwrap()
}

fn anywhere(rng: &mut Rng, lens: Lens) -> Camera {
    let mut place = |height: f64| dvec3(rng.f64() * 2000.0, rng.f64() * 1500.0, 500.0 + rng.f64() * height);
    camera(place(400.0) + DVec3::Z * 80.0, place(0.0), lens)
}

fn streamer(map: &Heightmap, options: StreamOptions) -> Streamer {
    Streamer::new(Arc::new(Terrain::build(map).unwrap()), &options).unwrap()
}

fn finished(streamer: &mut Streamer, cameras: &[Camera], options: &SelectOptions) -> Selection {
    let mut selection = Selection::default();
    streamer.finish(cameras, options, &mut selection).unwrap();
    selection
}

fn cuts(selection: &Selection) -> HashSet<(NodeId, u32)> {
    selection.draws().iter().map(|draw| (draw.mesh.node(), draw.triangles.start)).collect()
}

/// For each sample under a selection: the lowest and highest drawn height, and the foot of the
/// skirt that hangs from the highest. Panics if two draws leave a gap.
fn drawn_heights(map: &Heightmap, selection: &Selection) -> Vec<Option<[f64; 3]>> {
    let mut drawn = vec![None; map.heights().len()];
    for draw in selection.draws() {
        let triangles = &draw.mesh.triangles()[draw.triangles.start as usize..draw.triangles.end as usize];
        let corners =
            |triangle: &[u16; 3]| triangle.map(|vertex| draw.mesh.position(vertex, draw.skirt_depth));
        let (skirts, surface): (Vec<_>, Vec<_>) =
            triangles.iter().map(corners).partition(|&three| double_area(three) == 0.0);
        let mut under_skirt = HashSet::new();
        for [from, to, _] in
            skirts.into_iter().map(|three| three.map(|corner| corner.truncate().as_i64vec2()))
        {
            under_skirt
                .extend((0..=(to - from).abs().max_element()).map(|at| from + (to - from).signum() * at));
        }
        for (place, height) in surface.into_iter().flat_map(samples_under) {
            let on_border = (place % i64::from(draw.mesh.node().cells())).min_element() == 0;
            let foot = height
                - if on_border && under_skirt.contains(&place) { draw.skirt_depth.into() } else { 0.0 };
            let at = (place.y * i64::from(map.frame().columns()) + place.x) as usize;
            let [low, high, highest_foot] = drawn[at].get_or_insert([height, height, foot]);
            *highest_foot = if height > *high + 1e-9 { foot } else { highest_foot.min(foot) };
            (*low, *high) = (low.min(height), high.max(height));
        }
    }
    assert!(drawn.iter().flatten().all(|[low, _, foot]| *foot <= low + 1e-6), "a skirt is too short");
    drawn
}

/// Every sample that a camera sees is drawn, within the pixel error that the selection states.
fn assert_true_picture(map: &Heightmap, cameras: &[Camera], exaggeration: f64, selection: &Selection) {
    let (frame, views) = (map.frame(), cameras.iter().map(Camera::view).collect::<Vec<_>>());
    for (at, drawn) in (0..).zip(drawn_heights(map, selection)) {
        let place = I64Vec2::new(at % i64::from(frame.columns()), at / i64::from(frame.columns()));
        let height = sample(map, place);
        let point = frame.grid_to_scene(place.as_dvec2().extend(height * exaggeration));
        for (camera, view) in cameras.iter().zip(&views) {
            if view.overlap(&Aabb::new(point, point)) != crate::geometry::Overlap::Outside {
                let [low, high, _] = drawn.expect("a sample in view is not drawn");
                let allowed = selection.pixel_error() * camera.pixel_size(point.distance(camera.eye()));
                assert!((high - height).max(height - low) * exaggeration <= allowed + 1e-9, "at {place}");
            }
        }
    }
}

#[test]
fn a_selection_keeps_its_pixel_error_and_has_no_crack() {
    let mut rng = Rng::with_seed(1);
    let map = rough(&mut rng, 1025, 769, false);
    let mut streamer = streamer(&map, StreamOptions::default());
    let flat = Lens::Orthographic { height: 700.0, depth: 1e4 };
    for (lenses, pixel_error, exaggeration) in [
        (&[PERSPECTIVE][..], 1.0, 1.0),
        (&[flat], 0.5, 1.0),
        (&[PERSPECTIVE, flat, PERSPECTIVE], 4.0, 1.2),
        (&[PERSPECTIVE], 0.0, 1.0),
    ] {
        let cameras: Vec<_> =
            lenses.iter().map(|&lens| anywhere(&mut rng, lens).with_far(1500.0).unwrap()).collect();
        let options = SelectOptions { pixel_error, exaggeration, ..Default::default() };
        let selection = finished(&mut streamer, &cameras, &options);
        assert!(
            selection.pixel_error() <= pixel_error
                && selection.loads().len() == 0
                && selection.triangles() > 0
        );
        assert_true_picture(&map, &cameras, exaggeration, &selection);
    }
}

#[test]
fn a_flight_changes_little_from_frame_to_frame() {
    let map = rough(&mut Rng::with_seed(2), 1025, 1025, false);
    let (mut streamer, mut selection) = (streamer(&map, StreamOptions::default()), Selection::default());
    let (mut before, mut changed, mut all) = (HashSet::new(), 0, 0);
    for frame in 0..300 {
        let eye = dvec3(200.0 + f64::from(frame), 1000.0, 620.0);
        let ahead = DVec2::from_angle(f64::from(frame) / 500.0).extend(-0.2);
        streamer
            .finish(&[camera(eye, eye + ahead, PERSPECTIVE)], &SelectOptions::default(), &mut selection)
            .unwrap();
        assert!(selection.pixel_error() <= 1.0);
        let now = cuts(&selection);
        if frame > 0 {
            let new = now.difference(&before).count();
            assert!(new * 4 <= now.len(), "{new} of {} nodes changed in frame {frame}", now.len());
            (changed, all) = (changed + new, all + now.len());
        }
        before = now;
    }
    assert!(changed > 0 && changed * 30 < all, "{changed} of {all}");
}

#[test]
fn a_shaking_camera_changes_nothing() {
    let mut rng = Rng::with_seed(3);
    let mut streamer = streamer(&rough(&mut rng, 1025, 1025, true), StreamOptions::default());
    let options = SelectOptions { cull: false, ..Default::default() };
    let at = |shake: f64| {
        [camera(dvec3(700.0 + shake, 900.0, 1100.0 + shake), dvec3(1500.0, 900.0, 500.0), PERSPECTIVE)]
    };
    let [near, far] = [-12.0, 12.0].map(|shake| cuts(&finished(&mut streamer, &at(shake), &options)));
    assert_ne!(near, far, "the shake crosses thresholds");
    let mut selection = Selection::default();
    let mut frame =
        |shake| streamer.finish(&at(shake), &options, &mut selection).map(|_| cuts(&selection)).unwrap();
    let settled = [-12.0, 12.0, 0.0].map(&mut frame);
    assert!((0..50).all(|_| frame(if rng.bool() { -12.0 } else { 12.0 }) == settled[2]));
}

#[test]
fn loads_may_finish_or_fail_in_any_order() {
    let mut rng = Rng::with_seed(4);
    let map = rough(&mut rng, 1025, 769, false);
    let terrain = Arc::new(Terrain::build(&map).unwrap());
    let (loader, options) = (Loader::new(terrain.clone(), None).unwrap(), SelectOptions::default());
    for budget in [2_500_000, 4_000_000, 1 << 30] {
        let mut tree =
            Resident::new(&terrain, loader.node(NodeId::root(map.frame())).unwrap().unwrap(), None);
        let (mut schedule, mut now) = (Schedule::new(budget, &tree).unwrap(), Instant::now());
        let (mut selection, mut running) = (Selection::default(), Vec::new());
        for _ in 0..3 {
            let (cameras, mut reached) = ([anywhere(&mut rng, PERSPECTIVE)], f64::INFINITY);
            for step in 0.. {
                assert!(step < 2000, "loading never settles");
                selection.select(&tree, &cameras, &options).unwrap();
                let (loads, status) = schedule.plan(&mut tree, &selection, now);
                assert!(status.bytes <= budget);
                running.extend(loads);
                if step == 5 {
                    assert_true_picture(&map, &cameras, 1.0, &selection);
                }
                if budget == 1 << 30 {
                    assert!(selection.pixel_error() <= reached.max(1.0), "detail vanished");
                    reached = selection.pixel_error();
                }
                if running.is_empty() && status.retry_in.is_none() {
                    assert_eq!(status.short_of_memory, selection.loads().len() > 0);
                    assert!(status.short_of_memory || selection.pixel_error() <= 1.0);
                    break;
                }
                now += Duration::from_millis(100);
                if !running.is_empty() {
                    let (load, fails) = (running.swap_remove(rng.usize(..running.len())), rng.u32(..4) == 0);
                    let result = if fails { Err(Error::Invalid("lost".into())) } else { load.run(&loader) };
                    assert_eq!(schedule.receive(&mut tree, load, result, now).is_err(), fails);
                }
            }
            assert_true_picture(&map, &cameras, 1.0, &selection);
        }
    }
}

#[test]
fn unused_shading_gives_way_and_comes_back_when_needed() {
    let map = rough(&mut Rng::with_seed(10), 1025, 1025, false);
    let cameras = [camera(dvec3(1000.0, -3000.0, 6000.0), dvec3(1000.0, 1000.0, 500.0), PERSPECTIVE)];
    // The mesh needs small nodes, and the root's shading is enough.
    let fine_mesh = SelectOptions { pixel_error: 0.3, texel_pixels: 100.0, ..Default::default() };
    let mut ample = streamer(&map, StreamOptions::default());
    let needed = ample.finish(&cameras, &fine_mesh, &mut Selection::default()).unwrap().bytes;
    let memory_bytes = needed - (2 << 20);
    let mut tight = streamer(&map, StreamOptions { memory_bytes, ..Default::default() });
    assert!(finished(&mut tight, &cameras, &fine_mesh).pixel_error() <= 0.3);

    let fine_shading = SelectOptions { pixel_error: 50.0, texel_pixels: 0.25, ..Default::default() };
    let mut selection = Selection::default();
    tight.select(&cameras, &fine_shading, &mut selection).unwrap();
    assert!(selection.loads().any(|load| matches!(load, Load::Shading(_))));
    let [expected, found] = [ample, tight].map(|mut streamer| {
        let selection = finished(&mut streamer, &cameras, &fine_shading);
        Vec::from_iter(
            selection.draws().iter().map(|draw| (draw.shading.node(), draw.shading.heights().to_vec())),
        )
    });
    assert!(found == expected);
}

#[test]
fn a_terrain_on_disk_gives_the_same_picture_within_its_budget() {
    let mut rng = Rng::with_seed(5);
    let map = rough(&mut rng, 1300, 900, true);
    let terrain = Stored::new(&map).open(40 << 20);
    let (cameras, options) = ([anywhere(&mut rng, PERSPECTIVE)], SelectOptions::default());
    let mut on_disk = Streamer::new(terrain.clone(), &StreamOptions::default()).unwrap();
    assert_eq!(terrain.memory().tile_loads, 0);
    let in_memory = finished(&mut streamer(&map, StreamOptions::default()), &cameras, &options);
    assert!(finished(&mut on_disk, &cameras, &options).to_mesh() == in_memory.to_mesh());
    assert!(terrain.memory().bytes <= 40 << 20);
}

/// Imagery of 16 pixels a cell, which runs a function before each patch.
struct Fake<F>(F);

impl<F: Fn(NodeId) -> Result<()> + Send + Sync> Imagery for Fake<F> {
    fn finest_level(&self) -> u32 {
        4
    }

    fn patch(&self, node: NodeId) -> Result<Option<Image>> {
        self.0(node)?;
        Ok(Some(Image {
            columns: IMAGE_SIDE,
            rows: IMAGE_SIDE,
            pixels: vec![[9; 4]; (IMAGE_SIDE * IMAGE_SIDE) as usize],
        }))
    }
}

fn over_flat_ground(
    before_patch: impl Fn(NodeId) -> Result<()> + Send + Sync + 'static,
    options: StreamOptions,
) -> (Streamer, [Camera; 1]) {
    let options = StreamOptions { imagery: Some(Arc::new(Fake(before_patch))), ..options };
    let eye = dvec3(300.0, 300.0, 10.0);
    (
        streamer(&heightmap(513, 513, vec![0.0; 513 * 513]), options),
        [camera(eye, eye + dvec3(9.0, 9.0, -2.0), PERSPECTIVE)],
    )
}

#[test]
fn shading_and_imagery_refine_where_the_mesh_need_not() {
    let (mut streamer, cameras) = over_flat_ground(|_| Ok(()), StreamOptions::default());
    let selection = finished(&mut streamer, &cameras, &SelectOptions::default());
    let mut levels = HashMap::new();
    for draw in selection.draws() {
        let (node, image) = (draw.mesh.node(), draw.imagery.as_ref().unwrap().node());
        assert!([image, draw.shading.node()].iter().all(|&patch| node.ancestor(patch.level) == patch));
        let distance = (0..4)
            .map(|corner| draw.mesh.position(corner, 0.0))
            .map(|corner| dvec3(2.0 * corner.x, 1024.0 - 2.0 * corner.y, 0.0).distance(cameras[0].eye()));
        let allowed = 2.0 * cameras[0].pixel_size(distance.fold(f64::INFINITY, f64::min));
        assert!(image.level == 4 || 2.0 * f64::from(image.cells()) / 256.0 <= allowed);
        assert!(
            draw.shading.node().level == 7 || 2.0 * f64::from(draw.shading.node().cells()) / 128.0 <= allowed
        );
        *levels.entry(image.level).or_insert(0) += 1;
    }
    assert!(levels.contains_key(&4) && levels.len() >= 3, "{levels:?}");
    let unshaded =
        finished(&mut streamer, &cameras, &SelectOptions { shaded_cameras: 0, ..Default::default() });
    assert_eq!(unshaded.triangles(), 2);
}

#[test]
fn updates_do_not_wait_and_a_finished_load_wakes_the_caller() {
    let ((release, gate), (wake, woken)) = (mpsc::channel::<()>(), mpsc::channel());
    let gate = Mutex::new(gate);
    let options = StreamOptions { wake: Some(Arc::new(move || _ = wake.send(()))), ..Default::default() };
    let wait_for_release = move |_| {
        _ = gate.lock().unwrap().recv();
        Ok(())
    };
    let (mut streamer, cameras) = over_flat_ground(wait_for_release, options);
    let mut selection = Selection::default();
    let mut update = || {
        (
            streamer.update(&cameras, &SelectOptions::default(), &mut selection).unwrap().loading,
            selection.clone(),
        )
    };
    let (loading, first) = update();
    assert!(loading > 0 && first.draws().len() == 1 && first.draws()[0].imagery.is_none());
    drop(release);
    while update().0 > 0 {
        woken.recv().unwrap();
    }
    assert!(selection.loads().len() == 0 && selection.draws().iter().all(|draw| draw.imagery.is_some()));
}

#[test]
fn finishing_survives_a_passing_failure_and_reports_a_lasting_one() {
    for failures in [2, 3] {
        let tries = AtomicU32::new(0);
        let flaky = move |node: NodeId| match node.level == 9 && tries.fetch_add(1, Relaxed) < failures {
            true => Err(Error::Invalid("the disk is away".into())),
            false => Ok(()),
        };
        let (mut streamer, cameras) = over_flat_ground(flaky, StreamOptions::default());
        let result = streamer.finish(&cameras, &SelectOptions::default(), &mut Selection::default());
        assert_eq!(
            result.err().map(|error| error.to_string()),
            (failures == 3).then(|| "the disk is away".into())
        );
    }
}

#[test]
fn bad_requests_are_refused() {
    let (streamer, cameras) = over_flat_ground(|_| Ok(()), StreamOptions::default());
    for pixel_error in [-1.0, f64::NAN, f64::INFINITY] {
        let options = SelectOptions { pixel_error, ..Default::default() };
        assert!(streamer.select(&cameras, &options, &mut Selection::default()).is_err());
    }
    let open = |height, memory_bytes| {
        let terrain = Arc::new(Terrain::build(&heightmap(600, 2, vec![height; 1200])).unwrap());
        Streamer::new(terrain, &StreamOptions { memory_bytes, ..Default::default() })
            .err()
            .unwrap()
            .to_string()
    };
    assert!(open(f32::NAN, 1 << 30).contains("no valid cell") && open(1.0, 1000).contains("memory"));
}

#[test]
fn the_drawn_mesh_counts_a_lossy_terrain_s_own_error() {
    let rng = &mut Rng::with_seed(9);
    let (map, camera) = (rough(rng, 300, 300, false), anywhere(rng, PERSPECTIVE));
    let [exact, lossy] = [0.0, 0.5].map(|source_error| {
        let terrain = Stored { source_error, ..Stored::new(&map) }.open(64 << 20);
        let mut streamer = Streamer::new(terrain, &StreamOptions::default()).unwrap();
        let options = SelectOptions { cull: false, ..Default::default() };
        finished(&mut streamer, std::slice::from_ref(&camera), &options).to_mesh()
    });
    assert_eq!(lossy.error, exact.error + 0.5);
}
