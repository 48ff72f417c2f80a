//! Culling to merged draw ranges.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u32x16};

use super::MeshTree;
use super::tree::{Link, Node};
use crate::View;
use crate::geometry::lanes::{LANES, LocalView, set_bits};
use crate::memory::prefetch;

/// What culling kept. Reuse one from frame to frame, and it stops allocating.
#[derive(Clone, Debug, Default)]
pub struct DrawList {
    ranges: Vec<Range<u32>>,
    grain: u32,
    nodes_visited: usize,
}

impl DrawList {
    /// A list that follows the view as closely as the tree can, to about 20 triangles.
    pub fn new() -> Self {
        Self::default()
    }

    /// A list that takes a run of up to this many triangles whole if any of it may be in view.
    /// That is quicker and gives fewer ranges, but draws more.
    pub fn with_grain(triangles: u32) -> Self {
        Self { grain: triangles, ..Self::default() }
    }

    /// Runs of the tree's [order](MeshTree::order), in triangles: ascending, and never adjacent.
    pub fn ranges(&self) -> &[Range<u32>] {
        &self.ranges
    }

    /// The number of triangles in all ranges.
    pub fn triangles(&self) -> u64 {
        self.ranges.iter().map(|range| u64::from(range.end - range.start)).sum()
    }

    /// The ids of the triangles in all ranges, given the tree that filled the list.
    pub fn ids<'a>(&'a self, tree: &'a MeshTree) -> impl Iterator<Item = u32> + 'a {
        self.ranges.iter().flat_map(|range| &tree.order[range.start as usize..range.end as usize]).copied()
    }

    /// How many nodes, of up to sixteen boxes each, were tested.
    pub fn nodes_visited(&self) -> usize {
        self.nodes_visited
    }

    /// Whether any triangle of a run, such as a quad's, was kept.
    pub fn keeps_any(&self, run: Range<u32>) -> bool {
        let next = self.ranges.partition_point(|range| range.end <= run.start);
        self.ranges.get(next).is_some_and(|range| range.start < run.end)
    }

    #[inline(always)]
    fn add(&mut self, run: Range<u32>) {
        match self.ranges.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.ranges.push(run),
        }
    }
}

impl MeshTree {
    /// Replaces the contents of `list` with ranges that hold every triangle in the view.
    pub fn cull(&self, view: &View, list: &mut DrawList) {
        list.ranges.clear();
        list.nodes_visited = 0;
        let view = LocalView::new(view, self.origin, self.extent());
        dispatch!(self.simd, simd => self.cull_node(simd, &view, view.parts, self.root_link(), 0, list));
    }

    /// Tests a node, whose run begins at `start`, against the `parts` of the view that cut it.
    fn cull_node<S: Simd>(
        &self,
        simd: S,
        view: &LocalView,
        parts: u32,
        link: Link,
        start: u32,
        list: &mut DrawList,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                list.nodes_visited += 1;
                let node = self.node(link);
                let ends = u32x16::load_array_ref(simd, &node.ends);
                let starts = ends.shift_elements_right::<1>(start);
                let mut kept = ends.simd_gt(0).to_bitmask() as u32;
                let (mut cut, mut cut_by) = (0, [0; LocalView::PARTS]);
                for part in set_bits(parts) {
                    let test = view.test(simd, part, &node.boxes);
                    kept &= test.partly;
                    cut_by[part] = !test.wholly;
                    cut |= !test.wholly;
                }
                let open = kept
                    & cut
                    & Link::nodes(simd, &node.links)
                    & (ends - starts).simd_gt(list.grain).to_bitmask() as u32;
                // Whole children come in runs of lanes, and each run is one range.
                let whole = kept & !open;
                let firsts = whole & !(whole << 1);
                for lane in set_bits(open) {
                    prefetch(self.node(node.links[lane % LANES]), size_of::<Node>());
                }
                for lane in set_bits(firsts | open) {
                    let start = starts.as_array()[lane % LANES];
                    if open >> lane & 1 == 0 {
                        let last = lane + (whole >> lane).trailing_ones() as usize - 1;
                        list.add(start..node.ends[last % LANES]);
                    } else {
                        let cutting =
                            set_bits(parts).fold(0, |bits, part| bits | (cut_by[part] >> lane & 1) << part);
                        self.cull_node(simd, view, cutting, node.links[lane % LANES], start, list);
                    }
                }
            },
        );
    }
}
