//! Our side of each row.

use std::path::Path;
use std::sync::{Arc, mpsc};

use anyhow::{Result, ensure};
use benchmarks::scenes::mirrored;
use fastrand::Rng;
use quadrel::glam::{DVec2, DVec3};
use quadrel::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
use quadrel::terrain::{HeightSource, Placement, Window};
use quadrel::{Axis, Camera, Frame, Heightmap, Lens, Ray, Terrain};
use quadrel_io::import::heightmap::{self, ReadOptions};
use quadrel_io::qdl::{self, BuildOptions, TerrainFile};

pub const WORLD: &str = "world.qdl";
const PATTERN: &str = "pattern.qdl";
/// The side of the square in the middle that the rays stay in, in cells.
pub const RAY_AREA: u32 = 4000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Job {
    Nothing,
    Build,
    BuildFromFile,
    FirstView,
    Overview,
    LowView,
    Heights,
    Rays,
}

impl Job {
    pub fn run(self, folder: &Path, side: u32, memory_bytes: u64) -> Result<()> {
        let world = folder.join(WORLD);
        let memory_bytes = memory_bytes as usize;
        // The same shares as the command gives.
        let cache_bytes = memory_bytes / 4;
        let options = BuildOptions { memory_bytes: memory_bytes - cache_bytes, ..BuildOptions::default() };
        let open = || TerrainFile::open(&world)?.terrain(memory_bytes);
        match self {
            Self::Nothing => {}
            Self::Build => _ = qdl::build(&Mirrored::open(folder, side)?, &world, &options)?,
            Self::BuildFromFile => {
                let reading = ReadOptions { cache_bytes, ..ReadOptions::default() };
                qdl::build(&heightmap::open(&[folder.join("source.tif")], &reading)?, &world, &options)?;
            }
            Self::FirstView | Self::Overview | Self::LowView => self.view(open()?, memory_bytes)?,
            Self::Heights => heights(&open()?)?,
            Self::Rays => rays(&open()?)?,
        }
        Ok(())
    }

    /// Loads all that a renderer would draw, or for the first view until there is anything to draw.
    fn view(self, terrain: Terrain, memory_bytes: usize) -> Result<()> {
        let (bounds, cell) = (terrain.bounds(), terrain.frame().cell_size_m().x);
        let middle = bounds.min.midpoint(bounds.max).with_z(bounds.max.z);
        let (eye, target) = match self {
            Self::LowView => {
                (middle + DVec3::Z * 300.0 * cell, middle + DVec3::new(700.0, 800.0, 0.0) * cell)
            }
            _ => (middle + DVec3::new(0.0, -0.01, 0.87) * bounds.size().x, middle),
        };
        let cameras =
            [Camera::new(eye, target, Axis::Z, Lens::Perspective { fov_degrees: 60.0 }, [1920, 1080])?];
        let (loaded, loads) = mpsc::channel();
        let wake = Arc::new(move || _ = loaded.send(()));
        let options = StreamOptions {
            memory_bytes: memory_bytes * 3 / 4,
            wake: Some(wake),
            ..StreamOptions::default()
        };
        let (mut streamer, mut selection) =
            (Streamer::new(Arc::new(terrain), &options)?, Selection::default());
        if let Self::FirstView = self {
            while streamer.update(&cameras, &SelectOptions::default(), &mut selection)?.loading > 0
                && selection.draws().is_empty()
            {
                loads.recv()?;
            }
        } else {
            streamer.finish(&cameras, &SelectOptions::default(), &mut selection)?;
            if selection.pixel_error() > 1.0 {
                eprintln!(
                    "the next view reaches only {:.2} pixels of error in this budget",
                    selection.pixel_error()
                );
            }
        }
        ensure!(!selection.draws().is_empty(), "nothing is in view");
        Ok(())
    }
}

/// The columns and rows of scattered samples.
pub fn places(side: u32) -> impl Iterator<Item = [u32; 2]> {
    let mut rng = Rng::with_seed(1);
    (0..2000).map(move |_| [rng.u32(..side), rng.u32(..side)])
}

fn heights(terrain: &Terrain) -> Result<()> {
    let frame = terrain.frame();
    let place =
        |[column, row]: [u32; 2]| frame.grid_to_scene(DVec3::new(column.into(), row.into(), 0.0)).truncate();
    let places = Vec::from_iter(places(frame.columns()).map(place));
    let mut heights = vec![None; places.len()];
    terrain.heights_at(&places, &mut heights)?;
    ensure!(heights.iter().any(Option::is_some), "no height was found");
    Ok(())
}

/// From above the highest ground to below the lowest, between any two places of the area.
fn rays(terrain: &Terrain) -> Result<()> {
    let (bounds, mut rng) = (terrain.bounds(), Rng::with_seed(2));
    let width = f64::from(RAY_AREA) * terrain.frame().cell_size_m().x;
    let mut place =
        || bounds.min.midpoint(bounds.max).truncate() + (DVec2::new(rng.f64(), rng.f64()) - 0.5) * width;
    let ray = |_| {
        let origin = place().extend(bounds.max.z + 1.0);
        Ray::new(origin, place().extend(bounds.min.z) - origin)
    };
    let rays = Vec::from_iter((0..200_000).map(ray));
    let mut hits = vec![None; rays.len()];
    terrain.first_hits(&rays, &mut hits)?;
    ensure!(hits.iter().any(Option::is_some), "no ray hit");
    Ok(())
}

/// Keeps the ground for the jobs; the generated one in whole centimetres, as surveys come.
pub fn save_pattern(ground: &Heightmap, is_generated: bool, folder: &Path) -> Result<()> {
    let survey = |&height: &f32| {
        if is_generated { ((f64::from(height) * 100.0).round() / 100.0) as f32 } else { height }
    };
    let ground = Heightmap::new(ground.frame().clone(), ground.heights().iter().map(survey).collect())?;
    qdl::build(&ground, folder.join(PATTERN), &BuildOptions::default())?;
    Ok(())
}

/// The ground, folded out to any size as it is read.
pub struct Mirrored {
    pattern: Heightmap,
    frame: Frame,
}

impl Mirrored {
    pub fn open(folder: &Path, side: u32) -> Result<Self> {
        let pattern = Heightmap::read_from(&TerrainFile::open(folder.join(PATTERN))?.heights())?;
        let frame = Frame::new(side, side, Placement::local(pattern.frame().cell_size_m(), side))?;
        Ok(Self { pattern, frame })
    }
}

impl HeightSource for Mirrored {
    fn frame(&self) -> &Frame {
        &self.frame
    }

    fn read(&self, window: Window, heights: &mut [f32]) -> quadrel::Result<()> {
        let side = self.pattern.frame().columns();
        let columns =
            Vec::from_iter((window.column..).take(window.columns as usize).map(|at| mirrored(at, side)));
        for (row, heights) in (window.row..).zip(heights.chunks_exact_mut(columns.len())) {
            let line = &self.pattern.heights()[mirrored(row, side) * side as usize..];
            heights.iter_mut().zip(&columns).for_each(|(height, &column)| *height = line[column]);
        }
        Ok(())
    }
}
