//! A frame in the form that kernels use: one affine map each way between scene and grid space, and
//! how much rounding they must forgive.

use glam::{DMat2, DVec2, DVec3, UVec2};

use super::Frame;
use super::tree::{HeightRange, Node, Span};
use crate::{Aabb, Rect};

/// A bound on the relative error of a handful of operations in `f64`.
pub(super) const ROUNDING: f64 = 8.0 * f64::EPSILON;

#[derive(Clone, Copy, Debug)]
pub(super) struct Mapping {
    /// All cells.
    pub cells: Span,
    /// The north-west sample's place in the scene.
    pub corner: DVec2,
    pub to_scene: DMat2,
    pub to_grid: DMat2,
    /// Scene units in one unit of stored height, and the inverse.
    pub height_scale: f64,
    pub inverse_height_scale: f64,
    /// A bound, in cells, on the error of a position worked out in grid space.
    pub drift: f64,
    /// How far, in cells, a place may lie outside a triangle and still be on it: the drift, and the
    /// rounding of the caller's own coordinates.
    pub slack: f64,
}

impl Mapping {
    pub fn new(frame: &Frame) -> Self {
        let (scale, transform) = (frame.scene_scale(), frame.placement().grid_to_ground);
        let to_scene = DMat2::from_diagonal(scale.truncate()) * transform.matrix2;
        let (corner, to_grid) = (transform.translation * scale.truncate(), to_scene.inverse());
        let last = UVec2::new(frame.columns(), frame.rows()) - 2;
        let reach = corner.abs() + to_scene.abs() * (last + 1).as_dvec2();
        let drift = ROUNDING * f64::from(last.max_element() + 2);
        let slack = 2.0 * drift + 2.0 * f64::EPSILON * (to_grid.abs() * reach).max_element();
        Self {
            cells: Span { first: UVec2::ZERO, last },
            corner,
            to_scene,
            to_grid,
            height_scale: scale.z,
            inverse_height_scale: scale.z.recip(),
            drift,
            // Coordinates too coarse to tell a thousandth of a cell get no more than that.
            slack: slack.min(1e-3),
        }
    }

    /// The last sample's column and row.
    #[inline(always)]
    pub fn extent(&self) -> DVec2 {
        (self.cells.last + 1).as_dvec2()
    }

    #[inline(always)]
    pub fn scene_point(&self, point: DVec3) -> DVec3 {
        (self.to_scene * point.truncate() + self.corner).extend(point.z * self.height_scale)
    }

    /// The column and row of a place in the scene.
    #[inline(always)]
    pub fn place(&self, ground: DVec2) -> DVec2 {
        self.to_grid * (ground - self.corner)
    }

    /// The scene's upward unit normal where the stored height rises by `slope` a column and a row.
    #[inline(always)]
    pub fn normal(&self, slope: DVec2) -> DVec3 {
        let slope = DVec2::new(self.to_grid.x_axis.dot(slope), self.to_grid.y_axis.dot(slope));
        // Subtracting keeps a level surface's normal free of negative zeros.
        (0.0 - slope * self.height_scale).extend(1.0).normalize()
    }

    /// A box in the scene around a node's part of the grid.
    #[inline]
    pub fn bounds(&self, node: Node, range: HeightRange) -> Aabb {
        let cells = node.cells().within(self.cells);
        let (first, last) = (cells.first.as_dvec2(), (cells.last + 1).as_dvec2());
        let (across, down) = (self.to_scene.x_axis, self.to_scene.y_axis);
        let (west, east, north, south) = (across * first.x, across * last.x, down * first.y, down * last.y);
        let lift =
            |ground: DVec2, height: f32| (ground + self.corner).extend(f64::from(height) * self.height_scale);
        Aabb {
            min: lift(west.min(east) + north.min(south), range.low),
            max: lift(west.max(east) + north.max(south), range.high),
        }
    }

    /// The cells that may touch a rectangle of the scene, whose sides may be infinite.
    pub fn cells_around(&self, rect: &Rect) -> Option<Span> {
        let whole =
            self.bounds(Node { bits: Frame::MAX_SIDE.ilog2(), place: UVec2::ZERO }, HeightRange::VOID);
        let inside =
            Rect { min: rect.min.max(whole.min.truncate()), max: rect.max.min(whole.max.truncate()) };
        if rect.is_empty() || inside.is_empty() {
            return None;
        }
        self.cells_touching(Rect::around(inside.corners().map(|corner| self.place(corner))))
    }

    /// The cells within the slack of a rectangle of grid space.
    #[inline]
    pub fn cells_touching(&self, Rect { min, max }: Rect) -> Option<Span> {
        let (min, max) = (min - self.slack, max + self.slack);
        (max.cmpge(DVec2::ZERO) & min.cmple(self.extent())).all().then(|| Span {
            first: min.as_uvec2().min(self.cells.last),
            last: max.as_uvec2().min(self.cells.last),
        })
    }
}
