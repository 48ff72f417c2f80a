//! The GPU's pictures against those of the CPU back end.

mod mesh;
mod terrain;

use quadrel::glam::DVec3;
use quadrel::picture::{Look, Picture, Shot, Survey};
use quadrel::{Camera, Lens};
use quadrel_wgpu::{Canvas, Content, Gpu, Line, Renderer, RendererOptions};

const SIZE: [u32; 2] = [200, 120];
const OPTIONS: RendererOptions = RendererOptions {
    format: quadrel_wgpu::wgpu::TextureFormat::Rgba8UnormSrgb,
    samples: 4,
    shadow_side: 512,
};

fn renderer() -> Renderer {
    let gpu = Gpu::open().unwrap();
    Renderer::new(&gpu.device, &gpu.queue, &OPTIONS).unwrap()
}

#[test]
#[ignore = "needs a GPU driver"]
fn options_that_the_device_would_panic_on_are_refused() {
    use quadrel_wgpu::wgpu::TextureFormat::{Depth32Float, R32Uint};
    let gpu = Gpu::open().unwrap();
    for options in [
        RendererOptions { samples: 3, ..OPTIONS },
        RendererOptions { format: Depth32Float, ..OPTIONS },
        RendererOptions { format: R32Uint, ..OPTIONS },
        RendererOptions { shadow_side: 1000, ..OPTIONS },
    ] {
        assert!(Renderer::new(&gpu.device, &gpu.queue, &options).is_err(), "{options:?}");
    }
}

/// From above the south-west corner, at the middle.
fn shot(survey: &Survey, look: Look) -> Shot {
    let (bounds, stretch) = (survey.bounds(), look.stretch(survey.up()));
    let eye = (bounds.min + bounds.size() * 0.1).with_z(bounds.max.z + 0.1 * bounds.size().x);
    shot_from(eye * stretch, bounds.centre() * stretch, survey, look)
}

fn shot_from(eye: DVec3, target: DVec3, survey: &Survey, look: Look) -> Shot {
    let camera = Camera::new(eye, target, survey.up(), Lens::Perspective { fov_degrees: 60.0 }, SIZE);
    Shot::new(camera.unwrap(), look, survey).unwrap()
}

fn draw(renderer: &mut Renderer, shot: &Shot, content: Content, lines: &[Line]) -> Picture {
    Canvas::new(renderer, SIZE).unwrap().picture(renderer, shot, content, lines).unwrap().0
}

/// The mean difference between the colours, in sRGB bytes.
fn colour_difference(a: &Picture, b: &Picture) -> f64 {
    let [a, b] = [a, b].map(|picture| picture.image.pixels.as_flattened());
    a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / (0.75 * a.len() as f64)
}

/// Nearly every depth is within a thousandth, and the colours are close.
#[track_caller]
fn assert_alike(gpu: &Picture, cpu: &Picture, what: &str) {
    let same = |(a, b): &(&f32, &f32)| (*a / *b - 1.0).abs() < 1e-3 || (a.is_nan() && b.is_nan());
    let wrong = gpu.depths.iter().zip(&cpu.depths).filter(|pair| !same(pair)).count();
    let ground = cpu.depths.iter().filter(|depth| depth.is_finite()).count();
    assert!(ground > cpu.depths.len() / 10, "{what}: only {ground} pixels of ground");
    assert!(wrong <= ground / 200, "{what}: {wrong} of {ground} depths differ");
    let difference = colour_difference(gpu, cpu);
    assert!(difference < 3.0, "{what}: colours differ by {difference:.2}");
}
