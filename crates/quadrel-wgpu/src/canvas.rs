//! Textures to draw into, and reading them back.

use std::sync::mpsc;

use quadrel::glam::DVec2;
use quadrel::mesh::Image;
use quadrel::picture::{Picture, Shot};
use quadrel::{Camera, Lens};
use wgpu::{BufferUsages, TextureFormat, TextureUsages, TextureView};

use crate::pipelines::DEPTH_BITS;
use crate::{Content, DrawCounts, Error, Line, Renderer, Result, Target, resources};

/// The most bytes that are read back at once.
const BAND_BYTES: u32 = 32 << 20;

/// An off-screen target that suits a renderer.
#[derive(Debug)]
pub struct Canvas {
    size: [u32; 2],
    colour: TextureView,
    /// What is drawn into and then resolved, if there are several samples.
    samples: Option<TextureView>,
    depth: TextureView,
}

impl Canvas {
    /// Takes columns and rows.
    pub fn new(renderer: &Renderer, size: [u32; 2]) -> Result<Self> {
        let (options, limit) = (renderer.options, renderer.device.limits().max_texture_dimension_2d);
        if !size.iter().all(|side| (1..=limit).contains(side)) {
            return Err(Error::PictureSize { size, limit });
        }
        let hidden = |format| attachment(renderer, size, format, options.samples, TextureUsages::empty());
        Ok(Self {
            size,
            colour: attachment(
                renderer,
                size,
                options.format,
                1,
                TextureUsages::COPY_SRC | TextureUsages::TEXTURE_BINDING,
            ),
            samples: (options.samples > 1).then(|| hidden(options.format)),
            depth: hidden(Renderer::DEPTH_FORMAT),
        })
    }

    /// Its columns and rows.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// What to give to [`Renderer::draw`].
    pub fn target(&self) -> Target<'_> {
        let resolve = self.samples.as_ref().map(|_| &self.colour);
        Target { colour: self.samples.as_ref().unwrap_or(&self.colour), resolve, depth: &self.depth }
    }

    /// The finished picture, for a shader to read.
    pub fn colour(&self) -> &TextureView {
        &self.colour
    }

    /// Waits for all that was submitted, and reads the colours. The format must be eight-bit RGBA.
    pub fn image(&self, renderer: &Renderer) -> Result<Image> {
        let format = self.colour.texture().format();
        if format.remove_srgb_suffix() != TextureFormat::Rgba8Unorm {
            return Err(Error::invalid(format!("a canvas in {format:?} cannot be read as an image")));
        }
        Ok(Image {
            columns: self.size[0],
            rows: self.size[1],
            pixels: read(renderer, self.colour.texture())?,
        })
    }

    /// Draws a shot, waits, and reads its colours and the depth at each pixel's centre.
    pub fn picture(
        &self,
        renderer: &mut Renderer,
        shot: &Shot,
        content: Content,
        lines: &[Line],
    ) -> Result<(Picture, DrawCounts)> {
        if shot.camera().size() != self.size {
            return Err(Error::invalid("the camera and the canvas differ in size"));
        }
        let bits = attachment(renderer, self.size, DEPTH_BITS, 1, TextureUsages::COPY_SRC);
        let depth = attachment(renderer, self.size, Renderer::DEPTH_FORMAT, 1, TextureUsages::empty());
        let depths = Target { colour: &bits, resolve: None, depth: &depth };
        let mut encoder = renderer.device.create_command_encoder(&Default::default());
        let drawn =
            renderer.draw_with_depths(&mut encoder, self.target(), Some(depths), shot, content, lines)?;
        renderer.queue.submit([encoder.finish()]);
        let depths = read(renderer, bits.texture())?.into_iter().enumerate();
        let depths =
            depths.map(|(pixel, bits)| true_depth(shot.camera(), pixel, f32::from_ne_bytes(bits))).collect();
        Ok((Picture { image: self.image(renderer)?, depths }, drawn))
    }
}

fn attachment(
    renderer: &Renderer,
    size: [u32; 2],
    format: TextureFormat,
    sample_count: u32,
    usage: TextureUsages,
) -> TextureView {
    let descriptor = resources::texture(size, format, TextureUsages::RENDER_ATTACHMENT | usage);
    renderer
        .device
        .create_texture(&wgpu::TextureDescriptor { sample_count, ..descriptor })
        .create_view(&Default::default())
}

/// From a depth buffer's value to the distance along the view axis; NaN for sky and beyond the view
/// distance.
fn true_depth(camera: &Camera, pixel: usize, stored: f32) -> f32 {
    let depth = match camera.lens() {
        Lens::Perspective { .. } => camera.near() / f64::from(stored),
        Lens::Orthographic { depth, .. } => depth * (1.0 - f64::from(stored)),
    };
    let too_far = camera.far().is_finite() && {
        let columns = camera.size()[0] as usize;
        let ray = camera.ray(DVec2::new((pixel % columns) as f64, (pixel / columns) as f64) + 0.5);
        depth > ray.max_distance * ray.direction.dot(camera.axes()[2])
    };
    if stored == 0.0 || too_far { f32::NAN } else { depth as f32 }
}

/// The texels of a texture that has four bytes in each.
fn read(renderer: &Renderer, texture: &wgpu::Texture) -> Result<Vec<[u8; 4]>> {
    let (width, height) = (texture.width(), texture.height());
    let stride = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
    let band = (BAND_BYTES / stride).min(height);
    let usage = BufferUsages::COPY_DST | BufferUsages::MAP_READ;
    let buffer = resources::empty_buffer(&renderer.device, usage, (stride * band).into());
    let mut texels = Vec::with_capacity(width as usize * height as usize);
    for y in (0..height).step_by(band as usize) {
        let rows = band.min(height - y);
        let mut encoder = renderer.device.create_command_encoder(&Default::default());
        let layout =
            wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(stride), rows_per_image: None };
        encoder.copy_texture_to_buffer(
            wgpu::TexelCopyTextureInfo {
                origin: wgpu::Origin3d { x: 0, y, z: 0 },
                ..texture.as_image_copy()
            },
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            wgpu::Extent3d { width, height: rows, depth_or_array_layers: 1 },
        );
        renderer.queue.submit([encoder.finish()]);
        let (sender, receiver) = mpsc::channel();
        buffer.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        renderer.device.poll(wgpu::PollType::wait_indefinitely()).map_err(Error::device)?;
        receiver.recv().map_err(Error::device)?.map_err(Error::device)?;
        for row in
            buffer.get_mapped_range(..).map_err(Error::device)?.chunks(stride as usize).take(rows as usize)
        {
            texels.extend_from_slice(&row.as_chunks().0[..width as usize]);
        }
        buffer.unmap();
    }
    Ok(texels)
}
