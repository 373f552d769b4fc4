//! The layers of one repository: which exist, who is using them, and when they merge or go.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use andon_core::id::CommitId;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::files::{Writer, remove};
use super::{Mode, PARTS};

/// A layer is finished once it has this file.
const RECORD: &str = "base.json";
/// This many layers of one level merge into one of the next. The kernel stops near 500 layers,
/// and each slows every lookup; this keeps a stack at 12 or fewer.
const MERGE_WIDTH: usize = 3;
const TOP_LEVEL: u8 = 4;
/// The base of a branch that has seen no ticket for this long is removed.
const IDLE: Duration = Duration::from_hours(14 * 24);

/// One layer of a stack.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tier {
    pub layer: String,
    pub commit: CommitId,
    /// The pack with the history between the tier below and this one.
    pub pack: String,
    /// How often its content has been merged. `None` for the checkout and `setup`, which never are.
    pub level: Option<u8>,
}

/// A stack of layers that shows one commit. It is recorded in its top layer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Base {
    pub mode: Mode,
    pub branch: String,
    /// From the bottom up: a plain checkout, the results of `setup`, then moves of the branch.
    pub below: Vec<Tier>,
    pub top: Tier,
    /// Identifies the `setup` that ran. A plain checkout has none.
    pub setup: Option<String>,
    /// Identifies the checks that were green.
    pub green: Option<String>,
    /// The latest second that any checked-out file has as its time.
    pub stamp: u64,
    /// Ignore rules for what `setup` made and for caches.
    pub excludes: BTreeSet<String>,
    /// The same for what the tree's own rules ignore.
    pub ignored: BTreeSet<String>,
    /// Whether its commit is a ticket's, so that no other job may use it.
    pub is_private: bool,
    pub tags: String,
    pub history_ends: Vec<String>,
    /// The boot in which it was made, unless it was flushed to disk and so outlives a power cut.
    pub boot: Option<String>,
    pub made: SystemTime,
}

impl Base {
    pub fn tiers(&self) -> impl Iterator<Item = &Tier> {
        self.below.iter().chain([&self.top])
    }

    /// The layers that must stay for it to be used, or built on after `setup` has changed.
    fn needs(&self) -> Vec<&str> {
        let layers = self.tiers().map(|tier| tier.layer.as_str());
        match self.mode {
            Mode::Overlay => layers.collect(),
            Mode::Copy => layers.take(1).chain([self.top.layer.as_str()]).collect(),
        }
    }

    pub fn exclude_file(&self) -> String {
        self.excludes.iter().fold("__pycache__/\n".to_owned(), |text, rule| text + rule + "\n")
    }
}

/// A base whose layers nobody can remove. The locks die with this process.
pub(crate) struct Held {
    pub base: Base,
    locks: Vec<File>,
}

/// A layer in the making.
pub(crate) struct Draft {
    pub name: String,
    pub dir: PathBuf,
    lock: File,
    started: Instant,
}

pub(crate) struct Bases {
    dir: PathBuf,
}

impl Bases {
    pub fn new(dir: PathBuf) -> Result<Self> {
        fs::create_dir_all(&dir)?;
        Ok(Self { dir })
    }

    pub fn layer(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Keeps a sweep from falling between seeing a layer and holding it.
    fn guard(&self) -> Result<File> {
        let guard = File::open(&self.dir)?;
        guard.lock()?;
        Ok(guard)
    }

    fn names(&self) -> Result<Vec<String>> {
        Ok(fs::read_dir(&self.dir)?
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .collect())
    }

    /// Every finished base that may be shared, newest first.
    pub fn list(&self) -> Result<Vec<Base>> {
        let boot = boot();
        let read = |name: &String| {
            serde_json::from_slice(&fs::read(self.layer(name).join(RECORD)).ok()?).ok()
        };
        let mut bases: Vec<Base> = self.names()?.iter().filter_map(read).collect();
        bases.retain(|base| {
            !base.is_private && base.boot.as_ref().is_none_or(|made_in| *made_in == boot)
        });
        bases.sort_by_key(|base| std::cmp::Reverse(base.made));
        Ok(bases)
    }

    /// `None` if one of its layers has been removed.
    pub fn hold(&self, base: Base) -> Result<Option<Held>> {
        let _guard = self.guard()?;
        let lock = |name: &str| {
            let layer = File::open(self.layer(name)).ok()?;
            (layer.try_lock_shared().is_ok() && self.layer(name).join(RECORD).exists())
                .then_some(layer)
        };
        let locks: Option<Vec<File>> = base.needs().into_iter().map(lock).collect();
        Ok(locks.map(|locks| Held { base, locks }))
    }

    /// Starts a layer that has the history of `below`.
    pub fn draft(&self, below: Option<&Base>) -> Result<Draft> {
        let name = format!("{:012x}", fastrand::u64(..1 << 48));
        let (dir, guard) = (self.layer(&name), self.guard()?);
        fs::create_dir_all(dir.join("objects/pack"))?;
        let lock = File::open(&dir)?;
        lock.lock_shared()?;
        drop(guard);
        for part in PARTS {
            fs::create_dir(dir.join(part))?;
        }
        if let Some(below) = below {
            Writer::new(dir.join("objects"), Mode::Overlay)
                .absorb(&self.layer(&below.top.layer).join("objects"))?;
        }
        Ok(Draft { name, dir, lock, started: Instant::now() })
    }

    /// Folds the files of `merged`, the tiers that lay right below a draft, into it.
    pub fn merge_into(&self, draft: &Draft, merged: &[Tier]) -> Result<()> {
        for part in PARTS.iter().filter(|_| !merged.is_empty()) {
            let own = draft.dir.join("own");
            fs::rename(draft.dir.join(part), &own)?;
            fs::create_dir(draft.dir.join(part))?;
            let mut writer = Writer::new(draft.dir.join(part), Mode::Overlay);
            for tier in merged {
                writer.absorb(&self.layer(&tier.layer).join(part))?;
            }
            writer.take(&own)?;
            remove(&own)?;
        }
        Ok(())
    }

    /// Finishes a draft. `below` holds the layers that it lies on.
    pub fn seal(draft: Draft, mut base: Base, below: Option<Held>) -> Result<Held> {
        let packs: Vec<&str> = base.tiers().map(|tier| tier.pack.as_str()).collect();
        for file in fs::read_dir(draft.dir.join("objects/pack"))? {
            let file = file?.path();
            if !file.file_stem().is_some_and(|name| packs.iter().any(|pack| name == *pack)) {
                remove(&file)?;
            }
        }
        // Flushing costs more than making a small layer again after a restart.
        base.boot = Some(boot());
        if !base.is_private && draft.started.elapsed() > Duration::from_secs(1) {
            rustix::fs::syncfs(&draft.lock)?;
            base.boot = None;
        }
        base.made = SystemTime::now();
        fs::write(draft.dir.join("record"), serde_json::to_vec(&base)?)?;
        fs::rename(draft.dir.join("record"), draft.dir.join(RECORD))?;
        let locks = below.into_iter().flat_map(|held| held.locks).chain([draft.lock]).collect();
        Ok(Held { base, locks })
    }

    /// Removes the layers that nobody holds. With `keep_warm`, each branch keeps its newest base.
    pub fn sweep(&self, keep_warm: bool) -> Result<()> {
        let guard = self.guard()?;
        let mut newest: BTreeMap<String, Base> = BTreeMap::new();
        for base in self.list()? {
            if keep_warm && base.made.elapsed().is_ok_and(|idle| idle < IDLE) {
                newest.entry(base.branch.clone()).or_insert(base);
            }
        }
        let needed: BTreeSet<&str> = newest.values().flat_map(Base::needs).collect();
        let mut doomed = Vec::new();
        for name in self.names()?.iter().filter(|name| !needed.contains(name.as_str())) {
            if let Some(lock) = claim(&self.layer(name)) {
                remove(&self.layer(name).join(RECORD))?;
                doomed.push((self.layer(name), lock));
            }
        }
        drop(guard);
        doomed.iter().try_for_each(|(layer, _lock)| remove(layer).map(drop))
    }
}

/// Locks a folder that nobody else has locked.
pub(crate) fn claim(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|lock| lock.try_lock().is_ok())
}

/// Takes from `stack` the tiers that a new one merges with, and returns them with its level.
pub(crate) fn take_merged(stack: &mut Vec<Tier>) -> (Vec<Tier>, u8) {
    let (mut keep, mut level) = (stack.len(), 0);
    while let Some(from) = keep.checked_sub(MERGE_WIDTH - 1)
        && stack[from..keep].iter().all(|tier| tier.level == Some(level))
    {
        (keep, level) = (from, (level + 1).min(TOP_LEVEL));
    }
    (stack.split_off(keep), level)
}

pub(crate) fn boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::{CommitId, Tier, take_merged};

    #[test]
    fn a_stack_stays_shallow_however_often_the_branch_moves() {
        let tier = |level| Tier {
            layer: String::new(),
            commit: CommitId::new(""),
            pack: String::new(),
            level,
        };
        let mut stack = vec![tier(None), tier(None)];
        for _ in 0..10_000 {
            let (merged, level) = take_merged(&mut stack);
            assert!(merged.iter().all(|tier| tier.level.is_some()));
            stack.push(tier(Some(level)));
            assert!(stack.len() <= 12, "{}", stack.len());
        }
    }
}
