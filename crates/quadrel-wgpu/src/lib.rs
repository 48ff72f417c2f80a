//! Draws quadrel's meshes and terrain on its caller's wgpu device.
