//! Pictures without a GPU, and the look that both back ends share.
