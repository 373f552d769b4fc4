//! The merge queue, one ticket at a time: a signed change lands only as a tree that was tested
//! on the target's tip, under that tip's rules.

use andon_core::decide::{Fact, Failure};
use andon_core::id::short_digest;
use andon_core::problem::Problem;
use andon_core::ticket::{Change, State};
use andon_core::verdict::Verdict;
use andon_git::Landing;
use andon_store::EventKind;
use anyhow::{Context, Result};

use super::Run;
use super::excuses::Defence;
use crate::{Rules, pull_request};

/// How often the target may move during testing before the ticket is left for later.
const MOST_ROUNDS: u32 = 5;

impl Run<'_> {
    pub(super) fn merge(&mut self) -> Result<Fact> {
        let (factory, target) = (self.factory, self.ticket.target.clone());
        let queue = format!("queue-{}", short_digest([&factory.name, &target]));
        let _turn =
            factory.home.lock(&queue, |_| self.watch.stop().is_some())?.context("stopped")?;
        let signed = self.signed_change()?;
        for _ in 0..MOST_ROUNDS {
            self.pinned = None;
            let rules = self.rules()?;
            // After a crash, or a person's own merge, the work may be on the target already.
            for landed in self.ticket.landing.clone().into_iter().chain([signed.clone()]) {
                if factory.repo.is_ancestor(&landed.commit, &rules.commit)? {
                    return Ok(self.landed(landed));
                }
            }
            if pull_request::foreign_commit(&factory.repo, &self.ticket)?.is_some() {
                return Err(pull_request::moved_by_hand(&self.ticket).into());
            }
            rules.pipeline.ready_for_tickets()?;
            let candidate = match self.candidate(&signed, &rules)? {
                Ok(same) if same.tree == rules.tree => {
                    return Ok(self.landed(Change { commit: rules.commit.clone(), ..same }));
                }
                Ok(candidate) => self.clear(&rules, candidate, Defence::WaiversOnly)?,
                Err(conflict) => Err(conflict),
            };
            let change = match candidate {
                Ok(cleared) => cleared.change().clone(),
                Err(failure) => return Ok(Fact::SentBack(failure)),
            };
            // The intent first: after a crash, this commit tells whether the merge happened.
            self.ticket.landing = Some(change.clone());
            self.record(State::Queued)?;
            self.refuse_if_stopped()?;
            match factory.repo.fast_forward(&target, &change.base, &change.commit)? {
                Landing::Landed => return Ok(self.landed(change)),
                Landing::Overtaken => {}
                Landing::Refused(reason) => {
                    return Err(Problem::blocked(format!("approved, and still queued: {reason}"))
                        .hint("commit, stash or move what is in the way, then approve again")
                        .into());
                }
            }
        }
        Err(Problem::blocked(format!(
            "approved, and still queued: `{target}` moved {MOST_ROUNDS} times while it was tested"
        ))
        .into())
    }

    /// The loader has ruled out a line that merges unsigned work. This holds even if it erred.
    fn signed_change(&self) -> Result<Change> {
        let sign_offs = self.factory.home.store.sign_offs(&self.ticket.id)?;
        let is_signed = |change: &Change| {
            sign_offs
                .iter()
                .any(|signed| signed.base == change.base && signed.content == change.tree.as_str())
        };
        let unsigned = || Problem::blocked("nobody has signed this change as it stands");
        Ok(self.ticket.change.clone().filter(is_signed).ok_or_else(unsigned)?)
    }

    /// The signed change on top of the tip. A signature carries over only a merge without conflicts.
    fn candidate(&mut self, signed: &Change, rules: &Rules) -> Result<Result<Change, Failure>> {
        if signed.base == rules.commit {
            return Ok(Ok(signed.clone()));
        }
        let merged = self.factory.repo.replay(signed, &rules.commit)?;
        let Some(files) = merged.conflicts else {
            return self.commit(&rules.commit, merged.tree).map(Ok);
        };
        let summary =
            format!("the change conflicts with `{}` in {}", rules.branch, files.join(", "));
        self.note(EventKind::Red, summary.clone());
        Ok(Err(Failure::plain(summary)))
    }

    fn landed(&mut self, change: Change) -> Fact {
        self.note(EventKind::Step, format!("`{}` now holds the change", self.ticket.target));
        self.close_pull_request();
        self.ticket.written_by.clear();
        (self.ticket.merged, self.ticket.change, self.ticket.landing) = (Some(change), None, None);
        self.pinned = None;
        Fact::Reported { verdict: Verdict::pass(), red: None }
    }
}
