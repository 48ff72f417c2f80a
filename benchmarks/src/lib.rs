//! What the benchmarks share: scenes, workloads, timing, the table that they print, and Embree.

#[cfg(feature = "embree")]
pub mod embree;
pub mod process;
pub mod report;
pub mod scenes;
pub mod workloads;
