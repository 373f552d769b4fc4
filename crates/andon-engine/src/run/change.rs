//! A ticket's change: one commit on one base, and the ways in which edits get into it.

use andon_core::decide::{Feedback, Source};
use andon_core::finding::Finding;
use andon_core::id::{CommitId, TreeId};
use andon_core::line::{COMMIT, Station};
use andon_core::paths::Glob;
use andon_core::problem::Problem;
use andon_core::text::clip;
use andon_core::ticket::Change;
use andon_sensors::Scope;
use andon_store::EventKind;
use anyhow::Result;

use super::Run;
use crate::{Rules, pull_request};

impl Run<'_> {
    /// Commits a tree on a base, under the ticket's own words.
    pub(super) fn commit(&self, base: &CommitId, tree: TreeId) -> Result<Change> {
        let ticket = &self.ticket;
        let title = ticket.title();
        let body = clip(ticket.text.strip_prefix(&title).unwrap_or(&ticket.text).trim(), 4000);
        let trailers = format!("Ticket: {}\nRequested-by: {}\n", ticket.id, ticket.owner);
        let parts: Vec<&str> =
            [&*title, &*body, &*trailers].into_iter().filter(|part| !part.is_empty()).collect();
        let message = andon_core::text::printable(&parts.join("\n\n")).into_owned();
        Ok(Change {
            commit: self.factory.repo.commit(&tree, base, &message)?,
            base: base.clone(),
            tree,
        })
    }

    /// Makes this tree the ticket's change. The base's own tree is no change.
    fn set_change(&mut self, base: &CommitId, tree: TreeId) -> Result<()> {
        let repo = &self.factory.repo;
        if tree == repo.tree_of(base)? {
            self.ticket.change = None;
        } else if self
            .ticket
            .change
            .as_ref()
            .is_none_or(|old| (&old.base, &old.tree) != (base, &tree))
        {
            let change = self.commit(base, tree)?;
            repo.set_own_ref(&pull_request::work_ref(&self.ticket.id), &change.commit)?;
            self.ticket.change = Some(change);
        }
        Ok(())
    }

    /// What these stations may write between them.
    pub(super) fn scope(&self, rules: &Rules, stations: &[Station]) -> Result<Scope> {
        let written = || stations.iter().flat_map(|station| &station.writes);
        let artifacts: Vec<Glob> =
            written().filter_map(|name| self.line.artifact_glob(name, &self.ticket.id)).collect();
        let write_set = match &self.ticket.write_set[..] {
            _ if !written().any(|artifact| artifact == COMMIT) => Some(&[][..]),
            [] => None,
            globs => Some(globs),
        };
        Scope::new(&rules.pipeline.protected, write_set, &artifacts)?
            .following_links(&self.factory.repo, &rules.tree)
    }

    /// Takes a job's work tree into the change, less the edits that this station may not make.
    /// Those come back as findings, so a change never holds one, however its job ended.
    pub(super) fn keep(&mut self, rules: &Rules, tree: &TreeId) -> Result<Vec<Finding>> {
        let (repo, station) = (&self.factory.repo, self.station().clone());
        let mut scope = self.scope(rules, std::slice::from_ref(&station))?;
        let locks = |name: &str| {
            name != station.name
                && self.line.stations.iter().any(|other| other.name == name && other.lock)
        };
        scope.locked = self
            .ticket
            .written_by
            .clone()
            .into_iter()
            .filter(|(_, writer)| locks(writer))
            .collect();

        let start = self.ticket.change.as_ref().map_or(&rules.tree, |change| &change.tree);
        let (mut breaches, mut editor) = (Vec::new(), repo.edit(start)?);
        for file in repo.changed_files(Some(start), tree)? {
            let path = file.name();
            // Rules can tighten while a ticket is open, and then a file must be put back.
            let is_put_back = || {
                Ok::<_, anyhow::Error>(
                    !scope.locked.contains_key(&*path)
                        && repo.entry(&rules.tree, &file.path)? == file.after,
                )
            };
            match scope.judge(&path) {
                Some(breach) if !is_put_back()? => breaches.push(breach),
                _ => {
                    editor.set(&file.path, file.after);
                    self.ticket.written_by.insert(path.into_owned(), station.name.clone());
                }
            }
        }
        if breaches.is_empty() {
            self.set_change(&rules.commit, tree.clone())?;
        } else {
            let refused = self.commit(&rules.commit, tree.clone())?;
            repo.set_own_ref(&pull_request::refused_ref(&self.ticket.id), &refused.commit)?;
            self.set_change(&rules.commit, editor.finish()?)?;
        }
        Ok(breaches)
    }

    /// Keeps the edits of a job that no process saw to its end.
    pub(super) fn salvage(&mut self) -> Result<()> {
        let (factory, owner) = (self.factory, self.ticket.id.clone());
        if self.ticket.ungated.is_none()
            && self.line.writes_tree(self.station())
            && let Some((base, tree)) = factory.sandbox.salvage(owner.as_str())?
        {
            self.keep(&factory.rules_at(&self.ticket.target, base)?, &tree)?;
            self.note(EventKind::Step, "kept the edits of the job that was cut off");
            self.record(self.ticket.state)?;
        }
        factory.sandbox.release(owner.as_str())
    }

    /// Moves the change onto the pinned tip. Conflicts stay in the files, for the agent.
    pub(super) fn rebase(&mut self) -> Result<()> {
        let rules = self.rules()?;
        let Some(change) = self.ticket.change.as_ref().filter(|change| change.base != rules.commit)
        else {
            return Ok(());
        };
        let merged = self.factory.repo.replay(change, &rules.commit)?;
        if let Some(files) = merged.conflicts {
            let text = format!(
                "`{}` has moved on, and the change conflicts with it in: {}\nResolve each conflict so that both sides' purpose holds, and remove the markers.",
                rules.branch,
                files.join(", "),
            );
            self.ticket.place.feedback.push(Feedback { from: Source::Gates, text });
        }
        self.set_change(&rules.commit, merged.tree)?;
        self.note(EventKind::Step, format!("moved the change onto {}", rules.commit.short()));
        // A job that is cut off is salvaged against this change, so it must be on record.
        self.record(self.ticket.state)
    }

    /// Takes commits that a person put on the pull request's branch into the change.
    pub fn adopt_foreign_commits(&mut self) -> Result<()> {
        let repo = &self.factory.repo;
        let Some(theirs) = pull_request::foreign_commit(repo, &self.ticket)? else { return Ok(()) };
        let is_current = self.ticket.change.as_ref().map(|change| &change.commit)
            == self.ticket.published.as_ref();
        let base = repo.merge_base(&theirs, &self.factory.tip(&self.ticket.target)?)?;
        let Some(base) = base.filter(|_| is_current) else {
            let branch = self.ticket.branch();
            return Err(Problem::blocked(format!(
                "`{branch}` and the ticket's own work have both moved"
            ))
            .hint(format!(
                "keep your commits under another name: `git branch -m {branch} mine-{}`",
                self.ticket.id
            ))
            .into());
        };
        let (rules, tree) =
            (self.factory.rules_at(&self.ticket.target, base.clone())?, repo.tree_of(&theirs)?);
        let scope = self.scope(&rules, &self.line.stations)?;
        if let Some(breach) = repo
            .changed_files(Some(&rules.tree), &tree)?
            .iter()
            .find_map(|file| scope.judge(&file.name()))
        {
            let (branch, path) = (self.ticket.branch(), breach.path.unwrap_or_default());
            return Err(Problem::blocked(format!(
                "your commits on `{branch}` change {path}, which this ticket may not"
            ))
            .hint(format!(
                "take that edit off the branch, and commit it to `{}` yourself",
                rules.branch
            ))
            .into());
        }
        self.set_change(&base, tree)?;
        self.note(
            EventKind::Person,
            format!("took over {} from `{}`", theirs.short(), self.ticket.branch()),
        );
        (self.ticket.published, self.ticket.ungated) = (Some(theirs), None);
        // Whoever has read or signed the change since it was written must see it again.
        let passed = &self.line.stations[..=self.ticket.place.station];
        if let Some(writer) = passed.iter().rposition(|station| self.line.writes_tree(station)) {
            self.ticket.place.station = self.ticket.place.station.min(writer + 1);
        }
        Ok(())
    }
}
