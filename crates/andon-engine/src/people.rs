//! What a person can do to a ticket: file it, go on, reject, cancel, look inside.

use std::time::Duration;

use andon_core::config::Pipeline;
use andon_core::decide::Fact;
use andon_core::id::TicketId;
use andon_core::job::{Ending, Job, Task};
use andon_core::line::Kind;
use andon_core::problem::Problem;
use andon_core::text::headline;
use andon_core::ticket::{Request, State, Ticket, checked_text};
use andon_core::usage::Usd;
use andon_core::verdict::{REJECTED, Verdict};
use andon_sandbox::{Recipe, Warmed};
use andon_store::{EventKind, Hold, HoldOn};
use anyhow::Result;
use jiff::Timestamp;

use crate::run::Run;
use crate::watch::Watch;
use crate::{Factory, LineSource, Rules, explain, standing};

/// Long enough for `status` to finish a look at the lock.
const BRIEFLY: Duration = Duration::from_millis(200);

impl Factory {
    /// Files a ticket on the base that `rules` come from, and runs it until a person is needed.
    pub fn run(&self, request: Request, rules: Rules) -> Result<Ticket> {
        rules.pipeline.ready_for_tickets()?;
        let write_set = andon_sensors::write_set(
            &request.write_set,
            &self.repo.snapshot(&rules.tree)?,
            &rules.pipeline,
        )?;
        let request = Request { text: checked_text(&request.text)?, write_set, ..request };
        let (path, name) = (LineSource::line_path(&request.line), &request.line);
        let lines = self.lines_at(&rules.tree);
        if !lines.names()?.contains(name)
            && self.repo.work_dir().is_some_and(|dir| dir.join(&path).exists())
        {
            return Err(Problem::usage(format!("{path} is not committed on `{}`", rules.branch))
                .hint("commit it")
                .into());
        }
        let (_, line_text) = lines.line(name)?;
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
        if let Some(needed) = self.unmet_need(&run.ticket)? {
            return Err(
                Problem::blocked(format!("ticket {id} needs {needed} to be done first")).into()
            );
        }
        run.adopt_foreign_commits()?;
        if text.is_some() {
            run.ticket.ungated = None;
        }
        run.begin(usd_cap)?;
        let said =
            text.as_deref().map(|text| format!(": {}", headline(text, 200))).unwrap_or_default();
        run.note(EventKind::Person, format!("{} said to go on{said}", self.user()));
        self.finish(run, Fact::Iterated(text))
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
        let mut warmed = self.sandbox.warm(&rules.recipe(false), &watch)?;
        if matches!(warmed, Warmed::NoSetup(_)) {
            // That is when a shell is needed most.
            let pipeline = Pipeline { setup: None, ..rules.pipeline.clone() };
            warmed = self.sandbox.warm(
                &Recipe { pipeline: &pipeline, is_private: true, ..rules.recipe(false) },
                &watch,
            )?;
            watch.show(EventKind::Red, "`setup` fails, so this shell is on a plain checkout");
        }
        let warm = explain::usable(warmed, &rules.branch, true)?;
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

    pub(crate) fn take(&self, id: &TicketId) -> Result<Run<'_>> {
        let busy = || {
            Problem::blocked(format!("ticket {id} is running in another process"))
                .hint(format!("watch it with `andon logs -f {id}`"))
        };
        Ok(Run::take(self, id, BRIEFLY)?.ok_or_else(busy)?)
    }

    pub(crate) fn take_open(&self, id: &TicketId) -> Result<Run<'_>> {
        let run = self.take(id)?;
        refuse_closed(&run.ticket)?;
        Ok(run)
    }

    pub(crate) fn finish(&self, mut run: Run<'_>, fact: Fact) -> Result<Ticket> {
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
        // A failure here is no failure of the run. `admin gc` would report it.
        let _ = self.sandbox.sweep().and_then(|()| self.collect_garbage_if_due());
        Ok(ticket)
    }
}

pub(crate) fn refuse_closed(ticket: &Ticket) -> Result<(), Problem> {
    if ticket.state.is_closed() {
        return Err(Problem::usage(format!(
            "ticket {} is closed: {}",
            ticket.id,
            headline(&ticket.run.reason, 200)
        )));
    }
    Ok(())
}
