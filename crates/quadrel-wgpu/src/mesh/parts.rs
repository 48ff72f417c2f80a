//! Cuts a mesh into parts that each have one texture and fit in one buffer.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use quadrel::Mesh;
use quadrel::mesh::{Paint, Texture};
use quadrel::picture::{to_linear, to_srgb};

/// `Vertex` in `mesh.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Vertex {
    position: [f32; 3],
    colour: [u8; 4],
    uv: [f32; 2],
}

/// Some of a mesh's triangles, in draw order.
#[derive(Default)]
pub struct Part {
    /// The runs of the draw order that it holds, each with the number of its triangles before that.
    runs: Vec<(Range<u32>, u32)>,
    triangles: u32,
}

/// The parts, each with its texture. Cutoffs go with the vertices, so they do not set parts apart.
pub fn split<'a>(order: &[u32], paint: &'a Paint, most_triangles: u32) -> Vec<(Part, Option<&'a Texture>)> {
    let mut parts: Vec<(Part, Option<&Texture>)> = Vec::new();
    let mut open = HashMap::default();
    for (place, &triangle) in (0..).zip(order) {
        let texture = paint.material(triangle as usize).1;
        let at = open
            .entry(texture.map(|texture| (Arc::as_ptr(&texture.image), texture.wrap)))
            .or_insert(usize::MAX);
        if parts.get(*at).is_none_or(|(part, _)| part.triangles == most_triangles) {
            *at = parts.len();
            parts.push((Part::default(), texture));
        }
        let part = &mut parts[*at].0;
        match part.runs.last_mut() {
            Some((run, _)) if run.end == place => run.end += 1,
            _ => part.runs.push((place..place + 1, part.triangles)),
        }
        part.triangles += 1;
    }
    parts
}

impl Part {
    /// Its vertices, with the material's colour multiplied in, and three indices for each triangle.
    ///
    /// `numbers` is scratch space: for each vertex of the mesh, its latest copy and that one's material.
    pub fn geometry(
        &self,
        mesh: &Mesh,
        order: &[u32],
        paint: &Paint,
        numbers: &mut [Option<(u32, u32)>],
    ) -> (Vec<Vertex>, Vec<u32>) {
        let triangles = || self.runs.iter().flat_map(|(run, _)| &order[run.start as usize..run.end as usize]);
        let (mut vertices, mut indices) = (Vec::new(), Vec::with_capacity(3 * self.triangles as usize));
        for &triangle in triangles() {
            let material = paint.triangle_materials.get(triangle as usize).copied().unwrap_or(0);
            for index in mesh.triangles()[triangle as usize] {
                let slot = &mut numbers[index as usize];
                let number = slot.filter(|copy| copy.1 == material).map(|copy| copy.0).unwrap_or_else(|| {
                    vertices.push(Vertex::new(mesh, paint, triangle as usize, index as usize));
                    vertices.len() as u32 - 1
                });
                *slot = Some((number, material));
                indices.push(number);
            }
        }
        triangles()
            .flat_map(|&triangle| mesh.triangles()[triangle as usize])
            .for_each(|index| numbers[index as usize] = None);
        (vertices, indices)
    }

    /// The part's own triangles that lie in ascending ranges of the draw order, merged where they touch.
    pub fn kept(&self, ranges: &[Range<u32>]) -> Vec<Range<u32>> {
        let (first, end) = (self.runs[0].0.start, self.runs[self.runs.len() - 1].0.end);
        let ranges = &ranges[ranges.partition_point(|range| range.end <= first)..];
        let mut kept: Vec<Range<u32>> = Vec::new();
        for range in ranges.iter().take_while(|range| range.start < end) {
            let own = self.triangles_before(range.start)..self.triangles_before(range.end);
            match kept.last_mut() {
                Some(last) if last.end == own.start => last.end = own.end,
                _ if own.is_empty() => {}
                _ => kept.push(own),
            }
        }
        kept
    }

    fn triangles_before(&self, place: u32) -> u32 {
        let next = self.runs.get(self.runs.partition_point(|(run, _)| run.end <= place));
        next.map_or(self.triangles, |(run, before)| before + place.saturating_sub(run.start))
    }
}

impl Vertex {
    fn new(mesh: &Mesh, paint: &Paint, triangle: usize, index: usize) -> Self {
        let (factors, texture) = paint.material(triangle);
        let mut colour = paint.vertex_colours.get(index).copied().unwrap_or([255; 4]);
        for (byte, factor) in colour.iter_mut().zip(factors).filter(|(_, factor)| *factor != 1.0) {
            *byte = (to_srgb(to_linear(f32::from(*byte) / 255.0) * factor) * 255.0).round() as u8;
        }
        colour[3] = texture.map_or(0, |texture| texture.cutoff.saturating_add(1));
        Self {
            position: mesh.positions()[index],
            colour,
            uv: paint.vertex_uvs.get(index).copied().unwrap_or_default(),
        }
    }
}
