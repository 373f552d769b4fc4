//! Asks about hosts that have no grant: once for each host, and one question at a time.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use andon_core::host::Host;

use super::Reach;
use crate::Ask;

/// How many hosts one job may ask about.
const QUESTIONS: usize = 64;

pub struct Questions {
    ask: Ask,
    turn: Arc<tokio::sync::Mutex<()>>,
    /// How far each host that was asked about may reach.
    answers: Mutex<BTreeMap<Host, Option<Reach>>>,
}

impl Questions {
    pub fn new(ask: Ask) -> Arc<Self> {
        Arc::new(Self { ask, turn: Arc::default(), answers: Mutex::default() })
    }

    /// How far `host` may reach. A yes for a public address does not stretch to a private one.
    pub async fn grant(self: Arc<Self>, host: Host, wanted: Reach) -> Option<Reach> {
        if let Some(answer) = self.answers().get(&host) {
            return *answer;
        }
        // The blocking task holds the turn and files the answer, because this future is dropped
        // when a client tires of waiting.
        let turn = self.turn.clone().lock_owned().await;
        let asking = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let (known, asked) = {
                let answers = self.answers();
                (answers.get(&host).copied(), answers.len())
            };
            if known.is_some() || asked >= QUESTIONS {
                return known.flatten();
            }
            let answer = (self.ask)(&host, wanted).then_some(wanted);
            self.answers().insert(host, answer);
            answer
        });
        asking.await.ok().flatten()
    }

    fn answers(&self) -> MutexGuard<'_, BTreeMap<Host, Option<Reach>>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
