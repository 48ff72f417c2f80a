//! Measures stored meshes against the heights under them. It follows the file's specification and
//! shares nothing with the builder, so any mesh with true errors passes, whoever made it.

use quadrel::Frame;
use quadrel::glam::{I64Vec2, i64vec2};
use quadrel::terrain::NodeId;
use quadrel::terrain::detail::NODE_STEPS;
use quadrel::terrain::detail::stored::NodeShape;

use super::triangle::{CORNERS, Tile, Triangle, halves};
use crate::qdl::bytes::{Malformed, Parsed, ensure};

const STEPS: i64 = NODE_STEPS as i64;
const MAX_VERTICES: usize = 2050;

const MISFIT: Malformed = Malformed("the lists of its mesh do not fit each other");
const UNDERSTATED: Malformed = Malformed("its mesh is further from the tiles under it than its errors state");

/// A tile, or without one a square that holds only holes.
pub(super) struct Area<'a> {
    pub node: NodeId,
    pub tile: Option<Tile<'a>>,
}

#[derive(Clone, Copy)]
struct Point {
    /// How many cuts have it as a vertex; `None` if the walk does not meet it.
    cuts: Option<u8>,
    height: f32,
}

/// All the cuts of a coarse node, laid out on its lattice.
pub(super) struct Cuts {
    pub node: NodeId,
    errors: Vec<f32>,
    points: Vec<Point>,
    vertices: Vec<I64Vec2>,
}

impl Cuts {
    /// A node without a mesh draws nothing, and states no error for that.
    pub fn new(node: NodeId, mesh: Option<&NodeShape>, frame: &Frame) -> Parsed<Self> {
        let points = vec![Point { cuts: None, height: f32::NAN }; (STEPS as usize + 1).pow(2)];
        let mut cuts = Self { node, errors: vec![0.0], points, vertices: Vec::new() };
        let Some(NodeShape { errors, splits, heights }) = mesh else { return Ok(cuts) };
        let mut splits = splits.iter().copied();
        CORNERS
            .into_iter()
            .try_for_each(|corner| cuts.meet(corner * STEPS, &mut [u8::MAX].into_iter()).map(drop))?;
        cuts.walk(I64Vec2::ZERO, STEPS, &mut splits)?;
        let has_errors =
            (1..=NodeShape::MAX_CUTS).contains(&errors.len()) && errors[0] >= 0.0 && errors.is_sorted();
        let has_heights = heights.len() == cuts.vertices.len() && heights.len() <= MAX_VERTICES;
        ensure(has_errors && has_heights && splits.next().is_none(), MISFIT.0)?;
        cuts.errors.clone_from(errors);
        let size = i64vec2(frame.columns().into(), frame.rows().into());
        for (&place, &height) in cuts.vertices.iter().zip(heights) {
            cuts.points[position(place)].height = height;
            ensure(
                height.is_nan() || cuts.sample(place).cmplt(size).all(),
                "it has a vertex outside the grid",
            )?;
        }
        ensure(
            cuts.vertices[CORNERS.len()..].iter().all(|&place| cuts.is_closed(place)),
            "its mesh has a crack",
        )?;
        Ok(cuts)
    }

    fn meet(&mut self, place: I64Vec2, splits: &mut impl Iterator<Item = u8>) -> Parsed<bool> {
        let point = &mut self.points[position(place)];
        if point.cuts.is_none() && *point.cuts.insert(splits.next().ok_or(MISFIT)?) > 0 {
            self.vertices.push(place);
        }
        Ok(self.cuts(place) > 0)
    }

    fn walk(&mut self, corner: I64Vec2, side: i64, splits: &mut impl Iterator<Item = u8>) -> Parsed<()> {
        let half = side / 2;
        if self.meet(corner + half, splits)? {
            let mut is_split = [false; 4];
            for at in 0..4 {
                is_split[at] = self.meet(corner + (CORNERS[at] + CORNERS[(at + 1) % 4]) * half, splits)?;
            }
            for at in (0..4).filter(|&at| half > 1 && is_split[at] && is_split[(at + 3) % 4]) {
                self.walk(corner + CORNERS[at] * half, half, splits)?;
            }
        }
        Ok(())
    }

    fn cuts(&self, place: I64Vec2) -> u8 {
        self.points[position(place)].cuts.unwrap_or(0)
    }

    /// The column and row of a lattice point's sample.
    fn sample(&self, place: I64Vec2) -> I64Vec2 {
        first_sample(self.node) + place * i64::from(self.node.cells() / NODE_STEPS)
    }

    /// Whether every cut that has a vertex has the two triangles that it splits.
    fn is_closed(&self, place: I64Vec2) -> bool {
        let half = 1 << (place.x | place.y).trailing_zeros();
        let to_apex = match (place & half).to_array() {
            [0, _] => i64vec2(half, 0),
            [_, 0] => i64vec2(0, half),
            // The diagonal of a square runs through its parent's centre; the apexes are the other corners.
            _ => i64vec2(half, if (place.x ^ place.y) & (2 * half) == 0 { -half } else { half }),
        };
        let cuts = self.cuts(place).min(self.errors.len() as u8);
        let is_inside = |apex: &I64Vec2| apex.min_element() >= 0 && apex.max_element() <= STEPS;
        [place - to_apex, place + to_apex].into_iter().filter(is_inside).all(|apex| self.cuts(apex) >= cuts)
    }

    /// Checks the vertices and every cut's triangles over an area inside the node.
    pub fn measure(&self, area: &Area, frame: &Frame) -> Parsed<()> {
        let (first, side) = (first_sample(area.node), i64::from(area.node.cells()));
        for &place in &self.vertices {
            let (at, height) = (self.sample(place) - first, self.points[position(place)].height);
            if at.min_element() >= 0 && at.max_element() <= side {
                let sample = area.tile.as_ref().map_or(f32::NAN, |tile| tile.height(at));
                ensure(
                    sample == height || sample.is_nan() && height.is_nan(),
                    "a vertex is off the surface",
                )?;
            }
        }
        let halves = halves(i64vec2(self.node.column.into(), self.node.row.into()));
        let cuts = self.errors.len() as u8;
        halves
            .into_iter()
            .try_for_each(|half| self.descend(half.map(|corner| corner * STEPS), cuts, area, frame))
    }

    /// The triangle is the ends of a hypotenuse and an apex, clockwise. It is drawn or split in so many `cuts`.
    fn descend(&self, [a, b, apex]: [I64Vec2; 3], cuts: u8, area: &Area, frame: &Frame) -> Parsed<()> {
        let triangle = Triangle {
            corners: [a, b, apex].map(|place| self.sample(place) - first_sample(area.node)),
            heights: [a, b, apex].map(|place| self.points[position(place)].height.into()),
        };
        if !triangle.overlaps_square(area.node.cells().into()) {
            return Ok(());
        }
        let middle = (a + b) / 2;
        let split = if middle * 2 == a + b { self.cuts(middle).min(cuts) } else { 0 };
        if split < cuts
            && !triangle.is_within(self.errors[usize::from(split)].into(), area.tile.as_ref(), frame)
        {
            return Err(if self.vertices.is_empty() { Malformed("it is missing") } else { UNDERSTATED });
        }
        let halves = [[apex, a, middle], [b, apex, middle]].into_iter().filter(|_| split > 0);
        halves.into_iter().try_for_each(|half| self.descend(half, split, area, frame))
    }
}

fn position(place: I64Vec2) -> usize {
    (place.y * (STEPS + 1) + place.x) as usize
}

fn first_sample(node: NodeId) -> I64Vec2 {
    i64vec2(node.column.into(), node.row.into()) << node.level
}
