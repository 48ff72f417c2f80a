//! Follows one line through a tree, without a stack.
//!
//! The line advances along the axis on which it moves faster, one *slab* at a time: a strip across
//! the tree, one node thick, within which it meets at most three nodes. If it clears them all it
//! goes on, and climbs a level where the slabs of the level above end too. If not, it tries the
//! thinner slabs of the level below, from where it enters the first shell.

use std::ops::ControlFlow;

use glam::{DVec2, UVec2};

use super::line::{Interval, Line};
use crate::terrain::mapping::Mapping;
use crate::terrain::shell::Shell;
use crate::terrain::tree::{HeightRange, Node, Tree, greater, lesser};

/// Nodes are tested with this many times a cell's tolerances, so that they never hide its hit.
pub(super) const NODE_DOUBT: f64 = 2.0;

impl Line {
    /// The axis along which the line marches: 0 for columns, 1 for rows.
    #[inline(always)]
    pub fn major_axis(&self) -> usize {
        // Compared as a wave compares them, so that a line can go on where that left it.
        usize::from(self.direction.y.abs() as f32 > self.direction.x.abs() as f32)
    }

    /// A pair for column and row, with that for the major axis first.
    #[inline(always)]
    pub fn by_axis(&self, DVec2 { x, y }: DVec2) -> [f64; 2] {
        if self.major_axis() == 0 { [x, y] } else { [y, x] }
    }

    /// The share of a part of the line, from its start, that is surely clear of a node's shell;
    /// `None` if all is.
    #[inline(always)]
    fn share_clear(&self, [first, last]: Interval, node: Node, shell: Shell) -> Option<f64> {
        let centre = (node.place.as_dvec2() + 0.5) * f64::from(1 << node.bits);
        let (slope, ground, length) = (shell.slope.as_dvec2(), self.direction.truncate(), last - first);
        let error = NODE_DOUBT * self.height_error(last) + 0.25 * self.bend * length * length;
        let top = f64::from(shell.top) + slope.dot(self.origin.truncate() - centre + ground * first);
        let clearance = self.height(first) - top;
        let fall = (slope.dot(ground) - self.direction.z - self.bend * (first + last)) * length;
        let is_below = clearance - lesser(fall, 0.0) + error < -f64::from(shell.thickness);
        let above = greater(clearance - error, 0.0);
        (above <= greater(fall, 0.0) && !is_below).then(|| above / greater(fall, f64::MIN_POSITIVE))
    }

    /// Visits the leaves that the line may meet before `t` passes `limit`, in order along both
    /// axes. The visitor may lower the limit. With `resume`, it starts at the slab of that cell.
    #[inline(always)]
    pub fn march<T: Tree, B>(
        &self,
        grid: &Mapping,
        tree: &T,
        resume: Option<UVec2>,
        limit: f64,
        mut visit: impl FnMut(Node, HeightRange, &mut f64) -> ControlFlow<B>,
    ) -> Result<Option<B>, T::Error> {
        let (cells, slack) = (tree.cells(), NODE_DOUBT * grid.slack);
        let [start, end] = self.passage(cells, slack);
        let mut limit = lesser(end, limit);
        if start > limit {
            return Ok(None);
        }
        let major = self.major_axis();
        let [start_along, across] = self.by_axis(self.origin.truncate());
        let [speed, drift] = self.by_axis(self.direction.truncate());
        let [inverse, _] = self.by_axis(self.inverse);
        let cell_at = |position: f64, axis: usize| {
            greater(lesser(position as i32, cells.last[axis] as i32), cells.first[axis] as i32)
        };
        // A line that runs backwards is mirrored, which turns cell `n` into cell `!n`.
        let (mirror, sign) = if inverse < 0.0 { (!0, -1.0) } else { (0, 1.0) };
        let last = greater(cells.first[major] as i32 ^ mirror, cells.last[major] as i32 ^ mirror);
        let first = cell_at(start_along + speed * start - sign * 2.0 * slack, major);
        let mut slab = resume.map_or(first, |cell| cell[major] as i32) ^ mirror;
        let (along, inverse, top) = (start_along * sign, inverse * sign, tree.root().bits);
        let mut bits = lesser(T::LEAF_BITS + if resume.is_some() { 0 } else { 3 * T::FAN_BITS }, top);

        while slab <= last {
            let next = (slab | ((1 << bits) - 1)) + 1;
            let entry =
                (f64::from(if bits == T::LEAF_BITS { next - (1 << bits) } else { slab }) - along - slack)
                    * inverse;
            let part = [greater(entry, start), lesser((f64::from(next) - along + slack) * inverse, end)];
            // The part is not cut at the limit, or which of two tied hits is found would depend on it.
            if part[0] > limit {
                break;
            }
            let (from, to) = (across + drift * part[0], across + drift * part[1]);
            let least = cell_at(lesser(from, to) - slack, 1 - major) >> bits;
            let most = cell_at(greater(from, to) + slack, 1 - major) >> bits;
            let node = |across: i32| {
                let place = UVec2::new(((slab ^ mirror) >> bits) as u32, across as u32);
                Node { bits, place: if major == 0 { place } else { UVec2::new(place.y, place.x) } }
            };
            if bits == T::LEAF_BITS {
                for k in 0..most - least + 1 {
                    let leaf = node(if drift < 0.0 { most - k } else { least + k });
                    let range = tree.range(leaf)?;
                    if self.reaches(part, range, NODE_DOUBT)
                        && let ControlFlow::Break(found) = visit(leaf, range, &mut limit)
                    {
                        return Ok(Some(found));
                    }
                }
            } else {
                let mut share = self.share_clear(part, node(least), tree.shell(node(least))?);
                if most > least {
                    let other = self.share_clear(part, node(most), tree.shell(node(most))?);
                    share = if most - least > 1 {
                        Some(0.0)
                    } else {
                        share.into_iter().chain(other).reduce(lesser)
                    };
                }
                if let Some(share) = share {
                    let clear = part[0] + share * (part[1] - part[0]);
                    let reached = cell_at(start_along + speed * clear - sign * 2.0 * slack, major) ^ mirror;
                    slab = greater(slab, lesser(reached, next - 1));
                    bits -= T::FAN_BITS;
                    continue;
                }
            }
            slab = next;
            if slab.trailing_zeros() >= bits + T::FAN_BITS && bits < top {
                bits += T::FAN_BITS;
            }
        }
        Ok(None)
    }
}
