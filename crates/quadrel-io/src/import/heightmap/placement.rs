//! From what files say and users override to a frame, with a note for each thing assumed.

use std::path::PathBuf;

use quadrel::Frame;
use quadrel::glam::{DAffine2, DVec2};
use quadrel::terrain::{GroundUnit, Placement};

use super::ReadOptions;
use crate::crs::System;
use crate::error::{Outcome, ensure};

/// What is known of a file's grid, or of a mosaic's.
#[derive(Clone)]
pub(super) struct About {
    pub size: [u32; 2],
    /// From a sample's column and row to its x and y.
    pub to_ground: Option<DAffine2>,
    pub system: Option<System>,
    /// Whether x and y are headed as longitude and latitude.
    pub names_degrees: bool,
    /// Whether a height is one byte.
    pub is_8_bit: bool,
    pub height_unit_m: Option<f64>,
    pub notes: Vec<String>,
    pub files: Vec<PathBuf>,
}

impl About {
    /// The column and row of the last sample.
    pub fn last(&self) -> DVec2 {
        DVec2::from(self.size.map(f64::from)) - 1.0
    }

    pub fn is_in_degrees(&self, options: &ReadOptions) -> bool {
        match options.crs.as_ref().or(self.system.as_ref()) {
            Some(system) => system.ground_unit == Some(GroundUnit::Degree),
            None => {
                self.names_degrees
                    || self.to_ground.is_some_and(|placed| looks_like_degrees(&placed, self.last()))
            }
        }
    }
}

/// The unit that heights have if nothing says: feet where the ground is in feet, or else metres.
pub(super) fn usual_height_unit_m(ground: Option<GroundUnit>) -> f64 {
    match ground {
        Some(GroundUnit::Length { metres }) if (0.30..0.31).contains(&metres) => metres,
        _ => 1.0,
    }
}

pub(super) fn frame(about: &mut About, options: &ReadOptions) -> Outcome<Frame> {
    let ([columns, rows], last) = (about.size, about.last());
    if let Some(bounds) = options.bounds {
        let cell = bounds.size() / (last + 1.0);
        let from_zero = Placement::local(cell, rows).grid_to_ground;
        about.to_ground = Some(DAffine2::from_translation(bounds.min + cell / 2.0) * from_zero);
    }
    let is_in_degrees = about.is_in_degrees(options);
    let mut note = |text: &str| about.notes.push(text.to_owned());
    let placed = about.to_ground.filter(|_| options.cell_size.is_none());
    let to_ground =
        placed.unwrap_or(Placement::local(options.cell_size.unwrap_or(DVec2::ONE), rows).grid_to_ground);
    match (about.to_ground, options.cell_size) {
        (Some(_), Some(_)) => note("--cell-size replaces the georeference: the south-west sample is at 0, 0"),
        (None, None) => {
            note("the heightmap has no georeference, so a cell is 1 unit wide (see --cell-size and --bounds)")
        }
        _ => {}
    }
    let system = options.crs.as_ref().or(about.system.as_ref().filter(|_| placed.is_some()));
    if let Some(system) = system.filter(|system| system.crs.is_some() && placed.is_none()) {
        return Err(format!(
            "nothing says where in {system} it lies: give --bounds MIN_X,MIN_Y,MAX_X,MAX_Y, or leave out --crs"
        )
        .into());
    }
    let centre = to_ground.transform_point2(last / 2.0);

    let mut ground_unit = match system.and_then(|system| system.ground_unit) {
        Some(unit) => unit,
        None if placed.is_some() && is_in_degrees => {
            note("no coordinate system is named, and x and y look like longitude and latitude (see --crs)");
            GroundUnit::Degree
        }
        None => {
            match system {
                Some(system) => {
                    note(&format!("the unit of {system} is not known; metres are assumed (see --crs)"))
                }
                None if placed.is_some() => {
                    note("no coordinate system is named; metres are assumed (see --crs)")
                }
                None => {}
            }
            GroundUnit::Length { metres: 1.0 }
        }
    };
    ensure!(
        ground_unit != GroundUnit::Degree || centre.y.abs() < 90.0,
        "its coordinate system is in degrees, but it lies at y = {}: give the right one with --crs",
        centre.y
    );
    // Surveys of the sea floor often name such a system, yet hold heights, so the sign is not changed.
    if system.is_some_and(|system| system.counts_depth) && options.z_scale > 0.0 {
        note("the coordinate system counts depths: if the values grow downward, give --z-scale -1");
    }
    let declared = options.z_unit_m.or(options.crs.as_ref().and_then(|system| system.height_unit_m));
    let height_unit_m =
        declared.or(about.height_unit_m.filter(|_| options.cell_size.is_none())).unwrap_or_else(|| {
            let usual = usual_height_unit_m(Some(ground_unit));
            if ground_unit != (GroundUnit::Length { metres: 1.0 }) {
                let name = if usual == 1.0 { "metres" } else { "feet, like x and y" };
                note(&format!("heights are taken to be in {name} (see --z-unit)"));
            }
            usual
        });
    if let (GroundUnit::Length { metres }, Some(scale)) =
        (&mut ground_unit, system.and_then(|system| system.mercator_scale(centre.y)))
    {
        *metres *= scale;
        note(&format!(
            "in this Mercator projection, a unit of x and y is taken as {metres:.4} m, as at the centre"
        ));
    }
    let crs = system.and_then(|system| system.crs.clone());
    let earth_radius_m =
        (crs.is_some() || ground_unit == GroundUnit::Degree).then_some(Placement::EARTH_RADIUS_M);
    let placement = Placement { grid_to_ground: to_ground, ground_unit, height_unit_m, earth_radius_m, crs };
    Ok(Frame::new(columns, rows, placement)?)
}

/// Whether a grid lies within the range of longitude and latitude, away from zero where local grids
/// start, and has cells too small to be metres or spans the globe.
fn looks_like_degrees(to_ground: &DAffine2, last: DVec2) -> bool {
    let cell = to_ground.matrix2.x_axis.length();
    let [north_west, south_east] = [DVec2::ZERO, last].map(|corner| to_ground.transform_point2(corner));
    let is_in_range = |at: DVec2| (-180.0 - cell..=360.0 + cell).contains(&at.x) && at.y.abs() <= 90.0 + cell;
    let starts_at_zero = north_west.x.abs() <= cell && north_west.y.abs().min(south_east.y.abs()) <= cell;
    let spans_globe = (south_east.x - north_west.x - 360.0).abs() <= 1.5 * cell && south_east.y < 0.0;
    // A cell of a centimetre or two is lidar's; fractions of a degree are sixtieths.
    let is_fine = cell < 0.009 || (cell < 0.1 && (cell * 1000.0 - (cell * 1000.0).round()).abs() > 0.01);
    let is_round_zero = north_west.x * south_east.x < 0.0 && north_west.y * south_east.y < 0.0;
    is_in_range(north_west)
        && is_in_range(south_east)
        && (spans_globe || (is_fine && !starts_at_zero && !is_round_zero))
}
