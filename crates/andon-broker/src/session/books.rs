//! What a session remembers: usage, refusals, the providers' health and the reason to halt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use andon_core::host::Host;
use andon_core::job::{Ending, Outage};
use andon_core::text::{headline, printable};
use andon_core::usage::{Admission, Call, Meter, Usage};

use super::Summary;

/// How many different refusals one job may log.
const REFUSALS: usize = 256;
/// How many calls in a row may fail before the provider counts as down.
const FAILURES: u32 = 5;

pub struct Books {
    meter: Arc<dyn Meter>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    summary: Summary,
    /// Failures in a row, by provider.
    failures: BTreeMap<String, u32>,
    refusals: BTreeSet<String>,
}

impl Books {
    pub fn new(meter: Arc<dyn Meter>) -> Self {
        Self { meter, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn summary(&self) -> Summary {
        self.state().summary.clone()
    }

    pub fn halt(&self) -> Option<Ending> {
        self.state().summary.halt.clone()
    }

    /// Asks the meter, and halts the job if it has reached a cap.
    pub fn reserve(&self, call: &Call) -> anyhow::Result<Admission> {
        let admission = self.meter.reserve(call)?;
        if let Admission::Capped(cap) = &admission {
            self.state().summary.halt.get_or_insert(Ending::Capped(cap.clone()));
        }
        Ok(admission)
    }

    /// A call that the meter fails to settle keeps its reserve there, and so it does here.
    pub fn settle(&self, number: i64, used: Usage, reserve: Usage) {
        let counted = self.meter.settle(number, used).map_or(reserve, |()| used);
        let summary = &mut self.state().summary;
        summary.used = summary.used + counted;
    }

    /// Notes that a provider did its part, even if that was to reject a request.
    pub fn provider_answered(&self, provider: &str) {
        let mut state = self.state();
        state.failures.remove(provider);
        state.summary.outage = None;
    }

    /// Notes a failure, and halts the job if it is `lasting` or one too many.
    pub fn provider_failed(&self, outage: Outage, lasting: bool) {
        let mut state = self.state();
        let failures = state.failures.entry(outage.provider.clone()).or_default();
        *failures += 1;
        if lasting || *failures >= FAILURES {
            state.summary.halt.get_or_insert(Ending::ProviderFailed(outage.clone()));
        }
        state.summary.outage = Some(outage);
    }

    pub fn refuse_host(&self, host: &Host, why: &str) {
        let host = host.as_grant();
        if self.refuse(&host.to_string(), why) {
            self.state().summary.refused_hosts.push(host);
        }
    }

    /// Logs a refusal, unless it is a repeat or the log is full. Tells whether it did.
    pub fn refuse(&self, what: &str, why: &str) -> bool {
        let [what, why] = [what, why].map(|text| headline(&printable(text), 300));
        let count = {
            let refusals = &mut self.state().refusals;
            if refusals.len() > REFUSALS || !refusals.insert(what.clone()) {
                return false;
            }
            refusals.len()
        };
        // The request is refused whether or not the ledger takes the note.
        let _ = if count > REFUSALS {
            self.meter.refused("further requests", &format!("only {REFUSALS} refusals are logged"))
        } else {
            self.meter.refused(&what, &why)
        };
        count <= REFUSALS
    }
}
