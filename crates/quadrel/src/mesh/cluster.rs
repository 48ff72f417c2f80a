//! Clusters: a few triangles with their own vertices, packed one after another.
//!
//! A cluster is a run of 32-bit words: its start in the draw order; its triangle and vertex counts
//! in two bytes; a byte for each triangle's first corner, then second, then third; and the
//! vertices' x, then y, then z. Shared vertices make this half the size of plain triangles, and
//! let a query classify each vertex once and hand the result to all its triangles with a shuffle.

use fearless_simd::{f32x8, i32x8, prelude::*, u8x32};
use glam::DVec3;

use crate::Triangle;
use crate::memory::with_huge_pages;

pub(super) const MAX_TRIANGLES: usize = 24;
pub(super) const MAX_VERTICES: usize = 24;
/// Vertices are read eight at a time.
pub(super) const VERTEX_GROUPS: usize = MAX_VERTICES / 8;

/// Positions count in steps of this many words, so that 31 bits reach any cluster.
const STEP: usize = 4;
/// Reads run past a cluster's end, into lanes that are then ignored, but not past this many words.
const WINDOW: usize = 160;
const HEADER_BYTES: usize = 6;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Clusters {
    words: Vec<u32>,
}

impl Clusters {
    /// Reserves room for the usual size of that many triangles.
    pub fn with_capacity(triangles: usize) -> Self {
        Self { words: with_huge_pages(Vec::with_capacity(8 * triangles + WINDOW)) }
    }

    /// The position that the next cluster gets.
    pub fn end(&self) -> usize {
        self.words.len() / STEP
    }

    /// Adds a cluster. `corners` index `vertices`, which index `positions`.
    pub fn push(&mut self, start: u32, corners: &[[u8; 3]], vertices: &[u32], positions: &[[f32; 3]]) {
        let (at, count) = (self.words.len(), corners.len());
        let vertices_at = vertices_at(count);
        self.words.resize(at + (vertices_at + 3 * vertices.len()).next_multiple_of(STEP), 0);
        let (head, coordinates) = self.words[at..].split_at_mut(vertices_at);
        head[0] = start;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(head);
        (bytes[4], bytes[5]) = (count as u8, vertices.len() as u8);
        transpose(corners.iter().copied(), &mut bytes[HEADER_BYTES..]);
        transpose(vertices.iter().map(|&index| positions[index as usize].map(f32::to_bits)), coordinates);
    }

    pub fn append(&mut self, other: &Self) {
        self.words.extend_from_slice(&other.words);
    }

    /// Call after the last cluster, before reading any.
    pub fn finish(&mut self) {
        self.words.resize(self.words.len() + WINDOW, 0);
        self.words.shrink_to_fit();
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.words)
    }

    #[inline(always)]
    pub fn address(&self, position: usize) -> *const u32 {
        self.words.as_ptr().wrapping_add(position * STEP)
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> Cluster<'_> {
        let words: &[u32; WINDOW] = self.words[position * STEP..].first_chunk().expect("padded by `finish`");
        // The masks change nothing; they show the compiler that no read leaves the window.
        let [triangles, vertices, ..] = words[1].to_ne_bytes().map(|count| usize::from(count & 31));
        Cluster { words, triangles, vertices }
    }
}

/// Twice the most that rounding to `f32` has moved any of these corners, along each axis.
#[inline(always)]
pub(super) fn vertex_rounding([a, b, c]: [DVec3; 3]) -> DVec3 {
    a.abs().max(b.abs()).max(c.abs()) * f64::from(f32::EPSILON)
}

/// Writes all first components, then all second ones, then all third ones.
#[inline(always)]
fn transpose<T>(triples: impl ExactSizeIterator<Item = [T; 3]>, out: &mut [T]) {
    let (first, rest) = out.split_at_mut(triples.len());
    let (second, third) = rest.split_at_mut(triples.len());
    for ((([x, y, z], first), second), third) in triples.zip(first).zip(second).zip(third) {
        (*first, *second, *third) = (x, y, z);
    }
}

#[inline(always)]
fn vertices_at(triangles: usize) -> usize {
    (HEADER_BYTES + 3 * triangles).div_ceil(4)
}

#[derive(Clone, Copy)]
pub(super) struct Cluster<'a> {
    words: &'a [u32; WINDOW],
    pub triangles: usize,
    pub vertices: usize,
}

impl<'a> Cluster<'a> {
    /// The place of one of its triangles in the draw order.
    #[inline(always)]
    pub fn place(&self, lane: usize) -> usize {
        self.words[0] as usize + lane
    }

    /// A bit for each triangle.
    #[inline(always)]
    pub fn triangle_lanes(&self) -> u32 {
        (1 << self.triangles) - 1
    }

    /// A bit for each vertex.
    #[inline(always)]
    pub fn vertex_lanes(&self) -> u32 {
        (1 << self.vertices) - 1
    }

    /// One coordinate of every vertex.
    #[inline(always)]
    pub fn coordinates(&self, axis: usize) -> &'a [f32; 32] {
        let start = vertices_at(self.triangles) + (axis & 3) * self.vertices;
        bytemuck::cast_slice(self.words)[start..].first_chunk().expect("inside the window")
    }

    /// One coordinate of eight vertices.
    #[inline(always)]
    pub fn group<S: Simd>(&self, simd: S, axis: usize, group: usize) -> f32x8<S> {
        f32x8::from_slice(simd, &self.coordinates(axis)[8 * group..][..8])
    }

    /// The vertex at one corner of every triangle.
    #[inline(always)]
    pub fn corners(&self, corner: usize) -> &'a [u8; 32] {
        let start = HEADER_BYTES + corner * self.triangles;
        bytemuck::cast_slice(self.words)[start..].first_chunk().expect("inside the window")
    }

    /// Hands the lowest byte of each vertex's value to the three corners of every triangle.
    #[inline(always)]
    pub fn spread<S: Simd>(&self, simd: S, [a, b, c]: [i32x8<S>; VERTEX_GROUPS]) -> [u8x32<S>; 3] {
        let bytes: u8x32<S> = a.narrow(b).narrow(c.narrow(c)).bitcast();
        [
            bytes.swizzle_dyn(u8x32::load_array_ref(simd, self.corners(0))),
            bytes.swizzle_dyn(u8x32::load_array_ref(simd, self.corners(1))),
            bytes.swizzle_dyn(u8x32::load_array_ref(simd, self.corners(2))),
        ]
    }

    /// One corner of a triangle, with its coordinates in the order of `axes`.
    #[inline(always)]
    pub fn corner(&self, lane: usize, corner: usize, [x, y, z]: [usize; 3]) -> DVec3 {
        let vertex = usize::from(self.corners(corner)[lane & 31] & 31);
        let coordinate = |axis| f64::from(self.coordinates(axis)[vertex]);
        DVec3::new(coordinate(x), coordinate(y), coordinate(z))
    }

    /// One corner of a triangle, as stored.
    #[inline(always)]
    pub fn vertex(&self, lane: usize, corner: usize) -> [f32; 3] {
        let vertex = usize::from(self.corners(corner)[lane & 31] & 31);
        [self.coordinates(0)[vertex], self.coordinates(1)[vertex], self.coordinates(2)[vertex]]
    }

    /// One triangle, relative to the tree's origin.
    #[inline(always)]
    pub fn triangle(&self, lane: usize) -> Triangle {
        const AXES: [usize; 3] = [0, 1, 2];
        Triangle([self.corner(lane, 0, AXES), self.corner(lane, 1, AXES), self.corner(lane, 2, AXES)])
    }
}
