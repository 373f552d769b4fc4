//! The HTTP side of the scripted model: it records each request, and sends or spoils the answer.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_TYPE, RETRY_AFTER};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::script::Reply;
use super::wire::{self, Answer, Protocol, Turn};
use super::{Fault, Request, Shared, State, Step};

type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

/// Lets a client read the start of a body before its connection is cut.
const BEFORE_CUT: Duration = Duration::from_millis(20);

pub async fn serve(listener: TcpListener, state: Shared) {
    while let Ok((socket, _)) = listener.accept().await {
        let state = state.clone();
        tokio::spawn(async move {
            socket.set_nodelay(true)?;
            let service = service_fn(|request| handle(request, &state));
            anyhow::Ok(http1::Builder::new().serve_connection(TokioIo::new(socket), service).await?)
        });
    }
}

async fn handle(request: hyper::Request<Incoming>, state: &Shared) -> anyhow::Result<Response> {
    let (head, body) = request.into_parts();
    let request = record(&head, &body.collect().await?.to_bytes());
    let (response, delay) = {
        let mut state = state.lock();
        let response = respond(head.uri.path(), &request, &mut state);
        state.requests.push(request);
        (response, state.delay)
    };
    wait(delay).await;
    response
}

/// Even a sleep of no length would last until the timer's next millisecond.
async fn wait(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

fn record(head: &Parts, body: &[u8]) -> Request {
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in &head.headers {
        let value = String::from_utf8_lossy(value.as_bytes());
        headers
            .entry(name.to_string())
            .and_modify(|values| *values = format!("{values}, {value}"))
            .or_insert_with(|| value.to_string());
    }
    let body = serde_json::from_slice(body).unwrap_or_default();
    Request { path: head.uri.to_string(), headers, tools: wire::offered_tools(&body), body }
}

fn respond(path: &str, request: &Request, state: &mut State) -> anyhow::Result<Response> {
    if ["/count_tokens", "/input_tokens", ":countTokens"].iter().any(|end| path.ends_with(end)) {
        let count = state.tokens.input;
        return whole(200, json!({"input_tokens": count, "totalTokens": count}).to_string());
    }
    let Some(protocol) = Protocol::of(path) else {
        return whole(404, json!({"error": {"message": "no model lives here"}}).to_string());
    };
    let fault = state.next_fault();
    if let Some(Fault::Status { code, retry_after, body }) = fault {
        let mut response = whole(code, body.unwrap_or_else(|| protocol.error(code).to_string()))?;
        response.headers_mut().extend(retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
        return Ok(response);
    }
    let Answer { whole: text, mut opening, closing } = protocol.answer(&Turn {
        number: state.requests.len(),
        model: &request.body["model"],
        reply: reply(protocol, request, &state.script),
        tokens: state.tokens,
    });
    let cut = matches!(fault, Some(Fault::Cut));
    if request.body["stream"] == true || path.ends_with(":streamGenerateContent") {
        match fault {
            None => opening.extend(closing),
            Some(Fault::Overloaded) => opening.push(protocol.overloaded()),
            Some(_) => {}
        }
        let frames = opening.iter().map(wire::frame).collect();
        return in_pieces("text/event-stream", frames, state.gap, cut);
    }
    let mut text = text.to_string();
    match fault {
        None => whole(200, text),
        Some(Fault::Overloaded) => whole(503, protocol.error(503).to_string()),
        Some(_) => {
            text.truncate(text.floor_char_boundary(text.len() / 2));
            in_pieces("application/json", vec![text], state.gap, cut)
        }
    }
}

fn reply(protocol: Protocol, request: &Request, script: &[Step]) -> Reply {
    if request.tools.is_empty() {
        return Reply::Text(side_answer(&request.body));
    }
    match script.get(protocol.tool_results(&request.body)) {
        Some(step) => step.play(&request.tools),
        None => Reply::Text("Done.".to_owned()),
    }
}

/// The answer to a call without tools, such as for a title. Gemini CLI's router needs JSON.
fn side_answer(body: &Value) -> String {
    if body["generationConfig"]["responseMimeType"] != "application/json" {
        return "A short answer.".to_owned();
    }
    let why = "The task is small.";
    json!({
        "model_choice": "flash", "reasoning": why,
        "complexity_score": 1, "complexity_reasoning": why,
    })
    .to_string()
}

fn whole(status: u16, json: String) -> anyhow::Result<Response> {
    let body = Full::from(json).map_err(|never| match never {}).boxed_unsync();
    Ok(hyper::Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "application/json")
        .body(body)?)
}

fn in_pieces(
    kind: &str,
    pieces: Vec<String>,
    gap: Duration,
    cut: bool,
) -> anyhow::Result<Response> {
    let pieces = stream::iter(pieces).enumerate().then(move |(index, piece)| async move {
        if index > 0 {
            wait(gap).await;
        }
        Ok(Frame::data(Bytes::from(piece)))
    });
    let end = stream::once(wait(if cut { BEFORE_CUT } else { gap }))
        .filter_map(move |()| async move { cut.then(|| Err(io::Error::other("cut"))) });
    let body = StreamBody::new(pieces.chain(end)).boxed_unsync();
    Ok(hyper::Response::builder().header(CONTENT_TYPE, kind).body(body)?)
}
