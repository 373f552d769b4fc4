//! The model gateway: checks a call, reserves its cost, and forwards it with the real key.

mod answer;
mod headers;
mod outline;
mod reader;
mod redact;
mod request;
mod route;
mod screen;
mod tab;
mod trouble;

use std::collections::BTreeSet;
use std::sync::Arc;

use andon_core::config::ProviderTool;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_TYPE};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Request, StatusCode};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use self::request::Refusal;
use self::route::Route;
use self::tab::Tab;
use crate::outbound::Outbound;
use crate::reply::{Denial, Response};
use crate::session::Books;
use crate::{Policy, Prices, Upstream};

const MEGABYTE: u32 = 1024 * 1024;
const LONGEST_BODY: u32 = 32 * MEGABYTE;
/// The request bodies that one job may have in memory. Further calls wait.
const ROOM: u32 = 2 * LONGEST_BODY;

pub struct Gateway {
    providers: Vec<Provider>,
    prices: Prices,
    granted: BTreeSet<ProviderTool>,
    room: Semaphore,
    books: Arc<Books>,
    outbound: Arc<Outbound>,
}

struct Provider {
    upstream: Upstream,
    client: OnceCell<reqwest::Client>,
}

impl Gateway {
    pub fn new(policy: &Policy, books: Arc<Books>, outbound: Arc<Outbound>) -> Self {
        let provider = |upstream| Provider { upstream, client: OnceCell::new() };
        Self {
            providers: policy.providers.iter().cloned().map(provider).collect(),
            prices: policy.prices.clone(),
            granted: policy.provider_tools.clone(),
            room: Semaphore::new(ROOM as usize),
            books,
            outbound,
        }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Result<Response, Denial> {
        let (head, body) = request.into_parts();
        let log = |(what, denial): Refusal| {
            self.books.refuse(&what, &denial.why);
            denial
        };
        // Agents probe whether their gateway is there, which is no attempt at anything.
        if head.method == Method::HEAD {
            return Err(Denial::new(StatusCode::NOT_FOUND, "there is nothing to see here"));
        }
        let (provider, route) = self.route(&head).map_err(log)?;
        let (body, _room) = self.receive(body).await.map_err(log)?;
        tab::unless_halted(&self.books)?;
        let call = request::clear(&route, body, &self.granted).map_err(log)?;
        let upstream = &provider.upstream;
        let tab = if route.metered {
            Some(Tab::open(upstream, call.model, call.reserve, &self.prices, &self.books).await?)
        } else {
            None
        };
        let sent = self.send(provider, &route, &head.headers, call.body).await;
        answer::relay(sent, upstream, route.protocol, tab).await
    }

    fn route(&self, head: &Parts) -> Result<(&Provider, Route), Refusal> {
        let path = head.uri.path();
        let refuse = |why| (format!("{} {path}", head.method), Denial::forbidden(why));
        let (name, rest) =
            path.strip_prefix('/').and_then(|path| path.split_once('/')).unwrap_or_default();
        let provider = (self.providers.iter().find(|provider| provider.upstream.name == name))
            .ok_or_else(|| refuse("the path names no provider that this job may call"))?;
        let route = Route::parse(provider.upstream.api, rest, head.uri.query())
            .filter(|_| head.method == Method::POST)
            .ok_or_else(|| refuse("the gateway forwards model calls only"))?;
        Ok((provider, route))
    }

    /// Reads a body once there is room for it.
    async fn receive(&self, body: Incoming) -> Result<(Bytes, SemaphorePermit<'_>), Refusal> {
        let too_long = || {
            let why = format!("a request may have {} MB at most", LONGEST_BODY / MEGABYTE);
            ("an oversized model call".to_owned(), Denial::new(StatusCode::PAYLOAD_TOO_LARGE, why))
        };
        let broken = || ("an unfinished model call".to_owned(), Denial::malformed("it broke off"));
        let announced = body.size_hint().exact().map_or(Ok(LONGEST_BODY), u32::try_from);
        let most = announced.ok().filter(|most| *most <= LONGEST_BODY).ok_or_else(too_long)?;
        let mut room = self.room.acquire_many(most).await.map_err(|_| broken())?;
        // Copied piece by piece, since a kept piece would pin the whole buffer that it came in.
        let mut bytes = Vec::with_capacity(body.size_hint().lower().try_into().unwrap_or(0));
        let mut body = Limited::new(body, most as usize);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                if error.is::<LengthLimitError>() { too_long() } else { broken() }
            })?;
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        drop(room.split(most as usize - bytes.len()));
        Ok((bytes.into(), room))
    }

    async fn send(
        &self,
        Provider { upstream, client }: &Provider,
        route: &Route,
        sent: &HeaderMap,
        body: Bytes,
    ) -> anyhow::Result<reqwest::Response> {
        let client = client.get_or_try_init(|| async { self.outbound.client(upstream.url()) });
        let mut request = (client.await?.post(format!("{}/{}", upstream.url(), route.target)))
            .headers(headers::keep(sent, headers::TO_PROVIDER, |_| true))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT_ENCODING, "identity");
        if let Some((name, value)) = upstream.credentials() {
            request = request.header(name, value);
        }
        Ok(request.body(body).send().await?)
    }
}
