//! Small edits to a mesh in grid space.

use foldhash::HashMap;
use quadrel::glam::{DVec3, Vec3};
use quadrel::terrain::detail::GridMesh;

/// The vertex halfway between two, which is added unless `middles` has it.
pub(super) fn middle(
    vertices: &mut Vec<[f32; 3]>,
    middles: &mut HashMap<[u32; 2], u32>,
    a: u32,
    b: u32,
) -> u32 {
    *middles.entry([a.min(b), a.max(b)]).or_insert_with(|| {
        vertices.push(Vec3::from(vertices[a as usize]).midpoint(vertices[b as usize].into()).into());
        vertices.len() as u32 - 1
    })
}

/// Cuts each triangle in four at the middles of its sides.
pub(super) fn quarter(mesh: &mut GridMesh) {
    let (GridMesh { vertices, triangles, .. }, mut middles) = (mesh, HashMap::default());
    let mut middle = |a: u32, b: u32| middle(vertices, &mut middles, a, b);
    let parts = |&[a, b, c]: &[u32; 3]| {
        let [ab, bc, ca] = [middle(a, b), middle(b, c), middle(c, a)];
        [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
    };
    *triangles = triangles.iter().flat_map(parts).collect();
}

/// A mesh's vertex in double precision.
#[inline]
pub(super) fn widened(vertex: [f32; 3]) -> DVec3 {
    Vec3::from(vertex).as_dvec3()
}

/// Keeps some triangles and only their vertices. Returns the number that each of those had.
pub(super) fn keep_triangles(mesh: &mut GridMesh, is_kept: impl Fn([usize; 3]) -> bool) -> Vec<u32> {
    let mut numbers = vec![0_u32; mesh.vertices.len()];
    mesh.triangles.retain(|&[a, b, c]| {
        let is_kept = is_kept([a as usize, b as usize, c as usize]);
        if is_kept {
            (numbers[a as usize], numbers[b as usize], numbers[c as usize]) = (1, 1, 1);
        }
        is_kept
    });
    let mut kept = Vec::with_capacity(numbers.len());
    for (vertex, number) in (0..).zip(&mut numbers).filter(|(_, is_used)| **is_used != 0) {
        *number = kept.len() as u32;
        kept.push(vertex);
    }
    mesh.triangles.as_flattened_mut().iter_mut().for_each(|vertex| *vertex = numbers[*vertex as usize]);
    mesh.vertices = kept.iter().map(|&vertex| mesh.vertices[vertex as usize]).collect();
    kept
}
