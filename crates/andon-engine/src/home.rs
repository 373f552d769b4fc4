//! The operator's side of a factory: its folders, config, ledger and locks.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use andon_core::config::{Environment, Grant, Operator};
use andon_core::id::TicketId;
use andon_core::problem::Problem;
use andon_core::yaml;
use andon_store::{Hold, HoldOn, Store};
use anyhow::{Context, Result};

pub struct Home {
    pub env: Environment,
    pub store: Store,
    config_dir: PathBuf,
    state_dir: PathBuf,
}

impl Home {
    /// Opens `$ANDON_HOME`, or else the XDG folders.
    pub fn open(env: Environment) -> Result<Self> {
        let set = |name: &str| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder = |variable: &str, usual: &str| -> Result<PathBuf> {
            let xdg = set(variable)
                .filter(|path| path.is_absolute())
                .or_else(|| Some(set("HOME")?.join(usual)));
            let folder = set("ANDON_HOME").or_else(|| Some(xdg?.join("andon")));
            let folder =
                folder.ok_or_else(|| Problem::usage("neither ANDON_HOME nor HOME is set"))?;
            Ok(std::path::absolute(folder)?)
        };
        let (config_dir, state_dir) =
            (folder("XDG_CONFIG_HOME", ".config")?, folder("XDG_STATE_HOME", ".local/state")?);
        for name in ["ledger", "locks", "logs", "repos"] {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(state_dir.join(name));
            made.with_context(|| format!("cannot make andon's folder {}", state_dir.display()))?;
        }
        let store = Store::open(&state_dir.join("ledger/andon.db"))?;
        Ok(Self { env, store, config_dir, state_dir: state_dir.canonicalize()? })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_dir.join("config.yml")
    }

    pub fn operator(&self) -> Result<Operator> {
        let file = self.config_file();
        Ok(yaml::parse(&file.to_string_lossy(), &read_if_there(&file)?)?)
    }

    pub fn grant_file(&self, repository: &str) -> PathBuf {
        self.config_dir.join("grants").join(format!("{repository}.yml"))
    }

    pub fn grant(&self, repository: &str) -> Result<Grant> {
        let file = self.grant_file(repository);
        Ok(yaml::parse(&file.to_string_lossy(), &read_if_there(&file)?)?)
    }

    /// Adds to what a repository is granted.
    pub fn add_grant(&self, repository: &str, more: Grant) -> Result<()> {
        let (file, turn) = (self.grant_file(repository), self.lock_file("grants")?);
        turn.lock()?;
        let before = self.grant(repository)?;
        let mut grant = before.clone();
        grant.extend(more);
        if grant == before {
            return Ok(());
        }
        let text = format!(
            "# What the jobs of one repository may see and reach.\n{}",
            serde_saphyr::to_string(&grant)?
        );
        let draft = file.with_extension("new");
        DirBuilder::new().recursive(true).mode(0o700).create(self.config_dir.join("grants"))?;
        fs::write(&draft, text)?;
        Ok(fs::rename(draft, file)?)
    }

    /// Folders that no job may see.
    pub(crate) fn private_dirs(&self) -> Vec<PathBuf> {
        self.config_dir.canonicalize().into_iter().chain([self.state_dir.clone()]).collect()
    }

    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    /// Holds a folder of layers and jobs for each repository.
    pub(crate) fn repos_dir(&self) -> PathBuf {
        self.state_dir.join("repos")
    }

    pub(crate) fn logs_dir(&self) -> PathBuf {
        self.state_dir.join("logs")
    }

    /// What a ticket's jobs printed, and what happened in between.
    pub fn log_file(&self, ticket: &TicketId) -> PathBuf {
        self.logs_dir().join(format!("{ticket}.log"))
    }

    /// The raw events of a ticket's agent CLIs.
    pub fn transcript_file(&self, ticket: &TicketId) -> PathBuf {
        self.logs_dir().join(format!("{ticket}.jsonl"))
    }

    pub(crate) fn lock_path(&self, name: &str) -> PathBuf {
        self.state_dir.join("locks").join(name)
    }

    pub(crate) fn lock_file(&self, name: &str) -> Result<File> {
        Ok(File::options().create(true).append(true).open(self.lock_path(name))?)
    }

    /// Takes a lock that dies with this process. `None` if `give_up` says so first.
    pub(crate) fn lock(
        &self,
        name: &str,
        give_up: impl Fn(Duration) -> bool,
    ) -> Result<Option<File>> {
        let (lock, started) = (self.lock_file(name)?, Instant::now());
        while lock.try_lock().is_err() {
            if give_up(started.elapsed()) {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(Some(lock))
    }

    /// Whether a live process is working on this ticket.
    pub fn is_running(&self, ticket: &TicketId) -> bool {
        File::open(self.lock_path(ticket.as_str()))
            .is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// Pulls the cord, and says whether every job has ended within a few seconds.
    pub fn stop(&self, reason: &str) -> Result<bool> {
        self.store
            .place_hold(HoldOn::Everything, &Hold { reason: reason.to_owned(), until: None })?;
        Ok(self.lock(ANY_JOB, |waited| waited > Duration::from_secs(5))?.is_some())
    }

    /// Lets go of the cord, and lifts the pause of every provider.
    pub fn resume(&self) -> Result<()> {
        for (provider, _) in self.store.pauses()? {
            self.store.lift_hold(HoldOn::Provider(&provider))?;
        }
        self.store.lift_hold(HoldOn::Everything)
    }
}

/// Every running job shares this lock, so that `stop` can wait for them all.
pub(crate) const ANY_JOB: &str = "any-job";

fn read_if_there(file: &Path) -> Result<Vec<u8>> {
    match fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(|error| {
            Problem::usage(format!("cannot read {}: {error}", file.display())).into()
        }),
    }
}
