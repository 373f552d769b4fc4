//! The `andon` command.

mod args;
mod built_in;
mod commands;
mod findings;
mod print;
mod progress;

use std::process::ExitCode;

use andon_core::problem::Cause;
use andon_core::verdict::Outcome;
use clap::Parser;

/// The exit codes that scripts rely on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Passed,
    Flawed,
    Usage,
    Blocked,
    Manual,
    /// That of a command that the user ran inside a sandbox.
    Other(u8),
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Success => Self::Passed,
            Outcome::Flawed => Self::Flawed,
            Outcome::Blocked => Self::Blocked,
            Outcome::Manual => Self::Manual,
        }
    }
}

impl From<Cause> for Exit {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Usage => Self::Usage,
            Cause::Blocked => Self::Blocked,
            Cause::Manual => Self::Manual,
        }
    }
}

fn main() -> ExitCode {
    if let Some(code) = andon_sandbox::init::take_over() {
        return code;
    }
    let exit = commands::dispatch(args::Args::parse()).unwrap_or_else(|error| {
        print::error(&format!("{error:#}"));
        Cause::of(&error).into()
    });
    ExitCode::from(match exit {
        Exit::Passed => 0,
        Exit::Flawed => 1,
        Exit::Usage => 2,
        Exit::Blocked => 3,
        Exit::Manual => 4,
        Exit::Other(code) => code,
    })
}
