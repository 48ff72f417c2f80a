//! The static triangle quadtree beside Embree, parry, obvhs, rstar and geo-index, on one thread.

mod build;
mod classic;
mod cull;
mod queries;
mod scene;

use std::path::PathBuf;

use anyhow::Result;
use benchmarks::report::{heading, on_one_thread};
use benchmarks::scenes::HeightmapArgs;
use benchmarks::workloads::Site;
use clap::{Parser, ValueEnum};

use crate::scene::Scene;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    Build,
    Cull,
    Classic,
    Camera,
    Lidar,
    Scattered,
    Sight,
    Height,
    Nearest,
    Rect,
}

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    heightmap: HeightmapArgs,
    /// A city mesh, which is tiled to about two million triangles
    #[arg(long)]
    city: Option<PathBuf>,
    /// Leave out the terrain mesh
    #[arg(long, requires = "city")]
    no_terrain: bool,
    /// Time only quadrel, where a row can do without its peers
    #[arg(long)]
    no_peers: bool,
    /// The rows to run [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Row>,
}

fn run(name: &str, scene: &Scene, arguments: &Arguments) {
    heading(&format!("{name}: {} triangles", scene.mesh.triangles().len()));
    let rows = if arguments.only.is_empty() { Row::value_variants() } else { &arguments.only };
    let (with_peers, casters) =
        (!arguments.no_peers, std::cell::LazyCell::new(|| queries::Casters::new(scene)));
    let casters = || with_peers.then(|| &*casters);
    let site = Site {
        bounds: scene.tree.bounds(),
        up: scene.tree.up(),
        ground: &|place| scene.tree.height_at(place),
    };
    for row in rows {
        match row {
            Row::Build => build::run(scene, with_peers),
            Row::Cull => cull::run(scene),
            Row::Classic => cull::run_classic(scene, build::our_milliseconds(scene)),
            Row::Camera => queries::rays(scene, casters(), "camera rays", &site.camera_rays()),
            Row::Lidar => queries::rays(scene, casters(), "lidar rays", &site.lidar_rays()),
            Row::Scattered => {
                queries::rays(scene, casters(), "scattered rays", &site.scattered_rays(200_000))
            }
            Row::Sight => queries::sight(scene, casters(), &site.sight_lines(200_000)),
            Row::Height => queries::heights(scene, casters(), &site.plumb_lines(&site.places(300_000))),
            Row::Nearest => queries::nearest(scene, casters(), &site.points(30_000)),
            Row::Rect => queries::rectangles(scene, with_peers, &site.places(50_000)),
        }
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    on_one_thread(|| {
        if !arguments.no_terrain {
            let heightmap = arguments.heightmap.load(1001)?;
            run("Terrain as a mesh", &Scene::terrain(&heightmap)?, &arguments);
        }
        if let Some(path) = &arguments.city {
            run("City", &Scene::tiled(path, 2_000_000)?, &arguments);
        }
        Ok(())
    })
}
