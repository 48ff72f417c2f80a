//! Where an image lies on a terrain.

use std::sync::Arc;

use quadrel::glam::{DAffine2, DVec2};
use quadrel::terrain::GroundUnit;
use quadrel::{Frame, Rect};

use crate::crs::{Projection, System};
use crate::error::{Outcome, ensure};
use crate::import::raster::Metadata;

/// An outline is followed through a lattice of this many steps a side.
const STEPS: u32 = 32;

/// The map from a terrain's columns and rows to an image's, both with centres at whole numbers.
pub(super) struct Registration {
    grid_to_ground: DAffine2,
    /// The terrain's system and the image's, if they differ.
    systems: Option<Arc<[Projection; 2]>>,
    ground_to_image: DAffine2,
    /// The part of the terrain, in grid space, outside which there is no image.
    pub footprint: Rect,
}

impl Registration {
    /// Each place of the image on the terrain. One in degrees may also lie a turn east or west.
    pub(super) fn all(frame: &Frame, size: DVec2, metadata: &mut Metadata) -> Outcome<Vec<Self>> {
        let terrain = frame.area();
        let Some(to_ground) = metadata.to_ground else {
            metadata
                .notes
                .push("the image has no georeference, so it is stretched over the whole terrain".into());
            return Ok(vec![Self::stretched(terrain, size)]);
        };
        ensure!(
            to_ground.is_finite() && to_ground.matrix2.determinant().is_normal(),
            "its pixels need a finite size above zero"
        );
        let placement = frame.placement();
        let systems = match (&placement.crs, metadata.system.as_ref().and_then(|system| system.crs.as_ref()))
        {
            (Some(ours), Some(theirs)) if !System::agree(ours, theirs) => {
                let refuse = |why| {
                    format!(
                        "it is in {} and the terrain in {}, but {why}: give --imagery-crs or --crs an EPSG code, \
                         or a PROJ string with +towgs84",
                        theirs.name, ours.name
                    )
                };
                metadata
                    .notes
                    .push(format!("the image is reprojected from {} to {}", theirs.name, ours.name));
                Some(Arc::new(Projection::pair([ours, theirs]).map_err(refuse)?))
            }
            _ => None,
        };
        let (grid_to_ground, image) = (placement.grid_to_ground, Rect::new(DVec2::splat(-0.5), size - 0.5));
        let unit =
            metadata.system.as_ref().and_then(|system| system.ground_unit).unwrap_or(placement.ground_unit);
        let turns: &[f64] = if unit == GroundUnit::Degree { &[0.0, 360.0, -360.0] } else { &[0.0] };
        let turned = |&turn: &f64| {
            let ground_to_image = (DAffine2::from_translation(DVec2::X * turn) * to_ground).inverse();
            let mut place =
                Self { grid_to_ground, systems: systems.clone(), ground_to_image, footprint: terrain };
            let found = place.outline(terrain, image);
            place.footprint = Rect { min: found.min.max(terrain.min), max: found.max.min(terrain.max) };
            // A projection gives every turn the same outline, but leads back to only one of them.
            let is_reached = || lattice(place.footprint).any(|grid| image.contains(place.to_image(grid)));
            (!place.footprint.is_empty() && (turn == 0.0 || is_reached())).then_some(place)
        };
        let places: Vec<Self> = turns.iter().filter_map(turned).collect();
        if !places.is_empty() {
            return Ok(places);
        }
        if placement.crs.is_none() && grid_to_ground.transform_point2(terrain.max.with_x(0.0)) == DVec2::ZERO
        {
            metadata
                .notes
                .push("the terrain has no georeference, so the image is stretched over all of it".into());
            return Ok(vec![Self::stretched(terrain, size)]);
        }
        let [image, terrain] =
            [to_ground.transform_point2(image.centre()), grid_to_ground.transform_point2(terrain.centre())];
        Err(format!(
            "it does not overlap the terrain: its centre is at {image}, and the terrain's at {terrain}"
        )
        .into())
    }

    /// An image with a whole number of pixels for each sample covers the samples' pixels. Any other,
    /// such as 1024 pixels for 1025 samples, covers the cells between them.
    fn stretched(terrain: Rect, size: DVec2) -> Self {
        let margin = if size % (terrain.max + 1.0) == DVec2::ZERO { 0.5 } else { 0.0 };
        let scale = size / (terrain.max + 2.0 * margin);
        let ground_to_image = DAffine2::from_scale_angle_translation(scale, 0.0, scale * margin - 0.5);
        Self { grid_to_ground: DAffine2::IDENTITY, systems: None, ground_to_image, footprint: terrain }
    }

    /// NaN where the image's system has no such place.
    pub(super) fn to_image(&self, grid: DVec2) -> DVec2 {
        let ground = self.grid_to_ground.transform_point2(grid);
        let ground = self.systems.as_deref().map_or(Some(ground), |[ours, theirs]| ours.to(theirs, ground));
        self.ground_to_image.transform_point2(ground.unwrap_or(DVec2::NAN))
    }

    /// The bounds of the image in grid space.
    fn outline(&self, terrain: Rect, image: Rect) -> Rect {
        let (to_ground, to_grid) = (self.ground_to_image.inverse(), self.grid_to_ground.inverse());
        let ground = lattice(image).map(|pixel| to_ground.transform_point2(pixel));
        let Some([ours, theirs]) = self.systems.as_deref() else {
            return Rect::around(ground.map(|ground| to_grid.transform_point2(ground)));
        };
        let grown = |rect: Rect, by: DVec2| Rect { min: rect.min - by, max: rect.max + by };
        let moved = Rect::around(
            ground.filter_map(|ground| Some(to_grid.transform_point2(theirs.to(ours, ground)?))),
        );
        // An image of the whole world has no outline in a small projection, so look from both sides.
        let covered = Rect::around(lattice(terrain).filter(|&grid| image.contains(self.to_image(grid))));
        let found = if moved.is_empty() { moved } else { grown(moved, moved.size() / 256.0) };
        if covered.is_empty() || (found.contains(covered.min) && found.contains(covered.max)) {
            return found;
        }
        found.union(&grown(covered, terrain.size() / f64::from(STEPS)))
    }

    /// The image's pixels across one cell of the terrain, eastward and southward, at a place.
    pub(super) fn density(&self, grid: DVec2) -> DVec2 {
        let span = |step: DVec2| self.to_image(grid + step / 2.0).distance(self.to_image(grid - step / 2.0));
        DVec2::new(span(DVec2::X), span(DVec2::Y))
    }
}

fn lattice(rect: Rect) -> impl Iterator<Item = DVec2> {
    let place = move |column: u32, row: u32| {
        rect.min + rect.size() * DVec2::new(column.into(), row.into()) / f64::from(STEPS)
    };
    (0..=STEPS).flat_map(move |row| (0..=STEPS).map(move |column| place(column, row)))
}
