//! A quick look at a scene, from which the default colours, haze and camera follow.

use glam::{DVec2, DVec3, Vec3};

use super::framing::{Part, fullest, is_sparse};
use crate::error::require;
use crate::terrain::NodeId;
use crate::{Aabb, Axis, Error, Mesh, Rect, Result, Terrain};

/// The most triangles of a mesh that are looked at.
const TRIANGLES: usize = 20_000;
/// The most tiles of a terrain that are read, and the most nodes whose range is.
const TILES: usize = 16;
const NODES: usize = 256;

/// What kind of scene there is. Make it once: it takes some milliseconds.
#[derive(Clone, Debug)]
pub struct Survey {
    pub(super) bounds: Aabb,
    pub(super) up: Axis,
    /// The lowest and highest ground, spikes left out.
    pub(super) heights: [f64; 2],
    /// A slope that a fifth of the ground exceeds.
    pub(super) slope: f64,
    /// Whether much of the surface is walls.
    pub(super) built: bool,
    /// Whether heights of zero and less are sea.
    pub(super) sea: bool,
    pub(super) unit_m: f64,
    /// Points whose convex hull holds what an overview shows.
    pub(super) outline: Vec<DVec3>,
    is_scattered: bool,
}

/// A point of the surface.
struct Sample {
    height: f64,
    slope: f64,
}

impl Survey {
    /// Looks at a mesh, whose unit is taken for the metre.
    pub fn of_mesh(mesh: &Mesh, up: Axis) -> Self {
        let count = mesh.triangles().len();
        let mut parts = Vec::new();
        let (mut samples, mut area, mut wall_area) = (Vec::new(), 0.0, 0.0);
        // An odd step does not keep meeting the same half of each square.
        let step = (count / TRIANGLES) | 1;
        for triangle in (0..count).step_by(step).map(|id| mesh.triangle(id as u64)) {
            let (normal, weight) = (triangle.normal(), triangle.area());
            let level = normal[up.index()].abs();
            parts.push(Part { bounds: triangle.bounds(), area: weight * step as f64 });
            area += weight;
            wall_area += if level < 0.1 { weight } else { 0.0 };
            let slope = up.ground(normal).length() / level.max(1e-6);
            samples.extend(triangle.0.map(|corner| Sample { height: corner[up.index()], slope }));
        }
        let (bounds, built) = (mesh.bounds(), wall_area > 0.03 * area);
        // A sample can miss the few large triangles that hold most of the area.
        let shown = fullest(parts, bounds, up).filter(|_| step == 1 || is_sparse(mesh.area(), bounds, up));
        let outline = outline(mesh, shown.unwrap_or(bounds), up);
        Self {
            built,
            outline,
            is_scattered: shown.is_some(),
            ..Self::of_samples(bounds, up, 1.0, false, &samples)
        }
    }

    /// Looks at a terrain, reading at most 16 of its tiles. Fails if it holds only holes.
    pub fn of_terrain(terrain: &Terrain) -> Result<Self> {
        if terrain.bounds().is_empty() {
            return Err(Error::NoSurface);
        }
        let frame = terrain.frame();
        let mut nodes = vec![Node::new(terrain, NodeId::root(frame).parent(), [0.0; 2])];
        while nodes[0].id.level > NodeId::TILE_LEVEL && 4 * nodes.len() <= NODES {
            nodes = nodes.iter().map(|node| node.children(terrain)).collect::<Result<Vec<_>>>()?.concat();
            require!(!nodes.is_empty(), "the terrain's height ranges disagree with each other");
        }
        if nodes.len() <= TILES {
            nodes.iter_mut().try_for_each(|tile| tile.shrink_to_ground(terrain))?;
        }
        let (mut samples, chosen) = (Vec::new(), nodes.len().min(TILES));
        for k in 0..chosen {
            nodes[(2 * k + 1) * nodes.len() / (2 * chosen)].sample(terrain, &mut samples)?;
        }
        let scale = frame.scene_scale().z;
        // What the few tiles miss, such as a lone summit, the nodes' ranges show.
        for (end, share) in [(0, 0.03), (1, 0.97)].into_iter().filter(|_| nodes.len() > TILES) {
            let height = quantile(nodes.iter().map(|node| f64::from(node.range[end]) * scale), share);
            samples.extend((0..samples.len() / 200).map(|_| Sample { height, slope: 0.0 }));
        }
        let on_earth = frame.placement().earth_radius_m.is_some();
        let survey = Self::of_samples(terrain.bounds(), Axis::Z, frame.scene_unit_m(), on_earth, &samples);
        let parts = nodes.iter().map(|node| Aabb::around(node.corners(terrain)));
        let part = |bounds: Aabb| Part { bounds, area: bounds.size().x * bounds.size().y };
        let shown = fullest(parts.map(part).collect(), survey.bounds, Axis::Z);
        let corners = nodes.iter().flat_map(|node| node.corners(terrain));
        let outline = corners.filter(|&corner| shown.is_none_or(|shown| shown.contains(corner))).collect();
        Ok(Self { outline, is_scattered: shown.is_some(), ..survey })
    }

    fn of_samples(bounds: Aabb, up: Axis, unit_m: f64, on_earth: bool, samples: &[Sample]) -> Self {
        // Thin strips of data can lie between all the samples.
        let heights = match samples {
            [] => [bounds.min, bounds.max].map(|corner| corner[up.index()]),
            _ => [0.002, 0.999].map(|share| quantile(samples.iter().map(|sample| sample.height), share)),
        };
        // Elevation models give the sea either its depth or a height of exactly zero.
        let at_zero = samples.iter().filter(|sample| sample.height == 0.0 && sample.slope == 0.0).count();
        let deep = heights[0] * unit_m < if on_earth { -100.0 } else { -2000.0 };
        // Cliffs all over low ground are buildings, whose heights are often measured from zero too.
        let walls = samples.iter().filter(|sample| sample.slope > 2.0).count();
        let built = walls * 50 > samples.len() && (heights[1] - heights[0]) * unit_m < 200.0;
        let sea = deep || (on_earth && !built && at_zero * 50 > samples.len() && at_zero < samples.len());
        let slope = quantile(samples.iter().map(|sample| sample.slope).filter(|&slope| slope > 0.0), 0.8);
        Self { bounds, up, heights, slope, built, sea, unit_m, outline: Vec::new(), is_scattered: false }
    }

    /// The scene's bounds.
    pub fn bounds(&self) -> Aabb {
        self.bounds
    }

    /// Whether the scene is so thin or scattered that its [`overview`](Self::overview) shows only its
    /// fullest part.
    pub fn is_scattered(&self) -> bool {
        self.is_scattered
    }

    /// The scene's up axis.
    pub fn up(&self) -> Axis {
        self.up
    }
}

/// The corners of a grid of boxes around the mesh's vertices within some bounds.
fn outline(mesh: &Mesh, bounds: Aabb, up: Axis) -> Vec<DVec3> {
    const SIDE: usize = 24;
    let mut boxes = vec![Aabb::EMPTY; SIDE * SIDE];
    let (corner, scale) = (up.ground(bounds.min), (SIDE as f64 - 0.5) / up.ground(bounds.size()));
    let points = mesh.positions().iter().map(|&position| mesh.origin() + Vec3::from(position).as_dvec3());
    for point in points.filter(|&point| bounds.contains(point)) {
        let cell = (up.ground(point) - corner) * scale;
        let aabb = &mut boxes[cell.y as usize * SIDE + cell.x as usize];
        *aabb = aabb.union(&Aabb { min: point, max: point });
    }
    boxes.iter().filter(|aabb| !aabb.is_empty()).flat_map(Aabb::corners).collect()
}

/// The value that a share of the others lie below; zero if there are none.
fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let rank = (values.len() as f64 * share) as usize;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(rank, f64::total_cmp).1 }
}

/// A tile or a larger node that holds ground.
#[derive(Clone, Copy)]
struct Node {
    id: NodeId,
    range: [f32; 2],
    /// Holds its ground, in grid space.
    area: Rect,
}

impl Node {
    fn new(terrain: &Terrain, id: NodeId, range: [f32; 2]) -> Self {
        Self { id, range, area: id.area().intersection(&terrain.frame().area()) }
    }

    /// Leaves out the holes around a tile's ground.
    fn shrink_to_ground(&mut self, terrain: &Terrain) -> Result<()> {
        let Some(tile) = terrain.tile(self.id.tile())? else { return Ok(()) };
        let ends = tile.heights().iter().enumerate().flat_map(|(row, heights)| {
            let is_ground = |height: &f32| !height.is_nan();
            let columns = [heights.iter().position(is_ground), heights.iter().rposition(is_ground)];
            columns.into_iter().flatten().map(move |column| DVec2::new(column as f64, row as f64))
        });
        self.area = self.area.intersection(&Rect::around(ends.map(|end| self.id.area().min + end)));
        Ok(())
    }

    fn children(&self, terrain: &Terrain) -> Result<Vec<Self>> {
        let (last, mut children) = (terrain.frame().area().max, Vec::new());
        for id in self.id.children().into_iter().filter(|id| id.area().min.cmplt(last).all()) {
            children.extend(terrain.node_range(id)?.map(|range| Self::new(terrain, id, range)));
        }
        Ok(children)
    }

    fn corners(&self, terrain: &Terrain) -> [DVec3; 8] {
        let frame = terrain.frame();
        let Rect { min: first, max: last } = self.area;
        let aabb = Aabb { min: first.extend(self.range[0].into()), max: last.extend(self.range[1].into()) };
        aabb.corners().map(|corner| frame.grid_to_scene(corner))
    }

    /// Adds about a thousand samples from one tile under the node.
    fn sample(&self, terrain: &Terrain, samples: &mut Vec<Sample>) -> Result<()> {
        if self.id.level > NodeId::TILE_LEVEL {
            return self.children(terrain)?.last().map_or(Ok(()), |child| child.sample(terrain, samples));
        }
        let (frame, id) = (terrain.frame(), self.id.tile());
        let Some(tile) = terrain.tile(id)? else { return Ok(()) };
        let (heights, window, scale) = (tile.heights(), id.window(frame), frame.scene_scale().z);
        let cell = frame.cell_size();
        let step = (frame.columns().max(frame.rows()) as usize / 32).clamp(1, 8);
        for row in (0..window.rows as usize - 1).step_by(step) {
            for column in (0..window.columns as usize - 1).step_by(step) {
                let here = heights[row][column];
                let rise = |row: usize, column: usize| f64::from(heights[row][column] - here);
                let slope = DVec2::new(rise(row, column + 1), rise(row + 1, column)) * scale / cell;
                if slope.is_finite() {
                    samples.push(Sample { height: f64::from(here) * scale, slope: slope.length() });
                }
            }
        }
        Ok(())
    }
}
