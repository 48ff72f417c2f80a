//! The walk that finds the items in a view. Parts of the view that hold a whole subtree are not
//! tested below it.

use std::ops::ControlFlow;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::index::Index;
use super::keying::FAR;
use super::leaf::Verdict;
use super::node::{Child, ROOT};
use super::walk::Sink;
use crate::View;
use crate::geometry::lanes::{LANES, LocalView, ROUNDING, set_bits};

/// A view, and how far inside it a box must lie for that to be certain. Its tests err outward.
struct Culler {
    view: LocalView,
    margin: f32,
    /// All ones, or zero if the view only stands in for the true one.
    trusted: u64,
}

impl Index {
    /// Gives `sink` every item that may be in a view.
    pub(super) fn gather_view(&self, view: &View, sink: Sink) -> ControlFlow<()> {
        let (origin, extent) = (self.keying.origin, self.nodes[ROOT].head.bounds.extent());
        let radius = view.reach.map_or(0.0, |reach| reach.radius);
        let distance = view.reach.map_or(0.0, |reach| reach.centre.distance(origin));
        // A ball's rounding grows with its distance, which counts only as far as the ball can reach.
        let size = f64::from(extent.max_element()) + distance.min(radius.abs());
        // Half of this covers the room that the view's tests leave for rounding, and half the rounding.
        let margin =
            (8.0 * f64::from(ROUNDING) * size + 32.0 * f64::EPSILON * origin.abs().max_element()) as f32;
        // Where single precision would overflow or underflow, the exact test decides alone.
        let culler = if (1e-12..FAR).contains(&(size as f32)) {
            Culler { view: LocalView::new(view, origin, extent.as_dvec3()), margin, trusted: u64::MAX }
        } else {
            Culler { view: LocalView::new(&View::EVERYTHING, origin, extent.as_dvec3()), margin, trusted: 0 }
        };
        dispatch!(self.simd, simd => self.cull(simd, self.top(), &culler, culler.view.parts, sink))
    }

    fn cull<S: Simd>(
        &self,
        simd: S,
        node: usize,
        culler: &Culler,
        parts: u32,
        sink: Sink,
    ) -> ControlFlow<()> {
        simd.vectorize(
            #[inline(always)]
            || {
                let (node, Culler { view, margin, trusted }) = (&self.nodes[node], culler);
                let mut boxes = node.boxes.clone();
                for (row, sides) in boxes.rows.iter_mut().enumerate() {
                    (node.boxes.row(simd, row) + if row < 3 { -*margin } else { *margin }).store_array(sides);
                }
                let (mut kept, mut parts_left) = (u32::from(node.head.occupied), [0; LANES]);
                for part in set_bits(parts) {
                    let test = view.test(simd, part, &boxes);
                    kept &= test.partly;
                    for (lane, left) in parts_left.iter_mut().enumerate() {
                        *left |= (!test.wholly >> lane & 1) << part;
                    }
                }
                for lane in set_bits(kept & u32::from(node.head.leaves)) {
                    self.prefetch_leaf(node.links[lane] as usize);
                }
                for lane in set_bits(kept) {
                    let leaf = match node.child(lane) {
                        Child::Leaf(leaf) => &self.leaves[leaf],
                        Child::Node(node) => {
                            self.cull(simd, node, culler, parts_left[lane], sink)?;
                            continue;
                        }
                    };
                    let mut verdict = Verdict { maybe: leaf.occupied, sure: *trusted };
                    for first in leaf.groups_in_use().take_while(|_| parts_left[lane] != 0) {
                        let boxes = leaf.boxes(simd, first, *margin);
                        for part in set_bits(parts_left[lane]) {
                            let test = view.test(simd, part, &boxes);
                            verdict.maybe &= !(u64::from(!test.partly as u16) << first);
                            verdict.sure &= !(u64::from(!test.wholly as u16) << first);
                        }
                    }
                    sink((0, &leaf.slots, verdict.among(verdict.maybe)))?;
                }
                ControlFlow::Continue(())
            },
        )
    }
}
