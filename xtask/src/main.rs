//! `cargo xtask`: tasks for people who work on andon.

mod bench;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Build andon for release, and time it against its peers in the same run
    Bench {
        /// By default, all
        suites: Vec<bench::Suite>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench { suites } => bench::run(&suites),
    }
}
