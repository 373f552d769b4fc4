//! The user's own work trees: committing there, and how a branch moves under them.

use std::path::{Path, PathBuf};

use andon_core::id::CommitId;
use anyhow::Result;

use crate::objects::{EMAIL, NAME};
use crate::program::{self, git_in};
use crate::repo::Repo;

/// How an attempt to move a branch forward went.
#[derive(Debug, PartialEq, Eq)]
pub enum Landing {
    Landed,
    /// Somebody moved the branch first.
    Overtaken,
    /// Nothing changed, for this reason.
    Refused(String),
}

/// What git keeps in its folder while a person is in the middle of something, and its name.
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("BISECT_START", "a bisect"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
];

impl Repo {
    /// Commits one file of this work tree as the user, and leaves whatever else is staged alone.
    pub fn commit_file(&self, path: &str, message: &str) -> Result<()> {
        let folder = self.work_dir().unwrap_or(self.common_dir());
        program::output(git_in(folder).args(["add", "--force", "--", path]), b"")?;
        let commit = ["commit", "--quiet", "--only", "--message", message, "--", path];
        let mut git = if self.user().is_some() { git_in(folder) } else { git_as_andon(folder) };
        program::output(git.args(commit), b"").map(drop)
    }

    /// Makes `folder` a new repository whose first commit on `main` holds its files.
    pub fn create(folder: &Path, message: &str) -> Result<Self> {
        let git = |args: &[&str]| program::output(git_as_andon(folder).args(args), b"");
        git(&["init", "--quiet", "--initial-branch=main"])?;
        git(&["add", "--all"])?;
        git(&["commit", "--quiet", "--message", message])?;
        Self::discover(folder)
    }

    /// The work tree that has `branch` checked out or is rebasing it, with its git folder.
    fn holder(&self, branch: &str) -> Result<Option<(PathBuf, PathBuf)>> {
        let repo = self.gix();
        let main =
            repo.main_repo()?.workdir().map(|dir| (dir.to_owned(), self.common_dir().to_owned()));
        let linked = repo.worktrees()?.into_iter().filter_map(|linked| {
            Some((linked.base().ok().filter(|dir| dir.is_dir())?, linked.git_dir().to_owned()))
        });
        let holds = |git_dir: &Path| {
            ["HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"].iter().any(
                |file| {
                    let named = std::fs::read_to_string(git_dir.join(file)).unwrap_or_default();
                    let named = named.trim().trim_start_matches("ref: ");
                    named.strip_prefix("refs/heads/").unwrap_or(named) == branch
                },
            )
        };
        Ok(main.into_iter().chain(linked).find(|(_, git_dir)| holds(git_dir)))
    }

    /// The work tree that would be left behind if `branch` moved by its ref alone.
    pub fn checked_out_at(&self, branch: &str) -> Result<Option<PathBuf>> {
        Ok(self.holder(branch)?.map(|(work_dir, _)| work_dir))
    }

    /// Moves `branch` from `from` to its child `to`. Where the branch is checked out, that work
    /// tree moves with it or nothing does.
    pub fn fast_forward(&self, branch: &str, from: &CommitId, to: &CommitId) -> Result<Landing> {
        if self.tip(branch)?.as_ref() != Some(from) {
            return Ok(Landing::Overtaken);
        }
        let refusal = match self.holder(branch)? {
            None => {
                let swapped = self.swap_branch(branch, from, to);
                swapped.err().map(|error| format!("{error:#}"))
            }
            Some((work_dir, git_dir)) => merge_in(&work_dir, &git_dir, branch, to)?,
        };
        Ok(match (refusal, self.tip(branch)?) {
            (_, Some(tip)) if self.is_ancestor(to, &tip)? => Landing::Landed,
            (Some(reason), Some(tip)) if tip == *from => Landing::Refused(reason),
            _ => Landing::Overtaken,
        })
    }
}

fn git_as_andon(folder: &Path) -> std::process::Command {
    let mut git = git_in(folder);
    git.args(["-c", &format!("user.name={NAME}"), "-c", &format!("user.email={EMAIL}")]);
    git.args(["-c", "commit.gpgSign=false"]);
    git
}

fn merge_in(
    work_dir: &Path,
    git_dir: &Path,
    branch: &str,
    to: &CommitId,
) -> Result<Option<String>> {
    let place = work_dir.display();
    if let Some((_, operation)) = OPERATIONS.iter().find(|(file, _)| git_dir.join(file).exists()) {
        return Ok(Some(format!("{operation} of `{branch}` is under way in {place}")));
    }
    let mut git = git_in(work_dir);
    git.arg("--config-env")
        .arg(format!("branch.{branch}.mergeOptions=ANDON_NO_OPTIONS"))
        .env("ANDON_NO_OPTIONS", "")
        .env("GIT_REFLOG_ACTION", "andon")
        .args(["-c", "submodule.recurse=false", "-c", "core.fsync=reference"])
        .args(["merge", "--quiet", "--ff-only", "--no-verify-signatures"])
        // By default git overwrites ignored files, and may stash and re-apply edits.
        .args(["--no-overwrite-ignore", "--no-autostash", to.as_str()]);
    let done = program::run(&mut git, b"")?;
    if done.status.success() {
        return Ok(None);
    }
    let complaint = program::complaint(&done);
    let files: Vec<&str> = complaint.lines().filter_map(|line| line.strip_prefix('\t')).collect();
    Ok(Some(if files.is_empty() {
        format!("git cannot move `{branch}` in {place}: {complaint}")
    } else {
        format!("it would overwrite uncommitted or ignored files in {place}: {}", files.join(", "))
    }))
}
