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
        /// Time this binary instead
        #[arg(long, value_name = "PATH")]
        andon: Option<std::path::PathBuf>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench { suites, andon } => bench::run(&suites, andon),
    }
}
