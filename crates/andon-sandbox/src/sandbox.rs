//! One repository's place to run jobs.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

use andon_broker::{Ask, Broker, Prices, Providers};
use andon_core::config::{Environment, Grant, Layers, Operator};
use andon_core::id::{CommitId, TreeId};
use andon_core::problem::Problem;
use andon_detect::Machine;
use andon_git::Repo;
use anyhow::Result;

use crate::layers::Mode;
use crate::layers::bases::Bases;
use crate::layers::collect::WorkTree;
use crate::probe::{Abilities, Probe};
use crate::view::View;
use crate::workspace::{Salvage, Workspace};

const JOBS: &str = "jobs";
const LAYERS: &str = "layers";

/// What the operator's side gives a [`Sandbox`].
pub struct Settings<'a> {
    pub operator: &'a Operator,
    pub grant: Grant,
    pub env: &'a Environment,
    /// This repository's folder for layers and jobs.
    pub dir: PathBuf,
    /// andon's own folders, which no mount may show.
    pub private: Vec<PathBuf>,
    /// Decides about hosts that are not granted. Without it they are refused.
    pub ask: Option<Ask>,
}

pub struct Sandbox {
    pub(crate) repo: Repo,
    pub(crate) dir: PathBuf,
    pub(crate) bases: Bases,
    pub(crate) view: View,
    pub(crate) machine: Machine,
    pub(crate) broker: Broker,
    pub(crate) providers: Providers,
    pub(crate) prices: Prices,
    pub(crate) ask: Option<Ask>,
    layers: Layers,
    /// Threads that are removing the folders of finished jobs.
    cleaners: Mutex<Vec<JoinHandle<Result<()>>>>,
}

impl Sandbox {
    /// Starts nothing, and needs no bubblewrap yet.
    pub fn new(repo: Repo, settings: Settings<'_>) -> Result<Self> {
        let Settings { operator, mut grant, env, dir, mut private, ask } = settings;
        grant.mounts.extend(operator.mounts.iter().cloned());
        grant.hosts.extend(operator.hosts.iter().cloned());
        if let Some(wrong) =
            grant.mounts.iter().find(|mount| !mount.is_absolute() || mount.parent().is_none())
        {
            let message = format!("`mounts`: {} is not an absolute path below /", wrong.display());
            return Err(Problem::usage(message).into());
        }
        private.extend([repo.common_dir()].into_iter().chain(repo.work_dir()).map(PathBuf::from));
        let machine = Machine::new(env);
        Ok(Self {
            bases: Bases::new(dir.join(LAYERS))?,
            view: View::new(grant, private, env, &machine),
            broker: Broker::new(env),
            providers: Providers::new(operator, env)?,
            prices: Prices::new(operator),
            layers: operator.layers,
            cleaners: Mutex::default(),
            repo,
            dir,
            machine,
            ask,
        })
    }

    pub(crate) fn bwrap(&self) -> Result<PathBuf, Problem> {
        self.machine.which("bwrap").ok_or_else(|| {
            Problem::blocked("bubblewrap (`bwrap`) is not on the PATH, and no job runs without a sandbox")
                .hint("install it: `sudo apt-get install bubblewrap`, or your system's package of that name")
        })
    }

    pub(crate) fn jobs(&self) -> PathBuf {
        self.dir.join(JOBS)
    }

    /// Runs a sandbox to see what it can do, or with `fresh` unset recalls an earlier answer.
    pub fn abilities(&self, fresh: bool) -> Result<Abilities> {
        let (bwrap, jobs) = (self.bwrap()?, self.jobs());
        let probe = Probe {
            bwrap: &bwrap,
            view: &self.view,
            jobs: &jobs,
            record: self.dir.join("abilities.json"),
        };
        let mut abilities = if fresh { probe.run() } else { probe.recall() }?;
        if self.layers == Layers::Copy {
            abilities.no_overlays = Some("the operator's config says `layers: copy`".into());
        }
        Ok(abilities)
    }

    pub(crate) fn mode(&self) -> Result<Mode> {
        Ok(if self.abilities(false)?.no_overlays.is_some() { Mode::Copy } else { Mode::Overlay })
    }

    /// The base and the tree of edits that an owner's last job left, if they were not released.
    pub fn salvage(&self, owner: &str) -> Result<Option<(CommitId, TreeId)>> {
        let Some(workspace) = Workspace::open(&self.jobs().join(owner)) else { return Ok(None) };
        let Some(salvage) = workspace.salvage() else { return Ok(None) };
        let (tree, _) = self.read_tree(&workspace, &salvage)?;
        Ok(Some((salvage.base, tree)))
    }

    /// A job's work tree as a git tree, with what could not be taken.
    pub(crate) fn read_tree(
        &self,
        workspace: &Workspace,
        salvage: &Salvage,
    ) -> Result<(TreeId, Vec<String>)> {
        let tree = &self.repo.tree_of(&salvage.commit)?;
        let (mode, excludes) = (salvage.mode, &salvage.excludes);
        WorkTree { repo: &self.repo, tree, layer: &workspace.dir, mode, excludes }.write_tree()
    }

    /// Removes an owner's last work tree. Call it once that tree is recorded.
    pub fn release(&self, owner: &str) -> Result<()> {
        Workspace::open(&self.jobs().join(owner))
            .map_or(Ok(()), |workspace| self.discard(workspace))
    }

    pub(crate) fn discard(&self, workspace: Workspace) -> Result<()> {
        let mut cleaners = self.cleaners.lock().unwrap_or_else(PoisonError::into_inner);
        cleaners.retain(|cleaner| !cleaner.is_finished());
        cleaners.push(workspace.discard()?);
        Ok(())
    }

    /// Removes what no job is using, but for each branch's warm base.
    pub fn sweep(&self) -> Result<()> {
        sweep(&self.dir, true)
    }
}

/// Removes what no job is using from one repository's folder. With `keep_warm`, each branch keeps
/// its warm base.
pub fn sweep(dir: &Path, keep_warm: bool) -> Result<()> {
    Workspace::sweep(&dir.join(JOBS))?;
    Bases::new(dir.join(LAYERS))?.sweep(keep_warm)
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // A folder that could not be removed is met again by the next sweep.
        for cleaner in self.cleaners.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..) {
            let _ = cleaner.join();
        }
    }
}
