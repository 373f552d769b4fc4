//! A warm base, and the jobs that run on it.

mod build;
mod restore;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use andon_core::config::{Limits, Pipeline};
use andon_core::id::{CommitId, TreeId};
use andon_core::job::{Ending, Executor, Job, JobResult, Watcher};
use andon_git::{JobRepo, update_index};
use anyhow::{Result, ensure};

use crate::Sandbox;
use crate::launch::Ground;
use crate::layers::bases::{Base, Held};
use crate::layers::files::Writer;
use crate::layers::top::{Checkout, Stamp};
use crate::layers::{Mode, PARTS};
use crate::workspace::{HISTORY, Salvage, Workspace};

/// What a warm base is made from.
pub struct Recipe<'a> {
    pub branch: &'a str,
    pub commit: &'a CommitId,
    pub pipeline: &'a Pipeline,
    pub limits: Limits,
    /// Whether the checks must have run on it.
    pub checked: bool,
    /// Must be set unless the commit is the target branch's, because what `setup` and the checks
    /// leave behind is otherwise shared with later jobs.
    pub is_private: bool,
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
        let workspace = Workspace::create(&self.sandbox.jobs().join(&job.owner))?;
        let ending = self.lay_out(job, &workspace, |ground| {
            self.sandbox.launch_shell(job, &workspace, ground, watcher)
        });
        self.sandbox.discard(workspace)?;
        ending
    }

    /// Makes the job's folder show its commit, and hands `launch` the ground for it.
    fn lay_out<T>(
        &self,
        job: &Job,
        workspace: &Workspace,
        launch: impl FnOnce(&Ground<'_>) -> Result<T>,
    ) -> Result<T> {
        let (sandbox, repo, base) = (self.sandbox, &self.sandbox.repo, &self.held.base);
        ensure!(
            job.base == base.top.commit,
            "a job for {} was given the base {}",
            job.base,
            self.commit()
        );
        sandbox.copy_whole_trees(base, &workspace.dir)?;
        let (mut lowers, mut layer) = (sandbox.lowers(base), workspace.dir.clone());
        if base.mode == Mode::Overlay && job.commit != job.base {
            // Under the job's own layer, so that deleting one of its files leaves a whiteout.
            layer.push("delta");
            PARTS.iter().try_for_each(|part| std::fs::create_dir_all(layer.join(part)))?;
            lowers.push(layer.clone());
        }
        let (tree, stamp) = (repo.tree_of(&job.commit)?, Stamp::after(base.stamp));
        let deltas = repo.deltas(Some(&repo.tree_of(&job.base)?), &tree)?;
        let written = Checkout::new(repo, &tree, &layer, base.mode, stamp)?.apply(&deltas)?;

        let excludes = base.exclude_file();
        let (top, git_dir) = (sandbox.bases.layer(&base.top.layer), workspace.dir.join("git"));
        let fill_git = || {
            let (commit, tags) = (&job.commit, &base.tags);
            let job_repo = JobRepo {
                base: &job.base,
                commit,
                deltas: &deltas,
                history: HISTORY,
                tags,
                excludes: &excludes,
            };
            repo.write_job_repo(&job_repo, &git_dir)?;
            update_index(
                repo,
                Some(&top.join("index")),
                &written,
                stamp.seconds(),
                &git_dir.join("index"),
            )
        };
        if job.returns_tree {
            let (commit, excludes) = (job.commit.clone(), excludes.clone());
            workspace.keep_edits(&Salvage {
                base: job.base.clone(),
                commit,
                mode: base.mode,
                excludes,
            })?;
        }
        launch(&Ground {
            lowers,
            history: top.join("objects"),
            env: &self.env,
            fill_git: &fill_git,
        })
    }
}

impl Executor for Warm<'_> {
    /// A job that returns a tree keeps its folder until [`Sandbox::release`].
    fn run(&self, job: &Job, watcher: &dyn Watcher) -> Result<JobResult> {
        let workspace = Workspace::create(&self.sandbox.jobs().join(&job.owner))?;
        let result = self.lay_out(job, &workspace, |ground| {
            self.sandbox.launch(job, &workspace, ground, watcher)
        });
        let Some(salvage) = workspace.salvage() else {
            self.sandbox.discard(workspace)?;
            return result;
        };
        let mut result = result?;
        let (tree, left_behind) = self.sandbox.read_tree(&workspace, &salvage)?;
        result.tree = Some(tree);
        result.left_behind.extend(left_behind);
        Ok(result)
    }
}

impl Sandbox {
    /// Whether `setup` may give something else on one tree than on the other.
    pub fn changes_setup(&self, pipeline: &Pipeline, from: &TreeId, to: &TreeId) -> Result<bool> {
        Ok(pipeline.setup.is_some()
            && build::changes_setup(pipeline, &self.repo.deltas(Some(from), to)?)?)
    }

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
