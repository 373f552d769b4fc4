//! Hands a provider's answer back to the job, and tells the call's tab how it went.

use std::io;
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderName, RETRY_AFTER};
use serde_json::Value;

use super::headers::{self, TO_JOB};
use super::reader::Reader;
use super::redact::{self, Redactor};
use super::route::Protocol;
use super::tab::{Tab, message};
use super::trouble::{self, Trouble};
use crate::Upstream;
use crate::reply::{self, Denial, Response};

const LONGEST_ERROR: usize = 256 * 1024;

/// `tab` is `None` for a call that is not metered.
pub async fn relay(
    sent: anyhow::Result<reqwest::Response>,
    upstream: &Upstream,
    protocol: Protocol,
    tab: Option<Tab>,
) -> Result<Response, Denial> {
    let answer = match sent {
        Ok(answer) => answer,
        Err(error) => return Err(unanswered(&error, upstream, tab)),
    };
    let mut response = Response::new(reply::whole(""));
    *response.status_mut() = answer.status();
    *response.headers_mut() = headers::keep(answer.headers(), TO_JOB, |value| {
        value.to_str().is_ok_and(|value| redact::text(upstream, value) == value)
    });
    *response.body_mut() = if answer.status().is_success() {
        pass_through(answer, upstream, protocol, tab)?
    } else {
        reply::whole(failure(answer, upstream, tab).await?)
    };
    Ok(response)
}

fn header<'a>(answer: &'a reqwest::Response, name: &HeaderName) -> &'a str {
    answer.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn unanswered(error: &anyhow::Error, upstream: &Upstream, tab: Option<Tab>) -> Denial {
    let reason = format!("it cannot be reached: {}", error.root_cause());
    let left = error.downcast_ref::<reqwest::Error>();
    match tab {
        Some(tab) if left.is_some_and(|it| !it.is_connect() && !it.is_builder()) => {
            tab.lost(&reason);
        }
        Some(tab) => tab.rejected(Some(Trouble::CONNECTION), &reason),
        None => {}
    }
    blame(upstream, StatusCode::BAD_GATEWAY, &reason)
}

fn blame(upstream: &Upstream, status: StatusCode, reason: &str) -> Denial {
    let reason = redact::text(upstream, reason);
    Denial::new(status, format!("the provider `{}` failed: {reason}", upstream.name))
}

/// Judges an error status, and returns the body that the job may see.
async fn failure(
    answer: reqwest::Response,
    upstream: &Upstream,
    tab: Option<Tab>,
) -> Result<String, Denial> {
    let status = answer.status();
    let wait = trouble::retry_after(header(&answer, &RETRY_AFTER), SystemTime::now());
    let body = Limited::new(reqwest::Body::from(answer), LONGEST_ERROR).collect().await;
    let body = body.map(http_body_util::Collected::to_bytes).unwrap_or_default();
    // Writing JSON out again undoes any escapes that would hide the key from a search.
    let json = serde_json::from_slice::<Value>(&body).ok();
    let text =
        json.as_ref().map_or_else(|| String::from_utf8_lossy(&body).into(), Value::to_string);
    let trouble = Trouble::of_status(status.as_u16(), wait, &text);
    let code = status.as_u16();
    let json = json.unwrap_or_default();
    let words = message(json.get("error").unwrap_or(&json));
    // The status to answer with, where the provider's own body must not pass.
    let (reason, replaced) = match upstream.key() {
        // Such a body often quotes both ends of the key, which no search would find.
        Some(key) if status == StatusCode::UNAUTHORIZED => {
            (format!("it refused the key in {} (status {code})", key.variable), Some(status))
        }
        _ if status.is_redirection() => (
            format!("it answered with a redirect (status {code}), so check its `url`"),
            Some(StatusCode::BAD_GATEWAY),
        ),
        _ => (format!("status {code}: {words}"), None),
    };
    if let Some(tab) = tab {
        tab.rejected(trouble, &reason);
    }
    match replaced {
        Some(status) => Err(blame(upstream, status, &reason)),
        None => Ok(redact::text(upstream, &text)),
    }
}

fn pass_through(
    answer: reqwest::Response,
    upstream: &Upstream,
    protocol: Protocol,
    mut tab: Option<Tab>,
) -> Result<reply::Body, Denial> {
    if !["", "identity"].contains(&header(&answer, &CONTENT_ENCODING)) {
        let reason = "it compressed its answer though asked not to";
        if let Some(tab) = tab {
            tab.lost(reason);
        }
        return Err(blame(upstream, StatusCode::BAD_GATEWAY, reason));
    }
    let streamed = header(&answer, &CONTENT_TYPE).starts_with("text/event-stream");
    if let Some(tab) = &mut tab {
        tab.read_with(Reader::new(protocol, streamed));
    }
    let redactor = Redactor::new(upstream.key().map(|key| key.secret.as_str()));
    let pieces = stream::unfold(Some(Passage { answer, redactor, tab }), |passage| async {
        let (piece, rest) = passage?.next().await;
        Some((piece.map(Frame::data), rest))
    });
    Ok(StreamBody::new(pieces).boxed_unsync())
}

/// An answer on its way. It is dropped, tab and all, when the client hangs up.
struct Passage {
    answer: reqwest::Response,
    redactor: Redactor,
    tab: Option<Tab>,
}

impl Passage {
    /// The call is settled before its last piece is returned, so the job's next call meets the
    /// true figures.
    async fn next(mut self) -> (io::Result<Bytes>, Option<Self>) {
        let (last, reason) = match self.answer.chunk().await {
            Ok(Some(piece)) => {
                self.tab.take_if(|tab| tab.feed(&piece));
                return (Ok(self.redactor.pass(piece)), Some(self));
            }
            Ok(None) => (Ok(self.redactor.finish()), "its answer ended unfinished".to_owned()),
            Err(error) => {
                let cause = anyhow::Error::from(error);
                let reason = format!("its answer was cut off: {}", cause.root_cause());
                (Err(io::ErrorKind::ConnectionAborted.into()), reason)
            }
        };
        if let Some(tab) = self.tab {
            tab.ended(reason);
        }
        (last, None)
    }
}
