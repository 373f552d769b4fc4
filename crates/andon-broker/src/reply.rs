//! The responses that go back into a sandbox.

use std::io;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use serde_json::json;

pub type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Response = hyper::Response<Body>;

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// An answer that the broker gives in place of a provider's or a host's.
#[derive(Debug, PartialEq, Eq)]
pub struct Denial {
    pub status: StatusCode,
    pub why: String,
}

impl Denial {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, why: why.into() }
    }

    pub fn forbidden(why: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, why)
    }

    pub fn malformed(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn unreachable(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, why)
    }

    /// In a shape that the clients of all four model protocols can read.
    pub fn into_json(self) -> Response {
        let message = format!("andon: {}", self.why);
        let error =
            json!({"type": "andon_error", "code": self.status.as_u16(), "message": message});
        self.with("application/json", json!({"type": "error", "error": error}).to_string())
    }

    pub fn into_text(self) -> Response {
        self.with("text/plain; charset=utf-8", format!("andon: {}\n", self.why))
    }

    fn with(&self, kind: &'static str, body: String) -> Response {
        let mut response = Response::new(whole(body));
        *response.status_mut() = self.status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }
}
