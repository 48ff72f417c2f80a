//! An input made ready to be drawn, by `render` or `view`.

use std::sync::Arc;

use anyhow::Result;
use quadrel::glam::{DVec2, DVec3};
use quadrel::landscape::Landscape;
use quadrel::picture::{Look, Shot, Survey};
use quadrel::terrain::Placement;
use quadrel::terrain::detail::Imagery;
use quadrel::{Axis, Frame, MeshTree, Terrain};
use quadrel_io::import::model::ModelOptions;

use crate::camera::CameraArgs;
use crate::coordinates::Coordinates;
use crate::input::{Input, MeshScene, READER_SHARE};
use crate::note;

/// The relief, as a share of the width, that a heightmap with no scale is flattened to.
const FITTED_RELIEF: f64 = 0.2;

pub struct Stage {
    pub subject: Subject,
    pub survey: Survey,
    /// What a terrain's streamer may hold; the GPU's copy of it takes as much again.
    pub detail_bytes: usize,
    is_generated: bool,
    /// Whether it is a heightmap with neither a georeference nor an option in place of one.
    lacks_scale: bool,
}

#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Subject {
    Mesh(MeshScene, MeshTree),
    Terrain(Arc<Terrain>, Option<Arc<dyn Imagery>>),
}

impl Subject {
    fn frame(&self) -> Option<&Frame> {
        match self {
            Self::Mesh(scene, _) => scene.frame.as_ref(),
            Self::Terrain(terrain, _) => Some(terrain.frame()),
        }
    }
}

impl Stage {
    /// Opens the input so that it stays within `memory` bytes while it is drawn.
    pub fn open(input: &Input, memory: u64) -> Result<Self> {
        let (survey, subject, detail_bytes) = if input.is_mesh() {
            let scene = input.mesh(&ModelOptions { memory_bytes: memory, textures: true })?;
            let tree = scene.tree()?;
            (Survey::of_mesh(&scene.mesh, scene.up), Subject::Mesh(scene, tree), 0)
        } else {
            // Three eighths are left for the GPU.
            let own = memory - memory / 8 * 3;
            let terrain = input.terrain(own)?;
            let imagery = input.imagery(terrain.frame(), own / READER_SHARE)?;
            let for_imagery = if input.imagery.is_some() { own / READER_SHARE } else { 0 };
            // A terrain in memory takes up to half of its budget, and one on disk can do with less.
            let tenths = if terrain.source().is_some() { 6 } else { 5 };
            let detail_bytes = (own - for_imagery) as usize / 10 * tenths;
            (Survey::of_terrain(&terrain)?, Subject::Terrain(terrain.into(), imagery), detail_bytes)
        };
        let is_unplaced = |frame: &Frame| *frame.placement() == Placement::local(DVec2::ONE, frame.rows());
        let lacks_scale = !input.reading.is_scaled() && subject.frame().is_some_and(is_unplaced);
        Ok(Self { subject, survey, detail_bytes, is_generated: input.paths.is_empty(), lacks_scale })
    }

    /// The user's coordinates times this are scene space.
    pub fn scene_scale(&self) -> DVec3 {
        Coordinates::of(self.subject.frame()).scale
    }

    /// Flattens a heightmap with no scale that would stand like a needle, as 16-bit heights over cells
    /// of one unit do.
    pub fn fit(&self, look: &mut Look) {
        let size = self.survey.bounds().size();
        let width = size.x.max(size.y);
        if !self.lacks_scale || self.survey.up() != Axis::Z || size.z <= width {
            return;
        }
        let fitting = (FITTED_RELIEF * width / size.z).max(1e-6);
        look.exaggeration = format!("{fitting:.1e}").parse().unwrap_or(fitting);
        note(format!(
            "the heights span {:.0} units over a width of {width:.0}, so they are drawn with --exaggeration {}; \
             --z-scale and --cell-size give the true shape",
            size.z, look.exaggeration
        ));
    }

    /// Says so if the eye is under a heightmap's surface. A mesh may well have a roof.
    pub fn note_buried_eye(&self, shot: &Shot) -> Result<()> {
        let eye = shot.camera().eye() / shot.stretch();
        let ground = match &self.subject {
            Subject::Terrain(terrain, _) => terrain.height_at(eye.truncate())?,
            Subject::Mesh(scene, tree) if scene.frame.is_some() && scene.up == Axis::Z => {
                tree.height_at(eye.truncate())
            }
            Subject::Mesh(..) => None,
        };
        if let Some(ground) = ground.filter(|&ground| ground > eye.z) {
            let height = (ground / self.scene_scale().z) as f32;
            note(format!("the eye is under the ground, whose height there is {height}"));
        }
        Ok(())
    }

    /// The shot that the options ask for.
    pub fn shot(&self, args: &CameraArgs, look: Look) -> Result<Shot> {
        let (up, stretch) = (self.survey.up(), look.stretch(self.survey.up()));
        let usual = || match self.is_generated {
            true => Landscape::DEFAULT_VIEW.map(|point| point * stretch),
            false => self.survey.overview(&look, args.fov, args.size),
        };
        let camera = args.camera(Coordinates::of(self.subject.frame()), stretch, up, || Ok(usual()))?;
        Ok(Shot::new(camera, look, &self.survey)?)
    }
}
