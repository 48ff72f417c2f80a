//! The camera options of `render`, `view` and `export`.

use anyhow::Result;
use quadrel::glam::DVec3;
use quadrel::picture::{Look, Picture, Survey};
use quadrel::{Axis, Camera, Lens, Terrain};

use crate::Usage;
use crate::coordinates::Coordinates;
use crate::parse::{not_negative, numbers, size};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Camera")]
pub struct CameraArgs {
    /// Where the camera is, in the input's coordinates [default: a view of the whole input]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    pub eye: Option<[f64; 3]>,
    /// What it looks at [default: the middle of the input]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    pub target: Option<[f64; 3]>,
    /// The vertical field of view
    #[arg(long, value_name = "DEGREES", default_value_t = 60.0, allow_negative_numbers = true)]
    pub fov: f64,
    /// The picture's columns and rows
    #[arg(long, value_name = "WxH", default_value = "1280x720", value_parser = size::<{ Picture::MAX_SIDE }>)]
    pub size: [u32; 2],
    /// Show nothing farther than this from the eye; in metres for a heightmap in degrees [default: no limit]
    #[arg(long, value_name = "D", allow_negative_numbers = true)]
    pub far: Option<f64>,
    /// How far above or below its surface a terrain may be drawn, in pixels; 0 draws it exactly
    #[arg(long, value_name = "PIXELS", default_value_t = 1.0, allow_negative_numbers = true, value_parser = not_negative)]
    pub pixel_error: f64,
}

impl CameraArgs {
    /// Whether the user placed the camera.
    pub fn is_given(&self) -> bool {
        self.eye.or(self.target).is_some()
    }

    /// Refuses what no scene can mend, so that a mistake shows before a large input is read.
    pub fn check(&self) -> Result<()> {
        let [eye, target] = self.eye.zip(self.target).map_or([[0.0; 3], [1.0; 3]], Into::into);
        self.at(eye.into(), target.into(), Axis::Z).map_err(|error| Usage(error.to_string()))?;
        Ok(())
    }

    /// The camera in a terrain's scene space.
    pub fn for_terrain(&self, terrain: &Terrain) -> Result<Camera> {
        let camera = self.camera(Coordinates::of(Some(terrain.frame())), DVec3::ONE, Axis::Z, || {
            Ok(Survey::of_terrain(terrain)?.overview(&Look::DEFAULT, self.fov, self.size))
        })?;
        Ok(camera.for_scene(terrain.bounds()))
    }

    /// The camera in a scene that is multiplied by `stretch`. What the user left out comes
    /// from the eye and target that `usual` gives in that scene.
    pub fn camera(
        &self,
        coordinates: Coordinates,
        stretch: DVec3,
        up: Axis,
        usual: impl FnOnce() -> Result<[DVec3; 2]>,
    ) -> Result<Camera> {
        self.check()?;
        let in_scene = |point: [f64; 3]| coordinates.point(point.into()) * stretch;
        let [eye, target] = match [self.eye, self.target] {
            [Some(eye), Some(target)] => {
                coordinates.line([eye.into(), target.into()]).0.map(|end| end * stretch)
            }
            [Some(eye), None] => [in_scene(eye), usual()?[1]],
            [None, Some(target)] => {
                let ([eye, middle], target) = (usual()?, in_scene(target));
                [eye - middle + target, target]
            }
            [None, None] => usual()?,
        };
        self.at(eye, target, up)
    }

    fn at(&self, eye: DVec3, target: DVec3, up: Axis) -> Result<Camera> {
        let camera = Camera::new(eye, target, up, Lens::Perspective { fov_degrees: self.fov }, self.size)?;
        Ok(camera.with_far(self.far.unwrap_or(f64::INFINITY))?)
    }
}

fn point(text: &str) -> Result<[f64; 3], String> {
    let point = numbers(text)?;
    let is_near = point.iter().all(|coordinate| coordinate.abs() < 1e14);
    is_near.then_some(point).ok_or("coordinates under 1e14 are expected".into())
}
