//! Each peer, in every way that it offers for a task. Ground queries use a peer in two dimensions
//! where it has them.

use quadrel::geometry::Overlap;
use quadrel::glam::{DVec3, Vec3A, Vec4};
use quadrel::{Aabb, View};

use crate::Bench;
use crate::scene::{FRAMES, MARGIN, NEIGHBOURS, REACH, WORLD, around, corners};

/// Moves that only stretch a tree's boxes. Its queries slow down from frame to frame, so these stand
/// apart from the ways that keep a tree fit, as ours does.
pub const STRETCH: &str = "move, peer never refiles";

/// A box over a place or a square of the ground, at any height.
fn column(point: DVec3, reach: f64) -> Aabb {
    Aabb { min: (point - reach).with_z(-WORLD), max: (point + reach).with_z(WORLD) }
}

/// The three overlap queries, as boxes.
fn overlap_tasks(points: &[DVec3]) -> [(&'static str, Vec<Aabb>); 3] {
    let each = |region: fn(DVec3) -> Aabb| points.iter().copied().map(region).collect();
    [("point", each(|p| column(p, 0.0))), ("rectangle", each(|p| column(p, REACH))), ("box", each(around))]
}

fn total(ids: impl IntoIterator<Item = u32>) -> f64 {
    ids.into_iter().map(u64::from).sum::<u64>() as f64
}

/// A frustum's planes in single precision, four to a vector: the normals' x, y and z, then the offsets.
struct Planes([[Vec4; 4]; 2]);

impl Planes {
    fn new(view: &View) -> Self {
        let planes = view.frustum.planes();
        let part = |first: usize, at| {
            Vec4::from([0, 1, 2, 3].map(|k| planes[(first + k) % planes.len()][at] as f32))
        };
        Self([0, 4].map(|first| [0, 1, 2, 3].map(|at| part(first, at))))
    }

    #[inline]
    fn overlap(&self, min: Vec3A, max: Vec3A) -> Overlap {
        let (centre, half) = ((min + max) * 0.5, (max - min) * 0.5);
        let (mut outermost, mut innermost) = (Vec4::INFINITY, Vec4::INFINITY);
        for [x, y, z, offset] in self.0 {
            let distance = x * centre.x + y * centre.y + z * centre.z + offset;
            let reach = x.abs() * half.x + y.abs() * half.y + z.abs() * half.z;
            (outermost, innermost) = (outermost.min(distance - reach), innermost.min(distance + reach));
        }
        match [innermost, outermost].map(|corner| corner.cmpge(Vec4::ZERO).all()) {
            [false, _] => Overlap::Outside,
            [true, false] => Overlap::Partial,
            [true, true] => Overlap::Inside,
        }
    }
}

pub fn parry(bench: &mut Bench) {
    use parry3d::math::Vector;
    use parry3d::partitioning::{Bvh, BvhBuildStrategy, BvhWorkspace, TraversalAction};

    let convert = |aabb| {
        let [min, max] = corners(aabb).map(Vector::from);
        parry3d::bounding_volume::Aabb::new(min, max)
    };
    let vector = |point: DVec3| Vector::from(point.as_vec3().to_array());
    let (scene, boxes, workspace) = (bench.scene, bench.boxes(0, convert), &mut BvhWorkspace::default());
    bench.edit("insert", "parry", Bvh::new, |mut bvh| {
        boxes.iter().zip(0..).for_each(|(&aabb, id)| bvh.insert(aabb, id));
        bvh
    });
    let start = bench.edit(
        "insert an array",
        "parry",
        || (),
        |()| Bvh::from_leaves(BvhBuildStrategy::Binned, &boxes),
    );

    let mut bvh = start.clone();
    bench.frames("move", "parry, refit and optimise", convert, |boxes| {
        boxes.iter().zip(0..).for_each(|(&aabb, id)| _ = bvh.insert_or_update_partially(aabb, id, 0.0));
        bvh.refit(workspace);
        bvh.optimize_incremental(workspace);
    });
    let mut bvh = start.clone();
    bench.frames("move", "parry, reinsert beyond 2 m", convert, |boxes| {
        boxes
            .iter()
            .zip(0..)
            .for_each(|(&aabb, id)| _ = bvh.reinsert_or_update_with_change_detection(aabb, id, 2.0));
    });
    let mut bvh = start.clone();
    bench.frames(STRETCH, "parry, grow beyond 2 m", convert, |boxes| {
        boxes.iter().zip(0..).for_each(|(&aabb, id)| _ = bvh.insert_with_change_detection(aabb, id, 2.0));
    });
    bench.edit(
        "remove",
        "parry",
        || start.clone(),
        |mut bvh| {
            scene.shuffled.iter().for_each(|&id| bvh.remove(id));
            bvh
        },
    );

    let boxes = bench.boxes(FRAMES, convert);
    let mut bvh = Bvh::from_leaves(BvhBuildStrategy::Binned, &boxes);
    bvh.refit(workspace);
    for (task, regions) in overlap_tasks(&scene.points) {
        bench.query(task, "parry", &regions, |&region| total(bvh.intersect_aabb(&convert(region))));
    }
    bench.query("radius", "parry", &scene.points, |&point| {
        let point = vector(point);
        total(bvh.leaves(|node| {
            point.clamp(node.mins(), node.maxs()).distance_squared(point) <= (REACH * REACH) as f32
        }))
    });
    bench.query("ray", "parry", &scene.rays, |ray| {
        let (reach, ray) =
            (ray.max_distance as f32, parry3d::query::Ray::new(vector(ray.origin), vector(ray.direction)));
        let hit = bvh.cast_ray(&ray, reach, |id, reach| Some(bvh.leaf_node(id)?.cast_ray(&ray, reach)));
        hit.map_or(0.0, |(_, distance)| distance.into())
    });
    let mut inside = Vec::new();
    bench.views("parry", |view| {
        let (planes, mut sum) = (Planes::new(view), 0);
        bvh.traverse_indexed(None, |node, index| {
            let [min, max] = [node.mins(), node.maxs()].map(|corner| corner.to_array().into());
            match (planes.overlap(min, max), node.leaf_data()) {
                (Overlap::Outside, _) => {}
                (_, Some(id)) => sum += u64::from(id),
                (Overlap::Inside, None) => inside.push(index),
                (Overlap::Partial, None) => return TraversalAction::Continue,
            }
            TraversalAction::Prune
        });
        for index in inside.drain(..) {
            bvh.traverse_indexed(Some(index), |node, _| {
                sum += u64::from(node.leaf_data().unwrap_or(0));
                TraversalAction::Continue
            });
        }
        sum as f64
    });
    bench.pairs("parry", || {
        let mut pairs = 0;
        bvh.traverse_bvtt_single_tree::<false>(workspace, &mut |_, _| pairs += 1);
        pairs
    });
}

pub fn obvhs(bench: &mut Bench) {
    use obvhs::bvh2::Bvh2;
    use obvhs::ploc::{PlocBuilder, PlocSearchDistance, SortPrecision};
    use obvhs::ray::{Ray, RayHit};

    let convert = |aabb| {
        let [min, max] = corners(aabb);
        obvhs::aabb::Aabb::new(min.into(), max.into())
    };
    let (scene, boxes) = (bench.scene, bench.boxes(0, convert));
    let mut builder = PlocBuilder::with_capacity(boxes.len());
    let ids = || (0..boxes.len() as u32).collect();
    bench.edit("insert", "obvhs", Bvh2::default, |mut bvh| {
        boxes.iter().zip(0..).for_each(|(&aabb, id)| _ = bvh.insert_primitive(aabb, id));
        bvh
    });
    let mut start = bench.edit(
        "insert an array",
        "obvhs",
        || (),
        |()| PlocBuilder::new().build(PlocSearchDistance::Minimum, &boxes, ids(), SortPrecision::U64, 0),
    );

    let mut bvh = start.clone();
    bench.frames("move", "obvhs, rebuild", convert, |boxes| {
        builder.build_with_bvh(&mut bvh, PlocSearchDistance::Minimum, boxes, ids(), SortPrecision::U64, 0);
    });
    start.init_parents_if_uninit();
    start.init_primitives_to_nodes_if_uninit();
    let mut bvh = start.clone();
    bench.frames("move", "obvhs, move", convert, |boxes| {
        boxes.iter().zip(0..).for_each(|(&aabb, id)| _ = bvh.move_primitive(aabb, id));
    });
    let mut bvh = start.clone();
    bench.frames(STRETCH, "obvhs, refit", convert, |boxes| {
        for (&aabb, &node) in boxes.iter().zip(&bvh.primitives_to_nodes) {
            bvh.nodes[node as usize].set_aabb(aabb);
        }
        bvh.refit_all();
    });
    bench.edit(
        "remove",
        "obvhs",
        || start.clone(),
        |mut bvh| {
            scene.shuffled.iter().for_each(|&id| bvh.remove_primitive(id));
            bvh
        },
    );

    let boxes = bench.boxes(FRAMES, convert);
    let mut bvh = builder.build(PlocSearchDistance::Medium, &boxes, ids(), SortPrecision::U64, 0);
    bvh.reorder_in_stack_traversal_order();
    for (task, regions) in overlap_tasks(&scene.points) {
        bench.query(task, "obvhs", &regions, |&region| {
            let mut sum = 0;
            bvh.aabb_traverse(convert(region), |bvh, node| {
                sum += u64::from(bvh.primitive_indices[bvh.nodes[node as usize].first_index as usize]);
                true
            });
            sum as f64
        });
    }
    let sorted: Vec<_> = bvh.primitive_indices.iter().map(|&id| boxes[id as usize]).collect();
    bench.query("ray", "obvhs", &scene.rays, |ray| {
        let [origin, direction] =
            [ray.origin, ray.direction].map(|vector| vector.as_vec3().to_array().into());
        let (ray, mut hit) = (Ray::new(origin, direction, 0.0, ray.max_distance as f32), RayHit::none());
        let found = bvh.ray_traverse(ray, &mut hit, |ray, at| sorted[at].intersect_ray(ray).max(0.0));
        if found { hit.t.into() } else { 0.0 }
    });
}

pub fn rstar(bench: &mut Bench) {
    use std::ops::ControlFlow::Continue;

    use rstar::primitives::{GeomWithData, Rectangle};
    use rstar::{AABB, RTree};

    type Item<const N: usize> = GeomWithData<Rectangle<[f32; N]>, u32>;
    fn envelope<const N: usize>(aabb: Aabb) -> AABB<[f32; N]> {
        let [min, max] = corners(aabb).map(|corner| std::array::from_fn(|axis| corner[axis]));
        AABB::from_corners(min, max)
    }
    fn items<const N: usize>(bench: &Bench, frame: usize) -> Vec<Item<N>> {
        bench.scene.frame(frame).zip(0..).map(|(aabb, id)| Item::new(envelope(aabb).into(), id)).collect()
    }
    fn overlaps<const N: usize>(tree: &RTree<Item<N>>, region: Aabb) -> f64 {
        let mut sum = 0;
        let _ = tree.locate_in_envelope_intersecting_int(envelope(region), |item| {
            sum += u64::from(item.data);
            Continue::<()>(())
        });
        sum as f64
    }

    let (scene, first) = (bench.scene, items::<2>(bench, 0));
    bench.edit("insert", "rstar", RTree::new, |mut tree| {
        first.iter().for_each(|&item| tree.insert(item));
        tree
    });
    let start = bench.edit("insert an array", "rstar", || first.clone(), RTree::bulk_load);
    bench.frames("move", "rstar, rebuild", envelope::<2>, |boxes| {
        let items = boxes.iter().zip(0..).map(|(&aabb, id)| Item::new(aabb.into(), id));
        std::hint::black_box(RTree::bulk_load(items.collect()));
    });
    bench.edit(
        "remove",
        "rstar",
        || start.clone(),
        |mut tree| {
            scene.shuffled.iter().for_each(|&id| _ = tree.remove(&first[id as usize]));
            tree
        },
    );

    let (flat, solid) =
        (RTree::bulk_load(items::<2>(bench, FRAMES)), RTree::bulk_load(items::<3>(bench, FRAMES)));
    for (task, regions) in overlap_tasks(&scene.points) {
        bench.query(task, "rstar", &regions, |&region| {
            if task == "box" { overlaps(&solid, region) } else { overlaps(&flat, region) }
        });
    }
    bench.query("radius", "rstar", &scene.points, |point| {
        total(
            solid
                .locate_within_distance(point.as_vec3().into(), (REACH * REACH) as f32)
                .map(|item| item.data),
        )
    });
    bench.query("nearest 8", "rstar", &scene.points, |point| {
        let nearest = solid.nearest_neighbor_iter_with_distance_2(point.as_vec3().into());
        nearest.take(NEIGHBOURS).map(|(_, squared)| f64::from(squared.sqrt())).sum()
    });
}

pub fn geo_index(bench: &mut Bench) {
    use geo_index::rtree::sort::HilbertSort;
    use geo_index::rtree::{RTreeBuilder, RTreeIndex};

    let build = |boxes: &[[[f32; 3]; 2]]| {
        let mut builder = RTreeBuilder::new(boxes.len() as u32);
        boxes.iter().for_each(|[min, max]| _ = builder.add(min[0], min[1], max[0], max[1]));
        builder.finish::<HilbertSort>()
    };
    let boxes = bench.boxes(FRAMES, corners);
    let tree = bench.edit("insert an array", "geo-index", || (), |()| build(&boxes));
    bench.frames("move", "geo-index, rebuild", corners, |boxes| _ = std::hint::black_box(build(boxes)));
    for (task, regions) in &overlap_tasks(&bench.scene.points)[..2] {
        bench.query(task, "geo-index", regions, |&region| {
            let [min, max] = corners(region);
            total(tree.search(min[0], min[1], max[0], max[1]))
        });
    }
}

pub fn aabb_quadtree(bench: &mut Bench) {
    use aabb_quadtree::{ItemId, QuadTree};
    use euclid::Rect;

    const WHO: &str = "aabb-quadtree";
    type Tree = QuadTree<u32, euclid::UnknownUnit, [(ItemId, Rect<f32>); 8]>;
    let convert = |aabb| {
        let [min, max] = corners(aabb);
        euclid::rect(min[0], min[1], max[0] - min[0], max[1] - min[1])
    };
    let (scene, boxes) = (bench.scene, bench.boxes(0, convert));
    let world = convert(Aabb::new(DVec3::splat(-MARGIN), DVec3::splat(WORLD + MARGIN)));
    // Its default depth of 8 is too shallow for these crowds.
    let empty = || Tree::new(world, true, 4, 16, 12, boxes.len());
    let insert = |tree: &mut Tree, rect, id| tree.insert_with_box(id, rect).expect("the box is in the world");
    let fill = |mut tree: Tree, boxes: &[Rect<f32>]| {
        let ids: Vec<_> = boxes.iter().zip(0..).map(|(&rect, id)| insert(&mut tree, rect, id)).collect();
        (tree, ids)
    };
    let (mut tree, mut ids) = bench.edit("insert", WHO, empty, |tree| fill(tree, &boxes));
    bench.frames("move", WHO, convert, |boxes| {
        for ((&rect, item), id) in boxes.iter().zip(&mut ids).zip(0..) {
            tree.remove(*item);
            *item = insert(&mut tree, rect, id);
        }
    });
    bench.edit(
        "remove",
        WHO,
        || fill(empty(), &boxes),
        |(mut tree, ids)| {
            scene.shuffled.iter().for_each(|&id| _ = tree.remove(ids[id as usize]));
            tree
        },
    );

    let (tree, _) = fill(empty(), &bench.boxes(FRAMES, convert));
    for (task, regions) in &overlap_tasks(&scene.points)[..2] {
        bench.query(task, WHO, regions, |&region| {
            // Its rectangles are open; half a step of the coordinates closes them.
            let rect = convert(region).inflate(1.0 / 512.0, 1.0 / 512.0);
            total(tree.query(rect).iter().map(|found| *found.0))
        });
    }
}
