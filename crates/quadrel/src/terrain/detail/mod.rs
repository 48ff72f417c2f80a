//! Level of detail: exact errors, meshes within a bound, and selection for a camera.
