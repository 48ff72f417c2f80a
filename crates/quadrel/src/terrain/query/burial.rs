//! Sight lines that are underground at an end. They may cross no triangle, by passing under all of them
//! or through a hole, so the height of the ground tells them apart.

use glam::{DVec2, DVec3};

use super::Query;
use super::height::Sounding;
use super::ray::Sagging;
use crate::terrain::region::Region;
use crate::terrain::source::UpperTree;
use crate::terrain::{Terrain, TileId};
use crate::{Ground, Ray, Result};

/// Covers the rounding of a point, as a share of its coordinates.
const ROUNDING: f64 = 1e-14;
/// How many lines' heights are found at a time.
const BLOCK: usize = 256;

/// Its answer is whether a line is blocked.
pub(super) struct Burial<'a> {
    sounding: Sounding<'a, Ground>,
    path: Sagging,
    /// Which end is looked at: 0 or 1.
    end: usize,
}

impl<'a> Burial<'a> {
    pub fn at_each_end(terrain: &'a Terrain, path: Sagging) -> [Self; 2] {
        [0, 1].map(|end| Self { sounding: Sounding::new(terrain), path, end })
    }

    /// The point of the line's chord where the end's margin stops.
    fn point(&self, line: &[DVec3; 2]) -> DVec3 {
        let end = line[self.end];
        end + (line[1 - self.end] - end) * Ray::SIGHT_MARGIN
    }

    /// Whether the line is under a triangle there.
    fn is_buried(&self, line @ &[from, to]: &[DVec3; 2], ground: Option<Ground>) -> bool {
        let Some(Ground { height, normal, triangle: Some(_) }) = ground else { return false };
        let depth = height - self.point(line).z + 4.0 * self.path.sag(from, to) * Ray::SIGHT_MARGIN;
        from != to && depth * normal.z > ROUNDING * (from.abs() + to.abs()).dot(normal.abs())
    }
}

impl Query for Burial<'_> {
    type Question = [DVec3; 2];
    type Answer = bool;

    fn next_tile(
        &self,
        tree: &UpperTree,
        line: &[DVec3; 2],
        is_blocked: &bool,
        after: Option<TileId>,
    ) -> Result<Option<TileId>> {
        if *is_blocked {
            Ok(None)
        } else {
            self.sounding.next_tile(tree, &self.point(line).truncate(), &None, after)
        }
    }

    fn improve(&self, region: &Region, line: &[DVec3; 2], is_blocked: &mut bool) {
        let mut ground = None;
        self.sounding.improve(region, &self.point(line).truncate(), &mut ground);
        *is_blocked |= self.is_buried(line, ground);
    }

    fn improve_all(&self, region: &Region, lines: &[[DVec3; 2]], are_blocked: &mut [bool]) {
        for (lines, are_blocked) in lines.chunks(BLOCK).zip(are_blocked.chunks_mut(BLOCK)) {
            let (mut clear, mut places, mut count) = ([0; BLOCK], [DVec2::ZERO; BLOCK], 0);
            for (at, (line, is_blocked)) in lines.iter().zip(&*are_blocked).enumerate() {
                (clear[count], places[count]) = (at, self.point(line).truncate());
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
