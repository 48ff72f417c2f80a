//! Terrain queries beside Embree and parry, on one thread.

mod peers;

use anyhow::Result;
use benchmarks::report::{best_of, compare, heading, on_one_thread};
use benchmarks::scenes::HeightmapArgs;
use benchmarks::workloads::Site;
use clap::{Parser, ValueEnum};
use peers::{Peer, PeerName};
use quadrel::terrain::Sight;
use quadrel::{Axis, Ray, Terrain};

/// Questions in each scattered workload.
const SCATTERED: usize = 1 << 19;
/// Questions in one call. Answers are used while they are in the cache, as a renderer uses them.
const BATCH: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Row {
    Build,
    Camera,
    Lidar,
    Scattered,
    Sight,
    Height,
    Nearest,
}

/// Times terrain queries beside Embree (with the `embree` feature) and parry, on one thread.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    ground: HeightmapArgs,
    /// Samples a side
    #[arg(long, default_value_t = 4097)]
    side: u16,
    /// The rows to run [default: all]
    #[arg(long, value_delimiter = ',')]
    rows: Option<Vec<Row>>,
    /// The peers to run, perhaps none [default: all]
    #[arg(long, value_delimiter = ',', num_args = 0..)]
    peers: Option<Vec<PeerName>>,
    /// Also time one call for each question
    #[arg(long)]
    single: bool,
    /// How many steps below the processor's best instruction set to run
    #[arg(long, default_value_t = 0)]
    simd_step: usize,
    /// Each figure is the best of this many runs
    #[arg(long, default_value_t = 3)]
    runs: usize,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let map = options.ground.load(options.side.into())?;
    on_one_thread(|| {
        let levels = quadrel::simd::levels();
        let level = levels[options.simd_step.min(levels.len() - 1)];
        let terrain = Terrain::build(&map)?.with_simd(level);
        let names = options.peers.as_deref().unwrap_or(PeerName::value_variants());
        let peers = names.iter().map(|name| Peer::new(*name, &map, &terrain)).collect::<Result<_>>()?;
        let bench = Bench { terrain, peers, options: &options };
        heading(&format!("Terrain of {0} x {0} samples, one thread, {level:?}", options.side));
        for row in options.rows.as_deref().unwrap_or(Row::value_variants()) {
            match row {
                Row::Build => bench.build(|| Terrain::build(&map)),
                _ => bench.query(*row)?,
            }
        }
        Ok(())
    })
}

struct Bench<'a> {
    terrain: Terrain,
    peers: Vec<Peer>,
    options: &'a Options,
}

impl Bench<'_> {
    fn build<T>(&self, build: impl FnMut() -> T) {
        let samples = f64::from(self.options.side).powi(2);
        let trees = self.peers.iter().filter_map(|peer| Some((peer.name, peer.tree?)));
        let (times, sizes): (Vec<_>, Vec<_>) = trees
            .map(|(name, (seconds, bytes))| ((name, seconds * 1e3), (name, bytes as f64 / samples)))
            .unzip();
        compare("build", "ms", best_of(self.options.runs, build) * 1e3, &times);
        compare("index, beyond the heights", "B", self.terrain.memory().bytes as f64 / samples - 4.0, &sizes);
    }

    fn query(&self, row: Row) -> Result<()> {
        let terrain = &self.terrain;
        let ground = |place| terrain.height_at(place).ok().flatten();
        let site = Site { bounds: terrain.bounds(), up: Axis::Z, ground: &ground };
        match row {
            Row::Camera => self.rays("camera rays", &site.camera_rays()),
            Row::Lidar => self.rays("lidar rays", &site.lidar_rays()),
            Row::Scattered => self.rays("scattered rays", &site.scattered_rays(SCATTERED)),
            Row::Sight => {
                let lines = site.sight_lines(SCATTERED);
                let ours = self.time(
                    &lines,
                    |lines, visible| terrain.are_visible(lines, Sight::Flat, visible),
                    |[from, to]| terrain.is_visible(*from, *to, Sight::Flat),
                )?;
                let rays: Vec<_> = lines.iter().map(|[from, to]| Ray::between(*from, *to)).collect();
                self.report("sight lines", ours, &rays, true, |_, visible, distance| {
                    *visible == distance.is_none()
                });
                Ok(())
            }
            Row::Height => {
                let places = site.places(SCATTERED);
                let ours =
                    self.time(&places, |a, b| terrain.heights_at(a, b), |place| terrain.height_at(*place))?;
                self.report("heights", ours, &site.plumb_lines(&places), false, |ray, height, distance| {
                    self.agree(height.map(|height| ray.origin.z - height), distance)
                });
                Ok(())
            }
            _ => {
                let points = site.points(SCATTERED / 64);
                let ours =
                    self.time(&points, |a, b| terrain.nearest_points(a, b), |point| terrain.nearest(*point))?;
                compare("nearest points", "ns", ours.batched_ns, &[]);
                Ok(())
            }
        }
    }

    fn rays(&self, task: &str, rays: &[Ray]) -> Result<()> {
        let ours =
            self.time(rays, |a, b| self.terrain.first_hits(a, b), |ray| self.terrain.first_hit(ray))?;
        self.report(task, ours, rays, false, |_, hit, distance| {
            self.agree(hit.map(|hit| hit.distance), distance)
        });
        Ok(())
    }

    /// Whether two distances are the same to a tenth of a cell.
    fn agree(&self, ours: Option<f64>, theirs: Option<f64>) -> bool {
        let tolerance = self.terrain.frame().cell_size_m().x / 10.0;
        ours.zip(theirs).map_or(ours == theirs, |(ours, theirs)| (ours - theirs).abs() <= tolerance)
    }

    fn time<Q, A: Clone + Default>(
        &self,
        questions: &[Q],
        batch: impl Fn(&[Q], &mut [A]) -> quadrel::Result<()>,
        single: impl Fn(&Q) -> quadrel::Result<A>,
    ) -> Result<Timing<A>> {
        let mut answers = vec![A::default(); questions.len()];
        batch(questions, &mut answers)?;
        let mut scratch = vec![A::default(); BATCH];
        let each_ns = |seconds: f64| seconds * 1e9 / questions.len() as f64;
        let batched_ns = each_ns(best_of(self.options.runs, || {
            questions
                .chunks(BATCH)
                .try_for_each(|questions| batch(questions, &mut scratch[..questions.len()]))
        }));
        let singly = || questions.iter().for_each(|question| drop(std::hint::black_box(single(question))));
        Ok(Timing {
            answers,
            batched_ns,
            single_ns: self.options.single.then(|| each_ns(best_of(1, singly))),
        })
    }

    /// Times the peers on the rays that ask the same, and says how many of their answers are ours.
    fn report<A>(
        &self,
        task: &str,
        ours: Timing<A>,
        rays: &[Ray],
        any_hit: bool,
        agree: impl Fn(&Ray, &A, Option<f64>) -> bool,
    ) {
        let run = |peer: &Peer| {
            let run = peer.trace(rays, any_hit, self.options.runs);
            let same =
                run.answers.iter().filter(|(k, distance)| agree(&rays[*k], &ours.answers[*k], *distance));
            let percent = 100.0 * same.count() as f64 / run.answers.len() as f64;
            (
                format!("{}{}; {percent:.3}% agree", peer.name, run.way),
                run.seconds * 1e9 / run.answers.len() as f64,
            )
        };
        let runs: Vec<_> = self.peers.iter().map(run).collect();
        let peers: Vec<_> = runs.iter().map(|(name, cost)| (name.as_str(), *cost)).collect();
        compare(task, "ns", ours.batched_ns, &peers);
        if let Some(single_ns) = ours.single_ns {
            compare("  one call each", "ns", single_ns, &[]);
        }
    }
}

struct Timing<A> {
    answers: Vec<A>,
    batched_ns: f64,
    single_ns: Option<f64>,
}
