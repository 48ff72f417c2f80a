//! The page that shows a folder in CesiumJS, from any static server.

use std::path::Path;

use quadrel::Aabb;
use serde_json::json;

use super::earth::Earth;
use super::job::Job;
use super::lattice;
use crate::Result;

const PAGE: &str = include_str!("page.html");
/// The release of CesiumJS that the tiles are tested with, on its makers' server.
const CESIUM_URL: &str = "https://cesium.com/downloads/cesiumjs/releases/1.140/Build/Cesium/";
const SCRIPT: &str = include_str!("page.js");

/// `index` is the file that Cesium opens.
pub(super) fn write(job: &Job, index: &str, earth: Option<&Earth>) -> Result<()> {
    let (frame, bounds) = (job.frame(), job.terrain.bounds());
    let sphere = earth.map(|earth| {
        let heights = [bounds.min.z, bounds.max.z].map(|height| height / frame.scene_scale().z);
        let points = lattice(frame.area(), 4)
            .flat_map(|grid| heights.map(|height| earth.centred(grid.extend(height))));
        let bounds = Aabb::around(points.clone());
        let radius = points.map(|point| point.distance(bounds.centre())).fold(0.0, f64::max);
        json!({ "centre": bounds.centre().to_array(), "radius": radius })
    });
    let cesium = format!("{}/", job.options.cesium_url.unwrap_or(CESIUM_URL).trim_end_matches('/'));
    let asks = job.options.cesium_url.is_none();
    // Without a `<`, no text can end the element that holds it.
    let settings = json!({ "cesium": cesium, "asks": asks, "index": index, "sphere": sphere })
        .to_string()
        .replace('<', "\\u003c");
    let page = PAGE.replacen("{script}", SCRIPT, 1).replacen("{settings}", &settings, 1);
    job.folder.write(Path::new("index.html"), page.as_bytes())
}
