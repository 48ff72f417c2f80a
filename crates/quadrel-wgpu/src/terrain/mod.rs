//! A terrain's nodes and patches on the GPU.

mod atlas;
mod pages;

use std::borrow::Cow;
use std::fmt;

use bytemuck::{Pod, Zeroable};
use foldhash::HashSet;
use quadrel::Frame;
use quadrel::glam::{DMat3, DVec3, Vec2, Vec3, Vec4};
use quadrel::mesh::Image;
use quadrel::picture::{Shot, to_linear, to_srgb};
use quadrel::terrain::NodeId;
use quadrel::terrain::detail::{Draw, HeightPatch, IMAGE_SIDE, NODE_STEPS, Selection};
use wgpu::BindingResource::{Sampler, TextureView};
use wgpu::{BufferUsages, TextureFormat};

use self::atlas::{Atlas, Shape};
use self::pages::Pages;
use crate::pipelines::Program;
use crate::renderer::{Call, Plan};
use crate::{Error, Renderer, Result, resources};

const HEIGHTS: Shape = Shape { side: HeightPatch::SIDE, grid: [8, 4], format: TextureFormat::R32Float };
const IMAGERY: Shape = Shape { side: IMAGE_SIDE, grid: [4, 2], format: TextureFormat::Rgba8UnormSrgb };
/// The caches are made this many times as large as a selection needs, if the budget allows.
const HEADROOM: f64 = 2.5;
/// For what whole pages and layers leave unused.
const SPARE_BYTES: u64 = 16 << 20;

/// `TerrainUniforms` in `terrain.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TerrainUniforms {
    to_scene: [Vec4; 3],
    to_normal: [Vec4; 3],
    eye_high: Vec3,
    height_scale: f32,
    eye_low: Vec3,
    shore: f32,
}

/// `Patch` in `terrain.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Patch {
    corner: Vec2,
    step: f32,
    layer: i32,
}

/// `Node` in `terrain.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Node {
    origin: Vec2,
    step: f32,
    skirt_depth: f32,
    heights: Patch,
    imagery: Patch,
    first_vertex: u32,
    depth: u32,
}

/// The GPU's cache of one terrain's meshes, shading heights and imagery. It uploads what a selection
/// draws when it first draws it, and grows as needed up to its budget.
pub struct GpuTerrain {
    frame: Frame,
    budget_bytes: u64,
    bytes: u64,
    pages: Pages,
    heights: Atlas,
    imagery: Atlas,
    samplers: [wgpu::Sampler; 2],
    frames_drawn: u64,
}

impl fmt::Debug for GpuTerrain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuTerrain").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

impl GpuTerrain {
    /// An empty cache for the selections of a streamer that has `memory_bytes`. It holds at most 16 MiB
    /// more than that, and the 8192 patches of heights and 2048 of imagery that WebGPU's default limits
    /// allow.
    pub fn new(renderer: &Renderer, frame: &Frame, memory_bytes: usize) -> Self {
        let device = &renderer.device;
        let sampler = |filter| {
            device.create_sampler(&wgpu::SamplerDescriptor {
                mag_filter: filter,
                min_filter: filter,
                ..Default::default()
            })
        };
        Self {
            frame: frame.clone(),
            budget_bytes: (memory_bytes as u64).saturating_add(SPARE_BYTES),
            bytes: 0,
            pages: Pages::default(),
            heights: Atlas::new(device, HEIGHTS, 0),
            imagery: Atlas::new(device, IMAGERY, 0),
            samplers: [wgpu::FilterMode::Nearest, wgpu::FilterMode::Linear].map(sampler),
            frames_drawn: 0,
        }
    }

    /// The GPU memory that it holds.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn plan(&mut self, renderer: &Renderer, shot: &Shot, selection: &Selection) -> Result<Plan> {
        self.frames_drawn += 1;
        let draws = selection.draws();
        let mut placed = self.place(renderer, draws);
        if placed.is_none() {
            self.pages.clear();
            // With under half to spare, the pages would be emptied too often.
            let roomy = self.pages.capacity() >= 3 * mesh_bytes(draws) / 2;
            placed = roomy.then(|| self.place(renderer, draws)).flatten();
        }
        let (mut nodes, calls): (Vec<Node>, _) = match placed {
            Some(placed) => placed,
            None => {
                self.resize(renderer, draws)?;
                self.place(renderer, draws).expect("the caches were made to hold these draws")
            }
        };
        self.pages.flush(&renderer.queue);
        let imagery = nodes.iter().any(|node| node.imagery.layer >= 0);
        // A binding cannot be empty.
        nodes.push(Node::zeroed());
        let grid = resources::buffer(&renderer.device, BufferUsages::UNIFORM, &[self.grid(shot)]);
        let nodes = resources::buffer(&renderer.device, BufferUsages::STORAGE, &nodes);
        let bound = [
            grid.as_entire_binding(),
            nodes.as_entire_binding(),
            TextureView(&self.heights.view),
            Sampler(&self.samplers[0]),
            TextureView(&self.imagery.view),
            Sampler(&self.samplers[1]),
        ];
        Ok(Plan {
            program: Program::Terrain,
            imagery,
            cut_outs: false,
            group: resources::group(&renderer.device, &renderer.pipelines.layouts.terrain[0], &bound),
            index_format: wgpu::IndexFormat::Uint16,
            batches: self.pages.batches.clone(),
            calls,
        })
    }

    /// Finds or uploads all that the draws need; `None` if something has no room.
    fn place(&mut self, renderer: &Renderer, draws: &[Draw]) -> Option<(Vec<Node>, Vec<Call>)> {
        let (frame, root) = (self.frames_drawn, NodeId::root(&self.frame));
        let (mut nodes, mut calls) = (Vec::with_capacity(draws.len() + 1), Vec::with_capacity(draws.len()));
        for (instance, draw) in (0..).zip(draws) {
            let (id, spot) = (draw.mesh.node(), self.pages.place(&renderer.queue, draw)?);
            let (mut heights, mut imagery) = (Patch::NONE, Patch::NONE);
            if is_shaded(draw) {
                let texels = || bytemuck::cast_slice::<_, u8>(draw.shading.heights());
                let at = self.heights.place(renderer, draw.shading.key(), frame, texels)?;
                heights = Patch::new(id, draw.shading.node(), at, NODE_STEPS);
                if let Some(patch) = &draw.imagery {
                    let at =
                        self.imagery.place(renderer, patch.key(), frame, || premultiplied(patch.image()))?;
                    imagery = Patch::new(id, patch.node(), at, IMAGE_SIDE - 2);
                }
            }
            nodes.push(Node {
                origin: id.origin().map(|at| at as f32).into(),
                step: id.cells() as f32 / NODE_STEPS as f32,
                skirt_depth: draw.skirt_depth,
                heights,
                imagery,
                first_vertex: spot.first_vertex,
                depth: root.level.saturating_sub(id.level),
            });
            let indices = spot.first_index..spot.first_index + 3 * draw.triangles.len() as u32;
            calls.push(Call { batch: spot.page, indices, instance, cameras: draw.cameras });
        }
        Some((nodes, calls))
    }

    /// Makes caches that share the budget as these draws need it. An atlas that is large enough stays
    /// if the budget allows, since filling a new one holds up the frame.
    fn resize(&mut self, renderer: &Renderer, draws: &[Draw]) -> Result<()> {
        let shaded = || draws.iter().filter(|draw| is_shaded(draw));
        let heights: HashSet<u64> = shaded().map(|draw| draw.shading.key()).collect();
        let images: HashSet<u64> = shaded().filter_map(|draw| Some(draw.imagery.as_ref()?.key())).collect();
        let layers = [(HEIGHTS, heights.len()), (IMAGERY, images.len())].map(|(shape, patches)| {
            if patches == 0 { 0 } else { (patches as u32).div_ceil(shape.patches_in_layer()).max(2) }
        });
        let total = |meshes: u64, layers: [u32; 2]| {
            meshes
                + u64::from(layers[0]) * HEIGHTS.layer_bytes()
                + u64::from(layers[1]) * IMAGERY.layer_bytes()
        };
        let (meshes, most_layers) = (mesh_bytes(draws), renderer.device.limits().max_texture_array_layers);
        let (needed, allowed) =
            (total(meshes, layers), total(meshes, layers.map(|count| count.min(most_layers))));
        if needed > allowed.min(self.budget_bytes) {
            return Err(Error::OverBudget { needed, budget: allowed.min(self.budget_bytes) });
        }
        let growth = (self.budget_bytes as f64 / needed as f64).min(HEADROOM);
        let grown = layers.map(|count| ((f64::from(count) * growth) as u32).min(most_layers));
        let present = [self.heights.layers(), self.imagery.layers()];
        let kept =
            [0, 1].map(|k| if present[k] >= layers[k] + layers[k] / 8 { present[k] } else { grown[k] });
        let grown_meshes = (meshes as f64 * growth) as u64;
        let spare = self.budget_bytes.saturating_sub(total(0, kept));
        let (meshes, layers) = if spare >= grown_meshes.min(2 * meshes) {
            (grown_meshes.min(spare), kept)
        } else {
            (grown_meshes, grown)
        };
        self.pages = Pages::new(renderer, meshes);
        for (k, (atlas, shape)) in
            [(&mut self.heights, HEIGHTS), (&mut self.imagery, IMAGERY)].into_iter().enumerate()
        {
            if layers[k] != present[k] {
                *atlas = Atlas::new(&renderer.device, shape, layers[k]);
            }
        }
        self.bytes = total(meshes, layers);
        Ok(())
    }

    fn grid(&self, shot: &Shot) -> TerrainUniforms {
        let scale = self.frame.scene_scale();
        let to_scene = DMat3::from_diagonal(scale * shot.stretch())
            * DMat3::from_mat2(self.frame.placement().grid_to_ground.matrix2);
        let to_normal = to_scene.inverse().transpose() * to_scene.z_axis.z;
        let columns = |matrix: DMat3| [0, 1, 2].map(|k| DVec3::extend(matrix.col(k), 0.0).as_vec4());
        let [eye_high, eye_low] =
            resources::split(self.frame.scene_to_grid(shot.camera().eye() / shot.stretch()));
        TerrainUniforms {
            to_scene: columns(to_scene),
            to_normal: columns(to_normal),
            eye_high,
            height_scale: scale.z as f32,
            eye_low,
            shore: shot.shore() as f32,
        }
    }
}

impl Patch {
    const NONE: Self = Self { corner: Vec2::ZERO, step: 1.0, layer: -1 };

    /// Where a node lies in the patch of `covering`, which spans `texels` inside a rim of one.
    fn new(node: NodeId, covering: NodeId, at: wgpu::Origin3d, texels: u32) -> Self {
        let per_cell = texels as f32 / covering.cells() as f32;
        let offset = Vec2::from([0, 1].map(|axis| (node.origin()[axis] - covering.origin()[axis]) as f32));
        let corner = Vec2::new(at.x as f32, at.y as f32) + 1.0 + offset * per_cell;
        Self { corner, step: per_cell * node.cells() as f32 / NODE_STEPS as f32, layer: at.z as i32 }
    }
}

/// Whether the picture's own camera sees it. One that only casts a shadow needs no patches.
fn is_shaded(draw: &Draw) -> bool {
    draw.is_seen_by(0)
}

/// Room for the draws' meshes, with some for what is left unused at the end of each page.
fn mesh_bytes(draws: &[Draw]) -> u64 {
    let bytes = draws.iter().map(|draw| Pages::bytes(draw) as u64).sum::<u64>();
    bytes + bytes / 128 + (1 << 20)
}

/// Colours times alpha, so that filtering does not bleed what lies under transparent pixels.
fn premultiplied(image: &Image) -> Cow<'_, [u8]> {
    if image.pixels.iter().all(|pixel| pixel[3] == 255) {
        return image.pixels.as_flattened().into();
    }
    let scaled = |byte: u8, alpha: u8| match alpha {
        0 | 255 => byte & alpha,
        _ => (to_srgb(to_linear(f32::from(byte) / 255.0) * f32::from(alpha) / 255.0) * 255.0).round() as u8,
    };
    image.pixels.iter().flat_map(|&[r, g, b, a]| [scaled(r, a), scaled(g, a), scaled(b, a), a]).collect()
}
