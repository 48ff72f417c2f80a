use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::AssertUnwindSafe;

use fastrand::Rng;
use glam::{DVec2, DVec3};

use super::keying::Box32;
use super::node::{Child, NONE, ROOT, mask_of};
use super::probe::Probe;
use super::{DynamicTree, Found, Handle};
use crate::geometry::lanes::{set_bits, set_bits_64};
use crate::geometry::{Cone, Overlap};
use crate::{Aabb, Axis, Camera, Error, Lens, Ray, Sphere, Triangle, View, simd};

/// What the walk of [`validate`] counts.
#[derive(Debug, Default, PartialEq)]
struct Census {
    items: usize,
    blocks: usize,
    depth: usize,
}

/// Asserts every invariant of a tree.
fn validate<T>(tree: &DynamicTree<T>) -> Census {
    let (index, mut census, mut stack) = (&tree.index, Census::default(), vec![(ROOT, 0)]);
    while let Some((at, depth)) = stack.pop() {
        let (node, mut cells, mut leaves) = (&index.nodes[at], [NONE; 16], 0);
        (census.blocks, census.depth) = (census.blocks + 1, census.depth.max(depth));
        assert!(at == ROOT || node.head.occupied.count_ones() > 1, "a needless node");
        for lane in set_bits(node.head.occupied.into()) {
            let (child, run) = (index.head(node.child(lane)), node.cells_of(index.head(node.child(lane))));
            assert_eq!(
                (child.parent as usize, usize::from(child.lane), child.bounds),
                (at, lane, node.get(lane))
            );
            assert!(
                node.head.bounds.holds(&child.bounds) && node.head.covers(child.key) && run.start == lane
            );
            cells[run.clone()].fill(node.links[lane]);
            match node.child(lane) {
                Child::Node(below) => {
                    assert!(child.free_bits <= node.cell_bits());
                    stack.push((below, depth + 1));
                }
                Child::Leaf(leaf) => {
                    assert!(child.free_bits >= node.cell_bits());
                    leaves |= mask_of(&run);
                    (census.items, census.blocks) =
                        (census.items + validate_leaf(tree, leaf), census.blocks + 1);
                }
            }
        }
        assert_eq!((cells, leaves), (node.links, node.head.leaves));
    }
    assert_eq!((census.items, census.blocks), (tree.len(), index.nodes.in_use() + index.leaves.in_use()));
    assert!(census.depth <= 32);
    census
}

/// Returns the number of items.
fn validate_leaf<T>(tree: &DynamicTree<T>, at: usize) -> usize {
    let (index, leaf) = (&tree.index, &tree.index.leaves[at]);
    assert!(leaf.occupied != 0 && leaf.large & !leaf.occupied == 0);
    assert!(leaf.room == Box32::EMPTY || leaf.head.bounds.holds(&leaf.room.padded()));
    assert!(
        leaf.room == Box32::EMPTY
            || leaf.ruler.spans(&leaf.room)
            || leaf.ruler.step_and_slack().1.is_infinite()
    );
    for lane in set_bits_64(leaf.occupied) {
        let (slot, item) = (leaf.slots[lane], index.item(leaf.slots[lane]));
        assert!(index.entries[slot as usize].is_live() && tree.values[slot as usize].is_some());
        assert_eq!(
            (index.entries[slot as usize].place(), leaf.steps(lane)),
            ((at, lane), leaf.ruler.steps(&item))
        );
        assert!(leaf.head.bounds.holds(&item.padded()) && leaf.get(lane).holds(&item));
        assert!(leaf.large >> lane & 1 == 1 || leaf.room.holds(&item));
    }
    leaf.len()
}

/// Where a test's items lie.
struct Scene {
    rng: Rng,
    centre: DVec3,
    unit: f64,
    /// Whether coordinates are whole units, so that boxes coincide and just touch.
    on_lattice: bool,
    /// Whether a few items are as far off or as large as `f64` allows.
    wild: bool,
}

impl Scene {
    fn new(seed: u64) -> Self {
        let (centre, unit) =
            [(0.0, 1.0), (6.4e6, 0.01), (-1e12, 1.0), (0.0, 1e-12), (1e20, 1e15)][seed as usize % 5];
        let centre = DVec3::new(centre, -centre / 3.0, centre / 7.0);
        Self { rng: Rng::with_seed(seed), centre, unit, on_lattice: seed % 2 == 1, wild: seed % 4 == 2 }
    }

    fn offset(&mut self, reach: f64) -> DVec3 {
        let offset = DVec3::from([(); 3].map(|()| (self.rng.f64() * 2.0 - 1.0) * reach));
        self.unit * if self.on_lattice { offset.round() } else { offset }
    }

    fn point(&mut self) -> DVec3 {
        let cluster = DVec3::splat(f64::from(self.rng.u8(..3)) * 300.0 * self.unit);
        let reach = [0.0, 3.0, 20.0, 20.0, 500.0][self.rng.usize(..5)];
        let stray = if self.wild && self.rng.u8(..30) == 0 { 10_f64.powi(self.rng.i32(0..60)) } else { 1.0 };
        self.centre + cluster + self.offset(reach * stray)
    }

    fn aabb(&mut self) -> Aabb {
        let (corner, reach) = (self.point(), [0.0, 1.0, 1.0, 3.0, 3.0, 100.0][self.rng.usize(..6)]);
        match self.rng.u8(..100) {
            0 if self.wild => Aabb::new(corner, DVec3::MAX),
            _ => Aabb::new(corner, corner + self.offset(reach)),
        }
    }

    /// Aims at a corner of some bounds, where rounding decides, or runs along an axis.
    fn ray(&mut self, corner: DVec3) -> Ray {
        let from = self.point();
        match self.rng.u8(..4) {
            0 => Ray::between(from, corner),
            1 => Ray { origin: from, direction: (corner - from) * 1e-3, max_distance: f64::INFINITY },
            2 => {
                Ray::new(corner, DVec3::AXES[self.rng.usize(..3)] * if self.rng.bool() { 1.0 } else { -1.0 })
            }
            _ => Ray::new(from, self.offset(9.0)),
        }
    }
}

type Model = BTreeMap<Handle, Aabb>;
type Visitor<'a> = &'a mut dyn FnMut(Handle, &Aabb) -> ControlFlow<()>;

#[track_caller]
fn assert_visits(model: &Model, keep: impl Fn(&Aabb) -> bool, query: impl Fn(Visitor)) {
    let mut visited = Vec::new();
    query(&mut |handle, value| {
        assert_eq!(*value, model[&handle]);
        visited.push(handle);
        Continue(())
    });
    visited.sort_unstable();
    let wanted: Vec<_> = model.iter().filter(|(_, bounds)| keep(bounds)).map(|(&handle, _)| handle).collect();
    assert_eq!(visited, wanted);
    let mut calls = 0;
    query(&mut |_, _| {
        calls += 1;
        Break(())
    });
    assert_eq!(calls, wanted.len().min(1));
}

fn ranked(model: &Model, distance: impl Fn(&Aabb) -> Option<f64>) -> Vec<Found> {
    let found = |(&handle, bounds)| Some(Found { handle, distance: distance(bounds)? });
    let mut all: Vec<_> = model.iter().filter_map(found).collect();
    all.sort_unstable();
    all
}

fn assert_queries(tree: &DynamicTree<Aabb>, model: &Model, scene: &mut Scene) {
    let up = tree.up();
    let corner = scene.rng.choice(model.values()).map_or(scene.centre, |bounds| bounds.min);
    let (aabb, point) = (Aabb::new(corner, scene.point()), scene.point());
    let (rect, place, radius) = (aabb.ground(up), up.ground(point), point.distance(corner));
    assert_visits(model, |b| b.overlaps(&aabb), |v| tree.visit_box(&aabb, v));
    assert_visits(model, |b| b.ground(up).overlaps(&rect), |v| tree.visit_rect(&rect, v));
    assert_visits(
        model,
        |b| b.ground(up).contains(up.ground(corner)),
        |v| tree.visit_at(up.ground(corner), v),
    );
    assert_visits(model, |b| b.ground(up).distance(place) <= radius, |v| tree.visit_circle(place, radius, v));
    assert_visits(
        model,
        |b| b.distance(point) <= radius,
        |v| tree.visit_sphere(&Sphere { centre: point, radius }, v),
    );

    let boxes: Vec<_> = (0..scene.rng.usize(..40)).map(|_| scene.aabb()).chain([Aabb::EMPTY]).collect();
    let rects: Vec<_> = boxes.iter().map(|aabb| aabb.ground(up)).collect();
    let spheres: Vec<_> =
        boxes.iter().map(|aabb| Sphere { centre: aabb.min, radius: aabb.size().x }).collect();
    let at = scene.rng.usize(..boxes.len());
    let only = |which, handle, value: &Aabb, visit: Visitor| {
        if which == at { visit(handle, value) } else { Continue(()) }
    };
    assert_visits(
        model,
        |b| b.overlaps(&boxes[at]),
        |v| tree.visit_boxes(&boxes, |i, h, b| only(i, h, b, v)),
    );
    assert_visits(
        model,
        |b| b.ground(up).overlaps(&rects[at]),
        |v| tree.visit_rects(&rects, |i, h, b| only(i, h, b, v)),
    );
    let Sphere { centre, radius: size } = spheres[at];
    assert_visits(
        model,
        |b| b.distance(centre) <= size,
        |v| tree.visit_spheres(&spheres, |i, h, b| only(i, h, b, v)),
    );

    let ray = scene.ray(corner);
    let span = |b: &Aabb| b.ray_span(&ray).filter(|_| ray.is_valid());
    assert_visits(model, |b| span(b).is_some(), |v| tree.visit_ray(&ray, v));
    let entry = |b: &Aabb| Some(span(b)?[0]).filter(|&distance| distance <= ray.max_distance);
    assert_eq!(tree.first_hit(&ray), ranked(model, entry).first().copied());

    let (count, mut found) = (scene.rng.usize(..40), Vec::new());
    tree.k_nearest(point, count, &mut found);
    assert_eq!(found, ranked(model, |b| Some(b.distance(point)))[..count.min(model.len())]);
    assert_eq!(tree.nearest(point), ranked(model, |b| Some(b.distance(point))).first().copied());

    let mut view = View::EVERYTHING;
    if let Ok(camera) = Camera::new(point, corner, up, Lens::Perspective { fov_degrees: 40.0 }, [4, 3]) {
        view = camera.view();
    }
    view.reach = scene.rng.bool().then_some(Sphere { centre: point, radius });
    view.cone = Cone::new(up, place, up.ground(scene.offset(1.0)), scene.rng.f64() * 180.0).ok();
    if !scene.wild {
        assert_visits(model, |b| view.overlap(b) != Overlap::Outside, |v| tree.visit_view(&view, v));
    }
}

fn assert_pairs(tree: &DynamicTree<Aabb>, model: &Model) {
    let (mut pairs, mut wanted) = (Vec::new(), Vec::new());
    tree.visit_pairs(|(first, _), (second, _)| {
        pairs.push((first.min(second), first.max(second)));
        Continue(())
    });
    pairs.sort_unstable();
    for (&first, ours) in model {
        let touching = model.range(first..).skip(1).filter(|(_, theirs)| ours.overlaps(theirs));
        wanted.extend(touching.map(|(&second, _)| (first, second)));
    }
    assert_eq!(pairs, wanted);
}

#[test]
fn any_sequence_of_edits_agrees_with_brute_force() {
    let levels = simd::levels();
    for seed in 0..20 {
        let (mut scene, up) = (Scene::new(seed), Axis::ALL[seed as usize % 3]);
        let mut tree = if seed % 7 < 3 {
            DynamicTree::with_bounds(up, scene.aabb()).unwrap()
        } else {
            DynamicTree::new(up)
        };
        let (mut model, mut handles) = (Model::new(), Vec::new());
        for step in 0..2400 {
            // The tree fills, churns, and drains to nothing.
            let (inserts, removals) = [(6, 1), (1, 1), (0, 8)][step / 800];
            let (choice, at) = (scene.rng.u8(..10), scene.rng.usize(..handles.len().max(1)));
            if step % 300 == 100 && step < 1000 && seed % 3 > 0 {
                let items: Vec<_> = (0..scene.rng.usize(..200)).map(|_| scene.aabb()).collect();
                let added = tree.insert_many(items.iter().map(|&bounds| (bounds, bounds))).unwrap();
                model.extend(added.iter().copied().zip(items));
                handles.extend(added);
            } else if choice < inserts || handles.is_empty() {
                let bounds = scene.aabb();
                handles.push(tree.insert(bounds, bounds).unwrap());
                assert!(model.insert(handles[handles.len() - 1], bounds).is_none());
            } else if choice < inserts + removals {
                let handle = handles.swap_remove(at);
                assert_eq!(tree.remove(handle).ok(), model.remove(&handle));
            } else {
                let (handle, shift, jumps) = (handles[at], scene.offset(0.6), scene.rng.u8(..4) == 0);
                for _ in 0..scene.rng.u8(1..6) {
                    let bounds = if jumps { scene.aabb() } else { model[&handle].translated(shift) };
                    tree.move_to(handle, bounds).unwrap();
                    *tree.get_mut(handle).unwrap() = bounds;
                    model.insert(handle, bounds);
                }
            }
            validate(&tree);
            if step % 8 == 0 {
                tree = tree.with_simd(levels[step / 8 % levels.len()]);
                assert_queries(&tree, &model, &mut scene);
            }
            if step % 200 == 8 * (seed as usize % 4) {
                assert_pairs(&tree, &model);
                assert_eq!(
                    tree.iter().map(|(handle, &bounds, _)| (handle, bounds)).collect::<Model>(),
                    model
                );
            }
        }
        tree.remove_many(&handles).unwrap();
        assert_eq!(validate(&tree), Census { items: 0, blocks: 1, depth: 0 });
    }
}

#[test]
fn triangles_work_through_the_callers_tests() {
    let mut scene = Scene::new(16);
    let triangle = |scene: &mut Scene| {
        let corner = scene.point();
        Triangle([corner, corner + scene.offset(9.0), corner + scene.offset(9.0)])
    };
    let triangles: Vec<_> = (0..1000).map(|_| triangle(&mut scene)).collect();
    let mut tree = DynamicTree::new(Axis::Y);
    tree.insert_many(triangles.iter().map(|t| (t.bounds(), *t))).unwrap();
    let (mut found, mut hits) = (Vec::new(), 0);
    for target in &triangles[..300] {
        let (ray, point) = (scene.ray(target.0[0].midpoint(target.0[1])), scene.point());
        let hit = |t: &Triangle| Some(t.hit(&ray, 0)?.distance).filter(|_| ray.is_valid());
        let first = tree.first_hit_by(&ray, |_, t| hit(t)).map(|found| found.distance);
        assert_eq!(first, triangles.iter().filter_map(hit).reduce(f64::min));
        hits += usize::from(first.is_some());

        let reach = 10.0 * scene.unit;
        tree.k_nearest_by(point, 3, reach, &mut found, |_, t| Some(t.nearest(point, 0).distance));
        let mut wanted: Vec<_> =
            triangles.iter().map(|t| t.nearest(point, 0).distance).filter(|&d| d <= reach).collect();
        wanted.sort_by(f64::total_cmp);
        wanted.truncate(3);
        assert_eq!(found.iter().map(|found| found.distance).collect::<Vec<_>>(), wanted);
    }
    assert!(hits > 100);
}

const CUBE: Aabb = Aabb { min: DVec3::ZERO, max: DVec3::ONE };

#[test]
fn a_stale_handle_is_an_error_even_when_its_slot_is_used_again() {
    let mut tree = DynamicTree::new(Axis::Z);
    let old = tree.insert(CUBE, 1).unwrap();
    tree.remove(old).unwrap();
    let cleared = tree.insert(CUBE, 2).unwrap();
    tree.clear();
    let new = tree.insert(CUBE, 3).unwrap();
    for stale in [old, cleared] {
        assert_eq!(stale.index(), new.index());
        assert!(matches!(tree.remove(stale), Err(Error::StaleHandle)));
        assert!(matches!(tree.move_to(stale, CUBE), Err(Error::StaleHandle)));
        assert!(
            tree.get(stale).is_none() && tree.get_mut(stale).is_none() && tree.bounds_of(stale).is_none()
        );
    }
    let free = tree.insert(CUBE, 4).unwrap();
    tree.remove(free).unwrap();
    for bits in [0, u64::MAX, free.to_bits(), free.to_bits() + (1 << 32)] {
        assert!(!tree.contains(Handle::from_bits(bits)) && tree.remove(Handle::from_bits(bits)).is_err());
    }
    assert!(tree.contains(Handle::from_bits(new.to_bits())));
    assert_eq!((tree.get(new), validate(&tree).items), (Some(&3), 1));
}

#[test]
fn bad_bounds_are_refused_and_change_nothing() {
    let mut tree = DynamicTree::new(Axis::Z);
    let handle = tree.insert(CUBE, ()).unwrap();
    for y in [f64::NAN, f64::INFINITY, -1e-300] {
        let bad = Aabb { max: CUBE.max.with_y(y), ..CUBE };
        assert!(tree.insert(bad, ()).is_err() && tree.move_to(handle, bad).is_err());
        assert!(DynamicTree::<()>::with_bounds(Axis::Z, bad).is_err());
        let error = tree.insert_many([(CUBE, ()), (bad, ())]).unwrap_err();
        assert!(error.to_string().starts_with("item 1: bounds must be finite"), "{error}");
    }
    assert_eq!((tree.bounds_of(handle), validate(&tree).items), (Some(CUBE), 1));
}

#[test]
fn regions_that_are_not_numbers_touch_nothing() {
    let mut tree = DynamicTree::new(Axis::Z);
    tree.insert(CUBE, ()).unwrap();
    let never = |_: Handle, (): &()| -> ControlFlow<()> { panic!("an item was visited") };
    tree.visit_at(DVec2::NAN, never);
    tree.visit_box(&Aabb { min: CUBE.max, max: CUBE.min }, never);
    tree.visit_circle(DVec2::NAN, 1.0, never);
    tree.visit_sphere(&Sphere { centre: DVec3::ZERO, radius: f64::NAN }, never);
    for ray in [Ray::new(DVec3::ZERO, DVec3::ZERO), Ray::new(DVec3::NAN, DVec3::X)] {
        tree.visit_ray(&ray, never);
        assert_eq!(tree.first_hit(&ray), None);
    }
    let mut found = Vec::new();
    tree.k_nearest(DVec3::NAN, 1, &mut found);
    assert_eq!(found, []);
}

#[test]
fn coincident_items_make_a_shallow_tree() {
    let mut tree = DynamicTree::new(Axis::Z);
    tree.insert_many(std::iter::repeat_n((CUBE, ()), 50_000)).unwrap();
    let census = validate(&tree);
    assert!(census.depth <= 5 && census.blocks < 50_000 / 25, "{census:?}");
}

/// How many items the walk of a point query cannot rule out.
fn candidates(tree: &DynamicTree<()>, point: DVec3) -> usize {
    let (probe, mut count) = (Probe::Box(tree.index.keying.rounded(&Aabb::new(point, point))), 0);
    let _ = tree.index.gather(&[Some(probe)], &mut |(_, _, verdict)| {
        count += verdict.maybe.count_ones() as usize;
        Continue(())
    });
    count
}

/// Boxes on a fine lattice touch, or miss by less than a leaf's step, and they move a little.
#[test]
fn near_ties_in_a_moving_crowd_agree_with_brute_force() {
    for seed in [0, 1, 5, 16] {
        let (mut scene, mut tree) = (Scene::new(seed), DynamicTree::new(Axis::ALL[seed as usize % 3]));
        let cube = |scene: &mut Scene| {
            let corner = scene.centre + (scene.offset(12.0) / scene.unit).round() * scene.unit;
            Aabb::new(corner, corner + scene.unit).translated(scene.offset(1.0) * 1e-4)
        };
        let cubes: Vec<_> = (0..1500).map(|_| cube(&mut scene)).collect();
        let handles = tree.insert_many(cubes.iter().map(|&cube| (cube, cube))).unwrap();
        let mut model: Model = handles.into_iter().zip(cubes).collect();
        for frame in 0..40 {
            for (&handle, bounds) in &mut model {
                *bounds = bounds.translated(DVec3::AXES[handle.index() % 3] * scene.unit / 4.0);
                tree.move_to(handle, *bounds).unwrap();
                *tree.get_mut(handle).unwrap() = *bounds;
            }
            validate(&tree);
            let (region, radius) = (cube(&mut scene), 3.0 * scene.unit);
            assert_visits(&model, |b| b.overlaps(&region), |v| tree.visit_box(&region, v));
            let ball = Sphere { centre: region.min, radius };
            assert_visits(&model, |b| b.distance(ball.centre) <= radius, |v| tree.visit_sphere(&ball, v));
            assert_queries(&tree, &model, &mut scene);
            if frame % 20 == 3 {
                assert_pairs(&tree, &model);
            }
        }
    }
}

#[test]
fn a_panic_while_inserting_many_adds_none() {
    let mut tree = DynamicTree::new(Axis::Z);
    let items = (0..10).map(|k| (CUBE, 1 / std::hint::black_box(9 - k)));
    assert!(std::panic::catch_unwind(AssertUnwindSafe(|| tree.insert_many(items))).is_err());
    assert_eq!((validate(&tree).items, tree.iter().count()), (0, 0));
}

#[test]
fn the_tree_follows_items_that_leave_its_bounds() {
    let mut tree = DynamicTree::with_bounds(Axis::Z, CUBE).unwrap();
    let handles = tree.insert_many(std::iter::repeat_n((CUBE, ()), 4096)).unwrap();
    let place = |k: usize| DVec3::new((k % 64) as f64, (k / 64) as f64, 0.0) * 2.0 + 1e13;
    for height in [0.0, 500.0] {
        let moved = |k: usize| CUBE.translated(place(k) + DVec3::Z * height);
        tree.move_many(handles.iter().enumerate().map(|(k, &handle)| (handle, moved(k)))).unwrap();
    }
    tree.insert(CUBE.translated(DVec3::splat(-1e30)), ()).unwrap();
    validate(&tree);
    assert!((0..4096).all(|k| candidates(&tree, place(k) + DVec3::Z * 500.0) == 1));
}

#[test]
fn a_huge_item_leaves_no_trace() {
    let mut tree = DynamicTree::new(Axis::Z);
    tree.insert_many((0..1000).map(|k| (CUBE.translated(DVec3::X * f64::from(k)), ()))).unwrap();
    let (before, huge) =
        (tree.index.nodes[ROOT].head.bounds, Aabb::new(DVec3::splat(-1e5), DVec3::splat(1e5)));
    let [removed, shrunk] = [(); 2].map(|()| tree.insert(huge, ()).unwrap());
    tree.remove(removed).unwrap();
    tree.move_to(shrunk, CUBE).unwrap();
    assert_eq!(tree.index.nodes[ROOT].head.bounds, before);
}

#[test]
fn what_empties_is_merged_and_used_again() {
    let (mut scene, mut tree) = (Scene::new(0), DynamicTree::new(Axis::Z));
    let items: Vec<_> = (0..20_000).map(|_| (scene.aabb(), ())).collect();
    let handles = tree.insert_many(items.iter().copied()).unwrap();
    let (full, capacity) = (validate(&tree).blocks, tree.bytes());
    tree.remove_many(&handles[1000..]).unwrap();
    let left = validate(&tree).blocks;
    assert!(left < full / 4, "{left} of {full}");
    tree.insert_many(items[1000..].iter().copied()).unwrap();
    assert_eq!((tree.bytes(), tree.index.entries.len()), (capacity, items.len()));
}

#[test]
fn the_keying_follows_the_bulk_of_the_items() {
    let rng = &mut Rng::with_seed(21);
    let mut near = |centre: f64| {
        let corner = DVec3::new(rng.f64(), rng.f64(), rng.f64()) * 200.0 + centre;
        Aabb::new(corner, corner + 1.0)
    };
    let assert_suits = |tree: &DynamicTree<()>, centre: f64| {
        let keying = tree.index.keying;
        // Keys part the crowd finely, and reach it.
        let (offset, step) = ((keying.origin - centre).length(), f64::from(keying.cell_side(64)));
        assert!(step < 20.0 && offset < 1e9 * step && offset < 1e6, "{keying:?} for {centre}");
        validate(tree);
    };
    let mut tree = DynamicTree::new(Axis::Y);
    let parked = Aabb::new(DVec3::splat(1e12), DVec3::splat(1e12));
    (0..3000).for_each(|_| _ = tree.insert(parked, ()).unwrap());
    let handles: Vec<Handle> = (0..20_000).map(|_| tree.insert(near(0.0), ()).unwrap()).collect();
    assert_suits(&tree, 0.0);
    tree.move_many(handles.iter().map(|&handle| (handle, near(1e9)))).unwrap();
    assert_suits(&tree, 1e9);
    tree.clear();
    (0..500).for_each(|_| _ = tree.insert(near(-5e7), ()).unwrap());
    assert_suits(&tree, -5e7);
}
