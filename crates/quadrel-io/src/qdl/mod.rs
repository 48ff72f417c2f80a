//! The streamable terrain file.
