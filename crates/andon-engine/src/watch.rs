//! What surrounds a running job: its log, its meter, and whatever can stop it.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use andon_core::config::Limits;
use andon_core::id::TicketId;
use andon_core::job::Watcher;
use andon_core::usage::{Admission, Call, Meter, Usage};
use andon_store::{Account, Caps, EventKind, HoldOn};
use anyhow::Result;

use crate::home::ANY_JOB;
use crate::{Factory, Home};

/// The person, or the program, that waits for the engine.
pub trait Observer: Send + Sync {
    /// A job has started.
    fn began(&self, title: &str);
    /// What the current job is doing.
    fn activity(&self, text: &str);
    /// What the current run has used so far.
    fn spent(&self, usage: Usage);
    /// Something that went into the ledger.
    fn happened(&self, ticket: &TicketId, kind: EventKind, text: &str);
    /// Whether they have asked for the work to stop.
    fn interrupted(&self) -> bool;
}

/// Why work must stop.
#[derive(Clone, Debug)]
pub(crate) enum Stop {
    Cancelled(String),
    Cord(String),
    Interrupted,
}

/// Watches the jobs of one run.
#[derive(Clone)]
pub(crate) struct Watch(Arc<Shared>);

struct Shared {
    home: Arc<Home>,
    observer: Arc<dyn Observer>,
    ticket: TicketId,
    run: u32,
    caps: Mutex<Caps>,
    log: File,
    transcript: OnceLock<Option<File>>,
    /// The first cause that was seen. It holds even if the cord is let go a moment later.
    stop: OnceLock<Stop>,
}

impl Watch {
    pub fn new(factory: &Factory, ticket: &TicketId, run: u32) -> Result<Self> {
        let home = &factory.home;
        Ok(Self(Arc::new(Shared {
            home: Arc::clone(home),
            observer: Arc::clone(&factory.observer),
            ticket: ticket.clone(),
            run,
            caps: Mutex::new(caps(factory, &Limits::default())),
            log: append_to(home.log_file(ticket))?,
            transcript: OnceLock::new(),
            stop: OnceLock::new(),
        })))
    }

    /// Holds the model calls of the jobs that follow to these limits.
    pub fn enforce(&self, factory: &Factory, limits: &Limits) {
        *self.0.caps.lock().unwrap_or_else(PoisonError::into_inner) = caps(factory, limits);
    }

    pub fn stop(&self) -> Option<&Stop> {
        let Shared { home, observer, ticket, stop, .. } = &*self.0;
        // A ledger that cannot be read cannot say that the cord is not pulled.
        let held = |on| {
            home.store
                .hold(on)
                .map_or_else(|error| Some(error.to_string()), |hold| Some(hold?.reason))
        };
        stop.get().or_else(|| {
            let cause = held(HoldOn::Everything)
                .map(Stop::Cord)
                .or_else(|| held(HoldOn::Ticket(ticket)).map(Stop::Cancelled))
                .or_else(|| observer.interrupted().then_some(Stop::Interrupted))?;
            Some(stop.get_or_init(|| cause))
        })
    }

    /// Shows an event that is in the ledger.
    pub fn show(&self, kind: EventKind, text: &str) {
        self.0.show(kind, text);
    }
}

fn caps(factory: &Factory, limits: &Limits) -> Caps {
    Caps {
        usd_per_run: limits.usd_per_run,
        tokens_per_run: limits.tokens_per_run,
        turns_per_run: limits.turns_per_run,
        usd_per_day: factory.operator.usd_per_day,
        tokens_per_day: factory.operator.tokens_per_day,
    }
}

fn append_to(path: std::path::PathBuf) -> std::io::Result<File> {
    File::options().create(true).append(true).open(path)
}

impl Shared {
    // A log that cannot be written is no reason to throw a job's work away.
    fn write_log(&self, bytes: &[u8]) {
        let _ = (&self.log).write_all(bytes);
    }

    fn show(&self, kind: EventKind, text: &str) {
        self.write_log(format!("andon: {text}\n").as_bytes());
        self.observer.happened(&self.ticket, kind, text);
    }
}

impl Watcher for Watch {
    fn wants_stop(&self) -> bool {
        self.stop().is_some()
    }

    fn begin(&self, title: &str) {
        self.log(format!("\n== run {}: {title}\n", self.0.run).as_bytes());
        self.0.observer.began(title);
    }

    fn permit(&self) -> Result<Box<dyn std::any::Any>> {
        let running = self.0.home.lock_file(ANY_JOB)?;
        running.lock_shared()?;
        Ok(Box::new(running))
    }

    fn activity(&self, text: &str) {
        self.0.observer.activity(text);
    }

    fn log(&self, bytes: &[u8]) {
        self.0.write_log(bytes);
    }

    fn transcript(&self, bytes: &[u8]) {
        let file = self
            .0
            .transcript
            .get_or_init(|| append_to(self.0.home.transcript_file(&self.0.ticket)).ok());
        if let Some(mut file) = file.as_ref() {
            let _ = file.write_all(bytes);
        }
    }

    fn meter(&self) -> Arc<dyn Meter> {
        Arc::clone(&self.0) as Arc<dyn Meter>
    }
}

impl Meter for Shared {
    fn reserve(&self, call: &Call) -> Result<Admission> {
        let caps = *self.caps.lock().unwrap_or_else(PoisonError::into_inner);
        self.home
            .store
            .reserve(&self.ticket, self.run, call, &caps, &|other| self.home.is_running(other))
    }

    fn settle(&self, call: i64, used: Usage) -> Result<()> {
        self.home.store.settle(call, used)?;
        self.observer.spent(self.home.store.spent(Account::Run(&self.ticket, self.run))?);
        Ok(())
    }

    fn refused(&self, what: &str, why: &str) -> Result<()> {
        let text = format!("refused {what}: {why}");
        self.home.store.note(&self.ticket, self.run, EventKind::Refused, &text)?;
        self.show(EventKind::Refused, &text);
        Ok(())
    }
}
