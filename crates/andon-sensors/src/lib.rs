//! Sensors: gates that read a diff and execute nothing.

mod scope;
mod size;

pub use scope::Scope;
pub use size::{FileStat, measure, size_findings};
