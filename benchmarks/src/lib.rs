//! What the benchmarks share: timing, the table that they print, and the Embree binding.

#[cfg(feature = "embree")]
pub mod embree;
pub mod report;
