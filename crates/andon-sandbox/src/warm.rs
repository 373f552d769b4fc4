//! A warm base, and the jobs that run on it.

mod build;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use andon_core::config::{Limits, Pipeline};
use andon_core::id::CommitId;
use andon_core::job::{Ending, Executor, Job, JobResult, Watcher};
use andon_git::{JobRepo, update_index};
use anyhow::{Result, ensure};

use crate::Sandbox;
use crate::launch::Ground;
use crate::layers::bases::{Base, Held};
use crate::layers::collect::WorkTree;
use crate::layers::files::Writer;
use crate::layers::top::{Checkout, Stamp};
use crate::layers::{Mode, PARTS};
use crate::workspace::{HISTORY, Salvage, Workspace};

/// What a warm base is made from. `commit` must be a commit of the target branch, because
/// whatever its `setup` and checks leave behind is shared with later jobs.
pub struct Recipe<'a> {
    pub branch: &'a str,
    pub commit: &'a CommitId,
    pub pipeline: &'a Pipeline,
    pub limits: Limits,
    /// Whether the checks must have run on it.
    pub checked: bool,
}

pub enum Warmed<'a> {
    Ready(Warm<'a>),
    /// A check did not pass on the base. Jobs can still run on it.
    Red {
        warm: Warm<'a>,
        check: String,
        result: JobResult,
    },
    /// `setup` did not pass, or the wait for another run's `setup` was stopped.
    NoSetup(JobResult),
}

/// A commit that is checked out, set up and held.
pub struct Warm<'a> {
    sandbox: &'a Sandbox,
    held: Box<Held>,
    env: BTreeMap<String, String>,
}

impl Warm<'_> {
    pub fn commit(&self) -> &CommitId {
        &self.held.base.top.commit
    }

    /// Gives this terminal a shell in the job's sandbox. What is done there is thrown away.
    pub fn shell(&self, job: &Job, watcher: &dyn Watcher) -> Result<Ending> {
        let workspace = self.lay_out(job)?;
        let ending =
            self.sandbox.launch_shell(job, &workspace, &self.ground(job, &workspace), watcher);
        workspace.remove()?;
        ending
    }

    fn ground(&self, job: &Job, workspace: &Workspace) -> Ground<'_> {
        let base = &self.held.base;
        let history = self.sandbox.bases.layer(&base.top.layer).join("objects");
        let lowers = self.sandbox.lowers(base).into_iter().chain(self.delta_layer(job, workspace));
        Ground { lowers: lowers.collect(), history, env: &self.env }
    }

    /// Where the job's commit differs from the base. It lies under the job's own layer, so that
    /// deleting one of its files leaves a whiteout.
    fn delta_layer(&self, job: &Job, workspace: &Workspace) -> Option<PathBuf> {
        let is_needed = self.held.base.mode == Mode::Overlay && job.commit != job.base;
        is_needed.then(|| workspace.dir.join("delta"))
    }

    /// A new top layer that shows the job's commit, and a git folder to match.
    fn lay_out(&self, job: &Job) -> Result<Workspace> {
        let (sandbox, base) = (self.sandbox, &self.held.base);
        ensure!(
            job.base == base.top.commit,
            "a job for {} was given the base {}",
            job.base,
            self.commit()
        );
        let (repo, workspace) =
            (&sandbox.repo, Workspace::create(&sandbox.jobs().join(&job.owner))?);
        sandbox.copy_whole_trees(base, &workspace.dir)?;
        let (tree, stamp) = (repo.tree_of(&job.commit)?, Stamp::after(base.stamp));
        let deltas = repo.deltas(Some(&repo.tree_of(&job.base)?), &tree)?;
        let layer = self.delta_layer(job, &workspace).unwrap_or_else(|| workspace.dir.clone());
        PARTS.iter().try_for_each(|part| std::fs::create_dir_all(layer.join(part)))?;
        let written = Checkout::new(repo, &tree, &layer, base.mode, stamp)?.apply(&deltas)?;
        let git_dir = workspace.dir.join("git");
        let job_repo = JobRepo {
            base: &job.base,
            commit: &job.commit,
            deltas: &deltas,
            history: HISTORY,
            tags: &base.tags,
            excludes: &base.exclude_file(),
        };
        repo.write_job_repo(&job_repo, &git_dir)?;
        let index = sandbox.bases.layer(&base.top.layer).join("index");
        update_index(repo, Some(&index), &written, stamp.seconds(), &git_dir.join("index"))?;
        Ok(workspace)
    }
}

impl Executor for Warm<'_> {
    /// A job that returns a tree keeps its folder until [`Sandbox::release`].
    fn run(&self, job: &Job, watcher: &dyn Watcher) -> Result<JobResult> {
        let workspace = self.lay_out(job)?;
        if !job.returns_tree {
            let result =
                self.sandbox.launch(job, &workspace, &self.ground(job, &workspace), watcher);
            workspace.remove()?;
            return result;
        }
        let (repo, base) = (&self.sandbox.repo, &self.held.base);
        let (mode, excludes) = (base.mode, base.exclude_file());
        let salvage =
            Salvage { base: job.base.clone(), commit: job.commit.clone(), mode, excludes };
        workspace.keep_edits(&salvage)?;
        let mut result =
            self.sandbox.launch(job, &workspace, &self.ground(job, &workspace), watcher)?;
        let tree = &repo.tree_of(&job.commit)?;
        let work =
            WorkTree { repo, tree, layer: &workspace.dir, mode, excludes: &salvage.excludes };
        let (tree, left_behind) = work.write_tree()?;
        result.tree = Some(tree);
        result.left_behind.extend(left_behind);
        Ok(result)
    }
}

impl Sandbox {
    /// The layers to mount under a job on this base.
    fn lowers(&self, base: &Base) -> Vec<PathBuf> {
        let tiers = base.tiers().filter(|_| base.mode == Mode::Overlay);
        tiers.map(|tier| self.bases.layer(&tier.layer)).collect()
    }

    /// Where there are no overlays, a new layer starts as a copy of its base.
    fn copy_whole_trees(&self, base: &Base, layer: &Path) -> Result<()> {
        let from = self.bases.layer(&base.top.layer);
        let mut parts = PARTS.iter().filter(|_| base.mode == Mode::Copy);
        parts
            .try_for_each(|part| Writer::new(layer.join(part), Mode::Copy).absorb(&from.join(part)))
    }
}
