// A part of a mesh, shaded flat.

// `MeshUniforms` in mesh/mod.rs.
struct MeshUniforms {
    // The eye among the mesh's vertices, as the sum of two floats.
    eye_high: vec3f,
    // Of the mesh's origin, above the shore.
    height: f32,
    eye_low: vec3f,
    painted: f32,
    // From a vertex to its place in the root's square.
    to_square: array<vec4f, 2>,
    // The least side of a square that is shown, in the root's sides, for each unit of pixel size.
    least_square: f32,
}

// `Vertex` in mesh/parts.rs. The colour is sRGB. Its fourth byte is zero, or one more than a texture's cutoff.
struct Vertex {
    x: f32,
    y: f32,
    z: f32,
    colour: u32,
    uv: vec2f,
}

@group(1) @binding(0) var<uniform> placement: MeshUniforms;
@group(1) @binding(1) var<storage> squares: array<vec4u>;
@group(2) @binding(0) var<storage> vertices: array<Vertex>;
@group(2) @binding(1) var<storage> indices: array<u32>;
@group(2) @binding(2) var image: texture_2d<f32>;
@group(2) @binding(3) var image_sampler: sampler;

struct Corner {
    @builtin(position) clip: vec4f,
    @location(0) position: vec3f,
    @location(1) @interpolate(perspective, centroid) colour: vec4f,
    @location(2) uv: vec2f,
    @location(3) @interpolate(perspective, centroid) height: f32,
    // For overlays: the corners' weights, or the place in the root's square.
    @location(4) mark: vec3f,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    var number = index;
    // A wireframe is drawn without an index buffer, so that each corner knows which it is.
    if OVERLAY == WIREFRAME {
        number = indices[index];
    }
    let vertex = vertices[number];
    let local = vec3f(vertex.x, vertex.y, vertex.z);
    let position = (local - placement.eye_high - placement.eye_low) * frame.stretch;
    let colour = unpack4x8unorm(vertex.colour);
    var mark = corner_weights(index);
    if OVERLAY == SQUARES {
        mark = vec3f(dot(placement.to_square[0], vec4f(local, 1.0)), dot(placement.to_square[1], vec4f(local, 1.0)), 0.0);
    }
    let height = dot(local, light.up) + placement.height;
    let linear = vec4f(to_linear(colour.rgb), colour.a);
    return Corner(frame.to_clip * vec4f(position, 1.0), position, linear, vertex.uv, height, mark);
}

// As `is_clear` of the CPU back end, by the full image.
fn is_clear(corner: Corner) -> bool {
    return textureSampleLevel(image, image_sampler, corner.uv, 0.0).a + 1.5 / 255.0 < corner.colour.a;
}

@fragment
fn shadow(corner: Corner) {
    if is_clear(corner) {
        discard;
    }
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4f {
    let normal = facet_normal(corner.position);
    // Mesa 25's software driver gives NaN for a footprint of no area, which a triangle with one place
    // in its texture has. These steps are far less than a texel.
    let across = dpdx(corner.uv) + vec2f(1e-7, 0.0);
    let down = dpdy(corner.uv) + vec2f(0.0, 1e-7);
    let texel = textureSampleGrad(image, image_sampler, corner.uv, across, down);
    let paint = vec4f(corner.colour.rgb * texel.rgb, 1.0);
    var surface = Surface(normal, corner.height, paint * placement.painted, f32(corner.colour.a > 0.0), 0, 0.0);
    if OVERLAY == WIREFRAME {
        surface.line = triangle_edges(corner.mark);
    }
    if OVERLAY == SQUARES {
        let x = dpdx(corner.mark.xy);
        let y = dpdy(corner.mark.xy);
        let pixel_size = frame.pixel_size + frame.pixel_spread * dot(corner.position, frame.forward);
        var within = saturate(corner.mark.xy);
        var scale = 1.0;
        var at = 0u;
        while any(squares[at] != vec4u(0)) && placement.least_square * pixel_size * scale <= 0.5 {
            let far_half = vec2u(within >= vec2f(0.5));
            at = squares[at][far_half.x + 2 * far_half.y];
            within = 2.0 * within - vec2f(far_half);
            scale *= 2.0;
            surface.depth++;
            if at == 0 {
                break;
            }
        }
        surface.line = square_border(within, x * scale, y * scale);
    }
    let colour = surface_colour(surface, corner.position, normal);
    if CUT_OUTS && is_clear(corner) {
        discard;
    }
    return colour;
}
