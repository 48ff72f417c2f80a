// One triangle over the whole picture, behind everything.

struct Corner {
    @builtin(position) clip: vec4f,
    @location(0) ray: vec3f,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let place = 4.0 * corner_weights(index).xy - 1.0;
    return Corner(vec4f(place, 0.0, 1.0), frame.forward + frame.right * place.x + frame.top * place.y);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4f {
    return output(expose(sky(normalize(corner.ray))), 1.0);
}
