//! Counting the longitudes of a mosaic's files alike.

use quadrel::Rect;
use quadrel::glam::DVec2;

use super::placement::About;

/// Rounding in a header may move an edge by so many degrees.
const SLACK: f64 = 1e-6;

/// Places files in degrees, and gives the longitudes of their mosaic's edges. A file of the whole world
/// sets those. A file across the seam is listed twice, once for each side.
pub(super) fn arrange(abouts: &mut Vec<About>) -> Option<[f64; 2]> {
    let edges = |abouts: &[About]| abouts.iter().map(|about| span(about, 0.5)).collect::<Option<Vec<_>>>();
    let is_world = |[west, east]: &[f64; 2]| east - west > 360.0 - SLACK;
    let world = edges(abouts)?.into_iter().find(is_world);
    if world.is_none() {
        gather(abouts);
    }
    let edges = edges(abouts)?;
    let whole =
        world.or(edges.iter().copied().reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])).filter(is_world)?;
    for (about, own) in std::mem::take(abouts).into_iter().zip(edges) {
        let shows = |turn: &f64| own[0] + turn < whole[1] - SLACK && own[1] + turn > whole[0] + SLACK;
        let mut turns: Vec<f64> = [0.0, -360.0, 360.0].into_iter().filter(shows).collect();
        if own == whole || turns.is_empty() {
            turns = vec![0.0];
        }
        abouts.extend(turns.into_iter().map(|turn| {
            let mut about = about.clone();
            about.to_ground.iter_mut().for_each(|to_ground| to_ground.translation.x += turn);
            about
        }));
    }
    Some(whole)
}

/// Moves files in degrees by whole turns if that makes their mosaic narrower, so that those on both
/// sides of the 180th meridian meet, as do those counted from 0 and from -180.
fn gather(abouts: &mut [About]) {
    let Some(spans) = abouts.iter().map(|about| span(about, 0.0)).collect::<Option<Vec<_>>>() else { return };
    // Each file's west edge within one turn, its width, and its west edge as it counts it.
    let mut round: Vec<_> =
        spans.iter().map(|&[west, east]| (west.rem_euclid(360.0), east - west, west)).collect();
    round.sort_by(|a, b| a.0.total_cmp(&b.0));
    let whole = Rect::around(spans.as_flattened().iter().map(|&x| DVec2::splat(x)));
    let (mut narrowest, mut start) = (whole.size().x - SLACK, None);
    // Starting at a file puts those before it a turn later.
    let mut end = round.iter().map(|(west, width, _)| west + width).fold(f64::MIN, f64::max);
    for &(west, width, own) in &round {
        if end - west < narrowest {
            (narrowest, start) = (end - west, Some(own));
        }
        end = end.max(west + width + 360.0);
    }
    let Some(start) = start else { return };
    let start = if start >= 180.0 && start + narrowest > 360.0 { start - 360.0 } else { start };
    for (about, [west, _]) in abouts.iter_mut().zip(spans) {
        let turns = ((start - west) / 360.0 - 1e-9).ceil();
        about.to_ground.iter_mut().for_each(|to_ground| to_ground.translation.x += 360.0 * turns);
    }
}

/// The least and greatest longitude of a file's samples, with a rim of so many cells.
fn span(about: &About, rim: f64) -> Option<[f64; 2]> {
    let to_ground = about.to_ground.filter(|to_ground| to_ground.is_finite())?;
    let corners = Rect::new(DVec2::splat(-rim), about.last() + rim).corners();
    let bounds = Rect::around(corners.map(|corner| to_ground.transform_point2(corner)));
    Some([bounds.min.x, bounds.max.x])
}
