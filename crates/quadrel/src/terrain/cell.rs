//! The two triangles of a cell: the one definition of the surface that all queries share.

use glam::{DVec2, DVec3, UVec2};

use super::mapping::Mapping;
use super::tree::HeightRange;
use crate::{Hit, Triangle};

/// Four samples. Within a cell, `u` runs east and `v` south, from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub place: UVec2,
    /// North-west, north-east, south-west, south-east.
    pub corners: [f32; 4],
}

impl Cell {
    #[inline(always)]
    pub fn range(&self) -> HeightRange {
        self.corners.into_iter().fold(HeightRange::VOID, HeightRange::with)
    }

    /// The eastern or the western triangle, whether or not it exists.
    #[inline(always)]
    pub fn half(&self, east: bool) -> Facet {
        let apex = Facet::corner(self.place, east) as usize;
        Facet::new(self.place, east, [self.corners[apex], self.corners[apex ^ 1], self.corners[apex ^ 2]])
    }

    /// The triangles that exist, west before east.
    #[inline(always)]
    pub fn facets(&self) -> impl Iterator<Item = Facet> {
        [self.half(false), self.half(true)].into_iter().filter(Facet::exists)
    }
}

/// A triangle in grid space, seen from its right-angled corner. A place on it is given by *legs*:
/// its distances from that corner along the row and along the column, which add up to at most one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Facet {
    cell: UVec2,
    /// The right-angled corner's position in [`Cell::corners`].
    corner: u32,
    /// At that corner.
    height: f64,
    /// How much higher the end of each leg is.
    pub rise: DVec2,
}

impl Facet {
    /// From the heights of the right-angled corner, and of its neighbours along the row and along
    /// the column.
    #[inline(always)]
    pub fn new(cell: UVec2, east: bool, [apex, across, down]: [f32; 3]) -> Self {
        let (height, ends) = (f64::from(apex), DVec2::new(across.into(), down.into()));
        Self { cell, corner: Self::corner(cell, east), height, rise: ends - height }
    }

    /// The position in [`Cell::corners`] of the right angle of a cell's eastern or western half.
    #[inline(always)]
    pub fn corner(cell: UVec2, east: bool) -> u32 {
        u32::from(east) + 2 * (!(cell.x ^ cell.y ^ u32::from(east)) & 1)
    }

    #[inline(always)]
    pub fn exists(&self) -> bool {
        !self.rise.is_nan()
    }

    #[inline(always)]
    pub fn id(&self, grid: &Mapping) -> u64 {
        let cell = u64::from(self.cell.y) * u64::from(grid.cells.last.x + 1) + u64::from(self.cell.x);
        2 * cell + u64::from(self.corner & 1)
    }

    /// The right-angled corner's `u` and `v`.
    #[inline(always)]
    fn apex(&self) -> DVec2 {
        // Worked out from the corner, this becomes a branch that no predictor can guess.
        static APEXES: [DVec2; 4] = [DVec2::ZERO, DVec2::X, DVec2::Y, DVec2::ONE];
        APEXES[self.corner as usize % 4]
    }

    /// Whether each leg runs with `u` and `v` (1) or against them (-1).
    #[inline(always)]
    pub fn signs(&self) -> DVec2 {
        1.0 - 2.0 * self.apex()
    }

    /// The legs of a place in grid space.
    #[inline(always)]
    pub fn legs(&self, place: DVec2) -> DVec2 {
        (place - self.cell.as_ivec2().as_dvec2() - self.apex()) * self.signs()
    }

    #[inline(always)]
    pub fn height(&self, legs: DVec2) -> f64 {
        self.height + self.rise.dot(legs)
    }

    /// The upward unit normal in scene space.
    #[inline(always)]
    pub fn normal(&self, grid: &Mapping) -> DVec3 {
        grid.normal(self.rise * self.signs())
    }

    #[inline(always)]
    fn point(&self, grid: &Mapping, legs: DVec2) -> DVec3 {
        let ground = self.cell.as_ivec2().as_dvec2() + (self.apex() + legs * self.signs());
        grid.scene_point(ground.extend(self.height(legs)))
    }

    /// Orders what belongs to the ends of the two legs so that they run counter-clockwise.
    #[inline(always)]
    fn in_order<T: Copy>(&self, ends: [T; 2]) -> [T; 2] {
        if (self.cell.x ^ self.cell.y) & 1 == 0 { ends } else { [ends[1], ends[0]] }
    }

    /// In scene space: counter-clockwise from above, the right-angled corner first.
    #[inline]
    pub fn triangle(&self, grid: &Mapping) -> Triangle {
        let [second, third] = self.in_order(DVec2::AXES);
        Triangle([self.point(grid, DVec2::ZERO), self.point(grid, second), self.point(grid, third)])
    }

    /// A hit at a place on the triangle.
    #[inline(always)]
    pub fn hit(&self, grid: &Mapping, legs: DVec2, distance: f64) -> Hit {
        let [second, third] = self.in_order(legs.into());
        Hit {
            distance,
            point: self.point(grid, legs),
            normal: self.normal(grid),
            triangle: self.id(grid),
            barycentrics: DVec3::new(1.0 - legs.x - legs.y, second, third),
        }
    }
}
