//! Cuts each quad's own run into clusters, by halving it in three dimensions. The cut is chosen by
//! the surface area heuristic over bins (Wald, "On fast Construction of SAH-based Bounding Volume
//! Hierarchies", 2007), with the size of a triangle as a fourth axis.

use glam::{Vec3A, Vec3Swizzles, Vec4};
use rayon::prelude::*;

use super::Bounds;
use crate::memory::prefetch;
use crate::mesh::Mesh;
use crate::mesh::cluster::{Clusters, MAX_TRIANGLES, MAX_VERTICES};
use crate::mesh::quad::StoredQuad;

const BINS: usize = 8;
/// Runs are halved by count from this depth on, which bounds the recursion.
const MAX_UNEVEN_DEPTH: u32 = 32;
/// Fewer triangles than this are not worth a thread.
const MIN_SHARE: usize = 1 << 14;

/// A cluster, and its place in the binary tree of cuts.
pub(super) struct Piece {
    pub bounds: Bounds,
    pub position: u32,
    /// Where its run ends in the draw order.
    pub end: u32,
    /// How many cuts it is the last piece of: after it, that many pairs of subtrees are joined.
    pub joins: u32,
}

/// Reorders the triangles within each quad's own run, and returns the clusters in draw order.
pub(super) fn cut(mesh: &Mesh, quads: &[StoredQuad], order: &mut [u32]) -> (Clusters, Vec<Piece>) {
    let total = order.len();
    let share = total.div_ceil(rayon::current_num_threads()).max(MIN_SHARE);
    let mut rest = order;
    let jobs: Vec<_> = quads
        .chunk_by(|a, b| a.run.start as usize / share == b.run.start as usize / share)
        .map(|quads| {
            let length = quads[quads.len() - 1].own_end - quads[0].run.start;
            (quads, rest.split_off_mut(..length as usize).expect("own runs tile the order"))
        })
        .collect();
    let cut_share = |(quads, order): (&[StoredQuad], &mut [u32])| {
        let first = quads[0].run.start;
        // The first share's buffer grows into the whole.
        let clusters = Clusters::with_capacity(if first == 0 { total } else { order.len() });
        let mut cutter =
            Cutter { mesh, clusters, pieces: Vec::new(), items: Vec::new(), local_vertex: [0; 256] };
        let mut picks = Vec::new();
        for quad in quads.iter().filter(|quad| quad.own_end > quad.run.start) {
            let (start, length) =
                ((quad.run.start - first) as usize, (quad.own_end - quad.run.start) as usize);
            cutter.load(&order[start..], length);
            picks.clear();
            picks.extend(0..length as u32);
            cutter.halve(&mut picks, quad.run.start, 0);
            for (id, &pick) in order[start..].iter_mut().zip(&picks) {
                *id = cutter.items[pick as usize].id;
            }
        }
        (cutter.clusters, cutter.pieces)
    };
    let mut shares = jobs.into_par_iter().map(cut_share).collect::<Vec<_>>().into_iter();
    let (mut clusters, mut pieces) = shares.next().expect("there is a root");
    for (more, more_pieces) in shares {
        let shift = clusters.end() as u32;
        pieces
            .extend(more_pieces.into_iter().map(|piece| Piece { position: piece.position + shift, ..piece }));
        clusters.append(&more);
    }
    clusters.finish();
    (clusters, pieces)
}

struct Item {
    bounds: Bounds,
    /// The centre and the size.
    key: Vec4,
    corners: [u32; 3],
    id: u32,
}

struct Cutter<'a> {
    mesh: &'a Mesh,
    clusters: Clusters,
    pieces: Vec<Piece>,
    /// The triangles of the current run; `picks` index them.
    items: Vec<Item>,
    /// From a hash of a vertex's index to its likely place in the current cluster.
    local_vertex: [u8; 256],
}

impl Cutter<'_> {
    /// Loads the first `length` of `ids`, and looks ahead at the rest.
    fn load(&mut self, ids: &[u32], length: usize) {
        let (triangles, positions) = (self.mesh.triangles(), self.mesh.positions());
        self.items.clear();
        // Loading in steps lets more cache misses overlap.
        self.items.extend(ids[..length].iter().enumerate().map(|(at, &id)| {
            if let Some(&ahead) = ids.get(at + length) {
                prefetch(triangles.as_ptr().wrapping_add(ahead as usize), 1);
            }
            let corners = triangles[id as usize];
            prefetch(positions.as_ptr().wrapping_add(corners[0] as usize), 1);
            Item { bounds: Bounds::EMPTY, key: Vec4::ZERO, corners, id }
        }));
        for item in &mut self.items {
            item.bounds = Bounds::of_triangle(positions, item.corners);
            item.key = item.bounds.centre().extend(item.bounds.size().max_element());
        }
    }

    fn halve(&mut self, picks: &mut [u32], start: u32, depth: u32) {
        if picks.len() <= MAX_TRIANGLES && self.try_cluster(picks, start) {
            return;
        }
        let best = if depth < MAX_UNEVEN_DEPTH { self.partition(picks) } else { None };
        let (left, right) = picks.split_at_mut(best.unwrap_or(picks.len() / 2));
        self.halve(left, start, depth + 1);
        self.halve(right, start + left.len() as u32, depth + 1);
        self.pieces.last_mut().expect("each half made one").joins += 1;
    }

    /// Makes a cluster unless the triangles have too many vertices.
    fn try_cluster(&mut self, picks: &[u32], start: u32) -> bool {
        let (mut corners, mut vertices) = ([[0; 3]; MAX_TRIANGLES], [u32::MAX; 256]);
        let (mut count, mut bounds) = (0_u8, Bounds::EMPTY);
        for (local, &pick) in corners.iter_mut().zip(picks) {
            let item = &self.items[pick as usize];
            bounds = bounds.union(item.bounds);
            for (local, index) in local.iter_mut().zip(item.corners) {
                // Two vertices with one hash only cost a second copy of one of them.
                let slot = &mut self.local_vertex[(index.wrapping_mul(0x9E37_79B1) >> 24) as usize];
                let known = (vertices[usize::from(*slot)] == index) & (*slot < count);
                vertices[usize::from(count)] = index;
                *slot = std::hint::select_unpredictable(known, *slot, count);
                *local = *slot;
                count += u8::from(!known);
            }
        }
        if usize::from(count) > MAX_VERTICES {
            return false;
        }
        let position = self.clusters.end() as u32;
        self.pieces.push(Piece { bounds, position, end: start + picks.len() as u32, joins: 0 });
        self.clusters.push(start, &corners[..picks.len()], &vertices[..count.into()], self.mesh.positions());
        true
    }

    /// Moves the picks on one side of the best cut to the front, and returns their number; `None`
    /// if the triangles cannot be told apart.
    fn partition(&self, picks: &mut [u32]) -> Option<usize> {
        let items = &self.items[..];
        let (mut low, mut high) = (Vec4::INFINITY, Vec4::NEG_INFINITY);
        for &pick in &*picks {
            (low, high) = (low.min(items[pick as usize].key), high.max(items[pick as usize].key));
        }
        let spread = (high - low).truncate();
        if high.w <= 2.0 * low.w && high.w < spread.max_element() {
            // Among small triangles of one size, as on terrain, the middle is as good a cut as any.
            let axis = spread.max_position();
            let middle = low[axis].midpoint(high[axis]);
            return move_to_front(picks, |pick| items[pick].key.as_ref()[axis] < middle);
        }
        let scale = (BINS as f32 - 0.01) / (high - low).max(Vec4::splat(1e-30));
        // Adding 1.5 x 2^23 leaves the nearest whole number in the lowest bits.
        let bins_of = |item: &Item| {
            ((item.key - low) * scale - 0.499 + 12_582_912.0)
                .to_array()
                .map(|bin| bin.to_bits() as usize % BINS)
        };
        let (mut bounds, mut counts) = ([[Bounds::EMPTY; BINS]; 4], [[0_u32; BINS]; 4]);
        for &pick in &*picks {
            let item = &items[pick as usize];
            for (axis, bin) in bins_of(item).into_iter().enumerate() {
                bounds[axis][bin] = bounds[axis][bin].union(item.bounds);
                counts[axis][bin] += 1;
            }
        }
        let cost = |bounds: Bounds, count: u32| {
            let size: Vec3A = bounds.size();
            size.dot(size.yzx()) * count as f32
        };
        let mut best = (f32::INFINITY, 0, 0);
        for axis in 0..4 {
            let (mut costs, mut side, mut count) = ([0.0; BINS], Bounds::EMPTY, 0);
            for bin in (1..BINS).rev() {
                (side, count) = (side.union(bounds[axis][bin]), count + counts[axis][bin]);
                costs[bin] = cost(side, count);
            }
            (side, count) = (Bounds::EMPTY, 0);
            for bin in 1..BINS {
                (side, count) = (side.union(bounds[axis][bin - 1]), count + counts[axis][bin - 1]);
                let total = cost(side, count) + costs[bin];
                best = std::hint::select_unpredictable(total < best.0, (total, axis, bin), best);
            }
        }
        let (_, axis, bin) = best;
        move_to_front(picks, |pick| bins_of(&items[pick])[axis] < bin)
    }
}

/// Returns how many picks were moved, unless it was none or all.
#[inline(always)]
fn move_to_front(picks: &mut [u32], belongs: impl Fn(usize) -> bool) -> Option<usize> {
    let mut front = 0;
    for at in 0..picks.len() {
        let before = belongs(picks[at] as usize);
        picks.swap(at, front);
        front += usize::from(before);
    }
    (0 < front && front < picks.len()).then_some(front)
}
