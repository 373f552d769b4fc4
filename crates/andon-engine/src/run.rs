//! One run of one ticket: decide, record, act, until a person is needed.

mod change;
mod excuses;
mod gates;
mod job;
mod merge;
mod outputs;
mod pauses;
mod split;
mod station;

use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use andon_core::decide::{Fact, Place, Step, decide};
use andon_core::id::{CommitId, TicketId};
use andon_core::line::{Kind, Line, Station};
use andon_core::problem::Problem;
use andon_core::text::count;
use andon_core::ticket::{self, SignOff, State, Ticket};
use andon_core::usage::Usd;
use andon_core::verdict::Outcome;
use andon_sandbox::Warm;
use andon_store::{Entry, EventKind, HoldOn};
use anyhow::Result;
use jiff::Timestamp;

pub(crate) use gates::Cleared;

use crate::watch::{Stop, Watch};
use crate::{Factory, Rules, explain, pull_request};

/// What a station's work came to.
enum Progress {
    Happened(Fact),
    /// A person or the children are needed. The text says what for.
    Waits(Outcome, String),
}

/// A ticket that this process holds the lock of.
pub(crate) struct Run<'f> {
    factory: &'f Factory,
    pub ticket: Ticket,
    pub line: Line,
    watch: Watch,
    /// The target's tip as this run first saw it. It moves only at a merge.
    pinned: Option<Rc<Rules>>,
    /// The base that jobs last ran on, and whether its checks have run.
    warm: Option<(Rc<Warm<'f>>, bool)>,
    unrecorded: Unrecorded,
    _lock: File,
}

/// What goes into the ledger with the ticket's next state, and what follows from that.
#[derive(Default)]
struct Unrecorded {
    events: Vec<(EventKind, String)>,
    sign_off: Option<SignOff>,
    children: Vec<Ticket>,
    /// The commit of a pull request that has ended.
    closed: Option<CommitId>,
}

impl<'f> Run<'f> {
    /// Takes over a ticket that is in the ledger. `None` if another process has it for longer
    /// than `patience`.
    pub fn take(factory: &'f Factory, id: &TicketId, patience: Duration) -> Result<Option<Self>> {
        let Some(lock) = factory.home.lock(id.as_str(), |waited| waited >= patience)? else {
            return Ok(None);
        };
        let mut run = Self::with(factory, factory.ticket(id)?, lock)?;
        if run.ticket.state == State::Running {
            run.recover()?;
        }
        Ok(Some(run))
    }

    /// Starts on a ticket that is not in the ledger yet.
    pub fn file(factory: &'f Factory, ticket: Ticket, rules: Rules) -> Result<Self> {
        let lock = factory.home.lock_file(ticket.id.as_str())?;
        lock.lock()?;
        Ok(Self { pinned: Some(Rc::new(rules)), ..Self::with(factory, ticket, lock)? })
    }

    fn with(factory: &'f Factory, ticket: Ticket, lock: File) -> Result<Self> {
        let (line, watch) =
            (ticket.load_line()?, Watch::new(factory, &ticket.id, ticket.run.number)?);
        anyhow::ensure!(
            ticket.place.station < line.stations.len(),
            "ticket {} stands outside its line",
            ticket.id
        );
        let unrecorded = Unrecorded::default();
        Ok(Self { factory, ticket, line, watch, pinned: None, warm: None, unrecorded, _lock: lock })
    }

    /// Mends a ticket whose process died: its edits are kept, and it waits for `iterate`.
    fn recover(&mut self) -> Result<()> {
        self.factory.home.store.abandon_calls(&self.ticket.id)?;
        self.salvage()?;
        self.end(State::Halted, Outcome::Blocked, "its process died".to_owned())
    }

    /// Counts a new run, with a new budget.
    pub fn begin(&mut self, usd_cap: Option<Usd>) -> Result<()> {
        self.ticket.run =
            ticket::Run { number: self.ticket.run.number + 1, usd_cap, ..ticket::Run::default() };
        self.watch = Watch::new(self.factory, &self.ticket.id, self.ticket.run.number)?;
        Ok(())
    }

    pub fn station(&self) -> &Station {
        &self.line.stations[self.ticket.place.station]
    }

    pub fn note(&mut self, kind: EventKind, text: impl Into<String>) {
        self.unrecorded.events.push((kind, text.into()));
    }

    pub fn sign(&mut self, sign_off: SignOff) {
        self.unrecorded.sign_off = Some(sign_off);
    }

    /// Records waivers, which move the ticket nowhere.
    pub fn record_waivers(&mut self) -> Result<()> {
        if self.ticket.published.is_some() {
            self.ticket.run.reason = self.pull_request_waits().1;
        }
        self.record(State::Waiting)
    }

    /// Goes on from a fact until the run ends.
    pub fn drive(&mut self, mut fact: Fact) -> Result<()> {
        loop {
            // Rules that cannot be read stop the next station. They must not stop a ticket closing.
            let attempts = self.rules().map_or(1, |rules| rules.limits.attempts.get());
            let (place, step) = decide(&self.line, attempts, &self.ticket.place, &fact);
            self.ticket.place = place;
            let at_merge = matches!(self.station().kind, Kind::Merge { .. });
            let progress = match step {
                Step::Stay => return Ok(()),
                Step::Done => return self.close(State::Done, Outcome::Success, self.done_reason()),
                Step::Drop { reason } => {
                    return self.close(State::Dropped, Outcome::Manual, reason);
                }
                Step::End { outcome, reason } => {
                    let stays_queued = at_merge && matches!(fact, Fact::Halted { .. });
                    return self.end(
                        if stays_queued { State::Queued } else { State::Halted },
                        outcome,
                        reason,
                    );
                }
                Step::ChangeLine(name) => self.change_line(&name),
                Step::Work => {
                    self.record(if at_merge { State::Queued } else { State::Running })?;
                    self.work()
                }
            };
            fact = match (progress, self.watch.stop().cloned()) {
                (Ok(Progress::Happened(fact)), _) => fact,
                (Ok(Progress::Waits(outcome, reason)), _) => {
                    return self.end(State::Waiting, outcome, reason);
                }
                (Err(_), Some(Stop::Cancelled(reason))) => return self.cancel(reason),
                (Err(_), Some(Stop::Interrupted)) => {
                    halted(Outcome::Manual, "interrupted".to_owned())
                }
                (Err(_), Some(Stop::Cord(reason))) => {
                    halted(Outcome::Blocked, cord_is_pulled(&reason).to_string())
                }
                (Err(error), None) => halted(Outcome::Blocked, format!("{error:#}")),
            };
        }
    }

    fn work(&mut self) -> Result<Progress> {
        self.refuse_if_stopped()?;
        match self.station().kind.clone() {
            Kind::Agent { .. } | Kind::Command { .. } => self.attempt().map(Progress::Happened),
            Kind::Merge { .. } => self.merge().map(Progress::Happened),
            Kind::Split { line } => self.split(&line),
            Kind::Ask { who } => Ok(Progress::Waits(
                Outcome::Success,
                format!("waits for a go-ahead from {}", who.join(" or ")),
            )),
            Kind::Sign { artifact } if self.line.in_tree(&artifact) => self.open_pull_request(),
            Kind::Sign { artifact } => {
                self.artifact(&artifact)?;
                Ok(Progress::Waits(Outcome::Success, format!("`{artifact}` waits for a sign-off")))
            }
        }
    }

    fn open_pull_request(&mut self) -> Result<Progress> {
        let Some(change) = self.ticket.change.clone() else {
            return Ok(Progress::Happened(halted(
                Outcome::Flawed,
                "there is no change to sign".to_owned(),
            )));
        };
        match self.clear_for_signing(change)? {
            Err(failure) => Ok(Progress::Happened(Fact::SentBack(failure))),
            Ok(cleared) => {
                pull_request::publish(&self.factory.repo, &self.ticket, &cleared)?;
                self.ticket.published = Some(cleared.change().commit.clone());
                let (outcome, reason) = self.pull_request_waits();
                Ok(Progress::Waits(outcome, reason))
            }
        }
    }

    /// A pull request with findings that need a waiver is no success.
    fn pull_request_waits(&self) -> (Outcome, String) {
        let waits = format!("the pull request `{}` waits for a sign-off", self.ticket.branch());
        match self.ticket.open_findings().count() {
            0 => (Outcome::Success, waits),
            open => (Outcome::Manual, format!("{waits} and {}", count(open, "waiver"))),
        }
    }

    fn change_line(&mut self, name: &str) -> Result<Progress> {
        let (line, text) = self.factory.lines_at(&self.rules()?.tree).line(name)?;
        self.note(EventKind::Step, format!("goes on to the line `{name}`"));
        (self.ticket.line, self.ticket.line_text, self.line) = (name.to_owned(), text, line);
        self.ticket.place = Place::default();
        Ok(Progress::Happened(Fact::Filed))
    }

    fn done_reason(&self) -> String {
        match (&self.ticket.change, &self.ticket.merged) {
            (Some(_), _) => format!(
                "the line has ended without a merge: its edits are at {}",
                pull_request::work_ref(&self.ticket.id)
            ),
            (None, Some(merged)) => {
                format!("merged into `{}` as {}", self.ticket.target, merged.commit.short())
            }
            (None, None) => "the line has ended".to_owned(),
        }
    }

    /// The rules at the pinned tip.
    fn rules(&mut self) -> Result<Rc<Rules>> {
        match &self.pinned {
            Some(rules) => Ok(Rc::clone(rules)),
            None => {
                Ok(Rc::clone(self.pinned.insert(Rc::new(self.factory.rules(&self.ticket.target)?))))
            }
        }
    }

    /// The rules of the commit that the ticket's change lies on.
    fn rules_of_change(&mut self) -> Result<Rc<Rules>> {
        let pinned = self.rules()?;
        match &self.ticket.change {
            Some(change) if change.base != pinned.commit => {
                Ok(Rc::new(self.factory.rules_at(&self.ticket.target, change.base.clone())?))
            }
            _ => Ok(pinned),
        }
    }

    /// The warm base of these rules' commit. With `checked`, its checks must be green.
    fn warm(&mut self, rules: &Rules, checked: bool) -> Result<Rc<Warm<'f>>> {
        if let Some((warm, was_checked)) = &self.warm
            && *warm.commit() == rules.commit
            && (*was_checked || !checked)
        {
            return Ok(Rc::clone(warm));
        }
        let warmed = self.factory.sandbox.warm(&rules.recipe(checked), &self.watch)?;
        let warm = Rc::new(explain::usable(warmed, &rules.branch, self.line.repairs)?);
        self.warm = Some((Rc::clone(&warm), checked));
        Ok(warm)
    }

    /// `drive` finds the cause, whatever the error says.
    fn refuse_if_stopped(&self) -> Result<()> {
        anyhow::ensure!(self.watch.stop().is_none(), "stopped");
        Ok(())
    }

    pub fn cancel(&mut self, reason: String) -> Result<()> {
        self.close(State::Dropped, Outcome::Manual, reason)?;
        self.factory.home.store.lift_hold(HoldOn::Ticket(&self.ticket.id))
    }

    fn close(&mut self, state: State, outcome: Outcome, reason: String) -> Result<()> {
        self.close_pull_request();
        self.end(state, outcome, reason)
    }

    fn close_pull_request(&mut self) {
        self.unrecorded.closed = self.ticket.published.take().or(self.unrecorded.closed.take());
    }

    fn end(&mut self, state: State, outcome: Outcome, reason: String) -> Result<()> {
        self.note(EventKind::End, format!("{outcome}: {reason}"));
        (self.ticket.run.outcome, self.ticket.run.reason) = (Some(outcome), reason);
        self.record(state)
    }

    /// Writes the ticket and its events to the ledger in one transaction, then shows them.
    fn record(&mut self, state: State) -> Result<()> {
        if self.ticket.state != state || state == State::Waiting {
            (self.ticket.state, self.ticket.since) = (state, Timestamp::now());
        }
        let Unrecorded { events, sign_off, children, closed } =
            std::mem::take(&mut self.unrecorded);
        let (factory, ticket) = (self.factory, &self.ticket);
        let entry = Entry {
            repository: &factory.name,
            ticket,
            events: &events,
            sign_off: sign_off.as_ref(),
            children: &children,
        };
        factory.home.store.record(&entry)?;
        for (kind, text) in &events {
            self.watch.show(*kind, text);
        }
        if let Some(published) = closed {
            pull_request::close(&factory.repo, ticket, &published)?;
            if ticket.change.is_none() {
                factory.repo.delete_ref(&pull_request::work_ref(&ticket.id))?;
            }
        }
        Ok(())
    }
}

fn halted(outcome: Outcome, reason: String) -> Fact {
    Fact::Halted { outcome, reason }
}

pub(crate) fn cord_is_pulled(reason: &str) -> Problem {
    Problem::blocked(format!("the factory is stopped: {reason}"))
        .hint("start it again with `andon resume`")
}
