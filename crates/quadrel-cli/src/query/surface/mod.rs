//! A mesh or a terrain, queried in the coordinates of its file. The library works in scene space,
//! which for a heightmap is those coordinates times a scale.

use anyhow::Result;
use quadrel::glam::{DVec2, DVec3};
use quadrel::mesh::MeshTree;
use quadrel::terrain::Sight;
use quadrel::{Aabb, Axis, Frame, Hit, Ray, Rect, Terrain};
use rayon::prelude::*;

use crate::coordinates::Coordinates;

#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Surface {
    /// With its frame, if it is a heightmap's.
    Mesh(MeshTree, Option<Frame>),
    Terrain(Terrain),
}

impl Surface {
    pub fn up(&self) -> Axis {
        match self {
            Self::Mesh(tree, _) => tree.up(),
            Self::Terrain(_) => Axis::Z,
        }
    }

    /// Whether queries load tiles.
    pub fn is_streamed(&self) -> bool {
        matches!(self, Self::Terrain(terrain) if terrain.source().is_some())
    }

    fn frame(&self) -> Option<&Frame> {
        match self {
            Self::Mesh(_, frame) => frame.as_ref(),
            Self::Terrain(terrain) => Some(terrain.frame()),
        }
    }

    pub fn coordinates(&self) -> Coordinates {
        Coordinates::of(self.frame())
    }

    fn to_file(&self, point: DVec3) -> DVec3 {
        self.frame().map_or(point, |frame| frame.scene_to_file(point))
    }

    /// Moves hits to the file's coordinates, with longitudes counted as in the points that they answer.
    fn in_file<'a>(
        &self,
        mut hits: Vec<Option<Hit>>,
        asked: impl Iterator<Item = &'a DVec3>,
    ) -> Vec<Option<Hit>> {
        let coordinates = self.coordinates();
        for (hit, asked) in hits.iter_mut().zip(asked) {
            if let Some(Hit { point, .. }) = hit {
                *point = self.to_file(*point);
                point.x -= coordinates.turn(asked.x);
            }
        }
        hits
    }

    pub fn heights(&self, mut places: Vec<DVec2>) -> Result<Vec<Option<f64>>> {
        let (up, coordinates, mut heights) = (self.up(), self.coordinates(), vec![None; places.len()]);
        places.iter_mut().for_each(|place| *place = up.ground(coordinates.point(up.lift(*place, 0.0))));
        match self {
            Self::Mesh(tree, _) => tree.heights_at(&places, &mut heights),
            Self::Terrain(terrain) => terrain.heights_at(&places, &mut heights)?,
        }
        heights
            .iter_mut()
            .flatten()
            .for_each(|height| *height = self.to_file(up.lift(DVec2::ZERO, *height))[up.index()]);
        Ok(heights)
    }

    /// Whether x and y are lengths on the Earth, too large to be taken for degrees.
    pub fn is_projected(&self) -> bool {
        let Some(frame) = self.frame() else { return false };
        let degrees = Rect::new(DVec2::new(-360.0, -90.0), DVec2::new(360.0, 90.0));
        frame.placement().crs.is_some()
            && !self.coordinates().in_degrees()
            && !frame.extent().overlaps(&degrees)
    }

    /// For each origin and direction, the first hit within `max_distance`.
    pub fn first_hits(&self, rows: &[[DVec3; 2]], max_distance: f64) -> Result<Vec<Option<Hit>>> {
        let coordinates = self.coordinates();
        // In degrees a direction is east, north and up, as scene space is.
        let scale = if coordinates.in_degrees() { DVec3::ONE } else { coordinates.scale };
        let ray = |&[origin, direction]: &[DVec3; 2]| Ray {
            max_distance,
            ..Ray::new(coordinates.point(origin), direction * scale)
        };
        let mut rays: Vec<_> = rows.par_iter().map(ray).collect();
        let cast = |rays: &[Ray]| -> Result<_> {
            let mut hits = vec![None; rays.len()];
            match self {
                Self::Mesh(tree, _) => tree.first_hits(rays, &mut hits),
                Self::Terrain(terrain) => terrain.first_hits(rays, &mut hits)?,
            }
            Ok(hits)
        };
        let mut hits = cast(&rays)?;
        if let Some(world) = coordinates.world_width() {
            let shift = |row: usize| world.copysign(rows[row][1].x);
            (0..).zip(&mut rays).for_each(|(row, ray)| ray.origin.x -= shift(row));
            keep_nearer(&mut hits, cast(&rays)?, shift);
        }
        Ok(self.in_file(hits, rows.iter().map(|[origin, _]| origin)))
    }

    pub fn nearest_points(&self, points: &[DVec3]) -> Result<Vec<Option<Hit>>> {
        let coordinates = self.coordinates();
        let in_scene: Vec<_> = points.iter().map(|&point| coordinates.point(point)).collect();
        let search = |points: &[DVec3]| -> Result<_> {
            let mut hits = vec![None; points.len()];
            match self {
                Self::Mesh(tree, _) => tree.nearest_points(points, &mut hits),
                Self::Terrain(terrain) => terrain.nearest_points(points, &mut hits)?,
            }
            Ok(hits)
        };
        let mut hits = search(&in_scene)?;
        if let Some(world) = coordinates.world_width() {
            let shift = |row: usize| world.copysign(in_scene[row].x - self.bounds().centre().x);
            let turned: Vec<_> =
                (0..).zip(&in_scene).map(|(row, &point)| point - DVec3::X * shift(row)).collect();
            keep_nearer(&mut hits, search(&turned)?, shift);
        }
        Ok(self.in_file(hits, points.iter()))
    }

    fn bounds(&self) -> Aabb {
        match self {
            Self::Mesh(tree, _) => tree.bounds(),
            Self::Terrain(terrain) => terrain.bounds(),
        }
    }

    /// With `above_ground`, a line that has no surface under an end has no answer.
    pub fn visible(
        &self,
        mut lines: Vec<[DVec3; 2]>,
        above_ground: bool,
        sight: Sight,
    ) -> Result<Vec<Option<bool>>> {
        let (up, coordinates, mut grounded) = (self.up(), self.coordinates(), vec![true; lines.len()]);
        let ends = lines.as_flattened_mut();
        if above_ground {
            let heights = self.heights(ends.iter().map(|&end| up.ground(end)).collect())?;
            for (at, (end, height)) in ends.iter_mut().zip(heights).enumerate() {
                end[up.index()] += height.unwrap_or(0.0);
                grounded[at / 2] &= height.is_some();
            }
        }
        // The other halves of lines across a seam follow all the rows.
        let mut halved = Vec::new();
        for row in 0..grounded.len() {
            let other_half;
            (lines[row], other_half) = coordinates.line(lines[row]);
            lines.extend(other_half);
            halved.extend(other_half.map(|_| row));
        }
        let mut visible = vec![false; lines.len()];
        match self {
            Self::Mesh(tree, _) => tree.are_visible(&lines, &mut visible),
            Self::Terrain(terrain) => terrain.are_visible(&lines, sight, &mut visible)?,
        }
        for (half, row) in (grounded.len()..).zip(halved) {
            visible[row] &= visible[half];
        }
        Ok(grounded.into_iter().zip(visible).map(|(grounded, visible)| grounded.then_some(visible)).collect())
    }
}

/// Takes the hits beyond the seam of a grid around the world where they are nearer. Each row's query
/// was moved west by `shift` to find them.
fn keep_nearer(hits: &mut [Option<Hit>], beyond: Vec<Option<Hit>>, shift: impl Fn(usize) -> f64) {
    for (row, (hit, other)) in hits.iter_mut().zip(beyond).enumerate() {
        if let Some(other) = other.filter(|other| hit.is_none_or(|hit| other.distance < hit.distance)) {
            *hit = Some(Hit { point: other.point + DVec3::X * shift(row), ..other });
        }
    }
}

/// The lowest and highest sample in a rectangle.
pub fn height_range(terrain: &Terrain, rect: &Rect) -> quadrel::Result<Option<[f64; 2]>> {
    let (coordinates, mut range) = (Coordinates::of(Some(terrain.frame())), None::<[f64; 2]>);
    for rect in coordinates.rects(*rect, Axis::Z) {
        let found = range.into_iter().chain(terrain.height_range(&rect)?);
        range = found.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    }
    Ok(range.map(|range| range.map(|height| terrain.frame().scene_to_file(DVec3::Z * height).z)))
}

#[cfg(test)]
mod tests;
