//! Selection at 1920 x 1080 and one pixel of error.

use std::f64::consts::TAU;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use benchmarks::report::{best_of, compare, heading};
use quadrel::glam::DVec2;
use quadrel::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
use quadrel::{Axis, Camera, Heightmap, Lens, Terrain};

use crate::cdlod::Patch;

/// A name, the height above the ground as a share of the terrain's side, and the pitch in degrees.
const VIEWS: [(&str, f64, f64); 2] = [("low", 1.0 / 1024.0, -5.0), ("high", 1.0 / 16.0, -35.0)];
/// A fiftieth of a frame at 60 Hz.
const TARGET_US: f64 = 1e6 / 60.0 / 50.0;

/// A camera on a circle around the middle of the terrain, looking along it.
fn camera(terrain: &Terrain, turns: f64, (_, height, pitch): (&str, f64, f64)) -> Result<Camera> {
    let (bounds, outward) = (terrain.bounds(), DVec2::from_angle(turns * TAU));
    let place = bounds.centre().truncate() + outward * bounds.size().truncate() / 8.0;
    let ground = terrain.height_at(place)?.unwrap_or(bounds.max.z);
    let eye = place.extend(ground + height * bounds.size().x);
    let ahead = outward.perp().extend(pitch.to_radians().tan());
    Ok(Camera::new(eye, eye + ahead, Axis::Z, Lens::Perspective { fov_degrees: 60.0 }, [1920, 1080])?)
}

fn streamer(terrain: &Arc<Terrain>) -> quadrel::Result<Streamer> {
    Streamer::new(terrain.clone(), &StreamOptions { memory_bytes: 2 << 30, ..Default::default() })
}

pub fn triangles(map: &Heightmap) -> Result<()> {
    let (terrain, rings) = (Arc::new(Terrain::build(map)?), Patch::root(map));
    let mut streamer = streamer(&terrain)?;
    heading(&format!(
        "Triangles drawn of {0} x {0} samples, with our skirts; mean of 8 views",
        map.frame().columns()
    ));
    for view in VIEWS {
        let (mut ours, mut theirs) = (0, 0);
        for eighth in 0..8 {
            let (camera, mut selection) =
                (camera(&terrain, f64::from(eighth) / 8.0, view)?, Selection::default());
            streamer.finish(&[camera], &SelectOptions::default(), &mut selection)?;
            (ours, theirs) = (ours + selection.triangles(), theirs + rings.triangles(&camera));
        }
        compare(&format!("{} camera", view.0), "k", ours as f64 / 8e3, &[("CDLOD", theirs as f64 / 8e3)]);
    }
    Ok(())
}

pub fn select(map: Heightmap) -> Result<()> {
    const FRAMES: usize = 200;
    let terrain = Arc::new(Terrain::build(&map)?);
    drop(map);
    heading(&format!(
        "Selection over {0} x {0} samples, in a flight of {FRAMES} frames",
        terrain.frame().columns()
    ));
    let (mut streamer, options) = (streamer(&terrain)?, SelectOptions::default());
    for view in VIEWS {
        let mut selection = Selection::default();
        let (mut selecting, mut updating, mut loading) = (Vec::new(), Vec::new(), Vec::new());
        for frame in 0..FRAMES {
            let cameras = [camera(&terrain, frame as f64 / 4000.0, view)?];
            let start = Instant::now();
            streamer.update(&cameras, &options, &mut selection)?;
            updating.push(start.elapsed().as_secs_f64() * 1e6);
            streamer.finish(&cameras, &options, &mut selection)?;
            loading.push(start.elapsed().as_secs_f64() * 1e3);
            selecting.push(best_of(1, || streamer.select(&cameras, &options, &mut selection)) * 1e6);
        }
        let name = view.0;
        for (task, mut times) in [("select", selecting), ("update", updating)] {
            times.sort_by(f64::total_cmp);
            for (rank, at) in [("median", FRAMES / 2), ("99%", FRAMES * 99 / 100)] {
                compare(
                    &format!("{name}: {task}, {rank}"),
                    "us",
                    times[at],
                    &[("a fiftieth of a frame", TARGET_US)],
                );
            }
        }
        compare(&format!("{name}: first full picture"), "ms", loading[0], &[]);
        compare(&format!("{name}: nodes drawn"), "", selection.draws().len() as f64, &[]);
        compare(&format!("{name}: triangles drawn"), "k", selection.triangles() as f64 / 1e3, &[]);
    }
    Ok(())
}
