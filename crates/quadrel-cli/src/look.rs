//! The options of `render` and `view` that change how a scene is shown.

use anyhow::Result;
use quadrel::picture::{Colouring, Look, Overlay};

use crate::Usage;
use crate::camera::CameraArgs;
use crate::parse::{Choice, numbers, one_of};

pub const OVERLAYS: &[Choice<Overlay>] = &[
    ("quads", Overlay::Quads, "The borders of the quadtree's squares, coloured by depth"),
    ("lod", Overlay::Lod, "The squares tinted by depth: on a terrain, the level of detail"),
    ("wireframe", Overlay::Wireframe, "The edges of the triangles"),
];

pub const COLOURINGS: &[Choice<Colouring>] = &[
    (
        "auto",
        Colouring::Auto,
        "The input's own colours or imagery; else clay for buildings and natural for land",
    ),
    ("natural", Colouring::Natural, "Sea, grass, rock and snow"),
    ("clay", Colouring::Clay, "Pale walls, with floors and roofs tinted by height"),
    ("height", Colouring::Height, "Blue for the lowest ground to white for the highest"),
    ("slope", Colouring::Slope, "Pale for level ground to red for 60 degrees"),
    ("grey", Colouring::Grey, "Only the shading"),
];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Look")]
pub struct LookArgs {
    /// Draw the quadtree or the triangles over the surface
    #[arg(long, value_name = "KIND", value_parser = one_of(OVERLAYS))]
    overlay: Option<Overlay>,
    /// Where surfaces get their colour
    #[arg(long, alias = "coloring", value_name = "KIND", default_value = "auto", value_parser = one_of(COLOURINGS))]
    colouring: Colouring,
    /// The sun's bearing from north and its angle above the horizon, in degrees [default: 265,33]
    #[arg(long, value_name = "AZIMUTH,ELEVATION", value_parser = numbers::<2>, allow_hyphen_values = true)]
    sun: Option<[f64; 2]>,
    /// Cast no shadows
    #[arg(long)]
    no_shadows: bool,
    /// Multiply the haze; 0 gives clear air
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, allow_negative_numbers = true)]
    haze: f64,
    /// Multiply all heights, those of the eye and the target too [default: 1, or what fits a heightmap with no scale]
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true)]
    exaggeration: Option<f64>,
}

impl LookArgs {
    /// Whether the exaggeration may be chosen to fit the input: the user gave neither it nor a camera.
    pub fn may_fit(&self, camera: &CameraArgs) -> bool {
        self.exaggeration.is_none() && !camera.is_given()
    }

    pub fn look(&self) -> Result<Look> {
        let Self { overlay, colouring, haze, .. } = *self;
        let exaggeration = self.exaggeration.unwrap_or(1.0);
        let mut look =
            Look { overlay, colouring, haze, exaggeration, shadows: !self.no_shadows, ..Look::default() };
        if let Some(sun) = self.sun {
            [look.sun_azimuth_degrees, look.sun_elevation_degrees] = sun;
        }
        look.validate().map_err(|error| Usage(error.to_string()))?;
        Ok(look)
    }
}
