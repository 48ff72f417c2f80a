//! A mesh on the GPU.

mod parts;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use quadrel::glam::{DAffine2, DVec3, Vec3, Vec4};
use quadrel::mesh::{DrawList, Image, Paint, Texture, Wrap};
use quadrel::picture::{QuadMap, Shot, mip_chain};
use quadrel::{Axis, Mesh, MeshTree};
use wgpu::{BindingResource, BufferUsages, TextureUsages};

use self::parts::{Part, Vertex};
use crate::pipelines::Program;
use crate::renderer::{Batch, Call, Plan};
use crate::{Renderer, Result, resources};

/// `MeshUniforms` in `mesh.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MeshUniforms {
    eye_high: Vec3,
    height: f32,
    eye_low: Vec3,
    painted: f32,
    to_square: [Vec4; 2],
    least_square: f32,
    padding: Vec3,
}

/// A mesh's vertices, textures and quads on the GPU, with its triangles in its tree's draw order.
/// It is held in as many buffers as the device's limits ask for.
pub struct GpuMesh {
    origin: DVec3,
    up: Axis,
    painted: bool,
    has_cut_outs: bool,
    parts: Vec<Part>,
    batches: Vec<Batch>,
    squares: wgpu::Buffer,
    ground_to_unit: DAffine2,
}

impl fmt::Debug for GpuMesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuMesh").field("origin", &self.origin).finish_non_exhaustive()
    }
}

impl GpuMesh {
    /// Uploads a mesh, given with the tree built from it. A texture larger than the device allows
    /// is halved until it fits.
    pub fn new(renderer: &Renderer, mesh: &Mesh, tree: &MeshTree, paint: &Paint) -> Result<Self> {
        paint.validate_for(mesh, tree)?;
        let (device, limits) = (&renderer.device, renderer.device.limits());
        let most_bytes =
            limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(128 << 20) as usize;
        let white = Texture::from(Image { columns: 1, rows: 1, pixels: vec![[255; 4]] });
        let mut samplers = HashMap::default();
        let (mut textures, mut numbers) = (HashMap::default(), vec![None; mesh.positions().len()]);
        let split = parts::split(tree.order(), paint, (most_bytes / size_of::<[Vertex; 3]>()) as u32);
        let upload = |(part, texture): (Part, Option<&Texture>)| {
            let (vertices, indices) = part.geometry(mesh, tree.order(), paint, &mut numbers);
            let vertices = resources::buffer(device, BufferUsages::STORAGE, &vertices);
            let indices = resources::buffer(device, BufferUsages::STORAGE | BufferUsages::INDEX, &indices);
            let Texture { image, wrap, .. } = texture.unwrap_or(&white);
            let sampler = samplers.entry(*wrap).or_insert_with(|| sampler(device, *wrap));
            let view = textures.entry(Arc::as_ptr(image)).or_insert_with(|| upload_texture(renderer, image));
            let (view, sampler) = (BindingResource::TextureView(view), BindingResource::Sampler(sampler));
            let bound = [vertices.as_entire_binding(), indices.as_entire_binding(), view, sampler];
            (
                part,
                Batch {
                    group: resources::group(device, &renderer.pipelines.layouts.mesh[1], &bound),
                    indices,
                },
            )
        };
        let (parts, batches) = split.into_iter().map(upload).unzip();
        let quads = QuadMap::of_mesh(tree, &DrawList::new());
        let fitting = most_bytes / size_of::<[u32; 4]>();
        let within =
            |children: &[u32; 4]| children.map(|child| if (child as usize) < fitting { child } else { 0 });
        let squares: Vec<_> = quads.children().iter().take(fitting).map(within).collect();
        Ok(Self {
            origin: mesh.origin(),
            up: tree.up(),
            painted: paint.has_colours(),
            has_cut_outs: paint.has_cut_outs(),
            parts,
            batches,
            squares: resources::buffer(device, BufferUsages::STORAGE, &squares),
            ground_to_unit: quads.ground_to_unit(),
        })
    }

    pub(crate) fn plan(&self, renderer: &Renderer, shot: &Shot, lists: &[DrawList]) -> Plan {
        let [eye_high, eye_low] = resources::split(shot.camera().eye() / shot.stretch() - self.origin);
        let (matrix, corner) =
            (self.ground_to_unit.matrix2, self.ground_to_unit.transform_point2(self.up.ground(self.origin)));
        let placement = MeshUniforms {
            eye_high,
            height: (self.origin[self.up.index()] - shot.shore()) as f32,
            eye_low,
            painted: self.painted.into(),
            to_square: [0, 1].map(|axis| self.up.lift(matrix.row(axis), 0.0).extend(corner[axis]).as_vec4()),
            least_square: (QuadMap::LEAST_PIXELS * matrix.x_axis.length()) as f32,
            padding: Vec3::ZERO,
        };
        let placement = resources::buffer(&renderer.device, BufferUsages::UNIFORM, &[placement]);
        let bound = [placement.as_entire_binding(), self.squares.as_entire_binding()];
        let mut calls = Vec::new();
        for (camera, list) in lists.iter().enumerate().take(shot.cameras().len()) {
            for (batch, part) in self.parts.iter().enumerate() {
                let call = |own: std::ops::Range<u32>| Call {
                    batch,
                    indices: 3 * own.start..3 * own.end,
                    instance: 0,
                    cameras: 1 << camera,
                };
                calls.extend(part.kept(list.ranges()).into_iter().map(call));
            }
        }
        Plan {
            program: Program::Mesh,
            imagery: false,
            cut_outs: self.has_cut_outs,
            group: resources::group(&renderer.device, &renderer.pipelines.layouts.mesh[0], &bound),
            index_format: wgpu::IndexFormat::Uint32,
            batches: self.batches.clone(),
            calls,
        }
    }
}

fn sampler(device: &wgpu::Device, wrap: [Wrap; 2]) -> wgpu::Sampler {
    let [address_mode_u, address_mode_v] = wrap.map(|wrap| match wrap {
        Wrap::Repeat => wgpu::AddressMode::Repeat,
        Wrap::Mirror => wgpu::AddressMode::MirrorRepeat,
        Wrap::Clamp => wgpu::AddressMode::ClampToEdge,
    });
    device.create_sampler(&wgpu::SamplerDescriptor {
        address_mode_u,
        address_mode_v,
        mag_filter: wgpu::FilterMode::Linear,
        min_filter: wgpu::FilterMode::Linear,
        mipmap_filter: wgpu::MipmapFilterMode::Linear,
        anisotropy_clamp: 8,
        ..Default::default()
    })
}

fn upload_texture(renderer: &Renderer, image: &Image) -> wgpu::TextureView {
    let (smaller, limit) = (mip_chain(image), renderer.device.limits().max_texture_dimension_2d);
    let levels: Vec<&Image> =
        [image].into_iter().chain(&smaller).filter(|level| level.columns.max(level.rows) <= limit).collect();
    let usage = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST;
    let descriptor =
        resources::texture([levels[0].columns, levels[0].rows], wgpu::TextureFormat::Rgba8UnormSrgb, usage);
    let texture = renderer
        .device
        .create_texture(&wgpu::TextureDescriptor { mip_level_count: levels.len() as u32, ..descriptor });
    for (mip_level, level) in (0..).zip(levels) {
        let to = wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() };
        resources::write_texels(
            &renderer.queue,
            to,
            [level.columns, level.rows],
            level.pixels.as_flattened(),
        );
    }
    texture.create_view(&Default::default())
}
