//! A person's yes: go-aheads, sign-offs and waivers, each bound to what was shown.

use std::time::Duration;

use andon_core::decide::Fact;
use andon_core::finding::Finding;
use andon_core::id::TicketId;
use andon_core::line::Kind;
use andon_core::paths::PathSet;
use andon_core::problem::Problem;
use andon_core::ticket::{SignOff, State, Ticket, Waiver, checked_text};
use andon_core::verdict::Verdict;
use andon_store::{EventKind, Selection};
use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::people::refuse_closed;
use crate::run::Run;
use crate::{Factory, pull_request, standing};

#[derive(Clone, Copy, Default)]
pub struct Approval<'a> {
    /// The start of the commit that the person has read.
    pub commit: Option<&'a str>,
    /// Their reason for waiving every open finding.
    pub waive: Option<&'a str>,
}

impl Factory {
    /// Signs what the ticket waits with, or gives it its go-ahead, then works the merge queue.
    pub fn approve(&self, id: &TicketId, approval: Approval<'_>) -> Result<Ticket> {
        let mut run = self.take(id)?;
        let ticket = &run.ticket;
        let commit =
            ticket.change.as_ref().or(ticket.merged.as_ref()).map(|change| change.commit.as_str());
        if let Some(read) =
            approval.commit.filter(|start| !commit.is_some_and(|commit| commit.starts_with(start)))
        {
            return Err(Problem::usage(format!("ticket {id} no longer stands at {read}"))
                .hint(format!("read it again: `andon review {id}`"))
                .into());
        }
        let fact = match ticket.state {
            State::Done => return Ok(run.ticket),
            State::Queued => Fact::Iterated(None),
            _ => self.answer(&mut run, approval.waive)?,
        };
        run.begin(None)?;
        if fact != Fact::Expired {
            self.work_queue_before(&run.ticket)?;
        }
        self.finish(run, fact)
    }

    /// Accepts the findings of an open pull request whose ids start with these.
    pub fn waive(&self, id: &TicketId, findings: &[String], reason: &str) -> Result<Ticket> {
        let mut run = self.take_open(id)?;
        self.refuse_unless_waiting(&run)?;
        let open: Vec<&Finding> = run.ticket.open_findings().collect();
        let mut chosen = Vec::new();
        for start in findings {
            let matching: Vec<&&Finding> =
                open.iter().filter(|finding| finding.id.starts_with(start)).collect();
            let [finding] = matching[..] else {
                return Err(Problem::usage(format!(
                    "`{start}` does not name one open finding of ticket {id}"
                ))
                .hint(format!("`andon review {id}` lists them"))
                .into());
            };
            chosen.push((*finding).clone());
        }
        self.add_waivers(&mut run, chosen, reason)?;
        run.record_waivers()?;
        Ok(run.ticket)
    }

    fn add_waivers(&self, run: &mut Run<'_>, findings: Vec<Finding>, reason: &str) -> Result<()> {
        let reason =
            checked_text(reason).map_err(|problem| problem.hint("a waiver needs a reason"))?;
        for finding in findings {
            let signer = self.user();
            run.note(EventKind::Person, format!("{signer} waived {finding}"));
            run.ticket.waivers.push(Waiver {
                finding,
                reason: reason.clone(),
                signer,
                at: Timestamp::now(),
            });
        }
        Ok(())
    }

    fn refuse_unless_waiting(&self, run: &Run<'_>) -> Result<()> {
        let ticket = &run.ticket;
        refuse_closed(ticket)?;
        if ticket.state != State::Waiting || matches!(run.station().kind, Kind::Split { .. }) {
            let standing = self.standing(ticket)?;
            let problem = Problem::usage(format!(
                "ticket {} does not wait for a person: {}",
                ticket.id, standing.waits_for
            ));
            return Err(Problem {
                hint: standing.next.map(|next| format!("go on with `{next}`")),
                ..problem
            }
            .into());
        }
        Ok(())
    }

    /// A person's yes, as a fact. At a `sign` station it is bound to the content first.
    fn answer(&self, run: &mut Run<'_>, waive: Option<&str>) -> Result<Fact> {
        self.refuse_unless_waiting(run)?;
        let (station, signer) = (run.station().clone(), self.user());
        if standing::has_expired(&run.ticket, &station) {
            return Ok(Fact::Expired);
        }
        let pass = Fact::Reported { verdict: Verdict::pass(), red: None };
        let Kind::Sign { artifact } = &station.kind else {
            run.note(
                EventKind::Person,
                format!("{signer} gave the go-ahead at `{}`", station.name),
            );
            return Ok(pass);
        };
        let (base, content) = if run.line.in_tree(artifact) {
            let change = self.signable_change(run, artifact, waive)?;
            (change.base, change.tree.to_string())
        } else {
            let file =
                run.ticket.artifacts.get(artifact).context("the artifact to sign is gone")?;
            (self.tip(&run.ticket.target)?, file.to_string())
        };
        let ticket = &mut run.ticket;
        ticket.signed.extend(
            ticket.artifacts.get_key_value(artifact).map(|(name, id)| (name.clone(), id.clone())),
        );
        let ticket = ticket.id.clone();
        run.note(EventKind::Person, format!("{signer} signed `{artifact}`"));
        run.sign(SignOff {
            ticket,
            station: station.name,
            base,
            content,
            signer,
            at: Timestamp::now(),
        });
        Ok(pass)
    }

    /// The change as it was published, with every finding waived. A named part of it is also
    /// kept as a file artifact, which is how the ticket's children read it.
    fn signable_change(
        &self,
        run: &mut Run<'_>,
        artifact: &str,
        waive: Option<&str>,
    ) -> Result<andon_core::ticket::Change> {
        let (ticket, id) = (&run.ticket, run.ticket.id.clone());
        if pull_request::foreign_commit(&self.repo, ticket)?.is_some() {
            return Err(pull_request::moved_by_hand(ticket).into());
        }
        let change = ticket.change.clone().context("the change to sign is gone")?;
        let open: Vec<Finding> = ticket.open_findings().cloned().collect();
        match waive {
            Some(reason) => self.add_waivers(run, open, reason)?,
            None if open.is_empty() => {}
            None => {
                let listed = open
                    .iter()
                    .fold(String::new(), |text, finding| text + "\n  " + &finding.to_string());
                return Err(Problem::manual(format!(
                    "ticket {id} cannot merge until a person waives:{listed}"
                ))
                .hint(format!(
                    "read them with `andon review {id}`, then `andon approve {id} --waive \"why\"`"
                ))
                .into());
            }
        }
        if let Some(glob) = run.line.artifact_glob(artifact, &id) {
            let (part, mut text) = (PathSet::allowing(&[glob])?, Vec::new());
            for file in
                self.repo.changed_files(Some(&self.repo.tree_of(&change.base)?), &change.tree)?
            {
                if part.contains(&file.name()) {
                    text.extend(self.repo.read(&change.tree, &file.path)?.unwrap_or_default());
                }
            }
            run.ticket.artifacts.insert(artifact.to_owned(), self.home.store.put_artifact(&text)?);
        }
        Ok(change)
    }

    /// Gives approvals that were left in the queue their turn first.
    fn work_queue_before(&self, ticket: &Ticket) -> Result<()> {
        let queued = self.home.store.tickets(&self.name, Selection::In(State::Queued))?;
        for earlier in queued.iter().flatten().take_while(|queued| queued.id != ticket.id) {
            // One that another process has, or that cannot be loaded, is no reason to wait.
            if earlier.target == ticket.target
                && let Ok(Some(mut run)) = Run::take(self, &earlier.id, Duration::ZERO)
                && run.ticket.state == State::Queued
            {
                run.begin(None)?;
                self.finish(run, Fact::Iterated(None))?;
            }
        }
        Ok(())
    }
}
