// Lines of a fixed width on the screen, each a strip of two triangles.

// `Segment` in lines.rs.
struct Segment {
    start: vec3f,
    width: f32,
    end: vec3f,
    colour: u32,
}

@group(1) @binding(0) var<storage> segments: array<Segment>;

struct Corner {
    @builtin(position) clip: vec4f,
    @location(0) colour: vec4f,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let segment = segments[index / 6];
    let corner = array(0u, 1, 2, 2, 1, 3)[index % 6];
    let start = frame.to_clip * vec4f(segment.start, 1.0);
    let end = frame.to_clip * vec4f(segment.end, 1.0);
    let along = (end.xy / end.w - start.xy / start.w) * frame.size + vec2f(1e-9, 0.0);
    let across = normalize(vec2f(-along.y, along.x)) * select(-1.0, 1.0, corner % 2 == 0);
    var clip = select(start, end, corner >= 2);
    clip += vec4f(across * segment.width / frame.size * clip.w, 0.0, 0.0);
    // Nearer by a little, so that a line on a surface shows. Depth is reversed.
    clip.z = min(clip.z * 1.005, clip.w);
    return Corner(clip, unpack4x8unorm(segment.colour));
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4f {
    return output(to_linear(corner.colour.rgb), corner.colour.a * select(1.0, 0.25, HIDDEN));
}
