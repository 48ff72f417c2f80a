//! Chooses the nodes to draw and to load. The rules are named in `docs/level-of-detail.md`.

use std::ops::Range;
use std::sync::Arc;

use glam::{DVec3, Vec3};

use super::resident::{Entry, Load, Resident};
use crate::error::require;
use crate::geometry::Overlap;
use crate::terrain::detail::{GridMesh, HeightPatch, IMAGE_SIDE, ImagePatch, NODE_STEPS, NodeMesh};
use crate::{Aabb, Camera, Result, Triangle, View};

/// A node coarsens only once its pixels have grown by this factor since it last refined.
const HYSTERESIS: f64 = 1.15;
/// Skirts reach this many pixels beyond the gap, to cover the rasteriser's rounding.
const SKIRT_MARGIN_PIXELS: f64 = 0.25;
/// A node that holds the eye counts as this far away, so that urgencies stay finite.
const LEAST_DISTANCE: f64 = 1e-6;
const MAX_CAMERAS: usize = u32::BITS as usize;

/// How fine a selection is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SelectOptions {
    /// How far above or below the surface a point may be drawn, in pixels at its distance. Zero
    /// gives the exact surface. Default: 1.
    pub pixel_error: f64,
    /// How many pixels wide a texel of shading or imagery may be, where finer ones exist. Default: 2.
    pub texel_pixels: f64,
    /// Whether to leave out nodes that no camera sees. Default: true.
    pub cull: bool,
    /// Bit `i` is set if camera `i` makes a picture. The others, such as those for shadows, get no
    /// shading or imagery, and refine only nodes that none of these sees. Default: all.
    pub shaded_cameras: u32,
    /// The cameras see a scene whose heights are multiplied by this. Default: 1.
    pub exaggeration: f64,
}

impl Default for SelectOptions {
    fn default() -> Self {
        Self { pixel_error: 1.0, texel_pixels: 2.0, cull: true, shaded_cameras: u32::MAX, exaggeration: 1.0 }
    }
}

impl SelectOptions {
    pub(super) fn check(&self, cameras: &[Camera]) -> Result<()> {
        let Self { pixel_error, texel_pixels, exaggeration, .. } = *self;
        require!(
            exaggeration.is_finite() && exaggeration > 0.0,
            "the exaggeration must be finite and above zero, not {exaggeration}"
        );
        require!(
            pixel_error.is_finite() && pixel_error >= 0.0,
            "the pixel error must be finite and not negative, not {pixel_error}"
        );
        require!(texel_pixels > 0.0, "a texel must be allowed more than zero pixels, not {texel_pixels}");
        require!(
            cameras.len() <= MAX_CAMERAS,
            "a selection serves up to {MAX_CAMERAS} cameras, not {}",
            cameras.len()
        );
        Ok(())
    }
}

/// One node to draw.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Draw {
    /// Its vertices and triangles.
    pub mesh: Arc<NodeMesh>,
    /// Which of the mesh's triangles to draw: one cut, then its skirts.
    pub triangles: Range<u32>,
    /// How far those lie from the surface at most, in the unit of height.
    pub error: f32,
    /// How far to lower the feet of the skirts, in the unit of height.
    pub skirt_depth: f32,
    /// Of this node or an ancestor.
    pub shading: Arc<HeightPatch>,
    /// Of this node or an ancestor.
    pub imagery: Option<Arc<ImagePatch>>,
    /// Bit `i` is set if camera `i` may see it.
    pub cameras: u32,
}

impl Draw {
    /// Whether a camera, by its position among those of the selection, may see it.
    pub fn is_seen_by(&self, camera: usize) -> bool {
        camera < MAX_CAMERAS && self.cameras >> camera & 1 != 0
    }

    /// The triangles that are drawn, without the skirts, in grid space.
    pub fn surface(&self) -> impl Iterator<Item = Triangle> {
        let is_on_top = |vertex: &u16| self.mesh.vertices()[usize::from(*vertex)].skirt == 0;
        let cut = self.corners().iter().take_while(move |corners| corners.iter().all(is_on_top));
        cut.map(|corners| Triangle(corners.map(|vertex| self.mesh.position(vertex, 0.0))))
    }

    fn corners(&self) -> &[[u16; 3]] {
        &self.mesh.triangles()[self.triangles.start as usize..self.triangles.end as usize]
    }
}

/// A load that a selection needs, whether it has it or not.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub load: Load,
    pub slot: usize,
    /// How many times too coarse the picture is without it; never more than for its ancestors.
    pub urgency: f32,
}

/// What to draw and what to load. Keep one from frame to frame: it reuses its memory, and holds
/// the detail steady.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    draws: Vec<Draw>,
    /// Most urgent first.
    pub(super) missing: Vec<Need>,
    pub(super) used: Vec<Need>,
    pixel_error: f64,
    source_error: f64,
    nodes_visited: usize,
    /// For each slot of the tree, the size of a pixel that its detail was last chosen for.
    held: Vec<f64>,
    views: Vec<View>,
    splits: Vec<[Part; 4]>,
    /// For each draw, the greatest error among its neighbours.
    neighbour_errors: Vec<f32>,
}

impl Selection {
    /// The nodes to draw, from near to far for the first camera.
    pub fn draws(&self) -> &[Draw] {
        &self.draws
    }

    /// What is needed but not in memory, most urgent first.
    pub fn loads(&self) -> impl ExactSizeIterator<Item = Load> {
        self.missing.iter().map(|need| need.load)
    }

    /// The pixel error that these draws keep. It exceeds the one asked for only while loads are missing.
    pub fn pixel_error(&self) -> f64 {
        self.pixel_error
    }

    /// The number of triangles to draw, skirts included.
    pub fn triangles(&self) -> u64 {
        self.draws.iter().map(|draw| draw.triangles.len() as u64).sum()
    }

    /// How many nodes were looked at.
    pub fn nodes_visited(&self) -> usize {
        self.nodes_visited
    }

    /// All that is drawn, skirts included. Nodes share no vertices.
    pub fn to_mesh(&self) -> GridMesh {
        let mut out = GridMesh::default();
        for draw in &self.draws {
            let mut numbers = vec![None; draw.mesh.vertices().len()];
            let mut number = |vertex: u16| {
                *numbers[usize::from(vertex)].get_or_insert_with(|| {
                    out.vertices.push(Vec3::into(draw.mesh.position(vertex, draw.skirt_depth).as_vec3()));
                    out.vertices.len() as u32 - 1
                })
            };
            out.triangles.extend(draw.corners().iter().map(|triangle| triangle.map(&mut number)));
            out.error = out.error.max(f64::from(draw.error) + self.source_error);
        }
        out
    }

    pub(super) fn select(
        &mut self,
        tree: &Resident,
        cameras: &[Camera],
        options: &SelectOptions,
    ) -> Result<()> {
        options.check(cameras)?;
        self.draws.clear();
        self.missing.clear();
        self.used.clear();
        self.splits.clear();
        self.neighbour_errors.clear();
        self.views.clear();
        self.views
            .extend(cameras.iter().map(|camera| if options.cull { camera.view() } else { View::EVERYTHING }));
        self.held.resize(tree.slots().len(), f64::INFINITY);
        (self.pixel_error, self.source_error, self.nodes_visited) = (0.0, tree.source_error, 0);
        let root = tree.slots()[0].as_ref().expect("the root is never dropped");
        let all = ((1_u64 << cameras.len()) - 1) as u32;
        let inherited = Inherited {
            cameras: all,
            partly: all,
            urgency: f32::MAX,
            shading: root.node.shading.as_ref().expect("the root is at least a tile"),
            shading_level: root.id.level,
            image: None,
            image_level: tree.finest_image.map(|_| u32::MAX),
        };
        let height_unit = tree.height_unit * options.exaggeration;
        Walk { tree, cameras, options, height_unit, out: self }.visit(0, inherited);
        for (draw, neighbour_error) in self.draws.iter_mut().zip(&self.neighbour_errors) {
            draw.skirt_depth = (draw.skirt_depth + draw.error + neighbour_error).min(f32::MAX);
        }
        self.missing
            .sort_unstable_by(|a, b| b.urgency.total_cmp(&a.urgency).then(b.load.node().cmp(&a.load.node())));
        Ok(())
    }

    /// Tells the draws on both sides of an edge each other's errors. `facing` pairs the children of
    /// the first part with those of the second that they touch.
    fn meet(&mut self, first: Part, second: Part, facing: [[usize; 2]; 2]) {
        match (first, second) {
            (Part::Nothing, _) | (_, Part::Nothing) => {}
            (Part::Drawn(a), Part::Drawn(b)) => {
                for (own, other) in [(a as usize, b as usize), (b as usize, a as usize)] {
                    self.neighbour_errors[own] = self.neighbour_errors[own].max(self.draws[other].error);
                }
            }
            _ => {
                for [a, b] in facing {
                    self.meet(self.child(first, a), self.child(second, b), facing);
                }
            }
        }
    }

    fn child(&self, part: Part, quadrant: usize) -> Part {
        if let Part::Split(at) = part { self.splits[at as usize][quadrant] } else { part }
    }
}

const WEST_TO_EAST: [[usize; 2]; 2] = [[1, 0], [2, 3]];
const NORTH_TO_SOUTH: [[usize; 2]; 2] = [[3, 0], [2, 1]];

/// What became of a square.
#[derive(Clone, Copy, Debug)]
enum Part {
    Nothing,
    Drawn(u32),
    Split(u32),
}

/// What a node takes over from its parent.
#[derive(Clone, Copy)]
struct Inherited<'a> {
    /// The cameras that may see it, and those of them that may not see all of it.
    cameras: u32,
    partly: u32,
    urgency: f32,
    shading: &'a Arc<HeightPatch>,
    /// The level of the finest shading asked for on the way here.
    shading_level: u32,
    image: Option<&'a Arc<ImagePatch>>,
    /// The level of the finest imagery asked for on the way here; `None` if there is none to ask for.
    image_level: Option<u32>,
}

/// Of the pixels in a box, among the cameras that see it, in scene units.
#[derive(Clone, Copy)]
struct PixelSizes {
    least: f64,
    greatest: f64,
}

struct Walk<'a> {
    tree: &'a Resident,
    cameras: &'a [Camera],
    options: &'a SelectOptions,
    /// In the cameras' units.
    height_unit: f64,
    out: &'a mut Selection,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, slot: usize, mut state: Inherited<'a>) -> Part {
        let Some(entry) = &self.tree.slots()[slot] else { return Part::Nothing };
        self.out.nodes_visited += 1;
        let Some(pixels) = self.look(&entry.node.bounds, &mut state) else { return Part::Nothing };
        let held = self.out.held[slot].max(pixels.least / HYSTERESIS).min(pixels.least);
        self.out.held[slot] = held;

        // The error of a node that overhangs the grid includes its ragged edge, which flattening does not shrink.
        let overhangs = (0..2).any(|axis| entry.id.origin()[axis] + entry.id.cells() >= self.tree.size[axis]);
        let error_unit =
            if overhangs { self.height_unit.max(self.tree.height_unit) } else { self.height_unit };
        let allowed = self.options.pixel_error * held / error_unit;
        let (error, triangles) = entry.node.mesh.cut((allowed as f32).next_down().max(0.0));
        // With no error allowed, the nodes that would show most still come first.
        let error_excess = f64::from(error) * error_unit / (held * self.options.pixel_error.max(1e-3));
        let shaded = state.cameras & self.options.shaded_cameras != 0;
        let texel_excess = if shaded { self.refine_patches(slot, entry, held, &mut state) } else { 0.0 };
        if (f64::from(error) > allowed || texel_excess > 1.0) && entry.id.level > 0 {
            state.urgency = state.urgency.min(error_excess.max(texel_excess) as f32);
            self.need(Load::Children(entry.id), slot, state.urgency, entry.children.is_some());
            if let Some(first) = entry.children {
                return self.split(entry, first, state);
            }
        }
        self.out.pixel_error = self.out.pixel_error.max(f64::from(error) * self.height_unit / pixels.least);
        if triangles.is_empty() {
            return Part::Nothing;
        }
        self.out.neighbour_errors.push(0.0);
        self.out.draws.push(Draw {
            mesh: entry.node.mesh.clone(),
            triangles,
            error,
            skirt_depth: (SKIRT_MARGIN_PIXELS * pixels.greatest / self.height_unit) as f32,
            shading: state.shading.clone(),
            imagery: state.image.cloned(),
            cameras: state.cameras,
        });
        Part::Drawn(self.out.draws.len() as u32 - 1)
    }

    /// Drops the cameras that cannot see a box; `None` if none is left.
    fn look(&self, bounds: &Aabb, state: &mut Inherited) -> Option<PixelSizes> {
        let stretch = DVec3::new(1.0, 1.0, self.options.exaggeration);
        let bounds = Aabb { min: bounds.min * stretch, max: bounds.max * stretch };
        // For the shaded cameras, and for the others.
        let mut sizes = [PixelSizes { least: f64::INFINITY, greatest: 0.0 }; 2];
        let extent = bounds.size().length();
        for (at, camera) in self.cameras.iter().enumerate() {
            let bit = 1 << at;
            if state.cameras & bit == 0 {
                continue;
            }
            let distance = bounds.distance(camera.eye()).max(LEAST_DISTANCE);
            let far_pixel = camera.pixel_size(distance + extent);
            if state.partly & bit != 0 {
                // A skirt may show although its node does not.
                let reach = ((2.0 * self.options.pixel_error) * far_pixel).min(extent);
                match self.out.views[at].overlap(&Aabb { min: bounds.min - DVec3::Z * reach, ..bounds }) {
                    Overlap::Outside => {
                        state.cameras &= !bit;
                        continue;
                    }
                    Overlap::Partial => {}
                    Overlap::Inside => state.partly &= !bit,
                }
            }
            let PixelSizes { least, greatest } =
                &mut sizes[usize::from(self.options.shaded_cameras & bit == 0)];
            (*least, *greatest) = (least.min(camera.pixel_size(distance)), greatest.max(far_pixel));
        }
        (state.cameras != 0).then_some(sizes[usize::from(state.cameras & self.options.shaded_cameras == 0)])
    }

    /// Moves to this node's own patches where the inherited ones are too coarse, and returns how
    /// many times too wide the texels still are that its children could make finer.
    fn refine_patches(
        &mut self,
        slot: usize,
        entry: &'a Entry,
        pixel: f64,
        state: &mut Inherited<'a>,
    ) -> f64 {
        let cell_excess = self.tree.cell_size / (pixel * self.options.texel_pixels);
        let excess = |level: u32, texels: u32| cell_excess * f64::from(1_u32 << level) / f64::from(texels);
        let (level, mut remaining) = (entry.id.level, 0.0);
        if level >= HeightPatch::FINEST_LEVEL {
            let urgency = excess(state.shading_level, NODE_STEPS);
            if urgency > 1.0 {
                let own = entry.node.shading.as_ref();
                self.need(Load::Shading(entry.id), slot, state.urgency.min(urgency as f32), own.is_some());
                (state.shading, state.shading_level) = (own.unwrap_or(state.shading), level);
            }
            if level > HeightPatch::FINEST_LEVEL {
                remaining = excess(level, NODE_STEPS);
            }
        }
        if let (Some(inherited), Some(finest)) = (state.image_level, self.tree.finest_image) {
            let urgency =
                if inherited == u32::MAX { f64::INFINITY } else { excess(inherited, IMAGE_SIDE - 2) };
            if urgency > 1.0 {
                self.need(
                    Load::Image(entry.id),
                    slot,
                    state.urgency.min(urgency as f32),
                    entry.image.is_some(),
                );
                if let Some(own) = &entry.image {
                    state.image = own.as_ref();
                }
                state.image_level = (level > finest && !matches!(entry.image, Some(None))).then_some(level);
                if state.image_level.is_some() {
                    remaining = excess(level, IMAGE_SIDE - 2).max(remaining);
                }
            }
        }
        remaining
    }

    fn need(&mut self, load: Load, slot: usize, urgency: f32, present: bool) {
        if present { &mut self.out.used } else { &mut self.out.missing }.push(Need { load, slot, urgency });
    }

    fn split(&mut self, entry: &Entry, first: usize, state: Inherited<'a>) -> Part {
        let eye = self.cameras[0].eye();
        let distance = |quadrant: usize| {
            let bounds = self.tree.slots()[first + quadrant]
                .as_ref()
                .map_or(&entry.node.bounds, |child| &child.node.bounds);
            (bounds.centre() - eye).truncate().length_squared()
        };
        let nearest = (0..4).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(0);
        let mut parts = [Part::Nothing; 4];
        for quadrant in [0, 1, 3, 2].map(|turn| (nearest + turn) % 4) {
            parts[quadrant] = self.visit(first + quadrant, state);
        }
        for (a, b, facing) in
            [(0, 1, WEST_TO_EAST), (3, 2, WEST_TO_EAST), (0, 3, NORTH_TO_SOUTH), (1, 2, NORTH_TO_SOUTH)]
        {
            self.out.meet(parts[a], parts[b], facing);
        }
        self.out.splits.push(parts);
        Part::Split(self.out.splits.len() as u32 - 1)
    }
}
