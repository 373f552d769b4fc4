//! What is uncommitted in the user's work tree. Finding out takes a look at every file.

use std::io::Read;
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result};
use rustix::process::Pid;

use crate::program::{git_in, start};
use crate::repo::Repo;

/// About 10,000 files.
const LARGE_INDEX: u64 = 1 << 20;

/// A `git status` that is under way. Dropping it ends that process.
pub struct Listing(Option<Child>);

/// The answer of a [`Listing`], for another thread to wait for.
pub struct Uncommitted(ChildStdout);

impl Repo {
    /// Whether listing takes long enough to be noticed.
    pub fn has_large_work_tree(&self) -> bool {
        self.gix().index_path().metadata().is_ok_and(|index| index.len() > LARGE_INDEX)
    }

    /// Starts to list the files that differ from the work tree's commit, or are untracked.
    /// `at_leisure` keeps git to one core, and to the time that nobody else wants.
    pub fn list_uncommitted(&self, at_leisure: bool) -> Result<(Listing, Uncommitted)> {
        let mut git = git_in(self.work_dir().context("a bare repository has no work tree")?);
        if at_leisure {
            git.args(["-c", "core.preloadIndex=false", "-c", "index.threads=1"]);
        }
        git.args([
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "-unormal",
            "--ignore-submodules=dirty",
        ]);
        let mut child =
            start(git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()))?;
        if at_leisure {
            let _ = rustix::process::setpriority_pgrp(Some(Pid::from_child(&child)), 19);
        }
        let answer = child.stdout.take().context("git has no output")?;
        Ok((Listing(Some(child)), Uncommitted(answer)))
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        if let Some(mut git) = self.0.take() {
            let _ = git.kill();
            // At its low priority, even dying can take a while.
            std::thread::spawn(move || git.wait());
        }
    }
}

impl Uncommitted {
    pub fn wait(mut self) -> Result<Vec<String>> {
        let mut listed = Vec::new();
        self.0.read_to_end(&mut listed)?;
        let listed = String::from_utf8_lossy(&listed);
        Ok(listed
            .split_terminator('\0')
            .filter_map(|row| row.get(3..))
            .map(str::to_owned)
            .collect())
    }
}
