//! Awkward terrains, and answers by brute force.

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use glam::{DVec2, DVec3, I64Vec2, Vec3};

use super::stored::{CoarseBuilder, CoarseNode, CoarseSource};
use super::{GridMesh, NodeId};
use crate::Result;
use crate::terrain::{Frame, Heightmap, Placement, Terrain, TileHeights, TileId, TileSource, Window};

/// Hills with spikes and cliffs; by chance whole numbers, and with holes, specks and a coastline.
pub fn rough(rng: &mut Rng, columns: u32, rows: u32, holes: bool) -> Heightmap {
    let waves: Vec<_> =
        (0..6).map(|octave| (DVec2::from_angle(rng.f64() * 7.0), 0.01 * 2_f64.powi(octave))).collect();
    let somewhere = |rng: &mut Rng| DVec2::new(rng.f64() * f64::from(columns), rng.f64() * f64::from(rows));
    let [cliff, coast, lake] = [(); 3].map(|()| (somewhere(rng), DVec2::from_angle(rng.f64() * 7.0)));
    let (whole, diagonal_coast, lake_radius) =
        (rng.bool(), rng.bool(), rng.f64() * f64::from(columns.min(rows)) / 4.0);
    let mut heights = Vec::new();
    for at in (0..rows).flat_map(|row| (0..columns).map(move |column| DVec2::new(column.into(), row.into())))
    {
        let mut height =
            500.0 + waves.iter().map(|&(way, rate)| (way.dot(at) * rate).sin() * 0.2 / rate).sum::<f64>();
        height += if (at - cliff.0).dot(cliff.1) > 0.0 { 30.0 } else { 0.0 };
        height += if rng.u32(..20_000) == 0 { 200.0 * (rng.f64() - 0.5) } else { 0.0 };
        let at_sea = if diagonal_coast { at.x - at.y > 128.0 } else { (at - coast.0).dot(coast.1) > 60.0 };
        let in_lake = at.distance(lake.0) < lake_radius && rng.u32(..50) > 0;
        let is_hole = holes && (at_sea || in_lake || rng.u32(..30_000) == 0) && at.max_element() > 1.0;
        heights.push(if is_hole {
            f32::NAN
        } else if whole {
            height.round() as f32
        } else {
            height as f32
        });
    }
    heightmap(columns, rows, heights)
}

/// With cells of two metres.
pub fn heightmap(columns: u32, rows: u32, heights: Vec<f32>) -> Heightmap {
    Heightmap::new(Frame::new(columns, rows, Placement::local(DVec2::splat(2.0), rows)).unwrap(), heights)
        .unwrap()
}

pub fn sample(map: &Heightmap, at: I64Vec2) -> f64 {
    map.heights()[(at.y * i64::from(map.frame().columns()) + at.x) as usize].into()
}

pub fn corners(mesh: &GridMesh, triangle: &[u32; 3]) -> [DVec3; 3] {
    triangle.map(|vertex| Vec3::from(mesh.vertices[vertex as usize]).as_dvec3())
}

/// Twice the area; positive if counter-clockwise from above, where rows run south.
pub fn double_area([a, b, c]: [DVec3; 3]) -> f64 {
    (c - a).truncate().perp_dot((b - a).truncate())
}

/// Each sample's place under a triangle that is not a skirt, with the triangle's height there.
pub fn samples_under(corners: [DVec3; 3]) -> impl Iterator<Item = (I64Vec2, f64)> {
    let [a, b, c] = corners;
    let (first, last) = (a.min(b).min(c).truncate().as_i64vec2(), a.max(b).max(c).truncate().as_i64vec2());
    let area = double_area(corners);
    let places = (first.y..=last.y).flat_map(move |y| (first.x..=last.x).map(move |x| I64Vec2::new(x, y)));
    places.filter(move |_| area != 0.0).filter_map(move |place| {
        let point = place.as_dvec2().extend(0.0);
        let weights =
            DVec3::new(double_area([point, b, c]), double_area([a, point, c]), double_area([a, b, point]))
                / area;
        (weights.min_element() >= 0.0)
            .then_some((place, a.z + weights.y * (b.z - a.z) + weights.z * (c.z - a.z)))
    })
}

/// The greatest distance from a mesh to a valid sample under it.
pub fn true_error(map: &Heightmap, mesh: &GridMesh) -> f64 {
    let samples = mesh.triangles.iter().flat_map(|triangle| samples_under(corners(mesh, triangle)));
    samples.map(|(place, height)| (height - sample(map, place)).abs()).fold(0.0, f64::max)
}

/// The triangles of the surface within a window, at full detail.
pub fn surface(map: &Heightmap, window: Window) -> GridMesh {
    let mut mesh = GridMesh::default();
    for (y, x) in (0..window.rows).flat_map(|y| (0..window.columns).map(move |x| (y, x))) {
        let (column, row) = (window.column + x, window.row + y);
        mesh.vertices.push([
            column as f32,
            row as f32,
            sample(map, I64Vec2::new(column.into(), row.into())) as f32,
        ]);
        if x > 0 && y > 0 {
            let se = y * window.columns + x;
            let (sw, ne, nw) = (se - 1, se - window.columns, se - window.columns - 1);
            let halves = if (column + row) % 2 == 0 {
                [[nw, sw, se], [nw, se, ne]]
            } else {
                [[nw, sw, ne], [ne, sw, se]]
            };
            let valid =
                |half: &[u32; 3]| half.iter().all(|&vertex| !mesh.vertices[vertex as usize][2].is_nan());
            mesh.triangles.extend(halves.into_iter().filter(valid));
        }
    }
    mesh
}

/// The edges that no other triangle runs back along, by vertex number, in steps of one sample.
/// Panics if two triangles run the same way along an edge.
pub fn open_edges(mesh: &GridMesh) -> Vec<[[i64; 2]; 2]> {
    let mut edges: Vec<[u32; 2]> =
        mesh.triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).collect();
    edges.sort_unstable();
    assert!(edges.windows(2).all(|pair| pair[0] != pair[1]), "triangles overlap");
    let mut steps = Vec::new();
    for edge in edges.iter().filter(|&&[from, to]| edges.binary_search(&[to, from]).is_err()) {
        let [from, to] =
            edge.map(|vertex| Vec3::from(mesh.vertices[vertex as usize]).truncate().as_i64vec2());
        let step = (to - from).signum();
        steps.extend(
            (0..(to - from).abs().max_element())
                .map(|at| [from + step * at, from + step * (at + 1)].map(Into::into)),
        );
    }
    steps.sort_unstable();
    steps
}

/// The heights of a mesh's vertices, by column and row.
pub fn vertex_heights(mesh: &GridMesh) -> HashMap<[u32; 2], f32> {
    mesh.vertices.iter().map(|&[column, row, height]| ([column as u32, row as u32], height)).collect()
}

/// A terrain as a file would serve it, with its coarse nodes.
pub struct Stored {
    pub terrain: Terrain,
    pub nodes: HashMap<NodeId, CoarseNode>,
    pub source_error: f64,
}

impl Stored {
    pub fn new(map: &Heightmap) -> Self {
        let terrain = Terrain::build(map).unwrap();
        Self { nodes: CoarseBuilder::all(&terrain).unwrap(), terrain, source_error: 0.0 }
    }

    pub fn open(self, budget_bytes: usize) -> Arc<Terrain> {
        Arc::new(Terrain::open(Arc::new(self), budget_bytes).unwrap())
    }
}

impl TileSource for Stored {
    fn frame(&self) -> &Frame {
        self.terrain.frame()
    }

    fn node_range(&self, node: NodeId) -> Result<Option<[f32; 2]>> {
        self.terrain.node_range(node)
    }

    fn read_tile(&self, id: TileId, heights: &mut TileHeights) -> Result<()> {
        heights.copy_from_slice(self.terrain.tile(id)?.unwrap().heights());
        Ok(())
    }

    fn source_error(&self) -> f64 {
        self.source_error
    }

    fn coarse_nodes(&self) -> Option<&dyn CoarseSource> {
        Some(&self.nodes)
    }
}
