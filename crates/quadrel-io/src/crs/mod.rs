//! Coordinate systems.
