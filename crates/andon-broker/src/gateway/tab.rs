//! One metered call, from its reserve to its settlement.

use std::sync::Arc;
use std::time::Duration;

use andon_core::job::Outage;
use andon_core::text::{headline, printable};
use andon_core::usage::{Admission, Call, Usage};
use hyper::StatusCode;
use serde_json::Value;

use super::reader::{Progress, Reader};
use super::redact;
use super::trouble::Trouble;
use crate::reply::Denial;
use crate::session::Books;
use crate::{Prices, Upstream};

const ASK_AGAIN: Duration = Duration::from_millis(20);

/// A call that holds a reserve. It is settled when dropped, so no path can forget to.
pub struct Tab {
    number: i64,
    call: Call,
    upstream: Upstream,
    prices: Prices,
    books: Arc<Books>,
    /// What the call is settled at, unless its answer says better.
    used: Usage,
    reader: Option<Reader>,
    /// Why the answer ended, if the provider ended it and not the client.
    ending: Option<String>,
}

/// Refuses every call of a job that is to be ended.
pub fn unless_halted(books: &Books) -> Result<(), Denial> {
    books.halt().map_or(Ok(()), |ending| {
        Err(Denial::new(StatusCode::PAYMENT_REQUIRED, format!("this job {ending}")))
    })
}

impl Tab {
    /// Waits until the meter admits a call of at most `most` tokens.
    pub async fn open(
        upstream: &Upstream,
        model: String,
        most: Usage,
        prices: &Prices,
        books: &Arc<Books>,
    ) -> Result<Self, Denial> {
        let reserve = prices.charge(&model, most);
        let call = Call { provider: upstream.name.clone(), model, reserve };
        let number = loop {
            unless_halted(books)?;
            match books.reserve(&call) {
                Ok(Admission::Admitted(number)) => break number,
                Ok(Admission::Wait) => tokio::time::sleep(ASK_AGAIN).await,
                // The job is halted now, and the next round says so.
                Ok(Admission::Capped(_)) => {}
                Err(error) => {
                    let why = format!("the call cannot be metered: {error}");
                    return Err(Denial::new(StatusCode::SERVICE_UNAVAILABLE, why));
                }
            }
        };
        let (upstream, prices, books) = (upstream.clone(), prices.clone(), books.clone());
        Ok(Self {
            number,
            call,
            upstream,
            prices,
            books,
            used: reserve,
            reader: None,
            ending: None,
        })
    }

    /// Settles at zero: the provider ran no model.
    pub fn rejected(mut self, trouble: Option<Trouble>, reason: &str) {
        self.used = Usage::default();
        self.report(trouble, reason);
    }

    /// Settles at the reserve: the provider may have run the model, and its answer is lost.
    pub fn lost(self, reason: &str) {
        self.report(Some(Trouble::CONNECTION), reason);
    }

    pub fn read_with(&mut self, reader: Reader) {
        self.reader = Some(reader);
    }

    /// Takes a piece of the answer, and tells whether the protocol's last event has passed.
    pub fn feed(&mut self, piece: &[u8]) -> bool {
        self.reader.as_mut().is_some_and(|reader| {
            reader.feed(piece);
            reader.closed()
        })
    }

    /// Settles at the end of the body. `reason` is the provider's failure if the answer is unfinished.
    pub fn ended(mut self, reason: String) {
        self.ending = Some(reason);
    }

    fn conclude(&mut self, reader: Reader) {
        let reading = reader.finish();
        if let Some(tokens) = reading.tokens {
            self.used = self.prices.charge(&self.call.model, tokens);
        }
        if let Some(error) = &reading.error {
            if reading.progress == Progress::Waiting {
                self.used = Usage::default();
            }
            let reason = format!("its answer ended in an error: {}", message(error));
            self.report(Trouble::of_event(error), &reason);
        } else if reading.progress >= Progress::Stopped {
            self.books.provider_answered(&self.upstream.name);
        } else if let Some(reason) = &self.ending {
            self.report(Some(Trouble::CONNECTION), reason);
        }
    }

    fn report(&self, trouble: Option<Trouble>, reason: &str) {
        let provider = self.upstream.name.clone();
        let (pause, lasting) = match trouble {
            None => return self.books.provider_answered(&provider),
            Some(Trouble::Key) => (None, true),
            Some(Trouble::Lasting(pause)) => (Some(pause), true),
            Some(Trouble::Passing(pause)) => (Some(pause), false),
        };
        let reason = headline(&printable(&redact::text(&self.upstream, reason)), 300);
        self.books.provider_failed(Outage { provider, reason, pause }, lasting);
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        if let Some(reader) = self.reader.take() {
            self.conclude(reader);
        }
        self.books.settle(self.number, self.used, self.call.reserve);
    }
}

/// The words of an error object.
pub fn message(error: &Value) -> &str {
    error["message"].as_str().or(error.as_str()).unwrap_or("no reason given")
}
