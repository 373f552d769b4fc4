//! Benchmarks. Each figure is a median, and each target is a ratio to a peer in the same run.

mod broker;
mod sample;
mod scan;
mod ticket;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use andon_testkit::components::project_root;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Suite {
    /// A ticket in 100 files, against `srt true`
    Small,
    /// A ticket in 50,000 files, against `git worktree`
    Large,
    /// The gateway's delay, memory under heavy output, and the cord
    Broker,
    /// `scan` against checkwash and tamperguard, and on a very large diff
    Scan,
    /// `affected` against nx
    Affected,
}

pub fn run(suites: &[Suite], andon: Option<PathBuf>) -> Result<()> {
    let andon = andon.map_or_else(build, |path| Ok(path.canonicalize()?))?;
    println!("| Case | andon | Peer | Result | Target | Met |\n|---|---|---|---|---|---|");
    for suite in
        Suite::value_variants().iter().filter(|suite| suites.is_empty() || suites.contains(suite))
    {
        match suite {
            Suite::Small => ticket::small(&andon)?,
            Suite::Large => ticket::large(&andon),
            Suite::Broker => broker::all(&andon)?,
            Suite::Scan => scan::real_commits(&andon).map(|()| scan::large_diff(&andon))?,
            Suite::Affected => scan::affected(&andon)?,
        }
    }
    Ok(())
}

#[expect(clippy::disallowed_methods, reason = "a task runs Cargo")]
fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--release",
        "--package",
        "andon",
        "--message-format",
        "json-render-diagnostics",
    ]);
    let built = cargo.current_dir(project_root()).stderr(Stdio::inherit()).output()?;
    ensure!(built.status.success(), "the release build failed");
    let messages =
        serde_json::Deserializer::from_slice(&built.stdout).into_iter::<serde_json::Value>();
    let mut programs = messages
        .filter_map(|message| Some(Path::new(message.ok()?["executable"].as_str()?).to_owned()));
    programs.find(|program| program.ends_with("andon")).context("Cargo built no andon")
}
