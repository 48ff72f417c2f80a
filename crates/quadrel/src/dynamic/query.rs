//! The queries. Each narrows the items down with a walk, then decides on their exact bounds.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use glam::{DVec2, DVec3};

use super::grid::FAR;
use super::probe::{Gauge, Probe};
use super::shape::ROOT;
use super::walk::MAX_BATCH;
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
        self.visit_in(aabb, |bounds| bounds.overlaps(aabb), visit);
    }

    /// Visits the items within a radius of a place on the ground, at any height.
    pub fn visit_circle(&self, centre: DVec2, radius: f64, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        let square = Rect { min: centre - radius, max: centre + radius };
        // A step outward makes up for the rounding of those sums.
        let square = Rect { min: square.min.map(f64::next_down), max: square.max.map(f64::next_up) };
        self.visit_in(
            &self.column(&square),
            |bounds| bounds.ground(self.up()).distance(centre) <= radius,
            visit,
        );
    }

    /// Visits the items that touch a ball.
    pub fn visit_sphere(&self, sphere: &Sphere, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        let Sphere { centre, radius } = *sphere;
        if centre.is_finite() && radius >= 0.0 {
            let gauge = self.gauge_from(centre);
            self.gather(
                &Probe::Within(&gauge, gauge.cost(radius)),
                |bounds| bounds.distance(centre) <= radius,
                visit,
            );
        }
    }

    /// Visits the items that [`View::overlap`] does not put outside a view.
    pub fn visit_view(&self, view: &View, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        let all = self.index.heads[ROOT].bounds;
        let extent = all.min.abs().max(all.max.abs());
        // Where single precision would overflow, the exact test decides alone.
        let coarse = if extent.max_element() < FAR { view } else { &View::EVERYTHING };
        let local = LocalView::new(coarse, self.index.grid.origin, extent.as_dvec3());
        self.gather(&Probe::View(&local), |bounds| view.overlap(bounds) != Overlap::Outside, visit);
    }

    /// Visits the items whose bounds a ray meets.
    pub fn visit_ray(&self, ray: &Ray, visit: impl FnMut(Handle, &T) -> ControlFlow<()>) {
        if ray.is_valid() {
            let gauge = Gauge::along(&self.index.grid, ray);
            let probe = Probe::Within(&gauge, gauge.cost(ray.max_distance));
            self.gather(&probe, |bounds| bounds.ray_span(ray).is_some(), visit);
        }
    }

    /// Visits every two items whose bounds touch, once.
    pub fn visit_pairs(&self, mut visit: impl FnMut((Handle, &T), (Handle, &T)) -> ControlFlow<()>) {
        self.index.gather_pairs(&mut |pairs| {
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

    fn visit_in(
        &self,
        aabb: &Aabb,
        keep: impl Fn(&Aabb) -> bool,
        visit: impl FnMut(Handle, &T) -> ControlFlow<()>,
    ) {
        if !aabb.is_empty() {
            self.gather(&Probe::Box(self.index.grid.rounded(aabb).padded().region()), keep, visit);
        }
    }

    /// Visits those of a probe's candidates whose bounds meet `keep`.
    fn gather(
        &self,
        probe: &Probe,
        keep: impl Fn(&Aabb) -> bool,
        mut visit: impl FnMut(Handle, &T) -> ControlFlow<()>,
    ) {
        self.index.gather(probe, &mut |slots| {
            // Sifting without a branch lets the reads of all entries and values overlap.
            let (mut kept, mut count) = ([0; MAX_BATCH], 0);
            for &slot in slots {
                prefetch(self.values.as_ptr().wrapping_add(slot as usize), 1);
                kept[count % MAX_BATCH] = slot;
                count += usize::from(keep(self.item(slot).1));
            }
            let mut handles = kept[..count].iter().map(|&slot| self.item(slot).0);
            handles.try_for_each(|handle| visit(handle, self.value(handle)))
        });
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
