//! Sorts triangles into quads: a radix sort on the Morton code of their centres, most significant
//! digit first, that stops at the leaves.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use glam::Vec3;
use rayon::prelude::*;

use super::Bounds;
use crate::memory::{prefetch, with_huge_pages};
use crate::mesh::quad::StoredQuad;
use crate::mesh::{Mesh, MeshTree, Split};
use crate::{Axis, Rect};

/// A key holds two bits for each level below the root, then the deepest level that its triangle
/// may sink to in the lowest four.
const DEEPEST: u32 = MeshTree::MAX_LEVELS - 1;
const LEVEL_BITS: u32 = 0xF;

/// Under the tuned rule: the most triangles in a leaf, how many times its side a quad must be tall
/// to stay whole, and how many times a quad's side a triangle must be wide to stay above it.
const TUNED_LEAF_SIZE: usize = 256;
const TALL: f32 = 4.0;
const OVERSIZE: f32 = 4.0;

/// One pass sorts this many levels.
const PASS_LEVELS: u32 = 4;
/// The quads in a full tree with 0 to 4 levels below its root.
const SUBTREE: [usize; 5] = [1, 5, 21, 85, 341];
const BUCKETS: usize = SUBTREE[PASS_LEVELS as usize];

/// For each depth at which a triangle stops and each four digits of its key, the position of its
/// quad when the quads of a pass are listed each before its children.
static BUCKET: [[u16; 256]; 5] = {
    let mut table = [[0; 256]; 5];
    let mut at = 256;
    while at < 5 * 256 {
        let (depth, digits) = (at / 256, at % 256);
        let digit = digits >> (8 - 2 * depth) & 3;
        table[depth][digits] = table[depth - 1][digits] + 1 + (digit * SUBTREE[4 - depth]) as u16;
        at += 1;
    }
    table
};

/// Returns the triangle ids, with each quad's in one run, and the quads, still without bounds.
pub(super) fn sort(mesh: &Mesh, up: Axis, split: Split, root_square: &Rect) -> (Vec<u32>, Vec<StoredQuad>) {
    let count = mesh.triangles().len();
    let side = root_square.size().x as f32;
    let mut sorter = Sorter {
        mesh,
        up,
        split,
        side,
        keys: with_huge_pages(vec![0; count]),
        ids: with_huge_pages(vec![0; count]),
        spare: Vec::new(),
        quads: Vec::new(),
    };
    let keys = keys(mesh, up, split, root_square);
    let starts = distribute(keys.iter().copied().zip(0..), 0, 0, &mut sorter.keys, &mut sorter.ids);
    drop(keys);
    sorter.add_quad(0, [0, 0], &starts);
    sorter.quads.shrink_to_fit();
    (sorter.ids, sorter.quads)
}

fn keys(mesh: &Mesh, up: Axis, split: Split, root_square: &Rect) -> Vec<u32> {
    const CHUNK: usize = 256;
    let (positions, axes) = (mesh.positions(), up.ground_indices());
    let (corner, level) = (root_square.min.as_vec2(), Level::new());
    let cells_per_unit = (f64::from(1 << DEEPEST) / root_square.size().x).min(1e30) as f32;
    let size_scale = if split == Split::Tuned { cells_per_unit / OVERSIZE } else { 0.0 };
    let mut keys = with_huge_pages(vec![0; mesh.triangles().len()]);
    let chunks = keys.par_chunks_mut(CHUNK).zip(mesh.triangles().par_chunks(CHUNK)).with_min_len(64);
    chunks.for_each(|(keys, triangles)| {
        // Loading apart from the arithmetic lets many cache misses overlap, and the rest vectorise.
        let mut sides = [[0.0; CHUNK]; 4];
        for (at, &triangle) in triangles.iter().enumerate().take(CHUNK) {
            let Bounds { min, max } = Bounds::of_triangle(positions, triangle);
            let (min, max): (&[f32; 3], &[f32; 3]) = (min.as_ref(), max.as_ref());
            (sides[0][at], sides[1][at]) = (min[axes[0]], max[axes[0]]);
            (sides[2][at], sides[3][at]) = (min[axes[1]], max[axes[1]]);
        }
        // Copies, which the compiler knows that no key overwrites.
        let (corner, cells_per_unit, size_scale) = (corner, cells_per_unit, size_scale);
        dispatch!(level, _ => for (at, key) in keys.iter_mut().enumerate().take(CHUNK) {
            let [west, east, south, north] = [sides[0][at], sides[1][at], sides[2][at], sides[3][at]];
            let cell = |centre: f32| {
                let cell = (centre * cells_per_unit).floor().min(((1 << DEEPEST) - 1) as f32).max(0.0);
                // Adding 2^23 leaves a whole number in the lowest bits.
                (cell + 8_388_608.0).to_bits() & 0xFFFF
            };
            let code = interleave(cell((west + east) * 0.5 - corner.x), cell((south + north) * 0.5 - corner.y));
            let widest = (east - west).max(north - south) * size_scale;
            let levels_too_small = (widest.to_bits() >> 23 & 0xFF).saturating_sub(126);
            *key = code << 4 | DEEPEST.saturating_sub(levels_too_small);
        });
    });
    keys
}

/// The Morton code of two 16-bit numbers.
#[inline(always)]
fn interleave(x: u32, y: u32) -> u32 {
    let swap = |bits: u32, mask: u32, shift: u32| {
        let differing = (bits ^ bits >> shift) & mask;
        bits ^ differing ^ differing << shift
    };
    swap(swap(swap(swap(x | y << 16, 0x0000_FF00, 8), 0x00F0_00F0, 4), 0x0C0C_0C0C, 2), 0x2222_2222, 1)
}

/// One pass of a counting sort, for a quad at `level` whose run begins at `start`. Returns where
/// each bucket begins, and where the last one ends.
fn distribute(
    entries: impl Iterator<Item = (u32, u32)> + Clone,
    level: u32,
    start: u32,
    keys: &mut [u32],
    ids: &mut [u32],
) -> [u32; BUCKETS + 1] {
    let bucket = |key: u32| {
        let depth = ((key & LEVEL_BITS) - level).min(PASS_LEVELS);
        usize::from(BUCKET[depth as usize][(key << (2 * level) >> 24) as usize])
    };
    let mut starts = [0; BUCKETS + 1];
    for (key, _) in entries.clone() {
        starts[bucket(key)] += 1;
    }
    let mut next = start;
    for slot in &mut starts {
        next += std::mem::replace(slot, next);
    }
    let mut free = starts;
    for (key, id) in entries {
        let at = &mut free[bucket(key)];
        (keys[*at as usize], ids[*at as usize]) = (key, id);
        *at += 1;
    }
    starts
}

struct Sorter<'a> {
    mesh: &'a Mesh,
    up: Axis,
    split: Split,
    side: f32,
    keys: Vec<u32>,
    ids: Vec<u32>,
    spare: Vec<(u32, u32)>,
    quads: Vec<StoredQuad>,
}

impl Sorter<'_> {
    /// Adds a quad and all below it. `starts` bounds the buckets of its subtree in the last pass.
    fn add_quad(&mut self, level: u32, cell: [u16; 2], starts: &[u32]) {
        let run = starts[0]..starts[starts.len() - 1];
        if run.is_empty() {
            return;
        }
        let (index, places) = (self.quads.len(), run.start as usize..run.end as usize);
        let bounds = [Vec3::ZERO; 2];
        self.quads.push(StoredQuad {
            own_end: run.end,
            run: run.clone(),
            next: 0,
            cell,
            level: level as u8,
            bounds,
        });
        if self.splits(level, places.clone()) {
            let sorted;
            let starts = if starts.len() > 2 {
                starts
            } else {
                self.spare.clear();
                self.spare
                    .extend(self.keys[places.clone()].iter().copied().zip(self.ids[places].iter().copied()));
                sorted =
                    distribute(self.spare.iter().copied(), level, run.start, &mut self.keys, &mut self.ids);
                &sorted
            };
            self.quads[index].own_end = starts[1];
            let buckets = (starts.len() - 2) / 4;
            for digit in 0..4 {
                let child = [2 * cell[0] + (digit & 1), 2 * cell[1] + (digit >> 1)];
                self.add_quad(level + 1, child, &starts[1 + usize::from(digit) * buckets..][..=buckets]);
            }
        }
        self.quads[index].next = self.quads.len() as u32;
    }

    fn splits(&self, level: u32, places: Range<usize>) -> bool {
        level < DEEPEST
            && match self.split {
                Split::Tuned => places.len() > TUNED_LEAF_SIZE && !self.is_tall(level, &self.ids[places]),
                Split::LeafSize(most) => places.len() > most as usize,
                Split::Levels(levels) => level + 1 < levels,
            }
    }

    /// Whether a sample of a quad's triangles is spread over far more height than ground. Splitting
    /// such a quad would make thin columns, which every level ray crosses.
    fn is_tall(&self, level: u32, ids: &[u32]) -> bool {
        const SAMPLES: usize = 8;
        let (mesh, up) = (self.mesh, self.up.index());
        let sample = ids.iter().step_by(ids.len() / SAMPLES).map(|&id| &mesh.triangles()[id as usize]);
        sample.clone().for_each(|triangle| prefetch(triangle, 1));
        let heights = sample.map(|triangle| mesh.positions()[triangle[0] as usize][up]);
        let (low, high) = heights.fold((f32::MAX, f32::MIN), |(low, high), h| (low.min(h), high.max(h)));
        high - low > TALL * self.side / (1 << level) as f32
    }
}
