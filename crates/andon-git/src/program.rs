//! Starts the git program, with everything switched off that would run someone else's code.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use andon_core::problem::Problem;
use anyhow::{Result, bail};

use crate::repo::Repo;

/// Set when andon is started from a git hook. They would point git at another repository.
const LOCATING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

#[expect(clippy::disallowed_methods, reason = "this is the door")]
pub(crate) fn git_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    for variable in LOCATING_VARIABLES {
        git.env_remove(variable);
    }
    git.current_dir(folder)
        // Ctrl-C must not cut a fast-forward in half.
        .process_group(0)
        .env("LC_ALL", "C")
        .env("GIT_NO_REPLACE_OBJECTS", "1")
        .env("GIT_TERMINAL_PROMPT", "0")
        // Without this, `git status` rewrites the user's index.
        .env("GIT_OPTIONAL_LOCKS", "0")
        .args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"])
        .args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
    git
}

impl Repo {
    /// git on the objects alone, with no work tree in reach.
    pub(crate) fn git(&self) -> Command {
        let mut git = git_in(self.common_dir());
        git.arg("--bare").env("GIT_DIR", self.common_dir());
        git
    }

    /// git with no filter, diff or merge driver chosen by an attributes file.
    pub(crate) fn without_attributes(&self, mut git: Command) -> Command {
        git.env("GIT_ATTR_SOURCE", self.empty_tree().as_str())
            .args(["-c", "core.attributesFile=/dev/null"]);
        git
    }
}

pub(crate) fn start(git: &mut Command) -> Result<Child, Problem> {
    git.spawn().map_err(|error| {
        Problem::blocked(format!("cannot start git: {error}")).hint("install git 2.38 or later")
    })
}

/// Runs git to its end. It must read all of `input` before it prints much.
pub(crate) fn run(git: &mut Command, input: &[u8]) -> Result<Output> {
    let piped = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = start(piped)?;
    if let Some(mut stdin) = child.stdin.take() {
        // If git ends early, its own message says more than the broken pipe.
        let _ = stdin.write_all(input);
    }
    Ok(child.wait_with_output()?)
}

/// What git prints, or its complaint.
pub(crate) fn output(git: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let done = run(git, input)?;
    if !done.status.success() {
        bail!("git failed: {}", complaint(&done));
    }
    Ok(done.stdout)
}

pub(crate) fn complaint(done: &Output) -> String {
    String::from_utf8_lossy(&done.stderr).trim().to_owned()
}
