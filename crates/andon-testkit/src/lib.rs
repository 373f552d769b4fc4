//! Parts that andon's tests and benchmarks share.

pub mod components;
pub mod model;
pub mod releases;
pub mod world;
