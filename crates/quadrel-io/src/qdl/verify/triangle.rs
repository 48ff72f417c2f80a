//! One triangle of a coarse mesh against the surface of one tile.

use quadrel::Frame;
use quadrel::glam::{DVec2, I64Vec2, i64vec2};
use quadrel::terrain::{TILE_CELLS, TileHeights};

/// Of a square, clockwise from the north-west, in sides.
pub(super) const CORNERS: [I64Vec2; 4] = [i64vec2(0, 0), i64vec2(1, 0), i64vec2(1, 1), i64vec2(0, 1)];

/// The corners of the two triangles of the square in a column and a row.
pub(super) fn halves(square: I64Vec2) -> [[I64Vec2; 3]; 2] {
    [[0, 2, 3], [2, 0, 1]].map(|half| half.map(|at| CORNERS[(at + (square.x + square.y) as usize % 2) % 4]))
}

pub(super) struct Tile<'a> {
    heights: &'a TileHeights,
    range: [f32; 2],
    has_holes: bool,
}

impl<'a> Tile<'a> {
    pub fn new(heights: &'a TileHeights, range: [f32; 2]) -> Self {
        let has_holes = heights.as_flattened().iter().fold(false, |any, height| any | height.is_nan());
        Self { heights, range, has_holes }
    }

    pub fn height(&self, sample: I64Vec2) -> f32 {
        self.heights[sample.y as usize][sample.x as usize]
    }
}

/// The ends of the hypotenuse and then the apex, clockwise, in cells from a tile's first sample.
/// Its sides run along rows, columns and diagonals. With a hole for a height it is not drawn.
pub(super) struct Triangle {
    pub corners: [I64Vec2; 3],
    pub heights: [f64; 3],
}

impl Triangle {
    /// The start of each side, and one step along it.
    fn sides(&self) -> [(I64Vec2, I64Vec2); 3] {
        [0, 1, 2].map(|at| (self.corners[at], (self.corners[(at + 1) % 3] - self.corners[at]).signum()))
    }

    /// Its least and greatest corner within a square from the first sample.
    fn bounds(&self, side: i64) -> [I64Vec2; 2] {
        let [a, b, c] = self.corners;
        [a.min(b).min(c).max(I64Vec2::ZERO), a.max(b).max(c).min(I64Vec2::splat(side))]
    }

    /// Whether it shares more than a line with a square from the first sample.
    pub fn overlaps_square(&self, side: i64) -> bool {
        let [min, max] = self.bounds(side);
        let reaches_in = |(from, step): (I64Vec2, I64Vec2)| {
            CORNERS.iter().any(|&corner| step.perp_dot(corner * side - from) > 0)
        };
        min.cmplt(max).all() && self.sides().into_iter().all(reaches_in)
    }

    /// Whether an error is true of it over a tile that it overlaps, or without one over holes.
    pub fn is_within(&self, error: f64, tile: Option<&Tile>, frame: &Frame) -> bool {
        let ([a, b, apex], [at_a, at_b, at_apex]) =
            (self.corners.map(|corner| corner.as_dvec2()), self.heights);
        let (scale, hypotenuse) = (frame.scene_scale(), frame.placement().grid_to_ground.matrix2 * (b - a));
        let may_be_ragged = error >= (hypotenuse * scale.truncate() / scale.z).length() * (1.0 - 1e-6);
        let is_drawn = !(at_a + at_b + at_apex).is_nan();
        let holes_pass = may_be_ragged || !is_drawn;
        let Some(tile) = tile.filter(|_| is_drawn || !may_be_ragged) else { return holes_pass };

        let slope =
            ((a - apex) * (at_a - at_apex) + (b - apex) * (at_b - at_apex)) / a.distance_squared(apex);
        // What is added covers this check's own rounding.
        let limit = error + 1e-12 * (at_a.abs() + at_b.abs() + at_apex.abs());
        let slab = Slab { tile, sides: self.sides(), apex, at_apex, slope, limit, holes_pass };
        let [min, max] = self.bounds(TILE_CELLS.into());
        let holds_range =
            |corner: I64Vec2| tile.range.iter().all(|&height| slab.holds(min + corner * (max - min), height));
        let holds_cells = |row| {
            !(min.y..max.y).contains(&row)
                || (min.x..max.x).all(|column| slab.holds_cell(i64vec2(column, row)))
        };
        // From the quickest test, which passes most triangles of the upper levels, to the exact one.
        (holes_pass || !tile.has_holes) && CORNERS.into_iter().all(holds_range)
            || (min.y..=max.y)
                .all(|row| slab.holds_row(row, [min.x, max.x]) || holds_cells(row - 1) && holds_cells(row))
    }
}

/// All that lies within an error of a triangle; nothing, if that is not drawn.
struct Slab<'a> {
    tile: &'a Tile<'a>,
    sides: [(I64Vec2, I64Vec2); 3],
    apex: DVec2,
    at_apex: f64,
    slope: DVec2,
    limit: f64,
    holes_pass: bool,
}

impl Slab<'_> {
    fn middle(&self, sample: I64Vec2) -> f64 {
        self.at_apex + self.slope.dot(sample.as_dvec2() - self.apex)
    }

    fn holds(&self, sample: I64Vec2, height: f32) -> bool {
        (f64::from(height) - self.middle(sample)).abs() <= self.limit
    }

    /// Whether all a row's samples under the triangle pass, even those that are part of no surface.
    fn holds_row(&self, row: i64, [mut first, mut last]: [i64; 2]) -> bool {
        for (from, step) in self.sides {
            let crossing = from.x + step.x * step.y * (row - from.y);
            match step.y {
                1 => last = last.min(crossing),
                -1 => first = first.max(crossing),
                _ => {}
            }
        }
        let samples =
            self.tile.heights[row as usize].get(first as usize..(last + 1).max(0) as usize).unwrap_or(&[]);
        let start = self.middle(i64vec2(first, row));
        (0..samples.len() as i32).zip(samples).fold(true, |all, (along, &height)| {
            let is_near = (f64::from(height) - start - self.slope.x * f64::from(along)).abs() <= self.limit;
            all & (is_near | height.is_nan() & self.holes_pass)
        })
    }

    /// Whether those of a cell's triangles pass that are under the triangle.
    fn holds_cell(&self, cell: I64Vec2) -> bool {
        let is_under =
            |sample: &I64Vec2| self.sides.iter().all(|&(from, step)| step.perp_dot(sample - from) >= 0);
        let halves = halves(cell).map(|half| half.map(|corner| cell + corner));
        halves.iter().filter(|half| half.iter().all(is_under)).all(|half| {
            if half.iter().any(|&sample| self.tile.height(sample).is_nan()) {
                self.holes_pass
            } else {
                half.iter().all(|&sample| self.holds(sample, self.tile.height(sample)))
            }
        })
    }
}
