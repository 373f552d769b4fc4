//! Makes the warm base of a commit from the nearest one that exists.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use andon_core::config::Pipeline;
use andon_core::id::{TreeId, short_digest};
use andon_core::job::{Ending, Job, JobResult, Task, Watcher};
use andon_core::paths::{Glob, PathSet, file_name};
use andon_git::{Delta, JobRepo, update_index};
use anyhow::{Context, Result, anyhow};

use super::restore::Restore;
use super::{Recipe, Warm, Warmed};
use crate::Sandbox;
use crate::launch::Ground;
use crate::layers::bases::{Base, Bases, Draft, Held, Tier, take_merged};
use crate::layers::files::Writer;
use crate::layers::top::{Checkout, Stamp};
use crate::layers::{Mode, PARTS};
use crate::workspace::{HISTORY, Workspace};

impl Sandbox {
    /// Gets a commit ready for jobs. `setup` runs only if its inputs have changed, and the
    /// checks only if they have not been green on this commit.
    pub fn warm(&self, recipe: &Recipe<'_>, watcher: &dyn Watcher) -> Result<Warmed<'_>> {
        let pipeline = recipe.pipeline;
        let seen =
            (&self.view.grant.mounts, &self.view.grant.home_files, self.view.env(&pipeline.env));
        let builder = Builder {
            sandbox: self,
            recipe,
            watcher,
            mode: self.mode()?,
            tree: self.repo.tree_of(recipe.commit)?,
            history_ends: self.repo.history_ends()?,
            setup: short_digest([serde_json::to_vec(&(
                &pipeline.setup,
                &pipeline.setup_inputs,
                seen,
            ))?]),
            checks: short_digest(
                pipeline
                    .checks
                    .values()
                    .map(|check| &*check.run)
                    .chain(pipeline.caches.iter().map(Glob::as_str)),
            ),
        };
        if recipe.is_private {
            return builder.build();
        }
        if let Some(held) = builder.finished()? {
            return Ok(Warmed::Ready(builder.hand_over(held)));
        }
        let Some(_turn) = builder.wait_for_turn()? else {
            return Ok(Warmed::NoSetup(JobResult::ended(Ending::Stopped)));
        };
        if let Some(held) = builder.finished()? {
            return Ok(Warmed::Ready(builder.hand_over(held)));
        }
        let warmed = builder.build();
        self.sweep()?;
        warmed
    }
}

struct Builder<'sandbox, 'a> {
    sandbox: &'sandbox Sandbox,
    recipe: &'a Recipe<'a>,
    watcher: &'a dyn Watcher,
    mode: Mode,
    tree: TreeId,
    history_ends: Vec<String>,
    setup: String,
    checks: String,
}

/// A new layer on top of a base.
struct Rising {
    draft: Draft,
    base: Base,
    /// The tiers that it will swallow.
    merged: Vec<Tier>,
    below: Held,
}

impl<'sandbox> Builder<'sandbox, '_> {
    fn hand_over(&self, held: Held) -> Warm<'sandbox> {
        Warm { sandbox: self.sandbox, held: Box::new(held), env: self.recipe.pipeline.env.clone() }
    }

    /// The newest base that is wanted and can be held. Its commit is in this one's history,
    /// so it holds nothing that a job here must not see.
    fn find(&self, wanted: impl Fn(&Base) -> bool) -> Result<Option<Held>> {
        for base in self.sandbox.bases.list()? {
            if base.mode == self.mode
                && base.history_ends == self.history_ends
                && wanted(&base)
                && self.sandbox.repo.is_ancestor(&base.top.commit, self.recipe.commit)?
                && let Some(held) = self.sandbox.bases.hold(base)?
            {
                return Ok(Some(held));
            }
        }
        Ok(None)
    }

    fn finished(&self) -> Result<Option<Held>> {
        self.find(|base| {
            base.top.commit == *self.recipe.commit
                && base.setup.as_ref() == Some(&self.setup)
                && (!self.recipe.checked || base.green.as_ref() == Some(&self.checks))
        })
    }

    /// One run builds a branch's base, and the others use it. `None` if told to stop meanwhile.
    fn wait_for_turn(&self) -> Result<Option<File>> {
        let turn = File::create(
            self.sandbox.dir.join(format!("warming-{}", short_digest([self.recipe.branch]))),
        )?;
        if turn.try_lock().is_err() {
            self.watcher.activity("waiting for another run to warm the base");
        }
        while turn.try_lock().is_err() {
            if self.watcher.wants_stop() {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Some(turn))
    }

    fn build(&self) -> Result<Warmed<'sandbox>> {
        let pipeline = self.recipe.pipeline;
        let (below, deltas) = self.foundation()?;
        let mut rising = self.rise(below, &deltas)?;
        if rising.base.setup.replace(self.setup.clone()).is_none()
            && let Some(setup) = &pipeline.setup
        {
            let result = self.run(&mut rising, "setup", setup, true)?;
            if !result.succeeded() {
                return Ok(Warmed::NoSetup(result));
            }
        }
        let mut red = None;
        for (name, check) in pipeline.checks.iter().filter(|_| self.recipe.checked) {
            let result = self.run(&mut rising, &format!("check `{name}`"), &check.run, false)?;
            if !result.succeeded() {
                red = Some((name.clone(), result));
                break;
            }
        }
        let Rising { draft, mut base, merged, below } = rising;
        base.green = (self.recipe.checked && red.is_none()).then(|| self.checks.clone());
        if self.mode == Mode::Overlay {
            self.sandbox.bases.merge_into(&draft, &merged)?;
        }
        let warm = self.hand_over(Bases::seal(draft, base, Some(below))?);
        Ok(match red {
            None => Warmed::Ready(warm),
            Some((check, result)) => Warmed::Red { warm, check, result },
        })
    }

    /// What to build on, and how this commit differs from it. Once an input of `setup` has
    /// changed, that is a plain checkout, so that no dependency that was removed lingers.
    fn foundation(&self) -> Result<(Held, Vec<Delta>)> {
        let repo = &self.sandbox.repo;
        let deltas =
            |held: &Held| repo.deltas(Some(&repo.tree_of(&held.base.top.commit)?), &self.tree);
        if let Some(warm) = self.find(|base| base.setup.as_ref() == Some(&self.setup))? {
            let deltas = deltas(&warm)?;
            if !changes_attributes(&deltas) && !changes_setup(self.recipe.pipeline, &deltas)? {
                return Ok((warm, deltas));
            }
        }
        if let Some(checkout) = self.find(|base| base.setup.is_none())? {
            let deltas = deltas(&checkout)?;
            if !changes_attributes(&deltas) {
                return Ok((checkout, deltas));
            }
        }
        Ok((self.check_out()?, Vec::new()))
    }

    fn check_out(&self) -> Result<Held> {
        self.watcher.activity("checking out the base");
        let (draft, stamp) = (self.sandbox.bases.draft(None)?, Stamp::first());
        // The mount point of every job's git folder.
        std::fs::create_dir(draft.dir.join("work/.git"))?;
        let deltas = self.sandbox.repo.deltas(None, &self.tree)?;
        let base = Base {
            mode: self.mode,
            branch: self.recipe.branch.to_owned(),
            below: Vec::new(),
            top: self.fill(&draft, &deltas, stamp, &Previous::default())?,
            setup: None,
            green: None,
            stamp: stamp.seconds(),
            excludes: std::collections::BTreeSet::new(),
            ignored: std::collections::BTreeSet::new(),
            is_private: self.recipe.is_private,
            tags: String::new(),
            history_ends: self.history_ends.clone(),
            boot: None,
            made: SystemTime::now(),
        };
        Bases::seal(draft, base, None)
    }

    fn rise(&self, below: Held, deltas: &[Delta]) -> Result<Rising> {
        let (draft, mut base) = (self.sandbox.bases.draft(Some(&below.base))?, below.base.clone());
        self.sandbox.copy_whole_trees(&base, &draft.dir)?;
        let (index, stamp) =
            (self.sandbox.bases.layer(&base.top.layer).join("index"), Stamp::after(base.stamp));
        base.below.push(base.top.clone());
        let (merged, level) = take_merged(&mut base.below);
        let is_setup = base.setup.is_none();
        if is_setup {
            base.tags = self.sandbox.repo.tags_of(self.recipe.commit)?;
        }
        let previous = Previous {
            index: Some(&index),
            tier: base.below.last(),
            tags: if is_setup { &base.tags } else { "" },
        };
        base.top = Tier {
            level: (!is_setup).then_some(level),
            ..self.fill(&draft, deltas, stamp, &previous)?
        };
        if !deltas.is_empty() {
            base.stamp = stamp.seconds();
        }
        self.recipe.branch.clone_into(&mut base.branch);
        base.is_private = self.recipe.is_private;
        Ok(Rising { draft, base, merged, below })
    }

    /// Gives a draft this commit's files, index and history.
    fn fill(
        &self,
        draft: &Draft,
        deltas: &[Delta],
        stamp: Stamp,
        previous: &Previous<'_>,
    ) -> Result<Tier> {
        let (repo, commit) = (&self.sandbox.repo, self.recipe.commit);
        let pack = std::thread::scope(|scope| {
            let known = previous.tier.map(|tier| &tier.commit);
            let packing = scope
                .spawn(move || repo.pack(commit, known, previous.tags, &draft.dir.join("objects")));
            let written =
                Checkout::new(repo, &self.tree, &draft.dir, self.mode, stamp)?.apply(deltas)?;
            update_index(
                repo,
                previous.index,
                &written,
                stamp.seconds(),
                &draft.dir.join("index"),
            )?;
            packing.join().map_err(|_| anyhow!("packing the history panicked"))?
        })?;
        Ok(Tier { layer: draft.name.clone(), commit: commit.clone(), pack, level: None })
    }

    /// Runs a command of the base on the new layer, and keeps the caches that it leaves.
    fn run(
        &self,
        rising: &mut Rising,
        name: &str,
        script: &str,
        is_setup: bool,
    ) -> Result<JobResult> {
        let (sandbox, commit, draft) = (self.sandbox, self.recipe.commit, &rising.draft);
        self.watcher.begin(&format!(
            "{name} on the {}",
            if self.recipe.is_private { "change" } else { "base" }
        ));
        let task = Task::Script(script.to_owned());
        let job = Job::on_base(&format!("base-{}", draft.name), commit, task, self.recipe.limits);
        let workspace = Workspace::create(&sandbox.jobs().join(&job.owner))?;
        let (git_dir, excludes) = (workspace.dir.join("git"), rising.base.exclude_file());
        let job_repo = JobRepo {
            base: commit,
            commit,
            deltas: &[],
            history: HISTORY,
            tags: &rising.base.tags,
            excludes: &excludes,
        };
        let fill_git = || {
            sandbox.repo.write_job_repo(&job_repo, &git_dir)?;
            Ok(std::fs::copy(draft.dir.join("index"), git_dir.join("index")).map(drop)?)
        };

        let take = |from: &Path, to: &Path| {
            PARTS
                .iter()
                .try_for_each(|part| Writer::new(to.join(part), self.mode).take(&from.join(part)))
        };
        let mut lowers = sandbox.lowers(&rising.below.base);
        match self.mode {
            Mode::Overlay => lowers.push(draft.dir.clone()),
            Mode::Copy => take(&draft.dir, &workspace.dir)?,
        }
        let (history, env) = (draft.dir.join("objects"), &self.recipe.pipeline.env);
        let ground = Ground { lowers, history, env, fill_git: &fill_git };
        let result = sandbox.launch(&job, &workspace, &ground, self.watcher)?;

        let caches = (!is_setup).then(|| PathSet::allowing(&self.recipe.pipeline.caches));
        let restore = Restore {
            repo: &sandbox.repo,
            tree: &self.tree,
            layer: &workspace.dir,
            caches: caches.transpose()?,
        };
        restore.apply(&mut rising.base).with_context(|| format!("cannot tidy up after {name}"))?;
        take(&workspace.dir, &draft.dir)?;
        sandbox.discard(workspace)?;
        Ok(result)
    }
}

/// What a new layer goes on from.
#[derive(Default)]
struct Previous<'a> {
    index: Option<&'a Path>,
    /// The newest tier whose history it keeps.
    tier: Option<&'a Tier>,
    /// Tags whose objects it must bring.
    tags: &'a str,
}

/// Attributes decide how files that did not change are checked out.
fn changes_attributes(deltas: &[Delta]) -> bool {
    deltas.iter().any(|delta| delta.path.ends_with(".gitattributes"))
}

pub(super) fn changes_setup(pipeline: &Pipeline, deltas: &[Delta]) -> Result<bool> {
    let Some(setup) = &pipeline.setup else { return Ok(false) };
    let listed = PathSet::allowing(&pipeline.setup_inputs)?;
    let named: Vec<&str> = setup
        .split(|c: char| c.is_whitespace() || "\"';&|()<>=".contains(c))
        .map(file_name)
        .collect();
    Ok(deltas.iter().filter(|delta| !delta.is_folder()).map(Delta::name).any(|path| {
        andon_detect::is_setup_input(&path)
            || listed.contains(&path)
            || named.contains(&file_name(&path))
    }))
}
