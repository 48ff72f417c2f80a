//! The slopes of a mesh. They are measured in grid space, where its numbers are small and exact,
//! and only each vertex's normal is then turned into place.

use quadrel::glam::{DMat3, DVec2, DVec3, IVec2, Mat3A, Vec2, Vec3A, Vec3Swizzles};
use quadrel::terrain::GroundUnit;
use quadrel::terrain::detail::GridMesh;
use quadrel::{Frame, Rect};

use super::inner_lattice;

/// Across this distance the vertical turns by 0.2 degrees, less than a normal of two bytes can show.
const SQUARE_M: f64 = 20_000.0;
/// Towards a pole the cells of a grid in degrees have no width. They count as at least this share of
/// the width at its centre.
const NARROWEST_CELL: f64 = 0.25;

/// The most that a mesh's height changes over a sideways move.
#[derive(Clone, Copy)]
pub(super) struct Rise {
    /// Up to so many columns and rows.
    pub shift: DVec2,
    /// Twice the area up to which a triangle is one of the surface's own: one, or zero if that is unknown.
    exact_size: f32,
    /// In the triangles that may have a mesh error, and in those that have none.
    most: [f32; 2],
}

impl Rise {
    /// `has_pieces` if triangles were cut or split, so that a small one may still have an error.
    pub fn new(shift: DVec2, has_pieces: bool) -> Self {
        Self { shift, exact_size: if has_pieces { 0.0 } else { 1.0 }, most: [0.0; 2] }
    }

    /// In the unit of height, over all triangles.
    pub fn anywhere(&self) -> f64 {
        self.most[0].max(self.most[1]).into()
    }

    /// Over the triangles that may have a mesh error. Cliffs are seldom among them.
    pub fn where_inexact(&self) -> f64 {
        self.most[0].into()
    }

    /// Counts a triangle by its [`normal`].
    #[inline(always)]
    pub fn include(&mut self, normal: Vec3A, shift: Vec2) {
        let (most, scaled) =
            (&mut self.most[usize::from(normal.z <= self.exact_size)], normal.abs().xy().dot(shift));
        if scaled > *most * normal.z {
            std::hint::cold_path();
            *most = scaled / normal.z;
        }
    }

    /// Counts a triangle that may have a mesh error whatever its size.
    pub fn include_inexact(&mut self, normal: Vec3A) {
        self.most[0] = self.most[0].max(normal.abs().xy().dot(self.shift.as_vec2()) / normal.z);
    }
}

/// The sum of the [`normal`]s around each vertex. Also counts each triangle in `rise`.
pub(super) fn summed_normals(mesh: &GridMesh, rise: &mut Rise) -> Vec<Vec3A> {
    // A tile's border adds vertices.
    let mut sums = Vec::with_capacity(mesh.vertices.len() * 9 / 8);
    sums.resize(mesh.vertices.len(), Vec3A::ZERO);
    let (mut counted, shift) = (*rise, rise.shift.as_vec2());
    for &triangle in &mesh.triangles {
        let normal = normal(mesh, triangle);
        for vertex in triangle {
            sums[vertex as usize] += normal;
        }
        counted.include(normal, shift);
    }
    *rise = counted;
    sums
}

/// It points up, and its length is twice the area.
#[inline(always)]
pub(super) fn normal(mesh: &GridMesh, [a, b, c]: [u32; 3]) -> Vec3A {
    let corner = |vertex: u32| Vec3A::from(mesh.vertices[vertex as usize]);
    (corner(c) - corner(a)).cross(corner(b) - corner(a))
}

/// Turns normals from grid space to a space in metres. One matrix serves a square of the grid.
pub(super) struct Normals<'a> {
    frame: &'a Frame,
    place: &'a dyn Fn(DVec3) -> DVec3,
    squares_a_cell: f32,
    /// The last few squares. Vertices come in the order of a quadtree, so most are found here.
    recent: [(IVec2, Mat3A); 16],
}

impl<'a> Normals<'a> {
    pub fn new(frame: &'a Frame, place: &'a dyn Fn(DVec3) -> DVec3) -> Self {
        let squares_a_cell = (frame.cell_size_m().max_element() / SQUARE_M).log2().ceil().exp2() as f32;
        Self { frame, place, squares_a_cell, recent: [(IVec2::MIN, Mat3A::ZERO); 16] }
    }

    /// The result has no particular length.
    #[inline(always)]
    pub fn turn(&mut self, grid: Vec2, normal: Vec3A) -> Vec3A {
        let square = (grid * self.squares_a_cell).as_ivec2();
        let slot = (square.x & 3 | (square.y & 3) << 2) as usize;
        if self.recent[slot].0 != square {
            self.recent[slot] = (square, self.of_square(square));
        }
        self.recent[slot].1 * normal
    }

    #[cold]
    fn of_square(&self, square: IVec2) -> Mat3A {
        self.gradients((square.as_dvec2() + 0.5) / f64::from(self.squares_a_cell)).as_mat3().into()
    }

    /// The most columns and rows that a metre along the ground spans in a part of the grid.
    pub fn cells_a_metre(&self, area: Rect) -> DVec2 {
        let at = |grid| self.gradients(grid).to_cols_array_2d().map(|column| DVec3::from(column).length());
        let most = inner_lattice(area).map(|grid| DVec2::from_slice(&at(grid))).fold(DVec2::ZERO, DVec2::max);
        match self.frame.placement().ground_unit {
            GroundUnit::Degree => most.min((NARROWEST_CELL * self.frame.cell_size_m()).recip()),
            GroundUnit::Length { .. } => most,
        }
    }

    /// Those of the column, the row and the stored height.
    fn gradients(&self, grid: DVec2) -> DMat3 {
        const NEAR_CELLS: f64 = 1.0 / 64.0;
        let inside = self.frame.area().grown(-2.0 * NEAR_CELLS);
        let grid = grid.clamp(inside.min, inside.max).extend(0.0);
        let here = (self.place)(grid);
        let [x, y, z] = DVec3::AXES.map(|axis| ((self.place)(grid + axis * NEAR_CELLS) - here) / NEAR_CELLS);
        DMat3::from_cols(x, y, z).inverse().transpose()
    }
}
