//! The two meshes, of about two million triangles each.

use std::path::Path;

use anyhow::Result;
use quadrel::glam::{DVec2, Vec3};
use quadrel::{Axis, Heightmap, Mesh, MeshTree};

pub struct Scene {
    pub mesh: Mesh,
    pub tree: MeshTree,
}

impl Scene {
    /// A heightmap's grid mesh with its triangles shuffled, so that their order helps no builder.
    pub fn terrain(heightmap: &Heightmap) -> Result<Self> {
        let grid = Mesh::from_heightmap(heightmap)?;
        let mut triangles = grid.triangles().to_vec();
        fastrand::Rng::with_seed(1).shuffle(&mut triangles);
        Self::new(Mesh::new(grid.positions().to_vec(), triangles)?, Axis::Z)
    }

    /// A mesh file, repeated side by side until it has about that many triangles.
    pub fn tiled(path: &Path, triangles: usize) -> Result<Self> {
        let tile = quadrel_io::import::model::open(path)?.mesh;
        let (up, vertices) = (tile.thinnest_axis(), tile.positions().len() as u32);
        let side = (triangles as f64 / tile.triangles().len() as f64).sqrt().round().max(1.0) as u32;
        let (mut positions, mut triangles) = (Vec::new(), Vec::new());
        for copy in 0..side * side {
            let place =
                DVec2::new((copy % side).into(), (copy / side).into()) * tile.bounds().ground(up).size();
            let shift = up.lift(place, 0.0).as_vec3();
            positions
                .extend(tile.positions().iter().map(|&position| (Vec3::from(position) + shift).to_array()));
            triangles
                .extend(tile.triangles().iter().map(|corners| corners.map(|index| index + copy * vertices)));
        }
        Self::new(Mesh::new(positions, triangles)?, up)
    }

    fn new(mesh: Mesh, up: Axis) -> Result<Self> {
        Ok(Self { tree: MeshTree::build(&mesh, up), mesh })
    }

    pub fn ground_height(&self, place: DVec2) -> f64 {
        self.tree.height_at(place).unwrap_or(self.tree.bounds().min[self.tree.up().index()])
    }

    /// The corners of each triangle, for peers that take no indices.
    pub fn corners(&self) -> impl Iterator<Item = [[f32; 3]; 3]> {
        self.mesh.triangles().iter().map(|corners| corners.map(|index| self.mesh.positions()[index as usize]))
    }
}
