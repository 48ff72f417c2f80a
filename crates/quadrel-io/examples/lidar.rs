//! One turn of a spinning lidar, 2 m above the surface at the middle of a mesh:
//! `cargo run --release --example lidar -- city.ply > scan.csv`

use std::error::Error;
use std::f64::consts::TAU;
use std::io::{BufWriter, Write};
use std::time::Instant;

use quadrel::Ray;
use quadrel::glam::DVec2;
use quadrel_io::import::model;

const BEAMS: u32 = 64;
const FIRINGS: u32 = 2048;
const RANGE_M: f64 = 200.0;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a mesh file")?;
    let city = model::open(path)?;
    let (tree, up) = (city.tree(), city.up);

    let place = up.ground(tree.bounds().centre());
    let sensor = up.lift(place, tree.height_at(place).ok_or("the mesh has a hole at its middle")? + 2.0);

    // In the order of firing: a batch is quickest when neighbouring rays follow each other.
    let ray = |shot: u32| {
        let heading = DVec2::from_angle(TAU * f64::from(shot / BEAMS) / f64::from(FIRINGS));
        let elevation_degrees = -25.0 + 40.0 * f64::from(shot % BEAMS) / f64::from(BEAMS - 1);
        let direction = up.lift(heading, elevation_degrees.to_radians().tan());
        Ray { max_distance: RANGE_M, ..Ray::new(sensor, direction) }
    };
    let rays: Vec<Ray> = (0..FIRINGS * BEAMS).map(ray).collect();
    let mut hits = vec![None; rays.len()];
    let start = Instant::now();
    tree.first_hits(&rays, &mut hits);
    eprintln!("{} returns of {} rays in {:.1?}", hits.iter().flatten().count(), rays.len(), start.elapsed());

    let mut out = BufWriter::new(std::io::stdout().lock());
    writeln!(out, "x,y,z,range,intensity")?;
    for (ray, hit) in rays.iter().zip(hits) {
        let Some(hit) = hit else { continue };
        // A matte surface returns light by the cosine of the angle of incidence.
        let (point, intensity) = (hit.point, hit.normal.dot(ray.direction).abs());
        writeln!(out, "{:.3},{:.3},{:.3},{:.3},{intensity:.3}", point.x, point.y, point.z, hit.distance)?;
    }
    Ok(out.flush()?)
}
