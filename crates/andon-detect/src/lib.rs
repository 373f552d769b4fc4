//! What `andon init` finds: how a project is set up and tested, and where its toolchains are.
//!
//! A [`Project`] is read from the committed tree, and becomes the repository's settings. A
//! [`Machine`] is read from the operator's variables and files, and becomes a grant. Neither
//! starts a process.

mod files;
#[cfg(test)]
mod fixture;
mod formats;
mod inputs;
mod machine;
mod pipeline;
mod project;

pub use files::Files;
pub use inputs::is_setup_input;
pub use machine::Machine;
pub use pipeline::pipeline_yml;
pub use project::{Project, project, source_to_break};
