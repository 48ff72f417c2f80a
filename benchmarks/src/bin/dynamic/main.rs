//! The dynamic quadtree beside its peers, on clustered boxes that all move in every frame.
//!
//! Our queries run on the tree as the moves left it; each peer's run on a tree that it has just
//! built in bulk, which is its best case. All answers are compared.

mod peers;
mod scene;

use std::ops::ControlFlow::Continue;
use std::time::Instant;

use anyhow::ensure;
use benchmarks::report::{best_of, compare, heading};
use clap::Parser;
use quadrel::dynamic::DynamicTree;
use quadrel::{Aabb, Axis, Rect, Sphere, View};
use scene::{FRAMES, Layout, NEIGHBOURS, REACH, Scene, around};

#[derive(Parser)]
struct Arguments {
    #[arg(long, value_enum, default_value = "crowds")]
    layout: Layout,
    #[arg(long, default_value_t = 200_000)]
    items: usize,
    #[arg(long, default_value_t = 20_000)]
    queries: usize,
    /// The greatest speed, in metres a frame
    #[arg(long, default_value_t = 0.15)]
    speed: f64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The peers to run
    #[arg(long, value_delimiter = ',', default_value = "parry,obvhs,rstar,geo-index,aabb-quadtree")]
    peers: Vec<String>,
}

const OURS: &str = "quadrel";
const SINGLY: &str = "quadrel, one call each";
const UNRESERVED: &str = "quadrel, without reserve";
const RUNS: usize = 3;

/// One contender's time for one task, and a sum over its answers.
struct Timing {
    task: &'static str,
    who: &'static str,
    nanoseconds: f64,
    sum: f64,
}

struct Bench<'a> {
    scene: &'a Scene,
    timings: Vec<Timing>,
}

impl Bench<'_> {
    fn record(&mut self, task: &'static str, who: &'static str, seconds: f64, count: usize, sum: f64) {
        self.timings.push(Timing { task, who, nanoseconds: seconds * 1e9 / count as f64, sum });
    }

    /// The boxes of a frame in a contender's own type.
    fn boxes<B>(&self, frame: usize, convert: impl Fn(Aabb) -> B) -> Vec<B> {
        self.scene.frame(frame).map(convert).collect()
    }

    /// Times work on every item, on what `prepare` makes, and returns the last result. Slow work
    /// runs only once.
    fn edit<S, T>(
        &mut self,
        task: &'static str,
        who: &'static str,
        prepare: impl Fn() -> S,
        mut work: impl FnMut(S) -> T,
    ) -> T {
        let (mut best, mut run) = (f64::INFINITY, 0);
        loop {
            let (state, start) = (prepare(), Instant::now());
            let result = work(state);
            (best, run) = (best.min(start.elapsed().as_secs_f64()), run + 1);
            if run == RUNS || best > 0.2 {
                self.record(task, who, best, self.scene.shuffled.len(), 0.0);
                return result;
            }
        }
    }

    /// Times the mean frame. A slow contender runs fewer frames.
    fn frames<B>(
        &mut self,
        task: &'static str,
        who: &'static str,
        convert: impl Fn(Aabb) -> B,
        mut step: impl FnMut(&[B]),
    ) {
        let (mut seconds, mut frame, mut boxes) = (0.0, 0, Vec::new());
        while frame < FRAMES && (who == OURS || seconds < 0.4) {
            frame += 1;
            boxes.clear();
            boxes.extend(self.scene.frame(frame).map(&convert));
            seconds += best_of(1, || step(&boxes));
        }
        self.record(task, who, seconds, frame * boxes.len(), 0.0);
    }

    /// Times a query, which returns a sum over what it finds.
    fn query<Q>(
        &mut self,
        task: &'static str,
        who: &'static str,
        queries: &[Q],
        mut ask: impl FnMut(&Q) -> f64,
    ) {
        let mut sum = 0.0;
        let seconds = best_of(RUNS, || sum = queries.iter().map(&mut ask).sum());
        self.record(task, who, seconds, queries.len(), sum);
    }

    /// Times one call that answers a query for each of the scene's points.
    fn batch(&mut self, task: &'static str, mut ask: impl FnMut() -> f64) {
        let mut sum = 0.0;
        let seconds = best_of(RUNS, || sum = ask());
        self.record(task, OURS, seconds, self.scene.points.len(), sum);
    }

    /// Times culling. Planes are rounded differently, so the sums of ids need only be close.
    fn views(&mut self, who: &'static str, mut cull: impl FnMut(&View) -> f64) {
        self.query("frustum", who, &self.scene.views, |view| cull(view) + 1.0 / 4096.0);
    }

    /// Times the search for overlapping pairs, which returns their number.
    fn pairs(&mut self, who: &'static str, mut count: impl FnMut() -> usize) {
        let mut pairs = 0;
        let seconds = best_of(2, || pairs = count());
        self.record("pairs", who, seconds, self.scene.shuffled.len(), pairs as f64);
    }

    fn print(&self) -> anyhow::Result<()> {
        heading("Dynamic tree, one thread; edits and pairs for each item");
        for ours in self.timings.iter().filter(|timing| timing.who.starts_with(OURS)) {
            let mut peers = Vec::new();
            for peer in
                self.timings.iter().filter(|timing| timing.task == ours.task && !timing.who.starts_with(OURS))
            {
                // Distances are rounded differently; sums of ids are exact.
                let tolerance = if ours.sum.fract() == 0.0 { 0.0 } else { 1e-3 * ours.sum };
                ensure!(
                    (peer.sum - ours.sum).abs() <= tolerance,
                    "{}: {} has {}, we have {}",
                    ours.task,
                    peer.who,
                    peer.sum,
                    ours.sum
                );
                peers.push((peer.who, peer.nanoseconds));
            }
            let row = ours.who.strip_prefix("quadrel,").map_or(ours.task.into(), |way| format!(" {way}"));
            compare(&row, "ns", ours.nanoseconds, &peers);
        }
        Ok(())
    }
}

/// The sum of the ids that a `visit_` query finds.
macro_rules! sum_of_ids {
    ($tree:ident.$query:ident($region:expr) $(, $position:tt)?) => {{
        let mut sum = 0_u64;
        $tree.$query($region, |$($position,)? _, &id| {
            sum += u64::from(id);
            Continue(())
        });
        sum as f64
    }};
}

fn ours(bench: &mut Bench) -> anyhow::Result<()> {
    let (scene, boxes) = (bench.scene, bench.boxes(0, |aabb| aabb));
    let items = || boxes.iter().copied().zip(0_u32..);
    let empty = || DynamicTree::new(Axis::Z);
    let insert_each = |mut tree: DynamicTree<u32>| {
        let handles: Result<Vec<_>, _> = items().map(|(aabb, id)| tree.insert(aabb, id)).collect();
        (tree, handles)
    };
    // The best peer here is told the number of items too.
    let reserved = || {
        let mut tree = empty();
        tree.reserve(boxes.len());
        tree
    };
    bench.edit("insert", OURS, reserved, insert_each).1?;
    let (mut tree, handles) = bench.edit("insert", UNRESERVED, empty, insert_each);
    let handles = handles?;
    bench.edit("insert an array", OURS, empty, |mut tree| tree.insert_many(items()).map(|_| tree))?;
    bench.frames(
        "move",
        OURS,
        |aabb| aabb,
        |boxes| {
            tree.move_many(handles.iter().copied().zip(boxes.iter().copied())).expect("the handles are live");
        },
    );
    let moves = bench.timings.last().map_or(0.0, |timing| timing.nanoseconds);
    bench.record(peers::STRETCH, OURS, moves * 1e-9, 1, 0.0);
    let shuffled: Vec<_> = scene.shuffled.iter().map(|&id| handles[id as usize]).collect();
    bench.edit("remove", OURS, || tree.clone(), |mut tree| tree.remove_many(&shuffled).map(|()| tree))?;
    bench.edit(
        "remove",
        SINGLY,
        || tree.clone(),
        |mut tree| shuffled.iter().try_for_each(|&handle| tree.remove(handle).map(drop)).map(|()| tree),
    )?;

    println!("{:.0} bytes an item", tree.bytes() as f64 / boxes.len() as f64);
    let points = &scene.points;
    let spots: Vec<_> = points.iter().map(|point| Rect::new(point.truncate(), point.truncate())).collect();
    let boxes: Vec<_> = points.iter().map(|&point| around(point)).collect();
    let rects: Vec<_> = boxes.iter().map(|aabb| aabb.ground(Axis::Z)).collect();
    let spheres: Vec<_> = points.iter().map(|&centre| Sphere { centre, radius: REACH }).collect();
    for (task, rects) in [("point", &spots), ("rectangle", &rects)] {
        bench.batch(task, || sum_of_ids!(tree.visit_rects(rects), _));
        bench.query(task, SINGLY, rects, |rect| sum_of_ids!(tree.visit_rect(rect)));
    }
    bench.batch("box", || sum_of_ids!(tree.visit_boxes(&boxes), _));
    bench.query("box", SINGLY, &boxes, |aabb| sum_of_ids!(tree.visit_box(aabb)));
    bench.batch("radius", || sum_of_ids!(tree.visit_spheres(&spheres), _));
    bench.query("radius", SINGLY, &spheres, |sphere| sum_of_ids!(tree.visit_sphere(sphere)));
    let mut found = Vec::new();
    bench.query("nearest 8", OURS, points, |&point| {
        tree.k_nearest(point, NEIGHBOURS, &mut found);
        found.iter().map(|found| found.distance).sum()
    });
    bench.query("ray", OURS, &scene.rays, |ray| tree.first_hit(ray).map_or(0.0, |found| found.distance));
    bench.views(OURS, |view| sum_of_ids!(tree.visit_view(view)));
    bench.pairs(OURS, || {
        let mut pairs = 0;
        tree.visit_pairs(|_, _| {
            pairs += 1;
            Continue(())
        });
        pairs
    });
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let Arguments { layout, items, queries, speed, seed, peers } = Arguments::parse();
    ensure!(items >= NEIGHBOURS && queries > 0, "too few items or queries");
    let scene = Scene::new(layout, items, queries, speed, seed);
    let mut bench = Bench { scene: &scene, timings: Vec::new() };
    ours(&mut bench)?;
    for peer in peers {
        match peer.as_str() {
            "parry" => peers::parry(&mut bench),
            "obvhs" => peers::obvhs(&mut bench),
            "rstar" => peers::rstar(&mut bench),
            "geo-index" => peers::geo_index(&mut bench),
            "aabb-quadtree" => peers::aabb_quadtree(&mut bench),
            "none" => {}
            _ => anyhow::bail!("there is no peer called {peer}"),
        }
    }
    bench.print()
}
