//! Sight lines that go into the ground at one end and come out at the other. They cross nothing between
//! the margins that spare their ends, so the height of the ground tells them apart.

use glam::{DVec2, DVec3};

use super::Query;
use super::height::Sounding;
use super::ray::Sagging;
use crate::terrain::region::Region;
use crate::terrain::source::UpperTree;
use crate::terrain::{Terrain, TileId};
use crate::{Ground, Ray, Result};

/// A line that is buried deeper than this share of its length did not start on the surface.
const DEEPEST: f64 = 100.0 * Ray::SIGHT_MARGIN;
/// Covers the rounding of a point, as a share of its coordinates.
const ROUNDING: f64 = 1e-14;
/// How many lines' heights are found at a time.
const BLOCK: usize = 256;

/// Its answer is whether a line is blocked.
pub(super) struct Dive<'a> {
    sounding: Sounding<'a, Ground>,
    path: Sagging,
}

impl<'a> Dive<'a> {
    pub fn new(terrain: &'a Terrain, path: Sagging) -> Self {
        Self { sounding: Sounding::new(terrain), path }
    }

    /// Whether a line is just under a triangle at the end of its first margin.
    fn is_buried(&self, &[from, to]: &[DVec3; 2], ground: Option<Ground>) -> bool {
        let Some(Ground { height, normal, triangle: Some(_) }) = ground else { return false };
        let depth = height - from.z - (to.z - from.z - 4.0 * self.path.sag(from, to)) * Ray::SIGHT_MARGIN;
        let rounding = ROUNDING * (from.abs() + to.abs()).dot(normal.abs());
        depth * normal.z > rounding && depth <= DEEPEST * from.distance(to)
    }
}

fn place(&[from, to]: &[DVec3; 2]) -> DVec2 {
    (from + (to - from) * Ray::SIGHT_MARGIN).truncate()
}

impl Query for Dive<'_> {
    type Question = [DVec3; 2];
    type Answer = bool;

    fn next_tile(
        &self,
        tree: &UpperTree,
        line: &[DVec3; 2],
        is_blocked: &bool,
        after: Option<TileId>,
    ) -> Result<Option<TileId>> {
        if *is_blocked { Ok(None) } else { self.sounding.next_tile(tree, &place(line), &None, after) }
    }

    fn improve(&self, region: &Region, line: &[DVec3; 2], is_blocked: &mut bool) {
        let mut ground = None;
        self.sounding.improve(region, &place(line), &mut ground);
        *is_blocked |= self.is_buried(line, ground);
    }

    fn improve_all(&self, region: &Region, lines: &[[DVec3; 2]], are_blocked: &mut [bool]) {
        for (lines, are_blocked) in lines.chunks(BLOCK).zip(are_blocked.chunks_mut(BLOCK)) {
            let (mut clear, mut places, mut count) = ([0; BLOCK], [DVec2::ZERO; BLOCK], 0);
            for (at, (line, is_blocked)) in lines.iter().zip(&*are_blocked).enumerate() {
                (clear[count], places[count]) = (at, place(line));
                count += usize::from(!is_blocked);
            }
            let grounds = &mut [None; BLOCK][..count];
            self.sounding.improve_all(region, &places[..count], grounds);
            for (&at, &ground) in clear.iter().zip(&*grounds) {
                are_blocked[at] = self.is_buried(&lines[at], ground);
            }
        }
    }
}
