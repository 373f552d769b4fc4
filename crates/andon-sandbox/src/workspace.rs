//! A job's own folder on the host, and how its parts are mounted.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use andon_core::id::CommitId;
use andon_core::job::{HOME, OUT, WORK};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::jail::Mount;
use crate::jail::cgroup::Cgroups;
use crate::layers::bases::claim;
use crate::layers::files::remove;
use crate::layers::{Mode, PARTS};

/// Where a job sees the packs of its base's history.
pub(crate) const HISTORY: &str = "/andon/history";
const SALVAGE: &str = "salvage.json";

/// What it takes to read a work tree whose job, or whose andon, has gone.
#[derive(Serialize, Deserialize)]
pub(crate) struct Salvage {
    pub base: CommitId,
    pub commit: CommitId,
    pub mode: Mode,
    pub excludes: String,
}

pub(crate) struct Workspace {
    /// It doubles as the job's top layer.
    pub dir: PathBuf,
    _lock: File,
}

impl Workspace {
    /// Makes the folder anew.
    pub fn create(dir: &Path) -> Result<Self> {
        let jobs = dir.parent().context("a job's folder has no parent")?;
        fs::create_dir_all(jobs)?;
        Self::open(dir).map(Self::remove).transpose()?;
        // Keeps a sweep away until the new folder is locked.
        let guard = File::open(jobs)?;
        guard.lock_shared()?;
        fs::create_dir(dir).with_context(|| format!("another job is using {}", dir.display()))?;
        let workspace = Self::open(dir).context("cannot lock a job's folder")?;
        for folder in PARTS.into_iter().chain(["git", "tmp", "out"]) {
            fs::create_dir(dir.join(folder))?;
        }
        Ok(workspace)
    }

    /// The folder of a job that is not running, if there is one.
    pub fn open(dir: &Path) -> Option<Self> {
        claim(dir).map(|lock| Self { dir: dir.to_owned(), _lock: lock })
    }

    /// Removes the folders of jobs that have gone and left no edits to keep.
    pub fn sweep(jobs: &Path) -> Result<()> {
        let Some(guard) = claim(jobs) else { return Ok(()) };
        let idle: Vec<Self> =
            fs::read_dir(jobs)?.filter_map(|entry| Self::open(&entry.ok()?.path())).collect();
        drop(guard);
        idle.into_iter().filter(|idle| idle.salvage().is_none()).try_for_each(Self::remove)
    }

    pub fn remove(self) -> Result<()> {
        // First, so that a folder that is half removed is never read as a job's edits.
        remove(&self.dir.join(SALVAGE))?;
        Cgroups::remove_recorded(&self.dir);
        remove(&self.dir).map(drop)
    }

    /// Frees the folder's name at once, and removes it on another thread.
    pub fn discard(mut self) -> Result<JoinHandle<Result<()>>> {
        remove(&self.dir.join(SALVAGE))?;
        let aside = self.dir.with_file_name(format!("discarded-{:016x}", fastrand::u64(..)));
        fs::rename(&self.dir, &aside)?;
        self.dir = aside;
        Ok(std::thread::spawn(|| self.remove()))
    }

    pub fn keep_edits(&self, salvage: &Salvage) -> Result<()> {
        Ok(fs::write(self.dir.join(SALVAGE), serde_json::to_vec(salvage)?)?)
    }

    pub fn salvage(&self) -> Option<Salvage> {
        serde_json::from_slice(&fs::read(self.dir.join(SALVAGE)).ok()?).ok()
    }

    /// Its own mounts, over the layers `lowers`. With none, it holds whole trees itself.
    pub fn mounts(&self, lowers: &[PathBuf]) -> Result<Vec<Mount>> {
        let writable =
            |name: &str, at: &str| Mount::Writable { from: self.dir.join(name), at: at.into() };
        let mut mounts = vec![
            writable("out", OUT),
            writable("tmp", "/tmp"),
            writable("tmp", "/dev/shm"),
            writable("git", &format!("{WORK}/.git")),
        ];
        for (part, at) in PARTS.into_iter().zip([WORK, HOME]) {
            if lowers.is_empty() {
                mounts.push(writable(part, at));
                continue;
            }
            let (upper, scratch) = (self.dir.join(part), self.dir.join(format!("{part}-scratch")));
            fs::create_dir(&scratch)?;
            let lowers = lowers.iter().map(|layer| layer.join(part)).collect();
            mounts.push(Mount::Overlay { lowers, upper, scratch, at: at.into() });
        }
        Ok(mounts)
    }
}
