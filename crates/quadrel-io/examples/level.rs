//! What a game asks of its level: what to draw, where the floor is, what a shot hits and who is seen.
//! `cargo run --release --example level -- level.glb`

use std::error::Error;

use quadrel::glam::DVec2;
use quadrel::{Camera, DrawList, Lens, Ray};
use quadrel_io::import::model;

const EYE_HEIGHT: f64 = 1.7;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a mesh file")?;
    let level = model::open(path)?;
    let (tree, up) = (level.tree(), level.up);

    // Upload these once. The positions count from `level.mesh.origin()`, so that `f32` holds them.
    let vertices = level.mesh.positions();
    let indices: Vec<[u32; 3]> = tree.order().iter().map(|&id| level.mesh.triangles()[id as usize]).collect();
    println!("upload {} vertices and {} triangles", vertices.len(), indices.len());

    // `height_at` would give the roof. The floor is what a ray from the player meets on its way down.
    let centre = tree.bounds().centre();
    let below = tree.first_hit(&Ray::new(centre, -up.unit()));
    let floor = below.or_else(|| tree.nearest(centre)).ok_or("the level is empty")?.point;
    let eye = floor + up.unit() * EYE_HEIGHT;
    println!("the player stands at {floor:.2}");

    // Each frame. The list is reused, so nothing allocates.
    let mut list = DrawList::new();
    for degrees in [0.0_f64, 90.0, 180.0, 270.0] {
        let ahead = up.lift(DVec2::from_angle(degrees.to_radians()), 0.0);
        let camera =
            Camera::new(eye, eye + ahead, up, Lens::Perspective { fov_degrees: 60.0 }, [1920, 1080])?;
        tree.cull(&camera.view(), &mut list);
        println!("facing {degrees}: draw {} triangles in {} ranges", list.triangles(), list.ranges().len());

        if let Some(hit) = tree.first_hit(&Ray::new(eye, ahead)) {
            println!("  a shot hits triangle {} after {:.2}", hit.triangle, hit.distance);
        }
        println!("  a guard 20 ahead is in sight: {}", tree.is_visible(eye, eye + 20.0 * ahead));
    }
    Ok(())
}
