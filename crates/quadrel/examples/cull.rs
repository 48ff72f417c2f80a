//! Vertices and indices in, draw ranges out.

use quadrel::glam::dvec3;
use quadrel::{Axis, Camera, DrawList, Lens, Mesh, MeshTree};

fn main() -> quadrel::Result<()> {
    let vertices = (0..256 * 256).map(|i| [(i % 256) as f32, (i / 256) as f32, (i % 7) as f32]).collect();
    let cells = (0..255 * 256).filter(|i| i % 256 < 255);
    let indices = cells.flat_map(|i| [[i, i + 1, i + 257], [i, i + 257, i + 256]]).collect();
    let mesh = Mesh::new(vertices, indices)?;
    let tree = MeshTree::build(&mesh, Axis::Z);

    // Upload this once. `order` holds triangle ids, so your own materials still apply.
    let index_buffer: Vec<[u32; 3]> = tree.order().iter().map(|&id| mesh.triangles()[id as usize]).collect();

    // Each frame. With a matrix of your own, use `View::from_view_projection`.
    let lens = Lens::Perspective { fov_degrees: 60.0 };
    let camera =
        Camera::new(dvec3(128.0, 128.0, 30.0), dvec3(200.0, 160.0, 0.0), Axis::Z, lens, [1280, 720])?;
    let mut list = DrawList::new();
    tree.cull(&camera.view(), &mut list);
    println!("draw {} of {} triangles: {:?}", list.triangles(), index_buffer.len(), list.ranges());
    Ok(())
}
