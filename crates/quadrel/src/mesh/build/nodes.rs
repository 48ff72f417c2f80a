//! Packs the hierarchy of quads and cuts into nodes of sixteen. The hierarchy is first taken as a
//! binary tree of forks; dynamic programming then picks the forks that become nodes, so that the
//! fewest are visited (Ylitie, Karras and Laine, "Efficient Incoherent Ray Traversal on GPUs Through
//! Compressed Wide BVHs", 2017).

use glam::Vec3Swizzles;

use super::Bounds;
use super::clusters::Piece;
use crate::geometry::lanes::{Boxes, LANES};
use crate::memory::with_huge_pages;
use crate::mesh::quad::StoredQuad;
use crate::mesh::tree::{Link, MAX_HEIGHT, Node};

/// A node costs its area, which is how often it is visited, and this much for its memory, in areas
/// of a mean piece.
const NODE_COST: f32 = 4.0;

/// Returns the nodes, the root last, and gives each quad its bounds.
pub(super) fn pack(pieces: &[Piece], quads: &mut [StoredQuad]) -> Vec<Node> {
    let mut forks = Forks::new(pieces);
    forks.add_quad(quads, 0);
    forks.nodes().unwrap_or_else(|| {
        // Only contrived meshes are this lopsided. An even tree keeps a walk's stack small.
        let mut forks = Forks::new(pieces);
        forks.area_weight = 0.0;
        forks.add_evenly(pieces.len());
        forks.nodes().expect("an even tree is low")
    })
}

/// A piece or a fork, by its position.
#[derive(Clone, Copy)]
enum Branch {
    Piece(u32),
    Fork(u32),
}

struct Fork {
    branches: [Branch; 2],
    /// At `n - 1`: how many of `n` lanes go to the first branch, or zero where the fork had better
    /// be a node in one lane. At zero: how many of that node's own lanes do.
    shares: [u8; LANES],
}

/// A branch that has not been joined yet.
struct Open {
    branch: Branch,
    bounds: Bounds,
    /// At `n - 1`, the least cost of its nodes if it may take `n` lanes of its parent.
    costs: [f32; LANES],
    pieces: usize,
}

struct Forks<'a> {
    pieces: &'a [Piece],
    taken: usize,
    forks: Vec<Fork>,
    open: Vec<Open>,
    /// Turns an area into a share of the mean piece's.
    area_weight: f32,
}

impl<'a> Forks<'a> {
    fn new(pieces: &'a [Piece]) -> Self {
        let total: f64 = pieces.iter().map(|piece| f64::from(area(piece.bounds))).sum();
        let area_weight = (pieces.len() as f64 / total) as f32;
        Self { pieces, taken: 0, forks: Vec::with_capacity(pieces.len()), open: Vec::new(), area_weight }
    }

    /// Adds one branch for a quad and all below it.
    fn add_quad(&mut self, quads: &mut [StoredQuad], index: usize) {
        let outer = self.open.len();
        let mut end = quads[index].run.start;
        while end < quads[index].own_end {
            let piece = self.add_piece();
            (0..piece.joins).for_each(|_| self.join());
            end = piece.end;
        }
        let (mut child, mut last_row) = (index + 1, None);
        while child < quads[index].next as usize {
            self.add_quad(quads, child);
            let row = quads[child].cell[1];
            if last_row.replace(row) == Some(row) {
                self.join();
            }
            child = quads[child].next as usize;
        }
        while self.open.len() > outer + 1 {
            self.join();
        }
        let bounds = self.open[outer].bounds;
        quads[index].bounds = [bounds.min.into(), bounds.max.into()];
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
        let (piece, branch) = (&self.pieces[self.taken], Branch::Piece(self.taken as u32));
        self.open.push(Open { branch, bounds: piece.bounds, costs: [0.0; LANES], pieces: 1 });
        self.taken += 1;
        piece
    }

    /// Joins the last two open branches.
    fn join(&mut self) {
        let second = self.open.pop().expect("two branches are open");
        let first = self.open.last_mut().expect("two branches are open");
        // Costs are not negative, so their bits order as they do; the lowest four hold the share.
        let (mut later, mut best) = ([f32::MAX; 2 * LANES], [u32::MAX; LANES]);
        later[LANES..].copy_from_slice(&second.costs);
        for share in 1..=first.pieces.min(LANES - 1) {
            for (best, cost) in best.iter_mut().zip(&later[LANES - share..]) {
                *best = (*best).min((first.costs[share - 1] + cost).to_bits() & !15 | share as u32);
            }
        }
        first.bounds = first.bounds.union(second.bounds);
        let whole = best[LANES - 1];
        // The cap keeps sums finite, and turns the NaN of a mesh without area into a number.
        let own = NODE_COST + (self.area_weight * area(first.bounds)).min(1e20);
        let as_node = (f32::from_bits(whole) + own).to_bits() & !15;
        best = best.map(|best| best.min(as_node));
        let mut shares = best.map(|best| (best & 15) as u8);
        shares[0] = (whole & 15) as u8;
        self.forks.push(Fork { branches: [first.branch, second.branch], shares });
        first.branch = Branch::Fork(self.forks.len() as u32 - 1);
        first.costs = best.map(|best| f32::from_bits(best & !15));
        first.pieces += second.pieces;
    }

    /// `None` if they would lie too deep.
    fn nodes(&self) -> Option<Vec<Node>> {
        let mut nodes = with_huge_pages(Vec::with_capacity(self.pieces.len() / 6));
        self.add_node(self.open[0].branch, 1, &mut nodes)?;
        nodes.shrink_to_fit();
        Some(nodes)
    }

    /// Adds a node and all below it, and returns its bounds and where its run ends.
    fn add_node(&self, branch: Branch, height: usize, nodes: &mut Vec<Node>) -> Option<(Bounds, u32)> {
        if height > MAX_HEIGHT {
            return None;
        }
        let mut node = Node { boxes: Boxes::EMPTY, links: [Link::default(); LANES], ends: [0; LANES] };
        let (mut pending, mut count) = ([(branch, LANES); LANES], 1);
        let (mut lane, mut all) = (0, Bounds::EMPTY);
        while count > 0 {
            count -= 1;
            let (branch, lanes) = pending[count];
            let (link, (bounds, end)) = match branch {
                Branch::Piece(at) => {
                    let piece = &self.pieces[at as usize];
                    (Link::to_cluster(piece.position as usize), (piece.bounds, piece.end))
                }
                Branch::Fork(at) => {
                    let Fork { branches: [first, second], shares } = self.forks[at as usize];
                    let share = usize::from(shares[lanes % LANES - usize::from(lanes < LANES)]);
                    if lanes > 1 && share > 0 {
                        (pending[count], pending[count + 1]) = ((second, lanes - share), (first, share));
                        count += 2;
                        continue;
                    }
                    let child = self.add_node(branch, height + 1, nodes)?;
                    (Link::to_node(nodes.len() - 1), child)
                }
            };
            node.boxes.set(lane, bounds.min, bounds.max);
            (node.links[lane], node.ends[lane]) = (link, end);
            (lane, all) = (lane + 1, all.union(bounds));
        }
        let end = node.ends[lane - 1];
        nodes.push(node);
        Some((all, end))
    }
}

fn area(bounds: Bounds) -> f32 {
    let size = bounds.size();
    size.dot(size.yzx())
}
