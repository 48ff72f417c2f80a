//! The dynamic quadtree, for items that come, move and go.
