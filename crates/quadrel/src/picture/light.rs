//! Sun, sky and haze. The numbers are set here for both back ends; the GPU's `light.wgsl` has the
//! same struct and the same functions.

use bytemuck::{Pod, Zeroable};
use glam::{DVec3, Vec2, Vec3, Vec4};

use super::colour::hex;
use super::framing::bearing;
use super::palette::{Palette, RAMP, SEA_RAMP};
use super::{Colouring, Look, Overlay, Survey};
use crate::Camera;

/// Flatter land is shaded as if its slopes were this steep, or it would show no shape at all.
const LEAST_SLOPE: f64 = 0.16;
/// Haze hides two thirds of what is this far off, or twice the scene's size if that is less.
const HAZE_LENGTH_M: f64 = 90_000.0;
/// One for each depth of the quadtree, repeating.
const TINTS: [u32; 8] = [0xe6403a, 0xf5902b, 0xf2dc3c, 0x55c84f, 0x2fcbd4, 0x3a78ea, 0x9a55e0, 0xf06cc0];

/// All that shading needs, laid out as a uniform buffer. Colours are linear.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Light {
    up: Vec3,
    /// Multiplies slopes for lighting.
    relief: f32,
    sun: Vec3,
    haze_per_unit: f32,
    sunlight: Vec3,
    /// One over the view distance.
    per_far: f32,
    skylight: Vec3,
    /// The light that comes from the eye, which gives shape to interiors.
    headlight: f32,
    groundlight: Vec3,
    /// How much of the shading a photograph is spared, as it has its own.
    photo_share: f32,
    zenith: Vec3,
    /// One if paint and imagery are shown, else zero.
    paint_share: f32,
    horizon: Vec3,
    /// How much an overlay tints the surface.
    tint_share: f32,
    nadir: Vec3,
    /// How much an overlay's lines take the tint in place of the ink.
    line_tint_share: f32,
    glow: Vec3,
    line_opacity: f32,
    ink: Vec3,
    /// In pixels.
    line_half_width: f32,
    /// Ramp entries for each unit of height below the shore and above it.
    ramp_rates: Vec2,
    /// The sines of the slopes between which the level ramp gives way to the steep one.
    steepness: Vec2,
    level_ramp: [Vec4; RAMP],
    steep_ramp: [Vec4; RAMP],
    tints: [Vec4; TINTS.len()],
}

/// A point to be shaded.
#[derive(Clone, Copy)]
pub(super) struct Surface {
    /// The unit normal, on the side that is lit.
    pub normal: Vec3,
    /// Above the shore, without exaggeration.
    pub height: f32,
    /// The scene's own colour, multiplied by its coverage, and that coverage.
    pub paint: Vec4,
    /// One if the paint is an image, else zero.
    pub photo: f32,
    /// The depth in the quadtree, for overlays.
    pub depth: u32,
    /// How much of the pixel an overlay's line covers.
    pub line: f32,
}

impl Surface {
    /// Without paint or overlay.
    pub fn plain(normal: DVec3, height: f64) -> Self {
        Self {
            normal: normal.as_vec3(),
            height: height as f32,
            paint: Vec4::ZERO,
            photo: 0.0,
            depth: 0,
            line: 0.0,
        }
    }
}

impl Light {
    /// Also returns the height of the shore, which shading measures heights from.
    pub(super) fn new(camera: &Camera, look: &Look, survey: &Survey) -> (Self, f64) {
        let Palette { ramps: [level_ramp, steep_ramp], heights: [deep, shore, top], steepness } =
            Palette::new(survey, look.colouring);
        let bounds = look.stretched(survey.bounds, survey.up);
        // From outside, the air thins with the distance, so that the scene never fades away.
        let haze_length = (2.0 * bounds.size().length()).min(HAZE_LENGTH_M / survey.unit_m)
            + 22.0 * bounds.distance(camera.eye());
        let slope = survey.slope * look.exaggeration;
        let relief = if survey.built || slope == 0.0 { 1.0 } else { (LEAST_SLOPE / slope).clamp(1.0, 50.0) };
        let sun = bearing(survey.up, look.sun_azimuth_degrees, look.sun_elevation_degrees);
        let noon = (look.sun_elevation_degrees as f32 / 35.0).min(1.0);
        let (tint_share, line_tint_share, line_opacity, line_half_width) = match look.overlay {
            None => (0.0, 0.0, 0.0, 0.5),
            Some(Overlay::Quads) => (0.0, 1.0, 0.9, 0.9),
            Some(Overlay::Lod) => (0.55, 0.0, 0.7, 0.6),
            Some(Overlay::Wireframe) => (0.0, 0.0, 0.85, 0.55),
        };
        let ramp_rates =
            [(SEA_RAMP - 1) as f64 / (shore - deep), (RAMP - SEA_RAMP - 1) as f64 / (top - shore)];
        let light = Self {
            up: survey.up.unit().as_vec3(),
            relief: relief as f32,
            sun: sun.as_vec3(),
            haze_per_unit: (look.haze / haze_length.max(1e-9)) as f32,
            sunlight: Vec3::new(2.0, 1.15, 0.55).lerp(Vec3::new(1.5, 1.39, 1.2), noon),
            per_far: camera.far().recip() as f32,
            skylight: Vec3::new(0.3, 0.37, 0.5),
            headlight: if survey.built { 0.22 } else { 0.1 },
            groundlight: Vec3::new(0.09, 0.085, 0.085),
            photo_share: 0.55,
            zenith: hex(0x3672bf),
            paint_share: f32::from(look.colouring == Colouring::Auto),
            horizon: hex(0xe8cdb8).lerp(hex(0xc3d6ea), noon.sqrt()),
            tint_share,
            nadir: hex(0x4b586b),
            line_tint_share,
            glow: Vec3::new(0.42, 0.38, 0.2),
            line_opacity,
            ink: hex(0x14181e),
            line_half_width,
            ramp_rates: ramp_rates.map(|rate| rate as f32).into(),
            steepness: steepness.into(),
            level_ramp,
            steep_ramp,
            tints: TINTS.map(|tint| hex(tint).extend(1.0)),
        };
        (light, shore)
    }

    /// The linear colour that overlays give to a depth in the quadtree.
    fn tint(&self, depth: u32) -> Vec3 {
        self.tints[depth as usize % TINTS.len()].truncate()
    }

    pub(super) fn sun(&self) -> DVec3 {
        self.sun.as_dvec3()
    }

    /// The distance beyond which haze hides nearly everything.
    pub(super) fn visibility(&self) -> f64 {
        2.0 / f64::from(self.haze_per_unit)
    }

    /// The colour of the air along a unit direction.
    pub(super) fn sky(&self, direction: Vec3) -> Vec3 {
        let rise = direction.dot(self.up);
        let far = if rise > 0.0 { self.zenith } else { self.nadir };
        let clear = (1.0 - rise.abs()).powi(3);
        far.lerp(self.horizon, clear) + self.glow * direction.dot(self.sun).max(0.0).powi(8)
    }

    /// How much of a pixel a line covers, given in pixels how far off it is and how far apart such
    /// lines are. Crowded lines fade, so that they do not hide the surface.
    pub(super) fn line(&self, distance: f32, spacing: f32) -> f32 {
        (self.line_half_width + 0.5 - distance).clamp(0.0, 1.0) * (spacing / 6.0).clamp(0.25, 1.0)
    }

    /// The colour of a surface at a distance along a unit direction; `sunlit` is zero in shadow.
    pub(super) fn shade(&self, surface: &Surface, direction: Vec3, distance: f32, sunlit: f32) -> Vec3 {
        let level = surface.normal.dot(self.up);
        let (paint, tint) = (surface.paint * self.paint_share, self.tint(surface.depth));
        let albedo = self.ground(surface.height, level) * (1.0 - paint.w) + paint.truncate();
        let normal = (self.up * level).lerp(surface.normal, self.relief).normalize_or(self.up);
        let light = self.sunlight * (normal.dot(self.sun).max(0.0) * sunlit)
            + self.groundlight.lerp(self.skylight, 0.5 + 0.32 * normal.dot(self.up + 0.7 * self.sun))
            + self.headlight * normal.dot(direction).abs();
        let lit = albedo.lerp(tint, self.tint_share)
            * light.lerp(Vec3::ONE, self.photo_share * surface.photo * paint.w);
        let marked = lit.lerp(self.ink.lerp(tint, self.line_tint_share), surface.line * self.line_opacity);
        let edge = ((1.0 - distance * self.per_far) * 8.0).clamp(0.0, 1.0);
        self.sky(direction).lerp(marked, (-distance * self.haze_per_unit).exp() * edge)
    }

    /// Bends the brightest colours so that they fit the screen.
    pub(super) fn expose(colour: Vec3) -> Vec3 {
        let over = (colour - 0.75).max(Vec3::ZERO);
        colour - over + over / (1.0 + 4.0 * over)
    }

    fn ground(&self, height: f32, level: f32) -> Vec3 {
        let place = if height < 0.0 {
            ((SEA_RAMP - 1) as f32 + height * self.ramp_rates.x).max(0.0)
        } else {
            (SEA_RAMP as f32 + height * self.ramp_rates.y).min(RAMP as f32 - 1.001)
        };
        let read = |ramp: &[Vec4; RAMP]| ramp[place as usize].lerp(ramp[place as usize + 1], place.fract());
        let sine = (1.0 - level * level).max(0.0).sqrt();
        let steep = ((sine - self.steepness.x) / (self.steepness.y - self.steepness.x)).clamp(0.0, 1.0);
        read(&self.level_ramp).lerp(read(&self.steep_ramp), steep).truncate()
    }
}
