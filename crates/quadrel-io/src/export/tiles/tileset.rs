//! 3D Tiles 1.1: the terrain's own quadtree, with a glTF file for each node.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use quadrel::glam::{DMat4, DVec3};
use quadrel::terrain::NodeId;
use quadrel::terrain::Window;
use quadrel::{Aabb, Axis};
use serde_json::{Value, json};

use super::bend::{Bend, Flat};
use super::earth::{Earth, east_north_up};
use super::gltf::{CELL_BYTES, GltfTile, GltfTiles, local_metres, miss};
use super::job::{Job, Try, level_shares};
use super::{TileReport, page};
use crate::export::mesh::to_y_up;
use crate::{Error, Result};

const INDEX: &str = "tileset.json";
/// Nodes of 128 cells have all the detail, in about a megabyte at most.
const FINE_LEVEL: u32 = 7;
/// The smallest nodes, which only cliffs and very fine imagery need.
const LAST_LEVEL: u32 = 1;
const TEXTURE_SIDE: u32 = 256;
/// A coarse node's mesh has an error of its width over this.
const WIDTH_PER_MESH_ERROR: f64 = 512.0;
/// A node with children states an error of at least its width over this. Cesium allows 16 pixels of
/// error, so it then draws the mesh to a pixel, and a texel on at most two.
const WIDTH_PER_STATED_ERROR: f64 = 32.0;
/// Skirts reach down to a neighbour that is this many levels coarser.
const SKIRT_LEVELS: u32 = 4;
/// Each file describes this many levels, so that a large tileset opens as quickly as a small one.
const LEVELS_A_FILE: u32 = 5;

pub(super) fn write(job: &Job) -> Result<Try> {
    let frame = job.frame();
    if frame.placement().crs.is_none()
        && job.options.geoid.is_some_and(|geoid| !matches!(geoid, super::Geoid::Ellipsoid))
    {
        return Err(Error::invalid(
            "a geoid needs a place on the Earth: give the coordinate system with --crs",
        ));
    }
    let earth = frame.placement().crs.as_ref().map(|crs| Earth::new(job, crs)).transpose()?;
    let to_earth = earth.as_ref().map(|earth| east_north_up(earth.sea_level(frame.area().centre())));
    let on_earth = earth.as_ref().zip(to_earth.map(|to_earth| to_earth.inverse()));
    let place = |grid: DVec3| match on_earth {
        Some((earth, to_local)) => to_local.transform_point3(earth.centred(grid)),
        None => local_metres(job, grid),
    };
    let bend = |cells: f64, error_m: f64| match &earth {
        Some(earth) => {
            Bend::widest(earth, Flat::InSpace, cells, |bend| bend.suits(error_m, job.usual_slope()))
        }
        None => Bend::none(cells.max(1.0)),
    };
    let (meshers, root) = (job.meshers()?, NodeId::root(frame));
    let width_m = |level: u32| f64::from(1 << level) * frame.cell_size_m().max_element();
    // Where cells are split, fewer of them make a tile.
    let fine_level = FINE_LEVEL - bend(1.0, job.spare_m()).halvings();
    let allowed_m = |level: u32| match level <= fine_level {
        true => job.spare_m(),
        false => job.spare_m().max(width_m(level) / WIDTH_PER_MESH_ERROR),
    };
    let textured_level =
        job.options.imagery.map_or(u32::MAX, |imagery| imagery.finest_level().max(LAST_LEVEL));

    let mut report = TileReport { index: INDEX.into(), ..Default::default() };
    let (mut tree, mut nodes) = (Tree { job, width_m: &width_m, nodes: HashMap::default() }, vec![root]);
    while let Some(&NodeId { level, .. }) = nodes.first() {
        let is_fine = allowed_m(level) == job.spare_m();
        let coarser = (level + SKIRT_LEVELS).min(root.level);
        let bend = bend(f64::from(1 << level), allowed_m(level));
        let tiles = GltfTiles {
            job,
            mesher: meshers.get(is_fine),
            place: &place,
            bend,
            allowed_m: allowed_m(level),
            skirt_m: allowed_m(level) + allowed_m(coarser),
            texture_side: TEXTURE_SIDE,
        };
        let shares = level.checked_sub(fine_level.min(textured_level)).map_or([1.0; 2], level_shares);
        let write = |&node: &NodeId| {
            let file = tiles.write(node, &file_name(root, node, "glb"))?;
            // A coarse mesh may leave out an island that finer ones hold.
            Ok((file, file.is_some() || (!is_fine && job.lowest_m(node.area())?.is_some())))
        };
        let written = job.each(&nodes, CELL_BYTES << (2 * (FINE_LEVEL + 1)), shares, write)?;
        if level <= LAST_LEVEL
            && let Some(miss) = miss(job, written.iter().filter_map(|it| it.0), "these tiles' 32-bit floats")
        {
            return Ok(Err(miss));
        }
        let mut finer = Vec::new();
        for (node, (file, _)) in nodes.into_iter().zip(written).filter(|(_, (_, has_data))| *has_data) {
            let error_m = file.map_or(f64::INFINITY, |file| file.error_m);
            if level <= LAST_LEVEL || (is_fine && error_m <= job.max_error_m && level <= textured_level) {
                report.error_m = report.error_m.max(error_m);
            } else {
                finer
                    .extend(node.children().into_iter().filter(|child| child.overlaps(Window::whole(frame))));
            }
            report.tiles += usize::from(file.is_some());
            tree.nodes.insert(node, file);
        }
        (nodes, report.levels) = (finer, report.levels + 1);
    }
    let mut top = tree.describe(root)?.ok_or(quadrel::Error::NoSurface)?;
    if let Some(to_earth) = to_earth {
        top.json["transform"] = json!(DMat4::from(to_earth).to_cols_array());
    }
    page::write(job, INDEX, earth.as_ref())?;
    job.write_json(Path::new(INDEX), &top.into_tileset())?;
    let local = "the heightmap has no coordinate system, so the tileset is local: metres from its south-west sample (see --crs)";
    Ok(Ok(TileReport { notes: vec![earth.as_ref().map_or(local, |earth| &earth.note).into()], ..report }))
}

/// All files of one depth lie in one folder for each column.
fn file_name(root: NodeId, node: NodeId, extension: &str) -> PathBuf {
    format!("{}/{}/{}.{extension}", root.level - node.level, node.column, node.row).into()
}

/// The nodes that hold some of the surface.
struct Tree<'a> {
    job: &'a Job<'a>,
    width_m: &'a dyn Fn(u32) -> f64,
    nodes: HashMap<NodeId, Option<GltfTile>>,
}

/// A node and all below it.
struct Described {
    json: Value,
    bounds: Aabb,
    error_m: f64,
}

impl Described {
    fn new(bounds: Aabb, error_m: f64, uri: Option<String>, children: Vec<Value>) -> Self {
        let ([x, y, z], half) = (bounds.centre().to_array(), bounds.size() / 2.0);
        let volume = json!({ "box": [x, y, z, half.x, 0, 0, 0, half.y, 0, 0, 0, half.z] });
        let mut json = json!({ "boundingVolume": volume, "geometricError": error_m });
        if let Some(uri) = uri {
            json["content"] = json!({ "uri": uri });
        }
        if !children.is_empty() {
            json["children"] = children.into();
        }
        Self { json, bounds, error_m }
    }

    fn into_tileset(mut self) -> Value {
        self.json["refine"] = "REPLACE".into();
        // The error of drawing nothing at all.
        let error_m = self.bounds.size().length().max(2.0 * self.error_m);
        json!({ "asset": { "version": "1.1" }, "geometricError": error_m, "root": self.json })
    }
}

impl Tree<'_> {
    /// Writes the files that describe the deeper levels on the way.
    fn describe(&self, node: NodeId) -> Result<Option<Described>> {
        let Some(&file) = self.nodes.get(&node) else { return Ok(None) };
        let root = NodeId::root(self.job.frame());
        let z_up =
            |bounds: Aabb| Aabb::around(bounds.corners().map(|corner| to_y_up(Axis::Z).transpose() * corner));
        let (mut bounds, mut error_m) =
            file.map_or((Aabb::EMPTY, 0.0), |file| (z_up(file.bounds), file.error_m));
        let mut children = Vec::new();
        for child in node.children() {
            if let Some(child) = self.describe(child)? {
                bounds = bounds.union(&child.bounds);
                // The margin keeps a parent's error above its children's.
                error_m = error_m
                    .max(1.01 * child.error_m)
                    .max((self.width_m)(node.level) / WIDTH_PER_STATED_ERROR);
                children.push(child.json);
            }
        }
        if bounds.is_empty() {
            return Ok(None);
        }
        let depth = root.level - node.level;
        let uri = |extension: &str, from_depth: u32| {
            let up = if from_depth < LEVELS_A_FILE { "" } else { "../../" };
            format!("{up}{}", file_name(root, node, extension).display())
        };
        let described = Described::new(bounds, error_m, file.map(|_| uri("glb", depth)), children);
        if depth == 0 || !depth.is_multiple_of(LEVELS_A_FILE) {
            return Ok(Some(described));
        }
        self.job.write_json(&file_name(root, node, "json"), &described.into_tileset())?;
        Ok(Some(Described::new(bounds, error_m, Some(uri("json", depth - 1)), Vec::new())))
    }
}
