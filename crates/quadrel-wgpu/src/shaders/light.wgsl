// Sun, sky and haze. The struct and the functions are those of `quadrel::picture::Light`, which sets
// every number and says what each is for.

const RAMP = 64;
const SEA_RAMP = 16;

struct Light {
    up: vec3f,
    relief: f32,
    sun: vec3f,
    haze_per_unit: f32,
    sunlight: vec3f,
    per_far: f32,
    skylight: vec3f,
    headlight: f32,
    groundlight: vec3f,
    photo_share: f32,
    zenith: vec3f,
    paint_share: f32,
    horizon: vec3f,
    tint_share: f32,
    nadir: vec3f,
    line_tint_share: f32,
    glow: vec3f,
    line_opacity: f32,
    ink: vec3f,
    line_half_width: f32,
    ramp_rates: vec2f,
    steepness: vec2f,
    level_ramp: array<vec4f, RAMP>,
    steep_ramp: array<vec4f, RAMP>,
    tints: array<vec4f, 8>,
}

struct Surface {
    normal: vec3f,
    height: f32,
    paint: vec4f,
    photo: f32,
    depth: u32,
    line: f32,
}

fn sky(direction: vec3f) -> vec3f {
    let rise = dot(direction, light.up);
    let far = select(light.nadir, light.zenith, rise > 0.0);
    let low = 1.0 - abs(rise);
    var glare = max(dot(direction, light.sun), 0.0);
    glare *= glare;
    glare *= glare;
    return mix(far, light.horizon, low * low * low) + light.glow * glare * glare;
}

fn line(distance: f32, spacing: f32) -> f32 {
    return saturate(light.line_half_width + 0.5 - distance) * clamp(spacing / 6.0, 0.25, 1.0);
}

fn shade(surface: Surface, direction: vec3f, distance: f32, sunlit: f32) -> vec3f {
    let level = dot(surface.normal, light.up);
    let paint = surface.paint * light.paint_share;
    let albedo = ground(surface.height, level) * (1.0 - paint.a) + paint.rgb;
    let normal = normalize(mix(light.up * level, surface.normal, light.relief));
    let incoming = light.sunlight * (max(dot(normal, light.sun), 0.0) * sunlit)
        + mix(light.groundlight, light.skylight, 0.5 + 0.32 * dot(normal, light.up + 0.7 * light.sun))
        + light.headlight * abs(dot(normal, direction));
    let softened = mix(incoming, vec3f(1.0), light.photo_share * surface.photo * paint.a);
    var lit = albedo * softened;
    if OVERLAY != NO_OVERLAY {
        let tint = light.tints[surface.depth % 8].rgb;
        let ink = mix(light.ink, tint, light.line_tint_share);
        lit = mix(mix(albedo, tint, light.tint_share) * softened, ink, surface.line * light.line_opacity);
    }
    let edge = saturate((1.0 - distance * light.per_far) * 8.0);
    return mix(sky(direction), lit, exp(-distance * light.haze_per_unit) * edge);
}

fn expose(colour: vec3f) -> vec3f {
    let over = max(colour - 0.75, vec3f(0.0));
    return colour - over + over / (1.0 + 4.0 * over);
}

fn ground(height: f32, level: f32) -> vec3f {
    let sea = max(SEA_RAMP - 1 + height * light.ramp_rates.x, 0.0);
    let land = min(SEA_RAMP + height * light.ramp_rates.y, RAMP - 1.001);
    let place = select(land, sea, height < 0.0);
    let at = u32(place);
    let gentle = mix(light.level_ramp[at].rgb, light.level_ramp[at + 1].rgb, fract(place));
    let steep = mix(light.steep_ramp[at].rgb, light.steep_ramp[at + 1].rgb, fract(place));
    let sine = sqrt(max(1.0 - level * level, 0.0));
    return mix(gentle, steep, saturate((sine - light.steepness.x) / (light.steepness.y - light.steepness.x)));
}
