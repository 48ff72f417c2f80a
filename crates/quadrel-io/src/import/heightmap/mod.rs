//! Heightmap files, alone or as a mosaic.
