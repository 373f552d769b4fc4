//! The one door to SQLite. One database holds the ledger of every repository of a factory.

mod holds;
mod ledger;
mod spending;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use andon_core::problem::Problem;
use anyhow::{Context, Result};
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use holds::{Hold, HoldOn};
pub use ledger::{Broken, Entry, Event, EventKind, Selection};
pub use spending::{Account, Caps};

/// Numbered from 1. A released migration never changes.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001_ledger.sql")];

pub struct Store(Mutex<Connection>);

impl Store {
    /// Opens the database, and makes or migrates it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        Self::connect(path).with_context(|| format!("cannot open the ledger {}", path.display()))
    }

    fn connect(path: &Path) -> Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        if version(&connection)? < MIGRATIONS.len() {
            // Changing the journal mode does not wait for other connections, so take turns.
            let turn = std::fs::File::create(path.with_extension("migrating"))?;
            turn.lock()?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for migration in &MIGRATIONS[version(&transaction)?..] {
                transaction.execute_batch(migration)?;
            }
            transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
            transaction.commit()?;
        }
        Ok(Self(Mutex::new(connection)))
    }

    fn read(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A transaction that reads first and writes later would fail at once on a busy database.
    fn write<T>(&self, body: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        let mut connection = self.read();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = body(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }
}

fn version(connection: &Connection) -> Result<usize> {
    let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > MIGRATIONS.len() {
        let message = format!("it has format {version}, and this andon knows {}", MIGRATIONS.len());
        return Err(Problem::usage(message)
            .hint("a newer andon wrote it: upgrade this one")
            .into());
    }
    Ok(version)
}
