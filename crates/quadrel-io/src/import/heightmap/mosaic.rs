//! Many files as one grid.
//!
//! Files whose samples lie on one lattice form a layer, and are copied into place. The mosaic has
//! the lattice of its finest layer. Where that has no height, the next layer is interpolated, as a
//! whole, so that the joins between its files do not show, and at its rim towards the other layers.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;
use quadrel::glam::{DAffine2, DVec2, I64Vec2};
use quadrel::terrain::Window;
use quadrel::{Frame, Rect};

use super::ReadOptions;
use super::agreement::check_systems;
use super::file::HeightFile;
use super::listing::first_few;
use super::markers::Verdicts;
use super::placement::About;
use crate::import::raster::Cache;
use crate::{Error, Result};

/// Each holds at most two handles; macOS allows a process 256.
const OPEN_FILES: NonZeroUsize = NonZeroUsize::new(64).unwrap();
/// How far, in cells, rounding in a header may put a sample from the lattice.
const SNAP: f64 = 0.02;
/// The most samples that files may fill in a mosaic: enough for metre cells over a whole SRTM tile,
/// or else so many for each sample that the files hold.
const MAX_FILLED: f64 = (1_u64 << 34) as f64;
const MAX_FILLED_A_SAMPLE: f64 = 100.0;

/// The samples from `min` up to, but not with, `max`.
#[derive(Clone, Copy, PartialEq)]
struct Area {
    min: I64Vec2,
    max: I64Vec2,
}

impl Area {
    fn of(window: Window) -> Self {
        let min = I64Vec2::new(window.column.into(), window.row.into());
        Self { min, max: min + I64Vec2::new(window.columns.into(), window.rows.into()) }
    }

    fn size(self) -> I64Vec2 {
        self.max - self.min
    }

    fn overlap(self, other: Self) -> Option<Self> {
        let overlap = Self { min: self.min.max(other.min), max: self.max.min(other.max) };
        overlap.min.cmplt(overlap.max).all().then_some(overlap)
    }

    /// The position of a sample in a buffer that holds the area.
    fn index(self, sample: I64Vec2) -> usize {
        ((sample.y - self.min.y) * self.size().x + sample.x - self.min.x) as usize
    }

    /// The bounds of the samples' pixels in another grid.
    fn mapped(self, transform: &DAffine2) -> Rect {
        let pixels = Rect { min: self.min.as_dvec2() - 0.5, max: self.max.as_dvec2() - 0.5 };
        Rect::around(pixels.corners().map(|corner| transform.transform_point2(corner)))
    }
}

struct Member {
    file: usize,
    area: Area,
}

struct Layer {
    to_ground: DAffine2,
    /// From the mosaic's columns and rows to the layer's.
    from_mosaic: DAffine2,
    /// From north to south; of two that overlap, the first counts.
    members: Vec<Member>,
    tallest: i64,
}

impl Layer {
    /// Where a grid lies on this layer's lattice, if it does.
    fn place(&self, to_ground: &DAffine2, size: [u32; 2]) -> Option<Area> {
        let (to_layer, size) = (between(to_ground, &self.to_ground), DVec2::from(size.map(f64::from)));
        let first = to_layer.translation.round();
        let fits = |corner: &DVec2| to_layer.transform_point2(*corner).abs_diff_eq(first + *corner, SNAP);
        (Rect::new(DVec2::ZERO, size).corners().iter().all(fits) && first.abs().max_element() < 1e15)
            .then(|| Area { min: first.as_i64vec2(), max: (first + size).as_i64vec2() })
    }

    /// The members that an area touches, with the part that each covers.
    fn touching(&self, area: Area) -> impl Iterator<Item = (&Member, Area)> {
        let first = self.members.partition_point(|member| member.area.min.y + self.tallest <= area.min.y);
        let near = self.members[first..].iter().take_while(move |member| member.area.min.y < area.max.y);
        near.filter_map(move |member| Some((member, member.area.overlap(area)?)))
    }

    /// The samples that interpolation needs for a window of the mosaic.
    fn around(&self, window: Window) -> Area {
        let bounds = Area::of(window).mapped(&self.from_mosaic);
        Area { min: bounds.min.floor().as_i64vec2(), max: (bounds.max.floor() + 2.0).as_i64vec2() }
    }
}

/// From one grid's columns and rows to another's. The origins are subtracted first, to keep digits.
fn between(from: &DAffine2, to: &DAffine2) -> DAffine2 {
    let inverse = to.matrix2.inverse();
    DAffine2::from_mat2_translation(inverse * from.matrix2, inverse * (from.translation - to.translation))
}

/// A file that the first thread to need it opens, while the others wait.
type Slot = Mutex<Option<Arc<HeightFile>>>;

pub(super) struct Mosaic {
    /// With the size that each had.
    files: Vec<(PathBuf, [u32; 2])>,
    /// The finest first.
    layers: Vec<Layer>,
    /// The mosaic's first sample in the first layer.
    origin: I64Vec2,
    open: Mutex<LruCache<usize, Arc<Slot>>>,
    options: ReadOptions,
    cache: Arc<Cache>,
    pub verdicts: Verdicts,
}

impl Mosaic {
    /// `edges` are the least and greatest x to keep. A file may be listed in two places.
    pub(super) fn open(
        abouts: &[About],
        edges: Option<[f64; 2]>,
        options: &ReadOptions,
        cache: &Arc<Cache>,
    ) -> Result<(Self, About)> {
        let paths: Vec<PathBuf> = abouts.iter().map(|about| about.files[0].clone()).collect();
        check_systems(abouts, options)?;
        let mut layers = layers(abouts)?;

        let finest = layers[0].to_ground;
        let mut bounds = layers.iter().fold(Rect::EMPTY, |bounds, layer| {
            let to_finest = between(&layer.to_ground, &finest);
            layer.members.iter().fold(bounds, |bounds, member| bounds.union(&member.area.mapped(&to_finest)))
        });
        if let Some(edges) = edges.filter(|_| finest.matrix2.y_axis.x == 0.0) {
            let [a, b] = edges.map(|x| (x - finest.translation.x) / finest.matrix2.x_axis.x);
            (bounds.min.x, bounds.max.x) = (a.min(b), a.max(b));
        }
        let (first, last) = ((bounds.min + SNAP).ceil(), (bounds.max - SNAP).floor());
        let size = last - first + 1.0;
        if !size.cmple(DVec2::splat(Frame::MAX_SIDE.into())).all() {
            let problem = format!(
                "at this file's cell size the mosaic has {} x {} samples; a side has at most {}",
                size.x,
                size.y,
                Frame::MAX_SIDE
            );
            return Err(Error::file(&paths[layers[0].members[0].file], problem));
        }
        let to_ground = finest * DAffine2::from_translation(first);
        for layer in &mut layers {
            layer.from_mosaic = between(&to_ground, &layer.to_ground);
            // A window of the mosaic would need a far larger one of this layer.
            if !layer.from_mosaic.matrix2.to_cols_array().iter().all(|step| step.abs() <= 16.0) {
                let problem = "its cells are too unlike the finest file's in shape";
                return Err(Error::file(&paths[layer.members[0].file], problem));
            }
        }
        check_growth(&layers, &paths)?;

        let mut seen = HashSet::new();
        let notes = abouts.iter().flat_map(|about| &about.notes).filter(|note| seen.insert(*note));
        let mut notes: Vec<String> = notes.cloned().collect();
        if layers.len() > 1 {
            let all = paths.iter().collect::<HashSet<_>>().len();
            let count = all
                - layers[0].members.iter().map(|member| &paths[member.file]).collect::<HashSet<_>>().len();
            notes.push(format!(
                "{count} of {all} files lie on other grids than the finest, and are interpolated"
            ));
        }
        let hidden = hidden(&layers)
            .map(|[under, over]| format!("{} (by {})", paths[under].display(), paths[over].display()));
        notes.extend(
            first_few(hidden).map(|list| format!("wholly covered, and so seen only through holes: {list}")),
        );
        let mut listed = HashSet::new();
        let about = About {
            size: size.as_uvec2().into(),
            to_ground: Some(to_ground),
            system: abouts[0].system.clone(),
            names_degrees: abouts.iter().any(|about| about.names_degrees),
            is_8_bit: abouts.iter().all(|about| about.is_8_bit),
            height_unit_m: abouts.iter().find_map(|about| about.height_unit_m),
            notes,
            files: abouts
                .iter()
                .flat_map(|about| &about.files)
                .filter(|file| listed.insert(*file))
                .cloned()
                .collect(),
        };
        let mosaic = Self {
            files: paths.into_iter().zip(abouts.iter().map(|about| about.size)).collect(),
            layers,
            origin: first.as_i64vec2(),
            open: Mutex::new(LruCache::new(OPEN_FILES)),
            options: options.clone(),
            cache: cache.clone(),
            verdicts: Verdicts::default(),
        };
        Ok((mosaic, about))
    }

    fn in_finest(&self, window: Window) -> Area {
        let area = Area::of(window);
        Area { min: area.min + self.origin, max: area.max + self.origin }
    }

    pub(super) fn is_void(&self, window: Window) -> bool {
        self.layers[0].touching(self.in_finest(window)).next().is_none()
            && self.layers[1..].iter().all(|layer| layer.touching(layer.around(window)).next().is_none())
    }

    pub(super) fn read(&self, window: Window, heights: &mut [f32]) -> Result<()> {
        self.read_layer(&self.layers[0], self.in_finest(window), heights)?;
        for layer in &self.layers[1..] {
            let area = layer.around(window);
            if layer.touching(area).next().is_none() || !heights.iter().any(|height| height.is_nan()) {
                continue;
            }
            let mut coarse = vec![0.0; area.size().element_product() as usize];
            self.read_layer(layer, area, &mut coarse)?;
            let mut rim = HashMap::new();
            let mut beyond = |sample| match rim.entry(sample) {
                Entry::Occupied(known) => Ok(*known.get()),
                Entry::Vacant(unknown) => Ok(*unknown.insert(self.height_beside(layer, sample, true)?)),
            };
            for (row, heights) in (window.row..).zip(heights.chunks_exact_mut(window.columns as usize)) {
                for (column, height) in (window.column..).zip(heights).filter(|(_, height)| height.is_nan()) {
                    let place = layer.from_mosaic.transform_point2(DVec2::new(column.into(), row.into()));
                    *height = interpolate(&coarse, area, place, &mut beyond)?;
                }
            }
        }
        Ok(())
    }

    /// What the other layers have where one lacks a sample. That may lie on their own rim, which leans towards
    /// its neighbours in turn if `leans` is set.
    fn height_beside(&self, layer: &Layer, sample: I64Vec2, leans: bool) -> Result<f32> {
        for other in self.layers.iter().filter(|other| !std::ptr::eq(*other, layer)) {
            let place = between(&layer.to_ground, &other.to_ground).transform_point2(sample.as_dvec2());
            let corner = place.floor().as_i64vec2();
            let (area, mut heights) = (Area { min: corner, max: corner + 2 }, [0.0; 4]);
            self.read_layer(other, area, &mut heights)?;
            let beyond = |sample| if leans { self.height_beside(other, sample, false) } else { Ok(f32::NAN) };
            let height = interpolate(&heights, area, place, beyond)?;
            if !height.is_nan() {
                return Ok(height);
            }
        }
        Ok(f32::NAN)
    }

    fn read_layer(&self, layer: &Layer, area: Area, heights: &mut [f32]) -> Result<()> {
        heights.fill(f32::NAN);
        let mut part_heights = Vec::new();
        for (order, (member, part)) in layer.touching(area).enumerate() {
            let (start, size) = ((part.min - member.area.min).as_uvec2(), part.size().as_uvec2());
            let window = Window { column: start.x, row: start.y, columns: size.x, rows: size.y };
            let rows = || {
                (part.min.y..part.max.y)
                    .map(|row| area.index(part.min.with_y(row)))
                    .map(|at| at..at + size.x as usize)
            };
            if order == 0 && part == area {
                self.file(member.file)?.read(window, heights, &self.verdicts)?;
            } else if rows().any(|row| heights[row].iter().any(|height| height.is_nan())) {
                part_heights.resize(window.samples() as usize, 0.0);
                self.file(member.file)?.read(window, &mut part_heights, &self.verdicts)?;
                for (row, new) in rows().zip(part_heights.chunks_exact(size.x as usize)) {
                    for (height, new) in heights[row].iter_mut().zip(new) {
                        *height = if height.is_nan() { *new } else { *height };
                    }
                }
            }
        }
        Ok(())
    }

    fn file(&self, number: usize) -> Result<Arc<HeightFile>> {
        let slot = self
            .open
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert(number, Arc::default)
            .clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = &*slot {
            return Ok(file.clone());
        }
        let (path, size) = &self.files[number];
        let (file, about) = HeightFile::open(path, &self.options, &self.cache)?;
        if about.size != *size {
            return Err(Error::file(path, "the file changed while it was read"));
        }
        Ok(slot.insert(Arc::new(file)).clone())
    }
}

/// The bilinear mean of the samples around a place; a hole if its own pixel is one. `beyond` may stand
/// in for the others that are.
#[inline]
fn interpolate(
    heights: &[f32],
    area: Area,
    place: DVec2,
    mut beyond: impl FnMut(I64Vec2) -> Result<f32>,
) -> Result<f32> {
    let (corner, share) = (place.floor().as_i64vec2(), place - place.floor());
    let around = [[0, 0], [1, 0], [0, 1], [1, 1]].map(I64Vec2::from).map(|step| {
        (corner + step, heights[area.index(corner + step)], 1.0 - (step.as_dvec2() - share).abs())
    });
    // A place on the border between two pixels belongs to both.
    if !around.iter().any(|(_, height, weights)| !height.is_nan() && weights.min_element() > 0.5 - 1e-6) {
        return Ok(f32::NAN);
    }
    let (mut sum, mut total) = (0.0, 0.0);
    for (sample, height, weights) in around {
        let height = if height.is_nan() { beyond(sample)? } else { height };
        if !height.is_nan() {
            sum += f64::from(height) * weights.element_product();
            total += weights.element_product();
        }
    }
    Ok((sum / total) as f32)
}

/// Sorts the files into layers. Neither those nor their members depend on the order of the files,
/// except among files in the very same place, which keep that of their names.
fn layers(abouts: &[About]) -> Result<Vec<Layer>> {
    let mut placed = Vec::new();
    for (file, about) in abouts.iter().enumerate() {
        let is_usable =
            |to_ground: &DAffine2| to_ground.is_finite() && to_ground.matrix2.determinant().is_normal();
        let to_ground = about.to_ground.filter(is_usable);
        placed.push((
            file,
            to_ground.ok_or_else(|| {
                Error::file(&about.files[0], "it has no georeference, so it has no place in a mosaic")
            })?,
        ));
    }
    placed.sort_by(|(_, a), (_, b)| {
        b.translation.y.total_cmp(&a.translation.y).then(a.translation.x.total_cmp(&b.translation.x))
    });
    let mut layers: Vec<Layer> = Vec::new();
    for (file, to_ground) in placed {
        let [columns, rows] = abouts[file].size;
        match layers.iter_mut().find_map(|layer| Some((layer.place(&to_ground, [columns, rows])?, layer))) {
            Some((area, layer)) => layer.members.push(Member { file, area }),
            None => {
                let members =
                    vec![Member { file, area: Area::of(Window { column: 0, row: 0, columns, rows }) }];
                layers.push(Layer { to_ground, from_mosaic: DAffine2::IDENTITY, members, tallest: 0 });
            }
        }
    }
    for layer in &mut layers {
        layer.members.sort_by_key(|member| (member.area.min.y, member.area.min.x));
        layer.tallest = layer.members.iter().map(|member| member.area.size().y).max().unwrap_or(0);
    }
    // Of layers whose cells are as large, to a part in a thousand, that with the most files leads.
    let coarseness = |layer: &Layer| (layer.to_ground.matrix2.determinant().abs().ln() * 1e3).round() as i64;
    layers.sort_by_key(|layer| (coarseness(layer), std::cmp::Reverse(layer.members.len())));
    Ok(layers)
}

/// Each file that lies wholly under one that goes before it, with that one.
fn hidden(layers: &[Layer]) -> impl Iterator<Item = [usize; 2]> {
    let members = layers.iter().flat_map(|layer| layer.members.iter().map(move |member| (layer, member)));
    members.filter_map(|(own, member)| {
        // The search ends at the member itself at the latest.
        let over = layers.iter().find_map(|layer| {
            let Rect { min, max } = member.area.mapped(&between(&own.to_ground, &layer.to_ground));
            let [min, max] =
                [(min + 0.5 + SNAP).floor(), (max + 0.5 - SNAP).ceil()].map(|end| end.as_i64vec2());
            let area = Area { min, max };
            layer.touching(area).find(|(_, part)| *part == area).map(|(over, _)| over.file)
        })?;
        (over != member.file).then_some([member.file, over])
    })
}

/// Refuses coarse files that the finest cells would blow up beyond use.
fn check_growth(layers: &[Layer], paths: &[PathBuf]) -> Result<()> {
    let samples = |layer: &Layer| -> f64 {
        layer.members.iter().map(|member| member.area.size().as_dvec2().element_product()).sum()
    };
    let growth = |layer: &Layer| layer.from_mosaic.matrix2.determinant().abs().recip();
    let filled: f64 = layers.iter().map(|layer| samples(layer) * growth(layer)).sum();
    let limit = MAX_FILLED.max(MAX_FILLED_A_SAMPLE * layers.iter().map(samples).sum::<f64>());
    if filled <= limit {
        return Ok(());
    }
    let (finest, coarsest) = (&layers[0], &layers[layers.len() - 1]);
    let problem = format!(
        "its cells are {:.0} times as wide as those of {}, so the mosaic would fill {filled:.1e} samples, \
         past the limit of {limit:.1e}: crop the coarse file or resample the fine one",
        growth(coarsest).sqrt(),
        paths[finest.members[0].file].display()
    );
    Err(Error::file(&paths[coarsest.members[0].file], problem))
}
