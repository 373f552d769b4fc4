//! Frees disk. What an open ticket needs is never removed, and no process is ever signalled.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, SystemTime};

use andon_core::config::Operator;
use andon_core::id::TicketId;
use andon_core::paths::file_name;
use andon_core::ticket::State;
use andon_store::Selection;
use anyhow::Result;
use jiff::Timestamp;

use crate::run::Run;
use crate::{Factory, Home, pull_request};

const INTERVAL: Duration = Duration::from_hours(1);
/// Its time tells when garbage was last collected.
const MARK: &str = "collected";

impl Factory {
    /// Keeps the edits of this repository's runs that died, removes the unpublished commits of
    /// its tickets that closed long ago, and then tidies the whole home.
    pub fn collect_garbage(&self, everything: bool) -> Result<()> {
        self.home.lock_file(&self.mark())?.set_modified(SystemTime::now())?;
        for ticket in
            self.home.store.tickets(&self.name, Selection::In(State::Running))?.iter().flatten()
        {
            // A ticket that cannot be loaded shows as broken, and keeps its folder.
            let _ = Run::take(self, &ticket.id, Duration::ZERO);
        }
        for name in self.repo.refs_under(pull_request::REFS)? {
            let closed = self.home.store.closed_at(&TicketId::new(file_name(&name)))?;
            if closed.is_some_and(|closed| everything || is_old(closed, &self.operator)) {
                self.repo.delete_ref(&name)?;
            }
        }
        self.home.collect_garbage(everything)
    }

    pub(crate) fn collect_garbage_if_due(&self) -> Result<()> {
        let last = fs::metadata(self.home.lock_path(&self.mark())).and_then(|mark| mark.modified());
        if last.is_ok_and(|last| last.elapsed().is_ok_and(|since| since < INTERVAL)) {
            return Ok(());
        }
        self.collect_garbage(false)
    }

    fn mark(&self) -> String {
        format!("{MARK}-{}", self.name)
    }
}

fn is_old(closed: Timestamp, operator: &Operator) -> bool {
    Timestamp::now().duration_since(closed).unsigned_abs() >= operator.keep.0
}

impl Home {
    /// Removes the idle job folders and old layers of every repository, and old logs.
    /// `everything` also removes the warm bases, and does not wait for `keep` to pass.
    pub fn collect_garbage(&self, everything: bool) -> Result<()> {
        for repository in fs::read_dir(self.repos_dir())? {
            andon_sandbox::sweep(&repository?.path(), !everything)?;
        }
        let operator = self.operator()?;
        self.trim_logs(&operator, &|closed| everything || is_old(closed, &operator))
    }

    fn trim_logs(&self, operator: &Operator, is_old: &dyn Fn(Timestamp) -> bool) -> Result<()> {
        let (mut total, mut closed) = (0, BTreeMap::new());
        for file in fs::read_dir(self.logs_dir())?.flatten() {
            let (path, size) = (file.path(), file.metadata().map_or(0, |found| found.len()));
            let id = TicketId::new(path.file_stem().unwrap_or_default().to_string_lossy());
            total += size;
            if let Some(at) = self.store.closed_at(&id)? {
                closed.insert((at, path), (id, size));
            }
        }
        for ((at, path), (id, size)) in closed {
            if is_old(at) || total > operator.logs_disk.0 {
                andon_sandbox::remove(&path)?;
                andon_sandbox::remove(&self.lock_path(id.as_str()))?;
                total -= size;
            }
        }
        Ok(())
    }
}
