//! The engine: it reads a ticket's facts, asks `decide` for the next step, records it, and acts.
//!
//! It knows no line, skill or command by name.

mod doctor;
mod explain;
mod factory;
mod home;
mod people;
mod prompt;
mod pull_request;
mod rules;
mod run;
mod signing;
mod standing;
mod upkeep;
mod watch;

pub use doctor::{Committed, Diagnosis, Health};
pub use factory::{BuiltIn, Factory};
pub use home::Home;
pub use rules::{LineSource, Rules};
pub use signing::Approval;
pub use standing::Standing;
pub use watch::Observer;
