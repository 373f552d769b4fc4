//! The files that configure a factory. A repository says what to run; the operator says what it
//! may reach and spend.

mod limits;
mod operator;
mod pipeline;
mod projects;
mod units;

pub use limits::{Limits, LimitsFile};
pub use operator::{Api, Auth, Grant, Layers, Operator, Price, Provider, ProviderTool};
pub use pipeline::{Agent, Cli, PIPELINE_PATH, Pipeline, Script};
pub use projects::{Boundary, DeclaredProject};
pub use units::{Size, Span};

/// The operator's environment variables. Only the binary reads them; libraries are handed them.
pub type Environment = std::collections::BTreeMap<String, String>;
