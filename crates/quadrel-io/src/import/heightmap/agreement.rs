//! Whether files may be joined.

use super::ReadOptions;
use super::placement::{About, usual_height_unit_m};
use crate::crs::System;
use crate::{Error, Result};

/// Refuses files whose coordinates or heights do not mean the same.
pub(super) fn check_systems(abouts: &[About], options: &ReadOptions) -> Result<()> {
    let crs = |about: &'_ About| about.system.as_ref().and_then(|system| system.crs.clone());
    let ground_unit = |about: &About| options.crs.as_ref().or(about.system.as_ref())?.ground_unit;
    let height_unit_m =
        |about: &About| about.height_unit_m.unwrap_or(usual_height_unit_m(ground_unit(about)));
    let name =
        |about: &About| about.system.as_ref().map_or("no named coordinate system".into(), System::to_string);
    let first = &abouts[0];
    let first_path = first.files[0].display();
    for about in &abouts[1..] {
        let (agree, same_heights) = match (crs(first), crs(about)) {
            (Some(a), Some(b)) => (System::agree(&a, &b), a.ellipsoidal_heights == b.ellipsoidal_heights),
            (a, b) => (a == b && ground_unit(first) == ground_unit(about), true),
        };
        let (unit, first_unit) = (height_unit_m(about), height_unit_m(first));
        let problem = if !agree && options.crs.is_none() {
            format!(
                "it is in {}, but {first_path} is in {}: reproject one, or if they are the same, name it with --crs",
                name(about),
                name(first)
            )
        } else if !same_heights && options.crs.is_none() {
            format!("of this file and {first_path}, only one has heights above the ellipsoid")
        } else if (unit / first_unit - 1.0).abs() > 1e-5 && options.z_unit_m.is_none() {
            format!(
                "its heights are in units of {unit} m, but those of {first_path} in units of {first_unit} m"
            )
        } else {
            continue;
        };
        return Err(Error::file(&about.files[0], problem));
    }
    Ok(())
}
