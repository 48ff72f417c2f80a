//! Writing meshes and tile sets.
