//! The quads, the rules that split them, and what a mesh refuses.

use super::*;
use crate::Error;

#[test]
fn quads_hold_each_triangle_once_and_bound_it() {
    for_each_tree(21, |_, mesh, tree| {
        let mut ids = tree.root().triangles().to_vec();
        ids.sort_unstable();
        assert!(ids.into_iter().eq(0..mesh.triangles().len() as u32));
        assert_eq!(tree.root().bounds(), mesh.bounds());
        let rounding = 1e-6 * mesh.bounds().size().length();
        for quad in tree.quads() {
            let bounds = quad.triangles().iter().map(|&id| mesh.triangle(id.into()).bounds());
            assert!(bounds.clone().all(|b| quad.square().distance(b.ground(tree.up()).centre()) <= rounding));
            assert_eq!(bounds.reduce(|a, b| a.union(&b)), Some(quad.bounds()));
            assert_eq!(quad.is_leaf(), quad.children().next().is_none());
            assert!(quad.children().all(|child| child.depth() == quad.depth() + 1));
            assert!(
                quad.children().zip(quad.children().skip(1)).all(|(a, b)| a.range().end == b.range().start)
            );
            if quad.is_leaf() && quad.square().size().x > 0.0 {
                assert_eq!(tree.leaf_at(quad.square().centre()).map(|leaf| leaf.range()), Some(quad.range()));
            }
        }
        assert!(tree.leaf_at(tree.root().square().max + 1.0).is_none());
    });
}

#[test]
fn the_leaf_size_and_level_rules_hold_exactly() {
    let rng = &mut Rng::with_seed(22);
    for mesh in meshes(rng) {
        for most in [1, 7, 500] {
            for quad in build(&mesh, Axis::Z, Split::LeafSize(most)).quads() {
                let deepest = quad.depth() + 1 == MeshTree::MAX_LEVELS;
                assert_eq!(quad.is_leaf(), quad.range().len() <= most as usize || deepest);
                assert!(quad.children().next().is_none_or(|first| first.range().start == quad.range().start));
            }
        }
        for levels in [1, 2, 5, 6, MeshTree::MAX_LEVELS] {
            let tree = build(&mesh, Axis::X, Split::Levels(levels));
            assert!(tree.quads().all(|quad| quad.is_leaf() == (quad.depth() + 1 == levels)));
            assert_eq!(tree.levels(), levels);
        }
    }
}

#[test]
fn the_tree_is_the_same_on_any_number_of_threads() {
    let mesh = hills(&mut Rng::with_seed(23), 257, 190);
    let [one, five] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| build(&mesh, Axis::Z, Split::Tuned))
    });
    assert!(
        one.order == five.order
            && one.quads == five.quads
            && one.nodes == five.nodes
            && one.clusters == five.clusters
    );
    assert!(one.bytes() <= 25 * one.order.len());
}

#[test]
fn a_lopsided_mesh_is_still_walked() {
    // Each heap is half as far from zero as the last, so every cut takes only one heap off.
    let rng = &mut Rng::with_seed(24);
    let heaps = (0..70).flat_map(|heap| [2_f64.powi(40 - heap); 130]);
    let mesh =
        soup(heaps.map(|size| [(); 3].map(|()| (DVec3::ONE + signed(rng) * 0.1) * size)).collect::<Vec<_>>());
    for split in [Split::Tuned, Split::LeafSize(1), Split::Levels(1)] {
        let hit = build(&mesh, Axis::Z, split).nearest(DVec3::ZERO).unwrap();
        assert!(hit.triangle >= 69 * 130, "{hit:?}");
    }
}

#[test]
fn bad_meshes_are_refused() {
    let corners = vec![[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    assert!(matches!(Mesh::new(corners.clone(), vec![]), Err(Error::EmptyMesh)));
    assert!(matches!(Mesh::from_f64(&[], vec![]), Err(Error::EmptyMesh)));
    let error = Mesh::new(corners, vec![[0, 1, 2], [0, 3, 1]]);
    assert!(matches!(error, Err(Error::IndexOutOfRange { triangle: 1, index: 3, vertices: 3 })));
    assert!(matches!(Mesh::from_f64(&[], vec![[0, 0, 0]]), Err(Error::IndexOutOfRange { .. })));
    for bad in [f32::NAN, f32::INFINITY, 1e30] {
        let error = Mesh::new(vec![[0.0; 3], [0.0, bad, 0.0]], vec![[0, 0, 1]]);
        assert!(matches!(error, Err(Error::BadVertex { vertex: 1 })));
        let error = Mesh::from_f64(&[[0.0; 3], [0.0, bad.into(), 0.0]], vec![[0, 0, 1]]);
        assert!(matches!(error, Err(Error::BadVertex { vertex: 1 })));
    }
}

#[test]
fn doubles_that_are_floats_do_not_move() {
    let rng = &mut Rng::with_seed(25);
    for _ in 0..2000 {
        let (centre, size) = (signed(rng) * 10_f64.powi(rng.i32(-2..7)), 10_f64.powi(rng.i32(-3..4)));
        let corners = [(); 3].map(|()| (centre + signed(rng) * size).as_vec3().as_dvec3());
        assert_eq!(soup([corners]).triangle(0).0, corners);
    }
}

#[test]
fn far_vertices_keep_their_centimetres() {
    let corners = [dvec3(0.0, 0.0, 0.01), dvec3(0.01, 0.0, 0.02), dvec3(0.0, 0.01, 0.03)]
        .map(|corner| corner + FAR_OFF);
    let stored = soup([corners]).triangle(0).0;
    assert!(stored.iter().zip(corners).all(|(a, b)| a.distance(b) < 1e-8));
}

#[test]
fn a_stray_triangle_does_not_spoil_the_rest() {
    let rng = &mut Rng::with_seed(26);
    let mut corners: Vec<_> = (0..20).map(|_| [(); 3].map(|()| FAR_OFF + signed(rng))).collect();
    corners.push([DVec3::ZERO; 3]);
    let mesh = soup(corners.clone());
    for (id, corners) in (0..20).zip(corners) {
        assert!(mesh.triangle(id).0.iter().zip(corners).all(|(a, b)| a.distance(b) < 1e-6));
    }
}

#[test]
fn a_small_far_part_of_floats_stays_exact() {
    let rng = &mut Rng::with_seed(27);
    let mut part = |centre: f64| [(); 3].map(|()| (signed(rng) + centre).as_vec3().as_dvec3());
    let corners: Vec<_> = (0..20).map(|at| part(if at == 0 { 0.0 } else { 1e5 })).collect();
    assert!(triangles(&soup(corners.clone())).map(|(_, triangle)| triangle.0).eq(corners));
}
