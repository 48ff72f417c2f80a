//! The height of sea level above the ellipsoid.

use std::path::{Path, PathBuf};

use quadrel::Rect;
use quadrel::glam::{DAffine2, DVec2, UVec2};
use quadrel::terrain::{GroundUnit, HeightSource, Window};
use rayon::prelude::*;

use crate::import::heightmap::{self, ReadOptions};
use crate::{Error, Result};

/// What a terrain's heights are measured from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Geoid {
    /// The WGS 84 ellipsoid: heights stay as they are.
    Ellipsoid,
    /// The sea level of SRTM, interpolated in the model's usual grid of 15 minutes.
    Egm96,
    /// A heightmap in degrees that holds sea level above the ellipsoid.
    Grid(PathBuf),
}

/// A geoid's heights around a terrain, interpolated bilinearly. They stay level beyond it.
pub(super) struct Undulation {
    /// From longitude and latitude to column and row.
    to_node: DAffine2,
    /// At least two each way.
    size: UVec2,
    metres: Vec<f32>,
    /// The greatest second difference between nodes.
    kink_m: f64,
}

impl Undulation {
    /// `area` is in degrees; its longitudes may lie beyond 180.
    pub fn new(geoid: &Geoid, area: Rect, max_error_m: f64) -> Result<Self> {
        match geoid {
            Geoid::Ellipsoid => Ok(Self::from_nodes(DAffine2::ZERO, UVec2::splat(2), vec![0.0; 4])),
            Geoid::Egm96 => Ok(Self::egm96(area, max_error_m)),
            Geoid::Grid(path) => Self::read(path, area),
        }
    }

    fn from_nodes(to_node: DAffine2, size: UVec2, metres: Vec<f32>) -> Self {
        let (columns, mut kink) = (size.x as usize, 0_f32);
        for (at, &here) in metres.iter().enumerate() {
            let (x, y) = (at % columns, at / columns);
            let rise = |east: usize, south: usize| {
                (x + east < columns && y + south < size.y as usize)
                    .then(|| metres[at + south * columns + east] - here)
            };
            let twist = || Some(rise(1, 1)? - rise(1, 0)? - rise(0, 1)?);
            let bend = |east, south| Some(rise(2 * east, 2 * south)? - 2.0 * rise(east, south)?);
            kink = [twist(), bend(1, 0), bend(0, 1)]
                .into_iter()
                .flatten()
                .fold(kink, |most, by| most.max(by.abs()));
        }
        Self { to_node, size, metres, kink_m: kink.into() }
    }

    fn egm96(area: Rect, max_error_m: f64) -> Self {
        // Each node sums 65,000 harmonics, and a rough model of the world would need a million. Half a
        // degree is up to 4 m off the usual grid, and a degree 14 m.
        let spacing = match max_error_m {
            ..30.0 => 0.25,
            30.0..100.0 => 0.5,
            100.0..1000.0 => 1.0,
            _ => 5.0,
        };
        let first = (area.min / spacing).floor();
        let size = ((area.max / spacing).floor() - first + 2.0).as_uvec2();
        let row = |y: u32| {
            let latitude = (first.y + f64::from(y)) * spacing;
            // Towards a pole the nodes of a row crowd together. A long row interpolates some of them.
            let crowding = latitude.to_radians().cos().abs().recip() as u32;
            let stride = 1 << crowding.min(size.x / 45).max(1).ilog2();
            let exact = |known: u32| {
                let longitude = (first.x + f64::from(known * stride)) * spacing;
                egm96::egm96_compute_altitude_offset(latitude, longitude) as f32
            };
            let known: Vec<f32> = (0..=(size.x - 1).div_ceil(stride)).into_par_iter().map(exact).collect();
            (0..size.x).map(move |x| {
                let [west, east] = [x / stride, x.div_ceil(stride)].map(|at| known[at as usize]);
                west + (east - west) * (x % stride) as f32 / stride as f32
            })
        };
        let to_node = DAffine2::from_scale_angle_translation(DVec2::splat(1.0 / spacing), 0.0, -first);
        Self::from_nodes(to_node, size, (0..size.y).flat_map(row).collect())
    }

    fn read(path: &Path, area: Rect) -> Result<Self> {
        let source = heightmap::open(&[path], &ReadOptions { cache_bytes: 8 << 20, ..Default::default() })?;
        let (frame, placement) = (source.frame(), source.frame().placement());
        let (to_ground, steps) = (placement.grid_to_ground, placement.grid_to_ground.matrix2);
        let is_upright = steps.x_axis.x > 0.0 && steps.x_axis.y == 0.0 && steps.y_axis.x == 0.0;
        if placement.ground_unit != GroundUnit::Degree || !is_upright {
            return Err(Error::file(path, "a geoid grid must be in degrees, with north up"));
        }
        let (last, turn) = (frame.area().max, 360.0 / steps.x_axis.x);
        let mut to_node = to_ground.inverse();
        to_node.translation.x -=
            turn * ((to_node.transform_point2(area.centre()).x - last.x / 2.0) / turn).round();
        let wanted = Rect::around(area.corners().map(|corner| to_node.transform_point2(corner)));
        let wraps = turn.round() <= last.x + 1.0;
        let covers = (wanted.min.cmpge(DVec2::NEG_ONE) & wanted.max.cmple(last + 1.0)).bitmask();
        let uncovered = || {
            let Rect { min, max } = area;
            let place =
                format!("longitudes {:.3} to {:.3}, latitudes {:.3} to {:.3}", min.x, max.x, min.y, max.y);
            Error::file(path, format!("the geoid grid does not cover the terrain, at {place}"))
        };
        if covers | u32::from(wraps) != 0b11 {
            return Err(uncovered());
        }
        let first = wanted.min.floor();
        let size = (wanted.max.floor() - first + 2.0).as_uvec2();
        let column = |x: u32| {
            let x = first.x + f64::from(x);
            (if wraps { x.rem_euclid(turn.round()) } else { x.clamp(0.0, last.x) }) as usize
        };
        let (mut line, mut metres) = (vec![0.0; frame.columns() as usize], Vec::new());
        for y in 0..size.y {
            let row = (first.y + f64::from(y)).clamp(0.0, last.y) as u32;
            source.read(Window { column: 0, row, columns: frame.columns(), rows: 1 }, &mut line)?;
            metres.extend((0..size.x).map(|x| line[column(x)] * placement.height_unit_m as f32));
        }
        if metres.iter().any(|height| height.is_nan()) {
            return Err(uncovered());
        }
        to_node.translation -= first;
        Ok(Self::from_nodes(to_node, size, metres))
    }

    pub fn at(&self, degrees: DVec2) -> f64 {
        let node = self.to_node.transform_point2(degrees).max(DVec2::ZERO).min((self.size - 1).as_dvec2());
        let cell = node.as_uvec2().min(self.size - 2);
        let within = node - cell.as_dvec2();
        let along = |row: u32| {
            let pair = &self.metres[row as usize * self.size.x as usize + cell.x as usize..];
            f64::from(pair[0]) + f64::from(pair[1] - pair[0]) * within.x
        };
        along(cell.y) * (1.0 - within.y) + along(cell.y + 1) * within.y
    }

    /// The most by which the geoid leaves a triangle that spans so many degrees each way.
    pub fn bend_m(&self, span: DVec2) -> f64 {
        let nodes = self.to_node.transform_vector2(span).abs().max_element();
        self.kink_m * (nodes + nodes * nodes) / 2.0
    }
}
