//! What a person can do to a ticket: file it, go on, approve, reject, cancel, look inside.

use std::time::Duration;

use andon_core::decide::Fact;
use andon_core::id::TicketId;
use andon_core::job::{Ending, Job, Task};
use andon_core::line::Kind;
use andon_core::problem::Problem;
use andon_core::text::headline;
use andon_core::ticket::{Request, SignOff, State, Ticket, checked_text};
use andon_core::usage::Usd;
use andon_core::verdict::{REJECTED, Verdict};
use andon_store::{EventKind, Hold, HoldOn, Selection};
use anyhow::Result;
use jiff::Timestamp;

use crate::run::Run;
use crate::watch::Watch;
use crate::{Factory, Rules, explain, pull_request, standing};

/// Long enough for `status` to finish a look at the lock.
const BRIEFLY: Duration = Duration::from_millis(200);

impl Factory {
    /// Files a ticket on the base that `rules` come from, and runs it until a person is needed.
    pub fn run(&self, request: Request, rules: Rules) -> Result<Ticket> {
        rules.pipeline.ready_for_tickets()?;
        let request = Request { text: checked_text(&request.text)?, ..request };
        let (_, line_text) = self.lines_at(&rules.tree).line(&request.line)?;
        let ticket = Ticket::new(self.new_id()?, request, line_text, Timestamp::now());
        let filed = format!(
            "filed on the line `{}`, from `{}` at {}",
            ticket.line,
            ticket.target,
            rules.commit.short()
        );
        let mut run = Run::file(self, ticket, rules)?;
        run.begin(None)?;
        run.note(EventKind::Person, filed);
        self.finish(run, Fact::Filed)
    }

    /// Goes on with a ticket, with an answer, feedback or a higher cap if one is given.
    pub fn iterate(
        &self,
        id: &TicketId,
        text: Option<&str>,
        usd_cap: Option<Usd>,
    ) -> Result<Ticket> {
        let text = text.map(checked_text).transpose()?;
        let mut run = self.take_open(id)?;
        self.rules(&run.ticket.target)?;
        for needed in &run.ticket.needs {
            if self.ticket(needed)?.state != State::Done {
                return Err(Problem::blocked(format!(
                    "ticket {id} needs {needed} to be done first"
                ))
                .into());
            }
        }
        let signed = run.ticket.change.clone();
        run.adopt_foreign_commits()?;
        if run.ticket.change != signed || text.is_some() {
            run.ticket.ungated = None;
        }
        if run.ticket.change != signed && matches!(run.station().kind, Kind::Merge { .. }) {
            let before = &run.line.stations[..run.ticket.place.station];
            run.ticket.place.station = before
                .iter()
                .rposition(|station| matches!(station.kind, Kind::Sign { .. }))
                .unwrap_or(0);
        }
        run.begin(usd_cap)?;
        let said =
            text.as_deref().map(|text| format!(": {}", headline(text, 200))).unwrap_or_default();
        run.note(EventKind::Person, format!("{} said to go on{said}", self.user()));
        self.finish(run, Fact::Iterated(text))
    }

    /// Signs what the ticket waits with, or gives it its go-ahead, then works the merge queue.
    /// `reviewed` is the start of the commit that the person has read.
    pub fn approve(&self, id: &TicketId, reviewed: Option<&str>) -> Result<Ticket> {
        let mut run = self.take(id)?;
        let ticket = &run.ticket;
        let commit =
            ticket.change.as_ref().or(ticket.merged.as_ref()).map(|change| change.commit.as_str());
        if let Some(reviewed) =
            reviewed.filter(|start| !commit.is_some_and(|commit| commit.starts_with(start)))
        {
            return Err(Problem::usage(format!("ticket {id} no longer stands at {reviewed}"))
                .hint(format!("read it again: `andon review {id}`"))
                .into());
        }
        let fact = match ticket.state {
            State::Done => return Ok(run.ticket),
            State::Queued => Fact::Iterated(None),
            _ => self.answer(&mut run, Verdict::pass())?,
        };
        run.begin(None)?;
        if fact != Fact::Expired {
            self.work_queue_before(&run.ticket)?;
        }
        self.finish(run, fact)
    }

    /// Refuses what the ticket waits with. That drops it, unless its line has a route for it.
    pub fn reject(&self, id: &TicketId, reason: Option<&str>) -> Result<Ticket> {
        let mut run = self.take_open(id)?;
        let said = reason
            .map(checked_text)
            .transpose()?
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        let reason = format!("rejected by {}{said}", self.user());
        if run.ticket.state != State::Waiting || matches!(run.station().kind, Kind::Split { .. }) {
            run.cancel(reason)?;
            return self.after(run);
        }
        run.begin(None)?;
        run.note(EventKind::Person, headline(&reason, 300));
        self.finish(run, Fact::Reported { verdict: Verdict::new(REJECTED, reason), red: None })
    }

    /// Ends a ticket's job if one is running, and closes it. Its edits stay as a commit.
    pub fn cancel(&self, id: &TicketId) -> Result<()> {
        let store = &self.home.store;
        if store.ticket(id)?.is_some_and(|ticket| {
            !ticket.is_ok_and(|ticket| standing::station_of(&ticket).is_some())
        }) {
            return store.drop_broken(id);
        }
        refuse_closed(&self.ticket(id)?)?;
        let reason = format!("cancelled by {}", self.user());
        store.place_hold(HoldOn::Ticket(id), &Hold { reason: reason.clone(), until: None })?;
        let Some(mut run) = Run::take(self, id, Duration::from_secs(30))? else {
            return Err(Problem::blocked(format!(
                "ticket {id} is told to stop, and has not stopped yet"
            ))
            .into());
        };
        if run.ticket.state.is_closed() {
            return store.lift_hold(HoldOn::Ticket(id));
        }
        run.cancel(reason)?;
        self.after(run).map(drop)
    }

    /// Gives this terminal a shell in a sandbox with the ticket's change. Returns its exit code.
    pub fn shell(&self, id: &TicketId, on_ready: impl FnOnce()) -> Result<i32> {
        if self.ticket(id)?.state == State::Running {
            Run::take(self, id, Duration::ZERO)?;
        }
        let ticket = self.ticket(id)?;
        let change = ticket.change.as_ref().or(ticket.merged.as_ref());
        let base =
            change.map_or_else(|| self.tip(&ticket.target), |change| Ok(change.base.clone()))?;
        let (rules, watch) =
            (self.rules_at(&ticket.target, base)?, Watch::new(self, id, ticket.run.number)?);
        self.refuse_if_stopped()?;
        let warm =
            explain::usable(self.sandbox.warm(&rules.recipe(false), &watch)?, &rules.branch, true)?;
        let owner = format!("{id}-{:04x}", fastrand::u16(..));
        let mut job =
            Job::on_base(&owner, &rules.commit, Task::Script(String::new()), rules.limits);
        job.commit = change.map_or(job.commit, |change| change.commit.clone());
        on_ready();
        match warm.shell(&job, &watch)? {
            Ending::Exited(code) => Ok(code),
            ending => Err(Problem::blocked(format!("the shell {ending}")).into()),
        }
    }

    pub(crate) fn refuse_if_stopped(&self) -> Result<()> {
        match self.home.store.hold(HoldOn::Everything)? {
            Some(hold) => Err(crate::run::cord_is_pulled(&hold.reason).into()),
            None => Ok(()),
        }
    }

    fn take(&self, id: &TicketId) -> Result<Run<'_>> {
        let busy = || {
            Problem::blocked(format!("ticket {id} is running in another process"))
                .hint(format!("watch it with `andon logs -f {id}`"))
        };
        Ok(Run::take(self, id, BRIEFLY)?.ok_or_else(busy)?)
    }

    fn take_open(&self, id: &TicketId) -> Result<Run<'_>> {
        let run = self.take(id)?;
        refuse_closed(&run.ticket)?;
        Ok(run)
    }

    /// A person's yes, as a fact. At a `sign` station it is bound to the content first.
    fn answer(&self, run: &mut Run<'_>, verdict: Verdict) -> Result<Fact> {
        refuse_closed(&run.ticket)?;
        let (ticket, station, signer) = (&run.ticket, run.station(), self.user());
        let (id, name) = (ticket.id.clone(), station.name.clone());
        if ticket.state != State::Waiting || matches!(station.kind, Kind::Split { .. }) {
            return Err(Problem::usage(format!(
                "ticket {id} has nothing to approve: {}",
                self.standing(ticket)?.waits_for
            ))
            .hint(format!("go on with `andon iterate {id}`"))
            .into());
        }
        if standing::has_expired(ticket, station) {
            return Ok(Fact::Expired);
        }
        let Kind::Sign { artifact } = &station.kind else {
            run.note(EventKind::Person, format!("{signer} gave the go-ahead at `{name}`"));
            return Ok(Fact::Reported { verdict, red: None });
        };
        if pull_request::foreign_commit(&self.repo, ticket)?.is_some() {
            return Err(pull_request::moved_by_hand(ticket).into());
        }
        let (base, content) = match (&ticket.change, ticket.artifacts.get(artifact)) {
            (Some(change), _) if run.line.in_tree(artifact) => {
                (change.base.clone(), change.tree.to_string())
            }
            (_, Some(file)) => (self.tip(&ticket.target)?, file.to_string()),
            _ => anyhow::bail!("ticket {id} waits at `{name}` with no `{artifact}`"),
        };
        run.note(EventKind::Person, format!("{signer} signed `{artifact}`"));
        run.sign(SignOff {
            ticket: id,
            station: name,
            base,
            content,
            signer,
            at: Timestamp::now(),
        });
        Ok(Fact::Reported { verdict, red: None })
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

    fn finish(&self, mut run: Run<'_>, fact: Fact) -> Result<Ticket> {
        run.drive(fact)?;
        self.after(run)
    }

    /// Lets go of a ticket, and wakes its parent if it has closed.
    fn after(&self, run: Run<'_>) -> Result<Ticket> {
        let ticket = run.ticket.clone();
        drop(run);
        if let Some(parent) = ticket.parent.as_ref().filter(|_| ticket.state.is_closed())
            && let Some(mut parent) = Run::take(self, parent, Duration::from_secs(5))?
            && parent.ticket.state == State::Waiting
            && parent.ticket.children.contains(&ticket.id)
        {
            parent.begin(None)?;
            self.finish(parent, Fact::Iterated(None))?;
        }
        self.collect_garbage_if_due();
        Ok(ticket)
    }
}

fn refuse_closed(ticket: &Ticket) -> Result<(), Problem> {
    if ticket.state.is_closed() {
        return Err(Problem::usage(format!(
            "ticket {} is closed: {}",
            ticket.id,
            headline(&ticket.run.reason, 200)
        )));
    }
    Ok(())
}
