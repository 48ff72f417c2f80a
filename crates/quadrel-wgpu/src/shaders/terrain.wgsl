// A node of a terrain, shaded from a patch of heights.

const NODE_STEPS = 128.0;

// `TerrainUniforms` in terrain/mod.rs.
struct TerrainUniforms {
    // From a step in grid space to one in the stretched scene.
    to_scene: mat3x3f,
    // From a rise along the columns and rows to a normal, which is not of length one.
    to_normal: mat3x3f,
    // The eye in grid space, as the sum of two floats.
    eye_high: vec3f,
    // From a stored height to one above the shore.
    height_scale: f32,
    eye_low: vec3f,
    shore: f32,
}

// Where a node's lattice lies in an atlas, in texels.
struct Patch {
    corner: vec2f,
    step: f32,
    // Negative if there is no patch.
    layer: i32,
}

// `Node` in terrain/mod.rs.
struct Node {
    origin: vec2f,
    // Cells from one point of the lattice to the next.
    step: f32,
    skirt_depth: f32,
    heights: Patch,
    imagery: Patch,
    // In the page, counted in pairs of words.
    first_vertex: u32,
    depth: u32,
}

@group(1) @binding(0) var<uniform> grid: TerrainUniforms;
@group(1) @binding(1) var<storage> nodes: array<Node>;
@group(1) @binding(2) var heights: texture_2d_array<f32>;
@group(1) @binding(3) var heights_sampler: sampler;
@group(1) @binding(4) var imagery: texture_2d_array<f32>;
@group(1) @binding(5) var imagery_sampler: sampler;
// Vertices of two words each, and 16-bit indices.
@group(2) @binding(0) var<storage> page: array<vec2u>;

struct Corner {
    @builtin(position) clip: vec4f,
    @location(0) position: vec3f,
    @location(1) lattice: vec2f,
    @location(2) weights: vec3f,
    @location(3) @interpolate(flat, either) heights: vec4f,
    @location(4) @interpolate(flat, either) imagery: vec4f,
    // The cells from one height of the patch to the next, and the node's depth.
    @location(5) @interpolate(flat, either) level: vec2f,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32, @builtin(instance_index) instance: u32) -> Corner {
    let node = nodes[instance];
    var number = index;
    // A wireframe is drawn without an index buffer, so that each corner knows which it is.
    if OVERLAY == WIREFRAME {
        number = (page[index / 4][index / 2 % 2] >> (index % 2 * 16)) & 0xffff;
    }
    let vertex = page[node.first_vertex + number];
    let bytes = vec3f((vec3u(vertex.x) >> vec3u(0, 8, 16)) & vec3u(0xff));
    // Columns and rows are exact in f32, so nodes that share a point give it the same position.
    let place = vec3f(node.origin + bytes.xy * node.step, bitcast<f32>(vertex.y) - bytes.z * node.skirt_depth);
    let position = grid.to_scene * (place - grid.eye_high - grid.eye_low);
    return Corner(
        frame.to_clip * vec4f(position, 1.0),
        position,
        bytes.xy,
        corner_weights(index),
        vec4f(node.heights.corner, node.heights.step, f32(node.heights.layer)),
        vec4f(node.imagery.corner, node.imagery.step, f32(node.imagery.layer)),
        vec2f(node.step / node.heights.step, f32(node.depth)),
    );
}

// The four heights around the corner that texels `at - 1` and `at` share, row by row.
fn four_heights(at: vec2f, layer: i32) -> vec4f {
    return textureGather(0, heights, heights_sampler, at / vec2f(textureDimensions(heights)), layer).wzxy;
}

fn blend(four: vec4f, share: vec2f) -> f32 {
    let rows = mix(four.xz, four.yw, share.x);
    return mix(rows.x, rows.y, share.y);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4f {
    // With several samples, a pixel's centre can lie outside the triangle.
    let lattice = clamp(corner.lattice, vec2f(0.0), vec2f(NODE_STEPS - 0.01));
    let within = lattice * corner.heights.z + fract(corner.heights.xy);
    let texel = floor(corner.heights.xy) + floor(within);
    let layer = i32(corner.heights.w);
    let north_west = four_heights(texel, layer);
    let north_east = four_heights(texel + vec2f(2.0, 0.0), layer);
    let south_west = four_heights(texel + vec2f(0.0, 2.0), layer);
    let south_east = four_heights(texel + vec2f(2.0, 2.0), layer);
    // Central differences at the four heights around the point, blended.
    let here = vec4f(north_west.w, north_east.z, south_west.y, south_east.x);
    let eastward = vec4f(here.y, north_east.w, here.w, south_east.y) - vec4f(north_west.z, here.x, south_west.x, here.z);
    let southward = vec4f(here.zw, south_west.w, south_east.z) - vec4f(north_west.y, north_east.x, here.xy);
    let share = fract(within);
    let rise = vec2f(blend(eastward, share), blend(southward, share)) / (2.0 * corner.level.x);
    let normal = normalize(grid.to_normal * vec3f(-rise, 1.0));

    var surface = Surface(normal, blend(here, share) * grid.height_scale - grid.shore, vec4f(0.0), 1.0, u32(corner.level.y), 0.0);
    if IMAGERY && corner.imagery.w >= 0.0 {
        let place = (corner.imagery.xy + lattice * corner.imagery.z) / vec2f(textureDimensions(imagery));
        surface.paint = textureSampleLevel(imagery, imagery_sampler, place, i32(corner.imagery.w), 0.0);
    }
    if OVERLAY == WIREFRAME {
        surface.line = triangle_edges(corner.weights);
    }
    if OVERLAY == SQUARES {
        let across = corner.lattice / NODE_STEPS;
        surface.line = square_border(across, dpdx(across), dpdy(across));
    }
    return surface_colour(surface, corner.position, light.up);
}
