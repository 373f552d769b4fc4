//! A job's view of the broker, a meter in memory, and a call in each protocol.

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use andon_broker::{Broker, Policy, Providers, Session};
use andon_core::config::{Environment, Operator, Provider};
use andon_core::usage::{Admission, Call, Meter, Usage, Usd};
use andon_testkit::model::Model;
use anyhow::ensure;
use serde_json::json;

use crate::wire::{Answer, PATIENCE, Peer};

pub const KEY: &str = "made-up/key-0123456789";
pub const MODEL: &str = "claude-sonnet-4-6";

/// What the scripted model's answers use, at the price of [`MODEL`].
pub const USED: Usage = Usage {
    turns: 1,
    input: 800,
    cache_read: 200,
    cache_write: 0,
    output: 50,
    priced_usd: Usd(3_210_000),
    unpriced_tokens: 0,
};

pub const MESSAGES: &str = "/anthropic/v1/messages";
pub const RESPONSES: &str = "/openai/v1/responses";
pub const CHAT: &str = "/openai/v1/chat/completions";
pub const GEMINI: &str = "/gemini/v1beta/models/claude-sonnet-4-6:streamGenerateContent?alt=sse";
pub const PATHS: [&str; 4] = [MESSAGES, RESPONSES, CHAT, GEMINI];

pub fn streamed() -> String {
    json!({"model": MODEL, "stream": true}).to_string()
}

#[derive(Default)]
pub struct Pages {
    /// The answer to every call, in place of admitting it.
    pub verdict: Option<Admission>,
    pub broken: bool,
    pub asked: usize,
    pub calls: Vec<Call>,
    pub settled: Vec<Usage>,
    pub refused: Vec<String>,
}

#[derive(Default)]
pub struct Ledger(Mutex<Pages>);

impl Ledger {
    pub fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap()
    }
}

impl Meter for Ledger {
    fn reserve(&self, call: &Call) -> anyhow::Result<Admission> {
        let mut pages = self.pages();
        ensure!(!pages.broken, "the disk is full");
        pages.asked += 1;
        if let Some(verdict) = &pages.verdict {
            return Ok(verdict.clone());
        }
        pages.calls.push(call.clone());
        Ok(Admission::Admitted(pages.calls.len().try_into()?))
    }

    fn settle(&self, _: i64, used: Usage) -> anyhow::Result<()> {
        let mut pages = self.pages();
        ensure!(!pages.broken, "the disk is full");
        pages.settled.push(used);
        Ok(())
    }

    fn refused(&self, what: &str, _: &str) -> anyhow::Result<()> {
        self.pages().refused.push(what.to_owned());
        Ok(())
    }
}

pub fn env(pairs: &[(&str, &str)]) -> Environment {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

/// The three built-in providers, all at `url` and with [`KEY`].
pub fn policy_for(url: &str) -> Policy {
    let provider =
        Provider { url: Some(url.into()), key_env: Some("MY_KEY".into()), ..Provider::default() };
    let providers = ["anthropic", "openai", "gemini"].map(|name| (name.into(), provider.clone()));
    let operator = Operator { providers: providers.into(), ..Operator::default() };
    let providers = Providers::new(&operator, &env(&[("MY_KEY", KEY)])).unwrap().usable();
    Policy { providers, ..Policy::default() }
}

pub struct Job {
    pub address: SocketAddr,
    pub ledger: Arc<Ledger>,
    pub session: Session,
}

impl Job {
    pub fn start(policy: Policy) -> Self {
        Self::under(&Environment::new(), policy)
    }

    pub fn under(env: &Environment, policy: Policy) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let ledger = Arc::new(Ledger::default());
        let session = Broker::new(env).serve(listener, policy, ledger.clone()).unwrap();
        Self { address, ledger, session }
    }

    pub fn with_model() -> (Model, Self) {
        let model = Model::start(Vec::new());
        let job = Self::start(policy_for(&model.url()));
        (model, job)
    }

    pub fn connect(&self) -> Peer {
        Peer::connect(self.address)
    }

    pub fn post(&self, target: &str, body: &str) -> Answer {
        self.connect().post(target, "", body).answer()
    }

    pub fn call(&self, target: &str) -> Answer {
        self.post(target, &streamed())
    }

    /// Starts a streamed call, and reads it up to the event that holds `text`.
    pub fn call_until(&self, target: &str, text: &str) -> Peer {
        let mut peer = self.connect();
        peer.post(target, "", &streamed()).head();
        while !peer.chunk().unwrap().contains(text) {}
        peer
    }

    pub fn settled(&self) -> Vec<Usage> {
        self.ledger.pages().settled.clone()
    }

    pub fn reserves(&self) -> Vec<Usage> {
        self.ledger.pages().calls.iter().map(|call| call.reserve).collect()
    }

    pub fn refused(&self) -> Vec<String> {
        self.ledger.pages().refused.clone()
    }
}

#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true");
        std::thread::sleep(Duration::from_millis(2));
    }
}
