//! Short ways to make the wgpu objects that the renderer uses.

use bytemuck::Pod;
use quadrel::glam::{DVec3, Vec3};
use wgpu::util::DeviceExt;
use wgpu::{BindingResource, BufferUsages, Device, TextureFormat, TextureUsages};

pub const LABEL: Option<&str> = Some("quadrel");

pub fn buffer<T: Pod>(device: &Device, usage: BufferUsages, contents: &[T]) -> wgpu::Buffer {
    let contents = bytemuck::cast_slice(contents);
    device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: LABEL, contents, usage })
}

pub fn empty_buffer(device: &Device, usage: BufferUsages, size: u64) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: LABEL, size, usage, mapped_at_creation: false })
}

/// Binds the resources at 0, 1, 2 and so on.
pub fn group(
    device: &Device,
    layout: &wgpu::BindGroupLayout,
    resources: &[BindingResource],
) -> wgpu::BindGroup {
    let entries = (0..)
        .zip(resources)
        .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource: resource.clone() });
    device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: LABEL,
        layout,
        entries: &entries.collect::<Vec<_>>(),
    })
}

/// A flat texture with one sample and no mip levels.
pub fn texture(
    [width, height]: [u32; 2],
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: LABEL,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
    }
}

/// An array of at least two layers, since OpenGL takes a single layer for a flat texture.
pub fn texture_array(
    device: &Device,
    mut descriptor: wgpu::TextureDescriptor,
    layers: u32,
) -> wgpu::TextureView {
    descriptor.size.depth_or_array_layers = layers.max(2);
    device.create_texture(&descriptor).create_view(&Default::default())
}

/// Fills a rectangle of a texture that has four bytes a texel.
pub fn write_texels(
    queue: &wgpu::Queue,
    to: wgpu::TexelCopyTextureInfo,
    [width, height]: [u32; 2],
    bytes: &[u8],
) {
    let layout =
        wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(4 * width), rows_per_image: None };
    queue.write_texture(to, bytes, layout, wgpu::Extent3d { width, height, depth_or_array_layers: 1 });
}

/// Two floats whose sum is the point. Subtracting one and then the other loses nothing near it.
pub fn split(point: DVec3) -> [Vec3; 2] {
    [point.as_vec3(), (point - point.as_vec3().as_dvec3()).as_vec3()]
}
