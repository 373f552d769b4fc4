//! Tickets, and the events, sign-offs and artifacts that belong to them.

use andon_core::id::{ContentId, TicketId, digest};
use andon_core::ticket::{SignOff, State, Ticket};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;

use crate::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// The ticket moved, or a job finished.
    Step,
    /// A gate was red, or a job failed.
    Red,
    /// The broker refused a host, a path or a tool.
    Refused,
    /// A person did something.
    Person,
    /// The run ended.
    End,
}

impl EventKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Red => "red",
            Self::Refused => "refused",
            Self::Person => "person",
            Self::End => "end",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub run: u32,
    pub at: Timestamp,
    pub kind: String,
    pub text: String,
}

/// What goes into the ledger at one stroke.
pub struct Entry<'a> {
    pub repository: &'a str,
    pub ticket: &'a Ticket,
    pub events: &'a [(EventKind, String)],
    pub sign_off: Option<&'a SignOff>,
    /// New tickets that it files.
    pub children: &'a [Ticket],
}

/// A ticket whose row cannot be read. It is set aside, and stops no other.
#[derive(Debug)]
pub struct Broken {
    pub id: TicketId,
    pub error: String,
}

#[derive(Clone, Copy)]
pub enum Selection {
    /// Every ticket that is not closed, and this many of those that closed last.
    Current(u32),
    In(State),
}

impl Store {
    /// Records a ticket's new state together with its events. A closed ticket never changes.
    pub fn record(&self, entry: &Entry<'_>) -> Result<()> {
        self.write(|transaction| {
            let mut save = transaction.prepare_cached(
                "INSERT INTO tickets VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                 ON CONFLICT DO UPDATE SET state = ?3, since = ?4, owner = ?5, published = ?6, body = ?7
                 WHERE repository = ?2 AND state NOT IN ('done', 'dropped')",
            )?;
            for ticket in entry.children.iter().chain([entry.ticket]) {
                let saved = save.execute(params![
                    ticket.id.as_str(),
                    entry.repository,
                    ticket.state.word(),
                    ticket.since.as_microsecond(),
                    ticket.owner.email,
                    ticket.published.is_some(),
                    serde_json::to_string(ticket)?,
                ])?;
                ensure!(saved == 1, "ticket {} is closed, and cannot change", ticket.id);
            }
            let ticket = entry.ticket;
            for (kind, text) in entry.events {
                add_event(transaction, &ticket.id, ticket.run.number, *kind, text)?;
            }
            if let Some(sign_off) = entry.sign_off {
                let row = (ticket.id.as_str(), serde_json::to_string(sign_off)?);
                transaction.execute("INSERT INTO sign_offs VALUES (?1, ?2)", row)?;
            }
            Ok(())
        })
    }

    /// Records an event that changes no state.
    pub fn note(&self, ticket: &TicketId, run: u32, kind: EventKind, text: &str) -> Result<()> {
        self.write(|transaction| add_event(transaction, ticket, run, kind, text))
    }

    /// Closes a ticket whose row cannot be read. The row stays as it is.
    pub fn drop_broken(&self, ticket: &TicketId) -> Result<()> {
        self.write(|transaction| {
            let close = "UPDATE tickets SET state = 'dropped', published = 0 WHERE id = ?1";
            transaction.execute(close, [ticket.as_str()])?;
            add_event(transaction, ticket, 0, EventKind::Person, "cancelled while unreadable")
        })
    }

    /// The ids that start with `prefix`, each with its repository. At most ten.
    pub fn ids(&self, prefix: &str) -> Result<Vec<(TicketId, String)>> {
        let connection = self.read();
        let mut query = connection.prepare_cached(
            "SELECT id, repository FROM tickets WHERE id >= ?1 AND id < ?1 || '~' LIMIT 10",
        )?;
        let rows = query.query_map([prefix], |row| {
            Ok((TicketId::new(row.get::<_, String>(0)?), row.get(1)?))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn ticket(&self, id: &TicketId) -> Result<Option<Result<Ticket, Broken>>> {
        let connection = self.read();
        let mut query =
            connection.prepare_cached("SELECT id, state, body FROM tickets WHERE id = ?1")?;
        Ok(query.query_row([id.as_str()], read_ticket).optional()?)
    }

    /// A repository's tickets, in the order in which they came into their state.
    pub fn tickets(
        &self,
        repository: &str,
        selection: Selection,
    ) -> Result<Vec<Result<Ticket, Broken>>> {
        let (filter, value): (&str, &dyn rusqlite::ToSql) = match &selection {
            Selection::In(state) => ("state = ?2", &state.word()),
            Selection::Current(closed) => (
                "(state NOT IN ('done', 'dropped') OR rowid IN (
                    SELECT rowid FROM tickets INDEXED BY tickets_by_time
                    WHERE repository = ?1 AND state IN ('done', 'dropped') ORDER BY since DESC LIMIT ?2))",
                closed,
            ),
        };
        let connection = self.read();
        let mut query = connection.prepare(&format!(
            "SELECT id, state, body FROM tickets INDEXED BY tickets_by_state WHERE repository = ?1 AND {filter} ORDER BY since"
        ))?;
        let rows = query.query_map(params![repository, value], read_ticket)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// When a ticket closed, if it has.
    pub fn closed_at(&self, ticket: &TicketId) -> Result<Option<Timestamp>> {
        let connection = self.read();
        let mut query = connection.prepare_cached(
            "SELECT since FROM tickets WHERE id = ?1 AND state IN ('done', 'dropped')",
        )?;
        let since = query.query_row([ticket.as_str()], |row| row.get(0)).optional()?;
        Ok(since.map(|since| Timestamp::from_microsecond(since).unwrap_or_default()))
    }

    /// How many pull requests wait in this owner's name, in all repositories.
    pub fn open_pull_requests(&self, owner: &str) -> Result<u64> {
        let query = "SELECT count(*) FROM tickets WHERE published AND owner = ?1";
        Ok(self.read().query_row(query, [owner], |row| row.get(0))?)
    }

    pub fn events(&self, ticket: &TicketId) -> Result<Vec<Event>> {
        let connection = self.read();
        let mut query = connection
            .prepare("SELECT run, at, kind, text FROM events WHERE ticket = ?1 ORDER BY number")?;
        let rows = query.query_map([ticket.as_str()], |row| {
            let at = Timestamp::from_microsecond(row.get(1)?).unwrap_or_default();
            Ok(Event { run: row.get(0).unwrap_or(0), at, kind: row.get(2)?, text: row.get(3)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn sign_offs(&self, ticket: &TicketId) -> Result<Vec<SignOff>> {
        let connection = self.read();
        let mut query =
            connection.prepare("SELECT body FROM sign_offs WHERE ticket = ?1 ORDER BY rowid")?;
        let rows = query.query_map([ticket.as_str()], |row| row.get::<_, String>(0))?;
        rows.map(|body| Ok(serde_json::from_str(&body?)?)).collect()
    }

    pub fn put_artifact(&self, content: &[u8]) -> Result<ContentId> {
        let id = digest([content]);
        self.write(|transaction| {
            Ok(transaction
                .execute("INSERT OR IGNORE INTO artifacts VALUES (?1, ?2)", (&id, content))?)
        })?;
        Ok(ContentId::new(id))
    }

    pub fn artifact(&self, id: &ContentId) -> Result<Vec<u8>> {
        let query = "SELECT content FROM artifacts WHERE id = ?1";
        Ok(self.read().query_row(query, [id.as_str()], |row| row.get(0))?)
    }
}

fn add_event(
    connection: &Connection,
    ticket: &TicketId,
    run: u32,
    kind: EventKind,
    text: &str,
) -> Result<()> {
    let mut add =
        connection.prepare_cached("INSERT INTO events VALUES (NULL, ?1, ?2, ?3, ?4, ?5)")?;
    add.execute((ticket.as_str(), run, Timestamp::now().as_microsecond(), kind.word(), text))?;
    Ok(())
}

fn read_ticket(row: &Row<'_>) -> rusqlite::Result<Result<Ticket, Broken>> {
    let id = TicketId::new(row.get::<_, String>(0)?);
    let state = row.get_ref(1)?.as_str().unwrap_or_default();
    Ok(match serde_json::from_slice::<Ticket>(row.get_ref(2)?.as_bytes().unwrap_or_default()) {
        Ok(ticket) if ticket.state.word() == state => Ok(ticket),
        Ok(_) => Err(Broken { id, error: "it has two states".to_owned() }),
        Err(error) => Err(Broken { id, error: error.to_string() }),
    })
}
