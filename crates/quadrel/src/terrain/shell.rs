//! Bounds that lean with the ground. On a slope they are several times thinner than a box, so that
//! a query must come much nearer to the surface before it has to look closer.

use bytemuck::{Pod, Zeroable};
use glam::Vec2;

use super::tree::{HeightRange, greater};

/// A bound on the relative error of a few operations in `f32`.
pub(super) const ROUNDING: f32 = 4.0 * f32::EPSILON;
/// Greater heights and slopes get no leaning shell, so that nothing overflows.
pub(super) const HUGE: f32 = 1e30;

/// Two parallel planes that hold a node's surface between them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shell {
    /// The upper plane's height at the node's centre; minus infinity if there is no sample.
    pub top: f32,
    /// How far below that the lower plane lies.
    pub thickness: f32,
    /// How much both rise with each column and row.
    pub slope: Vec2,
}

impl Shell {
    /// A level shell.
    #[inline(always)]
    pub fn around(HeightRange { low, high }: HeightRange) -> Self {
        Self { top: high, thickness: greater((high - low) * (1.0 + ROUNDING), 0.0), slope: Vec2::ZERO }
    }

    /// That of a cell, from its [corners](super::cell::Cell::corners).
    #[inline(always)]
    pub fn of_cell([a, b, c, d]: [f32; 4]) -> Self {
        let range = HeightRange::VOID.with(a).with(b).with(c).with(d);
        let (north, south) = (b - a, d - c);
        // Each corner lies a quarter of the twist above or below the middle plane.
        let half = 0.25 * (south - north).abs() + 2.0 * ROUNDING * greater(-range.low, range.high);
        let leaning = Self {
            top: 0.25 * (a + b + (c + d)) + half,
            thickness: 2.0 * half,
            slope: 0.5 * Vec2::new(north + south, c - a + (d - b)),
        };
        if half < HUGE { leaning } else { Self::around(range) }
    }

    /// Bounds on the heights of a node of `1 << bits` cells a side.
    #[inline(always)]
    pub fn range(self, bits: u32) -> HeightRange {
        let rise = self.slope.abs().element_sum() * (1 << bits >> 1) as f32;
        let range =
            HeightRange { low: (self.top - self.thickness - rise).next_down(), high: self.top + rise };
        if self.top == f32::NEG_INFINITY { HeightRange::VOID } else { range }
    }
}

/// The shells of 4 x 4 nodes, row by row, with each number in an array of its own.
pub(super) struct Children([[f32; 16]; 4]);

impl Children {
    pub const VOID: Self = Self([[f32::NEG_INFINITY; 16], [0.0; 16], [0.0; 16], [0.0; 16]]);

    #[inline(always)]
    pub fn get(&self, k: usize) -> Shell {
        let [top, thickness, east, south] = &self.0;
        Shell { top: top[k], thickness: thickness[k], slope: Vec2::new(east[k], south[k]) }
    }

    #[inline(always)]
    pub fn set(&mut self, k: usize, shell: Shell) {
        let [top, thickness, east, south] = &mut self.0;
        (top[k], thickness[k], east[k], south[k]) =
            (shell.top, shell.thickness, shell.slope.x, shell.slope.y);
    }
}

/// A shell in eight bytes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PackedShell {
    top: f32,
    /// The leading bits of three numbers: of each slope, and of the thickness without its sign.
    shape: u32,
}

impl PackedShell {
    /// The bits that are kept of a slope: its sign, its exponent and two more.
    pub const SLOPE_BITS: u32 = 11;
    pub const SLOPE_MASK: u32 = !(u32::MAX >> Self::SLOPE_BITS);
    /// Holds all heights.
    pub const EVERYTHING: Self = Self::new(f32::MAX, f32::INFINITY, [0.0; 2]);

    /// Takes slopes that are [rounded](Self::round) already.
    #[inline(always)]
    pub const fn new(top: f32, thickness: f32, [east, south]: [f32; 2]) -> Self {
        let thickness = (thickness.to_bits() + !Self::SLOPE_MASK) >> (32 - Self::SLOPE_BITS);
        Self { top, shape: east.to_bits() | south.to_bits() >> Self::SLOPE_BITS | thickness }
    }

    pub fn around(range: HeightRange) -> Self {
        Self::new(range.high, Shell::around(range).thickness, [0.0; 2])
    }

    /// The nearest slope that can be kept; level, in place of NaN.
    #[inline(always)]
    pub fn round(slope: f32) -> f32 {
        let rounded = f32::from_bits(slope.to_bits().wrapping_add(!Self::SLOPE_MASK / 2) & Self::SLOPE_MASK);
        if slope.abs() < HUGE { rounded } else { 0.0 }
    }

    #[inline(always)]
    pub fn unpack(self) -> Shell {
        let slope = |shift: u32| f32::from_bits(self.shape << shift & Self::SLOPE_MASK);
        let thickness = f32::from_bits(self.shape << (2 * Self::SLOPE_BITS) >> 1);
        Shell { top: self.top, thickness, slope: Vec2::new(slope(0), slope(Self::SLOPE_BITS)) }
    }
}
