//! Reserves, settlements and caps.

use std::time::Duration;

use andon_core::job::Ending;
use andon_core::usage::{Admission, Usage};
use andon_testkit::model::Fault;
use serde_json::json;

use crate::wire::PATIENCE;
use crate::world::{CHAT, GEMINI, Job, MESSAGES, MODEL, PATHS, RESPONSES, USED};
use crate::world::{eventually, streamed};

#[test]
fn every_protocol_is_settled_at_its_true_usage_before_its_answer_ends() {
    let (_model, job) = Job::with_model();
    let whole = json!({"model": MODEL}).to_string();
    let gemini = GEMINI.replace("streamGenerateContent?alt=sse", "generateContent");
    let plain = [MESSAGES, RESPONSES, "/openai/v1/responses/compact", CHAT, &gemini];
    let calls = PATHS.map(|path| (path, streamed())).into_iter();
    let mut total = Usage::default();
    for (path, body) in calls.chain(plain.map(|path| (path, whole.clone()))) {
        let answer = job.post(path, &body);
        assert!(answer.whole && answer.body.contains("A short answer."), "{answer:?}");
        assert_eq!(std::mem::take(&mut job.ledger.pages().settled), [USED], "{path} {body}");
        total = total + USED;
    }
    let summary = job.session.finish();
    assert_eq!((summary.used, summary.outage, summary.halt), (total, None, None));
}

#[test]
fn the_reserve_grows_with_the_body_and_covers_the_output_limit() {
    let (_model, job) = Job::with_model();
    let body = json!({"model": MODEL, "max_tokens": 1000, "system": "word ".repeat(20_000)});
    job.post(MESSAGES, &body.to_string());
    let call = job.ledger.pages().calls.remove(0);
    assert_eq!((&*call.provider, &*call.model), ("anthropic", MODEL));
    let Usage { turns, input, output, priced_usd, .. } = call.reserve;
    assert_eq!((turns, input / 1000, output), (1, 54, 1000));
    assert_eq!(priced_usd.0, input * 3000 + output * 15_000);
}

#[test]
fn a_model_without_a_price_is_unpriced_and_not_free() {
    let (_model, job) = Job::with_model();
    job.post(CHAT, r#"{"model": "home-made"}"#);
    assert_eq!(job.reserves()[0].usd(), None);
    assert_eq!(job.session.finish().used.to_string(), "unpriced (1050 tokens)");
}

#[test]
fn counting_tokens_is_not_a_turn() {
    let (_model, job) = Job::with_model();
    for path in [
        "/anthropic/v1/messages/count_tokens?beta=true",
        "/openai/v1/responses/input_tokens",
        "/gemini/v1beta/models/m:countTokens",
    ] {
        assert!(job.call(path).body.contains("800"), "{path}");
    }
    assert_eq!(job.ledger.pages().asked, 0);
}

#[test]
fn a_cap_halts_the_job_and_no_later_call_is_forwarded() {
    let (model, job) = Job::with_model();
    job.ledger.pages().verdict = Some(Admission::Capped("the cap of 3 turns".into()));
    let answer = job.call(MESSAGES);
    assert_eq!(answer.status, 402);
    assert!(answer.body.contains("this job reached the cap of 3 turns"));
    assert_eq!(job.session.halt(), Some(Ending::Capped("the cap of 3 turns".into())));
    job.ledger.pages().verdict = None;
    assert_eq!(job.call(CHAT).status, 402);
    assert!(model.requests().is_empty());
}

#[test]
fn a_call_waits_while_the_reserves_of_others_are_in_its_way() {
    let (model, job) = Job::with_model();
    job.ledger.pages().verdict = Some(Admission::Wait);
    let mut peer = job.connect();
    peer.post(MESSAGES, "", &streamed());
    eventually(|| job.ledger.pages().asked >= 3);
    assert!(model.requests().is_empty());
    job.ledger.pages().verdict = None;
    assert_eq!(peer.answer().status, 200);
}

#[test]
fn a_meter_that_fails_lets_no_call_out_and_forgets_none() {
    let (model, job) = Job::with_model();
    model.set_gap(Duration::from_millis(100));
    let mut peer = job.call_until(GEMINI, "data:");
    job.ledger.pages().broken = true;
    while !peer.chunk().unwrap().is_empty() {}
    assert_eq!(job.call(MESSAGES).status, 503);
    assert_eq!(model.requests().len(), 1);
    let reserves = job.reserves();
    assert_eq!(reserves, [job.session.finish().used]);
}

#[test]
fn an_answer_that_is_cut_or_unfinished_keeps_its_reserve() {
    for (fault, whole) in [(Fault::Cut, false), (Fault::NoFinalEvent, true)] {
        let (model, job) = Job::with_model();
        model.fail(fault, None);
        for path in PATHS {
            assert_eq!(job.call(path).whole, whole, "{path}");
        }
        job.post(MESSAGES, &json!({"model": MODEL}).to_string());
        assert_eq!(job.settled(), job.reserves());
        assert!(job.session.finish().outage.is_some());
    }
}

#[test]
fn a_stream_arrives_as_it_is_written_and_hanging_up_keeps_the_reserve() {
    let (model, job) = Job::with_model();
    model.set_gap(2 * PATIENCE);
    for path in PATHS {
        drop(job.call_until(path, "data:"));
    }
    eventually(|| job.settled().len() == PATHS.len());
    assert_eq!(job.settled(), job.reserves());
    assert_eq!(job.session.finish().outage, None);
}

#[test]
fn hanging_up_before_the_answer_starts_keeps_the_reserve() {
    let (model, job) = Job::with_model();
    model.set_delay(2 * PATIENCE);
    let mut peer = job.connect();
    peer.post(MESSAGES, "", &streamed());
    eventually(|| model.requests().len() == 1);
    drop(peer);
    eventually(|| job.settled() == job.reserves());
}

#[test]
fn hanging_up_right_after_the_final_event_is_settled_at_true_usage() {
    let (model, job) = Job::with_model();
    model.set_gap(Duration::from_millis(30));
    let finals = ["message_stop", "response.completed", "total_tokens", "finishReason"];
    for (path, last) in PATHS.into_iter().zip(finals) {
        drop(job.call_until(path, last));
    }
    eventually(|| job.settled().len() == PATHS.len());
    assert_eq!(job.settled(), [USED; 4]);
}

#[test]
fn finishing_closes_an_open_call_and_settles_it() {
    let (model, job) = Job::with_model();
    model.set_gap(2 * PATIENCE);
    let mut peer = job.call_until(MESSAGES, "message_start");
    let reserves = job.reserves();
    assert_eq!(reserves, [job.session.finish().used]);
    assert_eq!(job.ledger.pages().settled, reserves);
    assert_eq!(peer.chunk(), None);
}
