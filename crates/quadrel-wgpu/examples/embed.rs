//! Draws a streaming terrain inside an application's own window, device and loop:
//! `cargo run --release --example embed`

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use quadrel::glam::DVec2;
use quadrel::landscape::Landscape;
use quadrel::picture::{Look, Shot, Survey};
use quadrel::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
use quadrel::{Axis, Camera, Lens, Terrain};
use quadrel_wgpu::{Content, Gpu, GpuTerrain, Renderer, RendererOptions, Target};
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const DETAIL_BYTES: usize = 128 << 20;

/// What any wgpu application has, and a terrain.
struct Game {
    window: Arc<Window>,
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    device: wgpu::Device,
    queue: wgpu::Queue,
    depth: Option<wgpu::TextureView>,
    started: Instant,
    ground: Ground,
}

struct Ground {
    survey: Survey,
    streamer: Streamer,
    selection: Selection,
    renderer: Renderer,
    cache: GpuTerrain,
}

impl Game {
    fn new(events: &ActiveEventLoop) -> Result<Self> {
        let window = Arc::new(events.create_window(Window::default_attributes().with_title("embed"))?);
        let display = Box::new(events.owned_display_handle());
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_with_display_handle_from_env(display));
        let surface = instance.create_surface(window.clone())?;
        let wanted = wgpu::RequestAdapterOptions { compatible_surface: Some(&surface), ..Default::default() };
        let adapter = pollster::block_on(instance.request_adapter(&wanted))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Gpu::descriptor(&adapter)))?;
        let config = surface.get_default_config(&adapter, 1, 1).ok_or("the adapter cannot draw here")?;

        let terrain = Arc::new(Terrain::build(&Landscape::new(1025, 1025, 7)?)?);
        let options = RendererOptions { format: config.format, samples: 1, ..Default::default() };
        let renderer = Renderer::new(&device, &queue, &options)?;
        let cache = GpuTerrain::new(&renderer, terrain.frame(), DETAIL_BYTES);
        let survey = Survey::of_terrain(&terrain)?;
        let streamer =
            Streamer::new(terrain, &StreamOptions { memory_bytes: DETAIL_BYTES, ..Default::default() })?;
        let ground = Ground { survey, streamer, selection: Selection::default(), renderer, cache };
        Ok(Self { window, surface, config, device, queue, depth: None, started: Instant::now(), ground })
    }

    fn frame(&mut self) -> Result<()> {
        let size: [u32; 2] = self.window.inner_size().into();
        let size = size.map(|side| side.max(1));
        let depth = match self.depth.take().filter(|_| size == [self.config.width, self.config.height]) {
            Some(depth) => depth,
            None => self.configure(size),
        };
        let (wgpu::CurrentSurfaceTexture::Success(image) | wgpu::CurrentSurfaceTexture::Suboptimal(image)) =
            self.surface.get_current_texture()
        else {
            return Ok(());
        };

        let Ground { survey, streamer, selection, renderer, cache } = &mut self.ground;
        let bounds = survey.bounds();
        let around = DVec2::from_angle(self.started.elapsed().as_secs_f64() / 10.0) * bounds.size().x / 3.0;
        let eye = (bounds.centre().truncate() + around).extend(bounds.max.z + 100.0);
        let camera =
            Camera::new(eye, bounds.centre(), Axis::Z, Lens::Perspective { fov_degrees: 60.0 }, size)?;
        let shot = Shot::new(camera, Look::DEFAULT, survey)?;
        // This never waits: coarser nodes stand in for those that are loading.
        shot.select(streamer, &SelectOptions::default(), selection)?;

        let mut encoder = self.device.create_command_encoder(&Default::default());
        let target =
            Target { colour: &image.texture.create_view(&Default::default()), resolve: None, depth: &depth };
        renderer.draw(&mut encoder, target, &shot, Content::Terrain(cache, selection), &[])?;
        // Your own passes go here. They load the same colour and depth, and use
        // `camera.relative_view_projection()` with a `GreaterEqual` depth test.
        self.queue.submit([encoder.finish()]);
        self.queue.present(image);
        self.depth = Some(depth);
        Ok(())
    }

    /// Fits the surface to the window, and returns a depth buffer of that size.
    fn configure(&mut self, [width, height]: [u32; 2]) -> wgpu::TextureView {
        (self.config.width, self.config.height) = (width, height);
        self.surface.configure(&self.device, &self.config);
        let texture = self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: Renderer::DEPTH_FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
        });
        texture.create_view(&Default::default())
    }
}

struct App(Option<Game>);

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        self.0 = Some(Game::new(events).expect("a window and a GPU"));
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        if let (WindowEvent::RedrawRequested, Some(game)) = (&event, &mut self.0) {
            game.frame().expect("a frame");
            game.window.request_redraw();
        } else if event == WindowEvent::CloseRequested {
            events.exit();
        }
    }
}

fn main() -> Result<()> {
    Ok(EventLoop::new()?.run_app(&mut App(None))?)
}
