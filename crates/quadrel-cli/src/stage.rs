//! An input made ready to be drawn, by `render` or `view`.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use quadrel::glam::DVec3;
use quadrel::landscape::Landscape;
use quadrel::picture::{Look, Shot, Survey};
use quadrel::terrain::detail::Imagery;
use quadrel::{MeshTree, Terrain};

use crate::camera::CameraArgs;
use crate::input::{Input, MeshScene, READER_SHARE, Scene};

pub struct Stage {
    pub subject: Subject,
    pub survey: Survey,
    is_generated: bool,
}

#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Subject {
    Mesh(MeshScene, MeshTree),
    Terrain(Arc<Terrain>, Option<Arc<dyn Imagery>>),
}

impl Stage {
    /// Opens the input within `memory` bytes, and refuses `outputs` that are among its files.
    pub fn open(input: &Input, memory: u64, outputs: &[&Path]) -> Result<Self> {
        let (survey, subject) = match input.open(memory, outputs)? {
            Scene::Mesh(scene) => {
                let tree = scene.tree()?;
                (Survey::of_mesh(&scene.mesh, scene.up), Subject::Mesh(scene, tree))
            }
            Scene::Terrain(terrain) => {
                let imagery = input.imagery(terrain.frame(), memory / READER_SHARE, outputs)?;
                (Survey::of_terrain(&terrain)?, Subject::Terrain(terrain.into(), imagery))
            }
        };
        Ok(Self { subject, survey, is_generated: input.paths.is_empty() })
    }

    /// The user's coordinates times this are scene space.
    pub fn scene_scale(&self) -> DVec3 {
        match &self.subject {
            Subject::Mesh(..) => DVec3::ONE,
            Subject::Terrain(terrain, _) => terrain.frame().scene_scale(),
        }
    }

    /// The shot that the options ask for.
    pub fn shot(&self, args: &CameraArgs, look: Look) -> Result<Shot> {
        let (up, stretch) = (self.survey.up(), look.stretch(self.survey.up()));
        let usual = || match self.is_generated {
            true => Landscape::DEFAULT_VIEW.map(|point| point * stretch),
            false => self.survey.overview(&look, args.fov, args.size),
        };
        let camera = args.camera(self.scene_scale() * stretch, up, || Ok(usual()))?;
        Ok(Shot::new(camera, look, &self.survey)?)
    }
}
