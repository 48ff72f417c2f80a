use std::sync::Arc;

use quadrel::glam::{DAffine2, dvec2, dvec3};
use quadrel::landscape::Landscape;
use quadrel::mesh::Image;
use quadrel::picture::{Look, Overlay, Shot, Survey};
use quadrel::terrain::detail::{IMAGE_SIDE, Imagery, SelectOptions, Selection, StreamOptions, Streamer};
use quadrel::terrain::{NodeId, Placement};
use quadrel::{Frame, Heightmap, Terrain};
use quadrel_wgpu::{Canvas, Content, Error, GpuTerrain};

use crate::{SIZE, assert_alike, colour_difference, draw, renderer, shot, shot_from};

/// Red and blue squares of 16 cells, over the western 150 columns.
struct Chequers;

impl Imagery for Chequers {
    fn finest_level(&self) -> u32 {
        7
    }

    fn patch(&self, node: NodeId) -> quadrel::Result<Option<Image>> {
        let pixel = |i: u32| {
            let place = |axis: usize, at: u32| {
                (node.origin()[axis] * 512 + (2 * at).saturating_sub(1) * node.cells()) / 512
            };
            let (column, row) = (place(0, i % IMAGE_SIDE), place(1, i / IMAGE_SIDE));
            let alpha = if column < 150 { 255 } else { 0 };
            if (column / 16 + row / 16) % 2 == 0 { [200, 60, 60, alpha] } else { [60, 60, 200, alpha] }
        };
        Ok(Some(Image {
            columns: IMAGE_SIDE,
            rows: IMAGE_SIDE,
            pixels: (0..IMAGE_SIDE * IMAGE_SIDE).map(pixel).collect(),
        }))
    }
}

struct Scene {
    terrain: Arc<Terrain>,
    survey: Survey,
    streamer: Streamer,
}

impl Scene {
    /// Turned, far from zero, with unequal cell sides and heights in feet.
    fn new(side: u32, imagery: Option<Arc<dyn Imagery>>) -> Self {
        let heights = Landscape::new(side, side - 30, 4)
            .unwrap()
            .heightmap()
            .heights()
            .iter()
            .map(|m| m / 0.3048)
            .collect();
        let grid_to_ground = DAffine2::from_scale_angle_translation(dvec2(10.0, -12.0), 0.2, dvec2(5e6, 7e6));
        let placement =
            Placement { grid_to_ground, height_unit_m: 0.3048, ..Placement::local(dvec2(1.0, 1.0), 2) };
        let heightmap = Heightmap::new(Frame::new(side, side - 30, placement).unwrap(), heights).unwrap();
        let terrain = Arc::new(Terrain::build(&heightmap).unwrap());
        let streamer =
            Streamer::new(terrain.clone(), &StreamOptions { imagery, ..Default::default() }).unwrap();
        Self { survey: Survey::of_terrain(&terrain).unwrap(), terrain, streamer }
    }

    fn select(&mut self, shot: &Shot, pixel_error: f64) -> Selection {
        let (options, mut selection) =
            (SelectOptions { pixel_error, ..Default::default() }, Selection::default());
        self.streamer.finish(shot.cameras(), &shot.select_options(options), &mut selection).unwrap();
        selection
    }

    /// A little above the ground at a column and a row, looking towards the middle.
    fn low_shot(&self, column: f64, row: f64) -> Shot {
        let place = self.terrain.frame().grid_to_scene(dvec3(column, row, 0.0)).truncate();
        let eye = place.extend(self.terrain.height_at(place).unwrap().unwrap() + 60.0);
        shot_from(eye, self.survey.bounds().centre().with_z(eye.z - 400.0), &self.survey, Look::DEFAULT)
    }
}

#[test]
#[ignore = "needs a GPU driver"]
fn full_detail_matches_the_cpu() {
    let (mut renderer, mut pictures) = (renderer(), Vec::new());
    let lod = Look { overlay: Some(Overlay::Lod), ..Look::DEFAULT };
    let wireframe = Look { overlay: Some(Overlay::Wireframe), ..Look::DEFAULT };
    let tall = Look { exaggeration: 1.5, ..Look::DEFAULT };
    for (k, (side, look)) in
        [(300, Look::DEFAULT), (300, Look::DEFAULT), (300, tall), (300, lod), (60, wireframe)]
            .into_iter()
            .enumerate()
    {
        let mut scene = Scene::new(side, (k == 1).then(|| Arc::new(Chequers) as _));
        let shot = shot(&scene.survey, look);
        let selection = scene.select(&shot, 0.0);
        let mut cache = GpuTerrain::new(&renderer, scene.terrain.frame(), 64 << 20);
        let gpu = draw(&mut renderer, &shot, Content::Terrain(&mut cache, &selection), &[]);
        assert_alike(
            &gpu,
            &shot.draw_terrain(&scene.terrain, Some(&selection)).unwrap(),
            &format!("shot {k}"),
        );
        pictures.push(gpu);
    }
    assert!(pictures[1..].iter().all(|picture| colour_difference(picture, &pictures[0]) > 3.0));
}

#[test]
#[ignore = "needs a GPU driver"]
fn coarse_detail_shows_no_sky_through_the_ground() {
    let (mut scene, mut renderer) = (Scene::new(700, None), renderer());
    let mut cache = GpuTerrain::new(&renderer, scene.terrain.frame(), 64 << 20);
    for (column, row) in [(100.0, 120.0), (600.0, 300.0), (330.0, 560.0)] {
        let shot = scene.low_shot(column, row);
        let gpu = draw(&mut renderer, &shot, Content::Terrain(&mut cache, &scene.select(&shot, 2.0)), &[]);
        let (exact, columns) = (shot.draw_terrain(&scene.terrain, None).unwrap().depths, SIZE[0] as usize);
        let inland = |&i: &usize| {
            (0..81).all(|k| {
                exact
                    .get((i + k / 9 * columns + k % 9).wrapping_sub(4 * columns + 4))
                    .is_some_and(|depth| depth.is_finite())
            })
        };
        let inland: Vec<usize> = (0..exact.len()).filter(inland).collect();
        assert!(
            inland.len() > 2000 && inland.iter().all(|&i| gpu.depths[i].is_finite()),
            "from {column}, {row}"
        );
    }
}

#[test]
#[ignore = "needs a GPU driver"]
fn a_tight_cache_draws_what_a_fresh_one_does_and_keeps_its_budget() {
    let (mut scene, mut renderer) = (Scene::new(1500, Some(Arc::new(Chequers))), renderer());
    let frame = scene.terrain.frame().clone();
    let mut cache = GpuTerrain::new(&renderer, &frame, 0);
    for step in 0..12 {
        let shot = scene.low_shot(f64::from(step * 530 % 1400) + 20.0, f64::from(step * 370 % 1400) + 20.0);
        let selection = scene.select(&shot, 1.0);
        let [old, new] = [&mut cache, &mut GpuTerrain::new(&renderer, &frame, 64 << 20)]
            .map(|cache| draw(&mut renderer, &shot, Content::Terrain(cache, &selection), &[]));
        assert!(old.image == new.image, "step {step}");
        assert!((1..=16 << 20).contains(&cache.bytes()));
    }
    let shot = Shot::overview(Look::DEFAULT, &scene.survey, SIZE).unwrap();
    let selection = scene.select(&shot, 0.0);
    let refused = Canvas::new(&renderer, SIZE).unwrap().picture(
        &mut renderer,
        &shot,
        Content::Terrain(&mut cache, &selection),
        &[],
    );
    assert!(matches!(refused, Err(Error::OverBudget { .. })));
}
