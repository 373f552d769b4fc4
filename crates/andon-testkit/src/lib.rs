//! Parts that andon's tests and benchmarks share.

pub mod model;
