//! From the coordinates that users type to scene space.

use std::ops::ControlFlow;

use quadrel::glam::DVec3;
use quadrel::terrain::GroundUnit;
use quadrel::{Axis, Frame, MeshTree, Rect};

/// The coordinates of an input's file.
#[derive(Clone, Copy)]
pub struct Coordinates {
    /// The user's coordinates times this are scene space.
    pub scale: DVec3,
    /// For a grid in degrees, the longitudes that need no turn: its own, or the 360 around its middle.
    longitudes: Option<[f64; 2]>,
    /// Whether it is a grid in degrees whose pixels go all around the world.
    is_world: bool,
}

impl Coordinates {
    /// Those of a heightmap, or with `None` those of a mesh file.
    pub fn of(frame: Option<&Frame>) -> Self {
        let longitudes =
            frame.filter(|frame| frame.placement().ground_unit == GroundUnit::Degree).map(|frame| {
                let extent = frame.extent();
                [extent.min.x.min(extent.centre().x - 180.0), extent.max.x.max(extent.centre().x + 180.0)]
            });
        let width = |frame: &Frame| {
            frame.extent().size().x / f64::from(frame.columns() - 1) * f64::from(frame.columns())
        };
        let is_world = longitudes.is_some() && frame.is_some_and(|frame| width(frame) > 359.999);
        Self { scale: frame.map_or(DVec3::ONE, Frame::scene_scale), longitudes, is_world }
    }

    /// For a grid around the world, one turn in scene space.
    pub fn world_width(&self) -> Option<f64> {
        self.is_world.then_some(360.0 * self.scale.x)
    }

    pub fn in_degrees(&self) -> bool {
        self.longitudes.is_some()
    }

    /// What to add to an x so that it counts longitude as the grid does: 0, 360 or -360.
    pub fn turn(&self, x: f64) -> f64 {
        match self.longitudes {
            Some([west, _]) if (-180.0..west).contains(&x) => 360.0,
            Some([_, east]) if x > east && x <= 360.0 => -360.0,
            _ => 0.0,
        }
    }

    pub fn point(&self, point: DVec3) -> DVec3 {
        self.turned(point, self.turn(point.x))
    }

    fn turned(&self, point: DVec3, turn: f64) -> DVec3 {
        point.with_x(point.x + turn) * self.scale
    }

    /// A line as it reaches its second end. One that crosses the seam of a grid around the world is
    /// also given as it leaves its first end.
    pub fn line(&self, ends: [DVec3; 2]) -> ([DVec3; 2], Option<[DVec3; 2]>) {
        let turns = ends.map(|end| self.turn(end.x));
        let with = |turns: [f64; 2]| [0, 1].map(|k| self.turned(ends[k], turns[k]));
        let eastward = (ends[1].x + turns[1]) - (ends[0].x + turns[0]);
        if (turns[0] == turns[1] && !self.is_world) || eastward.abs() <= 180.0 {
            return (with(turns), None);
        }
        let seam = 360_f64.copysign(eastward);
        (with([turns[0] + seam, turns[1]]), Some(with([turns[0], turns[1] - seam])))
    }

    /// The rectangles that together stand for one on the ground that is level along `up`.
    pub fn rects(&self, rect: Rect, up: Axis) -> impl Iterator<Item = Rect> {
        let (scale, turns) = (up.ground(self.scale), [rect.min.x, rect.max.x].map(|x| self.turn(x)));
        let is_needed = move |turn: &f64| *turn == 0.0 || (up != Axis::X && turns.contains(turn));
        [0.0, 360.0, -360.0].into_iter().filter(is_needed).map(move |turn| {
            let [min, max] = [rect.min, rect.max].map(|corner| corner.with_x(corner.x + turn) * scale);
            Rect { min, max }
        })
    }

    /// The ids of a mesh's triangles that touch a rectangle of the user's, rising.
    pub fn triangles_in(&self, tree: &MeshTree, rect: Rect) -> Vec<u32> {
        let mut ids = Vec::new();
        for rect in self.rects(rect, tree.up()) {
            tree.visit_rect(&rect, |id, _| {
                ids.push(id as u32);
                ControlFlow::Continue(())
            });
        }
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}
