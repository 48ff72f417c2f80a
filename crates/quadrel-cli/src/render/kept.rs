//! What a shot keeps of a scene: a mesh's culled ranges, or a terrain's selection.

use std::time::Instant;

use anyhow::Result;
use quadrel::mesh::DrawList;
use quadrel::picture::{QuadMap, Shot};
use quadrel::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
use quadrel::{Camera, View};

use crate::note;
use crate::stage::{Stage, Subject};

pub struct Kept<'a> {
    pub lists: Vec<DrawList>,
    pub selection: Selection,
    stage: &'a Stage,
    options: SelectOptions,
    /// Started only when needed, since the CPU back end can do without.
    streamer: Option<Streamer>,
}

/// About one camera, shadows left out.
pub struct Figures {
    pub triangles_total: u64,
    pub triangles_drawn: u64,
    pub draw_calls: usize,
    pub nodes_visited: usize,
    pub select_us: f64,
    pub pixel_error: f64,
}

impl<'a> Kept<'a> {
    pub fn new(stage: &'a Stage, pixel_error: f64, cull: bool) -> Self {
        let options = SelectOptions { pixel_error, cull, ..Default::default() };
        Self { lists: Vec::new(), selection: Selection::default(), stage, options, streamer: None }
    }

    /// Culls or selects for some of a shot's cameras, the first among them, and waits for all detail.
    pub fn update(&mut self, shot: &Shot, cameras: &[Camera]) -> Result<()> {
        match &self.stage.subject {
            Subject::Mesh(_, tree) => {
                self.lists.resize_with(cameras.len(), DrawList::new);
                for (camera, list) in cameras.iter().zip(&mut self.lists) {
                    tree.cull(&if self.options.cull { shot.view(camera) } else { View::EVERYTHING }, list);
                }
            }
            Subject::Terrain(terrain, imagery) => {
                let memory_bytes = self.stage.detail_bytes;
                let options = StreamOptions { memory_bytes, imagery: imagery.clone(), wake: None };
                let streamer = match &mut self.streamer {
                    Some(streamer) => streamer,
                    none => none.insert(Streamer::new(terrain.clone(), &options)?),
                };
                self.selection = Selection::default();
                streamer.finish(cameras, &shot.select_options(self.options), &mut self.selection)?;
            }
        }
        Ok(())
    }

    /// Says so if the memory budget kept out detail that was asked for. Only the GPU draws the
    /// selection's triangles.
    pub fn note_shortfall(&self, draws_triangles: bool) {
        let (reached, asked) = (self.selection.pixel_error(), self.options.pixel_error);
        if draws_triangles && reached > asked * 1.001 {
            note(format!("within --memory the pixel error is {reached:.2}, not {asked}"));
        } else if self.selection.loads().len() > 0 {
            note("within --memory the shading or the imagery is coarser than the picture could show");
        }
    }

    /// Culls or selects for the shot's own camera alone, and times doing so once all is loaded.
    pub fn figures(&mut self, shot: &Shot) -> Result<Figures> {
        let cameras = &shot.cameras()[..1];
        self.update(shot, cameras)?;
        let start = Instant::now();
        match &self.streamer {
            Some(streamer) => {
                streamer.select(cameras, &shot.select_options(self.options), &mut self.selection)?
            }
            None => self.update(shot, cameras)?,
        }
        let select_us = start.elapsed().as_nanos() as f64 / 1e3;
        Ok(match &self.stage.subject {
            Subject::Mesh(_, tree) => Figures {
                triangles_total: tree.order().len() as u64,
                triangles_drawn: self.lists[0].triangles(),
                draw_calls: self.lists[0].ranges().len(),
                nodes_visited: self.lists[0].nodes_visited(),
                select_us,
                pixel_error: 0.0,
            },
            Subject::Terrain(terrain, _) => Figures {
                triangles_total: 2
                    * u64::from(terrain.frame().columns() - 1)
                    * u64::from(terrain.frame().rows() - 1),
                triangles_drawn: self.selection.triangles(),
                draw_calls: self.selection.draws().len(),
                nodes_visited: self.selection.nodes_visited(),
                select_us,
                pixel_error: self.selection.pixel_error(),
            },
        })
    }

    /// The squares, as the first camera of the last update keeps them.
    pub fn quads(&self) -> QuadMap {
        match &self.stage.subject {
            Subject::Mesh(_, tree) => QuadMap::of_mesh(tree, &self.lists[0]),
            Subject::Terrain(terrain, _) => QuadMap::of_terrain(terrain.frame(), &self.selection),
        }
    }
}
