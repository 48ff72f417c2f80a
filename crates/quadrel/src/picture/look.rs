//! The choices that change how a scene is shown.

use glam::{DVec2, DVec3};

use crate::error::require;
use crate::{Aabb, Axis, Result};

/// Where surfaces get their colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Colouring {
    /// The scene's own paint or imagery; without any, `Clay` for one with many walls and
    /// `Natural` for all else.
    #[default]
    Auto,
    /// Sea, grass, rock and snow, by height and slope.
    Natural,
    /// Pale walls, with floors and roofs tinted by height.
    Clay,
    /// A scale from the lowest ground to the highest.
    Height,
    /// A scale from level ground to a slope of 60 degrees.
    Slope,
    /// One grey, which leaves only the shading.
    Grey,
}

/// What is drawn over the surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overlay {
    /// The borders of the quadtree's squares, coloured by depth.
    Quads,
    /// The squares tinted by depth, which on a terrain is the level of detail.
    Lod,
    /// The edges of the triangles.
    Wireframe,
}

/// How a scene is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Look {
    /// The sun's bearing, clockwise from north. East is the first ground axis.
    pub sun_azimuth_degrees: f64,
    /// The sun's angle above the horizon, from 0 to 90.
    pub sun_elevation_degrees: f64,
    /// Whether the sun casts shadows.
    pub shadows: bool,
    /// Multiplies the haze that suits the scene; zero gives clear air.
    pub haze: f64,
    /// Multiplies every coordinate along the up axis; from 1e-6 to 1000.
    pub exaggeration: f64,
    /// Where surfaces get their colour.
    pub colouring: Colouring,
    /// What is drawn over the surface.
    pub overlay: Option<Overlay>,
}

impl Default for Look {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Look {
    /// An afternoon sun with shadows, and the scene's own colours.
    pub const DEFAULT: Self = Self {
        sun_azimuth_degrees: 265.0,
        sun_elevation_degrees: 33.0,
        shadows: true,
        haze: 1.0,
        exaggeration: 1.0,
        colouring: Colouring::Auto,
        overlay: None,
    };

    /// Checks that each number is in its range.
    pub fn validate(&self) -> Result<()> {
        let Self { sun_elevation_degrees: elevation, haze, exaggeration, .. } = *self;
        require!(self.sun_azimuth_degrees.is_finite(), "the sun's azimuth must be finite");
        require!(
            (0.0..=90.0).contains(&elevation),
            "the sun's elevation must be from 0 to 90 degrees, not {elevation}"
        );
        require!((0.0..=1000.0).contains(&haze), "the haze must be from 0 to 1000, not {haze}");
        require!(
            (1e-6..=1000.0).contains(&exaggeration),
            "the exaggeration must be from 0.000001 to 1000, not {exaggeration}"
        );
        Ok(())
    }

    /// What the exaggeration multiplies a point by.
    pub fn stretch(&self, up: Axis) -> DVec3 {
        up.lift(DVec2::ONE, self.exaggeration)
    }

    pub(super) fn stretched(&self, aabb: Aabb, up: Axis) -> Aabb {
        Aabb { min: aabb.min * self.stretch(up), max: aabb.max * self.stretch(up) }
    }
}
