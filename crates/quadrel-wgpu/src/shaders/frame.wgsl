// What every pipeline shares. Positions are relative to the eye, in the stretched scene.

const NO_OVERLAY = 0u;
const SQUARES = 1u;
const WIREFRAME = 2u;
override OVERLAY: u32 = NO_OVERLAY;
override SHADOWS: bool = false;
override IMAGERY: bool = false;
// Whether a mesh has textures that are clear in places. Discarding slows the depth test.
override CUT_OUTS: bool = false;
// Whether this draws the parts of lines that a surface hides.
override HIDDEN: bool = false;
// Whether the target stores what it is given, so that the shader must write sRGB.
override ENCODE: bool = false;

// `ViewUniforms` in frame.rs.
struct ViewUniforms {
    to_clip: mat4x4f,
    // The rays of the picture: through its middle, and from there to its right and top edges.
    forward: vec3f,
    sun_cameras: u32,
    right: vec3f,
    // The height of a pixel at a depth of one, and the part of it that does not depend on the depth.
    pixel_spread: f32,
    top: vec3f,
    pixel_size: f32,
    stretch: vec3f,
    shadow_side: f32,
    size: vec2f,
    to_sun_clip: array<mat4x4f, 3>,
    sun_texels: vec4f,
}

@group(0) @binding(0) var<uniform> frame: ViewUniforms;
@group(0) @binding(1) var<uniform> light: Light;
@group(0) @binding(2) var shadow_maps: texture_depth_2d_array;
@group(0) @binding(3) var shadow_sampler: sampler_comparison;

// The unit normal of the triangle being drawn, on the side of the eye.
fn facet_normal(position: vec3f) -> vec3f {
    let normal = cross(normalize(dpdx(position)), normalize(dpdy(position)));
    return normalize(normal) * select(1.0, -1.0, dot(normal, ray_to(position)) > 0.0);
}

fn ray_to(position: vec3f) -> vec3f {
    return select(frame.forward, normalize(position), frame.pixel_spread > 0.0);
}

// How much of the pixel is covered by the line along which `value` is zero.
fn line_at_zero(value: f32, change: vec2f) -> f32 {
    let pixels = 1.0 / max(length(change), 1e-12);
    return line(value * pixels, pixels);
}

fn triangle_edges(weights: vec3f) -> f32 {
    let x = dpdx(weights);
    let y = dpdy(weights);
    let first = line_at_zero(weights.x, vec2f(x.x, y.x));
    return max(first, max(line_at_zero(weights.y, vec2f(x.y, y.y)), line_at_zero(weights.z, vec2f(x.z, y.z))));
}

// `within` spans the square from zero to one, and changes by `x` and `y` from pixel to pixel.
fn square_border(within: vec2f, x: vec2f, y: vec2f) -> f32 {
    let inset = min(within, 1.0 - within);
    return max(line_at_zero(inset.x, vec2f(x.x, y.x)), line_at_zero(inset.y, vec2f(x.y, y.y)));
}

fn corner_weights(vertex: u32) -> vec3f {
    return vec3f(vec3u(vertex % 3) == vec3u(0, 1, 2));
}

// Reads the finest shadow map that holds the point, a little off the surface along `normal`.
fn sunlit(position: vec3f, normal: vec3f) -> f32 {
    for (var layer = 0u; layer < frame.sun_cameras; layer++) {
        let lifted = position + (1.5 * normal + light.sun) * frame.sun_texels[layer];
        let clip = (frame.to_sun_clip[layer] * vec4f(lifted, 1.0)).xyz;
        if all(abs(clip.xy) < vec2f(0.99)) {
            let place = clip.xy * vec2f(0.5, -0.5) + 0.5;
            let step = vec2f(0.5, -0.5) / frame.shadow_side;
            return 0.25 * (textureSampleCompareLevel(shadow_maps, shadow_sampler, place + step.xx, layer, clip.z)
                + textureSampleCompareLevel(shadow_maps, shadow_sampler, place + step.xy, layer, clip.z)
                + textureSampleCompareLevel(shadow_maps, shadow_sampler, place + step.yx, layer, clip.z)
                + textureSampleCompareLevel(shadow_maps, shadow_sampler, place + step.yy, layer, clip.z));
        }
    }
    return 1.0;
}

// `lift` is the direction in which the point leaves the drawn surface.
fn surface_colour(surface: Surface, position: vec3f, lift: vec3f) -> vec4f {
    let direction = ray_to(position);
    var sun = 1.0;
    if SHADOWS {
        sun = sunlit(position, lift);
    }
    return output(expose(shade(surface, direction, dot(position, direction), sun)), 1.0);
}

// Depth goes through a colour target, since not every back end can copy from a depth buffer.
@fragment
fn depth_bits(@builtin(position) clip: vec4f) -> @location(0) u32 {
    return bitcast<u32>(clip.z);
}

fn output(colour: vec3f, alpha: f32) -> vec4f {
    if ENCODE {
        let bright = 1.055 * pow(max(colour, vec3f(1e-6)), vec3f(1.0 / 2.4)) - 0.055;
        return vec4f(select(bright, colour * 12.92, colour <= vec3f(0.0031308)), alpha);
    }
    return vec4f(colour, alpha);
}

fn to_linear(srgb: vec3f) -> vec3f {
    return select(pow((srgb + 0.055) / 1.055, vec3f(2.4)), srgb / 12.92, srgb <= vec3f(0.04045));
}
