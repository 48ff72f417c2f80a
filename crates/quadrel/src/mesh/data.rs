//! A validated triangle mesh.

use glam::{DVec3, Vec3, Vec3A};

use crate::error::require;
use crate::memory::collect_large;
use crate::terrain::Heightmap;
use crate::{Aabb, Axis, Error, Result, Triangle};

/// Products of two coordinate differences must stay finite in `f32`.
const MAX_COORDINATE: f32 = 1e15;

/// Triangles over shared vertices, held as `f32` offsets from an `f64` origin.
///
/// It has at least one triangle, every index is in range and every vertex is finite. A triangle's
/// id is its position in [`triangles`](Self::triangles).
#[derive(Clone, Debug, PartialEq)]
pub struct Mesh {
    origin: DVec3,
    positions: Vec<[f32; 3]>,
    triangles: Vec<[u32; 3]>,
    /// Of the vertices that triangles use, relative to the origin.
    pub(super) local_bounds: Aabb,
}

impl Mesh {
    /// The most triangles that a mesh may have.
    pub const MAX_TRIANGLES: usize = 1 << 29;

    /// A mesh from single-precision vertices, kept as they are.
    pub fn new(positions: Vec<[f32; 3]>, triangles: Vec<[u32; 3]>) -> Result<Self> {
        Self::with_origin(DVec3::ZERO, positions, triangles)
    }

    /// A mesh from double-precision vertices, however far from zero. They are rounded to `f32`
    /// around a round number amid most of them, so each moves by at most 2^-24 of the mesh's size,
    /// and a stray part far away does not spoil the rest.
    pub fn from_f64(positions: &[[f64; 3]], triangles: Vec<[u32; 3]>) -> Result<Self> {
        if let Some(vertex) = positions.iter().position(|p| !DVec3::from(*p).is_finite()) {
            return Err(Error::BadVertex { vertex });
        }
        let used = used_vertices(positions.len(), &triangles)?;
        let corners = || positions.iter().zip(&used).filter(|(_, used)| **used).map(|(&p, _)| DVec3::from(p));
        let sample = triangles.iter().step_by(triangles.len() / 1000 + 1).flatten();
        let most = bulk(sample.map(|&index| positions[index as usize].into()).collect());
        let all = Aabb::around(corners());
        let has_strays = !most.is_empty() && all.size().max_element() > 64.0 * most.size().max_element();
        // Around the middle of all, vertices that fit `f32` stay exact.
        let must_round = || corners().any(|corner| corner != corner.as_vec3().as_dvec3());
        let origin = origin_for(if has_strays && must_round() { &most } else { &all });
        let local = positions.iter().map(|&p| (DVec3::from(p) - origin).as_vec3().into());
        Self::with_origin(origin, collect_large(local), triangles)
    }

    /// A mesh whose vertices are `origin + positions[i]`.
    pub fn with_origin(origin: DVec3, positions: Vec<[f32; 3]>, triangles: Vec<[u32; 3]>) -> Result<Self> {
        if triangles.is_empty() {
            return Err(Error::EmptyMesh);
        }
        require!(
            triangles.len() <= Self::MAX_TRIANGLES,
            "the mesh has {} triangles; the limit is {}",
            triangles.len(),
            Self::MAX_TRIANGLES
        );
        require!(origin.is_finite(), "the mesh's origin is not finite");
        let in_range = |p: &[f32; 3]| Vec3::from(*p).abs().cmple(Vec3::splat(MAX_COORDINATE)).all();
        if let Some(vertex) = positions.iter().position(|p| !in_range(p)) {
            return Err(Error::BadVertex { vertex });
        }
        let used = used_vertices(positions.len(), &triangles)?;
        let (mut min, mut max) = (Vec3A::INFINITY, Vec3A::NEG_INFINITY);
        for (&position, _) in positions.iter().zip(used).filter(|(_, used)| *used) {
            (min, max) = (min.min(position.into()), max.max(position.into()));
        }
        let local_bounds = Aabb { min: min.as_dvec3(), max: max.as_dvec3() };
        Ok(Self { origin, positions, triangles, local_bounds })
    }

    /// The plain grid mesh of a heightmap, z-up in scene space.
    ///
    /// With `(i, j)` for row and column, each cell gives `(i,j) (i+1,j+1) (i+1,j)` and then
    /// `(i,j+1) (i+1,j+1) (i,j)`, row by row. Triangles with a corner in a hole are left out.
    pub fn from_heightmap(heightmap: &Heightmap) -> Result<Self> {
        let (frame, heights) = (heightmap.frame(), heightmap.heights());
        let (columns, rows) = (frame.columns(), frame.rows());
        require!(
            heights.len() <= Self::MAX_TRIANGLES / 2,
            "{columns} x {rows} samples are too many for a mesh, which holds at most {} triangles",
            Self::MAX_TRIANGLES
        );
        let place = |column: u32, row: u32, height: f32| {
            frame.grid_to_scene(DVec3::new(column.into(), row.into(), height.into()))
        };
        let origin = origin_for(&Aabb::new(place(0, 0, 0.0), place(columns - 1, rows - 1, 0.0)));
        let mut positions = Vec::with_capacity(heights.len());
        for (row, samples) in (0..).zip(heights.chunks_exact(columns as usize)) {
            positions.extend((0..).zip(samples).map(|(column, &height)| {
                let height = if height.is_nan() { 0.0 } else { height };
                (place(column, row, height) - origin).as_vec3().to_array()
            }));
        }
        let mut triangles = Vec::with_capacity(2 * heights.len());
        for row in 0..rows - 1 {
            for at in row * columns..(row + 1) * columns - 1 {
                let below = at + columns;
                let halves = [[at, below + 1, below], [at + 1, below + 1, at]];
                let whole = |half: &[u32; 3]| half.iter().all(|&i| !heights[i as usize].is_nan());
                triangles.extend(halves.into_iter().filter(whole));
            }
        }
        Self::with_origin(origin, positions, triangles)
    }

    /// The point that [`positions`](Self::positions) are measured from.
    pub fn origin(&self) -> DVec3 {
        self.origin
    }

    /// The vertices, relative to the origin.
    pub fn positions(&self) -> &[[f32; 3]] {
        &self.positions
    }

    /// The three vertex indices of each triangle.
    pub fn triangles(&self) -> &[[u32; 3]] {
        &self.triangles
    }

    /// The corners of a triangle. Panics if there is no such id.
    #[inline]
    pub fn triangle(&self, id: u64) -> Triangle {
        Triangle(
            self.triangles[id as usize]
                .map(|i| self.origin + Vec3::from(self.positions[i as usize]).as_dvec3()),
        )
    }

    /// The bounds of the triangles.
    pub fn bounds(&self) -> Aabb {
        self.local_bounds.translated(self.origin)
    }

    /// The sum of the triangles' areas.
    pub fn area(&self) -> f64 {
        (0..self.triangles.len() as u64).map(|id| self.triangle(id).area()).sum()
    }

    /// The axis along which the mesh is thinnest; z, then y, wins a tie.
    pub fn thinnest_axis(&self) -> Axis {
        let size = self.local_bounds.size();
        let thinner =
            |best: Axis, axis: Axis| if size[axis.index()] < size[best.index()] { axis } else { best };
        [Axis::Y, Axis::X].into_iter().fold(Axis::Z, thinner)
    }
}

/// Whether a triangle uses each vertex; an error if one names a vertex that is not there.
fn used_vertices(vertices: usize, triangles: &[[u32; 3]]) -> Result<Vec<bool>> {
    let mut used = vec![false; vertices];
    for (at, &index) in triangles.as_flattened().iter().enumerate() {
        let Some(flag) = used.get_mut(index as usize) else {
            return Err(Error::IndexOutOfRange { triangle: at / 3, index, vertices });
        };
        *flag = true;
    }
    Ok(used)
}

/// The bounds of some points, without the outer tenth on each side.
fn bulk(mut points: Vec<DVec3>) -> Aabb {
    let (mut bounds, tenth) = (Aabb::EMPTY, points.len() / 10);
    for axis in 0..3 {
        points.sort_unstable_by(|a, b| a[axis].total_cmp(&b[axis]));
        if let [low, .., high] = points[tenth..points.len() - tenth] {
            (bounds.min[axis], bounds.max[axis]) = (low[axis], high[axis]);
        }
    }
    bounds
}

/// A round point near the middle of `bounds`. No coordinate is farther from it than from zero, so
/// one that is exact in `f32` stays exact.
fn origin_for(bounds: &Aabb) -> DVec3 {
    let size = bounds.size();
    let step = size.max(DVec3::splat(size.max_element() / 1024.0)).map(|side| side.log2().floor().exp2());
    let limit = 2.0 * bounds.min.max(-bounds.max).max(DVec3::ZERO);
    let origin = (bounds.centre().min(limit).max(-limit) / step).trunc() * step;
    DVec3::select(origin.is_finite_mask(), origin, if bounds.is_empty() { DVec3::ZERO } else { bounds.min })
}
