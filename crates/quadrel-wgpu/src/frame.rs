//! The uniforms of a frame, and its shadow maps.

use bytemuck::{Pod, Zeroable};
use quadrel::glam::{DMat4, Mat4, Vec2, Vec3};
use quadrel::picture::{Light, Shot};
use quadrel::{Camera, Lens};
use wgpu::{BindingResource, TextureUsages};

use crate::{Renderer, resources};

/// `ViewUniforms` in `frame.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ViewUniforms {
    to_clip: Mat4,
    forward: Vec3,
    sun_cameras: u32,
    right: Vec3,
    pixel_spread: f32,
    top: Vec3,
    pixel_size: f32,
    stretch: Vec3,
    shadow_side: f32,
    size: Vec2,
    padding: Vec2,
    to_sun_clip: [Mat4; Shot::MAX_SUN_CAMERAS],
    sun_texels: [f32; 4],
}

pub struct FrameResources {
    shadow_side: u32,
    /// Made when a shot first has shadows.
    shadow_maps: Option<(wgpu::TextureView, [wgpu::TextureView; Shot::MAX_SUN_CAMERAS])>,
    /// Bound in their place while they are drawn, or if there are none.
    no_shadows: wgpu::TextureView,
    sampler: wgpu::Sampler,
}

impl FrameResources {
    pub fn new(device: &wgpu::Device, shadow_side: u32) -> Self {
        let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
            mag_filter: wgpu::FilterMode::Linear,
            min_filter: wgpu::FilterMode::Linear,
            compare: Some(wgpu::CompareFunction::GreaterEqual),
            ..Default::default()
        });
        let shadow_side = shadow_side.clamp(1, device.limits().max_texture_dimension_2d);
        Self { shadow_side, shadow_maps: None, no_shadows: depth_layers(device, 1), sampler }
    }

    /// The shadow map that the sun camera at this position is drawn into.
    pub fn shadow_map(&self, layer: usize) -> &wgpu::TextureView {
        &self.shadow_maps.as_ref().expect("made with the groups of a shot that has shadows").1[layer]
    }

    /// A bind group for each of the shot's cameras. They have a buffer of their own, so that several
    /// shots can go into one submission.
    pub fn groups(
        &mut self,
        device: &wgpu::Device,
        layout: &wgpu::BindGroupLayout,
        shot: &Shot,
    ) -> Vec<wgpu::BindGroup> {
        let frame = self.frame(shot);
        let alignment = device.limits().min_uniform_buffer_offset_alignment as usize;
        let [first, stride] =
            [size_of::<Light>(), size_of::<ViewUniforms>()].map(|size| size.next_multiple_of(alignment));
        let mut bytes = bytemuck::bytes_of(shot.light()).to_vec();
        for (at, &to_clip) in [frame.to_clip].iter().chain(&frame.to_sun_clip).enumerate() {
            bytes.resize(first + at * stride, 0);
            bytes.extend_from_slice(bytemuck::bytes_of(&ViewUniforms { to_clip, ..frame }));
        }
        let buffer = &resources::buffer(device, wgpu::BufferUsages::UNIFORM, &bytes);
        let part = |offset: usize, size: usize| {
            BindingResource::Buffer(wgpu::BufferBinding {
                buffer,
                offset: offset as u64,
                size: wgpu::BufferSize::new(size as u64),
            })
        };
        if frame.sun_cameras > 0 {
            self.shadow_maps.get_or_insert_with(|| {
                let all = depth_layers(device, self.shadow_side);
                let layers = std::array::from_fn(|layer| {
                    all.texture().create_view(&wgpu::TextureViewDescriptor {
                        dimension: Some(wgpu::TextureViewDimension::D2),
                        base_array_layer: layer as u32,
                        array_layer_count: Some(1),
                        ..Default::default()
                    })
                });
                (all, layers)
            });
        }
        let group = |at: usize| {
            let shadows =
                self.shadow_maps.as_ref().filter(|_| at == 0).map_or(&self.no_shadows, |maps| &maps.0);
            let (frame, light) =
                (part(first + at * stride, size_of::<ViewUniforms>()), part(0, size_of::<Light>()));
            resources::group(
                device,
                layout,
                &[
                    frame,
                    light,
                    BindingResource::TextureView(shadows),
                    BindingResource::Sampler(&self.sampler),
                ],
            )
        };
        (0..shot.cameras().len()).map(group).collect()
    }

    fn frame(&self, shot: &Shot) -> ViewUniforms {
        let (camera, suns) = (shot.camera(), &shot.cameras()[1..]);
        let to_clip = |other: &Camera| {
            (other.relative_view_projection() * DMat4::from_translation(camera.eye() - other.eye())).as_mat4()
        };
        let ([right, top, forward], [columns, rows]) =
            (camera.axes().map(|axis| axis.as_vec3()), camera.size());
        let size = Vec2::new(columns as f32, rows as f32);
        let pixel_spread = if matches!(camera.lens(), Lens::Perspective { .. }) {
            camera.pixel_size(1.0) as f32
        } else {
            0.0
        };
        let texel = |sun: &Camera| {
            (sun.pixel_size(0.0) * f64::from(sun.size()[1]) / f64::from(self.shadow_side)) as f32
        };
        ViewUniforms {
            to_clip: to_clip(camera),
            forward,
            sun_cameras: suns.len() as u32,
            right: right * (pixel_spread * size.x / 2.0),
            pixel_spread,
            top: top * (pixel_spread * size.y / 2.0),
            pixel_size: camera.pixel_size(0.0) as f32,
            stretch: shot.stretch().as_vec3(),
            shadow_side: self.shadow_side as f32,
            size,
            padding: Vec2::ZERO,
            to_sun_clip: std::array::from_fn(|at| suns.get(at).map_or(Mat4::ZERO, to_clip)),
            sun_texels: std::array::from_fn(|at| suns.get(at).map_or(0.0, texel)),
        }
    }
}

fn depth_layers(device: &wgpu::Device, side: u32) -> wgpu::TextureView {
    let usage = TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING;
    resources::texture_array(
        device,
        resources::texture([side; 2], Renderer::DEPTH_FORMAT, usage),
        Shot::MAX_SUN_CAMERAS as u32,
    )
}
