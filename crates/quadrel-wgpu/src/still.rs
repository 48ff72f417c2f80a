//! One picture in one call, as the CPU back end gives it.

use quadrel::mesh::{DrawList, Paint};
use quadrel::picture::{Picture, Shot};
use quadrel::terrain::detail::Selection;
use quadrel::{Frame, Mesh, MeshTree};

use crate::{Canvas, Content, DrawCounts, Gpu, GpuMesh, GpuTerrain, Renderer, RendererOptions, Result};

/// Larger pictures get one sample a pixel, since four would take gigabytes.
const MOST_SMOOTHED_PIXELS: u64 = 1 << 24;

/// Each call compiles and uploads anew. For many frames, keep a [`Renderer`].
impl Gpu {
    /// Draws the `lists` that [`Shot::cull`] keeps of a mesh.
    pub fn draw_mesh(
        &self,
        shot: &Shot,
        mesh: &Mesh,
        tree: &MeshTree,
        paint: &Paint,
        lists: &[DrawList],
    ) -> Result<(Picture, DrawCounts)> {
        self.guarded(|| {
            let (mut renderer, canvas) = self.set_up(shot)?;
            let mesh = GpuMesh::new(&renderer, mesh, tree, paint)?;
            canvas.picture(&mut renderer, shot, Content::Mesh(&mesh, lists), &[])
        })
    }

    /// Draws what a streamer that has `memory_bytes` selected for a shot's cameras.
    pub fn draw_terrain(
        &self,
        shot: &Shot,
        frame: &Frame,
        selection: &Selection,
        memory_bytes: usize,
    ) -> Result<(Picture, DrawCounts)> {
        self.guarded(|| {
            let (mut renderer, canvas) = self.set_up(shot)?;
            let mut cache = GpuTerrain::new(&renderer, frame, memory_bytes);
            canvas.picture(&mut renderer, shot, Content::Terrain(&mut cache, selection), &[])
        })
    }

    fn set_up(&self, shot: &Shot) -> Result<(Renderer, Canvas)> {
        let ([columns, rows], limit) = (shot.camera().size(), self.device.limits().max_texture_dimension_2d);
        let options = RendererOptions {
            samples: if u64::from(columns) * u64::from(rows) <= MOST_SMOOTHED_PIXELS { 4 } else { 1 },
            shadow_side: (columns.max(rows) * 3 / 2).next_power_of_two().min(4096).min(1 << limit.ilog2()),
            ..Default::default()
        };
        let renderer = Renderer::new(&self.device, &self.queue, &options)?;
        let canvas = Canvas::new(&renderer, [columns, rows])?;
        Ok((renderer, canvas))
    }
}
