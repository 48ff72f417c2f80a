//! The passes of a frame.

use std::fmt;
use std::ops::Range;

use quadrel::mesh::DrawList;
use quadrel::picture::{Overlay, Shot};
use quadrel::terrain::detail::Selection;
use wgpu::{CommandEncoder, RenderPass, TextureView};

use crate::frame::FrameResources;
use crate::pipelines::{Output, Pipelines, Program, Variant};
use crate::{Error, GpuMesh, GpuTerrain, Line, Result, resources};

/// What a [`Renderer`] draws into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RendererOptions {
    /// Of the colour target. Eight- and ten-bit formats end up holding sRGB, and others linear light.
    /// Default: `Rgba8UnormSrgb`.
    pub format: wgpu::TextureFormat,
    /// Of the colour and depth targets: 1 or 4. Default: 4.
    pub samples: u32,
    /// Texels along a side of each of the three shadow maps; a power of two. Default: 2048.
    pub shadow_side: u32,
}

impl Default for RendererOptions {
    fn default() -> Self {
        Self { format: wgpu::TextureFormat::Rgba8UnormSrgb, samples: 4, shadow_side: 2048 }
    }
}

/// The caller's attachments, of the camera's size. All are replaced and stored, so a later pass can
/// add to them.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// With the options' format and samples.
    pub colour: &'a TextureView,
    /// Where several samples are resolved to.
    pub resolve: Option<&'a TextureView>,
    /// In [`Renderer::DEPTH_FORMAT`]. It gets the reversed depths of
    /// [`Camera::relative_view_projection`](quadrel::Camera::relative_view_projection).
    pub depth: &'a TextureView,
}

/// What to draw.
#[derive(Debug)]
pub enum Content<'a> {
    /// A mesh, and what is kept of it for each of [`Shot::cameras`].
    Mesh(&'a GpuMesh, &'a [DrawList]),
    /// A terrain, and a selection for as many cameras as [`Shot::cameras`], in that order.
    Terrain(&'a mut GpuTerrain, &'a Selection),
}

/// What a picture took, shadow maps left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DrawCounts {
    /// Skirts included.
    pub triangles: u64,
    /// For the mesh or the terrain.
    pub draw_calls: usize,
}

/// The draw calls of a mesh or a terrain for all cameras.
pub(crate) struct Plan {
    pub program: Program,
    pub imagery: bool,
    pub cut_outs: bool,
    pub group: wgpu::BindGroup,
    pub index_format: wgpu::IndexFormat,
    pub batches: Vec<Batch>,
    pub calls: Vec<Call>,
}

/// Triangles that can be drawn without binding anything else.
#[derive(Clone)]
pub(crate) struct Batch {
    pub group: wgpu::BindGroup,
    pub indices: wgpu::Buffer,
}

pub(crate) struct Call {
    pub batch: usize,
    pub indices: Range<u32>,
    pub instance: u32,
    /// A bit for each camera that it is for.
    pub cameras: u32,
}

/// Draws shots. It holds the pipelines, each compiled on first use, and the shadow maps.
pub struct Renderer {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) options: RendererOptions,
    pub(crate) pipelines: Pipelines,
    frame: FrameResources,
}

impl fmt::Debug for Renderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renderer").field("options", &self.options).finish_non_exhaustive()
    }
}

impl Renderer {
    /// The format of depth targets.
    pub const DEPTH_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;

    /// Checks the options. Needs no optional feature of the device.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, options: &RendererOptions) -> Result<Self> {
        let options @ RendererOptions { format, samples, shadow_side } = *options;
        let is_target = format
            .guaranteed_format_features(device.features())
            .allowed_usages
            .contains(wgpu::TextureUsages::RENDER_ATTACHMENT);
        if !is_target
            || !matches!(
                format.sample_type(None, None),
                Some(wgpu::TextureSampleType::Float { filterable: true })
            )
        {
            return Err(Error::invalid(format!("colours cannot be drawn into {format:?}")));
        }
        if ![1, 4].contains(&samples) {
            return Err(Error::invalid(format!("a pixel has 1 or 4 samples, not {samples}")));
        }
        let limit = device.limits().max_texture_dimension_2d;
        if !shadow_side.is_power_of_two() || shadow_side > limit {
            return Err(Error::invalid(format!(
                "a shadow map's side is a power of two up to {limit}, not {shadow_side}"
            )));
        }
        let (pipelines, frame) =
            (Pipelines::new(device, options), FrameResources::new(device, options.shadow_side));
        Ok(Self { device: device.clone(), queue: queue.clone(), options, pipelines, frame })
    }

    /// Records the shadow maps, the content, the sky and the lines. The content may have been culled
    /// for another shot than this one, which shows what that shot keeps.
    ///
    /// A terrain's uploads go through the queue, so submit the encoder before the same
    /// [`GpuTerrain`] is drawn again.
    pub fn draw(
        &mut self,
        encoder: &mut CommandEncoder,
        target: Target,
        shot: &Shot,
        content: Content,
        lines: &[Line],
    ) -> Result<DrawCounts> {
        self.draw_with_depths(encoder, target, None, shot, content, lines)
    }

    /// Also draws the bits of the depth at each pixel's centre into the colour of `depths`.
    pub(crate) fn draw_with_depths(
        &mut self,
        encoder: &mut CommandEncoder,
        target: Target,
        depths: Option<Target>,
        shot: &Shot,
        content: Content,
        lines: &[Line],
    ) -> Result<DrawCounts> {
        let plan = match content {
            Content::Mesh(_, lists) if lists.len() < shot.cameras().len() => {
                return Err(Error::invalid(
                    "a mesh needs a list for each of the shot's cameras: see Shot::cull",
                ));
            }
            Content::Mesh(mesh, lists) => mesh.plan(self, shot, lists),
            Content::Terrain(terrain, selection) => terrain.plan(self, shot, selection)?,
        };
        let groups = self.frame.groups(&self.device, &self.pipelines.layouts.frame, shot);
        for (camera, group) in groups.iter().enumerate().skip(1) {
            let mut pass = begin(encoder, None, self.frame.shadow_map(camera - 1), group);
            self.draw_plan(
                &mut pass,
                &plan,
                camera,
                Variant { output: Output::Shadow, cut_outs: plan.cut_outs, ..Default::default() },
            );
        }
        if let Some(depths) = depths {
            let mut pass = begin(encoder, Some(depths), depths.depth, &groups[0]);
            self.draw_plan(&mut pass, &plan, 0, Variant { output: Output::DepthBits, ..Default::default() });
        }
        let mut pass = begin(encoder, Some(target), target.depth, &groups[0]);
        let variant = Variant {
            overlay: shot.look().overlay,
            shadows: groups.len() > 1,
            imagery: plan.imagery,
            cut_outs: plan.cut_outs,
            ..Default::default()
        };
        let drawn = self.draw_plan(&mut pass, &plan, 0, variant);
        pass.set_pipeline(self.pipelines.get(Program::Sky, Variant::default()));
        pass.draw(0..3, 0..1);
        self.draw_lines(&mut pass, shot, lines);
        Ok(drawn)
    }

    fn draw_plan(
        &mut self,
        pass: &mut RenderPass,
        plan: &Plan,
        camera: usize,
        variant: Variant,
    ) -> DrawCounts {
        pass.set_pipeline(self.pipelines.get(plan.program, variant));
        pass.set_bind_group(1, &plan.group, &[]);
        let (mut drawn, mut bound) = (DrawCounts::default(), None);
        for call in plan.calls.iter().filter(|call| call.cameras >> camera & 1 != 0) {
            if bound.replace(call.batch) != bound {
                pass.set_bind_group(2, &plan.batches[call.batch].group, &[]);
                pass.set_index_buffer(plan.batches[call.batch].indices.slice(..), plan.index_format);
            }
            let instances = call.instance..call.instance + 1;
            if variant.overlay == Some(Overlay::Wireframe) {
                pass.draw(call.indices.clone(), instances);
            } else {
                pass.draw_indexed(call.indices.clone(), 0, instances);
            }
            drawn.triangles += call.indices.len() as u64 / 3;
            drawn.draw_calls += 1;
        }
        drawn
    }

    fn draw_lines(&mut self, pass: &mut RenderPass, shot: &Shot, lines: &[Line]) {
        /// 32 MiB of segments, well within what a device can bind.
        const AT_ONCE: usize = 1 << 20;
        let segments: Vec<_> = lines.iter().filter_map(|line| line.segment(shot)).collect();
        for segments in segments.chunks(AT_ONCE) {
            let buffer = resources::buffer(&self.device, wgpu::BufferUsages::STORAGE, segments);
            let group =
                resources::group(&self.device, &self.pipelines.layouts.lines, &[buffer.as_entire_binding()]);
            for hidden in [true, false] {
                pass.set_pipeline(
                    self.pipelines.get(Program::Lines, Variant { hidden, ..Default::default() }),
                );
                pass.set_bind_group(1, &group, &[]);
                pass.draw(0..6 * segments.len() as u32, 0..1);
            }
        }
    }
}

/// Starts a pass that clears its attachments, with the frame's group bound.
fn begin<'a>(
    encoder: &'a mut CommandEncoder,
    target: Option<Target>,
    depth: &TextureView,
    group: &wgpu::BindGroup,
) -> RenderPass<'a> {
    let colour = target.map(|target| wgpu::RenderPassColorAttachment {
        view: target.colour,
        depth_slice: None,
        resolve_target: target.resolve,
        ops: Default::default(),
    });
    let colours = [colour];
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        label: resources::LABEL,
        color_attachments: &colours[..usize::from(target.is_some())],
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view: depth,
            depth_ops: Some(Default::default()),
            stencil_ops: None,
        }),
        ..Default::default()
    });
    pass.set_bind_group(0, group, &[]);
    pass
}
