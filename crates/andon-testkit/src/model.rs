//! A model server on loopback that plays a script, for real agent CLIs and for the gateway.
//!
//! It speaks Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini. A request with
//! N tool results gets step N, so retries and side calls never move the script on.

mod script;
mod server;
mod wire;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::Runtime;

pub use script::Step;

/// A request as the server received it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The request target, with its query.
    pub path: String,
    /// Values by lower-case name. Those of a repeated header are joined by commas.
    pub headers: BTreeMap<String, String>,
    /// Null unless the body is JSON.
    pub body: Value,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
}

/// A way for a model call to go wrong.
#[derive(Clone, Debug)]
pub enum Fault {
    /// An error status. `retry_after` is in seconds. The default body is the protocol's own error.
    Status { code: u16, retry_after: Option<u64>, body: Option<String> },
    /// The connection closes in the middle of the body.
    Cut,
    /// The body ends properly, but before the events that finish the answer.
    NoFinalEvent,
    /// A stream starts well and then reports that the provider is overloaded.
    Overloaded,
}

impl Fault {
    pub fn status(code: u16) -> Self {
        Self::Status { code, retry_after: None, body: None }
    }
}

/// What every answer claims to have used. The four kinds do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    /// Gemini has no such count, and reports these as input.
    pub cache_write: u64,
    pub output: u64,
}

impl Default for Tokens {
    fn default() -> Self {
        Self { input: 800, cache_read: 200, cache_write: 0, output: 50 }
    }
}

#[derive(Default)]
struct State {
    script: Vec<Step>,
    requests: Vec<Request>,
    fault: Option<Fault>,
    faults_left: Option<u32>,
    delay: Duration,
    gap: Duration,
    tokens: Tokens,
}

impl State {
    fn next_fault(&mut self) -> Option<Fault> {
        if let Some(left) = &mut self.faults_left {
            *left = left.checked_sub(1)?;
        }
        self.fault.clone()
    }
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The running server. It stops when dropped.
pub struct Model {
    address: SocketAddr,
    state: Shared,
    _runtime: Runtime,
}

impl Model {
    /// Past the end of `script`, the model says that it is done.
    pub fn start(script: Vec<Step>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a runtime for the scripted model");
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .expect("a free port on loopback");
        let address = listener.local_addr().expect("the address of a bound socket");
        let state = Shared::default();
        state.lock().script = script;
        runtime.spawn(server::serve(listener, state.clone()));
        Self { address, state, _runtime: runtime }
    }

    /// `http://127.0.0.1:PORT`. Model paths are answered below any prefix.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn set_script(&self, script: Vec<Step>) {
        self.state.lock().script = script;
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().requests.clone()
    }

    /// Spoils the next `times` model calls, or all of them.
    pub fn fail(&self, fault: Fault, times: Option<u32>) {
        let mut state = self.state.lock();
        state.fault = Some(fault);
        state.faults_left = times;
    }

    pub fn recover(&self) {
        self.state.lock().fault = None;
    }

    /// Sets the wait before each answer.
    pub fn set_delay(&self, delay: Duration) {
        self.state.lock().delay = delay;
    }

    /// Sets the wait after each event of a stream, the last one included.
    pub fn set_gap(&self, gap: Duration) {
        self.state.lock().gap = gap;
    }

    pub fn set_usage(&self, tokens: Tokens) {
        self.state.lock().tokens = tokens;
    }
}
