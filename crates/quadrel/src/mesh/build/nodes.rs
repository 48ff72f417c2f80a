//! Packs the hierarchy of quads and cuts into nodes of sixteen, from the bottom up. Each subtree is
//! a list of open children; two lists are joined while they fit a node, and those that fill over half of one
//! are closed when they do not.

use super::Bounds;
use super::clusters::Piece;
use crate::geometry::lanes::{Boxes, LANES};
use crate::memory::with_huge_pages;
use crate::mesh::quad::StoredQuad;
use crate::mesh::tree::{Link, MAX_HEIGHT, Node};

/// Returns the nodes, the root last, and gives each quad its bounds.
pub(super) fn pack(pieces: &[Piece], quads: &mut [StoredQuad]) -> Vec<Node> {
    let mut packer = Packer::new(pieces);
    packer.add_quad(quads, 0);
    if packer.close_root() > MAX_HEIGHT {
        // Only contrived meshes are this lopsided. An even tree keeps a walk's stack small.
        packer = Packer::new(pieces);
        packer.add_evenly(pieces.len());
        packer.close_root();
    }
    let mut nodes = with_huge_pages(Vec::with_capacity(packer.nodes.len()));
    nodes.append(&mut packer.nodes);
    nodes
}

#[derive(Clone, Copy)]
struct Child {
    bounds: Bounds,
    link: Link,
    end: u32,
    /// The most nodes from here down to a cluster.
    height: usize,
}

struct Packer<'a> {
    pieces: std::slice::Iter<'a, Piece>,
    /// The open lists, one after another, and where each begins.
    children: Vec<Child>,
    lists: Vec<usize>,
    nodes: Vec<Node>,
}

impl<'a> Packer<'a> {
    fn new(pieces: &'a [Piece]) -> Self {
        let nodes = with_huge_pages(Vec::with_capacity(pieces.len() / 6));
        Self { pieces: pieces.iter(), children: Vec::new(), lists: Vec::new(), nodes }
    }

    /// Adds one list for a quad and all below it.
    fn add_quad(&mut self, quads: &mut [StoredQuad], index: usize) -> Bounds {
        let (outer_lists, mut bounds) = (self.lists.len(), Bounds::EMPTY);
        let mut end = quads[index].run.start;
        while end < quads[index].own_end {
            let piece = self.add_piece();
            (0..piece.joins).for_each(|_| self.join());
            (end, bounds) = (piece.end, bounds.union(piece.bounds));
        }
        let (mut child, mut last_row) = (index + 1, None);
        while child < quads[index].next as usize {
            bounds = bounds.union(self.add_quad(quads, child));
            let row = quads[child].cell[1];
            if last_row.replace(row) == Some(row) {
                self.join();
            }
            child = quads[child].next as usize;
        }
        while self.lists.len() > outer_lists + 1 {
            self.join();
        }
        quads[index].bounds = [bounds.min.into(), bounds.max.into()];
        bounds
    }

    fn add_evenly(&mut self, count: usize) {
        if count == 1 {
            self.add_piece();
        } else {
            self.add_evenly(count / 2);
            self.add_evenly(count - count / 2);
            self.join();
        }
    }

    fn add_piece(&mut self) -> &'a Piece {
        let piece = self.pieces.next().expect("pieces tile the order");
        self.lists.push(self.children.len());
        let link = Link::to_cluster(piece.position as usize);
        self.children.push(Child { bounds: piece.bounds, link, end: piece.end, height: 0 });
        piece
    }

    /// Joins the last two lists.
    fn join(&mut self) {
        let middle = self.lists.pop().expect("two lists are open");
        let (start, end) = (self.lists[self.lists.len() - 1], self.children.len());
        if end - start > LANES {
            for list in [middle..end, start..middle] {
                if list.len() > LANES / 2 {
                    self.close(list);
                }
            }
        }
    }

    /// Replaces a list with one node.
    fn close(&mut self, list: std::ops::Range<usize>) {
        let mut node = Node { boxes: Boxes::EMPTY, links: [Link::default(); LANES], ends: [0; LANES] };
        let mut parent =
            Child { bounds: Bounds::EMPTY, link: Link::to_node(self.nodes.len()), end: 0, height: 0 };
        for (lane, child) in self.children[list.clone()].iter().enumerate() {
            node.boxes.set(lane, child.bounds.min, child.bounds.max);
            (node.links[lane], node.ends[lane]) = (child.link, child.end);
            parent.bounds = parent.bounds.union(child.bounds);
            (parent.end, parent.height) = (child.end, parent.height.max(child.height + 1));
        }
        self.nodes.push(node);
        self.children[list.start] = parent;
        self.children.drain(list.start + 1..list.end);
    }

    /// Returns the tree's height.
    fn close_root(&mut self) -> usize {
        self.close(0..self.children.len());
        self.children[0].height
    }
}
