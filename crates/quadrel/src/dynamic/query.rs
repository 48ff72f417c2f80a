//! The queries. Each makes a walk, and decides what that leaves in doubt on the exact bounds.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use glam::{DVec2, DVec3};

use super::probe::{Gauge, Probe};
use super::walk::{Catch, MAX_PROBES};
use super::{DynamicTree, Handle};
use crate::geometry::Overlap;
use crate::geometry::lanes::set_bits_64;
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
    pub fn visit_at(&self, place: DVec2, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.visit_rect(&Rect { min: place, max: place }, visit);
    }

    /// Visits the items that touch a rectangle of the ground, at any height.
    pub fn visit_rect(&self, rect: &Rect, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.visit_box(&rect.column(self.up()), visit);
    }

    /// Visits the items that touch a box.
    pub fn visit_box(&self, aabb: &Aabb, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.visit_one(self.box_probe(aabb), |bounds| bounds.overlaps(aabb), visit);
    }

    /// Visits the items within a radius of a place on the ground, at any height.
    pub fn visit_circle(&self, centre: DVec2, radius: f64, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        let probe =
            Probe::ball(&self.index.keying, &Rect { min: centre, max: centre }.column(self.up()), radius);
        let keep = |bounds: &Aabb| bounds.ground(self.up()).distance(centre) <= radius;
        self.visit_one(probe.filter(|_| centre.is_finite()), keep, visit);
    }

    /// Visits the items that touch a ball.
    pub fn visit_sphere(&self, sphere: &Sphere, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.visit_one(
            self.ball_probe(sphere),
            |bounds| bounds.distance(sphere.centre) <= sphere.radius,
            visit,
        );
    }

    /// [`visit_rect`](Self::visit_rect) for many rectangles or points, which is about 1.4 times as quick.
    /// The visitor also gets the rectangle's position; calls for different ones are mixed.
    pub fn visit_rects(&self, rects: &[Rect], visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>) {
        let keep = |rect: &Rect, bounds: &Aabb| bounds.ground(self.up()).overlaps(rect);
        self.visit_each(rects, |rect| self.box_probe(&rect.column(self.up())), keep, visit);
    }

    /// [`visit_box`](Self::visit_box) for many boxes, as [`visit_rects`](Self::visit_rects).
    pub fn visit_boxes(&self, boxes: &[Aabb], visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>) {
        self.visit_each(boxes, |aabb| self.box_probe(aabb), Aabb::overlaps, visit);
    }

    /// [`visit_sphere`](Self::visit_sphere) for many balls, as [`visit_rects`](Self::visit_rects).
    pub fn visit_spheres(&self, spheres: &[Sphere], visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>) {
        let keep = |sphere: &Sphere, bounds: &Aabb| bounds.distance(sphere.centre) <= sphere.radius;
        self.visit_each(spheres, |sphere| self.ball_probe(sphere), keep, visit);
    }

    /// Visits the items that [`View::overlap`] does not put outside a view.
    pub fn visit_view(&self, view: &View, mut visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        let keep = |_, bounds: &Aabb| view.overlap(bounds) != Overlap::Outside;
        let _ = self
            .index
            .gather_view(view, &mut |catch| self.sift(catch, keep, |_, handle, value| visit(handle, value)));
    }

    /// Visits the items whose bounds a ray meets.
    pub fn visit_ray(&self, ray: &Ray, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        self.visit_one(Probe::ray(&self.index.keying, ray), |bounds| bounds.ray_span(ray).is_some(), visit);
    }

    /// Visits every two items whose bounds touch, once.
    pub fn visit_pairs(&self, mut visit: impl FnMut((Handle, &T), (Handle, &T)) -> ControlFlow<()>) {
        let _ = self.index.gather_pairs(&mut |pairs| {
            pairs.iter().try_for_each(|&[first, second]| {
                let (first, second) = (self.index.handle(first), self.index.handle(second));
                visit((first, self.value(first)), (second, self.value(second)))
            })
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

    /// The item whose bounds are nearest to a point.
    pub fn nearest(&self, point: DVec3) -> Option<Found> {
        let gauge = self.gauge_around(point)?;
        self.least(&gauge, f64::INFINITY, |_, bounds| Some(bounds.distance(point)))
    }

    /// Fills `found` with the `count` items whose bounds are nearest to a point, the nearest first.
    pub fn k_nearest(&self, point: DVec3, count: usize, found: &mut Vec<Found>) {
        self.nearest_with(point, count, f64::INFINITY, found, |_, bounds| Some(bounds.distance(point)));
    }

    /// As [`k_nearest`](Self::k_nearest), within `max_distance` and by the caller's own measure. That returns the
    /// distance to a point within the item's bounds, or `None` to pass over the item.
    pub fn k_nearest_by(
        &self,
        point: DVec3,
        count: usize,
        max_distance: f64,
        found: &mut Vec<Found>,
        mut measure: impl FnMut(Handle, &T) -> Option<f64>,
    ) {
        self.nearest_with(point, count, max_distance, found, |handle, _| measure(handle, self.value(handle)));
    }

    fn first_hit_with(&self, ray: &Ray, test: impl FnMut(Handle, &Aabb) -> Option<f64>) -> Option<Found> {
        let gauge = ray.is_valid().then(|| Gauge::along(&self.index.keying, ray))?;
        self.least(&gauge, ray.max_distance, test)
    }

    /// The item within `reach` to which `test` gives the least distance.
    fn least(
        &self,
        gauge: &Gauge,
        mut reach: f64,
        mut test: impl FnMut(Handle, &Aabb) -> Option<f64>,
    ) -> Option<Found> {
        let mut first = None;
        self.index.search(gauge, reach, &mut |slot| {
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
        let Some(gauge) = self.gauge_around(point).filter(|_| count > 0 && reach >= 0.0) else { return };
        let mut best = BinaryHeap::from(std::mem::take(found));
        self.index.search(&gauge, reach, &mut |slot| {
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
    fn gauge_around(&self, point: DVec3) -> Option<Gauge> {
        point.is_finite().then(|| Gauge::around(&self.index.keying, &Aabb { min: point, max: point }))
    }

    #[inline]
    fn box_probe(&self, aabb: &Aabb) -> Option<Probe> {
        (!aabb.is_empty()).then(|| Probe::Box(self.index.keying.rounded(aabb)))
    }

    #[inline]
    fn ball_probe(&self, &Sphere { centre, radius }: &Sphere) -> Option<Probe> {
        Probe::ball(&self.index.keying, &Aabb { min: centre, max: centre }, radius)
            .filter(|_| centre.is_finite())
    }

    #[inline]
    fn visit_one(
        &self,
        probe: Option<Probe>,
        keep: impl Fn(&Aabb) -> bool,
        mut visit: impl FnMut(Handle, &T) -> ControlFlow<()>,
    ) {
        let Some(probe) = probe else { return };
        let _ = self.index.gather_one(&probe, &mut |catch| {
            self.sift(catch, |_, bounds| keep(bounds), |_, handle, value| visit(handle, value))
        });
    }

    fn visit_each<R>(
        &self,
        regions: &[R],
        probe: impl Fn(&R) -> Option<Probe>,
        keep: impl Fn(&R, &Aabb) -> bool,
        mut visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>,
    ) {
        let mut probes = [None; MAX_PROBES];
        let _ = regions.chunks(MAX_PROBES).zip((0..).step_by(MAX_PROBES)).try_for_each(|(regions, first)| {
            probes.iter_mut().zip(regions).for_each(|(slot, region)| *slot = probe(region));
            self.index.gather(&probes[..regions.len()], &mut |catch| {
                let keep = |at: usize, bounds: &Aabb| keep(&regions[at], bounds);
                self.sift(catch, keep, |at, handle, value| visit(first + at, handle, value))
            })
        });
    }

    /// Visits the items that are sure, and those in doubt whose bounds meet `keep`.
    #[inline]
    fn sift(
        &self,
        (probe, slots, verdict): Catch,
        keep: impl Fn(usize, &Aabb) -> bool,
        mut visit: impl FnMut(usize, Handle, &T) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for lane in set_bits_64(verdict.maybe) {
            prefetch(self.values.as_ptr().wrapping_add(slots[lane] as usize), 1);
        }
        let doubtful = verdict.maybe & !verdict.sure;
        set_bits_64(doubtful).for_each(|lane| self.index.prefetch_bounds(slots[lane]));
        let mut visit_lane = |lane: usize| {
            let handle = self.index.handle(slots[lane]);
            visit(probe, handle, self.value(handle))
        };
        for lane in set_bits_64(verdict.sure) {
            visit_lane(lane)?;
        }
        for lane in set_bits_64(doubtful).filter(|&lane| keep(probe, self.item(slots[lane]).1)) {
            visit_lane(lane)?;
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn item(&self, slot: u32) -> (Handle, &Aabb) {
        (self.index.handle(slot), &self.index.bounds[slot as usize])
    }
}
