//! What keeps jobs from running, shared by every process of a factory.

use andon_core::id::TicketId;
use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Row;
use serde::Serialize;

use crate::Store;

#[derive(Clone, Copy)]
pub enum HoldOn<'a> {
    /// The cord: every job.
    Everything,
    /// A ticket that is being cancelled.
    Ticket(&'a TicketId),
    Provider(&'a str),
}

impl HoldOn<'_> {
    fn name(self) -> String {
        match self {
            Self::Everything => "cord".to_owned(),
            Self::Ticket(id) => format!("ticket/{id}"),
            Self::Provider(name) => format!("provider/{name}"),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Hold {
    pub reason: String,
    /// Without it, the hold lasts until it is lifted.
    pub until: Option<Timestamp>,
}

impl std::fmt::Display for Hold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let until =
            self.until.map(|until| until.strftime(" until %Y-%m-%d %H:%M:%S UTC").to_string());
        write!(f, "paused{}: {}", until.unwrap_or_default(), self.reason)
    }
}

impl Store {
    pub fn place_hold(&self, on: HoldOn<'_>, hold: &Hold) -> Result<()> {
        let row = (on.name(), &hold.reason, hold.until.map(Timestamp::as_microsecond));
        self.write(|transaction| {
            Ok(transaction.execute("REPLACE INTO holds VALUES (?1, ?2, ?3)", row)?)
        })
        .map(drop)
    }

    pub fn lift_hold(&self, on: HoldOn<'_>) -> Result<()> {
        self.write(|transaction| {
            Ok(transaction.execute("DELETE FROM holds WHERE name = ?1", [on.name()])?)
        })
        .map(drop)
    }

    /// The hold that is in force now, if any.
    pub fn hold(&self, on: HoldOn<'_>) -> Result<Option<Hold>> {
        Ok(self.holds("name = ?1", &on.name())?.pop().map(|(_, hold)| hold))
    }

    /// The providers that are paused now.
    pub fn pauses(&self) -> Result<Vec<(String, Hold)>> {
        let prefix = HoldOn::Provider("").name();
        let holds = self.holds("name GLOB ?1 || '*'", &prefix)?;
        Ok(holds.into_iter().map(|(name, hold)| (name[prefix.len()..].to_owned(), hold)).collect())
    }

    fn holds(&self, filter: &str, value: &str) -> Result<Vec<(String, Hold)>> {
        let read = |row: &Row<'_>| {
            let until = row
                .get::<_, Option<i64>>(2)?
                .and_then(|until| Timestamp::from_microsecond(until).ok());
            Ok((row.get(0)?, Hold { reason: row.get(1)?, until }))
        };
        let connection = self.read();
        let mut query = connection.prepare_cached(&format!(
            "SELECT name, reason, until FROM holds WHERE {filter} AND (until IS NULL OR until > ?2)"
        ))?;
        let rows = query.query_map((value, Timestamp::now().as_microsecond()), read)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}
