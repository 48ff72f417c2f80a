//! Bind group layouts, and pipelines that are compiled when they are first needed.

use foldhash::HashMap;
use quadrel::picture::Overlay;
use wgpu::{
    BindGroupLayout, BindingType, BufferBindingType, CompareFunction, SamplerBindingType, ShaderStages,
    TextureSampleType, TextureViewDimension,
};

use crate::resources::LABEL;
use crate::{Renderer, RendererOptions};

/// The format that the bits of depths are read back through.
pub const DEPTH_BITS: wgpu::TextureFormat = wgpu::TextureFormat::R32Uint;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Program {
    Sky,
    Lines,
    Mesh,
    Terrain,
}

/// What a pipeline writes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Output {
    #[default]
    Colour,
    Shadow,
    DepthBits,
}

/// The switches of `frame.wgsl`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    pub output: Output,
    pub overlay: Option<Overlay>,
    pub shadows: bool,
    pub imagery: bool,
    pub cut_outs: bool,
    pub hidden: bool,
}

/// The frame's layout is group 0 of every program; a pair is groups 1 and 2.
pub struct Layouts {
    pub frame: BindGroupLayout,
    pub lines: BindGroupLayout,
    pub mesh: [BindGroupLayout; 2],
    pub terrain: [BindGroupLayout; 2],
}

impl Layouts {
    fn new(device: &wgpu::Device) -> Self {
        let (vertex, fragment, both) =
            (ShaderStages::VERTEX, ShaderStages::FRAGMENT, ShaderStages::VERTEX_FRAGMENT);
        let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        let (uniform, storage) =
            (buffer(BufferBindingType::Uniform), buffer(BufferBindingType::Storage { read_only: true }));
        let texture = |sample_type, view_dimension| {
            (fragment, BindingType::Texture { sample_type, view_dimension, multisampled: false })
        };
        let array = |sample_type| texture(sample_type, TextureViewDimension::D2Array);
        let sampler = |kind| (fragment, BindingType::Sampler(kind));
        let (colours, filtering) =
            (TextureSampleType::Float { filterable: true }, sampler(SamplerBindingType::Filtering));
        let layout = |entries: &[(ShaderStages, BindingType)]| {
            let entry = |(binding, &(visibility, ty))| wgpu::BindGroupLayoutEntry {
                binding,
                visibility,
                ty,
                count: None,
            };
            let entries: Vec<_> = (0..).zip(entries).map(entry).collect();
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: LABEL,
                entries: &entries,
            })
        };
        Self {
            frame: layout(&[
                (both, uniform),
                (both, uniform),
                array(TextureSampleType::Depth),
                sampler(SamplerBindingType::Comparison),
            ]),
            lines: layout(&[(vertex, storage)]),
            mesh: [
                layout(&[(both, uniform), (fragment, storage)]),
                layout(&[
                    (vertex, storage),
                    (vertex, storage),
                    texture(colours, TextureViewDimension::D2),
                    filtering,
                ]),
            ],
            terrain: [
                layout(&[
                    (both, uniform),
                    (vertex, storage),
                    array(TextureSampleType::Float { filterable: false }),
                    sampler(SamplerBindingType::NonFiltering),
                    array(colours),
                    filtering,
                ]),
                layout(&[(vertex, storage)]),
            ],
        }
    }
}

pub struct Pipelines {
    pub layouts: Layouts,
    device: wgpu::Device,
    options: RendererOptions,
    modules: HashMap<Program, wgpu::ShaderModule>,
    compiled: HashMap<(Program, Variant), wgpu::RenderPipeline>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device, options: RendererOptions) -> Self {
        let (modules, compiled) = Default::default();
        Self { layouts: Layouts::new(device), device: device.clone(), options, modules, compiled }
    }

    pub fn get(&mut self, program: Program, variant: Variant) -> &wgpu::RenderPipeline {
        if !self.compiled.contains_key(&(program, variant)) {
            let pipeline = self.compile(program, variant);
            self.compiled.insert((program, variant), pipeline);
        }
        &self.compiled[&(program, variant)]
    }

    fn compile(&mut self, program: Program, variant: Variant) -> wgpu::RenderPipeline {
        let Self { layouts, device, options, modules, .. } = self;
        let (source, own_layouts) = match program {
            Program::Sky => (include_str!("shaders/sky.wgsl"), &[][..]),
            Program::Lines => (include_str!("shaders/lines.wgsl"), std::slice::from_ref(&layouts.lines)),
            Program::Mesh => (include_str!("shaders/mesh.wgsl"), &layouts.mesh[..]),
            Program::Terrain => (include_str!("shaders/terrain.wgsl"), &layouts.terrain[..]),
        };
        let module = &*modules.entry(program).or_insert_with(|| {
            let source =
                [include_str!("shaders/light.wgsl"), include_str!("shaders/frame.wgsl"), source].concat();
            device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: LABEL,
                source: wgpu::ShaderSource::Wgsl(source.into()),
            })
        });
        let groups: Vec<_> = [&layouts.frame].into_iter().chain(own_layouts).map(Some).collect();
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: LABEL,
            bind_group_layouts: &groups,
            immediate_size: 0,
        });
        let overlay = match variant.overlay {
            None => 0.0,
            Some(Overlay::Quads | Overlay::Lod) => 1.0,
            Some(Overlay::Wireframe) => 2.0,
        };
        let constants = [
            ("OVERLAY", overlay),
            ("SHADOWS", variant.shadows.into()),
            ("IMAGERY", variant.imagery.into()),
            ("CUT_OUTS", variant.cut_outs.into()),
            ("HIDDEN", variant.hidden.into()),
            ("ENCODE", stores_srgb_unconverted(options.format).into()),
        ];
        let compilation_options =
            wgpu::PipelineCompilationOptions { constants: &constants, ..Default::default() };
        let blend = (program == Program::Lines).then_some(wgpu::BlendState::ALPHA_BLENDING);
        let (entry_point, target, samples) = match variant.output {
            Output::Colour => (
                Some("fragment"),
                Some(wgpu::ColorTargetState { blend, ..options.format.into() }),
                options.samples,
            ),
            Output::DepthBits => (Some("depth_bits"), Some(DEPTH_BITS.into()), 1),
            Output::Shadow => (variant.cut_outs.then_some("shadow"), None, 1),
        };
        let targets = [target];
        let targets = &targets[..usize::from(variant.output != Output::Shadow)];
        // Depth is reversed, so a negative bias moves a caster away from the sun.
        let slope_scale = if variant.output == Output::Shadow { -1.5 } else { 0.0 };
        device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: LABEL,
            layout: Some(&layout),
            vertex: wgpu::VertexState {
                module,
                entry_point: Some("vertex"),
                compilation_options: compilation_options.clone(),
                buffers: &[],
            },
            fragment: entry_point.map(|_| wgpu::FragmentState {
                module,
                entry_point,
                compilation_options,
                targets,
            }),
            primitive: Default::default(),
            depth_stencil: Some(wgpu::DepthStencilState {
                format: Renderer::DEPTH_FORMAT,
                depth_write_enabled: Some(matches!(program, Program::Mesh | Program::Terrain)),
                depth_compare: Some(if variant.hidden {
                    CompareFunction::Less
                } else {
                    CompareFunction::GreaterEqual
                }),
                stencil: Default::default(),
                bias: wgpu::DepthBiasState { slope_scale, ..Default::default() },
            }),
            multisample: wgpu::MultisampleState { count: samples, ..Default::default() },
            multiview_mask: None,
            cache: None,
        })
    }
}

/// Whether a target is shown as sRGB but does not convert to it. Floats are taken to be linear.
fn stores_srgb_unconverted(format: wgpu::TextureFormat) -> bool {
    use wgpu::TextureFormat::{Bgra8Unorm, Rgb10a2Unorm, Rgba8Unorm};
    matches!(format, Rgba8Unorm | Bgra8Unorm | Rgb10a2Unorm)
}
