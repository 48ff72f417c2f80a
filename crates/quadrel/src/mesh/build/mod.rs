//! Building a [`MeshTree`] in three steps: sort the triangles into quads, cut each quad's own run
//! into clusters, and pack the hierarchy into wide nodes. The result is the same on any number of
//! threads.

mod clusters;
mod nodes;
mod quads;

use glam::{DVec2, Vec3A};

use super::{Mesh, MeshTree, Split};
use crate::error::require;
use crate::simd::Level;
use crate::{Axis, Rect, Result};

impl MeshTree {
    /// Builds the tree on the current rayon pool. The quadtree ignores the `up` axis, and heights
    /// are measured along it.
    pub fn build(mesh: &Mesh, up: Axis) -> Self {
        Self::build_with(mesh, up, Split::Tuned).expect("the tuned rule has no number to be wrong")
    }

    /// As [`build`](Self::build), with another rule for splitting quads.
    pub fn build_with(mesh: &Mesh, up: Axis, split: Split) -> Result<Self> {
        require!(split != Split::LeafSize(0), "the leaf size must be at least 1");
        if let Split::Levels(levels) = split {
            require!(
                (1..=Self::MAX_LEVELS).contains(&levels),
                "the number of levels must be from 1 to {}, not {levels}",
                Self::MAX_LEVELS
            );
        }
        let ground = mesh.local_bounds.ground(up);
        let root_square =
            Rect { min: ground.min, max: ground.min + DVec2::splat(ground.size().max_element()) };
        let (mut order, mut quads) = quads::sort(mesh, up, split, &root_square);
        let (clusters, pieces) = clusters::cut(mesh, &quads, &mut order);
        let nodes = nodes::pack(&pieces, &mut quads);
        Ok(Self {
            up,
            origin: mesh.origin(),
            local_bounds: mesh.local_bounds,
            root_square,
            order,
            quads,
            nodes,
            clusters,
            simd: Level::new(),
        })
    }
}

/// A box in single precision.
#[derive(Clone, Copy)]
struct Bounds {
    min: Vec3A,
    max: Vec3A,
}

impl Bounds {
    const EMPTY: Self = Self { min: Vec3A::INFINITY, max: Vec3A::NEG_INFINITY };

    #[inline(always)]
    fn of_triangle(positions: &[[f32; 3]], corners: [u32; 3]) -> Self {
        let load = |index: u32| {
            // One four-wide load is quicker than three, but the last vertex has no fourth number.
            match positions.as_flattened()[3 * index as usize..].first_chunk() {
                Some(&four) => Vec3A::from_vec4(glam::Vec4::from(four)),
                None => Vec3A::from(positions[index as usize]),
            }
        };
        let (a, b, c) = (load(corners[0]), load(corners[1]), load(corners[2]));
        Self { min: a.min(b).min(c), max: a.max(b).max(c) }
    }

    #[inline(always)]
    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[inline(always)]
    fn centre(self) -> Vec3A {
        (self.min + self.max) * 0.5
    }

    #[inline(always)]
    fn size(self) -> Vec3A {
        self.max - self.min
    }
}
