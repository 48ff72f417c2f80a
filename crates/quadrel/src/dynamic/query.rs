//! The queries. Each narrows the items down with a walk, then decides on their exact bounds.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use glam::{DVec2, DVec3};

use super::grid::FAR;
use super::probe::{Gauge, Probe};
use super::shape::ROOT;
use super::walk::{MAX_BATCH, MAX_PROBES};
use super::{DynamicTree, Handle};
use crate::geometry::Overlap;
use crate::geometry::lanes::{LocalPoint, LocalView};
use crate::memory::prefetch;
use crate::{Aabb, Ray, Rect, Sphere, View};

/// An item that a ray or a search for the nearest found. Ordered by distance, then by handle.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    /// The item.
    pub handle: Handle,
    /// From the point asked about, or along the ray.
    pub distance: f64,
}

impl Ord for Found {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.distance.total_cmp(&other.distance).then(self.handle.cmp(&other.handle))
    }
}

impl PartialOrd for Found {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Found {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Found {}

/// Each `visit_` query calls its visitor once for every item whose bounds touch the region, in no
/// set order, until the visitor breaks. A region that is empty or not a number touches nothing.
impl<T> DynamicTree<T> {
    /// Visits the items over or under a place on the ground.
    pub fn visit_point(&self, place: DVec2, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.visit_rect(&Rect { min: place, max: place }, visit);
    }

    /// Visits the items that touch a rectangle of the ground, at any height.
    pub fn visit_rect(&self, rect: &Rect, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.visit_box(&self.column(rect), visit);
    }

    /// Visits the items that touch a box.
    pub fn visit_box(&self, aabb: &Aabb, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.gather_one(self.box_probe(aabb), |bounds| bounds.overlaps(aabb), visit);
    }

    /// Visits the items within a radius of a place on the ground, at any height.
    pub fn visit_circle(&self, centre: DVec2, radius: f64, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        let square = Rect { min: centre - radius, max: centre + radius };
        // A step outward makes up for the rounding of those sums.
        let square = Rect { min: square.min.map(f64::next_down), max: square.max.map(f64::next_up) };
        self.gather_one(
            self.box_probe(&self.column(&square)),
            |bounds| bounds.ground(self.up()).distance(centre) <= radius,
            visit,
        );
    }

    /// Visits the items that touch a ball.
    pub fn visit_sphere(&self, sphere: &Sphere, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.gather_one(
            self.ball_probe(sphere),
            |bounds| bounds.distance(sphere.centre) <= sphere.radius,
            visit,
        );
    }

    /// [`visit_rect`](Self::visit_rect) for many rectangles or points, which is about twice as quick.
    /// The visitor also gets the rectangle's position; calls for different ones are mixed.
    pub fn visit_rects(&self, rects: &[Rect], visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>) {
        let keep = |rect: &Rect, bounds: &Aabb| bounds.ground(self.up()).overlaps(rect);
        self.gather_each(rects, |rect| self.box_probe(&self.column(rect)), keep, visit);
    }

    /// [`visit_box`](Self::visit_box) for many boxes, as [`visit_rects`](Self::visit_rects).
    pub fn visit_boxes(&self, boxes: &[Aabb], visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>) {
        self.gather_each(boxes, |aabb| self.box_probe(aabb), Aabb::overlaps, visit);
    }

    /// [`visit_sphere`](Self::visit_sphere) for many balls, as [`visit_rects`](Self::visit_rects).
    pub fn visit_spheres(&self, spheres: &[Sphere], visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>) {
        let keep = |sphere: &Sphere, bounds: &Aabb| bounds.distance(sphere.centre) <= sphere.radius;
        self.gather_each(spheres, |sphere| self.ball_probe(sphere), keep, visit);
    }

    /// Visits the items that [`View::overlap`] does not put outside a view.
    pub fn visit_view(&self, view: &View, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        let all = self.index.heads[ROOT].bounds;
        let extent = all.min.abs().max(all.max.abs());
        // Where single precision would overflow, the exact test decides alone.
        let coarse = if extent.max_element() < FAR { view } else { &View::EVERYTHING };
        let local = LocalView::new(coarse, self.index.grid.origin, extent.as_dvec3());
        self.gather_one(Probe::View(&local), |bounds| view.overlap(bounds) != Overlap::Outside, visit);
    }

    /// Visits the items whose bounds a ray meets.
    pub fn visit_ray(&self, ray: &Ray, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        if ray.is_valid() {
            let gauge = Gauge::along(&self.index.grid, ray);
            let probe = Probe::Within(&gauge, gauge.cost(ray.max_distance));
            self.gather_one(probe, |bounds| bounds.ray_span(ray).is_some(), visit);
        }
    }

    /// Visits every two items whose bounds touch, once.
    pub fn visit_pairs(&self, mut visit: impl FnMut((Handle, &T), (Handle, &T)) -> ControlFlow<()>) {
        let _ = self.index.gather_pairs(&mut |pairs| {
            for pair in pairs {
                let ((first, ours), (second, theirs)) = (self.item(pair[0]), self.item(pair[1]));
                if ours.overlaps(theirs) {
                    visit((first, self.value(first)), (second, self.value(second)))?;
                }
            }
            ControlFlow::Continue(())
        });
    }

    /// The first item whose bounds a ray meets; at distance zero if it starts inside them.
    pub fn first_hit(&self, ray: &Ray) -> Option<Found> {
        self.first_hit_with(ray, |_, bounds| Some(bounds.ray_span(ray)?[0]))
    }

    /// The first item that a ray hits by the caller's own test, such as
    /// [`Triangle::hit`](crate::Triangle::hit). The test returns the distance along the ray to a
    /// point within the item's bounds, or `None` to let the ray pass.
    pub fn first_hit_by(&self, ray: &Ray, mut test: impl FnMut(Handle, &T) -> Option<f64>) -> Option<Found> {
        self.first_hit_with(ray, |handle, _| test(handle, self.value(handle)))
    }

    /// Fills `found` with the `count` items whose bounds are nearest to a point, the nearest first.
    pub fn nearest(&self, point: DVec3, count: usize, found: &mut Vec<Found>) {
        self.nearest_with(point, count, f64::INFINITY, found, |_, bounds| Some(bounds.distance(point)));
    }

    /// As [`nearest`](Self::nearest), within `reach` and by the caller's own measure. That returns the
    /// distance to a point within the item's bounds, or `None` to pass over the item.
    pub fn nearest_by(
        &self,
        point: DVec3,
        count: usize,
        reach: f64,
        found: &mut Vec<Found>,
        mut measure: impl FnMut(Handle, &T) -> Option<f64>,
    ) {
        self.nearest_with(point, count, reach, found, |handle, _| measure(handle, self.value(handle)));
    }

    fn first_hit_with(&self, ray: &Ray, mut test: impl FnMut(Handle, &Aabb) -> Option<f64>) -> Option<Found> {
        if !ray.is_valid() {
            return None;
        }
        let (mut first, mut reach) = (None, ray.max_distance);
        self.index.search(&Gauge::along(&self.index.grid, ray), reach, &mut |slot| {
            let (handle, bounds) = self.item(slot);
            if let Some(distance) = test(handle, bounds).filter(|distance| (0.0..=reach).contains(distance)) {
                let hit = Found { handle, distance };
                (first, reach) = (Some(first.map_or(hit, |first| hit.min(first))), distance);
            }
            reach
        });
        first
    }

    fn nearest_with(
        &self,
        point: DVec3,
        count: usize,
        mut reach: f64,
        found: &mut Vec<Found>,
        mut measure: impl FnMut(Handle, &Aabb) -> Option<f64>,
    ) {
        found.clear();
        if count == 0 || !point.is_finite() || !(0.0..).contains(&reach) {
            return;
        }
        let mut best = BinaryHeap::from(std::mem::take(found));
        self.index.search(&self.gauge_from(point), reach, &mut |slot| {
            let (handle, bounds) = self.item(slot);
            if let Some(distance) =
                measure(handle, bounds).filter(|distance| (0.0..=reach).contains(distance))
            {
                let item = Found { handle, distance };
                if best.len() < count {
                    best.push(item);
                } else if let Some(mut worst) = best.peek_mut() {
                    *worst = item.min(*worst);
                }
                if let Some(worst) = best.peek().filter(|_| best.len() == count) {
                    reach = worst.distance;
                }
            }
            reach
        });
        *found = best.into_vec();
        found.sort_unstable();
    }

    #[inline]
    fn box_probe(&self, aabb: &Aabb) -> Probe<'static> {
        if aabb.is_empty() {
            Probe::Nothing
        } else {
            Probe::Box(self.index.grid.rounded(aabb).padded().region())
        }
    }

    #[inline]
    fn ball_probe(&self, &Sphere { centre, radius }: &Sphere) -> Probe<'static> {
        let local = LocalPoint::new(centre - self.index.grid.origin);
        if centre.is_finite() && radius >= 0.0 {
            Probe::Ball(local, Gauge::Point(local).cost(radius))
        } else {
            Probe::Nothing
        }
    }

    fn gather_one(
        &self,
        probe: Probe,
        keep: impl Fn(&Aabb) -> bool,
        mut visit: impl FnMut(Handle, &T) -> ControlFlow<()>,
    ) {
        let _ = self.gather(&[probe], |_, bounds| keep(bounds), |_, handle, value| visit(handle, value));
    }

    fn gather_each<R>(
        &self,
        regions: &[R],
        probe: impl Fn(&R) -> Probe<'static>,
        keep: impl Fn(&R, &Aabb) -> bool,
        mut visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>,
    ) {
        let _ = regions.chunks(MAX_PROBES).zip((0..).step_by(MAX_PROBES)).try_for_each(|(regions, first)| {
            let probes: [_; MAX_PROBES] =
                std::array::from_fn(|at| regions.get(at).map_or(Probe::Nothing, &probe));
            let visit = |at: usize, handle, value: &T| visit(first + at, handle, value);
            self.gather(&probes[..regions.len()], |at, bounds| keep(&regions[at], bounds), visit)
        });
    }

    /// Visits those of each probe's candidates whose bounds meet `keep`.
    fn gather(
        &self,
        probes: &[Probe],
        keep: impl Fn(usize, &Aabb) -> bool,
        mut visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.index.gather(probes, &mut |candidates| {
            // Sifting without a branch lets the reads of all entries and values overlap.
            let (mut kept, mut count) = ([[0; 2]; MAX_BATCH], 0);
            for &[probe, slot] in candidates {
                prefetch(self.values.as_ptr().wrapping_add(slot as usize), 1);
                kept[count % MAX_BATCH] = [probe, slot];
                count += usize::from(keep(probe as usize, self.item(slot).1));
            }
            kept[..count].iter().try_for_each(|&[probe, slot]| {
                let handle = self.item(slot).0;
                visit(probe as usize, handle, self.value(handle))
            })
        })
    }

    fn gauge_from(&self, point: DVec3) -> Gauge {
        Gauge::Point(LocalPoint::new(point - self.index.grid.origin))
    }

    #[inline]
    fn item(&self, slot: u32) -> (Handle, &Aabb) {
        let entry = &self.index.entries[slot as usize];
        (entry.handle(slot), &entry.bounds)
    }

    /// All that lies over and under a rectangle.
    fn column(&self, rect: &Rect) -> Aabb {
        Aabb {
            min: self.up().lift(rect.min, f64::NEG_INFINITY),
            max: self.up().lift(rect.max, f64::INFINITY),
        }
    }
}
