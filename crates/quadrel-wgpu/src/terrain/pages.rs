//! Node meshes, packed one after another into a few large buffers.
//!
//! Nothing is freed alone. When the last page is full, all are emptied and the meshes in view are
//! uploaded again, which is a few megabytes once in hundreds of frames and leaves no gaps.

use foldhash::HashMap;
use quadrel::terrain::detail::Draw;
use wgpu::BufferUsages;

use crate::renderer::Batch;
use crate::{Renderer, resources};

/// Half of what every device can bind.
const PAGE_BYTES: u64 = 64 << 20;
/// Meshes start at a multiple of a vertex's 8 bytes and their indices at one of a triangle's 6.
const ALIGNMENT: usize = 24;

/// Where a draw's mesh lies.
#[derive(Clone, Copy)]
pub struct Spot {
    pub page: usize,
    pub first_vertex: u32,
    pub first_index: u32,
}

#[derive(Default)]
pub struct Pages {
    pub batches: Vec<Batch>,
    /// By the mesh's key and the cut's first triangle.
    spots: HashMap<(u64, u32), Spot>,
    /// The page being filled, its bytes on the GPU, and those that follow them at the next flush.
    page: usize,
    written: usize,
    waiting: Vec<u8>,
}

impl Pages {
    pub fn new(renderer: &Renderer, bytes: u64) -> Self {
        let count = bytes.div_ceil(PAGE_BYTES);
        let page = |_| {
            let usage = BufferUsages::STORAGE | BufferUsages::INDEX | BufferUsages::COPY_DST;
            let indices = resources::empty_buffer(&renderer.device, usage, bytes / count / 8 * 8);
            let layout = &renderer.pipelines.layouts.terrain[1];
            Batch {
                group: resources::group(&renderer.device, layout, &[indices.as_entire_binding()]),
                indices,
            }
        };
        Self { batches: (0..count).map(page).collect(), ..Default::default() }
    }

    pub fn capacity(&self) -> u64 {
        self.batches.iter().map(|batch| batch.indices.size()).sum()
    }

    /// The room that a draw takes.
    pub fn bytes(draw: &Draw) -> usize {
        parts(draw).iter().map(|part| part.len().next_multiple_of(ALIGNMENT)).sum()
    }

    /// `None` if there is no room left.
    pub fn place(&mut self, queue: &wgpu::Queue, draw: &Draw) -> Option<Spot> {
        let key = (draw.mesh.key(), draw.triangles.start);
        if let Some(&spot) = self.spots.get(&key) {
            return Some(spot);
        }
        while self.written + self.waiting.len() + Self::bytes(draw)
            > self.batches.get(self.page)?.indices.size() as usize
        {
            self.flush(queue);
            (self.page, self.written) = (self.page + 1, 0);
        }
        let [vertices_at, indices_at] = parts(draw).map(|part| {
            let start = self.written + self.waiting.len();
            self.waiting.extend_from_slice(part);
            self.waiting.resize(self.waiting.len().next_multiple_of(ALIGNMENT), 0);
            start as u32
        });
        let spot = Spot { page: self.page, first_vertex: vertices_at / 8, first_index: indices_at / 2 };
        self.spots.insert(key, spot);
        Some(spot)
    }

    /// Uploads what has been placed, in one write.
    pub fn flush(&mut self, queue: &wgpu::Queue) {
        if !self.waiting.is_empty() {
            queue.write_buffer(&self.batches[self.page].indices, self.written as u64, &self.waiting);
            self.written += self.waiting.len();
            self.waiting.clear();
        }
    }

    pub fn clear(&mut self) {
        self.spots.clear();
        self.waiting.clear();
        (self.page, self.written) = (0, 0);
    }
}

fn parts(draw: &Draw) -> [&[u8]; 2] {
    let triangles = &draw.mesh.triangles()[draw.triangles.start as usize..draw.triangles.end as usize];
    [bytemuck::cast_slice(draw.mesh.vertices()), bytemuck::cast_slice(triangles)]
}
