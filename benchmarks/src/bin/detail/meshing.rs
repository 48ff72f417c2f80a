//! From heights in memory to a mesh within a sixteenth of a cell.

use anyhow::Result;
use benchmarks::report::{best_of, compare, heading, on_one_thread};
use martini_rtin::Martini;
use quadrel::glam::{DVec2, I64Vec2};
use quadrel::terrain::detail::stored::CoarseBuilder;
use quadrel::terrain::detail::{GridMesh, Mesher};
use quadrel::terrain::{TileId, Window};
use quadrel::{Heightmap, Terrain};

/// Column, row and height.
pub type Corner = (I64Vec2, f64);

/// The greatest distance between a triangle and a sample under it.
pub fn triangle_error(map: &Heightmap, [(a, low), (b, second), (c, third)]: [Corner; 3]) -> f64 {
    let (first, last, area) = (a.min(b).min(c), a.max(b).max(c), (b - a).perp_dot(c - a) as f64);
    let mut worst = 0.0_f64;
    for place in (first.y..=last.y).flat_map(|y| (first.x..=last.x).map(move |x| I64Vec2::new(x, y))) {
        let weights =
            DVec2::new((place - a).perp_dot(c - a) as f64, (b - a).perp_dot(place - a) as f64) / area;
        if weights.min_element() >= 0.0 && weights.element_sum() <= 1.0 {
            worst =
                worst.max((low + weights.dot(DVec2::new(second, third) - low) - sample(map, place).1).abs());
        }
    }
    worst
}

pub fn sample(map: &Heightmap, place: I64Vec2) -> Corner {
    (place, map.heights()[(place.y * i64::from(map.frame().columns()) + place.x) as usize].into())
}

/// Thousands of triangles, and the true error as a share of the bound.
fn quality(
    map: &Heightmap,
    triangles: impl ExactSizeIterator<Item = [[usize; 2]; 3]>,
    bound: f64,
) -> [f64; 2] {
    let corner = |[column, row]: [usize; 2]| sample(map, I64Vec2::new(column as i64, row as i64));
    let thousands = triangles.len() as f64 / 1e3;
    [
        thousands,
        triangles.map(|triangle| triangle_error(map, triangle.map(corner))).fold(0.0, f64::max) / bound,
    ]
}

pub fn run(map: &Heightmap, with_delatin: bool) -> Result<()> {
    let (frame, side) = (map.frame(), map.frame().columns() as usize);
    let bound = frame.cell_size_m().min_element() / frame.placement().height_unit_m / 16.0;
    let ours = || -> quadrel::Result<GridMesh> {
        Mesher::new(&Terrain::build(map)?, &Default::default())?.mesh(Window::whole(frame), bound)
    };
    let GridMesh { vertices, triangles, .. } = ours()?;
    let place = |vertex: u32| [0, 1].map(|axis| vertices[vertex as usize][axis] as usize);
    let [our_triangles, our_error] =
        quality(map, triangles.iter().map(|triangle| triangle.map(place)), bound);

    // Its table depends only on the size, so making it is not timed. It indexes by row first.
    let martini = Martini::with_capacity(side);
    let rows: Vec<Vec<f32>> = map.heights().chunks(side).map(<[f32]>::to_vec).collect();
    let by_martini = || martini.create_tile(rows.clone()).get_mesh(bound as f32);
    let (points, indices) = by_martini();
    let triangles =
        indices.as_chunks().0.iter().map(|triangle| triangle.map(|at: usize| [points[at].y, points[at].x]));
    let mut peers = vec![("martini_rtin", best_of(3, by_martini), quality(map, triangles, bound))];
    if with_delatin {
        let (heights, mut mesh): (Vec<f64>, _) =
            (map.heights().iter().map(|&height| height.into()).collect(), None);
        let seconds =
            best_of(1, || mesh = delatin::triangulate(&heights, (side, side), delatin::Error(bound)).ok());
        let (points, triangles) = mesh.expect("the sizes agree");
        let triangles = triangles.iter().map(|&(a, b, c)| [a, b, c].map(|at| points[at].into()));
        peers.push(("delatin", seconds, quality(map, triangles, bound)));
    }

    heading(&format!("A mesh of {side} x {side} samples within {bound:.3}"));
    let column = |pick: fn(f64, [f64; 2]) -> f64| -> Vec<_> {
        peers.iter().map(|&(name, seconds, quality)| (name, pick(seconds, quality))).collect()
    };
    let milliseconds = column(|seconds, _| seconds * 1e3);
    compare("time, one thread", "ms", on_one_thread(|| best_of(5, ours)) * 1e3, &milliseconds);
    compare("time, all threads", "ms", best_of(5, ours) * 1e3, &milliseconds);
    compare("triangles", "k", our_triangles, &column(|_, quality| quality[0]));
    compare("true error / bound", "", our_error, &column(|_, quality| quality[1]));

    let (terrain, nanoseconds) = (Terrain::build(map)?, 1e9 / map.heights().len() as f64);
    let errors = on_one_thread(|| best_of(5, || Mesher::new(&terrain, &Default::default()).is_ok()));
    compare("all errors, one thread", "ns", errors * nanoseconds, &[]);
    let [columns, rows] = TileId::counts(frame);
    let coarse = best_of(5, || {
        let builder = CoarseBuilder::new(frame);
        for id in (0..rows).flat_map(|row| (0..columns).map(move |column| TileId { column, row })) {
            terrain
                .tile(id)
                .into_iter()
                .flatten()
                .for_each(|tile| drop(builder.add_tile(id, tile.heights())));
        }
    });
    compare("coarse nodes, one thread", "ns", coarse * nanoseconds, &[]);
    Ok(())
}
