//! How a ticket stands, for people and for scripts.

use andon_core::finding::Finding;
use andon_core::id::{CommitId, TicketId};
use andon_core::line::{Kind, Station};
use andon_core::text::headline;
use andon_core::ticket::{State, Ticket};
use andon_core::usage::{Usage, Usd};
use andon_core::verdict::Outcome;
use andon_store::Account;
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::Factory;

/// A wait that has less than this left says so.
const REMINDER: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Debug, Serialize)]
pub struct Standing {
    pub id: TicketId,
    /// The same as `id`.
    pub ticket: TicketId,
    pub title: String,
    /// A state of the ledger, `interrupted` if its process died, or `broken`.
    pub state: &'static str,
    pub line: String,
    pub station: String,
    pub target: String,
    pub owner: String,
    pub waits_for: String,
    /// The command that takes it further.
    pub next: Option<String>,
    /// Of its latest run, as are `reason`, `attempts`, `usd` and `usage`.
    pub outcome: Option<Outcome>,
    pub reason: String,
    pub attempts: u32,
    /// `null` if a model without a price took part.
    pub usd: Option<Usd>,
    pub usage: Usage,
    /// What all of its runs used.
    pub total: Usage,
    /// What stops the change, less what is waived.
    pub findings: Vec<Finding>,
    /// What is only shown to the signer.
    pub notes: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The commit of its pull request, or the one that it merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    pub merged: bool,
}

impl Factory {
    pub(crate) fn unmet_need<'a>(&self, ticket: &'a Ticket) -> Result<Option<&'a TicketId>> {
        for needed in &ticket.needs {
            if !self
                .home
                .store
                .ticket(needed)?
                .is_some_and(|needed| needed.is_ok_and(|needed| needed.state == State::Done))
            {
                return Ok(Some(needed));
            }
        }
        Ok(None)
    }

    pub fn standing(&self, ticket: &Ticket) -> Result<Standing> {
        let (id, station) = (&ticket.id, station_of(ticket));
        let usage = self.home.store.spent(Account::Run(id, ticket.run.number))?;
        let reason = headline(&ticket.run.reason, 200);
        let command = |name: &str| Some(format!("andon {name} {id}"));
        let (state, waits_for, next) = match (ticket.state, &station) {
            (State::Done | State::Dropped, _) => (ticket.state.word(), reason, None),
            (_, None) => ("broken", "its record is damaged".to_owned(), command("ticket cancel")),
            (State::Running | State::Queued, Some(station)) if self.home.is_running(id) => {
                (ticket.state.word(), format!("at `{}`", station.name), command("logs -f"))
            }
            (State::Running, _) => {
                ("interrupted", "its process died".to_owned(), command("iterate"))
            }
            (State::Queued, _) if reason.is_empty() => {
                ("queued", "its process died".to_owned(), command("approve"))
            }
            (State::Queued, _) => ("queued", reason, command("approve")),
            (State::New, _) => match self.unmet_need(ticket)? {
                Some(needed) => ("new", format!("needs {needed} to be done first"), None),
                None => ("new", "not started".to_owned(), command("iterate")),
            },
            (State::Halted, _) => ("halted", reason, command("iterate")),
            (State::Waiting, Some(station)) => {
                let next = if matches!(station.kind, Kind::Split { .. }) {
                    None
                } else {
                    command("review")
                };
                match time_left(ticket, station) {
                    left if left.is_negative() => (
                        "halted",
                        format!("{reason}, and that wait has expired"),
                        command("iterate"),
                    ),
                    left if left < REMINDER => {
                        ("waiting", format!("{reason} (expires in {}h)", left.as_hours()), next)
                    }
                    _ => ("waiting", reason, next),
                }
            }
        };
        let merged = ticket.merged.as_ref().filter(|_| ticket.change.is_none());
        Ok(Standing {
            id: id.clone(),
            ticket: id.clone(),
            title: ticket.title(),
            state,
            line: ticket.line.clone(),
            station: station.map(|station| station.name).unwrap_or_default(),
            target: ticket.target.clone(),
            owner: ticket.owner.to_string(),
            waits_for,
            next,
            outcome: ticket.run.outcome,
            reason: ticket.run.reason.clone(),
            attempts: ticket.run.attempts,
            usd: usage.usd(),
            usage,
            total: self.home.store.spent(Account::Ticket(id))?,
            findings: ticket.open_findings().cloned().collect(),
            notes: ticket
                .gated
                .iter()
                .flat_map(|gated| &gated.findings)
                .filter(|finding| !finding.stops())
                .cloned()
                .collect(),
            branch: ticket.published.as_ref().map(|_| ticket.branch()),
            commit: ticket.published.clone().or_else(|| Some(merged?.commit.clone())),
            merged: merged.is_some(),
        })
    }
}

/// `None` if the ticket's record does not make sense.
pub(crate) fn station_of(ticket: &Ticket) -> Option<Station> {
    ticket.load_line().ok()?.stations.into_iter().nth(ticket.place.station)
}

fn time_left(ticket: &Ticket, station: &Station) -> SignedDuration {
    let allowed = SignedDuration::try_from(station.expires.0).unwrap_or(SignedDuration::MAX);
    allowed.saturating_sub(Timestamp::now().duration_since(ticket.since))
}

pub(crate) fn has_expired(ticket: &Ticket, station: &Station) -> bool {
    time_left(ticket, station).is_negative()
}
