//! A mesh or a terrain, queried in the coordinates of its file. The library works in scene space,
//! which for a terrain is those coordinates times a scale.

use anyhow::Result;
use quadrel::glam::{DVec2, DVec3};
use quadrel::mesh::MeshTree;
use quadrel::terrain::{GroundUnit, Sight};
use quadrel::{Axis, Hit, Ray, Rect, Terrain};

#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Surface {
    Mesh(MeshTree),
    Terrain(Terrain),
}

impl Surface {
    pub fn up(&self) -> Axis {
        match self {
            Self::Mesh(tree) => tree.up(),
            Self::Terrain(_) => Axis::Z,
        }
    }

    /// Whether queries load tiles.
    pub fn is_streamed(&self) -> bool {
        matches!(self, Self::Terrain(terrain) if terrain.source().is_some())
    }

    fn scale(&self) -> DVec3 {
        match self {
            Self::Mesh(_) => DVec3::ONE,
            Self::Terrain(terrain) => terrain.frame().scene_scale(),
        }
    }

    pub fn heights(&self, mut places: Vec<DVec2>) -> Result<Vec<Option<f64>>> {
        let (scale, mut heights) = (self.scale(), vec![None; places.len()]);
        places.iter_mut().for_each(|place| *place *= scale.truncate());
        match self {
            Self::Mesh(tree) => tree.heights_at(&places, &mut heights),
            Self::Terrain(terrain) => terrain.heights_at(&places, &mut heights)?,
        }
        heights.iter_mut().flatten().for_each(|height| *height = file_height(*height, scale));
        Ok(heights)
    }

    /// The ray, in scene space, for an origin and a direction in the file's terms.
    pub fn ray(&self, origin: DVec3, direction: DVec3) -> Ray {
        // In degrees a direction is east, north and up, as scene space is.
        let in_degrees = matches!(self, Self::Terrain(terrain) if terrain.frame().placement().ground_unit == GroundUnit::Degree);
        Ray::new(origin * self.scale(), if in_degrees { direction } else { direction * self.scale() })
    }

    pub fn first_hits(&self, rays: &[Ray]) -> Result<Vec<Option<Hit>>> {
        let mut hits = vec![None; rays.len()];
        match self {
            Self::Mesh(tree) => tree.first_hits(rays, &mut hits),
            Self::Terrain(terrain) => terrain.first_hits(rays, &mut hits)?,
        }
        Ok(hits)
    }

    pub fn nearest_points(&self, mut points: Vec<DVec3>) -> Result<Vec<Option<Hit>>> {
        let (scale, mut hits) = (self.scale(), vec![None; points.len()]);
        points.iter_mut().for_each(|point| *point *= scale);
        match self {
            Self::Mesh(tree) => tree.nearest_points(&points, &mut hits),
            Self::Terrain(terrain) => terrain.nearest_points(&points, &mut hits)?,
        }
        Ok(hits)
    }

    /// Where a hit is, in the file's coordinates.
    pub fn point_of(&self, hit: &Hit) -> DVec3 {
        (hit.point / self.scale()).with_z(file_height(hit.point.z, self.scale()))
    }

    /// With `above_ground`, a line that has no surface under an end has no answer.
    pub fn visible(
        &self,
        mut lines: Vec<[DVec3; 2]>,
        above_ground: bool,
        sight: Sight,
    ) -> Result<Vec<Option<bool>>> {
        let (up, scale, mut grounded) = (self.up(), self.scale(), vec![true; lines.len()]);
        let ends = lines.as_flattened_mut();
        if above_ground {
            let heights = self.heights(ends.iter().map(|&end| up.ground(end)).collect())?;
            for (at, (end, height)) in ends.iter_mut().zip(heights).enumerate() {
                end[up.index()] += height.unwrap_or(0.0);
                grounded[at / 2] &= height.is_some();
            }
        }
        ends.iter_mut().for_each(|end| *end *= scale);
        let mut visible = vec![false; lines.len()];
        match self {
            Self::Mesh(tree) => tree.are_visible(&lines, &mut visible),
            Self::Terrain(terrain) => terrain.are_visible(&lines, sight, &mut visible)?,
        }
        Ok(grounded.into_iter().zip(visible).map(|(grounded, visible)| grounded.then_some(visible)).collect())
    }
}

/// The lowest and highest sample in a rectangle.
pub fn height_range(terrain: &Terrain, rect: &Rect) -> quadrel::Result<Option<[f64; 2]>> {
    let scale = terrain.frame().scene_scale();
    let range =
        terrain.height_range(&Rect { min: rect.min * scale.truncate(), max: rect.max * scale.truncate() })?;
    Ok(range.map(|range| range.map(|height| file_height(height, scale))))
}

/// Scaling to the scene and back may round twice. Stored heights are `f32`, and are restored.
fn file_height(scene_height: f64, scale: DVec3) -> f64 {
    let height = scene_height / scale.z;
    let stored = f64::from(height as f32);
    if stored * scale.z == scene_height { stored } else { height }
}

#[cfg(test)]
mod tests;
