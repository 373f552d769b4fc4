//! Runs jobs on this machine: [`layers`] give each its work tree, and [`jail`] shuts it in.
//!
//! This is andon's only Linux-only code, and the only code that may be `unsafe`.

mod jail;
mod launch;
mod layers;
mod output;
mod probe;
mod sandbox;
mod view;
mod warm;
mod workspace;

pub use andon_broker::{Ask, Reach};
pub use jail::init;
pub use layers::files::{disk_usage, remove};
pub use probe::Abilities;
pub use sandbox::{Sandbox, Settings, sweep};
pub use warm::{Recipe, Warm, Warmed};
