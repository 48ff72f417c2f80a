use std::fmt;
use std::str::FromStr;

use glam::{DVec2, DVec3};

use crate::Error;

/// The axis that a quadtree ignores. The other two, in order, span the ground plane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The ground is y, z.
    X,
    /// The ground is x, z.
    Y,
    /// The ground is x, y.
    #[default]
    Z,
}

impl Axis {
    /// The three axes in order.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];

    /// The position of this axis in a vector.
    #[inline]
    pub const fn index(self) -> usize {
        self as usize
    }

    /// The positions of the two ground axes in a vector.
    #[inline]
    pub const fn ground_indices(self) -> [usize; 2] {
        match self {
            Self::X => [1, 2],
            Self::Y => [0, 2],
            Self::Z => [0, 1],
        }
    }

    /// The unit vector along this axis.
    #[inline]
    pub fn unit(self) -> DVec3 {
        DVec3::AXES[self.index()]
    }

    /// The ground coordinates of a point.
    #[inline]
    pub fn ground(self, point: DVec3) -> DVec2 {
        let [first, second] = self.ground_indices();
        DVec2::new(point[first], point[second])
    }

    /// The point at `height` above a place on the ground.
    #[inline]
    pub fn lift(self, ground: DVec2, height: f64) -> DVec3 {
        match self {
            Self::X => DVec3::new(height, ground.x, ground.y),
            Self::Y => DVec3::new(ground.x, height, ground.y),
            Self::Z => ground.extend(height),
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["x", "y", "z"][self.index()])
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|axis| name.eq_ignore_ascii_case(&axis.to_string()))
            .ok_or_else(|| Error::Invalid(format!("{name:?} is not an axis: use x, y or z")))
    }
}
