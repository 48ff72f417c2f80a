use glam::DVec3;

/// A half line, or a part of one. A ray that is not [valid](Self::is_valid) hits nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ray {
    /// Where it starts.
    pub origin: DVec3,
    /// Where it points. Distances are counted in lengths of this vector.
    pub direction: DVec3,
    /// Hits farther than this are ignored.
    pub max_distance: f64,
}

impl Ray {
    /// The share of a sight line's length, at each end, where the surface does not block it.
    pub const SIGHT_MARGIN: f64 = 1e-6;

    /// An endless ray. The direction is scaled to length one, so distances are true lengths.
    #[inline]
    pub fn new(origin: DVec3, direction: DVec3) -> Self {
        // Scaling first keeps the squares of very short and very long directions in range.
        let direction = (direction / direction.abs().max_element()).normalize_or_zero();
        Self { origin, direction, max_distance: f64::INFINITY }
    }

    /// The segment from one point to another.
    #[inline]
    pub fn between(from: DVec3, to: DVec3) -> Self {
        Self { max_distance: from.distance(to), ..Self::new(from, to - from) }
    }

    /// The point at a distance along the ray.
    #[inline]
    pub fn at(&self, distance: f64) -> DVec3 {
        self.origin + self.direction * distance
    }

    /// Whether origin and direction are finite, the direction is not zero and the reach is not
    /// negative.
    #[inline]
    pub fn is_valid(&self) -> bool {
        self.origin.is_finite()
            && self.direction.is_finite()
            && self.direction != DVec3::ZERO
            && self.max_distance >= 0.0
    }
}

/// A point of a surface that a ray or a nearest-point query found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// From the ray's origin, or from the point asked about.
    pub distance: f64,
    /// The point on the surface.
    pub point: DVec3,
    /// The triangle's unit normal, on the side from which its corners run counter-clockwise.
    /// Zero for a triangle without area.
    pub normal: DVec3,
    /// The triangle's id.
    pub triangle: u64,
    /// The weights of the triangle's three corners at the point; they add up to one.
    pub barycentrics: DVec3,
}

/// The topmost surface at a place on the ground.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ground {
    /// The coordinate along the up axis.
    pub height: f64,
    /// The surface's unit normal, pointing up.
    pub normal: DVec3,
    /// The triangle's id. `None` on a heightmap's rim, where a pixel but no triangle lies.
    pub triangle: Option<u64>,
}
