//! Frees disk. What an open ticket needs is never removed, and no process is ever signalled.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, SystemTime};

use andon_core::id::TicketId;
use andon_core::ticket::State;
use andon_store::Selection;
use anyhow::Result;
use jiff::Timestamp;

use crate::run::Run;
use crate::{Factory, pull_request};

const INTERVAL: Duration = Duration::from_hours(1);
/// Its time tells when garbage was last collected.
const MARK: &str = "collected";

impl Factory {
    /// Keeps the edits of runs that died, then removes idle job folders, old layers, and the logs
    /// and unpublished commits of tickets that closed long ago. `everything` also removes the warm
    /// bases, and does not wait for `keep` to pass.
    pub fn collect_garbage(&self, everything: bool) -> Result<()> {
        self.home.lock_file(&self.mark())?.set_modified(SystemTime::now())?;
        for ticket in
            self.home.store.tickets(&self.name, Selection::In(State::Running))?.iter().flatten()
        {
            // A ticket that cannot be loaded shows as broken, and keeps its folder.
            let _ = Run::take(self, &ticket.id, Duration::ZERO);
        }
        self.sandbox.sweep(!everything)?;
        let keep = if everything { Duration::ZERO } else { self.operator.keep.0 };
        let is_old =
            |closed: Timestamp| Timestamp::now().duration_since(closed).unsigned_abs() >= keep;
        for name in self.repo.refs_under(pull_request::REFS)? {
            let id = TicketId::new(andon_core::paths::file_name(&name));
            if self.home.store.closed_at(&id)?.is_some_and(is_old) {
                self.repo.delete_ref(&name)?;
            }
        }
        self.trim_logs(&is_old)
    }

    /// A failure here is no failure of the run that has just ended. `admin gc` would report it.
    pub(crate) fn collect_garbage_if_due(&self) {
        let last = fs::metadata(self.home.lock_path(&self.mark())).and_then(|mark| mark.modified());
        if !last.is_ok_and(|last| last.elapsed().is_ok_and(|since| since < INTERVAL)) {
            let _ = self.collect_garbage(false);
        }
    }

    fn mark(&self) -> String {
        format!("{MARK}-{}", self.name)
    }

    fn trim_logs(&self, is_old: &dyn Fn(Timestamp) -> bool) -> Result<()> {
        let (mut total, mut closed) = (0, BTreeMap::new());
        for file in fs::read_dir(self.home.logs_dir())?.flatten() {
            let (path, size) = (file.path(), file.metadata().map_or(0, |found| found.len()));
            let id = TicketId::new(path.file_stem().unwrap_or_default().to_string_lossy());
            total += size;
            if let Some(at) = self.home.store.closed_at(&id)? {
                closed.insert((at, path), (id, size));
            }
        }
        for ((at, path), (id, size)) in closed {
            if is_old(at) || total > self.operator.logs_disk.0 {
                andon_sandbox::remove(&path)?;
                andon_sandbox::remove(&self.home.lock_path(id.as_str()))?;
                total -= size;
            }
        }
        Ok(())
    }
}
